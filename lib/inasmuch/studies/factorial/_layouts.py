"""From a sheet of factorial items, in any of its shapes, to a row per item and condition."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from inasmuch.contrasts import BY_PARTICIPANT, CONTEXT, OURS
from inasmuch.errors import InputError, some, warn
from inasmuch.studies.factorial import _templates
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.design import BAR, ONLY, crossed
from inasmuch.tables import Table, numbers
from inasmuch.tables.checks import Problems
from inasmuch.tables.columns import set_aside
from inasmuch.tables.settings import NONE, Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

_IN_STUDY_FILE = ' At the top of the study file, these are context = "{}" and context = "".'


@dataclass(frozen=True)
class Items:
    """`table` has `id`, `condition` and the user's columns, and is indexed by the rows of their file.

    If the sheet has a context, the table has it too, as CONTEXT.
    """

    table: pd.DataFrame
    cells: list[Sequence[str]]  # each row's regions
    problems: Problems


def as_regions(study: FactorialStudy, parts: Sequence[pd.Series]) -> list[Column]:
    """The `parts` of a sentence, in the order of the study's `columns`. It opens after any context among them."""
    first = 1 if study.context == study.columns[0] else 0
    return [Column(cells, opens=number <= first, optional=len(parts) > 1) for number, cells in enumerate(parts)]


def read(study: FactorialStudy, items: Table, reading: Reading) -> Items:
    """Find the shape of the sheet by its columns, and read it in that shape."""
    shapes = _shapes(study)
    sheet = _opened(study, items, reading, shapes)
    shape = _shape(study, sheet.table, shapes)
    used = shapes[shape] if shape in ("wide", "frames") else study.columns
    others = [*study.factors, *study.between, *(name for p in study.predictions for name in p.where)]
    context = sheet.context([] if shape == "frames" else used, [*used, *others], _IN_STUDY_FILE)
    if "id" not in sheet.table and "item" not in used:
        sheet.table = sheet.table.rename(columns={"item": "id"})
    # A column of text that happens to be called `frame` does not group the items.
    has_frames = "frame" in sheet.table and (shape == "frames" or "frame" not in used)
    keys = ["id", "frame"] if has_frames else ["id"]
    if shape in ("long", "crossed"):
        return _long(study, sheet, context, keys, shape == "crossed")
    problems = Problems(sheet.table, sheet.source, study.language.code == "en")
    if "id" not in sheet.table and has_frames and problems.table["frame"].is_unique:
        problems.table["id"] = problems.table["frame"]
    problems.ids()
    problems.filled(*used, *keys[1:])
    problems.lengths(*used)
    if shape == "wide":
        return _wide(study, sheet, context, problems, keys)
    return _frames(study, sheet, context, problems, keys)


def _opened(study: FactorialStudy, items: Table, reading: Reading, shapes: dict[str, list[str]]) -> Sheet:
    """The sheet, with our names for its columns of ids and of texts. Its settings name the study's context, if any."""
    if reading.text and study.columns != ["text"]:
        raise InputError("`text` (--text) does not fit this study. Name its columns in the study file's `columns`.")
    if not reading.context and study.context is not None and study.context not in study.columns:
        reading = replace(reading, context=study.context or NONE)
    always = [*study.between, *filter(None, [study.item])]
    layouts = [list(dict.fromkeys([*columns, *always])) for columns in shapes.values()]
    if reading.text:
        layouts = [[reading.text if name == "text" else name for name in each] for each in layouts if "text" in each]
    options: dict[str, Any] = {
        "optional": ["id", "item", "frame", "participant", _rating(study)],
        "numeric": [_rating(study)],
        "labels": [*study.factors, *study.between, study.item],
    }
    sheet = Sheet.open(items, *layouts, reading=reading, language=study.language.code, **options)
    sheet.rename(reading.text or "text", "text")
    if study.item and study.item != "id":
        sheet.table = set_aside(sheet.table, ["id"]).assign(id=sheet.table[study.item])
    return sheet


def _shown(study: FactorialStudy, sheet: Sheet, columns: list[Column], context: list[Column]) -> tuple[Any, Any]:
    """The text of each of the `columns`, and a mapping that is empty or has the CONTEXT of each row of the sheet."""
    texts, before = sheet.read_after_context(columns, context, study.language.separator)
    return texts, {CONTEXT: before} if context and before.ne("").any() else {}


