"""Decide, for each row given to `classify`, whether the adverbial joins clauses, and which they are."""

import re

import pandas as pd

from inasmuch import parsing, prose
from inasmuch.classifier.features import Recipe
from inasmuch.errors import InputError
from inasmuch.studies.markers import passages
from inasmuch.studies.mining import sentences
from inasmuch.tables import marks
from inasmuch.tables.checks import MAX_ITEM, Problems
from inasmuch.tables.sheet import Sheet

_Row = tuple[str, str, bool, str]  # lhs, rhs, connective, problem
_UNFINISHED = re.compile(
    r"(?i)\b(?:an?|the|this|these|those|my|your|his|her|its|our|their|of|in|for|with|and|or|is|are|was|were|be"
    r"|(?:unless|until|except)(?: \w+){0,3})$"
)
_GOES_ON = re.compile(r"(?i)[,.;!?)]|(?:than|and|or|but|known as)\b")
_REMEDY = "Mend the passage, or use `lhs` and `rhs` columns."
_LONG = f"over {MAX_ITEM:,} characters long. Keep one sentence a side."


def prepare(sheet: Sheet, recipe: Recipe) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table as it is read, with `id`; and each row's `lhs`, `rhs`, `connective` and `problem`."""
    problems = Problems(_shown(sheet, recipe), sheet.source)
    table = problems.table
    if "id" not in table:
        table.insert(0, "id", [str(number) for number in range(1, len(table) + 1)])
    if passages.is_mined(table):  # `inasmuch mine` has decided, with the whole text in view
        rows = [_mined(*cells) for cells in table[["lhs", "rhs", "position", "reason"]].itertuples(index=False)]
    elif {"lhs", "rhs"} <= set(table):
        rows = _sides(table["lhs"].tolist(), table["rhs"].tolist(), recipe)
    else:
        rows = _passages(table["passage"].tolist(), recipe, problems)
    checked = []
    for lhs, rhs, is_connective, problem in rows:
        if is_connective and not problem:
            problem = _fault(lhs, rhs, recipe)
        checked.append((lhs, rhs, is_connective, problem))
    return table, pd.DataFrame(checked, table.index, ["lhs", "rhs", "connective", "problem"])


def _mined(lhs: str, rhs: str, position: str, reason: str) -> _Row:
    """A connective has a position, and then a reason is a problem. With no position, the reason is its other use."""
    if position:
        return lhs, rhs, True, reason
    return lhs, rhs, not reason, ""


def _shown(sheet: Sheet, recipe: Recipe) -> pd.DataFrame:
    """The sheet's table, with its texts as people saw them. A mined row whose text is garbled is set aside."""
    typed = sheet.table
    if passages.is_mined(typed):
        garbled = passages.is_garbled(typed)
        sheet.table = typed[~garbled]
    table = passages.read(sheet, recipe.language)
    if "context" in table:
        raise InputError(
            f"{sheet.source.name}: the classifier reads only the two sides, and no context. Join the context to the "
            "left side, or set `context` to none (--context none)."
        )
    if passages.is_mined(typed):
        return pd.concat([table, typed[garbled].assign(reason=marks.GARBLED)]).loc[typed.index]
    return table


def _fault(lhs: str, rhs: str, recipe: Recipe) -> str:
    for name, text in (("lhs", lhs), ("rhs", rhs)):
        if len(text) > MAX_ITEM:
            return f"`{name}` is {_LONG}"
        if not any(map(str.isalnum, text)):
            return f"`{name}` has no words. Fill it in."
    if re.match(rf"(?i){re.escape(recipe.adverbial)}\b", rhs):
        return f"`rhs` starts with {recipe.adverbial!r}. Give only what follows it."
    return ""


def _parsed(texts: dict[int, str], recipe: Recipe, offsets: list[int] | None = None) -> dict[int, dict]:
    """The parse's verdict on each text. There is none for a language other than English, or without the parser."""
    if not texts or recipe.language.code != "en" or not parsing.available():
        return {}
    verdicts = sentences.decide(list(texts.values()), recipe.adverbial, offsets)
    return dict(zip(texts, verdicts.to_dict("records"), strict=True))


def _sides(lefts: list[str], rights: list[str], recipe: Recipe) -> list[_Row]:
    """Whoever gives two sides says that they are joined, so the parse is asked only where they look cut mid-clause."""
    sides = list(zip(lefts, rights, strict=True))
    doubted = {
        number: f"{lhs} {recipe.adverbial} {rhs}"
        for number, (lhs, rhs) in enumerate(sides)
        if not _fault(lhs, rhs, recipe) and lhs[-1].isalpha() and (_UNFINISHED.search(lhs) or _GOES_ON.match(rhs))
    }
    verdicts = _parsed(doubted, recipe, [len(lefts[number]) + 1 for number in doubted])
    declined = {
        n for n, verdict in verdicts.items() if not verdict["connective"] and verdict["reason"] != sentences.ENDLESS
    }
    return [(lhs, rhs, number not in declined, "") for number, (lhs, rhs) in enumerate(sides)]


def _passages(texts: list[str], recipe: Recipe, problems: Problems) -> list[_Row]:
    """Where the adverbial opens a clause, the sides are all that precedes and follows it. Elsewhere the parse's."""
    word = recipe.adverbial
    short = {number: text for number, text in enumerate(texts) if len(text) <= MAX_ITEM}
    splits = {number: passages.split(word, recipe.language, problems, number, text) for number, text in short.items()}
    doubted = {number: text for number, text in short.items() if not _is_set_off(text, *splits[number])}
    verdicts = _parsed(doubted, recipe)
    rows: list[_Row] = []
    for number, text in enumerate(texts):
        if number not in short:
            rows.append(("", "", False, f"`passage` is {_LONG}"))
        elif word.lower() not in " ".join(text.lower().split()):
            rows.append(("", "", False, f"{word!r} is not in `passage`."))
        else:
            rows.append(_decided(word, *splits[number], verdicts.get(number)))
    return rows


def _is_set_off(text: str, lhs: str, rhs: str) -> bool:
    """Between a full stop and a comma, the adverbial can be nothing but a connective."""
    return prose.ends_sentence(lhs) and "," in text[len(lhs) : -len(rhs)]


def _decided(word: str, lhs: str, rhs: str, verdict: dict | None) -> _Row:
    """The row for a passage, from its split at the word (empty if that failed) and the parse's verdict, if any."""
    if verdict is None:
        if lhs:
            return lhs, rhs, True, ""
        return lhs, rhs, False, f"{word!r} does not stand once between two clauses. {_REMEDY}"
    problem = f"{verdict['reason']}. {_REMEDY}" if verdict["reason"] else ""
    if not verdict["connective"]:
        if verdict["reason"] != sentences.ENDLESS:
            return "", "", False, ""
        return (lhs, rhs, True, "") if lhs else ("", "", False, problem)
    if lhs and (not lhs[-1].isalnum() or verdict["position"] == "initial") and verdict["position"] != "fronted":
        return lhs, rhs, True, ""
    if verdict["uses"] > 1:
        return "", "", True, f"{word!r} joins clauses {verdict['uses']} times. {_REMEDY}"
    return verdict["lhs"], verdict["rhs"], True, problem
