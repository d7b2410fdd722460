"""Mask scoring: the surprisal of a filler in a gap, given the text on both sides.

T5 was trained to fill gaps. It reads the text with a special token, the sentinel, in place of the gap.
"""

from collections.abc import Iterable
from functools import cache as remembered
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import prose
from inasmuch._scoring import texts
from inasmuch._scoring.backend import CONTEXT, Ask, Text
from inasmuch._scoring.cache import resolve
from inasmuch._scoring.infilling import Infilling
from inasmuch._scoring.opening import find_checkpoint, open_cache
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.settings import Settings
from inasmuch._scoring.texts import Texts
from inasmuch._scoring.usage import Usage
from inasmuch.errors import InputError, some


class MaskScorer:
    """A T5-style model, in float32, that scores fillers in a gap. Its special tokens are added for you.

    `model` is a Hugging Face name or a folder. `revision`, `device`, `cache`, `progress`, `stored`, `hints` and
    the attribute `usage` are as for `Scorer`.

    >>> MaskScorer("google-t5/t5-small").tokens("Nora locked the", "door", "and left.")["surprisal"].round(2).tolist()
    [1.06]
    """

    def __init__(
        self,
        model: str | Path = "google-t5/t5-base",
        *,
        revision: str | None = None,
        device: Any = None,
        cache: bool | str | Path = True,
        progress: bool = True,
        stored: bool = False,
        hints: bool = True,
    ) -> None:
        settings = Settings.of(revision, device=device)
        self._cache = open_cache(model, cache, stored, settings)
        found = find_checkpoint(model, self._cache, settings)
        self.name = found.label
        self.usage = Usage({"device": bool(settings.device)})
        self._progress = progress
        self._hints = hints
        self._profile = Profile.kept(
            self._cache.folder,
            [found.version, found.version],
            lambda: Profile.of(self.name, found.part("AutoConfig"), found.part("AutoTokenizer")),
        )
        self._backend = Infilling(found, self._profile)

    @property
    def provenance(self) -> dict[str, Any]:
        """What determines the scores: model, revision, dtype and device."""
        return self._backend.provenance | self._cache.notes

    def tokens(
        self,
        before: Texts,
        fillers: Texts,
        after: Texts,
        *,
        names: Iterable[object] | None = None,
        measures: Iterable[str] | str = (),
        temperature: float = 1.0,
    ) -> pd.DataFrame:
        """The token table of the `fillers`, each in the gap between its `before` and its `after`.

        A space stands on each side of the filler, except where writers have none, as before `'s`, `)` or `-known`.
        Offsets count from the filler's start. `names`, `measures` and `temperature` are as in `Scorer.tokens`.

        >>> MaskScorer("google-t5/t5-small").tokens("Nora locked the", ["door", "cloud"], ".")["token"].tolist()
        ['door', 'cloud']
        """
        ask = Ask.of(measures, temperature)
        if ask.context:
            raise InputError(f"{self.name} reads both sides of the filler, so it has no {CONTEXT}. Leave it out.")
        labels, sides = texts.aligned(names, before=before, filler=fillers, after=after)
        items = [texts.Joined(label, filler, 0, 0) for label, filler in zip(labels, sides[1], strict=True)]
        if empty := [item.name for item in items if not item.text.strip()]:
            raise InputError(f"{some(empty)}: the filler is empty. Fill it in or remove the item.")
        if self._hints:
            whole = ["".join(prose.spaced(parts)).strip() for parts in zip(*sides, strict=True)]
            texts.hint_at_unusual([texts.Joined(label, text, 0, 0) for label, text in zip(labels, whole, strict=True)])
        jobs, spans = self._encode(labels, sides)
        found = resolve(self._cache, self._backend, ask, jobs, self.name if self._progress else None)
        table = texts.token_table(items, spans, [found[job] for job in jobs], ask.record, 1.0)
        table = texts.labelled(table, fillers, before, after)
        self.usage.calls += 1
        return table

    def _encode(self, labels: list[str], sides: list[list[str]]) -> tuple[list[Any], list[np.ndarray]]:
        """Each item's job, and the character spans of its filler's tokens."""
        profile = self._profile
        room = self._backend.room or 0

        @remembered
        def tokenized(text: str, touching: bool) -> tuple[list[int], np.ndarray]:
            if touching:
                return profile.attached(text)
            ids, spans, _ = next(profile.tokenize([text]))
            return ids, spans

        jobs, spans = [], []
        unknown = texts.UnknownTokens(profile)
        for label, before, filler, after in zip(labels, *sides, strict=True):
            left, _ = tokenized(before, False)
            middle, filler_spans = tokenized(filler, _touching(before, filler))
            right, _ = tokenized(after, _touching(filler, after))
            if not middle:
                raise InputError(f"{label}: the tokenizer finds nothing in the filler. Give it visible text.")
            if len(left + right) > room:
                raise InputError(f"{label}: {len(left + right)} tokens, but {self.name} takes {room}. Shorten it.")
            text = Text([*left, *middle, *right], len(left), len(left + middle))
            profile.check(label, text.ids)
            unknown.note(label, scored=middle, context=left + right)
            spans.append(filler_spans)
            jobs += self._backend.jobs(text)
        unknown.report()
        return jobs, spans


def _touching(left: str, right: str) -> bool:
    """Whether writers put no space between these two."""
    return prose.between(left, right) != prose.between(left, right, " ")
