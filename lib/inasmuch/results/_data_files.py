"""Which CSV files a name has. A table and a figure may share a name, and their data may differ."""

from collections import defaultdict

from inasmuch.environment import file_name
from inasmuch.errors import InputError


class DataFiles:
    def __init__(self) -> None:
        self._saved: dict[str, dict[str, bytes]] = defaultdict(dict)  # each name's data, by the method that saved them
        self._apart: set[str] = set()  # the names whose figure has a file of its own

    def add(self, name: str, method: str, data: bytes) -> dict[str, bytes]:
        """The files to write, by suffix. A figure whose data differ from its table's gets `NAME.figure.csv`."""
        stem = file_name(name)
        saved = self._saved[stem]
        others = set(saved) - {method, "figure"}
        if others and method != "figure":
            raise InputError(f"results.{others.pop()} has already saved {name!r}. Give this another name.")
        saved[method] = data
        table = next((saved[each] for each in saved if each != "figure"), data)
        if saved.get("figure", table) != table:
            self._apart.add(stem)
        if stem in self._apart:
            return {"csv": table, "figure.csv": saved["figure"]}
        return {"csv": table}
