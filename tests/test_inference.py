"""Tests hold their level, and a verdict appears only where there is a hypothesis. Simulated values test arithmetic."""

import json
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from calibration import failures, rates
from calibration.__main__ import CASES, HEAD, PAGE
from pytest import approx

from inasmuch import Scorer, stats, studies
from inasmuch.results import Results
from inasmuch.studies import factorial

pytestmark = pytest.mark.usefixtures("frozen")

FACTORIAL = 'kind = "factorial"\nitems = "items.csv"\n'
NOUNS = ["dog", "cat", "girl", "boy", "king", "nurse", "pilot", "baker"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.simulate.__name__}: {case.design}")
def test_a_small_part_of_the_calibration(case):
    """Among so many rows, one looks high by chance on a few sets. It is then judged on five times as many."""
    table = rates(case, case.sets // 25).assign(ideal=0.2)  # ten sets are too few to compare power with the ideal
    if not failures(table).empty:
        table = rates(case, case.sets // 5)
    assert failures(table).empty, table


def test_the_page_has_the_whole_calibration_and_it_passes():
    lines = PAGE.read_text("utf-8").partition(HEAD)[2].splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines]
    table = pd.DataFrame(rows, columns=["output", "design", "sets", "false positives", "power", "ideal"])
    numbers = table.iloc[:, 2:].replace("[,%]", "", regex=True).astype(float) / [1, 100, 100, 100]
    assert set(table["design"]) == {case.design for case in CASES} and failures(numbers).empty


def test_a_correlation_holds_its_level_when_long_sentences_vary_less():
    random = np.random.default_rng(0)
    sets, size = 1000, 60
    words = random.integers(3, 26, (sets * size, 1))
    table = pd.DataFrame(random.normal(size=(sets * size, 2)) / np.sqrt(words), columns=["score", "rating"])
    tests = stats.correlation(table.assign(set=table.index // size), "score", "rating", by="set")
    rejected = tests["p"] < 0.05
    assert 0.03 < rejected.mean() < 0.07
    assert rejected.equals((tests["ci_low"] > 0) | (tests["ci_high"] < 0))


def test_a_predictor_that_the_others_determine_is_listed_with_no_estimate():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["y", "a", "b"])
    table = table.assign(twice=2 * table["a"], same=1.0, text=np.arange(40) // 4)
    fit = stats.regression(table, "y", ["a", "twice", "same", "b"], "text").set_index("term")
    assert list(fit.index) == ["intercept", "a", "twice", "same", "b"]
    assert fit.loc[["twice", "same"]].isna().all(axis=None)
    pd.testing.assert_frame_equal(fit.dropna(), stats.regression(table, "y", ["a", "b"], "text").set_index("term"))


@pytest.mark.parametrize("sign", [1, -1])
def test_between_skewed_groups_the_interval_is_longer_toward_the_tail_and_agrees_with_p(sign):
    values = sign * np.random.default_rng(1).exponential(size=30)
    table = pd.DataFrame({"y": values, "x": [-0.5] * 24 + [0.5] * 6, "frame": range(30)})
    gap = stats.between_groups(table, "y", ["x"], "frame").iloc[1]
    assert sign * ((gap["ci_high"] - gap["b"]) - (gap["b"] - gap["ci_low"])) > 0.2 * gap["se"]
    for end in ("ci_low", "ci_high"):
        moved = table.assign(y=table["y"] - gap[end] * table["x"])
        assert stats.between_groups(moved, "y", ["x"], "frame")["p"][1] == approx(0.05)


def test_did_not_hold_is_kept_apart_from_inconclusive():
    tests = pd.DataFrame(
        [(40, 2, 3, 0.01), (40, -2, -1, 0.01), (40, 0, 0.5, 0.9), (40, 0, 1.5, 0.9), (5, 2, 3, 0.01)],
        columns=["n", "effect", "ci_high", "p_adjusted"],
    )
    assert list(stats.verdicts(tests, published=1)) == ["held", "did not hold", "did not hold", "inconclusive", ""]


@pytest.mark.parametrize(("limit", "verdict"), [(0, "held"), (20, "")])
def test_a_sample_gets_no_verdict_and_small_numbers_keep_their_digits(tmp_path, limit, verdict):
    results = Results("mine", tmp_path, limit=limit)
    row = pd.DataFrame({"system": ["a"], "gain": 0.0004, "ci_low": 0.0001, "ci_high": 0.00049, "verdict": "held"})
    results.headline("Does it?", "By a rule.", row, "gain", held="held")
    results.finish()
    assert json.loads((tmp_path / "provenance.json").read_text())["headline"]["verdict"] == verdict
    report = (tmp_path / "report.html").read_text("utf-8")
    assert ("eld." in report, "0.00040" in report, "[0.00010,\u00a00.00049]" in report) == (not limit, True, True)


def test_factors_between_items_and_a_region_of_interest(tmp_path, write, scorer):
    rows = [
        (noun, "animal" if noun in ("dog", "cat", "pilot") else "person", number, f"The {noun}", verb, "here.")
        for noun in NOUNS
        for number, verb in {"sg": "is", "pl": "are"}.items()
    ]
    items = pd.DataFrame(rows, columns=["id", "sort", "number", "subject", "verb", "rest"])
    write(items.to_csv(index=False))
    settings = 'columns = ["subject", "verb", "rest"]\nregion_of_interest = "verb"\n'
    settings += '[factors]\nnumber = ["sg", "pl"]\n[between]\nsort = ["animal", "person"]\n'
    read = cells.run(tmp_path, "factorial_study", study=str(write(FACTORIAL + settings, "study.toml")))
    items["value"] = scorer.tokens(items["subject"], items["verb"])["surprisal"]
    gaps = items.pivot(index=["sort", "id"], columns="number", values="value").eval("pl - sg")
    tests = read("factor_effects")
    found = tests[tests["region"] == "verb"].set_index("term").loc["number × sort"]
    assert found["effect"] == approx(gaps["person"].mean() - gaps["animal"].mean(), abs=1e-3)
    assert found["effect"] / found["se"] == approx(
        scipy.stats.ttest_ind(gaps["person"], gaps["animal"], equal_var=False)[0], rel=1e-2
    )
    assert set(tests.dropna(subset="p_adjusted")["region"]) == {"verb"} and len(read("interaction")) == 4
    assert "verdict" not in read("headline")


def test_a_masked_model_reads_the_context_and_scores_only_the_target(write):
    write("context,good,bad\nNora had a dog.,It barked.,It bark.\n")
    settings = 'conditions = ["good", "bad"]\n[[predictions]]\nname = "p"\nhigher = "good"\nlower = "bad"\n'
    sentences = factorial.load(studies.load(write(FACTORIAL + settings, "study.toml")))
    bert = Scorer("distilbert/distilbert-base-uncased", progress=False)
    expected = bert.tokens("Nora had a dog.", ["It barked.", "It bark."])
    assert list(factorial.score(sentences, bert)["surprisal"]) == approx(list(expected["surprisal"]))


def test_a_formula_with_or_is_tested_only_in_its_parts(tmp_path, write):
    write("a,b,c,d\n" + "".join(f"The {n} is.,The {n} are.,A {n} ran.,A {n} run.\n" for n in NOUNS))
    settings = 'conditions = ["a", "b", "c", "d"]\n[[predictions]]\nname = "either"\n'
    settings += 'formula = "(*;%b%) > (*;%a%) | (*;%c%) > (*;%d%)"\n'
    read = cells.run(tmp_path, "factorial_study", study=str(write(FACTORIAL + settings, "study.toml")))
    assert read("effect_sizes")["p"].notna().tolist() == [False, True, True]
    assert read("headline")["verdict"].fillna("").tolist()[:2] == ["", "held"]


def test_ratings_with_participants_and_their_own_surprisals_get_a_mixed_model(tmp_path, write):
    random = np.random.default_rng(0)
    sentences = pd.DataFrame(
        [(n, f"The {n} {v} here.") for n in NOUNS for v in ("is", "are")], columns=["item", "sentence"]
    )
    table = sentences.assign(own=random.gamma(9, 2, 16)).merge(pd.DataFrame({"subject": list("abcdef")}), how="cross")
    table["rating"] = 9 - table["own"] / 4 + random.normal(size=len(table))
    read = cells.run(tmp_path, "acceptability", ratings=str(write(table.to_csv(index=False))), surprisal="own")
    means = table.groupby("sentence")[["own", "rating"]].mean()
    assert read("correlations").set_index("measure")["r"]["as given"] == approx(-means.corr().iloc[0, 1], abs=1e-4)
    assert read("slopes_mixed")["b"][0] == approx(means["own"].std() / 4, rel=0.3)
    assert "we ran no model" in read("methods.md") and "| participant" in read("model.R")


def test_noise_in_texts_of_uneven_length_does_not_hold(tmp_path):
    noise = str(Path(__file__).with_name("inputs") / "noise_uneven_texts.csv")
    read = cells.run(tmp_path, "reading_times", corpus=noise, by="item", order="position", response="rt")
    assert read("headline")["verdict"][0] != "held" and read("slopes")["p_adjusted"].min() > 0.05
