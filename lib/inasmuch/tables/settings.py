"""The settings that say how a user's table is to be read."""

import codecs
from dataclasses import asdict, dataclass, fields

from inasmuch.environment import setting
from inasmuch.errors import InputError

NONE = "none"  # as `context` or `missing`: the table has none


@dataclass(frozen=True)
class Reading:
    """`tables.read` explains each setting. An empty one was not given."""

    text: str = ""
    context: str = ""
    encoding: str = ""
    quotes: str = ""
    markup: str = ""
    missing: str = ""

    def __post_init__(self) -> None:
        if self.quotes not in ("", "csv", "literal"):
            raise InputError(f"quotes is {self.quotes!r}. Use 'csv' or 'literal'.")
        if self.markup not in ("", "shown", "literal"):
            raise InputError(f"markup is {self.markup!r}. Use 'shown' or 'literal'.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            remedy = "Give a name such as cp1252, mac_roman or gbk."
            raise InputError(f"There is no encoding {self.encoding!r}. {remedy}") from error

    @classmethod
    def of(cls, **given: object) -> "Reading":
        """The `given` settings. The variables INASMUCH_TEXT and so on fill in the others."""
        values = {field.name: setting(field.name) or "" for field in fields(cls)}
        values |= {name: str(value) for name, value in given.items() if value not in (None, "")}
        return cls(**values)

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}


def refuse(reader: str, **given: object) -> None:
    """Stop if any of these settings has a value, since the `reader` has no use for it."""
    for name, value in given.items():
        if value:
            raise InputError(f"{reader} has no use for `{name}` (--{name}). Leave it out.")
