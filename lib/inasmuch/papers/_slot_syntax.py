"""The syntax around a connective, as far as it decides which other connectives could stand in its place.

A `relation` is a row of `corpora.pdtb.read`. The word lists are English.
"""

import bisect
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, repeat
from typing import Any

from inasmuch import parsing, prose
from inasmuch.corpora.pdtb import Spans
from inasmuch.studies.slots.filling import NOTHING

_SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass", "expl", "nsubj:pass", "sb", "ep")
_FINITE = ("MD", "VBD", "VBP", "VBZ")
_PREPOSITIONS = ("by", "through", "of", "with", "without", "via")
_COORDINATORS = ("and", "but", "or", "so", "yet", "for", "then", NOTHING)
_AFTER_COORDINATOR = re.compile(r"\b(?:and|but|or)[\s,]*$", re.IGNORECASE)
_BEFORE_CONNECTIVE = re.compile(r"[\s,]*(?:so|then|yet|also|thus|therefore|that's why)\b(?! (?:much|many|far)\b)")
_MODIFIED = re.compile(
    r"(?:\b(?:is|was|not|just|only|even|ever|right|long|soon|shortly|immediately|especially|particularly|partly|mainly"
    r"|largely|simply)|['’]s)\s+$",
    re.IGNORECASE,
)
_MEASURED = re.compile(r"\b(?:minute|hour|day|night|week|month|year|decade)s?\s+$")


def all_prepositions(options: list[str]) -> bool:
    return bool(options) and all(option.split()[-1] in _PREPOSITIONS for option in options)


def all_adverbials(options: list[str]) -> bool:
    return all(option.endswith(",") or option == NOTHING for option in options)


def all_subordinators(options: list[str]) -> bool:
    return not any(option.endswith(",") or option.split()[0] in _COORDINATORS for option in options)


def capital(relation: Any) -> bool:
    return bool(relation.raw[relation.connective_spans[-1][0]].isupper())


def inside(relation: Any) -> bool:
    """Whether words of Arg2 come before the connective. A conjunction that opens the clause does not count."""
    start, arg2 = relation.connective_spans[-1][0], relation.arg2_spans
    before = " ".join(relation.raw[low : min(high, start)] for low, high in arg2 if low < start)
    return bool(set(re.findall(r"\w+", before.lower())) - {"and", "but", "or", "so"})


def fronted(relation: Any) -> bool:
    """Whether Arg2 comes before Arg1 ends, as in "When it rains, we stay"."""
    return bool(relation.connective_spans[-1][0] < relation.arg1_spans[-1][0])


def after_coordinator(relation: Any) -> bool:
    return bool(_AFTER_COORDINATOR.search(_before(relation)))


def before_connective(relation: Any) -> bool:
    """As "and" is in "and so"."""
    return bool(_BEFORE_CONNECTIVE.match(relation.raw, relation.connective_spans[-1][1]))


def modified(relation: Any) -> bool:
    """As in "only when", "that is because" and "two days after"."""
    measured = relation.connective in ("before", "after", "later") and _MEASURED.search(_before(relation))
    return bool(measured or _MODIFIED.search(_before(relation)))


@lru_cache(maxsize=8)
def starts(raw: str) -> list[int]:
    return [*prose.sentence_starts(raw), len(raw)]


def sentences(relation: Any, spans: Spans | None = None) -> tuple[int, int]:
    """The range of the whole sentences that hold the spans (by default, the connective and both arguments)."""
    spans = spans or [*relation.connective_spans, *relation.arg1_spans, *relation.arg2_spans]
    places = starts(relation.raw)
    low, high = min(start for start, _ in spans), max(end for _, end in spans)
    return places[bisect.bisect_right(places, low) - 1], places[bisect.bisect_left(places, high)]


def reduced(relation: Any, doc: Any) -> str:
    """ "coordinated" or "prepositional" when Arg2 is not a full clause, by the kind of connective; otherwise ""."""
    connective, arg2, heads = _parsed(relation, doc)
    clause = any(child.dep_ in _SUBJECTS and child in arg2 for head in heads for child in head.children)
    if clause or not connective or any(word.lower_ in ("i", "we", "he", "she", "they") for word in arg2[:1]):
        return ""
    if connective[0].pos_ == "CCONJ":
        return "" if capital(relation) else "coordinated"
    non_finite = not any(word.tag_ in _FINITE for word in heads)
    return "prepositional" if non_finite and connective[-1].pos_ in ("ADP", "SCONJ", "PART") else ""


def clause_follows(relation: Any, doc: Any) -> bool:
    """Whether the connective is followed by a finite clause that has a subject and could stand alone."""
    connective, _, heads = _parsed(relation, doc)
    if not connective or connective[-1].i + 1 == len(connective[-1].doc):
        return False
    last, following = connective[-1], connective[-1].nbor()
    phrase = last.pos_ == "NOUN" and following.lower_ in ("to", "of")  # "in addition to"
    embedded = following.lower_ in ("which", "who", "whom", "whose", "how") or (
        following.lower_ == "that" and following.dep_ == "mark"
    )
    if phrase or embedded:
        return False
    return any(
        _finite(head) and any(child.dep_ in _SUBJECTS and child.i > last.i for child in head.children) for head in heads
    )


def _finite(verb: Any) -> bool:
    auxiliaries = [child.tag_ for child in verb.children if child.dep_.startswith("aux")]
    return (verb.tag_ not in ("VBG", "VBN") and "TO" not in auxiliaries) or any(tag in _FINITE for tag in auxiliaries)


def _before(relation: Any) -> str:
    start = relation.connective_spans[-1][0]
    return str(relation.raw[max(0, start - 30) : start])


def _parsed(relation: Any, doc: Any) -> tuple[list[Any], list[Any], list[Any]]:
    """The words of the connective, those of Arg2, and those that head Arg2."""
    start = _extent(relation)[0]
    connective, arg2 = (
        [word for word in doc if any(low <= start + word.idx < high for low, high in spans)]
        for spans in (relation.connective_spans, relation.arg2_spans)
    )
    return connective, arg2, [w for w in arg2 if not w.is_punct and (w.head not in arg2 or w.head == w)]


def parses(relations: Sequence[Any], parser: str) -> Iterator[Any]:
    """For each relation, the parse of the sentences that hold its connective and Arg2. None with no parser."""

    def text(relation: Any) -> str:
        complete = relation.connective_spans and relation.arg2_spans
        return str(relation.raw[slice(*_extent(relation))]) if complete else ""

    if not parser:
        return repeat(None, len(relations))
    runs = ((same, len(list(own))) for same, own in groupby(map(text, relations)))
    docs = parsing.load(parser).pipe(runs, as_tuples=True, batch_size=64, disable=["lemmatizer"])
    return (doc for doc, count in docs for _ in range(count))


def _extent(relation: Any) -> tuple[int, int]:
    return sentences(relation, [*relation.connective_spans, *relation.arg2_spans])
