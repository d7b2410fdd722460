"""The standard test suites. `studies.load` reads each of their files as a factorial study."""

from pathlib import Path

from inasmuch.corpora import downloads
from inasmuch.errors import InputError
from inasmuch.provenance import Record

__all__ = ["download"]
_FILES = {
    "blimp": ["BLiMP.zip", "raw_results/summary/human_validation_summary.csv"],
    "syntaxgym": ["test_suites/json/*.json"],
}


def download(name: str, record: Record = None) -> list[Path]:
    """The published files of the collection with this `name`, downloaded and checked if need be.

    "syntaxgym" gives its 34 suites. "blimp" gives a zip of its 67 paradigms, and then a table of how often people
    agreed with each paradigm's labels. Pass `results.record` as `record` to credit the authors.

    >>> [path.name for path in download("blimp")]
    ['BLiMP.zip', 'human_validation_summary.csv']
    """
    if name not in _FILES:
        raise InputError(f"There is no collection of suites called {name!r}. Use {' or '.join(_FILES)}.")
    folder = downloads.fetch(name)
    if record:
        record(downloads.source(name))
    return [path for pattern in _FILES[name] for path in sorted(folder.glob(pattern))]
