"""From a cell as experiment software or a linguist writes it to the text that people saw."""

import html
import re

import pandas as pd
import regex
from bs4 import BeautifulSoup

from inasmuch.environment import setting
from inasmuch.errors import InputError, warn

_LITERAL = "If all of it is text, set `markup` to literal (--markup literal)."
_TAG = re.compile(r"(?i)</(?:p|div|span|b|i|u|em|strong|font|center|h\d)>|<(?:br|p|div)(?: [^<>]*|/)?>")
_INNER_UNDERSCORE = r"(?<=[^\s_])_(?=[^\s_])"
_STAR = regex.compile(r"^\s*[*?]{1,2} ?(?=\p{L}[^*]*$)")
_DOUBTFUL_MARK = regex.compile(r"^\s*[#%] ?(?=\p{L})")
_NOT_PROSE = {
    "several fields": re.compile(r'\t|\||;[^\s]|^[^\s,]+,(?!\d{3}\b)[^\s"”’\']|^"[^"]*" ["\d]'),
    "markup": re.compile(r"\*\w|\w\*|(?<!\w)_+\w|__|\[[^][]*\]|\{[^{}]*\}|</?\w+>| [/#@] |\w[@^]\w"),
    "labels or numbering": re.compile(r"^\s*(?:\(?\d+[a-z]?[.):]\s|[#?*]|\d+ \d+ )"),
}


def text(cells: pd.Series, source: object, optional: bool = False) -> pd.Series:
    """A column without HTML, Ibex's escapes, Linger's underscores and judgment marks. `markup` can settle doubts.

    In an `optional` column, such as a region or a context, R's NA is an empty cell.
    """
    if (mode := setting("markup")) not in (None, "", "shown", "literal"):
        raise InputError(f"markup is {mode!r}. Use shown or literal.")
    if mode == "literal" or cells.empty:
        return cells
    typed = pd.Series(cells.unique(), dtype=object)
    seen = typed.map(_unmarked).replace({"NA": ""} if optional else {})
    underscored = seen.str.contains(_INNER_UNDERSCORE)
    doubts = seen.map(_DOUBTFUL_MARK.search).notna()
    if mode or underscored.mean() >= 0.2:
        seen, doubts = seen.str.replace(_INNER_UNDERSCORE, " ", regex=True), doubts & (not mode)
    elif not seen.str.contains(" ").any():
        doubts |= underscored
    if doubts.any():
        raise InputError(
            f"{_place(cells, typed[doubts].iloc[0], source)} has a mark that people may not have seen. If they did "
            f"not, set `markup` to shown (--markup shown). {_LITERAL}"
        )
    seen = seen.map(lambda cell: _DOUBTFUL_MARK.sub("", cell))
    if (changed := seen != typed).any():
        place = _place(cells, typed[changed].iloc[0], source)
        warn(f"{place} is read as {seen[changed].iloc[0][:60]!r} (texts changed: {changed.sum():,}). {_LITERAL}")
    return cells.map(dict(zip(typed, seen, strict=True))).astype(cells.dtype)


def _unmarked(cell: str) -> str:
    if _TAG.search(cell):
        blocks = re.sub(r"(?i)<(?=br|/?(?:p|div|h\d)\b)", " <", cell)
        cell = " ".join(BeautifulSoup(blocks, "html.parser").get_text().split())
    cell = re.sub(r"&(?:amp|quot|apos|nbsp|[lr][sd]quo|#\d+|#x[\da-fA-F]+);", lambda code: html.unescape(code[0]), cell)
    return str(_STAR.sub("", cell.replace("%2C", ",").replace("%0A", " ").replace("%22", '"')))


def _place(cells: pd.Series, cell: str, source: object) -> str:
    return f"{source}, row {cells.index[cells == cell][0]}: `{cells.name}` ({cell[:60]!r})"


def check_prose(texts: pd.Series, source: object) -> None:
    """Stop where nearly every text has the same fields or markup, which would be scored as if they were prose."""
    sample = texts.iloc[:200]
    for kind, pattern in _NOT_PROSE.items() if len(sample) > 1 and not setting("markup") else ():
        if (found := sample[sample.map(pattern.search).notna()]).size >= 0.8 * len(sample):
            raise InputError(
                f"{source}: the texts seem to hold {kind}, as in row {found.index[0]} ({found.iloc[0][:60]!r}). Remove "
                f"the marks, or give each field a column under a header. {_LITERAL}"
            )


def check_context(contexts: pd.Series, texts: pd.Series, source: object) -> None:
    """A column that is merely called `context` may hold the labels of a factor, which no model should read."""
    given, sentences = contexts[contexts != ""], texts[contexts != ""].str.strip()
    short = given.map(regex.compile(r"[\p{Latin}\d_+-]+(?: [\p{Latin}\d_+-]+)?").fullmatch).notna()
    anew = sentences.str.match(r"[A-ZÀ-Þ]\S* ") | (given.str.islower() & sentences.str.count(" ").ge(2))
    if len(given) and short.all() and anew.mean() > 0.5 and not setting("context"):
        raise InputError(
            f"{source}: `{contexts.name}` may be text or a label ({given.iloc[0]!r}). For the model to read it first, "
            f"name it as `context` (--context {contexts.name}). If it is a label, rename the column."
        )
