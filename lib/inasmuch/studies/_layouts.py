"""From a sheet of factorial items, in any of its shapes, to a row per item and condition."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from inasmuch import prose, tables
from inasmuch.contrasts import BY_PARTICIPANT, OURS
from inasmuch.corpora import downloads, lieder
from inasmuch.environment import setting
from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Source
from inasmuch.studies._design import BAR, FIELD, ONLY, crossed
from inasmuch.studies.definition import FactorialStudy
from inasmuch.tables import Table
from inasmuch.tables.checks import MAX_ITEM, Problems, ratings
from inasmuch.tables.columns import set_aside

MAX_SENTENCES = 1_000_000  # that templates may make
MAX_CHARACTERS = 200_000_000


@dataclass(frozen=True)
class Sheet:
    """`table` has `id`, `condition` and the user's columns, and is indexed by the rows of their file."""

    table: pd.DataFrame
    cells: list[Sequence[str]]  # each row's regions
    problems: Problems


def read(study: FactorialStudy, items: Table) -> Sheet:
    if items is not study.items:
        return _table(study, items)
    if study._suite:
        return _published(study, *study._suite)
    if study.items.name == "lieder" and not study.items.exists():
        return _published(study, lieder.items(), downloads.source("lieder"))
    return _table(study, items)


def _published(study: FactorialStudy, table: pd.DataFrame, source: Source) -> Sheet:
    """Published items are scored as they are, so their spelling and spacing get no remarks."""
    problems = Problems(table[["id"]], source, english=False)
    problems.filled("id")
    if missing := set(study.columns) - set(table):
        raise InputError(f"{study.path}: `columns` has {missing.pop()!r}, which {source.name} lacks. Remove it.")
    problems.error(table.index[table[study.columns].eq("").all(axis=1)], "the sentence is empty. Fill it in.")
    return Sheet(table, table[study.columns].to_numpy().tolist(), problems)


def _table(study: FactorialStudy, items: Table) -> Sheet:
    shapes, sources = _shapes(study), list[Source]()
    always = [*study.between, *filter(None, [study.item])]
    if study.context and study.context not in study.columns:
        always.append(study.context)
    layouts = [list(dict.fromkeys([*columns, *always])) for columns in shapes.values()]
    optional = ["id", "item", "frame", "participant", _rating(study)]
    if setting("context") or (setting("text") and study.columns != ["text"]):
        raise InputError("--text and --context do not fit this study. Name its columns in the study file's `columns`.")
    options: dict[str, Any] = {"numeric": [_rating(study)], "labels": [*study.factors, *study.between, study.item]}
    raw = _identified(study, tables.read(items, *layouts, optional=optional, record=sources.append, **options))
    shape = _shape(study, raw, shapes)
    used = shapes[shape] if shape in ("wide", "frames") else study.columns
    if "id" not in raw and "item" not in used:
        raw = raw.rename(columns={"item": "id"})
    problems = Problems(raw, sources[0], study.language.code == "en")
    # A column of text that happens to be called `frame` does not group the items.
    keys = ["id", "frame"] if "frame" in raw and (shape == "frames" or "frame" not in used) else ["id"]
    if shape in ("long", "crossed"):
        return _long(study, problems, keys, shape == "crossed")
    if "id" not in raw and "frame" in keys and problems.table["frame"].is_unique:
        problems.table["id"] = problems.table["frame"]
    problems.ids()
    problems.filled(*used, *keys[1:])
    problems.prose(*used)
    return _wide(study, problems, keys) if shape == "wide" else _frames(study, problems, keys)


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


def _identified(study: FactorialStudy, raw: pd.DataFrame) -> pd.DataFrame:
    if study.item and study.item != "id":
        return set_aside(raw, ["id"]).assign(id=raw[study.item])
    if study.conditions == {"": [ONLY]} and not {"id", "item"} & set(raw):  # each distinct sentence is an item
        parts = raw.columns.intersection([*study.columns, study.context or "context"])
        return raw.assign(id=(raw.groupby(list(parts), sort=False).ngroup() + 1).astype(str)) if len(parts) else raw
    return raw


def _theirs(study: FactorialStudy, table: pd.DataFrame, kept: Sequence[str]) -> pd.DataFrame:
    """The table with room for our columns, of which it already has those in `kept`."""
    ours = [*(name for name in OURS if name != "experiment"), *_experiment(study), *study.factors]
    return set_aside(table, [name for name in ours if name not in kept])


