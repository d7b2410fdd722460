"""Read people's ratings of every option of a slot."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from inasmuch.errors import InputError
from inasmuch.studies.slots.filling import name
from inasmuch.tables import numbers
from inasmuch.tables.settings import Reading


def read(items: pd.DataFrame, word: str, missing: str = "") -> list[dict[str, list[float]]]:
    """For each item, the ratings of each option by its name. An item with under two rated options has none.

    If `word` is "rating", they are in a column for each option, `rating_so` or `so_rating`, or all in `rating` with |
    between the options. A cell has a mean, or single ratings with semicolons between them.
    """
    columns = {_key(column): column for column in items}
    rows = []
    for number, item in enumerate(items.to_dict("records")):
        for option, cell in _cells(item, columns, word).items():
            if cell.strip():
                rows.append((f"of item {item['id']}, {option}", number, option, cell))
    cells = pd.DataFrame(rows, columns=["place", "number", "option", "rating"], dtype=object).set_index("place")
    values = numbers.ratings(cells, "rating", "The items", Reading.of(missing=missing).missing).dropna()

    rated: list[dict[str, list[float]]] = [{} for _ in range(len(items))]
    owners = cells.loc[values.index]
    for number, option, value in zip(owners["number"], owners["option"], values, strict=True):
        rated[number].setdefault(option, []).append(value)
    return [options if len(options) > 1 else {} for options in rated]


def _cells(item: Mapping[Any, Any], columns: dict[str, str], word: str) -> dict[str, str]:
    """The cell that has each option's ratings."""
    names = [name(option) for option in item["options"]]
    joined = item.get(columns.get(_key(word)), "")
    if "|" in joined:
        parts = joined.split("|")
        if len(parts) != len(names):
            raise InputError(f"Item {item['id']}: `{word}` needs a value for each of {' | '.join(names)}.")
        return dict(zip(names, parts, strict=True))
    cells = {}
    for option in names:
        column = columns.get(_key(f"{word} {option}")) or columns.get(_key(f"{option} {word}"))
        cells[option] = item.get(column, "")
    return cells


def _key(column: str) -> str:
    return re.sub(r"[\W_]+", " ", column.casefold()).strip()
