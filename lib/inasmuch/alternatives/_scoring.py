"""From candidates to their scores."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from inasmuch import aggregate
from inasmuch.alternatives._choosing import require
from inasmuch.errors import InputError, some, warn
from inasmuch.infilling import MaskScorer


def tokens(candidates: pd.DataFrame, scorer: Any) -> pd.DataFrame:
    """The token table of the `candidates` under a `scorer`. Its `item` is the candidate's index.

    Each `continuation` is scored after its `context`, if there is that column. A column `separator` says what joins the
    two, as in `Scorer.tokens`. A `MaskScorer` scores the column `filler` instead, between `before` and `after`.

    >>> candidates = pd.DataFrame({"id": 1, "context": "Nora locked the", "continuation": ["door", "cloud"]})
    >>> tokens(candidates, Scorer("distilbert/distilgpt2"))["item"].tolist()
    [0, 1]
    """
    is_masked = isinstance(scorer, MaskScorer)
    require(candidates, ["id", "before", "filler", "after"] if is_masked else ["id", "continuation"])
    if not candidates.index.is_unique:
        raise InputError("Two candidates have the same index. Number them again with `reset_index(drop=True)`.")
    names = "item " + candidates["id"].astype(str)
    if is_masked:
        return scorer.tokens(candidates["before"], candidates["filler"], candidates["after"], names=names)
    contexts = candidates.get("context", "")
    return scorer.tokens(contexts, candidates["continuation"], separator=_separator(candidates), names=names)


def _separator(candidates: pd.DataFrame) -> str | None:
    if "separator" not in candidates or candidates["separator"].isna().all():
        return None
    if candidates["separator"].nunique(dropna=False) > 1:
        raise InputError("The candidates have different values of `separator`. Score each kind in a call of its own.")
    return str(candidates["separator"].iloc[0])


def score(
    candidates: pd.DataFrame, scorer: Any, combine: Callable[[pd.DataFrame], pd.Series] = aggregate.mean
) -> pd.DataFrame:
    """The `candidates` with a `score` each: the surprisal of its continuation under the `scorer`, in nats.

    The candidates have `id`, `option`, `answer`, `context` and `continuation`. `combine` turns the token table into
    a number for each `item`. It may be any function of `aggregate`, or one of your own.

    >>> candidates = pd.DataFrame({"id": 1, "option": ["door", "cloud"], "context": "Nora locked the"})
    >>> candidates["continuation"] = candidates["option"] + "."
    >>> score(candidates, Scorer("distilbert/distilgpt2"), aggregate.total)["score"].round(2)[0]
    np.float64(4.46)
    """
    numbered = candidates.reset_index(drop=True)
    values = combine(tokens(numbered, scorer))
    if not isinstance(values, pd.Series) or values.index.name != "item" or not values.index.is_unique:
        raise InputError(
            "`combine` must give a number for each `item` of the token table, as "
            '`lambda tokens: tokens.groupby("item")["surprisal"].median()` does.'
        )
    scored = candidates.assign(score=values.reindex(numbered.index).to_numpy(float))
    unscored = scored.loc[scored["score"].isna(), "id"].unique()
    if len(unscored):
        warn(f"Item {some(unscored)}: a text has too few scored tokens for a score. A first token needs bos=True.")
    return scored
