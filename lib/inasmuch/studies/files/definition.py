"""The study file (TOML, format 1), as a model for each kind of study. docs/studies.md explains it."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, PrivateAttr, Tag, model_validator, with_config

from inasmuch.contrasts import Prediction
from inasmuch.environment import shipped
from inasmuch.parsing import ENGLISH
from inasmuch.prose import JOINS, Language
from inasmuch.provenance import Source
from inasmuch.studies.files.locating import credit_applies
from inasmuch.studies.files.settings import Filled, Mistake, Settings, Text, Texts, among, only, without
from inasmuch.tables import Table

CONTROL = "CONTROL"
Markers = Annotated[
    Annotated[Filled, Tag("<list>")] | Annotated[dict[str, Filled], Tag("<table>")],
    Discriminator(lambda value: "<table>" if isinstance(value, dict) else "<list>"),
]


with_config(ConfigDict(extra="forbid", strict=False))(Language)  # a strict model would take only an instance


def _with_defaults(language: Any) -> Any:
    """Only English has a parser by default."""
    if not isinstance(language, dict):
        return language
    joins = language.get("joins") or list(JOINS[:3])
    joins = tuple(joins) if isinstance(joins, list) else (joins,)
    among("joins", joins, JOINS, "language")
    return {"parser": ENGLISH if language.get("code", "en") == "en" else ""} | language | {"joins": joins}


def _per_experiment(single: Any) -> BeforeValidator:
    """A study with one experiment leaves that level out. Its experiment is called ""."""
    return BeforeValidator(lambda value: {"": value} if single(value) else value)


class Study(Settings):
    """What every kind of study has."""

    format: int = 1
    kind: str
    name: str = ""
    items_name: Annotated[Text, without("[\0-\x1f]")] = Field(alias="items")
    credit: str = ""
    ratings: str = ""  # the column of people's ratings, if it is not `rating`
    language: Annotated[Language, BeforeValidator(_with_defaults)] = Language()
    _source: Source = PrivateAttr()

    @property
    def source(self) -> Source:
        return self._source

    @property
    def path(self) -> Path:
        return Path(self._source.name)

    @cached_property
    def items(self) -> Path:
        return self.path.parent / os.path.expanduser(self.items_name)  # noqa: PTH111 - pathlib refuses ~old.csv

    def items_file(self, given: Table) -> Table:
        """The study's own items for "" or "bundled", otherwise what was given."""
        return self.items if isinstance(given, str) and given in ("", "bundled") else given

    def credited(self, source: Source) -> Source:
        """Give the study's own items its credit. Only the built-in studies' text is ours to publish."""
        if source.name == str(self.items) and self.credit and credit_applies(self.credit, self.items):
            return replace(source, credit=self.credit, ours=self.items.is_relative_to(shipped("data")))
        return source


class Function(Settings):
    """One function of a marker study's adverbial."""

    aliases: Texts = []
    accepts: Texts = []  # other functions whose markers count as right under the lenient rule
    within: str = ""  # the function that this one is a special case of, for two-step labelling
    paraphrase: str = ""
    phrases: Texts = []  # that mark this function outright, for mining


@dataclass(frozen=True)
class Marker:
    """A marker of one function, with the forms in which it may be written."""

    name: str
    function: str
    forms: list[str]


