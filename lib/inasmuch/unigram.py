"""Unigram models for SLOR. Each is called with the texts and their token table, and gives a surprisal per token."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from inasmuch import tables
from inasmuch.errors import InputError
from inasmuch.tables import formats

UNKNOWN = 1e-9  # a tenth of the rarest frequency in wordfreq's large lists
PUNCTUATION = 0.04  # about the share of the comma, and of the full stop, among the tokens of web text


class WordFrequencies:
    """Word probabilities from the `wordfreq` package. A word's surprisal is shared equally among its tokens."""

    def __init__(self, language: str = "en") -> None:
        self.language = language
        self.description = (
            f"wordfreq ({language}); {UNKNOWN:g} for an unknown word and {PUNCTUATION:g} for a punctuation mark"
        )

    def __call__(self, texts: pd.Series, tokens: pd.DataFrame) -> pd.Series:
        values = np.zeros(len(tokens))
        starts, ends = tokens["start"].to_numpy(), tokens["end"].to_numpy()
        for item, rows in tokens.groupby("item").indices.items():
            for word in re.finditer(r"\w[\w\u0300-\u036f]*(?:['’]\w+)*|\S", texts[item]):
                covering = rows[(starts[rows] < word.end()) & (ends[rows] > word.start())]
                values[covering] += _word_surprisal(word[0], self.language) / max(1, len(covering))
        return pd.Series(values, tokens.index)


@cache
def _word_surprisal(word: str, language: str) -> float:
    if not any(map(str.isalnum, word)):
        return -math.log(PUNCTUATION)
    return -math.log(_frequency(word, language))


def zipf(words: Iterable[str], language: str = "en") -> np.ndarray:
    """Each word's frequency in `wordfreq` on the Zipf scale: log10 of its count per billion words, and 0 if unknown."""
    return np.array([math.log10(_frequency(word, language)) + 9 for word in words], float)


def _frequency(word: str, language: str) -> float:
    import wordfreq

    try:
        if re.split("[-_]", language.lower())[0] not in _languages():  # it would answer from a neighbouring language
            raise LookupError(f"it has {', '.join(sorted(_languages()))}")
        return float(wordfreq.word_frequency(word, language, minimum=UNKNOWN))
    except (LookupError, ImportError) as error:
        raise InputError(f"wordfreq has no usable list for {language!r} ({error}). Give your own counts.") from error


@cache
def _languages() -> set[str]:
    import wordfreq

    return {*wordfreq.available_languages(), "no", "tl", "bs", "hr", "sr"}  # it has these as nb, fil and sh


class TokenCounts:
    """Token probabilities from files of counts, which are added up. A token that is not in them counts as seen once.

    A file is a JSON object of token to count, or a table with `token` and `count`. A token includes the space before
    it, written as a space or as GPT-2's "Ġ". The counts must come from the model's own tokenizer.
    """

    def __init__(self, *files: str | Path) -> None:
        self._counts: Counter[str] = Counter()
        for file in map(Path, files):
            try:
                if file.suffix == ".json":
                    pairs = json.loads(formats.decode(formats.read_bytes(file), file)).items()
                else:
                    pairs = tables.read(file, ["token", "count"])[["token", "count"]].itertuples(index=False)
                for token, count in pairs:
                    self._counts[token.replace("Ġ", " ")] += int(count)
            except InputError:
                raise
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(f"{file}: not a list of tokens with whole-number counts ({error}).") from error
        if self._counts.total() <= 0:
            raise InputError("The token counts are empty. Give at least one file with counts in it.")
        self.description = f"token counts from {', '.join(Path(file).name for file in files)}; 1 for an unseen token"

    def __call__(self, texts: pd.Series, tokens: pd.DataFrame) -> pd.Series:
        counts = tokens["token"].map(lambda token: max(1, self._counts[token])).astype(float)
        return np.log(self._counts.total() / counts)


def choose(counts: str = "", language: str = "en") -> WordFrequencies | TokenCounts:
    """The model that a notebook's `unigram` parameter names: a file of token counts, or "wordfreq"."""
    return WordFrequencies(language) if counts in ("", "wordfreq") else TokenCounts(counts)
