"""Find the texts in a table with a word per row, however its rows are sorted or repeated."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.tables import checks, shown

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


def participants(table: pd.DataFrame) -> str:
    """The column with a name such as `subject`, if there is one."""
    return next((name for name in table.columns if _READER.fullmatch(str(name))), "")


def may_be_ordered(table: pd.DataFrame) -> bool:
    """Whether a column has a name such as `item` or `position`."""
    return any(_POSITION.fullmatch(str(name)) or _TEXT.fullmatch(str(name)) for name in table if name != "text")


def arrange(
    table: pd.DataFrame,
    word: str,
    by: list[str],
    order: list[str],
    context: str | None,
    source: str,
    reader: str = "",
    gaps: bool = False,
) -> Layout:
    """`reader` is the column of participants. With `gaps`, words may lack a row, which no model could allow."""
    is_word = ~table[order].eq("?").any(axis=1).to_numpy()  # as Linger numbers its questions
    table, places = table[is_word], np.full(len(table), -1)
    cells = _cells(table, [word, *by, *order], context, source)
    cells[word] = shown.text(cells[word], source)
    if context:
        cells[context] = shown.text(cells[context], source, optional=True)
    others = table.drop(columns=[word, *by, *order]).reset_index(drop=True)
    if not by and (ids := [c for c in others if _TEXT.fullmatch(str(c)) and 1 < others[c].nunique() < len(others)]):
        raise InputError(
            f"{source} has a column `{ids[0]}`. If it tells texts apart, name it in `by` (--by {ids[0]}). If the rows "
            "are all one text, name it in `order` (--order), before the column that numbers the words."
        )
    rows = pd.DataFrame({"row": list(table.index), "word": cells[word].to_numpy(object)})
    rows["group"] = cells.groupby(by, sort=False).ngroup().to_numpy() if by else 0
    firsts = cells[by].to_numpy()[~rows["group"].duplicated()]
    names = np.array([", ".join(f"{c} {v}" for c, v in zip(by, values, strict=True)) for values in firsts], object)
    rows["text"] = names[rows["group"]]
    rows["source"] = [f"{source}, {name}".removesuffix(", ") for name in rows["text"]]

    if order := order or _named_order(others, rows):
        rows["place"], rows["after_gap"] = _numbered(table, order, rows["group"], source)
    else:
        rows["place"], rows["after_gap"] = _in_file_order(others, rows, source, reader or participants(others)), False
    words = rows.drop_duplicates(["group", "place", "word"]).sort_values(["group", "place"], kind="stable")
    if len(clashes := words[words.duplicated(["group", "place"], keep=False)]):
        one, other, count = clashes.iloc[0], clashes.iloc[1], clashes.groupby(["group", "place"]).ngroups
        raise InputError(
            f"{one['source']}: the words conflict. Row {one['row']} has {one['word']!r} and row {other['row']} has "
            f"{other['word']!r} at the same {' and '.join(order)} (places in conflict: {count}). Mend the word, or add "
            "to `by` (--by) the column that tells the texts apart, such as the condition or the sentence."
        )
    if len(late := words[words["after_gap"]]) and not gaps:
        raise InputError(
            f"{late['source'].iloc[0]}: `{order[-1]}` skips a number before row {late['row'].iloc[0]} (gaps in all: "
            f"{len(late)}), and the model must read every word. Give each word that was shown a row, with its "
            "measurements empty if need be. If no word is missing, number the words without gaps."
        )
    words["context"] = _contexts(rows, cells, context).reindex(words["group"], fill_value="").to_numpy()
    places[is_word] = np.searchsorted(words["group"], rows["group"]) + rows["place"].to_numpy()
    return Layout(words[["text", "word", "context", "after_gap"]].reset_index(drop=True), places)


def _cells(table: pd.DataFrame, needed: list[str], context: str | None, source: str) -> pd.DataFrame:
    used = table[list(dict.fromkeys([*needed, context] if context else needed))]
    cells = used.astype(object).where(used.notna(), "").astype(str).apply(lambda column: column.str.strip())
    if cells.empty:
        raise InputError(f"{source} has no rows. Add at least one.")
    hint = (
        " pandas reads the words None and NA as missing unless keep_default_na=False." if source == "the table" else ""
    )
    for column in needed:
        if (empty := cells.index[cells[column] == ""]).size:
            raise InputError(
                f"{source}, row {some(empty, 20)}: `{column}` is empty. Fill it in or remove the row.{hint}"
            )
    return cells


def _contexts(rows: pd.DataFrame, cells: pd.DataFrame, context: str | None) -> pd.Series:
    rows = rows.assign(context=cells[context].to_numpy(object) if context else "")
    given = rows[rows["context"] != ""].drop_duplicates(["group", "context"])
    if len(second := given[given["group"].duplicated()]):
        raise InputError(
            f"{second['source'].iloc[0]}: `{context}` changes in row {second['row'].iloc[0]}. It is read once, before "
            "the text's first word, so give each text one context, or leave out `context` (--context)."
        )
    return given.set_index("group")["context"].astype(object)


def _named_order(others: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    """A column with a name such as `zone`, unless its numbers start again within a text, as by sentence."""
    for column in (column for column in others if _POSITION.fullmatch(str(column))):
        numbers = pd.to_numeric(others[column], errors="coerce")
        if numbers.notna().all() and (rows["word"].groupby([rows["group"], numbers]).nunique() == 1).mean() > 0.7:
            return [str(column)]
    return []


def _numbered(table: pd.DataFrame, order: list[str], groups: pd.Series, source: str) -> tuple[pd.Series, pd.Series]:
    """Each row's place in its text, from 0, and whether the number before its own is missing."""
    keys = pd.DataFrame({column: checks.numbers(table, column, source).to_numpy() for column in order})
    if (missing := table.index[keys.isna().any(axis=1).to_numpy()]).size:
        raise InputError(f"{source}, row {some(missing)}: {' or '.join(order)} is missing. Number every word.")
    places = keys.groupby(order).ngroup().groupby(groups).rank(method="dense").astype(int) - 1
    ordered = keys.iloc[np.lexsort([places, groups])]
    steps = ordered[order[-1]].groupby([groups, *(ordered[column] for column in order[:-1])]).diff()
    firsts = ordered.loc[steps.isna(), order[-1]]
    late = (firsts > max(1, firsts.min() if len(firsts) > 1 else 0)) & (
        firsts.max() < 10
    )  # a number that runs on across texts is no gap
    skips = ((steps > 1) | late.reindex(steps.index, fill_value=False)) & steps.eq(1).any()  # nor is counting in tens
    return places, skips.groupby([groups, places]).transform("any")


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
    folded, earlier = words.str.casefold(), [words.str.casefold().groupby(passes).shift(back) for back in (1, 2)]
    ascending = (folded >= earlier[0].fillna(""))[places > 0]
    repeated = pd.concat([*passes, folded, *earlier], axis=1).dropna().duplicated()
    if (len(ascending) > 10 and ascending.mean() > 0.9) or repeated.mean() > 0.2 or (folded == earlier[0]).mean() > 0.3:
        raise InputError(f"{source}: the words look sorted or repeated, and not as they were read. {_GIVE_ORDER}.")
    return places
