"""A marker's uses, from raw text or from `classify`: what became of each, a concordance, a sheet to label."""

import hashlib
import re
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import tables
from inasmuch.classifier.weights import Weights
from inasmuch.environment import listed, shipped
from inasmuch.errors import InputError, some
from inasmuch.provenance import Record, Source, recorded
from inasmuch.studies import mining
from inasmuch.studies.markers.passages import is_mined
from inasmuch.studies.mining import sentences
from inasmuch.studies.mining.sources import TABLES, suffix
from inasmuch.tables import numbers

COUNTED, UNCLASSIFIED = "has a function", "not classified"


def classifier(weights: str | Path = "", marker: str = "", record: Record = None) -> tuple[Weights | None, str]:
    """The `Weights` (by default the shipped ones) and their marker. For another `marker`, there are none: None."""
    path = Path(weights).expanduser() if weights else shipped("data", "studies", "otherwise", "classifier.json")
    loaded, marker = Weights.load(path), " ".join(marker.lower().split())
    if marker and marker != loaded.recipe.adverbial.lower():
        if weights:
            raise InputError(
                f"{weights} is for {loaded.recipe.adverbial!r}, not {marker!r}. Give that marker's weights."
            )
        return None, marker
    if record:
        record(Source(str(path), hashlib.sha256(path.read_bytes()).hexdigest(), ""))
    return loaded, loaded.recipe.adverbial


def load(texts: str | Path, marker: str, text: str = "", record: Record = None, **reading: str) -> pd.DataFrame:
    """Mine `texts`: `bundled`, or files and folders with spaces between. `text` names a table's column of texts.

    One table that `mine` or `classify` wrote, or that has `lhs` and `rhs`, is read as it is. `predicted` is then
    missing where it is empty, and the probabilities are numbers.
    """
    sources: list[Source] = []
    paths = [Path(part).expanduser() for part in listed(str(texts))]
    if str(texts) == "bundled":
        table = mining.occurrences(shipped("data", "studies", "otherwise", "texts"), marker, record=sources.append)
        sources = [Source("bundled", sources[0].sha256, "model-written texts", ours=True)]
    elif text or len(paths) != 1 or paths[0].is_dir() or suffix(paths[0]) not in TABLES:
        table = mining.occurrences(paths, marker, text, sources.append, **reading)
    else:
        table = _table(paths[0], marker, sources.append, reading)
    if table.empty:
        raise InputError(f"{texts}: {marker!r} does not occur here. Check `marker`, or give more text.")
    return recorded(table.reset_index(drop=True), sources[0], record)


def _table(path: Path, marker: str, record: Record, reading: dict[str, Any]) -> pd.DataFrame:
    optional = ["id", "predicted", "connective", "problem"]
    table = tables.read(
        path, ["lhs", "rhs"], ["passage"], ["text"], optional=optional, record=record, texts=[], **reading
    )
    if not {"lhs", "rhs"} <= set(table):
        column = "passage" if "passage" in table else "text"
        if "predicted" not in table:
            return mining.occurrences(path, marker, column, **reading)
        cut = sentences.decide(table[column].tolist(), marker).set_index(table.index)
        table = table.assign(**{name: cut[name] for name in ("lhs", "rhs", "left", "match", "right")})
    found = (
        {" ".join(match.lower().split()) for match in table["match"]} if is_mined(table) and "match" in table else ()
    )
    if found and marker.lower() not in found:
        raise InputError(f"{path} was mined for {min(found)!r}, not {marker!r}. Give that `marker`, or its `weights`.")
    if "predicted" in table:
        table["predicted"] = table["predicted"].mask(table["predicted"] == "")
        table = table.assign(**{name: numbers.plain(table, name, path) for name in _probabilities(table)})
    return table if "id" in table else table.assign(id=[str(number + 1) for number in range(len(table))])


def _probabilities(table: pd.DataFrame) -> list[str]:
    """`classify` writes them right after `predicted`, so a user's own `p_value` is not among them."""
    after = dropwhile(lambda name: name != "predicted", table.columns)
    return [name for name in after if name.startswith("p_")]


