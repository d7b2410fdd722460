"""Accuracies, and agreement between raters."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
from statsmodels.stats.proportion import proportion_confint

from inasmuch.errors import InputError
from inasmuch.stats._linear import critical_t, mean_test
from inasmuch.stats._tables import Columns, by_group, made_by, named

CRITICAL_Z = scipy.stats.norm.isf(0.025)


def accuracy(table: pd.DataFrame, by: Columns = (), cluster: Columns | None = None, of: str = "hit") -> pd.DataFrame:
    """The mean of the column `of` (0 to 1) in each group `by` of `table`: `accuracy`, `ci_low`, `ci_high` and `n`.

    The interval is Wilson's. `cluster` names a column whose rows depend on each other, or two, such as frames and
    participants. The interval then uses the number of independent rows that would give the same error (Korn and
    Graubard 1998). It also leaves room for a kind of cluster that the sample missed, so that 32 perfect frames count
    as 32 successes. One cluster gives no interval. Missing values are not counted in `n`.

    >>> accuracy(pd.DataFrame({"hit": [1] * 8 + [0] * 2})).round(2).values.tolist()
    [[0.8, 0.49, 0.94, 10.0]]
    """
    methods = set()

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        group = group.dropna(subset=named(group, of))
        hits = group[of].astype(float)
        clusterings = [group[name] for name in named(group, cluster) if not group[name].is_unique]
        methods.add("clustered Wilson" if clusterings else "Wilson")
        low, high = _share_interval(hits, clusterings)
        return {"accuracy": hits.mean(), "ci_low": low, "ci_high": high, "n": len(hits)}

    shares = by_group(table, by, summary)
    return made_by(shares, *sorted(methods))


def kappa(a: pd.Series, b: pd.Series) -> dict[str, float]:
    """Cohen's kappa of the raters `a` and `b`: `kappa`, `ci_low`, `ci_high`, `n`. Missing if they used one category.

    Ratings are matched by position, and an item that either left out is not counted in `n`. The interval is Wilson's
    for the observed agreement, corrected for chance as kappa is, so a few agreeing items leave it wide.

    >>> kappa(pd.Series(list("xxyy")), pd.Series(list("xxyx")))["kappa"]
    np.float64(0.5)
    """
    if len(a) != len(b):
        raise InputError(f"The raters have {len(a)} and {len(b)} ratings. Give both a value for every item.")
    both = pd.DataFrame({"a": a.to_numpy(), "b": b.to_numpy()}).dropna()
    if len({*both["a"], *both["b"]}) < 2:
        return {"kappa": np.nan, "ci_low": np.nan, "ci_high": np.nan, "n": len(both)}
    chance = (both["a"].value_counts(normalize=True) * both["b"].value_counts(normalize=True)).sum()
    agree = (both["a"] == both["b"]).astype(float)
    low, high = _share_interval(agree, [])

    def beyond_chance(share: float) -> float:
        return max(-1, (share - chance) / (1 - chance))

    value = beyond_chance(agree.mean())
    return {"kappa": value, "ci_low": beyond_chance(low), "ci_high": beyond_chance(high), "n": len(both)}


def unseen_share(clusters: pd.Series) -> float:
    """Wilson's upper bound on how common a kind of cluster can be, if the sample has none of that kind."""
    return float(CRITICAL_Z**2 / (clusters.nunique() + CRITICAL_Z**2))


def _share_interval(hits: pd.Series, clusterings: list[pd.Series]) -> tuple[float, float]:
    if hits.empty or any(clusters.nunique() == 1 for clusters in clusterings):
        return np.nan, np.nan
    share = hits.mean()
    effective_size = len(hits) / _design_effect(hits, clusterings)
    low, high = proportion_confint(share * effective_size, effective_size, method="wilson")
    unseen = max(map(unseen_share, clusterings), default=0)
    low = min(low, share * (1 - unseen))
    high = max(high, share + (1 - share) * unseen)
    return max(0, low), min(1, high)


def _design_effect(hits: pd.Series, clusterings: list[pd.Series]) -> float:
    """How many times more the share varies than it would over independent rows. Each clustering adds its excess."""
    if hits.nunique() == 1:
        return 1.0
    variance_if_independent = hits.mean() * (1 - hits.mean()) / len(hits)
    effect = 1.0
    for clusters in clusterings:
        test = mean_test(hits, clusters)
        error = np.nan_to_num(test["se"]) * critical_t(test["df"]) / critical_t(len(hits) - 1)
        effect += max(0, error**2 / variance_if_independent - 1)
    return effect