class MarkerStudy(Study):
    """Which function does an adverbial have in a passage? Unambiguous markers compete for its place."""

    adverbial: Text
    forms: dict[str, Markers] = Field(alias="markers")
    functions: dict[str, Function] = {}
    signals: dict[str, Filled] = {}
    in_place: bool = False  # each marker replaces the adverbial where it stands
    weights_on: Literal["mean", "sum"] = "mean"  # of the right side's surprisals, if weights are fitted

    @model_validator(mode="after")
    def _complete(self) -> "MarkerStudy":
        if len(names := [name for name in self.forms if name != CONTROL]) < 2:
            raise Mistake("give markers for at least two functions.", "markers")
        only(self.functions, names, "functions")
        self.functions = {name: self.functions.get(name, Function()) for name in names}
        for name, function in self.functions.items():
            among("accepts", function.accepts, names, f"functions.{name}")
            among("within", filter(None, [function.within]), names, f"functions.{name}")
        if self.in_place and any("{negation}" in form for marker in self.markers for form in marker.forms):
            raise Mistake("{negation} needs the two sides of a passage. Remove that marker, or `in_place`.", "markers")
        for taken in ([m.name for m in self.markers], [form for m in self.markers for form in m.forms]):
            if twice := [name for name, count in Counter(taken).items() if count > 1 or not name.strip()]:
                raise Mistake(f"{twice[0]!r} is empty or listed twice. A marker stands for one function.", "markers")
        return self

    @property
    def markers(self) -> list[Marker]:
        markers = []
        for function, entries in self.forms.items():
            if not entries:
                raise Mistake(f"`{function}` is empty. Give it a marker.", "markers")
            named = entries if isinstance(entries, dict) else self._by_name(entries)
            markers += [Marker(name, function, forms) for name, forms in named.items()]
        return markers

    def _by_name(self, forms: list[str]) -> dict[str, list[str]]:
        """Group a list of forms into markers: "rather," and "rather" are one."""
        named: dict[str, list[str]] = {}
        for form in dict.fromkeys(forms):
            named.setdefault(form.rstrip(self.language.comma), []).append(form)
        return named

    @property
    def rules(self) -> list[str]:
        """The strict rule, and the lenient one if some function `accepts` another's markers."""
        is_lenient = any(function.accepts for function in self.functions.values())
        return ["strict", "lenient"] if is_lenient else ["strict"]

    def label(self, text: str) -> str | None:
        """The function that a name or an abbreviation stands for, in any case and with or without a full stop."""
        wanted = text.strip().rstrip(".").casefold()
        return next((n for n, f in self.functions.items() if wanted in map(str.casefold, [n, *f.aliases])), None)


class PredictionEntry(Settings):
    """A prediction as it is written."""

    name: Text
    experiment: str | None = None
    higher: Filled | None
    lower: Filled | None
    formula: Text | None = None
    region: str | None = None
    measure: Literal["sum", "mean", "slor"] = "sum"
    skip_first: bool = False
    where: dict[str, Filled] = {}
    figure: str | None = None
    pair: Texts | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_side_needs_the_other(cls, given: Any) -> Any:
        sides = dict.fromkeys(["higher", "lower"])
        return sides | given if isinstance(given, dict) and ("formula" in given or not sides.keys() & given) else given


class FactorialStudy(Study):
    """Every item in every condition, and predictions about which is more probable."""

    columns: Filled = ["text"]  # those that make up the sentence; each is a region
    conditions: Annotated[dict[str, Filled], _per_experiment(lambda value: not isinstance(value, dict))] = {}
    factors: dict[str, Filled] = {}  # each one's levels, which cross to the conditions
    between: dict[str, Filled] = {}  # the factors that vary between items
    item: str = ""  # the column that names the items, if it is not `id` or `item`
    context: str | None = None  # what is read and not scored: a column, or the first of `columns`. None looks for one.
    patterns: dict[str, Text] = Field({}, alias="regions")
    region_of_interest: Texts = []
    empty_regions: bool = False  # whether a few items may leave out a region that the others fill
    judged_by: Literal["effect", "ratings"] = "effect"  # a prediction's mean effect, or its correlation with people
    entries: list[PredictionEntry] = Field([], alias="predictions")
    templates: Annotated[
        dict[str, dict[str, Text]],
        _per_experiment(lambda value: isinstance(value, dict) and not all(isinstance(v, dict) for v in value.values())),
    ] = {}
    variants: Annotated[
        dict[str, Annotated[list[dict[str, Text]], Field(min_length=1)]],
        _per_experiment(lambda value: isinstance(value, list)),
    ] = {}
    _predictions: list[Prediction] = PrivateAttr([])
    _suite: tuple[pd.DataFrame, Source] | None = PrivateAttr(None)  # the items of a SyntaxGym or BLiMP file

    @property
    def predictions(self) -> list[Prediction]:
        return self._predictions

    @property
    def within(self) -> dict[str, list[str]]:
        """The factors that vary within items. In a study with none named, its conditions are the levels of one."""
        conditions = self.conditions.get("", [])
        return self.factors or ({"condition": conditions} if len(conditions) > 1 else {})

    @property
    def scored_columns(self) -> list[str]:
        """The `columns` without the context."""
        return [column for column in self.columns if column != self.context]


class SlotStudy(Study):
    """Which of several options fits a gap?"""

    options: dict[str, Filled] = {}  # per sense
