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
from pathlib import Path
from typing import Any

import pandas as pd

import inasmuch
from inasmuch.environment import SETTINGS, shipped
from inasmuch.errors import InasmuchError, InputError
from inasmuch.provenance import Source
from inasmuch.tables import formats
from inasmuch.tables.columns import beside

_NEXT = """
Try:  inasmuch run {study} --out {out}
Or:   jupyter lab {folder}    and open notebooks/tutorial.ipynb

Then put your own items in {items}, and your predictions in study.toml beside it.
Edit the items in a spreadsheet program. JupyterLab opens a CSV read-only: right-click it, and Open With > Editor.
The notebooks read your copies, and show the path of each file that they read. docs/studies.md has the rest."""


def check(arguments: Namespace) -> None:
    from inasmuch import studies
    from inasmuch.studies import factorial, passages, slots

    study, sources = studies.load(arguments.study), list[Source]()
    reader: Any = {"marker": passages, "factorial": factorial, "slot": slots}[study.kind]
    items = reader.load(study, arguments.items, record=sources.append)
    print(f"{sources[0].name}: {items['id'].nunique()} items can be scored.")


def run(arguments: Namespace) -> None:
    from inasmuch._run import runner

    _check_flags(arguments, [runner.resolve(arguments.notebook, {})[0]])
    print(f"Wrote {runner.run(arguments.notebook, dict(arguments.parameters), arguments.out)}")


def sweep(arguments: Namespace) -> None:
    from inasmuch._run import plan
    from inasmuch._run.sweep import sweep

    file, variables = arguments.file, dict(arguments.parameters)
    runs, out = plan.read(file, variables), arguments.out.expanduser()
    _check_flags(arguments, [run.notebook for run in runs])
    outcomes, index = sweep(file.name, runs, out, arguments.jobs, {"file": file.name, **variables})
    print(f"Open {index}")
    if failed := [f"{name}: {error}" for name, error in outcomes.items() if error]:
        raise InasmuchError("\n".join([f"{len(failed)} of {len(runs)} runs failed, and are in no table.", *failed]))


def _check_flags(arguments: Namespace, notebooks: list[Path]) -> None:
    """A shipped notebook has a parameter for each flag that it obeys. In the user's own, the library takes them all."""
    from inasmuch._run import runner

    if all(shipped("notebooks", path.name).exists() for path in notebooks):
        known = {name for path in set(notebooks) for name in runner.defaults(path)}
        known |= {"text"} if "sentence" in known else set()
        if unused := [name.replace("_", "-") for name in SETTINGS if getattr(arguments, name) and name not in known]:
            raise InputError(f"{notebooks[0].stem} has no use for --{unused[0]}. Leave it out.")


def score(arguments: Namespace) -> None:
    from inasmuch._cli.score import score

    _print(score(arguments))


def mine(arguments: Namespace) -> None:
    """The rows wait in a temporary file, so a pipe gets the whole table or none, under a header that fits every row."""
    from inasmuch.studies import mining

    header, counts = dict.fromkeys(mining.COLUMNS), Counter[tuple[str, str]]()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
        for row in mining.rows(arguments.paths, arguments.marker, arguments.text):
            header |= dict.fromkeys(row)
            counts[row["reason"], "" if row["reason"] else row["position"]] += 1
            print(json.dumps({name: formats.guarded(cell) for name, cell in row.items()}), file=waiting)
        waiting.seek(0)
        out = io.TextIOWrapper(sys.stdout.buffer, "utf-8", "backslashreplace", newline="")
        try:
            writer = csv.DictWriter(out, header, lineterminator="\n")
            writer.writerow({name: formats.guarded(name) for name in header})
            writer.writerows(map(json.loads, waiting))
        finally:
            out.detach().flush()
    lines = [
        f"{count:>9,}  " + (f"set aside: {reason}" if reason else f"kept: {position}")
        for (reason, position), count in sorted(counts.items())
    ]
    print(f"{counts.total():>9,}  occurrences of {arguments.marker!r}", *lines, sep="\n", file=sys.stderr)


def classify(arguments: Namespace) -> None:
    from inasmuch.studies import passages

    result = inasmuch.classify(arguments.file, weights=arguments.weights)
    with warnings.catch_warnings(action="ignore"):  # they were given at the first reading
        given = passages.read(arguments.file)
    _print(beside(given, result.loc[:, "predicted":]))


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
    print(f"Wrote {len(missing)} files to {folder}" + (f"; left {kept} existing ones as they are." if kept else "."))
    paths = {"folder": "", "study": "agreement/study.toml", "items": "agreement/items.csv", "out": "results/agreement"}
    print(_NEXT.format_map({name: shlex.quote(str(folder / path)) for name, path in paths.items()}))
