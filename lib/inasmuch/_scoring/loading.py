"""Load a checkpoint's parts, or take a model object as the user gives it."""

import copy
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from inasmuch._scoring import spare
from inasmuch._scoring.checkpoint import VOCABULARY_FILES, Checkpoint, explained
from inasmuch.errors import ModelError, warn


def pick_device(device: Any) -> torch.device:
    if not device or device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"The device {device!r} is not available. Leave `device` out to use the best one.") from error


@contextmanager
def _quiet() -> Iterator[None]:
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "delay": 5})) if bars else None
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.set_tqdm_hook(hook)


def part(checkpoint: Checkpoint, loader: str, **options: Any) -> Any:
    """The configuration, the tokenizer or the model, by the name of its class in transformers."""
    folder = Path(checkpoint.name)
    if loader == "AutoTokenizer" and folder.is_dir() and not any(any(folder.glob(f)) for f in VOCABULARY_FILES):
        raise no_tokenizer(checkpoint.name)
    if loader.startswith("AutoModel"):
        spare.take()
    with _quiet(), explained(checkpoint.name):
        return getattr(transformers, loader).from_pretrained(checkpoint.name, revision=checkpoint.revision, **options)


def no_tokenizer(name: str) -> ModelError:
    return ModelError(
        f"{name} has no tokenizer files (tokenizer.json, vocab.json with merges.txt, vocab.txt or a SentencePiece "
        ".model). Save the tokenizer there with save_pretrained, or name one with tokenizer= (--tokenizer)."
    )


def model(checkpoint: Checkpoint, loader: str) -> Any:
    """The weights, on their device."""
    name, options = checkpoint.name, {"dtype": getattr(torch, checkpoint.dtype), "output_loading_info": True}
    if checkpoint.device_map:
        options["device_map"] = checkpoint.device_map
    if getattr(part(checkpoint, "AutoConfig").get_text_config(), "attn_logit_softcapping", None):
        options["attn_implementation"] = "eager"  # the default kernel leaves the cap out
    loaded, report = part(checkpoint, loader, **options)
    if report["missing_keys"]:
        raise ModelError(
            f"{name} lacks weights that a language model needs ({sorted(report['missing_keys'])[0]}), so its "
            "scores would be random. Use a checkpoint that was saved with its language-modelling head."
        )
    if Checkpoint.find(name, checkpoint.revision).version != checkpoint.version:
        raise ModelError(f"{name} is no longer at version {checkpoint.version}. Start again, or pin `revision`.")
    if checkpoint.device_map:
        return loaded
    target = pick_device(checkpoint.device)
    if target.type == "cpu" and not checkpoint.device and shutil.which("nvidia-smi"):
        warn(
            f"{checkpoint.label} runs on the CPU: torch {torch.__version__} can use no GPU here. If there is one, "
            "install the build of torch that suits its driver. Otherwise set device='cpu' (--device cpu)."
        )
    with explained(name):
        return loaded.to(target)


def quantized(model: Any) -> bool:
    return bool(getattr(model, "is_quantized", False)) or any(".quantized" in m.__module__ for m in model.modules())


class Given:
    """A model object in a checkpoint's place. It is never changed: for another dtype or device, it is copied.

    One that is quantized, offloaded or spread over devices cannot be copied, and is scored as it is.
    """

    weights = None  # an object can change, so nothing identifies it in the cache

    def __init__(self, model: Any, dtype: str, device: Any) -> None:
        self._model, self.label = model, model.name_or_path or type(model).__name__
        places = sorted({str(weight.device).replace("meta", "offloaded") for weight in model.parameters()})
        dispatched = hasattr(model, "hf_device_map") or any(hasattr(module, "_hf_hook") for module in model.modules())
        self._fixed = quantized(model) or dispatched or len(places) > 1
        own = str(model.dtype).removeprefix("torch.") + ", quantized" * quantized(model)
        self.dtype = own if self._fixed else dtype
        self._device = ", ".join(places) if self._fixed else str(pick_device(device or model.device))
        self.provenance = {"model": self.label, "revision": None, "dtype": self.dtype, "device": self._device}

    def model(self, loader: str) -> Any:
        if self._fixed or (self._model.dtype, str(self._model.device)) == (getattr(torch, self.dtype), self._device):
            return self._model
        return copy.deepcopy(self._model).to(self._device, getattr(torch, self.dtype))
