"""A run's main result, as `headline.csv` and the record hold it."""

import re
from typing import Any

import pandas as pd

from inasmuch.results import rendering
from inasmuch.results.wording import in_words

_SHOWN_ROWS = 12
_HELD = {"held": True, "did not hold": False, "not supported": False}


def verdict_of(held: str | bool | None) -> str:
    if held is None:
        return ""
    if isinstance(held, str):
        return held
    return "held" if held else "not supported"


def values(table: pd.DataFrame, measure: str, by: str) -> pd.DataFrame:
    """The rows of `headline.csv`. Every notebook's have the same columns, so that a sweep can stack and plot them."""
    named = pd.DataFrame({"what": table[by].astype(str), "measure": measure, "value": table[measure]})
    bounds = table.reindex(columns=["ci_low", "ci_high", "baseline"]).astype(float)
    return pd.concat([named, bounds, table.filter(["published", "p_adjusted", "verdict"])], axis=1)


def entry(rows: pd.DataFrame, measure: str, verdict: str) -> dict[str, Any]:
    """The verdict and the first `rows`, as the record holds them for reports and indexes."""
    shown = rows.drop(columns="measure").rename(columns={"what": "", "value": measure})
    if verdict and len(rows) == 1:  # the verdict already stands beside the claim
        shown = shown.drop(columns="verdict", errors="ignore")
    cells = in_words(rendering.formatted(rendering.without_blanks(shown)))
    return {
        "verdict": verdict,
        "held": _HELD.get(verdict),
        "rows": cells.head(_SHOWN_ROWS).to_dict("records"),
        "more_rows": max(0, len(rows) - _SHOWN_ROWS),
    }


def unsigned_zeros(sentence: str) -> str:
    """A small negative number that was rounded to `-0.00` loses its sign."""
    return re.sub(r"(?<![\w.])[-−](?=0\.0+(?!\d))", "", sentence)
