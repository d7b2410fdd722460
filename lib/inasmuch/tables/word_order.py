"""Find the texts in a table with a word per row, however its rows are sorted or repeated."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.tables import contexts, numbers
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

# Names that the field gives such columns. They matter only where the user has named none.
_NUMBER = r"[._ ]?(n|nr|no|num|number|id|idx|index)"
_POSITION = re.compile(rf"(?i)zone|pos(ition)?|(word|token|w|ia|region)({_NUMBER}|[._ ]?(pos\w*|order))")
_TEXT = re.compile(rf"(?i)(item|story|text|trial|sent(ence)?|para(graph)?|stim(ulus)?)({_NUMBER})?")
_READER = re.compile(rf"(?i)(subj(ect)?|participant|worker|reader|rater|pp|ppt)({_NUMBER})?|uniform_id")
_GIVE_ORDER = "Give `order` (--order), a column that numbers each text's words"


@dataclass(frozen=True)
class Layout:
    words: pd.DataFrame  # each text in reading order: `text` (its name), `word`, `context`, and `after_gap`
    places: np.ndarray  # for each row of the table, its row of `words`; -1 for a comprehension question
    read: list[pd.Series]  # the table's columns of words and of context, as the model reads them


def participants(table: pd.DataFrame) -> str:
    """The column with a name such as `subject`, if there is one."""
    return next((name for name in table.columns if _READER.fullmatch(str(name))), "")


def may_be_ordered(table: pd.DataFrame) -> bool:
    """Whether a column has a name such as `item` or `position`."""
    return any(_POSITION.fullmatch(str(name)) or _TEXT.fullmatch(str(name)) for name in table if name != "text")


def arrange(sheet: Sheet, word: str, by: list[str], order: list[str], reader: str = "", gaps: bool = False) -> Layout:
    """Sort the rows of the `sheet` into texts. `word`, `by` and `order` are as in `word_rows.score`.

    `reader` is the column of participants. With `gaps`, words may lack a row, which no model could allow.
    """
    source = sheet.source.name
    is_word = ~sheet.table[order].eq("?").any(axis=1).to_numpy()  # Linger numbers a question "?"
    table = sheet.table[is_word]
    cells = _cells(table, [word, *by, *order], source)
    others = table.drop(columns=[word, *by, *order]).reset_index(drop=True)
    rows = _grouped(cells, word, by, others, source)
    order = order or _named_order(others, rows)
    if order:
        rows["place"], rows["after_gap"] = _numbered(table, order, rows["group"], source)
    else:
        rows["place"] = _in_file_order(others, rows, source, reader or participants(others))
        rows["after_gap"] = False

    context = [str(column.cells.name) for column in sheet.context([], [word, *by, *order])]
    columns = [Column(_text(table[name]), optional=True) for name in context]
    shown, *parts = sheet.read([Column(cells[word], opens=rows["place"].eq(0).to_numpy()), *columns])
    if (empty := shown.index[shown == ""]).size:
        raise InputError(f"{source}, row {some(empty, 20)}: `{word}` has only marks. Fill it in or remove the row.")
    rows["word"] = shown.to_numpy(object)
    rows["context"] = contexts.joined(parts, table.index).to_numpy(object)

    words = rows.drop_duplicates(["group", "place", "word"]).sort_values(["group", "place"], kind="stable")
    _check_conflicts(words, order)
    if not gaps:
        _check_gaps(words, order)
    words["context"] = _contexts(rows, context).reindex(words["group"], fill_value="").to_numpy()
    places = np.full(len(sheet.table), -1)
    places[is_word] = np.searchsorted(words["group"], rows["group"]) + rows["place"].to_numpy()
    read = [_among_questions(texts, sheet.table, is_word) for texts in (shown, *parts)]
    return Layout(words[["text", "word", "context", "after_gap"]].reset_index(drop=True), places, read)


def _grouped(cells: pd.DataFrame, word: str, by: list[str], others: pd.DataFrame, source: str) -> pd.DataFrame:
    """Each `row`'s `word`, and its text as a number (`group`), as a name (`text`) and for messages (`source`)."""
    rows = pd.DataFrame({"row": list(cells.index), "word": cells[word].to_numpy(object)})
    if not by:
        ids = [name for name in others if _TEXT.fullmatch(str(name)) and 1 < others[name].nunique() < len(others)]
        if ids:
            raise InputError(
                f"{source} has a column `{ids[0]}`. If it tells texts apart, name it in `by` (--by {ids[0]}). If the "
                "rows are all one text, name it in `order` (--order), before the column that numbers the words."
            )
        return rows.assign(group=0, text="", source=source)
    rows["group"] = cells.groupby(by, sort=False).ngroup().to_numpy()
    firsts = cells[by].to_numpy()[~rows["group"].duplicated()]
    names = [", ".join(f"{column} {value}" for column, value in zip(by, values, strict=True)) for values in firsts]
    rows["text"] = np.array(names, object)[rows["group"]]
    return rows.assign(source=source + ", " + rows["text"])


