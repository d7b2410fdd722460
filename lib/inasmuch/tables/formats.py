"""From the bytes of a file to numbered rows of text, whatever program saved it."""

import codecs
import csv
import io
import json
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from inasmuch.environment import setting
from inasmuch.errors import InputError, warn

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_CELL = 1_000_000
HEADER_WITHIN = 50  # rows
Rows = dict[int, list[str]]  # by the number that a spreadsheet shows; empty rows are left out


class Doubtful(str):
    """A cell that may not be the text that was meant. That matters only in a column that is used."""

    why: str
    fatal: bool


def doubtful(text: str, why: str, fatal: bool = True) -> str:
    cell = Doubtful(text)
    cell.why, cell.fatal = why, fatal
    return cell


@lru_cache(1)
def _piped(stream: Any) -> bytes:
    """A pipe can be read only once, and a command may read its table twice."""
    return bytes(stream.read(MAX_BYTES + 1))


def read_bytes(path: Path) -> bytes:
    """The path `-` is the standard input."""
    data: bytes | None
    try:
        if str(path) in ("-", "/dev/stdin"):
            data = _piped(sys.stdin.buffer)
        else:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if data is None or len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES // 10**6} MB. Split it into several files.")
    return data


def decode(data: bytes, source: object, encoding: str | None = None) -> str:
    """Unicode, or else `encoding` (INASMUCH_ENCODING), or else Windows-1252 with a warning."""
    if data in (b"", codecs.BOM_UTF8):
        return ""
    named = encoding or setting("encoding")
    try:
        other = codecs.lookup(named or "cp1252").name
    except LookupError as error:
        raise InputError(f"There is no encoding {named!r}. Give a name such as mac_roman, cp1251 or gbk.") from error
    read = UnicodeDammit(data, user_encodings=[other] if b"\0" in data else ["utf-8", other])
    text, remedy = read.unicode_markup or "", "--encoding (mac_roman, cp1250, gbk, utf-16-le, ...)"
    expected = ("utf-8", other, read.detector.sniffed_encoding)
    if read.original_encoding not in expected or read.contains_replacement_characters or "\0" in text:
        raise InputError(f"{source}: not text in UTF-8 or {other}. Save it as CSV UTF-8 or .xlsx, or give {remedy}.")
    if not named and read.original_encoding == other and (odd := re.search(r".{0,15}[^\0-\x7f].{0,15}", text)):
        warn(f"{source} is not Unicode, so it was read as Windows-1252. If {odd[0]!r} looks wrong, give {remedy}.")
    return text.lstrip("\ufeff")


def lines(text: str) -> list[str]:
    return re.split(r"\r*\n|\r", text)


def numbered(rows: Iterable[list[str]], first: int = 1) -> Rows:
    """Stops soon after the limit, so that a huge file is refused quickly."""
    filled = ((number, row) for number, row in enumerate(rows, first) if "".join(row).strip())
    return dict(islice(filled, MAX_ROWS + HEADER_WITHIN + 3))


def top(text: str, separator: str) -> Rows:
    """The first rows, parsed leniently: enough to look for a header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    return numbered(islice(csv.reader(io.StringIO(text), delimiter=separator), HEADER_WITHIN))


def separators(text: str) -> tuple[str, str]:
    """The text with plain line ends, and the characters that may separate its cells."""
    text = "\n".join(lines(text))
    if hint := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):  # Excel's hint; it shows no row for it
        return text[hint.end() :], hint[1]
    return text, ",\t;| " if re.match(r'"[^"\n]*" "', text) else ",\t;|"  # R's spaces


def split(text: str, separator: str, header: int, source: object, quotes: str | None) -> Rows:
    """Parse delimited text. Many programs write tabs with no quoting at all, so quotation marks have two readings."""
    if quotes not in (None, "csv", "literal"):
        raise InputError(f"quotes is {quotes!r}. Use 'csv' or 'literal'.")
    head = text.split("\n", header)[header - 1]
    literal = numbered(line.removesuffix("\n").split(separator) for line in io.StringIO(text))
    padded = separator in ",;|" and 0 < head.count(separator) == head.count(separator + " ")  # "id, text"
    if quotes == "literal" or not ('"' in text or padded):
        return literal
    if head.startswith('"') and re.search(rf'\\"[^\n"{separator}]', text):  # R's write.table
        text = text.replace('\\"', '""')
    settled = bool(quotes) or '"' in head
    unquoted = separator in "\t\0" and not settled and '""' not in text
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=padded)
    started = count()
    try:
        rows = numbered(row for _, row in zip(started, reader, strict=False))
    except csv.Error as error:
        if unquoted:
            return literal
        raise InputError(
            f"{source}, row {next(started)}: a quotation mark is not closed, or text follows the closing one. Put the "
            'whole cell in quotation marks and double those inside it (""), or give --quotes literal if they are text.'
        ) from error
    return rows if settled else _likelier(rows, literal, header, separator, unquoted, source)


def _likelier(rows: Rows, literal: Rows, header: int, separator: str, unquoted: bool, source: object) -> Rows:
    """Choose between the reading in which quotation marks enclose cells and the `literal` one."""
    cells = [cell for row in rows.values() for cell in row]
    if unquoted and '"' in "".join(cells):
        return literal
    whole = len({len(row) for number, row in literal.items() if number >= header}) == 1  # with the marks as text
    if whole and (changed := next((number for number, row in rows.items() if row != literal.get(number)), 0)):
        merged = "".join(cell for cell in cells if "\n" in cell)
        place = f"{source}, row {changed}: quotation marks"
        if merged and separator == "\t" and ("\t" in merged or " " not in merged):
            warn(f"{place} were read as text. If they enclose a cell, give --quotes csv.")
            return literal
        if merged or (unquoted and separator == "\t"):
            warn(f"{place} round a cell were removed. If they are text, give --quotes literal.")
    return rows


def json_rows(text: str, source: object) -> Rows:
    """JSON Lines, or one JSON array of objects. Row 0 is the header."""
    whole = text.lstrip().startswith("[")
    records: list[Any] = []
    for number, line in enumerate([text] if whole else lines(text), 1):
        try:
            value = json.loads(line.strip() or "{}", parse_int=str, parse_float=str, parse_constant=lambda _: None)
        except (json.JSONDecodeError, RecursionError) as error:
            place = getattr(error, "lineno", 1) if whole else number
            raise InputError(f"{source}, row {place}: not valid JSON ({error}). Write one object per line.") from error
        records += value if whole else [value]
    if odd := [number for number, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise InputError(f'{source}, row {odd[0]}: not a JSON object. Write each row as {{"column": "value"}}.')
    header = list(dict.fromkeys(name for record in records for name in record))
    rows = numbered([header, *([_json_text(record.get(name)) for name in header] for record in records)], 0)
    if cut := [number for number, row in rows.items() if re.search("[\ud800-\udfff]", "".join(row))]:
        raise InputError(
            f"{source}, row {cut[0]}: half of a character (a lone surrogate), as in a cut emoji. Remove it."
        )
    return rows


def _json_text(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    why = "holds a JSON list or object, not text. Give one string a row (in pandas, to_json(orient='records'))."
    return doubtful(text, why) if isinstance(value, list | dict) else text
