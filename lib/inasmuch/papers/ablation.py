"""Does a model use a cue? Edit the cue out of an English passage, edit a random word instead, and compare.

Liu, Webber and Rohde propose this as a next step (§4.3). The edits are made by rule from a parse, so read a few.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import parsing, prose
from inasmuch.errors import InputError
from inasmuch.studies.files.definition import MarkerStudy

__all__ = ["edits"]
_Change = tuple[int, int, str]  # the words from the first index up to the second give way to the text
_OPEN_CLASSES = ("NOUN", "VERB", "ADJ", "ADV")


def edits(study: MarkerStudy, passages: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Two edited copies of each of the `passages` of an English `study`, for each cue that the passage has.

    The columns are `id`, `passage` (the original's id), `cue`, `edit`, `lhs`, `rhs` and any `context`. Where `edit` is
    "cue", the cue's first occurrence is removed or swapped. Where it is "control", the cue stays and another word on
    the same side, drawn with this `seed`, is edited. That word is removed if the cue was, and otherwise swapped for a
    word of the corpus with the same tag. A cue that leaves no word for a control gets neither row. With no parser the
    table is empty.

    >>> passage = pd.DataFrame({"id": ["1"], "lhs": ["Never run."], "rhs": ["the milk won't last."]})
    >>> edits(studies.load("otherwise"), passage).query("cue == 'negation on the right'")["rhs"].iloc[0]
    'the milk will last.'
    """
    if study.language.code != "en":
        raise InputError(f"{study.name} is a study of {study.language.code!r}, but the cues are English.")
    columns = ["id", "passage", "cue", "edit", "lhs", "rhs"]
    if "context" in passages:
        columns.append("context")
    if not parsing.available(study.language.parser):
        return pd.DataFrame(columns=columns)
    parsed = {side: list(parsing.load(study.language.parser).pipe(passages[side])) for side in ("lhs", "rhs")}
    stock = _words_by_tag([*parsed["lhs"], *parsed["rhs"]])
    rows = []
    for cue, (side, rule) in _CUES.items():
        for passage, doc in zip(passages.to_dict("records"), parsed[side], strict=True):
            change = next(filter(None, map(rule, doc)), None)
            if change is None:
                continue
            random = np.random.default_rng([seed, zlib.crc32(f"{passage['id']}|{cue}".encode())])
            control = _control(doc, change, rule is _negation, stock, random)
            if control is None:
                continue
            for edit, made in (("cue", change), ("control", control)):
                names = {"id": f"{passage['id']} ({cue}, {edit})", "passage": passage["id"], "cue": cue, "edit": edit}
                rows.append(passage | names | {side: _applied(doc, made)})
    return pd.DataFrame(rows, columns=columns)


def _negation(word: Any) -> _Change | None:
    """Remove it: "won't go" gives "will go", and "is never late" gives "is late"."""
    following = word.doc[word.i + 1 : word.i + 2]
    if word.dep_ != "neg" or word.norm_ not in ("not", "never") or word.head.pos_ not in ("VERB", "AUX"):
        return None
    if following.text.lower() in ("only", "just", "yet", "until"):
        return None
    if word.i and not word.nbor(-1).whitespace_ and word.nbor(-1).is_alpha:
        host = word.nbor(-1)
        return None if host.lower_ == "ai" else (host.i, word.i + 1, host.norm_)
    return word.i, word.i + 1, ""


def _modal(modals: Collection[str], other: str) -> Callable[[Any], _Change | None]:
    """Swap a modal that is not negated, since *must not* and *cannot* mean much the same."""

    def rule(word: Any) -> _Change | None:
        spelt = {"'d": "would"}.get(word.norm_, word.norm_) if word.tag_ == "MD" else ""
        if spelt not in modals or _has(word.head, "neg") or word.doc[word.i + 1 : word.i + 2].text == "better":
            return None
        attached = word.i and not word.nbor(-1).whitespace_ and word.nbor(-1).is_alpha
        return word.i, word.i + 1, " " + other if attached else other

    return rule


