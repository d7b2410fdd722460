"""Simulate every test and interval that a notebook reports, under the null and with a known effect.

A simulation draws one data set and analyses it with the library's own functions, as the notebook does. For each output
it returns an estimate, and whether the analysis rejected the null: a test at .05, or a 95% interval that leaves it out.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats

Outcomes = dict[str, tuple[float, bool]]
LEVEL = 0.07  # the highest rate of false positives that passes
SETS, MIXED_SETS = 1000, 300


@dataclass(frozen=True)
class Case:
    """`simulate(random, effect, **options)` on one `design`. An `effect` of 0 is the null."""

    design: str
    simulate: Callable[..., Outcomes]
    effect: float
    options: dict[str, Any] = field(default_factory=dict)
    sets: int = SETS


def tested(row: Any, estimate: str, p: str = "p") -> tuple[float, bool]:
    """The outcome of a test."""
    return float(row[estimate]), bool(row[p] < 0.05)


def excludes(row: Any, estimate: str, null: float, ends: str = "ci") -> tuple[float, bool]:
    """The outcome of an interval."""
    return float(row[estimate]) - null, bool(row[f"{ends}_low"] > null or row[f"{ends}_high"] < null)


def rates(case: Case, sets: int) -> pd.DataFrame:
    """A row per output: its `false positives` in so many `sets`, its `power` in a fifth as many, and the `ideal` power.

    The ideal is that of a test which is told how the estimate varies under the null. No real test knows that.
    """

    def drawn(effect: float, count: int) -> pd.DataFrame:
        seeds = ([number, effect != 0] for number in range(count))
        each = (case.simulate(np.random.default_rng(seed), effect, **case.options) for seed in seeds)
        rows = [(name, *outcome) for outcomes in each for name, outcome in outcomes.items()]
        return pd.DataFrame(rows, columns=["output", "estimate", "rejected"])

    null, real = drawn(0, sets), drawn(case.effect, max(10, sets // 5))
    critical = null["estimate"].abs().groupby(null["output"]).quantile(0.95)
    real["ideal"] = real["estimate"].abs() > real["output"].map(critical)
    table = null.groupby("output", sort=False)["rejected"].mean().to_frame("false positives")
    table = table.join(real.groupby("output").agg(power=("rejected", "mean"), ideal=("ideal", "mean")))
    return table.reset_index().assign(design=case.design, sets=sets)


def failures(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `rates` with more false positives than a rate of 7% can explain, or under half the ideal power."""
    allowed = scipy.stats.binom.ppf(0.975, table["sets"], LEVEL) / table["sets"]
    return table[(table["false positives"] > allowed) | (table["power"] < table["ideal"] / 2)]
