"""What a run's numbers came from: the contents of `provenance.json` (format 1), and the credit in each caption."""

import hashlib
import os
import platform
import re
import sys
import weakref
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from inasmuch.environment import READING, cache_folder, existing, listed, setting, settings
from inasmuch.errors import LOG, InputError
from inasmuch.provenance import Source

_PACKAGES = (
    "inasmuch torch transformers tokenizers spacy en_core_web_sm numpy pandas scipy statsmodels mixedlm wordfreq"
)


class Record:
    def __init__(self, notebook: str, parameters: dict[str, Any]) -> None:
        self.notebook, self.parameters = notebook, {name: portable(value) for name, value in parameters.items()}
        self._given = {name: re.sub(r"\S*/(?=[^/\s]+/[^/\s]+(?!\S))", "", str(v)) for name, v in parameters.items()}
        self.cells = 0  # how many were run
        self.sources: list[Source] = []
        self.models: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self.stated: list[str] = []  # the sentences of the methods paragraph
        self.headline: dict[str, Any] = {}
        self.findings: dict[str, dict[str, str]] = {}  # by claim
        self.files: dict[str, str] = {}  # name: "public" or "private"
        self._credits: dict[str, dict[str, None]] = {"data": {}, "models": {}}
        self._heard = BufferingHandler(sys.maxsize)  # the warnings
        LOG.addHandler(self._heard)
        weakref.finalize(self, LOG.removeHandler, self._heard)
        self.places = [Path.cwd() / "_", cache_folder() / "_"]  # paths whose folders the record must not show
        self.places += [Path(mirror).expanduser() / "_"] if (mirror := setting("mirror")) else []

    def add_source(self, source: Source, in_captions: bool) -> bool:
        """Returns whether the source is new."""
        same_file = [old for old in self.sources if old.name == source.name and existing(old.name)]
        if any(old.sha256 != source.sha256 for old in same_file):
            raise InputError(f"{source.name} has changed since this run read it. Run the notebook again from the top.")
        if source in self.sources:
            return False
        self.sources.append(source)
        self._credits["data"] |= {source.credit: None} if in_captions and source.credit else {}
        return True

    def add_model(self, entry: dict[str, Any], in_captions: bool) -> None:
        if entry not in self.models:
            self.models.append(entry)
            self._credits["models"] |= {model_name(entry): None} if in_captions else {}

    def credited(self, caption: str, scored: bool = True) -> str:
        """The caption, then the data and the models, unless it names them itself with "Data:" or "Scored by"."""
        if "Data:" in caption:
            return caption
        data = "; ".join(self._credits["data"])
        models = ", ".join(self._credits["models"]) if scored and "Scored by" not in caption else ""
        named = {word.rstrip(".") for word in re.split(r"[\s,;()]+", f"{caption} {models}")}
        masked = [m["model"] for m in self.models if m.get("pll") and set(m["model"].split()) <= named]
        limit = self.parameters.get("limit")
        parts = [
            caption,
            data and f"Data: {data}.",
            models and f"Scored by {models}.",
            scored and is_stored(self.models) and "The scores were stored with inasmuch, not computed in this run.",
            masked
            and f"The scores of {', '.join(dict.fromkeys(masked))} are pseudo-log-likelihoods, and no probability of "
            "the text.",
            limit and f"A sample (limit {limit}).",
        ]
        return " ".join(str(part) for part in parts if part)

    def label(self, name: str) -> str:
        """A LaTeX label that tells this result from other runs'. A sample has the label of its full run."""
        given = sorted((key, value) for key, value in self._given.items() if key != "limit")
        run = hashlib.sha256(ascii(given).encode()).hexdigest()[:6]
        return re.sub(r"[^\w.:-]", lambda other: f"{ord(other[0]):x}", f"{self.notebook}:{name}:{run}", flags=re.ASCII)

    def pathless(self, message: str) -> str:
        """A message without the folders of this machine."""
        paths = [*self.places, *filter(None, (existing(source.name) for source in self.sources))]
        folders = {str(folder) + os.sep for path in paths for folder in path.parents[:-1]}
        return re.sub("|".join(map(re.escape, sorted(folders, key=len, reverse=True))), "", message)

    def as_dict(self) -> dict[str, Any]:
        data = dict.fromkeys((Path(source.name).name, source.sha256, source.credit) for source in self.sources)
        reading = settings(*READING)
        return {
            "format": 1,
            "notebook": self.notebook,
            "parameters": self.parameters,
            **({"reading": reading} if reading else {}),
            "data": [dict(zip(("name", "sha256", "credit"), entry, strict=True)) for entry in data],
            "models": self.models,
            "methods": {"stated": self.stated},
            **({"headline": self.headline} if self.headline else {}),
            **({"findings": list(self.findings.values())} if self.findings else {}),
            **({"cells": self.cells} if self.cells else {}),
            **({"incomplete": True} if any(entry.levelname == "ERROR" for entry in self._heard.buffer) else {}),
            "notes": self.notes,
            "warnings": list(dict.fromkeys(self.pathless(entry.getMessage()) for entry in self._heard.buffer)),
            "files": self.files,
            "packages": {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES.split()},
        }


def model_written(credits: Iterable[str]) -> bool:
    """Whether all of a run's items are, by the credits of its sources."""
    return {credit.startswith("model-written") for credit in credits if credit} == {True}


def is_stored(models: list[dict[str, Any]]) -> bool:
    return any(entry.get("stored") for entry in models)


def model_name(entry: dict[str, Any]) -> str:
    """Folders of models may share a name, so each has the start of its checksum."""
    checksum = str(entry.get("revision")).partition("sha256:")[2][:8]
    return str(entry.get("model") or entry["credit"]) + (checksum and f" (SHA-256 {checksum})")


def portable(value: Any) -> Any:
    """A parameter without folders, which say more about the machine than the run, or an address's password and key."""
    if not isinstance(value, str | Path):
        return list(map(portable, value)) if isinstance(value, list | tuple) else value
    if address := re.fullmatch(r"(https?://)(?:[^/]*@)?([^?#]*).*", str(value)):
        return address[1] + address[2]
    parts = listed(str(value))
    names = [Path(part).name or part if existing(part) else part for part in parts]
    return str(value) if names == parts else " ".join(names)


@cache
def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
