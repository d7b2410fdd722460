"""Run a masked model over copies of texts, each with a gap.

Copies of one length go together, so there is no padding, and a copy that two texts share is run once. After the last
layer's attention, only the gap's position matters: the rest of that layer and the output layer see nothing else.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import Any

import numpy as np
import torch

from inasmuch._scoring import head, passes
from inasmuch._scoring.backend import Ask, Gaps, Scores
from inasmuch.errors import warn

CPU_PASS = 1024  # tokens
ACCELERATOR_PASS = 16384
_SHARE_WITHIN = 1 << 15  # tokens of copies that are searched for repeats, and computed before any is saved
_AFTER_ATTENTION = (".attention.output", ".sa_layer_norm")  # BERT and its kin; DistilBERT
_Copy = tuple[int, tuple[int, ...]]  # the scored position, and the ids with their masks


class Cloze:
    """A masked model that has been checked against the reference: one whole pass per copy."""

    def __init__(self, model: Any, name: str, mask: int) -> None:
        self.model, self.name, self._mask = model, name, mask
        self.pass_size = CPU_PASS if passes.input_device(model).type == "cpu" else ACCELERATOR_PASS
        self.narrowed: Any = None  # the module from which on only the gap is computed
        ids = passes.probe(model, 8)
        probe = [(n, (*ids[:n], mask, *ids[n + 1 :])) for n in (2, 5)]
        reference = self._logits(probe).log_softmax(1).cpu().numpy()
        inner = [module for name, module in model.base_model.named_modules() if name.endswith(_AFTER_ATTENTION)]
        for candidate in [*inner[-1:], model.base_model]:
            self.narrowed = candidate
            try:
                if passes.agree(model, self._logits(probe).log_softmax(1).cpu().numpy(), reference):
                    return
            except (RuntimeError, TypeError, IndexError, AttributeError):  # the architecture wants every position
                continue
        self.narrowed = None
        warn(f"{name} computes its output layer at every position, which is exact but slower.")

    def score(self, jobs: Sequence[Gaps], ask: Ask) -> Iterator[Scores]:
        """Yield jobs with their values as they finish."""
        in_order = sorted(jobs, key=lambda job: (len(job.ids), job))
        for length, group in groupby(in_order, lambda job: len(job.ids)):
            batch, size = [], 0
            for job in group:
                batch.append(job)
                size += length * len(job.hidden)
                if size >= _SHARE_WITHIN:
                    yield self._together(batch, ask)
                    batch, size = [], 0
            if batch:
                yield self._together(batch, ask)

    def _distinct_copies(self, jobs: list[Gaps]) -> tuple[list[_Copy], np.ndarray]:
        """The masked copies that these jobs need, and for each scored token the number of its copy."""
        numbers: dict[_Copy, int] = {}
        rows = []
        for ids, first, hidden in jobs:
            for position, count in enumerate(hidden, first):
                masks = [self._mask] * count
                masked = (*ids[:position], *masks, *ids[position + count :])
                rows.append(numbers.setdefault((position, masked), len(numbers)))
        return list(numbers), np.array(rows)

    def _together(self, jobs: list[Gaps], ask: Ask) -> Scores:
        """Score jobs whose texts have one length."""
        copies, rows = self._distinct_copies(jobs)
        targets = np.concatenate([ids[first : first + len(hidden)] for ids, first, hidden in jobs])
        length = len(jobs[0].ids)
        values = np.empty(len(rows), ask.record)
        start = 0
        while start < len(copies):
            stop = start + passes.even_share(len(copies) - start, max(1, self.pass_size // length))
            own = (rows >= start) & (rows < stop)
            try:
                values[own] = head.measure([self._logits(copies[start:stop])], rows[own] - start, targets[own], ask)
            except (RuntimeError, MemoryError) as error:
                self.pass_size = passes.halved(self.name, error, (stop - start) * length, smallest=length)
                continue
            start = stop
        parts = np.split(values, np.cumsum([len(job.hidden) for job in jobs])[:-1])
        return passes.finite(self.name, list(zip(jobs, parts, strict=True)))

    def _logits(self, copies: Sequence[_Copy]) -> torch.Tensor:
        """A row for the gap of each copy."""
        each = torch.arange(len(copies))
        gaps = torch.tensor([position for position, _ in copies])

        def narrow_inputs(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(states[each, gaps, None] for states in inputs)

        def narrow_output(_: Any, __: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[each, gaps, None]

        with passes.evaluating(self.model), ExitStack() as hooks:
            if self.narrowed is self.model.base_model:
                hooks.enter_context(self.narrowed.register_forward_hook(narrow_output))
            elif self.narrowed is not None:
                hooks.enter_context(self.narrowed.register_forward_pre_hook(narrow_inputs))
            ids = torch.tensor([ids for _, ids in copies], device=passes.input_device(self.model))
            logits = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
            return (logits[each, gaps] if self.narrowed is None else logits[:, 0]).float()
