"""What surrounds a run: the shipped files, the user's paths and cache, and the INASMUCH_ settings."""

import os
import re
import shlex
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from inasmuch.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
_WORD = re.compile(r"""'([^']*)'(?!\S)|"([^"]*)"(?!\S)|(\S+)""")
_LONGEST = 12  # words in a path that is not quoted
READING = ("text", "context", "encoding", "quotes", "markup", "missing")  # the settings that say how to read a table
SCORING = ("dtype", "pll", "prefix_space", "endpoint", "tokenizer")  # and those that change a score
HARDWARE = ("device", "device_map", "scheduler")
SETTINGS = (*READING, *SCORING, *HARDWARE)
UPGRADE = (
    "If this notebook was copied or saved by an earlier release, upgrade it: rename your `notebooks` folder, run "
    "`inasmuch init` again, and carry your parameters and edits over to the new copy. CHANGELOG.md lists what moved."
)


def setting(name: str, given: Any = None) -> Any:
    """The value that was `given`, or else that of the variable INASMUCH_NAME."""
    if given is None:
        return os.environ.get(f"INASMUCH_{name.upper()}")
    return given


def settings(*names: str) -> dict[str, str]:
    """Those of these settings whose INASMUCH_ variable has a value."""
    return {name: value for name in names if (value := setting(name))}


def variables(values: Mapping[str, object]) -> dict[str, str]:
    """Settings as environment variables, without the empty ones."""
    given = {name: value for name, value in values.items() if value}
    return {f"INASMUCH_{name.upper()}": "1" if value is True else str(value) for name, value in given.items()}


@contextmanager
def applied(values: Mapping[str, object]) -> Iterator[None]:
    """Give these settings to this process, and to the kernels that it starts, for a while."""
    given = variables(values)
    before = {name: os.environ[name] for name in given if name in os.environ}
    os.environ.update(given)
    try:
        yield
    finally:
        for name in given:
            del os.environ[name]
        os.environ.update(before)


def shipped(*parts: str) -> Path:
    """A path under `notebooks`, `data` or `docs`: inside the package in a wheel, beside `lib` in a checkout."""
    packed = _PACKAGE / "_shipped"
    return (packed if packed.is_dir() else _PACKAGE.parents[1]).joinpath(*parts)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inasmuch"
    return Path(setting("cache") or default).expanduser()


def file_name(text: str) -> str:
    """Make text safe as one component of a path."""
    return re.sub(r"[^\w.-]+", "_", text).strip("._")[:100] or "unnamed"


def short_names(paths: Sequence[str]) -> list[str]:
    """As few of the paths' last parts as tell them apart: `seed1/final` and `seed2/final`."""
    parts = [Path(path).parts for path in paths]
    size = 1
    while len({each[-size:] for each in parts}) < len(set(parts)):
        size += 1
    return ["/".join(each[-size:]) for each in parts]


def refuse_login(address: object) -> None:
    """A password or a key in a server's address would be saved with the run's parameters."""
    if re.match(r"(?i)\s*https?://(?:[^/\s]*@|\S*\?)", str(address)):
        raise InputError("The endpoint's URL has a login or a query in it. Put the key in INASMUCH_API_KEY instead.")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put an interrupt off until the end. A half-imported torch cannot be used until Python is restarted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard: list[object] = []
    before = signal.signal(signal.SIGINT, lambda *_: heard.append(1))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if heard:
        signal.raise_signal(signal.SIGINT)


def existing(name: object) -> Path | None:
    """The absolute path of the file or folder that a value names, if any. `book.xlsx#Sheet` names the workbook."""
    if not isinstance(name, str | Path):
        return None
    workbook = str(name).rpartition("#")[0]
    return _existing(str(name)) or _existing(workbook)


def _existing(text: str) -> Path | None:
    with suppress(OSError, RuntimeError, ValueError):  # any text may come here, such as a long prompt
        path = Path(text).expanduser()
        if text and path.exists():
            return path.resolve() if ".." in path.parts else path.absolute()
    return None


def listed(text: str) -> list[str]:
    """The names or paths in a parameter that takes several, separated by spaces.

    Words that together are an existing path stay together. Quotes around a name do the same, and are dropped.
    """
    if _is_path(text):
        return [text]
    readings = [_names(text)]
    with suppress(ValueError):
        readings.append(shlex.split(text))  # a space may also be escaped as in a shell
    likeliest = max(readings, key=lambda names: sum(map(_is_path, names)))
    return list(dict.fromkeys(likeliest))


def _names(text: str) -> list[str]:
    """From the left, take the longest run of words that is a path, or else one word without its quotes."""
    words = list(_WORD.finditer(text))
    names = []
    while words:
        name, size = "".join(words[0].groups("")), 1
        for count, last in enumerate(words[1:_LONGEST], 2):
            together = text[words[0].start() : last.end()]
            if _is_path(together):
                name, size = together, count
        names.append(name)
        del words[:size]
    return names


def _is_path(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 - these raise no error on a long text
