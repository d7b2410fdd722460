"""From the settings of a factorial study to its conditions, regions, predictions and templates."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from inasmuch import _formulas
from inasmuch.contrasts import _OURS, SENTENCE, WHOLE, Prediction
from inasmuch.errors import InputError
from inasmuch.studies import _settings
from inasmuch.studies._settings import Mistake, among, distinct, only

MAX_CONDITIONS = 256  # that factors may cross to
FIELD = re.compile(r"\{(\w+)(\.bare)?\}")
ONLY = "only"  # the one condition of a study whose factors all vary between items
BAR = "|"  # between the regions of a cell or a template


def crossed(factors: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Each condition's name, and its level of each factor."""
    return {"_".join(levels): levels for levels in itertools.product(*factors.values())} if factors else {}


def fields(settings: _settings.Factorial, name: str) -> dict[str, Any]:
    """The fields of a `FactorialStudy` that other kinds lack."""
    distinct("columns", settings.columns)
    distinct("regions", [*settings.columns, *settings.regions])
    if taken := [column for column in settings.columns if column.casefold() in ("id", "condition")]:
        raise Mistake(f"`columns` has {taken[0]!r}, which labels a row. List only the parts of the sentence.")
    conditions = _conditions(settings)
    scored = [region for region in (*settings.columns, *settings.regions) if region != settings.context]
    among("region_of_interest", settings.region_of_interest, scored)
    if settings.context in settings.columns[1:] or settings.columns == [settings.context]:
        raise Mistake("`context` is read before what is scored. Put it first in `columns`, with a part after it.")
    if not settings.predictions and not settings.factors and not settings.between:
        raise Mistake("there is no [[predictions]] entry. Add at least one, with double brackets.")
    predictions: dict[tuple[str, str], Prediction] = {}
    for number, entry in enumerate(settings.predictions, 1):
        prediction = _prediction(entry, f"predictions {number}", settings, conditions, name)
        if predictions.setdefault((prediction.figure, prediction.name), prediction) is not prediction:
            raise Mistake(f"another prediction is called {prediction.name!r}. Rename one.", f"predictions {number}")
    templates = _templates(settings, conditions)
    return {
        "columns": settings.columns,
        "patterns": {region: _pattern(text) for region, text in settings.regions.items()},
        "conditions": conditions,
        "predictions": list(predictions.values()),
        "templates": templates,
        "variants": _variants(settings, templates),
        "factors": settings.factors,
        "between": settings.between,
        "item": settings.item,
        "context": settings.context,
        "region_of_interest": settings.region_of_interest,
    }


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise Mistake(f"{text[:200]!r} is not a regular expression ({error}).", "regions") from error


def _conditions(settings: _settings.Factorial) -> dict[str, list[str]]:
    for experiment, names in settings.conditions.items():
        distinct(experiment or "conditions", names, experiment and "conditions")
    _check_factors(settings)
    if not settings.factors:
        if not settings.conditions and not settings.between:
            raise Mistake("`conditions` is missing. Add it, or name the [factors] and their levels.")
        return settings.conditions or {"": [ONLY]}
    if (count := math.prod(map(len, settings.factors.values()))) > MAX_CONDITIONS:
        raise Mistake(f"these cross to over {MAX_CONDITIONS} conditions. Remove a factor.", "factors")
    if len(names := list(crossed(settings.factors))) < count:
        raise Mistake("two conditions get the same name when their levels are joined by _. Rename a level.", "factors")
    if settings.conditions and {key: set(given) for key, given in settings.conditions.items()} != {"": set(names)}:
        raise Mistake(f"with [factors], the conditions are {', '.join(names)}. Remove `conditions`.")
    return {"": names}


def _check_factors(settings: _settings.Factorial) -> None:
    taken = [*_OURS, *map(str.casefold, settings.columns)]
    for place, factors in {"factors": settings.factors, "between": settings.between}.items():
        for factor, levels in factors.items():
            distinct(factor, levels, place)
            if len(levels) < 2:
                raise Mistake(f"`{factor}` needs two or more levels.", place)
            if factor.casefold() in taken:
                raise Mistake(f"`{factor}` is also the name of a column with another use. Rename the factor.", place)
            taken.append(factor.casefold())
    if settings.between and set(settings.conditions) - {""}:
        raise Mistake("these need a study with one experiment. Give each experiment a study file.", "between")
    if math.prod(map(len, settings.between.values())) > MAX_CONDITIONS:
        raise Mistake(f"these cross to over {MAX_CONDITIONS} groups of items. Remove a factor.", "between")


