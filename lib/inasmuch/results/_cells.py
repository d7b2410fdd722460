"""What a notebook's cells have done so far, read from IPython's history. Nothing here changes the notebook.

Cells can be run in any order, so a variable may hold numbers from before `model` or the items were changed. Saved under
the new run's caption, they would be wrong and look right.
"""

import ast
from pathlib import Path
from types import ModuleType
from typing import Any

from inasmuch.errors import InputError, some

_PLAIN = (str, int, float, Path)
_AGAIN = "Run the notebook from the top (Run → Restart Kernel and Run All Cells). Scores so far are cached."


def parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """The values that the `parameters` cell set. Outside a notebook, every public variable with a plain value."""
    names = _declared(namespace) or [name for name in namespace if not name.startswith("_")]
    return {name: namespace[name] for name in names if isinstance(namespace.get(name), _PLAIN)}


def history(namespace: dict[str, Any]) -> list[str]:
    """The source of each cell run so far. The last is the one running now."""
    return list(namespace.get("_ih", []))


class Watch:
    """Follows the cells from the one that opens a run. `earlier` is the watch of the run that this one replaces."""

    def __init__(self, namespace: dict[str, Any], earlier: "Watch | None") -> None:
        cells = history(namespace)
        self._namespace, self.number, self.source = namespace, len(cells) - 1, "".join(cells[-1:])
        self._parameters = parameters(namespace) if _declared(namespace) else {}
        self._inputs: set[str] = (earlier._inputs if earlier else set(namespace)) | set(self._parameters)
        self._left = {
            name: value
            for name, value in namespace.items()
            if not (name in self._inputs or name.startswith("_") or callable(value) or isinstance(value, ModuleType))
        }
        self._stale = set(self._left)

    def check(self) -> None:
        """Refuse to go on if the running cell uses what an earlier run computed, or if a parameter has changed."""
        now = self._namespace
        if changed := [n for n, v in self._parameters.items() if not isinstance(now.get(n), _PLAIN) or now[n] != v]:
            raise InputError(f"`{changed[0]}` has changed since the set-up cell was run. {_AGAIN}")
        # Equal small values are one object, so only the others show whether a cell got as far as replacing them.
        self._left = {n: v for n, v in self._left.items() if now.get(n) is v and not isinstance(v, (*_PLAIN, tuple))}
        stale, used = set(self._stale), set[str]()
        cells = history(now)[self.number :] if stale else []
        for number, cell in enumerate(cells, 1):
            used = set()
            for statement in _statements(cell):
                read, written = _names(statement)
                used |= read & stale
                stale = stale | written if read & stale else stale - written
                if number < len(cells) and isinstance(statement, ast.Assign | ast.For):
                    stale |= {name for name in written if self._left.get(name) is not None}
        if used:
            raise InputError(
                f"This cell uses {some(f'`{name}`' for name in sorted(used))} from before the set-up cell was last "
                f"run, so its numbers may be another model's or other items'. {_AGAIN}"
            )


def _statements(cell: str) -> list[ast.stmt]:
    try:
        return [node for node in ast.parse(cell).body if not isinstance(node, ast.FunctionDef | ast.ClassDef)]
    except (SyntaxError, ValueError):  # then it did not run either
        return []


def _names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The variables that a statement takes from earlier ones, and those that it sets."""
    read, written, local = set[str](), set[str](), set[str]()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else written).add(node.id)
        elif isinstance(node, ast.alias):
            written.add(node.asname or node.name)
        elif isinstance(node, ast.arg):
            local.add(node.arg)
        elif isinstance(node, ast.comprehension):
            local |= {part.id for part in ast.walk(node.target) if isinstance(part, ast.Name)}
    simple = isinstance(statement, ast.Assign)
    return read - local - (set() if simple else written), written - local


def _declared(namespace: dict[str, Any]) -> list[str]:
    """The names set in a cell of assignments that sets `out`, and in the one that papermill adds."""
    names: list[str] = []
    for cell in history(namespace)[:-1]:
        statements = _statements(cell)
        targets = [
            target.id
            for node in statements
            if isinstance(node, ast.Assign | ast.AnnAssign)
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if isinstance(target, ast.Name)
        ]
        if cell.startswith("# Parameters") or ("out" in targets and not any(map(_acts, statements))):
            names += targets
    return list(dict.fromkeys(names))


def _acts(statement: ast.stmt) -> bool:
    return not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom)
