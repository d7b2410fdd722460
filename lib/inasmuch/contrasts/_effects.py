"""From a token table to each item's effect, and to accuracies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from inasmuch import stats
from inasmuch.contrasts._predictions import SENTENCE, WHOLE, Prediction
from inasmuch.contrasts.formulas import Cell, Comparison
from inasmuch.errors import InputError, some

MEASURES = ("sum", "mean", "slor")
TIE = 1e-6  # effects smaller than this are ties
Unigram = Callable[[pd.Series, pd.DataFrame], pd.Series]  # texts, token table -> each token's unigram surprisal
_ITEM = ["figure", "comparison", "id", "frame"]
_LONG = ["figure", "comparison", "measure", "region", "id", "frame", "condition", "side", "weight", "value"]


def token_values(
    sentences: pd.DataFrame, tokens: pd.DataFrame, prediction: Prediction, unigram: Unigram | None = None
) -> pd.DataFrame:
    """The tokens that count toward the prediction's measure, each with its `value`.

    That is its log-probability, less its unigram log-probability for SLOR. A token is in the region in which it ends.
    """
    if prediction.measure not in MEASURES:
        raise InputError(f"The measure of {prediction.name!r} is {prediction.measure!r}. Use {', '.join(MEASURES)}.")
    tokens = tokens[tokens["item"].isin(sentences.index)]
    values = -tokens["surprisal"]
    if prediction.measure == "slor":
        if unigram is None:
            raise InputError(f"The prediction {prediction.name!r} uses SLOR. Pass a unigram model.")
        values = values + unigram(sentences["text"], tokens)
    if prediction.skip_first:
        values = values.where(tokens["item"].duplicated())
    spans = _spans(sentences, prediction.region)
    if spans is not None:
        start, end = spans.loc[tokens["item"]].to_numpy().T
        values = values.where((tokens["end"] > start) & (tokens["end"] <= end))
    return tokens.assign(value=values).dropna(subset="value")


def _spans(sentences: pd.DataFrame, region: str) -> pd.DataFrame | None:
    """The region's `start` and `end` in each sentence, or None if it stands for the whole text."""
    if region in (SENTENCE, WHOLE) and not any(region in regions for regions in sentences.get("regions", [])):
        return None
    spans = [regions.get(region, (0, 0)) for regions in sentences["regions"]]
    return pd.DataFrame(spans, sentences.index, ["start", "end"])


def measure(
    sentences: pd.DataFrame, tokens: pd.DataFrame, prediction: Prediction, unigram: Unigram | None = None
) -> pd.Series:
    """The prediction's measure for each sentence."""
    values = token_values(sentences, tokens, prediction, unigram).groupby("item")["value"]
    result = values.sum() if prediction.measure == "sum" else values.mean()
    result = result.reindex(sentences.index)
    if prediction.formula and prediction.measure == "sum":
        spans = _spans(sentences, prediction.region)
        if spans is not None:  # as in SyntaxGym, where a gap is an empty region
            result = result.mask(spans["start"] == spans["end"], 0.0)
    unscored = sentences[result.isna()]
    if len(unscored):
        raise InputError(
            f"Item {some(unscored['id'].unique())}: no scored token ends in the region {prediction.region!r} of the "
            f"condition {unscored['condition'].iloc[0]!r}. Fill the region in, or choose another."
        )
    return result


def long_form(
    sentences: pd.DataFrame, tokens: pd.DataFrame, predictions: Iterable[Prediction], unigram: Unigram | None = None
) -> pd.DataFrame:
    """The values that the `predictions` compare, with a row per prediction, item and condition, as lme4 takes them.

    `sentences`, `tokens` and `unigram` are as for `effects`. The columns are `figure`, `comparison`, `measure`,
    `region`, `id`, `frame`, `condition`, `side` (higher or lower), `weight` (1 or -1) and `value`, a log-probability.
    An item's effect is the sum of its weighted values. A formula has a row per region too, and one with several
    comparisons has no side or weight.

    >>> study = studies.load("agreement")
    >>> sentences = factorial.load(study, limit=1)
    >>> tokens = factorial.score(sentences, Scorer("distilbert/distilgpt2"))
    >>> long_form(sentences, tokens, study.predictions[:1])[["condition", "weight"]].to_numpy().tolist()
    [['plain_right', 1], ['plain_wrong', -1]]
    """
    each = [_long_form(sentences, tokens, prediction, unigram) for prediction in predictions]
    return pd.concat(each, ignore_index=True) if each else pd.DataFrame(columns=_LONG)


