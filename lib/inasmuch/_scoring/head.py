"""The output layer in vocabulary chunks, so that memory does not grow with tokens x vocabulary."""

import numpy as np
import torch

CPU_CHUNK = 1024
ACCELERATOR_CHUNK = 32768


def surprisals(
    head: torch.nn.Linear, hidden: torch.Tensor, rows: np.ndarray, targets: np.ndarray, subset: torch.Tensor | None
) -> np.ndarray:
    """Surprisal of `targets[i]` given `hidden[rows[i]]`, as one column.

    With `subset` (a flag per vocabulary entry), a second column holds the surprisal of the whole subset.
    """
    device = head.weight.device
    size = CPU_CHUNK if device.type == "cpu" else ACCELERATOR_CHUNK
    hidden = hidden.to(device)
    order = np.argsort(targets, kind="stable")
    row, target = (torch.as_tensor(column[order], dtype=torch.long, device=device) for column in (rows, targets))
    starts = range(0, len(head.weight), size)
    cuts = np.searchsorted(targets[order], [*starts, len(head.weight)])
    buffer = hidden.new_empty(len(hidden) * size)
    chosen, totals, subtotals = [], [], []
    for start, low, high in zip(starts, cuts, cuts[1:], strict=False):
        weight = head.weight[start : start + size]
        logits = torch.mm(hidden, weight.T, out=buffer[: len(hidden) * len(weight)].view(len(hidden), -1)).float()
        if head.bias is not None:
            logits += head.bias[start : start + size]
        if high > low:
            chosen.append(logits[row[low:high], target[low:high] - start])
        if subset is not None:
            subtotals.append(logits[:, subset[start : start + size].to(device)].logsumexp(1))
        peak = logits.amax(1, keepdim=True)
        totals.append(logits.sub_(peak).exp_().sum(1).log_().add_(peak[:, 0]))
    total = torch.stack(totals).logsumexp(0)[row]
    columns = [total - torch.cat(chosen)]
    if subset is not None:
        columns.append(total - torch.stack(subtotals).logsumexp(0)[row])
    values = np.empty((len(order), len(columns)), np.float32)
    values[order] = torch.stack(columns, 1).clamp_(min=0).cpu().numpy()
    return values
