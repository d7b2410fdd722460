"""What each subcommand does. Anything slow to import is imported by the one that needs it."""

import csv
import io
import json
import os
import shlex
import shutil
import sys
import tempfile
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

import inasmuch
from inasmuch.environment import READING, SETTINGS, applied, shipped
from inasmuch.errors import InasmuchError, InputError
from inasmuch.prose import Language
from inasmuch.tables import formats
from inasmuch.tables.columns import as_read, beside
from inasmuch.tables.settings import Reading

_NEXT = """
Try:  inasmuch run {study} --out {out}
Or:   jupyter lab {folder}    and open notebooks/tutorial.ipynb

Then put your own items in {items}, and your predictions in study.toml beside it.
Edit the items in a spreadsheet program. JupyterLab opens a CSV read-only: right-click it, and Open With > Editor.
The notebooks read your copies, and show the path of each file that they read. docs/studies.md has the rest."""


def check(arguments: Namespace) -> None:
    from inasmuch._cli.check import check

    check(arguments)


def run(arguments: Namespace) -> None:
    from inasmuch._run import runner
    from inasmuch._run.parameters import with_flags

    flags = _flags(arguments)
    notebook, _ = runner.resolve(arguments.notebook, {})
    _check_flags(flags, [notebook])
    parameters, defaults = with_flags(notebook, dict(arguments.parameters), flags)
    with applied(defaults):
        print(f"Wrote {runner.run_alone(arguments.notebook, parameters, arguments.out)}")


def sweep(arguments: Namespace) -> None:
    from inasmuch._run import plan
    from inasmuch._run.parameters import with_flags
    from inasmuch._run.sweep import sweep

    file, variables, flags = arguments.file, dict(arguments.parameters), _flags(arguments)
    planned = plan.read(file, variables)
    _check_flags(flags, [run.notebook for run in planned])
    runs = []
    defaults: dict[str, str] = {}
    for run in planned:
        parameters, own = with_flags(run.notebook, run.parameters, flags)
        runs.append(replace(run, parameters=parameters))
        defaults |= own
    with applied(defaults):
        recorded = {"file": file.name, **variables}
        outcomes, index = sweep(file.name, runs, arguments.out.expanduser(), arguments.jobs, recorded)
    print(f"Open {index}")
    if failed := [f"{name}: {error}" for name, error in outcomes.items() if error]:
        raise InasmuchError("\n".join([f"{len(failed)} of {len(runs)} runs failed, and are in no table.", *failed]))


def _flags(arguments: Namespace, names: Sequence[str] = (*SETTINGS, "max_context")) -> dict[str, str]:
    """Those of these settings that were given as flags."""
    given = {name: getattr(arguments, name, None) for name in names}
    return {name: "true" if value is True else value for name, value in given.items() if value}


def _check_flags(flags: dict[str, str], notebooks: list[Path]) -> None:
    """Refuse a flag that none of the notebooks takes."""
    from inasmuch._run.parameters import with_flags

    for name, value in flags.items():
        uses = [with_flags(path, {}, {name: value}) for path in set(notebooks)]
        if not any(as_parameter or as_variable for as_parameter, as_variable in uses):
            raise InputError(f"{notebooks[0].stem} has no use for --{name.replace('_', '-')}. Leave it out.")


def score(arguments: Namespace) -> None:
    from inasmuch._cli.score import score

    _print(score(arguments))


def mine(arguments: Namespace) -> None:
    """The rows wait in a temporary file, so a pipe gets the whole table or none, under a header that fits every row."""
    from inasmuch.studies import mining

    header, counts = dict.fromkeys(mining.COLUMNS), Counter[str]()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
        for row in mining.rows(arguments.paths, arguments.marker, Reading.of(**_flags(arguments, READING))):
            header |= dict.fromkeys(row)
            counts[f"set aside: {row['reason']}" if row["reason"] else f"kept: {row['position']}"] += 1
            print(json.dumps({name: formats.guarded(cell) for name, cell in row.items()}), file=waiting)
        waiting.seek(0)
        out = io.TextIOWrapper(sys.stdout.buffer, "utf-8", "backslashreplace", newline="")
        try:
            writer = csv.DictWriter(out, header, lineterminator="\n")
            writer.writerow({name: formats.guarded(name) for name in header})
            writer.writerows(map(json.loads, waiting))
        finally:
            out.detach().flush()
    lines = [f"{count:>9,}  {outcome}" for outcome, count in sorted(counts.items())]
    print(f"{counts.total():>9,}  occurrences of {arguments.marker!r}", *lines, sep="\n", file=sys.stderr)


def classify(arguments: Namespace) -> None:
    from inasmuch.studies.markers import passages

    reading = _flags(arguments, READING)
    result = inasmuch.classify(arguments.file, arguments.weights, arguments.device or "", **reading)
    with warnings.catch_warnings(action="ignore"):  # they were given at the first reading
        typed = passages.opened(arguments.file, Reading.of(**reading), Language()).table
    texts = typed.columns.intersection(["lhs", "rhs", "passage"])
    _print(beside(as_read(typed, *(result[name] for name in texts)), result.loc[:, "predicted":]))


def _print(table: pd.DataFrame) -> None:
    """As UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(formats.to_csv(table, "%.6f"))
    sys.stdout.flush()


def init(arguments: Namespace) -> None:
    """Copy what is missing. A file that is there stays as it is."""
    folder = arguments.folder.expanduser()
    copies = {folder / "notebooks" / path.name: path for path in shipped("notebooks").glob("*.ipynb")}
    copies |= {folder / "docs" / path.name: path for path in shipped("docs").glob("*.md")}
    for root, target in ((shipped("data", "examples"), folder), (shipped("data", "studies"), folder / "built-in")):
        copies |= {target / path.relative_to(root): path for path in root.rglob("*") if path.is_file()}
    missing = {target: path for target, path in copies.items() if not os.path.lexists(target)}
    for target, path in missing.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    kept = len(copies) - len(missing)
    ending = f"; left {kept} existing ones as they are." if kept else "."
    print(f"Wrote {len(missing)} files to {folder}{ending}")
    paths = {"folder": "", "study": "agreement/study.toml", "items": "agreement/items.csv", "out": "results/agreement"}
    print(_NEXT.format_map({name: shlex.quote(str(folder / path)) for name, path in paths.items()}))