def _check_conflicts(words: pd.DataFrame, order: list[str]) -> None:
    clashes = words[words.duplicated(["group", "place"], keep=False)]
    if len(clashes):
        one, other = clashes.iloc[0], clashes.iloc[1]
        count = clashes.groupby(["group", "place"]).ngroups
        raise InputError(
            f"{one['source']}: the words conflict. Row {one['row']} has {one['word']!r} and row {other['row']} has "
            f"{other['word']!r} at the same {' and '.join(order)} (places in conflict: {count}). Mend the word, or add "
            "to `by` (--by) the column that tells the texts apart, such as the condition or the sentence."
        )


def _check_gaps(words: pd.DataFrame, order: list[str]) -> None:
    late = words[words["after_gap"]]
    if len(late):
        raise InputError(
            f"{late['source'].iloc[0]}: `{order[-1]}` skips a number before row {late['row'].iloc[0]} (gaps in all: "
            f"{len(late)}), and the model must read every word. Give each word that was shown a row, with its "
            "measurements empty if need be. If no word is missing, number each text's words from 1 without gaps."
        )


def _among_questions(texts: pd.Series, table: pd.DataFrame, is_word: np.ndarray) -> pd.Series:
    """The `texts` of the rows that are words, with the other rows' cells as they were typed."""
    whole = _text(table[texts.name])
    whole.iloc[np.flatnonzero(is_word)] = texts.to_numpy()
    return whole


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype(object).where(cells.notna(), "").astype(str).str.strip()


def _cells(table: pd.DataFrame, needed: list[str], source: str) -> pd.DataFrame:
    cells = pd.DataFrame({name: _text(table[name]).array for name in needed}, table.index)
    if cells.empty:
        raise InputError(f"{source} has no rows. Add at least one.")
    hint = ""
    if source == "the table":
        hint = " pandas reads the words None and NA as missing unless keep_default_na=False."
    for column in needed:
        if (empty := cells.index[cells[column] == ""]).size:
            raise InputError(
                f"{source}, row {some(empty, 20)}: `{column}` is empty. Fill it in or remove the row.{hint}"
            )
    return cells


