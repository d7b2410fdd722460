"""From explicit discourse relations to slots: the screening and sampling of Yung, Scholman and Demberg (2021)."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import parsing, prose
from inasmuch.errors import InputError
from inasmuch.papers import _slot_syntax as syntax
from inasmuch.studies import slots
from inasmuch.studies.files.definition import SlotStudy
from inasmuch.tables.columns import sample

KEPT = "kept"
# In the order in which they are tried. A relation is counted under the first that applies.
REASONS = (
    "connective, argument or sense missing",
    "several senses",
    "pragmatic use",
    "coordinated verb phrases",
    "prepositional use",
    "connective inside its argument",
    "sense has no options",
    "connective not among the options",
    # Ours: with some option in the slot, these would be ungrammatical however they were punctuated.
    "after and, but or or",
    "before another connective",
    "connective has a modifier",
    "no full clause follows",
    "before its main clause",
)
_NEED_A_PARSE = ["coordinated verb phrases", "prepositional use", "no full clause follows"]


def screen(study: SlotStudy, relations: pd.DataFrame, balanced: bool = False, strict: bool = True) -> pd.DataFrame:
    """Add `sense`, `original` and `reason`, which is one of REASONS or "kept".

    A relation is screened out where its syntax would rule the other options out. Several senses and a connective inside
    its argument count only for a `balanced` sample. `strict=False` leaves out the last five reasons, which the paper
    does not list. With no parser, the three reasons that need a parse are not applied.
    """
    senses: dict[tuple[Any, ...], set[str]] = {}  # GDTB gives a connective's second sense a row of its own
    for relation in relations.itertuples():
        senses.setdefault((relation.raw, *relation.connective_spans), set()).update(relation.senses)
    parser = study.language.parser if parsing.available(study.language.parser) else ""
    rows, widened, about = [], [], []
    for relation in relations.itertuples():
        sense = slots.sense_name(study, relation.senses[0]) if relation.senses else None
        options = study.options.get(sense or "", [])
        names = [slots.name(option) for option in options]
        about.append((len(senses[relation.raw, *relation.connective_spans]) > 1, sense, options, names))
        widened.append(_with_and(relation, names))
    docs = syntax.parses(widened, parser)
    for relation, doc, (several, sense, options, names) in zip(widened, docs, about, strict=True):
        written = slots.name(relation.connective)
        original = next((o for o in names if o == written or ("..." in written and _same_halves(o, written))), written)
        applies = _reasons(relation, doc, options, original, balanced, several)
        if strict:
            applies = chain(applies, _ungrammatical(relation, options, doc))
        reason = next((reason for reason, yes in zip(REASONS, applies, strict=False) if yes), KEPT)
        rows.append((sense, original, reason, relation.connective_spans))
    added = pd.DataFrame(rows, relations.index, ["sense", "original", "reason", "connective_spans"], dtype=object)
    return relations.assign(**added)


def _reasons(
    relation: Any, doc: Any, options: list[str], original: str, balanced: bool, several: bool
) -> Iterator[bool]:
    """Whether each of the paper's REASONS applies. Only the first can be asked of an incomplete relation."""
    names = [slots.name(option) for option in options]
    yield not (relation.connective and relation.arg1_spans and relation.arg2_spans and relation.senses)
    yield balanced and several
    yield "SpeechAct" in relation.senses[0]
    reduced = "" if doc is None else syntax.reduced(relation, doc)
    yield reduced == "coordinated"
    yield reduced == "prepositional" and not syntax.all_prepositions(names)
    yield balanced and syntax.inside(relation)
    yield not options
    yield original not in names


def _ungrammatical(relation: Any, options: list[str], doc: Any) -> Iterator[bool]:
    """Whether each of the last five REASONS applies."""
    needs_clause = not syntax.all_prepositions(options) and not syntax.all_adverbials(options)
    yield syntax.after_coordinator(relation)
    yield syntax.before_connective(relation)
    yield syntax.modified(relation) and not syntax.inside(relation)
    yield needs_clause and (syntax.inside(relation) or (doc is not None and not syntax.clause_follows(relation, doc)))
    yield syntax.fronted(relation) and not syntax.all_subordinators(options)


