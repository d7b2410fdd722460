"""What goes into a manuscript: figures, LaTeX, the methods paragraph and its references."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fontTools import subset
from matplotlib import font_manager
from matplotlib.text import Text

import inasmuch
from inasmuch import plots
from inasmuch.corpora import downloads
from inasmuch.errors import InasmuchWarning
from inasmuch.plots import _fonts
from inasmuch.results import Results, _latex, _methods, rendering

ROOT = Path(__file__).parents[1]
TABLE = pd.DataFrame({"name": ["a", "b"], "accuracy": [0.5, 0.7], "ci_low": 0.2, "ci_high": 0.9})
ODD = '[x] *y "q" `r\' -- a_b & $1% #{ \\ ~^<|> é ñ ş ę þ «ß» χ² ≤ − — … 中文 да 😀 \x07\u200b\u0301'
GPT2 = {"model": "openai-community/gpt2", "revision": "6" * 40, "dtype": "float32", "bos": "<|endoftext|>"}


def model(**provenance):
    return SimpleNamespace(provenance=provenance)


def written(results):
    results.table("accuracy", TABLE, "Accuracy.")
    results.finish()
    text, works = ((results.folder / name).read_text("utf-8") for name in ("methods.md", "references.bib"))
    return text, set(re.findall(r"(?m)^@\w+\{([\w-]+),", works))


def two_panels():
    rows = [(f"an-organisation/a-model-with-a-long-name-{n}", k, "strict") for n in range(5) for k in (1, 3)]
    table = pd.DataFrame(rows, columns=["system", "k", "rule"]).assign(
        accuracy=0.5, ci_low=0.2, ci_high=0.9, chance=0.2
    )
    return plots.points(pd.concat([table, table.assign(rule="lenient")]), "system", hue="k", panel="rule")


@pytest.mark.parametrize(("draw", "inches"), [(lambda: plots.points(TABLE, "name"), 3.03), (two_panels, 6.3)])
def test_a_figure_has_its_printed_size(draw, inches):
    figure = draw()
    _, pdf = plots.printed(figure, "The caption.")
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(inches * 72, rel=0.04)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert all(7 <= text.get_fontsize() <= 9 for text in figure.findobj(Text) if text.get_text())


def test_only_the_png_has_the_caption():
    short, long = (plots.printed(plt.subplots(figsize=(3, 2))[0], "A caption. " * n) for n in (1, 30))
    assert short[1] == long[1] and short[0] != long[0]


def test_a_missing_character_finds_a_font_or_one_warning(tmp_path, monkeypatch):
    options = subset.Options()
    font, cutter = subset.load_font(font_manager.findfont("DejaVu Sans"), options), subset.Subsetter(options)
    cutter.populate(text="O")
    cutter.subset(font)
    for table in font["cmap"].tables:
        table.cmap = {ord("中"): "O"} if table.isUnicode() else {}
    for record in font["name"].names:
        record.string = "Stand-in" if record.nameID in (1, 4, 6, 16) else record.string
    font.save(tmp_path / "stand-in.ttf")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(tmp_path / "stand-in.ttf")])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    monkeypatch.setattr(_fonts, "_installed", _fonts._installed.__wrapped__)
    monkeypatch.setattr(_fonts, "_WARNED", set())
    with pytest.warns(InasmuchWarning, match="has 文,.*fonts-wqy-microhei") as caught:
        _, pdf = plots.printed(plots.points(TABLE.assign(name=["中", "文"]), "name"), "文")
    assert b"Stand-in" in pdf
    assert [str(warning.message)[:9] for warning in caught] == ["No instal"]


def test_no_character_is_dropped():
    assert _latex.escaped("é ≤ 中\x07") == r"\'{e} $\leq$ \codepoint{4E2D}{中}\codepoint{0007}{}"
    assert _latex.escaped("a--b – ”") == "a-{}-b {--} {''}"


def test_a_long_table_is_one_float_that_says_what_it_leaves_out():
    latex = rendering.latex(pd.DataFrame({"id": [f"r{n}" for n in range(100)]}), "Big.", "big").decode()
    assert f"The first {len(re.findall(r'(?m)^r[0-9]+ ', latex))} of 100 rows." in latex
    assert latex.count(r"\caption") == 1


def test_labels_tell_runs_apart_but_not_a_sample_from_its_run(tmp_path):
    labels = []
    for number, parameters in enumerate([{"model": "a", "limit": 0}, {"model": "a", "limit": 5}, {"model": "b"}]):
        Results("study", tmp_path / str(number), **parameters).table("x", TABLE, "")
        labels += re.findall(r"\\label\{(tab:study:x:\w{6})\}", (tmp_path / str(number) / "x.tex").read_text())
    assert labels[0] == labels[1] != labels[2]


@pytest.mark.filterwarnings("ignore:No installed font")
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="install pdflatex")
def test_everything_compiles_and_fits_the_page(tmp_path):
    results = Results("my_study", tmp_path)
    results.record(model(**GPT2), model(model="我的_model", revision="sha256:" + "0" * 64))
    tables = {
        "odd": pd.DataFrame({ODD: [ODD, "".join(_latex._SPELLING), "w" * 400, "word " * 900], "p": -0.5}),
        "long": pd.concat([TABLE] * 300),
        "wide": pd.DataFrame(np.ones((3, 30)) / 3).add_prefix("a_long_name_"),
        "empty": TABLE.head(0),
        "表 1": pd.read_csv(ROOT / "data" / "published" / "anaphora.csv"),
    }
    for name, table in tables.items():
        results.table(name, table, ODD + "x" * 80)
    results.figure("图.1", plots.points(TABLE, "name"), TABLE, "A figure_1 & é.")
    results.finish()
    inputs = "".join(rf"\input{{{path.name}}}" for path in sorted(tmp_path.glob("*.tex")))
    cited = (tmp_path / "references.bib").read_text("utf-8")
    ours = "".join(re.findall(r"(?ms)^@preamble.*?$|^@misc\{(?:model|inasmuch).*?^\}", cited))
    (tmp_path / "all.bib").write_text((ROOT / "data" / "references" / "works.bib").read_text() + ours, "utf-8")

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=60)
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    for options in ("twocolumn", "onecolumn"):  # the second also sets the first's bibliography
        preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}\tracinglostchars=3"
        body = inputs + r"\nocite{*}\bibliographystyle{plain}\sloppy\bibliography{all}"
        (tmp_path / "paper.ltx").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}", "utf-8")
        log = run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.ltx")
        assert not re.findall(r"Overfull.*|Float too large.*|.*multiply.defined.*", log)
        assert "Warning" not in run("bibtex", "paper")


def test_the_methods_hold_the_runs_own_sentences_its_data_and_its_models(tmp_path):
    results, other = Results("connectives", tmp_path, limit=5), Results("other", tmp_path / "other")
    results.record(downloads.source("gdtb"), model(**GPT2))
    other.method("We used Wilson's interval (@wilson1927).")
    results.method("We corrected (@holm1979).")
    text, works = written(results)
    for said in ["GDTB", "limit 5", "6" * 40, "`<|endoftext|>`", "We corrected (Holm 1979)."]:
        assert said in text
    assert not re.search("Wilson|@", text)
    software = {"inasmuch", "wolf2020", "paszke2019", "virtanen2020", "seabold2010"}
    assert works == {"liu2024", "zeldes2017", "radford2019", "holm1979", *software}


def test_a_folder_named_like_a_model_does_not_get_its_paper(tmp_path):
    results = Results("study", tmp_path)
    results.record(model(model="gpt2", revision="sha256:" + "a" * 64, bos=None), model(model="x/y", pll="original"))
    text, works = written(results)
    assert {"model-gpt2-aaaaaaa", "model-x-y", "salazar2020"} <= works and not {"radford2019", "kauf2023"} & works
    assert "no start token" in text


def test_edited_methods_stay(tmp_path, write):
    written(Results("study", tmp_path))
    write("mine", "methods.md")
    with pytest.warns(InasmuchWarning, match=r"methods\.new\.md"):
        assert written(Results("study", tmp_path))[0] == "mine"


def test_the_works_are_those_that_are_cited():
    wording = _methods._wording()
    source = "".join(p.read_text("utf-8") for p in [*ROOT.glob("lib/**/*.py"), *ROOT.glob("notebooks/*.ipynb")])
    assert {path.stem for path in ROOT.glob("data/downloads/*.toml")} <= set(wording["data"])
    cited = {*re.findall(r"@([a-z]+\d{4})\b", source + str(wording)), *wording["models"].values()}
    assert cited.union(*wording["data"].values()) == set(_methods._works())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert "data/references" in project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    assert f"\nversion: {inasmuch.__version__}\n" in (ROOT / "CITATION.cff").read_text()
