"""Condition means, the effects that people show, and the effects that a model of the fillers predicts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.stats
from scipy.special import expit

from inasmuch import stats
from inasmuch.contrasts.factors import contrasts_of
from inasmuch.people.experiment._design import Experiment

_TEST = ["b", "se", "df", "ci_low", "ci_high", "p"]
_NOISE = 1e-4  # nats. The same words in two sentences can differ by this much in float32, which is no effect.


def means(table: pd.DataFrame, of: str, within: str, by: Sequence[str] = ("region",)) -> pd.DataFrame:
    """The mean of the column `of` for each `condition` of the `table`, in each group that the columns `by` make.

    Each value of the column `within`, such as a participant or an item, counts once, and `n` counts them. The 95%
    interval is Cousineau and Morey's: each one's own mean over conditions is taken out, which leaves the variation that
    bears on a difference between conditions. One that has a single condition adds nothing to the interval.

    >>> table = pd.DataFrame({"region": 0, "condition": list("abab"), "subject": list("xxyy"), "rt": [3, 4, 6, 9]})
    >>> means(table, "rt", "subject")["rt"].tolist()
    [4.5, 6.5]
    """
    cell = [*by, "condition"]
    each = table.dropna(subset=of).groupby([*cell, within], sort=False, as_index=False)[of].mean()
    own = each.groupby([*by, within])[of]
    conditions = own.transform("size").where(lambda count: count > 1)
    each["centred"] = (each[of] - own.transform("mean")) * np.sqrt(conditions / (conditions - 1))

    cells = each.groupby(cell, sort=False)
    mean = cells[of].mean()
    reach = cells["centred"].sem() * scipy.stats.t.isf(0.025, cells["centred"].count() - 1)
    return pd.DataFrame({of: mean, "ci_low": mean - reach, "ci_high": mean + reach, "n": cells.size()}).reset_index()


def effects(design: Experiment, trials: pd.DataFrame, controls: Sequence[str] = ()) -> pd.DataFrame:
    """The main effects and interactions of the `design` from `load`, in the `trials` of one region.

    `trials` has one row for each, with the columns of `design.rows`. The model is crossed: participants and items have
    an intercept, and an uncorrelated slope for each term whose factors vary within them. If it does not converge, it is
    `simplified`: the items lose their slopes. `controls` are further numeric columns to fit.

    Returns a row per `term` and `contrast`, with the columns of `stats.mixed` and the model's `intercept`. If the
    design has a `unit`, such as "ms", the columns `ms`, `ms_low` and `ms_high` give the effect in it: the difference
    that the term alone makes around the grand mean.

    >>> from inasmuch.people import experiment
    >>> design = experiment.load("made-up", log=True)
    >>> effects(design, design.rows.query("region == '0'"))["contrast"][0]
    'so - but'
    """
    codes = list(design.contrasts.index)
    fixed = " + ".join([*codes, *controls])
    slopes = {group: _slopes(design, trials, group) for group in ("participant", "item")}
    slopes = {group: own for group, own in slopes.items() if trials[group].duplicated().any()}

    def fitted(slopes: dict[str, list[str]]) -> pd.DataFrame:
        random = " + ".join(_random_effects(group, own) for group, own in slopes.items())
        return stats.mixed(trials, f"{design.outcome} ~ {fixed} + {random}", design.family)

    fit = fitted(slopes).assign(simplified=False)
    if not fit["converged"].all() and slopes.get("item"):
        fit = fitted(slopes | {"item": []}).assign(simplified=True)
    fit = fit.set_index("term")
    b = fit["b"].fillna(0)
    intercept = b.iloc[0] + sum(b[name] * trials[name].mean() for name in controls)
    table = design.contrasts.join(fit).assign(intercept=intercept)
    return _in_unit(table, design).reset_index(drop=True)


def predicted(design: Experiment, trials: pd.DataFrame, items: pd.DataFrame, costs: pd.DataFrame) -> pd.DataFrame:
    """The effects that a model of the fillers predicts in one region of the `design`, beside those in its `trials`.

    `costs` has the rows of `stats.mixed(..., covariance=True)` for the predictors to use. `items` has a row for each
    `item` and `condition`, with the design's codes and those predictors. `trials` is as in `effects`.

    Returns three rows per `term` and `contrast`, whose `kind` is "observed", "predicted" or "observed - predicted",
    with `b`, `se`, `df`, `ci_low`, `ci_high` and `p`, and the effect in the design's `unit` as `effects` gives it. A
    predicted effect is uncertain because the costs are, and because other items would differ by other amounts. Its
    error adds the two, with Satterthwaite's degrees of freedom.

    The difference is the effect that remains once each trial's prediction is taken off its response, so it may differ a
    little from a subtraction of the other two rows. Its error also adds that of the costs. Nothing can be taken off a
    binary response, so there the two effects are subtracted as if they were independent, which is cautious.

    >>> from inasmuch.people import experiment
    >>> design = experiment.load("made-up")
    >>> trials = design.rows.query("region == '0'")
    >>> items = trials.drop_duplicates("token").eval("surprisal = 2 * x1")
    >>> costs = pd.DataFrame({"term": ["surprisal"], "b": 10.0, "df": 20.0, "cov_surprisal": 4.0})
    >>> table = predicted(design, trials, items, costs)
    >>> table.query("kind == 'predicted'")[["b", "se"]].round(1).to_numpy()[0].tolist()
    [20.0, 4.0]
    """
    costs = costs.dropna(subset="b").set_index("term")
    covariance = costs[[f"cov_{name}" for name in costs.index]].to_numpy()
    items = items.dropna(subset=list(costs.index))
    differences = pd.DataFrame({name: _by_items(design, items, items[name])["b"] for name in costs.index})
    differences = differences.mask(differences.abs() < _NOISE, 0)

    items = items.assign(prediction=items[costs.index] @ costs["b"])
    over_items = _by_items(design, items, items["prediction"])
    b = differences @ costs["b"]
    from_costs = (differences @ covariance * differences.to_numpy()).sum(axis=1, skipna=False)
    from_items = over_items["se"].where(differences.ne(0).any(axis=1)).fillna(0) ** 2
    prediction = _combined(b, [(from_costs, costs["df"].min()), (from_items, over_items["df"])])

    seen = effects(design, trials, design.covariates).set_axis(b.index)
    if design.family == "binomial":
        variances = [(seen["se"] ** 2, seen["df"]), (prediction["se"].fillna(0) ** 2, prediction["df"])]
        gap = _combined(seen["b"] - b, variances)
    else:
        left = effects(design, _unpredicted(design, trials, items), design.covariates).set_axis(b.index)
        gap = _combined(left["b"], [(left["se"] ** 2, left["df"]), (from_costs, costs["df"].min())])

    parts = []
    for kind, tests in {"observed": seen[_TEST], "predicted": prediction, "observed - predicted": gap}.items():
        part = design.contrasts.assign(kind=kind).join(tests).assign(intercept=seen["intercept"])
        parts.append(_in_unit(part, design).drop(columns="intercept"))
    order = np.argsort(np.tile(np.arange(len(b)), len(parts)), kind="stable")
    return pd.concat(parts, ignore_index=True).iloc[order].reset_index(drop=True)


def _unpredicted(design: Experiment, trials: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """The `trials`, with their item's `prediction` taken off the response on the scale that is fitted."""
    rows = trials.merge(items[["item", "condition", "prediction"]], on=["item", "condition"])
    if design.outcome == "value":
        return rows.assign(value=rows["value"] - rows["prediction"])
    return rows.assign(value=rows["value"] / np.exp(rows["prediction"]))