def _long(study: FactorialStudy, problems: Problems, keys: list[str], by_factor: bool) -> Sheet:
    if "id" not in problems.table:
        raise InputError(
            f"{problems.source.name}: add a column `id` that says which rows belong to one item. If you have one by "
            'another name, write item = "NAME" in the study file.'
        )
    if {"participant", _rating(study)} <= set(problems.table):
        sentence = [*keys, *(study.factors if by_factor else ["condition"]), *study.columns, *study.between]
        sentence += [name for name in problems.table if name.casefold() == (study.context or "context").casefold()]
        problems.table = _averaged(problems, [*sentence, *_experiment(study)], _rating(study))
    rows = problems.table
    problems.filled(*keys, *(study.factors if by_factor else ["condition"]))
    problems.prose(*study.columns, optional=study.columns if study.columns[1:] else ())
    problems.error(rows.index[(rows[study.columns] == "").all(axis=1)], "the sentence is empty. Fill it in.")
    cells = rows[study.columns].to_numpy().tolist()
    kept = [*keys, "experiment", "text"] if study.columns == ["text"] else [*keys, "experiment"]
    if not by_factor:
        return Sheet(_theirs(study, rows, [*kept, "condition"]), cells, problems)
    for factor, levels in study.factors.items():
        for row, level in rows[factor][~rows[factor].isin([*levels, ""])].items():
            problems.error(row, f"`{factor}` has the unknown level {level!r}. Use {', '.join(levels)}.")
    names = pd.Series(["_".join(levels) or ONLY for levels in rows[list(study.factors)].to_numpy()], rows.index)
    if "condition" in rows:
        other = rows["condition"].isin(crossed(study.factors)) & (rows["condition"] != names)
        problems.error(rows.index[other], "`condition` names other levels than the factors' columns do. Mend one.")
        rows = rows.drop(columns="condition") if (rows["condition"] == names).all() else rows
    return Sheet(_theirs(study, rows, [*kept, *study.factors]).assign(condition=names), cells, problems)


def _rating(study: FactorialStudy) -> str:
    return study.ratings or "rating"


def _averaged(problems: Problems, sentence: list[str], rating: str) -> pd.DataFrame:
    """From a row per participant and sentence to a row per sentence, with its mean rating and the single ones."""
    rows = problems.table
    problems.filled("participant")
    groups = rows.groupby(list(dict.fromkeys(sentence)), sort=False).ngroup()
    values = ratings(rows, rating, problems.source.name).groupby(level=0, sort=False).mean()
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


def _wide(study: FactorialStudy, problems: Problems, keys: list[str]) -> Sheet:
    rows, conditions = problems.table, study.conditions[""]
    table = _theirs(study, rows.drop(columns=conditions), keys).loc[rows.index.repeat(len(conditions))]
    cells = [_parts(study, text) for text in rows[conditions].to_numpy().ravel()]
    table = table.assign(condition=conditions * len(rows))
    spelt = {re.sub(r"[\W_]+", "_", column.casefold()): column for column in rows}
    for form in ("{0}_{1}", "{1}_{0}"):  # good_rating or rating_good
        rated = [spelt.get(re.sub(r"[\W_]+", "_", form.format(c, _rating(study)).casefold())) for c in conditions]
        if any(rated) and _rating(study) not in table:
            table[_rating(study)] = (
                rows.reindex(columns=[name or "" for name in rated], fill_value="").to_numpy().ravel()
            )
    for row, condition, parts in zip(table.index, table["condition"], cells, strict=True):
        if len(parts) != len(study.columns) or (len(parts) > 1 and not any(parts)):
            problems.error(row, f"`{condition}` needs its regions, like this: {f' {BAR} '.join(study.columns)}")
            parts[:] = [" ".join(parts)] * len(study.columns)
    return Sheet(table, list(cells), problems)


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


def _frames(study: FactorialStudy, problems: Problems, keys: list[str]) -> Sheet:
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
    ours = ours.drop(columns="experiment") if "" in study.conditions else ours
    return Sheet(
        _theirs(study, table, []).assign(**{name: ours[name].to_numpy() for name in ours}), list(cells), problems
    )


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
        text = re.sub(r"^an? ", "", text, flags=re.IGNORECASE) if field[2] else text
        return prose.capitalized(text) if field[1][0].isupper() else text

    if len(template) > MAX_ITEM or len(text := FIELD.sub(value, template)) > MAX_ITEM:
        raise InputError(f"{place}: a filled template is over-long, past {MAX_ITEM:,} characters. Shorten it.")
    return text
