"""Judge predictions, held as data, on items x conditions.

`sentences` has a row per item and condition, indexed like the token table's `item`, with the columns `id`, `frame`,
`condition`, `text` and `regions` (a dict of name to character span). All values are log-probabilities in nats, so
higher means more expected.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import stats
from inasmuch.contrasts.formulas import Cell, Comparison, Formula
from inasmuch.errors import InputError, some

__all__ = ["accuracy", "effects"]
MEASURES = ("sum", "mean", "slor")
SENTENCE = "sentence"  # the whole text, unless the items have a region of this name
WHOLE = "whole text"
OURS = ("id", "item", "frame", "experiment", "condition", "text", "regions", "in_figures")  # names in `sentences`
CONTEXT = "unscored_context"  # the column of `sentences` that the model reads before the text, if there is one
BY_PARTICIPANT = "ratings_by_participant"  # and that with a list of (participant, rating)
TIE = 1e-6  # effects smaller than this are ties
Unigram = Callable[[pd.Series, pd.DataFrame], pd.Series]  # texts, token table -> each token's unigram surprisal
_ITEM = ["figure", "comparison", "id", "frame"]
_LONG = ["figure", "comparison", "measure", "region", "id", "frame", "condition", "side", "weight", "value"]


@dataclass(frozen=True)
class Prediction:
    """`higher` should score above `lower`. Each is one condition, or several for the first minus the rest.

    `measure` is the `sum` of log-probabilities over `region`, their `mean`, or `slor`: the mean of each token's
    log-probability minus its unigram log-probability. `skip_first` leaves the sentence's first token out. `where` keeps
    the items with one of the given values in each column. `pair` names the two sentences of a forced choice. A
    `formula`, from a study file or a suite, takes the place of `higher`, `lower` and `region`.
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
    formula: Formula | None = None

    @property
    def cells(self) -> list[Cell]:
        """The regions and conditions that it compares, as pairs."""
        return self.formula.cells if self.formula else [(self.region, name) for name in (*self.higher, *self.lower)]

    @property
    def conditions(self) -> list[str]:
        """The conditions that it compares."""
        return list(dict.fromkeys(condition for _, condition in self.cells))

    @property
    def is_difference(self) -> bool:
        """Whether its effect averages 0 when the conditions do not differ. A margin across `&`, `|` or `=` does not."""
        return not self.formula or (isinstance(self.formula.root, Comparison) and not self.formula.root.equal)

    @property
    def chance(self) -> float:
        """The accuracy of random scores: a half, or for a formula the share of random surprisals that satisfy it."""
        return self.formula.chance if self.formula else 0.5

    def rows(self, sentences: pd.DataFrame, conditions: Iterable[str]) -> pd.DataFrame:
        """The sentences in these conditions of the items that the prediction is about. Each item must have them all."""
        for name, values in self.where.items():
            if (column := selected_column(sentences, name)) is None:
                raise InputError(f"The prediction {self.name!r} selects by `{name}`. Add that column to the items.")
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


def selected_column(sentences: pd.DataFrame, name: str) -> str | None:
    """The column that a name in `where` stands for: the user's own before ours, and in any case."""
    wanted = [name] if name == "experiment" else [f"input_{name}", name]
    folded = {str(column).casefold(): column for column in sentences}
    return next(filter(None, (one if one in sentences else folded.get(one.casefold()) for one in wanted)), None)


def describe(predictions: Iterable[Prediction]) -> pd.DataFrame:
    """The predictions as a table. It has the column `formula` if any of them is one."""
    rows = []
    for p in predictions:
        regions = ", ".join(dict.fromkeys(region for region, _ in p.cells))
        sides = " - ".join(p.higher), " - ".join(p.lower)
        rows.append((p.figure, p.name, *sides, p.measure, regions, p.formula.text if p.formula else ""))
    table = pd.DataFrame(rows, columns=["figure", "comparison", "higher", "lower", "measure", "region", "formula"])
    return table if table["formula"].ne("").any() else table.drop(columns="formula")


