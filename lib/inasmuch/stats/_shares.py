"""Accuracies, differences between accuracies, and agreement between raters."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
from scipy.optimize import brentq
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from inasmuch.errors import InputError
from inasmuch.stats._families import Columns, adjust, by_group, named
from inasmuch.stats._linear import mean_test

_Z = scipy.stats.norm.isf(0.025)


def accuracy(table: pd.DataFrame, by: Columns = (), cluster: Columns | None = None, of: str = "hit") -> pd.DataFrame:
    """The mean of the column `of` (0 to 1) in each group `by` of `table`: `accuracy`, `ci_low`, `ci_high` and `n`.

    The interval is Wilson's. `cluster` names a column whose rows depend on each other, or two, such as frames and
    participants. The interval then uses the number of independent rows that would give the same error (Korn and
    Graubard 1998). It also leaves room for a kind of cluster that the sample missed, so that 32 perfect frames count
    as 32 successes. One cluster gives no interval. Missing values are not counted in `n`.

    >>> accuracy(pd.DataFrame({"hit": [1] * 8 + [0] * 2})).round(2).values.tolist()
    [[0.8, 0.49, 0.94, 10.0]]
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        group = group.dropna(subset=named(group, of))
        hits = group[of].astype(float)
        low, high = _share_interval(hits, [group[name] for name in named(group, cluster)])
        return {"accuracy": hits.mean(), "ci_low": low, "ci_high": high, "n": len(hits)}

    return by_group(table, by, summary)


