"""Surprisal of a continuation given its context, under a causal language model.

The surprisal of a token is minus the natural log of its probability over the whole vocabulary. Context and
continuation are joined and tokenized once, after exactly one BOS; docs/scoring.md gives the whole definition.
"""

import copy
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from inasmuch import parsing
from inasmuch._paths import listed
from inasmuch._scoring import cluster, loading, texts, words
from inasmuch._scoring.cache import Cache
from inasmuch._scoring.engine import Engine, Scores
from inasmuch._scoring.stored import resolve
from inasmuch._scoring.texts import Texts
from inasmuch._scoring.tree import Request
from inasmuch.errors import InputError, ModelError

UNITS = {"nats": 1.0, "bits": 1 / math.log(2)}


class Scorer:
    """A causal language model, its tokenizer and a cache of its scores.

    `model` is a Hugging Face name, a folder, or a model object with its `tokenizer`. Weights load when the first text
    is missing from the cache. `cache` is True (the user's cache folder), a folder, or False; a model object is never
    cached, since it can change. `dtype` is float32 whatever the checkpoint's type, unless you ask for less. With
    `bos=False` a text's first token has no score. `scheduler` is the address of a Dask scheduler.

    `device`, `dtype`, `device_map` and `scheduler` default to the variables INASMUCH_DEVICE and so on, which is how
    they reach a notebook.
    """

    def __init__(
        self,
        model: Any = "openai-community/gpt2",
        *,
        revision: str | None = None,
        device: Any = None,
        dtype: Any = None,
        bos: bool = True,
        cache: bool | str | Path = True,
        device_map: Any = None,
        tokenizer: Any = None,
        scheduler: str | None = None,
        progress: bool = True,
    ) -> None:
        self._device = device or os.environ.get("INASMUCH_DEVICE")
        self._device_map = device_map or os.environ.get("INASMUCH_DEVICE_MAP")
        self._scheduler = scheduler or os.environ.get("INASMUCH_SCHEDULER")
        self._dtype = loading.dtype_name(dtype or os.environ.get("INASMUCH_DTYPE"))
        self._progress = progress
        if not isinstance(bos, bool):
            raise InputError(f"bos is {bos!r}. Use True or False.")
        self._object, self._checkpoint = None, None
        if isinstance(model, str | Path):
            self._checkpoint = loading.Checkpoint.find(model, revision, self._dtype)
            self.name, config = self._checkpoint.label, self._checkpoint.part("AutoConfig")
            self.tokenizer = tokenizer or self._checkpoint.part("AutoTokenizer")
        else:
            self._object, self.name, config = model, model.name_or_path or type(model).__name__, model.config
            if self._scheduler or (tokenizer is None and not model.name_or_path):
                raise InputError(
                    "A model object needs tokenizer=..., and no scheduler. Or save it and give its folder."
                )
            self.tokenizer = tokenizer or loading.Checkpoint.find(model.name_or_path, revision, None).part(
                "AutoTokenizer"
            )
        if config.is_encoder_decoder:
            raise ModelError(f"{self.name} is not a causal model. Use one such as GPT-2, or MaskScorer for T5.")
        self._cache = Cache(cache if self._checkpoint else False)
        self._limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        known = [token for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id) if token is not None]
        if bos and not known:
            raise ModelError(f"{self.name} has neither a BOS nor an EOS token. Use a causal model, or bos=False.")
        self._start = known[:1] if bos else []

    @property
    def provenance(self) -> dict[str, Any]:
        """What determines the scores: model, revision, dtype and BOS token."""
        return {
            "model": self.name,
            "revision": self._checkpoint.version if self._checkpoint else None,
            "dtype": self._dtype,
            "bos": self.tokenizer.convert_ids_to_tokens(self._start[0]) if self._start else None,
        }

    def tokens(
        self,
        contexts: Texts | None,
        continuations: Texts,
        *,
        separator: str = " ",
        windows: bool = False,
        unit: str = "nats",
        names: Iterable[object] | None = None,
    ) -> pd.DataFrame:
        """The token table: a row for each token of each continuation.

        Columns: `item` (position in the input), `token` (the text that it covers), `start` and `end` (offsets into the
        continuation), `surprisal` and `spans_join` (the token starts in the context). With `windows=True`, texts past
        the model's window are scored in overlapping ones, and `windows` counts them for the item.

        A single string on either side is used for every item. `names` are what messages call the items.
        """
        scale = _scale(unit)
        items = texts.join(contexts, continuations, separator, names)
        encoded, values = self._score(items, windows, boundaries=False)
        table = _table(items, "token", [item.spans for item in encoded], [v[:, 0] for v in values], scale)
        spans_join = np.zeros(len(table), bool)
        position = 0
        for item, code in zip(items, encoded, strict=True):
            spans_join[position] = bool(item.text[code.spans[0, 0] : item.origin].strip())
            position += len(code.spans)
        return _with_windows(table.assign(spans_join=spans_join), encoded, windows)

    def words(
        self,
        contexts: Texts | None,
        continuations: Texts,
        *,
        separator: str = " ",
        windows: bool = False,
        unit: str = "nats",
        names: Iterable[object] | None = None,
        segmentation: Iterable[Sequence[str] | str] | None = None,
        parser: str = parsing.ENGLISH,
        tags: bool = False,
        corrected: bool = False,
    ) -> pd.DataFrame:
        """A row for each word of each continuation: `item`, `word`, `start`, `end`, `surprisal`, `shares_token`.

        Words are those of the spaCy pipeline or language code `parser`, or your `segmentation`: per item, a list of
        words or a string with spaces between them. A token that covers several words counts towards the first; all of
        them have `shares_token`, and one with no token of its own has no value. `tags` adds `lemma`, `pos`, `tag` and
        `dep`. `corrected` charges a word for the space after it and not the space before (Pimentel and Meister 2024).
        """
        scale = _scale(unit)
        items = texts.join(contexts, continuations, separator, names)
        if segmentation is None:
            cuts: list[Any] = list(parsing.words([item.text[item.origin :] for item in items], parser))
        elif len(cuts := list(segmentation)) != len(items):
            raise InputError(f"There are {len(cuts)} segmentations for {len(items)} items. Give one per item.")
        spans = [words.locate(item, cut) for item, cut in zip(items, cuts, strict=True)]
        labels = parsing.tag_spans([item.text for item in items], spans, parser) if tags else None
        encoded, values = self._score(items, windows, boundaries=corrected)
        sums = [words.sum_tokens(*row) for row in zip(items, spans, (e.spans for e in encoded), values, strict=True)]
        if corrected and self._start:
            self._correct_first_words(items, encoded, [total for total, _ in sums])
        table = _table(items, "word", spans, [total for total, _ in sums], scale)
        table["shares_token"] = np.concatenate([np.empty(0, bool), *(shared for _, shared in sums)])
        return _with_windows(table if labels is None else table.join(labels), encoded, windows)

    def replies(self, prompts: Sequence[str], replies: Sequence[str]) -> np.ndarray:
        """The surprisal of each reply (columns) as the opening of a chat model's answer to each prompt (rows)."""
        if not self.tokenizer.chat_template:
            raise ModelError(f"{self.name} has no chat template. Use an instruction-tuned model.")
        endings = [ids for ids, _ in texts.tokenize(self.tokenizer, replies)]
        requests = []
        for prompt in prompts:
            message = [{"role": "user", "content": prompt}]
            ids = self.tokenizer.apply_chat_template(message, add_generation_prompt=True, return_dict=False)
            if any(token in prompt for token in self.tokenizer.all_special_tokens) or len(ids) >= (
                self._limit or math.inf
            ):
                raise InputError(f"The prompt ending {prompt[-60:]!r} is too long or spells a special token. Edit it.")
            requests += [Request((*ids, *ending), len(ids)) for ending in endings]
        found = self._resolve(requests, boundaries=False)
        return np.array([found[request].sum() for request in requests], float).reshape(len(prompts), len(replies))

    def _correct_first_words(self, items: list[texts.Joined], encoded: list[texts.Encoded], totals: list[Any]) -> None:
        """A word that opens a text has no space before it, so it is conditioned on a token without one (or EOS)."""
        request = Request((*self._start, self.tokenizer.eos_token_id), 1)
        end, boundary = self._resolve([request], boundaries=True)[request]
        for item, code, total in zip(items, encoded, totals, strict=True):
            if code.spans[0, 0] == 0 and not item.text[0].isspace():
                marked = code.requests[0].ids[1] in self._boundary_ids  # SentencePiece adds a space of its own
                total[0] += -boundary if marked else math.log(1 - math.exp(-boundary) + math.exp(-end))

    def _score(
        self, items: list[texts.Joined], windows: bool, boundaries: bool
    ) -> tuple[list[texts.Encoded], list[np.ndarray]]:
        end = [int(self._boundary_ids[-1])] if boundaries else []  # any token: only the boundary before it is used
        encoded = texts.encode(self.tokenizer, items, self._start, end, self._limit, windows)
        found = self._resolve((request for item in encoded for request in item.requests), boundaries)
        width = 1 + boundaries
        missing = [np.empty(0, np.float32), np.full(width, np.nan, np.float32)]
        return encoded, [
            np.concatenate([missing[item.unscored], *(found[r] for r in item.requests)]).reshape(-1, width)
            for item in encoded
        ]

    def _resolve(self, requests: Iterable[Request], boundaries: bool) -> dict[Request, np.ndarray]:
        subset = self._boundary_ids if boundaries else None

        def compute(missing: list[Request]) -> Iterator[Scores]:
            if self._scheduler and self._checkpoint:
                return cluster.score(
                    self._scheduler, (self._checkpoint, self._device, self._device_map), missing, subset
                )
            return self._engine.score(missing, subset)

        # Token ids stand for the exact text, the tokenizer, the join and the BOS choice together.
        settings = ["causal", self.name, self.provenance["revision"], self._dtype, boundaries]
        return resolve(self._cache, settings, requests, compute, self.name if self._progress else None)

    @cached_property
    def _boundary_ids(self) -> np.ndarray:
        return words.boundary_ids(self.tokenizer)

    @cached_property
    def _engine(self) -> Engine:
        if self._checkpoint:
            return Engine(self._checkpoint.model("AutoModelForCausalLM", self._device, self._device_map), self.name)
        model: Any = self._object
        dtype, device = getattr(torch, self._dtype), loading.pick_device(self._device or model.device)
        if model.dtype != dtype or model.device != device:  # the user's object stays as it is
            model = copy.deepcopy(model).to(device, dtype)
        return Engine(model, self.name)


