"""Mask scoring: the surprisal of a filler at T5's sentinel, given the text on both sides."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from operator import itemgetter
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
_BATCH_TOKENS = 4096  # fillers x source length; each holds its own keys and values of the source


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
        batch: list[_Job] = []
        groups = [list(group) for _, group in groupby(sorted(jobs, key=lambda job: (len(job[0]), job)), itemgetter(0))]
        for number, group in enumerate(groups, 1):
            batch += group
            if number == len(groups) or len(batch) * len(group[0][0]) > _BATCH_TOKENS:
                with evaluating(self._model):
                    values = self._fill(batch)
                yield [(job, row[: len(job[1])]) for job, row in zip(batch, values, strict=True)]
                batch = []

    def _fill(self, jobs: list[_Job]) -> np.ndarray:
        """Encode each source once, then decode a token at a time, once for all the fillers that agree so far."""
        model, device = self._model, self._model.device
        sources = {source: row for row, source in enumerate(dict.fromkeys(source for source, _ in jobs))}
        width = max(map(len, sources))
        ids = torch.tensor([(*source, *[0] * (width - len(source))) for source in sources], device=device)
        mask = torch.arange(width, device=device) < torch.tensor([[len(source)] for source in sources], device=device)
        opening = torch.tensor([[model.config.decoder_start_token_id, self._sentinel]] * len(sources), device=device)
        output = model(input_ids=ids, attention_mask=mask, decoder_input_ids=opening, use_cache=True)
        states = output.encoder_last_hidden_state
        values = np.zeros((len(jobs), max(len(filler) for _, filler in jobs)), np.float32)
        rows = {number: sources[source] for number, (source, _) in enumerate(jobs)}  # each job's row of `output`
        for step in range(values.shape[1]):
            log_p = output.logits[:, -1].log_softmax(1)
            values[list(rows), step] = -log_p[list(rows.values()), [jobs[n][1][step] for n in rows]].cpu().numpy()
            going = {n: (row, jobs[n][1][step]) for n, row in rows.items() if len(jobs[n][1]) > step + 1}
            if branches := {branch: row for row, branch in enumerate(dict.fromkeys(going.values()))}:
                rows = {n: branches[branch] for n, branch in going.items()}
                parents, tokens = torch.tensor(list(branches), device=device).T
                output.cache.batch_select_indices(parents)
                states, mask = states[parents], mask[parents]
                output = model(
                    encoder_outputs=(states,),
                    attention_mask=mask,
                    decoder_input_ids=tokens[:, None],
                    cache=output.cache,
                )
        return values
