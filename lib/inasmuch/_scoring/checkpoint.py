"""Find a checkpoint, name its exact version, and load its parts. Only loading imports torch."""

import hashlib
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import huggingface_hub
import tokenizers
from huggingface_hub.errors import GatedRepoError

from inasmuch.environment import uninterrupted
from inasmuch.errors import InputError, ModelError

DTYPES = ("float32", "bfloat16", "float16")
VOCABULARY_FILES = ("tokenizer.json", "vocab.json", "vocab.txt", "tekken.json", "*.model", "*.tiktoken")
_SETTINGS_FILES = ("merges.txt", "*token*.json", "chat_template.*", "adapter_config.json")


@cache
def libraries() -> Any:
    """Import torch and transformers whole, and return the second."""
    with uninterrupted():
        import transformers
        from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel  # noqa: F401 - these are lazy

    return transformers


def dtype_name(dtype: Any) -> str:
    name = str(dtype or "float32").removeprefix("torch.")
    if name not in DTYPES:
        raise InputError(f"dtype is {dtype!r}. Use one of {', '.join(DTYPES)}.")
    return name


def is_out_of_memory(error: Exception) -> bool:
    signs = ("out of memory", "allocate memory", "not enough memory")
    return "Memory" in type(error).__name__ or any(sign in str(error).lower() for sign in signs)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Say what to do when a download or a loader fails."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if any(isinstance(each, GatedRepoError) for each in (error, error.__cause__)):
            remedy = f"It is gated: accept its terms at https://huggingface.co/{name}, then run `hf auth login`."
        elif is_out_of_memory(error):
            remedy = "It does not fit in memory: use dtype='bfloat16' or device_map='auto'."
        elif "trust_remote_code" in str(error):
            remedy = "It needs custom code, which is never run for you. Load it yourself, and give Scorer the object."
        elif "accelerate" in str(error):
            remedy = "device_map needs accelerate: run `pip install accelerate`."
        elif isinstance(error, ValueError) and "Unrecognized configuration class" in str(error):
            remedy = "It is the wrong kind of model: Scorer takes GPT-2, BERT and their like, and MaskScorer takes T5."
        else:
            remedy = (
                "Check its spelling (owner/name on huggingface.co, or a folder written by save_pretrained), your "
                "connection and your disk space. For a gated or private model, accept its terms and run "
                "`hf auth login`. If a download broke, delete the model from the Hugging Face cache and try again."
            )
        raise ModelError(f"Cannot load the model {name!r}. {remedy}\nThe loader said: {cause}") from error


