"""`[PRON] ¬[AUX]` for English: "Take an umbrella" gives "you don't", and "She wasn't there" gives "she was"."""

from typing import Any

import pandas as pd

from inasmuch import parsing

_PERSONAL = {"i": "I", "me": "I", "you": "you", "he": "he", "she": "she", "it": "it", "we": "we", "they": "they"}
_PERSONAL |= {"there": "there", "one": "one", "us": "we", "these": "they", "those": "they"}
_PERSONAL |= dict.fromkeys(["everyone", "everybody", "someone", "somebody", "nobody", "anyone", "people"], "they")
_GENDERED = dict.fromkeys(["mr", "mr.", "sir", "man", "boy", "father", "brother", "son", "husband", "uncle"], "he")
_GENDERED |= dict.fromkeys(["mrs", "mrs.", "ms", "ms.", "miss", "woman", "girl", "mother", "sister", "daughter"], "she")
_GENDERED |= dict.fromkeys(["wife", "aunt", "lady", "grandmother"], "she")
_IRREGULAR = {
    "will": "won't",
    "can": "can't",
    "shall": "shan't",
    "am": "am not",
    "may": "may not",
    "might": "might not",
}
_PLURAL = {"is": "are", "was": "were", "has": "have", "does": "do"}
_FINITE = ("MD", "VBD", "VBP", "VBZ")
_DEFAULT = "it isn't"


def negations(passages: pd.DataFrame, parser: str = parsing.ENGLISH) -> pd.DataFrame:
    """`negation` and `negation_from` for each passage: its own `negation` cell, the parse, or a default.

    The parse is of the main clause of the left side's last sentence. A side with no verb gets "it isn't". With no
    parser and no cell, the value is missing.
    """
    rows: list[tuple[str | None, str]] = []
    for lhs, given in zip(passages["lhs"], passages.get("negation", [""] * len(passages)), strict=True):
        if given:
            rows.append((given, "column"))
        elif parsing.available(parser):
            found = _from_parse(list(parsing.load(parser)(lhs).sents)[-1].root)
            rows.append((found, "parse") if found else (_DEFAULT, "default"))
        else:
            rows.append((None, "not computed"))
    return pd.DataFrame(rows, passages.index, ["negation", "negation_from"])


def _from_parse(root: Any) -> str | None:
    if root.pos_ not in ("VERB", "AUX"):
        return None
    children = list(root.children)
    subjects = [word for word in children if word.dep_ in ("expl", "nsubj", "nsubjpass", "csubj", "csubjpass")]
    helpers = [word for word in children if word.dep_ in ("aux", "auxpass") and word.tag_ != "TO"]
    finite = helpers[0] if helpers else root
    if not subjects and root.tag_ in ("VB", "VBP") and (not helpers or finite.lemma_.lower() == "do"):
        pronoun = "we" if root.lower_ == "let" and root.doc[root.i + 1 :][:1].text in ("'s", "’s", "us") else "you"
        auxiliary = "do"
    elif subjects or finite.tag_ in _FINITE:
        pronoun = _pronoun(subjects[0], finite) if subjects else "it"
        auxiliary = _agreeing(pronoun, _auxiliary(finite, bool(helpers), root))
    else:
        return None
    return f"{pronoun} " + (auxiliary if _is_negative(root, subjects) else _IRREGULAR.get(auxiliary, f"{auxiliary}n't"))


def _is_negative(root: Any, subjects: list[Any]) -> bool:
    words = {word.lower_ for subject in subjects for word in (subject, *subject.lefts)}
    return any(word.dep_ == "neg" for word in root.children) or bool(
        words & {"no", "nobody", "nothing", "none", "neither"}
    )


def _agreeing(pronoun: str, auxiliary: str) -> str:
    if pronoun in ("he", "she", "it"):
        return {plural: singular for singular, plural in _PLURAL.items()}.get(auxiliary, auxiliary)
    is_plural = pronoun in ("I", "you", "we", "they") and (pronoun, auxiliary) != ("I", "was")
    return _PLURAL.get(auxiliary, auxiliary) if is_plural else auxiliary


def _pronoun(subject: Any, finite: Any) -> str:
    joined = [word.lower_ for word in (subject, *subject.conjuncts)]
    if len(joined) > 1 and subject.dep_.startswith("nsubj"):
        return "we" if {"i", "we", "me"} & set(joined) else "you" if "you" in joined else "they"
    if subject.lower_ in _PERSONAL and subject.pos_ != "NUM":
        return _PERSONAL[subject.lower_]
    if subject.tag_ in ("NNS", "NNPS") or finite.tag_ == "VBP" or finite.lower_ == "were":
        return "they"
    cues = [subject, *(word for word in subject.lefts if word.dep_ == "compound")]
    if subject.pos_ == "PROPN":  # a name's gender shows only in a pronoun that refers back to it
        later = {"he": "he", "his": "he", "him": "he", "she": "she", "her": "she"}
        found = next((later[word.lower_] for word in subject.doc[subject.i :] if word.lower_ in later), "it")
    else:
        found = "it"
    return next((_GENDERED[word.lower_] for word in cues if word.lower_ in _GENDERED), found)


def _auxiliary(finite: Any, is_helper: bool, root: Any) -> str:
    word = finite.norm_.lower().replace("’", "'")
    if word == "'d":
        return "had" if root.tag_ == "VBN" and not any(w.lower_ in ("have", "be") for w in root.lefts) else "would"
    if word == "'s":
        perfect = is_helper and (root.lower_ in ("got", "been") or any(w.lower_ == "been" for w in root.lefts))
        return "has" if perfect else "is"
    if finite.lemma_.lower() == "be" and word in ("am", "is", "are", "was", "were"):
        return word
    if is_helper and (finite.tag_ == "MD" or finite.lemma_.lower() in ("have", "do") or word == "have"):
        return word
    return {"VBD": "did", "VBN": "did", "VBZ": "does"}.get(finite.tag_, "do")
