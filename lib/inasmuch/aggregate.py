"""From a token table to one number per item (Liu, Webber and Rohde, §4.2 and Appendix C).

Each aggregate returns a Series indexed by `item`, in the items' order, in which lower means more expected. Tokens with
no score (a first token without BOS) are left out, and an aggregate with too few tokens is missing. Each selector
returns rows of the token table, so selectors chain and any aggregate can follow. `measure` names the column to use,
such as `entropy`. A table of words serves as well as one of tokens.
"""

import pandas as pd

__all__ = ["difference", "maximum", "mean", "most_varied", "superlinear", "total", "up_to", "variance"]


def total(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """Each item's sum of the column `measure` of `tokens`: for surprisal, minus the log-probability of the text.

    >>> total(pd.DataFrame({"item": [0, 0, 1], "surprisal": [1.0, 2.0, 4.0]})).tolist()
    [3.0, 4.0]
    """
    return tokens.groupby("item", sort=False)[measure].sum(min_count=1)


def mean(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """Each item's mean of the column `measure` of `tokens`.

    >>> mean(pd.DataFrame({"item": 0, "surprisal": [1.0, 4.0, 4.0]})).tolist()
    [3.0]
    """
    return tokens.groupby("item", sort=False)[measure].mean()


def maximum(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """Each item's largest value of the column `measure` of `tokens`.

    >>> maximum(pd.DataFrame({"item": 0, "surprisal": [1.0, 4.0, 4.0]})).tolist()
    [4.0]
    """
    return tokens.groupby("item", sort=False)[measure].max()


def superlinear(tokens: pd.DataFrame, power: float, measure: str = "surprisal") -> pd.Series:
    """Each item's sum of the column `measure` of `tokens`, with every value raised to `power`.

    >>> superlinear(pd.DataFrame({"item": 0, "surprisal": [1.0, 4.0, 4.0]}), 0.5).tolist()
    [5.0]
    """
    return _sum(tokens, tokens[measure] ** power)


def variance(tokens: pd.DataFrame, from_second: bool = False, measure: str = "surprisal") -> pd.Series:
    """Each item's sample variance of the column `measure` of `tokens`.

    `from_second` sums the squares from the second token on, as the paper prints it.

    >>> variance(pd.DataFrame({"item": 0, "surprisal": [1.0, 4.0, 4.0]})).tolist()
    [3.0]
    """
    groups = tokens.groupby("item", sort=False)[measure]
    squares = (tokens[measure] - groups.transform("mean")) ** 2
    if from_second:
        squares = squares.where(groups.shift().notna())
    count = groups.count()
    return _sum(tokens, squares) / (count - 1).where(count > 1)


def difference(tokens: pd.DataFrame, measure: str = "surprisal") -> pd.Series:
    """Each item's summed absolute differences between neighbours in the column `measure` of `tokens`.

    >>> difference(pd.DataFrame({"item": 0, "surprisal": [1.0, 4.0, 4.0]})).tolist()
    [3.0]
    """
    return _sum(tokens, tokens.groupby("item", sort=False)[measure].diff().abs())


def up_to(tokens: pd.DataFrame, ends: pd.Series) -> pd.DataFrame:
    """Keep the `tokens` that start before their item's character offset in `ends`. Other items are left out.

    >>> up_to(pd.DataFrame({"item": 0, "start": [0, 4, 9]}), pd.Series({0: 9}))["start"].tolist()
    [0, 4]
    """
    return tokens[tokens["start"] < tokens["item"].map(ends)]


def most_varied(tokens: pd.DataFrame, groups: pd.Series, n: int = 3, measure: str = "surprisal") -> pd.DataFrame:
    """Keep the `n` of a continuation's `tokens` whose `measure` varies most across its variants.

    `groups` names, by item, the passage of which it is a variant; other items are left out. Tokens are matched by their
    offsets. Of two that vary equally, the earlier is kept.

    >>> both = pd.DataFrame({"item": [0, 0, 1, 1], "start": [0, 3] * 2, "end": [3, 8] * 2, "surprisal": [1, 2, 1, 7]})
    >>> most_varied(both, pd.Series(["p", "p"]), n=1)["surprisal"].tolist()
    [2, 7]
    """
    tokens = tokens[tokens["item"].isin(groups.index)]
    keys = tokens[["start", "end"]].assign(
        group=tokens["item"].map(groups),
        piece=tokens.groupby(["item", "start", "end"]).cumcount(),  # the bytes of one character share its offsets
    )
    spread = tokens[measure].groupby([keys[column] for column in ("group", "start", "end", "piece")]).transform("var")
    return tokens[spread.groupby(tokens["item"]).rank(method="first", ascending=False) <= n]


def _sum(tokens: pd.DataFrame, values: pd.Series) -> pd.Series:
    return tokens.assign(value=values).groupby("item", sort=False)["value"].sum(min_count=1)
