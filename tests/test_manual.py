"""The manual's examples, as they are printed, in a folder made by `inasmuch init`.

A notebook runs on a sample. An example marked `long` is only checked for its names and flags.
"""

import ast
import io
import os
import re
import shlex
import tomllib
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import pytest

from inasmuch import _cli
from inasmuch._run import make, runner

ROOT = Path(__file__).parents[1]
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```" in page.read_text("utf-8")]
SUITE = """{"meta": {"name": "suite", "metric": "sum"}, "region_meta": {"1": "all"},
"predictions": [{"type": "formula", "formula": "(1;%bad%) > (1;%good%)"}],
"items": [{"item_number": 1, "conditions": [
  {"condition_name": "good", "regions": [{"region_number": 1, "content": "Dogs bark."}]},
  {"condition_name": "bad", "regions": [{"region_number": 1, "content": "Dogs barks."}]}]}]}"""
SINCE = [
    f"{name} has stayed in since {clause}."
    for name in ["Ann", "Bob", "Eve", "Ian", "Joe", "Kim", "Lee", "Max", "Sam", "Tom", "Una"]
    for clause in ["it is too cold outside", "the winter began"]
]
LABELS = {"while.csv": ["time", "contrast"], "since.csv": ["cause", "time"] * 10 + ["", ""]}  # the reader's part
PUBLIC = ("connective_senses", "discourse_senses", "explica", "lieder")


def users_files(folder):
    """What the examples take for the reader's own. The responses are simulated."""
    random, texts = np.random.default_rng(0), pd.read_csv(folder / "instead" / "passages.csv")["lhs"].head(12)
    words = pd.DataFrame({"item": texts.index, "word": texts.str.split()}).explode("word")
    trials = words.assign(position=words.groupby("item").cumcount() + 1).merge(
        pd.DataFrame({"subject": list("abcd")}), how="cross"
    )
    trials.assign(rt=random.integers(250, 500, len(trials))).to_csv(folder / "spr.csv", index=False)
    pd.DataFrame({"Stimulus": texts, "Response": random.integers(1, 8, 12)}).to_csv(folder / "survey.csv", index=False)
    files = {
        "suite.json": SUITE,
        "pairs.csv": "good,bad\nDogs bark.,Dogs barks.\n",
        "gaps.csv": "sense,text\nResult,It rained ___ we left.\n",
        "corpus/a.txt": "Take a coat. Otherwise, you will freeze. Ann read while Bob cooked. I ran, while he sat.",
    }
    files["corpus/b.txt"] = "\n\n".join(SINCE)
    (folder / "corpus").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def in_this_process(name, given, out, *_):
    notebook, given = runner.resolve(name, given)
    known = runner.defaults(notebook)
    needs_every_label = notebook.stem == "marker_design" or "weights" in given
    sample = {"limit": 8} if "limit" in known and not needs_every_label else {}
    cells.run(out, notebook.stem, **known | runner.typed(notebook, given) | sample | {"out": str(out)})
    return out / "report.html"


def shell(line, is_long, capfd):
    words = shlex.split(line, comments=True)
    words, saved = (words[:-2], Path(words[-1])) if ">" in words else (words, None)
    if words[0] == "make":
        settings = dict(word.split("=") for word in words[2:])
        targets_and_variables = re.findall(r"(?m)^(\w+)(?::| \?=)", (ROOT / "Makefile").read_text())
        assert {words[1], *settings} <= set(targets_and_variables)
        assert set(settings.get("STUDIES", "").split()) <= set(make.STUDIES)
    elif is_long or (words[2:] and words[2] in PUBLIC and not os.environ.get("INASMUCH_MIRROR")):
        if (arguments := _cli._parser().parse_args(words[1:])).command == "run":
            runner.typed(*runner.resolve(arguments.notebook, dict(arguments.parameters)))
    elif words[0] == "inasmuch":
        capfd.readouterr()
        code, said = _cli.main(words[1:]), capfd.readouterr()
        assert code == 0, said.err
        assert "--out" not in words or any(Path(words[-1]).glob("*.html"))
        if saved:
            table = pd.read_csv(io.StringIO(said.out))
            assert len(table)
            labels = {"label": LABELS[saved.name]} if saved.name in LABELS else {}
            table.assign(**labels).to_csv(saved, index=False)
    else:
        assert words == ["cd", "my-studies"]


@pytest.mark.filterwarnings("ignore::inasmuch.errors.InasmuchWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_work(page, tmp_path, monkeypatch, capfd, frozen):
    _cli.main(["init", str(tmp_path)])
    users_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "run", in_this_process)
    for language, is_long, code in re.findall(r"(?ms)^```(\w+)( long)?\n(.*?)^```", page.read_text("utf-8")):
        if language == "sh":
            for line in code.splitlines():
                shell(line, is_long, capfd)
        elif language == "python":
            assert ast.parse(code) if is_long else exec(code, {}) is None
        elif language == "toml":
            settings, named = tomllib.loads(code), re.match(r"# (\S+)", code)
            if named:
                Path(named[1]).write_text(code)
            assert settings and ("kind" not in settings or _cli.main(["check", named[1]]) == 0)
