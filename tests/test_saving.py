"""No stale number, uncalled model or empty run is saved, and nothing of the user's is lost."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from conftest import SMALL

from inasmuch import Scorer
from inasmuch._cli import main
from inasmuch._scoring import loading
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.provenance import Source
from inasmuch.results import Results

TABLE = pd.DataFrame({"name": ["a"], "accuracy": [0.5]})
SET_UP = "results = Results.for_notebook('mine', globals())"


def record(folder):
    return json.loads((folder / "provenance.json").read_text())


@pytest.mark.parametrize(
    ("default", "given", "value"),
    [(True, "false", False), (False, "Yes", True), (True, 0, False), (0, "20", 20), (0.5, "1", 1.0), ("", 7, "7")],
)
def test_papermills_values_take_the_type_of_the_default(cell, tmp_path, default, given, value):
    saving = f"assert repr(x) == {repr(value)!r}\nresults.items('a', TABLE)\nresults.finish()"
    assert not cell(f"x = {default!r}\nout = where", f"# Parameters\nx = {given!r}\n", SET_UP, saving)
    assert record(tmp_path / "out")["parameters"] == {"x": value}


@pytest.mark.parametrize(("default", "given"), [(True, "nope"), (True, 2), (0, "ten"), (0, 2.5), (0.5, "half")])
def test_a_value_of_another_type_is_refused(cell, default, given):
    error = cell(f"x = {default!r}\nout = where", f"# Parameters\nx = {given!r}\n", SET_UP)
    assert f"The parameter x is {given!r}, but must be" in str(error)


def test_false_in_quotes_is_refused(cell):
    assert "Write False, with no quotes" in str(cell("log = 'false'\nout = where", SET_UP))


@pytest.mark.parametrize(
    ("variable", "injected", "value"),
    [("1", "", True), ("true", "", True), ("0", "", False), ("", "", False), ("1", "prefix_space = 'false'", False)],
)
def test_a_notebooks_default_gives_way_to_inasmuch_prefix_space(cell, monkeypatch, variable, injected, value):
    monkeypatch.setenv("INASMUCH_PREFIX_SPACE", variable)
    parameters = ["prefix_space = False\nout = where", f"# Parameters\n{injected}"]
    assert not cell(*parameters, SET_UP, f"assert prefix_space is {value}\nresults.items('a', TABLE)")


@pytest.mark.parametrize("saved", ["means.round(2)", "kept['means']", "pandas.DataFrame({'n': [best]})", "made()"])
def test_numbers_from_a_cell_of_ones_own_are_not_saved_under_a_new_model(cell, tmp_path, capsys, saved):
    set_up, save = f"{SET_UP}\nresults.record(stand_in(model))", f"results.table('mine', {saved}, 'Mine.')"
    mine = "import pandas\nmeans = TABLE.copy()\nkept = {'means': means}\nbest = 0.5\ndef made(): return means"
    assert not cell("model = 'a'\nout = where", set_up, mine, save, "results.finish()")
    assert isinstance(cell("model = 'b'\nout = where", set_up, save), NameError)
    assert "Scored by a." in (tmp_path / "out" / "mine.tex").read_text()
    assert "earlier." in capsys.readouterr().out and not cell("assert len(earlier.means) == 1")


def test_an_input_above_the_set_up_cell_stays_unless_the_run_changed_it(cell):
    above = "from sys import path\nitems, scored, best = TABLE.copy(), TABLE.copy(), 0"
    assert not cell("out = where", above, SET_UP, "scored['score'] = best = 1.5\nresults.items('a', scored)", SET_UP)
    assert not cell("assert path and len(items) and set(vars(earlier)) == {'results', 'scored', 'best'}")
    assert not cell(above, SET_UP, "assert best == 0 and 'score' not in scored")


def test_a_run_from_the_top_keeps_what_new_cells_above_the_set_up_cell_make(cell):
    top, mine = "model = 'a'\nout = where", "means = TABLE.copy()"
    assert not cell(top, SET_UP, mine, "from sys import path\nwords = ['a']")
    assert not cell(top, "from sys import path\nwords = ['a']", SET_UP, "assert path and words", mine)
    for out_of_order in ("means = means.round(2)", "means = 1 / 0"):
        assert isinstance(cell(mine, top, out_of_order, SET_UP, "means"), NameError)


def test_a_model_that_was_interrupted_is_not_credited(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    results = Results("study", tmp_path)
    first, second = (Scorer(name, cache=False, progress=False) for name in (SMALL, "openai-community/gpt2"))
    results.record(first, second)
    tokens = first.tokens("", "Go.")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loading, "load", interrupt)
        second.tokens("", "Go.")
    results.table("tokens", tokens, "Tokens.")
    results.finish()
    assert [model["model"] for model in record(tmp_path)["models"]] == [SMALL]
    assert not any("openai-community" in (tmp_path / name).read_text() for name in ("tokens.tex", "methods.md"))


def test_the_set_up_cell_and_finish_make_no_run(cell, tmp_path):
    assert "Nothing has been saved" in str(cell("out = where", SET_UP, "results.finish()"))
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_a_table_that_the_next_run_lacks_is_set_aside(tmp_path):
    out, first = tmp_path / "out", Results("study", tmp_path / "out")
    first.table("accuracy", TABLE, "")
    first.table("mine", TABLE, "")
    first.finish()
    second = Results("study", out)
    second.table("accuracy", TABLE, "")
    with pytest.warns(InasmuchWarning, match=r"mine\.csv.*moved to .*out\.earlier"):
        second.finish()
    assert pd.read_csv(tmp_path / "out.earlier" / "1" / "mine.csv").equals(TABLE)
    assert not (out / "mine.csv").exists() and "mine.csv" not in record(out)["files"]


@pytest.mark.parametrize("earlier_runs", [0, 1])
def test_a_table_that_is_saved_after_finish_joins_the_run(tmp_path, earlier_runs):
    for _ in range(earlier_runs + 1):
        results = Results("study", tmp_path)
        results.table("accuracy", TABLE, "")
        results.finish()
    results.table("mine", TABLE, "A late table.")
    results.method("We added a table.")
    assert pd.read_csv(tmp_path / "mine.csv").equals(TABLE)
    assert {"mine.csv", "accuracy.csv"} <= set(record(tmp_path)["files"])
    assert "A late table." in (tmp_path / "report.html").read_text()
    assert "We added a table." in (tmp_path / "methods.md").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="install pdflatex")
@pytest.mark.parametrize("search_path", ["", r"\graphicspath{{first/}{second/}}"])
def test_two_runs_figures_share_a_paper(tmp_path, search_path):
    for name in ("first", "second"):
        Results("study", tmp_path / name, model=name).figure("effects", plt.subplots(figsize=(2, 1))[0], TABLE, name)
    body = r"\input{first/effects.figure.tex}\input{second/effects.figure.tex}"
    preamble = rf"\documentclass{{article}}\usepackage{{graphicx}}{search_path}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "paper"], cwd=tmp_path, check=True, stdin=-3, stdout=-3)
    used = re.findall(r"<use (?:\./)?(\S+)>", (tmp_path / "paper.log").read_text("latin-1"))
    assert used == ["first/effects.pdf", "second/effects.pdf"]


def test_a_caption_that_speaks_of_data_keeps_its_credits(tmp_path):
    results = Results("study", tmp_path, limit=5)
    results.record(Source("set", "0", "their set"), {"model": "gpt2"})
    results.table("a", TABLE, "Data: means, as Scored by us.")
    assert "Data: their set. Scored by gpt2. A sample (limit 5)." in (tmp_path / "a.tex").read_text()


def test_an_unknown_work_is_an_error(tmp_path):
    results = Results("study", tmp_path)
    with pytest.raises(InputError, match=r"no work @holm1997 among ours\. Is @holm1979 meant"):
        results.method("We corrected (@holm1997).")
    results.method(r"Write to me@example.org or \@me.")
    results.items("a", TABLE)
    results.finish()
    assert "me@example.org or @me." in (tmp_path / "methods.md").read_text().replace("\\", "")


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_pll_with_only_causal_models_is_refused(command, tmp_path, write, capsys):
    file = write(f'notebook = "slot_study"\n[parameters]\nmodel = "{SMALL}"\nlimit = 2', "runs.toml")
    what = [str(file)] if command == "sweep" else ["slot_study", "-p", "model", SMALL, "-p", "limit", "2"]
    assert main([command, *what, "--pll", "original", "--out", str(tmp_path / "out")]) == 1
    assert "`pll` cannot be used" in capsys.readouterr().err
    assert not [path for path in tmp_path.rglob("provenance.json") if record(path.parent)["notebook"] != "sweep"]


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("moment", [".unfinished-lock", "running"], ids=["starting", "running"])
def test_ctrl_c_gives_one_line(tmp_path, write, moment):
    """The lock is taken just before the kernel starts."""
    out = tmp_path / "out"
    waiting = f"import time\nopen({str(out / 'running')!r}, 'w').close()\ntime.sleep(600)"
    cells = [nbformat.v4.new_code_cell('out = ""', metadata={"tags": ["parameters"]})]
    notebook = write(
        nbformat.writes(nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_code_cell(waiting)])), "n.ipynb"
    )
    start = "import signal, sys; signal.signal(2, signal.default_int_handler)"  # a background job ignores it
    code = f"{start}; from inasmuch._cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "run", notebook, "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (out / moment).exists() and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        try:
            said = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert (process.returncode, said.count("\n"), said[:18]) == (130, 1, "inasmuch: stopped.")
    assert not (out / "provenance.json").exists()
