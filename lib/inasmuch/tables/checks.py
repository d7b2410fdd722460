"""Collect everything that is wrong with a table, so that it is reported together and before a model loads."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import tables
from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Source
from inasmuch.tables import shown

MAX_ITEM = 20_000  # characters in a cell of a study's items
_SHOWN = 50
# Spelling shows the sound only so far: a "u", "eu" or "one" may open with a consonant, and an "h" may be silent.
_ARTICLE = re.compile(
    r"(?:\ba|(?:^|(?<=[.!?] ))A) (?!eu|ewe|on[ec]|u[bcfkrstv][aeiou]|uni|unan|and\b|or\b|is\b)[aeiou][a-z]+"
    r"|\b[Aa] (?:hour|honest|hono|heir)[a-z]*"
    r"|\b[Aa]n (?!hour|honest|hono|heir|herb|histor)[b-df-hj-np-tv-z][aeiouyhlrcptwkmn][a-z]+"
)
_MISSING = ["", ".", "-", "NA", "N/A", "#N/A", "<NA>", "NAN", "NULL", "NONE", "#NULL!", "#DIV/0!"]
_LABELLED_POINT = r'^(?:(-?\d+) *[-–—:=.)]? *\(?[^\W\d_]{2}\D*|\D+ \((-?\d+)\)|\{"[^"]*": *"?(-?[\d.]+)"?\})$'


class Problems:
    """Errors stop the run; doubts are a warning. `table` is the table with its cells trimmed."""

    def __init__(self, table: pd.DataFrame, source: Source, english: bool = True) -> None:
        self.source, self._english = source, english
        self.table = table.apply(lambda column: column.str.strip())
        self._found: list[tuple[int, bool, str]] = []

    @classmethod
    def read(cls, table: tables.Table, *layouts: Sequence[str], english: bool = True, **options: Any) -> "Problems":
        """Start checking a file; the arguments are those of `tables.read`."""
        sources: list[Source] = []
        raw = tables.read(table, *layouts, record=sources.append, **options)
        return cls(raw, sources[0], english)

    def error(self, rows: Any, message: str) -> None:
        """`rows` is one row number or several."""
        self._found += [(row, True, message) for row in (rows if isinstance(rows, Iterable) else [rows])]

    def doubt(self, rows: Any, message: str) -> None:
        self._found += [(row, False, message) for row in (rows if isinstance(rows, Iterable) else [rows])]

    def filled(self, *columns: str) -> None:
        for column in columns:
            self.error(
                self.table.index[self.table[column] == ""], f"`{column}` is empty. Fill it in or remove the row."
            )

    def unique(self, columns: Sequence[str], fatal: bool = True) -> None:
        seen: dict[tuple[str, ...], int] = {}
        for row, *values in self.table[list(columns)].itertuples():
            if (first := seen.setdefault(tuple(values), row)) != row and any(values):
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

    def prose(self, *columns: str, optional: Sequence[str] = (), as_typed: bool = False) -> None:
        """Take markup out, and look for slips that move a surprisal without showing in a spreadsheet."""
        for column in columns:
            if not as_typed:
                self.table[column] = shown.text(self.table[column], self.source.name, column in optional)
            for row, text in self.table[column].to_dict().items():
                if len(text) > MAX_ITEM:
                    self.error(row, f"`{column}` is over-long: {len(text):,} characters, of {MAX_ITEM:,}. Shorten it.")
                if as_typed or len(text) > MAX_ITEM:  # a corpus's text has no slips to mend
                    continue
                if re.search(r"\s\s|[^\S ]", text):
                    self.doubt(row, f"`{column}` has doubled or unusual whitespace, which is scored as typed.")
                if re.search("[‘’“”]", text):
                    self.doubt(row, f"`{column}` has curly quotes, which are scored as typed. Straight ones are safer.")
                self.articles(row, text)

    def articles(self, row: Any, text: str) -> None:
        if self._english and (slip := _ARTICLE.search(text)):
            self.doubt(row, f"check a/an in {slip[0]!r}.")

    def report(self) -> pd.DataFrame:
        """Raise or warn with all that was found; otherwise return the table."""
        found = sorted(dict.fromkeys(self._found), key=lambda problem: (not problem[1], problem[0]))
        errors = sum(fatal for _, fatal, _ in found)
        lines = [f"row {row}: {'' if fatal else 'warning: '}{message}" for row, fatal, message in found]
        text = f"{self.source.name}: {errors} to mend, {len(found) - errors} to check\n  " + some(lines, _SHOWN, "\n  ")
        if errors:
            raise InputError(text)
        if found:
            warn(text)
        return self.table


def numbers(table: pd.DataFrame, column: str, source: object = "the table") -> pd.Series:
    """A column of text as floats. The usual marks for a missing value are missing, and a decimal comma is read."""
    cells = table[column].astype(object).where(table[column].notna(), "").astype(str).str.strip().str.replace("−", "-")
    commas = cells[cells.str.contains(",")]
    if commas.size and (commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all() or cells.str.contains(r"\.\d").any()):
        raise InputError(
            f"{source}, row {commas.index[0]}: the comma in `{column}` ({commas.iloc[0]!r}) may mark thousands or "
            "decimals. Write numbers with a decimal point and nothing between thousands."
        )
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    dotted = cells.str.contains(".", regex=False) & values.notna()
    if dotted.any() and cells[dotted].str.fullmatch(r"[1-9]\d?\.\d{3}").all() and values[~dotted].median() >= 100:
        raise InputError(
            f"{source}, row {cells.index[dotted][0]}: the point in `{column}` ({cells[dotted].iloc[0]!r}) may mark "
            "thousands. Write numbers with nothing between thousands."
        )
    if (odd := cells[~np.isfinite(values) & ~cells.str.upper().isin(_MISSING)]).size:
        raise InputError(
            f"{source}, row {some(odd.index.unique())}: `{column}` is not a number ({odd.iloc[0][:30]!r}). Mend it, or "
            "leave the cell empty if the value may be missing."
        )
    return values


def ratings(table: pd.DataFrame, column: str, source: object) -> pd.Series:
    """As `numbers`, and also "7 - very natural", jsPsych's {"Q0": 7} and lists, which give several values a row."""
    cells = table[column].astype(object).where(table[column].notna(), "").astype(str).str.strip().astype(object)
    cells = cells.str.replace(_LABELLED_POINT, r"\1\2\3", regex=True)
    bare = cells.str.strip("[]()")
    if cells.str.contains(";").any() or bare.str.count(",").max() > 1 or cells.str.contains(r"^[\[(]|, ").any():
        cells = bare.str.split(";" if cells.str.contains(";").any() else ",").explode()
    pairs = cells[cells != ""].str.extract(r"^(\d+),(\d+)$").astype(float)
    if pairs[1].nunique() > 2 and pairs[1].between(pairs[0].min(), pairs[0].max()).all():
        raise InputError(
            f"{source}, row {pairs.index[0]}: `{column}` ({cells[cells != ''].iloc[0]!r}) may be two ratings or one "
            "with a decimal comma. Write two as 1;7, and a decimal as 1.7."
        )
    return numbers(cells.to_frame(column), column, source)


def surprisals(table: pd.DataFrame, column: str, source: object) -> pd.Series:
    """A column of surprisals that were computed elsewhere."""
    values = numbers(table, column, source)
    if values.nunique() < 2 or values.max() <= 0:
        raise InputError(
            f"{source}: `{column}` is empty, constant or never above 0. Give surprisals: minus the log-probabilities."
        )
    return values
