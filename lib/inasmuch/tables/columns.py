"""Name a table's columns, put ours beside the user's, and sample its rows."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from inasmuch.errors import InputError


def names(columns: str | Sequence[str] | None) -> list[str]:
    """Column names from a list, or from a string with commas between them."""
    parts = columns.split(",") if isinstance(columns, str) else columns or ()
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def key(name: object) -> str:
    """A column's name in the form in which it is compared: in lower case, with _ for a space or a hyphen."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().strip('"').strip().casefold())


def set_aside(table: pd.DataFrame, ours: Iterable[str]) -> pd.DataFrame:
    """Rename the user's columns that have one of our names: `text` becomes `input_text`."""
    ours = list(ours)
    taken = {*table.columns, *ours}
    renamed = {}
    for column in table.columns.intersection(ours):
        name = f"input_{column}"
        while name in taken:
            name = f"input_{name}"
        renamed[column] = name
        taken.add(name)
    return table.rename(columns=renamed)


def beside(given: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, then ours, row by row."""
    return set_aside(given, added.columns).assign(**{name: added[name].array for name in added})


def as_read(table: pd.DataFrame, *texts: pd.Series) -> pd.DataFrame:
    """The table with each of the `texts` in place of the column of its name.

    If the reader changed any of a column's cells, the column as it was typed is kept too, as `input_NAME`.
    """
    for cells in texts:
        typed = table[cells.name].fillna("").astype(str).str.strip()
        if (typed.to_numpy() != cells.to_numpy()).any():
            place = list(table.columns).index(cells.name)
            table = set_aside(table, [str(cells.name)])
            table.insert(place, cells.name, cells.array)
    return table


def sample(table: pd.DataFrame, limit: int, stratum: str | None = None, shared: int = 0) -> pd.DataFrame:
    """A seeded sample of `limit` rows (all for 0) in their order: one of each stratum first, then in proportion.

    The first `shared` rows are a set of their own too. They are drawn in that set's order, so both use the same scores.
    """
    if not isinstance(limit, int) or limit < 0:
        raise InputError(f"limit is {limit!r}. Give a whole number of items, or 0 for all of them.")
    if not 0 < limit < len(table):
        return table
    order = np.random.default_rng(0).permutation(len(table))
    order[order < shared] = np.random.default_rng(0).permutation(shared)
    shuffled = table.iloc[order]
    strata = shuffled.groupby(shuffled[stratum].fillna("") if stratum else np.zeros(len(table)))
    place = strata.cumcount()
    size = place + strata.cumcount(ascending=False) + 1
    drawn = (place / size).sort_values(kind="stable").index[:limit]  # each stratum is used up at the same rate
    return table[table.index.isin(drawn)]
