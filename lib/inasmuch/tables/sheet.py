"""A user's table on its way to a model. Every loader opens one, and has it read all the texts in one call."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from inasmuch.provenance import Source
from inasmuch.tables import contexts, loading, shown
from inasmuch.tables.columns import key, names, set_aside
from inasmuch.tables.settings import NONE, Reading
from inasmuch.tables.shown import Column


@dataclass
class Sheet:
    """`table` starts as it was typed. `source` notes the settings, and what was changed in the texts."""

    table: pd.DataFrame
    source: Source
    reading: Reading
    language: str = "en"

    @classmethod
    def open(
        cls,
        table: loading.Table,
        *layouts: Sequence[str],
        reading: Reading = Reading(),  # noqa: B008 - it is frozen
        language: str = "en",
        optional: Sequence[str] = (),
        **options: Any,
    ) -> "Sheet":
        """Load a `table` that has one of the `layouts`. The `options` are those of `tables.read`."""
        if reading.context != NONE:
            optional = [*optional, *names(reading.context)]
        typed, source = loading.load(table, layouts, reading, optional, **options)
        return cls(typed, replace(source, settings=reading.given), reading, language)

    def rename(self, theirs: str, ours: str, rivals: Collection[str] = ()) -> None:
        """Give a column our name for it. A column that had that name, or one of the `rivals`, becomes `input_NAME`."""
        if theirs != ours:
            cells = self.table[theirs]
            taken = [column for column in self.table if key(column) in (ours, *rivals)]
            self.table = set_aside(self.table, taken).assign(**{ours: cells})

    def context(self, texts: list[str], used: Collection[str] = (), remedy: str = "") -> list[Column]:
        """The columns that the model reads before those called `texts`. `contexts.find` explains the arguments."""
        found = contexts.find(self.table, self.source.name, self.reading.context, texts, used, remedy)
        return [Column(self.table[name], optional=True) for name in found]

    def read(self, columns: Sequence[Column], markup: str = "") -> list[pd.Series]:
        """The text that people saw, for each of the `columns`. `markup` applies unless the user has given another."""
        texts, changes = shown.read(columns, self.source.name, self.reading.markup or markup, self.language)
        self.source = replace(self.source, changes=dict(Counter(self.source.changes) + changes))
        return texts

    def read_after_context(
        self, columns: Sequence[Column], context: Sequence[Column], separator: str | None = None, markup: str = ""
    ) -> tuple[list[pd.Series], pd.Series]:
        """The text of each of the `columns`, and each row's `context` as one text."""
        texts = self.read([*context, *columns], markup)
        index = context[0].cells.index if context else self.table.index
        return texts[len(context) :], contexts.joined(texts[: len(context)], index, separator)
