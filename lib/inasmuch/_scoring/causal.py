"""The back end for a causal model, in this process or on a cluster."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from inasmuch._scoring import spare
from inasmuch._scoring.backend import Scores, Text, windows
from inasmuch._scoring.measures import Ask
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.tree import Request
from inasmuch.errors import InputError, ModelError


class LeftToRight:
    """What local and served causal models share: one start token, and a request for each window."""

    def __init__(self, name: str, profile: Profile, bos: bool | str) -> None:
        token = profile.tokenizer.token_to_id(bos) if isinstance(bos, str) else profile.start
        if isinstance(bos, str) and (token is None or bos.isalnum()):  # "false" is a token too, and never meant as one
            raise InputError(f"bos is {bos!r}. Use True, False or a token of {name}, such as '<|endoftext|>'.")
        if bos and token is None:
            raise ModelError(f"{name} names no token that opens a document. Give it as bos='<s>', or use bos=False.")
        self.start: list[int] = [token] if bos and token is not None else []
        self.profile, self.bos = profile, profile.spelling(token) if bos else None
        self.room = profile.window and profile.window - len(self.start)
        profile.check(name, self.start)

    def jobs(self, text: Text) -> list[Request]:
        return [
            Request((*self.start, *text.ids[low:high]), len(self.start) + first - low)
            for low, first, _, high in windows(max(text.first, 0 if self.start else 1), text.stop, self.room)
        ]


class Causal(LeftToRight):
    def __init__(self, source: Any, profile: Profile, bos: bool | str, scheduler: str | None) -> None:
        """`source` is a checkpoint, or a model object in its place."""
        super().__init__(source.label, profile, bos)
        self._source, self._scheduler = source, scheduler

    @property
    def provenance(self) -> dict[str, Any]:
        return self._source.provenance | {"bos": self.bos} | ({"device": "Dask workers"} if self._scheduler else {})

    def key(self, ask: Ask) -> object:
        """A job's ids stand for the exact text, the tokenizer, the join and the start token together."""
        corrected = (ask.measures, ask.temperature, self.profile.end) == (
            ("surprisal", "boundary"),
            1,
            self.profile.eos,
        )
        asked = True if corrected else ask.key  # format 1 writes the measures of a corrected word as `true`
        return ["causal", self._source.label, self._source.weights, self._source.dtype, asked]

    def compute(self, jobs: list[Request], ask: Ask) -> Iterator[Scores]:
        if self._scheduler:
            from inasmuch._scoring import cluster

            return cluster.score(self._scheduler, self._source, jobs, ask)
        return self.engine.score(jobs, ask)

    @cached_property
    def engine(self) -> Any:
        from inasmuch._scoring.engine import Engine

        engine = spare.take(self._source) or Engine(self._source.model("AutoModelForCausalLM"), self._source.label)
        spare.in_use[engine] = self._source
        return engine
