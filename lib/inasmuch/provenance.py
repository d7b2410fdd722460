"""Where data came from.

Every loader takes `record`, a function that it calls with the `Source` of what it read. A notebook passes
`results.record`, so the source goes from the reader to the run's record whatever is then done to the table.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd


@dataclass(frozen=True)
class Source:
    """Where data came from. `credit` goes into captions, and `ours` says that its text may be published.

    `settings` are the reading settings that were used, and `changes` counts the cells that had each kind of change.
    """

    name: str
    sha256: str
    credit: str
    ours: bool = False
    settings: dict[str, str] = field(default_factory=dict, compare=False)
    changes: dict[str, int] = field(default_factory=dict, compare=False)

    @property
    def changed(self) -> str:
        """The `changes` in words."""
        return ", ".join(f"{kind} ({count:,})" for kind, count in self.changes.items())

    @classmethod
    def of(cls, name: object, content: str | bytes, credit: str) -> "Source":
        """The source that has this content."""
        data = content.encode() if isinstance(content, str) else content
        return cls(str(name), hashlib.sha256(data).hexdigest(), credit)


Record: TypeAlias = Callable[[Source], object] | None


def recorded(table: pd.DataFrame, source: Source, record: Record) -> pd.DataFrame:
    """The last step of a loader: report the table's source, and return the table."""
    if record:
        record(source)
    return table
