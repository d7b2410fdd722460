"""The one reader behind every table that a user gives: CSV, TSV, xlsx, JSON Lines and plain text.

loading -> headers -> sheet -> shown (for texts), numbers (for measurements) and checks (for a study's items)
"""

from collections.abc import Sequence

import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.provenance import Record, recorded
from inasmuch.tables import numbers
from inasmuch.tables.columns import key, names
from inasmuch.tables.headers import Layouts
from inasmuch.tables.loading import Table
from inasmuch.tables.settings import NONE, Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

__all__ = ["read"]
_TEXTS = ("text", "sentence", "stimulus", "passage", "context", "prefix", "continuation", "lhs", "rhs", "word")
_MAY_BE_EMPTY = ("context", "prefix")
_OPEN_NO_SENTENCE = ("rhs", "word")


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
    texts: Sequence[str] | None = None,
    text: str = "",
    context: str = "",
    markup: str = "",
    missing: str = "",
    language: str = "en",
) -> pd.DataFrame:
    """Read a `table`, which is a file, a folder or a DataFrame, with its texts as people saw them.

    Each of the `layouts` is a list of columns, and the table must have all the columns of one. If it does not, the
    error ends with the `remedy`. Those columns and the `optional` ones are found in any letter case, and renamed as you
    give them. Empty rows and titles above the header are passed over. A .txt file with no header is read into the
    column `lines`, and `book.xlsx#Name` picks a sheet. The index is the row's number in a spreadsheet.

    `texts` lists the columns that a model will read. By default, they are those called text, sentence, stimulus,
    passage, context, prefix, continuation, lhs, rhs or word. They lose what a word processor adds, and any unknown mark
    in them is an error (docs/files.md). Curly quotes are straightened only if the `language` is English. The `numeric`
    columns become numbers. All other cells stay as typed, so "NA" and "007" are text. In a workbook, the columns of
    `labels` give their values however they are displayed. Pass `results.record` as `record` to credit the file.

    These six are the **reading settings**, which every loader takes. INASMUCH_ENCODING and so on give their defaults.

    - `text` and `context` name your columns of texts and of what comes before them, if they have other names.
    - `encoding` is that of a file that is not Unicode, such as "cp1252".
    - `quotes` says whether quotation marks enclose cells ("csv") or are text ("literal").
    - `markup` is "shown" to take unknown marks out, or "literal" to keep every character.
    - `missing` lists the numbers that stand for a missing value, such as "99,-1", or is "none".

    >>> read(pd.DataFrame({"Text": ["*Nora  don’t go.", "NA"]}), ["text"])["text"].tolist()
    ["Nora don't go.", 'NA']
    """
    reading = Reading.of(text=text, context=context, encoding=encoding, quotes=quotes, markup=markup, missing=missing)
    asked = {*optional, *(name for layout in layouts for name in layout)}
    may_be_absent = {*asked}
    if text and not asked & {"text", "passage", "rhs"}:
        asked.add("text")
    if context and not asked & {"context", "lhs"}:
        asked.add("context")
    aliases = _aliases(reading, asked)
    if aliases:
        layouts = _in_their_names(layouts, aliases, optional)
        optional = [name for name in optional if name not in aliases]
        lines = None

    numeric = names(numeric)
    optional = [*optional, *names(texts), *numeric]
    options = {"lines": lines, "numeric": numeric, "labels": labels, "remedy": remedy}
    sheet = Sheet.open(table, *layouts, reading=reading, language=language, optional=optional, **options)
    for ours, theirs in aliases.items():
        sheet.rename(theirs, ours, rivals=["lhs", "rhs"] if ours == "passage" else [])

    result = sheet.table
    if texts is None:
        texts = [name for name in result.columns if key(name) in _TEXTS and name not in (*numeric, *labels)]
    columns = [
        Column(result[name], opens=key(name) not in _OPEN_NO_SENTENCE, optional=key(name) in _MAY_BE_EMPTY)
        for name in _present(sheet, "texts", names(texts), may_be_absent)
    ]
    for cells in sheet.read(columns):
        result[cells.name] = cells
    for name in _present(sheet, "numeric", numeric, may_be_absent):
        result[name] = numbers.measured(result, name, sheet.source.name, reading.missing)
    return recorded(result, sheet.source, record)


def _aliases(reading: Reading, asked: set[str]) -> dict[str, str]:
    """The user's column for each of our names, among those that the caller `asked` for."""
    context = "" if reading.context == NONE else reading.context
    if "lhs" in asked and "context" not in asked and (context or not asked & {"passage", "text"}):
        aliases = {"lhs": context, "rhs": reading.text}
    else:
        aliases = {"passage": reading.text, "text": reading.text, "context": context}
    return {ours: theirs for ours, theirs in aliases.items() if ours in asked and theirs not in ("", ours)}


def _in_their_names(layouts: Layouts, aliases: dict[str, str], optional: Sequence[str]) -> tuple[list[str], ...]:
    """The `layouts` that have the columns of the `aliases`, each with the user's names in place of ours."""
    needed = aliases.keys() - optional
    fitting = [layout for layout in layouts if needed <= set(layout)] or layouts or [[]]
    return tuple([*(name for name in layout if name not in aliases), *aliases.values()] for layout in fitting)


def _present(sheet: Sheet, argument: str, columns: list[str], may_be_absent: set[str]) -> list[str]:
    """Those of the `columns` that the table has. A layout or `optional` must account for any other."""
    for name in columns:
        if name not in sheet.table and name not in may_be_absent:
            raise InputError(
                f"{sheet.source.name}: `{argument}` names {name!r}, which is no column. Choose among "
                f"{some(sheet.table.columns, 20)}."
            )
    return [name for name in columns if name in sheet.table]
