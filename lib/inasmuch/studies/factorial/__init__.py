"""The sentences of a factorial study, in the form that `inasmuch.contrasts` takes."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice, pairwise
from typing import Any

import pandas as pd
import regex

from inasmuch import prose
from inasmuch.contrasts import CONTEXT, OURS, Prediction, selected_column
from inasmuch.corpora import downloads
from inasmuch.errors import InputError, some
from inasmuch.provenance import Record, recorded
from inasmuch.studies.factorial import _layouts
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.design import crossed
from inasmuch.tables import Table, marks
from inasmuch.tables.checks import Problems
from inasmuch.tables.columns import sample

__all__ = ["load", "score"]
_CELL = regex.compile(r"(?<!\\[pPN])\{([^\W\d]\w*)\}")  # in a region's pattern, a column of the items
_PATTERN_SECONDS = 1.0  # of processor time that a region's pattern may take, beyond a millisecond a sentence


def load(
    study: FactorialStudy, items: Table = "bundled", limit: int = 0, record: Record = None, **reading: str
) -> pd.DataFrame:
    """Read and check the `items` of a factorial `study`: its own, or a table in a shape that docs/studies.md gives.

    Returns a row per item and condition, with `id`, `frame`, `condition`, `text`, `regions` and your other columns.
    `limit` keeps a seeded sample of that many frames. `record` and the `reading` settings are as in `tables.read`.

    >>> load(studies.load("agreement"), limit=1)["id"].nunique()
    1
    """
    sheet = _layouts.read(study, study.items_file(items), reading)
    sentences = _assemble(study, sheet.table, sheet.cells)
    _check_between(study, sentences, sheet.problems)
    _check_items(study, sentences, sheet.problems)
    if not study._suite and not study.empty_regions:
        _check_empty(study, sentences, sheet.problems)
    for prediction in study.predictions:
        _check_regions(study, prediction, _selected(study, prediction, sentences, sheet.problems), sheet.problems)
    for region in study.region_of_interest:
        empty = [len(set(spans.get(region, (0, 0)))) == 1 for spans in sentences["regions"]]
        sheet.problems.error(sentences.index[empty], f"the region `{region}` is empty or not found. Fill it in.")
    sheet.problems.report()
    return recorded(first_frames(sentences, limit), study.credited(sheet.problems.source), record)


def assemble(study: FactorialStudy, table: pd.DataFrame) -> pd.DataFrame:
    """Add `text`, `regions`, `frame` and `experiment`. With several experiments an id becomes `experiment/id`."""
    return _assemble(study, table, table[study.columns].to_numpy().tolist())


def _assemble(study: FactorialStudy, table: pd.DataFrame, cells: Sequence[Sequence[str]]) -> pd.DataFrame:
    texts, regions = zip(*(_joined(study, parts) for parts in cells), strict=True) if cells else ((), ())
    for name in study.patterns:
        for spans, found in zip(regions, _search(study, name, texts, table), strict=True):
            spans |= {name: found.span()} if found else {}
    added = {
        column: [parts[place] for parts in cells]
        for place, column in enumerate(study.columns)
        if column not in table and column not in OURS
    }
    if study.context in study.columns:
        earlier = table.get(CONTEXT, [""] * len(cells))
        pairs = zip(earlier, (parts[0] for parts in cells), strict=True)
        added[CONTEXT] = ["".join(prose.spaced(pair, study.language.separator)) for pair in pairs]
    for place, factor in enumerate(study.factors):
        levels = {condition: levels[place] for condition, levels in crossed(study.factors).items()}
        added[factor] = [levels.get(condition, "") for condition in table["condition"]]
    table = table.assign(**added | {"text": list(texts), "regions": regions, "frame": table.get("frame", table["id"])})
    if "" in study.conditions:
        return table.assign(experiment=table.get("experiment", ""))
    return table.assign(id=table["experiment"] + "/" + table["id"])


def _joined(study: FactorialStudy, cells: Sequence[str]) -> tuple[str, dict[str, tuple[int, int]]]:
    """The scored text, and each region's span. The space before a region is part of it."""
    parts = [cell for column, cell in zip(study.columns, cells, strict=True) if column != study.context]
    if study._suite:  # SyntaxGym puts a space before every region
        pieces = [f" {part}" if part and any(parts[:number]) else part for number, part in enumerate(parts)]
    else:
        pieces = prose.spaced(parts, study.language.separator)
    spans = pairwise(accumulate(map(len, pieces), initial=0))
    return "".join(pieces), dict(zip(study.scored_columns, spans, strict=True))


def _search(study: FactorialStudy, name: str, texts: Sequence[str], table: pd.DataFrame) -> Iterable[Any]:
    """The `regex` package reads the patterns of `re`, and can be told when to give up."""
    written, start = study.patterns[name], time.process_time()
    fields = {field: column for field in _CELL.findall(written) if (column := selected_column(table, field))}
    for number, text in enumerate(texts):
        source = written
        for field, column in fields.items():
            typed = table[column].iloc[number]
            read = marks.undone(typed, study.language.code)[0]  # as it stands in the text, unless that is literal
            source = source.replace(f"{{{field}}}", regex.escape(typed if typed in text else read))
        pattern = regex.compile(source)
        try:
            if (left := _PATTERN_SECONDS + number / 1000 - (time.process_time() - start)) <= 0:
                raise TimeoutError
            found = list(islice(pattern.finditer(text, timeout=left), 2 if fields else 1))
        except TimeoutError:
            raise InputError(
                f"{study.path}, [regions]: the pattern of `{name}` passed its limit of {_PATTERN_SECONDS:g} second on "
                f"{text[:60]!r}. Avoid a repeat inside a repeat, such as (\\w+ ?)+."
            ) from None
        if len(found) > 1:
            raise InputError(
                f"{study.path}, [regions]: `{name}` matches twice in row {table.index[number]} ({text[:200]!r}). "
                "Narrow the pattern. For the last sentence, end it with (?=[^.]*\\.$)."
            )
        yield found[0] if found else None


