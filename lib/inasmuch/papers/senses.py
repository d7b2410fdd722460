"""A marker study of the implicit relations in DiscoGeM, whose senses are the crowd's (Scholman et al. 2022)."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from inasmuch.corpora import discogem
from inasmuch.errors import InputError
from inasmuch.provenance import Record
from inasmuch.studies.files.definition import MarkerStudy
from inasmuch.studies.files.locating import built_in
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

__all__ = ["load"]


def load(
    markers: str | Path = "bundled", limit: int = 0, votes: Table = "", record: Record = None, **reading: str
) -> tuple[MarkerStudy, pd.DataFrame, pd.Series]:
    """Read DiscoGeM as a marker study. Returns the study, its relations, and the corpus's count of each sense.

    `markers` is a table with `sense` and `marker`, or "bundled" for our model-written ones. Each marker opens a new
    sentence. The relations are those whose sense has a marker, with `id`, `genre`, `label`, `lhs` and `rhs`. `limit`
    takes a seeded sample of them, in proportion to the senses.

    `votes` is a table with `id` and `vote`, or the authors' DiscoGeMcorpus_fulldataset.csv or DiscoGeM1.0.wide.csv. It
    adds the column `votes`, which lists a hit for each worker: 1 if they voted for the label. `record` and the
    `reading` settings are as in `tables.read`.

    >>> study, relations, counts = load(limit=8)
    >>> len(study.functions), len(relations), int(counts.sum())
    (8, 8, 6505)
    """
    study = _study(markers, reading)
    if record:
        record(study.source)
    relations = discogem.load(study.functions, limit, record)
    if not isinstance(votes, str) or votes:
        hits = discogem.votes(votes, relations, record, **reading).groupby("id")["hit"].agg(list)
        relations["votes"] = relations["id"].map(hits)
    return study, relations, discogem.counts()


def _study(markers: str | Path, reading: dict[str, str]) -> MarkerStudy:
    """A marker study with no adverbial."""
    is_bundled = markers in ("", "bundled")
    path = built_in("senses/markers.csv") if is_bundled else Path(markers)
    sheet = Sheet.open(path, ["sense", "marker"], reading=Reading() if is_bundled else Reading.of(**reading))
    (shown,) = sheet.read([Column(sheet.table["marker"], opens=False)])
    problems = Problems(sheet.table.assign(marker=shown), sheet.source)
    problems.filled("sense", "marker")
    problems.unique(["marker"])
    forms = problems.report().groupby("sense", sort=False)["marker"].agg(list).to_dict()
    if len(forms) < 2:
        raise InputError(f"{path}: give markers for at least two senses.")
    settings = {"kind": "marker", "name": "senses", "items": path.name, "adverbial": "no marker", "markers": forms}
    study = MarkerStudy.model_validate(settings | {"language": {"joins": "sentence"}})
    study._source = problems.source
    if is_bundled:
        study._source = replace(problems.source, credit="model-written markers", ours=True)
    return study
