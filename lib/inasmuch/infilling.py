"""Mask scoring: the surprisal of a filler at T5's sentinel, given the text on both sides."""

from collections.abc import Iterable
from functools import cache as remembered
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import prose
from inasmuch._scoring import texts
from inasmuch._scoring.backend import Ask, Text
from inasmuch._scoring.cache import Cache, Stored, resolve
from inasmuch._scoring.checkpoint import Checkpoint
from inasmuch._scoring.infilling import Infilling
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.texts import Texts
from inasmuch.environment import setting
from inasmuch.errors import InputError, some, warn


class MaskScorer:
    """A T5-style model in float32. The sentinels and the source's end token are added for you.

    `model` is a Hugging Face name or a folder. `revision`, `device`, `cache`, `progress` and `stored` are as for
    `Scorer`.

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
    ) -> None:
        self._cache = Stored(cache, model) if stored else Cache(cache)
        found = Checkpoint.find(model, revision or self._cache.revision, "float32", setting("device", device or None))
        self.name, self._progress = found.label, progress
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
        """The token table of each of the `fillers` between `before` and `after`; offsets count from its start.

        A space stands on each side of the filler, except where writers have none, as before `'s`, `)` or `-known`.
        `names`, `measures` and `temperature` are as in `Scorer.tokens`.

        >>> MaskScorer("google-t5/t5-small").tokens("Nora locked the", ["door", "cloud"], ".")["token"].tolist()
        ['door', 'cloud']
        """
        ask, profile = Ask.of(measures, temperature), self._profile
        labels, sides = texts.aligned(names, before=before, filler=fillers, after=after)
        if empty := [label for label, filler in zip(labels, sides[1], strict=True) if not filler.strip()]:
            raise InputError(f"{some(empty)}: the filler is empty. Fill it in or remove the item.")

        @remembered
        def coded(text: str, touching: bool) -> tuple[list[int], np.ndarray]:
            return profile.attached(text) if touching else next(profile.tokenize([text]))[:2]

        items, spans, jobs, odd = [], [], [], []
        for label, a, filler, b in zip(labels, *sides, strict=True):
            left, right = coded(a, False)[0], coded(b, _touching(filler, b))[0]
            middle, places = coded(filler, _touching(a, filler))
            if not middle:
                raise InputError(f"{label}: the tokenizer finds nothing in the filler. Give it visible text.")
            if len(left + right) > (room := self._backend.room or 0):
                raise InputError(f"{label}: {len(left + right)} tokens, but {self.name} takes {room}. Shorten it.")
            text = Text([*left, *middle, *right], len(left), len(left + middle))
            profile.check(label, text.ids)
            if profile.unknown in text.ids:
                odd.append(label)
            items.append(texts.Joined(label, filler, 0, 0))
            spans.append(places)
            jobs += self._backend.jobs(text)
        if odd:
            warn(f"{some(dict.fromkeys(odd))}: {self.name} reads characters outside its vocabulary as <unk>.")
        found = resolve(self._cache, self._backend, ask, jobs, self.name if self._progress else None)
        table = texts.token_table(items, spans, [found[job] for job in jobs], ask.record, 1.0)
        return texts.labelled(table, fillers, before, after)


def _touching(left: str, right: str) -> bool:
    return prose.between(left, right) != prose.between(left, right, " ")
