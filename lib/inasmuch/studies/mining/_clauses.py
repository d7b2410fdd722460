"""Decide from an English parse whether a marker joins clauses, where it stands, and which clauses they are.

As in the PDTB, the right side is the clause that the marker belongs to, wherever that stands. The small parser often
misattaches a marker, so the words next to it are asked first, and the tree only where they leave a choice.
"""

import re
from typing import Any, NamedTuple

from inasmuch.studies.mining._other_uses import COMPLEMENT, MODIFIER, NOUN, PHRASE, PREPOSITION, completes, in_a_phrase
from inasmuch.studies.mining.syntax import (
    BREAKS,
    COORDINATORS,
    FINITE,
    FOCUS,
    LEADS,
    SUBJECTS,
    SUBORDINATORS,
    has_verb,
    host_of,
    is_word,
    only_leads,
    subject_follows,
    token_at,
    word_at,
)

_LINKING = ("appear", "be", "feel", "look", "remain", "seem", "sound", "stay")
_HEDGES = ("believe", "doubt", "guess", "suppose", "suspect", "think")
_EMBEDDED = "its clause is embedded in the other"
_ALSO_ADVERBS = ("though", "once", "before", "after", "since")


class Reading(NamedTuple):
    """`position` is empty, and `reason` is not, where the marker joins no clauses."""

    position: str = ""
    lhs: str = ""
    rhs: str = ""
    reason: str = ""
    obstacle: str = ""


def read(marker: Any, previous: str) -> Reading:
    """`marker` is a span of a parsed sentence, and `previous` the sentence before that one."""
    doc, last = marker.doc, marker[-1]
    subordinates = last.lower_ in SUBORDINATORS and (len(marker) == 1 or last.tag_ in ("IN", "WRB", "WDT"))
    subordinates = subordinates or last.dep_ == "mark" or last.lower_ in ("of", "to")
    if last.lower_ in _ALSO_ADVERBS and not is_word(token_at(doc, marker.end)):
        if marker.text.lower() != "though":
            return Reading(reason=MODIFIER)
        subordinates = False
    if reason := in_a_phrase(marker, subordinates):
        return Reading(reason=reason)
    return _subordinator(marker, previous) if subordinates else _adverbial(marker, previous)


def _left(doc: Any, end: int, previous: str) -> str:
    """What precedes token `end`, less the words and marks that only link it to what follows."""
    if only_leads(doc[:end]):
        return previous
    while end and (doc[end - 1].lower_ in LEADS | FOCUS or BREAKS.fullmatch(doc[end - 1].text)):
        end -= 1
    return doc[:end].text


def _right(doc: Any, start: int, opened: int) -> Any:
    """From token `start` to the sentence's end, or to that of a bracket which is open at token `opened`."""
    while start < len(doc) and BREAKS.fullmatch(doc[start].text) and doc[start].text not in "([":
        start += 1
    if doc[:opened].text.count("(") > doc[:opened].text.count(")"):
        depth = 1
        for token in doc[start:]:
            depth += {"(": 1, ")": -1}.get(token.text, 0)
            if depth == 0:
                return doc[start : token.i]
    return doc[start:]


def _subordinator(marker: Any, previous: str) -> Reading:
    doc, last, after = marker.doc, marker[-1], token_at(marker.doc, marker.end)
    if after is None:
        return Reading(reason=NOUN)
    roles = {child.dep_: child for child in last.children if child.i >= marker.end}
    head = roles.get("pcomp") or roles.get("pobj") or (last.head if last.head.i >= marker.end else after)
    finite = subject_follows(doc, marker.end) or (last.dep_ == "mark" and _has_subject(head, marker.end, len(doc)))
    if reason := _takes_no_clause(marker, head, finite):
        return Reading(reason=reason)
    obstacle = "" if finite else "its clause has no subject and finite verb"
    lead = word_at(doc, marker.start - 1)
    if lead in FOCUS:
        lead = word_at(doc, marker.start - 2)
    if lead == "," and not finite and (sides := _parenthesis(marker)):
        return Reading("medial", *sides, "", obstacle)
    if sides := _fronted(marker, last if last.dep_ == "prep" else head, lead):
        return Reading("fronted", *sides, "", obstacle)
    if finite and not only_leads(doc[: marker.start]) and not has_verb(doc[: marker.start]):
        obstacle = "its clause interrupts the other"
    return _initial(marker, previous)._replace(obstacle=obstacle)


def _has_subject(head: Any, start: int, end: int) -> bool:
    return any(child.dep_ in SUBJECTS and start <= child.i < end for child in head.children)


def _initial(marker: Any, previous: str) -> Reading:
    doc = marker.doc
    return Reading("initial", _left(doc, marker.start, previous), _right(doc, marker.end, marker.start).text)


