"""The parameters that a notebook's file declares, and the values that a run gives them."""

import ast
import difflib
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat

from inasmuch.environment import existing, listed, refuse_login, shipped
from inasmuch.errors import InputError
from inasmuch.results import summary
from inasmuch.results.parameters import like
from inasmuch.studies.files.locating import locate

INJECTED = "injected-parameters"  # the tag of the cell that papermill adds
_FOLDERS = ("model", "models", "mask_model", "encoder", "texts", "suites")  # parameters that may name one


def defaults(notebook: Path, tag: str = "parameters") -> dict[str, Any]:
    """The literals assigned in the cells with this tag."""
    values = {}
    try:
        cells = [cell for cell in nbformat.read(notebook, 4).cells if tag in cell.metadata.get("tags", [])]
        for statement in ast.parse("\n".join(cell.source for cell in cells)).body:
            if isinstance(statement, ast.Assign):
                values[ast.unparse(statement.targets[0])] = ast.literal_eval(statement.value)
            elif isinstance(statement, ast.AnnAssign):
                values[ast.unparse(statement.target)] = ast.literal_eval(statement.value or "None")
    except (ValueError, SyntaxError) as error:
        raise InputError(f"{notebook}: its `{tag}` cell must hold only lines like `limit = 20` ({error}).") from error
    return values


def typed(notebook: Path, given: Mapping[str, str]) -> dict[str, Any]:
    """Give each value the type of the parameter's default."""
    known = defaults(notebook)
    known.pop("out", None)
    values = {}
    for name, text in given.items():
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Is {close[0]!r} meant? " if close else ""
            raise InputError(f"{notebook.stem} has no parameter {name!r}. {hint}It has: {', '.join(known)}.")
        if name == "endpoint":
            refuse_login(text)
        values[name] = like(known[name], name, text)
    return values


def with_flags(
    notebook: Path, given: Mapping[str, str], flags: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The `given` parameters with those that the `flags` set, and the flags that are left as the library's defaults.

    A shipped notebook has a parameter for each flag that it obeys. The user's own need not, so it gets the rest as
    INASMUCH_ variables. There a parameter called `text` or `context` may mean anything, and so no flag sets it.
    """
    known = defaults(notebook)
    is_shipped = shipped("notebooks", notebook.name).exists()
    parameters, rest = dict(given), {}
    for name, value in flags.items():
        parameter = "sentence" if name == "text" and is_shipped and "sentence" in known else name
        if parameter in known and (is_shipped or name not in ("text", "context")):
            if parameters.setdefault(parameter, value) != value:
                raise InputError(f"--{name.replace('_', '-')} and the parameter {parameter} differ. Give one of them.")
        elif not is_shipped and name != "max_context":  # which has no variable
            rest[name] = value
    return parameters, rest


def with_absolute_paths(values: dict[str, Any]) -> dict[str, str]:
    """The parameters that name the user's files, with absolute paths: JupyterLab runs a notebook in its own folder."""
    paths = {}
    for name, value in values.items():
        if not isinstance(value, str) or not value or name == "out":
            continue
        if name == "study":
            study = locate(value)
            if existing(study) and not study.is_relative_to(shipped("data")):
                paths[name] = str(study)
            continue
        parts = listed(value)
        absolute = [_absolute(part, name) for part in parts]
        if absolute != parts:
            paths[name] = absolute[0] if len(absolute) == 1 else shlex.join(absolute)
    return paths


def _absolute(name: str, parameter: str) -> str:
    """A plain word, such as a column's or a public set's name, may also be that of some file or folder."""
    may_be_folder = parameter in _FOLDERS
    is_punctuation = not any(map(str.isalnum, name))
    path = existing(name)
    if path is None or (is_punctuation and not may_be_folder):
        return name
    is_data_file = path.is_file() and (path.suffix or parameter in summary.DATA)
    if not (is_data_file or may_be_folder or os.sep in name):
        return name
    if Path(name).expanduser().exists():
        return str(path)
    sheet = name.rpartition("#")[2]
    return f"{path}#{sheet}"
