"""The values of a formula's variables, such as `log(rt)` or `factor(list)`, computed as R computes them.

A value is a constant, or has a row for each of the table's. Then it is a Series of numbers, of booleans, of text or of
categories (a factor), or else the DataFrame of a polynomial. As in R, `scale` and `poly` see the whole column, before
any row is left out for a missing value.
"""

import inspect
import operator
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.stats._formula import Call, Constant, Name, Node, label
from inasmuch.stats._tables import named

_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in Unicode's alphabetical order, ahead of digits and letters


def evaluate(node: Node, table: pd.DataFrame) -> Any:
    """The value of a variable."""
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Name):
        if node.column in ("T", "F") and node.column not in table:
            return node.column == "T"
        return _typed(column(table, node.column))
    if node.function not in _FUNCTIONS:
        known = ", ".join(name for name in _FUNCTIONS if name[0].isalpha())
        raise InputError(f"{node} is not understood. Make a column for it, or use these functions: {known}.")
    function = _FUNCTIONS[node.function]
    arguments = [evaluate(argument, table) for argument in node.arguments]
    keywords = {keyword.replace(".", "_"): evaluate(value, table) for keyword, value in node.keywords}
    try:
        given = inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        raise InputError(f"The arguments of {node} are not understood. Make a column for it.") from None
    try:
        with np.errstate(all="ignore"):  # the caller reports values that are not finite
            return function(*given.args, **given.kwargs)
    except InputError as error:
        raise InputError(f"{node} {error}") from None


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The one column of this name."""
    named(table, name)
    values = table[name]
    if isinstance(values, pd.DataFrame):
        raise InputError(f"The table has two columns called {name}. Rename one.")
    return values


def columns_of(node: Node) -> list[str]:
    """The names that a variable is computed from."""
    if isinstance(node, Call):
        parts = [*node.arguments, *(value for _, value in node.keywords)]
        return [name for part in parts for name in columns_of(part)]
    return [node.column] if isinstance(node, Name) else []


def is_factor(values: Any) -> bool:
    """Whether a model treats these values as categories. It does so with text and booleans too."""
    return isinstance(values, pd.Series) and values.dtype != float


def factor(x: Any, levels: Any = None) -> pd.Series:
    """Categories whose names are text. Unless `levels` gives their order, it is by size or alphabetical."""
    if not isinstance(x, pd.Series):
        raise InputError("needs a column.")
    if isinstance(x.dtype, pd.CategoricalDtype):
        order = x.cat.remove_unused_categories().cat.categories.tolist()
    elif _is_text(x):
        order = sorted(x.dropna().unique(), key=_alphabetical)
    else:
        order = np.sort(x.dropna().unique()).tolist()
    names = {value: label(value) for value in order}
    wanted = list(dict.fromkeys(names.values() if levels is None else map(label, _listed(levels))))
    if unlisted := [name for name in names.values() if name not in wanted]:
        raise InputError(f"does not list {some(unlisted)}. Add it, or take those rows out of the table.")
    return x.astype(object).map(names).astype(pd.CategoricalDtype(wanted))


def _alphabetical(text: str) -> tuple[list[tuple[int, str]], str, str]:
    """The order of R in English: letters decide first, then accents, and last of all small letters precede capitals."""
    spelled = unicodedata.normalize("NFD", text)
    letters = [letter for letter in spelled.casefold() if not unicodedata.combining(letter)]
    ranks = [_PUNCTUATION.index(letter) if letter in _PUNCTUATION else len(_PUNCTUATION) for letter in letters]
    return list(zip(ranks, letters, strict=True)), spelled.casefold(), spelled.swapcase()


def _typed(values: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind == "categorical":
        return factor(values)
    if kind == "boolean":
        return values.astype("boolean")
    if kind == "string":
        return values.astype(object)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return pd.Series(values.to_numpy(float, na_value=np.nan), values.index)
    raise InputError(f"The column {values.name} is neither all numbers nor all text. Convert it to one or the other.")


def _is_text(x: Any) -> bool:
    if isinstance(x, pd.Series):
        return x.dtype != float and x.dtype != "boolean"
    return isinstance(x, str)


def _numbers(x: Any) -> Any:
    """TRUE counts as 1, and FALSE as 0."""
    if _is_text(x):
        raise InputError("needs numbers, but was given text or a factor.")
    if isinstance(x, list | pd.DataFrame):
        raise InputError("needs one number for each row.")
    return x.astype(float) if isinstance(x, pd.Series) else np.float64(x)


def _column_of_numbers(x: Any) -> pd.Series:
    if not isinstance(x, pd.Series):
        raise InputError("needs a column.")
    return _numbers(x)


def _truths(x: Any) -> Any:
    """Any number but 0 counts as TRUE."""
    return _comparison(operator.ne)(_numbers(x), 0.0)


def _flag(x: Any) -> bool:
    if not isinstance(x, bool):
        raise InputError("needs TRUE or FALSE for its setting.")
    return x


def _listed(x: Any) -> list[Any]:
    """One constant, or those of `c(...)`."""
    values = x if isinstance(x, list) else [x]
    if not all(isinstance(value, float | str | bool) for value in values):
        raise InputError('needs a list of constants, such as c("a", "b").')
    return values


def _arithmetic(operation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def compute(left: Any, right: Any = None, /) -> Any:
        if right is None:  # a sign, as in -x
            left, right = 0.0, left
        return operation(_numbers(left), _numbers(right))

    return compute


def _elementwise(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda x: function(_numbers(x))


def _comparison(relation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def compare(left: Any, right: Any, /) -> Any:
        if _is_text(left) and _is_text(right) and relation in (operator.eq, operator.ne):
            left, right = (x.astype(object) if isinstance(x, pd.Series) else x for x in (left, right))
        else:
            left, right = _numbers(left), _numbers(right)
        holds = relation(left, right)
        if not isinstance(holds, pd.Series):
            return bool(holds)
        return holds.astype("boolean").mask(pd.isna(left) | pd.isna(right))

    return compare


def _is_among(x: Any, values: Any, /) -> pd.Series:
    listed = _listed(values)
    if not isinstance(x, pd.Series) or any(_is_text(value) != _is_text(x) for value in listed):
        raise InputError("needs a column, and values of the same kind: both text, or both numbers.")
    return x.isin(listed).astype("boolean")


def _if_else(test: Any, yes: Any, no: Any) -> pd.Series:
    chosen = _truths(_column_of_numbers(test))
    if not (isinstance(yes, str) and isinstance(no, str)):
        yes, no = _numbers(yes), _numbers(no)
    values = pd.Series(np.where(chosen.fillna(False).to_numpy(bool), yes, no), chosen.index)
    return _typed(values.mask(chosen.isna()))


def _as_numeric(x: Any) -> Any:
    """A factor becomes the numbers of its levels, from 1."""
    if isinstance(x, pd.Series) and isinstance(x.dtype, pd.CategoricalDtype):
        return (x.cat.codes + 1.0).astype(float).where(x.notna())
    return _numbers(x)


def _relevel(x: Any, ref: Any) -> pd.Series:
    values = factor(x)
    levels = values.cat.categories.tolist()
    if not isinstance(ref, str) or ref not in levels:
        raise InputError(f"needs one of the levels, in quotes: {some(levels)}.")
    return values.cat.reorder_categories([ref, *(level for level in levels if level != ref)])


def _log(x: Any, base: Any = np.e) -> Any:
    return np.log(_numbers(x)) / np.log(_numbers(base))


def _scale(x: Any, center: Any = True, scale: Any = True) -> pd.Series:
    values = _column_of_numbers(x)
    if _flag(center):
        values = values - values.mean()
    if _flag(scale):
        values = values / np.sqrt((values**2).sum() / max(1, values.count() - 1))
    return values


def _poly(x: Any, degree: Any = 1.0, *, raw: Any = False) -> pd.DataFrame:
    """Powers of x up to `degree`. Unless they are `raw`, they are uncorrelated and have a length of 1."""
    values = _column_of_numbers(x)
    if not isinstance(degree, float) or degree not in range(1, values.nunique()):
        raise InputError("needs a whole number as its degree, below the number of distinct values.")
    powers = np.arange(int(degree) + 1)
    names = [str(power) for power in powers[1:]]
    if _flag(raw):
        return pd.DataFrame(values.to_numpy()[:, None] ** powers[1:], values.index, names)
    if not np.isfinite(values).all():
        raise InputError("allows no missing or infinite values. Take those rows out of the table.")
    q, r = np.linalg.qr((values - values.mean()).to_numpy()[:, None] ** powers)
    return pd.DataFrame((q * np.sign(np.diag(r)))[:, 1:], values.index, names)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "(": lambda x: x,
    "+": _arithmetic(operator.add),
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv),
    "^": _arithmetic(operator.pow),
    "%%": _arithmetic(operator.mod),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "%in%": _is_among,
    "!": lambda x: _comparison(operator.eq)(_numbers(x), 0.0),
    "&": lambda left, right: _truths(left) & _truths(right),
    "|": lambda left, right: _truths(left) | _truths(right),
    "I": lambda x: x,
    "log": _log,
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "exp": _elementwise(np.exp),
    "sqrt": _elementwise(np.sqrt),
    "abs": _elementwise(np.abs),
    "scale": _scale,
    "poly": _poly,
    "mean": lambda x, *, na_rm=False: _column_of_numbers(x).mean(skipna=_flag(na_rm)),
    "sd": lambda x, na_rm=False: _column_of_numbers(x).std(skipna=_flag(na_rm)),
    "factor": factor,
    "as.factor": lambda x: factor(x),
    "relevel": _relevel,
    "as.numeric": _as_numeric,
    "ifelse": _if_else,
    "c": lambda *values: _listed(list(values)),
}