def _takes_no_clause(marker: Any, head: Any, finite: bool) -> str:
    last = marker[-1]
    if not finite and last.lower_ not in ("while", "whilst", "whereas", "although", "though", "unless", "lest"):
        if last.nbor().tag_ not in ("VBG", "VBN", "VB") and last.dep_ not in ("mark", "advmod"):
            return PREPOSITION
        if last.dep_ == "advmod" and last.tag_ != "WRB":
            return MODIFIER
    if head.dep_ in ("ccomp", "relcl") and head.head.i < marker.start and marker.text.lower() in ("if", "when", "that"):
        return COMPLEMENT if head.dep_ == "ccomp" else MODIFIER
    return ""


def _parenthesis(marker: Any) -> tuple[str, str] | None:
    """The sides of "Prices, while high, are fair"."""
    doc = marker.doc
    comma = next((token.i for token in doc[marker.end :] if token.text == ","), len(doc))
    if comma + 1 < len(doc) and doc[comma + 1].tag_ in FINITE:
        return f"{doc[: marker.start].text.rstrip(', ')} {doc[comma + 1 :].text}", doc[marker.end : comma].text
    return None


def _fronted(marker: Any, clause: Any, lead: str) -> tuple[str, str] | None:
    """The sides of "While it rained, we stayed in". `lead` is the word before the marker."""
    doc, governor = marker.doc, clause.head
    opens = only_leads(doc[: marker.start]) or lead in (*COORDINATORS, "that", "because", ";", ":")
    precedes = governor.i > clause.i and not _has_subject(governor, 0, marker.start)
    if not (opens or precedes or (lead == "," and word_at(doc, marker.start - 2) in COORDINATORS)):
        return None
    end = clause.right_edge.i + 1 if governor.i > clause.i else len(doc)
    if "," not in (word_at(doc, end), word_at(doc, end - 1)):
        end = next((t.i for t in doc[marker.end + 1 :] if t.text == "," and subject_follows(doc, t.i + 1)), end)
    main = _right(doc, end, marker.start)
    if end > marker.end and has_verb(main) and (opens or "," in (word_at(doc, end), word_at(doc, end - 1))):
        return main.text, doc[marker.end : end].text.strip(", ")
    return None


def _adverbial(marker: Any, previous: str) -> Reading:
    doc, name, initial = marker.doc, marker.text.lower(), _initial(marker, previous)
    if name in ("however", "so", "too", "as") and _grades(marker) and marker.root.head.i >= marker.end:
        return Reading(reason=MODIFIER)
    if only_leads(doc[: marker.start]):
        return initial
    subject = subject_follows(doc, marker.end)
    if _in_a_noun_phrase(marker, subject):
        return Reading(reason=MODIFIER)
    if found := _between_clauses(marker, subject, initial):
        return found
    if name == "otherwise" and completes(marker, subject):
        return Reading(reason=COMPLEMENT)
    if subject and is_word(token_at(doc, marker.end)) and not _interrupts(marker) and has_verb(doc[: marker.start]):
        return initial  # a run-on sentence
    if (
        len(marker) == 1
        and marker.root.pos_ in ("VERB", "ADJ", "NOUN", "PROPN")
        and name not in ("otherwise", "instead")
    ):
        return Reading(reason=NOUN)
    return _medial(marker, previous)


def _grades(marker: Any) -> bool:
    after = token_at(marker.doc, marker.end)
    return after is not None and after.pos_ in ("ADJ", "ADV") and marker.root.head.pos_ in ("ADJ", "ADV", "DET")


def _interrupts(marker: Any) -> bool:
    """Whether it stands between a subject and its verb."""
    host = host_of(marker.root)
    return marker.start < host.i and _has_subject(host, 0, marker.start)


def _in_a_noun_phrase(marker: Any, subject: bool) -> bool:
    before, after, name = marker[0].nbor(-1), token_at(marker.doc, marker.end), marker.text.lower()
    if before.lower_ in ("a", "an", "the") or (
        before.tag_ in ("DT", "PRP$", "POS") and _grades(marker) and not subject
    ):
        return True
    set_off = before.lower_ in LEADS or name in COORDINATORS or BREAKS.fullmatch(before.text)
    attributive = is_word(after) and marker.root.head.i >= marker.end and marker.root.head.dep_ == "amod"
    if attributive and not set_off and (not subject or before.pos_ == "ADP"):
        return True
    takes_object = before.pos_ == "ADP" or (before.pos_ == "VERB" and before.lemma_ not in _LINKING)
    return name == "otherwise" and takes_object and not subject and getattr(after, "pos_", "") == "ADJ"


