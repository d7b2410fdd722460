"""From a file, a folder or a DataFrame to a table of text as it was typed, indexed by a spreadsheet's row numbers."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.provenance import Source
from inasmuch.tables import formats, headers
from inasmuch.tables.formats import Rows
from inasmuch.tables.headers import Layouts
from inasmuch.tables.settings import Reading

Table: TypeAlias = str | Path | pd.DataFrame
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson", ".json")
_NOT_DATA = (".md", ".pdf", ".docx", ".html", ".py", ".r", ".rmd", ".ipynb", ".toml", ".png", ".ini", ".db")
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how an .xlsx and an .xls file start


def load(
    table: Table,
    layouts: Layouts,
    reading: Reading,
    optional: Sequence[str] = (),
    lines: str | None = None,
    numeric: Collection[str] = (),
    labels: Collection[str] = (),
    remedy: str = "",
) -> tuple[pd.DataFrame, Source]:
    """The table and where it came from. `tables.read` explains the arguments."""
    options: dict[str, Any] = {"optional": optional, "numeric": numeric, "labels": labels, "remedy": remedy}
    layouts = layouts or [[]]
    if isinstance(table, pd.DataFrame):
        cells = table.astype(object).where(table.notna(), "").astype(str)
        rows = formats.numbered([[str(column) for column in table.columns], *cells.to_numpy().tolist()], 0)
        source = Source.of("the table", cells.to_csv(index=False), "your table")
        return headers.frame(rows, source.name, layouts, **options), source
    path, sheet = Path(table).expanduser(), ""
    if path.is_dir():
        return _stacked(path, layouts, reading, options)
    if "#" in path.name and not path.exists():
        name, _, sheet = path.name.rpartition("#")
        path = path.with_name(name)
    if other := formats.OTHERS.get(path.suffix.lower()):
        raise InputError(f"{path}: this is {other}")
    data = formats.read_bytes(path)
    if data.startswith(_WORKBOOK):
        rows = _sheet(path, data, sheet, layouts)
    else:
        rows = _rows(path, formats.decode(data, path, reading.encoding), layouts, lines, reading.quotes)
    source = Source.of(table, data, f"your file {Path(table).name}")
    return headers.frame(rows, source.name, layouts, **options), source


def _stacked(folder: Path, layouts: Layouts, reading: Reading, options: dict[str, Any]) -> tuple[pd.DataFrame, Source]:
    """A folder with a file per participant. `file` names each row's, and is its `participant` if there is none."""
    visible = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name[0] not in ".~"]
    files = [path for path in visible if path.suffix.lower() not in _NOT_DATA and path.stem.upper() != "README"]
    endings = ", ".join(SUFFIXES)
    if not files:
        raise InputError(f"{folder}: a folder with no tables in it. Give a file, or a folder of {endings}.")
    if unknown := [path.name for path in files if path.suffix.lower() not in SUFFIXES]:
        raise InputError(
            f"{folder}: {some(unknown)} may be data. Move it out, or give it one of the endings {endings}."
        )
    needed = [[name for name in layout if name not in ("file", "participant")] for layout in layouts]
    parts, checksums = [], []
    for path in files:
        part, source = load(path, needed, reading, **options)
        part = part.assign(file=part.get("file", path.stem), participant=part.get("participant", path.stem))
        parts.append(part.set_axis([f"{row} of {path.name}" for row in part.index]))
        checksums.append(source.sha256)
        if sum(map(len, parts)) > formats.MAX_ROWS:
            raise InputError(f"{folder}: more than {formats.MAX_ROWS:,} rows in all. Split it into several folders.")
    source = Source.of(folder, "".join(checksums), f"your {len(files)} files in {folder.resolve().name}")
    return pd.concat(parts).fillna("").rename_axis("row"), source


def _sheet(path: Path, data: bytes, sheet: str, layouts: Layouts) -> Rows:
    from inasmuch.tables import _workbook

    if not data.startswith(b"PK"):
        raise InputError(f"{path}: an old .xls or a password-protected workbook. Save it as a plain .xlsx or as CSV.")
    book = _workbook.sheets(data, path)
    if sheet:
        if sheet not in book:
            raise InputError(f"{path}: there is no sheet {sheet!r}. Its sheets are {some(book)}.")
        return book[sheet]
    fitting = [name for name, rows in book.items() if headers.find(rows, layouts) is not None]
    if len(fitting) > 1:
        raise InputError(f"{path}: the sheets {some(fitting)} could each be meant. Write {path}#{fitting[0]}.")
    return book[(fitting or list(book))[0]]


def _rows(path: Path, text: str, layouts: Layouts, lines: str | None, quotes: str) -> Rows:
    """The content tells the format, since programs give any ending to any of them."""
    opens_an_object = re.match(r'\s*(?:\[\s*)?\{\s*"', text)
    is_named_json = path.suffix.lower().endswith(("json", "jsonl"))
    if opens_an_object or (is_named_json and text[:1] in "[{"):
        return formats.json_rows(text, path)
    if text.startswith("#") and re.search(formats.IBEX, text):
        return formats.ibex_rows(text, lambda names: headers.find({0: names}, layouts) is not None)
    return _delimited(path, text, layouts, lines, quotes)


def _delimited(path: Path, text: str, layouts: Layouts, lines: str | None, quotes: str) -> Rows:
    """The separator is the one that gives the widest header with a layout's names."""
    suffix = path.suffix.lower()
    text, separators = formats.separators(text)
    may_be_prose = bool(lines) and suffix in (".txt", "") and "\t" not in text
    tops = {separator: formats.top(text, separator) for separator in separators}
    found = []
    for separator, top in tops.items():
        number = headers.find(top, layouts)
        if number is not None and (not may_be_prose or _heads_a_table(top, number)):
            found.append((len(top[number]), separator, number))
    if not found and may_be_prose:
        return formats.numbered(([line] for line in [str(lines), *text.split("\n")]), 0)
    if not found:  # the widest first row is the best one to show in the error
        return max(tops.values(), key=lambda top: len(next(iter(top.values()), [])))
    width, separator, number = max(found, key=lambda one: one[0])
    if width == 1:  # commas and semicolons are then text
        separator = formats.NO_SEPARATOR if suffix == ".csv" else "\t"
        if not quotes and suffix == ".txt" and text[0] != '"':
            quotes = "literal"
    return formats.split(text, separator, number, path, quotes)


def _heads_a_table(top: Rows, number: int) -> bool:
    """A line of prose may have a column's name between its commas."""
    if len(top[number]) == 1:
        return number == min(top)
    header = top[number]
    below = [row for at, row in top.items() if at > number]
    as_wide = [row for row in below if len(row) >= len(header)]
    return len(as_wide) > len(below) / 2 and not header[-1].endswith((".", "!", "?"))
