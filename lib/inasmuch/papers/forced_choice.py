"""Forced choice between the two sentences of a prediction, by a model or by people.

A trial has `figure`, `comparison`, `id`, `frame`, `good_first`, `sentence_1` and `sentence_2`. An answer adds `choice`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import prose, stats
from inasmuch.contrasts import CONTEXT
from inasmuch.errors import InputError
from inasmuch.provenance import Record, recorded
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.locating import built_in
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

FILLER = "filler"
_SENTENCES = ["sentence_1", "sentence_2"]


def trials(study: FactorialStudy, sentences: pd.DataFrame) -> pd.DataFrame:
    """Every item of every prediction that has a `pair`, in both orders."""
    parts = []
    for prediction in (prediction for prediction in study.predictions if prediction.pair):
        rows = prediction.rows(sentences, prediction.pair)
        if CONTEXT in rows:
            pieces = rows[[CONTEXT, "text"]].to_numpy()
            rows = rows.assign(text=["".join(prose.spaced(each, study.language.separator)) for each in pieces])
        good, bad = (rows[rows["condition"] == condition] for condition in prediction.pair)
        pairs = good[["id", "frame"]].assign(good=good["text"], bad=good["id"].map(bad.set_index("id")["text"]))
        parts.append(_both_orders(pairs, prediction.figure, prediction.name))
    if not parts:
        raise InputError(f"{study.path}: no prediction names two sentences to choose between. Give one a `pair`.")
    return pd.concat(parts, ignore_index=True)


def fillers(table: Table = "bundled", **reading: str) -> pd.DataFrame:
    """Trials with an obvious answer, from a table with `good` and `bad`. The bundled ones are model-written."""
    bundled = isinstance(table, str) and table == "bundled"
    if bundled:
        table, reading = built_in("anaphora/fillers.csv"), {}
    sheet = Sheet.open(table, ["good", "bad"], reading=Reading() if bundled else Reading.of(**reading))
    good, bad = sheet.read([Column(sheet.table["good"]), Column(sheet.table["bad"])])
    problems = Problems(sheet.table.assign(good=good, bad=bad), sheet.source)
    problems.filled("good", "bad")
    problems.ids()
    pairs = problems.report()
    return _both_orders(pairs.assign(frame=pairs["id"]), FILLER, FILLER)


def _both_orders(pairs: pd.DataFrame, figure: str, comparison: str) -> pd.DataFrame:
    orders = [
        pairs[["id", "frame"]].assign(good_first=first == "good", sentence_1=pairs[first], sentence_2=pairs[second])
        for first, second in (("good", "bad"), ("bad", "good"))
    ]
    table = pd.concat(orders).sort_index(kind="stable").assign(figure=figure, comparison=comparison)
    return table[["figure", "comparison", "id", "frame", "good_first", *_SENTENCES]].reset_index(drop=True)


def lists(trials: pd.DataFrame, fillers: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Latin-square lists for people, each shuffled with the fillers, with `participant` and `choice` left blank.

    A list shows each frame once. Across the lists, each frame is in each comparison once in each order.
    """
    cells = trials[["figure", "comparison", "good_first"]].drop_duplicates().to_numpy().tolist()
    groups = trials.groupby(["frame", "figure", "comparison", "good_first"]).indices
    random, sheets = np.random.default_rng(seed), []
    for number in range(len(cells)):
        chosen = []
        for place, frame in enumerate(trials["frame"].unique()):
            cell = (place + number) % len(cells)
            if (rows := groups.get((frame, *cells[cell]))) is not None:
                chosen.append(rows[(place // 2 + cell // 2) % len(rows)])  # the frame's items take turns
        turn = (np.arange(len(fillers)) // 2 + number) % 2 == 0
        sheet = pd.concat([trials.iloc[chosen], fillers[fillers["good_first"] == turn]])[_SENTENCES]
        sheets.append(
            sheet.iloc[random.permutation(len(sheet))].assign(list=number + 1, position=range(1, len(sheet) + 1))
        )
    return pd.concat(sheets, ignore_index=True)[["list", "position", *_SENTENCES]].assign(participant="", choice="")


def read_responses(
    responses: Table, trials: pd.DataFrame, fillers: pd.DataFrame, record: Record = None, **reading: str
) -> pd.DataFrame:
    """People's answers: `participant`, `sentence_1`, `sentence_2` and `choice` (1 or 2), matched to their trials."""
    sheet = Sheet.open(responses, ["participant", *_SENTENCES, "choice"], reading=Reading.of(**reading))
    shown = sheet.read([Column(sheet.table[name]) for name in _SENTENCES])
    problems = Problems(sheet.table.assign(**dict(zip(_SENTENCES, shown, strict=True))), sheet.source)
    table = problems.table
    known = pd.concat([trials, fillers]).drop_duplicates(["figure", "comparison", *_SENTENCES])
    problems.filled("participant")
    problems.unique(["participant", *_SENTENCES])
    choice = pd.to_numeric(table["choice"], errors="coerce")
    problems.error(table.index[~choice.isin([1, 2])], "`choice` must be 1 or 2. Fill it in or remove the row.")
    matched = pd.MultiIndex.from_frame(table[_SENTENCES]).isin(pd.MultiIndex.from_frame(known[_SENTENCES]))
    problems.error(table.index[~matched], "these two sentences are no trial or filler. Use the stimuli of your lists.")
    answers = problems.report()[["participant", *_SENTENCES]].assign(choice=choice).merge(known, on=_SENTENCES)
    return recorded(answers, problems.source, record)


def participants(answers: pd.DataFrame, least: float = 0.8) -> pd.DataFrame:
    """Each participant's `filler_accuracy`. They are `excluded` below `least`; having had no filler counts as 0."""
    hits = hit(answers).where(answers["figure"] == FILLER).groupby(answers["participant"], sort=False)
    table = hits.agg(fillers="count", filler_accuracy="mean").reset_index()
    return table.assign(excluded=table["filler_accuracy"].fillna(0) < least)


def hit(answers: pd.DataFrame) -> pd.Series:
    """1 for the acceptable sentence, 0 for the other, and missing for no answer."""
    return ((answers["choice"] == 1) == answers["good_first"]).astype(float).where(answers["choice"].notna())


def summary(answers: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Accuracy per figure, comparison and `by`, with the effect of order. Intervals are clustered by frame, and for
    people by participant too.

    `good_first` and `good_second` are the accuracies in each order, and `order_bias` is their difference. `unparseable`
    counts the trials with no answer, which are not in `n`. Fillers are left out.
    """
    keys, table = ["figure", "comparison", *by], answers.assign(hit=hit(answers))[answers["figure"] != FILLER]

    def orders(group: pd.DataFrame) -> dict[str, Any]:
        first, second = (group.loc[group["good_first"] == order, "hit"].mean() for order in (True, False))
        return {
            "good_first": first,
            "good_second": second,
            "order_bias": first - second,
            "unparseable": group["hit"].isna().sum(),
        }

    clusters = ["frame", "participant"] if "participant" in table and "participant" not in by else ["frame"]
    return stats.accuracy(table, keys, cluster=clusters).merge(stats.by_group(table, keys, orders), on=keys)
