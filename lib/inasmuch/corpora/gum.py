"""Uses of a connective in GUM, with the discourse relation that people annotated (eRST; Zeldes et al. 2025)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded

__all__ = ["uses"]
# A connective and the number of its first token. One in two parts, as "if then", has a comma there and is not matched.
_SIGNAL = re.compile(r"[:+]dm-([^-+]+)-(\d+)(?:-\d+)?-[a-z]")


class _Place(NamedTuple):
    """Where a token stands: in a sentence, after another, at an offset."""

    context: str
    passage: str
    start: int


def uses(word: str | None = None, record: Record = None) -> pd.DataFrame:
    """A row for each relation that a connective signals in GUM. Without a `word`, every connective is given.

    The columns are `id`, `word`, `document`, `context` (the previous sentence), `passage` (the word's own sentence, as
    it was written), `start` (its offset there) and `relation`. A use that signals two relations has two rows with one
    id. A connective that is misspelt, or stands in two parts, is not listed. `record` is told the source.

    >>> uses("while")["relation"].value_counts()["context-circumstance"]
    np.int64(47)
    """
    files = sorted((downloads.fetch("gum") / "dep").glob("*.conllu"))
    rows = [row for file in files for row in _uses(file)]
    table = pd.DataFrame(rows, columns=["id", "word", "document", *_Place._fields, "relation"]).drop_duplicates()
    if word is not None:
        table = table[table["word"] == word.strip().lower()]
    return recorded(table.reset_index(drop=True), downloads.source("gum"), record)


def _uses(file: Path) -> Iterator[tuple[str, str, str, str, str, int, str]]:
    """A signal names its token by its number in the document, and may stand on another token's line."""
    text = file.read_text("utf-8")
    places = list(_places(text))
    for relation in ";".join(re.findall(r"Discourse=([^|\n]*)", text)).split(";"):
        name = re.sub(r"_[mr]$", "", relation.partition(":")[0])
        for word, number in _SIGNAL.findall(relation):
            place = places[int(number) - 1]
            if re.compile(rf"\b{re.escape(word)}\b", re.IGNORECASE).match(place.passage, place.start):
                yield f"{file.stem}:{number}", word.lower(), file.stem, *place, name


def _places(text: str) -> Iterator[_Place]:
    """The place of each token of a document, in order."""
    previous, sentence, end = "", "", 0
    for line in text.splitlines():
        if line.startswith("# text = "):
            previous, sentence, end = sentence, line.removeprefix("# text = "), 0
        elif token := re.match(r"\d+\t([^\t]*)", line):
            start = sentence.find(token[1], end)
            end = max(end, start + len(token[1]))
            yield _Place(previous, sentence, start)
