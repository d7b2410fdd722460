"""Degrees of freedom for the tests that otherwise assume many participants and items.

A z test and a chi-square test take the random effects' variances as known. With 6 participants whose slopes differ,
they reject a true null about twice as often as they should. The remedy is the containment rule: a fixed effect that
also varies by participant is in effect a mean over participants, and gets the degrees of freedom of such a mean.
"""

import numpy as np
import scipy.stats

from inasmuch.stats._design import Design

ENOUGH = 20  # with so many levels the usual tests are nearly right, and are left as lme4 has them


def few_levels(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """For each estimable fixed effect, the number of levels that it rests on, and its degrees of freedom.

    Both are infinite if there are enough levels. Levels with uneven numbers of rows count for fewer (Kish 1965).
    """
    fixed = design.fixed.values
    counts = np.full(fixed.shape[1], np.inf)
    df = counts.copy()
    for term in design.random:
        rows = np.bincount(term.codes).astype(float)
        count = rows.sum() ** 2 / (rows**2).sum()
        if count > ENOUGH - 0.5:
            continue
        same_levels = [other for other in design.random if np.array_equal(other.codes, term.codes)]
        effects = np.hstack([other.effects.values for other in same_levels])
        contained = _varies_by_level(fixed, effects, term.codes)
        means = np.ceil(contained.sum() / effects.shape[1])  # one, and more for factors between the levels
        counts[contained] = np.minimum(counts[contained], count)
        df[contained] = np.minimum(df[contained], max(count - means, 1))
    return counts, df


def _varies_by_level(fixed: np.ndarray, effects: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each fixed column, whether the random `effects` can mimic it within every level."""
    unexplained = np.zeros(fixed.shape[1])
    for rows in np.split(np.argsort(codes), np.cumsum(np.bincount(codes))[:-1]):
        mimicked = effects[rows] @ np.linalg.lstsq(effects[rows], fixed[rows])[0]
        unexplained += ((fixed[rows] - mimicked) ** 2).sum(axis=0)
    return unexplained < 1e-14 * (fixed**2).sum(axis=0)


def likelihood_ratio_p(chi2: float, parameters: int, levels: float, df: float) -> float:
    """With few `levels`, the statistic is turned into the F that it would equal in an analysis of the levels' means."""
    usual = scipy.stats.chi2.sf(chi2, parameters)
    if np.isinf(levels):
        return float(usual)
    residual_df = max(df - parameters + 1, 1)
    with np.errstate(over="ignore"):
        f = np.expm1(chi2 / levels) * residual_df / parameters
    return float(np.maximum(usual, scipy.stats.f.sf(f, parameters, residual_df)))
