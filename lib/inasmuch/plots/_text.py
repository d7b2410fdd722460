"""Scores as coloured text."""

import html
import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from IPython.display import HTML

from inasmuch.errors import InputError

_KEY_STEPS = 4


def highlight(
    table: pd.DataFrame,
    most: float | None = None,
    measure: str = "surprisal",
    labels: Mapping[Any, object] | pd.Series | Iterable[object] | None = None,
    unit: str = "",
) -> HTML:
    """The `measure` of a token or word `table` as coloured text, a labelled line per item, with a key.

    All items share one scale, from 0 to `most`; by default it reaches the largest value. `labels` has a label for each
    item: a Series or mapping by `item`, or a list in the items' order. `unit` is shown in the key.

    >>> words = pd.DataFrame({"item": [0], "word": "rain", "start": 0, "end": 4, "surprisal": 6.0})
    >>> shown = highlight(words, unit="nats")
    """
    if measure not in table:
        raise InputError(f"The table has no column {measure!r}. Ask the scorer for it with measures=[{measure!r}].")
    if most is not None and not most > 0:
        raise InputError(f"most is {most!r}. Give the value that should have full colour, above 0.")
    pieces = _pieces(table, measure)
    largest = pieces["value"][pieces["value"] < math.inf].max()
    if most is None:
        most = _KEY_STEPS * math.ceil(largest / _KEY_STEPS) if largest > 0 else _KEY_STEPS
    names, lines = _labels(labels, list(pieces["item"].unique())), []
    for item, rows in pieces.groupby("item", sort=False):
        lines.append(f'<div style="opacity:.7;text-align:right">{html.escape(str(names[item]))}</div>')
        lines.append(f'<div dir="auto" style="white-space:pre-wrap">{_line(rows, most)}</div>')
    key = _key(most, goes_higher=largest > most, has_unscored=bool(pieces["value"].isna().any()))
    title = html.escape(f"{measure} ({unit})" if unit else measure)
    grid = "display:grid;grid-template-columns:fit-content(40%) 1fr;gap:.2em .8em;line-height:1.9"
    return HTML(
        f'<div class="mathjax_ignore tex2jax_ignore"><div style="{grid}">{"".join(lines)}</div>'
        f'<div style="white-space:pre-wrap;font-size:.85em;margin-top:.6em">Key: {title} {key}</div></div>'
    )


def _pieces(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Each `text` with its `value`. A character of several tokens has their summed surprisal, or the first's value."""
    column = "token" if "token" in table else "word"
    same_text = table.groupby(["item", "start", "end", column], sort=False)[measure]
    values = same_text.sum(min_count=1) if measure == "surprisal" else same_text.first()
    return values.astype(float).rename("value").reset_index().rename(columns={column: "text"})


def _line(pieces: pd.DataFrame, most: float) -> str:
    parts = []
    follows_gap = pieces["start"] > pieces["end"].shift()
    for has_gap, text, value in zip(follows_gap, pieces["text"], pieces["value"], strict=True):
        if has_gap:
            parts.append(" ")
        parts.append(_coloured(text, value, most))
    return "".join(parts)


def _key(most: float, goes_higher: bool, has_unscored: bool) -> str:
    steps = [most * step / _KEY_STEPS for step in range(_KEY_STEPS)]
    parts = [_coloured(f" {value:g} ", value, most) for value in steps]
    parts.append(_coloured(f" {most:g} or more " if goes_higher else f" {most:g} ", most, most))
    if has_unscored:
        parts.append(" " + _coloured("no score", math.nan, most))
    return "".join(parts)


def _labels(labels: Any, items: list[Any]) -> Mapping[Any, object]:
    if labels is None:
        return {item: f"item {item}" for item in items}
    if isinstance(labels, str):
        return dict.fromkeys(items, labels)
    if not isinstance(labels, Mapping | pd.Series):
        given = list(labels)
        keys = items if len(given) == len(items) else range(len(given))  # a longer list is indexed by item number
        labels = dict(zip(keys, given, strict=True))
    if missing := [item for item in items if item not in labels]:
        raise InputError(f"There is no label for item {missing[0]}. Give one for each of the {len(items)} items.")
    return {item: labels[item] for item in items}


def _coloured(text: str, value: float, most: float) -> str:
    if math.isnan(value):
        title, look = "no score", "border-bottom:1px dotted"
    else:
        title, look = f"{value:.2f}", f"background:rgba(230,110,0,{min(1, max(0, value / most)) * 0.8:.2f})"
    return f'<span title="{title}" style="{look};border-radius:3px;margin-right:1px">{html.escape(text)}</span>'
