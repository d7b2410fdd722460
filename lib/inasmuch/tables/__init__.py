"""The one reader behind every table that a user gives: CSV, TSV, xlsx, JSON Lines and plain text.

Every cell stays text, so "NA", "None" and "007" come through as typed. The index, `row`, is the row that a spreadsheet
shows.
"""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from inasmuch.environment import setting, shipped
from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Record, Source, delivered
from inasmuch.tables import formats
from inasmuch.tables.columns import set_aside
from inasmuch.tables.formats import Rows

__all__ = ["read"]
Table: TypeAlias = str | Path | pd.DataFrame
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson", ".json")
_LABELS = ("id", "item", "frame", "participant", "condition", "experiment", "label", "rater", "worker", "choice")
_Layouts: TypeAlias = Sequence[Sequence[str]]


def read(
    table: Table,
    *layouts: Sequence[str],
    optional: Sequence[str] = (),
    lines: str | None = None,
    numeric: Sequence[str] = (),
    encoding: str | None = None,
    quotes: str | None = None,
    record: Record = None,
    labels: Sequence[str] = (),
    remedy: str = "",
) -> pd.DataFrame:
    """Read a `table` that has all the columns of at least one of the `layouts`: a file, a folder or a DataFrame.

    Those columns and the `optional` ones are found in any case and renamed as given; others keep their names. If some
    are missing, the error ends with the `remedy`. Title rows above the header and empty rows are passed over. A .txt
    file with no header is read into the column `lines`, a row per line. `book.xlsx#Name` picks a sheet; its `numeric`
    columns and those of `labels` give their values, however they are displayed.

    `encoding` is for a file that is not Unicode. `quotes` says whether quotation marks enclose cells ("csv") or are
    text ("literal"). They default to the notebook's parameters or the command's flags, as do the names of the columns
    of text and context. Pass `results.record` as `record`, and the run credits the file.

    >>> read(pd.DataFrame({"Text": ["NA"]}), ["text"])["text"].tolist()
    ['NA']
    """
    options: dict[str, Any] = {"numeric": numeric, "labels": labels, "remedy": remedy}
    if isinstance(table, pd.DataFrame):
        cells = table.astype(object).where(table.notna(), "").astype(str)
        rows = formats.numbered([[str(column) for column in table.columns], *cells.to_numpy().tolist()], 0)
        frame, data = _frame(rows, "the table", layouts, optional, **options), cells.to_csv(index=False).encode()
        return delivered(frame, Source.of("the table", data, "your file the table"), record)
    path, sheet, roles = Path(table).expanduser(), "", {}
    if path.is_dir():
        reader = partial(read, optional=optional, encoding=encoding, quotes=quotes, **options)
        return _stacked(path, reader, layouts, record)
    if "#" in path.name and not path.exists():
        path, sheet = path.with_name(path.name.rpartition("#")[0]), path.name.rpartition("#")[2]
    if not path.is_relative_to(shipped("data")):
        quotes, roles = quotes or setting("quotes"), _roles(layouts, optional)
    if roles:
        fitting = [names for names in layouts if roles.keys() - optional <= set(names)] or layouts
        layouts, lines = tuple([*(n for n in names if n not in roles), *roles.values()] for names in fitting), None
    if other := formats.OTHERS.get(path.suffix.lower()):
        raise InputError(f"{path}: this is {other}")
    data = formats.read_bytes(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        rows = _sheet(path, data, sheet, layouts)
    else:
        rows = _rows(path, formats.decode(data, path, encoding), layouts, lines, quotes)
    frame = _frame(rows, str(table), layouts, [column for column in optional if column not in roles], **options)
    return delivered(_cast(frame, roles), Source.of(table, data, f"your file {Path(table).name}"), record)


def _cast(frame: pd.DataFrame, roles: dict[str, str]) -> pd.DataFrame:
    """Copy the user's columns under our names. Any other that could be taken for one of them steps aside."""
    rivals = {"lhs", "rhs"} if "passage" in roles else set(roles)
    kept = set_aside(frame, [column for column in frame if _key(column) in rivals])
    return kept.assign(**{ours: frame[theirs] for ours, theirs in roles.items()})


def _stacked(folder: Path, reader: Callable[..., pd.DataFrame], layouts: _Layouts, record: Record) -> pd.DataFrame:
    """A folder with a file per participant. `file` names each row's, and is its `participant` if there is none."""
    files = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES and path.name[0] not in ".~"]
    if not files:
        raise InputError(f"{folder}: a folder with no tables in it. Give a file, or a folder of {', '.join(SUFFIXES)}.")
    parts, sources = [], list[Source]()
    for path in files:
        needed = [[name for name in layout if name not in ("file", "participant")] for layout in layouts]
        part = reader(path, *needed, record=sources.append)
        part = part.assign(file=part.get("file", path.stem), participant=part.get("participant", path.stem))
        parts.append(part.set_axis([f"{row} of {path.name}" for row in part.index]))
        if sum(map(len, parts)) > formats.MAX_ROWS:
            raise InputError(f"{folder}: more than {formats.MAX_ROWS:,} rows in all. Split it into several folders.")
    source = Source.of(
        folder, "".join(s.sha256 for s in sources), f"your {len(files)} files in {folder.resolve().name}"
    )
    return delivered(pd.concat(parts).fillna("").rename_axis("row"), source, record)


