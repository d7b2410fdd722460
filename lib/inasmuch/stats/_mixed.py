"""Linear mixed models in lme4's notation. formulaic reads the terms, and mixedlm fits the model."""

import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from inasmuch.errors import InputError
from inasmuch.stats._linear import TEST, independent
from inasmuch.stats._tables import named

_RANDOM = re.compile(r"\+?\s*\(((?:[^()|]|\((?:[^()]|\([^()]*\))*\))+)(\|\|?)([^()|]+)\)")
_REPORTED = {"estimate": "b", "std.error": "se", "conf.low": "ci_low", "conf.high": "ci_high", "p.value": "p"}


def mixed(table: pd.DataFrame, formula: str) -> pd.DataFrame:
    """Fit `formula`, in lme4's notation, to the rows of `table` that have all its variables. It agrees with lmerTest.

    Returns a row per fixed effect: `term`, `b`, `se`, Satterthwaite's `df`, `ci_low`, `ci_high` and `p`; then the fit's
    `n`, its `reml` criterion, and whether it is `singular` and has `converged`. One that has not gets no tests. A
    column of text is a factor, coded against its first level. The formula is run as code, as it is in R.

    >>> trials = pd.DataFrame({"rt": [310, 352, 298, 331, 402, 460], "x": [0, 1] * 3, "subject": list("aabbcc")})
    >>> mixed(trials, "rt ~ x + (1 | subject)")[["term", "b", "df"]].round(1).values.tolist()[1]
    ['x', 44.3, 2.0]
    """
    import mixedlm
    from formulaic.errors import FormulaicError

    pythonic = re.sub(r"(?<![`\w.])[^\W\d]\w*\.[\w.]*", r"`\g<0>`", formula).replace("^", "**")  # R's names have dots
    try:
        frame, model, terms = _plain(table.reset_index(drop=True), pythonic)
        with warnings.catch_warnings(action="ignore"):  # the table says if the fit is singular or has not converged
            fit = mixedlm.lmer(model, frame)
            found = fit.tidy(conf_int=True).rename(columns=_REPORTED)
    except (FormulaicError, KeyError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{formula!r} cannot be fitted: {str(error).splitlines()[0]} Write it like log(rt) ~ x + (1 + x | subject)."
        ) from error
    found = found.assign(term=found["term"].replace(terms))[["term", "b", *TEST]]
    if not fit.converged:
        found[TEST] = float("nan")
    return found.assign(n=len(frame), reml=fit.deviance, singular=fit.isSingular(), converged=fit.converged)


def _plain(table: pd.DataFrame, formula: str) -> tuple[pd.DataFrame, str, dict[str, str]]:
    """The same model over numeric columns with plain names, and R's name for each. mixedlm has no log() or scale()."""
    from formulaic import Formula, model_matrix
    from formulaic.transforms import C

    response, _, right = formula.partition("~")
    random = [(part, group) for found in _RANDOM.findall(right) for part, group in _random_terms(*found)]
    if not random:
        raise ValueError("it has no random effect.")
    fixed = _RANDOM.sub("", right).strip() or "1"
    grouping = [name for _, group in random for name in group]
    words = set(re.findall(r"`([^`]+)`", formula) + re.findall(r"[\w.]+", formula))
    rows = table.dropna(subset=[*named(table, grouping), *table.columns.intersection(list(words))])
    columns: dict[str, Any] = {}

    def matrix(terms: str) -> pd.DataFrame:
        values = pd.DataFrame(model_matrix(Formula(terms), rows, context={"factor": C}, na_action="raise"))
        if not values.abs().lt(float("inf")).all(axis=None):
            raise ValueError(f"{terms.removeprefix('0 +').strip()} is infinite in some row, as the logarithm of 0 is.")
        return values

    def added(values: pd.DataFrame, intercept: bool) -> str:
        names = [f"v{len(columns) + number}" for number in range(values.shape[1])]
        columns.update(zip(names, values.to_numpy(float).T, strict=True))
        return " + ".join([str(int(intercept)), *names])

    design = matrix(fixed)
    estimable = independent(design) if "Intercept" in design else design
    parts = [added(estimable, "Intercept" in design)]
    terms = {new: re.sub(r"\[(?:T\.)?(.*?)\]|`", r"\1", old) for new, old in zip(columns, estimable, strict=True)}
    for part, group in random:
        slopes = matrix(part)
        effects = added(slopes.drop(columns="Intercept", errors="ignore"), "Intercept" in slopes)
        columns[f"g{len(parts)}"] = rows.groupby(group).ngroup().to_numpy()
        parts.append(f"({effects} | g{len(parts)})")
    frame = pd.DataFrame(columns).assign(y=matrix(f"0 + {response}").to_numpy(float))
    return frame, f"y ~ {' + '.join(parts)}", terms


