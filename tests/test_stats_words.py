"""A test says what it was, and its interval and p-value agree."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from pytest import approx
from statsmodels.stats.multitest import multipletests

from inasmuch import stats
from inasmuch.errors import InputError
from inasmuch.results import Results
from inasmuch.stats import _sentences


def hits(a, b, frames=None):
    items = pd.DataFrame({"id": range(len(a)), "frame": range(len(a)) if frames is None else frames})
    return pd.concat([items.assign(system="a", hit=a), items.assign(system="b", hit=b)], ignore_index=True)


PLAIN = hits([1, 1, 1, 0, 1, 1], [0, 1, 0, 0, 1, 0], [1, 1, 2, 2, 3, 3])
SHARED = hits([1, 0.5, 1, 0], [0, 1, 0, 0])


def test_the_sentence_names_the_test_that_ran():
    exact = stats.sentence(stats.paired(PLAIN, "system"))
    assert "McNemar" in exact and "Holm" in exact and "paired t test" not in exact
    clustered = stats.sentence(stats.paired(PLAIN, "system", cluster="frame"))
    assert "clustered errors" in clustered and "McNemar" not in clustered
    assert "McNemar" in stats.sentence(stats.paired(PLAIN, "system", cluster="id"))
    assert "effective sample size" in stats.sentence(stats.accuracy(PLAIN, "system", "frame"))
    assert stats.sentence(stats.accuracy(PLAIN, "system", "id"), cite=False) == "Shares have Wilson's 95% intervals."


def test_the_sentence_is_right_after_a_concat_or_is_refused():
    exact, shared = stats.paired(PLAIN, "system"), stats.paired(SHARED, "system")
    alike = pd.concat([exact, exact.assign(a="c")]).sort_values("a").query("n > 1")
    assert stats.sentence(alike) == stats.sentence(exact) == stats.sentence(exact, exact)
    for combined in (pd.concat([exact, shared]), pd.concat([exact, PLAIN]), exact.merge(shared, on="a"), PLAIN):
        with pytest.raises(InputError, match="does not say which test"):
            stats.sentence(combined)
    both = stats.sentence(exact, shared)
    assert "McNemar" in both and "part of the credit" in both and both.count("Holm") == 1


def test_every_sentence_cites_works_that_we_have(tmp_path):
    results = Results("mine", tmp_path)
    for sentences in (_sentences._METHODS, _sentences._CORRECTIONS, _sentences._MODELS):
        results.method(" ".join(sentences.values()))
    results.table("hits", PLAIN, "Hits.", scored=False)
    results.finish()
    assert "@" not in (tmp_path / "methods.md").read_text("utf-8")


def test_a_row_is_described_with_its_own_test():
    tests = stats.paired(PLAIN, "system")
    words = stats.describe(next(tests.itertuples()))
    assert words == stats.describe(tests.iloc[0]) == stats.describe(tests)
    assert words.startswith("0.50 (95% interval -0.") and words.endswith("corrected p = 0.250)")
    assert stats.describe({"b": -0.0004, "p": np.nan}) == "-0.0004 (no test was possible)"
    assert stats.describe({"b": np.nan}) == "no estimate"
    with pytest.raises(InputError, match="no number called gain"):
        stats.describe(tests, "gain")


def test_with_no_interval_there_is_no_verdict_against_a_level():
    shares = pd.DataFrame({"ci_low": [0.6, 0.4, np.nan], "ci_high": [0.9, 0.7, np.nan]})
    assert stats.verdicts(shares, above=0.5).tolist() == ["held", "inconclusive", ""]


def test_a_steady_loss_in_few_frames_has_an_interval_below_zero():
    """The interval once reached 0.013 beside p = .001, since it alone allowed for frames unlike any that were seen."""
    frames = np.repeat(np.arange(22), 6)
    lost = (np.arange(132) % 6 == 0) & (frames > 1)
    test = stats.paired(hits(1.0 - lost, np.ones(132), frames), "system", cluster="frame").iloc[0]
    expected = scipy.stats.ttest_1samp(-lost.reshape(22, 6).mean(axis=1), 0)
    assert (test["p"], test["ci_high"]) == approx((expected.pvalue, expected.confidence_interval().high))


@pytest.mark.parametrize("kind", ["hits", "frames", "shared credit", "times"])
def test_a_paired_interval_leaves_out_zero_just_when_p_is_significant(kind):
    random = np.random.default_rng(0)
    tests = []
    for _ in range(80):
        size = random.integers(6, 60)
        a, b = random.binomial(2 if kind == "shared credit" else 1, random.random((2, 1)), (2, size))
        scale = {"shared credit": 0.5, "times": 300}.get(kind, 1)
        frames = random.integers(0, 8, size) if kind == "frames" else None
        table = hits(a * scale, b * scale, frames)
        tests.append(stats.paired(table, "system", cluster="frame", best_of=random.choice([1, 3])))
    tests = pd.concat(tests).dropna(subset="p")
    significant = tests["p"] < 0.05
    assert 0.2 < significant.mean() < 0.8
    assert significant.equals((tests["ci_low"] > 0) | (tests["ci_high"] < 0))


def test_holms_correction_is_that_of_statsmodels():
    p = pd.Series([0.04, np.nan, 0.001, 0.7, 0.04, 0.02, 0.6])
    assert stats.adjust(p).dropna().tolist() == multipletests(p.dropna(), method="holm")[1].tolist()
