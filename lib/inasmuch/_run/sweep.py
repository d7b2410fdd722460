"""The one sweep driver: do the runs that are not done, and gather them. docs/sweeps.md gives the format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inasmuch._run import gathering, running
from inasmuch._run.plan import Run
from inasmuch.errors import InputError
from inasmuch.results.folder import Folder


def sweep(
    title: str, runs: Sequence[Run], out: Path, jobs: int, others: Sequence[Run] | None, parameters: dict[str, Any]
) -> tuple[running.Outcomes, Path]:
    """How each run ended, and the index. With `others`, those that are done are listed too, and nothing is stacked."""
    if jobs < 1:
        raise InputError(f"--jobs is {jobs}. Give a whole number above 0.")
    folder = Folder(out, "sweep")
    try:
        outcomes = running.run(runs, out, jobs)
        files = gathering.stack(runs, outcomes, out, folder) if others is None else []
        ledger = running.Ledger(out)
        listed = [run for run in others or runs if run in runs or ((out / run.folder).is_dir() and ledger.done(run))]
        folder.put("index.html", gathering.index_page(title, listed, outcomes, out, files))
        return outcomes, out / folder.finish({"format": 1, "notebook": "sweep", "parameters": parameters})["index.html"]
    finally:
        folder.close()
