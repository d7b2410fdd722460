"""From a sheet of factorial items, in any of its shapes, to a row per item and condition."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import prose
from inasmuch.contrasts import BY_PARTICIPANT, CONTEXT, OURS
from inasmuch.corpora import downloads, lieder
from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Source
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.design import BAR, FIELD, ONLY, crossed
from inasmuch.tables import Table, numbers
from inasmuch.tables.checks import MAX_ITEM, Problems
from inasmuch.tables.columns import set_aside
from inasmuch.tables.settings import NONE, Reading, refuse
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

MAX_SENTENCES = 1_000_000  # that templates may make
MAX_CHARACTERS = 200_000_000


_IN_STUDY_FILE = ' At the top of the study file, these are context = "{}" and context = "".'


@dataclass(frozen=True)
class Items:
    """`table` has `id`, `condition` and the user's columns, and is indexed by the rows of their file.

    If the sheet has a context, the table has it too, as CONTEXT.
    """

    table: pd.DataFrame
    cells: list[Sequence[str]]  # each row's regions
    problems: Problems


def read(study: FactorialStudy, items: Table, given: dict[str, str]) -> Items:
    """`given` has the reading settings."""
    if items is study.items and study._suite:
        table, source = study._suite
        refuse(source.name, **{name: value for name, value in given.items() if name != "markup"})
        markup = "literal" if downloads.is_published(source) else Reading.of(**given).markup
        return _suite(study, table, source, markup)
    if items is study.items and study.items.name == "lieder" and not study.items.exists():
        refuse("LIEDER", **given)
        return _suite(study, lieder.items(), downloads.source("lieder"), "literal")
    return _table(study, items, Reading.of(**given))


def _suite(study: FactorialStudy, table: pd.DataFrame, source: Source, markup: str) -> Items:
    """Items that already have a row for each condition and a column for each region."""
    if missing := set(study.columns) - set(table):
        raise InputError(f"{study.path}: `columns` has {missing.pop()!r}, which {source.name} lacks. Remove it.")
    sheet = Sheet(table, source, Reading(markup=markup), study.language.code)
    regions = sheet.read(_regions(study, [table[name] for name in study.columns]))
    table = table.assign(**{str(cells.name): cells.array for cells in regions})
    problems = Problems(table[["id"]], replace(sheet.source, settings={"markup": markup}), english=False)
    problems.filled("id")
    problems.error(table.index[table[study.columns].eq("").all(axis=1)], "the sentence is empty. Fill it in.")
    return Items(table, table[study.columns].to_numpy().tolist(), problems)


def _regions(study: FactorialStudy, parts: Sequence[pd.Series]) -> list[Column]:
    """The `parts` of a sentence, in the order of the study's `columns`. It opens after any context among them."""
    first = 1 if study.context == study.columns[0] else 0
    return [Column(cells, opens=number <= first, optional=len(parts) > 1) for number, cells in enumerate(parts)]