def _shapes(study: FactorialStudy) -> dict[str, list[str]]:
    """The columns of each shape that this study's sheet may have."""
    conditions = study.conditions.get("", [])
    shapes = {
        "long": ["condition", *study.columns, *_experiment(study)],
        "crossed": [*study.factors, *study.columns] if study.factors or conditions == [ONLY] else [],
        "wide": [] if "id" in conditions else conditions,
        "frames": _templates.fields(study),
    }
    return {shape: columns for shape, columns in shapes.items() if columns}


def _shape(study: FactorialStudy, raw: pd.DataFrame, shapes: dict[str, list[str]]) -> str:
    fitting = [shape for shape, columns in shapes.items() if set(columns) <= set(raw)]
    if fitting[0] == "long" and fitting[1:]:  # then `condition` may be a column of the user's own
        known = [name for names in study.conditions.values() for name in names]
        if "crossed" in fitting or not raw["condition"].str.strip().isin(known).any():
            return fitting[1]
    return fitting[0]


def _experiment(study: FactorialStudy) -> list[str]:
    """The column that only a study with several experiments needs."""
    return [] if "" in study.conditions else ["experiment"]


def _theirs(study: FactorialStudy, table: pd.DataFrame, kept: Sequence[str]) -> pd.DataFrame:
    """The table with room for our columns, of which it already has those in `kept`."""
    ours = [*(name for name in OURS if name != "experiment"), *_experiment(study), *study.factors]
    return set_aside(table, [name for name in ours if name not in kept])


def _long(study: FactorialStudy, sheet: Sheet, context: list[Column], keys: list[str], by_factor: bool) -> Items:
    """A row per sentence or per rating. Its condition is in `condition` or, if `by_factor`, in the factors' columns."""
    regions, before = _shown(study, sheet, as_regions(study, [sheet.table[name] for name in study.columns]), context)
    table = sheet.table.assign(**before)
    for name, cells in zip(study.columns, regions, strict=True):  # `assign` cannot take a region called "self"
        table[name] = cells
    if "id" not in table and study.conditions == {"": [ONLY]}:  # each distinct sentence is an item
        table["id"] = (table.groupby([*study.columns, *before], sort=False).ngroup() + 1).astype(str)
    if "id" not in table:
        raise InputError(
            f"{sheet.source.name}: add a column `id` that says which rows belong to one item. If you have one by "
            'another name, write item = "NAME" in the study file.'
        )
    labels = [*keys, *study.factors] if by_factor else [*keys, "condition"]
    problems = Problems(table, sheet.source, study.language.code == "en")
    if "participant" in table and _rating(study) in table:
        sentence = [*labels, *study.columns, *study.between, *before, *_experiment(study)]
        problems.table = _averaged(problems, sentence, _rating(study), sheet.reading.missing)
    rows = problems.table
    problems.filled(*labels)
    problems.lengths(*study.columns)
    problems.error(rows.index[(rows[study.columns] == "").all(axis=1)], "the sentence is empty. Fill it in.")

    cells = rows[study.columns].to_numpy().tolist()
    kept = [*labels, "experiment"]
    if study.columns == ["text"]:
        kept.append("text")
    if not by_factor:
        return Items(_theirs(study, rows, kept), cells, problems)
    conditions = _from_levels(study, problems)
    if "condition" in rows and (rows["condition"] == conditions).all():
        rows = rows.drop(columns="condition")
    return Items(_theirs(study, rows, kept).assign(condition=conditions), cells, problems)


def _from_levels(study: FactorialStudy, problems: Problems) -> pd.Series:
    """Each row's condition, from its level of each factor."""
    rows = problems.table
    for factor, levels in study.factors.items():
        for row, level in rows[factor][~rows[factor].isin([*levels, ""])].items():
            problems.error(row, f"`{factor}` has the unknown level {level!r}. Use {', '.join(levels)}.")
    conditions = pd.Series(["_".join(levels) or ONLY for levels in rows[list(study.factors)].to_numpy()], rows.index)
    if "condition" in rows:
        disagrees = rows["condition"].isin(crossed(study.factors)) & (rows["condition"] != conditions)
        problems.error(rows.index[disagrees], "`condition` names other levels than the factors' columns do. Mend one.")
    return conditions