def _long_form(
    sentences: pd.DataFrame, tokens: pd.DataFrame, prediction: Prediction, unigram: Unigram | None
) -> pd.DataFrame:
    rows = prediction.rows(sentences, prediction.conditions)
    labels = {"figure": prediction.figure, "comparison": prediction.name, "measure": prediction.measure}
    parts = []
    for (region, condition), side, weight in terms(prediction):
        own = rows[rows["condition"] == condition]
        value = measure(own, tokens, replace(prediction, region=region), unigram) if len(own) else np.nan
        part = own[["id", "frame", "condition"]]
        parts.append(part.assign(**labels, region=region, side=side, weight=weight, value=value))
    return pd.concat(parts, ignore_index=True)[_LONG]


def terms(prediction: Prediction) -> list[tuple[Cell, str, float]]:
    """Each region and condition that the prediction compares, with its side and its weight in the effect."""
    terms: list[tuple[Cell, str, float]] = []
    if not prediction.formula:
        if not prediction.higher or not prediction.lower:
            raise InputError(f"The prediction {prediction.name!r} needs a condition in `higher` and one in `lower`.")
        for side, sign, (first, *subtracted) in (("higher", 1, prediction.higher), ("lower", -1, prediction.lower)):
            terms.append(((prediction.region, first), side, sign))
            terms += [((prediction.region, condition), side, -sign) for condition in subtracted]
    elif isinstance(root := prediction.formula.root, Comparison) and not root.equal:
        terms += [(cell, "higher", sign) for cell, sign in root.smaller.terms]  # less surprisal is more probability
        terms += [(cell, "lower", -sign) for cell, sign in root.larger.terms]
    else:
        terms += [(cell, "", np.nan) for cell in prediction.cells]
    return terms


def effects(
    sentences: pd.DataFrame, tokens: pd.DataFrame, predictions: Iterable[Prediction], unigram: Unigram | None = None
) -> pd.DataFrame:
    """How each item of the `sentences` bears out each of the `predictions`, given their table of `tokens`.

    Returns `figure`, `comparison`, `id`, `frame`, `effect` (higher minus lower), `hit` and `tie` (no hit). For a
    formula, the effect is the margin by which it holds; if that cannot be tested against 0, the column `margin` says
    so. SLOR needs a `unigram` model, from `unigram.choose`.

    A study's `predictions` have the fields of its file, such as `name`, `higher` and `region`, and
    `dataclasses.replace` makes a changed copy of one. Each also has its accuracy by `chance`, the regions and
    conditions that it compares as `cells`, and the comparisons that its formula joins as `parts`.

    >>> study = studies.load("agreement")
    >>> sentences = factorial.load(study, limit=2)
    >>> found = effects(sentences, factorial.score(sentences, Scorer("distilbert/distilgpt2")), study.predictions)
    """
    each = [_effects(prediction, _long_form(sentences, tokens, prediction, unigram)) for prediction in predictions]
    table = pd.concat(each, ignore_index=True) if each else pd.DataFrame(columns=[*_ITEM, "effect", "margin"])
    if not table["margin"].any():
        table = table.drop(columns="margin")
    return table.assign(hit=(table["effect"] >= TIE).astype(int), tie=table["effect"].abs() < TIE)


def _effects(prediction: Prediction, long: pd.DataFrame) -> pd.DataFrame:
    if prediction.formula and len(long):
        cells = long.drop_duplicates(["id", "region", "condition"])
        surprisals = -cells.pivot(index="id", columns=["region", "condition"], values="value")
        effect = prediction.formula.root.margin(surprisals)
    else:
        effect = (long["weight"] * long["value"]).groupby(long["id"]).sum()
    items = long.drop_duplicates("id")[_ITEM]
    return items.assign(effect=items["id"].map(effect).astype(float), margin=not prediction.is_difference)


def accuracy(effects: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The share of hits among the `effects`, per prediction and `by`, with an interval clustered by frame.

    Returns the columns of `stats.accuracy`, and the numbers of `frames` and of `ties`.

    >>> found = pd.DataFrame({"figure": "f", "comparison": "c", "frame": [1, 2], "hit": [1, 0], "tie": False})
    >>> accuracy(found)["accuracy"].tolist()
    [0.5]
    """
    keys = ["figure", "comparison", *([by] if isinstance(by, str) else by)]
    table = stats.accuracy(effects, keys, cluster="frame")
    groups = effects.groupby(keys, sort=False, dropna=False, observed=True)  # in the order of the table's rows
    table["frames"] = groups["frame"].nunique().to_numpy()
    table["ties"] = groups["tie"].sum().to_numpy(int)
    return table