def _table(study: FactorialStudy, items: Table, reading: Reading) -> Items:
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
        "frames": fields(study),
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
    regions, before = _shown(study, sheet, _regions(study, [sheet.table[name] for name in study.columns]), context)
    table = sheet.table.assign(**dict(zip(study.columns, regions, strict=True)), **before)
    if "id" not in table and study.conditions == {"": [ONLY]}:  # each distinct sentence is an item
        table["id"] = (table.groupby([*study.columns, *before], sort=False).ngroup() + 1).astype(str)
    if "id" not in table:
        raise InputError(
            f"{sheet.source.name}: add a column `id` that says which rows belong to one item. If you have one by "
            'another name, write item = "NAME" in the study file.'
        )
    problems = Problems(table, sheet.source, study.language.code == "en")
    if {"participant", _rating(study)} <= set(table):
        sentence = [*keys, *(study.factors if by_factor else ["condition"]), *study.columns, *study.between, *before]
        problems.table = _averaged(problems, [*sentence, *_experiment(study)], _rating(study), sheet.reading.missing)
    rows = problems.table
    problems.filled(*keys, *(study.factors if by_factor else ["condition"]))
    problems.lengths(*study.columns)
    problems.error(rows.index[(rows[study.columns] == "").all(axis=1)], "the sentence is empty. Fill it in.")
    cells = rows[study.columns].to_numpy().tolist()
    kept = [*keys, "experiment", "text"] if study.columns == ["text"] else [*keys, "experiment"]
    if not by_factor:
        return Items(_theirs(study, rows, [*kept, "condition"]), cells, problems)
    for factor, levels in study.factors.items():
        for row, level in rows[factor][~rows[factor].isin([*levels, ""])].items():
            problems.error(row, f"`{factor}` has the unknown level {level!r}. Use {', '.join(levels)}.")
    names = pd.Series(["_".join(levels) or ONLY for levels in rows[list(study.factors)].to_numpy()], rows.index)
    if "condition" in rows:
        other = rows["condition"].isin(crossed(study.factors)) & (rows["condition"] != names)
        problems.error(rows.index[other], "`condition` names other levels than the factors' columns do. Mend one.")
        rows = rows.drop(columns="condition") if (rows["condition"] == names).all() else rows
    return Items(_theirs(study, rows, [*kept, *study.factors]).assign(condition=names), cells, problems)


def _rating(study: FactorialStudy) -> str:
    return study.ratings or "rating"


def _averaged(problems: Problems, sentence: list[str], rating: str, missing: str) -> pd.DataFrame:
    """From a row per participant and sentence to a row per sentence, with its mean rating and the single ones."""
    rows = problems.table
    problems.filled("participant")
    groups = rows.groupby(list(dict.fromkeys(sentence)), sort=False).ngroup()
    values = numbers.ratings(rows, rating, problems.source.name, missing).groupby(level=0, sort=False).mean()
    varying = [name for name, most in rows.groupby(groups).nunique().max().items() if most > 1 and name != rating]
    if lost := [name for name in varying if name != "participant"]:
        warn(f"{problems.source.name}: columns that differ between a sentence's rows are not kept: {some(lost, 20)}.")
    single = pd.Series(list(zip(rows["participant"], values, strict=True)), rows.index).groupby(groups).agg(list)
    added = {
        rating: values.groupby(groups).transform("mean").map(repr).replace("nan", ""),
        "n_ratings": values.groupby(groups).transform("count").astype(str),
        BY_PARTICIPANT: groups.map(single),
    }
    return rows.drop(columns=varying).assign(**added)[~groups.duplicated()]


def _wide(study: FactorialStudy, sheet: Sheet, context: list[Column], problems: Problems, keys: list[str]) -> Items:
    rows, conditions = problems.table, study.conditions[""]
    columns = [column for name in conditions for column in _regions(study, _divided(study, rows[name], problems))]
    texts, before = _shown(study, sheet, columns, context)
    problems.source = sheet.source
    cells = np.array(texts, object).T.reshape(-1, len(study.columns)).tolist()
    table = _theirs(study, rows.drop(columns=conditions), keys).assign(**before)
    table = table.loc[rows.index.repeat(len(conditions))].assign(condition=conditions * len(rows))
    spelt = {re.sub(r"[\W_]+", "_", column.casefold()): column for column in rows}
    for form in ("{0}_{1}", "{1}_{0}"):  # good_rating or rating_good
        names = [re.sub(r"[\W_]+", "_", form.format(name, _rating(study)).casefold()) for name in conditions]
        rated = [spelt.get(name, "") for name in names]
        if any(rated) and _rating(study) not in table:
            table[_rating(study)] = rows.reindex(columns=rated, fill_value="").to_numpy().ravel()
    return Items(table, cells, problems)


def _divided(study: FactorialStudy, cells: pd.Series, problems: Problems) -> list[pd.Series]:
    """One condition's column as a column for each region."""
    rows = [_parts(study, text) for text in cells]
    for row, parts in zip(cells.index, rows, strict=True):
        if len(parts) != len(study.columns) or (len(parts) > 1 and not any(parts)):
            problems.error(row, f"`{cells.name}` needs its regions, like this: {f' {BAR} '.join(study.columns)}")
            parts[:] = [" ".join(parts)] * len(study.columns)
    return [pd.Series(region, cells.index, name=cells.name) for region in zip(*rows, strict=True)]


