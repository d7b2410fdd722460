"""Where a factorial study's items come from: a suite, a public set's reader, or a user's sheet."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from inasmuch.corpora import downloads, implicit_causality, lieder
from inasmuch.errors import InputError
from inasmuch.provenance import Record, Source
from inasmuch.studies.factorial import _layouts
from inasmuch.studies.factorial._layouts import Items
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.settings import Reading, refuse
from inasmuch.tables.sheet import Sheet

# The public sets that a study file can name as its `items`. A reader returns a row per item and condition, with `id`,
# `condition` and a column for each region, and reports its source to the function that it is given.
READERS: dict[str, Callable[[Record], pd.DataFrame]] = {
    "implicit-causality": implicit_causality.items,
    "lieder": lieder.items,
}


def read(study: FactorialStudy, items: Table, settings: dict[str, str]) -> Items:
    """`settings` are the reading settings. One that has no use for these items is refused."""
    is_own = items is study.items
    if is_own and study._suite:
        table, source = study._suite
        refuse(source.name, **{name: value for name, value in settings.items() if name != "markup"})
        markup = "literal" if downloads.is_published(source) else Reading.of(**settings).markup
        return _by_region(study, table, source, markup)
    if is_own and study.items_name in READERS and not study.items.exists():
        refuse(f"The public set {study.items_name!r}", **settings)
        sources: list[Source] = []
        table = READERS[study.items_name](sources.append)
        return _by_region(study, table, sources[0], "literal")
    return _layouts.read(study, items, Reading.of(**settings))


def _by_region(study: FactorialStudy, table: pd.DataFrame, source: Source, markup: str) -> Items:
    """Items that already have a row for each condition and a column for each region."""
    if missing := set(study.columns) - set(table):
        raise InputError(f"{study.path}: `columns` has {missing.pop()!r}, which {source.name} lacks. Remove it.")
    sheet = Sheet(table, source, Reading(markup=markup), study.language.code)
    regions = sheet.read(_layouts.as_regions(study, [table[name] for name in study.columns]))
    table = table.copy()
    for cells in regions:  # `assign` cannot take a region called "self"
        table[cells.name] = cells.array
    problems = Problems(table[["id"]], replace(sheet.source, settings={"markup": markup}), english=False)
    problems.filled("id")
    problems.error(table.index[table[study.columns].eq("").all(axis=1)], "the sentence is empty. Fill it in.")
    return Items(table, table[study.columns].to_numpy().tolist(), problems)
