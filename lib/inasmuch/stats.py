"""Intervals and tests for tables of per-item results, through statsmodels and SciPy. Intervals are 95%."""

import warnings
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
from statsmodels.regression.linear_model import OLS
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from inasmuch.errors import InputError


def by_group(table: pd.DataFrame, by: Sequence[str], summary: Callable[[pd.DataFrame], dict[str, Any]]) -> pd.DataFrame:
    """A row for each group, in order of first appearance: its keys, then its summary."""
    if table.empty:
        return pd.DataFrame(columns=[*by, *summary(table)]).astype(table.dtypes[list(by)].to_dict())
    groups: Any = table.groupby(list(by), sort=False, dropna=False, observed=True) if by else [((), table)]
    return pd.DataFrame([dict(zip(by, keys, strict=True)) | summary(group) for keys, group in groups])


def accuracy(table: pd.DataFrame, by: Sequence[str] = (), cluster: str | None = None, of: str = "hit") -> pd.DataFrame:
    """The mean of the column `of` (0 to 1) in each group: `accuracy`, `ci_low`, `ci_high` and `n`.

    The interval is Wilson's. With `cluster`, it uses the effective sample size: the number of independent items that
    would give the cluster-robust standard error, with the t correction of Korn and Graubard, and never more than `n`.
    Missing values are not counted in `n`.
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        hits = group[of].dropna().astype(float)
        share, size = hits.mean(), float(len(hits))
        clusters = group[cluster][group[of].notna()] if cluster else None
        if clusters is not None and 1 < clusters.nunique() < size and 0 < share < 1:
            error = _mean_model(hits, clusters).bse[0]
            correction = (scipy.stats.t.isf(0.025, size - 1) / scipy.stats.t.isf(0.025, clusters.nunique() - 1)) ** 2
            size = min(size, share * (1 - share) / max(error**2, 1e-12) * correction)
        elif clusters is not None and clusters.nunique() == 1 < size:
            size = 0  # one cluster says nothing about the others
        low, high = proportion_confint(share * size, size, method="wilson") if size else (np.nan, np.nan)
        return {"accuracy": share, "ci_low": np.clip(low, 0, share), "ci_high": np.clip(high, share, 1), "n": len(hits)}

    return by_group(table, by, summary)


def balanced_accuracy(table: pd.DataFrame, by: Sequence[str] = (), seed: int = 0) -> pd.DataFrame:
    """The mean over `label` of the mean `hit`: `balanced`, `balanced_low` and `balanced_high`.

    The interval draws each label's accuracy from its Jeffreys posterior, so a small, perfect class still has width.
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        hits = group.dropna(subset="hit").astype({"hit": float}).groupby("label")["hit"].agg(["sum", "size"])
        right, size = hits["sum"].to_numpy(), hits["size"].to_numpy()
        if not len(size):
            return dict.fromkeys(["balanced", "balanced_low", "balanced_high"], np.nan)
        draws = np.random.default_rng(seed).beta(right + 0.5, size - right + 0.5, (4000, len(size))).mean(1)
        value, (low, high) = (right / size).mean(), np.quantile(draws, [0.025, 0.975])
        return {"balanced": value, "balanced_low": min(low, value), "balanced_high": max(high, value)}

    return by_group(table, by, summary)


def adjust(p: pd.Series, method: str = "holm") -> pd.Series:
    """Correct p-values for multiple comparisons, by any method of statsmodels' `multipletests`. Missing ones stay."""
    adjusted = p.astype(float).copy()
    if p.notna().any():
        adjusted[p.notna()] = multipletests(p.dropna(), method=method)[1]
    return adjusted


