"""The files released with the anaphora study: stimuli, six models' token scores and GPT-4o's answers."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from inasmuch import downloads, tables
from inasmuch.errors import InputError
from inasmuch.studies import factorial
from inasmuch.studies.definition import FactorialStudy
from inasmuch.unigram import TokenCounts

SYSTEMS = ("babbage", "davinci", "Llama3-2-1B", "Llama3-2-3B", "Llama3-1-8B", "Llama3-1-8B-Instruct")
_FILES = ("exp1a", "exp1b", "exp2", "exp3")


def stimuli(study: FactorialStudy, limit: int = 0) -> pd.DataFrame:
    """All the corrected sentences of `dataset/`. `in_figures` marks the items behind the published bars."""
    folder = downloads.fetch("anaphora-stimuli") / "dataset"
    sentences = _sentences(study, {name: folder / f"{name}_metadata.jsonl" for name in _FILES}, limit)
    sentences.attrs["source"] = downloads.source("anaphora-stimuli")
    return sentences


def scores(study: FactorialStudy, limit: int = 0) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame, TokenCounts]]:
    """For each of the authors' models: its name, the sentences as it saw them, their token table and its unigrams."""
    folder = downloads.fetch("anaphora-scores")
    unigrams = {
        family: TokenCounts(*sorted((folder / "utils" / "freq_dics").glob(f"{family}_*.json")))
        for family in ("GPT3", "Llama3")
    }
    for system in SYSTEMS:
        files = {
            name: folder / "results" / "raw" / f"{name}_{system}{'_name' * (name == 'exp1b')}.csv" for name in _FILES
        }
        sentences = _sentences(study, files, limit)
        unigram = unigrams["Llama3" if system.startswith("Llama") else "GPT3"]
        yield system, sentences.drop(columns=["tokens", "logprobs"]), _token_table(sentences), unigram


def answers(study: FactorialStudy, limit: int = 0) -> pd.DataFrame:
    """GPT-4o's trials for the study's predictions, as `forced_choice.summary` takes them.

    The release also has answers on two comparisons that are in no figure; those are not returned.
    """
    folder, sentences = downloads.fetch("anaphora-scores") / "results" / "accuracy", stimuli(study, limit)
    files = [tables.read(folder / f"{name}_gpt-4o.csv", ["sent1", "sent2"]) for name in _FILES]
    given = pd.concat(files).rename(columns={"sent1": "sentence_1", "sent2": "sentence_2"})
    given = given[["frame", "gender", "sentence_1", "sentence_2"]].assign(choice=given["raw_response"].astype(float))
    parts = []
    for prediction in study.predictions:
        rows = prediction.rows(sentences[sentences["in_figures"]], prediction.pair)
        pairs = rows.pivot(index=["id", "frame", "gender"], columns="condition", values="text").reset_index()
        for good_first, (first, second) in ((True, prediction.pair), (False, prediction.pair[::-1])):
            known = pairs.rename(columns={first: "sentence_1", second: "sentence_2"})
            found = given.merge(known.drop_duplicates(["frame", "gender", "sentence_1", "sentence_2"]))
            parts.append(found.assign(figure=prediction.figure, comparison=prediction.name, good_first=good_first))
    return pd.concat(parts, ignore_index=True)


def _sentences(study: FactorialStudy, files: dict[str, Path], limit: int) -> pd.DataFrame:
    parts = []
    for name, file in files.items():
        table = tables.read(file, ["sent", "sentence_type"]).rename(columns={"sent": "text"})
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
    return factorial.first_frames(factorial.assemble(study, pd.concat(parts)), limit)


def _token_table(sentences: pd.DataFrame) -> pd.DataFrame:
    """The authors used no BOS, so each sentence's first token has no score."""
    rows = []
    for item, name, text, tokens, logprobs in sentences[["id", "text", "tokens", "logprobs"]].itertuples():
        pieces, values, end = tokens.replace("Ġ", " ").split("|"), [np.nan, *json.loads(logprobs)], 0
        if "".join(pieces) != text or len(pieces) != len(values):
            raise InputError(f"Item {name}: the released tokens do not match the sentence. Download the files again.")
        for piece, value in zip(pieces, values, strict=True):
            rows.append((item, piece, end, end := end + len(piece), -value))
    return pd.DataFrame(rows, columns=["item", "token", "start", "end", "surprisal"])
