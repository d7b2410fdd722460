"""The steps of `make figures` that lie around a notebook run: reach a data set, publish a run, sum up."""

import json
import shutil
import sys
from pathlib import Path

from inasmuch.errors import DownloadError


def fetch(name: str, stamp: str) -> None:
    """Touch `stamp` if the set is here; otherwise leave the reason in `<stamp>.skipped`."""
    from inasmuch import downloads

    skipped = Path(f"{stamp}.skipped")
    skipped.parent.mkdir(parents=True, exist_ok=True)
    try:
        downloads.fetch(name)
    except DownloadError as error:
        skipped.write_text(str(error), "utf-8")
        Path(stamp).unlink(missing_ok=True)
    else:
        skipped.unlink(missing_ok=True)
        Path(stamp).touch()


def publish(run: str, target: str) -> None:
    """Copy a finished run's tables and figures, except those that hold a corpus's text."""
    record = json.loads(Path(run, "provenance.json").read_text("utf-8"))
    record["files"] = {name: kind for name, kind in record["files"].items() if kind == "public"}
    shutil.rmtree(target, ignore_errors=True)
    Path(target).mkdir(parents=True)
    for name in record["files"]:
        shutil.copyfile(Path(run, name), Path(target, name))
    Path(target, "provenance.json").write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")


def summary(stamp: str, folder: str, *needed: str) -> None:
    """Say what was skipped. Only a run that skipped nothing is stamped, so the next one tries those sets again."""
    reasons = [Path(f"{name}.skipped").read_text("utf-8") for name in needed if not Path(name).exists()]
    print(f"\nDone. Each run's report.html, tables and figures are under {folder}/.")
    for reason in reasons:
        print(f"Skipped {reason}")
    if not reasons:
        Path(stamp).touch()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
