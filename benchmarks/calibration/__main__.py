"""Run the calibration, write its table into docs/error-rates.md, and fail if a row does."""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from calibration import Case, choices, designing, designs, experiment, failures, mixed, rates, reading

CASES = [*reading.CASES, *designs.CASES, *mixed.CASES, *choices.CASES, *designing.CASES, *experiment.CASES]
PAGE = Path(__file__).parents[2] / "docs" / "error-rates.md"
HEAD = "| Output | Design | Sets | False positives | Power | Ideal power |\n| --- | --- | --- | --- | --- | --- |\n"


def _run(case: Case, share: float) -> pd.DataFrame:
    started = time.perf_counter()
    table = rates(case, round(case.sets * share))
    print(f"{_rows(table)}  {time.perf_counter() - started:.0f} s", flush=True)
    return table


def _rows(table: pd.DataFrame) -> str:
    columns = table[["output", "design", "sets", "false positives", "power", "ideal"]]
    return "\n".join("| {} | {} | {:,} | {:.1%} | {:.0%} | {:.0%} |".format(*row) for row in columns.to_numpy())


def main() -> None:
    """Only a whole run rewrites the page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="the share of the data sets to draw")
    parser.add_argument("--only", default="", help="run the cases whose simulation or design has these words")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in f"{case.simulate.__name__} {case.design}"]
    with ProcessPoolExecutor() as pool:
        table = pd.concat(pool.map(_run, cases, [options.share] * len(cases)), ignore_index=True)
    if options.share == 1 and not options.only:
        before = PAGE.read_text("utf-8").partition(HEAD)[0]
        PAGE.write_text(f"{before}{HEAD}{_rows(table)}\n", "utf-8")
    print(f"The highest rate of false positives is {table['false positives'].max():.1%}.")
    if len(failed := failures(table)):
        sys.exit(f"These rows fail:\n{_rows(failed)}")


if __name__ == "__main__":
    main()
