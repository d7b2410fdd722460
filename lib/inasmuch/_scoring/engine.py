"""Turn requests into surprisals: on a prefix tree where that is exact, otherwise in plain batches."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import torch

from inasmuch._scoring import head, tree
from inasmuch._scoring.rows import NoTreeError, Row
from inasmuch._scoring.tree import Request
from inasmuch.errors import ModelError, warn

Scores = list[tuple[Request, np.ndarray]]

CPU_ROW = 1024
ACCELERATOR_ROW = 4096
_LOGIT_SETTINGS = ("final_logit_softcapping", "logit_scale", "logits_scaling", "logits_soft_cap")
_SPAN_SETTINGS = ("sliding_window", "attention_chunk_size", "window_size")
_MODEL_LOCK = threading.RLock()  # a row changes the model's attention while it runs


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Switch off dropout and gradients, and leave the model in the mode that it came in."""
    with _MODEL_LOCK, torch.inference_mode():
        training = [module for module in model.modules() if module.training]
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True


class Engine:
    """A causal model that has been checked against the reference: one unpadded pass per text."""

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.name = model, name
        self.row_size = CPU_ROW if model.device.type == "cpu" else ACCELERATOR_ROW
        self._windows: set[int | None] = set()
        self.fallback = self._self_check()  # why the tree is not used, or None
        self.tree_length = 0 if self.fallback else self._exact_length()
        if self.fallback:
            warn(f"{name} is scored in plain batches, which are exact but slower: {self.fallback}.")

    def score(self, requests: Sequence[Request], subset: np.ndarray | None = None) -> Iterator[Scores]:
        """Yield requests with their values as they finish. Columns are as in `head.surprisals`."""
        flags = None
        if subset is not None:  # the output layer may be padded past the tokenizer's vocabulary
            flags = torch.zeros(len(self.model.get_output_embeddings().weight), dtype=torch.bool)
            flags[torch.as_tensor(subset)] = True
        for batches in (
            self._on_tree(sorted(r for r in requests if len(r.ids) <= self.tree_length), flags),
            self._in_batches([r for r in requests if len(r.ids) > self.tree_length], flags),
        ):
            for scores in batches:
                if not all(np.isfinite(values).all() for _, values in scores):
                    raise ModelError(f"{self.name} gave infinite or undefined scores. Use dtype='float32'.")
                yield scores

    def _on_tree(self, requests: Sequence[Request], subset: torch.Tensor | None) -> Iterator[Scores]:
        nodes = tree.build(requests)
        if not requests:
            return
        by_node = np.argsort(nodes.source, kind="stable")
        sources = nodes.source[by_node]
        last_needed = np.maximum.accumulate(nodes.source[nodes.bounds[1:] - 1])
        values = np.empty((len(sources), 1 if subset is None else 2), np.float32)
        before, start, finished = None, 0, 0
        while start < len(nodes.token):
            left = len(nodes.token) - start
            stop = start + -(-left // -(-left // self.row_size))  # rows of equal size: a short last one is slow
            low, high = np.searchsorted(sources, np.array([start, stop], sources.dtype))
            wanted, rows = np.unique(sources[low:high] - start, return_inverse=True)
            row, scored = Row(nodes, start, stop, before), by_node[low:high]
            try:
                with evaluating(self.model):
                    hidden = row.hidden(self.model, wanted)
                    if high > low:
                        layer = self.model.get_output_embeddings()
                        values[scored] = head.surprisals(layer, hidden, rows, nodes.target[scored], subset)
            except (RuntimeError, MemoryError) as error:
                self._shrink(error, stop - start, smallest=1)
                continue
            self._windows |= row.windows
            done = int(np.searchsorted(last_needed, last_needed.dtype.type(stop)))
            yield [(requests[i], values[nodes.bounds[i] : nodes.bounds[i + 1]]) for i in range(finished, done)]
            before, start, finished = row, stop, done

    def _in_batches(self, requests: Sequence[Request], subset: torch.Tensor | None) -> Iterator[Scores]:
        """Batch texts of one length. With no padding, this is exact for any architecture."""
        for length, group in groupby(sorted(requests, key=lambda r: len(r.ids)), key=lambda r: len(r.ids)):
            waiting, start = list(group), 0
            while start < len(waiting):
                batch = waiting[start : start + max(1, self.row_size // length)]
                try:
                    scores = self._plain(batch, subset)
                except (RuntimeError, MemoryError) as error:
                    self._shrink(error, len(batch) * length, smallest=length)
                    continue
                start += len(batch)
                yield scores

    def _plain(self, batch: Sequence[Request], subset: torch.Tensor | None = None) -> Scores:
        scores = []
        with evaluating(self.model):
            ids = torch.tensor([request.ids for request in batch], device=self.model.device)
            logits = self.model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
            for request, text, text_logits in zip(batch, ids.to(logits.device), logits, strict=True):
                log_p = text_logits[request.first - 1 : -1].float().log_softmax(1)
                columns = [log_p.gather(1, text[request.first :, None])[:, 0]]
                if subset is not None:
                    columns.append(log_p[:, subset.to(log_p.device)].logsumexp(1))
                scores.append((request, torch.stack(columns, 1).neg().clamp(min=0).cpu().numpy()))
        return scores

    def _shrink(self, error: Exception, size: int, smallest: int) -> None:
        """Halve the work per pass after an out-of-memory error; raise any other error again."""
        signs = ("out of memory", "allocate memory", "not enough memory")
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and not any(s in str(error) for s in signs):
            raise error
        if size <= smallest:
            raise ModelError(
                f"{self.name} runs out of memory on the smallest possible batch. "
                "Use dtype='bfloat16', device_map='auto' or a smaller model."
            ) from error
        self.row_size = size // 2
        if torch.cuda.is_available():
            torch.cuda.empty_cache()
        warn(f"Out of memory; going on with {self.row_size} tokens a pass.")

    def _self_check(self) -> str | None:
        """Score a small branching tree both ways, in rows short enough to carry keys and values over."""
        vocabulary = self.model.get_input_embeddings().num_embeddings
        a = tuple(np.random.default_rng(0).integers(vocabulary // 100, max(2, vocabulary // 10), 16).tolist())
        probe = sorted({Request(a[:9], 1), Request(a[:5] + a[9:13], 1), Request(a[:2] + a[:8:-1], 1)})
        reference = dict(self._plain(probe))
        if not self._agree(reference[Request(a[:9], 1)][:4], reference[Request(a[:5] + a[9:13], 1)][:4]):
            raise ModelError(
                f"{self.name} is not a causal language model: a token's score depends on the text after it. "
                "Use a left-to-right model such as openai-community/gpt2."
            )
        layer = self.model.get_output_embeddings()
        if type(layer) is not torch.nn.Linear or layer.weight.is_meta:
            return "its output layer is quantized or offloaded"
        if any(getattr(self.model.config, name, None) not in (None, 1) for name in _LOGIT_SETTINGS):
            return "it rescales its logits"
        if any("attention" not in kind or "linear" in kind for kind in _layer_types(self.model.config)):
            return "it has recurrent layers"
        row_size, self.row_size = self.row_size, 8
        try:
            fast = dict(pair for scores in self._on_tree(probe, None) for pair in scores)
        except Exception as error:  # an architecture can refuse a tree in any way; the plain pass has just worked
            return str(error) if isinstance(error, NoTreeError) else f"it cannot take a tree ({type(error).__name__})"
        finally:
            self.row_size = row_size
        agree = self._agree(*(np.concatenate([values[r] for r in probe]) for values in (fast, reference)))
        return None if agree else "the prefix tree disagrees with the reference"

    def _agree(self, a: np.ndarray, b: np.ndarray) -> bool:
        if self.model.dtype in (torch.float16, torch.bfloat16):  # rounding alone moves single tokens by 0.5
            return bool(np.abs(a - b).mean() < 0.25)
        return bool(np.abs(a - b).max() < (1e-2 if self.model.config.model_type == "gpt_neox" else 1e-3))

    def _exact_length(self) -> float:
        """The length past which the model does something that the short self-check cannot have seen."""
        config = self.model.config
        limits = [span for name in _SPAN_SETTINGS if (span := getattr(config, name, None)) not in self._windows]
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") in ("dynamic", "longrope"):  # frequencies depend on the longest text in the pass
            limits.append(rope.get("original_max_position_embeddings") or config.max_position_embeddings)
        return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=float("inf"))


def _layer_types(config: Any) -> list[str]:
    return list(getattr(config, "layer_types", None) or [])
