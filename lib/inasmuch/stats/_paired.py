"""Differences between systems that answered the same items."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.stats
from scipy.optimize import brentq
from statsmodels.stats.contingency_tables import mcnemar

from inasmuch.errors import InputError
from inasmuch.stats._linear import critical_t, mean_test
from inasmuch.stats._shares import CRITICAL_Z, unseen_share
from inasmuch.stats._tables import Columns, made_by, named
from inasmuch.stats._verdicts import adjust


class _Test(NamedTuple):
    low: float
    high: float
    p: float
    method: str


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
    `difference` (a minus b), its interval, `p` and `p_adjusted` (Holm, over all the rows). Hits of 0 and 1 get
    McNemar's exact test and Tango's (1998) interval. Other values, and items that share a `cluster`, get a t test with
    the errors of `regression`. Either way, the interval leaves out 0 just when `p` is below .05.

    If `against` is the `best_of` several answers on these same items, luck has helped it. Evidence that it is ahead
    then gets Bonferroni's correction, in `p` and in `ci_high`.

    >>> hits = pd.DataFrame({"id": [1, 2, 3] * 2, "model": list("aaabbb"), "hit": [1, 1, 1, 1, 0, 0]})
    >>> paired(hits, "model")[["difference", "p"]].round(2).values.tolist()
    [[0.67, 0.5]]
    """
    keys = named(table, by)
    named(table, [between, item, of, cluster] if cluster else [between, item, of])
    groups: Any = table.groupby(keys, sort=False) if keys else [((), table)]
    rows, methods = [], set()
    for values, group in groups:
        if group.duplicated([item, between]).any():
            raise InputError(f"An {item} appears twice for one {between}. Add what tells them apart to `by`.")
        hits = group.pivot(index=item, columns=between, values=of).astype(float)
        clusters = group.groupby(item)[cluster].first() if cluster else hits.index.to_series()
        for a, b in _pairs(list(group[between].unique()), against):
            both = hits[[a, b]].dropna()
            test = _test(both[a], both[b], clusters[both.index], best_of)
            rows.append([*values, a, b, len(both), (both[a] - both[b]).mean(), test.low, test.high, test.p])
            methods.add(test.method)
    tests = pd.DataFrame(rows, columns=[*keys, "a", "b", "n", "difference", "ci_low", "ci_high", "p"])
    tests["p_adjusted"] = adjust(tests["p"])
    used = sorted(methods)
    if best_of > 1:
        used.append("best of several")
    return made_by(tests, *used)


def _pairs(systems: list[Any], against: object) -> list[tuple[Any, Any]]:
    if against is None:
        return list(combinations(systems, 2))
    return [(system, against) for system in systems if system != against]


def _test(a: pd.Series, b: pd.Series, clusters: pd.Series, best_of: int) -> _Test:
    """The interval and the p-value of the mean of `a` minus that of `b`."""
    gap = a - b
    values = np.concatenate([a, b])
    if len(gap) and clusters.is_unique and np.isin(values, (0, 1)).all():
        return _mcnemar(gap, clusters, best_of)

    test = mean_test(gap, clusters)
    p = _paid_for_choice(test["p"], gap, best_of)
    low = test["ci_low"]
    high = gap.mean() + test["se"] * scipy.stats.t.isf(0.025 / best_of, test["df"])
    are_shares = ((values >= 0) & (values <= 1)).all()
    if are_shares and (clusters.nunique() > 1 or len(gap) == 1):
        # A t interval is too narrow for shares if few items differ, so a score interval takes its place. But where the
        # test finds a difference, the end that faces 0 stays the test's own.
        score_low, score_high = _score_interval(gap, clusters, _effective_size(gap, test), best_of)
        if not p < 0.05:
            low, high = score_low, score_high
        elif gap.mean() > 0:
            high = score_high
        else:
            low = score_low

    if not clusters.is_unique:
        return _Test(low, high, p, "clustered paired t")
    return _Test(low, high, p, "shared credit" if are_shares else "paired t")


def _mcnemar(gap: pd.Series, items: pd.Series, best_of: int) -> _Test:
    p = mcnemar([[0, (gap > 0).sum()], [(gap < 0).sum(), 0]], exact=True).pvalue
    p = _paid_for_choice(p, gap, best_of)
    low, high = _score_interval(gap, items, len(gap), best_of)
    if p >= 0.05:  # the exact test is a little more cautious than the interval, and it decides
        low, high = min(low, 0), max(high, 0)
    return _Test(low, high, p, "McNemar")


def _paid_for_choice(p: float, gap: pd.Series, best_of: int) -> float:
    """Bonferroni's correction, where the second system is ahead and was the best of several."""
    return float(np.minimum(1, p * best_of)) if gap.mean() < 0 else p


def _effective_size(gap: pd.Series, test: dict[str, float]) -> float:
    """The number of independent items, each right or wrong, that would give this `test`'s error."""
    if gap.nunique() == 1:
        return len(gap)
    error = np.nanmax([gap.sem(), test["se"], 1e-6]) * critical_t(test["df"]) / CRITICAL_Z
    variance = max(gap.abs().mean() - gap.mean() ** 2, 1e-12)
    return variance / error**2


def _score_interval(gap: pd.Series, clusters: pd.Series, size: float, best_of: int) -> tuple[float, float]:
    """Tango's interval for `size` items, with room for a kind of cluster that the sample missed."""
    wins = gap.clip(lower=0).mean()
    losses = -gap.clip(upper=0).mean()
    low = -_tango(losses, wins, size, CRITICAL_Z)
    high = _tango(wins, losses, size, scipy.stats.norm.isf(0.025 / best_of))
    mean, unseen = gap.mean(), unseen_share(clusters)
    return min(low, mean - (1 + mean) * unseen), max(high, mean + (1 - mean) * unseen)


def _tango(wins: float, losses: float, size: float, z: float) -> float:
    """The largest difference that a score test does not reject, given the shares of items won and lost."""

    def excess(difference: float) -> float:
        b = (2 - wins + losses) * difference - wins - losses
        lost = (np.sqrt(max(0, b**2 + 8 * losses * difference * (1 - difference))) - b) / 4  # its constrained estimate
        return float(size * (difference - wins + losses) ** 2 - z**2 * (2 * lost + difference * (1 - difference)))

    start = wins - losses + 1e-9
    if start >= 1:
        return 1.0
    if excess(start) >= 0:
        return start
    return float(brentq(excess, start, 1))
