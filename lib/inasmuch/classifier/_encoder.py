"""Run a frozen encoder over batches of texts, and no further than the last layer that is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from inasmuch._scoring.checkpoint import Checkpoint, pick_device
from inasmuch.environment import setting
from inasmuch.errors import InputError

_BATCH = 768  # tokens, padding included
_OPTIONS = {"return_offsets_mapping": True, "split_special_tokens": True, "verbose": False}
# In these, a layer's states are the same whether or not it is the last. T5 and others normalise the last once more.
_CUTTABLE = ("bert", "deberta-v2", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta")


class Encoder:
    """The tokenizer and the weights each load when they are first needed."""

    def __init__(self, checkpoint: Checkpoint, layers: Sequence[int], device: str) -> None:
        self._checkpoint, self._layers, self._device = checkpoint, layers, device

    @cached_property
    def _tokenizer(self) -> Any:
        return self._checkpoint.part("AutoTokenizer")

    @cached_property
    def _model(self) -> Any:
        config = self._checkpoint.part("AutoConfig")
        if not self._layers or not all(0 <= layer <= config.num_hidden_layers for layer in self._layers):
            raise InputError(
                f"{self._checkpoint.label} has layers 0 to {config.num_hidden_layers}. Choose among those."
            )
        if config.model_type in _CUTTABLE:
            config.num_hidden_layers = max(1, *self._layers)
        model = self._checkpoint.part("AutoModel", config=config, dtype="float32")
        model = model.get_encoder() if config.is_encoder_decoder else model
        return model.to(pick_device(setting("device", self._device or None)))

    @property
    def limit(self) -> int:
        return min(self._tokenizer.model_max_length, 512)

    def sizes(self, texts: list[str]) -> list[int]:
        return [len(ids) for ids in self._tokenizer(texts, **_OPTIONS)["input_ids"]] if texts else []

    def encode(self, texts: list[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each text's token states, normalised and then averaged over the layers, and the offsets where tokens end."""
        sizes, padded = self.sizes(texts), self._tokenizer.pad_token is not None
        batches: list[list[int]] = []
        for number in sorted(range(len(texts)), key=sizes.__getitem__):
            if not (batches and padded) or (len(batches[-1]) + 1) * sizes[number] > _BATCH:
                batches.append([])
            batches[-1].append(number)
        done: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for batch in batches:
            done.update(zip(batch, self._pass([texts[number] for number in batch]), strict=True))
        return [done[number] for number in range(len(texts))]

    def _pass(self, texts: list[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        import torch

        from inasmuch._scoring.passes import evaluating

        model = self._model
        encoded = self._tokenizer(texts, return_tensors="pt", padding=len(texts) > 1, padding_side="right", **_OPTIONS)
        offsets = encoded.pop("offset_mapping")[:, :, 1].numpy()
        with evaluating(model), _near_positions(model, offsets.shape[1]):
            hidden = model(**encoded.to(model.device), output_hidden_states=True).hidden_states
            layers = torch.stack([hidden[layer] for layer in self._layers])
            values = torch.nn.functional.layer_norm(layers, layers.shape[-1:]).mean(0).cpu().numpy()
        # Padding, and the encoder's own start and end tokens, end at 0.
        return [(own[ends > 0], ends[ends > 0]) for own, ends in zip(values, offsets, strict=True)]


@contextmanager
def _near_positions(model: Any, length: int) -> Iterator[None]:
    """DeBERTa attends to all 512 relative positions, then picks those that occur. Show it only those: it is exact."""
    if model.config.model_type != "deberta-v2" or not model.encoder.relative_attention:
        yield
        return
    table, attentions = model.encoder.rel_embeddings.weight, [layer.attention.self for layer in model.encoder.layer]
    whole, middle = table.data, attentions[0].pos_ebd_size

    def show(rows: Any, reach: int) -> None:
        table.data = rows
        for attention in attentions:
            attention.pos_ebd_size = reach

    reach = min(length, middle)
    show(whole[middle - reach : middle + reach], reach)
    try:
        yield
    finally:
        show(whole, middle)
