"""The interface between a scorer and a back end, which computes scores for one kind of model.

A measure has the same name from the caller to the output layer. A back end imports torch only when it has to compute.
"""

import math
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from inasmuch.errors import InputError

Scores = list[tuple[Any, np.ndarray]]  # jobs, each with a record of measures for each of its scored tokens
PUBLIC = ("surprisal", "entropy", "rank")
CONTEXT = "context_tokens"  # before a token in its window; it comes from the jobs, not from the model
UNITS = {"nats": 1.0, "bits": 1 / math.log(2)}


@dataclass(frozen=True)
class Ask:
    """Which measures to compute for each scored token. They are in nats, with the logits divided by `temperature`.

    There are three private measures. `boundary` is the surprisal of any one of the tokens `boundary_ids` coming next.
    `top_ids` and `top_surprisal` give the `k` likeliest tokens that are not among `boundary_ids`.
    `context` says whether the user asked for `context_tokens`.
    """

    measures: tuple[str, ...] = ("surprisal",)
    temperature: float = 1.0
    boundary_ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    k: int = 0
    context: bool = False

    @classmethod
    def of(cls, measures: Iterable[str] | str, temperature: float) -> "Ask":
        """Check a user's request. Surprisal is always given."""
        if isinstance(measures, str):
            measures = measures.split(",")
        names = [name.strip().lower() for name in measures]
        if unknown := [name for name in names if name and name not in (*PUBLIC, CONTEXT)]:
            raise InputError(f"There is no measure {unknown[0]!r}. Use {', '.join(PUBLIC)} or {CONTEXT}.")
        if not isinstance(temperature, Real) or not 0 < temperature < math.inf:
            raise InputError(f"temperature is {temperature!r}. Give a number above 0; 1 changes nothing.")
        return cls(
            tuple(name for name in PUBLIC if name in ("surprisal", *names)),
            float(temperature),
            context=CONTEXT in names,
        )

    @property
    def record(self) -> np.dtype:
        """One token's values, as back ends return them and the cache stores them."""
        return np.dtype([(name, "<f4", (self.k,) if name.startswith("top_") else ()) for name in self.measures])

    @property
    def key(self) -> object:
        """What tells this request from others in the cache. Format 1 writes plain surprisal as `false`."""
        if self.measures == ("surprisal",) and self.temperature == 1:
            return False
        return [self.measures, self.temperature, self.k, zlib.crc32(self.boundary_ids.astype("<i4").tobytes())]


class Text(NamedTuple):
    """Token ids with no special tokens, of which `first:stop` are scored. `words` numbers each token's word."""

    ids: Sequence[int]
    first: int
    stop: int
    words: Sequence[int | None] = ()
    max_context: int | None = None  # the most earlier tokens that the model may see for each scored one


class Gaps(NamedTuple):
    """Score `ids[first + n]` with `hidden[n]` tokens masked, from that one on."""

    ids: tuple[int, ...]
    first: int
    hidden: tuple[int, ...]


class Backend(Protocol):
    room: int | None  # the most tokens that a text may have
    start: list[int]  # the special tokens before it

    @property
    def provenance(self) -> dict[str, Any]:
        """What determines the scores."""

    def jobs(self, text: Text) -> Sequence[Hashable]:
        """The work for a text: a job for each window. Tokens at the start that nothing predicts are left out."""

    def key(self, ask: Ask) -> object:
        """All that determines a job's values besides the job. Refuses a measure that this model cannot give."""

    def compute(self, jobs: list[Any], ask: Ask) -> Iterator[Scores]:
        """Yield jobs with their values as they finish."""


def windows(first: int, length: int, room: int | None, ahead: int = 0) -> Iterator[tuple[int, int, int, int]]:
    """Cut a text of `length` tokens, scored from `first` on, into windows of at most `room` tokens.

    Yields (start, first scored, end of scored, end) for each. Windows advance by half their size from the text's start,
    so a token sees the same tokens wherever the user's context ends. The last `ahead` tokens of a window are read, but
    are scored in the next one.
    """
    start = 0
    size = room or length
    while first < length:
        end = min(start + size, length)
        end_of_scored = end if end == length else end - ahead
        if end_of_scored > first:
            yield start, first, end_of_scored, end
            first = end_of_scored
        start += max(1, size // 2)


def whole_number(name: str, value: Any, least: int) -> int:
    """Check an argument that counts something."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def scale(unit: str) -> float:
    """The factor that turns nats into this unit."""
    if unit not in UNITS:
        raise InputError(f"unit is {unit!r}. Use 'nats' or 'bits'.")
    return UNITS[unit]
