"""The anaphora release as the items, scores and trials of a factorial study."""

from collections.abc import Iterator

import pandas as pd

from inasmuch.corpora import anaphora as release
from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded
from inasmuch.studies import factorial
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.unigram import TokenCounts

SYSTEMS = release.SYSTEMS


def stimuli(study: FactorialStudy, limit: int = 0, record: Record = None) -> pd.DataFrame:
    """All the corrected sentences of `dataset/`. `in_figures` marks the items behind the published bars."""
    sentences = factorial.first_frames(factorial.assemble(study, release.sentences()), limit)
    return recorded(sentences, downloads.source("anaphora-stimuli"), record)


def scores(
    study: FactorialStudy, limit: int = 0, record: Record = None
) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame, TokenCounts]]:
    """For each of the authors' models: its name, the sentences as it saw them, their token table and its unigrams."""
    for system, table, unigram in release.scored_sentences(record):
        sentences = factorial.first_frames(factorial.assemble(study, table), limit)
        yield system, sentences.drop(columns=["tokens", "logprobs"]), release.token_table(sentences), unigram


def answers(study: FactorialStudy, limit: int = 0) -> pd.DataFrame:
    """GPT-4o's trials for the study's predictions, as `forced_choice.summary` takes them.

    The release also has answers on two comparisons that are in no figure; those are not returned.
    """
    given, sentences = release.replies(), stimuli(study, limit)
    parts = []
    for prediction in study.predictions:
        rows = prediction.rows(sentences[sentences["in_figures"]], prediction.pair)
        pairs = rows.pivot(index=["id", "frame", "gender"], columns="condition", values="text").reset_index()
        for good_first, (first, second) in ((True, prediction.pair), (False, prediction.pair[::-1])):
            known = pairs.rename(columns={first: "sentence_1", second: "sentence_2"})
            found = given.merge(known.drop_duplicates(["frame", "gender", "sentence_1", "sentence_2"]))
            parts.append(found.assign(figure=prediction.figure, comparison=prediction.name, good_first=good_first))
    return pd.concat(parts, ignore_index=True)
