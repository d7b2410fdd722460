"""From the settings of a factorial study to its conditions, regions, predictions and templates."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from inasmuch.contrasts import OURS, SENTENCE, WHOLE, Prediction, formulas
from inasmuch.errors import InputError
from inasmuch.studies.files.definition import FactorialStudy, PredictionEntry
from inasmuch.studies.files.settings import Mistake, among, distinct, only

MAX_CONDITIONS = 256  # that factors may cross to
FIELD = re.compile(r"\{(\w+)(\.bare)?\}")
ONLY = "only"  # the one condition of a study whose factors all vary between items
BAR = "|"  # between the regions of a cell or a template


def crossed(factors: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Each condition's name, and its level of each factor."""
    return {"_".join(levels): levels for levels in itertools.product(*factors.values())} if factors else {}


def completed(study: FactorialStudy) -> FactorialStudy:
    """Check how the settings fit together, and work out the conditions and the predictions."""
    distinct("columns", study.columns)
    distinct("regions", [*study.columns, *study.patterns])
    if taken := [column for column in study.columns if column.casefold() in ("id", "condition")]:
        raise Mistake(f"`columns` has {taken[0]!r}, which labels a row. List only the parts of the sentence.")
    study.conditions = conditions = _conditions(study)
    scored = [region for region in (*study.columns, *study.patterns) if region != study.context]
    among("region_of_interest", study.region_of_interest, scored)
    if study.context in study.columns[1:] or study.columns == [study.context]:
        raise Mistake("`context` is read before what is scored. Put it first in `columns`, with a part after it.")
    if not study.entries and not study.factors and not study.between:
        raise Mistake("there is no [[predictions]] entry. Add at least one, with double brackets.")
    predictions: dict[tuple[str, str], Prediction] = {}
    for number, entry in enumerate(study.entries, 1):
        prediction = _prediction(entry, f"predictions {number}", study)
        if (prediction.figure, prediction.name) in predictions:
            raise Mistake(f"another prediction is called {prediction.name!r}. Rename one.", f"predictions {number}")
        predictions[prediction.figure, prediction.name] = prediction
    study._predictions = list(predictions.values())
    study.templates = _templates(study, conditions)
    study.variants = _variants(study, study.templates)
    for text in study.patterns.values():
        try:
            re.compile(text)
        except (re.error, OverflowError, RecursionError) as error:
            raise Mistake(f"{text[:200]!r} is not a regular expression ({error}).", "regions") from error
    return study


def _conditions(study: FactorialStudy) -> dict[str, list[str]]:
    for experiment, names in study.conditions.items():
        distinct(experiment or "conditions", names, "conditions" if experiment else "")
    _check_factors(study)
    if not study.factors:
        if not study.conditions and not study.between:
            raise Mistake("`conditions` is missing. Add it, or name the [factors] and their levels.")
        return study.conditions or {"": [ONLY]}
    if (count := math.prod(map(len, study.factors.values()))) > MAX_CONDITIONS:
        raise Mistake(f"these cross to over {MAX_CONDITIONS} conditions. Remove a factor.", "factors")
    if len(names := list(crossed(study.factors))) < count:
        raise Mistake("two conditions get the same name when their levels are joined by _. Rename a level.", "factors")
    if study.conditions and {key: set(given) for key, given in study.conditions.items()} != {"": set(names)}:
        raise Mistake(f"with [factors], the conditions are {', '.join(names)}. Remove `conditions`.")
    return {"": names}


def _check_factors(study: FactorialStudy) -> None:
    taken = [*OURS, *map(str.casefold, study.columns)]
    for place, factors in {"factors": study.factors, "between": study.between}.items():
        for factor, levels in factors.items():
            distinct(factor, levels, place)
            if len(levels) < 2:
                raise Mistake(f"`{factor}` needs two or more levels.", place)
            if factor.casefold() in taken:
                raise Mistake(f"`{factor}` is also the name of a column with another use. Rename the factor.", place)
            taken.append(factor.casefold())
    if study.between and set(study.conditions) - {""}:
        raise Mistake("these need a study with one experiment. Give each experiment a study file.", "between")
    if math.prod(map(len, study.between.values())) > MAX_CONDITIONS:
        raise Mistake(f"these cross to over {MAX_CONDITIONS} groups of items. Remove a factor.", "between")


