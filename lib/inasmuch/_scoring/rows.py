"""Run a Hugging Face model over a prefix tree, one row of consecutive nodes at a time.

The model's own layers do the work. Only attention is replaced: each node sees its ancestors, and the keys and values
of those that later rows need are carried over, so no node is computed twice however long the shared context is.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface, PreTrainedModel

from inasmuch._scoring.passes import input_device
from inasmuch._scoring.tree import Tree

# Queries attend in blocks, each to the few keys that it can see, so attention costs the same in rows of any size.
CPU_BLOCK = 64
ACCELERATOR_BLOCK = 1024
GROUPED_KERNEL = ("cpu",)  # elsewhere, grouped keys with a mask would fall back to the slow kernel
_GELU = 2 * math.sqrt(2 / math.pi)


class NoTreeError(Exception):
    """The model does something that a tree cannot express."""


def _attention(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    for feature in ("softcap", "s_aux", "position_bias", "alibi"):
        if options.get(feature) is not None:
            raise NoTreeError(f"its attention uses {feature}")
    if mask is not None:
        raise NoTreeError("it builds its own attention mask")
    return module._inasmuch_row.attend(query, key, value, options.get("scaling"), options.get("sliding_window")), None


AttentionInterface.register("inasmuch", _attention)


def _gelu(x: torch.Tensor) -> torch.Tensor:
    """GPT-2's activation, with tanh written as a sigmoid: the same function at a third of the cost."""
    if x.dtype != torch.float32:
        return torch.nn.functional.gelu(x, approximate="tanh")
    constant = x.new_tensor(_GELU)
    parts = x.view(-1).split(1 << 17) if x.is_cpu else [x]  # small enough to stay in the processor's cache
    for part in parts:
        part.mul_(torch.addcmul(constant, part, part, value=0.044715 * _GELU).mul_(part).sigmoid_())
    return x


