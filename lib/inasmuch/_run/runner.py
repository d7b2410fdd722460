"""Run one notebook through papermill, and deliver its results only if it finishes.

Plain papermill exits 0 on a misspelt parameter, passes `false` as a true string, may pick another Python's kernel and
leaves its output behind after a failure. This module closes each of those gaps.
"""

import ast
import difflib
import hashlib
import json
import logging
import os
import shlex
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import nbformat
import papermill

from inasmuch import errors, studies
from inasmuch._run.kernel import Kernel
from inasmuch.environment import READING, SCORING, existing, listed, refuse_login, settings, shipped, variables
from inasmuch.errors import InasmuchError, InputError
from inasmuch.results import outputs, report, summary
from inasmuch.results.folder import RECORD, Folder, beside
from inasmuch.results.parameters import like
from inasmuch.studies.files.locating import locate

_FOLDERS = ("model", "models", "mask_model", "encoder", "texts", "suites")  # parameters that may name one
INJECTED = "injected-parameters"


def find(name: str) -> Path:
    path, built_in = Path(name).expanduser(), {p.stem: p for p in shipped("notebooks").glob("*.ipynb")}
    if path.suffix == ".ipynb" and path.is_file():
        return path
    if name.removesuffix(".ipynb") in built_in:
        return built_in[name.removesuffix(".ipynb")]
    raise InputError(
        f"There is no notebook {name!r}. Give a study file, a notebook's path or one of: {', '.join(sorted(built_in))}."
    )


def defaults(notebook: Path, tag: str = "parameters") -> dict[str, Any]:
    """The literals assigned in the cells with this tag."""
    try:
        cells = nbformat.read(notebook, 4).cells
        source = "\n".join(cell.source for cell in cells if tag in cell.metadata.get("tags", []))
        assignments = [node for node in ast.parse(source).body if isinstance(node, ast.Assign | ast.AnnAssign)]
        return {
            ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target): ast.literal_eval(
                node.value or "None"
            )
            for node in assignments
        }
    except (ValueError, SyntaxError) as error:
        raise InputError(f"{notebook}: its `{tag}` cell must hold only lines like `limit = 20` ({error}).") from error


def typed(notebook: Path, given: Mapping[str, str]) -> dict[str, Any]:
    """Give each value the type of the parameter's default."""
    known = defaults(notebook)
    values: dict[str, Any] = {}
    for name, text in given.items():
        if name not in known or name == "out":
            close = difflib.get_close_matches(name, set(known) - {"out"}, 1)
            hint = f"Is {close[0]!r} meant? " if close else ""
            raise InputError(
                f"{notebook.stem} has no parameter {name!r}. {hint}It has: {', '.join(n for n in known if n != 'out')}."
            )
        refuse_login(text if name == "endpoint" else "")
        values[name] = like(known[name], name, text)
    return values


