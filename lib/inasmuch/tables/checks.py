"""Collect everything that is wrong with a table, so that it is reported together and before a model loads."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Source
from inasmuch.tables.loading import Table
from inasmuch.tables.sheet import Sheet

MAX_ITEM = 20_000  # characters in a cell of a study's items
_SHOWN = 50
# Spelling shows the sound only so far: a "u", "eu" or "one" may open with a consonant, and an "h" may be silent.
_ARTICLE = re.compile(
    r"(?:\ba|(?:^|(?<=[.!?] ))A) (?!eu|ewe|on[ec]|u[bcfkrstv][aeiou]|uni|unan|and\b|or\b|is\b)[aeiou][a-z]+"
    r"|\b[Aa] (?:hour|honest|hono|heir)[a-z]*"
    r"|\b[Aa]n (?!hour|honest|hono|heir|herb|histor)[b-df-hj-np-tv-z][aeiouyhlrcptwkmn][a-z]+"
)


class _Problem(NamedTuple):
    is_doubt: bool
    row: Any
    message: str


class Problems:
    """Errors stop the run; doubts are a warning. `table` is the table with its cells trimmed."""

    def __init__(self, table: pd.DataFrame, source: Source, english: bool = True) -> None:
        self.source = source
        self._english = english
        self.table = table.apply(lambda column: column.str.strip())
        self._found: list[_Problem] = []

    @classmethod
    def read(cls, table: Table, *layouts: Sequence[str], **options: Any) -> "Problems":
        """Start checking a table that no model will read. The arguments are those of `Sheet.open`."""
        sheet = Sheet.open(table, *layouts, **options)
        return cls(sheet.table, sheet.source)

    def error(self, rows: Any, message: str) -> None:
        """`rows` is one row number or several."""
        self._note(rows, message, is_doubt=False)

    def doubt(self, rows: Any, message: str) -> None:
        """Note something that may be a slip, though the numbers will be right for the items as they stand."""
        self._note(rows, message, is_doubt=True)

    def _note(self, rows: Any, message: str, is_doubt: bool) -> None:
        if isinstance(rows, str) or not isinstance(rows, Iterable):
            rows = [rows]
        self._found += [_Problem(is_doubt, row, message) for row in rows]

    def filled(self, *columns: str) -> None:
        for column in columns:
            empty = self.table.index[self.table[column] == ""]
            self.error(empty, f"`{column}` is empty. Fill it in or remove the row.")

    def unique(self, columns: Sequence[str], fatal: bool = True) -> None:
        first_rows: dict[tuple[str, ...], int] = {}
        for row, *values in self.table[list(columns)].itertuples():
            first = first_rows.setdefault(tuple(values), row)
            if first == row or not any(values):
                continue
            if fatal:
                what = ", ".join(f"{column} {value!r}" for column, value in zip(columns, values, strict=True))
                self.error(row, f"duplicate {what}, also in row {first}. Rename or remove one.")
            else:
                self.doubt(row, f"duplicate of the text in row {first}; both will count.")

    def ids(self) -> None:
        """Check the `id` column, or number the items from 1 if there is none."""
        if "id" not in self.table:
            self.table.insert(0, "id", [str(number) for number in range(1, len(self.table) + 1)])
        self.filled("id")
        self.unique(["id"])

    def lengths(self, *columns: str) -> None:
        for column in columns:
            lengths = self.table[column].str.len()
            for row, length in lengths[lengths > MAX_ITEM].items():
                self.error(row, f"`{column}` is over-long: {length:,} characters, of {MAX_ITEM:,}. Shorten it.")

    def articles(self, row: Any, text: str) -> None:
        if self._english and len(text) <= MAX_ITEM and (slip := _ARTICLE.search(text)):
            self.doubt(row, f"check a/an in {slip[0]!r}.")

    def report(self) -> pd.DataFrame:
        """Raise or warn with all that was found; otherwise return the table."""
        found = sorted(dict.fromkeys(self._found), key=lambda problem: (problem.is_doubt, problem.row))
        doubts = sum(problem.is_doubt for problem in found)
        errors = len(found) - doubts
        lines = [f"row {row}: {'warning: ' if is_doubt else ''}{message}" for is_doubt, row, message in found]
        text = f"{self.source.name}: {errors} to mend, {doubts} to check\n  " + some(lines, _SHOWN, "\n  ")
        if errors:
            raise InputError(text)
        if found:
            warn(text)
        return self.table
