"""The uses of a marker in a corpus, and the classifier that gives them their functions."""

import hashlib
from itertools import dropwhile
from pathlib import Path
from typing import Any

import pandas as pd

from inasmuch import tables
from inasmuch.classifier.weights import Weights
from inasmuch.corpora import natural
from inasmuch.environment import listed, shipped
from inasmuch.errors import InputError
from inasmuch.provenance import Record, Source, recorded
from inasmuch.studies import mining
from inasmuch.studies.markers.passages import is_mined
from inasmuch.studies.mining import sentences
from inasmuch.studies.mining.sources import TABLES, suffix
from inasmuch.tables import numbers

__all__ = ["classifier", "load"]


def classifier(weights: str | Path = "", marker: str = "", record: Record = None) -> Weights | None:
    """The classifier in the file `weights`, or by default the shipped one for *otherwise*, to give to `classify`.

    It has its `adverbial`, the names of its `functions`, its held-out `confusion` counts for `prevalence.shares`, and
    the `models` that it needs. If a `marker` is named, the weights must be for it; the result is None if no `weights`
    are given and none ship for that marker. Pass `results.record` as `record` to credit the file.

    >>> classifier().adverbial, classifier(marker="instead")
    ('otherwise', None)
    """
    path = Path(weights).expanduser() if weights else shipped("data", "studies", "otherwise", "classifier.json")
    loaded = Weights.load(path)
    if marker and _plain(marker) != _plain(loaded.adverbial):
        if weights:
            raise InputError(f"{weights} is for {loaded.adverbial!r}, not {marker!r}. Give that marker's weights.")
        return None
    if record:
        record(Source(str(path), hashlib.sha256(path.read_bytes()).hexdigest(), ""))
    return loaded


def load(texts: str | Path, marker: str, text: str = "", record: Record = None, **reading: str) -> pd.DataFrame:
    """A row for each use of the `marker` in `texts`, with its `id` and its two sides, `lhs` and `rhs`.

    `texts` names files and folders, with spaces between, which are mined as by `mining.occurrences`. `text` names a
    table's column of texts. A single table that `inasmuch mine` or `inasmuch classify` wrote, or that has `lhs` and
    `rhs`, is read as it is. `record` and the `reading` settings are those of `tables.read`.

    Two sets have names. "bundled" is a few model-written texts. "mining-sample" is a sample of posts and reviews, in
    which `label` says whether a language model took the use for a connective.

    >>> load("bundled", "otherwise").columns[7:10].tolist()
    ['position', 'lhs', 'rhs']
    """
    sources: list[Source] = []
    paths = [Path(part).expanduser() for part in listed(str(texts))]
    if texts == "mining-sample":
        table = _sample(marker, sources.append)
    elif str(texts) == "bundled":
        table = mining.occurrences(shipped("data", "studies", "otherwise", "texts"), marker, record=sources.append)
        sources = [Source("bundled", sources[0].sha256, "model-written texts", ours=True)]
    elif text or len(paths) != 1 or paths[0].is_dir() or suffix(paths[0]) not in TABLES:
        table = mining.occurrences(paths, marker, text, sources.append, **reading)
    else:
        table = _table(paths[0], marker, sources.append, reading)
    if table.empty:
        raise InputError(f"{texts}: {marker!r} does not occur here. Check `marker`, or give more text.")
    return recorded(table.reset_index(drop=True), sources[0], record)


def _sample(marker: str, record: Record) -> pd.DataFrame:
    """The labelled uses, each with what the miner makes of it. One that the miner misses has no `position`."""
    labelled = natural.marker_uses(record)
    labelled = labelled[labelled["marker"] == _plain(marker)].reset_index(drop=True)
    if labelled.empty:
        return labelled
    mined = sentences.decide(labelled["text"].tolist(), marker, labelled["offset"].tolist())
    return mined[sentences.COLUMNS].assign(id=(labelled.index + 1).astype(str), label=labelled["connective"])


def _table(path: Path, marker: str, record: Record, reading: dict[str, Any]) -> pd.DataFrame:
    """A table of uses as it stands, or the uses in a table of texts."""
    layouts, optional = (["lhs", "rhs"], ["passage"], ["text"]), ["id", "predicted", "connective", "problem"]
    table = tables.read(path, *layouts, optional=optional, record=record, texts=[], **reading)
    if not {"lhs", "rhs"} <= set(table):
        column = "passage" if "passage" in table else "text"
        if "predicted" not in table:
            return mining.occurrences(path, marker, column, **reading)
        cut = sentences.decide(table[column].tolist(), marker).set_index(table.index)
        table = table.assign(**{name: cut[name] for name in ("lhs", "rhs", "left", "match", "right")})
    if is_mined(table) and "match" in table:
        found = set(map(_plain, table["match"]))
        if found and _plain(marker) not in found:
            raise InputError(
                f"{path} was mined for {min(found)!r}, not {marker!r}. Give that `marker`, or its `weights`."
            )
    if "predicted" in table:
        table["predicted"] = table["predicted"].mask(table["predicted"] == "")
        table = table.assign(**{name: numbers.plain(table, name, path) for name in _probabilities(table)})
    if "id" not in table:
        table["id"] = [str(number + 1) for number in range(len(table))]
    return table


def _probabilities(table: pd.DataFrame) -> list[str]:
    """`classify` writes them right after `predicted`, so a user's own `p_value` is not among them."""
    after = dropwhile(lambda name: name != "predicted", table.columns)
    return [name for name in after if name.startswith("p_")]


def _plain(marker: str) -> str:
    return " ".join(marker.lower().split())
