"""Means and regressions whose observations come in clusters, such as the items of a frame or the words of a text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
from scipy.sparse import csr_array

from inasmuch.stats._tables import Columns, by_group, made_by, named
from inasmuch.stats._verdicts import adjust_distinct

TEST = ["se", "df", "ci_low", "ci_high", "p"]


def critical_t(df: Any) -> Any:
    """How many standard errors a 95% interval reaches on each side."""
    return scipy.stats.t.isf(0.025, df)


def t_test(estimate: Any, se: Any, df: Any) -> dict[str, Any]:
    """The columns of TEST. An estimate with no spread has no test."""
    has_spread = se > 1e-9 * np.maximum(abs(estimate), 1e-3)
    se = np.where(has_spread, se, np.nan)[()]  # the brackets keep a single number from becoming an array
    reach = se * critical_t(df)
    p = 2 * scipy.stats.t.sf(abs(estimate / se), df)
    return {"se": se, "df": df, "ci_low": estimate - reach, "ci_high": estimate + reach, "p": p}


def independent(predictors: pd.DataFrame) -> pd.DataFrame:
    """The `predictors` without those that are constant, or that the earlier ones determine. lme4 drops the same."""
    varying = predictors.loc[:, predictors.nunique() > 1]
    values = varying.astype(float)
    centred = (values - values.mean()).to_numpy()
    return varying.loc[:, new_directions(centred, 1e-6)]


def new_directions(matrix: np.ndarray, tolerance: float) -> np.ndarray:
    """For each column, whether the earlier ones leave more than the share `tolerance` of its length unexplained."""
    compact: Any = np.linalg.qr(matrix, mode="r")  # the same lengths and angles, in few rows
    basis = np.empty((len(compact), 0))
    is_new = np.zeros(matrix.shape[1], bool)
    for place, column in enumerate(compact.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)  # a second pass takes out the rounding error of the first
        if np.linalg.norm(rest) > tolerance * np.linalg.norm(column):
            is_new[place] = True
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return is_new


def regression(table: pd.DataFrame, response: str, predictors: Sequence[str], cluster: str) -> pd.DataFrame:
    """Least squares of the column `response` of `table` on the numeric columns `predictors` and an intercept.

    Rows with one value of `cluster` may depend on each other. Errors are Bell and McCaffrey's (2002), with their
    degrees of freedom, as clubSandwich's CR2 in R. Unlike the usual cluster-robust errors, they hold with few or uneven
    clusters. Returns a row per `term`, with `b`, `se`, `df`, `ci_low`, `ci_high` and `p`. Rows with a missing value are
    left out. A predictor that is constant, or that the earlier ones determine, is listed with no estimate.

    >>> words = pd.DataFrame({"rt": [3, 5, 6, 9, 4, 8], "surprisal": [1, 2, 3, 4, 1, 4], "text": [1, 1, 2, 2, 3, 3]})
    >>> regression(words, "rt", ["surprisal"], "text")["b"].round(2).tolist()
    [1.75, 1.63]
    """
    rows = table.dropna(subset=named(table, [response, *predictors, cluster]))
    predictors = list(dict.fromkeys(predictors))
    design = independent(rows[predictors])
    x = np.column_stack([np.ones(len(rows)), design.to_numpy(float)])
    b, se, df = _robust(x, rows[response].to_numpy(float), pd.factorize(rows[cluster])[0])
    places = [0, *(1 + predictors.index(name) for name in design)]
    estimated = pd.DataFrame({"b": b} | t_test(b, se, df), places)
    return made_by(pd.DataFrame({"term": ["intercept", *predictors]}).join(estimated), "regression")


def mean_test(values: pd.Series, clusters: pd.Series | None = None) -> dict[str, float]:
    """The columns of TEST for the mean of `values`, in which every value counts once."""
    groups = np.arange(len(values)) if clusters is None else pd.factorize(clusters)[0]
    if len(values) < 2 or groups.max() < 1:
        return dict.fromkeys(TEST, np.nan)
    (mean,), (se,), (df,) = _robust(np.ones((len(values), 1)), values.to_numpy(float), groups)
    return t_test(mean, se, df)


def mean_effect(
    table: pd.DataFrame, by: Columns = (), cluster: str | None = None, *, of: str = "effect", by_rows: bool = False
) -> pd.DataFrame:
    """Test whether the mean of the column `of` differs from 0, in each group of `table` that the columns `by` make.

    With `cluster`, each cluster is averaged first and counts once, as in an analysis by items; with `by_rows` every
    row counts once, and the errors are those of `regression`. Returns `n` (rows), `effect`, `se`, `df`, `ci_low`,
    `ci_high`, `p` (a t test) and `p_adjusted` (Holm, over the distinct tests).

    >>> mean_effect(pd.DataFrame({"effect": [1.0, 3.0, 4.0], "frame": ["a", "a", "b"]}), cluster="frame")["effect"][0]
    np.float64(3.0)
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        group = group.dropna(subset=of)
        values = group[of].astype(float)
        if cluster and by_rows:
            return {"n": len(values), "effect": values.mean()} | mean_test(values, group[cluster])
        means = values.groupby(group[cluster].to_numpy()).mean() if cluster else values
        return {"n": len(values), "effect": means.mean()} | mean_test(means)

    named(table, [of, cluster] if cluster else of)
    tests = by_group(table, by, summary)
    tests["p_adjusted"] = adjust_distinct(tests)
    if not cluster or table[cluster].is_unique:
        return made_by(tests, "t")
    return made_by(tests, "clustered t" if by_rows else "t on means")


def _robust(x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coefficients, CR2 errors and degrees of freedom.

    Least squares shrinks each cluster's residuals by its leverage, and CR2 inflates them again. The work is done on
    orthonormal predictors, so that a cluster's matrices have a row for each term and not for each observation.
    """
    q, r = np.linalg.qr(x)
    to_coefficients = np.linalg.inv(r)
    residuals = y - q @ (q.T @ y)
    members = csr_array((np.ones(len(y)), (groups, np.arange(len(y)))))  # sums the rows of each cluster

    leverage = np.stack([members @ (q * column[:, None]) for column in q.T], axis=1)  # cluster, term, term
    shares, axes = np.linalg.eigh(leverage)
    inflation = np.where(shares < 1 - 1e-9, 1 / np.sqrt(np.maximum(1 - shares, 1e-9)), 0)
    weights = (axes * inflation[:, None]) @ axes.mT @ to_coefficients.T  # cluster, term, coefficient

    scores = members @ (q * residuals[:, None])
    se = np.linalg.norm(np.einsum("gt,gtc->gc", scores, weights), axis=0)
    return to_coefficients @ q.T @ y, se, _bell_mccaffrey_df(leverage, weights)


def _bell_mccaffrey_df(leverage: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Satterthwaite's degrees of freedom for the squared error, if the rows were independent and varied equally."""
    fitted = leverage @ weights
    whole = (weights * fitted).sum(axis=1)
    lost = (fitted**2).sum(axis=1)
    mean = (whole - lost).sum(axis=0)
    within_clusters = (whole**2 - 2 * whole * lost).sum(axis=0)
    between_clusters = (np.einsum("gtc,guc->tuc", fitted, fitted) ** 2).sum(axis=(0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):  # one cluster leaves nothing to estimate an error from
        return mean**2 / (within_clusters + between_clusters)
