"""`inasmuch sweep`: do the runs that are not done, and gather them. docs/runs.md gives the format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inasmuch._run import gathering, running
from inasmuch._run.plan import Run
from inasmuch.errors import InputError
from inasmuch.results.folder import Folder


def sweep(
    title: str, runs: Sequence[Run], out: Path, jobs: int, parameters: dict[str, Any]
) -> tuple[running.Outcomes, Path]:
    """How each run ended, and the index."""
    if jobs < 1:
        raise InputError(f"--jobs is {jobs}. Give a whole number above 0.")
    folder = Folder(out, "sweep")
    try:
        outcomes = running.run(runs, out, jobs)
        files = gathering.stack(runs, outcomes, out, folder)
        folder.put("index.html", gathering.index_page(title, runs, outcomes, out, files))
        return outcomes, out / folder.finish({"format": 1, "notebook": "sweep", "parameters": parameters})["index.html"]
    finally:
        folder.close()
