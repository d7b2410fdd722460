"""Factorial studies: read the sentences, score them, and test the factors region by region.

`inasmuch.contrasts` judges a study's predictions on the same sentences and scores.
"""

from typing import Any

import pandas as pd

from inasmuch.contrasts import CONTEXT
from inasmuch.errors import InputError, some
from inasmuch.provenance import Record, recorded
from inasmuch.studies.factorial import _checks, _readers
from inasmuch.studies.factorial._factors import factor_effects, factor_tests
from inasmuch.studies.factorial._regions import by_region
from inasmuch.studies.factorial._sentences import assemble, sample_frames, with_context  # noqa: F401 - for papers
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.tables import Table

__all__ = ["by_region", "factor_effects", "factor_tests", "load", "score"]


def load(
    study: FactorialStudy,
    items: Table = "bundled",
    limit: int = 0,
    record: Record = None,
    *,
    limit_by: str = "",
    **reading: str,
) -> pd.DataFrame:
    """Read and check the `items` of a factorial `study`: its own, or a table in a shape that docs/studies.md gives.

    Returns a row per item and condition, with `id`, `frame`, `condition`, `text`, `regions` (each region's character
    span) and your other columns. A context is in `unscored_context`. If the table has a row per participant, the column
    `ratings_by_participant` lists each sentence's (participant, rating) pairs.

    `limit` keeps a seeded sample of that many frames, or that many for each value of the column `limit_by`. `record`
    and the `reading` settings are as in `tables.read`.

    >>> load(studies.load("agreement"), limit=1)["id"].nunique()
    1
    """
    given = _readers.read(study, study.items_file(items), reading)
    sentences = assemble(study, given.table, given.cells)
    _checks.check(study, sentences, given.problems)
    if not limit_by:
        sentences = sample_frames(sentences, limit)
    elif limit_by in sentences:
        samples = [sample_frames(rows, limit) for _, rows in sentences.groupby(limit_by, sort=False)]
        sentences = pd.concat(samples, ignore_index=True).rename_axis("item")
    else:
        raise InputError(f"limit_by is {limit_by!r}. Give one of the items' columns: {some(sentences.columns, 20)}.")
    return recorded(sentences, study.credited(given.problems.source), record)


def score(sentences: pd.DataFrame, scorer: Any, separator: str | None = None) -> pd.DataFrame:
    """The token table of the `sentences` under the `scorer`. A context is read first; `separator` is the scorer's.

    >>> tokens = score(load(studies.load("agreement"), limit=1), Scorer("distilbert/distilgpt2"))
    """
    names = "item " + sentences["id"] + ", " + sentences["condition"]
    return scorer.tokens(sentences.get(CONTEXT, ""), sentences["text"], separator=separator, names=names)
