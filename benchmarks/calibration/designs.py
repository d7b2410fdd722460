"""The analyses of factorial studies and of ratings. Items of one frame resemble each other."""

import numpy as np
import pandas as pd
import scipy.stats

from calibration import MIXED_SETS, Case, Outcomes, excludes, tested
from calibration.cells import steps
from inasmuch import contrasts, stats
from inasmuch.contrasts.formulas import parse
from inasmuch.studies import factorial
from inasmuch.studies.files.definition import FactorialStudy

EVEN, UNEVEN = [1] * 24, [20, 20] + [2] * 8
_APART = [range(24), range(24, 30)]
_NOTEBOOK = steps("factorial_study")
_CROSSED = {"a": ["1", "2"], "b": ["1", "2"]}


def _items(sizes: list[int]) -> pd.DataFrame:
    return pd.DataFrame({"frame": np.repeat(np.arange(len(sizes)), sizes)}).rename_axis("id").reset_index()


def _noise(random: np.random.Generator, groups: pd.Series) -> np.ndarray:
    """Standard normal values, half of whose variance is shared within a group."""
    codes = pd.factorize(groups)[0]
    return (random.normal(size=codes.max() + 1)[codes] + random.normal(size=len(codes))) / np.sqrt(2)


def _study(factors: dict[str, list[str]], between: dict[str, list[str]]) -> tuple[FactorialStudy, pd.DataFrame]:
    cells = pd.MultiIndex.from_product(list(factors.values()), names=list(factors)).to_frame(index=False)
    cells["condition"] = cells.agg("".join, axis=1)
    conditions = {"": list(cells["condition"])}
    return FactorialStudy.model_construct(columns=["s"], conditions=conditions, factors=factors, between=between), cells


def predictions(random: np.random.Generator, effect: float, sizes: list[int]) -> Outcomes:
    """One prediction, under two models."""
    items = _items(sizes).assign(figure="f", comparison="c")
    first = items.assign(system="a", effect=effect + _noise(random, items["frame"]))
    both = pd.concat([first, items.assign(system="b", effect=_noise(random, items["frame"]))], ignore_index=True)
    return {
        "Prediction: mean effect": tested(_NOTEBOOK.effect_sizes(first).iloc[0], "effect"),
        "Prediction: effects of two models": tested(_NOTEBOOK.between_models(both, []).iloc[0], "difference"),
    }


def accuracies(random: np.random.Generator, effect: float, sizes: list[int], level: float = 0.5) -> Outcomes:
    """Two systems, which under the null are right on the share `level` of items."""
    items, cut = _items(sizes), scipy.stats.norm.isf(level)
    each = [
        items.assign(system=n, hit=_noise(random, items["frame"]) - shift > cut) for n, shift in enumerate([effect, 0])
    ]
    gap = stats.paired(pd.concat(each), "system", cluster="frame").iloc[0]
    return {
        "Accuracy: interval": excludes(stats.accuracy(each[0], cluster="frame").iloc[0], "accuracy", level),
        "Two accuracies: test and interval": tested(gap, "difference"),
    }


def formula(random: np.random.Generator, effect: float) -> Outcomes:
    """A prediction with `|`, whose comparisons are tested one by one."""
    sentences = (
        _items(EVEN)
        .merge(pd.DataFrame({"condition": list("abcd")}), how="cross")
        .assign(regions=lambda t: [{}] * len(t))
    )
    surprisal = 30 + 2 * _noise(random, sentences["id"]) + effect * (sentences["condition"] == "a")
    either = contrasts.Prediction(
        "either", (), (), formula=parse("(*;%a%) > (*;%b%) | (*;%c%) > (*;%d%)", {"*": contrasts.WHOLE}, "abcd")
    )
    found = contrasts.effects(
        sentences, pd.DataFrame({"item": sentences.index, "surprisal": surprisal}), [either, *either.parts]
    )
    sizes = _NOTEBOOK.effect_sizes(found.assign(system="model"))
    return {"Formula: any of its tests": (sizes["effect"][1], bool((sizes["p_adjusted"] < 0.05).any()))}


