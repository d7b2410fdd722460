"""What every forward pass needs: exact arithmetic, a device for its input, and a way on when memory runs out."""

import copy
import inspect
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch

from inasmuch._scoring.backend import Scores
from inasmuch._scoring.checkpoint import dtype_name, is_out_of_memory, pick_device
from inasmuch._scoring.settings import Settings
from inasmuch.errors import ModelError, warn

_MODEL_LOCK = threading.RLock()  # a pass changes the model while it runs


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Switch off dropout, gradients, autocast and TF32, and leave the model and torch as they were."""
    with _MODEL_LOCK, torch.inference_mode(), _full_precision(), fastest(), ExitStack() as stack:
        for device in {"cpu", input_device(model).type}:
            if torch.amp.is_autocast_available(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        for module in model.modules():
            if module.training:
                module.training = False
                stack.callback(setattr, module, "training", True)
        yield


@contextmanager
def _full_precision() -> Iterator[None]:
    switches = [getattr(backend, "matmul", None) for backend in (torch.backends.cuda, torch.backends.mkldnn)]
    before = [(switch, switch.fp32_precision) for switch in switches if switch and hasattr(switch, "fp32_precision")]
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:  # it was set for one back end, with the newer switches
        overall = "highest"
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for switch, value in before:
            switch.fp32_precision = value


def input_device(model: Any) -> torch.device:
    """An offloaded model has its weights on `meta`, and moves its input from the CPU by itself."""
    return torch.device("cpu") if model.device.type == "meta" else model.device


def last_logits(model: Any, count: int) -> dict[str, int]:
    """The option by which a model applies its output layer to only its last `count` positions, if it has one."""
    if "logits_to_keep" in inspect.signature(model.forward).parameters:
        return {"logits_to_keep": count}
    return {}


def even_share(left: int, most: int) -> int:
    """The size of the next pass. Passes of equal size are faster than full ones and a short last one."""
    passes = math.ceil(left / most)
    return math.ceil(left / passes)


def halved(name: str, error: Exception, size: int, smallest: int) -> int:
    """The tokens per pass to go on with after an out-of-memory error. Any other error is raised again."""
    if not is_out_of_memory(error):
        raise error
    if size <= smallest:
        raise ModelError(
            f"{name} runs out of memory on the smallest possible batch. "
            "Use dtype='bfloat16', device_map='auto' or a smaller model."
        ) from error
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    warn(f"Out of memory; going on with {size // 2} tokens a pass.")
    return size // 2


def finite(name: str, scores: Scores) -> Scores:
    for _, values in scores:
        if "surprisal" in (values.dtype.names or ()) and not np.isfinite(values["surprisal"]).all():
            raise ModelError(f"{name} gave infinite or undefined scores. Use dtype='float32'.")
    return scores


def probe(model: Any, length: int) -> tuple[int, ...]:
    """Token ids for a self-check: common ones, past the special tokens that open most vocabularies."""
    size = model.get_input_embeddings().num_embeddings
    return tuple(np.random.default_rng(0).integers(size // 100, max(2, size // 10), length).tolist())


def agree(model: Any, a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two routes to the same values differ by no more than rounding."""
    if model.dtype in (torch.float16, torch.bfloat16) and not hasattr(model, "_widened"):
        return bool(np.abs(a - b).mean() < 0.25)  # rounding alone moves single tokens by 0.5
    tolerance = 1e-2 if model.config.model_type == "gpt_neox" else 1e-3  # Pythia's large logits round coarsely
    return bool(np.abs(a - b).max() < tolerance)


def fastest() -> AbstractContextManager[Any]:
    """A context in which linear layers use oneDNN on AMD's processors with AVX-512, where MKL is half as fast.

    The choice goes by the processor's name and not by a timing, so that one machine always rounds in the same way.
    """
    return _OneDNN() if _gains() and torch.backends.mkldnn.enabled else nullcontext()


@cache
def _gains() -> bool:
    processor: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older releases of torch do not say
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return bool(has_both and processor.get("avx512_f") and "AMD" in processor.get("cpu_name", ""))


class _OneDNN(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs:
            x, weight, bias = (*args, None)[:3]
        elif func is torch.addmm and not kwargs and len(args) == 3:  # GPT-2's layers
            x, weight, bias = args[1], args[2].T, args[0]
        else:
            return func(*args, **(kwargs or {}))
        if not _suits(x, weight, bias):
            return func(*args)
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _suits(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> bool:
    """oneDNN does not broadcast a bias, and would read a strided one as if it were contiguous."""
    if not (_plain(x) and _plain(weight) and x.dim() > 1 and weight.dim() == 2):
        return False
    if bias is not None and not (_plain(bias) and bias.shape == weight.shape[:1] and bias.is_contiguous()):
        return False
    return weight.is_contiguous() or weight.T.is_contiguous()


def _plain(tensor: torch.Tensor) -> bool:
    """Quantized and sharded weights are subclasses, with arithmetic of their own."""
    dense = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    return dense and tensor.is_cpu and tensor.dtype == torch.float32 and tensor.numel() > 0


def quantized(model: Any) -> bool:
    return bool(getattr(model, "is_quantized", False)) or any(".quantized" in m.__module__ for m in model.modules())


class Given:
    """A model object in a checkpoint's place. It is never changed: for another dtype or device, it is copied.

    One that is quantized, offloaded or spread over devices cannot be copied, and is scored as it is.
    """

    weights = None  # an object can change, so nothing identifies it in the cache

    def __init__(self, model: Any, settings: Settings) -> None:
        self._model = model
        self.label = model.name_or_path or type(model).__name__
        places = sorted({str(weight.device).replace("meta", "offloaded") for weight in model.parameters()})
        dispatched = hasattr(model, "hf_device_map") or any(hasattr(module, "_hf_hook") for module in model.modules())
        self._fixed = quantized(model) or dispatched or len(places) > 1
        if self._fixed:
            self.dtype = str(model.dtype).removeprefix("torch.")
            if quantized(model):
                self.dtype += ", quantized"
            self._device = ", ".join(places)
            reason = f"{self.label} is quantized, offloaded or spread over devices, and is scored as it is"
            if dtype_name(settings.dtype) != self.dtype:
                settings.refuse("dtype", because=reason)
            if str(settings.device) != self._device:
                settings.refuse_arguments("device", because=reason)
        else:
            self.dtype = dtype_name(settings.dtype)
            self._device = str(pick_device(settings.device or model.device))
        self.provenance = {"model": self.label, "revision": None, "dtype": self.dtype, "device": self._device}

    def model(self) -> Any:
        if self._fixed or (self._model.dtype, str(self._model.device)) == (getattr(torch, self.dtype), self._device):
            return self._model
        return copy.deepcopy(self._model).to(self._device, getattr(torch, self.dtype))
