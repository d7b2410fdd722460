"""Natural text from public sets, cut at offsets that we ship, with labels that a language model gave it."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.environment import shipped
from inasmuch.provenance import Record, Source, recorded

_SETS = ("discosense-raw", "reddit", "subjqa", "myfixit", "wikivoyage")
_CREDIT = (
    "natural, model-labelled passages from DiscoSense, Reddit, SubjQA, MyFixit and Wikivoyage; those from DiscoSense's "
    "test set have lost their capitals and much punctuation"
)
_SOURCES = {
    "web": "web pages",
    "forum": "forums",
    "review": "reviews",
    "repair-guide": "repair guides",
    "travel-guide": "travel guides",
}
_ONE_PASS = (
    "natural passages from DiscoSense, Reddit, SubjQA, MyFixit, Wikivoyage and DiscoGeM, model-labelled in one pass"
)
_USES = "model-labelled uses in forum posts from the Reddit Top 2.5 Million set and reviews from SubjQA"
_COLUMN = {"reddit": "selftext", "subjqa": "review"}


def load(record: Record = None) -> pd.DataFrame:
    """328 passages with *otherwise*: `id`, `lhs`, `rhs`, `label` and `source` ("DiscoSense", or else the genre).

    Two passes of a language model applied the paper's paraphrase test, and only passages on which they agreed are kept.
    """
    labels = [shipped("data", "studies", "otherwise", f"{name}_labels.csv") for name in ("discosense", "web")]
    web = _web(labels[1], **{name: downloads.fetch(name) for name in _SETS})
    table = pd.concat([discosense().assign(source="DiscoSense"), web], ignore_index=True)
    return recorded(table, _source("natural", ("discosense", *_SETS), labels, _CREDIT), record)


@lru_cache(1)  # it reads large files, and a sweep asks for it in run after run
def _web(labels: Path, **folders: Path) -> pd.DataFrame:
    rows = []
    for place, lhs, rhs in _cut(pd.read_csv(labels, dtype={"record": str}, keep_default_na=False), folders):
        rhs = _mid_sentence(rhs, bool(place["opens_with_name"])) if place["set"] == "discosense-raw" else rhs
        rows.append((place["id"], lhs, rhs, place["label"], _SOURCES[place["genre"]]))
    return pd.DataFrame(sorted(rows), columns=["id", "lhs", "rhs", "label", "source"])


def one_pass(record: Record = None) -> pd.DataFrame:
    """More such passages, labelled in a single pass and so for training only. A medial adverbial is taken out."""
    labels = shipped("data", "studies", "otherwise", "one_pass_labels.csv")
    places = pd.read_csv(labels, dtype={"record": str}, keep_default_na=False)
    folders = {name: downloads.fetch(name) for name in places["set"].unique()}
    rows = [
        (place["id"], place["source"], lhs, re.sub(r"(?i),?\s*\botherwise\b", "", rhs).strip(), place["label"])
        for place, lhs, rhs in _cut(places, folders)
    ]
    table = pd.DataFrame(sorted(rows), columns=["id", "source", "lhs", "rhs", "label"])
    return recorded(table, _source("one-pass", folders, [labels], _ONE_PASS), record)


def discosense(record: Record = None) -> pd.DataFrame:
    """The 90 labelled pairs of DiscoSense's test set (Bhargava and Ng 2022): `id`, `lhs`, `rhs` and `label`.

    It lower-cased its text but for each side's first letter, and dropped apostrophes, hyphens and question marks.
    """
    file = downloads.fetch("discosense") / "data" / "discosense_test.json"
    pairs = {pair["idx"]: pair for pair in json.loads(file.read_text("utf-8"))}
    labels = pd.read_csv(shipped("data", "studies", "otherwise", "discosense_labels.csv"), keep_default_na=False)
    rows = []
    for number, label, name in labels.itertuples(index=False):
        rhs = pairs[number][f"option_{pairs[number]['label']}"].strip()
        rows.append((str(number), pairs[number]["context"].strip(), _mid_sentence(rhs, bool(name)), label))
    table = pd.DataFrame(rows, columns=["id", "lhs", "rhs", "label"])
    return recorded(table, downloads.source("discosense"), record)


def marker_uses(record: Record = None) -> pd.DataFrame:
    """255 uses of four markers: `marker`, `text` (a whole post or review), `offset` and `connective` (the label).

    They are a seeded sample from the half of the texts that the miner's rules were not written on (those with an odd
    CRC-32). One pass of a language model labelled them after the rules were fixed, without seeing the rules' answers.
    """
    labels = shipped("data", "studies", "mining", "connective_labels.csv")
    places, folders = pd.read_csv(labels), {name: downloads.fetch(name) for name in _COLUMN}
    texts = pd.Series("", places.index)
    for _, in_file in places.groupby(["set", "path"]):
        name, path = in_file.iloc[0][["set", "path"]]
        cells = pd.read_csv(folders[name] / path, dtype=str, keep_default_na=False)[_COLUMN[name]]
        texts[in_file.index] = cells[in_file["row"] - 2].str.replace(r"\r*\n|\r", "\n", regex=True).to_numpy()
    table = places[["marker"]].assign(text=texts, offset=places["start"], connective=places["connective"] == 1)
    return recorded(table, _source("marker uses", _COLUMN, [labels], _USES), record)


def _source(name: str, sets: Iterable[str], labels: list[Path], credit: str) -> Source:
    parts = [downloads.source(public).sha256 for public in sets] + [path.read_text("utf-8") for path in labels]
    return Source.of(name, "".join(parts), credit)


def _cut(places: pd.DataFrame, folders: dict[str, Path]) -> Iterator[tuple[dict[Any, Any], str, str]]:
    """Each place, with its two sides."""
    for _, in_file in places.groupby(["set", "path"], sort=False):
        name, path = in_file.iloc[0][["set", "path"]]
        records = _records(folders[name] / path, lines=name == "myfixit")
        for place in in_file.to_dict("records"):
            texts = [_field(records[int(place["record"] or 0)], field) for field in place["field"].split("|")]
            lhs, rhs = texts[0][place["lhs_start"] : place["lhs_end"]], texts[-1][place["rhs_start"] : place["rhs_end"]]
            yield place, " ".join(lhs.split()), " ".join(rhs.split())


def _records(path: Path, lines: bool) -> list[Any]:
    """A CSV's rows, a JSON list or JSON Lines; plain text is one record. Line ends stay, as the offsets count them."""
    if path.suffix == ".csv":
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))
    data = path.read_bytes()
    if path.suffix == ".json":
        return [json.loads(line) for line in data.splitlines()] if lines else json.loads(data)
    return [data.decode()]


def _field(record: Any, path: str) -> str:
    for key in filter(None, path.split(".")):
        record = record[int(key) if isinstance(record, list) else key]
    return str(record)


def _mid_sentence(rhs: str, opens_with_name: bool) -> str:
    """Take back the capital that DiscoSense gave a right side, unless it opens with a name, an acronym or "I"."""
    return rhs if opens_with_name or re.match(r"I\b|.[A-Z]", rhs) else rhs[0].lower() + rhs[1:]