def _between_clauses(marker: Any, subject: bool, initial: Reading) -> Reading | None:
    """The reading of a conjunction, or of an adverbial that follows one or a break. None if it is neither."""
    doc, name, before = marker.doc, marker.text.lower(), marker[0].nbor(-1)
    linked, broken, after_verb = before.lower_ in LEADS, BREAKS.fullmatch(before.text), has_verb(doc[: marker.start])
    following = next((token for token in doc[marker.end :] if is_word(token) and token.pos_ != "ADV"), None)
    if name == "otherwise" and broken and word_at(doc, marker.end) == "," and after_verb:
        return initial
    if name in COORDINATORS:
        if after_verb and not subject and getattr(following, "pos_", "") in ("VERB", "AUX"):
            return initial._replace(obstacle="its clause shares a subject with the other")
        return initial if subject else Reading(reason=PREPOSITION)
    if following is None or not (linked or (broken and (subject or not _interrupts(marker)))):
        return None
    return initial if subject else _without_a_subject(marker, following, linked, initial)


def _without_a_subject(marker: Any, following: Any, linked: bool, initial: Reading) -> Reading | None:
    doc = marker.doc
    if following.tag_ == "VB" or following.lower_ in ("if", "why", "what", "how", "please"):
        return initial
    is_fixed = (word_at(doc, marker.start - 1), marker.text.lower()) == ("and", "otherwise")
    if is_fixed and following.pos_ != "VERB" and not is_word(token_at(doc, marker.end)):
        return Reading(reason=PHRASE)
    if linked or (has_verb(doc[: marker.start]) and following.tag_ not in FINITE and following.pos_ != "CCONJ"):
        return initial._replace(obstacle="its clause has no subject of its own")
    return None


def _medial(marker: Any, previous: str) -> Reading:
    """The marker is taken out of its clause, so that the sides read as if it had stood between them."""
    doc, host = marker.doc, host_of(marker.root)
    while (host.dep_ == "ccomp" and host.head.i < host.i) or (host.dep_ in ("advcl", "csubj") and host.head.i > host.i):
        host = host.head  # "I think you would otherwise miss it", "If you instead walk, it is free"
    own = [t for t in host.lefts if t.dep_ not in ("ccomp", "parataxis", "cc", "punct") and t.lower_ not in LEADS]
    ends = [t.right_edge.i + 1 for t in host.lefts if t.dep_ in ("ccomp", "parataxis")]
    apart = max((end for end in ends if end <= marker.start), default=0)
    start = min([t.left_edge.i for t in own if t.i >= apart] + [host.i, marker.start])
    start = max([start] + [t.i + 1 for t in doc[start : marker.start] if t.text in ";:"])
    obstacle = _obstacle(host, own, start) or _second_subject(marker, start)
    return Reading("medial", _left(doc, start, previous), _without(marker, start), "", obstacle)


def _obstacle(host: Any, own: list[Any], start: int) -> str:
    doc = host.doc
    opened = any(t.dep_ == "mark" or t.tag_ in ("WRB", "WDT", "WP") for t in own if t.i == start)
    if opened or host.dep_ in ("relcl", "acl", "pcomp") or (start and doc[start - 1].tag_ == "WRB"):
        return "" if only_leads(doc[:start]) else _EMBEDDED
    if not _has_subject(host, 0, len(doc)) and not only_leads(doc[:start]):
        return "its clause has no subject of its own"
    if host.lemma_ in ("have", "do", "would", "might") and not any(map(is_word, host.rights)):
        return "its clause is elliptical"  # "as hard as we might otherwise have"
    return ""


def _second_subject(marker: Any, start: int) -> str:
    """The parser misses many relative clauses."""
    commas = [token.i + 1 for token in marker.doc[start : marker.start - 1] if token.text == ","]
    subjects = [token for token in marker.doc[max([start, *commas]) : marker.start] if token.dep_ in SUBJECTS]
    return _EMBEDDED if any(token.head.lemma_ not in _HEDGES for token in subjects[:-1]) else ""


def _without(marker: Any, start: int) -> str:
    """The clause from `start`, without the marker and its own commas."""
    doc, first, last = marker.doc, marker.start, marker.end
    whole = _right(doc, start, marker.start)
    past_comma = last + 1 if word_at(doc, last) == "," else last
    before_verb = any(token.tag_ in FINITE for token in doc[last : past_comma + 1])
    if word_at(doc, first - 1) == "," and (before_verb or not is_word(token_at(doc, last))):
        first, last = first - 1, past_comma
    elif before_verb:
        last = past_comma
    head, tail = doc[whole.start : first].text, doc[last : max(last, whole.end)].text
    if not head:
        return tail.lstrip(", ")
    if only_leads(doc[:start]) and doc[whole.start].pos_ != "PROPN" and not re.match(r"I\b|.[A-Z]", head):
        head = head[0].lower() + head[1:]
    return f"{head} {tail}" if tail and doc[last - 1].whitespace_ else head + tail
