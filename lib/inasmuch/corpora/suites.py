"""The standard test suites, which `studies.load` reads as factorial studies."""

from pathlib import Path

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.errors import InputError
from inasmuch.provenance import Record, recorded


def blimp() -> Path:
    """BLiMP.zip, downloaded if need be. `studies.load` reads it as one study with a prediction per paradigm."""
    return downloads.fetch("blimp") / "BLiMP.zip"


def blimp_agreement(record: Record = None) -> pd.DataFrame:
    """A row per `paradigm`, with `people`: the share of about 100 judgments, on 5 of its pairs, that match the label.

    It includes two paradigms that the authors then left out of BLiMP.
    """
    table = pd.read_csv(downloads.fetch("blimp") / "raw_results" / "summary" / "human_validation_summary.csv")
    table = table.rename(columns={"Condition": "paradigm", "total_mean": "people"})[["paradigm", "people"]]
    return recorded(table, downloads.source("blimp"), record)


def syntaxgym(folder: str | Path = "", record: Record = None) -> list[Path]:
    """The published suites, downloaded if need be, or the .json files in `folder`."""
    if folder:
        if not (found := sorted(Path(folder).expanduser().glob("*.json"))):
            raise InputError(f"{folder}: no .json file is in it. Give a folder of SyntaxGym suites.")
        return found
    found = sorted((downloads.fetch("syntaxgym") / "test_suites" / "json").glob("*.json"))
    if record:
        record(downloads.source("syntaxgym"))
    return found