def _random_terms(terms: str, bars: str, grouping: str) -> list[tuple[str, list[str]]]:
    """As lme4 expands them: `||` gives each term a variance of its own, and `a/b` means `a` and `a:b`."""
    from formulaic import Formula

    parts = [terms]
    if bars == "||":
        each: Any = Formula(terms)
        parts = ["1" if term == "1" else f"0 + {term}" for term in each]
    levels = [[name.strip(" `") for name in level.split(":")] for level in grouping.split("/")]
    groups = [[name for level in levels[: depth + 1] for name in level] for depth in range(len(levels))]
    return [(part, group) for group in groups for part in parts]


def crossed(
    trials: pd.DataFrame, response: str, tested: Sequence[str], controls: Sequence[str] = (), others: Sequence[str] = ()
) -> pd.DataFrame:
    """Fit `response` in `trials` with random effects for `participant` and `item`, and give the rows for `tested`.

    Both have an intercept, and an uncorrelated slope for each tested column that varies within them. `controls` are
    further fixed effects, and `others` further groupings with an intercept. A grouping that the data cannot tell from
    the residual or from an earlier one is left out. A singular fit is kept, since dropping its zero variances would
    change no estimate. One that does not converge is `simplified`: the items lose their slopes. Adds `formula`.

    >>> trials = pd.DataFrame({"participant": list("aabbcc"), "item": 1, "x": [0, 1] * 3, "y": [3, 5, 2, 3, 4, 8]})
    >>> crossed(trials, "y", ["x"])["formula"][0]
    'y ~ x + (1 + scale(x) || participant)'
    """
    fixed = " + ".join(independent(trials[[*controls, *tested]])) or "1"
    effects: dict[str, list[str]] = {}
    for group in ("participant", "item", *others):
        levels = trials[group].nunique()
        repeats = any(trials[old].nunique() == levels == trials.groupby([old, group]).ngroups for old in effects)
        if 1 < levels < len(trials) and not repeats:
            varying = trials.groupby(group)[list(tested)].nunique().max() > 1
            effects[group] = [f"scale({name})" for name in tested if varying[name] and group not in others]
    simpler: dict[str, list[str]] = {**effects, "item": []}
    for simplified, slopes in enumerate([effects, simpler]):
        random = [f"({' + '.join(['1', *slopes[g]])} {'||' if slopes[g] else '|'} {g})" for g in effects]
        formula = f"{response} ~ {' + '.join([fixed, *random])}"
        fit = mixed(trials, formula).assign(simplified=bool(simplified), formula=formula)
        if fit["converged"].all():
            break
    return fit[fit["term"].isin(tested)].reset_index(drop=True)


def r_script(fits: pd.DataFrame, by: Sequence[str], file: str) -> str:
    """R code that fits each `formula` of `fits` again, to the rows of `file` that have its values of `by`.

    >>> r_script(pd.DataFrame({"model": ["a"], "formula": "y ~ (1 | item)"}), ["model"], "a.csv").splitlines()[-1]
    'print(summary(lmer(y ~ (1 | item), rows)))'
    """
    lines = ["library(lmerTest)", f'frame <- read.csv("{file}", na.strings = "", encoding = "UTF-8")']
    for fit in fits.drop_duplicates(list(by)).to_dict("records"):
        chosen = " & ".join(f"frame${key} == {json.dumps(str(fit[key]), ensure_ascii=False)}" for key in by)
        lines += ["", f"rows <- frame[{chosen}, ]", f"print(summary(lmer({fit['formula']}, rows)))"]
    return "\n".join([*lines, ""])
