"""Which columns of a table hold the text that comes before each item? A context is read, or the run stops."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

import pandas as pd
import regex

from inasmuch import prose
from inasmuch.errors import InputError, some
from inasmuch.tables.columns import key, names
from inasmuch.tables.settings import NONE

_LIKE_CONTEXT = re.compile(r"context|kontext|prefix|preamble|prompt|preceding|lead_?in|^ctx|^prev(ious)?_?(sent|text)")
_PHRASE = regex.compile(rf"\w[^\w\s]* \S|{prose.UNSPACED}{{2}}")
_LABEL = regex.compile(r"[\p{Latin}\d_+-]+(?: [\p{Latin}\d_+-]+){0,2}")
_OPENS_SENTENCE = regex.compile(r"\p{Lu}\S* ")
_IF_NONE = f"If the model should not read it, set `context` to {NONE} (--context {NONE})."


def find(
    table: pd.DataFrame, source: str, given: str, texts: list[str], used: Collection[str] = (), remedy: str = ""
) -> list[str]:
    """The columns that the model reads first, in order.

    They are those that the setting `given` names, or else the one called `context`. `texts` are the columns that come
    after it, and `used` are any more that have another use. A `remedy`, with {} for a column, ends each question.
    """
    if given == NONE:
        return []
    others = {key(column): column for column in table.columns if column not in (*texts, *used)}
    if given:
        wanted = [given] if key(given) in others else names(given)
        if lacking := [name for name in wanted if key(name) not in others]:
            raise InputError(
                f"{source}: `context` names {lacking[0]!r}, which is no column, or one with another use. Choose among "
                f"{some(others.values(), 20) or 'none'}."
            )
        return [others[key(name)] for name in wanted]
    own = others.pop("context", None)
    for name, column in others.items():
        if _is_like_context(name) and table[column].astype(str).map(_PHRASE.search).notna().any():
            if_not = f"If not, name only `{own}`." if own else _IF_NONE
            raise InputError(
                f"{source}: is `{column}` the context? For the model to read it first, name it as `context` (--context "
                f"{column}), with commas between several. {if_not}{remedy.format(column)}"
            )
    if own is None:
        return []
    _check_is_text(table, own, texts, source, remedy)
    return [own]


def _is_like_context(name: str) -> bool:
    if name.startswith("input_"):  # one of our own tables keeps a column as it was typed under this name
        return False
    return bool(_LIKE_CONTEXT.search(name)) or SequenceMatcher(None, name, "context").ratio() >= 0.8


def _check_is_text(table: pd.DataFrame, column: str, texts: list[str], source: str, remedy: str) -> None:
    """A column that is merely called `context` may hold the labels of a factor, which no model should read."""
    cells = table[[column, *texts]].fillna("").astype(str).drop_duplicates()
    rows = [(row, context.strip(), " ".join(rest).strip()) for row, context, *rest in cells.itertuples(name=None)]
    rows = [(row, context, text) for row, context, text in rows if context not in ("", "NA")]
    if not all(_LABEL.fullmatch(context) for _, context, _ in rows):
        return
    for row, context, text in rows:
        if _OPENS_SENTENCE.match(text) or (context.islower() and text.count(" ") >= 2) or not texts:
            raise InputError(
                f"{source}, row {row}: `{column}` may be text or a label ({context!r}). For the model to read it "
                f"first, name it as `context` (--context {column}). {_IF_NONE}{remedy.format(column)}"
            )


def joined(parts: list[pd.Series], index: pd.Index, separator: str | None = None) -> pd.Series:
    """Each row's context, from its `parts`. With no parts, it is empty."""
    if len(parts) == 1:
        return parts[0]
    texts = ["".join(prose.spaced(row, separator)) for row in zip(*parts, strict=True)]
    return pd.Series(texts if parts else "", index, dtype=str, name="context")
