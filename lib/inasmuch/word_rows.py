"""Surprisal for a table with a word per row, as in reading-time and ERP data.

The rows of each text are put in order and joined, each distinct text is scored once, and every row gets its word's
values. So a table may have a row per participant and word, in any order.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import regex

from inasmuch import prose, tables, unigram
from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Record, Source, recorded
from inasmuch.tables import word_order
from inasmuch.tables.columns import as_read, beside, names
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet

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
    encoding: str = "",
    quotes: str = "",
    markup: str = "",
    **options: Any,
) -> pd.DataFrame:
    """The rows of a `table`, in their order, with each `word`'s surprisal under the `scorer`, given the earlier words.

    The table is a file or a DataFrame. `by` names the columns that tell the texts apart. `order` names those that
    number a text's words; without it, the rows must be in reading order. A column called context, or the one that
    `context` names, is read before the first word. Words are joined as writers join them, with no space before a comma
    or "n't", unless `spaced`. A text that is longer than the model's window is scored in overlapping windows.
    `options` are those of `Scorer.words`, such as `max_context`. `record`, `encoding`, `quotes` and `markup` are as in
    `tables.read`.

    `add` takes any of `length` (characters, without the punctuation round the word), `zipf` (its Zipf frequency in
    `language`, from wordfreq; 0 if unknown), `position` (from 1) and `context_tokens` (how many the model saw before
    it). A `previous` of 2 adds `surprisal_prev1`, `surprisal_prev2` and the like, which are missing at a text's start.
    A column of yours that has one of these names is kept as `input_NAME`.

    >>> from inasmuch import Scorer
    >>> rows = pd.DataFrame({"item": 1, "word": ["Nora", "locked", "the", "door."]})
    >>> score(rows, Scorer("distilbert/distilgpt2"), by="item")["surprisal"].round(1).tolist()
    [12.6, 10.6, 2.4, 4.5]
    """
    by, order, add = names(by), names(order), names(add)
    reading = Reading.of(context=context, encoding=encoding, quotes=quotes, markup=markup)
    if isinstance(table, pd.DataFrame):  # its columns come back with their own types
        if missing := [column for column in (word, *by, *order) if column not in table]:
            raise InputError(f"The table has no column {some(missing)}. It has {some(table.columns, 20)}.")
        source = Source.of("the table", table[[word, *by, *order]].to_csv(index=False), "your table")
        sheet = Sheet(table, replace(source, settings=reading.given), reading, language)
    else:
        sheet = Sheet.open(table, [word, *by, *order], reading=reading, language=language, numeric=order, labels=by)
    layout = word_order.arrange(sheet, word, by, order)
    added = scored(layout, scorer, add, previous, language, spaced, **options)
    return recorded(beside(as_read(sheet.table, *layout.read), added), sheet.source, record)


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


def joined(layout: word_order.Layout, separator: str | None, spaced: bool) -> pd.DataFrame:
    """A row for each text, with its `name`, `context`, `words` and the `text` that they make."""
    if spaced and separator is None:
        separator = " "
    texts = layout.words.groupby("text", sort=False).agg(words=("word", tuple), context=("context", "first"))
    texts = texts.assign(name=[name or "the text" for name in texts.index]).reset_index(drop=True)
    return texts.assign(text=["".join(prose.spaced(words, separator)) for words in texts["words"]])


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
    texts = joined(layout, options.get("separator"), spaced)
    options = {"windows": True, "names": texts["name"], **options}
    options["measures"] = names(options.get("measures"))
    if "context_tokens" in add:
        options["measures"].append("context_tokens")
    scores = scorer.words(texts["context"], texts["text"], segmentation=texts["words"], **options)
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
