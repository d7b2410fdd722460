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
    column = "token" if "token" in table else "word"
    # The bytes of one character are shown once, with their summed surprisal or their first entropy or rank.
    pieces = table.groupby(["item", "start", "end", column], sort=False)[measure]
    shown = (pieces.sum(min_count=1) if measure == "surprisal" else pieces.first()).astype(float).reset_index()
    largest = shown[measure][shown[measure] < math.inf].max()
    most = most or _KEY_STEPS * math.ceil((largest if largest > 0 else 1) / _KEY_STEPS)
    names, lines = _labels(labels, list(shown["item"].unique())), []
    for item, rows in shown.groupby("item", sort=False):
        spaced = zip(rows["start"] > rows["end"].shift(), rows[column], rows[measure], strict=True)
        line = "".join((" " if gap else "") + _coloured(text, value, most) for gap, text, value in spaced)
        lines.append(
            f'<div style="opacity:.7;text-align:right">{html.escape(str(names[item]))}</div>'
            f'<div dir="auto" style="white-space:pre-wrap">{line}</div>'
        )
    steps = [most * step / _KEY_STEPS for step in range(_KEY_STEPS + 1)]
    key = "".join(_coloured(f" {v:g} or more " if v == most < largest else f" {v:g} ", v, most) for v in steps)
    key += " " + _coloured("no score", math.nan, most) if shown[measure].isna().any() else ""
    title = html.escape(f"{measure} ({unit})" if unit else measure)
    grid = "display:grid;grid-template-columns:fit-content(40%) 1fr;gap:.2em .8em;line-height:1.9"
    return HTML(
        f'<div class="mathjax_ignore tex2jax_ignore"><div style="{grid}">{"".join(lines)}</div>'
        f'<div style="white-space:pre-wrap;font-size:.85em;margin-top:.6em">Key: {title} {key}</div></div>'
    )


def _labels(labels: Any, items: list[Any]) -> Mapping[Any, object]:
    if labels is None:
        return {item: f"item {item}" for item in items}
    if not isinstance(labels, Mapping | pd.Series):
        given = [labels] * len(items) if isinstance(labels, str) else list(labels)
        labels = dict(zip(items, given, strict=True) if len(given) == len(items) else enumerate(given))
    if missing := [item for item in items if item not in labels]:
        raise InputError(f"There is no label for item {missing[0]}. Give one for each of the {len(items)} items.")
    return {item: labels[item] for item in items}


def _coloured(text: str, value: float, most: float) -> str:
    if math.isnan(value):
        title, look = "no score", "border-bottom:1px dotted"
    else:
        title, look = f"{value:.2f}", f"background:rgba(230,110,0,{min(1, max(0, value / most)) * 0.8:.2f})"
    return f'<span title="{title}" style="{look};border-radius:3px;margin-right:1px">{html.escape(text)}</span>'
