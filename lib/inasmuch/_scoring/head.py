"""From logits to measures, a chunk of the vocabulary at a time, so that memory does not grow with its size."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from inasmuch._scoring.backend import Ask

CPU_CHUNK = 1024
ACCELERATOR_CHUNK = 32768


def apply(layer: torch.nn.Linear, hidden: torch.Tensor, rows: np.ndarray, targets: np.ndarray, ask: Ask) -> np.ndarray:
    """The measures of `targets[i]` given `hidden[rows[i]]`, through the output layer."""
    hidden = hidden.to(layer.weight.device)
    size = CPU_CHUNK if hidden.is_cpu else ACCELERATOR_CHUNK

    # Each distinct pair of a row and a target is measured once. One integer holds both.
    pairs, inverse = np.unique(rows.astype(np.int64) << 32 | targets, return_inverse=True)
    rows = pairs >> 32
    targets = pairs & 0xFFFFFFFF

    def chunks() -> Iterator[torch.Tensor]:
        for start in range(0, len(layer.weight), size):
            weight = layer.weight[start : start + size].to(hidden.dtype)
            logits = torch.nn.functional.linear(hidden, weight).float()
            if layer.bias is not None:
                logits.add_(layer.bias[start : start + size])
            yield logits

    estimate = None
    if "rank" in ask.measures:  # a target's logit is compared with chunks that come before its own
        estimate = (hidden[rows].float() * layer.weight[targets]).sum(1)
        if layer.bias is not None:
            estimate = estimate + layer.bias[targets]
    return measure(chunks(), rows, targets, ask, estimate)[inverse]


@torch.inference_mode()
def measure(
    chunks: Iterable[torch.Tensor],
    rows: np.ndarray,
    targets: np.ndarray,
    ask: Ask,
    estimate: torch.Tensor | None = None,
) -> np.ndarray:
    """The measures of `targets[i]` under row `rows[i]` of the logits, which are overwritten.

    With several chunks, a target's rank needs an `estimate` of its logit.
    """
    tally = None
    for logits in chunks:
        if tally is None:
            tally = _Tally(rows, targets, ask, estimate, like=logits)
        tally.add(logits)
    assert tally is not None
    measures = tally.measures()
    result = np.empty(len(rows), ask.record)
    for name in ask.measures:
        result[name] = measures[name].clamp(min=0).cpu().numpy()
    return result


class _Tally:
    """What the measures need to keep of each chunk of the vocabulary."""

    def __init__(
        self, rows: np.ndarray, targets: np.ndarray, ask: Ask, estimate: torch.Tensor | None, like: torch.Tensor
    ) -> None:
        self._ask = ask
        self._targets = targets
        self._row = torch.as_tensor(rows, dtype=torch.long, device=like.device)
        self._target = torch.as_tensor(targets, dtype=torch.long, device=like.device)
        self._target_logit = like.new_zeros(len(rows)) if estimate is None else estimate
        self._seen = 0  # tokens of the vocabulary
        self._log_totals: list[torch.Tensor] = []  # these four have an entry for each chunk
        self._boundary_totals: list[torch.Tensor] = []
        self._entropies: list[torch.Tensor] = []
        self._more_probable: list[torch.Tensor] = []
        self._top_logits = like.new_empty(len(like), 0)
        self._top_ids = like.new_empty(len(like), 0, dtype=torch.long)

    def add(self, logits: torch.Tensor) -> None:
        """Take in the next chunk's logits."""
        ask = self._ask
        start = self._seen
        stop = start + logits.shape[1]
        in_chunk = np.flatnonzero((self._targets >= start) & (self._targets < stop))
        here = torch.as_tensor(in_chunk, device=logits.device)
        self._target_logit[here] = logits[self._row[here], self._target[here] - start]
        if "rank" in ask.measures:
            self._more_probable.append((logits[self._row] > self._target_logit[:, None]).sum(1))
        if ask.temperature != 1:
            logits /= ask.temperature
        low, high = np.searchsorted(ask.boundary_ids, [start, stop])
        boundaries = ask.boundary_ids[low:high] - start
        if "boundary" in ask.measures:
            self._boundary_totals.append(logits[:, boundaries].logsumexp(1))
        if "top_ids" in ask.measures:
            others = logits.index_fill(1, torch.as_tensor(boundaries, device=logits.device), -torch.inf)
            self._keep_best(others)
        if "entropy" in ask.measures:
            self._entropies.append(torch.special.entr(logits.softmax(1)).sum(1))
        peak = logits.amax(1, keepdim=True)
        self._log_totals.append(logits.sub_(peak).exp_().sum(1).log_().add_(peak[:, 0]))  # logsumexp, in place
        self._seen = stop

    def _keep_best(self, logits: torch.Tensor) -> None:
        """Merge a chunk's k largest logits with the largest so far."""
        chunk = logits.topk(min(self._ask.k, logits.shape[1]))
        values = torch.cat([self._top_logits, chunk.values], 1)
        ids = torch.cat([self._top_ids, chunk.indices + self._seen], 1)
        best = values.topk(min(self._ask.k, values.shape[1]))
        self._top_logits = best.values
        self._top_ids = ids.gather(1, best.indices)

    def measures(self) -> dict[str, torch.Tensor]:
        """Each measure for each target, once every chunk is in."""
        asked, row = self._ask.measures, self._row
        log_totals = torch.stack(self._log_totals)
        log_total = log_totals.logsumexp(0)[row]
        found = {"surprisal": log_total - self._target_logit / self._ask.temperature}
        if "entropy" in asked:  # that of choosing a chunk, plus the mean of that within a chunk
            shares = log_totals.softmax(0)
            found["entropy"] = (shares * torch.stack(self._entropies) + torch.special.entr(shares)).sum(0)[row]
        if "rank" in asked:
            found["rank"] = 1 + torch.stack(self._more_probable).sum(0)
        if "boundary" in asked:
            found["boundary"] = log_total - torch.stack(self._boundary_totals).logsumexp(0)[row]
        if "top_ids" in asked:
            found["top_ids"] = self._top_ids[row]
            found["top_surprisal"] = log_total[:, None] - self._top_logits[row]
        return found
