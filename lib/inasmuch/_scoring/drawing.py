"""Draw continuations from a causal model, a token at a time, in batches that share one pass over their context."""

import copy
import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import TopKLogitsWarper, TopPLogitsWarper

from inasmuch._scoring import passes
from inasmuch._scoring.engine import Engine
from inasmuch._scoring.sampling import Recipe, Sample, Writer
from inasmuch.errors import ModelError, warn

MOST_SAMPLES = 64  # in a batch
_ROWS_OF_KEYS = 8  # a batch keeps the keys and values of as many tokens as this many of the engine's rows have
_BLOCK = 256  # tokens of the vocabulary


class Reader:
    """A batch of texts that the model reads a token at a time. `logits` has a row for the next token of each.

    With `keep`, transformers' cache holds what has been read. Without, every step reads the texts from their start,
    which is slow but right for any model.
    """

    logits: torch.Tensor

    def __init__(self, model: Any, context: Sequence[int], keep: bool) -> None:
        self._model = model
        self._keep = keep
        self._past: Any = None
        self._ids = torch.tensor([context], device=passes.input_device(model))
        self._read(self._ids)

    def copies(self, count: int) -> "Reader":
        """A new batch that has this one's text `count` times."""
        batch = copy.copy(self)
        batch._past = copy.deepcopy(self._past)
        batch.select([0] * count)
        return batch

    def select(self, rows: list[int]) -> None:
        """Go on with only these texts."""
        self._ids = self._ids[rows]
        self.logits = self.logits[rows]
        if self._keep:
            self._past.reorder_cache(torch.tensor(rows))

    def append(self, tokens: list[int]) -> None:
        """Add a token to each text."""
        column = self._ids.new_tensor(tokens)[:, None]
        self._ids = torch.cat([self._ids, column], 1)
        self._read(column if self._keep else self._ids)

    def _read(self, unread: torch.Tensor) -> None:
        options: dict[str, Any] = passes.last_logits(self._model, 1)
        if self._past is not None:
            options["cache"] = self._past
        mask = torch.ones_like(self._ids)
        output = self._model(input_ids=unread, attention_mask=mask, use_cache=self._keep, **options)
        if self._keep:
            self._past = output.cache
        self.logits = output.logits[:, -1].float()


class Sampler:
    """A model whose cache has been checked against the reference: one whole pass for each token."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._model = engine.model
        self.can_keep = self._cache_is_exact()
        self.batch_tokens = engine.row_size * _ROWS_OF_KEYS
        if not self.can_keep:
            warn(f"{engine.name} reads the whole text again for each token that it draws, which is exact but slower.")

    def draw(
        self, context: Sequence[int], numbers: list[int], recipe: Recipe, writer: Writer
    ) -> Iterator[list[tuple[int, Sample]]]:
        """Yield the samples that have these `numbers`, a batch at a time."""
        length = len(context) + recipe.max_tokens
        keep = self.can_keep and length <= self._engine.fixed_positions
        cost = length if keep else length * _ROWS_OF_KEYS  # of a sample, in tokens of a batch
        digest = int.from_bytes(hashlib.sha256(np.array(context, "<i4").tobytes()).digest())
        opening, done = None, 0
        while done < len(numbers):
            most = min(MOST_SAMPLES, max(1, self.batch_tokens // cost))
            batch = numbers[done : done + passes.even_share(len(numbers) - done, most)]
            generators = [np.random.default_rng([recipe.seed, digest, number]) for number in batch]
            try:
                with passes.evaluating(self._model):
                    opening = opening or Reader(self._model, context, keep)
                    samples = self._write(opening.copies(len(batch)), generators, recipe, writer)
            except (RuntimeError, MemoryError) as error:
                self.batch_tokens = passes.halved(self._engine.name, error, len(batch) * cost, smallest=cost)
                continue
            done += len(batch)
            yield list(zip(batch, samples, strict=True))

    def _write(
        self, reader: Reader, generators: list[np.random.Generator], recipe: Recipe, writer: Writer
    ) -> list[Sample]:
        """A sample for each of the `generators` of random numbers. One that is over leaves the batch."""
        samples = [Sample() for _ in generators]
        growing = list(zip(samples, generators, strict=True))
        while True:
            log_p = (reader.logits / recipe.temperature).log_softmax(1)
            if log_p.isnan().any():
                raise ModelError(f"{self._engine.name} gave undefined scores. Use dtype='float32'.")
            tokens = choose(_truncated(log_p, recipe), [generator for _, generator in growing])
            surprisals = (-log_p[range(len(tokens)), tokens]).tolist()
            for (sample, _), token, surprisal in zip(growing, tokens, surprisals, strict=True):
                writer.add(sample, token, surprisal)
            rows = [row for row, (sample, _) in enumerate(growing) if sample.stop is None]
            if not rows:
                return samples
            if len(rows) < len(growing):
                reader.select(rows)
                growing = [growing[row] for row in rows]
            reader.append([tokens[row] for row in rows])

    def _cache_is_exact(self) -> bool:
        """Read two short texts both ways, and drop one on the way."""
        ids = passes.probe(self._model, 8)

        def read(keep: bool) -> np.ndarray:
            with passes.evaluating(self._model):
                reader = Reader(self._model, ids[:5], keep).copies(2)
                reader.append([ids[5], ids[6]])
                reader.select([1])
                reader.append([ids[7]])
                return np.asarray(reader.logits.log_softmax(1).cpu())

        reference = read(keep=False)
        try:
            return passes.agree(self._model, read(keep=True), reference)
        except Exception:  # a model can refuse the usual cache in any way; the plain pass has just worked
            return False


def _truncated(log_p: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    """Rule out all but the likeliest tokens, if the user asked for that."""
    if recipe.top_k is not None:
        log_p = TopKLogitsWarper(recipe.top_k)(None, log_p)
    if recipe.top_p is not None:
        log_p = TopPLogitsWarper(recipe.top_p)(None, log_p)
    return log_p


def choose(log_weights: torch.Tensor, generators: Sequence[np.random.Generator]) -> list[int]:
    """Draw a token from each row of `log_weights`, with that row's own generator.

    The largest log weight after adding Gumbel noise is an exact draw, and rounding changes it only in a near tie. To
    need little noise, a block of the vocabulary is drawn first, and then a token of that block.
    """
    rows, size = log_weights.shape
    padded = torch.nn.functional.pad(log_weights, (0, -size % _BLOCK), value=-math.inf)
    blocks = padded.view(rows, -1, _BLOCK)

    def draw(weights: torch.Tensor) -> np.ndarray:
        noise = np.array([generator.gumbel(size=weights.shape[1]) for generator in generators])
        return (weights.cpu().numpy() + noise).argmax(1)

    block = draw(blocks.logsumexp(2))
    within = draw(blocks[range(rows), block.tolist()])
    return (block * _BLOCK + within).tolist()
