"""Logistic mixed models and likelihood-ratio tests. People differ in their level and in their effect of the factor."""

import numpy as np
import pandas as pd

from calibration import MIXED_SETS, Case, Outcomes, tested
from inasmuch import stats

_RANDOM = "(1 + x || participant) + (1 | item)"
MANY, FEW, UNEVEN = [24] * 24, [60] * 6, [80, 80, 40, 20, 20, 12, 12, 8]


def _trials(random: np.random.Generator, effect: float, seen: list[int]) -> pd.DataFrame:
    """`seen` has each person's number of items. `mean` is the trial's expected value, or its log odds."""
    participant = np.repeat(np.arange(len(seen)), seen)
    item = np.concatenate([random.permutation(max(seen))[:count] for count in seen])
    x = (participant + item) % 2 - 0.5
    level = random.normal(0, 0.8, len(seen))[participant] + random.normal(0, 0.5, max(seen))[item]
    slope = random.normal(effect, 0.8, len(seen))[participant]
    return pd.DataFrame({"participant": participant, "item": item, "x": x, "mean": level + slope * x})


def _likelihood_ratio(trials: pd.DataFrame, family: str) -> tuple[float, bool]:
    return tested(stats.compare(trials, f"y ~ x + {_RANDOM}", f"y ~ {_RANDOM}", family).iloc[0], "chi2")


def linear_models(random: np.random.Generator, effect: float, seen: list[int]) -> Outcomes:
    trials = _trials(random, effect, seen)
    trials["y"] = random.normal(trials["mean"])
    return {
        "Linear mixed model: t test": tested(stats.mixed(trials, f"y ~ x + {_RANDOM}").iloc[1], "b"),
        "Linear mixed model: likelihood ratio": _likelihood_ratio(trials, "gaussian"),
    }


def logistic_models(random: np.random.Generator, effect: float, seen: list[int]) -> Outcomes:
    """About two trials in three are right."""
    trials = _trials(random, effect, seen)
    trials["y"] = trials["mean"] + 0.8 + random.logistic(size=len(trials)) > 0
    return {
        "Logistic mixed model: Wald's test": tested(stats.mixed(trials, f"y ~ x + {_RANDOM}", "binomial").iloc[1], "b"),
        "Logistic mixed model: likelihood ratio": _likelihood_ratio(trials, "binomial"),
    }


CASES = [
    Case("24 people, 24 items", linear_models, 0.7, {"seen": MANY}, MIXED_SETS),
    Case("6 people, 60 items", linear_models, 1.5, {"seen": FEW}, MIXED_SETS),
    Case("8 people, with 8 to 80 items each", linear_models, 1.5, {"seen": UNEVEN}, MIXED_SETS),
    Case("24 people, 24 items", logistic_models, 1.0, {"seen": MANY}),
    Case("6 people, 60 items", logistic_models, 2.0, {"seen": FEW}, MIXED_SETS),
    Case("8 people, with 8 to 80 items each", logistic_models, 2.0, {"seen": UNEVEN}, MIXED_SETS),
]