def _priority_modal(word: Any) -> _Change | None:
    """Swap it: "must go", "should go", "has to go" and "needs to go" give "can go"."""
    before_to = word.doc[word.i + 1 : word.i + 2].text == "to" and word.nbor().tag_ == "TO"
    if before_to and word.lower_ in ("have", "has", "need", "needs", "ought") and not _has(word, "aux", "neg"):
        return word.i, word.i + 2, "can"
    return _modal(("must", "should"), "can")(word)


def _imperative(word: Any) -> _Change | None:
    """Give it a subject: "Just take a coat" gives "You just take a coat"."""
    if word.dep_ != "ROOT" or word.tag_ != "VB" or word.lower_ in ("be", "let"):
        return None
    if _has(word, "nsubj", "nsubjpass", "csubj", "expl", "intj") or word.sent.text.endswith("?"):
        return None
    helpers = [child.norm_ for child in word.lefts if child.dep_ in ("aux", "neg")]
    if helpers not in ([], ["do", "not"], ["never"]):
        return None
    first = word
    while first.i and first.nbor(-1).head == word and first.nbor(-1).dep_ in ("aux", "neg", "advmod"):
        first = first.nbor(-1)
    return first.i, first.i + 1, f"you {first.lower_}"


def _if(word: Any) -> _Change | None:
    """Swap it: "If it rains" gives "Since it rains", which leaves no other case open."""
    if word.lower_ != "if" or word.head.dep_ != "advcl" or not _has(word.head, "nsubj", "nsubjpass", "expl"):
        return None
    other_use = word.i and word.nbor(-1).lower_ in ("even", "as", "only", "what", "is", "sure", "know")
    return None if other_use else (word.i, word.i + 1, "since")


_CUES: dict[str, tuple[str, Callable[[Any], _Change | None]]] = {
    "negation on the left": ("lhs", _negation),
    "negation on the right": ("rhs", _negation),
    "priority modal on the left": ("lhs", _priority_modal),
    "plausibility modal on the left": ("lhs", _modal(("can", "could", "may", "might"), "must")),
    "modal on the right": ("rhs", _modal(("will", "would", "may", "might"), "can")),
    "imperative on the left": ("lhs", _imperative),
    "if on the left": ("lhs", _if),
}


def _has(word: Any, *relations: str) -> bool:
    return any(child.dep_ in relations for child in word.children)


def _is_plain(word: Any) -> bool:
    """A content word between spaces or ordinary punctuation, which can go without breaking another word."""
    after = word.whitespace_ or word.doc[word.i + 1 : word.i + 2].text in ("", ".", ",", "!", "?", ";")
    alone = (not word.i or word.nbor(-1).whitespace_) and after
    return bool(alone) and word.is_alpha and word.pos_ in _OPEN_CLASSES and not word.is_stop and word.lemma_ != "need"


def _words_by_tag(docs: Iterable[Any]) -> dict[str, list[str]]:
    stock = defaultdict(list)
    for word in (word for doc in docs for word in doc if _is_plain(word)):
        stock[word.tag_].append(word.lower_)
    return {tag: sorted(set(words)) for tag, words in stock.items()}


def _control(doc: Any, cue: _Change, remove: bool, stock: dict[str, list[str]], random: Any) -> _Change | None:
    words = [word for word in doc if _is_plain(word) and not cue[0] <= word.i < cue[1]]
    if not remove:
        words = [word for word in words if len(stock[word.tag_]) > 1]
    if not words:
        return None
    word = words[random.integers(len(words))]
    if remove:
        return word.i, word.i + 1, ""
    others = stock[word.tag_]
    step = random.integers(1, len(others))
    return word.i, word.i + 1, others[(others.index(word.lower_) + step) % len(others)]


def _applied(doc: Any, change: _Change) -> str:
    start, end, text = change
    before, after = doc.text[: doc[start].idx], doc.text[doc[start:end].end_char :]
    if not text and before.endswith(" "):
        before = before.rstrip()
    elif not text:
        after = after.lstrip(" ,")
    if doc[start].is_title and doc[start].is_sent_start:
        return before + prose.capitalized(text + after)
    return before + text + after
