"""Run one notebook through papermill, and deliver its results only if it finishes.

Plain papermill exits 0 on a misspelt parameter, passes `false` as a true string, may pick another Python's kernel and
leaves its output behind after a failure. This module closes each of those gaps.
"""

import logging
import os
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

import nbformat
import papermill

from inasmuch import errors, studies
from inasmuch._run import executed
from inasmuch._run.kernel import Kernel
from inasmuch._run.parameters import INJECTED, defaults, typed, with_absolute_paths
from inasmuch.environment import existing, listed, shipped
from inasmuch.errors import InasmuchError, InputError
from inasmuch.results import outputs, report
from inasmuch.results.folder import RECORD, Folder, read_record
from inasmuch.studies.files.locating import locate

_Result = TypeVar("_Result")


def find(name: str) -> Path:
    path = Path(name).expanduser()
    built_in = {each.stem: each for each in shipped("notebooks").glob("*.ipynb")}
    if path.suffix == ".ipynb" and path.is_file():
        return path
    if name.removesuffix(".ipynb") in built_in:
        return built_in[name.removesuffix(".ipynb")]
    raise InputError(
        f"There is no notebook {name!r}. Give a study file, a notebook's path or one of: {', '.join(sorted(built_in))}."
    )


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
    notebook, given = resolve(name, given)
    out = out.expanduser()
    parameters = defaults(notebook, INJECTED) | typed(notebook, given)  # a saved notebook has its run's values
    values = defaults(notebook) | parameters
    inputs = [existing(part) for value in values.values() if isinstance(value, str) for part in listed(value)]
    folder = Folder(out, notebook.stem, [notebook, *filter(None, inputs)], keeps_dropped=True)
    try:
        failure = _execute(notebook, folder.staging, parameters, kernel)
        staged = folder.staging / notebook.name
        copy = nbformat.read(staged, 4)
        executed.make_rerunnable(copy, values, parameters | with_absolute_paths(values), folder.path)
        if failure:
            raise _explained(failure, executed.save_failed(copy, out, notebook.stem)) from failure
        nbformat.write(copy, staged)
        record = _record(folder.staging, notebook.stem)
        page = report.build(record, folder, outputs.of_notebook(copy), index)
        (folder.staging / "report.html").write_bytes(page)
        names = folder.finish(record | {"run": notebook.stem})
    finally:
        folder.close()
    executed.remove_failed(out, but=notebook)
    return out / names["report.html"]


def _record(staging: Path, notebook: str) -> dict[str, Any]:
    """A notebook of the user's own need not use `Results`, and then writes no record."""
    if (staging / RECORD).is_file():
        return read_record(staging)
    return {"format": 1, "notebook": notebook}


def run_alone(name: str, given: Mapping[str, str], out: Path) -> Path:
    """As `run`, in a kernel of its own that Ctrl-C ends at any moment.

    In the main thread, nbclient would take Ctrl-C for itself, and report a dead kernel.
    """
    kernel = Kernel()
    with ThreadPoolExecutor(1) as pool:
        try:
            return awaited(pool.submit(run, name, given, out, kernel))
        finally:
            kernel.kill()
            pool.shutdown()
            kernel.stop()


def awaited(work: Future[_Result]) -> _Result:
    """The result of `work`. The system may hand Ctrl-C to any thread, and this one sees it only when it wakes."""
    while not work.done():
        wait([work], timeout=0.2)
    return work.result()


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
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # it logs a dead kernel, even after Ctrl-C
    # papermill takes both paths for templates.
    paths = [str(path).replace("{", "{{").replace("}", "}}") for path in (notebook.absolute(), staging / notebook.name)]
    kernel = given or Kernel()
    is_ours = notebook.parent == shipped("notebooks")
    failure = None
    if not is_ours:  # nothing is known of what it depends on, or leaves behind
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
    ended_cleanly = failure is None or failure.ename in ("InputError", "DownloadError")
    if not (given and is_ours and ended_cleanly):
        kernel.stop(now=is_ours)
    return failure


def _explained(error: papermill.PapermillExecutionError, failed: Path) -> InasmuchError:
    kind = getattr(errors, error.ename, None)
    if isinstance(kind, type) and issubclass(kind, InasmuchError):
        return kind(error.evalue)
    return InasmuchError(f"The notebook failed with {error.ename}: {error.evalue}\nThe traceback is in {failed}.")
