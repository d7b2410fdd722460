"""Uses of a connective in GUM, with the discourse relation that people annotated (eRST; Zeldes et al. 2025)."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded


def uses(word: str, record: Record = None) -> pd.DataFrame:
    """A row for each relation that the `word` signals: `id`, `document`, `passage`, `start` and `relation`.

    The passage is the word's sentence as it was written. A word that signals two relations has two rows with one id.
    """
    rows = [row for file in sorted((downloads.fetch("gum") / "dep").glob("*.conllu")) for row in _uses(file, word)]
    table = pd.DataFrame(rows, columns=["id", "document", "passage", "start", "relation"]).drop_duplicates()
    return recorded(table.reset_index(drop=True), downloads.source("gum"), record)


def _uses(file: Path, word: str) -> Iterator[tuple[str, str, str, int, str]]:
    """A signal names its token by its number in the document, and may stand on another token's line."""
    text, places = file.read_text("utf-8"), list[tuple[str, int]]()
    sentence, end = "", 0
    for line in text.splitlines():
        if line.startswith("# text = "):
            sentence, end = line.removeprefix("# text = "), 0
        elif token := re.match(r"\d+\t([^\t]*)", line):
            places.append((sentence, start := sentence.find(token[1], end)))
            end = max(end, start + len(token[1]))
    for relation in ";".join(re.findall(r"Discourse=([^|\n]*)", text)).split(";"):
        for number in re.findall(rf"[:+]dm-{re.escape(word)}-(\d+)-[a-z]", relation):
            name = re.sub(r"_[mr]$", "", relation.partition(":")[0])
            yield f"{file.stem}:{number}", file.stem, *places[int(number) - 1], name
