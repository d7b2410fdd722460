"""Which runs of a sweep are done? One is done if nothing that it depends on has changed since it finished.

`.sweep.json` (format 1) keeps, for each run's folder, the files that it read and a checksum over all of that.
"""

import hashlib
import json
import threading
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from inasmuch._run import parameters
from inasmuch._run.plan import Run
from inasmuch._scoring.checkpoint import Checkpoint
from inasmuch.environment import READING, SCORING, existing, listed, setting, settings, shipped
from inasmuch.errors import ModelError
from inasmuch.results.folder import is_sheet, read_record

MODELS = ("model", "models", "mask_model", "encoder")  # the parameters that name one
_DATA = ("studies", "published", "downloads", "references", "scores")


class Ledger:
    """The record of the runs that are done in the folder `out`."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._lock = threading.Lock()
        self._commit = cache(_commit)
        self._entries: dict[str, Any] = {}
        with suppress(OSError, ValueError, KeyError, TypeError):  # then every run is done again
            self._entries = dict(json.loads((out / ".sweep.json").read_text("utf-8"))["runs"])
        ours = [Path(__file__).parents[1], *(shipped("data", name) for name in _DATA)]
        self._common = [list(map(self._state, ours)), _packages(), settings(*READING, *SCORING)]

    def done(self, run: Run) -> bool:
        entry = self._entries.get(run.folder)
        return entry is not None and entry == self._entry(run, self.before(run), entry["inputs"])

    def before(self, run: Run) -> list[Any]:
        """What is known to matter before the run starts."""
        values = parameters.defaults(run.notebook) | parameters.defaults(run.notebook, parameters.INJECTED)
        values |= run.parameters
        named = [part for value in parameters.with_absolute_paths(values).values() for part in listed(value)]
        named += [part for value in run.parameters.values() for part in listed(value) if Path(part).is_absolute()]
        files = [self._state(path) for path in (run.notebook, *map(existing, named)) if path]
        commits = []
        if not (values.get("endpoint") or setting("endpoint")):
            models = [name for key in MODELS for name in listed(str(values.get(key, "")))]
            commits = [self._commit(name, values.get("revision")) for name in models if not existing(name)]
        return [self._common, values, files, commits]

    def note(self, run: Run, before: list[Any], inputs: list[str], started: float) -> None:
        """A run is not done if it went without a download, or if a file that it read has changed since it started."""
        changes = [nanoseconds / 1e9 for name in inputs for _, _, nanoseconds in self._state(Path(name))]
        was_edited = any(started < moment < time.time() for moment in changes)
        if was_edited or read_record(self._out / run.folder).get("incomplete"):
            before = ["not done"]
        with self._lock:
            self._entries[run.folder] = self._entry(run, before, inputs)
            partial = self._out / ".sweep.json.partial"
            partial.write_text(json.dumps({"format": 1, "runs": self._entries}, indent=1), "utf-8")
            partial.replace(self._out / ".sweep.json")

    def _entry(self, run: Run, before: list[Any], inputs: list[str]) -> dict[str, Any]:
        state = [before, [self._state(Path(name)) for name in inputs], self._outputs(self._out / run.folder)]
        return {"inputs": inputs, "sha256": hashlib.sha256(ascii(state).encode()).hexdigest()}

    def _outputs(self, folder: Path) -> list[Any] | None:
        """A run's record, the state of its tables, and which of its files have gone. None if it has not finished."""
        with suppress(OSError, ValueError, KeyError):
            record = read_record(folder)
            names = list(record["files"])
            tables = [name for name in names if name.endswith(".csv") and not is_sheet(name, names)]
            gone = [name for name in names if not (folder / name).exists()]
            return [record, [self._state(folder / name) for name in tables], gone]
        return None

    def _state(self, path: Path) -> list[tuple[str, int, int]]:
        """The name, size and time of a file, or of each file in a folder that is not the sweep's own."""
        files = [path]
        if path.is_dir():
            files = [file for file in sorted(path.rglob("*")) if not file.is_relative_to(self._out.absolute())]
        files = [file for file in files if file.is_file() and file.suffix != ".pyc"]
        return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _packages() -> list[str]:
    """The folder of each installed package's metadata, whose name has the version."""
    folders = [str(getattr(package, "_path", "")) for package in distributions()]
    return sorted(name for name in folders if name.endswith("-info"))


def _commit(model: str, revision: str | None) -> str:
    with suppress(ModelError):  # the run will say what is wrong
        return Checkpoint.find(model, revision).version
    return ""
