"""Linear and logistic mixed models in lme4's notation."""

import json
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats

from inasmuch.errors import InputError, some
from inasmuch.stats._design import Design, designs
from inasmuch.stats._few_levels import few_levels, likelihood_ratio_p
from inasmuch.stats._fitting import fit
from inasmuch.stats._formula import quoted
from inasmuch.stats._linear import TEST, critical_t, independent, new_directions
from inasmuch.stats._search import Covariances
from inasmuch.stats._tables import named


def mixed(
    table: pd.DataFrame,
    formula: str,
    family: str = "gaussian",
    *,
    contrasts: str = "treatment",
    covariance: bool = False,
) -> pd.DataFrame:
    """Fit `formula`, in lme4's notation, to the rows of `table` that have all its variables. It agrees with lmerTest.

    Returns a row per fixed effect: `term`, `b`, `se`, Satterthwaite's `df`, `ci_low`, `ci_high` and `p`. Then come the
    fit's `n`, its `reml` criterion, whether it is `singular` and has `converged`, and what was fitted. If a fit has not
    converged, its tests are left empty. A term that the earlier ones determine is listed with no estimate.

    For a response of 0 and 1, set `family` to "binomial". That fits a logistic model as glmer does: `b` is in log odds,
    and `loglik` replaces `reml`. The tests are z tests, whose `df` is infinite, except that a term which rests on fewer
    than 20 participants or items gets a t test. Separation, which makes an estimate infinite, is an error.

    Text and categories are factors, and each of their terms is a level minus the first. The `contrasts` say what the
    other terms mean. With "treatment" they hold at a factor's first level. With "sum" they are averaged over its
    levels, so two levels are coded -0.5 and 0.5. `covariance` adds the estimates' covariances, as columns `cov_TERM`.

    >>> trials = pd.DataFrame({"rt": [310, 352, 298, 331, 402, 460], "x": [0, 1] * 3, "subject": list("aabbcc")})
    >>> mixed(trials, "rt ~ x + (1 | subject)")[["term", "b", "df"]].round(1).values.tolist()[1]
    ['x', 44.3, 2.0]
    """
    (design,) = designs(table, [formula], family, contrasts)
    fitted = fit(design)
    places = np.flatnonzero(design.fixed.estimable)
    estimates = pd.DataFrame({"b": fitted.b} | dict.fromkeys(TEST, np.nan), places)
    if fitted.converged:
        se = np.sqrt(fitted.covariance.diagonal())
        reach = se * critical_t(fitted.df)
        p = 2 * scipy.stats.t.sf(abs(fitted.b / se), fitted.df)
        estimates[TEST] = np.column_stack([se, fitted.df, fitted.b - reach, fitted.b + reach, p])

    criterion = {"loglik": -fitted.deviance / 2} if family == "binomial" else {"reml": fitted.deviance}
    about: dict[str, Any] = {
        "n": len(design.y),
        **criterion,
        "singular": fitted.singular,
        "converged": fitted.converged,
    }
    about |= {"formula": formula, "family": family, "contrasts": contrasts}
    if design.levels:
        about["levels"] = json.dumps(design.levels, ensure_ascii=False)
    terms = pd.DataFrame({"term": design.fixed.names}).join(estimates).assign(**about)
    if not covariance:
        return terms
    matrix = pd.DataFrame(fitted.covariance if fitted.converged else np.nan, places, places)
    matrix = matrix.reindex(index=terms.index, columns=terms.index)
    return terms.join(matrix.set_axis("cov_" + terms["term"], axis="columns"))


