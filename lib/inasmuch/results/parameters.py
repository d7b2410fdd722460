"""A notebook's parameters: which of its variables they are, and the type that each must have."""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Any

from inasmuch.environment import SETTINGS, setting
from inasmuch.errors import InputError

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_INJECTED = "# Parameters"  # how papermill opens the cell that it adds
_WANTED = {bool: "true or false", int: "a whole number", float: "a number"}


def like(default: Any, name: str, value: Any) -> Any:
    """The `value` with the type of the parameter's `default`. papermill passes `false` as a string, which is true."""
    kind, text = type(default), str(value).strip()
    if kind is str and isinstance(value, int | float):
        return text
    if kind not in _WANTED:
        return value
    try:
        return _TRUTH[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError) as error:
        raise InputError(f"The parameter {name} is {value!r}, but must be {_WANTED[kind]}.") from error


def read(namespace: dict[str, Any]) -> dict[str, Any]:
    """The values that the `parameters` cell set, with the types of its defaults. The `namespace` gets them too.

    Outside a notebook, they are all the public variables that have a plain value.
    """
    declared = defaults(namespace)
    if declared is None:
        declared = dict.fromkeys(name for name in namespace if not name.startswith("_"))
    for name, default in declared.items():
        if isinstance(default, str) and default.lower() in ("true", "false"):
            raise InputError(f"The parameter {name} is the text {default!r}. Write {default.title()}, with no quotes.")
        if name in namespace:
            namespace[name] = like(default, name, namespace[name])
    values = {name: namespace[name] for name in declared if is_plain(namespace.get(name))}
    _fill_in_prefix_space(namespace)
    return values


def _fill_in_prefix_space(namespace: dict[str, Any]) -> None:
    """A cell has no empty value for a boolean, so its False gives way to INASMUCH_PREFIX_SPACE, as "" does to the
    other variables. A False that papermill was given stays.
    """
    injected = [cell for cell in namespace.get("_ih", []) if cell.startswith(_INJECTED)]
    is_given = any("prefix_space" in _assignments(cell) for cell in injected)
    if namespace.get("prefix_space") is False and not is_given:
        namespace["prefix_space"] = like(False, "INASMUCH_PREFIX_SPACE", setting("prefix_space") or False)


def settings_given(parameters: dict[str, Any]) -> list[str]:
    """The settings that have a value among the `parameters`. Each must reach a reader or a scorer.

    `text` and `context` name columns only beside the other reading settings. Without those they may mean anything.
    """
    free = () if "encoding" in parameters else ("text", "context")
    given = [name for name in SETTINGS if parameters.get(name) and name not in free]
    return [
        name for name in given if name != "context" or isinstance(parameters[name], str)
    ]  # not a count of sentences


def defaults(namespace: dict[str, Any]) -> dict[str, Any] | None:
    """What the parameters cell assigned when it was last run. A kernel is not told a cell's tags, so this is the last
    cell of nothing but assignments that sets `out`. Any parameter that only papermill's cell has is added.
    """
    found: dict[str, Any] | None = None
    for cell in namespace.get("_ih", [])[:-1]:
        assigned = _assignments(cell)
        if cell.startswith(_INJECTED):
            found = dict.fromkeys(assigned) | (found or {})
        elif "out" in assigned:
            found = dict.fromkeys(found or {}) | assigned
    return found


def is_parameters_cell(cell: str) -> bool:
    return "out" in _assignments(cell)


def is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return isinstance(value, str | int | float | Path)


def _assignments(cell: str) -> dict[str, Any]:
    """The names that a cell of only assignments and imports sets, each with its value if that is a literal."""
    try:
        statements = ast.parse(cell).body
    except (SyntaxError, ValueError):
        return {}
    assigned: dict[str, Any] = {}
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            return {}
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        for target in targets:
            assigned |= {node.id: None for node in ast.walk(target) if isinstance(node, ast.Name)}
            if isinstance(target, ast.Name) and statement.value:
                with suppress(ValueError):
                    assigned[target.id] = ast.literal_eval(statement.value)
    return assigned
