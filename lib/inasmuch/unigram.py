"""Unigram models for SLOR. Each is called with the texts and their token table, and gives a surprisal per token."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import regex
from tokenizers.decoders import ByteLevel

from inasmuch import tables
from inasmuch.errors import InputError, some
from inasmuch.tables import formats

__all__ = ["choose"]
UNKNOWN = 1e-9  # a tenth of the rarest frequency in wordfreq's large lists
_USUAL = 4.6  # a mean Zipf frequency; running text is near 5.5 in its own language's list
_RUN = regex.compile(r"\w+(?:['’]\w+)*|\S")  # here `\w` has the vowel signs and accents too
PUNCTUATION = 0.04  # about the share of the comma, and of the full stop, among the tokens of web text


class WordFrequencies:
    """Word probabilities from the `wordfreq` package. A word's surprisal is shared equally among its tokens."""

    def __init__(self, language: str = "en") -> None:
        self.language = language
        self.description = (
            f"wordfreq ({language}); {UNKNOWN:g} for an unknown word and {PUNCTUATION:g} for a punctuation mark"
        )

    def __call__(self, texts: pd.Series, tokens: pd.DataFrame) -> pd.Series:
        check_language(texts, self.language)
        values = np.zeros(len(tokens))
        starts, ends = tokens["start"].to_numpy(), tokens["end"].to_numpy()
        for item, rows in tokens.groupby("item").indices.items():
            for run in _RUN.finditer(texts[item]):
                for start, end, surprisal in _words(run[0], self.language):
                    covering = rows[(starts[rows] < run.start() + end) & (ends[rows] > run.start() + start)]
                    values[covering] += surprisal / max(1, len(covering))
        return pd.Series(values, tokens.index)


@cache
def _words(run: str, language: str) -> list[tuple[int, int, float]]:
    """The place and the surprisal of each word that wordfreq finds in a run of letters."""
    if not any(map(str.isalnum, run)):
        return [(0, len(run), -math.log(PUNCTUATION))]
    words = _wordfreq(language).tokenize(run, language) or [run]
    ends = np.cumsum([0, *map(len, words)]).tolist()
    places = pairwise(ends) if ends[-1] == len(run) else [(0, len(run))] * len(words)
    return [(*place, -math.log(_frequency(word, language))) for place, word in zip(places, words, strict=True)]


def zipf(words: Iterable[str], language: str = "en") -> np.ndarray:
    """Each word's frequency in `wordfreq` on the Zipf scale: log10 of its count per billion words, and 0 if unknown."""
    return np.array([math.log10(_frequency(word, language)) + 9 for word in words], float)


def check_language(texts: Iterable[str], language: str) -> None:
    """Stop if most of the words are unknown in the language, or are much more usual in another."""
    runs = (run for text in texts for run in _RUN.findall(text) if run.isalpha() or not run.isascii())
    words = [run.casefold() for run in islice(runs, 2000) if any(map(str.isalpha, run))]
    if len(words) < 4:
        return
    own = zipf(words, language)
    if own.mean() > _USUAL:
        return
    wordfreq, fits = _wordfreq(language), {}
    for code in wordfreq.available_languages():
        known = wordfreq.get_frequency_dict(code, "small")
        fits[code] = np.mean([math.log10(known.get(word, UNKNOWN)) + 9 for word in words])
    best = max(fits, key=fits.__getitem__)
    has_better = fits[best] > own.mean() + 1
    if has_better or (own < 0.01).mean() > 0.5:
        hint = f", perhaps {best!r}" if has_better else ""
        raise InputError(
            f"The words do not look like the language {language!r} ({some(dict.fromkeys(words), 4)}), so its "
            f"frequencies would be wrong. Set `language` (--language) to theirs{hint}. For a language that wordfreq "
            "lacks, or for non-words, leave `zipf` out or give token counts as `unigram`."
        )


def _frequency(word: str, language: str) -> float:
    return float(_wordfreq(language).word_frequency(word, language, minimum=UNKNOWN))


@cache
def _wordfreq(language: str) -> Any:
    """The package, once it is known to have this language. It would answer from a neighbouring one."""
    import wordfreq

    known = {*wordfreq.available_languages(), "no", "tl", "bs", "hr", "sr"}  # it has these as nb, fil and sh
    if (code := re.split("[-_]", language.lower())[0]) not in known:
        raise InputError(f"wordfreq has no usable list for {language!r}. Use one of {', '.join(sorted(known))}.")
    try:
        wordfreq.tokenize("a", language)
    except ImportError as error:
        needs, extra = ("jieba", "jieba") if code == "zh" else ("MeCab", "mecab")
        raise InputError(
            f"Word frequencies in {language!r} need {needs}. Run `pip install 'wordfreq[{extra}]'`, which is also in "
            "inasmuch's extra `cjk`."
        ) from error
    return wordfreq


class TokenCounts:
    """Token probabilities from files of counts, which are added up. A token that is not in them counts as seen once.

    A file is a JSON object of token to count, or a table with `token` and `count`. A token includes the space before
    it, written as a space, "Ġ" or "▁". The counts must come from the model's own tokenizer.
    """

    def __init__(self, *files: str | Path) -> None:
        written, self._counts = Counter[str](), Counter[str]()
        for file in map(Path, files):
            try:
                if file.suffix == ".json":
                    pairs = json.loads(formats.decode(formats.read_bytes(file), file)).items()
                else:
                    pairs = tables.read(file, ["token", "count"], texts=[])[["token", "count"]].itertuples(index=False)
                for token, count in pairs:
                    written[token] += int(count)
            except InputError:
                raise
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(f"{file}: not a list of tokens with whole-number counts ({error}).") from error
        self._opens_spaced = any(token.startswith("▁") for token in written)  # as SentencePiece's first word does
        as_bytes = not self._opens_spaced and any(token.startswith("Ġ") for token in written)
        for token, count in written.items():
            self._counts[ByteLevel().decode([token]) if as_bytes else token.replace("▁", " ")] += count
        if self._counts.total() <= 0:
            raise InputError("The token counts are empty. Give at least one file with counts in it.")
        self.description = f"token counts from {', '.join(Path(file).name for file in files)}; 1 for an unseen token"

    def __call__(self, texts: pd.Series, tokens: pd.DataFrame) -> pd.Series:
        spelt = tokens["token"]
        if self._opens_spaced:
            is_first = ~tokens["item"].duplicated()
            spelt = spelt.mask(is_first, " " + spelt.str.lstrip(" "))
        counts = spelt.map(lambda token: max(1, self._counts[token])).astype(float)
        return np.log(self._counts.total() / counts)


def choose(counts: str = "", language: str = "en") -> WordFrequencies | TokenCounts:
    """A unigram model for SLOR: from a file of token `counts`, or by default from wordfreq's list for the `language`.

    The file is a JSON object of token to count, or a table with `token` and `count`, for the model's own tokenizer.
    Call the result with the texts and their token table to get each token's unigram surprisal, in nats. Its
    `description` says what it is.

    >>> tokens = pd.DataFrame({"item": 0, "token": ["the", " door"], "start": [0, 3], "end": [3, 8]})
    >>> choose("wordfreq")(pd.Series(["the door"]), tokens).round().tolist()
    [3.0, 9.0]
    """
    return WordFrequencies(language) if counts in ("", "wordfreq") else TokenCounts(counts)