def parts(predictions: Iterable[Prediction]) -> list[Prediction]:
    """The predictions, with each comparison of a formula that has `&` or `|` added as one of its own."""
    found = []
    for p in predictions:
        found.append(p)
        if p.formula and len(p.formula.parts) > 1:
            found += [replace(p, name=f"{p.name}, part {n}", formula=f) for n, f in enumerate(p.formula.parts, 1)]
    return found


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
    nothing = [False] * len(sentences)
    named = any(prediction.region in regions for regions in sentences.get("regions", []))
    if named or prediction.region not in (SENTENCE, WHOLE):
        spans = [regions.get(prediction.region, (0, 0)) for regions in sentences["regions"]]
        start, end = pd.DataFrame(spans, sentences.index, [0, 1]).loc[tokens["item"]].to_numpy().T
        values = values.where((tokens["end"] > start) & (tokens["end"] <= end))
        if prediction.formula and prediction.measure == "sum":  # as in SyntaxGym, where a gap is an empty region
            nothing = [start == end for start, end in spans]
    groups = values.groupby(tokens["item"])
    result = (groups.sum(min_count=1) if prediction.measure == "sum" else groups.mean()).reindex(sentences.index)
    result = result.mask(np.array(nothing, bool), 0.0)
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
    (the contrast code, 1 or -1) and `value`. A formula has a row per region too, and one with several comparisons has
    no side or weight.
    """
    each = [_long_form(sentences, tokens, prediction, unigram) for prediction in predictions]
    return pd.concat(each, ignore_index=True) if each else pd.DataFrame(columns=_LONG)


def _long_form(sentences: pd.DataFrame, tokens: pd.DataFrame, p: Prediction, unigram: Unigram | None) -> pd.DataFrame:
    rows, parts = p.rows(sentences, p.conditions), []
    for (region, condition), side, weight in terms(p):
        own = rows[rows["condition"] == condition]
        value = measure(own, tokens, replace(p, region=region), unigram) if len(own) else np.nan
        labels = {"figure": p.figure, "comparison": p.name, "measure": p.measure, "region": region}
        parts.append(own[["id", "frame", "condition"]].assign(**labels, side=side, weight=weight, value=value))
    return pd.concat(parts, ignore_index=True)[_LONG]


def terms(p: Prediction) -> Sequence[tuple[Cell, str, float]]:
    if not p.formula:
        if not p.higher or not p.lower:
            raise InputError(f"The prediction {p.name!r} needs a condition in `higher` and one in `lower`.")
        sides = (("higher", 1, p.higher), ("lower", -1, p.lower))
        return [((p.region, c), side, -sign if n else sign) for side, sign, cs in sides for n, c in enumerate(cs)]
    if isinstance(root := p.formula.root, Comparison) and not root.equal:  # less surprisal is more probability
        return [(cell, "higher", sign) for cell, sign in root.smaller.terms] + [
            (cell, "lower", -sign) for cell, sign in root.larger.terms
        ]
    return [(cell, "", np.nan) for cell in p.cells]


def effects(
    sentences: pd.DataFrame, tokens: pd.DataFrame, predictions: Iterable[Prediction], unigram: Unigram | None = None
) -> pd.DataFrame:
    """How each item of the `sentences` bears out each of the `predictions`, given their table of `tokens`.

    Returns `figure`, `comparison`, `id`, `frame`, `effect` (higher minus lower), `hit` and `tie` (no hit). For a
    formula, the effect is the margin by which it holds; if that cannot be tested against 0, the column `margin` says
    so. SLOR needs a `unigram` model.

    >>> study = studies.load("agreement")
    >>> sentences = factorial.load(study, limit=2)
    >>> found = effects(sentences, factorial.score(sentences, Scorer("distilbert/distilgpt2")), study.predictions)
    """
    each = [_effects(p, _long_form(sentences, tokens, p, unigram)) for p in predictions]
    table = pd.concat(each, ignore_index=True) if each else pd.DataFrame(columns=[*_ITEM, "effect", "margin"])
    table = table if table["margin"].any() else table.drop(columns="margin")
    return table.assign(hit=(table["effect"] >= TIE).astype(int), tie=table["effect"].abs() < TIE)


def _effects(p: Prediction, long: pd.DataFrame) -> pd.DataFrame:
    items = long.drop_duplicates("id")[_ITEM]
    if not p.formula or long.empty:
        effect = (long["weight"] * long["value"]).groupby(long["id"]).sum()
    else:
        cells = long.drop_duplicates(["id", "region", "condition"])
        effect = p.formula.root.margin(-cells.pivot(index="id", columns=["region", "condition"], values="value"))
    return items.assign(effect=items["id"].map(effect).astype(float), margin=not p.is_difference)


def accuracy(effects: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The share of hits among the `effects`, per prediction and `by`, with an interval clustered by frame.

    >>> found = pd.DataFrame({"figure": "f", "comparison": "c", "frame": [1, 2], "hit": [1, 0], "tie": False})
    >>> accuracy(found)["accuracy"].tolist()
    [0.5]
    """
    keys = ["figure", "comparison", *([by] if isinstance(by, str) else by)]
    counts = stats.by_group(effects, keys, lambda g: {"frames": g["frame"].nunique(), "ties": int(g["tie"].sum())})
    return stats.accuracy(effects, keys, cluster="frame").merge(counts, on=keys)


