"""Run one notebook through papermill, and deliver its results only if it finishes.

Plain papermill exits 0 on a misspelt parameter, passes `false` as a true string, may pick another Python's kernel and
leaves its output behind after a failure. This module closes each of those gaps.
"""

import ast
import difflib
import json
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
import papermill

from inasmuch import _report, errors
from inasmuch._paths import shipped
from inasmuch.errors import InasmuchError, InputError

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def find(name: str) -> Path:
    path, built_in = Path(name).expanduser(), {p.stem: p for p in shipped("notebooks").glob("*.ipynb")}
    if path.suffix == ".ipynb" and path.is_file():
        return path
    if name.removesuffix(".ipynb") in built_in:
        return built_in[name.removesuffix(".ipynb")]
    raise InputError(
        f"There is no notebook {name!r}. Give a study file, a notebook's path or one of: {', '.join(sorted(built_in))}."
    )


def defaults(notebook: Path) -> dict[str, Any]:
    """The literals assigned in the cell tagged `parameters`."""
    try:
        cells = nbformat.read(notebook, 4).cells
        source = "\n".join(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", []))
        assignments = [node for node in ast.parse(source).body if isinstance(node, ast.Assign | ast.AnnAssign)]
        return {
            ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target): ast.literal_eval(
                node.value or "None"
            )
            for node in assignments
        }
    except (ValueError, SyntaxError) as error:
        raise InputError(
            f"{notebook}: its `parameters` cell must hold only lines like `limit = 20` ({error})."
        ) from error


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
        kind = type(known[name])
        try:
            values[name] = _TRUTH[text.lower()] if kind is bool else kind(text) if kind in (int, float) else text
        except (KeyError, ValueError) as error:
            wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
            raise InputError(f"The parameter {name} is {text!r}, but must be {wanted}.") from error
    return values


def run(name: str, given: Mapping[str, str], out: Path) -> Path:
    """Run a notebook, or the notebook for a study file's kind. Returns the report's path."""
    is_folder = (Path(name) / "study.toml").is_file() and (
        os.sep in name or not shipped("notebooks", f"{name}.ipynb").exists()
    )
    if name.endswith(".toml") or is_folder:
        from inasmuch import studies

        kind = type(studies.load(name)).__name__.removesuffix("Study").lower()
        name, given = f"{kind}_study", {"study": name, **given}
    notebook = find(name)
    parameters = typed(notebook, given)
    earlier = _earlier_files(out, notebook.stem)
    out.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=out))
    executed, failed = staging / f"{notebook.stem}.ipynb", out / f"{notebook.stem}.failed.ipynb"
    try:
        try:
            _execute(notebook, executed, parameters | {"out": str(staging)})
        except papermill.PapermillExecutionError as error:
            executed.replace(failed)
            raise _explained(error, failed) from error
        except RuntimeError as error:  # nbclient's DeadKernelError among others
            raise InasmuchError(
                f"{notebook.stem} stopped: {error}. It may have run out of memory. Scores so far are cached."
            ) from error
        _report.write(executed, staging / "report.html")
        _deliver(staging, out, notebook.stem, earlier)
        failed.unlink(missing_ok=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return out / "report.html"


def _execute(notebook: Path, executed: Path, parameters: dict[str, Any]) -> None:
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with _own_kernel() as kernel:
        result = papermill.execute_notebook(
            str(notebook),
            str(executed),
            parameters,
            kernel_name=kernel,
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,  # the scorer's progress bar and our warnings
            extra_arguments=["--log-level=CRITICAL"],  # a busy kernel logs its own orderly shutdown as an error
        )
    result.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    for cell in result.cells:
        cell.source = cell.source.replace(json.dumps(parameters["out"]), json.dumps(str(executed.parents[1])))
    nbformat.write(result, executed)


@contextmanager
def _own_kernel() -> Iterator[str]:
    """A kernel that runs this interpreter, whatever the user has registered as `python3`."""
    before = os.environ.get("JUPYTER_PATH")
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "kernels", "inasmuch-run", "kernel.json")
        spec.parent.mkdir(parents=True)
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec.write_text(json.dumps({"argv": argv, "display_name": "inasmuch", "language": "python"}))
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, before]))
        try:
            yield spec.parent.name
        finally:
            del os.environ["JUPYTER_PATH"]
            os.environ.update({"JUPYTER_PATH": before} if before else {})


def _explained(error: papermill.PapermillExecutionError, failed: Path) -> InasmuchError:
    kind = getattr(errors, error.ename, None)
    if isinstance(kind, type) and issubclass(kind, InasmuchError):
        return kind(error.evalue)
    return InasmuchError(f"The notebook failed with {error.ename}: {error.evalue}\nThe traceback is in {failed}.")


def _earlier_files(out: Path, notebook: str) -> set[str]:
    """The files that an earlier run of this notebook left in `out`, which this run may replace."""
    record = next((path for path in (out / "provenance.json", out / ".replacing.json") if path.is_file()), None)
    if record is None:
        return set()
    try:
        earlier = json.loads(record.read_text("utf-8"))
        name, files = earlier.get("run", earlier["notebook"]), earlier["files"]
    except (ValueError, KeyError, AttributeError) as error:
        raise InputError(f"{record} was not written by inasmuch, or is damaged. Choose another --out.") from error
    if name != notebook:
        raise InputError(f"{out} holds the results of {name}. Give each notebook its own --out folder.")
    return {Path(file).name for file in files} | {"provenance.json"}


def _deliver(staging: Path, out: Path, notebook: str, earlier: set[str]) -> None:
    """Move the results in, `provenance.json` last. A file that is the user's own is never overwritten."""
    marker, replacing = staging / "provenance.json", out / ".replacing.json"
    record: Any = json.loads(marker.read_text("utf-8")) if marker.is_file() else {"format": 1, "notebook": notebook}
    made = sorted(path.name for path in staging.iterdir() if path != marker)
    record |= {"run": notebook, "files": dict.fromkeys(made, "private") | record.get("files", {})}
    if taken := [name for name in made if name not in earlier and (out / name).exists()]:
        raise InputError(
            f"{out / taken[0]} is not from an earlier run, and would be overwritten. Choose another --out."
        )
    marker.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
    # Should the run be killed from here on, the folder does not look finished, and the next run knows what is ours.
    replacing.write_text(json.dumps({"notebook": notebook, "files": [*earlier, *made]}), "utf-8")
    for name in sorted(earlier, key=lambda name: name != "provenance.json"):
        (out / name).unlink(missing_ok=True)
    for name in [*made, "provenance.json"]:
        (staging / name).replace(out / name)
    replacing.unlink()
