"""Where data came from.

Every loader takes `record`, a function that it calls with the `Source` of what it read. A notebook passes
`results.record`, so the source goes from the reader to the run's record whatever is then done to the table.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd


@dataclass(frozen=True)
class Source:
    """Where data came from. `credit` goes into captions; `ours` says that its text may be published."""

    name: str
    sha256: str
    credit: str
    ours: bool = False

    @classmethod
    def of(cls, name: object, content: str | bytes, credit: str) -> "Source":
        """The source that has this content."""
        return cls(
            str(name), hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest(), credit
        )


Record: TypeAlias = Callable[[Source], object] | None


def delivered(table: pd.DataFrame, source: Source, record: Record) -> pd.DataFrame:
    """The last step of a loader: report the table's source, and return the table."""
    if record:
        record(source)
    return table
