"""From logits to measures, a chunk of the vocabulary at a time, so that memory does not grow with its size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from inasmuch._scoring.backend import Ask

CPU_CHUNK = 1024
ACCELERATOR_CHUNK = 32768


def apply(layer: torch.nn.Linear, hidden: torch.Tensor, rows: np.ndarray, targets: np.ndarray, ask: Ask) -> np.ndarray:
    """The measures of `targets[i]` given `hidden[rows[i]]`, through the output layer."""
    hidden, own = hidden.to(layer.weight.device), None
    size = CPU_CHUNK if hidden.is_cpu else ACCELERATOR_CHUNK
    pairs, inverse = np.unique(rows.astype(np.int64) << 32 | targets, return_inverse=True)
    rows, targets = pairs >> 32, pairs & 0xFFFFFFFF

    def chunks() -> Iterator[torch.Tensor]:
        for start in range(0, len(layer.weight), size):
            logits = torch.nn.functional.linear(hidden, layer.weight[start : start + size].to(hidden.dtype)).float()
            yield logits if layer.bias is None else logits.add_(layer.bias[start : start + size])

    if "rank" in ask.measures:  # a target's logit is compared with chunks that come before its own
        own = (hidden[rows].float() * layer.weight[targets]).sum(1)
        own = own if layer.bias is None else own + layer.bias[targets]
    return measure(chunks(), rows, targets, ask, own)[inverse]


@torch.inference_mode()
def measure(
    chunks: Iterable[torch.Tensor], rows: np.ndarray, targets: np.ndarray, ask: Ask, own: torch.Tensor | None = None
) -> np.ndarray:
    """The measures of `targets[i]` under row `rows[i]` of the logits, which are overwritten.

    `own` is an estimate of each target's logit, which its rank needs if there are several chunks.
    """
    parts: dict[str, list[torch.Tensor]] = defaultdict(list)  # of each chunk
    start = 0
    for logits in chunks:
        if not start:
            row, target = (torch.as_tensor(a, dtype=torch.long, device=logits.device) for a in (rows, targets))
            own = logits.new_zeros(len(row)) if own is None else own
        assert own is not None
        stop = start + logits.shape[1]
        here = torch.as_tensor(np.flatnonzero((targets >= start) & (targets < stop)), device=logits.device)
        own[here] = logits[row[here], target[here] - start]
        if "rank" in ask.measures:
            parts["rank"].append((logits[row] > own[:, None]).sum(1))
        if ask.temperature != 1:
            logits /= ask.temperature
        marked = ask.boundary_ids[slice(*np.searchsorted(ask.boundary_ids, [start, stop]))] - start
        if "boundary" in ask.measures:
            parts["boundary"].append(logits[:, marked].logsumexp(1))
        if "top_ids" in ask.measures:
            others = logits.index_fill(1, torch.as_tensor(marked, device=logits.device), -torch.inf)
            best = others.topk(min(ask.k, stop - start))
            values, ids = (
                torch.cat([*parts["top"], best.values], 1),
                torch.cat([*parts["ids"], best.indices + start], 1),
            )
            best = values.topk(min(ask.k, stop))
            parts["top"], parts["ids"] = [best.values], [ids.gather(1, best.indices)]
        peak = logits.amax(1, keepdim=True)
        if "entropy" in ask.measures:
            parts["entropy"].append(torch.special.entr(logits.softmax(1)).sum(1))
        parts["total"].append(logits.sub_(peak).exp_().sum(1).log_().add_(peak[:, 0]))
        start = stop
    assert own is not None
    totals = torch.stack(parts["total"])
    total, shares = totals.logsumexp(0)[row], totals.softmax(0)
    finish = {
        "surprisal": lambda: total - own / ask.temperature,
        "entropy": lambda: (shares * torch.stack(parts["entropy"]) + torch.special.entr(shares)).sum(0)[row],
        "rank": lambda: 1 + torch.stack(parts["rank"]).sum(0),
        "boundary": lambda: total - torch.stack(parts["boundary"]).logsumexp(0)[row],
        "top_ids": lambda: parts["ids"][0][row],
        "top_surprisal": lambda: total[:, None] - parts["top"][0][row],
    }
    result = np.empty(len(rows), ask.record)
    for name in ask.measures:
        result[name] = finish[name]().clamp(min=0).cpu().numpy()
    return result
