"""Words in place of our short names, and what the terms mean. data/references/labels.toml holds both."""

import re
import tomllib
from functools import cache
from typing import Any

import pandas as pd

from inasmuch.environment import shipped


@cache
def labels() -> dict[str, Any]:
    return tomllib.loads(shipped("data", "references", "labels.toml").read_text("utf-8"))


def in_words(cells: pd.DataFrame) -> pd.DataFrame:
    """A table of text as a reader sees it. A name or a cell that is not one of ours stays as it is."""
    for group in labels()["cells"]:
        cells = cells.replace(dict.fromkeys(cells.columns.intersection(group["columns"]), group["words"]))
    names = dict(labels()["columns"])
    for column in cells.columns.intersection(list(labels()["beside"])):
        names |= labels()["beside"][column]
    return cells.rename(columns=names)


class Glossary:
    """Explains each term once."""

    def __init__(self) -> None:
        self._left = dict(labels()["terms"])

    def new_in(self, text: str) -> str:
        """What the terms of this text mean, unless they have been explained or the text defines them in bold."""
        found = [term for term in self._left if re.search(rf"\b({term})\b", text, re.IGNORECASE)]
        meanings = {term: self._left.pop(term) for term in found}
        return " ".join(meanings[term] for term in found if not re.search(rf"<strong>({term})", text, re.IGNORECASE))
