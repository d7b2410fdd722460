"""Balanced accuracy, with its interval and its test against chance."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.stats

from inasmuch.stats._linear import critical_t, mean_test
from inasmuch.stats._tables import Columns, by_group, made_by, named

_SHUFFLES = 9999


def balanced_accuracy(
    table: pd.DataFrame,
    by: Columns = (),
    seed: int = 0,
    *,
    label: str = "label",
    of: str = "hit",
    cluster: str | None = None,
    predicted: str | None = None,
) -> pd.DataFrame:
    """The mean over classes of the accuracy, per group `by` of `table`: `balanced`, `balanced_low`, `balanced_high`.

    The column `label` has the classes, and `of` the hits. The interval draws each class's accuracy from its Jeffreys
    posterior, with this `seed`, so that a small, perfect class still has width.

    If you name the column of `predicted` classes, the result also has `n`, `chance` (one over the number of classes)
    and `p`, from a two-sided test that shuffles the labels. `cluster` names a column whose rows depend on each other,
    such as documents. The interval and the test then count only as many rows as would give the same error.

    >>> balanced_accuracy(pd.DataFrame({"label": list("aaab"), "hit": [1, 1, 1, 0]}))["balanced"].tolist()
    [0.5]
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        group = group.dropna(subset=named(group, [label, of]))
        clusters = group[cluster] if cluster else None
        random = np.random.default_rng(seed)
        found = _estimate(group[label].astype(object), group[of].astype(float), clusters, random)
        if predicted:
            found |= _against_chance(group[label].astype(object), group[predicted].astype(object), clusters, random)
        return found

    methods = ["balanced", "shuffled labels"] if predicted else ["balanced"]
    return made_by(by_group(table, by, summary), *methods)


def _estimate(
    labels: pd.Series, hits: pd.Series, clusters: pd.Series | None, random: np.random.Generator
) -> dict[str, float]:
    if labels.empty:
        return dict.fromkeys(["balanced", "balanced_low", "balanced_high"], np.nan)
    classes = hits.groupby(labels.to_numpy())
    value = classes.mean().mean()
    effect = _design_effect((hits - classes.transform("mean")) / classes.transform("size"), clusters)
    if np.isnan(effect):
        return {"balanced": value, "balanced_low": np.nan, "balanced_high": np.nan}
    right = classes.sum().to_numpy() / effect
    size = classes.size().to_numpy() / effect
    draws = random.beta(right + 0.5, size - right + 0.5, (4000, len(size)))
    low, high = np.quantile(draws.mean(axis=1), [0.025, 0.975])
    return {"balanced": value, "balanced_low": min(low, value), "balanced_high": max(high, value)}


def _against_chance(
    labels: pd.Series, predicted: pd.Series, clusters: pd.Series | None, random: np.random.Generator
) -> dict[str, float]:
    classes = labels.unique()
    if len(classes) < 2:
        return {"chance": np.nan, "n": len(labels), "p": np.nan}
    is_label = labels.to_numpy()[:, None] == classes
    is_predicted = predicted.to_numpy()[:, None] == classes
    sizes, chance = is_label.sum(axis=0), 1 / len(classes)
    lead = ((is_label & is_predicted).sum(axis=0) / sizes).mean() - chance

    # Shuffling the labels draws a confusion table with the same margins. The last column is for any other prediction.
    given = [*is_predicted.sum(axis=0), len(labels) - is_predicted.sum()]
    tables = scipy.stats.random_table(sizes, given).rvs(_SHUFFLES, method="boyett", random_state=random)
    leads = (np.diagonal(tables, axis1=1, axis2=2) / sizes).mean(axis=1) - chance * is_predicted.any(axis=1).mean()

    shares = (is_label - is_label.mean(axis=0)) * (is_predicted - is_predicted.mean(axis=0)) / sizes
    lead /= np.sqrt(_design_effect(pd.Series(shares.sum(axis=1), labels.index), clusters))
    tail = (np.sign(lead) * leads >= abs(lead) - 1e-12).sum()  # shuffles that went as far in the same direction
    p = np.nan if np.isnan(lead) else min(1, 2 * (tail + 1) / (_SHUFFLES + 1))
    return {"chance": chance, "n": len(labels), "p": p}


def _design_effect(shares: pd.Series, clusters: pd.Series | None) -> float:
    """How many times more an estimate varies than it would over independent rows, from each row's share of it."""
    if clusters is None or clusters.is_unique:
        return 1.0
    if clusters.nunique() == 1:
        return np.nan
    if np.allclose(shares, shares.iloc[0], rtol=0, atol=1e-15):
        return len(clusters) / clusters.nunique()  # rows that all agree cannot show that they are independent
    test = mean_test(shares * len(shares), clusters)
    error = np.nan_to_num(test["se"]) * critical_t(test["df"]) / critical_t(len(shares) - 1)
    return float(np.fmax(1, (error / (shares * len(shares)).sem()) ** 2))
