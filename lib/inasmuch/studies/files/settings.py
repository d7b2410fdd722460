"""Read a TOML file into a pydantic model, with messages that name the place and the remedy."""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from inasmuch.errors import some

MAX_CHARACTERS = 5_000_000
Model = TypeVar("Model", bound=BaseModel)
_BACKSLASH = "Put text that has a backslash in 'single quotes', or write a path with forward slashes"
_FAULTS = {  # by pydantic's type of error
    "string_type": "must be text in quotes.",
    "list_type": "must be a list in [brackets].",
    "bool_type": "must be true or false.",
    "int_type": "must be a whole number.",
    **dict.fromkeys(["dict_type", "model_type", "dataclass_type"], "must be a [table]."),
    **dict.fromkeys(["too_short", "string_too_short"], "is empty. Fill it in."),
}


class Mistake(Exception):
    """Something wrong at a place in a study file, such as `predictions 2`."""

    def __init__(self, message: str, place: str = "") -> None:
        super().__init__(f", [{place}]: {message}" if place else f": {message}")


def without(characters: str) -> AfterValidator:
    """In "double quotes", TOML reads the `\\n` of `C:\\new` and the `\\b` of a pattern as control characters."""

    def check(text: str) -> str:
        if found := re.search(characters, text):
            raise ValueError(f"has a backslash that TOML read as the control character {found[0]!r}. {_BACKSLASH}.")
        return text

    return AfterValidator(check)


Text = Annotated[str, Field(min_length=1), without("[\b\f]")]
Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Filled = Annotated[Texts, Field(min_length=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


def toml(text: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise Mistake(f"over {MAX_CHARACTERS:,} characters. A study file holds settings; put the items in a table.")
    too_deep = Mistake("nested too deeply. A study file needs no more than three levels of tables and lists.")
    if re.search(r"""(?m)(?:^|[{,])[ \t\[]{0,99}(?:[\w"'-]+[ \t]*\.[ \t]*){100}""", text):  # quadratic in tomllib
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1].strip() if number else ""
        if re.search("overwrite|twice|redefine", str(error)):
            advice = "Give a setting once, and open each prediction with [[predictions]], in double brackets"
        elif "\\" in line and re.search("[Uu]nescaped|hex|[Ee]scape", str(error)):
            advice = _BACKSLASH
        else:
            advice = 'Check for straight "quotes" around text, commas in lists, and true or false in lower case'
        quoted = f"\n  {line[:200]}" if line else ""
        raise Mistake(f"not valid TOML: {error}. {advice}.{quoted}") from error


def validated(model: type[Model], values: Any, faults: Mapping[str, str] = _FAULTS) -> Model:
    """Check `values` with pydantic, and put the first fault in our words."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        found: Any = error.errors(include_url=False)[0]
    path = [step for step in found["loc"] if step not in ("", "<list>", "<table>")]
    last = max((number for number, step in enumerate(path) if isinstance(step, str)), default=0)
    key = path[last] if path else "the file"
    entry = "".join(f"entry {step + 1} of " for step in path[last + 1 :])
    place = "".join(f" {step + 1}" if isinstance(step, int) else f".{step}" for step in path[:last]).lstrip(".")
    if found["type"] == "missing":
        typo = difflib.get_close_matches(key, set(found["input"]) - set(_fields(model, found["loc"][:-1])), 1)
        raise Mistake(f"`{key}` is missing. " + (f"Is `{typo[0]}` meant?" if typo else "Add it."), place)
    if found["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        if place and key in _fields(model, ()):
            raise Mistake(f"`{key}` does not belong here. Move it to the top, above the first [table].", place)
        raise unknown(key, _fields(model, found["loc"][:-1]), place)
    if found["type"] == "literal_error":
        raise Mistake(f"`{key}` has {str(found['input'])[:80]!r}. Use {found['ctx']['expected']}.", place)
    if found["type"] == "list_type" and isinstance(found["input"], dict) and faults is _FAULTS:
        raise Mistake(f"`{key}` must be a list. Open each entry of a list of tables with [[double brackets]].", place)
    fault = found["ctx"]["error"] if found["type"] == "value_error" else faults.get(found["type"], found["msg"])
    raise Mistake(f"{entry}`{key}` {fault}", place)


def _fields(model: Any, path: Iterable[str | int]) -> dict[str, Any]:
    """The settings that the table at `path` takes, and their types."""
    for step in path:
        model = _fields(model, ())[str(step)] if hasattr(model, "model_fields") else get_args(model)[-1]
    if not hasattr(model, "model_fields"):
        return get_type_hints(model)
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def unknown(key: str, known: Collection[str], place: str) -> Mistake:
    close = difflib.get_close_matches(key, known, 1)
    hint = f"Is `{close[0]}` meant? " if close else ""
    return Mistake(f"unknown setting `{key}`. {hint}The settings here are: {some(known, 30) or 'none'}.", place)


def only(keys: Iterable[str], known: Collection[str], place: str) -> None:
    """For a table whose keys are names that the file gives elsewhere."""
    if stray := [key for key in keys if key not in known]:
        raise unknown(stray[0], known, place)


def among(key: str, values: Iterable[str], known: Collection[str], place: str = "") -> None:
    """For a setting whose values are names that the file gives elsewhere."""
    if stray := [value for value in values if value not in known]:
        raise Mistake(f"`{key}` has {stray[0]!r}. Use one of: {some(known, 30)}.", place)


def distinct(key: str, values: Iterable[str], place: str = "") -> None:
    seen: set[str] = set()
    for value in values:
        if value in seen or not value.strip():
            raise Mistake(f"in `{key}`, {value!r} is empty or listed twice. Rename or remove it.", place)
        seen.add(value)
