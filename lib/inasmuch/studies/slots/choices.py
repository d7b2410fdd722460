"""Set a slot study's choices against the original words and against simple baselines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import alternatives, stats
from inasmuch.errors import some, warn

_TIED = " | "
_MOST_COMMON, _HELD_OUT = "most common", "most common, held out"


def predictions(scored: pd.DataFrame, items: pd.DataFrame, right: pd.Series | None = None) -> pd.DataFrame:
    """A row for each of the `items`: what was chosen among its `scored` candidates, and whether that is right.

    Beside the columns of `alternatives.choose`, it has the item's `sense`, `text` and `original`, its number of
    `options`, and `best`, which lists all the options that tie for first place. `label` is the right answer, and `hit`
    the share of the best options that are right. The right answer is the original, unless `right` gives others as in
    `alternatives.hits`. Of several right answers, `label` is the one with the best score.

    >>> items = pd.DataFrame({"id": ["1"], "sense": "time", "text": "See you ___ noon.", "original": "at"})
    >>> scored = pd.DataFrame({"id": "1", "option": ["at", "in"], "answer": ["at", "in"], "score": [2.0, 5.0]})
    >>> predictions(scored, items).loc[0, ["predicted", "label", "hit", "margin"]].tolist()
    ['at', 'at', np.float64(1.0), np.float64(3.0)]
    """
    if right is None:
        right = _originals(items)
    pairs = pd.MultiIndex.from_frame(scored[["id", "answer"]])
    right_options = scored[pairs.isin(list(right.items()))].sort_values("score", kind="stable")
    chosen = alternatives.choose(scored).set_index("id")
    unscored = chosen.index[chosen["predicted"].isna()]
    if len(unscored):
        warn(f"Item {some(unscored)}: an option has no score, so nothing is chosen. A one-token text needs bos=True.")
    ids = items["id"]
    return items[["id", "sense", "text", "original"]].assign(
        label=ids.map(right_options.groupby("id")["answer"].first()),
        predicted=ids.map(chosen["predicted"]),
        hit=ids.map(alternatives.hits(scored, right)),
        score=ids.map(chosen["score"]),
        margin=ids.map(chosen["margin"]),
        tied=ids.map(chosen["tied"]).eq(True),
        options=ids.map(scored.groupby("id")["option"].nunique()),
        best=ids.map(_best(scored).groupby("id")["option"].agg(_TIED.join)),
    )


def agreement(systems: Mapping[str, pd.DataFrame], items: pd.DataFrame) -> pd.DataFrame:
    """Does each system, and each baseline, choose the original? A row per `system` and item that has an original.

    `systems` has the scored candidates of these `items` under each system's name. The result has `id`, `sense`,
    `frame`, `system` and `hit`, from `alternatives.hits`. The baselines are `random`,
    `most common` (the commonest original of the item's sense among these items) and `most common, held out` (the same
    among the other items).

    >>> items = pd.DataFrame({"id": ["1"], "sense": "time", "original": "at"})
    >>> scored = pd.DataFrame({"id": "1", "option": ["at", "in"], "answer": ["at", "in"], "score": [2.0, 5.0]})
    >>> agreement({"model": scored}, items).set_index("system")["hit"].to_dict()
    {'model': 1.0, 'random': 0.5, 'most common': 1.0, 'most common, held out': 0.5}
    """
    known = items.dropna(subset="original")
    keys = known.filter(["id", "sense", "frame"])
    baselines = _baselines(next(iter(systems.values())), known)
    parts = []
    for system, scored in {**systems, **baselines}.items():
        hits = alternatives.hits(scored, _originals(known))
        parts.append(keys.assign(system=system, hit=keys["id"].map(hits)))
    return pd.concat(parts, ignore_index=True)


def compare(hits: pd.DataFrame, against: str | None = None, cluster: str | None = None) -> pd.DataFrame:
    """`stats.paired` for the `hits` from `agreement`, without the tests that the baselines do not allow.

    Every pair of systems is compared, or each with the one named `against`. `cluster` names a column of items that
    depend on each other. `most common` was chosen on these same items, which flatters it, so it is tested only where
    it is behind. Its held-out version falls below chance in a balanced sample, and is never tested. The column
    `not_tested` gives the reason.

    >>> hits = pd.DataFrame({"id": [1, 2] * 2, "system": ["model"] * 2 + ["most common"] * 2, "hit": [1, 0, 1, 1]})
    >>> compare(hits).loc[0, ["difference", "not_tested"]].tolist()
    [np.float64(-0.5), 'chosen on these items']
    """
    tests = stats.paired(hits, "system", against=against, cluster=cluster)
    ahead = tests["a"].where(tests["difference"] >= 0, tests["b"])
    reason = pd.Series("", tests.index)
    reason[ahead == _MOST_COMMON] = "chosen on these items"
    reason[(tests["a"] == _HELD_OUT) | (tests["b"] == _HELD_OUT)] = "biased by holding out"
    tests.loc[reason != "", ["ci_low", "ci_high", "p"]] = np.nan
    tests["p_adjusted"] = stats.adjust(tests["p"])
    if (reason != "").any():
        tests["not_tested"] = reason
    return tests


def choice_maps(choices: pd.DataFrame, candidates: pd.DataFrame, chosen: str = "best") -> tuple[Any, pd.DataFrame]:
    """What was chosen for each original? Returns a figure with a heat map for each sense, and its table.

    `choices` has a row per choice, with `sense`, `original` and the column that `chosen` names. Options that tie, as in
    the `best` of `predictions`, share that row's count. `candidates` gives the order of each sense's options. The table
    has `sense`, `original`, `chosen`, `count`, and that as a `share` of the sense and original.

    >>> choices = pd.DataFrame({"sense": "time", "original": "at", "best": ["at", "at | in"]})
    >>> figure, table = choice_maps(choices, pd.DataFrame({"sense": "time", "option": ["at", "in"]}))
    >>> table["count"].tolist()
    [1.5, 0.5]
    """
    from inasmuch import plots  # Matplotlib is slow to import

    known = choices.dropna(subset=["original", chosen])
    tied = known[chosen].str.split(_TIED, regex=False)
    rows = known[["sense", "original"]].assign(chosen=tied, count=1 / tied.str.len()).explode("chosen")
    table = rows.groupby(["sense", "original", "chosen"], sort=False)["count"].sum().reset_index()
    if (table["count"] % 1 == 0).all():
        table["count"] = table["count"].astype(int)
    table["share"] = table["count"] / table.groupby(["sense", "original"])["count"].transform("sum")
    options = {str(sense): list(names.unique()) for sense, names in candidates.groupby("sense")["option"]}
    return plots.choice_maps(table, options), table


def _originals(items: pd.DataFrame) -> pd.Series:
    return items.set_index("id")["original"].dropna()


def _best(scored: pd.DataFrame) -> pd.DataFrame:
    """The options that tie for first place."""
    ranked = alternatives.rank(scored).dropna(subset="rank")
    winners = ranked[ranked["rank"] == 1].set_index("id")
    behind = ranked["score"] - ranked["id"].map(winners["score"])
    return ranked[(ranked["rank"] == 1) | (ranked["tied"] & (behind < 1e-9))]


def _baselines(candidates: pd.DataFrame, items: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each baseline as a table of scored options. An option's score is minus the number of items that have it."""
    own = candidates[["id", "option"]]
    counts = items.groupby(["sense", "original"]).size().rename("count").rename_axis(["sense", "option"]).reset_index()
    # Holding one item out changes a count by 1, so a rarer original can never come first.
    commonest = counts[counts["count"] >= counts.groupby("sense")["count"].transform("max") - 1]
    table = items[["id", "sense"]].merge(commonest, on="sense").merge(own, "outer", on=["id", "option"])
    table = table.assign(answer=table["option"], count=table["count"].fillna(0))
    is_original = table["option"] == table["id"].map(_originals(items))
    return {
        "random": own.assign(answer=own["option"], score=0.0),
        _MOST_COMMON: table.assign(score=-table["count"]),
        _HELD_OUT: table.assign(score=-(table["count"] - is_original)),
    }
