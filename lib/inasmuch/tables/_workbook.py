"""The visible sheets of an .xlsx file as rows of text."""

import datetime
import io
import re
import zipfile
from collections import defaultdict
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from inasmuch.errors import InputError
from inasmuch.tables.formats import MAX_BYTES, Rows, doubtful


class _Parser(WorkSheetParser):
    """openpyxl's own iteration pads each row out to its last formatted cell, and hides which cells are merged."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if cell["value"] is None and element.find(FORMULA_TAG) is not None and element.get("t") != "str":
            cell |= {"value": f"={element.findtext(FORMULA_TAG)}", "data_type": "e"}
        return cell


def sheets(data: bytes, source: object) -> dict[str, Rows]:
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to over {MAX_BYTES // 10**6} MB")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        return {sheet.title: _rows(book, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except Exception as error:  # openpyxl raises whatever its zip and XML layers raise
        raise InputError(f"{source}: not a readable .xlsx file ({error}). Save it again as .xlsx or CSV.") from error


def _rows(book: Any, sheet: Any) -> Rows:
    parser = _Parser(sheet._get_source(), sheet._shared_strings, True, book.epoch, book._date_formats)
    cells: dict[int, dict[int, str]] = defaultdict(dict)
    for number, row in parser.parse():
        for cell in row:
            if cell["value"] is not None and (text := _text(ReadOnlyCell(sheet, **cell))).strip():
                cells[number][cell["column"]] = text
    for merge in parser.merged_cells.mergeCell if parser.merged_cells else []:
        left, first, right, last = range_boundaries(merge.ref)
        if text := cells.get(first, {}).get(left, ""):
            why = f"is merged across columns ({merge.ref}), and counts only for the first. Unmerge it."
            for number in filter(cells.__contains__, range(first, last + 1)):
                cells[number][left] = doubtful(text, why, fatal=False) if right > left else text
    if sum(map(max, cells.values())) > MAX_BYTES // 4:
        raise ValueError("it has too many cells; look for stray ones far to the right")
    return {number: [row.get(column, "") for column in range(1, max(row) + 1)] for number, row in cells.items()}


def _text(cell: Any) -> str:
    value, form = cell.value, cell.number_format
    remedy = "If it is meant as text, type an apostrophe before it."
    if cell.data_type == "e":
        return doubtful(value, f"in cell {cell.coordinate} holds a formula with no value ({value}). {remedy}")
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        why = f"in cell {cell.coordinate} is a truth value, so its capitals are lost. {remedy}"
        return doubtful(str(value).upper(), why, fatal=False)
    text = str(value).removesuffix(" 00:00:00" if isinstance(value, datetime.datetime) else ".0")
    if cell.data_type == "n" and (form in ("General", "@") or (re.fullmatch("0+", form) and text.isdigit())):
        return text.zfill(form.count("0"))
    why = f"in cell {cell.coordinate} is displayed as {form}, but is read as {text}. {remedy}"
    return doubtful(text, why, fatal=False)
