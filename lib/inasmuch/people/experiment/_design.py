"""From the file that a lab's software wrote to the rows, conditions and regions of a factorial design."""

import hashlib
import itertools
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from inasmuch import tables
from inasmuch.contrasts.factors import coding, contrasts_of
from inasmuch.environment import shipped
from inasmuch.errors import InputError, some
from inasmuch.people import reading
from inasmuch.people.experiment import _keep
from inasmuch.provenance import Record, Source
from inasmuch.tables.columns import key, names
from inasmuch.tables.settings import NONE, refuse

_EXAMPLE = shipped("data", "examples", "experiment", "made-up-data.csv")
_EXAMPLE_COLUMNS: dict[str, Any] = {
    "by": "item,condition",
    "order": "position",
    "response": "rt",
    "factors": "connective,ending",
    "region": "region",
    "critical": "0",
    "fillers": "filler",
}
_MADE_UP = "made-up times for model-written sentences, which show only the layout"
_WHOLE = "whole trial"  # the one region of a table that has no column of regions
_EMPTY = ["", "NA", "N/A", "NaN", "nan", "."]


@dataclass(frozen=True)
class Experiment:
    """`load` describes the parts."""

    words: pd.DataFrame
    surprisals: pd.DataFrame
    covariates: list[str]
    rows: pd.DataFrame
    fillers: pd.DataFrame
    counts: pd.DataFrame
    levels: dict[str, list[str]]
    contrasts: pd.DataFrame
    regions: list[str]
    tested: list[str]
    response: str
    family: str
    outcome: str
    unit: str
    is_made_up: bool