def _contexts(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """The context of each `group`, which need stand in only one of its rows."""
    given = rows[rows["context"] != ""].drop_duplicates(["group", "context"])
    if len(second := given[given["group"].duplicated()]):
        raise InputError(
            f"{second['source'].iloc[0]}: `{','.join(columns)}` changes in row {second['row'].iloc[0]}. A context is "
            "read once, before the text's first word, so give each text one. If the model should not read this column, "
            "set `context` to none (--context none)."
        )
    return given.set_index("group")["context"].astype(object)


def _named_order(others: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    """A column with a name such as `zone`, unless its numbers start again within a text, as by sentence."""
    for column in filter(lambda name: _POSITION.fullmatch(str(name)), others):
        places = pd.to_numeric(others[column], errors="coerce")
        has_one_word = rows["word"].groupby([rows["group"], places]).nunique() == 1
        if places.notna().all() and has_one_word.mean() > 0.7:
            return [str(column)]
    return []


def _numbered(table: pd.DataFrame, order: list[str], groups: pd.Series, source: str) -> tuple[pd.Series, pd.Series]:
    """Each row's place in its text, from 0, and whether the number before its own is missing."""
    keys = pd.DataFrame({column: numbers.plain(table, column, source).to_numpy() for column in order})
    if (missing := table.index[keys.isna().any(axis=1).to_numpy()]).size:
        raise InputError(f"{source}, row {some(missing)}: {' or '.join(order)} is missing. Number every word.")
    places = keys.groupby(order).ngroup().groupby(groups).rank(method="dense").astype(int) - 1
    ordered = keys.iloc[np.lexsort([places, groups])]
    stretches = ordered[order[-1]].groupby([groups, *(ordered[column] for column in order[:-1])])
    steps = stretches.diff()
    starts_late = steps.isna() & ordered[order[-1]].isin(_late_starts(stretches.agg(["min", "max"])))
    counts_by_one = steps.eq(1).any() or steps.isna().all()  # counting in tens leaves no gaps
    skips = ((steps > 1) | starts_late) & counts_by_one
    return places, skips.groupby([groups, places]).transform("any")


def _late_starts(ranges: pd.DataFrame) -> list[float]:
    """The first numbers that show a text to lack its first words, from the `min` and `max` of each text's numbers.

    Numbering starts at 1 or below, or else runs on from text to text. If it runs on, the texts start at
    different numbers, and none starts in the middle of another.
    """
    firsts, lasts = np.sort(ranges["min"]), np.sort(ranges["max"])
    starts = np.unique(firsts)
    is_straddled = np.searchsorted(firsts, starts) > np.searchsorted(lasts, starts)
    if len(starts) > 1 and not is_straddled.any():
        return []
    return list(starts[starts > 1])


def _in_file_order(others: pd.DataFrame, rows: pd.DataFrame, source: str, reader: str) -> pd.Series:
    """Without numbers the rows spell out each text once, or once for each participant."""
    groups, words = rows["group"], rows["word"]
    passes = [groups, others[reader]] if reader in others else [groups]
    places = groups.groupby(passes, dropna=False).cumcount()
    if reader in others:
        lengths = places.groupby(passes).size().groupby(level=0).nunique()
        if lengths.max() > 1 or words.groupby([groups, places]).nunique().max() > 1:
            raise InputError(f"{source}: the words of a text differ with `{reader}`. {_GIVE_ORDER}.")
    elif len(again := rows[groups.diff() < 0]):
        raise InputError(f"{source}, row {again['row'].iloc[0]}: goes back to an earlier text. {_GIVE_ORDER}.")
    if _looks_rearranged(words.str.casefold(), passes, places):
        raise InputError(f"{source}: the words look sorted or repeated, and not as they were read. {_GIVE_ORDER}.")
    return places


def _looks_rearranged(words: pd.Series, passes: list[pd.Series], places: pd.Series) -> bool:
    """Prose is not in alphabetical order, and seldom repeats a word at once or a run of three words."""
    previous = words.groupby(passes).shift(1)
    before_that = words.groupby(passes).shift(2)
    is_ascending = (words >= previous.fillna(""))[places > 0]
    is_repeated_run = pd.concat([*passes, words, previous, before_that], axis=1).dropna().duplicated()
    is_sorted = len(is_ascending) > 10 and is_ascending.mean() > 0.9
    return bool(is_sorted or is_repeated_run.mean() > 0.2 or (words == previous).mean() > 0.3)
