"""From any token table to words, by character offsets.

A token counts towards the word in which its first visible character lies, and whitespace towards the next word. A
word's surprisal is the sum over its tokens. Its entropy and rank are those of its first token: the uncertainty before
the word, and the place of its opening among all that could have come.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import parsing
from inasmuch.errors import InputError, some

__all__ = ["from_tokens"]
_OF_FIRST_TOKEN = ("entropy", "rank", "context_tokens")


def from_tokens(
    tokens: pd.DataFrame,
    texts: Iterable[str] | pd.Series,
    *,
    segmentation: Iterable[Sequence[str] | str] | None = None,
    parser: str = parsing.ENGLISH,
    tags: bool = False,
) -> pd.DataFrame:
    """A row for each word: `item`, `word`, `start`, `end`, the measures of `tokens` and `shares_token`.

    `texts` has, by item, what the offsets point into. Words are those of the spaCy pipeline or language code
    `parser`, or your `segmentation`: per text, a list of words or a string with spaces between them. A token that
    covers several words counts towards the first; all of them have `shares_token`, and one with no token of its own
    has no value. Whitespace after the last word counts towards none. `tags` adds `lemma`, `pos`, `tag` and `dep`.

    >>> tokens = pd.DataFrame({"item": 0, "start": [0, 1, 4], "end": [1, 4, 8], "surprisal": [7.0, 5.0, 9.0]})
    >>> from_tokens(tokens, ["Nora ran"], segmentation=["Nora ran"])[["word", "surprisal"]].values.tolist()
    [['Nora', 12.0], ['ran', 9.0]]
    """
    texts = texts if isinstance(texts, pd.Series) else pd.Series([texts] if isinstance(texts, str) else list(texts))
    if missing := [column for column in ("item", "start", "end") if column not in tokens]:
        raise InputError(f"The token table has no `{missing[0]}`. It needs `item`, `start`, `end` and a measure.")
    if stray := sorted(set(tokens["item"]) - set(texts.index)):
        raise InputError(f"There is no text for item {some(stray)}. Give a list in the items' order, or a Series.")
    spans = locate(list(texts), [f"item {item}" for item in texts.index], segmentation, parser)
    table = grouped(tokens, texts, spans)
    return table.join(parsing.tag_spans(list(texts), spans, parser)) if tags else table


def locate(
    texts: list[str], names: list[str], segmentation: Iterable[Sequence[str] | str] | None, parser: str
) -> list[np.ndarray]:
    """The (start, end) of each word of each text."""
    cuts: list[Any] = list(parsing.words(texts, parser) if segmentation is None else segmentation)
    if len(cuts) != len(texts):
        raise InputError(f"There are {len(cuts)} segmentations for {len(texts)} items. Give one per item.")
    return [_spans(*each) for each in zip(texts, names, cuts, strict=True)]


def _spans(text: str, name: str, words: Sequence[str] | str) -> np.ndarray:
    spans, position = [], 0
    for word in words.split() if isinstance(words, str) else [str(word).strip() for word in words]:
        while text[position : position + 1].isspace():
            position += 1
        if not word or not text.startswith(word, position):
            raise InputError(
                f"{name}: the segmentation has {word!r} where the text has {text[position : position + 20]!r}. "
                "The words must spell out the continuation in order."
            )
        spans.append((position, position + len(word)))
        position += len(word)
    if rest := text[position:].strip():
        raise InputError(f"{name}: the segmentation leaves out {rest[:20]!r}. Add it as a word.")
    return np.array(spans, int).reshape(-1, 2)


def grouped(tokens: pd.DataFrame, texts: pd.Series, spans: list[np.ndarray]) -> pd.DataFrame:
    """All the texts are laid end to end, so that one search places every token."""
    lengths = np.array([len(text) for text in texts], int)
    origins = np.cumsum(lengths + 1) - lengths - 1
    number = np.repeat(np.arange(len(texts)), np.array([len(span) for span in spans], int))
    offsets = np.concatenate([np.empty((0, 2), int), *spans])
    words = offsets + origins[number, None]
    of_token = texts.index.get_indexer(pd.Index(tokens["item"]))
    starts, ends = (tokens[column].to_numpy(int) for column in ("start", "end"))
    if (past := ends > lengths[of_token]).any():
        raise InputError(f"Item {some(tokens['item'][past].unique())}: a token ends after its text. Check the offsets.")
    owner = np.searchsorted(words[:, 1], starts + origins[of_token], side="right")
    inside = np.append(number, -1)[owner] == of_token  # the rest is whitespace after a text's last word
    tokens, owner, ends = tokens[inside], owner[inside], (ends + origins[of_token])[inside]
    last = np.searchsorted(words[:, 0], ends, side="left") - 1
    shared = np.zeros(len(words), bool)
    for low, high in zip(owner[last > owner], last[last > owner], strict=True):
        shared[low : high + 1] = True
    if "spans_join" in tokens:
        shared[owner[tokens["spans_join"].to_numpy(bool)]] = True
    spelt = [text[start:end] for text, span in zip(texts, spans, strict=True) for start, end in span.tolist()]
    table = pd.DataFrame({"item": texts.index[number], "word": pd.Series(spelt, dtype=str)})
    table["start"], table["end"] = offsets.T
    owned, firsts = np.unique(owner, return_index=True)
    for name in (name for name in ("surprisal", *_OF_FIRST_TOKEN) if name in tokens):
        values, column = tokens[name].to_numpy(float), np.full(len(words), np.nan)
        column[owned] = values[firsts] if name in _OF_FIRST_TOKEN else np.bincount(owner, values)[owned]
        table[name] = column
    return table.assign(shares_token=shared)
