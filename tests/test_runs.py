"""A run's folder: it holds exactly one run, credits the right model and loses nothing of the user's."""

import json
import shlex
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inasmuch import plots
from inasmuch._run import make, runner
from inasmuch.environment import listed
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.provenance import Source
from inasmuch.results import Results

ROOT = Path(__file__).parents[1]
TABLE = pd.DataFrame({"name": ["a"], "accuracy": [0.5]})
ALWAYS = ("report.html", "methods.md", "references.bib")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def names(folder):
    return {path.name for path in folder.iterdir()} - {"provenance.json", *ALWAYS}


def record(folder):
    return json.loads((folder / "provenance.json").read_text())


def model(name, **more):
    return SimpleNamespace(provenance={"model": name, **more})


def finished(out, *items, sheet=False, **parameters):
    results = Results("study", out, **parameters)
    for name in items:
        results.items(name, TABLE)
    if sheet:
        results.sheet("sheet", TABLE)
    results.finish()
    return results


def fill_in(path):
    book = openpyxl.load_workbook(path)
    book.active["C2"] = "an afternoon's work"
    book.save(path)
    return path.read_bytes()


def test_a_rerun_leaves_one_run_and_the_users_files(tmp_path, write):
    finished(tmp_path, "accuracy", "between_models", model="a b")
    write("mine", "notes.csv")
    before = contents(tmp_path)
    second = Results("study", tmp_path, model="a")
    second.items("accuracy", TABLE.assign(accuracy=1))
    assert contents(tmp_path) == before
    second.finish()
    assert names(tmp_path) == {"accuracy.csv", "notes.csv"}
    assert pd.read_csv(tmp_path / "accuracy.csv")["accuracy"][0] == 1
    assert set(record(tmp_path)["sha256"]) == set(record(tmp_path)["files"]) == {"accuracy.csv", *ALWAYS}


def test_a_sheet_that_was_filled_in_stays_run_after_run(tmp_path):
    finished(tmp_path, sheet=True)
    work = fill_in(tmp_path / "sheet.xlsx")
    for parameters in ({"raters": str(tmp_path / "sheet.xlsx")}, {}):
        with pytest.warns(InasmuchWarning, match="sheet.new.xlsx"):
            finished(tmp_path, sheet=True, **parameters)
        assert names(tmp_path) == {"sheet.xlsx", "sheet.new.xlsx", "sheet.csv"}
    more = fill_in(tmp_path / "sheet.new.xlsx")
    with pytest.warns(InasmuchWarning, match="no part of this run"):
        finished(tmp_path, "other")
    assert [contents(tmp_path)[name] for name in ("sheet.xlsx", "sheet.new.xlsx")] == [work, more]


def test_both_forms_of_a_sheet_may_be_filled_in(tmp_path, write):
    finished(tmp_path, sheet=True)
    work = fill_in(tmp_path / "sheet.xlsx"), write("more work", "sheet.csv").read_bytes()
    with pytest.warns(InasmuchWarning, match="sheet.new"):
        finished(tmp_path, sheet=True, raters=str(tmp_path / "sheet.xlsx"))
    assert (contents(tmp_path)["sheet.xlsx"], contents(tmp_path)["sheet.csv"]) == work


def test_a_cell_rerun_after_the_last_keeps_edits_and_a_true_record(tmp_path):
    results = finished(tmp_path, "accuracy", sheet=True)
    work = fill_in(tmp_path / "sheet.xlsx")
    with pytest.warns(InasmuchWarning):
        results.sheet("sheet", TABLE)
    results.items("accuracy", TABLE.assign(accuracy=1))
    assert contents(tmp_path)["sheet.xlsx"] == work
    finished(tmp_path, "other")
    assert names(tmp_path) == {"sheet.xlsx", "other.csv"}
    with pytest.raises(InputError, match="no longer holds this run"):
        results.items("accuracy", TABLE)


