"""Find every use of a marker in running text, in memory that does not grow with the text."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from inasmuch.errors import InputError, some
from inasmuch.provenance import Record, Source, recorded
from inasmuch.studies.mining import sentences, sources
from inasmuch.tables import Table, columns
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet

__all__ = ["occurrences"]
COLUMNS = ["id", "file", "folder", "row", "column", "start", "end", *sentences.COLUMNS]
Row = dict[str, Any]


def occurrences(
    paths: Table | Sequence[str | Path],
    marker: str,
    text: str = "",
    record: Record = None,
    encoding: str = "",
    quotes: str = "",
) -> pd.DataFrame:
    """A row for each occurrence of an English `marker` in `paths`: files, folders or a DataFrame.

    `text` names a table's column of texts, or several with commas between. `record`, `encoding` and `quotes` are as in
    `tables.read`. The rows are those of `inasmuch mine`, with the columns in `COLUMNS`.

    >>> occurrences(pd.DataFrame({"text": ["Take a coat. Otherwise, you will freeze."]}), "otherwise")["rhs"].tolist()
    ['you will freeze.']
    """
    reading = Reading.of(text=text, encoding=encoding, quotes=quotes)
    if isinstance(paths, pd.DataFrame):
        found = list(rows(paths, marker, reading))
        source = Source.of("the table", paths.to_csv(index=False), "your table")
    elif given := [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]:
        found = list(rows(given, marker, reading))
        credit = some(path.absolute().name for path in given)
        checksum = _checksum(sources.files(given, bool(reading.text)).values())
        source = Source(" ".join(map(str, given)), checksum, f"your texts in {credit}")
    else:
        raise InputError("There is nothing to mine. Give a file or a folder.")
    table = pd.DataFrame(found).fillna("") if found else pd.DataFrame(columns=COLUMNS, dtype=str)
    return recorded(table, replace(source, settings=reading.given), record)


def _checksum(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        if not path.exists():  # it names a workbook's sheet
            path = path.with_name(path.name.rpartition("#")[0])
        with path.open("rb") as file:
            while block := file.read(sources.BLOCK):
                digest.update(block)
    return digest.hexdigest()


def rows(paths: pd.DataFrame | Sequence[Path], marker: str, reading: Reading) -> Iterator[Row]:
    """The cells of COLUMNS, then a table's other columns, for each match."""
    search, names = sentences.pattern(marker), columns.names(reading.text)
    files: Mapping[str, Any] = {"": paths} if isinstance(paths, pd.DataFrame) else sources.files(paths, bool(names))
    for cells, (where, theirs) in sentences.readings(_places(files, search, names, reading)):
        yield where | dict(zip(sentences.COLUMNS, cells, strict=True)) | theirs


def _places(
    files: Mapping[str, Any], search: re.Pattern[str], names: Sequence[str], reading: Reading
) -> Iterator[tuple[sentences.Place, tuple[Row, Row]]]:
    with tqdm(desc="Mining", unit=" characters", unit_scale=True, disable=None, delay=2, leave=False) as bar:
        for name, path in files.items():
            is_table = isinstance(path, pd.DataFrame) or sources.suffix(path) in sources.TABLES
            texts: Iterable[tuple[Any, str, Iterable[str], Row]]
            if is_table or (names and len(files) == 1):
                texts = _cells(path, names or ["text"], search, reading)
            else:
                texts = [("", "", sources.blocks(path, reading.encoding), {})]
            folder = name.rpartition("/")[0].partition("/")[0]
            for row, column, blocks, theirs in texts:
                for offset, found in sources.matches(_counted(blocks, bar), search):
                    start, end = offset + found.start(), offset + found.end()
                    key = ":".join(str(part) for part in (name, row, column if names[1:] else "", start) if part != "")
                    cells = dict(zip(COLUMNS, [key, name, folder, row, column, start, end], strict=False))
                    yield sentences.place(found.string, *found.span()), (cells, theirs)


def _counted(blocks: Iterable[str], bar: Any) -> Iterator[str]:
    for block in blocks:
        yield block
        bar.update(len(block))


def _cells(
    path: Table, names: Sequence[str], search: re.Pattern[str], reading: Reading
) -> Iterator[tuple[Any, str, Any, Row]]:
    """The cells that hold the marker, each with its row's number, its column and the row's other cells."""
    table = Sheet.open(path, *([name] for name in names), reading=reading).table
    searched = [name for name in names if name in table]
    holding = table[[any(map(search.search, texts)) for texts in table[searched].to_numpy()]]
    others = holding.drop(columns=searched)
    others = columns.set_aside(others, [name for name in others if name.casefold() in COLUMNS])
    for row, texts, cells in zip(holding.index.tolist(), holding[searched].to_numpy(), others.to_numpy(), strict=True):
        for column, text in zip(searched, texts, strict=True):
            yield row, column, [text], dict(zip(others.columns, cells, strict=True))
