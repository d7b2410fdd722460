"""From a scorer's arguments to the back end for that kind of model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache as remembered
from pathlib import Path
from typing import Any

from inasmuch._scoring.backend import Backend
from inasmuch._scoring.cache import Cache, Stored
from inasmuch._scoring.causal import Causal
from inasmuch._scoring.checkpoint import Checkpoint, dtype_name
from inasmuch._scoring.pll import PLL, Masked
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.served import Served
from inasmuch.environment import setting
from inasmuch.errors import InputError, ModelError


@dataclass(frozen=True)
class Model:
    name: str
    backend: Backend
    profile: Profile
    cache: Cache
    tokenizer: Callable[[], Any]
    notes: dict[str, Any]  # for the provenance: a tokenizer that is not the model's own, or stored scores


def open_model(
    model: Any, revision: str | None, bos: bool | str, pll: str | None, cache: bool | str | Path, **settings: Any
) -> Model:
    """`settings` are the scorer's `tokenizer`, `endpoint`, `stored` and hardware."""
    named, tokenizer = isinstance(model, str | Path), settings["tokenizer"]
    store = Stored(cache, model) if settings["stored"] else Cache(cache if named else False)
    revision = revision or store.revision
    source = _weights(model, revision, settings)
    name = source.label if source else str(model)
    home = _tokenizer_home(model, source, tokenizer, revision)
    load = remembered(lambda: home.part("AutoTokenizer") if home else tokenizer)

    def describe() -> Profile:
        described = source or (None if tokenizer else home)  # a served model may have nothing here but its tokenizer
        return Profile.of(name, described and (described.part("AutoConfig") if named else model.config), load())

    if named and home:
        profile = Profile.kept(store.folder, [source.version if source else bool(tokenizer), home.version], describe)
    else:  # an object can change
        profile = describe()
    notes = {"tokenizer": home.label if home else tokenizer.name_or_path} if tokenizer and named else {}
    scheduler, endpoint = settings["scheduler"], settings["endpoint"]
    if profile.kind != "causal":
        backend = _masked(name, source, profile, pll, is_plain=bos is True and not scheduler and not endpoint)
    elif pll:
        raise InputError(f"pll is for masked models, and {name} is causal. Leave it out.")
    else:
        backend = (
            Served(endpoint, name, revision, profile, bos, store)
            if endpoint
            else Causal(source, profile, bos, scheduler)
        )
    return Model(name, backend, profile, store, load, notes | store.notes)


def _weights(model: Any, revision: str | None, settings: dict[str, Any]) -> Any:
    """A checkpoint, a model object in its place, or None for a served model."""
    if isinstance(model, str | Path):
        hardware = settings["dtype"], settings["device"], settings["device_map"]
        return None if settings["endpoint"] else Checkpoint.find(model, revision, *hardware)
    from inasmuch._scoring.passes import Given

    if settings["scheduler"] or settings["endpoint"] or not (settings["tokenizer"] or model.name_or_path):
        raise InputError(
            "A model object needs tokenizer=..., and no scheduler or endpoint. Or save it and give its folder."
        )
    return Given(model, dtype_name(settings["dtype"]), settings["device"])


def _masked(name: str, source: Any, profile: Profile, pll: str | None, is_plain: bool) -> Backend:
    if profile.kind == "infilling":
        raise ModelError(f"{name} is not a causal model or a masked one. Use GPT-2 or BERT, or MaskScorer for T5.")
    if not is_plain:
        raise InputError(
            f"{name} is a masked model. It runs in this process with its own special tokens, so leave out `bos`, "
            "`scheduler` and `endpoint`."
        )
    return Masked(source, profile, setting("pll", pll) or PLL[0])


def _tokenizer_home(model: Any, source: Any, tokenizer: Any, revision: str | None) -> Checkpoint | None:
    """Where the tokenizer is loaded from; None if the user gave an object."""
    if tokenizer:
        return Checkpoint.find(tokenizer, needs="tokenizer_config.json") if isinstance(tokenizer, str | Path) else None
    if isinstance(source, Checkpoint):
        return source
    with suppress(ModelError):  # a served model's revision may be a label of the user's own
        return Checkpoint.find(model.name_or_path if source else model, revision)
    try:
        return Checkpoint.find(model.name_or_path if source else model)
    except ModelError as error:
        raise ModelError(
            f"The model's tokenizer was not found. Name it with tokenizer= (--tokenizer).\n{error}"
        ) from error
