"""A store of computed values that several runs can share and that survives being killed.

Format 1: the SQLite file `scores-v1.sqlite` with the table `entries(key, checksum, value)`. `key` is the SHA-256 of
everything that determines the value, and `checksum` the CRC-32 of key and value. Scores are little-endian float32,
a record of the measures asked for (`Ask.record`) for each scored token.
"""

import hashlib
import json
import sqlite3
import sys
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tqdm
import tqdm.auto

from inasmuch._scoring.backend import Ask, Backend
from inasmuch.environment import cache_folder, setting, shipped
from inasmuch.errors import InputError, some, warn

Job = TypeVar("Job", bound=Hashable)
Batch = Sequence[tuple[Job, bytes]]
LINE_EVERY = 20.0  # seconds
SAVE_EVERY = 1.0  # seconds; the most work that a killed run loses, beyond the pass in progress


def key(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts, separators=(",", ":")).encode()).digest()


class Cache:
    """A failing cache never stops a run: it says why, and the values are computed instead."""

    def __init__(self, where: bool | str | Path) -> None:
        self.folder: Path | None = None
        if where is True:
            self.folder = cache_folder()
        elif where:
            self.folder = Path(where).expanduser()
        self.path = self.folder / "scores-v1.sqlite" if self.folder else None
        self.revision: str | None = None  # the only one that it has scores for
        self.notes: dict[str, Any] = {}  # for the provenance
        self._writable = True

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        if self.path is None:
            return {}
        rows = []
        try:
            with closing(_connect(self.path)) as database:
                for start in range(0, len(keys), 500):
                    batch = keys[start : start + 500]
                    places = ",".join("?" for _ in batch)
                    query = f"SELECT key, checksum, value FROM entries WHERE key IN ({places})"
                    rows += database.execute(query, batch).fetchall()
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)
        found = {name: value for name, crc, value in rows if type(value) is bytes and zlib.crc32(name + value) == crc}
        if len(found) < len(rows):
            warn(f"{len(rows) - len(found)} damaged entries in {self.path} are being computed again.")
        return found

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        if self.path is None or not self._writable:
            return
        rows = [(name, zlib.crc32(name + value), value) for name, value in entries]
        try:
            with closing(_connect(self.path)) as database, database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if self._writable:
            warn(
                f"The score cache {self.path} cannot be used ({error}). Results are unaffected, but new scores are "
                "not kept. Free some disk space, delete the file if it is damaged, or set INASMUCH_CACHE."
            )
        self._writable = False


class Stored(Cache):
    """A model's scores that ship in `data/scores/<owner>/<name>/<commit>/`. Any other text is an error."""

    def __init__(self, where: bool | str | Path, model: object) -> None:
        super().__init__(where)
        root = shipped("data", "scores")
        files = {"/".join(path.parts[-4:-2]): path for path in sorted(root.glob("*/*/*/scores-v1.sqlite"))}
        if (path := files.get(str(model))) is None:
            raise InputError(f"Scores are stored only for {some(files)}. Name one of them, or set `stored` to false.")
        self.path, self.revision, self._model = path, path.parent.name, model
        self.notes = {"stored": True, "device": "cpu"}

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = super().get(keys)
        if missing := len(set(keys)) - len(found):
            raise InputError(
                f"{missing:,} of these texts are not among the stored scores of {self._model}, which are for the "
                "`natural` corpus of otherwise with the default settings. Set `stored` to false to compute them."
            )
        return found


def _connect(path: Path) -> sqlite3.Connection:
    """Keep the default rollback journal: write-ahead logging is unsafe on a cluster's network file system."""
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=120)
    database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, checksum, value BLOB) WITHOUT ROWID")
    return database


class _Lines(tqdm.tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        """Write a line, with none of the padding and carriage returns that erase a bar."""
        if msg is None:
            print(f"{self}\n", end="", file=sys.stderr, flush=True)


def progress_bar(*arguments: Any, **options: Any) -> Any:
    """A widget in JupyterLab, and text on stderr elsewhere or with INASMUCH_PROGRESS=text. Short work shows none.

    With INASMUCH_PROGRESS=lines it is a whole line now and then, for jobs that share a terminal.
    """
    if (style := setting("progress")) == "lines":
        line = "   {desc}: {n:,} of {total:,} {unit}s, {remaining} left"
        pace = {"delay": LINE_EVERY, "mininterval": LINE_EVERY, "miniters": 1}
        return _Lines(*arguments, bar_format=line, leave=False, **pace, **options)
    bar = tqdm.tqdm if style == "text" else tqdm.auto.tqdm
    return bar(*arguments, delay=2, mininterval=2, **options)


def stored(
    cache: Cache,
    keys: Mapping[Job, bytes],
    compute: Callable[[list[Job]], Iterable[Batch[Job]]],
    progress: str | None,
    unit: str = "text",
) -> dict[Job, bytes]:
    """Each job's value. `compute` is called only if some are missing, and what it yields is kept as it goes."""
    found = cache.get(list(keys.values()))
    values = {job: found[name] for job, name in keys.items() if found.get(name)}
    if not (missing := [job for job in keys if job not in values]):
        return values
    unsaved: list[tuple[bytes, bytes]] = []
    batches, saved = compute(missing), time.monotonic()
    with progress_bar(total=len(missing), desc=progress, unit=unit, disable=not progress) as bar:
        try:
            for batch in batches:
                values.update(batch)
                unsaved += [(keys[job], value) for job, value in batch]
                bar.update(len(batch))
                if time.monotonic() - saved > SAVE_EVERY:
                    cache.put(unsaved)
                    unsaved, saved = [], time.monotonic()
        finally:
            cache.put(unsaved)
    return values


def resolve(
    cache: Cache, backend: Backend, ask: Ask, jobs: Iterable[Job], progress: str | None, unit: str = "text"
) -> dict[Job, np.ndarray]:
    """The records of each distinct job, from the cache or from the back end."""

    def compute(missing: list[Job]) -> Iterable[Batch[Job]]:
        return ([(job, values.tobytes()) for job, values in batch] for batch in backend.compute(missing, ask))

    settings, record = backend.key(ask), ask.record
    keys = {job: key(settings, job) if cache.path else b"" for job in dict.fromkeys(jobs)}
    return {job: np.frombuffer(value, record) for job, value in stored(cache, keys, compute, progress, unit).items()}
