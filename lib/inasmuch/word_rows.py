"""Surprisal for a table with a word per row, as in reading-time and ERP data.

The rows of each text are put in order and joined, each distinct text is scored once, and every row gets its word's
values. So a table may have a row per participant and word, in any order.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import regex

from inasmuch import prose, tables, unigram
from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Record
from inasmuch.tables import word_order
from inasmuch.tables.columns import beside, names

if TYPE_CHECKING:
    from inasmuch.surprisal import Scorer

__all__ = ["describe", "score"]
_PREDICTORS = ("length", "zipf", "position", "context_tokens")
_EDGES = regex.compile(r"^[^\p{L}\p{N}]+|(?<=[\p{L}\p{N}\p{M}])[^\p{L}\p{N}\p{M}]+$")


def score(
    table: tables.Table,
    scorer: "Scorer",
    word: str = "word",
    by: str | Sequence[str] = (),
    order: str | Sequence[str] = (),
    *,
    context: str | None = None,
    add: str | Sequence[str] = (),
    previous: int = 0,
    language: str = "en",
    spaced: bool = False,
    record: Record = None,
    **options: Any,
) -> pd.DataFrame:
    """The rows of a `table`, in their order, with each `word`'s surprisal under the `scorer`, given the earlier words.

    The table is a file or a DataFrame. `by` names the columns that tell the texts apart, and `order` those that number
    a text's words; without it the rows must be in reading order. `context` names a column of text that is read before
    the first word. Words are joined as writers join them, with no space before a comma or "n't", unless `spaced`. A
    text past the model's window is scored in overlapping windows. `options` are those of `Scorer.words`, and `record`
    is as in `tables.read`.

    `add` takes any of `length` (characters, without the punctuation round the word), `zipf` (its Zipf frequency in
    `language`, from wordfreq; 0 if unknown), `position` (from 1) and `context_tokens` (how many the model saw before
    it). A `previous` of 2 adds `surprisal_prev1`, `surprisal_prev2` and the like, which are missing at a text's start.
    A column of yours that has one of these names is kept as `input_NAME`.

    >>> from inasmuch import Scorer
    >>> rows = pd.DataFrame({"item": 1, "word": ["Nora", "locked", "the", "door."]})
    >>> score(rows, Scorer("distilbert/distilgpt2"), by="item")["surprisal"].round(1).tolist()
    [12.6, 10.6, 2.4, 4.5]
    """
    by, order, add, source = names(by), names(order), names(add), "the table"
    wanted = [word, *by, *order, *names(context)]
    if not isinstance(table, pd.DataFrame):
        source, table = str(table), tables.read(table, wanted, numeric=order, labels=by, record=record)
    elif missing := [column for column in wanted if column not in table]:
        raise InputError(f"The table has no column {some(missing)}. It has {some(table.columns, 20)}.")
    layout = word_order.arrange(table, word, by, order, context, source)
    return beside(table, scored(layout, scorer, add, previous, language, spaced, **options))


def describe(words: pd.Series, language: str = "en", zipf: bool = True) -> pd.DataFrame:
    """The `length` of each of the `words`, and if asked its `zipf` frequency in `language`, as `score` adds them.

    >>> describe(pd.Series(["door."]))["length"].tolist()
    [4]
    """
    bare = words.astype(object).map(lambda word: _EDGES.sub("", word))
    if not zipf:
        return pd.DataFrame({"length": bare.map(len)})
    unigram.check_language(bare, language)
    return pd.DataFrame({"length": bare.map(len), "zipf": np.where(bare == "", np.nan, unigram.zipf(bare, language))})


def scored(
    layout: word_order.Layout,
    scorer: "Scorer",
    add: Sequence[str] = (),
    previous: int = 0,
    language: str = "en",
    spaced: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Our columns, with a row for each of the user's."""
    if unknown := [name for name in add if name not in _PREDICTORS]:
        raise InputError(f"{some(unknown)} cannot be added. Choose among {', '.join(_PREDICTORS)}.")
    if not 0 <= previous <= 100:
        raise InputError(f"previous is {previous}. Give a number of words from 0 to 100.")
    words = layout.words["word"]
    own = dict(describe(words, language, "zipf" in add))
    texts = layout.words.groupby("text", sort=False).agg(words=("word", tuple), context=("context", "first"))
    separator = " " if spaced and options.get("separator") is None else options.get("separator")
    joined = ["".join(prose.spaced(text, separator)) for text in texts["words"]]
    options = {"windows": True, "names": [name or "the text" for name in texts.index], **options}
    options["measures"] = [*names(options.get("measures")), *{"context_tokens"}.intersection(add)]
    scores = scorer.words(list(texts["context"]), joined, segmentation=texts["words"], **options)
    own["position"] = scores.groupby("item").cumcount() + 1
    if "windows" in scores and (long := scores.loc[scores["windows"] > 1, "item"].unique()).size:
        warn(
            f"{len(long)} of {len(texts)} texts pass the model's window, and are scored in windows that overlap "
            "by half."
        )
    else:
        scores = scores.drop(columns="windows", errors="ignore")
    scores = scores.assign(**{name: own[name] for name in add if name in own})
    lagged = [name for name in ("surprisal", "entropy", "rank", "length", "zipf") if name in scores]
    for back in range(1, previous + 1):
        earlier = scores.groupby("item")[lagged].shift(back)
        scores = scores.join(earlier.add_suffix(f"_prev{back}"))
    return scores.drop(columns=["item", "word", "start", "end"]).reindex(layout.places)