def first_frames(sentences: pd.DataFrame, limit: int) -> pd.DataFrame:
    """Keep a seeded sample of `limit` frames (all for 0), and number the sentences from 0."""
    frames = sample(pd.DataFrame({"frame": sentences["frame"].unique()}), limit)["frame"]
    return sentences[sentences["frame"].isin(frames)].reset_index(drop=True).rename_axis("item")


def score(sentences: pd.DataFrame, scorer: Any, separator: str | None = None) -> pd.DataFrame:
    """The token table of the `sentences` under the `scorer`. A context is read first; `separator` is the scorer's.

    >>> tokens = score(load(studies.load("agreement"), limit=1), Scorer("distilbert/distilgpt2"))
    """
    names = "item " + sentences["id"] + ", " + sentences["condition"]
    return scorer.tokens(sentences.get(CONTEXT, ""), sentences["text"], separator=separator, names=names)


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
    """`sentences` is still indexed by the rows of the user's file."""
    items: dict[str, list[Any]] = defaultdict(list)
    if CONTEXT in sentences:
        sentences = sentences.assign(text=sentences[CONTEXT] + " " + sentences["text"])
    columns = (sentences[column].tolist() for column in ("id", "condition", "text", "frame", "experiment"))
    for row, name, *rest in zip(sentences.index, *columns, strict=True):
        items[name].append((row, *rest))
    seen: dict[tuple[str, ...], str] = {}
    is_published = downloads.is_published(study.source)  # then nobody can mend it
    for name, item in items.items():
        rows, given, texts, frames, experiments = zip(*item, strict=True)
        expected = study.conditions.get("" if "" in study.conditions else experiments[0])
        if expected is None:
            problems.error(rows[0], f"item {name} has an unknown experiment. Use one of {', '.join(study.conditions)}.")
            continue
        missing = dict.fromkeys(expected, True)
        for row, condition, text in zip(rows, given, texts, strict=True):
            problems.articles(row, text)
            if condition not in missing:
                problems.error(row, f"item {name} has the unknown condition {condition!r}. Use {', '.join(expected)}.")
            elif not missing[condition]:
                problems.error(row, f"item {name} has the condition {condition!r} twice. Remove one, or mend its id.")
            else:
                missing[condition] = False
        if lacking := [condition for condition in expected if missing[condition]]:
            problems.error(rows[0], f"item {name} lacks the condition {', '.join(lacking)}. Add a row for it.")
        if len(set(frames)) > 1:
            problems.error(rows[0], f"item {name} is in more than one frame. Give all its rows the same `frame`.")
        if len(set(texts)) < len(texts) and not is_published:
            problems.doubt(rows[0], f"item {name} has the same text in two conditions, so they will tie.")
        if (first := seen.setdefault(tuple(sorted(texts)), name)) != name and not study._suite:
            problems.doubt(rows[0], f"item {name} is a duplicate of item {first}; both will count.")


def _check_empty(study: FactorialStudy, sentences: pd.DataFrame, problems: Problems) -> None:
    """A region that nearly all items fill in a condition was left out of the others by a slip."""
    for region in study.scored_columns if study.columns[1:] else ():
        empty = sentences["regions"].map(lambda spans, name=region: spans[name][0] == spans[name][1]).astype(bool)
        groups = empty.groupby([sentences["experiment"].to_numpy(), sentences["condition"].to_numpy()])
        few = groups.transform("sum") <= (groups.transform("size") / 10).clip(lower=1)
        problems.error(
            sentences.index[empty & few & (groups.transform("size") > 2)],
            f"the region `{region}` is empty, and other items fill it in this condition. Fill it in, or write "
            "empty_regions = true at the top of the study file.",
        )


def _selected(study: FactorialStudy, p: Prediction, sentences: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """The rows that a prediction uses, once its `where` is known to lose no item by a slip."""
    where = dict(p.where)
    rows = sentences if "" in study.conditions else sentences[sentences["experiment"].isin(where.pop("experiment"))]
    rows = rows[rows["condition"].isin(p.conditions)]
    if rows.empty or not where:
        return rows
    kept, place = rows["id"].notna(), f"{problems.source.name}: {p.name!r}"
    for name, values in where.items():
        if (column := selected_column(rows, name)) is None:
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


def _check_regions(study: FactorialStudy, p: Prediction, rows: pd.DataFrame, problems: Problems) -> None:
    for region, condition in p.cells:
        if region in (*study.columns, *study.patterns):
            used = rows[(rows["condition"] == condition) & (rows["text"] != "")]
            blank = used.index[[len(set(spans.get(region, (0, 0)))) == 1 for spans in used["regions"]]]
            if p.formula and p.measure == "sum" and region in study.columns:
                problems.doubt(blank, f"the region `{region}` is empty in {condition}, and counts as 0 in {p.name!r}.")
            else:
                problems.error(blank, f"the region `{region}` is empty or not found. Fill it in.")
