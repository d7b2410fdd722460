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
    if isinstance(texts, str):
        texts = [texts]
    if not isinstance(texts, pd.Series):
        texts = pd.Series(list(texts))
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
    if isinstance(words, str):
        words = words.split()
    spans, position = [], 0
    for word in (str(word).strip() for word in words):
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
    """A row for each word, from the `spans` of each text's words.

    All the texts are laid end to end, so that one search places every token.
    """
    lengths = np.array([len(text) for text in texts], int)
    origins = np.cumsum(lengths + 1) - lengths - 1
    text_of_word = np.repeat(np.arange(len(texts)), np.array([len(span) for span in spans], int))
    offsets = np.concatenate([np.empty((0, 2), int), *spans])
    word_starts, word_ends = (offsets + origins[text_of_word, None]).T

    text_of_token = texts.index.get_indexer(pd.Index(tokens["item"]))
    if (past := tokens["end"].to_numpy(int) > lengths[text_of_token]).any():
        raise InputError(f"Item {some(tokens['item'][past].unique())}: a token ends after its text. Check the offsets.")
    token_starts = tokens["start"].to_numpy(int) + origins[text_of_token]
    token_ends = tokens["end"].to_numpy(int) + origins[text_of_token]
    first_word = np.searchsorted(word_ends, token_starts, side="right")
    last_word = np.searchsorted(word_starts, token_ends, side="left") - 1
    in_a_word = np.append(text_of_word, -1)[first_word] == text_of_token  # the rest is whitespace after the last word
    tokens, first_word, last_word = tokens[in_a_word], first_word[in_a_word], last_word[in_a_word]

    spelt = [text[start:end] for text, span in zip(texts, spans, strict=True) for start, end in span.tolist()]
    table = pd.DataFrame({"item": texts.index[text_of_word], "word": pd.Series(spelt, dtype=str)})
    table["start"], table["end"] = offsets.T
    table = table.assign(**_measures(tokens, first_word, len(table)))
    return table.assign(shares_token=_shares_token(tokens, first_word, last_word, len(table)))


def _measures(tokens: pd.DataFrame, word_of_token: np.ndarray, words: int) -> dict[str, np.ndarray]:
    with_tokens, first_tokens = np.unique(word_of_token, return_index=True)
    measures = {}
    for name in ("surprisal", *_OF_FIRST_TOKEN):
        if name not in tokens:
            continue
        values = tokens[name].to_numpy(float)
        measures[name] = np.full(words, np.nan)
        if name in _OF_FIRST_TOKEN:
            measures[name][with_tokens] = values[first_tokens]
        else:
            measures[name][with_tokens] = np.bincount(word_of_token, values)[with_tokens]
    return measures


def _shares_token(tokens: pd.DataFrame, first_word: np.ndarray, last_word: np.ndarray, words: int) -> np.ndarray:
    """Whether each word has a token that also covers another word, or some of the context."""
    shares = np.zeros(words, bool)
    covers_several = last_word > first_word
    for first, last in zip(first_word[covers_several], last_word[covers_several], strict=True):
        shares[first : last + 1] = True
    if "spans_join" in tokens:
        shares[first_word[tokens["spans_join"].to_numpy(bool)]] = True
    return shares
