"""A scorer's settings: where each comes from, and the refusal of one that a kind of model cannot use."""

from dataclasses import dataclass
from typing import Any

from inasmuch.environment import setting
from inasmuch.errors import InputError

_ON = ("true", "1")
_OFF = ("false", "0")


@dataclass(frozen=True)
class Settings:
    """None stands for a setting that was not given."""

    revision: str | None = None
    device: Any = None
    dtype: Any = None
    device_map: Any = None
    scheduler: str | None = None
    pll: str | None = None
    endpoint: str | None = None
    tokenizer: Any = None
    prefix_space: Any = None
    arguments: frozenset[str] = frozenset()  # the settings that came as arguments, and not from INASMUCH_ variables

    @classmethod
    def of(cls, revision: str | None, **given: Any) -> "Settings":
        """Fill in each argument that is None or empty from its INASMUCH_ variable. False means none at all."""
        values = {name: with_default(name, value) for name, value in given.items()}
        arguments = frozenset(name for name, value in given.items() if _is_given(value))
        for name in ("device", "device_map"):
            if type(values.get(name)) is int:  # the number of a GPU
                values[name] = f"cuda:{values[name]}"
        if values.get("device") and values.get("device_map"):
            if {"device", "device_map"} <= arguments:
                raise InputError("`device` and `device_map` both say where the model runs. Leave one of them out.")
            overridden = "device_map" if "device" in arguments else "device"
            values[overridden] = None
        values["prefix_space"] = _as_boolean("prefix_space", values.get("prefix_space"))
        return cls(revision or None, arguments=arguments, **values)

    def refuse(self, *names: str, because: str) -> None:
        """Stop if any of these settings has a value, from an argument or from its variable."""
        for name in names:
            if getattr(self, name):
                remedy = "Leave it out"
                if name != "revision" and name not in self.arguments:
                    remedy += f", or unset INASMUCH_{name.upper()}"
                raise InputError(f"`{name}` cannot be used: {because}. {remedy}.")

    def refuse_arguments(self, *names: str, because: str) -> None:
        """The same, for settings whose variables describe the machine, and so apply only where a model runs on it."""
        self.refuse(*(name for name in names if name in self.arguments), because=because)


def with_default(name: str, argument: Any) -> Any:
    """The argument if it was given, or else its INASMUCH_ variable. None if neither has a value."""
    if argument is False:
        return None
    if _is_given(argument):
        return argument
    return setting(name, None) or None


def _is_given(argument: Any) -> bool:
    if isinstance(argument, str):
        return argument != ""
    return argument is not None and argument is not False


def _as_boolean(name: str, value: Any) -> bool:
    spelling = str(value or False).lower()
    if spelling not in (*_ON, *_OFF):
        raise InputError(f"{name} is {spelling!r}. Use True or False.")
    return spelling in _ON
