"""Public sets of people's reading times, ERPs and ratings."""

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded
from inasmuch.tables.columns import sample
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet


def natural_stories(record: Record = None) -> pd.DataFrame:
    """A row per word, in the file's order: `word`, `item` (the story), `zone` (its place), `meanItemRT` and more."""
    file = downloads.fetch("natural-stories") / "naturalstories_RTS" / "processed_wordinfo.tsv"
    table = Sheet.open(file, ["word", "item", "zone"], reading=Reading(quotes="literal")).table
    table = table.assign(**{name: pd.to_numeric(table[name], errors="coerce") for name in table if name != "word"})
    return recorded(table, downloads.source("natural-stories"), record)


def ucl(record: Record = None) -> pd.DataFrame:
    """A row for each word of the 205 sentences, which `sent_id` and `context_length` (the words before it) place.

    The 1,726 rows of the authors' file come first, with all its columns. The sentences' first words follow: they have
    no measurements, and are needed as context.
    """
    table = pd.read_csv(downloads.fetch("ucl") / "all_measures.csv", keep_default_na=False, na_values=[""])
    sentences = table.drop_duplicates("sent_id")[["sent_id", "sentence"]]
    firsts = sentences.assign(word=sentences["sentence"].str.split().str[0], context_length=0)
    return recorded(pd.concat([table, firsts], ignore_index=True), downloads.source("ucl"), record)


def ucl_regressions() -> pd.DataFrame:
    """The authors' linear regressions: a row per `response` and `predictor`, with `b`, `t` and the `gain` in nats."""
    table = pd.read_csv(downloads.fetch("ucl") / "supplementary_materials" / "results_linear.csv")
    names = {"dv": "response", "iv": "predictor", "b": "b", "t": "t", "D_llik": "gain"}
    return table[list(names)].rename(columns=names)


def lau(limit: int = 0, record: Record = None) -> pd.DataFrame:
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
    return recorded(table, downloads.source("lau"), record)