def _slopes(design: Experiment, trials: pd.DataFrame, group: str) -> list[str]:
    """The codes of the terms whose every factor varies within a participant, or within an item."""
    varies = trials.groupby(group)[list(design.contrasts.index)].nunique().max() > 1
    terms = design.contrasts["term"]
    within = {factor for factor in design.levels if varies[terms == factor].any()}
    return [str(code) for code, term in terms.items() if set(term.split(" × ")) <= within]


def _random_effects(group: str, slopes: list[str]) -> str:
    return f"(1 + {' + '.join(slopes)} || {group})" if slopes else f"(1 | {group})"


def _by_items(design: Experiment, items: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """The design's effects on `values`, with errors clustered by item."""
    codes = list(design.contrasts.index)
    return stats.regression(items.assign(value=values), "value", codes, "item").set_index("term").loc[codes]


def _combined(b: pd.Series, parts: list[tuple[pd.Series, pd.Series | float]]) -> pd.DataFrame:
    """The t test of `b`, whose variance is the sum of independent `parts`, each with its degrees of freedom."""
    variance = pd.concat([part for part, _ in parts], axis=1).sum(axis=1, skipna=False)
    se = variance.where(variance > 0) ** 0.5
    df = se**4 / pd.concat([part**2 / own for part, own in parts], axis=1).sum(axis=1)
    reach = se * scipy.stats.t.isf(0.025, df)
    p = 2 * scipy.stats.t.sf(abs(b / se), df)
    return pd.DataFrame({"b": b, "se": se, "df": df, "ci_low": b - reach, "ci_high": b + reach, "p": p})


def _in_unit(table: pd.DataFrame, design: Experiment) -> pd.DataFrame:
    """Add the effect on the response's own scale. It is 0 where `b` is, so its interval agrees with the test."""
    if not design.unit:
        return table
    weights = np.array([contrast.weights for contrast in contrasts_of(design.levels)])
    codes = np.linalg.inv(weights).T
    undo = expit if design.family == "binomial" else np.exp
    added = {}
    for column, suffix in {"b": "", "ci_low": "_low", "ci_high": "_high"}.items():
        cells = undo(table[["intercept"]].to_numpy(float) + table[[column]].to_numpy(float) * codes[1:])
        added[design.unit + suffix] = (cells * weights[1:]).sum(axis=1)
    return table.assign(**added)
