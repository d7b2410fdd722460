"""Do the runs that are not done. A run is done if nothing that it depends on has changed since it finished.

`.sweep.json` (format 1) keeps, for each run's folder, the files that it read and a checksum over all of that.
"""

import hashlib
import json
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from inasmuch._run import runner
from inasmuch._run.kernel import Kernel, Terminal
from inasmuch._run.plan import Run
from inasmuch._scoring.checkpoint import Checkpoint
from inasmuch.environment import READING, SCORING, existing, listed, setting, settings, shipped
from inasmuch.errors import DownloadError, InasmuchError, ModelError
from inasmuch.results import summary
from inasmuch.results.folder import is_sheet, read_record

Outcomes = dict[str, InasmuchError | None]  # by folder
_MODELS = ("model", "models", "mask_model", "encoder")
_DATA = ("studies", "published", "downloads", "references", "scores")


class Ledger:
    def __init__(self, out: Path) -> None:
        self._out, self._lock, self._commit = out, threading.Lock(), cache(_commit)
        self._entries: dict[str, Any] = {}
        with suppress(OSError, ValueError, KeyError, TypeError):  # then every run is done again
            self._entries = dict(json.loads((out / ".sweep.json").read_text("utf-8"))["runs"])
        ours = [Path(__file__).parents[1], *(shipped("data", name) for name in _DATA)]
        packages = sorted(str(getattr(package, "_path", "")) for package in distributions())  # with their versions
        flags = settings(*READING, *SCORING)
        self._common = [list(map(self._state, ours)), [name for name in packages if name.endswith("-info")], flags]

    def done(self, run: Run) -> bool:
        entry = self._entries.get(run.folder)
        return entry is not None and entry == self._entry(run, self.before(run), entry["inputs"])

    def before(self, run: Run) -> list[Any]:
        """What is known to matter before the run starts."""
        values = runner.defaults(run.notebook) | runner.defaults(run.notebook, runner.INJECTED) | run.parameters
        parts = [part for value in runner.pinned(values).values() for part in listed(value)]
        parts += [part for value in run.parameters.values() for part in listed(value) if os.path.isabs(part)]  # noqa: PTH117
        files = [self._state(path) for path in (run.notebook, *map(existing, parts)) if path]
        models = [name for key in _MODELS for name in listed(str(values.get(key, ""))) if not existing(name)]
        is_served = values.get("endpoint") or setting("endpoint")
        commits = [] if is_served else [self._commit(name, values.get("revision")) for name in models]
        return [self._common, values, files, commits]

    def note(self, run: Run, before: list[Any], inputs: list[str], started: float) -> None:
        """A run is not done if it went without a download, or if a file that it read has changed since it started."""
        times = [changed / 1e9 for name in inputs for _, _, changed in self._state(Path(name))]
        edited = any(started < moment < time.time() for moment in times)
        if edited or read_record(self._out / run.folder).get("incomplete"):
            before = ["not done"]
        with self._lock:
            self._entries[run.folder] = self._entry(run, before, inputs)
            partial = self._out / ".sweep.json.partial"
            partial.write_text(json.dumps({"format": 1, "runs": self._entries}, indent=1), "utf-8")
            partial.replace(self._out / ".sweep.json")

    def _entry(self, run: Run, before: list[Any], inputs: list[str]) -> dict[str, Any]:
        folder, made = self._out / run.folder, None
        with suppress(OSError, ValueError, KeyError):
            record = read_record(folder)
            names = list(record["files"])
            tables = [
                self._state(folder / name) for name in names if name.endswith(".csv") and not is_sheet(name, names)
            ]
            made = [record, tables, [name for name in names if not (folder / name).exists()]]
        state = [before, [self._state(Path(name)) for name in inputs], made]
        return {"inputs": inputs, "sha256": hashlib.sha256(ascii(state).encode()).hexdigest()}

    def _state(self, path: Path) -> list[tuple[str, int, int]]:
        out, files = self._out.absolute(), sorted(path.rglob("*")) if path.is_dir() else [path]
        kept = [file for file in files if file.is_file() and file.suffix != ".pyc"]
        kept = [file for file in kept if file == path or not file.is_relative_to(out)]
        return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in kept]


def _commit(model: str, revision: str | None) -> str:
    with suppress(ModelError):  # the run will say what is wrong
        return Checkpoint.find(model, revision).version
    return ""


def run(runs: Sequence[Run], out: Path, jobs: int) -> Outcomes:
    """Each job keeps one kernel. Runs that would score the same texts take turns, so the second finds them cached."""
    out.mkdir(parents=True, exist_ok=True)
    ledger, outcomes = Ledger(out), Outcomes.fromkeys(each.folder for each in runs)
    waiting, busy, turn = [each for each in runs if not ledger.done(each)], list[Run](), threading.Condition()
    if 0 < len(waiting) < len(runs):
        print(f"{len(runs) - len(waiting)} of {len(runs)} runs are up to date.", flush=True)

    def free() -> Run | None:
        return next((each for each in waiting if not any(_overlap(each, other) for other in busy)), None)

    def work(kernel: Kernel) -> None:
        while True:
            with turn:
                turn.wait_for(lambda: not waiting or free())
                if (each := free()) is None:
                    return
                waiting.remove(each)
                busy.append(each)
            try:
                outcomes[each.folder] = _one(each, out, kernel, ledger)
            finally:
                with turn:
                    busy.remove(each)
                    turn.notify_all()

    # Threads that wait by spinning would take the cores from the other jobs, and bars would overwrite each other.
    sharing = {"OMP_WAIT_POLICY": "PASSIVE", "progress": "lines"} if jobs > 1 else {}
    terminal = Terminal()
    kernels = [Kernel(terminal, **sharing) for _ in waiting[:jobs]]
    with ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(work, kernels))
        finally:
            with turn:
                waiting.clear()
                turn.notify_all()
            for kernel in kernels:
                kernel.kill()
            pool.shutdown()
            for kernel in kernels:
                kernel.stop()
    return outcomes


def _one(each: Run, out: Path, kernel: Kernel, ledger: Ledger) -> InasmuchError | None:
    name, started, before = each.folder.replace("/", " ", 1), time.time(), ledger.before(each)
    print(f"== {name}\n", end="", flush=True)  # in one write, which another job's cannot split
    try:
        index = "../" * len(each.folder.split("/")) + "index.html"
        runner.run(str(each.notebook), each.parameters, out / each.folder, kernel, index)
    except InasmuchError as error:
        word = "skipped" if isinstance(error, DownloadError) else f"failed after {time.time() - started:.0f} s"
        print(f"   {name}: {word}", file=sys.stderr, flush=True)
        return error
    ledger.note(each, before, kernel.inputs, started)
    return None


def _overlap(a: Run, b: Run) -> bool:
    def scored(each: Run) -> set[object]:
        data = tuple(each.parameters.get(name) for name in (*summary.DATA, "revision"))
        return {(data, name) for key in _MODELS for name in listed(each.parameters.get(key, ""))}

    return bool(scored(a) & scored(b))
