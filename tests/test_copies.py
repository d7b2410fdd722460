"""A researcher's copy of one of our notebooks outlives the release that made it, or says how to upgrade.

tests/stored/RELEASE/ has each kind of study's notebook as that release shipped it. They are never edited.
"""

import json
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest
from conftest import SMALL

from inasmuch._run import runner
from inasmuch.environment import UPGRADE
from inasmuch.errors import InasmuchError, InputError

STORED = Path(__file__).with_name("stored")
KINDS = ["marker_study", "slot_study", "factorial_study"]
SAMPLE = {"model": SMALL, "limit": "4"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_of_this_release_runs(kind, tmp_path, kernel):
    out = runner.run(str(STORED / "0.3.0" / f"{kind}.ipynb"), SAMPLE, tmp_path, kernel()).parent
    record = json.loads((out / "provenance.json").read_text())
    assert [model["model"] for model in record["models"]] == [SMALL] and record["parameters"]["limit"] == 4
    assert pd.read_csv(out / "headline.csv")["value"].notna().all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_of_0_2_0_ignores_no_setting_and_gives_the_upgrade_step(kind, tmp_path, kernel):
    """No cell of these hands `dtype` on, so the run may not finish."""
    with pytest.raises(InputError) as stop:
        runner.run(str(STORED / "0.2.0" / f"{kind}.ipynb"), SAMPLE | {"dtype": "bfloat16"}, tmp_path, kernel())
    assert str(stop.value).endswith(UPGRADE) and not (tmp_path / "provenance.json").exists()


def test_plain_papermill_shows_the_upgrade_step(tmp_path, kernel):
    fresh = kernel()
    fresh.stop()
    fresh.start()
    given = SAMPLE | {"out": str(tmp_path / "out"), "limit": 4, "dtype": "bfloat16"}
    with pytest.raises(papermill.PapermillExecutionError) as stop:
        papermill.execute_notebook(STORED / "0.2.0" / "slot_study.ipynb", tmp_path / "a.ipynb", given, km=fresh)
    fresh.stop()
    assert UPGRADE in str(stop.value) and "ImportError" not in str(stop.value)


def test_the_runner_keeps_the_traceback_of_any_other_error(write, tmp_path, kernel):
    cells = [nbformat.v4.new_code_cell('out = ""', metadata={"tags": ["parameters"]})]
    cells.append(nbformat.v4.new_code_cell("import inasmuch\nimport no_such_package"))
    notebook = write(nbformat.writes(nbformat.v4.new_notebook(cells=cells)), "mine.ipynb")
    with pytest.raises(InasmuchError, match="ModuleNotFoundError: No module named 'no_such_package'\nThe traceback"):
        runner.run(str(notebook), {}, tmp_path / "out", kernel())


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import inasmuch.gone", "There is no module inasmuch.gone."),
        ("from inasmuch.studies.gone.deeper import load", "There is no module inasmuch.studies.gone."),
        ("from inasmuch import gone", "inasmuch has no `gone`."),
        ("from inasmuch.aggregate import gone", "inasmuch.aggregate has no `gone`."),
        ("import inasmuch; inasmuch.gone", "inasmuch has no `gone`."),
        ("from inasmuch import aggregate\ndef f(): aggregate.gone\nf()", "inasmuch.aggregate has no `gone`."),
        ("from inasmuch import aggregate; aggregate.totals", "has no `totals`. Is `total` meant?"),
        ("Results('s', where).gone()", "Results has no `gone`."),
        ("Results.gone", "Results has no `gone`."),
        ("from inasmuch import tables; tables.read('a.csv', gone=1)", "unexpected keyword argument 'gone'."),
        ("Results('s', where).items()", "'name' and 'table'."),
    ],
)
def test_any_name_of_ours_that_has_gone_gives_the_upgrade_step(cell, capsys, source, said):
    assert cell(source)
    shown = capsys.readouterr().out
    assert f"{said} {UPGRADE}" in shown and "Traceback" not in shown


@pytest.mark.parametrize(
    "source",
    [
        "import no_such_package",
        "from json import gone",
        "TABLE.gone",
        "len(1, 2)",
        "from inasmuch import tables\ndef read(): pass\nread(1)",
        "Results('s', where).record(object())",  # raised inside the library
    ],
)
def test_other_errors_are_shown_as_ever(cell, capsys, source):
    assert cell(source)
    shown = capsys.readouterr().out
    assert "Traceback" in shown and UPGRADE not in shown


@pytest.mark.parametrize("setting", ["text", "context", "encoding", "markup", "missing", "dtype", "endpoint", "device"])
def test_a_setting_that_no_cell_hands_on_stops_the_run(cell, setting):
    """In 0.2.0, these reached the reader and the scorer unseen."""
    set_up = "results = Results.for_notebook('mine', globals())\nresults.items('a', TABLE)"
    error = str(cell(f"encoding = ''\n{setting} = 'given'\nout = where", set_up, "results.finish()"))
    assert f"`{setting}`" in error and UPGRADE in error


def test_text_and_context_are_free_names_in_a_notebook_of_ones_own(cell):
    set_up = "results = Results.for_notebook('mine', globals())\nresults.items('a', TABLE)"
    assert not cell("text = 'Hello.'\ncontext = 'Hi.'\nout = where", set_up, "results.finish()")
