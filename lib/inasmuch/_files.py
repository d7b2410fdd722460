"""From the bytes of a file to rows of text, whatever program saved it."""

import codecs
import csv
import datetime
import io
import json
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from inasmuch.errors import InputError, warn

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_CELL = 1_000_000
Rows = list[list[str]]

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What another encoding looks like when it is read as Windows-1252.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[^\0-\x7f]{6}"  # Cyrillic, Greek or East Asian text: long runs outside ASCII
    r"|[a-zß-ÿ][À-ÞŽŠŒŸ]|[A-Za-z][ƒˆ†‡‰‹›„‚¡-¬¯-³µ-¾˜™šžŸ][a-z]"  # Mac, DOS, Central Europe: odd signs in a word
    r"|[a-z][‚ˆ]| [ÐÑ] |[.,?!][ÓÕ]"  # DOS accents; the Mac's dashes and closing quotes
    r"|[ÂÃ][¡-¿]|â€"  # UTF-8 mixed in
)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if data is None or len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES // 10**6} MB. Split it into several files.")
    return data


def decode(data: bytes, source: object) -> str:
    """UTF-8, UTF-16 or UTF-32; or Windows-1252, with a warning, where the result reads as Western European text."""
    encoding = next((name for bom, name in _BOMS.items() if data.startswith(bom)), "utf-8")
    if encoding == "utf-8" and data[:200].count(0) > len(data[:200]) // 4:
        encoding = "utf-16-le" if data[1:200:2].count(0) > data[0:200:2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text, line = data.decode("cp1252", "replace"), data.count(b"\n", 0, error.start) + 1
        if encoding != "utf-8" or "\ufffd" in text or _NOT_WESTERN.search(text):
            raise InputError(
                f"{source}, line {line}: the encoding is not UTF-8 and cannot be told for sure. Save the file as "
                '"CSV UTF-8" or as .xlsx.'
            ) from error
        sample = text[max(0, error.start - 15) : error.start + 15]
        warn(f"{source} is not UTF-8, so it was read as Windows-1252. Check line {line}: {sample!r}.")
    if "\0" in text:
        raise InputError(f"{source}: this is not a text file. Save it as CSV, TSV, .xlsx or JSON Lines.")
    return text.lstrip("\ufeff")


def lines(text: str) -> list[str]:
    return re.split(r"\r*\n|\r", text)


def split(text: str, separator: str, source: object, most: int | None = None) -> Rows:
    """Parse delimited text. With `most`, only that many rows, leniently: enough to look for a header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=most is None, skipinitialspace=False)
    rows: Rows = []
    try:
        rows.extend(islice(reader, most or MAX_ROWS + 1))
    except csv.Error as error:
        if separator == "\t" and '""' not in text:  # many programs write tab-separated text with no quoting at all
            return [line.split("\t") for line in lines(text)]
        raise InputError(
            f"{source}, row {len(rows) + 1}: a quotation mark is not closed, or text follows the closing one. Put the "
            'whole cell in quotation marks and double those inside it (""), or save the file from a spreadsheet.'
        ) from error
    return rows


def json_rows(text: str, source: object) -> Rows:
    """JSON Lines, or one JSON array of objects. The first row returned is the header."""
    whole = text.lstrip().startswith("[")
    records: list[Any] = []
    for number, line in enumerate([text] if whole else lines(text), 1):
        try:
            value = (
                json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None) if line.strip() else {}
            )
        except (json.JSONDecodeError, RecursionError) as error:
            place = getattr(error, "lineno", 1) if whole else number
            raise InputError(f"{source}, row {place}: not valid JSON ({error}). Write one object per line.") from error
        records += value if whole else [value]
    if odd := [number for number, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise InputError(f'{source}, row {odd[0]}: not a JSON object. Write each row as {{"column": "value"}}.')
    header = list(dict.fromkeys(name for record in records for name in record))
    return [header, *([_json_text(record.get(name)) for name in header] for record in records)]


def _json_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def sheets(data: bytes, source: object) -> dict[str, Rows]:
    """Every visible sheet of a workbook, with cells as the spreadsheet shows them."""
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
            raise InputError(f"{source}: unpacks to over {MAX_BYTES // 10**6} MB. Split it, or save it as CSV.")
        values, formulas = (openpyxl.load_workbook(io.BytesIO(data), True, data_only=flag) for flag in (True, False))
        return {
            sheet.title: list(_sheet_rows(sheet, formulas[sheet.title], f"{source} (sheet {sheet.title})"))
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its zip and XML layers raise
        raise InputError(f"{source}: not a readable .xlsx file ({error}). Save it again as .xlsx or CSV.") from error


def _sheet_rows(values: Any, formulas: Any, source: str) -> Iterator[list[str]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs record a wrong size, and rows past it would be lost
    for row, typed in islice(zip(values.iter_rows(), formulas.iter_rows(), strict=True), MAX_ROWS + 1):
        for cell, formula in zip(row, typed, strict=True):
            if cell.data_type == "e" or (formula.data_type == "f" and cell.value is None and cell.data_type != "str"):
                raise InputError(
                    f"{source}, row {formula.row}: cell {formula.coordinate} holds a formula with no value. "
                    "If it is meant as text, type an apostrophe before it."
                )
        yield [_cell_text(cell) for cell in row]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
