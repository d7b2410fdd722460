"""The three kinds of study. docs/studies.md describes the study file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from inasmuch.errors import InputError
from inasmuch.provenance import Source
from inasmuch.studies.files import design, suites
from inasmuch.studies.files.definition import FactorialStudy, MarkerStudy, SlotStudy, Study
from inasmuch.studies.files.locating import locate
from inasmuch.studies.files.settings import Mistake, among, toml, validated
from inasmuch.tables import formats, shown
from inasmuch.tables.settings import Reading

__all__ = ["load"]
_MODELS: dict[str, type[Study]] = {"marker": MarkerStudy, "factorial": FactorialStudy, "slot": SlotStudy}


class _Kind(BaseModel):
    kind: Literal["marker", "factorial", "slot"]


def load(study: str | Path, kind: str | None = None, markup: str = "") -> Any:
    """Read a `study`: its file, its folder or its name. It must be of this `kind`, if one is given.

    A SyntaxGym suite (.json), a BLiMP file (.jsonl) and a zip of BLiMP files are read as factorial studies. The
    markers and options in a study file are read as a table's texts are, and `markup` is as in `tables.read`.

    >>> load("agreement", "factorial").columns[:2]
    ['subject', 'verb']
    """
    path = locate(study)
    data = formats.read_bytes(path)
    source = Source.of(path, data, "")
    try:
        if path.suffix.lower() in suites.SUFFIXES:
            if kind not in (None, "factorial"):
                raise Mistake(f"a suite is a factorial study. Give a study file of the kind {kind!r}.")
            return suites.read(path, data, source)
        values = toml(formats.decode(data, path))
        if isinstance(values.get("format"), int) and values["format"] != 1:
            raise Mistake("this version of inasmuch reads format 1. Upgrade inasmuch.")
        found = validated(_MODELS[validated(_Kind, values).kind], values)
        among("kind", [found.kind], [kind or found.kind])
        found._source = source
        found.name = found.name or (path.parent.resolve().name if path.stem == "study" else path.stem)
        if isinstance(found, FactorialStudy):
            return design.completed(found)
        _read_words(found, Reading.of(markup=markup).markup)
        return found
    except Mistake as mistake:
        raise InputError(f"{path}{mistake}") from None


def is_study(name: str) -> bool:
    """Whether `load` takes this name for a study, and not for a table of texts."""
    path = locate(name)
    if path.suffix.lower() == ".toml":
        return path.is_file() or name.lower().endswith(".toml")
    return suites.is_suite(path)


def _read_words(study: Any, markup: str) -> None:
    """Put the words that people saw in place of a marker study's markers, or of a slot study's options."""
    is_slot = isinstance(study, SlotStudy)
    lists: dict[str, list[str]] = {}
    for name, entries in (study.options if is_slot else study.forms).items():
        if isinstance(entries, dict):
            lists |= {f"{name}.{marker}": forms for marker, forms in entries.items()}
        else:
            lists[name] = entries
    columns = [
        shown.Column(pd.Series(words, range(1, len(words) + 1), name=name), opens=False, own=r"\{negation\}")
        for name, words in lists.items()
    ]
    texts, changes = shown.read(columns, study.source.name, markup, study.language.code)
    for words, read in zip(lists.values(), texts, strict=True):
        words[:] = read
    study._source = replace(study.source, changes=dict(changes))
