"""LIEDER (Zhu and Frank 2024): a definite after two clauses, each of which does or does not introduce a referent."""

import json

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded

# Each kind of item has one construction that introduces a referent, and one that does not.
_KINDS = [("affirmative", "negation"), ("know", "doubt"), ("managed", "failed")]


def items(record: Record = None) -> pd.DataFrame:
    """A row per item and condition: `id`, `frame`, `kind`, `condition`, `context`, `continuation` and `rating`.

    A condition such as `pos_neg_s` says whether each clause introduces a referent, and gives the number of
    the definite. `rating` is people's mean; nobody rated the kind `know_doubt`. The release's continuations with no
    definite are in no comparison, and are not here.
    """
    kinds: dict[str, str] = {}
    codes: dict[str, str] = {}
    for positive, negative in _KINDS:
        kinds[positive] = kinds[negative] = f"{positive}_{negative}"
        codes |= {positive: "pos", negative: "neg"}
    table = sentences()
    parts = table["id"].str.extract(r"(?P<frame>\d+_[a-z]+)_(?P<first>[a-z]+)_(?P<second>[a-z]+)_(?P<number>[sp])ref")
    parts = parts.dropna()
    rows = parts[["frame"]].assign(kind=parts["first"].map(kinds))
    rows["condition"] = parts["first"].map(codes) + "_" + parts["second"].map(codes) + "_" + parts["number"]
    rows = rows.join(table["text"].str.extract(r"(?P<context>.*\.) (?P<continuation>The .*)"))
    rows = rows.merge(_ratings(), how="left", on=["frame", "kind", "condition"], validate="one_to_one")
    rows.insert(0, "id", rows["frame"] + "/" + rows["kind"])
    return recorded(rows, downloads.source("lieder"), record)


def sentences() -> pd.DataFrame:
    """All 576 sentences: `id`, `text` and `logprobs`, the authors' GPT-2 values from the second token on (no BOS)."""
    table = pd.read_csv(downloads.fetch("lieder") / "results" / "base" / "base_gpt2_summed.csv")
    return pd.DataFrame({"id": table["id"], "text": table["sent"], "logprobs": table["logprobs"].map(json.loads)})


def _ratings() -> pd.DataFrame:
    """The release gives a sentence's mean rating again in each comparison that it is part of."""
    table = pd.read_csv(downloads.fetch("lieder") / "human" / "human_accuracy.csv")
    item = table[["id", "sent_type"]].set_axis(["frame", "kind"], axis="columns")
    compared = table["type"].str.split(">")
    good = item.assign(condition=compared.str[0], rating=table["good_rating"])
    bad = item.assign(condition=compared.str[1], rating=table["bad_rating"])
    return pd.concat([good, bad]).drop_duplicates()
