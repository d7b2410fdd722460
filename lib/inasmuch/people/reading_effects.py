"""Does a predictor explain word-by-word measurements? The held-out gain, and the slopes.

`words` and `trials` are the `words` and `observations` of `reading.load`. Predictors are indexed like `words`.
"""

import numpy as np
import pandas as pd
import scipy.stats

from inasmuch import stats
from inasmuch.errors import InputError

FOLDS = 10
_MILLISECONDS = 30  # no typical time in milliseconds is shorter, and no typical count or amplitude is larger


def is_skip(values: pd.Series, zeros: str = "") -> pd.Series:
    """Which of a response's `values` say that a word was not read. `zeros` is "skip", "keep" or empty for either.

    Only a duration has skips: there, 0 is one. A response with negative values, such as an amplitude, keeps them all,
    and so does a yes-or-no measure.
    """
    if zeros not in ("", "skip", "keep"):
        raise InputError(f"zeros is {zeros!r}. Use 'skip' or 'keep', or leave it empty.")
    none = pd.Series(False, values.index)
    negative = (values < 0).mean()
    has_stray_negatives = 0 < negative < 0.01 and values.median() > 5 * _MILLISECONDS  # as a faulty clock leaves
    if zeros == "keep" or values.isin([0, 1]).all() or (negative > 0 and not has_stray_negatives):
        return none
    is_unclear = has_stray_negatives or ((values == 0).any() and values[values != 0].median() < _MILLISECONDS)
    if is_unclear and not zeros:
        raise InputError(
            f"{values.name} has values of 0 or less, and may or may not be a duration. For a duration, set `zeros` to "
            "'skip', which leaves them out. If they are real values, as in a count or an amplitude, set it to 'keep'."
        )
    return values <= 0


def word_means(trials: pd.DataFrame) -> pd.Series:
    """One response's mean by word. Each participant's own mean is taken off first, so slow readers slow no word."""
    levelled = trials["value"] - trials.groupby("participant")["value"].transform("mean") + trials["value"].mean()
    return levelled.groupby(trials["word_id"]).mean()


