"""From the bytes of a file to numbered rows of text, whatever program saved it."""

import codecs
import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain, count, cycle, islice
from pathlib import Path
from typing import Any

import pandas as pd

from inasmuch.errors import InputError

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_CELL = 1_000_000
HEADER_WITHIN = 50  # rows
NO_SEPARATOR = "\0"  # for a table of one column
_OFTEN_UNQUOTED = ("\t", NO_SEPARATOR)
IBEX = r"(?m)^# (Columns|The lines) below this comment"
_FROM_R = "R's own format. In R, load it and run write.csv(table, 'table.csv', row.names = FALSE)."
OTHERS = dict.fromkeys([".rda", ".rds", ".rdata"], _FROM_R) | {  # formats that are not read, and the way to a table
    ".conllu": "a CoNLL-U treebank. For a sentence a line, run: sed -n 's/^# text = //p' FILE > sentences.txt",
    ".sav": "an SPSS file. Export it as CSV or .xlsx.",
    ".parquet": "a Parquet file. Convert it with pandas: read_parquet(FILE).to_csv('table.csv', index=False).",
}
_FORMULA = re.compile(r"(?s)'*\s*(?:[=@]\s*\S|[+-](?:.*[(|!]|[\d.]+[-+*/^&=]))")  # but not "-known"

Rows = dict[int, list[str]]  # by the number that a spreadsheet shows; empty rows are left out


class Doubtful(str):
    """A cell that may not be the text that was meant. That matters only in a column that is used."""

    why: str
    fatal: bool  # whether it stops a run even in a column of labels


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
        where = "" if path.is_absolute() else f" A relative path starts from {Path.cwd()}."
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.{where}") from error
    if data is None or len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES // 10**6} MB. Split it into several files.")
    return data


def decode(data: bytes, source: object, encoding: str = "") -> str:
    """The text of a file that is Unicode, or that has the `encoding` which the user named.

    A run may read several files, so the `encoding` is not applied to one that is plainly Unicode.
    """
    if _is_plainly_unicode(data):
        encoding = ""
    try:
        text = data.decode(encoding or json.detect_encoding(data))  # that tells UTF-8, -16 and -32 apart
    except UnicodeDecodeError as error:
        raise undecodable(source, encoding, data.count(b"\n", 0, error.start) + 1) from error
    if "\0" in text:
        raise undecodable(source, encoding, text.count("\n", 0, text.index("\0")) + 1)
    return text.lstrip("\ufeff")


def _is_plainly_unicode(data: bytes) -> bool:
    """Text in another encoding is almost never valid UTF-8, unless it is all ASCII."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return True
    return not data.isascii() and data.decode(errors="ignore").encode() == data


def undecodable(source: object, encoding: str, line: int = 0) -> InputError:
    place = f"{source}, line {line}" if line else source
    if str(source).lower().endswith(".toml"):
        return InputError(f"{place}: this is not Unicode text. Save it as UTF-8.")
    return InputError(
        f"{place}: this is not text in {encoding or 'Unicode'}. In Excel, choose File > Save As > CSV UTF-8, or save "
        "it as .xlsx. Or name its `encoding`: --encoding cp1252 for Excel on Windows in Western Europe or the "
        "Americas, mac_roman for an older Mac, or another such as cp1251 or gbk."
    )


def guarded(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame, float_format: str | None = None) -> bytes:
    """The one writer of CSV. `tables.read` takes its guards off again."""
    safe = table.rename(columns=guarded)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(place, table.iloc[:, place].astype(object).map(guarded).to_numpy(object))
    return str(safe.to_csv(index=False, float_format=float_format, lineterminator="\n")).encode()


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
    if re.match(r'"[^"\n]*" "', text):  # R's write.table puts spaces between quoted cells
        return text, ",\t;| "
    return text, ",\t;|"


def split(text: str, separator: str, header: int, source: object, quotes: str) -> Rows:
    """Parse delimited text. Many programs write tabs with no quoting at all, so quotation marks have two readings."""
    head = text.split("\n", header)[header - 1]
    literal = numbered(line.removesuffix("\n").split(separator) for line in io.StringIO(text))
    is_padded = separator in ",;|" and 0 < head.count(separator) == head.count(separator + " ")  # "id, text"
    if quotes == "literal" or not ('"' in text or is_padded):
        return literal
    text = _as_plain_csv(text, head, separator)
    is_settled = bool(quotes) or '"' in head
    may_be_unquoted = separator in _OFTEN_UNQUOTED and not is_settled and '""' not in text
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=is_padded)
    started = count()  # the rows, for the message
    try:
        rows = numbered(row for _, row in zip(started, reader, strict=False))
    except csv.Error as error:
        if may_be_unquoted:
            return literal
        raise InputError(
            f"{source}, row {next(started)}: a quotation mark is not closed, or text follows the closing one. Put the "
            'whole cell in quotation marks and double those inside it (""), or give --quotes literal if they are text.'
        ) from error
    if is_settled:
        return rows
    return _likelier(rows, literal, header, separator, may_be_unquoted, source)


def _as_plain_csv(text: str, head: str, separator: str) -> str:
    """R's write.table puts a backslash before a quotation mark in a cell, and gives its row names no heading."""
    if head.startswith('"') and re.search(rf'\\"[^\n"{separator}]', text):
        text = text.replace('\\"', '""')
    if re.match(rf'"[^\n]*\n"\d+"{re.escape(separator)}', text):
        names, first = islice(csv.reader(io.StringIO(text), delimiter=separator), 2)
        if len(first) == len(names) + 1:
            text = f'""{separator}{text}'
    return text


