"""The three kinds of study. docs/studies.md describes the study file."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from inasmuch.errors import InputError
from inasmuch.provenance import Source
from inasmuch.studies import _design, _suites
from inasmuch.studies.definition import FactorialStudy, MarkerStudy, SlotStudy, Study
from inasmuch.studies.locating import locate
from inasmuch.studies.settings import Mistake, among, toml, validated
from inasmuch.tables import formats

__all__ = ["load"]
_MODELS: dict[str, type[Study]] = {"marker": MarkerStudy, "factorial": FactorialStudy, "slot": SlotStudy}


class _Kind(BaseModel):
    kind: Literal["marker", "factorial", "slot"]


def load(study: str | Path, kind: str | None = None) -> Any:
    """Read a `study`: its file, its folder or its name. It must be of this `kind`, if one is given.

    A SyntaxGym suite (.json), a BLiMP file (.jsonl) and a zip of BLiMP files are read as factorial studies.

    >>> load("agreement", "factorial").columns[:2]
    ['subject', 'verb']
    """
    path = locate(study)
    data = formats.read_bytes(path)
    source = Source.of(path, data, "")
    try:
        if path.suffix.lower() in _suites.SUFFIXES:
            if kind not in (None, "factorial"):
                raise Mistake(f"a suite is a factorial study. Give a study file of the kind {kind!r}.")
            return _suites.read(path, data, source)
        values = toml(formats.decode(data, path))
        if isinstance(values.get("format"), int) and values["format"] != 1:
            raise Mistake("this version of inasmuch reads format 1. Upgrade inasmuch.")
        found = validated(_MODELS[validated(_Kind, values).kind], values)
        among("kind", [found.kind], [kind or found.kind])
        found._source = source
        found.name = found.name or (path.parent.resolve().name if path.stem == "study" else path.stem)
        return _design.completed(found) if isinstance(found, FactorialStudy) else found
    except Mistake as mistake:
        raise InputError(f"{path}{mistake}") from None
