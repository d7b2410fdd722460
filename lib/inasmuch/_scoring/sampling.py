"""What a sampled continuation is: the settings that decide it, where it ends, and how the cache keeps it.

The model's part is in `drawing`. Each sample is cached by itself, as JSON, so a rerun loads no weights.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from inasmuch import prose
from inasmuch._scoring import cache
from inasmuch._scoring.backend import Ask, whole_number
from inasmuch._scoring.profile import Profile
from inasmuch.errors import InputError

_METHOD = "samples 1"  # part of the cache's key: change it when the same seed would give other samples
_COLUMNS = {"item": int, "sample": int, "text": str, "surprisal": float, "tokens": int, "ended": bool, "stop": str}
_CLOSER = re.compile(f"[{prose.CLOSERS}]")
_UNSPACED_STOP = re.compile(f"[。！？][{prose.CLOSERS}]*$")
_STOP_AFTER_WORD = re.compile(r"[^\W\d_]{2}[.!?]$")
_LOOK_BACK = 8  # tokens of the context that are decoded with a sample, to tell "Mr" + "." from a sentence's end


@dataclass(frozen=True)
class Recipe:
    """All that decides a sample, besides the model, its context and its number."""

    seed: int
    max_tokens: int
    one_sentence: bool
    temperature: float
    top_k: int | None
    top_p: float | None

    @classmethod
    def of(cls, seed: Any, max_tokens: Any, one_sentence: Any, temperature: Any, top_k: Any, top_p: Any) -> "Recipe":
        """Check a user's request."""
        if not isinstance(one_sentence, bool):
            raise InputError(f"one_sentence is {one_sentence!r}. Use True or False.")
        if top_p is not None and not (isinstance(top_p, Real) and 0 < float(top_p) <= 1):
            raise InputError(f"top_p is {top_p!r}. Give a number above 0, and at most 1.")
        return cls(
            seed=whole_number("seed", seed, least=0),
            max_tokens=whole_number("max_tokens", max_tokens, least=1),
            one_sentence=one_sentence,
            temperature=Ask.of((), temperature).temperature,
            top_k=None if top_k is None else whole_number("top_k", top_k, least=1),
            top_p=None if top_p is None else float(top_p),
        )


class Draw(NamedTuple):
    """One sample to draw. `context` has the token ids that the model reads first, with the start token."""

    context: tuple[int, ...]
    number: int


@dataclass
class Sample:
    """A continuation as it grows. `stop` is None until it is over, and then "sentence", "text" or "length"."""

    ids: list[int] = field(default_factory=list)
    surprisal: float = 0.0
    stop: str | None = None


class Writer:
    """Adds the tokens that are drawn to the samples of one context, and decides where each stops."""

    def __init__(self, profile: Profile, context: Sequence[int], recipe: Recipe) -> None:
        self._profile = profile
        self._recipe = recipe
        self._tail = list(context[-_LOOK_BACK:])
        self._before = self._decode([])

    def add(self, sample: Sample, token: int, surprisal: float) -> None:
        """Add a token to the sample, or end the sample.

        A full stop may be that of "3.5", so only the next token shows that a sentence is over. That token is left out.
        """
        is_end = token in (self._profile.end, self._profile.eos)
        if self._may_be_over(sample):
            text = self._decode(sample.ids)
            following = self._decode([*sample.ids, token]).removeprefix(text)
            if is_end or sentence_is_over(text, following):
                sample.stop = "sentence"
                return
        if len(sample.ids) == self._recipe.max_tokens:
            sample.stop = "length"
            return
        sample.ids.append(token)
        sample.surprisal += surprisal
        if is_end:
            sample.stop = "text"
        elif len(sample.ids) == self._recipe.max_tokens and not self._may_be_over(sample):
            sample.stop = "length"

    def text(self, sample: Sample) -> str:
        """The sample as it reads after the context, with its first space and without the end-of-text token."""
        ids = sample.ids[:-1] if sample.stop == "text" else sample.ids
        return self._decode(ids).removeprefix(self._before)

    def _may_be_over(self, sample: Sample) -> bool:
        if not self._recipe.one_sentence:
            return False
        own = self.text(sample)
        return bool(own.strip()) and prose.ends_sentence((self._before + own).rstrip())

    def _decode(self, ids: list[int]) -> str:
        return self._profile.tokenizer.decode([*self._tail, *ids], skip_special_tokens=False)


def sentence_is_over(text: str, following: str) -> bool:
    """Whether a `text` that ends in a sentence's punctuation is a whole sentence, given the `following` token."""
    sentence = text.rstrip()
    after = text[len(sentence) :] + following
    if _UNSPACED_STOP.search(sentence):
        return not _CLOSER.match(after)
    if not after[:1].isspace():  # as in 3.5, or before a closing quote
        return False
    is_abbreviation = prose.unstopped(sentence) == sentence
    if _STOP_AFTER_WORD.search(sentence) and not is_abbreviation:
        return True
    return not after.lstrip()[:1].islower()  # as in `"Why?" he asked` and `U.S. officials`


def table(
    backend: Any, store: cache.Cache, contexts: list[tuple[int, ...]], n: int, recipe: Recipe, progress: str | None
) -> pd.DataFrame:
    """`n` samples after each of the `contexts`, from the cache or from a local causal `backend`."""
    profile = backend.profile
    writers = {context: Writer(profile, context, recipe) for context in contexts}
    keys = {}
    for context in writers:
        shared = cache.key(_METHOD, backend.key(Ask()), profile.end, profile.eos, asdict(recipe), context).hex()
        for number in range(n):
            keys[Draw(context, number)] = cache.key(shared, number)

    def compute(missing: list[Draw]) -> Iterator[cache.Batch[Draw]]:
        sampler = backend.sampler  # loads the model
        for context, draws in groupby(missing, key=lambda draw: draw.context):
            numbers = [draw.number for draw in draws]
            for batch in sampler.draw(context, numbers, recipe, writers[context]):
                yield [(Draw(context, number), json.dumps(asdict(sample)).encode()) for number, sample in batch]

    found = cache.stored(store, keys, compute, progress, unit="sample")
    rows = []
    for item, context in enumerate(contexts):
        for number in range(n):
            sample = Sample(**json.loads(found[Draw(context, number)]))
            text = writers[context].text(sample)
            rows.append((item, number, text, sample.surprisal, len(sample.ids), sample.stop != "length", sample.stop))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