def spilled(predictors: pd.DataFrame, words: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each column for the word and, as `NAME_prev1` and so on, for the `count` words before it in its text."""
    if not 0 <= count <= 10:
        raise InputError(f"spillover is {count}. Give a number of words from 0 to 10.")
    runs = predictors.reindex(words.index).groupby([words["text"], words["after_gap"].cumsum()])
    return pd.concat([runs.shift(back).add_suffix(f"_prev{back}" if back else "") for back in range(count + 1)], axis=1)


def units(words: pd.DataFrame) -> pd.Series:
    """What is held out whole, and counts as one observation: an item, or a stretch of a long one.

    An item with over a fifth of the words would decide the result alone, so it is cut into stretches of about a tenth.
    """
    items = words.groupby("item")["position"]
    share = items.transform("size") / len(words)
    pieces = np.where(share > 0.2, np.round(share * FOLDS), 1)
    stretch = np.ceil(items.rank(pct=True) * pieces).astype(int).astype(str)
    return words["item"].where(pieces == 1, words["item"] + ", stretch " + stretch).rename("unit")


def long_items(words: pd.DataFrame) -> pd.DataFrame:
    """A predictor for each item that `units` cuts up, or its one level would count as evidence in every stretch."""
    cut = pd.Series(pd.factorize(words["item"])[0] + 1, words.index).where(units(words) != words["item"])
    return pd.get_dummies(cut.astype("Int64"), "long_item", dtype=float)


def log_likelihoods(y: pd.Series, predictors: pd.DataFrame, unit: pd.Series | None = None) -> pd.Series:
    """Each word's log-likelihood under a linear regression: one fitted without its fold, if `unit` is given.

    Units are dealt to ten folds in turn. A position beyond those that were fitted counts as the last of them.
    """
    x = predictors.loc[y.index].assign(intercept=1.0).astype(float)
    folds = pd.factorize(unit[y.index])[0] % FOLDS if unit is not None else np.zeros(len(y))
    found = pd.Series(np.nan, y.index)
    for held in (folds == fold for fold in np.unique(folds)):
        seen = held if unit is None else ~held
        b, _, rank, _ = np.linalg.lstsq(x[seen], y[seen])
        spread = np.sqrt(np.sum((y[seen] - x[seen] @ b) ** 2) / (seen.sum() - (0 if unit is None else rank)))
        tested = x[held].clip(upper=x[seen].max().where(x.columns == "position", np.inf), axis=1)
        found[held] = scipy.stats.norm.logpdf(y[held], tested @ b, spread)
    return found


def word_gains(y: pd.Series, baseline: pd.DataFrame, added: pd.DataFrame, unit: pd.Series) -> pd.DataFrame:
    """Each word's `unit`, and its `gain` from the `added` predictors: held out, and also `in_sample`."""
    full = baseline.join(added)
    gains = {
        name: log_likelihoods(y, full, folds) - log_likelihoods(y, baseline, folds)
        for name, folds in {"gain": unit, "in_sample": None}.items()
    }
    return pd.DataFrame({"unit": unit[y.index], **gains})


def mean_gains(by_word: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The mean `gain` of `word_gains` in each group `by`, with its test, its `total` and the `in_sample` total.

    A useless predictor has a gain a little below 0, since it adds noise. So `p` asks only whether the gain is above 0.
    """
    tests = stats.mean_effect(by_word, by, "unit", of="gain", by_rows=True).rename(columns={"effect": "gain"})
    tests["p"] = (tests["p"] / 2).where(tests["gain"] > 0, 1 - tests["p"] / 2)
    totals = by_word.groupby(by, as_index=False).agg(total=("gain", "sum"), in_sample=("in_sample", "sum"))
    return tests.assign(p_adjusted=stats.adjust(tests["p"])).merge(totals)


def partial_residuals(words: pd.DataFrame, tested: list[str], controls: list[str]) -> pd.DataFrame:
    """A row for each `term` of `tested` and each row of a `model_frame`.

    It has the `surprisal`, its `bin` among ten, the fitted `line`, and the `effect`: the response once every other
    term is taken out.
    """
    b = stats.regression(words, "value", [*controls, *tested], "item").set_index("term")["b"].dropna()
    residuals = words["value"] - words.assign(intercept=1.0)[b.index] @ b
    parts = []
    for term in b.index.intersection(tested):
        line, bins = b[term] * (words[term] - words[term].mean()), pd.qcut(words[term].rank(method="first"), 10, False)
        part = {"term": term, "bin": bins, "surprisal": words[term], "line": line, "effect": residuals + line}
        parts.append(words[["item"]].assign(**part))
    return pd.concat(parts, ignore_index=True)


def model_frame(trials: pd.DataFrame, words: pd.DataFrame, predictors: pd.DataFrame) -> pd.DataFrame:
    """A row per measurement of `words`, with its predictors and what groups it.

    `item` is the unit, `word_id` the word in its text, `token` that word across its item's conditions, and `form` its
    spelling anywhere. A column of `trials` stands for the predictor of its name, since it may vary by trial.
    """
    form = words["word"].str.casefold().str.replace(r"^\W+|\W+$", "", regex=True)
    occurrence = form.groupby([words["text"], form]).cumcount()
    groups = {"token": form.groupby([words["item"], form, occurrence]).ngroup(), "form": pd.factorize(form)[0]}
    described = words[["text", "word"]].assign(item=units(words), **groups)
    rows = trials.join(described, on="word_id", how="inner")
    return rows.join(predictors.drop(columns=trials.columns, errors="ignore"), on="word_id").dropna()


def slopes(frame: pd.DataFrame, tested: list[str], controls: list[str]) -> pd.DataFrame:
    """The slopes of `tested` in a `model_frame`: from a crossed mixed model, or with no participants a regression."""
    if frame["participant"].nunique() > 1:
        fit = stats.crossed(frame, "value", tested, controls, others=["token", "word_id", "form"])
    else:
        fit = stats.regression(frame, "value", [*controls, *tested], "item")
    fit = fit[fit["term"].isin(tested)].reset_index(drop=True)
    fit.insert(fit.columns.get_loc("p") + 1, "p_adjusted", stats.adjust(fit["p"]))
    return fit


def verdicts(gains: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """The rows of `mean_gains`, with the `verdict` that surprisal predicts the response, and its `p_adjusted`.

    One of the `fitted` slopes must be significant, after Holm's correction over the slopes and then over the rows, and
    the held-out gain must be above 0. Nothing here can show that there is no effect, so the rest is "inconclusive".
    """
    pair = ["response", "system"]
    least = gains[pair].join(fitted.groupby(pair)["p_adjusted"].min(), on=pair)["p_adjusted"]
    judged = gains.assign(p_adjusted=stats.adjust(least))
    return judged.assign(verdict=stats.verdicts(judged, "gain").replace(stats.DID_NOT_HOLD, stats.INCONCLUSIVE))
