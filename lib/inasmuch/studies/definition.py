"""Study files (TOML, format 1): what a study of each kind is made of."""

import hashlib
import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, overload

import pandas as pd

from inasmuch import _files
from inasmuch._paths import shipped
from inasmuch.contrasts import Prediction
from inasmuch.errors import InputError
from inasmuch.parsing import ENGLISH
from inasmuch.provenance import Source
from inasmuch.studies import _design, _settings, _suites
from inasmuch.studies._locate import deserves, locate
from inasmuch.studies._settings import Mistake, among, only
from inasmuch.tables import Table

CONTROL = "CONTROL"
JOINS = ("sentence", "comma", "plain", "semicolon")


@dataclass(frozen=True)
class Language:
    """How a study's text is put together: its spacing, punctuation and capitals, and its spaCy pipeline."""

    code: str = "en"
    parser: str = ENGLISH
    space: str = " "
    full_stop: str = "."
    comma: str = ","
    capitalize: bool = True
    joins: tuple[str, ...] = JOINS[:3]


@dataclass(frozen=True)
class Study:
    """What every kind of study has. `path` is its file, and `items` the table that it names."""

    name: str
    path: Path
    source: Source
    items: Path
    credit: str
    language: Language
    ratings: str = field(default="", kw_only=True)  # the column of people's ratings, if it is not `rating`

    def items_file(self, given: Table) -> Table:
        """The study's own items for "" or "bundled", otherwise what was given."""
        return self.items if isinstance(given, str) and given in ("", "bundled") else given

    def credited(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give the study's own items its credit. Only the built-in studies' text is ours to publish."""
        table.attrs["source"] = self._credited(table.attrs["source"])
        return table

    def _credited(self, source: Source) -> Source:
        if source.name == str(self.items) and self.credit and deserves(self.credit, self.items):
            return replace(source, credit=self.credit, ours=self.items.is_relative_to(shipped("data")))
        return source


@dataclass(frozen=True)
class Function:
    """One function of a marker study's adverbial."""

    aliases: list[str]
    accepts: list[str]  # other functions whose markers count as right under the lenient rule
    within: str  # the function that this one is a special case of, for two-step labelling
    paraphrase: str
    phrases: list[str]  # phrases that mark this function outright, for mining


@dataclass(frozen=True)
class Marker:
    """A marker of one function, with the forms in which it may be written."""

    name: str
    function: str
    forms: list[str]


@dataclass(frozen=True)
class MarkerStudy(Study):
    """Which function does an adverbial have in a passage? Unambiguous markers compete for its place."""

    adverbial: str
    functions: dict[str, Function]
    markers: list[Marker]
    signals: dict[str, list[str]]

    def label(self, text: str) -> str | None:
        """The function that a name or an abbreviation stands for, in any case and with or without a full stop."""
        wanted = text.strip().rstrip(".").casefold()
        return next((n for n, f in self.functions.items() if wanted in map(str.casefold, [n, *f.aliases])), None)


@dataclass(frozen=True)
class FactorialStudy(Study):
    """Every item in every condition, and predictions about which is more probable."""

    columns: list[str]  # those that make up the sentence; each is a region
    patterns: dict[str, re.Pattern[str]]  # further regions
    conditions: dict[str, list[str]]  # per experiment; "" when there is only one
    predictions: list[Prediction]
    templates: dict[str, dict[str, str]]  # per experiment and condition, if the items file holds frames
    variants: dict[str, list[dict[str, str]]]  # per experiment: the fillers that each frame is repeated with
    factors: dict[str, list[str]] = field(default_factory=dict)  # each one's levels, which cross to the conditions
    suite: _suites.Suite | None = field(default=None, repr=False)  # the items of a SyntaxGym or BLiMP file
    between: dict[str, list[str]] = field(default_factory=dict)  # the factors that vary between items
    item: str = ""  # the column that names the items, if it is not `id` or `item`
    context: str | None = ""  # what is read and not scored: a column, or the first of `columns`. None looks for one.
    region_of_interest: list[str] = field(default_factory=list)

    @property
    def within(self) -> dict[str, list[str]]:
        """The factors that vary within items. In a study with none named, its conditions are the levels of one."""
        conditions = self.conditions.get("", [])
        return self.factors or ({"condition": conditions} if len(conditions) > 1 else {})

    @property
    def scored_columns(self) -> list[str]:
        """The `columns` without the context."""
        return [column for column in self.columns if column != self.context]


@dataclass(frozen=True)
class SlotStudy(Study):
    """Which of several options fits a gap?"""

    options: dict[str, list[str]]  # per sense


@overload
def load(study: str | Path, kind: Literal["marker"]) -> MarkerStudy: ...
@overload
def load(study: str | Path, kind: Literal["factorial"]) -> FactorialStudy: ...
@overload
def load(study: str | Path, kind: Literal["slot"]) -> SlotStudy: ...
@overload
def load(study: str | Path, kind: None = None) -> MarkerStudy | FactorialStudy | SlotStudy: ...
def load(study: str | Path, kind: str | None = None) -> Study:
    """Read a study file, or a study by name as `locate` finds it. `kind` is the kind that the caller needs.

    A SyntaxGym suite (.json), a BLiMP file (.jsonl) and a zip of BLiMP files are read as factorial studies.
    """
    path = locate(study)
    data = _files.read_bytes(path)
    source = Source(str(path), hashlib.sha256(data).hexdigest(), "")
    try:
        if path.suffix.lower() in _suites.SUFFIXES:
            if kind not in (None, "factorial"):
                raise Mistake(f"a suite is a factorial study. Give a study file of the kind {kind!r}.")
            fields = _suites.fields(path, data, source)
            return FactorialStudy(path=path, source=source, items=path, credit="", language=Language(), **fields)
        settings = _settings.read(_files.decode(data, path))
        among("kind", [settings.kind], [kind or settings.kind])
        return _study(settings, path, source)
    except Mistake as mistake:
        raise InputError(f"{path}{mistake}") from None


def _study(settings: _settings.Common, path: Path, source: Source) -> Study:
    given = settings.language
    among("joins", given.joins, JOINS, "language")
    parser = (ENGLISH if given.code == "en" else "") if given.parser is None else given.parser
    language = replace(Language(**given.model_dump()), parser=parser, joins=tuple(given.joins or JOINS[:3]))
    name = settings.name or (path.parent.resolve().name if path.stem == "study" else path.stem)
    items = path.parent / os.path.expanduser(settings.items)  # noqa: PTH111 - pathlib refuses a file called ~old.csv
    common = name, path, source, items, settings.credit, language
    if isinstance(settings, _settings.Factorial):
        return FactorialStudy(*common, **_design.fields(settings, name), ratings=settings.ratings)
    if isinstance(settings, _settings.Marker):
        return MarkerStudy(*common, **_marker(settings), ratings=settings.ratings)
    assert isinstance(settings, _settings.Slot)
    return SlotStudy(*common, options=settings.options, ratings=settings.ratings)


def _marker(settings: _settings.Marker) -> dict[str, Any]:
    names = [name for name in settings.markers if name != CONTROL]
    if len(names) < 2:
        raise Mistake("give markers for at least two functions.", "markers")
    only(settings.functions, names, "functions")
    functions = {name: Function(**settings.functions.get(name, _settings.Function()).model_dump()) for name in names}
    for name, function in functions.items():
        among("accepts", function.accepts, names, f"functions.{name}")
        among("within", filter(None, [function.within]), names, f"functions.{name}")
    markers = []
    for name, entries in settings.markers.items():
        if not entries:
            raise Mistake(f"`{name}` is empty. Give it a marker.", "markers")
        named = entries if isinstance(entries, dict) else {}
        for form in dict.fromkeys(
            entries if isinstance(entries, list) else []
        ):  # "rather," and "rather" are one marker
            named.setdefault(form.rstrip(settings.language.comma), []).append(form)
        markers += [Marker(marker, name, forms) for marker, forms in named.items()]
    for taken in ([marker.name for marker in markers], [form for marker in markers for form in marker.forms]):
        if twice := [name for name, count in Counter(taken).items() if count > 1 or not name.strip()]:
            raise Mistake(f"{twice[0]!r} is empty or listed twice. A marker stands for one function.", "markers")
    return {"adverbial": settings.adverbial, "functions": functions, "markers": markers, "signals": settings.signals}