def balanced_accuracy(
    table: pd.DataFrame, by: Columns = (), seed: int = 0, *, label: str = "label", of: str = "hit"
) -> pd.DataFrame:
    """The mean over classes of the accuracy, per group `by` of `table`: `balanced`, `balanced_low`, `balanced_high`.

    The column `label` has the classes, and `of` the hits. The interval draws each class's accuracy from its Jeffreys
    posterior, with this `seed`, so that a small, perfect class still has width.

    >>> balanced_accuracy(pd.DataFrame({"label": list("aaab"), "hit": [1, 1, 1, 0]}))["balanced"].tolist()
    [0.5]
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        hits = group.dropna(subset=of).astype({of: float}).groupby(label)[of].agg(["sum", "size"])
        right, size = hits["sum"].to_numpy(), hits["size"].to_numpy()
        if not len(size):
            return dict.fromkeys(["balanced", "balanced_low", "balanced_high"], np.nan)
        draws = np.random.default_rng(seed).beta(right + 0.5, size - right + 0.5, (4000, len(size))).mean(1)
        value, (low, high) = (right / size).mean(), np.quantile(draws, [0.025, 0.975])
        return {"balanced": value, "balanced_low": min(low, value), "balanced_high": max(high, value)}

    return by_group(table, by, summary)


def paired(
    table: pd.DataFrame,
    between: str,
    item: str = "id",
    by: Columns = (),
    against: object = None,
    cluster: str | None = None,
    *,
    of: str = "hit",
    best_of: int = 1,
) -> pd.DataFrame:
    """Compare systems, the values of the column `between` of `table`, by the column `of` on each `item` that both have.

    In each group `by`, every pair is compared, or each system with the one named `against`. Returns `a`, `b`, `n`,
    `difference` (a minus b), its interval, `p` and `p_adjusted` (Holm, over all the rows). The test is McNemar's exact
    one; with `cluster` or fractional hits it is a t test with the errors of `regression`. The interval is Tango's
    (1998), which stays within -1 to 1. Values outside 0 to 1 are not shares, and get a t interval.

    If `against` is the `best_of` several answers on these same items, luck has helped it. Evidence that it is ahead
    then gets Bonferroni's correction, in `p` and in `ci_high`.

    >>> hits = pd.DataFrame({"id": [1, 2, 3] * 2, "model": list("aaabbb"), "hit": [1, 1, 1, 1, 0, 0]})
    >>> paired(hits, "model")[["difference", "p"]].round(2).values.tolist()
    [[0.67, 0.5]]
    """
    keys, rows = named(table, by), []
    groups: Any = table.groupby(keys, sort=False) if keys else [((), table)]
    for values, group in groups:
        if group.duplicated([item, between]).any():
            raise InputError(f"An {item} appears twice for one {between}. Add what tells them apart to `by`.")
        hits = group.pivot(index=item, columns=between, values=of).astype(float)
        clusters = group.groupby(item)[cluster].first() if cluster else hits.index.to_series()
        systems = list(group[between].unique())
        for a, b in combinations(systems, 2) if against is None else [(s, against) for s in systems if s != against]:
            both = hits[[a, b]].dropna()
            gap, (low, high, p) = (both[a] - both[b]).mean(), _compared(both, clusters[both.index], best_of)
            rows.append([*values, a, b, len(both), gap, low, high, np.minimum(1, p * best_of) if gap < 0 else p])
    result = pd.DataFrame(rows, columns=[*keys, "a", "b", "n", "difference", "ci_low", "ci_high", "p"])
    return result.assign(p_adjusted=adjust(result["p"]))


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
    value, low, high = (max(-1, (p - chance) / (1 - chance)) for p in (agree.mean(), *_share_interval(agree, [])))
    return {"kappa": value, "ci_low": low, "ci_high": high, "n": len(both)}


def _share_interval(hits: pd.Series, clusterings: list[pd.Series]) -> tuple[float, float]:
    share, count = hits.mean(), len(hits)
    clusterings = [clusters for clusters in clusterings if not clusters.is_unique]
    if not count or any(clusters.nunique() == 1 for clusters in clusterings):
        return np.nan, np.nan
    design_effect = 1.0  # each way of clustering adds its own excess of variance
    for clusters in clusterings if hits.nunique() > 1 else ():
        test = mean_test(hits, clusters)
        error = np.nan_to_num(test["se"]) * _critical(test["df"]) / _critical(count - 1)
        design_effect += max(0, error**2 * count / (share * (1 - share)) - 1)
    low, high = proportion_confint(share * count / design_effect, count / design_effect, method="wilson")
    unseen = max(map(_unseen, clusterings), default=0)
    return max(0, min(low, share * (1 - unseen))), min(1, max(high, share + (1 - share) * unseen))


def _compared(both: pd.DataFrame, clusters: pd.Series, best_of: int) -> tuple[float, float, float]:
    """The interval and the p-value of the first column's mean minus the second's."""
    gap = both.iloc[:, 0] - both.iloc[:, 1]
    test, size = mean_test(gap, clusters), float(len(gap))
    if not size or not both.ge(0).all(axis=None) or not both.le(1).all(axis=None) or clusters.nunique() == 1 < size:
        return test["ci_low"], test["ci_high"], test["p"]
    mean, unseen = gap.mean(), _unseen(clusters)
    if clusters.is_unique and both.isin([0, 1]).all(axis=None):
        test["p"] = mcnemar([[0, (gap > 0).sum()], [(gap < 0).sum(), 0]], exact=True).pvalue
    elif gap.nunique() > 1:  # the number of independent items that would give the same error
        error = np.nanmax([gap.sem(), test["se"], 1e-6]) * _critical(test["df"]) / _Z
        size = max(gap.abs().mean() - mean**2, 1e-12) / error**2
    wins, losses = gap.clip(lower=0).mean(), -gap.clip(upper=0).mean()
    low, high = -_tango(losses, wins, size, _Z), _tango(wins, losses, size, scipy.stats.norm.isf(0.025 / best_of))
    return min(low, mean - (1 + mean) * unseen), max(high, mean + (1 - mean) * unseen), test["p"]


def _tango(wins: float, losses: float, size: float, z: float) -> float:
    """The largest difference that a score test does not reject, given the shares of items won and lost."""

    def excess(difference: float) -> float:
        b = (2 - wins + losses) * difference - wins - losses
        lost = (np.sqrt(max(0, b**2 + 8 * losses * difference * (1 - difference))) - b) / 4  # its constrained estimate
        return float(size * (difference - wins + losses) ** 2 - z**2 * (2 * lost + difference * (1 - difference)))

    start = wins - losses + 1e-9
    return 1.0 if start >= 1 else start if excess(start) >= 0 else float(brentq(excess, start, 1))


def _unseen(clusters: pd.Series) -> float:
    """Wilson's bound on the share of a kind of cluster that was never drawn."""
    return float(_Z**2 / (clusters.nunique() + _Z**2))


def _critical(df: float) -> float:
    return float(scipy.stats.t.isf(0.025, df))
