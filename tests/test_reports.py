"""What a report, the index and the LaTeX say."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from inasmuch import stats
from inasmuch._run import gathering, paper_index
from inasmuch._run.plan import Run
from inasmuch.errors import warn
from inasmuch.provenance import Source
from inasmuch.results import Results, rendering, summary
from inasmuch.results.folder import Folder

TESTS = pd.DataFrame({"comparison": ["exi>every"], "a": "MVT", "b": "mean", "difference": 0.1, "p_adjusted": 0.5})


def test_pages_and_latex_have_words_and_the_csv_its_names(tmp_path):
    results = Results("run", tmp_path)
    results.table("tests", TESTS, "Table 8. Lenient accuracy, as in Table 5. More lenient.")
    results.table("again", TESTS, "Lenient again.")
    results.finish()
    report, latex = (tmp_path / "report.html").read_text(), (tmp_path / "tests.tex").read_text()
    assert all(words in report for words in ("'a' over 'every'", "most varied tokens", "<th>corrected p</th>"))
    assert "exi" not in latex and "adjusted" not in latex and r"\sloppy Lenient accuracy, as in Table 5." in latex
    assert report.count("By the strict rule") == 1 and report.index("By the strict") < report.index("Lenient again")
    assert pd.read_csv(tmp_path / "tests.csv").equals(TESTS)


def test_a_users_own_columns_and_words_stay():
    page = rendering.page(pd.DataFrame({"a": ["x"], "both": 1, "k": 2, "word": "MVT"}), "", 5)
    assert all(cell in page for cell in ("<th>a</th>", "<th>both</th>", "<th>k</th>", "<td>MVT</td>"))


@pytest.mark.filterwarnings("ignore")
def test_a_warning_is_given_once_with_all_its_items_and_no_path(tmp_path, monkeypatch):
    monkeypatch.setenv("INASMUCH_MIRROR", "/srv/private/mirror")
    results = Results("run", tmp_path)
    for text in ("Odd: item 1.", "Odd: item 2.", "item 3: unread.", "item 4: unread.", "/srv/private/mirror/a/b.json"):
        warn(text)
    results.method("We kept `<b>` and *if*, not <script> (@holm1979; @bates2015).")
    results.table("tests", TESTS, "Tests.")
    results.finish()
    report = (tmp_path / "report.html").read_text()
    assert "Odd: item 1; item 2." in report and "item 3, item 4: unread." in report and report.count("Warning") == 3
    assert "private" not in report and "<script>" not in report
    assert "<code>&lt;b&gt;</code> and <em>if</em>" in report and "Ma\u0308chler" in report and "Holm 1979" in report


@pytest.mark.parametrize(
    ("limit", "credit", "verdict"), [(0, "a corpus", "held"), (9, "a corpus", ""), (0, "model-written items", "")]
)
def test_a_finding_has_a_verdict_only_on_all_of_real_data(tmp_path, limit, credit, verdict):
    results = Results("run", tmp_path, limit=limit)
    results.record(Source.of("items", "", credit))
    results.table("tests", TESTS, "Tests.")
    results.finding("It is <so>.", "Yes.", "held", "tests")
    results.finish()
    assert json.loads((tmp_path / "provenance.json").read_text())["findings"][0]["verdict"] == verdict
    assert "It is &lt;so&gt;." in (tmp_path / "report.html").read_text()


def test_a_share_is_judged_by_its_whole_interval():
    intervals = pd.DataFrame({"ci_low": [0.51, 0.5, 0.2, None], "ci_high": [0.9, 0.9, 0.49, None]})
    assert list(stats.verdicts(intervals, above=0.5)) == ["held", "inconclusive", "did not hold", ""]


def test_a_run_is_set_beside_the_reference_run_most_like_it():
    runs = dict.fromkeys(["a/stored/big", "a/stored/small", "a/talks/small", "a/talks/big", "b/talks/big"], {})  # noqa: RUF024
    found = [
        paper_index.nearest(name, runs) for name in ("a/talks/big", "a/talks/other", "a/ours/small", "c/talks/big")
    ]
    assert found == ["a/talks/big", "a/talks/small", "a/stored/small", None]


def test_every_table_of_the_papers_is_in_the_reference_run_or_says_why_not():
    records = paper_index.reference()
    for part in (part for paper in paper_index.papers() for part in paper["parts"] if "lacking" not in part):
        assert {file for _, file, _ in paper_index.places(part, records)} == {key.split("/")[1] for key in part["ours"]}


def words_of(path):
    return " ".join(re.sub(r"(?s)<head>.*</head>|<[^>]*>", " ", path.read_text("utf-8")).split())


def a_run(folder, credit="a corpus", accuracy=0.6, **parameters):
    results = Results("run", folder, **parameters)
    results.record(Source.of("items", "", credit))
    table = pd.DataFrame({"system": ["a"], "accuracy": accuracy, "ci_low": 0.5, "ci_high": 0.9, "verdict": "held"})
    results.table("accuracy", table.drop(columns="verdict"), "Accuracy & more.")
    results.items("scores", table)
    results.headline("Is it right?", f"It gets {accuracy}, or -0.00 (-0.001) more.", table, "accuracy", held="held")
    results.finish()
    return json.loads((results.folder / "provenance.json").read_text("utf-8"))


@pytest.mark.parametrize(("credit", "has_reference"), [("a corpus", True), ("your file items.csv", False)])
def test_a_sample_says_so_first_with_the_full_run_on_the_same_data(tmp_path, monkeypatch, credit, has_reference):
    full = a_run(tmp_path / "full", accuracy=0.71)
    monkeypatch.setattr(summary, "reference_runs", lambda: {"run": full})
    a_run(tmp_path / "sample", credit, limit=5)
    opening, _, _ = words_of(tmp_path / "sample" / "report.html").partition("It gets 0.6")
    assert "This is a sample (limit 5)" in opening
    assert ("The reference run" in opening) == ("Held. It gets 0.71" in opening) == has_reference


def test_a_headline_has_one_verdict_no_signed_zero_and_a_link(tmp_path):
    a_run(tmp_path)
    opening = words_of(tmp_path / "report.html").partition("headline.csv")[0]
    assert opening.lower().count("held.") == 1 and "verdict" not in opening and "or 0.00 (-0.001)" in opening
    assert 'href="headline.csv"' in (tmp_path / "report.html").read_text("utf-8")


def test_each_claim_of_the_index_has_at_most_one_verdict():
    full = paper_index.reference()
    unjudged = json.loads(re.sub(r'"verdict": "[^"]*"', '"verdict": ""', json.dumps(full)))
    sample = {
        folder: record | {"parameters": record["parameters"] | {"limit": 5}} for folder, record in unjudged.items()
    }
    for records in (full, sample):
        index = paper_index.index(records, {}, False).decode().partition("Beyond the papers")[0]
        parts = re.split(r'<div class="(?:entry|result)">', index)
        assert max(len(re.findall(r'<b class="(?:held|open|failed)">', part)) for part in parts) == 1
        assert all(f'href="{paper["url"]}"' in index for paper in paper_index.papers())


def test_the_run_that_stands_in_for_the_papers_model_gives_the_verdict():
    answers = {"other": {"verdict": "held"}, "lead": {"verdict": "held"}, "judge": {"verdict": "inconclusive"}}
    assert paper_index.deciding({"leads": ["lead"], "judges": ["judge"]}, answers) == "judge"
    assert paper_index.deciding({"leads": ["lead"]}, answers) == "lead"
    assert paper_index.deciding({"leads": ["lead"]}, {"lead": {"verdict": ""}}) is None


def test_nothing_empty_is_shown_and_only_settings_that_matter(tmp_path):
    results = Results("run", tmp_path, device="cpu", prompt="", per_sense=18, even_sample=True)
    results.table("none", TESTS.head(0), "No tests.")
    results.table("untested", TESTS.assign(p_adjusted=None, n=[-0.0]), "Untested.")
    results.show(TESTS.head(0), "Not shown.")
    results.items("no_items", TESTS.head(0))
    results.finish()
    text = words_of(tmp_path / "report.html")
    assert "No tests. (There are no rows to show.)" in text and "items for each sense: 18; even sample: yes." in text
    assert not re.search("Not shown|no_items|corrected p|-0|cpu|prompt|pandas", text)
    assert "p_adjusted" in pd.read_csv(tmp_path / "untested.csv")


@pytest.mark.parametrize("path", ["./my_ratings.csv", "../my_ratings.csv", "~/my_ratings.csv"])
def test_a_default_folder_has_a_clean_name(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    assert Results("run", ratings=path).folder == Path("build/run/my_ratings.csv")


def test_a_warning_is_plain_and_others_stay_as_they_were():
    code = "import warnings; from inasmuch.errors import warn; warn('Ours.'); warnings.warn('Theirs.')"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr
    assert said.startswith("Warning: Ours.\n<string>:1: UserWarning: Theirs.")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="install pdflatex")
def test_a_sweeps_tables_go_into_a_paper_and_one_caption_is_replaced(tmp_path):
    runs = []
    for model, accuracy in (("org/small_1", 0.6), ("org/large", 0.75)):
        written = {"model": model, "bos": "true"}
        runs.append(Run(Path("run.ipynb"), written, written, ["model"], model[4:], "", ""))
        a_run(tmp_path / model[4:], accuracy=accuracy)
    folder = Folder(tmp_path, "sweep")
    files = gathering.stack(runs, dict.fromkeys(run.folder for run in runs), tmp_path, folder)
    folder.finish({"notebook": "sweep"})
    assert {name for name in files if name.endswith(".tex")} == {"accuracy.tex", "headline.tex", "headline.figure.tex"}
    latex = (tmp_path / "accuracy.tex").read_text()
    assert "org/large & a & 0.750 & {[}0.500,~0.900]" in latex and "bos" not in latex

    body = r"\newcommand{\nextcaption}{My own.}\input{headline}\input{accuracy}\input{headline.figure}"
    paper = rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.ltx").write_text(paper)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.ltx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=60)
    first, second = re.findall(r"@writefile\{lot\}.*numberline.*", (tmp_path / "paper.aux").read_text())
    assert "My own." in first and "Is it right" not in first
    assert r"Accuracy \& more. Data: a corpus." in second and "My own" not in second