def variances(
    table: pd.DataFrame, formula: str, family: str = "gaussian", *, contrasts: str = "treatment"
) -> pd.DataFrame:
    """The random effects of the model that `mixed` fits to `table` with this `formula`, `family` and `contrasts`.

    As in lme4's VarCorr, a row gives either the standard deviation `sd` of one `term` over the levels of a `group`, or
    its `correlation` with an `other` term. A linear model's last row is the residual. A fit that does not converge is
    an error.

    >>> trials = pd.DataFrame({"rt": [310, 352, 298, 331, 402, 460], "x": [0, 1] * 3, "subject": list("aabbcc")})
    >>> variances(trials, "rt ~ x + (1 | subject)")[["group", "sd"]].round(1).values.tolist()
    [['subject', 62.7], ['Residual', 9.0]]
    """
    (design,) = designs(table, [formula], family, contrasts)
    fitted = fit(design)
    if not fitted.converged:
        raise InputError(f"{formula!r} did not converge, so it has no variances to report. Leave out a random effect.")
    if not Covariances(design.random).is_determined():
        raise InputError(
            f"The data cannot tell the variances of {formula!r} apart. Leave out a slope that never varies within a "
            "level. Before ||, give a factor as a column of numbers, such as -0.5 and 0.5."
        )
    rows: list[dict[str, Any]] = []
    for term, covariance in zip(design.random, fitted.random, strict=True):
        names = [name for name, kept in zip(term.effects.names, term.effects.estimable, strict=True) if kept]
        sd = np.sqrt(covariance.diagonal())
        spreads = dict(zip(names, sd, strict=True))
        rows += [{"group": term.group, "term": name, "sd": spreads.get(name)} for name in term.effects.names]
        for a, b in combinations(range(len(names)), 2):
            correlation = covariance[a, b] / (sd[a] * sd[b]) if sd[a] and sd[b] else np.nan
            rows.append({"group": term.group, "term": names[a], "other": names[b], "correlation": correlation})
    if family == "gaussian":
        rows.append({"group": "Residual", "sd": fitted.residual_sd})
    found = pd.DataFrame(rows, columns=["group", "term", "other", "sd", "correlation"])
    return found.astype({"other": object}).fillna({"term": "", "other": ""})


def compare(
    table: pd.DataFrame, formula: str, simpler: str, family: str = "gaussian", *, contrasts: str = "treatment"
) -> pd.DataFrame:
    """Test whether `formula` fits `table` better than a `simpler` one that is nested in it, by the likelihood ratio.

    Both are fitted by maximum likelihood, to the rows that have the variables of both. `family` and `contrasts` are as
    in `mixed`. Returns one row: `n`, `loglik`, `loglik_simpler`, `chi2`, `df` and `p`, as from lme4's anova; whether
    either fit is `singular` and both have `converged`; and what was fitted. If one has not converged, there is no test.

    If a tested term rests on fewer than 20 participants or items, the chi-square test rejects too often. `p` then
    allows for their number, and `p_chi2` is lme4's. A test of a variance is cautious, since none can be below 0.

    >>> trials = pd.DataFrame({"rt": [310, 352, 298, 331, 402, 460], "x": [0, 1] * 3, "subject": list("aabbcc")})
    >>> compare(trials, "rt ~ x + (1 | subject)", "rt ~ (1 | subject)")[["chi2", "df"]].round(1).values.tolist()
    [[8.9, 1.0]]
    """
    full, reduced = designs(table, [formula, simpler], family, contrasts)
    _check_nested(full, reduced)
    fitted, fitted_simpler = fit(full, reml=False), fit(reduced, reml=False)
    gain = fitted_simpler.deviance - fitted.deviance
    # The larger model can always do as well as the simpler. If it has not, its search stopped at a lesser peak.
    converged = fitted.converged and fitted_simpler.converged and bool(gain > -1e-3)
    chi2 = max(gain, 0) if converged else np.nan
    df = _parameters(full) - _parameters(reduced)
    levels, residual_df = few_levels(full)
    tested = _beyond(reduced.fixed.values, full.fixed.values)
    fewest = levels[tested].min(initial=np.inf)
    row = {
        "n": len(full.y),
        "loglik": -fitted.deviance / 2,
        "loglik_simpler": -fitted_simpler.deviance / 2,
        "chi2": chi2,
        "df": df,
        "p": likelihood_ratio_p(chi2, df, fewest, residual_df[tested].min(initial=np.inf)),
        "p_chi2": scipy.stats.chi2.sf(chi2, df),
        "singular": fitted.singular or fitted_simpler.singular,
        "converged": converged,
    }
    return pd.DataFrame([row]).assign(formula=formula, simpler=simpler, family=family, contrasts=contrasts)


def _check_nested(full: Design, reduced: Design) -> None:
    both = f"{full.formula!r} and {reduced.formula!r}"
    if not np.allclose(full.y, reduced.y, rtol=1e-10, atol=0):
        raise InputError(f"{both} have different responses, so their likelihoods cannot be compared.")
    contains, is_contained = _contains(full, reduced), _contains(reduced, full)
    if contains and is_contained:
        raise InputError(f"{both} are the same model in these rows, so there is nothing to test.")
    if is_contained:
        raise InputError(f"Of {both}, the first is the simpler. Give the larger model first.")
    if not contains or _parameters(full) <= _parameters(reduced):
        raise InputError(f"{both} are not nested. Make the second by taking terms out of the first.")


