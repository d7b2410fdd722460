"""How closely a measure goes with people's ratings."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.stats

from inasmuch.stats._linear import t_test
from inasmuch.stats._tables import Columns, by_group, made_by, named

_FEWEST = 4  # independent rows, for an interval


def correlation(
    table: pd.DataFrame, x: str, y: str, by: Columns = (), cluster: str | None = None, *, minus: str | None = None
) -> pd.DataFrame:
    """How the columns `x` and `y` of `table` go together in each group `by`: `n`, `r`, its interval, `p`, `spearman`.

    `r` is Pearson's. Its interval and test come from a jackknife on Fisher's scale, which leaves out each row in turn.
    Unlike the textbook test, it holds when some rows vary more than others, as the mean scores of short sentences do.
    Rows with one value of `cluster`, such as an item's conditions, may depend on each other, and are left out together.
    There is no interval or test with fewer than four rows or clusters, or if the correlation is perfect.

    To ask which of two measures goes better with `y`, name the second in `minus`. The result is then `n`, `difference`
    (the r of `x` minus that of the second, on the rows that have both), its interval and `p`. That needs ten rows.

    >>> correlation(pd.DataFrame({"score": [1, 2, 3, 4], "rating": [1, 3, 2, 4]}), "score", "rating")["r"].round(1)[0]
    np.float64(0.8)
    """
    unit = "clusters of related items" if cluster and not table[named(table, cluster)[0]].is_unique else "items"
    if minus is None:
        fits = by_group(table, by, lambda group: _one(group, x, y, cluster))
        return made_by(fits, f"correlation over {unit}")
    gaps = by_group(table, by, lambda group: _difference(group, x, minus, y, cluster))
    return made_by(gaps, f"two correlations over {unit}")


def _one(group: pd.DataFrame, x: str, y: str, cluster: str | None) -> dict[str, Any]:
    (a, b), clusters = _columns(group, [x, y], cluster)
    result = {"n": len(a)} | dict.fromkeys(["r", "ci_low", "ci_high", "p", "spearman"], np.nan)
    if len(a) < 3 or min(np.ptp(a), np.ptp(b)) < 1e-6:
        return result
    r = scipy.stats.pearsonr(a, b).statistic
    result |= {"r": r, "spearman": scipy.stats.spearmanr(a, b).statistic}
    if clusters.max() + 1 < _FEWEST:
        return result
    with np.errstate(invalid="ignore", divide="ignore"):
        z = _jackknife(np.arctanh(r), np.arctanh(_without_each(a, b, clusters)))
    return result | {"ci_low": np.tanh(z["ci_low"]), "ci_high": np.tanh(z["ci_high"]), "p": z["p"]}


def _difference(group: pd.DataFrame, x: str, other: str, y: str, cluster: str | None) -> dict[str, Any]:
    (a, b, rating), clusters = _columns(group, [x, other, y], cluster)
    result = {"n": len(a)} | dict.fromkeys(["difference", "ci_low", "ci_high", "p"], np.nan)
    if len(a) < 10 or clusters.max() + 1 < _FEWEST or min(map(np.ptp, (a, b, rating))) < 1e-6:
        return result
    gap = np.corrcoef(a, rating)[0, 1] - np.corrcoef(b, rating)[0, 1]
    test = _jackknife(gap, _without_each(a, rating, clusters) - _without_each(b, rating, clusters))
    return result | {"difference": gap, "ci_low": test["ci_low"], "ci_high": test["ci_high"], "p": test["p"]}


def _columns(table: pd.DataFrame, names: list[str], cluster: str | None) -> tuple[np.ndarray, np.ndarray]:
    rows = table.dropna(subset=named(table, [*names, cluster] if cluster else names))
    clusters = pd.factorize(rows[cluster])[0] if cluster else np.arange(len(rows))
    return rows[names].to_numpy(float).T, clusters


def _without_each(x: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Pearson's r with each cluster left out in turn."""
    x, y = x - x.mean(), y - y.mean()

    def sums(values: np.ndarray) -> np.ndarray:
        return values.sum() - np.bincount(clusters, values)

    n = sums(np.ones(len(x)))
    covariance = n * sums(x * y) - sums(x) * sums(y)
    variance_x = n * sums(x * x) - sums(x) ** 2
    variance_y = n * sums(y * y) - sums(y) ** 2
    with np.errstate(invalid="ignore", divide="ignore"):
        return covariance / np.sqrt(variance_x * variance_y)


def _jackknife(estimate: float, left_out: np.ndarray) -> dict[str, float]:
    return t_test(estimate, np.sqrt((len(left_out) - 1) * left_out.var()), len(left_out) - 1)
