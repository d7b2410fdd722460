"""`inasmuch sweep`, and `make figures` on top of it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from conftest import SMALL
from hypothesis import given
from hypothesis import strategies as st

from inasmuch import _cli
from inasmuch._run import make, plan
from inasmuch._run.ledger import Ledger
from inasmuch.environment import listed, shipped
from inasmuch.errors import InputError
from inasmuch.results import Results

ROOT = Path(__file__).parents[1]
MAKE = {"STUDIES": "anaphora", "MODELS": "a/b", "MASK_MODEL": "t5", "CHAT_MODEL": "c/d", "LIMIT": "0"}
MAKE |= {"DTYPE": "float32", "LABELLED": "", "JOBS": "0"}


def planned(**settings):
    runs = plan.read(shipped("data", "studies", "runs.toml"), make.variables(MAKE | settings), Path.cwd())
    return {run.folder: run for run in runs}


def leads_somewhere(index):
    links = re.findall(r'(?:href|src)="(?!https:)([^"#]+)', index.read_text())
    return links and all((index.parent / unquote(link)).is_file() for link in links)


def test_a_sweep_goes_on_past_a_failure_stacks_and_resumes(tmp_path, write, capsys):
    write('kind = "slot"\nitems = "items.csv"\n[options]\nplace = ["on", "to"]', "study/study.toml")
    items = write(
        "Mine\n\nsense,text,original\nplace,Sit ___ the chair.,on\nplace,Go ___ Al\u2019s.,to\n", "study/items.csv"
    )
    grid = f'[grid]\nmodel = ["no/such-model", "{SMALL}"]\nmeasure = ["sum", "mean"]\n'
    file, out = write(f'notebook = "study/study.toml"\n[parameters]\nbos = true\n{grid}', "runs.toml"), tmp_path / "out"

    def sweep():
        code, said = _cli.main(["sweep", str(file), "--out", str(out)]), capsys.readouterr()
        return code, said.out.count("== "), said.err

    code, started, said = sweep()
    assert (code, started) == (1, 4)
    assert "2 of 4 runs failed" in said and "no/such-model" in said
    assert said.count("Warning: ") == said.count("was passed over as a title") == 1  # though each run gives it
    assert list(pd.read_csv(out / "runs.csv")["problem"].notna()) == [True, True, False, False]
    stacked, own = pd.read_csv(out / "sentences.csv"), out / "model-distilbert--distilgpt2" / "measure-mean"
    assert list(stacked.columns[:4]) == ["run_model", "measure", "bos", "run_folder"]
    alone = pd.read_csv(own / "sentences.csv")
    assert stacked.loc[stacked["measure"] == "mean", list(alone)].reset_index(drop=True).equals(alone)
    assert json.loads((own / "provenance.json").read_text())["parameters"]["measure"] == "mean"
    assert list(pd.read_csv(out / "headline.csv")["run_measure"]) == ["sum", "mean"]
    assert (out / "headline.png").is_file() and leads_somewhere(out / "index.html")
    report = (own / "report.html").read_text()
    assert re.search(r'<h1>Slot study on study.toml, with distilbert/distilgpt2</h1>\s*<div class="result', report)
    assert '<a href="../../index.html">' in report and "All results</a>" in report

    file.write_text(file.read_text().replace('"no/such-model", ', ""))
    assert sweep()[:2] == (0, 0)
    (own / "sentences.csv").unlink()
    assert sweep()[:2] == (0, 1)
    items.write_text(items.read_text().replace("chair", "bench"))
    runs, ledger = plan.read(file, {}), Ledger(out)
    assert not any(map(ledger.done, runs))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('notebook = "anaphora"\n[grid]\nmodle = ["a"]', "Is 'model' meant"),
        ('notebook = "anaphora"\n[grid]\nlimit = [1, "two"]', "must be a whole number"),
        ('notebook = "anaphora"\n[grid]\nmodel = []', "`model` is empty"),
        ('notebook = "anaphora"\n[grid]\nmodel = ["a", "A"]', "share the folder"),
        ('notebook = "anaphora"\n[parameters]\nmodel = ["a", "b"]', r"Move it to \[grid\]"),
        ('notebook = "anaphora"\n[grd]\nmodel = ["a"]', "Is `grid` meant"),
        ('notebook = "anaphora"\nfolder = "../x"', "not inside"),
        ('notebook = "anaphora"\nformat = 2', "`format` has '2'"),
        ('notebook = "anaphor"', "no notebook 'anaphor'"),
        ("[grid]\nlimit = [1]", "`notebook` is missing"),
        ("notebook = anaphora", "not valid TOML"),
        (f'notebook = "anaphora"\n[grid]\nlimit = {[*range(200)]}\nmodel = {[*range(200)]}', "over 10,000 runs"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(write, text, message):
    with pytest.raises(InputError, match=rf"runs\.toml.*{message}"):
        plan.read(write(text, "runs.toml"), {})


def test_a_sweep_file_of_format_1_opens():
    runs = plan.read(ROOT / "tests" / "stored" / "sweep" / "runs-v1.toml", {})
    assert {run.folder: (run.title, run.parameters) for run in runs} == {
        f"otherwise_{name}/{model.replace('/', '--')}": ("The functions of otherwise", {"limit": "100", "model": model})
        for name in ("acceptability", "aggregates")
        for model in ("a/b", "c/d")
    }


@given(st.text(max_size=300).filter(lambda text: text.strip()))
def test_any_value_gives_one_folder_inside_the_sweeps(text):
    assert re.fullmatch(r"model-[\w.+@-]{1,180}", plan._folder("model-{model}", {"model": text}), re.ASCII)


def test_make_keeps_the_released_folders_and_samples():
    full, sample = planned(MODELS="a/b e/f"), planned(LIMIT="20", LABELLED="my_labels.xlsx")
    assert {
        "otherwise_corpus/discosense",
        "otherwise_acceptability/bundled/e--f",
        "otherwise_models/discosense/a--b+e--f",
        "anaphora/released-scores",
        "anaphora/released-stimuli/a--b+e--f",
        "anaphora_forced_choice/bundled/c--d",
        "connectives_plausibility/wikihow/e--f",
        "otherwise_classifier/discosense",
    } <= set(full)
    assert not any("limit" in run.parameters for run in full.values())
    assert [sample[name].parameters["limit"] for name in ("connectives/gdtb/a--b", "anaphora/bundled/a--b")] == [
        "20",
        "4",
    ]
    assert sample["otherwise_classifier/with-my_labels"].parameters["natural"] == "natural my_labels.xlsx"


def test_make_runs_each_analysis_once_and_compares_models_only_if_there_are_several():
    def folders(**settings):
        settings = MAKE | {"STUDIES": "otherwise anaphora connectives"} | settings
        return [name for name, run in planned(**settings).items() if run.group in make._groups("figures", settings)]

    assert len(folders()) == 11 and not any("bundled" in name or "discosense" in name for name in folders())
    assert "otherwise_models/natural/a--b+e--f" in folders(MODELS="a/b e/f")


@pytest.mark.parametrize("setting", ["STUDIES=otherwize", "STUDIES=", "LIMIT=ten", "MODELS=", "DTYPE=half", "JOBS=-1"])
def test_make_refuses_a_setting_that_it_does_not_know(setting):
    name, value = setting.split("=")
    with pytest.raises(InputError, match=f"{name} is "):
        planned(**{name: value})


def test_make_passes_any_path_on_and_notices_a_changed_model(tmp_path, write):
    odd = ["my model", "o'brien", "back\\slash", 'a "b" $c #d, (e) 100% @é']
    paths = [str(write("{}", f"{name}/config.json").parent) for name in odd]
    settings = {"MODELS": " ".join(paths[1:]), "CHAT_MODEL": paths[0]}
    write('#!/bin/sh\nprintf "%s\\n" "$@"\n', "venv/bin/python").chmod(0o755)
    flags = [
        f"VENV={write('', 'venv/.installed').parent}",
        *(f"{k}={v}".replace("$", "$$") for k, v in settings.items()),
    ]
    echoed = subprocess.check_output(["make", "-s", "figures", *flags], cwd=ROOT, text=True).splitlines()
    assert {f"{name}={value}" for name, value in settings.items()} <= set(echoed)
    runs = {run.notebook.stem: run for run in planned(**settings).values()}
    both = runs["anaphora"], runs["anaphora_forced_choice"]
    assert [listed(run.parameters["model"]) for run in both] == [paths[1:], paths[:1]]
    ledger = Ledger(tmp_path / "out")
    for run in both:
        results = Results("run", tmp_path / "out" / run.folder)
        results.text("a", "txt", "")
        results.finish()
        ledger.note(run, ledger.before(run), [], 0)
    Path(paths[1], "tokenizer.json").write_text("{}")
    assert list(map(ledger.done, both)) == [False, True]


def test_make_skips_what_it_cannot_reach_and_ends_at_the_index(tmp_path):
    def make(*settings):
        fixed = [f"BUILD={tmp_path}/build", f"FIGURES={tmp_path}/figures", f"VENV={sys.prefix}", f"MODELS={SMALL}"]
        environment = os.environ | {"INASMUCH_MIRROR": str(tmp_path / "empty"), "MAKEFLAGS": ""}
        command = ["make", "-s", "-o", f"{sys.prefix}/.installed", "figures", "STUDIES=connectives", *fixed, *settings]
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True).stdout

    first, index = make(), tmp_path / "build" / "full" / "index.html"
    assert "== connectives bundled" in first and first.endswith(f"stand in for it in connectives. Open {index}\n")
    assert all(f"Skipped {name}: " in first for name in ("ted-mdb", "gdtb", "wikihow"))
    assert leads_somewhere(index) and "choose the connective" in index.read_text()
    published = tmp_path / "figures" / "connectives" / "bundled" / "distilbert--distilgpt2"
    names = {path.name for path in published.iterdir()}
    assert {"table1_agreement.csv", "table1_agreement.tex", "generic.png", "generic.pdf", "generic.csv"} <= names
    assert not {"sentences.csv", "task_sheet.xlsx", "report.html"} & names
    assert "== connectives bundled" not in make()
