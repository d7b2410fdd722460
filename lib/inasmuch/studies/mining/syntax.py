"""English function words, and small questions about a spaCy parse."""

import re
from typing import Any

SUBORDINATORS = {"after", "although", "as", "because", "before", "if", "lest", "once", "since", "that", "though"}
SUBORDINATORS |= {"till", "unless", "until", "when", "whenever", "whereas", "while", "whilst"}
COORDINATORS = frozenset(["and", "but", "or", "nor", "so", "yet"])
LEADS = COORDINATORS | {"because", "cause", "cuz", "as", "since", "for", "though", "although", "else", "&"}
FOCUS = frozenset(["even", "especially"])
BREAKS = re.compile(r"[,;:(\[—–…]|-+|\.\.+")
FINITE = ("MD", "VBD", "VBP", "VBZ")
SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass", "expl")


def token_at(doc: Any, index: int) -> Any:
    return doc[index] if 0 <= index < len(doc) else None


def is_word(token: Any) -> bool:
    return token is not None and any(map(str.isalnum, token.text))


def word_at(doc: Any, index: int) -> str:
    return doc[index].lower_ if 0 <= index < len(doc) else ""


def has_verb(tokens: Any) -> bool:
    return any(token.pos_ in ("VERB", "AUX") for token in tokens)


def only_leads(tokens: Any) -> bool:
    """Nothing but "But", "So,", "Well,", "Edit:" or punctuation."""
    words = [token for token in tokens if any(map(str.isalpha, token.text))]
    return len(words) < 4 and all(
        word.lower_ in LEADS or word.pos_ in ("ADV", "INTJ") or word_at(word.doc, word.i + 1) == ":" for word in words
    )


def subject_follows(doc: Any, start: int) -> bool:
    """Whether a new subject and its verb start here."""
    if word_at(doc, start) in ("so", "because", "since", "but", "and"):
        return False
    for token in doc[start:]:
        if token.dep_ in SUBJECTS and token.head.i > token.i:
            edge = token.left_edge.i
            return edge >= start - 1 and all(t.pos_ in ("ADV", "PUNCT", "SCONJ") for t in doc[start:edge])
        if token.tag_ in FINITE or token.tag_ in ("WDT", "WP"):
            return False
    return False


def host_of(token: Any) -> Any:
    """The head of the smallest clause that holds the token."""
    for head in token.ancestors:
        clausal = head.dep_ in ("relcl", "advcl", "acl") or (head.dep_ == "conj" and head.pos_ in ("VERB", "AUX"))
        if clausal or head.dep_ == "ROOT" or any(child.dep_ in SUBJECTS for child in head.children):
            return head
    return token
