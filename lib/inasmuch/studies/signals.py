"""The words of a passage that may signal the function of its adverbial (Liu, Webber and Rohde, §3.3)."""

from collections.abc import Mapping

import pandas as pd

from inasmuch import parsing
from inasmuch.studies.files.definition import MarkerStudy

__all__ = ["conditional", "features"]
SIDES = {"left": ["lhs"], "right": ["rhs"], "both": ["lhs", "rhs"]}


def features(study: MarkerStudy, passages: pd.DataFrame, groups: Mapping[str, list[str]] | None = None) -> pd.DataFrame:
    """The words on each side of the `passages` of a `study`, as a table for `pmi.pmi`: `id`, `side` and `feature`.

    The side is "left", "right" or "both". Words are in lower case, with contractions spelt out. If `groups` gives lists
    of words by name, as `study.signals` does, the features are the names of the groups that have a word on that side.
    With a parser, a verb then also counts as its lemma: "prevents" as "prevent", and "'d" as "would".

    >>> passage = pd.DataFrame({"id": ["1"], "lhs": ["You must go."], "rhs": ["we won't."]})
    >>> features(studies.load("otherwise"), passage, {"negation": ["not", "never"]})["side"].tolist()
    ['right', 'both']
    """
    language = study.language
    words = {side: [parsing.normal_words(text, language.code) for text in passages[side]] for side in SIDES["both"]}
    lemmas = words
    if groups and parsing.available(language.parser):
        lemmas = {side: _lemmas(passages[side], language.parser) for side in SIDES["both"]}
    rows = []
    for number, name in enumerate(passages["id"]):
        for side, columns in SIDES.items():
            if groups is None:
                found = [word for column in columns for word in words[column][number]]
            else:
                readings = [forms[column][number] for forms in (words, lemmas) for column in columns]
                found = [group for group, members in groups.items() if _has_any(readings, members)]
            rows += [(name, side, feature) for feature in dict.fromkeys(found)]
    return pd.DataFrame(rows, columns=["id", "side", "feature"])


def _has_any(readings: list[list[str]], members: list[str]) -> bool:
    """Whether one of the lists of words holds one of the members, which may be phrases."""
    texts = [f" {' '.join(reading)} " for reading in readings]
    return any(f" {member} " in text for member in members for text in texts)


def _lemmas(texts: pd.Series, parser: str) -> list[list[str]]:
    return [
        [(word.lemma_ if word.pos_ in ("VERB", "AUX") else word.norm_).lower() for word in doc]
        for doc in parsing.load(parser).pipe(texts, disable=["parser"])
    ]


def conditional(passages: pd.DataFrame) -> pd.Series:
    """Whether the left side of each of the `passages` has the word *if*, as in "If A, B. Otherwise, C".

    >>> conditional(pd.DataFrame({"lhs": ["If it rains, stay.", "Take a coat."]})).tolist()
    [True, False]
    """
    return passages["lhs"].str.contains(r"\bif\b", case=False)
