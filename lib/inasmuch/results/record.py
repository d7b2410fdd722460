"""What a run's numbers came from: the contents of `provenance.json` (format 1), and the credit in each caption."""

import hashlib
import os
import platform
import re
import sys
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from inasmuch.environment import UPGRADE, cache_folder, existing, listed, setting
from inasmuch.errors import LOG, InputError
from inasmuch.provenance import Source

_PACKAGES = "inasmuch torch transformers tokenizers spacy en_core_web_sm numpy pandas scipy statsmodels wordfreq"


@dataclass(frozen=True)
class _Model:
    entry: dict[str, Any]
    in_captions: bool
    usage: Any  # a scorer's count of its calls, and the settings that it was given; None for any other model

    @property
    def has_scored(self) -> bool:
        return self.usage is None or self.usage.calls > 0


class RunRecord:
    def __init__(self, notebook: str, parameters: dict[str, Any]) -> None:
        self.notebook, self.parameters = notebook, {name: portable(value) for name, value in parameters.items()}
        self._given = {name: re.sub(r"\S*/(?=[^/\s]+/[^/\s]+(?!\S))", "", str(v)) for name, v in parameters.items()}
        self.awaited: list[str] = []  # the settings among the parameters, which a reader or a scorer must be given
        self.sources: list[Source] = []
        self._models: list[_Model] = []
        self.notes: list[str] = []
        self.stated: list[str] = []  # the sentences of the methods paragraph
        self.headline: dict[str, Any] = {}
        self.findings: dict[str, dict[str, str]] = {}  # by claim
        self.files: dict[str, str] = {}  # name: "public" or "private"
        self.captions: dict[str, str] = {}  # of the public tables, by file, for a sweep that stacks them
        self.examples: dict[object, str] = {}  # the file of each list of items, by the call that made it
        self._credits: dict[str, None] = {}  # of the data that captions name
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
        if in_captions and source.credit:
            self._credits[source.credit] = None
        return True

    def add_model(self, model: Any, in_captions: bool) -> None:
        """`model` is a scorer, anything else with `provenance`, or such a dictionary itself."""
        usage = getattr(model, "usage", None)
        self._models.append(_Model(model if isinstance(model, dict) else model.provenance, in_captions, usage))
        if usage:
            self._refuse_unused([name for name in self.awaited if name in usage.settings])

    @property
    def models(self) -> list[dict[str, Any]]:
        """The provenance of each model that has scored."""
        entries = [model.entry for model in self._models if model.has_scored]
        return [entry for number, entry in enumerate(entries) if entry not in entries[:number]]

    def check_settings(self) -> None:
        """Stop if a setting among the parameters has reached nothing, since the record would still list it."""
        self._refuse_unused(self.awaited)

    def _refuse_unused(self, names: list[str]) -> None:
        used = {name for source in self.sources for name in source.settings}
        for model in self._models:
            given = model.usage.settings if model.usage else model.entry
            used.update(name for name, value in given.items() if value)
            if not model.usage:  # such as the classifier's encoder, whose record does not say where it ran
                used.add("device")
        if unused := [name for name in names if name not in used]:
            raise InputError(
                f"Nothing in this run used the parameter `{unused[0]}`. Leave it empty, or hand it on, as "
                f"{unused[0]}={unused[0]} in the call of the scorer or the reader. {UPGRADE}"
            )

    def credited(self, caption: str, scored: bool | str = True, data: str = "") -> str:
        """The caption, then the data and the models. The arguments are those of `Results.table`."""
        if data:
            return f"{caption} Data: {data}."
        parts = [caption]
        if self._credits:
            parts.append(f"Data: {'; '.join(self._credits)}.")
        if scored:
            parts += self._about_models(caption, scored)
        if limit := self.parameters.get("limit"):
            parts.append(f"A sample (limit {limit}).")
        return " ".join(parts).strip()

    def _about_models(self, caption: str, scored: bool | str) -> list[str]:
        credited = [model_name(model.entry) for model in self._models if model.in_captions and model.has_scored]
        names = scored if isinstance(scored, str) else ", ".join(dict.fromkeys(credited))
        words = {word.rstrip(".") for word in re.split(r"[\s,;()]+", f"{caption} {names}")}
        masked = [entry["model"] for entry in self.models if entry.get("pll") and set(entry["model"].split()) <= words]
        sentences = [f"Scored by {names}."] if names else []
        if is_stored(self.models):
            sentences.append("The scores were stored with inasmuch, not computed in this run.")
        if masked:
            listing = ", ".join(dict.fromkeys(masked))
            sentences.append(f"The scores of {listing} are pseudo-log-likelihoods, and no probability of the text.")
        return sentences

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
        data: dict[tuple[str, ...], dict[str, Any]] = {}
        for source in self.sources:
            entry: dict[str, Any] = {"name": Path(source.name).name, "sha256": source.sha256, "credit": source.credit}
            data[tuple(entry.values())] = entry | ({"changed": source.changes} if source.changes else {})
        heard = self._heard.buffer
        record = {
            "format": 1,
            "notebook": self.notebook,
            "parameters": self.parameters,
            "reading": {name: value for source in self.sources for name, value in source.settings.items()},
            "data": list(data.values()),
            "models": self.models,
            "methods": {"stated": self.stated},
            "headline": self.headline,
            "findings": list(self.findings.values()),
            "incomplete": any(entry.levelname == "ERROR" for entry in heard),
            "notes": self.notes,
            "warnings": list(dict.fromkeys(self.pathless(entry.getMessage()) for entry in heard)),
            "files": self.files,
            "captions": self.captions,
            "examples": list(self.examples.values()),
            "packages": {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES.split()},
        }
        optional = ("reading", "headline", "findings", "incomplete", "captions", "examples")
        return {key: value for key, value in record.items() if value or key not in optional}


def model_written(credits: Iterable[str]) -> bool:
    """Whether all of a run's items are, by the credits of its sources."""
    return {credit.startswith("model-written") for credit in credits if credit} == {True}


def is_stored(models: list[dict[str, Any]]) -> bool:
    return any(entry.get("stored") for entry in models)


def model_name(entry: dict[str, Any]) -> str:
    """Folders of models may share a name, so each has the start of its checksum."""
    checksum = str(entry.get("revision")).partition("sha256:")[2][:8]
    name = str(entry.get("model") or entry["credit"])
    return f"{name} (SHA-256 {checksum})" if checksum else name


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
