"""Where the shipped files and the user's cache are."""

import os
import re
import shlex
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def shipped(*parts: str) -> Path:
    """A path under `notebooks` or `data`: inside the package in a wheel, beside `lib` in a checkout."""
    packed = _PACKAGE / "_shipped"
    return (packed if packed.is_dir() else _PACKAGE.parents[1]).joinpath(*parts)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inasmuch"
    return Path(os.environ.get("INASMUCH_CACHE") or default).expanduser()


def file_name(text: str) -> str:
    """Make text safe as one component of a path."""
    return re.sub(r"[^\w.-]+", "_", text).strip("._")[:100] or "unnamed"


def listed(text: str) -> list[str]:
    """The names or paths in a parameter that takes several, separated by spaces. Quote a path that has a space."""
    return [text] if text and os.path.exists(text) else list(dict.fromkeys(shlex.split(text)))  # noqa: PTH110 - a long list is no error
