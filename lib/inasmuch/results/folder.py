"""The output folder of one run. It never mixes two runs, and never replaces a file that the user made or edited.

A file is ours if `provenance.json` lists it and its checksum still matches. While a folder is being filled,
`.replacing.json` holds that list, so that the run after a killed one knows what to clear. One run at a time holds the
folder's lock, which the operating system frees when the process dies.
"""

import hashlib
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from inasmuch.errors import InputError, some, warn

RECORD = "provenance.json"
_LEDGER = ".replacing.json"
_UNFINISHED = ".unfinished-"
_REMEDY = "Nothing of yours was changed. Rename or move it, or choose another `out` folder."


class Folder:
    """A claim on `path` for a run of `notebook`, from now until `finish` or `close`.

    Files are made in `staging`. `deliver` moves them in, and `finish` does so and writes the record. With
    `keeps_dropped`, an earlier run's files that this one does not make again move to a folder beside it.
    """

    close: weakref.finalize

    def __init__(self, path: Path, notebook: str, inputs: Iterable[Path] = (), keeps_dropped: bool = False) -> None:
        self.path, self.notebook, self._keeps_dropped = path.absolute(), notebook, keeps_dropped
        self._made: dict[str, str] = {}  # this run's files, and the names that they were given in the folder
        self._sums: dict[str, str] = {}
        self._claim()
        try:
            self._earlier = self._read()
            self._listed = list(self._earlier)
            self.spare(*inputs)
            if edited := [name for name in self._earlier if self._theirs(name) and not self._for_people(name)]:
                raise InputError(f"{self.path / edited[0]} was edited after the run that wrote it. {_REMEDY}")
        except BaseException:
            self.close()
            raise

    @property
    def finished(self) -> bool:
        return (self.path / RECORD).is_file()

    @property
    def holds_a_run(self) -> bool:
        """Whether an earlier run, finished or not, has files here."""
        return self.finished or bool(self._earlier)

    @property
    def is_staging(self) -> bool:
        """Whether this folder is another's `staging`, as it is for a notebook that `inasmuch run` executes."""
        return self.path.name.startswith(_UNFINISHED)

    def read(self, name: str) -> bytes | None:
        """A file of this run, whether it is staged or delivered."""
        for path in (self.staging / name, self.path / name):
            if path.is_file():
                return path.read_bytes()
        return None

    def spare(self, *inputs: Path) -> None:
        """What a run reads is the user's, even if an earlier run wrote it."""
        for path in (path.resolve() for path in inputs):
            if path.parent == self.path.resolve():
                self._earlier.pop(path.name, None)

    def put(self, name: str, data: bytes | Iterable[bytes]) -> None:
        """Stage a file, or refuse at once if it could not be delivered."""
        if not self.close.alive:
            self._resume()
        self._target(name)
        with (self.staging / name).open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)

    def deliver(self) -> None:
        """Move the staged files in, in place of an earlier run's. The folder is then unfinished."""
        staged = {path.name: path for path in sorted(self.staging.iterdir()) if not _internal(path.name)}
        targets = {name: self._target(name) for name in staged}
        sums = {targets[name]: _checksum(path) for name, path in staged.items()}
        theirs = [name for name in self._earlier if self._theirs(name)]
        self._note(sums, theirs)
        if self._keeps_dropped:
            self._set_aside([name for name in self._earlier if name not in (*theirs, *sums)])
        for name in [RECORD, *(name for name in [*self._earlier, *sums] if name not in theirs)]:
            _remove(self.path / name)
        for name, path in staged.items():
            path.replace(self.path / targets[name])
            if targets[name] not in (name, self._made.get(name)):
                warn(f"{self.path / name} may hold your work, so it stays. This run's copy is {targets[name]}.")
        if left := [name for name in theirs if name not in staged]:
            warn(f"In {self.path}, {some(left)} may hold your edits, and so stays. It is no part of this run.")
        self._earlier, self._made, self._sums = {}, self._made | targets, self._sums | sums

    def _set_aside(self, names: list[str]) -> None:
        """Among these files may be a table that a cell of the user's own saved."""
        names = [name for name in names if (self.path / name).exists() and not self._for_people(name)]
        if not names:
            return
        real = self.path.resolve()
        places = (real.with_name(f"{real.name}.earlier") / str(number) for number in count(1))
        place = next(place for place in places if not os.path.lexists(place))
        place.mkdir(parents=True)
        if self.finished:
            shutil.copyfile(self.path / RECORD, place / f"earlier-{RECORD}")
        for name in names:
            shutil.move(self.path / name, place / name)
        warn(f"This run did not make {some(names)} again. The earlier run's copies have moved to {place}.")

    def _note(self, sums: dict[str, str], theirs: list[str]) -> None:
        """List every checksum that a file of ours may have while the folder is being filled."""
        known = {name: list(old) for name, old in self._earlier.items()}
        for name, checksum in [*self._sums.items(), *sums.items()]:
            known.setdefault(name, []).append(checksum)
        known = {name: either for name, either in known.items() if name not in theirs}
        self._write(_LEDGER, {"notebook": self.notebook, "files": list(known), "sha256": known})

    def finish(self, record: dict[str, Any]) -> dict[str, str]:
        """Deliver, write the record last and give up the claim. Returns the name that each file was given."""
        if not self.close.alive:
            self._resume()
        self.deliver()
        kinds = {target: record.get("files", {}).get(name, "private") for name, target in self._made.items()}
        self._write(RECORD, record | {"files": kinds, "sha256": {name: self._sums[name] for name in kinds}})
        self._sealed = _checksum(self.path / RECORD)
        (self.path / _LEDGER).unlink()
        self.close()
        return self._made

    def _claim(self) -> None:
        if os.path.lexists(self.path) and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder as `out`.")
        lock = FileLock(self.path / f"{_UNFINISHED}lock", timeout=0, thread_local=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another run is writing to {self.path}. Choose another `out` folder, or let that run end. If it is a "
                "notebook in JupyterLab, run its last cell or shut its kernel down."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot write to {self.path} ({error.strerror}). Choose another `out` folder.") from error
        for dead in self.path.glob(f"{_UNFINISHED}*/"):
            shutil.rmtree(dead, ignore_errors=True)
        self.staging, self._sealed = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=self.path)), ""
        self.close = weakref.finalize(self, _release, lock, self.staging, os.getpid())

    def _resume(self) -> None:
        """A cell is rerun after the last one. That is fine while the folder still holds this run."""
        if not self.finished or _checksum(self.path / RECORD) != self._sealed:
            raise InputError(f"{self.path} no longer holds this run. Run the notebook again from its set-up cell.")
        sealed = self._sealed
        self._claim()
        self._sealed = sealed

    def _read(self) -> dict[str, list[str]]:
        """The files of an earlier run, each with the checksums that it may have."""
        path = next((path for path in (self.path / _LEDGER, self.path / RECORD) if os.path.lexists(path)), None)
        if path is None:
            return {}
        try:
            record = json.loads(path.read_text("utf-8"))
            names, sums = [record.get("run", record["notebook"]), record["notebook"]], record.get("sha256", {})
            files = [name for name in record["files"] if Path(name).name == name != ".." and not _internal(name)]
            earlier = {name: [sums[name]] if isinstance(sums.get(name), str) else sums.get(name, []) for name in files}
        except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
            raise InputError(f"{path} was not written by inasmuch, or is damaged. {_REMEDY}") from error
        if self.notebook not in names:
            raise InputError(f"{self.path} holds the results of {names[0]}. Give each notebook its own `out` folder.")
        for name in files:  # a listed file with no checksum is ours, unless it is a sheet
            if not earlier[name] and (self.path / name).exists() and not is_sheet(name, files):
                earlier[name] = [_checksum(self.path / name)]
        return earlier

    def _theirs(self, name: str) -> bool:
        path, ours = self.path / name, [*self._earlier.get(name, []), *filter(None, [self._sums.get(name)])]
        return path.is_symlink() or (path.exists() and not (ours and _checksum(path) in ours))

    def _for_people(self, name: str) -> bool:
        """Sheets are there to be filled in, prose to be edited, and notebooks change when they are opened."""
        others = [*self._listed, *self._made, *(path.name for path in self.staging.iterdir())]
        return name.endswith((".ipynb", ".html", ".md", ".bib")) or is_sheet(name, others)

    def _target(self, name: str) -> str:
        if not self._theirs(name):
            return name
        if not self._for_people(name):
            raise InputError(f"{self.path / name} is yours or was edited, and would be overwritten. {_REMEDY}")
        return next(other for other in beside(name) if not self._theirs(other))

    def _write(self, name: str, record: dict[str, Any]) -> None:
        partial = self.staging / f"{_UNFINISHED}record"
        partial.write_text(json.dumps(record, indent=1, ensure_ascii=False, default=str) + "\n", "utf-8", "replace")
        partial.replace(self.path / name)


def read_record(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / RECORD).read_text("utf-8")))


def beside(name: str) -> Iterator[str]:
    """The names to try for a file whose own is taken: `a.new.csv`, `a.new2.csv` and so on."""
    return (f"{Path(name).stem}.new{number if number > 1 else ''}{Path(name).suffix}" for number in count(1))


def _internal(name: str) -> bool:
    return name in (RECORD, _LEDGER, "") or name.startswith(_UNFINISHED)


def is_sheet(name: str, others: list[str]) -> bool:
    """A sheet is a workbook, or the CSV that goes with one."""
    stems = {Path(other).stem.partition(".new")[0] for other in others if other.endswith(".xlsx")}
    return name.endswith(".xlsx") or (name.endswith(".csv") and Path(name).stem.partition(".new")[0] in stems)


def _checksum(path: Path) -> str:
    if path.is_dir():  # a user's own notebook may make one
        return hashlib.sha256(str([(p.name, _checksum(p)) for p in sorted(path.iterdir())]).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _release(lock: FileLock, staging: Path, process: int) -> None:
    if process == os.getpid():  # not in a forked child
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):  # Windows keeps an open file, and filelock removes it there
            Path(lock.lock_file).unlink()
        lock.release()