def _contains(full: Design, reduced: Design) -> bool:
    """Whether `full` can express the fixed effects of `reduced`, and each of its random terms."""
    for term in reduced.random:
        same_levels = [other for other in full.random if np.array_equal(other.codes, term.codes)]
        if not any(_spans(other.effects.values, term.effects.values) for other in same_levels):
            return False
    return _spans(full.fixed.values, reduced.fixed.values)


def _spans(columns: np.ndarray, others: np.ndarray) -> bool:
    return not _beyond(columns, others).any()


def _beyond(columns: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of the `others`, whether it adds anything to the `columns` and to the others before it."""
    return new_directions(np.hstack([columns, others]), 1e-7)[columns.shape[1] :]


def _parameters(design: Design) -> int:
    sizes = [term.effects.values.shape[1] for term in design.random]
    return design.fixed.values.shape[1] + sum(size * (size + 1) // 2 for size in sizes)


def crossed(
    trials: pd.DataFrame,
    response: str,
    tested: Sequence[str],
    controls: Sequence[str] = (),
    others: Sequence[str] = (),
    family: str = "gaussian",
) -> pd.DataFrame:
    """Fit the usual model of an experiment to `trials`, with random effects for its columns `participant` and `item`.

    The `response` is predicted by the numeric columns `tested` and `controls`. Participants and items each get an
    intercept, and an uncorrelated slope for each tested column that varies within them. `others` names further
    groupings, which get an intercept. A grouping is left out if it has a level for each row, or repeats an earlier one.

    Returns the rows of `mixed` for the tested columns, with the `formula` that was fitted. `family` is as in `mixed`.
    A singular fit is kept, since dropping a variance of 0 changes no estimate. If a fit does not converge, the items
    lose their slopes, and `simplified` is true.

    >>> trials = pd.DataFrame({"participant": list("aaabbb"), "item": 1, "x": [0, 1, 2] * 2, "y": [3, 5, 6, 2, 4, 9]})
    >>> crossed(trials, "y", ["x"])["formula"][0]
    'y ~ x + (1 + scale(x) || participant)'
    """
    named(trials, ["participant", "item", *tested, *controls, *others])
    trials = trials.astype({name: float for name in tested if pd.api.types.is_bool_dtype(trials[name])})
    text = [name for name in [*tested, *controls] if not pd.api.types.is_numeric_dtype(trials[name])]
    if text:
        raise InputError(f"{some(text)} must be numbers. Code a factor as -0.5 and 0.5, or use stats.mixed.")
    fixed = [quoted(name) for name in [*independent(trials[list(controls)]), *tested]] or ["1"]
    slopes: dict[str, list[str]] = {}
    for group in _distinct_groupings(trials, ["participant", "item", *others]):
        varies = trials.groupby(group)[list(tested)].nunique().max() > 1
        slopes[group] = [f"scale({quoted(name)})" for name in tested if varies[name] and group not in others]

    formula = _crossed_formula(response, fixed, slopes)
    terms = mixed(trials, formula, family)
    simplified = not terms["converged"].all() and bool(slopes.get("item"))
    if simplified:
        formula = _crossed_formula(response, fixed, slopes | {"item": []})
        terms = mixed(trials, formula, family)

    terms = terms.drop(columns=["formula", "family", "contrasts"]).assign(simplified=simplified, formula=formula)
    if family != "gaussian":
        terms["family"] = family
    return terms[terms["term"].isin(tested)].reset_index(drop=True)


def _distinct_groupings(trials: pd.DataFrame, groups: list[str]) -> list[str]:
    """Those that the data can tell from the intercept, from the residual and from each other."""
    kept: list[str] = []
    for group in groups:
        levels = trials[group].nunique()
        repeats = any(trials[old].nunique() == levels == trials.groupby([old, group]).ngroups for old in kept)
        if 1 < levels < len(trials) and not repeats:
            kept.append(group)
    return kept


def _crossed_formula(response: str, fixed: list[str], slopes: dict[str, list[str]]) -> str:
    random = []
    for group, names in slopes.items():
        bar = "||" if names else "|"
        random.append(f"({' + '.join(['1', *names])} {bar} {quoted(group)})")
    return f"{response} ~ {' + '.join([*fixed, *random])}"