def factors(random: np.random.Generator, effect: float, sizes: list[int]) -> Outcomes:
    """A 2 × 3 design. The effect is in one cell."""
    study, cells = _study({"a": ["1", "2"], "b": ["1", "2", "3"]}, {})
    rows = _items(sizes).merge(cells, how="cross").assign(region="s")
    rows["surprisal"] = _noise(random, rows["frame"].astype(str) + rows["condition"]) + effect * (
        rows["condition"] == "22"
    )
    effects = factorial.factor_effects(study, rows).assign(system="model")
    tests = factorial.factor_tests(study, effects)
    interaction, mean = tests[tests["term"] == "a × b"].iloc[0], _NOTEBOOK.condition_means(rows, []).iloc[4]
    centre = rows.groupby("frame")["surprisal"].mean().mean()
    return {
        "Factors: interaction": tested(interaction, "effect"),
        "Factors: any in the family": (interaction["effect"], bool((tests["p_adjusted"] < 0.05).any())),
        "Factors: Hotelling's test": tested(factorial.factor_tests(study, effects, per="term").iloc[-1], "F"),
        "Factors: within-item interval": excludes(mean, "surprisal", centre),
    }


def between(random: np.random.Generator, effect: float) -> Outcomes:
    """The smaller group of items varies three times as much."""
    study, cells = _study({"a": ["1", "2"]}, {"group": ["x", "y"]})
    rows = _items([1] * 40).assign(group=["x"] * 32 + ["y"] * 8).merge(cells, how="cross").assign(region="s")
    is_small = rows["group"] == "y"
    rows["surprisal"] = _noise(random, rows["id"]) * (1 + 2 * is_small) + effect * (is_small & (rows["a"] == "2"))
    tests = factorial.factor_tests(study, factorial.factor_effects(study, rows).assign(system="model")).set_index(
        "term"
    )
    return {
        "Between items: main effect": tested(tests.loc["group"], "effect"),
        "Between items: interaction": tested(tests.loc["a × group"], "effect"),
    }


def skewed_groups(
    random: np.random.Generator, effect: float, frames: list[range], tail: str = "exponential", spread: float = 1
) -> Outcomes:
    """Two groups of items, with an item in each of their `frames`. The second group's `spread` is a multiple.

    An item's level and its effect of the factor within items both have a long `tail`, and so do those of its frame.
    """
    study, cells = _study({"a": ["1", "2"]}, {"group": ["x", "y"]})
    items = pd.DataFrame({"frame": [*frames[0], *frames[1]], "group": ["x"] * len(frames[0]) + ["y"] * len(frames[1])})
    is_second = items["group"] == "y"
    distribution = {"exponential": scipy.stats.expon(), "log-normal": scipy.stats.lognorm(1)}[tail]

    def draw(count: int) -> np.ndarray:
        return (distribution.rvs(count, random) - distribution.mean()) / distribution.std()

    for name in ("level", "difference"):
        values = draw(len(items))
        if not items["frame"].is_unique:
            values = (values + draw(items["frame"].max() + 1)[items["frame"]]) / np.sqrt(2)
        items[name] = np.where(is_second, effect + spread * values, values)
    items["difference"] += effect / 2
    rows = items.reset_index(names="id").merge(cells, how="cross").assign(region="s")
    rows["surprisal"] = rows["level"] + rows["difference"] * np.where(rows["a"] == "2", 0.5, -0.5)
    tests = factorial.factor_tests(study, factorial.factor_effects(study, rows).assign(system="model")).set_index(
        "term"
    )
    return {
        "Between items: main effect": tested(tests.loc["group"], "effect"),
        "Between items: interaction": tested(tests.loc["a × group"], "effect"),
        "Between items: the factor within them": tested(tests.loc["a"], "effect"),
    }


def correlations(
    random: np.random.Generator, effect: float, sizes: list[int], lengths: tuple[int, int] | None = None
) -> Outcomes:
    """Two measures against mean ratings. With a range of `lengths`, all three vary less in longer sentences."""
    rows = _items(sizes)
    rows = rows.assign(value=_noise(random, rows["frame"]), other=_noise(random, rows["frame"]))
    rows["rating"] = _noise(random, rows["frame"]) + effect * rows["value"]
    if lengths:
        words = random.integers(*lengths, len(rows), endpoint=True)
        rows[["value", "other", "rating"]] /= np.sqrt(words)[:, None]
    gap = stats.correlation(rows, "value", "rating", cluster="frame", minus="other")
    return {
        "Correlation": tested(stats.correlation(rows, "value", "rating", cluster="frame").iloc[0], "r"),
        "Two correlations": tested(gap.iloc[0], "difference"),
    }


