"""The items behind a result: a few that are worth reading first, and a list of all for the report.

The list is a JSON file of the run, which the report takes in. It has a row for each item, and each item's picture. The
pictures are compressed in batches, and `items.js` unpacks a batch only when a reader opens one of its items.
"""

import base64
import gzip
import json
import math
from html import escape
from typing import Any, NamedTuple

import pandas as pd

from inasmuch.errors import InputError, some

_BATCH = 100  # items
_COLUMNS = ["id", "text", "label", "predicted", "hit", "margin"]
_HOW_TO_READ = (
    "The option with the lowest score wins, and the margin is its lead over the best option with another answer. Each "
    "picture compares two options. Where their texts differ, the winner's words stand above the other's. Grey words "
    "were read but not scored, and ✓ marks a right option."
)


class Item(NamedTuple):
    id: str
    text: str
    label: str
    predicted: str
    outcome: str
    margin: float | None
    picture: str


def items(predictions: pd.DataFrame, scored: pd.DataFrame, tokens: pd.DataFrame) -> list[Item]:
    """Each prediction with its picture. A prediction that the scores do not bear out is refused."""
    from inasmuch import plots

    if lacking := [name for name in _COLUMNS if name not in predictions]:
        raise InputError(f"The predictions have no column {lacking[0]!r}. They need {', '.join(_COLUMNS)}.")
    if repeated := predictions.loc[predictions["id"].duplicated(), "id"].unique().tolist():
        raise InputError(f"The predictions have several rows for {some(repeated)}. Give one model's at a time.")
    candidates, found = plots.Items(scored, tokens), []
    for id, text, label, predicted, hit, margin in predictions[_COLUMNS].itertuples(index=False):
        right = plots.answers_in(label)
        label = " or ".join(map(str, right))
        comparison = candidates.compare(id, right)
        if comparison.outcome == "miss" and _is(hit, 1) and _won(comparison, predicted):  # by a lenient rule
            comparison = candidates.compare(id, [*right, predicted])
        _check_agreement(id, comparison, predicted, hit)
        text, predicted = _text(text), _text(predicted)
        margin = float(margin) if pd.notna(margin) and math.isfinite(margin) else None
        picture = plots.card(id, comparison, text)
        found.append(Item(str(id), text, label, predicted, comparison.outcome, margin, picture))
    return found


def _text(value: Any) -> str:
    return "" if pd.isna(value) else str(value)


def _is(hit: Any, value: int) -> bool:
    return bool(pd.notna(hit) and hit == value)


def _won(comparison: Any, predicted: Any) -> bool:
    return comparison.winner is not None and str(comparison.winner.answer) == _text(predicted)


def _check_agreement(id: object, comparison: Any, predicted: Any, hit: Any) -> None:
    """A picture drawn from other scores would explain a result that the run does not report."""
    if (comparison.outcome == "hit" and _is(hit, 0)) or (comparison.outcome == "miss" and _is(hit, 1)):
        raise InputError(
            f"By its scores, item {id} is a {comparison.outcome}, but the predictions say otherwise. Give the scores "
            "that the predictions were made from."
        )


def selection(items: list[Item], caption: str, n: int) -> str:
    """The HTML of the `n` clearest hits, worst misses and closest calls. No item is shown twice."""
    by_margin = sorted((item for item in items if item.margin is not None), key=lambda item: -(item.margin or 0))
    groups = {
        "The clearest hits": [item for item in by_margin if item.outcome == "hit"][:n],
        "The worst misses": [item for item in by_margin if item.outcome == "miss"][:n],
    }
    if not any(groups.values()):
        groups = {"The clearest choices": [item for item in by_margin if item.outcome == "unlabelled"][:n]}
    shown = {item.id for group in groups.values() for item in group}
    groups["The closest calls"] = [item for item in reversed(by_margin) if item.id not in shown][:n]
    parts = [f"<p>{escape(caption)} {_counts(items)}</p>", f'<p style="font-size:.85em">{_HOW_TO_READ}</p>']
    for title, group in groups.items():
        if group:
            parts += [f"<h4>{title}</h4>", *(item.picture for item in group)]
    return f'<div class="examples mathjax_ignore tex2jax_ignore">{"".join(parts)}</div>'


def _counts(items: list[Item]) -> str:
    names = {"hit": "Hits", "miss": "Misses", "tie": "Ties", "unlabelled": "No label", "unscored": "Not scored"}
    outcomes = [item.outcome for item in items]
    return " ".join(f"{name}: {outcomes.count(outcome):,}." for outcome, name in names.items() if outcome in outcomes)


def listing(items: list[Item]) -> bytes:
    """The file that holds every item."""
    rows = [[item.id, item.text, item.label, item.predicted, item.outcome, item.margin] for item in items]
    batches = []
    for start in range(0, len(items), _BATCH):
        pictures = json.dumps([item.picture for item in items[start : start + _BATCH]])
        batches.append(base64.b64encode(gzip.compress(pictures.encode(), 6, mtime=0)).decode())
    data = {"rows": rows, "batch_size": _BATCH, "batches": batches}
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def browser(listing: bytes) -> str:
    """The part of a report that `items.js` fills in. No text in the data can end its element, since it has no `<`."""
    data = listing.decode().replace("<", "\\u003c")
    return f"""<section class="browser"><h4>Every item</h4>
<noscript><p class="note">This list needs scripts. In JupyterLab, press “Trust HTML” above the page.</p></noscript>
<form hidden>
<label>Result <select name="outcome"></select></label>
<label>Label <select name="label"></select></label>
<label>Predicted <select name="predicted"></select></label>
<label>Order <select name="order"><option value="0">as in the data</option>
<option value="-1">largest margin first</option><option value="1">smallest margin first</option></select></label>
<label>Text <input name="words" type="search" size="14"></label>
</form>
<p role="status"></p><div class="rows"></div><button type="button" hidden>Show more</button>
<script type="application/json">{data}</script></section>"""
