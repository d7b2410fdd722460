"""Aggregates, PMI, contrasts and statistics, against values worked out by hand."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.multitest import multipletests

from inasmuch import aggregate, contrasts, pmi, stats, unigram
from inasmuch.contrasts import Prediction
from inasmuch.errors import InputError

pytestmark = pytest.mark.usefixtures("frozen")


def token_table(*items):
    rows = [(item, "x", n, n + 1, value) for item, values in enumerate(items) for n, value in enumerate(values)]
    return pd.DataFrame(rows, columns=["item", "token", "start", "end", "surprisal"])


def test_analyses_import_neither_torch_nor_spacy():
    code = (
        "import sys; from inasmuch import aggregate, contrasts, pmi, stats; sys.exit('torch' in sys.modules or "
        "'spacy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (aggregate.total, [14, 4, 5, np.nan]),
        (aggregate.mean, [14 / 3, 4, 2.5, np.nan]),
        (aggregate.maximum, [9, 4, 4, np.nan]),
        (lambda t: aggregate.superlinear(t, 0.5), [6, 2, 3, np.nan]),
        (aggregate.variance, [49 / 3, np.nan, 4.5, np.nan]),
        (lambda t: aggregate.variance(t, from_second=True), [173 / 18, np.nan, 2.25, np.nan]),
        (aggregate.difference, [13, np.nan, 3, np.nan]),
    ],
)
def test_aggregates(function, expected):
    assert list(function(token_table([1, 9, 4], [4], [np.nan, 1, 4], [np.nan]))) == approx(expected, nan_ok=True)


def test_pre_root_then_most_varied():
    tokens, groups = token_table([1, 5, 2, 9], [2, 5, 6, 0], [7, 7]), pd.Series({0: "p", 1: "p"})
    assert list(aggregate.most_varied(tokens, groups, 2)["surprisal"]) == [2, 9, 6, 0]
    early = aggregate.up_to(tokens, pd.Series({0: 3, 1: 3}))
    assert list(aggregate.most_varied(early, groups, 2)["surprisal"]) == [1, 2, 2, 6]


def test_pmi_counts_presence():
    labels = pd.Series(list("AABB"), list("1234"))
    features = pd.DataFrame({"id": list("11213"), "feature": ["must", "must", "must", "the", "the"]})
    table = pmi.pmi(features, labels, more_than=1).set_index(["feature", "label"])
    assert table.loc[("must", "A"), ["both", "pmi", "p", "p_adjusted"]].tolist() == approx(
        [2, math.log(2), 1 / 6, 4 / 6]
    )
    assert table.loc[("the", "B"), "pmi"] == 0
    assert np.isnan(table.loc[("must", "B"), "pmi"])
    assert pmi.pmi(features, labels, more_than=2).empty


def test_wilson_interval_and_clustering():
    table = pd.DataFrame({"hit": [1] * 8 + [0] * 2, "frame": range(10)})
    assert stats.accuracy(table).iloc[0].tolist() == approx([0.8, 0.4902, 0.9433, 10], abs=1e-4)
    copies = pd.concat([table] * 20, ignore_index=True)
    naive, clustered = (stats.accuracy(copies, cluster=cluster).iloc[0] for cluster in (None, "frame"))
    assert clustered["ci_low"] < 0.4902 < 0.7 < naive["ci_low"]  # copies of an item are no new evidence


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), min_size=1, max_size=30))
def test_an_interval_holds_its_estimate_and_clustering_never_narrows_it(rows):
    table = pd.DataFrame(rows, columns=["hit", "frame"])
    naive, clustered = (stats.accuracy(table, cluster=cluster).iloc[0] for cluster in (None, "frame"))
    assert 0 <= naive["ci_low"] <= naive["accuracy"] <= naive["ci_high"] <= 1
    assert not clustered["ci_high"] - clustered["ci_low"] < naive["ci_high"] - naive["ci_low"] - 1e-9


def test_paired_tests_and_their_correction():
    hits = {"a": [1] * 8, "b": [0] * 6 + [1] * 2, "c": [1] * 8}
    table = pd.DataFrame(
        [(n, system, hit) for system in hits for n, hit in enumerate(hits[system])], columns=["id", "system", "hit"]
    )
    result = stats.paired(table, "system")
    assert list(result["difference"]) == [0.75, 0, -0.75]
    assert list(result["p"]) == approx([2 / 64, 1, 2 / 64])
    assert list(result["p_adjusted"]) == approx([6 / 64, 1, 6 / 64])


def two_systems(a, b, frames=None):
    items = pd.DataFrame({"id": range(len(a)), "frame": frames or range(len(a)), "a": a, "b": b})
    table = items.melt(["id", "frame"], var_name="system", value_name="hit")
    return stats.paired(table, "system", cluster="frame" if frames else None).iloc[0]


@pytest.mark.parametrize(
    ("wins", "losses", "same"), [(1, 3, 2), (1, 7, 13), (1, 9, 11), (0, 0, 6), (6, 0, 0), (30, 0, 70)]
)
def test_a_paired_difference_has_a_score_interval(wins, losses, same):
    """At each end, the score statistic is 1.96. Here its variance comes from a search of the likelihood."""
    row = two_systems([1] * wins + [0] * (losses + same), [0] * wins + [1] * losses + [0] * same)
    assert -1 <= row["ci_low"] < row["ci_high"] <= 1
    assert (row["p"] < 0.05) == (row["ci_low"] > 0 or row["ci_high"] < 0)
    for end in {row["ci_low"], row["ci_high"]} - {1, 0}:  # an end stops at 0 if the exact test does not reject
        lost = np.linspace(max(0, -end), (1 - end) / 2, 200_001)
        shares = np.clip([lost + end, lost, 1 - 2 * lost - end], 1e-300, 1)
        best = lost[np.argmax(np.array([wins, losses, same]) @ np.log(shares))]
        z = (row["difference"] - end) / math.sqrt((2 * best + end * (1 - end)) / row["n"])
        assert abs(z) == approx(1.96, abs=0.001)


SHARES = st.sampled_from([0, 0.2, 0.25, 0.5, 1])


@given(st.lists(st.tuples(SHARES, SHARES, st.integers(0, 3)), min_size=1, max_size=12), st.booleans())
def test_a_paired_interval_is_possible_and_has_width(rows, clustered):
    a, b, frames = map(list, zip(*rows, strict=True))
    row, reverse = (two_systems(x, y, frames if clustered else None) for x, y in ((a, b), (b, a)))
    if clustered and len(set(frames)) == 1 < len(rows):
        assert np.isnan(row["ci_low"])
    else:
        assert -1 <= row["ci_low"] <= row["difference"] <= row["ci_high"] <= 1
        if row["p"] < 0.05:
            assert row["ci_low"] > 0 or row["ci_high"] < 0
            assert row["ci_high"] - row["ci_low"] > 0.24 * (1 - abs(row["difference"]))
        else:
            assert row["ci_high"] - row["ci_low"] > 0.4
        assert row["ci_low"] == approx(-reverse["ci_high"])


def test_a_perfect_score_counts_its_frames_and_not_its_items():
    def interval(right):
        table = pd.DataFrame({"hit": [1] * right + [0] * (320 - right), "frame": np.arange(320) // 10})
        return stats.accuracy(table, cluster="frame").loc[0, ["ci_low", "ci_high"]].tolist()

    assert interval(320) == approx([0.8928, 1], abs=1e-4)
    assert interval(0) == approx([0, 0.1072], abs=1e-4)
    assert interval(319)[0] < interval(320)[0]  # a miss is no reason to be surer
    same = two_systems([1] * 320, [1] * 320, [n // 10 for n in range(320)])
    assert [same["ci_low"], same["ci_high"]] == approx([-0.1072, 0.1072], abs=1e-4)


def test_kappa_on_a_few_items_is_uncertain():
    four = pd.Series(list("AABB"))
    assert list(stats.kappa(four, four).values()) == approx([1, 0.0202, 1, 4], abs=1e-4)
    constant = stats.kappa(four, pd.Series(list("AAAA")))
    assert constant["ci_low"] < constant["kappa"] == 0 < constant["ci_high"]
    assert stats.kappa(four, pd.Series(["A", None, "B", "B"]))["n"] == 3


def test_the_error_of_a_mean_effect_is_that_of_the_frame_means():
    table = pd.DataFrame({"frame": list("aaaabc"), "effect": [0.9, 1.1, 0.5, 1.5, 2, 3]})
    assert stats.mean_effect(table, cluster="frame").loc[0, ["effect", "se", "df"]].tolist() == approx([2, 3**-0.5, 2])


def test_kappa_and_balanced_accuracy():
    assert stats.kappa(pd.Series(list("AAAB")), pd.Series(list("AABB")))["kappa"] == approx(0.5)
    assert np.isnan(stats.kappa(pd.Series(["A"]), pd.Series(["A"]))["kappa"])
    assert stats.balanced_accuracy(pd.DataFrame({"label": list("AAAB"), "hit": [1, 1, 1, 0]}))["balanced"][0] == 0.5


SENTENCES = pd.DataFrame(
    {"id": "1", "frame": "1", "condition": list("abcd"), "text": "xxx", "regions": [{"end": (1, 3)}] * 4}
)
TOKENS = token_table([1, 2, 3], [5, 1, 1], [1, 1, 1], [4, 2, 3])


@pytest.mark.parametrize(
    ("settings", "effect"),
    [
        ({}, 1),
        ({"region": "end"}, -3),
        ({"measure": "mean"}, 1 / 3),
        ({"measure": "slor", "skip_first": True}, -1.5 - 1),
        ({"higher": ("a", "b"), "lower": ("c", "d")}, 1 - 6),
        ({"lower": ("d",), "region": "end"}, 0),
    ],
)
def test_contrasts(settings, effect):
    prediction = Prediction(**{"name": "p", "higher": ("a",), "lower": ("b",)} | settings)
    effects = contrasts.effects(SENTENCES, TOKENS, [prediction], lambda texts, tokens: tokens["item"] * 1.0)
    assert effects["effect"][0] == approx(effect)
    assert contrasts.accuracy(effects).loc[0, ["accuracy", "ties"]].tolist() == [effect > 0, effect == 0]


def test_a_missing_condition_or_region_names_the_item():
    with pytest.raises(InputError, match="Item 1: the condition 'z' appears 0 times"):
        contrasts.effects(SENTENCES, TOKENS, [Prediction("p", ("a",), ("z",))])
    with pytest.raises(InputError, match="Item 1: no scored token ends in the region 'start'"):
        contrasts.effects(SENTENCES, TOKENS, [Prediction("p", ("a",), ("b",), region="start")])


def test_unigram_floors(write):
    import wordfreq

    tokens = pd.DataFrame({"item": 0, "token": ["The", " qzx", "vk", "."], "start": [0, 3, 7, 9], "end": [3, 7, 9, 10]})
    texts = pd.Series(["The qzxvk."])
    expected = [wordfreq.word_frequency("the", "en"), 1e-9**0.5, 1e-9**0.5, 0.04]
    assert list(unigram.choose()(texts, tokens)) == approx(list(-np.log(expected)))
    counts = unigram.choose(write(json.dumps({"The": 6, "Ġqzx": 4}), "counts.json"))
    assert list(counts(texts, tokens)) == approx(list(-np.log([0.6, 0.4, 0.1, 0.1])))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
@settings(max_examples=10)
def test_holm_equals_that_of_statsmodels(p):
    assert list(stats.adjust(pd.Series(p))) == approx(list(multipletests(p, method="holm")[1]))
