"""The release of Zhu, Zhou, Charlow and Frank (2025), as the items, scores and trials of a factorial study."""

from typing import NamedTuple

import pandas as pd

from inasmuch.corpora import anaphora as files
from inasmuch.papers import forced_choice
from inasmuch.provenance import Record
from inasmuch.studies import factorial
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.unigram import TokenCounts

__all__ = ["load"]


class Release(NamedTuple):
    """What `load` returns."""

    sentences: pd.DataFrame
    systems: dict[str, tuple[pd.DataFrame, pd.DataFrame, TokenCounts]]
    answers: pd.DataFrame


def load(study: FactorialStudy, limit: int = 0, record: Record = None, *, scores: bool = False) -> Release:
    """Download the authors' anaphora release, and read it for the anaphora `study`. The result has three parts.

    - `sentences`, as `factorial.load` gives them. They are the corrected ones, and the column `in_figures` marks those
      behind the published bars.
    - `systems` maps each of the authors' six models to the sentences as it saw them, their token table and its unigram
      model. The authors used no start token, so a sentence's first token has no score.
    - `answers` has GPT-4o's forced choices on the study's predictions, as `forced_choice.ask` gives them.

    The last two are a larger download, and are empty unless you ask for the `scores`. `limit` keeps a seeded sample of
    that many frames. Pass `results.record` as `record` to credit the authors.

    >>> len(load(studies.load("anaphora")).sentences)
    10816
    """
    sentences = _sampled(study, files.sentences(None if scores else record), limit)
    if not scores:
        return Release(sentences, {}, pd.DataFrame())
    systems = {}
    for name, table, unigram in files.scored_sentences(record):
        scored = _sampled(study, table, limit)
        systems[name] = (scored.drop(columns=["tokens", "logprobs"]), files.token_table(scored), unigram)
    return Release(sentences, systems, _answers(study, sentences[sentences["in_figures"]]))


def _sampled(study: FactorialStudy, table: pd.DataFrame, limit: int) -> pd.DataFrame:
    sentences = factorial.assemble(study, table, table[study.columns].to_numpy().tolist())
    return factorial.sample_frames(sentences, limit)


def _answers(study: FactorialStudy, sentences: pd.DataFrame) -> pd.DataFrame:
    """The release also has answers on two comparisons that are in no figure. Those are not returned."""
    replies, parts = files.replies(), []
    for prediction in study.predictions:
        rows = prediction.rows(sentences, prediction.pair)
        pairs = rows.pivot(index=["id", "frame", "gender"], columns="condition", values="text").reset_index()
        for good_first, (first, second) in ((True, prediction.pair), (False, prediction.pair[::-1])):
            trials = pairs.rename(columns={first: "sentence_1", second: "sentence_2"})
            found = replies.merge(trials.drop_duplicates(["frame", "gender", "sentence_1", "sentence_2"]))
            parts.append(found.assign(figure=prediction.figure, comparison=prediction.name, good_first=good_first))
    return forced_choice.with_hits(pd.concat(parts, ignore_index=True))