def load(
    corpus: tables.Table = "made-up",
    by: str = "",
    response: str = "",
    factors: str = "",
    *,
    reference: str = "",
    item: str = "",
    between: str = "",
    region: str = "",
    critical: str = "",
    after: int = 2,
    fillers: str = "",
    keep: str = "",
    log: bool = False,
    record: Record = None,
    **layout: Any,
) -> Experiment:
    """Read the `corpus` of a factorial experiment: a row for each participant and word, region or trial.

    `by`, `response`, `record` and the rest of the `layout` are as in `reading.load`. "made-up" is a small example.
    `factors` names the design's columns, with commas between them. Each level is compared with the first in the
    alphabet, or with one that `reference` lists. `item` names what an item's conditions share; by default that is the
    column of `by` that is neither the participant nor a condition. A factor must vary within items, unless `between`
    lists it. `region` names the column of regions, and the `critical` one is tested with as many as `after` that
    follow it. `fillers` is the value that marks them, in a factor or a column of `by`. `keep` chooses rows, as in
    "correct == 1 and rt < 5000"; the words of the others are still read. With `log`, models fit the logarithm.

    The result has `words`, `surprisals` and `covariates` as `reading.load` gives them, and these attributes:

    - `rows`: the experimental rows that are kept, with `participant`, `item`, `condition`, `region`, `word_id`,
      `value`, the covariates and the factors' codes `x1`, `x2` and so on. `token` is one word of one item and
      condition, and `reading` counts the times that the participant saw it before.
    - `fillers`: the same for the fillers, with no condition, region or codes.
    - `counts`: how many `rows` had each `fate`. They add up to the table's rows.
    - `levels` of each factor; and `contrasts`, the `term` and `contrast` that each code stands for.
    - `regions` in reading order, and those that are `tested`.
    - `response`, its `family` for `stats.mixed`, and the `outcome` on the left of a formula.
    - `unit`: what effects are also given in. It is "ms" or "unlogged" with `log`, "probability" for a binary response,
      and otherwise empty.
    - `is_made_up`: whether the file is the example.

    >>> design = load("made-up")
    >>> design.contrasts["term"].tolist(), design.tested
    (['connective', 'ending', 'connective × ending'], ['0', '1', '2'])
    """
    if isinstance(corpus, str) and corpus == "made-up":
        named = {"by": by, "response": response, "factors": factors, "region": region, "fillers": fillers}
        refuse("The made-up example", **named, order=layout.pop("order", ""))
        columns: dict[str, Any] = _EXAMPLE_COLUMNS | {"critical": critical or "0"}
        options: dict[str, Any] = {"reference": reference, "item": item, "between": between, "after": after}
        return load(_EXAMPLE, **columns, **options, keep=keep, log=log, record=record, **layout)

    _check_settings(by, response, factors, between, region, critical, after)
    if not layout.get("context") and "context" in map(key, names(factors)):
        layout["context"] = NONE  # the column is a factor, and no text
    sources: list[Source] = []
    labels = ",".join([factors, item, region])
    data = reading.load(corpus, by=by, response=response, record=sources.append, hold_out=by, labels=labels, **layout)
    source = sources[0].name
    is_made_up = sources[0].sha256 == hashlib.sha256(_EXAMPLE.read_bytes()).hexdigest()  # so is a copy of it
    if record:
        record(replace(sources[0], credit=_MADE_UP) if is_made_up else sources[0])
    if data.observations["participant"].nunique() < 2:
        raise InputError(f"{source}: an experiment needs several participants. Name their column as `participant`.")

    table = data.rows.reset_index(drop=True)
    cells = table[names([*names(by), *names(labels)])].astype(str).apply(lambda column: column.str.strip())
    is_filler = _fillers(cells[names([*names(factors), *names(by)])], names(fillers), source)
    chosen = _keep.conditions(table.set_axis(data.row_numbers), keep, source, sources[0].settings.get("missing", ""))
    rows = data.observations.set_index("row").reindex(table.index)
    regions = _region_names(cells[region]) if region else pd.Series(_WHOLE, table.index)
    fates = _fates(rows, chosen, data.covariates, is_filler, regions.isin(_EMPTY), bool(layout.get("system")))
    if fillers and not fates.eq("kept: fillers").any():
        raise InputError(
            f"{source}: no filler is left. Let them through in `keep`, as in experiment in ('adverb', 'filler'), or "
            "leave `fillers` empty."
        )
    is_kept = fates == "kept: experimental items"
    if not is_kept.any():
        raise InputError(f"{source}: no experimental row is left. Their fates: {fates.value_counts().to_dict()}.")

    levels = _levels(cells.loc[is_kept, names(factors)], names(reference), data.row_numbers, source)
    conditions = cells[names(factors)].agg(", ".join, axis=1)
    item_columns = names(item) or _item_columns(cells[names(by)][is_kept], conditions[is_kept], rows["participant"])
    rows = rows.dropna(subset="value").astype({"word_id": int})
    rows = rows.assign(item=cells[item_columns].agg(", ".join, axis=1), condition=conditions, region=regions)
    rows["reading"] = rows.groupby(["participant", "word_id"]).cumcount()
    rows["token"] = _tokens(rows, data.words)
    rows["value"], family, unit = _scale(rows["value"], fates.str.startswith("kept"), response, log)
    rows = rows.drop(columns=["response", "skipped"])

    own = rows[is_kept[rows.index]]
    _check_crossing(own, cells.loc[own.index], levels, names(between), source)
    order, tested = _regions(own, data.words, _region_names(pd.Series([critical or _WHOLE]))[0], after, source)
    _check_cells(own, levels, tested, source)
    if family == "binomial":
        _check_one_answer(own[own["region"].isin(tested)], response, source)
    cell_order = [", ".join(cell) for cell in itertools.product(*levels.values())]
    own = own.sort_values("condition", key=lambda column: column.map(cell_order.index), kind="stable")
    codes = coding(levels, cells.loc[own.index])
    terms = [(contrast.term, contrast.name) for contrast in contrasts_of(levels)][1:]
    return Experiment(
        words=data.words,
        surprisals=data.surprisals,
        covariates=data.covariates,
        rows=own.join(codes).reset_index(drop=True),
        fillers=rows[fates[rows.index] == "kept: fillers"].drop(columns=["condition", "region"]).reset_index(drop=True),
        counts=_counts(fates, data.questions),
        levels=levels,
        contrasts=pd.DataFrame(terms, codes.columns, ["term", "contrast"]),
        regions=order,
        tested=tested,
        response=response,
        family=family,
        outcome="log(value)" if log else "value",
        unit=unit,
        is_made_up=is_made_up,
    )


def _check_settings(by: str, response: str, factors: str, between: str, region: str, critical: str, after: int) -> None:
    if not (by and factors and len(names(response)) == 1):
        raise InputError(
            "Set the parameters that name your columns: one `response` (what was measured), `factors` (the "
            "conditions), `by` (what tells the texts apart), `word`, and `order` (what numbers a text's words)."
        )
    if stray := [name for name in names(between) if name not in names(factors)]:
        raise InputError(f"`between` names {stray[0]}, which is not one of the `factors`.")
    if bool(region) != bool(critical):
        raise InputError("Give both `region`, the column of regions, and `critical`, the one to test; or neither.")
    if after < 0:
        raise InputError(f"after is {after}. Give the number of regions to test after the critical one, or 0.")


