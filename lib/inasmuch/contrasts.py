"""Judge predictions, held as data, on items x conditions.

`sentences` has a row per item and condition, indexed like the token table's `item`, with the columns `id`, `frame`,
`condition`, `text` and `regions` (a dict of name to character span). All values are log-probabilities in nats, so
higher means more expected.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from inasmuch import stats
from inasmuch.errors import InputError, some

MEASURES = ("sum", "mean", "slor")
SENTENCE = "sentence"
TIE = 1e-6  # effects smaller than this are ties
Unigram = Callable[[pd.Series, pd.DataFrame], pd.Series]  # texts, token table -> each token's unigram surprisal


@dataclass(frozen=True)
class Prediction:
    """`higher` should score above `lower`. Each is one condition, or two for the first minus the second.

    `measure` is the `sum` of log-probabilities over `region`, their `mean`, or `slor`: the mean of each token's
    log-probability minus its unigram log-probability. `skip_first` leaves the sentence's first token out. `where` keeps
    the items with one of the given values in each column. `pair` names the two sentences of a forced choice.
    """

    name: str
    higher: tuple[str, ...]
    lower: tuple[str, ...]
    figure: str = ""
    measure: str = "sum"
    region: str = SENTENCE
    skip_first: bool = False
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    pair: tuple[str, ...] = ()

    def rows(self, sentences: pd.DataFrame, conditions: Iterable[str]) -> pd.DataFrame:
        """The sentences in these conditions of the items that the prediction is about. Each item must have them all."""
        for column, values in self.where.items():
            if column not in sentences:
                raise InputError(f"The prediction {self.name!r} selects by `{column}`. Add that column to the items.")
            sentences = sentences[sentences[column].isin(values)]
        wanted = list(dict.fromkeys(conditions))
        counts = (
            sentences.groupby(["id", "condition"]).size().unstack(fill_value=0).reindex(columns=wanted, fill_value=0)
        )
        for condition in wanted:
            if (wrong := counts[condition][counts[condition] != 1]).size:
                raise InputError(
                    f"Item {some(wrong.index)}: the condition {condition!r} appears {wrong.iloc[0]} times, and "
                    f"{self.name!r} needs it exactly once. Add or remove a row."
                )
        return sentences[sentences["condition"].isin(wanted)]


def describe(predictions: Iterable[Prediction]) -> pd.DataFrame:
    """The predictions as a table."""
    rows = [(p.figure, p.name, " - ".join(p.higher), " - ".join(p.lower), p.measure, p.region) for p in predictions]
    return pd.DataFrame(rows, columns=["figure", "comparison", "higher", "lower", "measure", "region"])


def measure(
    sentences: pd.DataFrame, tokens: pd.DataFrame, prediction: Prediction, unigram: Unigram | None = None
) -> pd.Series:
    """The prediction's measure for each sentence. A token is in the region in which it ends."""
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
    if prediction.region != SENTENCE:
        spans = [regions.get(prediction.region, (0, 0)) for regions in sentences["regions"]]
        start, end = pd.DataFrame(spans, sentences.index, [0, 1]).loc[tokens["item"]].to_numpy().T
        values = values.where((tokens["end"] > start) & (tokens["end"] <= end))
    groups = values.groupby(tokens["item"])
    result = (groups.sum(min_count=1) if prediction.measure == "sum" else groups.mean()).reindex(sentences.index)
    if (empty := sentences[result.isna()]).size:
        raise InputError(
            f"Item {some(empty['id'].unique())}: no scored token ends in the region {prediction.region!r} of the "
            f"condition {empty['condition'].iloc[0]!r}. Fill the region in, or choose another."
        )
    return result


def long_form(
    sentences: pd.DataFrame, tokens: pd.DataFrame, predictions: Iterable[Prediction], unigram: Unigram | None = None
) -> pd.DataFrame:
    """A row per prediction, item and condition, as lme4 takes it.

    Columns: `figure`, `comparison`, `measure`, `region`, `id`, `frame`, `condition`, `side` (higher or lower), `weight`
    (the contrast code, 1 or -1) and `value`.
    """
    parts = []
    for p in predictions:
        rows = p.rows(sentences, [*p.higher, *p.lower])
        values = rows[["id", "frame", "condition"]].assign(
            value=measure(rows, tokens, p, unigram) if len(rows) else np.nan
        )
        for side, sign, conditions in (("higher", 1, p.higher), ("lower", -1, p.lower)):
            for condition, weight in zip(conditions, (sign, -sign), strict=False):
                labels = {"figure": p.figure, "comparison": p.name, "measure": p.measure, "region": p.region}
                parts.append(values[values["condition"] == condition].assign(**labels, side=side, weight=weight))
    columns = ["figure", "comparison", "measure", "region", "id", "frame", "condition", "side", "weight", "value"]
    return pd.concat(parts, ignore_index=True)[columns]


def effects(
    sentences: pd.DataFrame, tokens: pd.DataFrame, predictions: Iterable[Prediction], unigram: Unigram | None = None
) -> pd.DataFrame:
    """A row per prediction and item: `figure`, `comparison`, `id`, `frame`, `effect`, `hit` and `tie`.

    The effect is higher minus lower. A tie is not a hit.
    """
    long = long_form(sentences, tokens, predictions, unigram)
    weighted = long.assign(effect=long["weight"] * long["value"])
    table = weighted.groupby(["figure", "comparison", "id", "frame"], sort=False, as_index=False)["effect"].sum()
    return table.assign(hit=(table["effect"] >= TIE).astype(int), tie=table["effect"].abs() < TIE)


def accuracy(effects: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Accuracy per figure, comparison and `by`, with an interval clustered by frame, `frames` and `ties`."""
    keys = ["figure", "comparison", *by]
    counts = stats.by_group(effects, keys, lambda g: {"frames": g["frame"].nunique(), "ties": int(g["tie"].sum())})
    return stats.accuracy(effects, keys, cluster="frame").merge(counts, on=keys)
