"""The analyses of `reading_times`. Times vary by 60 ms between readers, 30 between words and 80 between trials."""

import numpy as np
import pandas as pd

from calibration import MIXED_SETS, Case, Outcomes, excludes, tested
from calibration.cells import steps
from inasmuch import stats
from inasmuch.people import reading

notebook = steps("reading_times")
READERS = 20
_KEYS = {"response": "time", "system": "model"}
EVEN, UNEVEN, STORY = [8] * 30, [400, 30, 30, 30, 30], [300] + [8] * 20


def _words(random: np.random.Generator, lengths: list[int], conditions: int) -> pd.DataFrame:
    """An item's conditions differ in their middle word. Texts differ in speed, and in how surprising they are."""
    item = np.repeat(np.arange(len(lengths)), lengths)
    words = pd.DataFrame({"item": item.astype(str), "word": [f"w{n}" for n in range(len(item))], "after_gap": False})
    words["position"] = words.groupby("item").cumcount() + 1
    words["length"] = random.poisson(4, len(item)) + 1
    for name in ("surprisal", "other"):
        words[name] = random.gamma(2, 1.5, len(item)) + 0.4 * words["length"] + random.random(len(lengths))[item]
    words["time"] = (
        300 + 3 * words["length"] + random.normal(0, 30, len(item)) + random.normal(0, 10, len(lengths))[item]
    )
    words = pd.concat(
        [words.assign(text=words["item"] + f", {n}", list=n) for n in range(conditions)], ignore_index=True
    )
    changed = (words["list"] > 0) & (words["position"] == 4)
    words.loc[changed, "word"] += words["text"]
    words.loc[changed, "surprisal"] = random.gamma(2, 1.5, changed.sum()) + 2
    words.loc[changed, "time"] = random.normal(315, 30, changed.sum())
    return words.rename_axis("word_id")


def _trials(random: np.random.Generator, words: pd.DataFrame, effect: float, slopes: float) -> pd.DataFrame:
    """Each reader sees one condition of each item, and has a slope of their own."""
    rows = words.reset_index().merge(pd.DataFrame({"participant": range(READERS)}), how="cross")
    rows = rows[(rows["item"].astype(int) + rows["participant"]) % (rows["list"].max() + 1) == rows["list"]]
    level, slope = (random.normal(0, sd, READERS)[rows["participant"]] for sd in (60, slopes))
    value = rows["time"] + level + (effect + slope) * rows["surprisal"] + random.normal(0, 80, len(rows))
    return rows[["word_id", "participant"]].assign(value=value)


def _prepared(words: pd.DataFrame, spillover: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The words that have every predictor, the baseline, and the columns of surprisal."""
    added = reading.spilled(words[["surprisal"]], words, spillover).dropna()
    complete, lengths = words.loc[added.index], reading.spilled(words[["length"]], words, spillover)
    return complete, notebook.baseline_of(words[["position"]].join(lengths), complete), added


def word_means(random: np.random.Generator, effect: float, lengths: list[int], conditions: int = 1) -> Outcomes:
    """A file with one value for each word. The other model is as useless as the first is under the null."""
    words = _words(random, lengths, conditions)
    complete, floor, added = _prepared(words, 2)
    y = notebook.word_means(_trials(random, words, effect, 0))[complete.index]
    by_word = notebook.word_gains(y, floor, added, notebook.units_of(complete))
    gains = notebook.mean_gains(by_word.assign(**_KEYS), list(_KEYS))
    rival = notebook.word_gains(y, floor, reading.spilled(words[["other"]], words, 2), by_word["unit"])
    gap = stats.mean_effect(by_word.assign(effect=by_word["gain"] - rival["gain"]), cluster="unit", by_rows=True)
    frame = notebook.model_frame(y.reset_index(name="value").assign(participant=""), complete, floor.join(added))
    partials = notebook.partial_residuals(frame, list(added), list(floor)).query("term == 'surprisal' and bin == 9")
    shape = stats.mean_effect(partials, cluster="item", by_rows=True)
    fit = notebook.slopes_in(frame, list(added), list(floor)).assign(**_KEYS)
    return {
        "Reading: verdict": (fit["b"][0], notebook.verdicts_on(gains, fit)[0] == stats.HELD),
        "Reading: gain": (max(0, gains["gain"][0]), gains["p"][0] < 0.05),
        "Reading: difference of gains": tested(gap.iloc[0], "effect"),
        "Reading: slope on word means": tested(fit.iloc[0], "b"),
        "Reading: shape, top bin": excludes(shape.iloc[0], "effect", 0),
    }


def readers(
    random: np.random.Generator, effect: float, lengths: list[int], conditions: int = 1, slopes: float = 0
) -> Outcomes:
    """A file with a row for each reader and word."""
    words = _words(random, lengths, conditions)
    complete, floor, added = _prepared(words, 0)
    trials = _trials(random, words, effect, slopes)
    fit = notebook.slopes_in(notebook.model_frame(trials, complete, floor.join(added)), list(added), list(floor))
    by_word = notebook.word_gains(notebook.word_means(trials), floor, added, notebook.units_of(complete))
    gains = notebook.mean_gains(by_word.assign(**_KEYS), list(_KEYS))
    verdict = notebook.verdicts_on(gains, fit.assign(**_KEYS))[0]
    return {
        "Reading: mixed slope": tested(fit.iloc[0], "b"),
        "Reading: verdict with readers": (fit["b"][0], verdict == stats.HELD),
    }


CASES = [
    Case("30 sentences; readers' slopes vary by 3 ms a nat", readers, 5, {"lengths": EVEN, "slopes": 3}, MIXED_SETS),
    Case("a text of 400 words and four of 30", readers, 4, {"lengths": UNEVEN}, MIXED_SETS),
    Case("24 items in 4 conditions", readers, 5, {"lengths": [8] * 24, "conditions": 4}, MIXED_SETS),
    Case("30 sentences", word_means, 8, {"lengths": EVEN}),
    Case("a text of 400 words and four of 30", word_means, 6, {"lengths": UNEVEN}),
    Case("a story and 20 sentences", word_means, 6, {"lengths": STORY}),
    Case("24 items in 4 conditions", word_means, 8, {"lengths": [8] * 24, "conditions": 4}),
]
