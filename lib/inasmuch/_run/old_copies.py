"""Tell the owner of a notebook that an earlier release copied how to upgrade it.

Such a copy may use a module, a name or an argument that has since gone. No list of those is kept. IPython hands us
each error that could mean one, in Jupyter and under papermill alike, and we ask whether it is about this package.
"""

import re
import sys
from difflib import get_close_matches
from types import ModuleType, TracebackType
from typing import Any

from inasmuch.environment import UPGRADE
from inasmuch.errors import InputError

_PACKAGE = "inasmuch"
_WRONG_CALL = re.compile(r"([\w.]+)\(\) (?:got|missing|takes) ")


def watch() -> None:
    """Start to explain such errors, unless this is no notebook or someone else handles its errors."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    shell = get_ipython() if get_ipython else None
    if shell is not None and not shell.custom_exceptions:
        shell.set_custom_exc((ImportError, AttributeError, TypeError), _show)


def _show(shell: Any, kind: type, error: Exception, traceback: TracebackType, tb_offset: int | None = None) -> None:
    problem = None if _is_raised_by_us(traceback) else _problem(error, shell.user_ns)
    if problem is None:
        shell.showtraceback((kind, error, traceback), tb_offset=tb_offset, running_compiled_code=True)
    else:
        shell.showtraceback((InputError, InputError(f"{problem} {UPGRADE}"), traceback))


def _problem(error: Exception, namespace: dict[str, Any]) -> str | None:
    """What the notebook asked of this package and cannot have. None if the error is about anything else."""
    if isinstance(error, ModuleNotFoundError) and _is_ours(error.name):
        return f"There is no module {error.name}."
    if isinstance(error, ImportError) and _is_ours(error.name):
        wanted = re.search(r"cannot import name '(\w+)'", str(error))
        return _lacks(sys.modules[str(error.name)], wanted[1]) if wanted else None
    if isinstance(error, AttributeError) and error.name and _is_ours(_home(error.obj)):
        return _lacks(error.obj, error.name)
    call = _WRONG_CALL.match(str(error))
    if isinstance(error, TypeError) and call and _is_our_function(call[1], namespace):
        return f"{error}."
    return None


def _lacks(owner: object, name: str) -> str:
    title = getattr(owner, "__name__", type(owner).__name__)
    public = getattr(owner, "__all__", None) or [each for each in dir(owner) if not each.startswith("_")]
    close = get_close_matches(name, public, 1, 0.8)
    hint = f" Is `{close[0]}` meant?" if close else ""
    return f"{title} has no `{name}`.{hint}"


def _home(thing: object) -> str | None:
    """The name of a module, or of the module that defines a class or an object's class."""
    if isinstance(thing, ModuleType):
        return thing.__name__
    return thing.__module__ if isinstance(thing, type) else type(thing).__module__


def _is_ours(module: str | None) -> bool:
    return str(module).partition(".")[0] == _PACKAGE


def _is_our_function(qualified_name: str, namespace: dict[str, Any]) -> bool:
    """Python's message has only the function's name, which one of the notebook's own may share."""
    first = qualified_name.partition(".")[0]
    if getattr(namespace.get(first), "__module__", None) == "__main__":
        return False
    modules = [module for name, module in list(sys.modules.items()) if _is_ours(name)]
    return any(_is_ours(getattr(vars(module).get(first), "__module__", None)) for module in modules)


def _is_raised_by_us(traceback: TracebackType) -> bool:
    """An error in a line of the library's own is a bug, and keeps its traceback."""
    while traceback.tb_next:
        traceback = traceback.tb_next
    return _is_ours(traceback.tb_frame.f_globals.get("__name__"))
