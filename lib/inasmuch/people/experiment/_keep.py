"""The setting `keep`: conditions on a table's columns, written as for pandas' `query`."""

import ast
import re

import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.tables import numbers

_ALLOWED = (
    *(ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.USub),
    *(ast.Name, ast.Load, ast.Constant, ast.Tuple, ast.List),
)
_EXAMPLE = "Write it like: correct == 1 and 100 < rt < 5000 and experiment in ('adverb', 'filler')"


def conditions(table: pd.DataFrame, keep: str, source: str, missing: str) -> dict[str, pd.Series]:
    """For each condition that `and` joins in `keep`, which rows meet it. An empty cell meets only `!=` and `not in`."""
    if not keep.strip():
        return {}
    quoted = {f"column_{number}_": name for number, name in enumerate(dict.fromkeys(re.findall("`([^`]+)`", keep)))}
    plain = keep.strip()
    for alias, name in quoted.items():
        plain = plain.replace(f"`{name}`", alias)
    try:
        whole = ast.parse(plain, mode="eval").body
    except SyntaxError as error:
        raise InputError(f"`keep` cannot be read: {keep}. {_EXAMPLE}") from error
    if not all(isinstance(node, _ALLOWED) for node in ast.walk(whole)):
        raise InputError(f"`keep` may only compare columns with values, and is {keep}. {_EXAMPLE}")

    is_conjunction = isinstance(whole, ast.BoolOp) and isinstance(whole.op, ast.And)
    found = {}
    for part in whole.values if is_conjunction else [whole]:  # type: ignore[attr-defined]
        text = ast.unparse(part)
        for alias, name in quoted.items():
            text = text.replace(alias, name)
        found[text] = _met(part, table.rename(columns={name: alias for alias, name in quoted.items()}), source, missing)
    return found


def _met(condition: ast.expr, table: pd.DataFrame, source: str, missing: str) -> pd.Series:
    if isinstance(condition, ast.BoolOp):
        each = pd.concat([_met(part, table, source, missing) for part in condition.values], axis=1)
        return each.all(axis=1) if isinstance(condition.op, ast.And) else each.any(axis=1)
    if isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not):
        return ~_met(condition.operand, table, source, missing)
    named = [node.id for node in ast.walk(condition) if isinstance(node, ast.Name)]
    if not isinstance(condition, ast.Compare) or not named:
        raise InputError(f"In `keep`, {ast.unparse(condition)} compares no column with a value. {_EXAMPLE}")
    if lacking := [name for name in named if name not in table]:
        raise InputError(
            f"`keep` names {lacking[0]}, which is not among the columns {some(table.columns, 20)}. Put a text in "
            "quotation marks, and a column's name between backticks if it has a space or a dot."
        )

    values = [node.value for node in ast.walk(condition) if isinstance(node, ast.Constant)]
    texts = [value for value in values if isinstance(value, str)]
    if texts:
        columns = pd.DataFrame({name: table[name].astype(str).str.strip() for name in named})
        present = columns.stack().unique()
        if absent := [text for text in texts if text not in present]:
            raise InputError(f"`keep` names {absent[0]!r}, but `{named[0]}` has only {some(map(repr, present), 10)}.")
    else:
        columns = pd.DataFrame({name: numbers.plain(table, name, source, missing) for name in named})
    try:
        return pd.Series(columns.eval(ast.unparse(condition), engine="python"), dtype=bool)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(f"In `keep`, {ast.unparse(condition)} cannot be worked out. {_EXAMPLE}") from error