def _prediction(
    entry: _settings.Prediction, place: str, study: _settings.Factorial, conditions: dict[str, list[str]], name: str
) -> Prediction:
    experiment, where = entry.experiment or "", dict(entry.where)
    if "" in conditions and experiment:
        raise Mistake("`experiment` needs a [conditions] table. To select by a column, use `where`.", place)
    if "" not in conditions:
        if not experiment:
            raise Mistake(f"`experiment` is missing. Add one of: {', '.join(conditions)}.", place)
        among("experiment", [experiment], conditions, place)
        if where.setdefault("experiment", [experiment]) != [experiment]:
            raise Mistake("`where` names another experiment than `experiment` does. Remove it from `where`.", place)
    regions = [region for region in (*study.columns, *study.regions) if region != study.context]
    whole = WHOLE if SENTENCE in regions else SENTENCE  # a region of the user's may have our word as its name
    higher, lower, formula = tuple(entry.higher or ()), tuple(entry.lower or ()), None
    if entry.formula:
        if higher or lower or entry.region:
            raise Mistake(
                "a `formula` names its own conditions and regions. Remove `higher`, `lower`, `region`.", place
            )
        numbered = {str(number): column for number, column in enumerate(study.columns, 1) if column in regions}
        try:
            written = numbered | {"*": whole} | {region: region for region in (*regions, whole)}
            formula = _formulas.parse(entry.formula, written, conditions[experiment])
        except InputError as error:
            raise Mistake(str(error), place) from error
    elif not higher or not lower:
        raise Mistake("nothing is compared. Give `higher` and `lower`, or a `formula`.", place)
    elif len(higher) > 2 or len(higher) != len(lower):
        raise Mistake(
            "`higher` and `lower` each take one condition, or each two for a difference. For more, write a `formula`.",
            place,
        )
    pair = (*higher, *lower) * (len(higher) == 1) if entry.pair is None else tuple(entry.pair)
    for key, names in (("higher", higher), ("lower", lower), ("pair", pair)):
        among(key, names, conditions[experiment], place)
    if len(pair) not in (0, 2):
        raise Mistake("`pair` takes two conditions: the acceptable one, then the other.", place)
    if entry.region is None and not formula and len(study.region_of_interest) > 1:
        raise Mistake("the study has several regions of interest. Name one as `region`.", place)
    region = next(iter(study.region_of_interest), whole) if entry.region is None else entry.region
    among("region", [region], [whole, *regions], place)
    figure = (experiment or name) if entry.figure is None else entry.figure
    return Prediction(entry.name, higher, lower, figure, entry.measure, region, entry.skip_first, where, pair, formula)


def _templates(settings: _settings.Factorial, conditions: dict[str, list[str]]) -> dict[str, dict[str, str]]:
    if settings.templates and ("" in settings.templates) != ("" in conditions):
        wanted = "[templates]" if "" in conditions else f"[templates.{next(iter(conditions))}] and so on"
        raise Mistake(f"give a template for each condition, under {wanted}.", "templates")
    only(settings.templates, conditions, "templates")
    templates = {}
    for experiment, names in conditions.items():
        if written := settings.templates.get(experiment):
            place = f"templates.{experiment}".rstrip(".")
            only(written, names, place)
            for condition in names:
                if condition not in written:
                    raise Mistake(f"`{condition}` is missing. Give every condition a template.", place)
                _check_fields(condition, written[condition], place)
                if 1 < len(settings.columns) != written[condition].count(BAR) + 1:
                    parts = f" {BAR} ".join(settings.columns)
                    raise Mistake(f"`{condition}` needs a part for each of `columns`, like this: {parts}", place)
            templates[experiment] = {condition: written[condition] for condition in names}
    return templates


def _variants(settings: _settings.Factorial, templates: dict[str, dict[str, str]]) -> dict[str, list[dict[str, str]]]:
    variants = {}
    for experiment, entries in settings.variants.items():
        if experiment not in templates:
            forms = " or ".join(f"[[variants.{name}]]" if name else "[[variants]]" for name in templates)
            raise Mistake(f"write {forms}." if forms else "these fill [templates], and there are none.", "variants")
        for number, entry in enumerate(entries, 1):
            place = f"variants.{experiment}".rstrip(".") + f" {number}"
            distinct("its fields", map(str.lower, entry), place)
            for key, text in entry.items():
                _check_fields(key, text, place)
        variants[experiment] = [{key.lower(): text for key, text in entry.items()} for entry in entries]
    return variants


def _check_fields(key: str, template: str, place: str) -> None:
    if stray := re.search(r"\{[^{}]*\}?|\}", FIELD.sub("", template)):
        spelt = re.fullmatch(r"\{\s*(\w[\w\s-]*?)\s*(\.bare)?\}", stray[0][:200])
        name = re.sub(r"[\s-]+", "_", spelt[1]) if spelt else ""
        advice = (
            f"Write {{{name}{spelt[2] or ''}}}, which finds the column `{spelt[1]}`."
            if spelt
            else "Write a field as {column}, {Column} or {column.bare}."
        )
        raise Mistake(f"in `{key}`, the field {stray[0][:60]} would not be filled. {advice}", place)
