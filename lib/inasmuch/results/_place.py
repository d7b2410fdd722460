"""Where a run's results go by default, and where its inputs are."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from inasmuch.environment import existing, file_name, listed
from inasmuch.results.folder import read_record
from inasmuch.results.record import RunRecord
from inasmuch.results.summary import DATA


def default_folder(record: RunRecord, parameters: dict[str, Any]) -> Path:
    """A folder named after the parameters. If a run with other ones has it, the next with a number after its name."""
    parts = []
    for value in map(parameters.get, (*DATA, "model", "models")):
        if isinstance(value, list | tuple):
            value = "+".join(map(str, value))
        if isinstance(value, str | Path) and value:
            steps = [step for step in str(value).split("/") if step not in ("", ".", "..", "~")]
            parts.append(file_name("--".join(steps)))
    if parameters.get("limit"):
        parts.append(f"limit-{parameters['limit']}")
    first = Path("build", record.notebook, *parts)
    folder, number = first, 1
    while _holds_another_run(folder, record):
        number += 1
        folder = first.with_name(f"{first.name}-{number}")
    return folder


def _holds_another_run(folder: Path, record: RunRecord) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):  # `Folder` says what is wrong with a damaged record
        theirs = read_record(folder)["parameters"]
        ours = json.loads(json.dumps(record.parameters, default=str))
        return any(theirs[name] != ours[name] for name in ours if name in theirs)
    return False


def files_named(parameters: dict[str, Any]) -> list[Path]:
    """The files and folders that the parameters name."""
    values: list[Any] = []
    for value in parameters.values():
        values += value if isinstance(value, list | tuple) else [value]
    names = [name for value in values if isinstance(value, str | Path) for name in listed(str(value))]
    return [path for path in map(existing, names) if path]
