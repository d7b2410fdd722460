"""Load a checkpoint's weights, refuse any that would give wrong scores, and keep large ones in 16 bits."""

import json
import math
import re
import shutil
import weakref
from functools import partial
from typing import Any

import numpy as np
import safetensors
import torch

from inasmuch._scoring import passes
from inasmuch._scoring.checkpoint import Checkpoint, explained, pick_device
from inasmuch.errors import ModelError, warn

NARROW_FROM = 500_000_000  # parameters; a smaller model is simply held in float32
_NARROW = {"BF16": torch.bfloat16, "F16": torch.float16}
_PLAIN = ("llama", "mistral", "qwen2", "qwen3")  # these compute nothing in the type that they were loaded in


def load(checkpoint: Checkpoint | passes.Given, loader: str) -> Any:
    """The model on its device, by the name of its class in transformers."""
    if isinstance(checkpoint, passes.Given):
        return checkpoint.model()
    name = checkpoint.name
    config = checkpoint.part("AutoConfig")
    narrow = _stored_type(checkpoint, config)
    options = {"dtype": narrow or getattr(torch, checkpoint.dtype), "output_loading_info": True}
    if checkpoint.device_map:
        options["device_map"] = checkpoint.device_map
    if getattr(config.get_text_config(), "attn_logit_softcapping", None):
        options["attn_implementation"] = "eager"  # the default kernel leaves the cap out
    model, report = checkpoint.part(loader, **options)
    _check_weights(name, model, report)
    if Checkpoint.find(name, checkpoint.revision).version != checkpoint.version:
        raise ModelError(f"{name} is no longer at version {checkpoint.version}. Start again, or pin `revision`.")
    if narrow:
        _widen(model)
    return model if checkpoint.device_map else _moved(model, checkpoint)


def _check_weights(name: str, model: Any, report: dict[str, Any]) -> None:
    if report["missing_keys"]:
        raise ModelError(
            f"{name} lacks weights that a language model needs ({sorted(report['missing_keys'])[0]}), so its "
            "scores would be random. Use a checkpoint that was saved with its language-modelling head."
        )
    used = [re.sub(r"\d+", "0", key) for key, _ in model.named_parameters()]
    for key in sorted(report["unexpected_keys"]):
        if re.search(r"\.\d+\.", key) and any(own.endswith(re.sub(r"\d+", "0", key)) for own in used):
            raise ModelError(
                f"{name} has weights that its config.json leaves out ({key}), so its scores would be those of another "
                "model. Mend the number of layers there, or save the model again."
            )


def _stored_type(checkpoint: Checkpoint, config: Any) -> torch.dtype | None:
    """The 16-bit type of every stored weight, if keeping it is exact and saves much."""
    if checkpoint.dtype != "float32" or checkpoint.device_map or config.model_type not in _PLAIN:
        return None
    names = {"model.safetensors"}
    if index := checkpoint.file("model.safetensors.index.json", fetch=True):
        names = set(json.loads(index.read_bytes())["weight_map"].values())
    kinds = set()
    size = 0
    for name in names:
        if not (file := checkpoint.file(name, fetch=True)):
            return None
        with explained(checkpoint.name), safetensors.safe_open(file, "pt") as stored:
            parts = [stored.get_slice(key) for key in stored.keys()]  # noqa: SIM118 - it is no dict
            kinds |= {part.get_dtype() for part in parts}
            size += sum(math.prod(part.get_shape()) for part in parts)
    if len(kinds) != 1 or size < NARROW_FROM:
        return None
    return _NARROW.get(kinds.pop())


def _widen(model: Any) -> None:
    """Compute in float32. The matrices, which are nearly all the weights, are widened only as they are used."""
    for weight in model.parameters():
        if weight.dim() != 2:
            weight.data = weight.data.float()
    model.get_input_embeddings().register_forward_hook(lambda _, __, vectors: vectors.float())
    largest = max(module.weight.numel() for module in model.base_model.modules() if type(module) is torch.nn.Linear)
    model.register_buffer("_widened", torch.empty(largest), persistent=False)
    for module in model.modules():
        if type(module) is torch.nn.Linear:
            # Weak references make no cycle, so the weights are freed as soon as the model is dropped.
            module.forward = partial(_in_float32, weakref.proxy(model), weakref.proxy(module))


def _in_float32(model: Any, layer: torch.nn.Linear, states: torch.Tensor) -> torch.Tensor:
    """Only the output layer can be larger than the buffer, and goes through it in parts."""
    buffer = model._widened
    parts = [
        torch.nn.functional.linear(states, buffer[: part.numel()].view_as(part).copy_(part))
        for part in layer.weight.split(len(buffer) // layer.in_features)
    ]
    result = parts[0] if len(parts) == 1 else torch.cat(parts, -1)
    return result if layer.bias is None else result.add_(layer.bias)


def _moved(model: Any, checkpoint: Checkpoint) -> Any:
    """Put the model on its device, which must first give the CPU's values for one text."""
    target = pick_device(checkpoint.device)
    if target.type == "cpu":
        if not checkpoint.device and shutil.which("nvidia-smi"):
            warn(
                f"{checkpoint.label} runs on the CPU: torch {torch.__version__} can use no GPU here. If there is one, "
                "install the build of torch that suits its driver. Otherwise set device='cpu' (--device cpu)."
            )
        return model
    expected = _probed(model)
    remedy = "Install the build of torch that suits it, or set device='cpu' (--device cpu)."
    with explained(checkpoint.name):
        model = model.to(target)
    try:
        found = _probed(model)
    except RuntimeError as error:
        raise ModelError(f"The device {target} cannot run {checkpoint.label}. {remedy}\nIt said: {error}") from error
    if not passes.agree(model, found, expected):
        raise ModelError(f"The device {target} gives other scores for {checkpoint.label} than the CPU does. {remedy}")
    return model


def _probed(model: Any) -> np.ndarray:
    ids = torch.tensor([passes.probe(model, 8)], device=model.device)
    inputs = {"input_ids": ids}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = ids
    with passes.evaluating(model):
        log_p = model(**inputs).logits.float().log_softmax(-1)
        return np.asarray(log_p.gather(-1, ids[..., None]).cpu())
