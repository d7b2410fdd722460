"""A word trigram model, as a baseline for what two words of context can predict."""

import hashlib
import math
import re
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

import pandas as pd

from inasmuch import word_rows
from inasmuch.corpora import downloads
from inasmuch.errors import InputError
from inasmuch.provenance import Record, Source
from inasmuch.tables import formats
from inasmuch.tables.settings import Reading

__all__ = ["surprisal"]
_TOKEN = re.compile(r"\w+?(?=n't\b)|'(?:s|d|m|ll|re|ve)\b|n't\b|\w+|\S")  # clitics apart, as GUM has them
_MOST = 2_000_000  # tokens; NLTK keeps its counts in Python objects


def surprisal(
    words: pd.DataFrame, training: str | Path = "gdtb", language: str = "en", record: Record = None, encoding: str = ""
) -> pd.Series:
    """A word trigram model's surprisal, in nats, for each of the `words` from `reading.load`.

    The model is NLTK's interpolated Witten-Bell trigram over lower-cased words and punctuation marks. It learns from
    `training`: a text file in this `encoding`, or "gdtb" for that corpus's English documents. A text opens as if after
    a full stop. Words seen less than twice form one class, whose probability they share in proportion to their
    frequency in `language`. Pass `results.record` as `record` to credit the training text.

    >>> _ = Path("training.txt").write_text(". a b . a b . a c")
    >>> surprisal(pd.DataFrame({"text": 1, "word": ["A", "b"]}), "training.txt").round(2).tolist()
    [0.18, 0.52]
    """
    from nltk.lm import Vocabulary, WittenBellInterpolated
    from nltk.util import everygrams

    tokens = _tokens(_training_text(training, language, record, encoding))
    vocabulary = Vocabulary(tokens[:_MOST], unk_cutoff=2)
    if len(tokens) > _MOST or 1 not in vocabulary.counts.values():
        raise InputError(
            f"{training} has {len(tokens):,} tokens. Give running text of up to {_MOST:,}, each part once."
        )
    model = WittenBellInterpolated(3, vocabulary=vocabulary)
    model.fit([everygrams(tokens, max_len=3)])

    pieces = words["word"].map(_tokens)
    shares = _shares({*vocabulary.counts, *pieces.explode().dropna()}, vocabulary, language)
    contexts: dict[object, tuple[str, ...]] = {}  # the last two tokens of each text
    values = []
    for text, own in zip(words["text"], pieces, strict=True):
        value = 0.0
        for token in own:
            context = contexts.get(text, (".",))
            value -= math.log(model.score(token, context) * shares[token])
            contexts[text] = (context[-1], token)
        values.append(value)
    return pd.Series(values, words.index, name="surprisal")


def _shares(tokens: set[str], vocabulary: Container[str], language: str) -> dict[str, float]:
    """Each token's share of the probability of its class. A token of the `vocabulary` is a class of its own."""
    types = pd.Series(sorted(tokens))
    zipf = word_rows.describe(types, language)["zipf"].fillna(0).set_axis(types)
    frequency = 10 ** (zipf - 9)
    known = frequency[[name in vocabulary for name in types]]
    unknown_mass = max(0.01, 1 - known.sum())
    return dict((frequency / unknown_mass).clip(upper=1)) | dict.fromkeys(known.index, 1.0)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower().replace("’", "'"))


def _training_text(training: str | Path, language: str, record: Record, encoding: str) -> str:
    if training != "gdtb":
        data, name = formats.read_bytes(Path(training).expanduser()), Path(training).name
        source = Source(str(training), hashlib.sha256(data).hexdigest(), f"a trigram that learnt from your {name}")
    elif language == "en":
        files = sorted((downloads.fetch("gdtb") / "rst/gdtb/pdtb/raw").rglob("GUM_*"))
        data = b"\n".join(map(Path.read_bytes, files))
        source = replace(downloads.source("gdtb"), credit="a trigram that learnt from the GUM corpus")
    else:
        raise InputError(f"gdtb is English. For {language!r}, give a text file for the trigram to learn from.")
    if record:
        record(source)
    return formats.decode(data, training, "" if training == "gdtb" else Reading.of(encoding=encoding).encoding)
