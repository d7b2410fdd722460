"""Keep a notebook from saving old numbers under a new run's caption.

Cells can be run in any order, so a variable may hold numbers from before `model` or the items were changed. There is
one rule. When the set-up cell runs again, it moves all the data that were made or changed since it last ran to
`earlier`. A cell that needs them then fails, until the cells that make them have run again. What the cells above the
set-up cell have just made stays.
"""

import dis
import hashlib
import inspect
import pickle
from types import SimpleNamespace
from typing import Any

from inasmuch.errors import InputError
from inasmuch.results import parameters

AGAIN = "Run the notebook from the top (Run → Run All Cells). Scores so far are cached."
EARLIER = "earlier"
_WATCH = "_inasmuch_watch"  # the notebook's own variable for the watch of its latest run
_IPYTHONS = ("In", "Out", "exit", "quit", "get_ipython", "open")


class Watch:
    """Follows the variables in a notebook's `namespace`, from its set-up cell on.

    A run that is opened by `Results.for_notebook` `is_set_up`. Any other is so only if its own cell is run again, since
    a program may open several runs on one table.
    """

    def __init__(self, namespace: dict[str, Any], is_set_up: bool) -> None:
        self._namespace = namespace
        history = namespace.get("_ih", [""])
        self._cell, self._count = history[-1], len(history)
        values = {name: namespace.get(name) for name in parameters.defaults(namespace) or ()}
        self._parameters = {name: repr(value) for name, value in values.items() if parameters.is_plain(value)}
        self.moved: list[str] = []
        last: Watch | None = namespace.get(_WATCH)
        if last and last._count < self._count and (is_set_up or last._cell == self._cell):
            self._set_aside(last)
        # What the cells above the set-up cell made. They may make again what has been set aside.
        self._above: dict[str, Any] = dict.fromkeys(last._above if last else ()) | self._data()
        self._checksums = {name: _checksum(value) for name, value in self._above.items()}
        if "_ih" in namespace:
            namespace[_WATCH] = self

    def check(self) -> None:
        """Refuse to go on if a parameter has changed since the set-up cell ran."""
        for name, before in self._parameters.items():
            now = self._namespace.get(name)
            if parameters.is_plain(now) and repr(now) != before:
                raise InputError(
                    f"The parameter `{name}` has changed since the set-up cell was run. If a cell of yours uses that "
                    f"name for something else, rename it there. {AGAIN}"
                )
        latest = self._namespace.get(_WATCH, self)  # a variable that the run has bound again was not made afresh
        latest._above = {name: self._namespace.get(name) for name in latest._above}

    def _data(self) -> dict[str, Any]:
        """Every variable but the parameters, the modules, the functions and IPython's own."""
        kept = {*self._parameters, *_IPYTHONS, EARLIER}
        return {
            name: value
            for name, value in self._namespace.items()
            if not (name.startswith("_") or name in kept or _is_code(value))
        }

    def _set_aside(self, last: "Watch") -> None:
        data = self._data()
        old = {name for name, value in data.items() if not last._is_input(name, value)}
        old -= _made_afresh(_cells_above(self._namespace, since=last._count), old)
        stale = {name: self._namespace.pop(name) for name in data if name in old}
        self.moved = [name for name in stale if name != "results"]
        if self.moved:  # a model is not kept, or two would be in memory
            kept = {name: value for name, value in stale.items() if not hasattr(value, "provenance")}
            self._namespace[EARLIER] = SimpleNamespace(**kept)

    def _is_input(self, name: str, value: object) -> bool:
        """Whether a cell above the set-up cell made this variable, and it has since been made afresh or left alone."""
        if name not in self._above:
            return False
        return value is not self._above[name] or _checksum(value) == self._checksums[name]


def _cells_above(namespace: dict[str, Any], since: int) -> list[str]:
    """The cells from the parameters cell on, if that has run `since` the last set-up and none of them has failed."""
    history = namespace["_ih"]
    tops = [number for number in range(since, len(history) - 1) if parameters.is_parameters_cell(history[number])]
    if not tops:
        return []
    failed = getattr(namespace["get_ipython"]().history_manager, "exceptions", ())
    if any(number >= tops[-1] for number in failed):
        return []
    return list(history[tops[-1] : -1])


def _made_afresh(cells: list[str], old: set[str]) -> set[str]:
    """The names that these cells bound before they first read an `old` variable."""
    made: set[str] = set()
    for cell in cells:
        try:
            steps = dis.get_instructions(compile(cell, "<cell>", "exec"))
        except SyntaxError:  # such as a cell that awaits
            return made
        for step in steps:
            if step.opname == "LOAD_NAME" and step.argval in old - made:
                return made
            if step.opname == "STORE_NAME":
                made.add(step.argval)
    return made


def _is_code(value: object) -> bool:
    return inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value)


def _checksum(value: object) -> str:
    """Shows whether a cell has changed a table, an array, a list or a number, as by adding a column of scores."""
    if not (hasattr(value, "__setitem__") or isinstance(value, int | float | tuple)):
        return ""
    try:
        return hashlib.sha256(pickle.dumps(value)).hexdigest()
    except Exception:  # any object may be in a list, and may raise anything
        return repr(value)