def _with_and(relation: Any, options: list[str]) -> Any:
    """The corpus annotates "and then" as two connectives. Where it is one option, the slot covers both words."""
    if len(relation.connective_spans) == 1 and f"and {relation.connective}" in options:
        start, end = relation.connective_spans[0]
        if re.search(r"(?i)\band $", relation.raw[max(0, start - 5) : start]):
            return relation._replace(connective=relation.raw[start - 4 : end], connective_spans=[(start - 4, end)])
    return relation


def counts(study: SlotStudy, screened: pd.DataFrame) -> pd.DataFrame:
    """The number of `relations` for each `reason`."""
    table = screened["reason"].value_counts().reindex([*REASONS, KEPT], fill_value=0).astype(object)
    if not parsing.available(study.language.parser):
        table[_NEED_A_PARSE] = "not computed"
    return table.rename("relations").reset_index()


def balance(screened: pd.DataFrame, per_sense: int = 18, seed: int = 0, even: bool = True) -> pd.DataFrame:
    """Up to `per_sense` kept relations of each sense, at random, with its connectives taking turns.

    The turns end when only one connective is left, so none has more items than the next commonest could supply, and a
    sense with a single connective gets one item. With `even=False` the last connective fills the sense up.
    """
    kept = screened[screened["reason"] == KEPT]
    shuffled = kept.iloc[np.random.default_rng(seed).permutation(len(kept))]
    turns = shuffled.groupby(["sense", "original"]).cumcount().sort_values(kind="stable")
    if even:
        turns = turns[(turns == 0) | (turns.groupby([kept["sense"], turns]).transform("size") > 1)]
    return kept.loc[turns.index].groupby("sense").head(per_sense).sort_index()


def to_slots(study: SlotStudy, screened: pd.DataFrame, context: int = 0, limit: int = 0) -> pd.DataFrame:
    """The kept relations as `slots.load` would give them.

    `text` is the sentences that hold both arguments, and `context` is that many sentences before them.
    """
    kept = sample(screened[screened["reason"] == KEPT], limit, "sense")
    if kept.empty:
        raise InputError(f"No relation passes the screening. Check that {study.path} has options in this language.")
    rows = []
    for relation in kept.itertuples():
        options, raw = study.options[relation.sense], relation.raw
        start, end = syntax.sentences(relation)
        starts = syntax.starts(raw)
        before = raw[starts[max(0, starts.index(start) - context)] : start]
        position = "inside" if syntax.inside(relation) else "initial" if syntax.capital(relation) else "between"
        text = _template(relation, start, end, position, any("..." in o for o in options), study.language.parser)
        tokenised = raw.count(" , ") > raw.count(", ") / 2
        text, before = (" ".join(part.replace("\ufeff", "").split()) for part in (text, before))
        text, before = (prose.respaced(part) if tokenised else part for part in (text, before))
        rows.append((relation.id, relation.sense, relation.original, text, before, position, options))
    return pd.DataFrame(rows, columns=["id", "sense", "original", "text", "context", "position", "options"])


def _template(relation: Any, start: int, end: int, position: str, two_slots: bool, parser: str) -> str:
    raw, spans = relation.raw, relation.connective_spans
    (low, high), arg1 = spans[-1], relation.arg1_spans[0][0]
    left, right = raw[start:low], raw[high:end] if position == "inside" else _uncommaed(raw[high:end])
    if len(spans) > 1:
        left = raw[start : spans[0][0]] + slots.OTHER_HALF + _uncommaed(raw[spans[0][1] : low])
    elif two_slots and arg1 < low:
        left = f"{raw[start:arg1]}{slots.OTHER_HALF} {parsing.mid_sentence(raw[arg1:low], parser)}"
    elif two_slots:  # Arg2 comes first
        right = f"{_uncommaed(raw[high:arg1])}{slots.OTHER_HALF} {raw[arg1:end]}"
    return left + slots.SLOT + right


def _uncommaed(text: str) -> str:
    """The comma after a connective belongs to it, and leaves with it."""
    return re.sub(r"^\s*,", "", text)


def _same_halves(option: str, written: str) -> bool:
    """People say "on one hand ... on the other" as well as the full form."""
    shortened = [re.sub(r"\b(the|hand)\b| ", "", text) for text in (option, written)]
    return shortened[0] == shortened[1]
