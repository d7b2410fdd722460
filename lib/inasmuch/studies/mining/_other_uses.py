"""The uses in which a marker joins no clauses: "for a while", "or otherwise", "think otherwise", "instead of"."""

from typing import Any

from inasmuch.studies.mining.syntax import is_word, only_leads, subject_follows, token_at, word_at

MODIFIER, COMPLEMENT, PHRASE = "modifies a word", "completes a verb", "is part of a fixed phrase"
NOUN, PREPOSITION = "is a noun or another content word", "takes a phrase, not a clause"
# What *otherwise* completes in the sense "differently", as in "think otherwise" and "unless you are told otherwise".
_TAKES_OTHERWISE = str.split(
    "act advise agree appear argue assume be behave believe choose claim conclude convince decide declare demonstrate "
    "determine dictate direct do expect feel hear hope imagine imply indicate inform insist instruct interpret know "
    "learn mark note notify order persuade pretend prove provide react request require rule say seem show specify "
    "state suggest suppose suspect teach tell think treat want wish"
)


def in_a_phrase(marker: Any, subordinates: bool) -> str:
    """Why the marker joins no clauses, if the words next to it show that."""
    doc, name = marker.doc, marker.text.lower()
    before = token_at(doc, marker.start - 1)
    if before is not None and before.text == "-" and not before.whitespace_ and not doc[before.i - 1].whitespace_:
        return "" if subject_follows(doc, marker.end) else PHRASE
    if name == "otherwise":
        return PHRASE if not subordinates and _otherwise_is_fixed(marker) else ""
    if len(marker) == 1 and (is_noun := _is_noun(marker)) is not None:
        return NOUN if is_noun else ""
    return PHRASE if marker[-1].lower_ != "otherwise" and _governs(marker) else ""


def _is_noun(marker: Any) -> bool | None:
    """None if nothing suggests that it is one."""
    doc, before, is_while = marker.doc, word_at(marker.doc, marker.start - 1), marker.text.lower() == "while"
    determined = before in ("a", "an", "the") or (before and doc[marker.start - 1].tag_ == "PRP$")
    if determined or marker.root.pos_ == "NOUN" or (is_while and before == "worth"):
        return not only_leads(doc[: marker.start])
    if is_while and before in ("little", "long", "short", "good"):
        return word_at(doc, marker.start - 2) in ("a", "very")
    return None


def _governs(marker: Any) -> bool:
    """As in "instead of", "in addition to" and "rather than"."""
    if (after := token_at(marker.doc, marker.end)) is None:
        return False
    owned = after.lower_ in ("to", "with") and after.dep_ == "prep" and after.head == marker[-1]
    of = after.lower_ == "of" and word_at(marker.doc, marker.end + 1) != "course"
    return of or (owned and len(marker) > 1) or (marker.text.lower(), after.lower_) == ("rather", "than")


def _otherwise_is_fixed(marker: Any) -> bool:
    doc, lead, after = marker.doc, word_at(marker.doc, marker.start - 1), token_at(marker.doc, marker.end)
    if subject_follows(doc, marker.end):
        return False
    if word_at(doc, marker.end) in ("known", "called", "referred") or lead in ("unless", "than"):
        return True
    if lead in ("except", "until", "as", "where", "if", "not"):
        return after is not None and after.tag_ in ("VBN", "VBD") and after.lemma_ in _TAKES_OTHERWISE
    set_off = word_at(doc, marker.start - 2) == "," == word_at(doc, marker.end)
    return not only_leads(doc[: marker.start]) and (
        (lead == "or" and not set_off) or (lead == "and" and not is_word(after))
    )


def completes(marker: Any, subject: bool) -> bool:
    """Whether *otherwise* follows a verb that takes it, with at most an object pronoun or an adverb between."""
    doc = marker.doc
    for token in reversed(list(doc[max(0, marker.start - 3) : marker.start])):
        if token.pos_ in ("VERB", "AUX") or token.lemma_.lower() in _TAKES_OTHERWISE:
            lemma, ends = token.lemma_.lower(), not is_word(token_at(doc, marker.end))
            if lemma in ("be", "do") and (token.dep_ in ("aux", "auxpass") or token.i + 1 < marker.start):
                return False
            modal = any(child.lower_ in ("would", "might", "'d") for child in token.children)
            counterfactual = modal and token.dep_ in ("relcl", "advcl")  # "things that I would not know otherwise"
            return lemma in _TAKES_OTHERWISE and (lemma != "be" or ends) and not counterfactual
        if token.pos_ not in ("PRON", "ADV", "PROPN", "NOUN", "DET") or (subject and token.pos_ != "PRON"):
            return False
    return False
