"""Each item of each prediction as a choice between two sides, which is the form that a report can show.

An effect is a sum of log-probabilities with weights of 1 and -1. So the sentences with a weight of 1 are one side, and
the prediction holds where that side is the less surprising. For (a - b) - (c - d), the sides are a + d and b + c.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from inasmuch import prose
from inasmuch.contrasts._effects import Unigram, effects, terms, token_values
from inasmuch.contrasts._predictions import CONTEXT, Prediction
from inasmuch.errors import InputError

_OPPOSITE, _TIE = "the opposite", "a tie"
_BETWEEN = " + "  # the sentences of one side
_TOKENS = ["id", "token", "start", "end", "surprisal"]


def examples(
    sentences: pd.DataFrame, tokens: pd.DataFrame, predictions: Iterable[Prediction], unigram: Unigram | None = None
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The three tables that `Results.examples` and `plots.explain` take, for one model's `tokens`.

    `sentences`, `predictions` and `unigram` are as for `effects`. The first table has a row for each `item` and
    prediction: an `id` for the two together, `figure`, `comparison`, the compared `text`, the prediction's name as
    `label`, what the model `predicted`, `hit`, `effect`, and the effect's size as `margin`. The second has the two
    sides of each comparison as options, and the third the tokens that count toward their scores.

    A difference of differences, (a - b) - (c - d), sets a + d against b + c. A formula with `&` or `|` is shown by the
    comparison that decides it for that item. For SLOR, each token's unigram surprisal is taken off.

    >>> study = studies.load("agreement")
    >>> sentences = factorial.load(study, limit=1)
    >>> tokens = factorial.score(sentences, Scorer("distilbert/distilgpt2"))
    >>> items, scored, counted = examples(sentences, tokens, study.predictions[:1])
    >>> scored[["option", "answer"]].to_numpy().tolist()
    [['plain_right', 'agreement'], ['plain_wrong', 'the opposite']]
    """
    predictions = list(predictions)
    names = [prediction.name for prediction in predictions]
    items: list[pd.DataFrame] = []
    options: list[pd.DataFrame] = []
    counted: list[pd.DataFrame] = []
    for number, prediction in enumerate(predictions, 1):
        label = prediction.name if len(set(names)) == len(names) else f"{prediction.figure}: {prediction.name}"
        rows = prediction.rows(sentences, prediction.conditions)
        for comparison, judged in _deciding(rows, tokens, prediction, unigram):
            own = rows[rows["id"].isin(judged.index)]
            favoured, favoured_tokens = _side(own, tokens, comparison, 1, unigram)
            other, other_tokens = _side(own, tokens, comparison, -1, unigram)
            # This makes the scores agree with the effect exactly, also for a tie or a formula with a number in it.
            other["score"] = favoured["score"] + judged["effect"].mask(judged["tie"], 0)

            ids = judged.index.to_series()
            if len(predictions) > 1:
                ids = ids + f", prediction {number}"
            for side, side_tokens, answer in ((favoured, favoured_tokens, label), (other, other_tokens, _OPPOSITE)):
                numbers = pd.Series(np.arange(len(side)) + sum(map(len, options)), side.index)
                options.append(side.assign(id=ids, answer=answer).set_axis(numbers))
                counted.append(side_tokens.assign(item=side_tokens["id"].map(numbers)))
            text = favoured["continuation"] + " vs. " + other["continuation"]
            items.append(judged.assign(item=judged.index, id=ids, text=text, label=label))
    if not items:
        raise InputError("No prediction is about any of these items, so there are no examples.")

    table = pd.concat(items, ignore_index=True)
    table["predicted"] = table["label"].where(table["hit"] == 1, _OPPOSITE).mask(table["tie"], _TIE)
    table["margin"] = table["effect"].abs()
    return (
        table[["id", "item", "figure", "comparison", "text", "label", "predicted", "hit", "effect", "margin"]],
        pd.concat(options).assign(context="")[["id", "option", "answer", "context", "continuation", "score"]],
        pd.concat(counted, ignore_index=True)[["item", *_TOKENS[1:]]],
    )


def _deciding(
    sentences: pd.DataFrame, tokens: pd.DataFrame, prediction: Prediction, unigram: Unigram | None
) -> Iterator[tuple[Prediction, pd.DataFrame]]:
    """Each of the prediction's comparisons, with the effects of the items that it decides, indexed by their ids."""
    left = effects(sentences, tokens, [prediction], unigram).set_index("id")
    for part in prediction.parts:
        own = effects(sentences, tokens, [part], unigram).set_index("id")["effect"]
        decides = np.isclose(own[left.index], left["effect"], rtol=0, atol=1e-9)
        if decides.any():
            yield part, left[decides]
        left = left[~decides]
    if len(left):
        yield prediction, left


def _side(
    sentences: pd.DataFrame, tokens: pd.DataFrame, comparison: Prediction, sign: int, unigram: Unigram | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One side of a comparison. Returns its `option`, `continuation` and `score` by item, and its tokens."""
    regions: dict[str, list[str]] = {}
    for (region, condition), _, weight in terms(comparison):
        if weight == sign or np.isnan(weight):  # an equality has no sides, so each shows all its sentences
            regions.setdefault(condition, []).append(region)
    is_equality = not comparison.is_difference

    side = pd.DataFrame({"continuation": "", "score": 0.0}, sentences["id"].unique())
    parts = []
    for number, (condition, compared) in enumerate(regions.items()):
        rows = sentences[sentences["condition"] == condition]
        side["continuation"] += _BETWEEN if number else ""
        side["continuation"] += _contexts(rows).set_axis(rows["id"])
        offsets = side["continuation"].str.len()
        side["continuation"] += rows["text"].set_axis(rows["id"])
        for region in () if is_equality else compared:
            found = token_values(rows, tokens, replace(comparison, region=region), unigram)
            found = found.assign(id=found["item"].map(rows["id"]), surprisal=-found["value"])
            found[["start", "end"]] = found[["start", "end"]].add(found["id"].map(offsets), axis="index")
            by_item = found.groupby("id")["surprisal"]
            score = by_item.sum() if comparison.measure == "sum" else by_item.mean()
            side["score"] += score.reindex(side.index, fill_value=0)
            parts.append(found[_TOKENS])
    if is_equality:
        side["option"] = "equal" if sign > 0 else "unequal"
    else:
        side["option"] = _BETWEEN.join(regions) or "the formula's number"
    counted = pd.concat(parts) if parts else tokens.head(0).assign(id="")[_TOKENS]
    return side, counted.sort_values("start", kind="stable")


def _contexts(sentences: pd.DataFrame) -> pd.Series:
    """Each sentence's context, with the space that follows it."""
    contexts = sentences.get(CONTEXT, [""] * len(sentences))
    pairs = zip(contexts, sentences["text"], strict=True)
    return pd.Series([context + prose.between(context, text) for context, text in pairs], dtype=object)
