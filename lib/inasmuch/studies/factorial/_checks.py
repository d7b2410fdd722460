"""What must be true of a factorial study's sentences before a model reads them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from inasmuch.contrasts import CONTEXT, Prediction, selected_column
from inasmuch.corpora import downloads
from inasmuch.errors import InputError, some
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.design import crossed
from inasmuch.tables.checks import Problems


def check(study: FactorialStudy, sentences: pd.DataFrame, problems: Problems) -> None:
    """Report all that is wrong at once. `sentences` is still indexed by the rows of the user's file."""
    _check_between(study, sentences, problems)
    _check_items(study, sentences, problems)
    if len(study.columns) > 1 and not study._suite and not study.empty_regions:
        _check_forgotten_regions(study, sentences, problems)
    for prediction in study.predictions:
        _check_compared_regions(study, prediction, _selected(study, prediction, sentences, problems), problems)
    for region in study.region_of_interest:
        _require(region, sentences, problems)
    problems.report()


def _is_empty(region: str, sentences: pd.DataFrame) -> pd.Series:
    spans = [found.get(region, (0, 0)) for found in sentences["regions"]]
    return pd.Series([start == end for start, end in spans], sentences.index, dtype=bool)


def _require(region: str, sentences: pd.DataFrame, problems: Problems) -> None:
    rows = sentences.index[_is_empty(region, sentences)]
    problems.error(rows, f"the region `{region}` is empty or not found. Fill it in.")


def _check_between(study: FactorialStudy, sentences: pd.DataFrame, problems: Problems) -> None:
    for factor, levels in study.between.items():
        for row, level in sentences[factor][~sentences[factor].isin(levels)].items():
            problems.error(row, f"`{factor}` has the unknown level {level!r}. Use {', '.join(levels)}.")
        changed = sentences[factor] != sentences.groupby("id")[factor].transform("first")
        problems.error(
            sentences.index[changed], f"`{factor}` changes within the item. Mend it, or move it to [factors]."
        )
    found = set(sentences[list(study.between)].itertuples(index=False, name=None))
    if lacking := [name for name, levels in crossed(study.between).items() if levels not in found]:
        problems.error(sentences.index[0], f"no item is {some(lacking)}. Add some, or take a level out of [between].")


def _check_items(study: FactorialStudy, sentences: pd.DataFrame, problems: Problems) -> None:
    """Each item has each condition once, is in one frame, and has texts of its own."""
    if CONTEXT in sentences:
        sentences = sentences.assign(text=sentences[CONTEXT] + " " + sentences["text"])
    items: dict[str, list[Any]] = defaultdict(list)  # a groupby is too slow for BLiMP's 67,000
    columns = (sentences[column].tolist() for column in ("id", "condition", "text", "frame", "experiment"))
    for row, name, *rest in zip(sentences.index, *columns, strict=True):
        items[name].append((row, *rest))

    seen: dict[tuple[str, ...], str] = {}
    is_published = downloads.is_published(study.source)  # then nobody can mend it
    for name, item in items.items():
        rows, conditions, texts, frames, experiments = zip(*item, strict=True)
        expected = study.conditions.get("" if "" in study.conditions else experiments[0])
        if expected is None:
            problems.error(rows[0], f"item {name} has an unknown experiment. Use one of {', '.join(study.conditions)}.")
            continue
        _check_conditions(name, rows, conditions, expected, problems)
        for row, text in zip(rows, texts, strict=True):
            problems.articles(row, text)
        if len(set(frames)) > 1:
            problems.error(rows[0], f"item {name} is in more than one frame. Give all its rows the same `frame`.")
        if len(set(texts)) < len(texts) and not is_published:
            problems.doubt(rows[0], f"item {name} has the same text in two conditions, so they will tie.")
        first = seen.setdefault(tuple(sorted(texts)), name)
        if first != name and not study._suite:
            problems.doubt(rows[0], f"item {name} is a duplicate of item {first}; both will count.")


def _check_conditions(
    name: str, rows: Sequence[Any], given: Sequence[str], expected: list[str], problems: Problems
) -> None:
    seen = set()
    for row, condition in zip(rows, given, strict=True):
        if condition not in expected:
            problems.error(row, f"item {name} has the unknown condition {condition!r}. Use {', '.join(expected)}.")
        elif condition in seen:
            problems.error(row, f"item {name} has the condition {condition!r} twice. Remove one, or mend its id.")
        seen.add(condition)
    if lacking := [condition for condition in expected if condition not in seen]:
        problems.error(rows[0], f"item {name} lacks the condition {', '.join(lacking)}. Add a row for it.")


def _check_forgotten_regions(study: FactorialStudy, sentences: pd.DataFrame, problems: Problems) -> None:
    """If nearly all items fill a region in some condition, the few that do not have probably forgotten it."""
    for region in study.scored_columns:
        is_empty = _is_empty(region, sentences)
        by_condition = is_empty.groupby([sentences["experiment"].to_numpy(), sentences["condition"].to_numpy()])
        size = by_condition.transform("size")
        is_rare = by_condition.transform("sum") <= (size / 10).clip(lower=1)
        problems.error(
            sentences.index[is_empty & is_rare & (size > 2)],
            f"the region `{region}` is empty, and other items fill it in this condition. Fill it in, or write "
            "empty_regions = true at the top of the study file.",
        )


def _selected(
    study: FactorialStudy, prediction: Prediction, sentences: pd.DataFrame, problems: Problems
) -> pd.DataFrame:
    """The rows that a prediction uses. Stops if a slip in its `where` would lose items."""
    where = dict(prediction.where)
    rows = sentences[sentences["condition"].isin(prediction.conditions)]
    if "" not in study.conditions:
        rows = rows[rows["experiment"].isin(where.pop("experiment"))]
    if rows.empty or not where:
        return rows
    place = f"{problems.source.name}: {prediction.name!r}"
    kept = pd.Series(True, rows.index)
    for name, values in where.items():
        column = selected_column(rows, name)
        if column is None:
            raise InputError(f"{place} selects by `{name}`, and no item has that column. Add it, or mend `where`.")
        found = set(rows[column])
        if absent := [value for value in values if value not in found]:
            raise InputError(
                f"{place} selects {name} = {absent[0]!r}, and no item has that. Mend `where`, or the column, which "
                f"has {some(map(repr, rows[column].unique()), 10)}."
            )
        folded = {value.casefold() for value in values}
        if near := sorted(value for value in found - set(values) if str(value).casefold() in folded):
            raise InputError(f"{place} would leave out {name} = {near[0]!r}, since capitals count. Spell them alike.")
        kept &= rows[column].isin(values)
    if not kept.any():
        raise InputError(f"{place} selects a combination of {' and '.join(where)} that no item has. Mend `where`.")
    if partly := sorted(set(rows["id"][kept]) & set(rows["id"][~kept])):
        raise InputError(
            f"{place} selects only some conditions of item {some(partly)}. Give all the rows of an item the same "
            f"{' and '.join(where)}."
        )
    return rows[kept]


def _check_compared_regions(
    study: FactorialStudy, prediction: Prediction, rows: pd.DataFrame, problems: Problems
) -> None:
    for region, condition in prediction.cells:
        if region not in (*study.columns, *study.patterns):  # the whole text
            continue
        used = rows[(rows["condition"] == condition) & (rows["text"] != "")]
        if prediction.formula and prediction.measure == "sum" and region in study.columns:
            problems.doubt(
                used.index[_is_empty(region, used)],
                f"the region `{region}` is empty in {condition}, and counts as 0 in {prediction.name!r}.",
            )
        else:
            _require(region, used, problems)
