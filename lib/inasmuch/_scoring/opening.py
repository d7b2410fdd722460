"""From a scorer's arguments to the back end for that kind of model. Every setting is used or refused here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache as remembered
from pathlib import Path
from typing import Any

from inasmuch._scoring import matching
from inasmuch._scoring.backend import Backend
from inasmuch._scoring.cache import Cache, Stored
from inasmuch._scoring.causal import Causal
from inasmuch._scoring.checkpoint import Checkpoint, dtype_name, pick_device
from inasmuch._scoring.pll import PLL, Masked
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.served import Served
from inasmuch._scoring.settings import Settings
from inasmuch.errors import InputError, ModelError

_SPREADS = ("auto", "balanced", "balanced_low_0", "sequential")  # the device maps that are not a device's name


@dataclass(frozen=True)
class Model:
    name: str
    backend: Backend
    profile: Profile
    cache: Cache
    tokenizer: Callable[[], Any]  # loads transformers' own object
    own_tokenizer: bool  # it is the one that comes with the model's files, or the same as that one
    notes: dict[str, Any]  # for the provenance: a tokenizer that the user named, or stored scores


def open_model(model: Any, bos: bool | str, cache: bool | str | Path, stored: bool, settings: Settings) -> Model:
    if not isinstance(bos, bool | str):
        raise InputError(f"bos is {bos!r}. Use True, False or a token.")
    store = open_cache(model, cache, stored, settings)
    if not isinstance(model, str | Path):
        opened = _open_object(model, bos, store, settings)
    elif settings.endpoint:
        opened = _open_served(str(model), settings.endpoint, bos, store, settings)
    else:
        opened = _open_checkpoint(find_checkpoint(model, store, settings), bos, store, settings)
    if opened.profile.kind == "causal":
        settings.refuse("pll", because=f"it is for masked models, and {opened.name} is causal")
    if settings.prefix_space and opened.profile.ignores_spaces:
        settings.refuse("prefix_space", because=f"the tokenizer of {opened.name} drops spaces")
    return opened


def open_cache(model: Any, cache: bool | str | Path, stored: bool, settings: Settings) -> Cache:
    if not stored:
        return Cache(cache if isinstance(model, str | Path) else False)  # an object can change
    reason = "with `stored`, the scores were computed before, in float32 on a CPU"
    settings.refuse("endpoint", because=reason)
    settings.refuse_arguments("device_map", "scheduler", because=reason)
    if str(settings.device) != "cpu":
        settings.refuse_arguments("device", because=reason)
    if dtype_name(settings.dtype) != "float32":
        settings.refuse("dtype", because=reason)
    return Stored(cache, model)


def find_checkpoint(name: str | Path, store: Cache, settings: Settings) -> Checkpoint:
    revision = settings.revision or store.revision
    found = Checkpoint.find(name, revision, settings.dtype, settings.device, settings.device_map)
    if found.is_folder and settings.revision != found.version:
        settings.refuse("revision", because=f"{found.label} is a folder, which holds one version of a model")
    if store.revision not in (None, found.version):
        settings.refuse("revision", because=f"the stored scores are those of {store.revision}")
    if not settings.scheduler and not isinstance(store, Stored):
        place = settings.device or settings.device_map
        if place and not isinstance(place, dict) and str(place) not in ("cpu", *_SPREADS):
            pick_device(place)  # refuses a missing device now, since cached scores would never try it
    return found


def _open_checkpoint(checkpoint: Checkpoint, bos: bool | str, store: Cache, settings: Settings) -> Model:
    name = checkpoint.label
    tokenizer = _Tokenizer(settings.tokenizer or checkpoint)
    profile = tokenizer.profile(name, checkpoint, store)
    notes, own_tokenizer = {}, True
    if settings.tokenizer:
        notes = {"tokenizer": tokenizer.label}
        own_tokenizer = _compare_with_own(name, checkpoint, profile, store)
    backend = _local_backend(checkpoint, profile, bos, settings)
    return Model(name, backend, profile, store, tokenizer.load, own_tokenizer, notes | store.notes)


def _open_served(name: str, url: str, bos: bool | str, store: Cache, settings: Settings) -> Model:
    reason = f"{name} is served, and the server decides that"
    settings.refuse("revision", "dtype", "scheduler", because=reason)
    settings.refuse_arguments("device", "device_map", because=reason)
    notes, own_tokenizer = {}, False
    if settings.tokenizer:
        tokenizer = _Tokenizer(settings.tokenizer)
        profile = tokenizer.profile(name, None, store)
        notes = {"tokenizer": tokenizer.label}
        if "/" in name:  # any other name is the server's own, and may be that of an unrelated model on the hub
            with suppress(ModelError):
                own_tokenizer = _compare_with_own(name, Checkpoint.find(name), profile, store)
    else:
        checkpoint = _tokenizers_checkpoint(name)
        tokenizer = _Tokenizer(checkpoint)
        profile = tokenizer.profile(name, checkpoint, store)
        own_tokenizer = "/" in name
    if profile.kind != "causal":
        settings.refuse("endpoint", because=f"a server can score only causal models, and {name} is not one")
    backend = Served(url, name, profile, bos, store)
    return Model(name, backend, profile, store, tokenizer.load, own_tokenizer, notes)


def _open_object(model: Any, bos: bool | str, store: Cache, settings: Settings) -> Model:
    """An object's name says little of its tokenizer: a model that is trained anew keeps that of its configuration."""
    from inasmuch._scoring.passes import Given

    reason = "the model is an object that is already loaded, and not a name or a folder"
    settings.refuse("revision", "scheduler", "endpoint", because=reason)
    settings.refuse_arguments("device_map", because=reason)
    if not settings.tokenizer and not model.name_or_path:
        raise InputError("A model object needs tokenizer=.... Or save both, and give their folder.")
    source = Given(model, settings)
    tokenizer = _Tokenizer(settings.tokenizer or _tokenizers_checkpoint(model.name_or_path))
    profile = Profile.of(source.label, model.config, tokenizer.load())
    backend = _local_backend(source, profile, bos, settings)
    return Model(source.label, backend, profile, store, tokenizer.load, own_tokenizer=False, notes={})


