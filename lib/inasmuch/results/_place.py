"""Where a run's results go by default, and how the user is told. A report leaves such places out."""

import html
import json
import os
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from IPython.display import HTML, display

from inasmuch.environment import file_name
from inasmuch.results import report
from inasmuch.results.folder import read_record
from inasmuch.results.record import Record

_NAMING = (*report.DATA, "model", "models")


class _Line(HTML):
    """HTML in a notebook, and plain text in a terminal."""

    def __init__(self, markup: str, text: str) -> None:
        super().__init__(markup)
        self._text = text

    def __repr__(self) -> str:
        return self._text


def say(text: str) -> None:
    display(_Line(f"{report.PRIVATE}{html.escape(text)}</div>", text))


def point_to(folder: Path, name: str) -> None:
    """Name the folder, and link to the report in it."""
    try:
        link = report.whereabouts(folder, os.path.relpath(folder / name))
    except ValueError:  # on Windows, the folder is on another drive
        link = report.whereabouts(folder, str(folder / name))
    display(_Line(link, f"The results are in {folder}. Open {name} there."))


def default_folder(record: Record, parameters: dict[str, Any]) -> Path:
    """A folder named after the parameters. If a run with other ones has it, the next with a number after its name."""
    named = ["+".join(map(str, v)) if isinstance(v, list | tuple) else v for v in map(parameters.get, _NAMING)]
    parts = [file_name(str(value).replace("/", "--")) for value in named if isinstance(value, str | Path) and value]
    parts += [f"limit-{parameters['limit']}"] if parameters.get("limit") else []
    first = Path("build", record.notebook, *parts)

    def free(folder: Path) -> bool:
        with suppress(OSError, ValueError, KeyError, TypeError):  # `Folder` says what is wrong with a damaged record
            theirs = read_record(folder)["parameters"]
            ours = json.loads(json.dumps(record.parameters, default=str))
            return all(theirs[name] == ours[name] for name in ours if name in theirs)
        return True

    return next(filter(free, (first if n == 1 else first.with_name(f"{first.name}-{n}") for n in count(1))))
