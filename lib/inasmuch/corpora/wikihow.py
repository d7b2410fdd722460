"""Crowd workers' plausibility labels for five connectives in each of 250 wikiHow slots (Aktaş and Roth 2025)."""

import html
import re

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded
from inasmuch.tables.columns import sample
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet

__all__ = ["load"]
_COLUMNS = ["Input.ID", "Input.Title", "Input.ContextBefore", "Input.Sent", "label_aggregated"]


def load(limit: int = 0, record: Record = None) -> pd.DataFrame:
    """The wikiHow slots as candidates for `alternatives`: a row per slot and connective, with the crowd's `label`.

    The label is "plausible", "neutral" or "implausible". `context` is the article's title and the text before the slot,
    without its HTML and the "(..)" that marks a cut. `limit` takes a seeded sample of that many slots, and `record` is
    as in `tables.read`.

    >>> load(limit=1)["label"].size
    5
    """
    folder = downloads.fetch("wikihow") / "data" / "crowdsourced-annotations"
    rows = []
    for split in ("dev", "test"):
        file = folder / f"{split}_crowdsourced_annotations.csv"
        table = Sheet.open(file, _COLUMNS, reading=Reading(quotes="csv")).table
        for name, title, before, sentence, label in table[_COLUMNS].itertuples(index=False):
            slot = f"{split}-{name.rpartition('_')[0]}"
            underlined = sentence.partition("<u>")[2].partition("</u>")[0]
            option = _plain(underlined).lower()
            context = f"How to {_plain(title)}\n{_plain(before)}".strip()
            rows.append((slot, option, option, context, _plain(sentence), label))
    table = pd.DataFrame(rows, columns=["id", "option", "answer", "context", "continuation", "label"])
    chosen = sample(table.drop_duplicates("id"), limit)["id"]
    table = table[table["id"].isin(chosen)].sort_values(["id", "option"], ignore_index=True).rename_axis("item")
    return recorded(table, downloads.source("wikihow"), record)


def _plain(markup: str) -> str:
    text = html.unescape(re.sub(r"</?[biu]>|\(\.\.+\)", "", re.sub(r"<br\s*/?>", "\n", markup)))
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())
