"""The back end for a masked model: pseudo-log-likelihood (Salazar et al. 2020; Kauf and Ivanova 2023)."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from inasmuch._scoring.backend import Ask, Gaps, Scores, Text, windows
from inasmuch._scoring.checkpoint import libraries
from inasmuch._scoring.profile import Profile
from inasmuch.errors import InputError, ModelError

PLL = ("within_word_l2r", "original")


class Masked:
    def __init__(self, source: Any, profile: Profile, pll: str) -> None:
        """`source` is a checkpoint, or a model object in its place."""
        if pll not in PLL:
            raise InputError(f"pll is {pll!r}. Use {' or '.join(map(repr, PLL))}.")
        if profile.mask is None:
            raise ModelError(f"{source.label} is a masked model with no mask token. Give its own tokenizer.")
        profile.check(source.label, [profile.mask, *profile.before, *profile.after])
        self._source = source
        self._profile = profile
        self._pll = pll
        self.start = profile.before
        self.room = profile.window - len(profile.before) - len(profile.after) if profile.window else None

    @property
    def provenance(self) -> dict[str, Any]:
        bos = self._profile.spelling(next(iter(self._profile.before), None))
        return self._source.provenance | {"bos": bos, "pll": self._pll}

    def jobs(self, text: Text) -> list[Gaps]:
        if text.max_context is not None:
            raise ModelError(
                f"{self._source.label} is a masked model, which reads both sides of a token. `max_context` needs a "
                "causal model."
            )
        hidden = self._hidden(text)
        before, after = self._profile.before, self._profile.after
        ahead = (self.room or 0) // 4  # so that a token near a window's end still sees some text after it
        jobs = []
        for low, first, stop, high in windows(text.first, len(text.ids), self.room, ahead):
            if first < text.stop:
                ids = (*before, *text.ids[low:high], *after)
                counts = tuple(min(hidden[n], high - n) for n in range(first, min(stop, text.stop)))
                jobs.append(Gaps(ids, len(before) + first - low, counts))
        return jobs

    def _hidden(self, text: Text) -> list[int]:
        """How many tokens to mask when each is scored: itself, and by default the rest of its word."""
        hidden = [1] * len(text.ids)
        if self._pll == "within_word_l2r":
            for n in reversed(range(len(text.words) - 1)):
                if text.words[n] == text.words[n + 1]:
                    hidden[n] += hidden[n + 1]
        return hidden

    def key(self, ask: Ask) -> object:
        if "boundary" in ask.measures:
            raise ModelError(
                f"{self._source.label} is a masked model, which gives no probability to the end of a word. Corrected "
                "word probabilities and whole-word predictions need a causal model."
            )
        return ["pll", self._source.label, self._source.weights, self._source.dtype, self._profile.mask, ask.key]

    def compute(self, jobs: list[Gaps], ask: Ask) -> Iterator[Scores]:
        return self.engine.score(jobs, ask)

    @cached_property
    def engine(self) -> Any:
        libraries()
        from inasmuch._scoring.cloze import Cloze
        from inasmuch._scoring.loading import load

        return Cloze(load(self._source, "AutoModelForMaskedLM"), self._source.label, self._profile.mask or 0)