def with_flags(
    notebook: Path, given: Mapping[str, str], flags: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The `given` parameters with those that the `flags` set, and the flags that are left as the library's defaults.

    A shipped notebook has a parameter for each flag that it obeys. The user's own need not, so it gets the rest as
    INASMUCH_ variables. There a parameter called `text` or `context` may mean anything, and so no flag sets it.
    """
    known, is_shipped = defaults(notebook), shipped("notebooks", notebook.name).exists()
    parameters, rest = dict(given), {}
    for name, value in flags.items():
        parameter = "sentence" if name == "text" and is_shipped and "sentence" in known else name
        if parameter in known and (is_shipped or name not in ("text", "context")):
            if parameters.setdefault(parameter, value) != value:
                raise InputError(f"--{name.replace('_', '-')} and the parameter {parameter} differ. Give one of them.")
        elif not is_shipped and name != "max_context":  # which has no variable
            rest[name] = value
    return parameters, rest


def resolve(name: str, given: Mapping[str, str]) -> tuple[Path, Mapping[str, str]]:
    """The notebook and its parameters. A study file stands for the notebook of its kind."""
    if not _is_study(name):
        return find(name), given
    kind = studies.load(name).kind
    return find(f"{kind}_study"), {"study": name, **given}


def run(name: str, given: Mapping[str, str], out: Path, kernel: Kernel | None = None, index: str = "") -> Path:
    """Run a notebook or a study file, and return the path of its report, which links back to any `index`.

    A given `kernel` is left ready for the next run.
    """
    (notebook, given), out = resolve(name, given), out.expanduser()
    parameters = defaults(notebook, INJECTED) | typed(notebook, given)  # a saved notebook has its run's values
    values = defaults(notebook) | parameters
    inputs = [existing(part) for value in values.values() if isinstance(value, str) for part in listed(value)]
    folder = Folder(out, notebook.stem, [notebook, *filter(None, inputs)], keeps_dropped=True)
    try:
        saved, failure = folder.staging / notebook.name, _execute(notebook, folder.staging, parameters, kernel)
        empty = [name for name, value in values.items() if value == "" or (name, value) == ("prefix_space", False)]
        executed = _rerunnable(nbformat.read(saved, 4), parameters | pinned(values), empty, folder.path)
        if failure:
            raise _explained(failure, _keep_failed(executed, out, notebook.stem)) from failure
        nbformat.write(executed, saved)
        written = folder.staging / RECORD
        record = json.loads(written.read_text("utf-8")) if written.is_file() else {"format": 1, "notebook": saved.stem}
        page = report.build(record, folder, outputs.of_notebook(executed), index)
        (folder.staging / "report.html").write_bytes(page)
        names = folder.finish(record | {"run": notebook.stem})
    finally:
        folder.close()
    for failed in out.glob("*.failed*.ipynb"):
        if _untouched(failed) and not failed.samefile(notebook):
            failed.unlink()
    return out / names["report.html"]


def run_alone(name: str, given: Mapping[str, str], out: Path) -> Path:
    """As `run`, in a kernel of its own that Ctrl-C ends at any moment.

    In the main thread, nbclient would take Ctrl-C for itself, and report a dead kernel.
    """
    kernel = Kernel()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(run, name, given, out, kernel).result()
        finally:
            kernel.kill()
            pool.shutdown()
            kernel.stop()


def _is_study(name: str) -> bool:
    if name.lower().endswith((".toml", ".json", ".jsonl")):
        return True
    if name.endswith(".ipynb") or (os.sep not in name and shipped("notebooks", f"{name}.ipynb").exists()):
        return False
    return existing(locate(name)) is not None


def _execute(
    notebook: Path, staging: Path, parameters: dict[str, Any], given: Kernel | None
) -> papermill.PapermillExecutionError | None:
    """Leave the executed notebook in `staging`, and return the error of the cell that failed, if one did."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    # papermill takes both paths for templates.
    paths = [str(path).replace("{", "{{").replace("}", "}}") for path in (notebook.absolute(), staging / notebook.name)]
    kernel, ours, failure = given or Kernel(), notebook.parent == shipped("notebooks"), None
    if not ours:  # nothing is known of what it depends on, or leaves behind
        kernel.stop()
    try:
        kernel.start()
        try:
            papermill.execute_notebook(
                *paths,
                parameters | {"out": str(staging)},
                km=kernel,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=kernel.terminal,  # the scorer's progress bar and our warnings
            )
        except papermill.PapermillExecutionError as error:
            failure = error
        if given:
            kernel.clear()
    except BaseException as error:
        kernel.stop()
        if not isinstance(error, RuntimeError):  # nbclient's DeadKernelError among others
            raise
        raise InasmuchError(
            f"{notebook.stem} stopped: {error}. It may have run out of memory. Scores so far are cached."
        ) from error
    if not (given and ours) or (failure and failure.ename not in ("InputError", "DownloadError")):
        kernel.stop(now=ours)
    return failure


def pinned(values: dict[str, Any]) -> dict[str, str]:
    """The parameters that name the user's files, with absolute paths: JupyterLab runs a notebook in its own folder."""
    paths = {}
    for name, value in values.items():
        parts = listed(value) if isinstance(value, str) and name not in ("out", "study") else []
        whole = [_absolute(part, name) for part in parts]
        if whole != parts:
            paths[name] = whole[0] if len(whole) == 1 else shlex.join(whole)
    if values.get("study") and isinstance(values["study"], str):
        study = locate(values["study"])
        paths |= {"study": str(study)} if existing(study) and not study.is_relative_to(shipped("data")) else {}
    return paths


def _absolute(name: str, parameter: str) -> str:
    """A plain word, such as a column's or a public set's name, may also be that of some file or folder."""
    may_be_folder = parameter in _FOLDERS
    path = existing(name) if any(map(str.isalnum, name)) or may_be_folder else None
    is_file = path and path.is_file() and (path.suffix or parameter in summary.DATA)
    if path is None or not (is_file or may_be_folder or os.sep in name):
        return name
    return str(path) + ("" if Path(name).expanduser().exists() else "#" + name.rpartition("#")[2])


def _rerunnable(executed: Any, parameters: dict[str, Any], known: list[str], out: Path) -> Any:
    """Make the saved notebook read the same files with the same settings, wherever it is opened."""
    executed.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    flags = settings(*READING, *SCORING)
    own = {
        name: value in ("1", "true") if name == "prefix_space" else value
        for name, value in flags.items()
        if name in known
    }
    flags = variables({name: value for name, value in flags.items() if name not in own})
    for number, cell in reversed(list(enumerate(executed.cells))):
        if INJECTED in cell.metadata.get("tags", []):
            lines = [f"{name} = {value!r}" for name, value in (own | parameters | {"out": str(out)}).items()]
            cell.source = "\n".join(["# Parameters", *lines])
            lines = [f"os.environ.setdefault({name!r}, {value!r})" for name, value in flags.items()]
            source = "\n".join(["# The flags of the run that saved this notebook", "import os", "", *lines]) + ";"
            executed.cells[number + 1 : number + 1] = [nbformat.v4.new_code_cell(source)] if flags else []
        for output in cell.get("outputs", []):
            if output.get("data", {}).get("text/html", "").startswith(outputs.WHEREABOUTS):
                links = outputs.whereabouts(out, "", "report.html", output.metadata.get("files", []))
                output["data"] = {"text/html": links, "text/plain": str(out)}
    return executed


def _keep_failed(executed: Any, out: Path, stem: str) -> Path:
    """Save a failed notebook in place of the last one, unless the user has since changed that one's cells."""
    executed.metadata["inasmuch"] = {"cells": _cells_checksum(executed)}
    paths = (out / name for name in chain([f"{stem}.failed.ipynb"], beside(f"{stem}.failed.ipynb")))
    path = next(path for path in paths if not os.path.lexists(path) or _untouched(path))
    nbformat.write(executed, path)
    return path


def _untouched(failed: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, nbformat.ValidationError):
        notebook = nbformat.read(failed, 4)
        return bool(notebook.metadata["inasmuch"]["cells"] == _cells_checksum(notebook))
    return False


def _cells_checksum(notebook: Any) -> str:
    return hashlib.sha256(json.dumps([cell.source for cell in notebook.cells]).encode()).hexdigest()


def _explained(error: papermill.PapermillExecutionError, failed: Path) -> InasmuchError:
    kind = getattr(errors, error.ename, None)
    if isinstance(kind, type) and issubclass(kind, InasmuchError):
        return kind(error.evalue)
    return InasmuchError(f"The notebook failed with {error.ename}: {error.evalue}\nThe traceback is in {failed}.")
