"""From scores to choices, and from choices to hits."""

import zlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some

_DIGITS = 9  # scores that agree to this many decimals are tied


def require(table: pd.DataFrame, columns: Iterable[str]) -> None:
    """Stop unless the table has these columns, and an `id` and an `option` on every row where it needs them."""
    columns = list(columns)
    missing = [column for column in columns if column not in table]
    if missing:
        raise InputError(f"The table has no column {some(missing)}. It has {some(table.columns, 20)}.")
    for column in {"id", "option"}.intersection(columns):
        if table[column].isna().any():
            raise InputError(f"Row {some(table.index[table[column].isna()])} has no `{column}`. Fill it in.")


def rank(scored: pd.DataFrame) -> pd.DataFrame:
    """The best row of each option in the `scored` candidates, with its `rank` in its item, from 1.

    Of an option's rows that tie, the first is kept. Options that tie are flagged in `tied`, and put in an order that
    favours no answer. A control has no rank, and nor has any option of an item in which one has no score. `centred` is
    the score minus the mean of the item's options.

    >>> scored = pd.DataFrame({"id": 1, "option": ["so", "so", "but"], "score": [3.0, 1.0, 2.0]})
    >>> rank(scored)[["option", "score", "rank"]].values.tolist()
    [['so', 1.0, 1.0], ['but', 2.0, 2.0]]
    """
    require(scored, ["id", "option", "score"])
    table = scored.reset_index(drop=True)
    if "answer" not in table:
        table["answer"] = table["option"]
    option = table.groupby(["id", "option"], sort=False).ngroup()
    if (table["answer"].groupby(option).nunique(dropna=False) > 1).any():
        raise InputError("An option has two answers in one item. Give each answer an option with a name of its own.")
    best_rows = table["score"].fillna(np.inf).groupby(option).idxmin()
    best = table.loc[best_rows]

    rivals = best[best["answer"].notna()]
    is_complete = rivals["score"].notna().groupby(rivals["id"]).transform("all").astype(bool)
    rivals = rivals[is_complete].assign(level=rivals["score"].astype(float).round(_DIGITS))
    lots = [zlib.crc32(f"{item}|{name}".encode()) for item, name in zip(rivals["id"], rivals["option"], strict=True)]
    shuffled = rivals.iloc[np.argsort(lots, kind="stable")]
    best = best.assign(
        centred=best["score"] - best.groupby("id")["score"].transform("mean"),
        rank=shuffled.groupby("id")["level"].rank(method="first"),
        tied=rivals.duplicated(["id", "level"], keep=False).reindex(best.index, fill_value=False),
    )
    return best.set_axis(scored.index[best.index])


def choose(scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each `id` of the `scored` candidates: its best `option`, and that option's answer as `predicted`.

    `score` is the option's score, and `margin` its lead over the best option with another answer. `tied` says that
    another option scored the same, so that the choice was made by lot. An item in which an option has no score gets no
    prediction.

    >>> scored = pd.DataFrame({"id": 1, "option": ["so", "thus", "but"], "score": [1.0, 1.5, 3.0]})
    >>> choose(scored.assign(answer=["result", "result", "contrast"])).values.tolist()
    [[1, 'so', 'result', 1.0, 2.0, False]]
    """
    ranked = rank(scored).dropna(subset="rank")
    winners = ranked[ranked["rank"] == 1].set_index("id")
    others = ranked[ranked["answer"].to_numpy() != winners["answer"].reindex(ranked["id"]).to_numpy()]
    winners["margin"] = (others.groupby("id")["score"].min() - winners["score"]).clip(lower=0)
    table = winners.rename(columns={"answer": "predicted"})[["option", "predicted", "score", "margin", "tied"]]
    table = table.reindex(pd.Index(scored["id"].unique(), name="id"))
    return table.assign(tied=table["tied"].eq(True)).reset_index()


def hits(scored: pd.DataFrame, right: pd.Series) -> pd.Series:
    """By `id`, whether the best option of the `scored` candidates has a `right` answer: 1, 0, or a share on a tie.

    `right` has the right answers, indexed by `id`. An id is repeated if several answers are right. Options that tie for
    the best score share the credit. The hit is missing for an item with no right answer, or with no prediction.

    >>> scored = pd.DataFrame({"id": [1, 1, 2, 2], "option": ["so", "but"] * 2, "score": [1.0, 2.0, 4.0, 4.0]})
    >>> hits(scored, pd.Series({1: "so", 2: "so"})).tolist()
    [1.0, 0.5]
    """
    items = pd.Index(scored["id"].unique(), name="id")
    right = right.dropna()
    if len(right) and len(items) and not right.index.isin(items).any():
        raise InputError('No right answer belongs to an item. Index them by id: `table.set_index("id")["label"]`.')
    ranked = rank(scored).dropna(subset="rank")
    level = ranked["score"].astype(float).round(_DIGITS)
    best = ranked[(level == level.groupby(ranked["id"].to_numpy()).transform("min")).to_numpy()]
    pairs = set(zip(right.index, right, strict=True))
    is_right = pd.Series([pair in pairs for pair in zip(best["id"], best["answer"], strict=True)], best["id"], float)
    shares = is_right.groupby(level=0).mean().reindex(items)
    return shares.where(items.isin(right.index)).rename("hit")


def confusion(predictions: pd.DataFrame, answers: Iterable[str]) -> pd.DataFrame:
    """How often each `label` of the `predictions` got each answer: `label`, `predicted`, `count` and `share`.

    There is a row for every pair of the `answers`, in their order. The share is of the items with that label.

    >>> predictions = pd.DataFrame({"label": ["cause", "cause"], "predicted": ["cause", "time"]})
    >>> confusion(predictions, ["cause", "time"])["count"].tolist()
    [1, 1, 0, 0]
    """
    require(predictions, ["label", "predicted"])
    names = list(answers)
    pairs = pd.MultiIndex.from_product([names, names], names=["label", "predicted"])
    counts = predictions.groupby(["label", "predicted"]).size().reindex(pairs, fill_value=0)
    table = counts.rename("count").reset_index()
    totals = table.groupby("label")["count"].transform("sum")
    return table.assign(share=table["count"] / totals.where(totals > 0))