def scorers(models: str, **options: Any) -> Iterator[tuple[str, Scorer]]:
    """A distinct name and a Scorer for each of the models in a string, separated by spaces.

    All are checked before the first is used, and each can be freed once the next is taken.
    """
    waiting = [Scorer(name, **options) for name in listed(models)]
    if not waiting:
        raise InputError("No model is named. Give one, such as openai-community/gpt2.")
    names = [scorer.name for scorer in waiting]
    for name in names if len(set(names)) == len(names) else listed(models):
        yield name, waiting.pop(0)


def _scale(unit: str) -> float:
    if unit not in UNITS:
        raise InputError(f"unit is {unit!r}. Use 'nats' or 'bits'.")
    return UNITS[unit]


def _table(
    items: list[texts.Joined], name: str, spans: list[np.ndarray], values: list[np.ndarray], scale: float
) -> pd.DataFrame:
    number = np.repeat(np.arange(len(items)), np.array([len(span) for span in spans], int))
    origin = np.array([item.origin for item in items], int)[number]
    offsets = (np.concatenate([np.empty((0, 2), int), *spans]) - origin[:, None]).clip(min=0)
    seen: dict[str, str] = {}
    pieces = (item.text[start:end] for item, span in zip(items, spans, strict=True) for start, end in span.tolist())
    return pd.DataFrame(
        {
            "item": number,
            name: pd.Series([seen.setdefault(piece, piece) for piece in pieces], dtype=str),
            "start": offsets[:, 0],
            "end": offsets[:, 1],
            "surprisal": np.concatenate([np.empty(0), *values]) * scale,
        }
    )


def _with_windows(table: pd.DataFrame, encoded: list[texts.Encoded], asked: bool) -> pd.DataFrame:
    counts = np.array([len(item.requests) for item in encoded], int)
    return table.assign(windows=counts[table["item"]]) if asked else table