def _parts(study: FactorialStudy, text: str) -> list[str]:
    return [part.strip() for part in text.split(BAR)] if len(study.columns) > 1 else [text]


def fields(study: FactorialStudy) -> list[str]:
    """The columns that the templates and the variants draw on."""
    names = []
    for experiment, templates in study.templates.items():
        wanted = dict.fromkeys(name.lower() for name, _ in FIELD.findall(" ".join(templates.values())))
        for variant in study.variants.get(experiment, [{}]):
            names += [name for name in wanted if name not in variant]
            names += [name.lower() for name, _ in FIELD.findall(" ".join(variant.values()))]
    if study.templates and not names:
        raise InputError(f"{study.path}: no template has a field from the items. Write one as {{column}}.")
    return list(dict.fromkeys(names))


def _frames(study: FactorialStudy, sheet: Sheet, context: list[Column], problems: Problems, keys: list[str]) -> Items:
    each = sum(len(templates) * len(study.variants.get(name, [{}])) for name, templates in study.templates.items())
    if (count := each * len(problems.table)) > MAX_SENTENCES:
        raise InputError(
            f"{problems.source.name}: {len(problems.table):,} frames with {each:,} sentences each make {count:,}, and "
            f"the limit is {MAX_SENTENCES:,}. Use fewer frames or variants."
        )
    rows, values, labels, cells = zip(*_fill(study, problems), strict=True)
    table, ours = pd.DataFrame(values, list(rows)), pd.DataFrame(labels, list(rows))
    for key in keys:  # a variant's field is the user's column, whatever its name
        if not any(key in variant for variants in study.variants.values() for variant in variants):
            del table[key]
    if "" in study.conditions:
        del ours["experiment"]
    regions = [pd.Series(region, list(rows), name="a filled template") for region in zip(*cells, strict=True)]
    texts, before = _shown(study, sheet, _regions(study, regions), context)
    problems.source = sheet.source
    table = _theirs(study, table, []).assign(**{name: ours[name].to_numpy() for name in ours}, **before)
    return Items(table, list(zip(*texts, strict=True)), problems)


def _fill(study: FactorialStudy, problems: Problems) -> Iterator[tuple[int, dict[str, str], dict[str, str], list[str]]]:
    frames, size = problems.table.to_dict("index"), 0
    for experiment, templates in study.templates.items():
        variants = study.variants.get(experiment, [{}])
        parts = {condition: _parts(study, template) for condition, template in templates.items()}
        for row, frame in frames.items():
            place = f"{problems.source.name}, row {row}"
            for number, variant in enumerate(variants, 1):
                values = frame | {name: _filled(text, frame, place) for name, text in variant.items()}
                name = f"{frame['id']}.{number}" if variants[1:] else frame["id"]
                labels = {"id": name, "frame": frame.get("frame", frame["id"]), "experiment": experiment}
                for condition, written in parts.items():
                    cells = [_filled(part, values, place) for part in written]
                    if (size := size + sum(map(len, cells))) > MAX_CHARACTERS:
                        raise InputError(
                            f"{place}: the sentences pass {MAX_CHARACTERS:,} characters. Use fewer frames."
                        )
                    yield row, values, labels | {"condition": condition}, cells


def _filled(template: str, values: dict[str, str], place: str) -> str:
    def value(field: re.Match[str]) -> str:
        text = values[field[1].lower()]
        text = re.sub(r"^an?\s+", "", text, flags=re.IGNORECASE) if field[2] else text
        return prose.capitalized(text) if field[1][0].isupper() else text

    if len(template) > MAX_ITEM or len(text := FIELD.sub(value, template)) > MAX_ITEM:
        raise InputError(f"{place}: a filled template is over-long, past {MAX_ITEM:,} characters. Shorten it.")
    return text
