"""Intervals and tests for tables of results. Intervals are 95%, and docs/error-rates.md has each one's error rate."""

# ruff: noqa: F401 - the rest of the library also uses the names that are not public
from inasmuch.stats._balanced import balanced_accuracy
from inasmuch.stats._correlation import correlation
from inasmuch.stats._groups import between_groups
from inasmuch.stats._linear import independent, mean_effect, regression
from inasmuch.stats._mixed import compare, crossed, mixed, variances
from inasmuch.stats._paired import paired
from inasmuch.stats._r_script import r_script
from inasmuch.stats._sentences import describe, sentence
from inasmuch.stats._shares import accuracy, kappa
from inasmuch.stats._tables import by_group
from inasmuch.stats._verdicts import DID_NOT_HOLD, HELD, INCONCLUSIVE, adjust, adjust_distinct, overall, verdicts

__all__ = [
    "accuracy",
    "adjust",
    "balanced_accuracy",
    "compare",
    "correlation",
    "crossed",
    "describe",
    "kappa",
    "mean_effect",
    "mixed",
    "overall",
    "paired",
    "r_script",
    "regression",
    "sentence",
    "variances",
    "verdicts",
]
