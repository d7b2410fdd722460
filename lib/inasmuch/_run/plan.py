"""From a sweep file (TOML, format 1) to its runs. Every parameter is checked before the first one starts."""

import os
import re
import shlex
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Literal

from inasmuch._run import runner
from inasmuch._run.parameters import typed, with_absolute_paths
from inasmuch.environment import existing, listed
from inasmuch.errors import InputError, some
from inasmuch.studies.files import settings
from inasmuch.studies.files.settings import Mistake, Settings
from inasmuch.tables import formats

MAX_RUNS = 10_000


class Entry(Settings):
    notebook: settings.Filled
    parameters: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies defaults
    grid: dict[str, Any] = {}  # noqa: RUF012
    folder: str = ""
    group: str = ""


class File(Settings):
    format: Literal[1] = 1
    variables: dict[str, Any] = {}  # noqa: RUF012
    titles: dict[str, str] = {}  # noqa: RUF012
    runs: list[Entry]


@dataclass(frozen=True)
class Run:
    notebook: Path
    parameters: dict[str, str]  # as `inasmuch run` takes them
    written: dict[str, str]  # as the file has them, the grid's first
    axes: list[str]
    folder: str
    group: str
    title: str  # of the group


def read(path: Path, variables: dict[str, Any], home: Path | None = None) -> list[Run]:
    """`variables` replace the file's own. A path is looked for first in `home`, by default beside the file."""
    try:
        values = settings.toml(formats.decode(formats.read_bytes(path), path))
        if "runs" not in values:  # the file is its one entry
            entry = {key: values.pop(key) for key in list(values) if key not in File.model_fields}
            values["runs"] = [settings.validated(Entry, entry)]
        file = settings.validated(File, values)
        settings.only(variables, file.variables, "variables")
        runs: list[Run] = []
        for number, each in enumerate(file.runs, 1):
            place = f"runs {number}" if len(file.runs) > 1 else ""
            try:
                runs += _expanded(each, file, file.variables | variables, home or path.parent, MAX_RUNS - len(runs))
            except InputError as error:
                raise Mistake(str(error), place) from error
    except Mistake as mistake:
        raise InputError(f"{path}{mistake}") from None
    if not runs:
        raise InputError(f"{path}: it has no runs. Name a `notebook`.")
    if same := [name for name, count in Counter(run.folder.lower() for run in runs).items() if count > 1]:
        raise InputError(f"{path}: two runs share the folder {some(same)}. Remove one, or give it its own `folder`.")
    return runs


def _expanded(entry: Entry, file: File, variables: dict[str, Any], home: Path, room: int) -> Iterator[Run]:
    fixed, grid = _values(entry, variables)
    if len(entry.notebook) * prod(map(len, grid.values())) > room:
        raise InputError(f"the grid has over {MAX_RUNS:,} runs. Split it into several files.")
    template = entry.folder or _default_template(entry, file)
    title = file.titles.get(entry.group, "")
    for name, point in product(entry.notebook, product(*grid.values())):
        values = dict(zip(grid, point, strict=True)) | fixed
        written = {key: _text(key, value) for key, value in values.items() if value is not None}
        with chdir(home):
            given = written | with_absolute_paths(written)
            if existing(name) and Path(name).suffix:
                name = str(existing(name))
        notebook, parameters = runner.resolve(name, given)
        typed(notebook, parameters)
        stem = Path(name).parent.name if Path(name).name == "study.toml" else Path(name).stem
        folder = _folder(template, {"notebook": stem} | variables | values)
        yield Run(notebook, dict(parameters), written, list(grid), folder, entry.group, title)


def _default_template(entry: Entry, file: File) -> str:
    """A folder for the notebook, unless the grid alone tells the runs apart, and one inside it for each axis."""
    parts = [f"{axis}-{{{axis}}}" for axis in entry.grid]
    if len(file.runs) > 1 or len(entry.notebook) > 1 or not parts:
        parts.insert(0, "{notebook}")
    return "/".join(parts)


def _values(entry: Entry, variables: dict[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """An entry's fixed parameters and its grid, with the variables filled in."""
    fixed = {name: _filled(value, variables) for name, value in entry.parameters.items()}
    filled = {name: _filled(values, variables) for name, values in entry.grid.items()}
    grid = {name: values if isinstance(values, list) else [values] for name, values in filled.items()}
    if odd := [name for name, values in grid.items() if not values or name in fixed]:
        raise InputError(f"`{odd[0]}` is empty in [grid], or also in [parameters]. Give it once, with a value.")
    if lists := [name for name, value in entry.parameters.items() if isinstance(value, list)]:
        raise InputError(f"`{lists[0]}` is a list. Move it to [grid], for a run with each value.")
    return fixed, grid


def _filled(value: Any, variables: dict[str, Any]) -> Any:
    if not (isinstance(value, str) and re.fullmatch(r"\$[a-z_]+", value) and variables):
        return value
    if value[1:] not in variables:
        raise InputError(f"{value} is not among the [variables]: {some(variables, 30)}.")
    return variables[value[1:]]


def _text(name: str, value: Any) -> str:
    """A list is one value of a parameter that takes several, such as models to compare."""
    if isinstance(value, list):
        texts = [_text(name, each) for each in value]
        return texts[0] if len(texts) == 1 else shlex.join(texts)
    if not isinstance(value, str | int | float):
        raise InputError(f"`{name}` must be text in quotes, a number, or true or false.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _folder(template: str, values: dict[str, Any]) -> str:
    def named(field: re.Match[str]) -> str:
        if field[1] not in values:
            raise InputError(f"`folder` has {field[0]}, which is no parameter of this run.")
        name = "+".join(listed(_text(field[1], values[field[1]]))).replace("/", "--").replace(" ", "_")
        safe = re.sub(rb"[^\w.+-]", lambda byte: b"@%03o" % byte[0][0], os.fsencode(name)).decode() or "none"
        return safe if len(safe) <= 180 else f"{safe[:160]}-{zlib.crc32(safe.encode())}"

    folder = re.sub(r"\{(\w+)\}", named, template)
    if any(part in ("", ".", "..") for part in folder.split("/")):
        raise InputError(f"the folder {folder!r} is not inside the sweep's own. Give a relative path with no `..`.")
    return folder