@contextmanager
def _shadow(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Give an object an attribute for a while. The model may be the user's, so it is left as it was."""
    attributes = vars(owner)
    before = {name: attributes[name]} if name in attributes else {}
    attributes[name] = value
    try:
        yield
    finally:
        del attributes[name]
        attributes.update(before)


class Row:
    """The nodes `start:stop` of a tree, and what the row before left for them."""

    def __init__(self, tree: Tree, start: int, stop: int, before: "Row | None") -> None:
        self.tree, self.start, self.stop = tree, start, stop
        self.past = before.kept if before else []
        carried = before.kept_nodes if before else np.empty(0, int)
        self.keys = np.concatenate([carried, np.arange(start, stop)])  # the nodes that this row can attend to
        self.keep = np.flatnonzero(tree.end[self.keys] > stop)
        self.kept_nodes: np.ndarray = self.keys[self.keep]
        self.kept: list[tuple[torch.Tensor, torch.Tensor]] = []  # per layer
        self.windows: set[int | None] = set()
        self._blocks: dict[tuple[Any, ...], list[tuple[slice, torch.Tensor, torch.Tensor]]] = {}

    def hidden(self, model: Any, wanted: np.ndarray) -> torch.Tensor:
        """Final hidden states at the positions `wanted` of this row."""
        ids, positions = (
            torch.as_tensor(column[self.start : self.stop], dtype=torch.long, device=input_device(model))[None]
            for column in (self.tree.token, self.tree.depth)
        )
        index = torch.as_tensor(wanted, dtype=torch.long)
        trunk = _trunk(model)
        with ExitStack() as stack:
            for change in self._changes(trunk, index):
                stack.enter_context(_shadow(*change))
            states = trunk(input_ids=ids, position_ids=positions, use_cache=False).last_hidden_state
        if not self.kept:
            raise NoTreeError("its attention cannot be replaced")
        self.past = []
        return states[0, index.to(states.device)]

    def _changes(self, trunk: Any, wanted: torch.Tensor) -> Iterator[tuple[Any, str, Any]]:
        """The attributes to set during a pass, each as (object, name, value)."""
        yield trunk.config, "_attn_implementation_internal", "inasmuch"
        last_mlp = None
        for name, module in trunk.named_modules():
            kind = type(module).__name__
            if kind == "GPTNeoSelfAttention":  # it predates the attention interface
                window = trunk.config.window_size if module.attention_type == "local" else None
                yield module, "_attn", partial(self._attend_as_neo, window)
            elif "Attention" in kind:
                yield module, "_inasmuch_row", self
            elif kind == "NewGELUActivation":
                yield module, "forward", _gelu
            elif name.endswith(".mlp") and kind.endswith("MLP"):
                layer = name.split(".")[-2]
                if layer == str(trunk.config.num_hidden_layers - 1):
                    last_mlp = module
        if last_mlp is not None and len(wanted) < self.stop - self.start:
            yield last_mlp, "forward", partial(_only_at, wanted, last_mlp.forward)

    def _attend_as_neo(self, window: int | None, query: Any, key: Any, value: Any, mask: Any) -> tuple[Any, None]:
        return self.attend(query, key, value, 1.0, window).transpose(1, 2), None

    def attend(self, query: Any, key: Any, value: Any, scale: float | None, window: int | None) -> torch.Tensor:
        """One layer's attention. Takes (1, heads, nodes, size) and returns (1, nodes, heads, size)."""
        self.windows.add(window)
        key, value = key[0].transpose(0, 1), value[0].transpose(0, 1)  # node first: picking nodes copies whole rows
        if self.past:
            old_key, old_value = self.past[len(self.kept)]
            key, value = torch.cat([old_key, key]), torch.cat([old_value, value])
        keep = torch.as_tensor(self.keep, device=key.device)
        self.kept.append((key.index_select(0, keep), value.index_select(0, keep)))
        if key.device.type not in GROUPED_KERNEL and (groups := query.shape[1] // key.shape[1]) > 1:
            key, value = key.repeat_interleave(groups, 1), value.repeat_interleave(groups, 1)
        parts = [
            torch.nn.functional.scaled_dot_product_attention(
                query[:, :, queries],
                key.index_select(0, keys).transpose(0, 1)[None],
                value.index_select(0, keys).transpose(0, 1)[None],
                attn_mask=mask,
                scale=scale,
                enable_gqa=query.shape[1] != key.shape[1],
            ).transpose(1, 2)
            for queries, keys, mask in self._masks(window, query)
        ]
        return torch.cat(parts, 1)

    def _masks(self, window: int | None, like: torch.Tensor) -> list[tuple[slice, torch.Tensor, torch.Tensor]]:
        """Per block of queries: their place in the row, the keys that they see and an additive mask."""
        blocks = self._blocks.setdefault((window, like.device, like.dtype), [])
        if blocks:  # an earlier layer has made them
            return blocks
        size = CPU_BLOCK if like.is_cpu else ACCELERATOR_BLOCK
        for low in range(self.start, self.stop, size):
            high = min(low + size, self.stop)
            keys = np.flatnonzero(self.tree.visible(low, high, self.keys))
            allowed = self.tree.mask(np.arange(low, high), self.keys[keys], window)
            mask = torch.as_tensor(np.where(allowed, 0, -np.inf), dtype=like.dtype, device=like.device)
            blocks.append((slice(low - self.start, high - self.start), torch.as_tensor(keys, device=like.device), mask))
        return blocks


def _trunk(model: Any) -> Any:
    """The layers from token ids to final states, without an adapter's wrapper or a vision tower."""
    text = type(model.config.get_text_config())
    parts = (part for part in model.modules() if isinstance(part, PreTrainedModel) and type(part.config) is text)
    return next((part for part in parts if part.get_output_embeddings() is None), model.base_model)


def _only_at(wanted: torch.Tensor, forward: Callable[[torch.Tensor], torch.Tensor], states: Any) -> torch.Tensor:
    """The last feed-forward layer matters only at nodes that predict a scored token."""
    result = torch.zeros_like(states)
    if len(wanted):
        wanted = wanted.to(states.device)
        result[:, wanted] = forward(states[:, wanted])
    return result
