"""Read one table of a study file, with errors that name the file, the key and the remedy."""

import difflib
from collections.abc import Collection
from typing import Any

from inasmuch.errors import InputError

_REQUIRED: Any = object()
_WORDS = {str: "text in quotes", list: "a list of texts in [brackets]", dict: "a [table]", bool: "true or false"}


class Settings:
    def __init__(self, values: Any, file: object, place: str = "") -> None:
        self.file, self.place, self._asked = file, place, list[str]()
        if not isinstance(values, dict):
            raise self.error("must be a [table].")
        self.values: dict[str, Any] = values

    def error(self, message: str) -> InputError:
        return InputError(f"{self.file}{self.place and f', [{self.place}]'}: {message}")

    def get(self, key: str, kind: type, default: Any = _REQUIRED, among: Collection[Any] | None = None) -> Any:
        """The value of `key`. Where a list is expected, a single text is a list of one."""
        self._asked.append(key)
        if key not in self.values:
            if default is _REQUIRED:
                typo = difflib.get_close_matches(key, set(self.values) - set(self._asked), 1)
                raise self.error(f"`{key}` is missing. " + (f"Is `{typo[0]}` meant?" if typo else "Add it."))
            return default
        value = self.values[key]
        value = [value] if kind is list and isinstance(value, str) else value
        if not isinstance(value, kind) or (isinstance(value, list) and not all(isinstance(v, str) for v in value)):
            raise self.error(f"`{key}` must be {_WORDS.get(kind, 'a number')}.")
        if default is _REQUIRED and value in ("", [], {}):
            raise self.error(f"`{key}` is empty. Fill it in.")
        for part in value if isinstance(value, list) else [value]:
            if among is not None and part not in among:
                raise self.error(f"`{key}` has {part!r}. Use one of: {', '.join(map(str, among))}.")
        return value

    def table(self, key: str, required: bool = True) -> "Settings":
        return Settings(
            self.get(key, dict, _REQUIRED if required else {}), self.file, f"{self.place}.{key}".lstrip(".")
        )

    def tables(self, key: str) -> list["Settings"]:
        """The entries of an array of tables, `[[key]]`."""
        self._asked.append(key)
        if not isinstance(entries := self.values.get(key), list) or not entries:
            raise self.error(f"there is no [[{key}]] entry. Add at least one, with double brackets.")
        return [Settings(entry, self.file, f"{key} {number}") for number, entry in enumerate(entries, 1)]

    def lists(self) -> dict[str, list[str]]:
        return {key: self.get(key, list) for key in self.values}

    def done(self) -> None:
        """A key that nothing asked for is a misspelling, and would otherwise be ignored."""
        if unknown := [key for key in self.values if key not in self._asked]:
            raise self.error(f"unknown setting `{unknown[0]}`. The settings here are: {', '.join(self._asked)}.")
