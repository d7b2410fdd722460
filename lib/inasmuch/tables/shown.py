"""From the cells of a user's table to the text that people saw. Every text that a model will read comes through here.

`marks` has the rules, and docs/files.md lists them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import regex

from inasmuch.errors import InputError
from inasmuch.tables import marks

NATURAL = "natural"  # as `markup`, for text that the miner found: its marks are the writer's own
_STAND_IN = "\ua7ff"  # a letter that holds the place of an address or a slot while the marks round it are read
_PLAIN = regex.compile(r"[A-Za-z]{2,}(?:'[a-z]+)?(?:[,.]? [A-Za-z]+(?:(?<! n)'[a-z]+)?)*[,.!?]?")  # no rule applies
_PLAIN_CODES = (*marks.MISSING, "nan", "null")


@dataclass(frozen=True)
class Column:
    """Cells that a model will read, named after their column and indexed by their rows.

    `opens` says, for all the cells or for each, whether a sentence starts there. An `optional` cell may be empty.
    `own` is a pattern for marks that have a meaning in this column, such as a slot.
    """

    cells: pd.Series
    opens: bool | np.ndarray = True
    optional: bool = False
    own: str = ""


@dataclass
class _Outcome:
    text: str
    changes: list[str] = field(default_factory=list)
    stops: dict[str, int] = field(default_factory=dict)  # the name of each kind of mark, and where it first stands


def read(
    columns: Sequence[Column], source: str, markup: str = "", language: str = "en"
) -> tuple[list[pd.Series], Counter[str]]:
    """The text of each of the `columns`, and how many cells had each kind of change.

    If any cell has a mark that is not understood, one error lists all the kinds that the `source` has.
    """
    texts = []
    changes, stops = Counter[str](), Counter[str]()
    examples: dict[str, str] = {}
    for column in columns:
        openings = np.broadcast_to(column.opens, len(column.cells)).tolist()
        cells = list(zip(column.cells.tolist(), openings, strict=True))
        outcomes = {cell: _read(*cell, column, markup, language) for cell in dict.fromkeys(cells)}
        for cell, count in Counter(cells).items():
            outcome = outcomes[cell]
            changes.update(dict.fromkeys(outcome.changes, count))
            stops.update(dict.fromkeys(outcome.stops, count))
            for kind in outcome.stops.keys() - examples.keys():
                row = column.cells.index[cells.index(cell)]
                examples[kind] = f"row {row}, `{column.cells.name}`: {_excerpt(outcome.text, outcome.stops[kind])!r}"
        shown = [outcomes[cell].text for cell in cells]
        texts.append(pd.Series(shown, column.cells.index, dtype=str, name=column.cells.name))
    if stops:
        raise InputError(_message(source, stops, examples, markup))
    return texts, changes


def _read(cell: str, opens: bool, column: Column, markup: str, language: str) -> _Outcome:
    if markup == "literal" or (_PLAIN.fullmatch(cell) and cell not in _PLAIN_CODES):
        return _Outcome(cell.strip())
    if marks.is_garbled(cell):
        plain_start = regex.split(r"[^ -~]", cell)[0]
        return _Outcome(cell, stops={marks.GARBLED: len(plain_start)})
    if markup == NATURAL:
        return _Outcome(*marks.undone(cell, language))
    text, tags = marks.without_tags(cell)
    text, added = marks.undone(text, language)

    kept = regex.compile("|".join(filter(None, [column.own, marks.ADDRESS, _STAND_IN])))
    held = iter(kept.findall(text))
    text, known = marks.resolved(kept.sub(_STAND_IN, text), opens, column.optional)
    outcome = _Outcome(text, [*tags, *added, *known])
    rules = _rules(column.optional, language)
    if markup == "shown":
        _remove(outcome, rules, opens)
    for mark in rules:
        if found := mark.pattern.search(outcome.text):
            outcome.stops.setdefault(mark.name, found.start())
    outcome.text = regex.sub(_STAND_IN, lambda _: next(held), outcome.text)
    return outcome


def _rules(optional: bool, language: str) -> list[marks.Mark]:
    rules = [marks.DOUBTFUL_EMPTY if optional else marks.NOT_TEXT, *marks.MARKS]
    if language == "en":
        rules.append(marks.ENGLISH_SPACING)
    return rules


def _remove(outcome: _Outcome, rules: list[marks.Mark], opens: bool) -> None:
    """Take out the marks that can be taken out. If the cell has one that cannot, it stays as it is."""
    for mark in rules:
        if not mark.removable.search(outcome.text):
            continue
        if mark.remove is None:
            return
        removed = regex.sub(" +", " ", mark.remove(outcome.text)).strip()
        if mark.name == "underscores":  # a gap before a full stop leaves a space behind
            removed = regex.sub(r" (?=[,.?!](?!\S))", "", removed)
        outcome.text = marks.resolved(removed, opens, optional=False)[0]
        outcome.changes.append(mark.name)


def _excerpt(text: str, place: int) -> str:
    start = max(0, place - 30)
    return ("…" if start else "") + text[start : start + 70]


def _message(source: str, stops: Counter[str], examples: dict[str, str], markup: str) -> str:
    removable = {mark.name for mark in (*marks.MARKS, marks.DOUBTFUL_EMPTY) if mark.remove}
    lines = [f"{source}: some texts have marks that people may not have seen, and that a model would read."]
    lines += [f"  {kind} in {count:,} of the cells, as in {examples[kind]}" for kind, count in stops.items()]
    if marks.GARBLED in stops:
        lines.append(
            "Garbled characters come from a file that was opened in the wrong encoding. Go back to the original, and "
            "give its `encoding` (--encoding) if it is not Unicode."
        )
    lasting = [kind for kind in stops if kind not in removable]
    if markup == "shown" and not lasting:  # it has been tried
        lasting = list(stops)
    if lasting:
        lines.append(f"These cannot be taken out for you: {', '.join(lasting)}. Write the text as it was shown.")
    if markup != "shown" and len(lasting) < len(stops):
        which = "the other marks" if lasting else "the marks"
        lines.append(f"To take {which} out, set `markup` to shown (--markup shown).")
    lines.append("If people saw every character, set `markup` to literal (--markup literal).")
    return "\n".join(lines)
