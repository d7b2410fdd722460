"""From each row's regions to the text that is scored, with the place of each region in it."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import Any

import pandas as pd
import regex

from inasmuch import prose
from inasmuch.contrasts import CONTEXT, OURS, selected_column
from inasmuch.errors import InputError
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.design import crossed
from inasmuch.tables import marks
from inasmuch.tables.columns import sample

_FIELD = regex.compile(r"(?<!\\[pPN])\{([^\W\d]\w*)\}")  # in a region's pattern, a column of the items
_PATTERN_SECONDS = 1.0  # of processor time that a region's pattern may take, beyond a millisecond a sentence


def assemble(study: FactorialStudy, table: pd.DataFrame, cells: Sequence[Sequence[str]]) -> pd.DataFrame:
    """Add `text`, `regions`, `frame`, `experiment` and the factors. `cells` has each row's part of every region.

    With several experiments, an id becomes `experiment/id`.
    """
    joined = [_joined(study, parts) for parts in cells]
    texts = [text for text, _ in joined]
    regions = [spans for _, spans in joined]
    for name in study.patterns:
        for spans, found in zip(regions, _search(study, name, texts, table), strict=True):
            if found:
                spans[name] = found.span()

    added: dict[str, Any] = {}
    for place, column in enumerate(study.columns):
        if column not in table and column not in OURS:
            added[column] = [parts[place] for parts in cells]
    if study.context in study.columns:
        earlier = table.get(CONTEXT, [""] * len(cells))
        added[CONTEXT] = [_after(study, before, parts[0]) for before, parts in zip(earlier, cells, strict=True)]
    for place, factor in enumerate(study.factors):
        level_of = {condition: levels[place] for condition, levels in crossed(study.factors).items()}
        added[factor] = [level_of.get(condition, "") for condition in table["condition"]]
    added |= {"text": texts, "regions": regions, "frame": table.get("frame", table["id"])}
    table = table.copy()
    for name, values in added.items():  # `assign` cannot take a region called "self"
        table[name] = values

    if "" in study.conditions:
        return table.assign(experiment=table.get("experiment", ""))
    return table.assign(id=table["experiment"] + "/" + table["id"])


def sample_frames(sentences: pd.DataFrame, limit: int) -> pd.DataFrame:
    """Keep a seeded sample of `limit` frames (all for 0), and number the sentences from 0."""
    frames = pd.DataFrame({"frame": sentences["frame"].unique()})
    chosen = sample(frames, limit)["frame"]
    return sentences[sentences["frame"].isin(chosen)].reset_index(drop=True).rename_axis("item")


def with_context(study: FactorialStudy, sentences: pd.DataFrame) -> pd.Series:
    """Each sentence after its context, as a person would read it."""
    if CONTEXT not in sentences:
        return sentences["text"]
    pairs = zip(sentences[CONTEXT], sentences["text"], strict=True)
    return pd.Series([_after(study, context, text) for context, text in pairs], sentences.index)


def _after(study: FactorialStudy, context: str, text: str) -> str:
    return "".join(prose.spaced([context, text], study.language.separator))


def _joined(study: FactorialStudy, cells: Sequence[str]) -> tuple[str, dict[str, tuple[int, int]]]:
    """The scored text, and each region's span. The space before a region is part of it."""
    parts = [cell for column, cell in zip(study.columns, cells, strict=True) if column != study.context]
    if study._suite:  # SyntaxGym puts a space before every region
        pieces = [f" {part}" if part and any(parts[:number]) else part for number, part in enumerate(parts)]
    else:
        pieces = prose.spaced(parts, study.language.separator)
    spans = pairwise(accumulate(map(len, pieces), initial=0))
    return "".join(pieces), dict(zip(study.scored_columns, spans, strict=True))


def _search(study: FactorialStudy, name: str, texts: Sequence[str], table: pd.DataFrame) -> Iterator[Any]:
    """The match of one region's pattern in each text, or None.

    The `regex` package reads the patterns of `re`, and can be told when to give up.
    """
    written, start = study.patterns[name], time.process_time()
    fields = {field: column for field in _FIELD.findall(written) if (column := selected_column(table, field))}
    for number, text in enumerate(texts):
        source = written
        for field, column in fields.items():
            value = table[column].iloc[number]
            if value not in text:  # the reader has undone a word processor's changes in the text
                value = marks.undone(value, study.language.code)[0]
            source = source.replace(f"{{{field}}}", regex.escape(value))
        pattern = regex.compile(source)
        seconds_left = _PATTERN_SECONDS + number / 1000 - (time.process_time() - start)
        try:
            if seconds_left <= 0:
                raise TimeoutError
            found = list(islice(pattern.finditer(text, timeout=seconds_left), 2 if fields else 1))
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
