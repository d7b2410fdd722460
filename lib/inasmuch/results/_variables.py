"""Keep a notebook from saving old numbers under a new run's caption.

Cells can be run in any order, so a variable may hold numbers from before `model` or the items were changed. There is
one rule. When the set-up cell runs again, it moves all the data that were made or changed since it last ran to
`earlier`. A cell that needs them then fails, until the cells that make them have run again.
"""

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
        self._above = self._data()  # what the cells above the set-up cell made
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
        stale = {}
        for name, value in self._data().items():
            if not last._is_input(name, value):
                stale[name] = self._namespace.pop(name)
        self.moved = [name for name in stale if name != "results"]
        if self.moved:  # a model is not kept, or two would be in memory
            kept = {name: value for name, value in stale.items() if not hasattr(value, "provenance")}
            self._namespace[EARLIER] = SimpleNamespace(**kept)

    def _is_input(self, name: str, value: object) -> bool:
        """Whether a cell above the set-up cell made this variable, and it has since been made afresh or left alone."""
        if name not in self._above:
            return False
        return value is not self._above[name] or _checksum(value) == self._checksums[name]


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
