"""spaCy's words, tags and dependency parses, located by character offsets."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from inasmuch.environment import uninterrupted
from inasmuch.errors import InputError, ModelError, warn

__all__ = ["annotate"]
ENGLISH = "en_core_web_sm"
TAGS = ["lemma", "pos", "tag", "dep"]


def load(parser: str = ENGLISH) -> Any:
    """A spaCy pipeline by name or folder."""
    return _pipeline(parser)


@cache
def _pipeline(parser: str) -> Any:
    with uninterrupted():  # it imports torch
        import spacy

    try:
        return spacy.load(parser, exclude=["ner"])
    except OSError as error:
        raise ModelError(
            f"The spaCy pipeline {parser!r} is not installed. Run `python -m spacy download {parser}`, or in a conda "
            f"environment `conda install -c conda-forge spacy-model-{parser}`."
        ) from error


@cache
def available(parser: str = ENGLISH) -> bool:
    """Whether the pipeline loads. If it does not, say once how to install it. An empty name means no parser."""
    try:
        return bool(parser) and _pipeline(parser) is not None
    except ModelError as error:
        warn(f"{error} Until then, results that need a parse are not computed.")
        return False


@cache
def _splitter(parser: str) -> Any:
    """Splitting words needs only a language's rules, so it works without the trained pipeline."""
    with uninterrupted():
        import spacy

    if parser != ENGLISH and not (parser.isalpha() and len(parser) <= 3):
        return load(parser).tokenizer
    try:
        return spacy.blank(parser.split("_")[0]).tokenizer
    except ImportError as error:
        raise InputError(f"spaCy cannot split the language {parser!r}. Give your own segmentation. {error}") from error


def words(texts: Sequence[str], parser: str = ENGLISH) -> Iterator[list[str]]:
    """The words of each text. `parser` is a pipeline or a language code such as "de"."""
    for text in texts:
        yield [word.text for word in _splitter(parser)(text) if not word.is_space]


def normal_words(text: str, language: str = "en") -> list[str]:
    """A text's words in lower case, with contractions spelt out: "won't" gives "will" and "not"."""
    return [word.norm_.lower() for word in _splitter(language)(text) if any(map(str.isalpha, word.text))]


def mid_sentence(text: str, parser: str = ENGLISH, language: str = "en") -> str:
    """Lower the first letter, unless the first word is "I", an acronym or a name.

    Without the parser a name cannot be told from a noun, so only function words are lowered.
    """
    doc = load(parser)(text) if available(parser) else _splitter(language)(text)
    first = next((word for word in doc if any(map(str.isalnum, word.text))), None)
    if first is None or first.text == "I" or first.text[1:] != first.text[1:].lower():
        return text
    may_be_a_name = _is_name(first) if first.pos_ else not first.is_stop
    if may_be_a_name:
        return text
    return text[: first.idx] + text[first.idx].lower() + text[first.idx + 1 :]


def _is_name(word: Any) -> bool:
    return word.pos_ == "PROPN" or (word.lang_ == "de" and word.pos_ == "NOUN")


def tag_spans(texts: Sequence[str], spans: Sequence[np.ndarray], parser: str = ENGLISH) -> pd.DataFrame:
    """A row of TAGS for each (start, end) span of each text: those of the word that heads the span."""
    rows = []
    for doc, places in zip(load(parser).pipe(texts), spans, strict=True):
        for start, end in places:
            covered = doc.char_span(int(start), int(end), alignment_mode="expand")
            word = covered.root if covered else None
            rows.append([None] * 4 if word is None else [word.lemma_.lower(), word.pos_, word.tag_, word.dep_])
    return pd.DataFrame(rows, columns=TAGS)


def annotate(texts: pd.Series, parser: str = ENGLISH) -> pd.DataFrame:
    """A row for each word of the `texts`, with its place, lemma, tags and dependency label from spaCy.

    `parser` is a spaCy pipeline's name or folder. The columns are `id` (the Series' index), `word`, its offsets `start`
    and `end`, `lemma`, `pos`, `tag` and `dep`. If `parser` is empty, or is not installed, the table has no rows; a
    warning then says how to install it.

    >>> annotate(pd.Series({"a": "You will freeze."})).query("dep == 'ROOT'")[["id", "word", "end"]].to_numpy().tolist()
    [['a', 'freeze', 15]]
    """
    rows = []
    if available(parser):
        for name, doc in zip(texts.index, load(parser).pipe(texts), strict=True):
            for word in doc:
                if not word.is_space:
                    tags = (word.lemma_.lower(), word.pos_, word.tag_, word.dep_)
                    rows.append((name, word.text, word.idx, word.idx + len(word), *tags))
    return pd.DataFrame(rows, columns=["id", "word", "start", "end", *TAGS])
