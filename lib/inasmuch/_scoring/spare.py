"""Pass a loaded causal model from one notebook to the next in a reused kernel. Elsewhere it goes with its scorer."""

from typing import Any
from weakref import WeakKeyDictionary

from inasmuch._scoring.checkpoint import Checkpoint

in_use: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # engine -> its checkpoint
_kept: list[tuple[Any, Any]] = []


def keep() -> None:
    """Hold on to the newest engine that is alive.

    One in plain batches is left, as each run should warn of it. So is one with a `device_map`: its hooks form cycles,
    which the kernel's `gc.freeze` would keep for good.
    """
    named = [(engine, source) for engine, source in in_use.items() if isinstance(source, Checkpoint)]
    _kept[:] = [(engine, source) for engine, source in named if not (engine.fallback or source.device_map)][-1:]


def take(source: object = None) -> Any:
    """The kept engine if it is this checkpoint's. Any other is let go, to make room for the weights that will load."""
    engine, own = _kept.pop() if _kept else (None, None)
    return engine if own == source else None