@dataclass(frozen=True)
class Checkpoint:
    """What it takes to load the same model again, here or on a cluster's worker."""

    name: str
    version: str  # the hub's commit, or a checksum of a folder's weights and tokenizer
    weights: str  # the same without the tokenizer: cached scores are found by their token ids
    revision: str | None
    dtype: str
    device: Any = None
    device_map: Any = None

    @classmethod
    def find(
        cls,
        name: str | Path,
        revision: str | None = None,
        dtype: Any = None,
        device: Any = None,
        device_map: Any = None,
        needs: str = "config.json",
    ) -> "Checkpoint":
        """`needs` is a file that the model must have."""
        folder = Path(name).expanduser()
        settings = (dtype_name(dtype), device, device_map)
        with explained(str(name)):
            if folder.is_dir():
                return cls(str(folder.resolve()), *_checksums(folder, needs), None, *settings)
            try:
                commit = Path(huggingface_hub.hf_hub_download(str(name), needs, revision=revision or None)).parent.name
            except huggingface_hub.errors.RemoteEntryNotFoundError:
                if huggingface_hub.file_exists(str(name), "adapter_config.json", revision=revision or None):
                    raise _adapter(name) from None
                raise
            return cls(str(name), commit, commit, revision or None, *settings)

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    @property
    def label(self) -> str:
        """The name without a local path, for captions and provenance."""
        return Path(self.name).name if self.is_folder else self.name

    @property
    def provenance(self) -> dict[str, Any]:
        return {"model": self.label, "revision": self.version, "dtype": self.dtype, "device": self._device_name()}

    def part(self, loader: str, **options: Any) -> Any:
        """The configuration, the tokenizer or the model, by the name of its class in transformers."""
        folder = Path(self.name)
        if loader == "AutoTokenizer" and folder.is_dir() and not _has_vocabulary(folder):
            raise no_tokenizer(self.name)
        transformers = libraries()
        options |= {"revision": self.revision, "trust_remote_code": False}
        with _quiet(transformers.logging), explained(self.name):
            loaded = getattr(transformers, loader).from_pretrained(self.name, **options)
            if getattr(getattr(loaded, "backend_tokenizer", None), "fix_mistral_regex", None) is False:  # a known fault
                return transformers.AutoTokenizer.from_pretrained(self.name, fix_mistral_regex=True, **options)
        return self._with_own_rules(loaded) if loader == "AutoTokenizer" else loaded

    def _with_own_rules(self, tokenizer: Any) -> Any:
        """transformers rebuilds a tokenizer from its class, and may drop a step that the model was trained with."""
        if (file := self.file("tokenizer.json")) and getattr(tokenizer, "is_fast", False):
            own = tokenizers.Tokenizer.from_file(str(file))
            for step in ("normalizer", "pre_tokenizer", "model", "decoder"):
                setattr(tokenizer.backend_tokenizer, step, getattr(own, step))
        return tokenizer

    def file(self, name: str, fetch: bool = False) -> Path | None:
        """One of the checkpoint's files, if it is on this machine or, with `fetch`, on the hub."""
        if Path(self.name).is_dir():
            path = Path(self.name, name)
            return path if path.is_file() else None
        with explained(self.name), suppress(huggingface_hub.errors.EntryNotFoundError):
            return Path(
                huggingface_hub.hf_hub_download(self.name, name, revision=self.version, local_files_only=not fetch)
            )
        return None

    def _device_name(self) -> str:
        """Where the model runs. torch is imported only if this machine may have an accelerator."""
        if self.device_map:
            return f"device_map {self.device_map}"
        if self.device not in (None, "", "auto"):
            return str(self.device)
        if "torch" in sys.modules or sys.platform == "darwin" or any(map(shutil.which, ("nvidia-smi", "rocm-smi"))):
            return str(pick_device(None))
        return "cpu"


def _has_vocabulary(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in VOCABULARY_FILES)


def _adapter(name: object) -> ModelError:
    return ModelError(
        f"{name} is an adapter (LoRA), not a whole model. Merge it once: `pip install peft`, then "
        f"`peft.AutoPeftModelForCausalLM.from_pretrained({str(name)!r}).merge_and_unload().save_pretrained('merged')`. "
        "Save the base model's tokenizer there too, and give that folder."
    )


def _checksums(folder: Path, needs: str) -> tuple[str, str]:
    """Two checksums of a folder: one of the whole model, and one of its weights and configuration alone."""
    if (folder / "adapter_config.json").is_file() and not ((folder / needs).is_file() and find_spec("peft")):
        raise _adapter(folder)
    if not (folder / needs).is_file():
        raise ModelError(f"The folder {folder} has no {needs}. Give a folder that save_pretrained wrote.")
    whole, weights = hashlib.sha256(), hashlib.sha256()
    for path in sorted(folder.iterdir()):
        is_weights = path.suffix in (".safetensors", ".bin") or path.name == "config.json"
        if is_weights or (path.is_file() and any(map(path.match, VOCABULARY_FILES + _SETTINGS_FILES))):
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
            whole.update(digest)
            if is_weights:
                weights.update(digest)
    return f"sha256:{whole.hexdigest()}", f"sha256:{weights.hexdigest()}"


def pick_device(device: Any) -> Any:
    import torch

    if not device or device == "auto":
        if torch.cuda.is_available():
            device = "cuda"
        elif torch.backends.mps.is_available():
            device = "mps"
        else:
            device = "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"The device {device!r} is not available. Leave `device` out to use the best one.") from error


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hide transformers' warnings, and show its progress bars only for slow steps."""
    verbosity = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars:
        hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "delay": 5}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.set_tqdm_hook(hook)


def no_tokenizer(name: str) -> ModelError:
    return ModelError(
        f"{name} has no tokenizer files (tokenizer.json, vocab.json with merges.txt, vocab.txt or a SentencePiece "
        ".model). Save the tokenizer there with save_pretrained, or name one with tokenizer= (--tokenizer)."
    )
