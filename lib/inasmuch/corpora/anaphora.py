"""The files released by Zhu, Zhou, Charlow and Frank (2025): stimuli, six models' scores and GPT-4o's answers."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.errors import InputError
from inasmuch.provenance import Record, recorded
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.unigram import TokenCounts

SYSTEMS = ("babbage", "davinci", "Llama3-2-1B", "Llama3-2-3B", "Llama3-1-8B", "Llama3-1-8B-Instruct")
_FILES = ("exp1a", "exp1b", "exp2", "exp3")
_CSV = Reading(quotes="csv")


def sentences(record: Record = None) -> pd.DataFrame:
    """The corrected sentences: `id`, `frame`, `gender`, `experiment`, `condition`, `text` and `in_figures`."""
    folder = downloads.fetch("anaphora-stimuli") / "dataset"
    table = _sentences({name: folder / f"{name}_metadata.jsonl" for name in _FILES})
    return recorded(table, downloads.source("anaphora-stimuli"), record)


def scored_sentences(record: Record = None) -> Iterator[tuple[str, pd.DataFrame, TokenCounts]]:
    """For each model: its name, the sentences as it saw them with `tokens` and `logprobs`, and its unigrams."""
    folder = downloads.fetch("anaphora-scores")
    unigrams = {
        family: TokenCounts(*sorted((folder / "utils" / "freq_dics").glob(f"{family}_*.json")))
        for family in ("GPT3", "Llama3")
    }
    for system in SYSTEMS:
        files = {
            name: folder / "results" / "raw" / f"{name}_{system}{'_name' if name == 'exp1b' else ''}.csv"
            for name in _FILES
        }
        table = recorded(_sentences(files), downloads.source("anaphora-scores"), record)
        yield system, table, unigrams["Llama3" if system.startswith("Llama") else "GPT3"]


def replies() -> pd.DataFrame:
    """GPT-4o's answers: `frame`, `gender`, `sentence_1`, `sentence_2` and `choice`."""
    folder = downloads.fetch("anaphora-scores") / "results" / "accuracy"
    files = [Sheet.open(folder / f"{name}_gpt-4o.csv", ["sent1", "sent2"], reading=_CSV).table for name in _FILES]
    given = pd.concat(files).rename(columns={"sent1": "sentence_1", "sent2": "sentence_2"})
    return given[["frame", "gender", "sentence_1", "sentence_2"]].assign(choice=given["raw_response"].astype(float))


def token_table(sentences: pd.DataFrame) -> pd.DataFrame:
    """The token table of scored sentences. The authors used no BOS, so each first token has no score."""
    rows = []
    for item, name, text, tokens, logprobs in sentences[["id", "text", "tokens", "logprobs"]].itertuples():
        pieces = tokens.replace("Ġ", " ").split("|")
        values = [np.nan, *json.loads(logprobs)]
        if "".join(pieces) != text or len(pieces) != len(values):
            raise InputError(f"Item {name}: the released tokens do not match the sentence. Download the files again.")
        start = 0
        for piece, value in zip(pieces, values, strict=True):
            rows.append((item, piece, start, start + len(piece), -value))
            start += len(piece)
    return pd.DataFrame(rows, columns=["item", "token", "start", "end", "surprisal"])


def _sentences(files: dict[str, Path]) -> pd.DataFrame:
    parts = []
    for name, file in files.items():
        table = Sheet.open(file, ["sent", "sentence_type"], reading=_CSV).table.rename(columns={"sent": "text"})
        keys = [column for column in ("frame", "pred", "subj", "subject", "gender", "cont") if column in table]
        table = table.assign(
            id=table[keys[0]].str.cat(table[keys[1:]], sep="-"), experiment=name, condition=table["sentence_type"]
        )
        table["in_figures"] = table["gender"] != "p"  # experiment 1's plural items
        if "scope" in table:
            table["condition"] += "_" + table["scope"]
        if name == "exp1b":
            table["experiment"] = "exp1b_" + table["cont"].mask(table["sentence_type"] == "every", "every")
            table["in_figures"] = (table["subj"] == "name") & (table["sentence_type"] != "every")
        kept = ["id", "frame", "gender", "experiment", "condition", "text", "in_figures", "tokens", "logprobs"]
        parts.append(table[[column for column in kept if column in table]])
    return pd.concat(parts)
