"""From occurrences to the distribution of functions."""

import cells
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from conftest import needs_mirror
from pytest import approx

from inasmuch import classify, prevalence, studies
from inasmuch.classifier import uses
from inasmuch.corpora import natural
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.studies.markers import passages

ERRORS = np.array([[0.7, 0.3], [0.05, 0.95]])


def confusion(counts):
    return {true: dict(zip("AB", row, strict=True)) for true, row in zip("AB", counts, strict=True)}


def answers(a, b):
    return pd.DataFrame({"predicted": ["A"] * a + ["B"] * b + [None]})


def test_with_no_errors_the_interval_is_jeffreys():
    row = prevalence.shares(answers(12, 28), "AB").iloc[0]
    assert row[["count", "n", "share"]].tolist() == [12, 40, 0.3]
    assert row[["ci_low", "ci_high"]].tolist() == approx(scipy.stats.beta(12.5, 28.5).interval(0.95), abs=0.015)


def test_known_errors_are_undone_as_by_rogan_and_gladen():
    row = prevalence.shares(answers(4400, 5600), "AB", confusion(ERRORS * 1e5)).iloc[0]
    assert row["estimate"] == approx((0.44 - 0.05) / (0.7 - 0.05), abs=0.003)
    unsure = prevalence.shares(answers(4400, 5600), "AB", confusion(ERRORS * 20)).iloc[0]
    assert unsure["ci_high"] - unsure["ci_low"] > 5 * (row["ci_high"] - row["ci_low"])
    with pytest.raises(InputError, match="B is not among the functions"):
        prevalence.shares(answers(1, 1), "AC")


def test_the_interval_covers_the_true_share(monkeypatch):
    monkeypatch.setattr(prevalence, "_DRAWS", 200)
    monkeypatch.setattr(prevalence, "_STEPS", 40)
    random, covered = np.random.default_rng(0), []
    for _ in range(60):
        held_out = confusion([random.multinomial(80, row) for row in ERRORS])
        row = prevalence.shares(answers(*random.multinomial(300, [0.6, 0.4] @ ERRORS)), "AB", held_out).iloc[0]
        covered.append(row["ci_low"] < 0.6 < row["ci_high"])
    assert np.mean(covered) >= 0.88


CLASSIFIED = """\
Genre,p_value,passage,predicted,p_ARGUMENTATION,p_CONSEQUENCE,p_ENUMERATION,p_EXCEPTION,connective,problem
blog,9,"Run. Otherwise, you lose.",ARGUMENTATION,0.9,0.1,0,0,True,
blog,9,"Run. Otherwise, you lose.",ARGUMENTATION,0.9,0.1,0,0,True,
blog,9,It was an otherwise fine day.,,,,,,False,
news,9,He left. He would otherwise have won.,CONSEQUENCE,0.45,0.55,0,0,True,
news,9,"Otherwise, no.",,,,,,True,one side is empty
,9,"It rained. Otherwise, all was well.",EXCEPTION,0,0,0.2,0.8,True,
"""


def test_the_report_from_what_classify_wrote(run, write, tmp_path):
    read = run("functions", texts=write(CLASSIFIED), sheet_size=2)
    assert read("accounted").to_numpy().tolist() == [
        ["(none)", "has a function", 1],
        ["blog", "has a function", 1],
        ["blog", "joins no clauses", 1],
        ["blog", "repeats an earlier passage", 1],
        ["news", "has a function", 1],
        ["news", "one side is empty", 1],
    ]
    assert read("distribution").groupby("Genre")["estimate"].sum().tolist() == approx([1, 1, 1], abs=1e-4)
    assert read("overall")["count"].sum() == len(read("concordance")) == 3
    sheet = pd.read_excel(tmp_path / "out" / "functions" / "to_label.xlsx")
    assert sheet["guesses"].tolist() == ["CONSEQUENCE or ARGUMENTATION", "EXCEPTION or ENUMERATION"]
    sheet.assign(label=["cons", "exc"]).to_excel(tmp_path / "filled.xlsx", index=False)
    filled = passages.load(studies.load("otherwise"), tmp_path / "filled.xlsx")
    assert filled[["lhs", "rhs", "label"]].iloc[0].tolist() == ["He left.", "he would have won.", "CONSEQUENCE"]


def test_mined_text_is_classified_as_it_is(write):
    path = write("Otherwise, no. Take a coat. Otherwise, you will freeze. It is an otherwise fine day.", "a.txt")
    weights, steps = uses.classifier(), cells.steps("functions")
    with pytest.warns(InasmuchWarning, match="1 of 3 rows"):
        table = classify(uses.load(path, weights.adverbial), weights)
    assert steps.outcomes(table).tolist() == ["one side is empty", "has a function", "modifies a word"]
    sheet = steps.to_label(table.dropna(subset="predicted"), weights.adverbial)
    assert sheet["guesses"].item().startswith("ARGUMENTATION")


def test_another_marker_gets_a_sheet_before_it_has_weights(write, tmp_path):
    path = write("genre,text\nblog,We did not drive. We walked instead.\nnews,Tea instead of coffee.\n")
    read = cells.run(tmp_path, "functions", texts=str(path), marker="Instead")
    assert read("accounted").to_dict("list") == {
        "genre": ["blog", "news"],
        "outcome": ["not classified", "is part of a fixed phrase"],
        "count": [1, 1],
    }
    assert read("to_label")["as written"].tolist() == ["We did not drive. We walked instead."]
    with pytest.raises(InputError, match="no column 'year'"):
        cells.steps("functions").grouping_column(read("occurrences"), "year")
    with pytest.raises(InputError, match="'while' does not occur"):
        uses.load(path, "while")


@needs_mirror
def test_the_decision_against_its_labels(run):
    labelled = natural.marker_uses()
    assert all(row.text[row.offset :].lower().startswith(row.marker) for row in labelled.itertuples())
    decision = run("mining_accuracy")("decision")
    assert decision.loc[decision["measure"] == "baseline", "n"].sum() == len(labelled)
    assert decision.loc[decision["measure"] != "baseline", "value"].min() > 0.9