def _local_backend(source: Any, profile: Profile, bos: bool | str, settings: Settings) -> Backend:
    name = source.label
    if profile.kind == "causal":
        return Causal(source, profile, bos, settings.scheduler)
    if profile.kind == "infilling":
        raise ModelError(f"{name} is not a causal model or a masked one. Use GPT-2 or BERT, or MaskScorer for T5.")
    if bos is not True:
        raise InputError(f"{name} is a masked model, which has its own special tokens, so leave out `bos`.")
    settings.refuse("scheduler", because=f"{name} is a masked model, and only causal ones run on a cluster")
    return Masked(source, profile, settings.pll or PLL[0])


class _Tokenizer:
    """A tokenizer from a checkpoint, a name or a folder, or the user's own object. Files are read only if needed."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, str | Path):
            given = Checkpoint.find(given, needs="tokenizer_config.json")
        self._home = given if isinstance(given, Checkpoint) else None
        self.label = given.label if self._home else given.name_or_path
        self.load = remembered(lambda: given.part("AutoTokenizer") if isinstance(given, Checkpoint) else given)

    def profile(self, name: str, model: Checkpoint | None, store: Cache) -> Profile:
        """`model` is None for a served model of which only the tokenizer is at hand."""

        def describe() -> Profile:
            config = model.part("AutoConfig") if model else None
            return Profile.of(name, config, self.load())

        if self._home is None:  # an object can change
            return describe()
        identity = [model.version if model else True, self._home.version]
        return Profile.kept(store.folder, identity, describe)


def _compare_with_own(name: str, checkpoint: Checkpoint, given: Profile, store: Cache) -> bool:
    """Refuse a tokenizer that differs from the checkpoint's. False if that has none to compare it with."""
    try:
        own = _Tokenizer(checkpoint).profile(name, checkpoint, store)
    except ModelError:
        return False
    matching.compare(name, own, given)
    return True


def _tokenizers_checkpoint(name: str) -> Checkpoint:
    try:
        return Checkpoint.find(name)
    except ModelError as error:
        raise ModelError(
            f"The model's tokenizer was not found. Name it with tokenizer= (--tokenizer).\n{error}"
        ) from error
