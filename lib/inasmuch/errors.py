"""The errors and the warning whose messages are written for the user."""

import logging
import threading
import warnings
from collections.abc import Iterable
from typing import Any

LOG = logging.Logger("inasmuch")  # a run listens here, to keep the warnings in its record
LOG.addHandler(logging.NullHandler())
WARNING = "Warning: "  # what stands before one of ours, in place of Python's file, line and class
_FORMATTING = threading.RLock()
_WARNED: dict[Any, Any] = {}  # so that a message is shown once

__all__ = ["DownloadError", "InasmuchError", "InasmuchWarning", "InputError", "ModelError"]


class InasmuchError(Exception):
    """A problem that the user can mend. The command line and notebooks show its message without a traceback."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows. The traceback is still there for `%debug`."""
        return [f"\x1b[1m{type(self).__name__}:\x1b[0m {self}"]


class InputError(InasmuchError, ValueError):
    """A file, an item or a setting is not usable."""


class ModelError(InasmuchError, RuntimeError):
    """A model or a parser cannot be loaded or run."""


class DownloadError(InasmuchError, OSError):
    """A public data set cannot be reached, or did not arrive intact."""


class InasmuchWarning(UserWarning):
    """The work goes on, but the user should know."""


def warn(message: str) -> None:
    """Issue an `InasmuchWarning`, with no line of our source beside it."""
    LOG.warning("%s", message)
    with _FORMATTING:
        usual = warnings.formatwarning
        warnings.formatwarning = lambda *_, **__: f"{WARNING}{message}\n"
        try:
            warnings.warn_explicit(message, InasmuchWarning, "inasmuch", 0, module="inasmuch", registry=_WARNED)
        finally:
            warnings.formatwarning = usual


def some(values: Iterable[object], most: int = 5, between: str = ", ") -> str:
    """List the first few values and count the rest."""
    names = [str(value) for value in values]
    listing = between.join(names[:most])
    if len(names) <= most:
        return listing
    return f"{listing}{between.lstrip(',')}and {len(names) - most} more"
