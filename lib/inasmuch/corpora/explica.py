"""ExpliCa (Miliani et al. 2025): sentence pairs, with people's ratings of four connectives between them.

Its licence forbids training on it.
"""

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Source

MODELS = ("falcon-7b-instruct", "Mistral-7B-Instruct-v0.3", "Qwen2.5-7B-Instruct")


def read() -> tuple[pd.DataFrame, Source]:
    """A slot study's sheet and its source. A pair is `related` if its best rating reaches 6, or its mean 5."""
    rows = released()
    means = rows["ratings"].map(lambda cell: pd.to_numeric(cell.split(";")).mean()).groupby(rows["id"])
    is_related = (means.max() >= 6) | (means.mean() >= 5)
    senses = is_related.map({True: "related", False: "unrelated"}).rename("sense")
    ratings = rows.pivot(index="id", columns="option", values="ratings").add_prefix("rating_")
    items = rows.drop_duplicates("id")[["id", "frame", "text"]]
    return items.join(senses, on="id").join(ratings, on="id"), downloads.source("explica")


def released(model: str = MODELS[0]) -> pd.DataFrame:
    """A row per pair and connective: `id`, `frame`, `text` (with a slot), `option`, `ratings` and `perplexity`.

    A frame is two sentences, and its items `a` and `b` are their two orders.
    """
    file = downloads.fetch("explica") / "data" / "res" / "perplexity" / f"{model}.csv"
    rows = pd.read_csv(file, sep="\t", dtype={"pair_id": str}).sort_values(["pair_id", "Sentence_A"], kind="stable")
    is_second = rows["Sentence_A"] != rows.groupby("pair_id")["Sentence_A"].transform("first")
    columns = {
        "id": rows["pair_id"] + is_second.map({False: "a", True: "b"}),
        "frame": rows["pair_id"],
        "text": list(map(_with_slot, rows["connected_sent"], rows["Sentence_A"], rows["conn_in_list"])),
        "option": rows["conn_in_list"],
        "ratings": rows["accept_answers"].str.findall(r"\d+").str.join(";"),
        "perplexity": rows["perplexity"],
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def _with_slot(joined: str, first: str, connective: str) -> str:
    """The joined sentences, with a slot in place of the connective that follows the first."""
    start = joined.index(f", {connective} ", len(first.rstrip(". ")) - 2) + 2
    return f"{joined[:start]}___{joined[start + len(connective) :]}"