def _rating(study: FactorialStudy) -> str:
    return study.ratings or "rating"


def _averaged(problems: Problems, sentence: list[str], rating: str, missing: str) -> pd.DataFrame:
    """From a row per participant and sentence to a row per sentence, with its mean rating and the single ones.

    `sentence` lists the columns that identify one.
    """
    rows = problems.table
    problems.filled("participant")
    groups = rows.groupby(list(dict.fromkeys(sentence)), sort=False).ngroup()
    values = numbers.ratings(rows, rating, problems.source.name, missing).groupby(level=0, sort=False).mean()
    most_values = rows.groupby(groups).nunique().max()
    varying = [name for name, count in most_values.items() if count > 1 and name != rating]
    if lost := [name for name in varying if name != "participant"]:
        warn(f"{problems.source.name}: columns that differ between a sentence's rows are not kept: {some(lost, 20)}.")
    pairs = pd.Series(list(zip(rows["participant"], values, strict=True)), rows.index)
    added = {
        rating: values.groupby(groups).transform("mean").map(repr).replace("nan", ""),
        "n_ratings": values.groupby(groups).transform("count").astype(str),
        BY_PARTICIPANT: groups.map(pairs.groupby(groups).agg(list)),
    }
    return rows.drop(columns=varying).assign(**added)[~groups.duplicated()]


def _wide(study: FactorialStudy, sheet: Sheet, context: list[Column], problems: Problems, keys: list[str]) -> Items:
    """A row per item, with a column for each condition."""
    rows, conditions = problems.table, study.conditions[""]
    columns = []
    for name in conditions:
        columns += as_regions(study, _divided(study, rows[name], problems))
    texts, before = _shown(study, sheet, columns, context)
    problems.source = sheet.source
    cells = np.array(texts, object).T.reshape(-1, len(study.columns)).tolist()
    table = _theirs(study, rows.drop(columns=conditions), keys).assign(**before)
    table = table.loc[rows.index.repeat(len(conditions))].assign(condition=conditions * len(rows))

    rating = _rating(study)
    spelt = {_plain(column): column for column in rows}
    for form in ("{0}_{1}", "{1}_{0}"):  # good_rating or rating_good
        rated = [spelt.get(_plain(form.format(condition, rating)), "") for condition in conditions]
        if any(rated) and rating not in table:
            table[rating] = rows.reindex(columns=rated, fill_value="").to_numpy().ravel()
    return Items(table, cells, problems)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold())


def _divided(study: FactorialStudy, cells: pd.Series, problems: Problems) -> list[pd.Series]:
    """One condition's column as a column for each region."""
    rows = [_templates.parts(study, text) for text in cells]
    for row, parts in zip(cells.index, rows, strict=True):
        if len(parts) != len(study.columns) or (len(parts) > 1 and not any(parts)):
            problems.error(row, f"`{cells.name}` needs its regions, like this: {f' {BAR} '.join(study.columns)}")
            parts[:] = [" ".join(parts)] * len(study.columns)
    return [pd.Series(region, cells.index, name=cells.name) for region in zip(*rows, strict=True)]


def _frames(study: FactorialStudy, sheet: Sheet, context: list[Column], problems: Problems, keys: list[str]) -> Items:
    """A row per frame, with the words that fill the study's templates."""
    filled = _templates.fill(study, problems.table, problems.source.name)
    rows = [sentence.row for sentence in filled]
    theirs = pd.DataFrame([sentence.values for sentence in filled], rows)
    ours = pd.DataFrame([sentence.labels for sentence in filled], rows)
    for key in keys:  # a variant's field is the user's column, whatever its name
        if not any(key in variant for variants in study.variants.values() for variant in variants):
            del theirs[key]
    if "" in study.conditions:
        del ours["experiment"]
    by_region = zip(*(sentence.cells for sentence in filled), strict=True)
    regions = [pd.Series(cells, rows, name="a filled template") for cells in by_region]
    texts, before = _shown(study, sheet, as_regions(study, regions), context)
    problems.source = sheet.source
    table = _theirs(study, theirs, []).assign(**{name: ours[name].to_numpy() for name in ours}, **before)
    return Items(table, list(zip(*texts, strict=True)), problems)