def _roles(layouts: _Layouts, optional: Sequence[str]) -> dict[str, str]:
    """Our name for the columns that --text and --context name, among those that the caller asks for."""
    text, context = setting("text"), setting("context")
    asked = {*optional, *(name for layout in layouts for name in layout)}
    roles = {"lhs": context, "rhs": text} if context and "lhs" in asked else {"passage": text}
    roles |= {"text": text, "context": context}
    return {ours: theirs for ours, theirs in roles.items() if theirs not in (None, "", ours) and ours in asked}


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().strip('"').strip().casefold())


def _width(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _header(rows: Rows, layouts: _Layouts) -> int | None:
    """The first row with a layout's names, unless what stands above it looks like data and not like a title."""
    above: list[list[str]] = []
    for number, row in islice(rows.items(), formats.HEADER_WITHIN):
        if any({_key(name) for name in layout} <= set(map(_key, row)) for layout in layouts):
            apart = number - 1 not in rows or (len(row) == 1 and all(" " in title[0] for title in above))
            return number if (apart and len(above) < 4) or all(_width(t) < _width(row) for t in above) else None
        above.append(row)
    return None


def _sheet(path: Path, data: bytes, sheet: str, layouts: _Layouts) -> Rows:
    from inasmuch.tables import _workbook

    if not data.startswith(b"PK"):
        raise InputError(f"{path}: an old .xls or a password-protected workbook. Save it as a plain .xlsx or as CSV.")
    book = _workbook.sheets(data, path)
    if sheet and sheet not in book:
        raise InputError(f"{path}: there is no sheet {sheet!r}. Its sheets are {some(book)}.")
    fitting = [sheet] if sheet else [name for name, rows in book.items() if _header(rows, layouts) is not None]
    if len(fitting) > 1:
        raise InputError(f"{path}: the sheets {some(fitting)} could each be meant. Write {path}#{fitting[0]}.")
    return book[(fitting or list(book))[0]]


def _rows(path: Path, text: str, layouts: _Layouts, lines: str | None, quotes: str | None) -> Rows:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".txt" and text.lstrip().startswith('{"')):
        return formats.json_rows(text, path)
    if text.startswith("#") and re.search(formats.IBEX, text):
        return formats.ibex_rows(text, lambda names: _header({0: names}, layouts) is not None)
    return _delimited(path, text, layouts, lines, quotes)


def _delimited(path: Path, text: str, layouts: _Layouts, lines: str | None, quotes: str | None) -> Rows:
    """The separator is the one that gives the widest header with a layout's names."""
    suffix, (text, separators) = path.suffix.lower(), formats.separators(text)
    may_be_prose = bool(lines) and suffix in (".txt", "") and "\t" not in text
    tops, found = {separator: formats.top(text, separator) for separator in separators}, []
    for separator, top in tops.items():
        if (number := _header(top, layouts)) is not None and (not may_be_prose or _heads_a_table(top, number)):
            found.append((len(top[number]), separator, number))
    if not found and may_be_prose:
        return formats.numbered(([line] for line in [str(lines), *text.split("\n")]), 0)
    if not found:
        return max(tops.values(), key=lambda top: sum(map(len, islice(top.values(), 1))))
    width, separator, number = max(found, key=lambda one: one[0])
    if width == 1:  # commas and semicolons are then text
        separator = "\0" if suffix == ".csv" else "\t"
        quotes = quotes or ("literal" if suffix == ".txt" and text[0] != '"' else None)
    return formats.split(text, separator, number, path, quotes)


def _heads_a_table(top: Rows, number: int) -> bool:
    """A line of prose may have a column's name between its commas."""
    if len(top[number]) == 1:
        return number == min(top)
    below = [len(row) >= len(top[number]) for at, row in top.items() if at > number]
    return 2 * sum(below) > len(below) and not top[number][-1].endswith((".", "!", "?"))


