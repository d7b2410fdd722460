"""Sum a text's token surprisals into words, by character offsets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inasmuch._scoring.texts import Joined
from inasmuch.errors import InputError, ModelError


def locate(item: Joined, words: Sequence[str] | str) -> np.ndarray:
    """Spans in the joined text of the user's own words, which must spell out the continuation."""
    spans, position = [], item.origin
    for word in words.split() if isinstance(words, str) else [str(word).strip() for word in words]:
        while item.text[position : position + 1].isspace():
            position += 1
        if not word or not item.text.startswith(word, position):
            raise InputError(
                f"{item.name}: the segmentation has {word!r} where the text has "
                f"{item.text[position : position + 20]!r}. The words must spell out the continuation in order."
            )
        spans.append((position, position + len(word)))
        position += len(word)
    if rest := item.text[position:].strip():
        raise InputError(f"{item.name}: the segmentation leaves out {rest[:20]!r}. Add it as a word.")
    return np.array(spans)


def sum_tokens(item: Joined, words: np.ndarray, tokens: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each word's surprisal, and whether it shares a token with a neighbour.

    A token counts towards the word in which its first visible character lies; whitespace goes to the next word. A word
    in which no token starts has no value. With a second column in `values` (the surprisal of a word boundary before
    each token, and after the last), the cost of the space moves from the word after it to the word before it.
    """
    owner = np.searchsorted(words[:, 1], tokens[:, 0], side="right").clip(max=len(words) - 1)
    last = np.maximum(owner, np.searchsorted(words[:, 0], tokens[:, 1], side="left") - 1)
    total = np.bincount(owner, values[: len(tokens), 0], len(words))
    total[np.bincount(owner, minlength=len(words)) == 0] = np.nan
    shared = np.zeros(len(words), bool)
    for low, high in zip(owner[last > owner], last[last > owner], strict=True):
        shared[low : high + 1] = True
    shared[0] |= bool(item.text[tokens[0, 0] : item.origin].strip())
    if values.shape[1] == 2:
        boundary = values[:, 1]
        for index in np.flatnonzero(np.diff(owner, prepend=-1)):
            if item.text[tokens[index, 0]].isspace():
                total[owner[index]] -= boundary[index]
                if index:
                    total[owner[index - 1]] += boundary[index]
        total[owner[-1]] += boundary[-1]
    return total, shared


def boundary_ids(tokenizer: Any) -> np.ndarray:
    """The tokens that show a word to have ended: those that start with whitespace, and the end of text."""
    marks = ("Ġ", "Ċ", "ĉ", "č", "▁", " ", "\n", "\t", "<0x0A>", "<0x09>")  # byte-level BPE, then SentencePiece
    ids = [number for token, number in tokenizer.get_vocab().items() if token.startswith(marks)]
    if not ids or tokenizer.eos_token_id is None:
        raise ModelError("The correction needs a tokenizer that marks the start of a word. Use corrected=False.")
    return np.unique([*ids, tokenizer.eos_token_id])
