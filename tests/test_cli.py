"""The command line, the runner, the Makefile and the wheel, as a user meets them."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from conftest import SMALL
from pytest import approx

from inasmuch._cli import main

ROOT = Path(__file__).parents[1]


@pytest.fixture
def cli(capsys):
    def cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return cli


def table(out):
    return pd.read_csv(io.StringIO(out), keep_default_na=False, converters={"id": str})


def test_help_imports_nothing_slow():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "inasmuch", "--help"], capture_output=True, text=True
    )
    assert "classify" in result.stdout
    assert not any(name in result.stderr for name in ("pandas", "torch", "numpy"))


def test_score_at_each_level(cli, write):
    file = write("id;Context;Continuation;item\n007;Nora locked the;door.;NA\n")
    status, out, err = cli("score", file, "--model", SMALL)
    assert (status, "kept as input_item" in err) == (0, False)
    assert table(out).loc[0, ["id", "item", "n_tokens", "surprisal", "mean_surprisal"]].tolist() == [
        "007",
        "NA",
        2,
        approx(4.458, abs=2e-3),
        approx(2.229, abs=2e-3),
    ]
    _, out, err = cli("score", file, "--model", SMALL, "--level", "word", "--tags", "--unit", "bits")
    assert table(out).loc[0, ["input_item", "word", "pos", "surprisal"]].tolist() == [
        "NA",
        "door",
        "NOUN",
        approx(2.455, abs=2e-3),
    ]
    assert list(table(cli("score", file, "--model", SMALL, "--level", "token")[1])["token"]) == [" door", "."]


def test_score_with_own_words(cli, write):
    file = write("text,words\n她买了蘑菇,她 买了 蘑菇\n")
    words = table(cli("score", file, "--model", SMALL, "--level", "word", "--segmentation", "words")[1])
    assert words.iloc[-1][["word", "surprisal"]].tolist() == ["蘑菇", approx(24.385, abs=2e-3)]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("id,text\n1,a\n2,\n", [], "row 3: `text` is empty"),
        ("text\n" + "word " * 1100, [], "row 2 (1,101 tokens)"),
        ("text\na\n", ["--tags"], "Add --level word"),
    ],
    ids=range(3),
)
def test_score_errors_print_no_table(cli, write, content, flags, message):
    status, out, err = cli("score", write(content), "--model", SMALL, *flags)
    assert (status, out, message in err) == (1, "", True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_error(cli, write):
    items = write("text\nHello\n")
    assert cli("score", items, "--model", SMALL)[0] == 0  # now cached, so the process below need not import torch
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            [sys.executable, "-m", "inasmuch", "score", items, "--model", SMALL],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert result.returncode
    assert "The output is incomplete" in result.stderr


def test_init_keeps_the_users_edits(cli, tmp_path):
    assert cli("init", tmp_path)[0] == 0
    for example in ("agreement", "instead", "prepositions", "built-in/anaphora"):
        assert "items can be scored" in cli("check", tmp_path / example)[1]
    (tmp_path / "instead" / "study.toml").write_text("mine")
    cli("init", tmp_path)
    assert (tmp_path / "instead" / "study.toml").read_text() == "mine"
    assert (tmp_path / "notebooks" / "tutorial.ipynb").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["anaphora", "-p", "modle", "x"], "Is 'model' meant?"),
        (["anaphora", "-p", "limit", "ten"], "must be a whole number"),
        (["anaphora", "-p", "bos", "nope"], "must be true or false"),
        (["anafora"], "There is no notebook 'anafora'"),
    ],
)
def test_parameters_are_checked_before_anything_runs(cli, tmp_path, arguments, message):
    status, _, err = cli("run", *arguments, "--out", tmp_path / "out")
    assert (status, message in err, (tmp_path / "out").exists()) == (1, True, False)


def test_a_run_delivers_only_on_success_and_overwrites_nothing_else(cli, tmp_path, write, monkeypatch):
    write(json.dumps({"argv": ["false"], "display_name": "other", "language": "python"}), "kernels/python3/kernel.json")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    first = nbformat.v4.new_code_cell('works = True\nname = "a"\nout = ""', metadata={"tags": ["parameters"]})
    second = nbformat.v4.new_code_cell("open(f'{out}/{name}.csv', 'w').write('ours')\nassert works is True")
    notebook, out = (
        write(nbformat.writes(nbformat.v4.new_notebook(cells=[first, second])), "mine.ipynb"),
        tmp_path / "out",
    )
    write("theirs", "out/notes.csv")
    assert "AssertionError" in cli("run", notebook, "-p", "works", "false", "--out", out)[2]
    assert sorted(path.name for path in out.iterdir()) == ["mine.failed.ipynb", "notes.csv"]
    assert [cli("run", notebook, "-p", "name", name, "--out", out)[0] for name in ("a", "007")] == [0, 0]
    assert sorted(path.name for path in out.iterdir()) == [
        "007.csv",
        "mine.ipynb",
        "notes.csv",
        "provenance.json",
        "report.html",
    ]
    assert "would be overwritten" in cli("run", notebook, "-p", "name", "notes", "--out", out)[2]
    assert "holds the results of mine" in cli("run", "anaphora", "--out", out)[2]
    assert (out / "notes.csv").read_text() == "theirs"


def test_the_wheel_works_outside_the_checkout(tmp_path, write):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "build", "figures"))
    for private in ("data/licensed.csv", "notebooks/build/results.csv"):
        write("not ours", f"source/{private}")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=source, check=True)
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    assert not [name for name in wheel.namelist() if name.endswith(("licensed.csv", "results.csv"))]
    wheel.extractall(tmp_path / "site")
    code = "import sys, inasmuch._cli as cli; assert 'site/inasmuch' in cli.__file__; sys.exit(cli.main())"
    arguments = ["run", "otherwise_corpus", "-p", "limit", "8", "--out", "out"]
    subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        check=True,
    )
    assert pd.read_csv(tmp_path / "out" / "table2_distribution.csv")["n"][0] == 8
