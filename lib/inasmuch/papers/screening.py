"""From explicit discourse relations to slots: the screening and sampling of Yung, Scholman and Demberg (2021)."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import parsing, prose
from inasmuch.corpora import pdtb
from inasmuch.errors import InputError
from inasmuch.papers import _slot_syntax as syntax
from inasmuch.provenance import Record
from inasmuch.studies.files.definition import SlotStudy
from inasmuch.studies.slots.filling import OTHER_HALF, SLOT, name
from inasmuch.studies.slots.items import sense_name
from inasmuch.tables import shown
from inasmuch.tables.columns import sample

__all__ = ["draw", "screen"]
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


def screen(
    study: SlotStudy,
    corpus: str | Path,
    balanced: bool = False,
    strict: bool = True,
    record: Record = None,
    encoding: str = "",
) -> pd.DataFrame:
    """Read the explicit relations of a `corpus`, and say which can be slots for the options of a slot `study`.

    The corpus is "ted-mdb", "ted-mdb-de", "gdtb", or a folder in PDTB-3's format with `raw/` and `gold/` (or `ann/`).
    Each relation has `id`, `document`, `connective`, `sense`, `original` and `reason`. That is "kept", or else the
    first reason why its syntax would rule some option out. The column's categories are the reasons in order. With no
    parser, they lack the three that need a parse.

    Several senses, and a connective inside its argument, are reasons only for a `balanced` sample. `strict` adds five
    reasons that the paper does not list. `record` and `encoding` are as in `tables.read`.

    >>> from inasmuch import studies
    >>> len(screen(studies.load("connectives-ted"), "ted-mdb"))
    289
    """
    relations = pdtb.explicit(pdtb.read(corpus, record, encoding))
    senses: dict[tuple[Any, ...], set[str]] = {}  # GDTB gives a connective's second sense a row of its own
    for relation in relations.itertuples():
        senses.setdefault((relation.raw, *relation.connective_spans), set()).update(relation.senses)
    has_several = [len(senses[each.raw, *each.connective_spans]) > 1 for each in relations.itertuples()]
    widened = [_with_and(study, relation) for relation in relations.itertuples()]
    parser = study.language.parser if parsing.available(study.language.parser) else ""

    rows = []
    for relation, doc, several in zip(widened, syntax.parses(widened, parser), has_several, strict=True):
        sense = _sense(study, relation)
        options = study.options.get(sense or "", [])
        original = _original(relation.connective, options)
        applies = _reasons(relation, doc, options, original, balanced, several)
        if strict:
            applies = chain(applies, _ungrammatical(relation, options, doc))
        reason = next((reason for reason, yes in zip(REASONS, applies, strict=False) if yes), KEPT)
        rows.append((sense, original, reason, relation.connective_spans))
    added = pd.DataFrame(rows, relations.index, ["sense", "original", "reason", "connective_spans"], dtype=object)
    tried = [reason for reason in REASONS if parser or reason not in _NEED_A_PARSE or reason in set(added["reason"])]
    added["reason"] = pd.Categorical(added["reason"], [*tried, KEPT])
    return relations.assign(**added)


def draw(
    study: SlotStudy,
    screened: pd.DataFrame,
    per_sense: int = 0,
    *,
    seed: int = 0,
    even: bool = True,
    context: int = 0,
    limit: int = 0,
) -> pd.DataFrame:
    """The relations that were kept in `screened`, as items of the slot `study`, like those of `slots.load`.

    With `per_sense`, up to that many of each sense are drawn with this `seed`, and its connectives take turns. The
    turns end when only one connective is left, so a sense with a single connective gets one item. If `even` is false,
    the last connective fills the sense up. `limit` then takes a seeded sample of that many items.

    An item's `text` is the sentences that hold both arguments. `context` is how many earlier sentences the model reads.
    A folder's text loses what a word processor adds, as mined text does. A public corpus stays as published.

    >>> from inasmuch import studies
    >>> study = studies.load("connectives-ted")
    >>> draw(study, screen(study, "ted-mdb"), limit=3)["text"].str.contains("___").tolist()
    [True, True, True]
    """
    kept = screened[screened["reason"] == KEPT]
    if kept.empty:
        raise InputError(f"No relation passes the screening. Check that {study.path} has options in this language.")
    if per_sense > 0:
        kept = balance(kept, per_sense, seed, even)
    items = pd.DataFrame([_item(study, relation, context) for relation in sample(kept, limit, "sense").itertuples()])
    if not kept["public"].all():
        columns = [shown.Column(items.set_index("id")[column], optional=True) for column in ("text", "context")]
        (texts, contexts), _ = shown.read(columns, "The corpus", shown.NATURAL, study.language.code)
        items = items.assign(text=texts.to_numpy(), context=contexts.to_numpy())
    return items


def balance(kept: pd.DataFrame, per_sense: int, seed: int = 0, even: bool = True) -> pd.DataFrame:
    """Up to `per_sense` relations of each sense, as `draw` describes."""
    shuffled = kept.iloc[np.random.default_rng(seed).permutation(len(kept))]
    turns = shuffled.groupby(["sense", "original"]).cumcount().sort_values(kind="stable")
    if even:
        connectives_left = turns.groupby([kept["sense"], turns]).transform("size")
        turns = turns[(turns == 0) | (connectives_left > 1)]
    return kept.loc[turns.index].groupby("sense").head(per_sense).sort_index()


def _sense(study: SlotStudy, relation: Any) -> str | None:
    return sense_name(study, relation.senses[0]) if relation.senses else None


def _original(connective: str, options: list[str]) -> str:
    """The name of the option that the writer used, or else of what they wrote."""
    written = name(connective)
    for option in map(name, options):
        if option == written or ("..." in written and _same_halves(option, written)):
            return option
    return written


def _reasons(
    relation: Any, doc: Any, options: list[str], original: str, balanced: bool, several: bool
) -> Iterator[bool]:
    """Whether each of the paper's REASONS applies. Only the first can be asked of an incomplete relation."""
    names = [name(option) for option in options]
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