def _fillers(cells: pd.DataFrame, marks: list[str], source: str) -> pd.Series:
    """Which rows are fillers. The first column that has one of the `marks` decides."""
    if not marks:
        return pd.Series(False, cells.index)
    for _, column in cells.items():
        if set(marks) <= set(column):
            return column.isin(marks)
    raise InputError(
        f"{source}: `fillers` is {some(map(repr, marks))}, but none of the columns {some(cells.columns)} has that. "
        f"`{cells.columns[0]}` has {some(cells.iloc[:, 0].unique(), 10)}."
    )


def _region_names(cells: pd.Series) -> pd.Series:
    """A number has one spelling, so that 0 names the region that a spreadsheet wrote as 0.0."""
    values = pd.to_numeric(cells, errors="coerce")
    return cells.mask(values.notna(), values.map("{:g}".format))


def _fates(
    rows: pd.DataFrame,
    chosen: dict[str, pd.Series],
    covariates: list[str],
    is_filler: pd.Series,
    has_no_region: pd.Series,
    is_stacked: bool,
) -> pd.Series:
    """What becomes of each row. The first reason that applies to it is the one that counts."""
    reasons = {f"failed {text}": ~met.to_numpy() for text, met in chosen.items()}
    empty = "no value, or another model's copy of one" if is_stacked else "no value"
    reasons[empty] = rows["value"].isna().to_numpy()
    reasons["skipped (a time of 0 or less)"] = rows["skipped"].eq(True).to_numpy()
    reasons["a covariate is missing"] = rows[covariates].isna().any(axis=1).to_numpy()
    reasons["in no region"] = (has_no_region & ~is_filler).to_numpy()
    labels = {f"left out: {reason}": applies for reason, applies in reasons.items()}
    labels |= {"kept: fillers": is_filler.to_numpy(), "kept: experimental items": ~is_filler.to_numpy()}
    first = pd.DataFrame(labels, rows.index).idxmax(axis=1)
    return first.astype(pd.CategoricalDtype(list(labels)))


def _counts(fates: pd.Series, questions: int) -> pd.DataFrame:
    counts = {"left out: a comprehension question": questions} | fates.value_counts(sort=False).to_dict()
    return pd.DataFrame([(fate, rows) for fate, rows in counts.items() if rows], columns=["fate", "rows"])


def _levels(cells: pd.DataFrame, reference: list[str], numbers: pd.Index, source: str) -> dict[str, list[str]]:
    """Each factor's levels, with the one that the others are compared with first."""
    levels = {}
    for factor, column in cells.items():
        if (empty := numbers[column.index[column.isin(_EMPTY)]]).size:
            raise InputError(
                f"{source}, row {some(empty)}: `{factor}` is empty. If these are fillers, give the value that marks "
                "them as `fillers`. Otherwise fill it in, or leave the rows out with `keep`."
            )
        found = sorted(column.unique())
        if pd.to_numeric(pd.Series(found), errors="coerce").notna().all():
            found.sort(key=float)
        if len(found) < 2:
            raise InputError(f"{source}: the factor `{factor}` has only the level {found[0]}. It needs two.")
        if len(first := [level for level in found if level in reference]) > 1:
            raise InputError(f"`reference` has {some(first)}, which are levels of `{factor}`. Give one for a factor.")
        levels[str(factor)] = first + [level for level in found if level not in first]
    if unknown := [level for level in reference if not cells.eq(level).any(axis=None)]:
        raise InputError(f"`reference` has {unknown[0]}, which is no level of a factor. They have {levels}.")
    return levels


def _item_columns(by: pd.DataFrame, conditions: pd.Series, participants: pd.Series) -> list[str]:
    """The one column of `by` that neither the condition nor the participant determines."""
    found = []
    for name, column in by.items():
        if column.groupby(conditions).nunique().max() > 1 and column.groupby(participants).nunique().max() > 1:
            found.append(str(name))
    if not found:
        raise InputError("No column of `by` tells the items of a condition apart. Name the one that does as `item`.")
    if len(found) > 1:
        raise InputError(
            f"Which of {some(found)} is the item? Set `item` to the column that an item's conditions share, or to "
            "several if they name it together."
        )
    return found