def _frame(
    rows: Rows,
    name: str,
    layouts: _Layouts,
    optional: Sequence[str],
    numeric: Sequence[str],
    labels: Sequence[str],
    remedy: str,
) -> pd.DataFrame:
    if (top := _header(rows, layouts)) is None:
        raise _no_header(rows, name, layouts, remedy)
    known = {_key(column): column for column in [*optional, *(column for layout in layouts for column in layout)]}
    header, body = _names(rows[top], known, f"{name}, row {top}"), _body(rows, top, name)
    _check_near_misses(
        name, body, header, [column for column in header if _key(column) not in known], set(optional) - set(header)
    )
    used = [index for index, column in enumerate(header) if _key(column) in known and column not in numeric]
    _check(body, rows[top], header, used, [*_LABELS, *labels], name)
    if name.lower().endswith((".csv", "-")):
        body = {number: list(map(formats.unguarded, row)) for number, row in body.items()}
    cells = [list(map(str, row[: len(header)])) + [""] * (len(header) - len(row)) for row in body.values()]
    columns = [column or f"column_{number}" for number, column in enumerate(header, 1)]
    frame = pd.DataFrame(cells, pd.Index(list(body), name="row"), columns, dtype=str)
    return frame.drop(columns=[c for c in set(columns) - set(header) if frame[c].str.strip().eq("").all()])


def _names(cells: list[str], known: dict[str, str], place: str) -> list[str]:
    header = [known.get(_key(cell), cell.strip()) for cell in cells]
    while not header[-1]:
        header.pop()
    if twice := [column for column in dict.fromkeys(header) if column and header.count(column) > 1]:
        raise InputError(f"{place}: the column {twice[0]!r} appears twice. Rename or remove one.")
    return header


def _no_header(rows: Rows, name: str, layouts: _Layouts, remedy: str) -> InputError:
    wanted = ", or ".join(" and ".join(f"`{column}`" for column in layout) for layout in layouts)
    seen = next((f"Its first row has: {some([c[:30] for c in r], 12)}." for r in rows.values()), "It is empty.")
    if not remedy and any({"text", "passage"} & set(layout) for layout in layouts):
        remedy = "Or name your own columns as the parameters `text` and `context` (--text and --context)."
    return InputError(f"{name}: no header row with {wanted}. {seen} Put such a header first. {remedy}".strip())


def _body(rows: Rows, top: int, name: str) -> Rows:
    qualtrics = rows.get(top + 2, [""])[0].startswith('{"ImportId"')  # two more rows of headings
    body = {number: row for number, row in rows.items() if number > (top + 2 if qualtrics else top)}
    if skipped := [number for number in rows if number != top and number not in body]:
        warn(f"{name}: row {top} is the header. Row {some(skipped)} was passed over as a title or a heading.")
    if not body:
        raise InputError(f"{name}: no rows under the header. Add at least one.")
    if len(body) > formats.MAX_ROWS:
        raise InputError(f"{name}: more than {formats.MAX_ROWS:,} rows. Split it into several files.")
    return body


def _check_near_misses(name: str, body: Rows, header: list[str], unused: list[str], missing: set[str]) -> None:
    """A misspelt `context` would change every score. Another optional column only goes unused."""
    others = {_key(column): column for column in unused}
    for column in sorted(missing):
        if near := [others[key] for key in get_close_matches(column, others, 1, 0.8)]:
            cells = "".join(cell for row in body.values() for cell in row[header.index(near[0]) :][:1])
            if column == "context" and " " in cells:
                raise InputError(
                    f"{name}: is `{near[0]}` the context? If so, name it as `context` (--context {near[0]}). If not, "
                    "give it a name that is less alike."
                )
            warn(f"{name}: the column `{near[0]}` is not used. If it is meant as `{column}`, rename it.")


def _check(body: Rows, typed: list[str], header: list[str], used: list[int], labels: list[str], name: str) -> None:
    shortest = min(map(len, body.values()))
    by_hand = name.lower().endswith((".csv", ".txt"))  # where a comma in the text may go unquoted
    quote = "Put text that contains the separator in quotation marks"
    for number, row in body.items():
        if "".join(row[len(header) :]).strip():
            raise InputError(
                f"{name}, row {number}: more cells than the header's {len(header)}. {quote}, or name the column."
            )
        if row == typed and len(header) > 1:
            raise InputError(f"{name}, row {number}: repeats the header. Remove the row.")
        if max(map(len, row)) > formats.MAX_CELL:
            raise InputError(f"{name}, row {number}: a cell has over {formats.MAX_CELL:,} characters. Split it.")
        for index in (index for index in used if index < len(row)):
            cell, after = row[index], "".join(row[index + 1 : index + 2])
            runs_on = len(row) > shortest or (
                index + 1 not in used and after[1:2].isalpha() and header[index] not in labels
            )
            if by_hand and after[:1] == " " and runs_on:
                raise InputError(
                    f"{name}, row {number}: `{header[index]}` may be cut short: {cell[-20:]!r} is followed by a cell "
                    f"{after[:20]!r}. {quote}, or remove the space after the separator."
                )
            if isinstance(cell, formats.Doubtful) and (cell.fatal or header[index] not in labels):
                raise InputError(f"{name}, row {number}: `{header[index]}` {cell.why}")
