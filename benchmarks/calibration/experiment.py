"""The analyses of `experiment`. Times vary by 60 ms between readers, 30 between words and 80 between trials."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from calibration import MIXED_SETS, Case, Outcomes, excludes, tested
from calibration.cells import steps
from inasmuch.people import experiment

notebook = steps("experiment")
COST, GAP = 15, 3  # ms a nat, and nats between the conditions
_FILLER_WORDS = 6


@cache
def _design(readers: int, items: int, fillers: int) -> Any:
    """A Latin square of two conditions, of which only the critical word is simulated."""
    rows = []
    for reader in range(readers):
        rows += [(reader, item, "ab"[(reader + item) % 2], 1) for item in range(items)]
        rows += [(reader, items + n, "filler", place + 1) for n in range(fillers) for place in range(_FILLER_WORDS)]
    table = pd.DataFrame(rows, columns=["subject", "item", "condition", "position"])
    table = table.assign(word="word", rt=300 + table.index % 50)
    return experiment.load(table, "item,condition", "rt", "condition", fillers="filler", order="position")


def _drawn(random: np.random.Generator, design: Any, cost: float, gap: float, extra: float, lost: float) -> Any:
    """The experimental trials and the fillers'. Readers differ in their cost, and items in their gap."""
    rows = pd.concat([design.rows, design.fillers.assign(x1=0.0)], ignore_index=True)
    reader, item, token = (pd.factorize(rows[name])[0] for name in ("participant", "item", "token"))

    def each(group: np.ndarray, sd: float) -> np.ndarray:
        return random.normal(0, sd, group.max() + 1)[group]

    rows["length"] = (random.poisson(4, token.max() + 1) + 1)[token]
    own = random.gamma(2, 1.5, token.max() + 1)[token]
    rows["surprisal"] = own + 0.4 * rows["length"] + each(item, 1) + (gap + each(item, 1)) * rows["x1"]
    level = 400 + 4 * rows["length"] + each(reader, 60) + each(item, 20) + each(token, 30)
    slopes = (cost + each(reader, 4)) * rows["surprisal"] + (extra + each(reader, 20)) * rows["x1"]
    rows["expected"] = level + slopes
    rows["value"] = rows["expected"] + random.normal(0, 80, len(rows))
    rows["form"] = rows["token"]
    is_kept = random.random(len(rows)) > 2 * lost * random.random(reader.max() + 1)[reader]
    return rows[is_kept & (rows["x1"] != 0)], rows[is_kept & (rows["x1"] == 0)]


def prediction(
    random: np.random.Generator, effect: float, null: str, sizes: tuple[int, int, int], lost: float = 0
) -> Outcomes:
    """Under the `null`, surprisal has "no cost", the conditions have "no gap" in it, or it explains "all"."""
    cost, gap, extra = {
        "no cost": (effect, GAP, 0),
        "no gap": (COST, effect, 0),
        "all": (COST + effect, GAP, 2 * GAP * effect),
    }[null]
    design = _design(*sizes)
    trials, fillers = _drawn(random, design, cost, gap, extra, lost)
    items = trials.drop_duplicates("token")
    fit = notebook.filler_costs(fillers, "value", ["surprisal"], ["length"], "gaussian")
    costs = fit[fit["term"].isin(["surprisal", "length"])]
    table = experiment.predicted(design, trials, items, costs).set_index("kind")
    if null == "all":
        left = experiment.effects(design, trials, ["surprisal"])
        return {
            "Experiment: predicted effect, coverage": excludes(table.loc["predicted"], "b", COST * GAP),
            "Experiment: observed minus predicted": tested(table.loc["observed - predicted"], "b"),
            "Experiment: effect left with surprisal": tested(left.iloc[0], "b"),
        }
    outcomes = {
        "Experiment: observed effect": tested(table.loc["observed"], "b"),
        "Experiment: predicted effect": tested(table.loc["predicted"], "b"),
    }
    if null == "no gap":
        in_surprisal = notebook.surprisal_effects(items, design.contrasts)
        outcomes["Experiment: effect in surprisal"] = tested(in_surprisal.iloc[0], "b")
    return outcomes


def predicted_errors(random: np.random.Generator, effect: float, sizes: tuple[int, int, int]) -> Outcomes:
    """As `prediction` where surprisal explains all, but for errors, whose log-odds rise by 1 for every 100 ms."""
    design = replace(_design(*sizes), family="binomial")
    trials, fillers = (
        rows.assign(value=1.0 * (random.random(len(rows)) < expit((rows["expected"] - 500) / 100)))
        for rows in _drawn(random, design, COST, GAP, 2 * GAP * effect, 0)
    )
    fit = notebook.filler_costs(fillers, "value", ["surprisal"], ["length"], "binomial")
    costs = fit[fit["term"].isin(["surprisal", "length"])]
    table = experiment.predicted(design, trials, trials.drop_duplicates("token"), costs).set_index("kind")
    claimed = (COST - effect) * GAP / 100  # another cost would change the spread too, on which the ideal power rests
    return {
        "Experiment: predicted log-odds, coverage": excludes(table.loc["predicted"], "b", claimed),
        "Experiment: observed minus predicted log-odds": tested(table.loc["observed - predicted"], "b"),
    }


def condition_means(random: np.random.Generator, effect: float, readers: int, conditions: int) -> Outcomes:
    """Two means differ if their gap passes the root of their intervals' summed squares. Times are skewed."""
    cells = pd.MultiIndex.from_product([range(readers), range(conditions)], names=["participant", "condition"])
    rows = cells.to_frame(index=False)
    rows = rows.loc[rows.index.repeat(random.integers(1, 7, len(rows)))]
    logs = 6 + random.normal(0, 0.2, readers)[rows["participant"]] + random.normal(0, 0.3, len(rows))
    rows["value"] = np.exp(logs) + effect * (rows["condition"] == 1)
    means = experiment.means(rows, "value", "participant", by=[]).head(2)
    gap = means["value"][1] - means["value"][0]
    return {"Experiment: intervals within participants": (gap, abs(gap) > np.hypot(*means.eval("ci_high - value")))}


USUAL, SMALL = (24, 24, 16), (10, 10, 6)
_SMALL = "10 readers, 10 items, 6 fillers, a fifth of the rows lost"
CASES = [
    Case("24 readers, 24 items, 16 fillers", prediction, 7, {"null": "all", "sizes": USUAL}, MIXED_SETS),
    Case(_SMALL, prediction, 18, {"null": "all", "sizes": SMALL, "lost": 0.2}, MIXED_SETS),
    Case(
        f"{_SMALL}; a nat costs nothing", prediction, 20, {"null": "no cost", "sizes": SMALL, "lost": 0.2}, MIXED_SETS
    ),
    Case(f"{_SMALL}; equal surprisal", prediction, 4, {"null": "no gap", "sizes": SMALL, "lost": 0.2}, MIXED_SETS),
    Case("24 readers in 4 conditions, uneven cells", condition_means, 70, {"readers": 24, "conditions": 4}),
    Case("8 readers in 2 conditions, uneven cells", condition_means, 120, {"readers": 8, "conditions": 2}),
    Case("errors of 16 readers, 16 items, 8 fillers", predicted_errors, 15, {"sizes": (16, 16, 8)}, MIXED_SETS),
]
