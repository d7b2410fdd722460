"""Groups of rows, families of tests, and the verdict that a test allows."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from inasmuch.errors import InputError, some

Columns: TypeAlias = str | Sequence[str]
HELD, DID_NOT_HOLD, INCONCLUSIVE = "held", "did not hold", "inconclusive"
_FEWEST = 6  # independent observations; with fewer, even a unanimous result has a two-sided p above .05


def named(table: pd.DataFrame, columns: Columns | None) -> list[str]:
    """One column's name or several as a list, once the table is known to have them."""
    names = [columns] if isinstance(columns, str) else list(columns or ())
    if missing := [name for name in names if name not in table]:
        raise InputError(f"The table has no column {some(missing)}. It has {some(table.columns, 20)}.")
    return names


def by_group(table: pd.DataFrame, by: Columns, summary: Callable[[pd.DataFrame], dict[str, Any]]) -> pd.DataFrame:
    """A row for each group, in order of first appearance: its keys, then its summary."""
    keys = named(table, by)
    if table.empty:
        return pd.DataFrame(columns=[*keys, *summary(table)]).astype(table.dtypes[keys].to_dict())
    groups: Any = table.groupby(keys, sort=False, dropna=False, observed=True) if keys else [((), table)]
    return pd.DataFrame([dict(zip(keys, values, strict=True)) | summary(group) for values, group in groups])


def adjust(p: pd.Series, method: str = "holm") -> pd.Series:
    """Correct the p-values `p` of one family of tests, by any `method` of statsmodels' multipletests.

    Missing ones stay missing, and are no part of the family.

    >>> adjust(pd.Series([0.01, 0.04])).tolist()
    [0.02, 0.04]
    """
    adjusted = p.astype(float).copy()
    if p.notna().any():
        adjusted[p.notna()] = multipletests(adjusted.dropna().to_numpy(), method=method)[1]
    return adjusted


def p_is(p: float) -> str:
    """A p-value as a sentence gives it."""
    return "p < 0.001" if p < 0.001 else "p not available" if np.isnan(p) else f"p = {p:.3f}"


def verdicts(tests: pd.DataFrame, effect: str = "effect", published: Any = np.nan) -> pd.Series:
    """Judge the claim that the column `effect` is above 0, for each row of `tests` from `mean_effect` or `paired`.

    A claim "held" if the effect is positive and its `p_adjusted` is below .05. It "did not hold" if the effect is
    significantly negative, or if its whole interval is below the size that was `published`. Otherwise the data are
    "inconclusive". A row with no test, or with fewer than six independent observations, gets an empty verdict.

    >>> verdicts(pd.DataFrame({"n": 40, "effect": [2, 0.1], "ci_high": [3, 1], "p_adjusted": [0.001, 0.8]})).tolist()
    ['held', 'inconclusive']
    """
    size, significant = tests[effect].astype(float), tests["p_adjusted"] < 0.05
    independent = tests["df"] + 1 if "df" in tests else tests["n"]
    rules = {
        "": tests["p_adjusted"].isna() | (independent < _FEWEST - 1e-6),
        HELD: significant & (size > 0),
        DID_NOT_HOLD: (significant & (size < 0)) | (tests["ci_high"].astype(float) < published),
    }
    return pd.Series(np.select(list(rules.values()), list(rules), INCONCLUSIVE), tests.index, dtype=str)


def above(table: pd.DataFrame, level: Any) -> pd.Series:
    """Judge the claim that each row's value is above a fixed `level`, by whether its interval is clear of it."""
    rules = [table["ci_low"] > level, table["ci_high"] < level]
    return pd.Series(np.select(rules, [HELD, DID_NOT_HOLD], INCONCLUSIVE), table.index, dtype=str)


def overall(each: Iterable[str], most: bool = False) -> str:
    """The verdict on "all these claims are true" or, with `most`, on "most are", from the verdicts on `each`.

    A claim that could not be tested counts for neither side, and if none could there is no verdict.

    >>> overall(["held", "inconclusive"]), overall(["held", "held", "did not hold"], most=True)
    ('inconclusive', 'held')
    """
    given = pd.Series(list(each), dtype=object)
    if not given.isin([HELD, DID_NOT_HOLD, INCONCLUSIVE]).any():
        return ""
    held, failed = given.eq(HELD).mean(), given.eq(DID_NOT_HOLD).mean()
    if held == 1 or (most and held > 0.5):
        return HELD
    return DID_NOT_HOLD if failed >= 0.5 or (failed and not most) else INCONCLUSIVE