def grouped(table: pd.DataFrame, by: str = "") -> tuple[pd.DataFrame, str]:
    """The table with "(none)" in the empty cells of the column `by`, and that column's name as the table has it.

    By default it is the first of `genre`, `folder` and `file` that has from 2 to 20 values, or else `corpus`: "all".
    """
    names = {name.casefold(): name for name in table.columns}
    if not by:
        usual = [names[name] for name in ("genre", "folder", "file") if name in names]
        if not (by := next((name for name in usual if 1 < table[name].nunique() <= 20), "")):
            return table.assign(corpus="all"), "corpus"
    if by.casefold() not in names:
        raise InputError(f"There is no column {by!r} to group by. Use one of {some(table.columns, 40)}.")
    by = names.get(f"input_{by}".casefold(), names[by.casefold()])  # the user's own, if it had one of our names
    return table.assign(**{by: table[by].fillna("").astype(str).str.strip().replace("", "(none)")}), by


def outcomes(table: pd.DataFrame, within: str, repeats: bool = False) -> pd.Series:
    """What became of each row: COUNTED, why it has no function, or UNCLASSIFIED if it may yet get one.

    Unless `repeats`, a row with the same words as an earlier one of its group `within` is not counted again.
    """
    outcome = pd.Series(UNCLASSIFIED, table.index, dtype=object, name="outcome")
    if "predicted" in table:
        outcome[table["predicted"].notna()] = COUNTED
    if "connective" in table:
        outcome[table["connective"].astype(str).str.lower() == "false"] = "joins no clauses"
    for name in (name for name in ("problem", "reason") if name in table):
        stated = table[name].fillna("").ne("") & outcome.ne(COUNTED)
        outcome[stated] = table.loc[stated, name]
    again = concordance(table, "").assign(group=table[within]).duplicated() & (not repeats)
    return outcome.mask(again, "repeats an earlier passage")


def concordance(table: pd.DataFrame, marker: str, width: int = 0) -> pd.DataFrame:
    """`left`, `match` and `right`: the marker in its context, cut to `width` characters a side (0 for all)."""
    if {"left", "match", "right"} <= set(table):
        lines = table[["left", "match", "right"]]
    else:
        lines = pd.DataFrame({"left": table["lhs"], "match": marker, "right": table["rhs"]})
    if not width:
        return lines
    return lines.assign(
        left=[re.sub(r"^\S*", "…", text[-width:]) if len(text) > width else text for text in lines["left"]],
        right=[re.sub(r"\S*$", "…", text[:width], count=1) if len(text) > width else text for text in lines["right"]],
    )


def to_label(table: pd.DataFrame, marker: str, size: int, seed: int = 0) -> pd.DataFrame:
    """A sheet of the `size` passages whose best function has the smallest lead over the next, with `label` empty.

    With no probabilities they are a seeded sample. `as written` is the passage, and `guesses` the two functions. Once
    filled in, the sheet is training data for `otherwise_classifier`.
    """
    if size < 0:
        raise InputError(f"The sheet's size is {size}. Give a number of passages.")
    lines, sides = concordance(table, marker), ["lhs", "rhs"]
    written = [" ".join(line) for line in lines.to_numpy()]
    written = [re.sub(r" (?=[,.;:!?)])", "", line).strip() for line in written]
    sheet = table[["id", *sides]].assign(label="", **{"as written": written})
    if not (names := _probabilities(table)) or table.empty:
        return sheet.drop_duplicates(sides).sample(frac=1, random_state=seed).head(size)
    chances = table[names].to_numpy(float)
    order = np.argsort(-chances, axis=1, kind="stable")[:, :2]
    best = np.take_along_axis(chances, order, axis=1)
    guesses = [" or ".join(names[column][2:] for column in pair) for pair in order]
    sheet = sheet.assign(guesses=guesses, lead=best[:, 0] - best[:, 1]).sort_values("lead", kind="stable")
    return sheet.drop_duplicates(sides).head(size)
