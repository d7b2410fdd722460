"""Check that a tokenizer is the one that the model was trained with. Any other gives nonsense that looks like scores.

If the model comes with a tokenizer, the two are compared. If it does not, the model has to show that it can read.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from inasmuch._scoring.backend import Ask, Backend, Text
from inasmuch._scoring.causal import Causal
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.served import Served
from inasmuch.errors import InputError, ModelError

Resolve = Callable[[Iterable[Hashable], Ask], dict[Any, np.ndarray]]  # gives the values of jobs

_TO_SPLIT = "So Nora didn't pay the well-known harbourmaster $1,250 in London."
_PLAIN_ENGLISH = "It was a good day, and they went back to the house."
_TEXTS = 4  # of the user's, for a model of another language
_TOKENS = 32  # of each text
# As shares of a uniform guess's surprisal. On plain English, small models score under .3 with their own tokenizers,
# and over .8 with each other's. Their entropy stays under .7 either way, where an untrained model's is near 1.
_READING = 0.75
_GUESSING = 0.8
_OVERCONFIDENT = 1.0  # nats by which surprisal exceeds entropy; on a model's own kind of text they are about equal


def compare(name: str, own: Profile, given: Profile) -> None:
    """Refuse a `given` tokenizer that numbers or splits text otherwise than the model's `own`. It may add tokens."""
    numbers = given.tokenizer.get_vocab()
    special = own.tokenizer.get_added_tokens_decoder()
    ordinary = ((token, number) for token, number in own.tokenizer.get_vocab().items() if number not in special)
    same_numbers = all(numbers.get(token) == number for token, number in ordinary)
    if not same_numbers or _split(own) != _split(given):
        raise InputError(
            f"The tokenizer is not that of {name}, so the scores would be nonsense. Leave out `tokenizer` "
            "(--tokenizer), and the model's own is used."
        )


def _split(profile: Profile) -> list[int]:
    """The ids of a fixed text after its first word, before which a tokenizer may be set to put a space."""
    ids, spans, _ = next(profile.tokenize([_TO_SPLIT]))
    return [token for token, (_, end) in zip(ids, spans, strict=True) if end > _TO_SPLIT.index(" ")]


class ReadingTest:
    """Stops a trained model that can read neither plain English nor the user's texts. An untrained one passes."""

    def __init__(self, name: str, profile: Profile, backend: Backend, own_tokenizer: bool) -> None:
        self._name, self._profile, self._backend = name, profile, backend
        self._own_tokenizer = own_tokenizer
        self._uniform = math.log(profile.size)
        self._passed = False

    def before(self, texts: Sequence[str], resolve: Resolve) -> None:
        """Call before computing anything. It tests a model whose tokenizer came from elsewhere."""
        if not self._own_tokenizer:
            self._run(texts, resolve, limit=_READING * self._uniform)

    def after(self, texts: Sequence[str], resolve: Resolve, mean_surprisal: float) -> None:
        """Call with the result. If it is worse than a uniform guess, a folder may hold another model's tokenizer."""
        if mean_surprisal > self._uniform:
            self._run(texts, resolve, limit=self._uniform)

    def _run(self, texts: Sequence[str], resolve: Resolve, limit: float) -> None:
        if self._passed or not texts:
            return
        english, theirs = self._jobs([_PLAIN_ENGLISH]), self._jobs(texts[:_TEXTS])
        self._passed = (
            _mean("surprisal", english, resolve) < limit
            or _mean("surprisal", theirs, resolve) < limit
            or self._has_learnt_little([*english, *theirs], resolve)
        )
        if self._passed:
            return
        remedy = "Give the tokenizer that it was trained with as `tokenizer` (--tokenizer)."
        if self._own_tokenizer:
            remedy = "Save the model again, with the tokenizer that it was trained with."
        raise ModelError(
            f"{self._name} can read neither these texts nor plain English, so the tokenizer is another model's, or "
            f"the weights are damaged. {remedy}"
        )

    def _jobs(self, texts: Sequence[str]) -> list[Hashable]:
        jobs: list[Hashable] = []
        for ids, _, _ in self._profile.tokenize(texts):
            known = [token for token in ids if token < self._profile.size]
            opening = known[:_TOKENS][: self._backend.room]
            jobs += self._backend.jobs(Text(opening, 0, len(opening)))
        return jobs

    def _has_learnt_little(self, jobs: list[Hashable], resolve: Resolve) -> bool:
        """A model early in its training is unsure of every token. With the wrong tokenizer, one is sure and wrong."""
        if isinstance(self._backend, Served):  # a server gives no entropy
            return False
        entropy = _mean("entropy", jobs, resolve)
        if entropy > _GUESSING * self._uniform or _mean("surprisal", jobs, resolve) < entropy + _OVERCONFIDENT:
            return True
        backend: Any = self._backend
        on_cluster = isinstance(backend, Causal) and backend.scheduler
        return not on_cluster and _is_untrained(backend.engine.model)


def _mean(measure: str, jobs: list[Hashable], resolve: Resolve) -> float:
    if not jobs:
        return math.nan
    values = resolve(jobs, Ask.of([measure], temperature=1.0))
    return float(np.concatenate(list(values.values()))[measure].mean())


def _is_untrained(model: Any) -> bool:
    """Large random weights can be sure and wrong too. But each normalization layer starts with equal weights."""
    layers = [module for module in model.modules() if "Norm" in type(module).__name__]
    weights = [weight for layer in layers for weight in layer.parameters() if not weight.is_meta]
    return bool(weights) and all(weight.min() == weight.max() for weight in weights)
