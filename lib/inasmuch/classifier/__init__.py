"""Identify the function of an adverbial: a regularised linear model on word cues, encoder states and marker scores."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from inasmuch._scoring.cache import Cache, key, stored
from inasmuch.classifier import _evidence, _rows
from inasmuch.classifier.features import Extractor, chunks
from inasmuch.classifier.weights import Weights
from inasmuch.errors import some, warn
from inasmuch.studies.markers import passages
from inasmuch.tables import Table
from inasmuch.tables.columns import set_aside
from inasmuch.tables.settings import Reading

_Pair = tuple[str, str]


def classify(
    table: Table, weights: str | Path | Weights | None = None, device: str = "", **reading: str
) -> pd.DataFrame:
    """Classify a `table` with `lhs` and `rhs`, or with `passage`. `weights` replaces the shipped ones for *otherwise*.

    Returns every row with `predicted`, `p_<function>` for each function, and `evidence_markers`, `evidence_cues`
    and `evidence_words`: what most favours the predicted function over the runner-up, with its share of the log-odds.
    These are missing where `connective` is false, since the word joins no clauses, and where `problem` says why the row
    cannot be scored. Answers are kept in the score cache, so a run that was stopped goes on where it was.
    `device` is as for a `Scorer`, and the `reading` settings are those of `tables.read`.

    >>> table = pd.DataFrame({"passage": ["Take a coat. Otherwise, you will freeze.", "It was an otherwise fine day."]})
    >>> classify(table)[["predicted", "connective"]].to_numpy().tolist()
    [['ARGUMENTATION', True], [nan, False]]
    """
    if not isinstance(weights, Weights):
        weights = Weights.load(weights)
    sheet = passages.opened(table, Reading.of(**reading), weights.recipe.language)
    given, rows = _rows.prepare(sheet, weights.recipe)
    usable = rows[rows["connective"] & (rows["problem"] == "")]
    pairs = list(zip(usable["lhs"], usable["rhs"], strict=True))
    answers = _answers(pairs, weights, device) if pairs else {}
    types: dict[str, Any] = {"predicted": str, **{f"p_{name}": float for name in weights.intercept}}
    types |= dict.fromkeys([*_evidence.COLUMNS, "problem"], str)
    added = pd.DataFrame([answers[pair] for pair in pairs], usable.index, list(types)).astype(types).reindex(rows.index)
    problem = added.pop("problem").fillna(rows["problem"])
    added = added.assign(connective=rows["connective"], problem=problem)
    if len(faulty := problem[problem != ""]):
        warn(
            f"{sheet.source.name}: {len(faulty):,} of {len(rows):,} rows cannot be scored (row {some(faulty.index)}). "
            f"`problem` says why; the first: {faulty.iloc[0]}"
        )
    if not {"lhs", "rhs"} <= set(given):
        given = given.assign(lhs=rows["lhs"], rhs=rows["rhs"])
    return pd.concat([set_aside(given, added.columns), added], axis=1).reset_index(drop=True)


def _answers(pairs: list[_Pair], weights: Weights, device: str) -> dict[_Pair, dict[str, Any]]:
    """The added cells of each distinct pair of sides."""
    extractor = Extractor(weights.recipe, device=device)
    numbers = (weights.table.to_dict("split"), weights.intercept)
    settings = key("answers 1", asdict(extractor.recipe), numbers).hex()
    keys = {pair: key(settings, pair) for pair in pairs}
    if weights.recipe.model:
        extractor.scorer._progress = False

    def compute(missing: list[_Pair]) -> Iterator[list[tuple[_Pair, bytes]]]:
        for chunk in chunks(missing):
            answers = _classified(chunk, extractor, weights)
            yield [(pair, json.dumps(answer).encode()) for pair, answer in zip(chunk, answers, strict=True)]

    return {pair: json.loads(value) for pair, value in stored(Cache(True), keys, compute, "classifying").items()}


def _classified(pairs: list[_Pair], extractor: Extractor, weights: Weights) -> list[dict[str, Any]]:
    """A passage too long for the encoder gets a `problem`, and costs the others nothing."""
    items = pd.DataFrame(pairs, columns=["lhs", "rhs"]).assign(id="")
    fits = extractor._fits(extractor._sides(items))
    items, answers = items[fits], {}
    if len(items):
        states = list(extractor.states(items))
        features = extractor.features(items, states)
        probabilities = weights.probabilities(features)
        evidence = _evidence.explain(weights, features, states, probabilities.to_numpy())
        table = probabilities.add_prefix("p_").join(pd.DataFrame(evidence, items.index, _evidence.COLUMNS))
        answers = table.assign(predicted=probabilities.idxmax(axis=1), problem="").to_dict("index")
    return [answers.get(number) or {"problem": extractor._too_long()} for number in range(len(pairs))]
