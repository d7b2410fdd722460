"""ExpliCa (Miliani et al. 2025): sentence pairs, with people's ratings of four connectives between them.

Its licence forbids training on it.
"""

import pandas as pd

from inasmuch.corpora import downloads

MODELS = ("falcon-7b-instruct", "Mistral-7B-Instruct-v0.3", "Qwen2.5-7B-Instruct")


def released(model: str = MODELS[0]) -> pd.DataFrame:
    """A row per pair and connective: `id`, `frame`, `text` (with a slot), `option`, `ratings` and `perplexity`."""
    file = downloads.fetch("explica") / "data" / "res" / "perplexity" / f"{model}.csv"
    rows = pd.read_csv(file, sep="\t", dtype={"pair_id": str}).sort_values(["pair_id", "Sentence_A"], kind="stable")
    pairs = zip(rows["connected_sent"], rows["Sentence_A"], rows["conn_in_list"], strict=True)
    cut = [
        (joined, joined.index(f", {option} ", len(first.rstrip(". ")) - 2) + 2, option)
        for joined, first, option in pairs
    ]
    second = rows["Sentence_A"] != rows.groupby("pair_id")["Sentence_A"].transform("first")
    columns = {
        "id": rows["pair_id"] + second.map({False: "a", True: "b"}),
        "frame": rows["pair_id"],
        "text": [f"{joined[:at]}___{joined[at + len(option) :]}" for joined, at, option in cut],
        "option": rows["conn_in_list"],
        "ratings": rows["accept_answers"].str.findall(r"\d+").str.join(";"),
        "perplexity": rows["perplexity"],
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def items() -> pd.DataFrame:
    """The sheet of a slot study. A pair is `related` if its best rating is at least 6, or its mean at least 5."""
    rows = released()
    means = rows["ratings"].map(lambda cell: pd.to_numeric(cell.split(";")).mean()).groupby(rows["id"])
    sense = ((means.max() >= 6) | (means.mean() >= 5)).map({True: "related", False: "unrelated"})
    ratings = rows.pivot(index="id", columns="option", values="ratings").add_prefix("rating_")
    return (
        rows.drop_duplicates("id")[["id", "frame", "text"]].join(sense.rename("sense"), on="id").join(ratings, on="id")
    )
