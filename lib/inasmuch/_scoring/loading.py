"""Find a checkpoint, name its exact version and load it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.errors import GatedRepoError

from inasmuch.errors import InputError, ModelError

DTYPES = ("float32", "bfloat16", "float16")


def dtype_name(dtype: Any) -> str:
    name = str(dtype or "float32").removeprefix("torch.")
    if name not in DTYPES:
        raise InputError(f"dtype is {dtype!r}. Use one of {', '.join(DTYPES)}.")
    return name


def pick_device(device: Any) -> torch.device:
    if not device or device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"The device {device!r} is not available. Leave `device` out to use the best one.") from error


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Quiet the loaders' chatter, and say what to do when they fail."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "delay": 5})) if bars else None
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error.__cause__, GatedRepoError) or "gated" in str(error):
            remedy = f"It is gated: accept its terms at https://huggingface.co/{name}, then run `hf auth login`."
        elif isinstance(error, MemoryError | torch.OutOfMemoryError):
            remedy = "It does not fit in memory: use dtype='bfloat16' or device_map='auto'."
        elif "accelerate" in str(error):
            remedy = "device_map needs accelerate: run `pip install accelerate`."
        elif isinstance(error, ValueError) and "Unrecognized configuration class" in str(error):
            remedy = "It is the wrong kind of model: Scorer takes causal models such as GPT-2, and MaskScorer takes T5."
        else:
            remedy = (
                "Check its spelling (owner/name on huggingface.co, or a folder written by save_pretrained), your "
                "connection and your disk space. For a gated or private model, accept its terms and run "
                "`hf auth login`. If a download broke, delete the model from the Hugging Face cache and try again."
            )
        raise ModelError(f"Cannot load the model {name!r}. {remedy}\nThe loader said: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.set_tqdm_hook(hook)


@dataclass(frozen=True)
class Checkpoint:
    """What it takes to load the same weights again, here or on a cluster's worker."""

    name: str
    version: str  # the hub's commit, or a checksum of a folder's files
    revision: str | None
    dtype: str

    @classmethod
    def find(cls, name: str | Path, revision: str | None, dtype: Any) -> "Checkpoint":
        folder, precision = Path(name).expanduser(), dtype_name(dtype)
        with explained(str(name)):
            if (folder / "config.json").is_file():
                return cls(str(folder.resolve()), _checksum(folder), None, precision)
            config = transformers.utils.cached_file(str(name), "config.json", revision=revision or None)
            return cls(str(name), Path(config).parent.name, revision or None, precision)

    @property
    def label(self) -> str:
        """The name without a local path, for captions and provenance."""
        return Path(self.name).name if Path(self.name).is_absolute() else self.name

    def part(self, loader: str, **options: Any) -> Any:
        with explained(self.name):
            return getattr(transformers, loader).from_pretrained(self.name, revision=self.revision, **options)

    def model(self, loader: str, device: Any, device_map: Any = None) -> Any:
        options = {"dtype": getattr(torch, self.dtype), "output_loading_info": True}
        if device_map:
            options["device_map"] = device_map
        if getattr(self.part("AutoConfig"), "attn_logit_softcapping", None):
            options["attn_implementation"] = "eager"  # the default kernel leaves the cap out
        model, report = self.part(loader, **options)
        if report["missing_keys"]:
            raise ModelError(
                f"{self.name} lacks weights that a language model needs ({sorted(report['missing_keys'])[0]}), so its "
                "scores would be random. Use a checkpoint that was saved with its language-modelling head."
            )
        if Checkpoint.find(self.name, self.revision, self.dtype).version != self.version:
            raise ModelError(f"{self.name} is no longer at version {self.version}. Start again, or pin `revision`.")
        if device_map:
            return model
        target = pick_device(device)
        with explained(self.name):
            return model.to(target)


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".bin") or path.name == "config.json":
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"
