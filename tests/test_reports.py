"""What a report, the index and the LaTeX say."""

import json

import pandas as pd
import pytest

from inasmuch import stats
from inasmuch._run import companion
from inasmuch.errors import warn
from inasmuch.provenance import Source
from inasmuch.results import Results, rendering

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
    assert list(stats.above(intervals, 0.5)) == ["held", "inconclusive", "did not hold", "inconclusive"]


def test_a_run_is_set_beside_the_reference_run_most_like_it():
    runs = dict.fromkeys(["a/stored/big", "a/stored/small", "a/talks/small", "a/talks/big", "b/talks/big"], {})  # noqa: RUF024
    found = [companion.nearest(name, runs) for name in ("a/talks/big", "a/talks/other", "a/ours/small", "c/talks/big")]
    assert found == ["a/talks/big", "a/talks/small", "a/stored/small", None]


def test_every_table_of_the_papers_is_in_the_reference_run_or_says_why_not():
    records = companion.reference()
    for part in (part for paper in companion.papers() for part in paper["parts"] if "lacking" not in part):
        assert {file for _, file, _ in companion.places(part, records)} == {key.split("/")[1] for key in part["ours"]}