def _with_and(study: SlotStudy, relation: Any) -> Any:
    """The corpus annotates "and then" as two connectives. Where it is one option, the slot covers both words."""
    options = map(name, study.options.get(_sense(study, relation) or "", []))
    if len(relation.connective_spans) == 1 and f"and {relation.connective}" in options:
        start, end = relation.connective_spans[0]
        if re.search(r"(?i)\band $", relation.raw[max(0, start - 5) : start]):
            return relation._replace(connective=relation.raw[start - 4 : end], connective_spans=[(start - 4, end)])
    return relation


def _item(study: SlotStudy, relation: Any, context: int) -> dict[str, Any]:
    options, raw = study.options[relation.sense], relation.raw
    start, end = syntax.sentences(relation)
    starts = syntax.starts(raw)
    before = raw[starts[max(0, starts.index(start) - context)] : start]
    if syntax.inside(relation):
        position = "inside"
    elif syntax.capital(relation):
        position = "initial"
    else:
        position = "between"
    two_slots = any("..." in option for option in options)
    text = _template(relation, start, end, position, two_slots, study.language.parser)
    return {
        "id": relation.id,
        "frame": relation.id,
        "sense": relation.sense,
        "original": relation.original,
        "text": _spaced(text, raw),
        "context": _spaced(before, raw),
        "position": position,
        "options": options,
    }


def _spaced(text: str, document: str) -> str:
    """The text with single spaces, and with none before its punctuation if the document was split into tokens."""
    text = " ".join(text.replace("\ufeff", "").split())
    is_tokenised = document.count(" , ") > document.count(", ") / 2
    return prose.respaced(text) if is_tokenised else text


def _template(relation: Any, start: int, end: int, position: str, two_slots: bool, parser: str) -> str:
    raw, spans = relation.raw, relation.connective_spans
    low, high = spans[-1]
    arg1 = relation.arg1_spans[0][0]
    left = raw[start:low]
    right = raw[high:end] if position == "inside" else _uncommaed(raw[high:end])
    if len(spans) > 1:
        left = raw[start : spans[0][0]] + OTHER_HALF + _uncommaed(raw[spans[0][1] : low])
    elif two_slots and arg1 < low:
        left = f"{raw[start:arg1]}{OTHER_HALF} {parsing.mid_sentence(raw[arg1:low], parser)}"
    elif two_slots:  # Arg2 comes first
        right = f"{_uncommaed(raw[high:arg1])}{OTHER_HALF} {raw[arg1:end]}"
    return left + SLOT + right


def _uncommaed(text: str) -> str:
    """The comma after a connective belongs to it, and leaves with it."""
    return re.sub(r"^\s*,", "", text)


def _same_halves(option: str, written: str) -> bool:
    """People say "on one hand ... on the other" as well as the full form."""
    shortened = [re.sub(r"\b(the|hand)\b| ", "", text) for text in (option, written)]
    return shortened[0] == shortened[1]
