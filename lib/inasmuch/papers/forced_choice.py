"""Forced choice: which of a prediction's two sentences is more acceptable?"""

from typing import Any

import pandas as pd

from inasmuch.errors import InputError
from inasmuch.papers import _prompting
from inasmuch.studies import factorial
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.locating import built_in
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

__all__ = ["ask", "trials"]
_FILLER = "filler"


def trials(
    study: FactorialStudy, sentences: pd.DataFrame, limit: int = 0, fillers: Table | None = None, **reading: str
) -> pd.DataFrame:
    """A trial in each order for each item of the `sentences`, and each prediction of the `study` that has a `pair`.

    The columns are `figure`, `comparison`, `id`, `frame`, `good_first`, `sentence_1` and `sentence_2`. A sentence comes
    with its context. `limit` keeps a seeded sample of that many frames.

    `fillers` adds trials with an obvious answer, whose figure and comparison are "filler". Give a table with `good` and
    `bad`, with the `reading` settings of `tables.read`, or "bundled" for twelve model-written pairs.

    >>> study = studies.load("agreement")
    >>> trials(study, factorial.load(study), limit=1)["good_first"].tolist()
    [True, False, True, False]
    """
    sentences = factorial.sample_frames(sentences, limit)
    sentences = sentences.assign(text=factorial.with_context(study, sentences))
    parts = []
    for prediction in study.predictions:
        if prediction.pair:
            rows = prediction.rows(sentences, prediction.pair)
            good, bad = (rows[rows["condition"] == condition] for condition in prediction.pair)
            pairs = good[["id", "frame"]].assign(good=good["text"], bad=good["id"].map(bad.set_index("id")["text"]))
            parts.append(_both_orders(pairs, prediction.figure, prediction.name))
    if not parts:
        raise InputError(f"{study.path}: no prediction names two sentences to choose between. Give one a `pair`.")
    if fillers is not None:
        parts.append(_both_orders(_filler_pairs(fillers, reading), _FILLER, _FILLER))
    return pd.concat(parts, ignore_index=True)


def ask(trials: pd.DataFrame, model: Any, prompt: str = "", endpoint: str = "", record: Any = None) -> pd.DataFrame:
    """Put the `trials` to a chat `model`. Adds `system`, `prompt`, `choice` (1, 2 or missing) and `hit`.

    A local model is a `Scorer`, and its choice is the more probable of the replies "1" and "2". `p_first` is then the
    probability of "1" given one of the two, and `p_answer` that of either.

    With an OpenAI-compatible URL as `endpoint`, `model` is a name there, and the text of its `reply` is read. One that
    does not simply name 1 or 2 is no choice. The key is INASMUCH_API_KEY, or OPENAI_API_KEY for OpenAI. Replies are
    asked for at temperature 0 where the server allows it, and are cached.

    A `prompt` of your own needs {sentence_1} and {sentence_2}. Pass `results.record` as `record` to credit the model.

    >>> pair = pd.DataFrame({"sentence_1": ["She is here."], "sentence_2": "She are here.", "good_first": True})
    >>> list(ask(pair, Scorer("HuggingFaceTB/SmolLM2-135M-Instruct")).columns[3:])
    ['choice', 'p_first', 'p_answer', 'hit', 'system', 'prompt']
    """
    if isinstance(model, str) != bool(endpoint):
        raise InputError("Give a local model as a Scorer, or a model's name together with its `endpoint`.")
    prompt = prompt or _prompting.PROMPT
    if endpoint:
        model = _prompting.Endpoint(endpoint, model)
        answers = model.ask(trials, prompt)
    else:
        answers = _prompting.ask_local(trials, model, prompt)
    if record:
        record(model)
    return with_hits(answers).assign(system=model.name, prompt=_prompting.prompts(trials, prompt))


def with_hits(answers: pd.DataFrame) -> pd.DataFrame:
    """Add `hit`: 1 for the acceptable sentence, 0 for the other, and missing for no choice."""
    is_right = (answers["choice"] == 1) == answers["good_first"]
    return answers.assign(hit=is_right.astype(float).where(answers["choice"].notna()))


def _filler_pairs(table: Table, reading: dict[str, str]) -> pd.DataFrame:
    if isinstance(table, str) and table == "bundled":
        sheet = Sheet.open(built_in("anaphora/fillers.csv"), ["good", "bad"], reading=Reading())
    else:
        sheet = Sheet.open(table, ["good", "bad"], reading=Reading.of(**reading))
    good, bad = sheet.read([Column(sheet.table["good"]), Column(sheet.table["bad"])])
    problems = Problems(sheet.table.assign(good=good, bad=bad), sheet.source)
    problems.filled("good", "bad")
    problems.ids()
    pairs = problems.report()
    return pairs.assign(frame=pairs["id"])


def _both_orders(pairs: pd.DataFrame, figure: str, comparison: str) -> pd.DataFrame:
    items = pairs[["id", "frame"]]
    good_first = items.assign(good_first=True, sentence_1=pairs["good"], sentence_2=pairs["bad"])
    good_second = items.assign(good_first=False, sentence_1=pairs["bad"], sentence_2=pairs["good"])
    table = pd.concat([good_first, good_second]).sort_index(kind="stable").reset_index(drop=True)
    table.insert(0, "figure", figure)
    table.insert(1, "comparison", comparison)
    return table