def _likelier(rows: Rows, literal: Rows, header: int, separator: str, may_be_unquoted: bool, source: object) -> Rows:
    """Choose between `rows`, where quotation marks enclose cells, and the `literal` reading, where they are text."""
    cells = list(chain.from_iterable(rows.values()))
    if may_be_unquoted and '"' in "".join(cells):
        return literal
    literal_widths = {len(row) for number, row in literal.items() if number >= header}
    differing = [number for number, row in rows.items() if row != literal.get(number)]
    if len(literal_widths) != 1 or not differing or separator not in _OFTEN_UNQUOTED:
        return rows
    over_lines = "".join(cell for cell in cells if "\n" in cell)  # these may be rows that were merged
    if over_lines and separator == "\t" and ("\t" in over_lines or " " not in over_lines):
        return literal
    if over_lines or (separator == "\t" and may_be_unquoted and _has_needless_quotes(literal)):
        raise InputError(
            f"{source}, row {differing[0]}: the quotation marks may enclose a cell or be text. Set `quotes` to say "
            "which (--quotes csv or --quotes literal)."
        )
    return rows


def _has_needless_quotes(literal: Rows) -> bool:
    """Between tabs, Excel encloses the cells that have a comma."""
    return any(cell[:1] == '"' and "," not in cell for row in literal.values() for cell in row)


def ibex_rows(text: str, is_wanted: Callable[[list[str]], bool]) -> Rows:
    """The wanted lines of a results file of Ibex or PCIbex, whose comments name the columns of the lines below."""
    headers: list[list[str]] = [[]]  # a comment may name several, which the lines below take in turn
    turns = cycle(headers)
    records = {}
    for number, line in enumerate(lines(text), 1):
        column = re.fullmatch(r"#\s+(?:Col\. )?(?P<place>\d+)[.:] (?P<name>.*?)\.?\s*", line)
        if re.match(IBEX, line):
            headers = []
            turns = cycle(headers)
        elif column:
            if column["place"] == "1" or not headers:
                headers.append([])
            headers[-1][int(column["place"]) - 1 :] = [column["name"]]
            turns = cycle(headers)
        elif line.strip() and not line.startswith("#"):
            records[number] = dict(zip(next(turns, []), line.split(","), strict=False))
    wanted = {number: record for number, record in records.items() if is_wanted(list(record))}
    records = wanted or records
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    return {0: header} | {number: [record.get(name, "") for name in header] for number, record in records.items()}


def json_rows(text: str, source: object) -> Rows:
    """JSON Lines, or one JSON array of objects. Row 0 is the header."""
    if text.lstrip().startswith("["):
        records = _json(text.strip(), source, 1)
    else:
        records = [_json(line.strip() or "{}", source, number) for number, line in enumerate(lines(text), 1)]
    if odd := [number for number, record in enumerate(records, 1) if not isinstance(record, dict)]:
        raise InputError(f'{source}, row {odd[0]}: not a JSON object. Write each row as {{"column": "value"}}.')
    header = list(dict.fromkeys(name for record in records for name in record))
    rows = numbered([header, *([_json_text(record.get(name)) for name in header] for record in records)], 0)
    if cut := [number for number, row in rows.items() if re.search("[\ud800-\udfff]", "".join(row))]:
        raise InputError(
            f"{source}, row {cut[0]}: half of a character (a lone surrogate), as in a cut emoji. Remove it."
        )
    return rows


def _json(text: str, source: object, first_line: int) -> Any:
    """Numbers stay as they were typed."""
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
    except (json.JSONDecodeError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise InputError(f"{source}, row {line}: not valid JSON ({error}). Write one object per line.") from error


def _json_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, list | dict):
        why = "holds a JSON list or object, not text. Give one string a row (in pandas, to_json(orient='records'))."
        return doubtful(text, why)
    return text
