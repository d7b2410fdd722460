"""Columns and groups of rows, and the note by which a table of results says how it was made."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import pandas as pd

from inasmuch.errors import InputError, some

Columns: TypeAlias = str | Sequence[str]
_METHOD = "method: "  # starts a key of `DataFrame.attrs`


def named(table: pd.DataFrame, columns: Columns | None) -> list[str]:
    """One column's name or several as a list, once the table is known to have them."""
    names = [columns] if isinstance(columns, str) else list(columns or ())
    missing = [name for name in names if name not in table]
    if missing:
        raise InputError(f"The table has no column {some(missing)}. It has {some(table.columns, 20)}.")
    return names


def by_group(table: pd.DataFrame, by: Columns, summary: Callable[[pd.DataFrame], dict[str, Any]]) -> pd.DataFrame:
    """A row for each group, in order of first appearance: its keys, then its summary."""
    keys = named(table, by)
    if table.empty:
        return pd.DataFrame(columns=[*keys, *summary(table)]).astype(table.dtypes[keys].to_dict())
    groups: Any = table.groupby(keys, sort=False, dropna=False, observed=True) if keys else [((), table)]
    return pd.DataFrame([dict(zip(keys, values, strict=True)) | summary(group) for values, group in groups])


def made_by(table: pd.DataFrame, *methods: str) -> pd.DataFrame:
    """Note the `methods` that made this `table`, for `sentence`.

    pandas keeps such a note through a change to one table, and drops it when tables with different notes are combined.
    """
    table.attrs = {_METHOD + method: True for method in methods}
    return table


def methods_of(table: pd.DataFrame) -> list[str]:
    """What `made_by` noted."""
    return [key.removeprefix(_METHOD) for key in table.attrs if isinstance(key, str) and key.startswith(_METHOD)]