def paired(
    table: pd.DataFrame,
    between: str,
    item: str = "id",
    by: Sequence[str] = (),
    against: object = None,
    cluster: str | None = None,
) -> pd.DataFrame:
    """Compare the `hit` of systems (the values of `between`) on the items that both have.

    Every pair is compared, or each system with the one named `against`. The test is McNemar's exact test; with
    `cluster` or fractional hits it is a (cluster-robust) t test of the differences. Returns `a`, `b`, `n`, `difference`
    (a minus b), its interval, `p` and `p_adjusted` (Holm, over all the rows).
    """
    rows = []
    groups: Any = table.groupby(list(by), sort=False) if by else [((), table)]
    for keys, group in groups:
        if group.duplicated([item, between]).any():
            raise InputError(
                f"An {item} appears twice for one {between}. Add the column that tells them apart to `by`."
            )
        hits = group.pivot(index=item, columns=between, values="hit").astype(float)
        systems = list(group[between].unique())
        for a, b in combinations(systems, 2) if against is None else [(s, against) for s in systems if s != against]:
            both = hits[[a, b]].dropna()
            gap = both[a] - both[b]
            clusters = group.drop_duplicates(item).set_index(item, drop=False)[cluster][gap.index] if cluster else None
            fit = _summary(_mean_model(gap, clusters)) if _estimable(gap, clusters) else _UNKNOWN
            independent = clusters is None or clusters.is_unique
            if independent and len(both) and both.isin([0, 1]).all(axis=None):
                fit = fit | {"p": mcnemar([[0, (gap > 0).sum()], [(gap < 0).sum(), 0]], exact=True).pvalue}
            rows.append([*keys, a, b, len(gap), gap.mean(), fit["ci_low"], fit["ci_high"], fit["p"]])
    result = pd.DataFrame(rows, columns=[*by, "a", "b", "n", "difference", "ci_low", "ci_high", "p"])
    return result.assign(p_adjusted=adjust(result["p"]))


def mean_effect(
    table: pd.DataFrame, by: Sequence[str] = (), cluster: str | None = None, mixed: bool = False
) -> pd.DataFrame:
    """Test whether the mean of `effect` differs from 0 in each group.

    Standard errors are cluster-robust, or with `mixed` those of a model with a random intercept per cluster. Returns
    `n`, `effect`, `se`, `ci_low`, `ci_high`, `p` and `p_adjusted` (Holm). A model that cannot be fitted gives no test.
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        group = group.dropna(subset="effect")
        values, clusters = group["effect"], group[cluster] if cluster else None
        result = {"n": len(values), "effect": values.mean()}
        if not _estimable(values, clusters):
            return result | _UNKNOWN
        if not mixed or clusters is None or clusters.is_unique:
            return result | _summary(_mean_model(values, clusters))
        with warnings.catch_warnings(action="ignore"):  # a variance of 0 between clusters warns, and is a valid fit
            fit = MixedLM(values.to_numpy(), np.ones(len(values)), clusters.to_numpy()).fit(method="powell")
            return result | ({"effect": fit.params[0]} | _summary(fit) if fit.converged else _UNKNOWN)

    result = by_group(table, by, summary)
    return result.assign(p_adjusted=adjust(result["p"]))


def kappa(a: pd.Series, b: pd.Series) -> dict[str, float]:
    """Cohen's kappa of two raters: `kappa`, `ci_low`, `ci_high`, `n`. Missing when they used only one category."""
    categories = sorted({*a, *b})
    if len(categories) < 2:
        return {"kappa": np.nan, "ci_low": np.nan, "ci_high": np.nan, "n": len(a)}
    counts = pd.crosstab(a.to_numpy(), b.to_numpy()).reindex(index=categories, columns=categories, fill_value=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        fit = cohens_kappa(counts.to_numpy())
    low, high = np.clip([fit.kappa_low, fit.kappa_upp], -1, 1)
    return {"kappa": fit.kappa, "ci_low": low, "ci_high": high, "n": len(a)}


_UNKNOWN = dict.fromkeys(["se", "ci_low", "ci_high", "p"], np.nan)


def _estimable(values: pd.Series, clusters: pd.Series | None) -> bool:
    return values.nunique() > 1 and (clusters is None or clusters.nunique() > 1)


def _mean_model(values: pd.Series, clusters: pd.Series | None) -> Any:
    model = OLS(values.to_numpy(float), np.ones(len(values)))
    if clusters is None:
        return model.fit()
    return model.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(clusters)[0]}, use_t=True)


def _summary(fit: Any) -> dict[str, Any]:
    low, high = fit.conf_int()[0]
    return {"se": fit.bse[0], "ci_low": low, "ci_high": high, "p": fit.pvalues[0]}
