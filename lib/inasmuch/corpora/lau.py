"""Ratings of 250 sentences, from 1 to 4, with no context, their real one and a random one (Lau et al. 2020)."""

import pandas as pd

from inasmuch import downloads
from inasmuch._sample import sample
from inasmuch.provenance import Record, delivered


def load(limit: int = 0, record: Record = None) -> pd.DataFrame:
    """A row per rating, as `judgments.read` gives them. `setting` is "none", "real" or "random".

    The text is lower-cased in the source. `limit` samples sentences, and keeps each in all three settings.
    """
    folder, parts = downloads.fetch("lau") / "human-ratings", []
    for setting in ("none", "real", "random"):
        table = pd.read_csv(folder / f"context-{setting}-ratings.csv", dtype=str, keep_default_na=False)
        table = table.assign(id=table["ID"], setting=setting, rating=table["full-ratings"].str.split(","))
        parts.append(table.assign(context=table["context"].str.replace("\t", " ")))
    chosen = sample(parts[0], limit)["id"]
    table = pd.concat(parts)[["id", "setting", "context", "sentence", "rating"]].explode("rating")
    table = table[table["id"].isin(chosen)].astype({"rating": float}).reset_index(drop=True)
    table = table.assign(item=table["id"], grouping="as each has its own source", participant="")
    return delivered(table, downloads.source("lau"), record)
