"""The executed notebook that a run leaves in its folder, whether it finished or failed."""

import hashlib
import json
import os
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import nbformat

from inasmuch._run.parameters import INJECTED
from inasmuch.environment import READING, SCORING, settings, variables
from inasmuch.results import outputs
from inasmuch.results.folder import beside


def make_rerunnable(notebook: Any, values: dict[str, Any], given: dict[str, Any], out: Path) -> None:
    """Make the `notebook` read the same files with the same settings, wherever it is opened.

    `values` are all its parameters, and `given` are those to write into papermill's cell. An INASMUCH_ variable is
    written there too if the notebook has an empty parameter for it, and otherwise into a cell of its own.
    """
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    as_parameters: dict[str, Any] = {}
    as_variables = {}
    for name, value in settings(*READING, *SCORING).items():
        if name == "prefix_space" and values.get(name) is False:
            as_parameters[name] = value.lower() in ("1", "true")
        elif values.get(name) == "":
            as_parameters[name] = value
        else:
            as_variables[name] = value
    lines = [f"{name} = {value!r}" for name, value in (as_parameters | given | {"out": str(out)}).items()]

    cells = []
    for cell in notebook.cells:
        _point_to(out, cell)
        cells.append(cell)
        if INJECTED in cell.metadata.get("tags", []):
            cell.source = "\n".join(["# Parameters", *lines])
            if as_variables:
                cells.append(_setting(as_variables))
    notebook.cells = cells


def _setting(flags: dict[str, str]) -> Any:
    lines = [f"os.environ.setdefault({name!r}, {value!r})" for name, value in variables(flags).items()]
    source = "\n".join(["# The flags of the run that saved this notebook", "import os", "", *lines])
    return nbformat.v4.new_code_cell(source + ";")


def _point_to(out: Path, cell: Any) -> None:
    """The last cell named the folder in which the run was staged."""
    for output in cell.get("outputs", []):
        if output.get("data", {}).get("text/html", "").startswith(outputs.WHEREABOUTS):
            links = outputs.whereabouts(out, "", "report.html", output.metadata.get("files", []))
            output["data"] = {"text/html": links, "text/plain": str(out)}


def save_failed(notebook: Any, out: Path, stem: str) -> Path:
    """Save a failed notebook in place of the last one, unless the user has since changed that one's cells."""
    notebook.metadata["inasmuch"] = {"cells": _checksum(notebook)}
    name = f"{stem}.failed.ipynb"
    paths = (out / each for each in chain([name], beside(name)))
    path = next(path for path in paths if not os.path.lexists(path) or _is_untouched(path))
    nbformat.write(notebook, path)
    return path


def remove_failed(out: Path, but: Path) -> None:
    """After a run that finished, remove the failed notebooks that the user has not changed."""
    for failed in out.glob("*.failed*.ipynb"):
        if _is_untouched(failed) and not failed.samefile(but):
            failed.unlink()


def _is_untouched(failed: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, nbformat.ValidationError):
        notebook = nbformat.read(failed, 4)
        return bool(notebook.metadata["inasmuch"]["cells"] == _checksum(notebook))
    return False


def _checksum(notebook: Any) -> str:
    return hashlib.sha256(json.dumps([cell.source for cell in notebook.cells]).encode()).hexdigest()
