"""Keep a notebook from saving old numbers under a new run's caption.

Cells can be run in any order, so a variable may hold numbers from before `model` or the items were changed. Running the
set-up cell again therefore deletes what the notebook computed before. A cell that needs it then fails.
"""

import ast
import json
import re
import symtable
from contextlib import suppress
from pathlib import Path
from typing import Any

from inasmuch.environment import shipped
from inasmuch.errors import InputError

_PLAIN = (str, int, float, Path, list, tuple)
AGAIN = "Run the notebook from the top (Run → Run All Cells). Scores so far are cached."


def parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """The values that the `parameters` cell set. Outside a notebook, every public variable with a plain value."""
    declared = [name for cell in _history(namespace)[:-1] if _declares(cell) for name in _assigned(cell)]
    names = declared or [name for name in namespace if not name.startswith("_")]
    return {name: namespace[name] for name in names if _is_plain(namespace.get(name))}


class Watch:
    """Follows a notebook from its set-up cell. `earlier` is the watch of the run that this one replaces."""

    def __init__(self, notebook: str, namespace: dict[str, Any], earlier: "Watch | None") -> None:
        cells = _history(namespace)
        self._namespace, self._start, self._cells = namespace, len(cells) - 1, _from_set_up(notebook)
        self._parameters = {n: repr(v) for n, v in parameters(namespace).items()} if any(map(_declares, cells)) else {}
        self._inputs: set[str] = set(earlier._inputs if earlier else namespace)  # the names set above the set-up cell
        self.cleared = self._clear(earlier, cells) if earlier and earlier._start < self._start else []
        self._before, self._at_finish = set(namespace), set[str]()
        self._left = [value for name, value in namespace.items() if name not in self._inputs]

    def _clear(self, earlier: "Watch", cells: list[str]) -> list[str]:
        """The variables of a shipped notebook are known. Another's are those that it made before it finished."""
        known = {name for cell in self._cells for name in _assigned(cell)}
        made = known or (earlier._at_finish or set(self._namespace)) - earlier._before
        top = max((n for n in range(earlier._start + 1, self._start) if _declares(cells[n])), default=self._start)
        above = set() if known else set(cells[top:-1]) - set(cells[earlier._start : top])  # what this pass has set up
        lead = [*above, cells[-1].partition("= Results")[0]]
        fresh = {*re.findall(r"\w+", " ".join(lead)), *self._parameters, "results"}
        self._inputs |= fresh
        names = [name for name in self._namespace if name in made - fresh and not name.startswith("_")]
        for name in names:
            del self._namespace[name]
        return names

    def check(self, saved: object = None) -> None:
        """Refuse to go on if a parameter has changed, or to save a table of the user's that an earlier run gave."""
        now = {name: self._namespace.get(name) for name in self._parameters}
        if changed := [
            name for name, value in now.items() if _is_plain(value) and repr(value) != self._parameters[name]
        ]:
            raise InputError(
                f"The parameter `{changed[0]}` has changed since the set-up cell was run. If a cell of yours uses that "
                f"name for something else, rename it there. {AGAIN}"
            )
        if saved is not None and any(saved is value for value in self._left):
            raise InputError(
                f"This table is from before the set-up cell was last run, so it may be another run's. {AGAIN}"
            )

    def is_rerun(self) -> bool:
        """Whether the cell that is running is the set-up cell."""
        cells = _history(self._namespace)
        return bool(cells) and cells[-1:] == cells[self._start : self._start + 1]

    def finished(self) -> int:
        """How many different cells have run since the set-up. The variables made after this are the user's."""
        self._at_finish = self._at_finish or set(self._namespace)
        return len(set(_history(self._namespace)[self._start :]))

    def is_partial(self, cells_before: int) -> bool:
        """Whether fewer cells have run than the notebook has, or than ran for the results that the folder holds."""
        count = len(set(_history(self._namespace)[self._start :]))
        return 0 < count < min(filter(None, [len(self._cells), cells_before]), default=3)


def _history(namespace: dict[str, Any]) -> list[str]:
    """The source of each cell run so far. The last is the one running now."""
    return list(namespace.get("_ih", []))


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, _PLAIN)


def _from_set_up(notebook: str) -> list[str]:
    """The code cells of the shipped notebook of this name, if there is one, from its set-up on."""
    with suppress(OSError):
        cells = json.loads(shipped("notebooks", f"{notebook}.ipynb").read_text("utf-8"))["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        return code[next(number for number, cell in enumerate(code) if "for_notebook" in cell) :]
    return []


def _assigned(cell: str) -> list[str]:
    return [name.get_name() for name in symtable.symtable(cell, "", "exec").get_symbols() if name.is_assigned()]


def _declares(cell: str) -> bool:
    """Whether this is a cell of assignments that sets `out`, or the one that papermill adds."""
    with suppress(SyntaxError, ValueError):
        plain = all(
            isinstance(n, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom) for n in ast.parse(cell).body
        )
        return plain and (cell.startswith("# Parameters") or "out" in _assigned(cell))
    return False
