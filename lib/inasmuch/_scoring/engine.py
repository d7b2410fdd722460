"""Run a causal model over requests: on a prefix tree where that is exact, otherwise in plain batches."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np
import torch

from inasmuch._scoring import head, passes, tree
from inasmuch._scoring.backend import Ask, Scores
from inasmuch._scoring.rows import NoTreeError, Row
from inasmuch._scoring.tree import Request
from inasmuch.errors import ModelError, warn

CPU_ROW = 1024  # more gains little on some processors, loses on others, and takes more memory
ACCELERATOR_ROW = 4096
_LOGIT_SETTINGS = ("final_logit_softcapping", "logit_scale", "logits_scaling", "logits_soft_cap")
_SPAN_SETTINGS = ("sliding_window", "attention_chunk_size", "window_size", "floor_scale")


class Engine:
    """A causal model that has been checked against the reference: one unpadded pass per text."""

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.name = model, name
        self._config = model.config.get_text_config()
        self.row_size = CPU_ROW if passes.input_device(model).type == "cpu" else ACCELERATOR_ROW
        self._windows: set[int | None] = set()
        self.fallback = self._self_check()  # why the tree is not used, or None
        self.tree_length = 0 if self.fallback else self._exact_length()
        if self.fallback and passes.quantized(model):
            self.row_size = 1  # activations may be quantized together, so a text would depend on its batch
        if self.fallback:
            warn(f"{name} is scored in plain batches, which are exact but slower: {self.fallback}.")

    def score(self, requests: Sequence[Request], ask: Ask) -> Iterator[Scores]:
        """Yield requests with their values as they finish."""
        short = sorted(request for request in requests if len(request.ids) <= self.tree_length)
        long = [request for request in requests if len(request.ids) > self.tree_length]
        for scores in chain(self._on_tree(short, ask), self._in_batches(long, ask)):
            yield passes.finite(self.name, scores)

    def _on_tree(self, requests: Sequence[Request], ask: Ask) -> Iterator[Scores]:
        """Run the tree's nodes a row at a time. After each row, yield the requests that it completes."""
        if not requests:
            return
        nodes = tree.build(requests)
        by_node = np.argsort(nodes.source, kind="stable")  # the scored tokens, in the order of their predicting nodes
        sources = nodes.source[by_node]
        last_needed = np.maximum.accumulate(nodes.source[nodes.bounds[1:] - 1])  # by a request or any before it
        values = np.empty(len(sources), ask.record)
        before: Row | None = None
        start = 0  # nodes that are done
        finished = 0  # requests that are done
        while start < len(nodes.token):
            stop = start + passes.even_share(len(nodes.token) - start, self.row_size)
            low, high = np.searchsorted(sources, np.array([start, stop], sources.dtype))
            scored = by_node[low:high]
            wanted, rows = np.unique(sources[low:high] - start, return_inverse=True)
            row = Row(nodes, start, stop, before)
            try:
                with passes.evaluating(self.model):
                    hidden = row.hidden(self.model, wanted)
                    if high > low:
                        layer = self.model.get_output_embeddings()
                        values[scored] = head.apply(layer, hidden, rows, nodes.target[scored], ask)
            except (RuntimeError, MemoryError) as error:
                self.row_size = passes.halved(self.name, error, stop - start, smallest=1)
                continue
            self._windows |= row.windows
            done = int(np.searchsorted(last_needed, last_needed.dtype.type(stop)))
            yield [(requests[i], values[nodes.bounds[i] : nodes.bounds[i + 1]]) for i in range(finished, done)]
            before, start, finished = row, stop, done

    def _in_batches(self, requests: Sequence[Request], ask: Ask) -> Iterator[Scores]:
        """Batch texts of one length. With no padding, this is exact for any architecture."""
        by_length = sorted(requests, key=lambda request: len(request.ids))
        for length, group in groupby(by_length, key=lambda request: len(request.ids)):
            waiting = list(group)
            start = 0
            while start < len(waiting):
                batch = waiting[start : start + max(1, self.row_size // length)]
                try:
                    scores = self._plain(batch, ask)
                except (RuntimeError, MemoryError) as error:
                    self.row_size = passes.halved(self.name, error, len(batch) * length, smallest=length)
                    continue
                start += len(batch)
                yield scores

    def _plain(self, batch: Sequence[Request], ask: Ask) -> Scores:
        """One forward pass over texts of one length."""
        length = len(batch[0].ids)
        needed = length - min(request.first for request in batch) + 1  # positions, counted from the end
        options = {}
        if needed < length and not passes.quantized(self.model):  # quantizing fewer positions would round differently
            options = passes.last_logits(self.model, needed)
        with passes.evaluating(self.model):
            ids = torch.tensor([request.ids for request in batch], device=passes.input_device(self.model))
            logits = self.model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False, **options).logits
            if logits.shape[1] > length:
                raise ModelError(
                    f"{self.name} adds positions of its own to a text, as prompt tuning does, so its scores cannot be "
                    "matched to tokens. Score the base model, with the prompt as context."
                )
            scores = []
            for request, text_logits in zip(batch, logits, strict=True):
                targets = np.array(request.ids[request.first :])
                predicting = text_logits[-len(targets) - 1 : -1].float()
                scores.append((request, head.measure([predicting], np.arange(len(targets)), targets, ask)))
        return scores

    def _self_check(self) -> str | None:
        """Why this model cannot take a tree, or None if it can.

        A small branching tree is scored both ways, in rows so short that keys and values must be carried over.
        """
        ids = passes.probe(self.model, 16)
        probe = [Request(ids[:9], 1), Request(ids[:5] + ids[9:13], 1), Request(ids[:2] + ids[:8:-1], 1)]
        reference = [values["surprisal"] for _, values in self._plain(probe, Ask())]
        if not passes.agree(self.model, reference[0][:4], reference[1][:4]) and not passes.quantized(self.model):
            raise ModelError(
                f"{self.name} is not a causal language model: a token's score depends on the text after it. "
                "Use a left-to-right model such as openai-community/gpt2."
            )
        layer = self.model.get_output_embeddings()
        kinds = getattr(self._config, "layer_types", None) or []
        if type(layer) is not torch.nn.Linear or layer.weight.is_meta:
            return "its output layer is quantized, adapted or offloaded"
        if getattr(getattr(self.model, "active_peft_config", None), "is_prompt_learning", False):
            return "it has a learnt prefix"
        if any(getattr(self._config, name, None) not in (None, 1) for name in _LOGIT_SETTINGS):
            return "it rescales its logits"
        if any("attention" not in kind or "linear" in kind for kind in kinds):
            return "it has recurrent layers"
        row_size, self.row_size = self.row_size, 8
        try:
            fast = dict(chain.from_iterable(self._on_tree(sorted(set(probe)), Ask())))
        except Exception as error:  # an architecture can refuse a tree in any way; the plain pass has just worked
            return str(error) if isinstance(error, NoTreeError) else f"it cannot take a tree ({type(error).__name__})"
        finally:
            self.row_size = row_size
        on_tree = np.concatenate([fast[request]["surprisal"] for request in probe])
        if not passes.agree(self.model, on_tree, np.concatenate(reference)):
            return "the prefix tree disagrees with the reference"
        return None

    def _exact_length(self) -> float:
        """The length past which the model does something that the short self-check cannot have seen."""
        spans = [getattr(self._config, name, None) for name in _SPAN_SETTINGS]
        unseen = [span for span in spans if isinstance(span, int) and span > 0 and span not in self._windows]
        return min([self.fixed_positions, *unseen])

    @property
    def fixed_positions(self) -> float:
        """The length past which the encoding of a position depends on how long the pass's longest text is."""
        rope = getattr(self._config, "rope_parameters", None) or {}
        by_kind_of_layer = [each for each in rope.values() if isinstance(each, dict)]
        limits = [
            settings.get("original_max_position_embeddings") or self._config.max_position_embeddings
            for settings in (rope, *by_kind_of_layer)
            if settings.get("rope_type") in ("dynamic", "longrope")
        ]
        return min(limits, default=math.inf)