def verdicts(effects: pd.DataFrame, sentences: pd.DataFrame) -> pd.DataFrame:
    """`id`, `prediction`, `system` and `correct` (1 or 0), for each system in the order of the items.

    `effects` needs a `system` column. Where two figures share a prediction's name, the figure comes before it.
    """
    order = pd.DataFrame(
        {
            "system": pd.factorize(effects["system"])[0],
            "id": pd.Index(sentences["id"].unique()).get_indexer(effects["id"]),
        }
    )
    table = effects[["id"]].assign(prediction=titles(effects), system=effects["system"], correct=effects["hit"])
    return table.iloc[np.lexsort([order["id"], order["system"]])].reset_index(drop=True)


def titles(table: pd.DataFrame) -> pd.Series:
    """Each row's `comparison`, after its `figure` if that is needed to tell them apart."""
    shared = table.groupby("comparison")["figure"].nunique().gt(1).any()
    return table["figure"] + ": " + table["comparison"] if shared else table["comparison"]


def sizes(effects: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """`stats.mean_effect` over frames, and `d`: the mean effect over its standard deviation across items.

    A `margin` gets no test. The rows of each `system` are one family for `p_adjusted`.
    """

    def spread(group: pd.DataFrame) -> dict[str, Any]:
        return {"d": group["effect"].astype(float).std(), "margin": "margin" in group and group["margin"].any()}

    table = stats.mean_effect(effects, by, "frame").merge(stats.by_group(effects, by, spread), on=list(by))
    table.loc[table.pop("margin").astype(bool), ["se", "df", "ci_low", "ci_high", "p", "d"]] = np.nan
    adjusted = stats.adjust_distinct(table, table.columns.intersection(["system"]).tolist())
    return table.assign(p_adjusted=adjusted, d=table["effect"] / table["d"].where(table["d"] > 0))


def between(effects: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Compare each pair of values of `system` by the size of their effects on the same items, per `by`.

    Returns `a`, `b`, and the columns of `stats.mean_effect` for a's effect minus b's, which is called `difference`.
    """
    keys, systems = [*by, "id", "frame"], dict(list(effects.groupby("system", sort=False)))
    if len(systems) < 2:
        raise InputError("There is only one system. Score with two or more models to compare them.")
    pairs = pd.concat(
        systems[a][[*keys, "effect"]].merge(systems[b][[*keys, "effect"]], on=keys, validate="1:1").assign(a=a, b=b)
        for a, b in combinations(systems, 2)
    )
    gaps = pairs.assign(effect=pairs["effect_x"] - pairs["effect_y"]).reset_index(drop=True)
    return stats.mean_effect(gaps, [*by, "a", "b"], "frame").rename(columns={"effect": "difference"})
