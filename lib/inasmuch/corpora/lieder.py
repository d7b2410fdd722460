"""LIEDER (Zhu and Frank 2024): a definite after two clauses, each of which does or does not introduce a referent."""

import json

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded

_POLARITY = dict.fromkeys(["affirmative", "know", "managed"], "pos") | dict.fromkeys(
    ["negation", "doubt", "failed"], "neg"
)
_KINDS = {"affirmative_negation", "know_doubt", "managed_failed"}


def items(record: Record = None) -> pd.DataFrame:
    """A row per item and condition: `id`, `frame`, `kind`, `condition`, `context`, `continuation` and `rating`.

    A condition such as `pos_neg_s` says whether each clause introduces a referent, and whether the definite is singular
    or plural. `rating` is people's mean; nobody rated the kind `know_doubt`. The release's continuations with no
    definite are in no comparison, and are not here.
    """
    table = sentences()
    parts = table["id"].str.extract(r"(?P<frame>\d+_[a-z]+)_(?P<first>[a-z]+)_(?P<second>[a-z]+)_(?P<number>[sp])ref")
    parts, kinds = parts.dropna(), {word: kind for kind in _KINDS for word in kind.split("_")}
    sides = table["text"].str.extract(r"(?P<context>.*\.) (?P<continuation>The .*)")
    rows = parts[["frame"]].assign(
        kind=parts["first"].map(kinds),
        condition=parts["first"].map(_POLARITY) + "_" + parts["second"].map(_POLARITY) + "_" + parts["number"],
    )
    rows = rows.join(sides).merge(_ratings(), how="left", on=["frame", "kind", "condition"], validate="one_to_one")
    rows.insert(0, "id", rows["frame"] + "/" + rows["kind"])
    return recorded(rows, downloads.source("lieder"), record)


def sentences() -> pd.DataFrame:
    """All 576 sentences: `id`, `text` and `logprobs`, the authors' GPT-2 values from the second token on (no BOS)."""
    table = pd.read_csv(downloads.fetch("lieder") / "results" / "base" / "base_gpt2_summed.csv")
    return pd.DataFrame({"id": table["id"], "text": table["sent"], "logprobs": table["logprobs"].map(json.loads)})


def _ratings() -> pd.DataFrame:
    """The release gives a sentence's mean rating again in each comparison that it is part of."""
    table = pd.read_csv(downloads.fetch("lieder") / "human" / "human_accuracy.csv")
    keys, compared = table[["id", "sent_type"]].set_axis(["frame", "kind"], axis=1), table["type"].str.split(">")
    sides = [keys.assign(condition=compared.str[n], rating=table[f"{s}_rating"]) for n, s in enumerate(["good", "bad"])]
    return pd.concat(sides).drop_duplicates()
