"""Time `inasmuch mine` on one large file: `python benchmarks/mining.py [--megabytes 1000] [--marker otherwise]`.

The text is the public forum posts and reviews, repeated until it is long enough, so the marker is as common as it is
there. The miner keeps no cache, so a repeat costs as much as the first time.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from inasmuch.corpora import downloads


def natural_text() -> bytes:
    texts: list[str] = []
    for name, column in {"reddit": "selftext", "subjqa": "review"}.items():
        for path in sorted(downloads.fetch(name).rglob("*.csv")):
            texts += pd.read_csv(path, dtype=str, usecols=[column])[column].dropna().tolist()
    return "\n\n".join(dict.fromkeys(texts)).encode()


def measure(text: bytes, megabytes: int, marker: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        corpus, table = Path(folder, "corpus.txt"), Path(folder, "mined.csv")
        repeats, rest = divmod(megabytes * 10**6, len(text))
        with corpus.open("wb") as file:
            file.writelines([text] * repeats + [text[:rest].rpartition(b" ")[0]])
        started = time.perf_counter()
        with table.open("wb") as out:
            command = [sys.executable, "-m", "inasmuch", "mine", str(corpus), "--marker", marker]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=out).pid, 0)
        if status:
            sys.exit("The miner failed.")
        return {
            "megabytes": megabytes,
            "occurrences": len(pd.read_csv(table, usecols=["id"])),
            "seconds": round(time.perf_counter() - started),
            "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
            "peak_mb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="also run at a tenth of this, to show the growth")
    parser.add_argument("--marker", default="otherwise")
    arguments, text = parser.parse_args(), natural_text()
    sizes = [max(1, arguments.megabytes // 10), arguments.megabytes]
    print(pd.DataFrame([measure(text, size, arguments.marker) for size in sizes]).to_string(index=False))
