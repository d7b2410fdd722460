"""From a token table to one number per item (Liu, Webber and Rohde, §4.2 and Appendix C).

Each aggregate returns a Series indexed by `item`, in which lower means more expected. Tokens with no score (a first
token without BOS) are left out, and an aggregate with too few tokens is missing. Each selector returns rows of the
token table, so selectors chain and any aggregate can follow. `measure` names the column to use, such as `entropy`.
A table of words serves as well as one of tokens.
"""

import pandas as pd


def total(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """The sum: for surprisal, minus the log-probability of the whole continuation.

    >>> total(pd.DataFrame({"item": [0, 0, 1], "surprisal": [1.0, 2.0, 4.0]})).tolist()
    [3.0, 4.0]
    """
    return tokens.groupby("item")[measure].sum(min_count=1)


def mean(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """The mean over the scored tokens."""
    return tokens.groupby("item")[measure].mean()


def maximum(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """The largest value of any token."""
    return tokens.groupby("item")[measure].max()


def superlinear(tokens: pd.DataFrame, power: float, measure: str = "surprisal") -> pd.Series:
    """The sum of each value raised to `power`."""
    return _sum(tokens, tokens[measure] ** power)


def variance(tokens: pd.DataFrame, from_second: bool = False, measure: str = "surprisal") -> pd.Series:
    """The sample variance. `from_second` sums the squares from the second token on, as the paper prints it."""
    groups = tokens.groupby("item")[measure]
    squares = (tokens[measure] - groups.transform("mean")) ** 2
    if from_second:
        squares = squares.where(groups.shift().notna())
    count = groups.count()
    return _sum(tokens, squares) / (count - 1).where(count > 1)


def difference(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """The sum of the absolute differences between neighbouring tokens."""
    return _sum(tokens, tokens.groupby("item")[measure].diff().abs())


def up_to(tokens: pd.DataFrame, ends: pd.Series) -> pd.DataFrame:
    """Keep the tokens that start before the character offset `ends[item]`. Items not in `ends` are left out."""
    return tokens[tokens["start"] < tokens["item"].map(ends)]


def most_varied(tokens: pd.DataFrame, groups: pd.Series, n: int = 3, measure: str = "surprisal") -> pd.DataFrame:
    """Keep the `n` tokens of a continuation whose value varies most across its variants.

    `groups[item]` names the passage of which an item is a variant; items not in `groups` are left out. Tokens are
    matched by their offsets. Of two that vary equally, the earlier is kept.
    """
    tokens = tokens[tokens["item"].isin(groups.index)]
    keys = tokens[["start", "end"]].assign(
        group=tokens["item"].map(groups),
        piece=tokens.groupby(["item", "start", "end"]).cumcount(),  # the bytes of one character share its offsets
    )
    spread = tokens[measure].groupby([keys[column] for column in ("group", "start", "end", "piece")]).transform("var")
    return tokens[spread.groupby(tokens["item"]).rank(method="first", ascending=False) <= n]


def _sum(tokens: pd.DataFrame, values: pd.Series) -> pd.Series:
    return tokens.assign(value=values).groupby("item")["value"].sum(min_count=1)
