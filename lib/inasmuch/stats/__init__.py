"""Intervals and tests for tables of results. Intervals are 95%, and docs/error-rates.md has each one's error rate."""

# ruff: noqa: F401 - the notebooks also use names that are not public
from inasmuch.stats._correlation import correlation, correlation_difference, split_half
from inasmuch.stats._families import DID_NOT_HOLD, HELD, INCONCLUSIVE, above, adjust, by_group, overall, p_is, verdicts
from inasmuch.stats._groups import between_groups
from inasmuch.stats._linear import adjust_distinct, independent, mean_effect, regression
from inasmuch.stats._mixed import crossed, describe, mixed, r_script
from inasmuch.stats._shares import accuracy, balanced_accuracy, kappa, paired

__all__ = [
    "accuracy",
    "adjust",
    "balanced_accuracy",
    "correlation",
    "kappa",
    "mean_effect",
    "mixed",
    "paired",
    "regression",
    "verdicts",
]