def _tokens(rows: pd.DataFrame, words: pd.DataFrame) -> pd.Series:
    """A number for each word of each item and condition. It is shared even where `by` gives each reader a text."""
    placed = rows[["item", "condition", "word_id"]].join(words[["position", "word"]], on="word_id")
    return placed.groupby(["item", "condition", "position", "word"]).ngroup()


def _scale(values: pd.Series, is_kept: pd.Series, response: str, log: bool) -> tuple[pd.Series, str, str]:
    """The values to fit, their family, and the unit that effects are also given in."""
    kept = values[is_kept[values.index]]
    if kept.nunique() < 2:
        raise InputError(f"`{response}` is {kept.iloc[0]:g} in every row that is kept. Change `keep` or `response`.")
    if kept.nunique() == 2:
        if log:
            raise InputError(f"`{response}` has two values, so it gets a logistic model. Set `log` to false.")
        return (values == kept.max()).astype(float), "binomial", "probability"
    if not log:
        return values, "gaussian", ""
    if undefined := (kept <= 0).sum():
        raise InputError(f"{undefined:,} values are 0 or less, and have no logarithm. Set `log` to false.")
    return values, "gaussian", "ms" if kept.median() > 5 * reading.MILLISECONDS else "unlogged"


def _check_crossing(
    rows: pd.DataFrame, cells: pd.DataFrame, levels: dict[str, list[str]], between: list[str], source: str
) -> None:
    for factor, (first, *others) in levels.items():
        items = rows["item"].groupby(cells[factor]).unique()
        apart = [level for level in others if set(items[level]).isdisjoint(items[first])]
        if factor in between and not apart:
            raise InputError(f"{source}: `{factor}` varies within an item. Take it out of `between`, or set `item`.")
        if apart and factor not in between:
            raise InputError(
                f"{source}: `{factor}` is confounded with the items, since no item has both {first} and {apart[0]}. "
                "If a column pairs an item's conditions, name it as `item`. If the file has several experiments, "
                f"choose one with `keep`. If the levels were meant to have different items, set `between` to {factor}."
            )
    for group in ("item", "participant"):
        counts = rows.groupby("condition")[group].nunique()
        if counts.min() < 2:
            raise InputError(
                f"{source}: the condition {counts.idxmin()} has only one {group}, so it is confounded with that "
                f"{group}. Each condition needs several. Check `factors`, `fillers` and `keep`."
            )


def _regions(
    rows: pd.DataFrame, words: pd.DataFrame, critical: str, after: int, source: str
) -> tuple[list[str], list[str]]:
    """All the regions, and the tested ones. They are ordered by how far their words lie from the critical region."""
    if critical not in set(rows["region"]):
        known = some(rows["region"].unique(), 20)
        raise InputError(f"{source}: no row that is kept is in the `critical` region {critical}. They are in {known}.")
    placed = rows.drop_duplicates(["token", "region"]).join(words["position"], on="word_id")
    anchors = placed["position"].where(placed["region"] == critical)
    distance = placed["position"] - anchors.groupby([placed["item"], placed["condition"]]).transform("min")
    order = distance.groupby(placed["region"]).median().sort_values(kind="stable").index.tolist()
    start = order.index(critical)
    return order, order[start : start + after + 1]


def _check_cells(rows: pd.DataFrame, levels: dict[str, list[str]], tested: list[str], source: str) -> None:
    filled = set(zip(rows["region"], rows["condition"], strict=True))
    for region, cell in itertools.product(tested, itertools.product(*levels.values())):
        if (region, ", ".join(cell)) not in filled:
            named = " and ".join(f"{factor} = {level}" for factor, level in zip(levels, cell, strict=True))
            remedy = "Check `factors`, `fillers` and `keep`." if region == tested[0] else "Lower `after`."
            raise InputError(
                f"{source}: the cell with {named} has no data in the region {region}. The factors must be fully "
                f"crossed. {remedy}"
            )


def _check_one_answer(rows: pd.DataFrame, response: str, source: str) -> None:
    answers = rows.groupby(["region", "participant", "item", "condition", "reading"])["value"].nunique()
    if answers.max() > 1:
        region = answers.index[answers.argmax()][0]
        raise InputError(
            f"{source}: `{response}` is binary, and differs between the words of one trial in the region {region}. "
            "Choose one word as the region, or give one answer for the region."
        )
