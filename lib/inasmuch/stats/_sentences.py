"""Results and methods in words."""

import re
from numbers import Real
from typing import Any

import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.stats._tables import methods_of

_ESTIMATES = ["difference", "effect", "gain", "b", "r", "kappa", "accuracy"]
_METHODS = {
    "Wilson": "Shares have Wilson's 95% intervals (@wilson1927).",
    "clustered Wilson": (
        "Where items depend on each other, a share has Wilson's 95% interval (@wilson1927) on the effective sample "
        "size (@korn1998)."
    ),
    "balanced": "Balanced accuracy has a 95% interval drawn from each class's Jeffreys posterior.",
    "shuffled labels": "Balanced accuracy was tested against chance by shuffling the labels 9,999 times.",
    "McNemar": (
        "Answers to the same items were compared by McNemar's exact test (@mcnemar1947), with Tango's interval "
        "(@tango1998)."
    ),
    "shared credit": "Where an answer could earn part of the credit, shares were compared by a paired t test.",
    "paired t": "Values for the same items were compared by a paired t test.",
    "clustered paired t": (
        "Where items depend on each other, differences were tested by a paired t test with clustered errors "
        "(@bell2002)."
    ),
    "best of several": (
        "The baseline was the best of several on the same items, so evidence that it was ahead got Bonferroni's "
        "correction."
    ),
    "t": "Mean effects were tested against 0 by two-sided t tests.",
    "t on means": "Effects were averaged within each cluster of related items, and tested by two-sided t tests.",
    "clustered t": "Mean effects were tested against 0 by two-sided t tests with clustered errors (@bell2002).",
    "regression": "Regressions were fitted by least squares, and their t tests have clustered errors (@bell2002).",
    "between groups": (
        "Groups of items were compared by t tests that let the groups vary unequally (@bell2002), and allow for skew."
    ),
    "correlation": "Pearson's r has a 95% interval and a test from a jackknife over {unit}.",
    "two correlations": "Differences between correlations were tested by a jackknife over {unit}.",
}
_CORRECTIONS = {
    "holm": "Each family of tests was corrected by Holm's method (@holm1979).",
    "fdr_bh": "The false discovery rate was controlled in each family of tests (@benjamini1995).",
}
_MODELS = {
    "gaussian": (
        "The linear mixed model was {formulas}, in the notation of lme4 (@bates2015). It was fitted by REML, and its "
        "t tests have Satterthwaite's degrees of freedom (@kuznetsova2017)."
    ),
    "binomial": (
        "The logistic mixed model was {formulas}, in the notation of lme4 (@bates2015). It was fitted by maximum "
        "likelihood with the Laplace approximation, and its tests are Wald's z tests."
    ),
}


def sentence(*tables: pd.DataFrame, cite: bool = True, correction: str = "holm") -> str:
    """Sentences for a methods paragraph, on the tests and intervals that made these `tables`. Each is said once.

    Give each table as a function of `stats` returned it. You may have added columns, chosen rows, or stacked tables
    that were made in the same way. A merge forgets how a table was made, and is refused. If a table has `p_adjusted`,
    the `correction` is named too: "holm", or "fdr_bh" if you chose that in `adjust`. With `cite`, works are cited by
    the keys that `Results.method` understands.

    >>> from inasmuch import stats
    >>> sentence(stats.accuracy(pd.DataFrame({"hit": [1, 1, 0]})))
    "Shares have Wilson's 95% intervals (@wilson1927)."
    """
    if correction not in _CORRECTIONS:
        raise InputError(f'correction is {correction!r}. Use "holm" or "fdr_bh".')
    sentences = []
    for table in tables:
        if len(table):
            sentences += _sentences(table)
    if any("p_adjusted" in table and table["p_adjusted"].notna().any() for table in tables):
        sentences.append(_CORRECTIONS[correction])
    text = " ".join(dict.fromkeys(sentences))
    return text if cite else re.sub(r" \(@\w+\)", "", text)


def _sentences(table: pd.DataFrame) -> list[str]:
    if {"formula", "converged"} <= set(table) and table["formula"].notna().all():
        return _on_mixed_models(table)
    methods = methods_of(table)
    if not methods:
        raise InputError(
            f"The table with the columns {some(table.columns)} does not say which test made it. A merge forgets that, "
            "and so does a concat of different tests. Give stats.sentence the tables from before they were combined."
        )
    sentences = []
    for method in methods:
        name, _, unit = method.partition(" over ")
        sentences.append(_METHODS[name].format(unit=unit))
    return sentences


