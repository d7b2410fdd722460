"""Aggregates, PMI, contrasts and statistics, against values worked out by hand."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from inasmuch import aggregate, contrasts, pmi, stats, unigram
from inasmuch.contrasts import Prediction
from inasmuch.errors import InputError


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


@pytest.mark.parametrize("mixed", [False, True])
def test_the_error_of_a_mean_effect_is_that_of_the_frame_means(mixed):
    table = pd.DataFrame({"frame": list("aabbcc"), "effect": [0.9, 1.1, 1.9, 2.1, 2.9, 3.1]})
    assert stats.mean_effect(table, cluster="frame", mixed=mixed).loc[0, ["effect", "se"]].tolist() == approx(
        [2, 3**-0.5], abs=0.01
    )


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