def ratings(random: np.random.Generator, effect: float, frames: int) -> Outcomes:
    """24 people each rate one condition of every item, from 1 to 7. People and items differ in their slopes."""
    study, cells = _study(_CROSSED, {})
    sentences = _items([1] * frames).merge(cells.reset_index(names="list"), how="cross").reset_index(names="sentence")
    sentences = sentences.join(_NOTEBOOK.contrast_codes(study.factors, sentences)[0]).assign(
        score=_noise(random, sentences["id"])
    )
    rows = sentences.merge(pd.DataFrame({"participant": range(24)}), how="cross").rename(columns={"frame": "item"})
    rows = rows[(rows["item"] + rows["participant"]) % 4 == rows["list"]]

    def varying(group: str, sd: float) -> np.ndarray:
        return random.normal(0, sd, rows[group].max() + 1)[rows[group]]

    outcomes = {}
    for output, predictors in {
        "Ratings: mixed contrast": ["x1", "x2", "x3"],
        "Ratings: mixed slope": ["score"],
    }.items():
        slope = effect + varying("participant", 0.3) + varying("item", 0.3)
        level = 4 + varying("participant", 0.6) + varying("item", 0.5) + varying("sentence", 0.3)
        rating = (level + slope * rows[predictors[0]] + random.normal(size=len(rows))).round().clip(1, 7)
        fit = stats.crossed(rows.assign(rating=rating), "rating", predictors, others=["sentence"])
        outcomes[output] = tested(fit.iloc[0], "b")
    return outcomes


CASES = [
    Case("24 people, 24 items in 4 conditions", ratings, 0.6, {"frames": 24}, MIXED_SETS),
    Case("24 people, 8 items in 4 conditions", ratings, 1.0, {"frames": 8}, MIXED_SETS),
    Case("24 items", predictions, 1.0, {"sizes": EVEN}),
    Case("two frames of 20 items and eight of 2", predictions, 1.2, {"sizes": UNEVEN}),
    Case("4 frames of 6", predictions, 2.5, {"sizes": [6] * 4}),
    Case("8 frames of 6", predictions, 1.4, {"sizes": [6] * 8}),
    Case("24 items", accuracies, 1.5, {"sizes": EVEN}),
    Case("100 items, 90% right", accuracies, 0.8, {"sizes": [1] * 100, "level": 0.9}),
    Case("32 frames of 6, 90% right", accuracies, 1.2, {"sizes": [6] * 32, "level": 0.9}),
    Case("two frames of 20 items and eight of 2", accuracies, 3.0, {"sizes": UNEVEN}),
    Case("24 items", formula, 1.6),
    Case("24 items", factors, 1.6, {"sizes": EVEN}),
    Case("two frames of 20 items and eight of 2", factors, 2.5, {"sizes": UNEVEN}),
    Case("32 and 8 items", between, 6.0),
    Case("skewed groups of 24 and 6", skewed_groups, 1.5, {"frames": _APART}, 2000),
    Case("log-normal groups of 24 and 6", skewed_groups, 1.5, {"frames": _APART, "tail": "log-normal"}, 2000),
    Case("skewed groups; the 6 vary twice as much", skewed_groups, 3.0, {"frames": _APART, "spread": 2}, 2000),
    Case("skewed groups; the 6 share frames with the 24", skewed_groups, 1.5, {"frames": [range(24), range(6)]}, 2000),
    Case("skewed groups of 12 that share all frames", skewed_groups, 1.2, {"frames": [range(12), range(12)]}, 2000),
    Case("60 sentences", correlations, 0.7, {"sizes": [1] * 60}),
    Case("60 sentences; longer ones vary less", correlations, 0.7, {"sizes": [1] * 60, "lengths": (3, 25)}, 2000),
    Case("24 items in 4 conditions", correlations, 0.7, {"sizes": [4] * 24}),
    Case("two frames of 20 items and eight of 2", correlations, 1.2, {"sizes": UNEVEN}),
]
