"""From a column of text to numbers: measurements, ratings and surprisals, as people and programs write them."""

import re

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.tables.settings import NONE

_EMPTY = ["", ".", "-", "NA", "N/A", "#N/A", "<NA>", "NAN", "NULL", "NONE", "#NULL!", "#DIV/0!"]
_ANSWERS = {"YES": "1", "NO": "0", "Y": "1", "N": "0", "TRUE": "1", "FALSE": "0", "T": "1", "F": "0"}
_LABELLED_POINT = r'^(?:(-?\d+) *[-–—:=.)]? *\(?[^\W\d_]{2}\D*|\D+ \((-?\d+)\)|\{"[^"]*": *"?(-?[\d.]+)"?\})$'
_CODE = re.compile(r"-?9+(\.9+)?|-?(7{2,}|8{2,}|9+[78])|-1")  # numbers that labs write in place of a missing value


def plain(table: pd.DataFrame, column: str, source: object = "the table", missing: str = "") -> pd.Series:
    """A column as floats. The usual marks for a missing value are missing, as are the codes listed in `missing`.

    A decimal comma is read. In a column of yes and no, or of TRUE and FALSE, they are 1 and 0.
    """
    cells = _text(table[column]).str.replace("−", "-")
    codes = _codes(missing)
    cells = cells.mask(cells.str.upper().isin([*_EMPTY, *codes]), "")
    if cells.str.upper().isin(["", *_ANSWERS]).all():
        cells = cells.str.upper().replace(_ANSWERS)
    _check_commas(cells, column, source)
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    _check_points(cells, values, column, source)
    if (odd := cells[~np.isfinite(values) & (cells != "")]).size:
        raise InputError(
            f"{source}, row {some(odd.index.unique())}: `{column}` is not a number ({odd.iloc[0][:30]!r}). Mend it, or "
            "leave the cell empty if the value may be missing."
        )
    return values.mask(values.isin(pd.to_numeric(pd.Series(codes, dtype=object), errors="coerce").dropna()))


def measured(table: pd.DataFrame, column: str, source: object = "the table", missing: str = "") -> pd.Series:
    """As `plain`, but a value that looks like a code for a missing one stops the run, unless `missing` is given."""
    values = plain(table, column, source, missing)
    if not missing and (codes := _likely_codes(values.dropna())):
        listed = ",".join(f"{code:g}" for code in codes)
        raise InputError(
            f"{source}, row {some(values.index[values.isin(codes)].unique())}: `{column}` has {listed}, which stands "
            f"apart from the other values. If it marks a missing value, set `missing` to {listed} "
            f"(--missing={listed}). If it is a real value, set `missing` to {NONE}."
        )
    return values


def ratings(table: pd.DataFrame, column: str, source: object, missing: str = "") -> pd.Series:
    """As `measured`, and also "7 - very natural", jsPsych's {"Q0": 7} and lists, which give several values a row."""
    cells = _text(table[column]).astype(object).str.replace(_LABELLED_POINT, r"\1\2\3", regex=True)
    bare = cells.str.strip("[]()")
    if cells.str.contains(";").any():
        cells = bare.str.split(";").explode()
    elif bare.str.count(",").max() > 1 or cells.str.contains(r"^[\[(]|, ").any():
        cells = bare.str.split(",").explode()
    filled = cells[cells != ""]
    pairs = filled.str.extract(r"^(\d+),(\d+)$").astype(float)
    if pairs[1].nunique() > 2 and pairs[1].between(pairs[0].min(), pairs[0].max()).all():
        raise InputError(
            f"{source}, row {pairs.index[0]}: `{column}` ({filled.iloc[0]!r}) may be two ratings or one with a decimal "
            "comma. Write two as 1;7, and a decimal as 1.7."
        )
    return measured(cells.to_frame(column), column, source, missing)


def surprisals(table: pd.DataFrame, column: str, source: object, missing: str = "") -> pd.Series:
    """A column of surprisals that were computed elsewhere."""
    values = measured(table, column, source, missing)
    if values.nunique() < 2 or values.max() <= 0:
        raise InputError(
            f"{source}: `{column}` is empty, constant or never above 0. Give surprisals: minus the log-probabilities."
        )
    return values


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype(object).where(cells.notna(), "").astype(str).str.strip()


def _codes(missing: str) -> list[str]:
    if missing == NONE:
        return []
    return missing.upper().replace("−", "-").replace(",", " ").split()


def _check_commas(cells: pd.Series, column: str, source: object) -> None:
    commas = cells[cells.str.contains(",")]
    if commas.empty:
        return
    if commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all() or cells.str.contains(r"\.\d").any():
        raise InputError(
            f"{source}, row {commas.index[0]}: the comma in `{column}` ({commas.iloc[0]!r}) may mark thousands or "
            "decimals. Write numbers with a decimal point and nothing between thousands."
        )


def _check_points(cells: pd.Series, values: pd.Series, column: str, source: object) -> None:
    dotted = cells.str.contains(".", regex=False) & values.notna()
    if dotted.any() and cells[dotted].str.fullmatch(r"[1-9]\d?\.\d{3}").all() and values[~dotted].median() >= 100:
        raise InputError(
            f"{source}, row {cells.index[dotted][0]}: the point in `{column}` ({cells[dotted].iloc[0]!r}) may mark "
            "thousands. Write numbers with nothing between thousands."
        )


def _likely_codes(values: pd.Series) -> list[float]:
    """The usual codes, such as 99 and -999, that lie clear of the range of all the other values.

    The gap must be over 1, so the top of a scale from 1 to 9 is no code. A positive value of two or three digits may
    well be a time in milliseconds, so it must also be clear by half the largest of the others.
    """
    distinct = values.drop_duplicates()
    is_usual = distinct.map(lambda value: bool(_CODE.fullmatch(f"{value:g}"))).astype(bool)
    others = distinct[~is_usual]
    if others.empty or (len(distinct) == 2 and distinct.abs().max() == 1):  # -1 and 1 are two answers
        return []
    low, high = others.min(), others.max()
    codes = []
    for value in distinct[is_usual]:
        is_below = value < 0 and value < low - 1 and (low >= 0 or value < 1.5 * low)
        is_above = value > high + 1 and (value > 1.5 * high or value >= 9999)
        if value == 9:
            is_above = high <= 7
        is_heaped = abs(value) >= 999 and (values == value).sum() > 2 + (abs(values / value - 1) < 0.1).sum() / 2
        if is_below or is_above or is_heaped:
            codes.append(value)
    return sorted(codes)
