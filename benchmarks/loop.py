"""Time what a user waits for, beside an earlier commit: `python benchmarks/loop.py [--against COMMIT]`.

Each command runs twice: with an empty score cache, then with the cache that this left and an empty build folder.
The models must be downloaded already. The earlier commit's times are kept in `build/bench/`; `--again` retakes them.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = "make figures LIMIT=20"


def timed(command: list[str], tree: Path, cache: Path) -> dict[str, float]:
    environment = os.environ | {"PYTHONPATH": str(tree / "lib"), "INASMUCH_CACHE": str(cache)}
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=tree, env=environment, stdout=log, stderr=log).pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return {"seconds": time.perf_counter() - started, "cpu_seconds": usage.ru_utime + usage.ru_stime}


def measure(tree: Path) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        passages = pd.read_csv(ROOT / "data/studies/otherwise/passages.csv", usecols=["lhs", "rhs"], nrows=20)
        passages.set_axis(["context", "continuation"], axis=1).to_csv(folder / "items.csv", index=False)
        score = [sys.executable, "-m", "inasmuch", "score", str(folder / "items.csv")]
        make = [*SAMPLE.split(), "-o", f"{sys.prefix}/.installed", f"VENV={sys.prefix}"]
        timed(score, tree, folder / "unused")  # brings the packages and the weights into the disk's cache
        for state in ("empty", "full"):
            rows.append({"command": "inasmuch score", "cache": state, **timed(score, tree, folder / "score")})
        for state in ("empty", "full"):
            build = f"BUILD={folder / state}"
            rows.append({"command": SAMPLE, "cache": state, **timed([*make, build], tree, folder / "make")})
    return rows


def earlier(commit: str, again: bool) -> pd.DataFrame:
    commit = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
    kept = ROOT / "build" / "bench" / f"{commit}.json"
    if again or not kept.exists():
        with tempfile.TemporaryDirectory() as tree:
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE)
            subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tree, check=True)
            rows = measure(Path(tree))
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(rows), "utf-8")
    return pd.DataFrame(json.loads(kept.read_text("utf-8")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--against", metavar="COMMIT", default="HEAD", help="by default the last one, without your changes"
    )
    parser.add_argument("--again", action="store_true", help="time the earlier commit again")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(sys.prefix, "lib"), quiet=2, workers=0)  # or the first to import a module would pay
    before = earlier(arguments.against, arguments.again).set_index(["command", "cache"])
    now = pd.DataFrame(measure(ROOT)).set_index(["command", "cache"])
    table = pd.concat({"now": now, arguments.against: before, "ratio": now / before}, axis=1)
    print(table.round(2).to_string(), "\n\nFull cache now, as a share of the empty cache's time:")
    full = now.xs("full", level="cache")
    shares = {"now": now, arguments.against: before}
    print(pd.concat({of: full / t.xs("empty", level="cache") for of, t in shares.items()}, axis=1).round(2).to_string())