def _on_mixed_models(fits: pd.DataFrame) -> list[str]:
    """These are described from their columns, so fits of any kinds may be stacked."""
    corrected = _has_few_levels(fits)
    columns = ["formula", "simpler", "family", "contrasts", "singular", "simplified", "converged"]
    fits = fits.reindex(columns=columns).astype(object).fillna({"family": "gaussian"})
    is_comparison = fits["simpler"].notna()
    sentences = []
    for family, rows in fits[~is_comparison].groupby("family", sort=False):
        formulas = " and ".join(f"`{formula}`" for formula in rows["formula"].unique())
        sentences.append(_MODELS[str(family)].format(formulas=formulas))
    for fit in fits[is_comparison].itertuples():
        kind = "logistic" if fit.family == "binomial" else "linear"
        sentences.append(
            f"The {kind} mixed model `{fit.formula!s}` (@bates2015) was compared with `{fit.simpler!s}` by a "
            "likelihood-ratio test, with both fitted to the same rows by maximum likelihood."
        )
    if corrected:
        sentences.append(
            "Where a term rested on fewer than 20 participants or items, its test used the t or F distribution, with "
            "degrees of freedom from their effective number."
        )
    if fits["contrasts"].eq("sum").any():
        sentences.append("Factors had sum contrasts, scaled so that a coefficient is a difference between two levels.")

    remarks = []
    if fits["singular"].eq(True).any():
        remarks.append(
            "A fit was singular, which means that a variance was estimated as 0, or a correlation as 1 or -1; it was "
            "kept."
        )
    if fits["simplified"].eq(True).any():
        remarks.append("A model that did not converge was simplified: the items lost their slopes.")
    if fits["converged"].eq(False).any():
        remarks.append("A fit that did not converge has no tests.")
    return sentences + (remarks or ["Every fit converged, and none was singular."])


def _has_few_levels(fits: pd.DataFrame) -> bool:
    fits = fits.reindex(columns=["family", "simpler", "df", "p", "p_chi2"])
    is_logistic = fits["family"].eq("binomial") & fits["simpler"].isna()
    return bool((is_logistic & (fits["df"] < float("inf"))).any() or (fits["p"] > fits["p_chi2"]).any())


def describe(row: Any, estimate: str | None = None, digits: int = 2) -> str:
    """One `row` of results in words: its estimate, its interval and its test. A bare number is taken as a p-value.

    `estimate` names the column. By default it is the first that the row has of `difference`, `effect`, `gain`, `b`,
    `r`, `kappa` and `accuracy`. Numbers have `digits` decimals, or more where one would otherwise read as 0.

    >>> describe({"difference": 0.121, "ci_low": 0.052, "ci_high": 0.19, "p": 0.001, "p_adjusted": 0.003})
    '0.12 (95% interval 0.05 to 0.19, corrected p = 0.003)'
    >>> describe(0.0002)
    'p < 0.001'
    """
    if isinstance(row, Real):
        return _p_value(float(row))
    if isinstance(row, pd.DataFrame):
        if len(row) != 1:
            raise InputError(f"stats.describe takes one row, and was given {len(row)}. Choose one with .iloc.")
        row = row.iloc[0]
    values = row._asdict() if isinstance(row, tuple) else dict(row)  # type: ignore[attr-defined]
    wanted = [estimate] if estimate else _ESTIMATES
    found = [name for name in wanted if isinstance(values.get(name), Real)]
    if not found:
        raise InputError(f"The row has no number called {some(wanted, 7)}. Give `estimate` one of {some(values, 20)}.")
    if pd.isna(values[found[0]]):
        return "no estimate"

    details = []
    if pd.notna(values.get("ci_low")):
        details.append(f"95% interval {_number(values['ci_low'], digits)} to {_number(values['ci_high'], digits)}")
    if pd.notna(values.get("p_adjusted")):
        details.append(f"corrected {_p_value(values['p_adjusted'])}")
    elif pd.notna(values.get("p")):
        details.append(_p_value(values["p"]))
    elif "p" in values or "p_adjusted" in values:
        details.append("no test was possible")
    number = _number(values[found[0]], digits)
    return f"{number} ({', '.join(details)})" if details else number


def _number(value: float, digits: int) -> str:
    if abs(value) < 1e-9:
        return f"{0:.{digits}f}"
    while round(value, digits) == 0:
        digits += 1
    return f"{value:.{digits}f}"


def _p_value(p: float) -> str:
    if pd.isna(p):
        return "p not available"
    if not 0 <= p <= 1:
        raise InputError(f"{p} is not a p-value. Give stats.describe a whole row of results.")
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
