"""Families of tests, and the verdict that a test allows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from inasmuch.stats._tables import Columns, named

HELD, DID_NOT_HOLD, INCONCLUSIVE = "held", "did not hold", "inconclusive"
_FEWEST = 6  # independent observations; with fewer, even a unanimous result has a two-sided p above .05


def adjust(p: pd.Series, method: str = "holm") -> pd.Series:
    """Correct the p-values `p` of one family of tests, by any `method` of statsmodels' multipletests.

    Missing ones stay missing, and are no part of the family.

    >>> adjust(pd.Series([0.01, 0.04])).tolist()
    [0.02, 0.04]
    """
    adjusted = p.astype(float).copy()
    family = adjusted.dropna().to_numpy()
    if len(family):
        adjusted[p.notna()] = _holm(family) if method == "holm" else multipletests(family, method=method)[1]
    return adjusted


def _holm(p: np.ndarray) -> np.ndarray:
    """As in statsmodels, whose version collects garbage in every call. With a model loaded, that is slow."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def adjust_distinct(tests: pd.DataFrame, by: Columns = (), effect: str = "effect") -> pd.Series:
    """Holm's correction within each group `by`. A test that is given twice, or once in each direction, counts once."""
    adjusted = pd.Series(np.nan, tests.index)
    for _, family in tests.groupby(named(tests, by) or np.zeros(len(tests))):
        sizes = family[[effect, "se"]].astype(float).abs().round(10)
        test_number = sizes.groupby([effect, "se"], dropna=False).ngroup()
        distinct = adjust(family["p"].groupby(test_number).first())
        adjusted[family.index] = test_number.map(distinct).where(family["p"].notna())
    return adjusted


def verdicts(tests: pd.DataFrame, effect: str = "effect", published: Any = np.nan, *, above: Any = None) -> pd.Series:
    """Judge the claim that the column `effect` is above 0, for each row of `tests` from `mean_effect` or `paired`.

    A claim "held" if the effect is positive and its `p_adjusted` is below .05. It "did not hold" if the effect is
    significantly negative, or if its whole interval is below the size that was `published`. Otherwise the data are
    "inconclusive". A row with no test, or with fewer than six independent observations, gets an empty verdict.

    To judge instead whether a value such as an accuracy is `above` a fixed level, give that level, or one for each row.
    The claim then held if the whole interval is above it, and did not hold if the whole interval is below it.

    >>> verdicts(pd.DataFrame({"n": 40, "effect": [2, 0.1], "ci_high": [3, 1], "p_adjusted": [0.001, 0.8]})).tolist()
    ['held', 'inconclusive']
    >>> verdicts(pd.DataFrame({"ci_low": [0.6, 0.1], "ci_high": [0.9, 0.4]}), above=0.5).tolist()
    ['held', 'did not hold']
    """
    if above is not None:
        named(tests, ["ci_low", "ci_high"])
        untested = tests["ci_low"].isna()
        held = tests["ci_low"] > above
        failed = tests["ci_high"] < above
    else:
        named(tests, [effect, "ci_high", "p_adjusted"])
        observations = tests["df"] + 1 if "df" in tests else tests["n"]
        untested = tests["p_adjusted"].isna() | (observations < _FEWEST - 1e-6)
        size = tests[effect].astype(float)
        significant = tests["p_adjusted"] < 0.05
        held = significant & (size > 0)
        failed = (significant & (size < 0)) | (tests["ci_high"].astype(float) < published)
    judged = np.select([untested, held, failed], ["", HELD, DID_NOT_HOLD], INCONCLUSIVE)
    return pd.Series(judged, tests.index, dtype=str)


def overall(each: Iterable[str], most: bool = False) -> str:
    """The verdict on "all these claims are true" or, with `most`, on "most are", from the verdicts on `each`.

    A claim that could not be tested counts for neither side, and if none could there is no verdict.

    >>> overall(["held", "inconclusive"]), overall(["held", "held", "did not hold"], most=True)
    ('inconclusive', 'held')
    """
    given = pd.Series(list(each), dtype=object)
    if not given.isin([HELD, DID_NOT_HOLD, INCONCLUSIVE]).any():
        return ""
    held = given.eq(HELD).mean()
    failed = given.eq(DID_NOT_HOLD).mean()
    if held == 1 or (most and held > 0.5):
        return HELD
    if failed >= 0.5 or (failed > 0 and not most):
        return DID_NOT_HOLD
    return INCONCLUSIVE
