"""Mask scoring: the surprisal of a filler at T5's sentinel, given the text on both sides."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from inasmuch._scoring import loading, texts
from inasmuch._scoring.cache import Cache
from inasmuch._scoring.engine import evaluating
from inasmuch._scoring.stored import resolve
from inasmuch._scoring.texts import Texts
from inasmuch.errors import InputError, ModelError, some, warn

_Job = tuple[tuple[int, ...], tuple[int, ...]]  # the source's ids and the filler's
_MAX_SOURCE = 512  # the length that T5 was trained on
_BATCH = 32


class MaskScorer:
    """A T5-style model in float32. The sentinels and the source's end token are added for you."""

    def __init__(
        self,
        model: str | Path = "google-t5/t5-base",
        *,
        revision: str | None = None,
        device: Any = None,
        cache: bool | str | Path = True,
        progress: bool = True,
    ) -> None:
        self._checkpoint = loading.Checkpoint.find(model, revision, "float32")
        self._device = device or os.environ.get("INASMUCH_DEVICE")
        self._cache, self._progress = Cache(cache), progress
        self.name = self._checkpoint.label
        self._tokenizer = self._checkpoint.part("AutoTokenizer")
        self._sentinel = self._tokenizer.get_vocab().get("<extra_id_0>")
        if self._sentinel is None:
            raise ModelError(f"{self.name} has no sentinel tokens. Use a T5 model such as google-t5/t5-base.")

    @property
    def provenance(self) -> dict[str, Any]:
        return {"model": self.name, "revision": self._checkpoint.version, "dtype": "float32"}

    def tokens(
        self, before: Texts, fillers: Texts, after: Texts, *, names: Iterable[object] | None = None
    ) -> pd.DataFrame:
        """The token table of each filler between `before` and `after`; offsets count from the filler's start."""
        labels, (left, middle, right) = texts.aligned(names, before=before, filler=fillers, after=after)
        if empty := [label for label, filler in zip(labels, middle, strict=True) if not filler.strip()]:
            raise InputError(f"{some(empty)}: the filler is empty. Fill it in or remove the item.")
        distinct = list(dict.fromkeys([*left, *middle, *right]))
        coded = dict(zip(distinct, texts.tokenize(self._tokenizer, distinct), strict=True))
        jobs: list[_Job] = []
        for label, a, filler, b in zip(labels, left, middle, right, strict=True):
            source = (*coded[a][0], self._sentinel, *self._right(b, coded[b][0]))
            if len(source) > _MAX_SOURCE:
                raise InputError(f"{label}: {len(source)} tokens, but {self.name} takes {_MAX_SOURCE}. Shorten it.")
            jobs.append((source, tuple(coded[filler][0])))
        unknown = self._tokenizer.unk_token_id
        if odd := [label for label, job in zip(labels, jobs, strict=True) if unknown in job[0] + job[1]]:
            warn(f"{some(dict.fromkeys(odd))}: {self.name} reads characters outside its vocabulary as <unk>.")
        settings = ["masked", self.name, self._checkpoint.version]
        found = resolve(self._cache, settings, jobs, self._compute, self.name if self._progress else None)
        rows = [
            (item, filler[start:end], start, end, value)
            for item, (filler, job) in enumerate(zip(middle, jobs, strict=True))
            for (start, end), value in zip(coded[filler][1].tolist(), found[job].tolist(), strict=True)
        ]
        return pd.DataFrame(rows, columns=["item", "token", "start", "end", "surprisal"])

    def _right(self, text: str, ids: list[int]) -> list[int]:
        """The tokenizer opens every text with a space, which punctuation right after the mask must not get."""
        if re.match(r"[,.;:!?]", text) and self._tokenizer.convert_ids_to_tokens(ids[0]) == "▁":
            ids = ids[1:]
        return [*ids, self._tokenizer.eos_token_id]

    @cached_property
    def _model(self) -> Any:
        return self._checkpoint.model("AutoModelForSeq2SeqLM", self._device)

    def _compute(self, jobs: list[_Job]) -> Iterator[list[tuple[_Job, np.ndarray]]]:
        for source, group in groupby(sorted(jobs), key=lambda job: job[0]):
            fillers = [filler for _, filler in group]
            for start in range(0, len(fillers), _BATCH):
                batch = fillers[start : start + _BATCH]
                with evaluating(self._model):
                    values = self._fill(source, batch)
                yield [((source, filler), row[: len(filler)]) for filler, row in zip(batch, values, strict=True)]

    def _fill(self, source: tuple[int, ...], fillers: list[tuple[int, ...]]) -> np.ndarray:
        """Encode the source and decode the opening token once, then decode every filler from that state."""
        model, device = self._model, self._model.device
        opening = torch.tensor([[model.config.decoder_start_token_id]], device=device)
        first = model(input_ids=torch.tensor([source], device=device), decoder_input_ids=opening, use_cache=True)
        first.cache.batch_repeat_interleave(len(fillers))
        width = max(map(len, fillers))
        ids = torch.tensor([(self._sentinel, *f, *[0] * (width - len(f))) for f in fillers], device=device)
        logits = model(
            encoder_outputs=(first.encoder_last_hidden_state.expand(len(fillers), -1, -1),),
            decoder_input_ids=ids[:, :-1],
            cache=first.cache,
        ).logits
        return -logits.log_softmax(2).gather(2, ids[:, 1:, None])[..., 0].cpu().numpy()
