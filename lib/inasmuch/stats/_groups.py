"""Contrasts between groups of items, which may be small, uneven and skewed."""

import numpy as np
import pandas as pd
import scipy.stats

from inasmuch.stats._linear import TEST, critical_t, regression
from inasmuch.stats._tables import made_by


def between_groups(table: pd.DataFrame, response: str, codes: list[str], cluster: str) -> pd.DataFrame:
    """Like `regression`, for columns of `codes` that together give each group of rows a mean of its own.

    Every group needs two rows for there to be a test. The errors are those of `regression`, and two things make the
    test more cautious. The degrees of freedom are at most Welch's, which are few if a small group varies most. And
    where the values have a long tail, the interval reaches further on that side, since a small group often has no
    value from the tail, and then understates both its mean and its spread. `p` is below .05 just when the interval
    leaves out 0.
    """
    fit = made_by(regression(table, response, codes, cluster), "between groups")
    groups = table.groupby(codes)[response]
    sizes = groups.transform("size").to_numpy()
    if sizes.min() < 2 or fit["b"].isna().any():
        return fit.assign(**dict.fromkeys(TEST, np.nan))

    design = np.column_stack([np.ones(len(table)), table[codes]])
    weights = np.linalg.pinv(design)  # each estimate is a weighted sum of the rows
    residuals = (table[response] - groups.transform("mean")).to_numpy()
    spreads = groups.transform("std").to_numpy()
    with np.errstate(invalid="ignore", divide="ignore"):  # values that never vary get no test
        variances = (weights * spreads) ** 2
        welch = variances.sum(axis=1) ** 2 / (variances**2 * sizes / (sizes - 1)).sum(axis=1)
        # A group that missed the tail looks narrow, so none is taken to vary less than all the rows do.
        parts = weights * np.maximum(spreads, residuals.std())
        skew = _skewness(residuals, spreads, sizes) * (parts**3).sum(axis=1) / (parts**2).sum(axis=1) ** 1.5
    df = np.minimum(fit["df"], welch)
    return fit.assign(df=df, **_skewed_t_test(fit["b"], fit["se"], df, skew))


def _skewness(residuals: np.ndarray, spreads: np.ndarray, sizes: np.ndarray) -> float:
    """The skewness that the groups have in common. Each array has a value for every row."""
    telling = (sizes > 2) & (spreads > 0)
    if not telling.any():
        return 0.0
    cubes = (residuals[telling] / spreads[telling]) ** 3
    counts = (sizes[telling] - 1) * (sizes[telling] - 2) / sizes[telling] ** 2  # the usual correction for few rows
    return float(cubes.sum() / counts.sum())


def _skewed_t_test(b: pd.Series, se: pd.Series, df: pd.Series, skew: np.ndarray) -> dict[str, pd.Series]:
    """The interval and `p` of estimates whose skewness is `skew`.

    On the side of the long tail, a quantile t of Student's distribution becomes t + skew (2t² + 1) / 6, the first
    term of its Cornish-Fisher expansion. The other side stays as it is.
    """
    upward, downward = np.maximum(skew, 0), np.maximum(-skew, 0)
    critical = critical_t(df)
    stretch = (2 * critical**2 + 1) / 6
    low = b - se * (critical + downward * stretch)
    high = b + se * (critical + upward * stretch)

    toward_zero = np.where(b < 0, upward, downward)
    excess = np.maximum(abs(b / se) - toward_zero / 6, 0)
    quantile = 2 * excess / (1 + np.sqrt(1 + 4 * toward_zero * excess / 3))  # the t that stretches as far as 0
    return {"ci_low": low, "ci_high": high, "p": 2 * scipy.stats.t.sf(quantile, df)}
