"""The errors and the warning whose messages are written for the user."""

import warnings
from collections.abc import Iterable


class InasmuchError(Exception):
    """A problem that the user can mend. The command line prints its message without a traceback."""


class InputError(InasmuchError, ValueError):
    """A file, an item or a setting is not usable."""


class ModelError(InasmuchError, RuntimeError):
    """A model or a parser cannot be loaded or run."""


class DownloadError(InasmuchError, OSError):
    """A public data set cannot be reached, or did not arrive intact."""


class InasmuchWarning(UserWarning):
    """The work goes on, but the user should know."""


def warn(message: str) -> None:
    warnings.warn(message, InasmuchWarning, stacklevel=3)


def some(values: Iterable[object], most: int = 5) -> str:
    """List the first few values and count the rest."""
    names = [str(value) for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