def _prediction(entry: PredictionEntry, place: str, study: FactorialStudy) -> Prediction:
    where = _where(entry, place, study.conditions)
    conditions = study.conditions[entry.experiment or ""]
    regions = [region for region in (*study.columns, *study.patterns) if region != study.context]
    whole = WHOLE if SENTENCE in regions else SENTENCE  # a region of the user's may have our word as its name
    formula = None
    if entry.formula:
        numbered = {str(number): column for number, column in enumerate(study.columns, 1) if column in regions}
        try:
            written = numbered | {"*": whole} | {region: region for region in (*regions, whole)}
            formula = formulas.parse(entry.formula, written, conditions)
        except InputError as error:
            raise Mistake(str(error), place) from error
    higher, lower, pair = _sides(entry, place, conditions)
    if entry.region is None and not formula and len(study.region_of_interest) > 1:
        raise Mistake("the study has several regions of interest. Name one as `region`.", place)
    region = next(iter(study.region_of_interest), whole) if entry.region is None else entry.region
    among("region", [region], [whole, *regions], place)
    figure = (entry.experiment or study.name) if entry.figure is None else entry.figure
    return Prediction(entry.name, higher, lower, figure, entry.measure, region, entry.skip_first, where, pair, formula)


def _where(entry: PredictionEntry, place: str, conditions: dict[str, list[str]]) -> dict[str, list[str]]:
    """What selects a prediction's items, its experiment included."""
    experiment, where = entry.experiment, dict(entry.where)
    if "" in conditions:
        if experiment:
            raise Mistake("`experiment` needs a [conditions] table. To select by a column, use `where`.", place)
        return where
    if not experiment:
        raise Mistake(f"`experiment` is missing. Add one of: {', '.join(conditions)}.", place)
    among("experiment", [experiment], conditions, place)
    if where.setdefault("experiment", [experiment]) != [experiment]:
        raise Mistake("`where` names another experiment than `experiment` does. Remove it from `where`.", place)
    return where


def _sides(entry: PredictionEntry, place: str, conditions: list[str]) -> list[tuple[str, ...]]:
    """`higher`, `lower` and `pair`."""
    higher, lower = tuple(entry.higher or ()), tuple(entry.lower or ())
    if entry.formula and (higher or lower or entry.region):
        raise Mistake("a `formula` names its own conditions and regions. Remove `higher`, `lower`, `region`.", place)
    if not entry.formula and not (higher and lower):
        raise Mistake("nothing is compared. Give `higher` and `lower`, or a `formula`.", place)
    if len(higher) > 2 or len(higher) != len(lower):
        raise Mistake(
            "`higher` and `lower` each take one condition, or each two for a difference. For more, write a `formula`.",
            place,
        )
    usual = (*higher, *lower) if len(higher) == 1 else ()
    sides = {"higher": higher, "lower": lower, "pair": usual if entry.pair is None else tuple(entry.pair)}
    for key, names in sides.items():
        among(key, names, conditions, place)
    if len(sides["pair"]) not in (0, 2):
        raise Mistake("`pair` takes two conditions: the acceptable one, then the other.", place)
    return list(sides.values())


def _templates(study: FactorialStudy, conditions: dict[str, list[str]]) -> dict[str, dict[str, str]]:
    if study.templates and ("" in study.templates) != ("" in conditions):
        wanted = "[templates]" if "" in conditions else f"[templates.{next(iter(conditions))}] and so on"
        raise Mistake(f"give a template for each condition, under {wanted}.", "templates")
    only(study.templates, conditions, "templates")
    templates = {}
    for experiment, names in conditions.items():
        if written := study.templates.get(experiment):
            place = f"templates.{experiment}".rstrip(".")
            only(written, names, place)
            for condition in names:
                if condition not in written:
                    raise Mistake(f"`{condition}` is missing. Give every condition a template.", place)
                _check_fields(condition, written[condition], place)
                regions = written[condition].count(BAR) + 1
                if len(study.columns) > 1 and regions != len(study.columns):
                    parts = f" {BAR} ".join(study.columns)
                    raise Mistake(f"`{condition}` needs a part for each of `columns`, like this: {parts}", place)
            templates[experiment] = {condition: written[condition] for condition in names}
    return templates


def _variants(study: FactorialStudy, templates: dict[str, dict[str, str]]) -> dict[str, list[dict[str, str]]]:
    variants = {}
    for experiment, entries in study.variants.items():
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