def test_an_edited_result_or_an_input_is_not_replaced(tmp_path, write):
    finished(tmp_path, "sentences")
    with pytest.raises(InputError, match="would be overwritten"):
        finished(tmp_path, "sentences", corpus=str(tmp_path / "sentences.csv"))
    write("corrected by hand", "sentences.csv")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"sentences\.csv was edited"):
        Results("study", tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("text", ["mine", "[]", '{"notebook": "other", "files": {}}'])
def test_another_record_is_left_alone(tmp_path, write, text):
    write(text, "provenance.json")
    with pytest.raises(InputError, match=r"not written by inasmuch|results of other"):
        Results("study", tmp_path)
    assert (contents(tmp_path), names(tmp_path)) == ({"provenance.json": text.encode()}, set())


@pytest.mark.filterwarnings("ignore::inasmuch.errors.InasmuchWarning")
@given(st.lists(st.tuples(st.sampled_from(["run", "abandon", "edit", "delete"]), st.sets(st.sampled_from("abc")))))
def test_no_order_of_steps_loses_an_edit_or_mixes_runs(tmp_path_factory, steps):
    out, mine = tmp_path_factory.mktemp("out"), set()
    for number, (step, files) in enumerate(steps[:6]):
        paths = {out / f"{name}.txt" for name in files}
        if step in ("edit", "delete"):
            for path in paths:
                path.write_text("mine") if step == "edit" else path.unlink(missing_ok=True)
            mine = mine | paths if step == "edit" else mine - paths
            continue
        try:
            results = Results("study", out)
            for name in sorted(files):
                results.text(name, "txt", str(number))
            if step == "run":
                results.finish()
                assert set(out.glob("*.txt")) == paths | mine
        except InputError:
            assert mine or not files
        assert all(path.read_text() == "mine" for path in mine)
        assert len({path.read_text() for path in out.glob("*.txt")} - {"mine"}) <= 1


def test_a_folder_of_the_first_release_opens(tmp_path, write):
    old = json.loads((ROOT / "tests" / "stored" / "provenance-v1.json").read_text())
    old["files"] |= {"sheet.xlsx": "private"}
    for name in old["files"]:
        write("old", name)
    write(json.dumps(old), "provenance.json")
    write("mine", "mine.tex")
    with pytest.warns(InasmuchWarning, match="sheet.xlsx may hold your edits"):
        results = Results("factorial_study", tmp_path)
        results.items("new", TABLE)
        results.finish()
    assert names(tmp_path) == {"mine.tex", "sheet.xlsx", "new.csv"}


def test_a_sheet_with_no_checksum_is_never_replaced(tmp_path):
    finished(tmp_path, sheet=True)
    work = fill_in(tmp_path / "sheet.xlsx")
    (tmp_path / "provenance.json").write_text(json.dumps(record(tmp_path) | {"sha256": {}}))
    with pytest.warns(InasmuchWarning, match="may hold your work"):
        finished(tmp_path, sheet=True)
    assert names(tmp_path) == {"sheet.csv", "sheet.xlsx", "sheet.new.csv", "sheet.new.xlsx"}
    assert contents(tmp_path)["sheet.xlsx"] == work


def test_one_run_at_a_time_and_the_next_clears_up_after_a_killed_one(tmp_path):
    code = (
        "import pathlib, sys; from inasmuch.results.folder import Folder;"
        "run = Folder(pathlib.Path(sys.argv[1]), 'study');"
        "run.put('half.csv', b'1'); run.deliver(); run.put('staged.csv', b'1'); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="Another run is writing"):
            Results("study", tmp_path)
        other.kill()
    assert "half.csv" in names(tmp_path) and list(tmp_path.glob(".unfinished-*/staged.csv"))
    finished(tmp_path, "whole")
    assert names(tmp_path) == {"whole.csv"}


def test_other_parameters_get_their_own_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = [{}, {"items": "my.csv"}, {"bos": False}, {}]
    folders = [
        finished("", "a", **{"study": "s", "items": "", "model": "a/b", "bos": True} | c).folder for c in changes
    ]
    assert [str(folder.relative_to("build/study/s")) for folder in folders] == ["a--b", "my.csv/a--b", "a--b-2", "a--b"]


def test_publishing_keeps_the_users_files_too(tmp_path, write):
    results = Results("study", tmp_path / "run")
    results.table("accuracy", TABLE, "")
    results.items("sentences", TABLE)
    results.finish()
    write("mine", "figures/notes.txt")
    make.publish(tmp_path / "run", tmp_path / "figures")
    assert names(tmp_path / "figures") == {"accuracy.csv", "accuracy.tex", "notes.txt"}
    write("polished", "figures/accuracy.tex")
    with pytest.raises(InputError, match="was edited"):
        make.publish(tmp_path / "run", tmp_path / "figures")


def test_results_change_nothing_global(tmp_path):
    before = dict(plt.rcParams), warnings.showwarning, warnings.formatwarning, list(warnings.filters)
    results = Results.for_notebook("study", {"out": str(tmp_path), "limit": 0})
    results.figure("bars", plots.points(TABLE.assign(name="$x_{$"), "name", hue="name"), TABLE, "$x_{$")
    results.finish()
    assert (dict(plt.rcParams), warnings.showwarning, warnings.formatwarning, warnings.filters) == before
    assert "data:image/png" in (tmp_path / "report.html").read_text()


def test_captions_credit_the_data_and_say_what_a_masked_score_is(tmp_path):
    results = Results("study", tmp_path, endpoint="http://me:secret@localhost:1/v1?key=secret")
    results.record(
        Source("set", "0", "their set", settings={"text": "sentence"}), model("gpt2"), model("bert", pll="original")
    )
    results.table("both", TABLE, "Both.")
    results.table("one", TABLE, "One.", scored="gpt2")
    results.table("other", TABLE, "The other.", scored="bert")
    results.finish()
    both, one, other = ((tmp_path / f"{name}.tex").read_text() for name in ("both", "one", "other"))
    masked = "The scores of bert are pseudo-log-likelihoods, and no probability of the text."
    assert f"Both. Data: their set. Scored by gpt2, bert. {masked}" in both
    assert ("bert" in one, masked in other) == (False, True)
    assert record(tmp_path)["parameters"] == {"endpoint": "http://localhost:1/v1"}
    assert record(tmp_path)["reading"] == {"text": "sentence"}


@pytest.mark.parametrize("opening", ['Results.for_notebook("s", globals())', 'Results("s", out, model=model)'])
def test_old_numbers_never_get_a_new_models_name(cell, tmp_path, opening):
    out, set_up = tmp_path / "out", f"results = {opening}\nscorer = stand_in(model)\nresults.record(scorer)"
    score = "judged = TABLE.assign(name={'a': 'of a', 'b': 'of b'}[model])"
    derive = "accuracy = judged.assign(n=[len(x) for x in judged['name']])"
    save = "results.table('accuracy', accuracy, '')"
    assert not cell("model = 'a'\nout = where", set_up, score, derive, save, "results.finish()")
    assert record(out)["parameters"] == {"model": "a"}
    first = contents(out)
    assert "`model` has changed" in str(cell("model = 'b'\nout = where", score, derive, save))
    assert isinstance(cell(set_up, save), NameError)
    assert isinstance(cell(set_up, derive), NameError)
    assert isinstance(cell("model = 'c'\nout = where", set_up, score, derive, save), NameError)  # scoring failed
    assert contents(out) == first
    assert not cell("model = 'b'\nout = where", set_up, score, derive, save, "results.finish()")
    assert "Scored by b." in (out / "accuracy.tex").read_text() and "of b" in (out / "accuracy.csv").read_text()


def test_a_program_may_open_several_runs_on_the_same_data(cell, tmp_path):
    first = "results = Results('s', where + '1')\ndata = TABLE.copy()\nresults.items('data', data)"
    assert not cell(first, "for n in '23':\n    results = Results('s', where + n)\n    results.items('data', data)")
    assert (tmp_path / "out3" / "data.csv").is_file()


def test_a_saved_notebook_runs_again_on_the_same_files(tmp_path, write, monkeypatch):
    first = nbformat.v4.new_code_cell('items = ""\nworks = True\nout = ""', metadata={"tags": ["parameters"]})
    copy = "import os\nassert works\nopen(f'{out}/a.txt', 'w').write(open(items).read() + os.environ['INASMUCH_TEXT'])"
    notebook = write(
        nbformat.writes(nbformat.v4.new_notebook(cells=[first, nbformat.v4.new_code_cell(copy)])), "n.ipynb"
    )
    write("my ", "it's é.csv")
    out = tmp_path / "a{b} 'c'\\d"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INASMUCH_TEXT", "items")
    runner.run(str(notebook), {"items": "it's é.csv"}, Path(out.name))
    assert runner.defaults(out / "n.ipynb", "injected-parameters")["out"] == str(out)
    monkeypatch.chdir(out)
    monkeypatch.delenv("INASMUCH_TEXT")
    debugged = write("my notes on a failure", "again/n.failed.ipynb")
    runner.run("n.ipynb", {}, tmp_path / "again")
    assert (tmp_path / "again" / "a.txt").read_text() == "my items"
    assert debugged.read_text() == "my notes on a failure"


ODD = ["my model", "o'brien", "back\\slash", 'a "b" $c #d, (e) 100% @é']


def test_paths_in_a_list_need_no_quotes(tmp_path):
    paths = [str(tmp_path / name) for name in ODD]
    for path in paths:
        Path(path).mkdir()
        assert listed(path) == [path]
    for text in (" ".join(paths), shlex.join(paths)):
        assert listed(f"gpt2 {text}  a/b") == ["gpt2", *paths, "a/b"]
    assert listed("'no such' C:\\models\\it's gpt2 gpt2") == ["no such", "C:\\models\\it's", "gpt2"]


def test_coloured_text_has_labels_a_key_and_one_scale():
    tokens = pd.DataFrame({"item": [3, 3, 7], "token": list("abc"), "start": [0, 1, 0], "end": [1, 2, 1]})
    tokens["surprisal"] = [None, 10.0, 20.0]
    for labels in (["<good>", "bad"], pd.Series({7: "bad", 3: "<good>", 9: "unused"})):
        shown = plots.highlight(tokens, labels=labels, unit="bits").data
        assert shown.index("&lt;good&gt;") < shown.index(">b<") < shown.index(">bad<") < shown.index(">c<")
    assert all(part in shown for part in ("Key: surprisal (bits)", "> 20 <", ">no score<"))
    for title, strength in (("10.00", "0.40"), ("20.00", "0.80")):
        assert f'"{title}" style="background:rgba(230,110,0,{strength})' in shown
    assert all(part in plots.highlight(tokens, 12).data for part in ("item 7", "12 or more"))
    with pytest.raises(InputError, match="no label for item 3"):
        plots.highlight(tokens, labels=["one"])
