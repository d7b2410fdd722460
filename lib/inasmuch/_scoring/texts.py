"""From the user's contexts and continuations to token sequences with character offsets."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inasmuch._scoring.tree import Request
from inasmuch.errors import InputError, ModelError, some, warn

Texts = str | Iterable[str]
MAX_CHARACTERS = 1_000_000
_UNUSUAL: dict[str, Callable[[str], object]] = {
    "curly quotes": re.compile("[‘’“”]").search,
    "decomposed accents": lambda text: not unicodedata.is_normalized("NFC", text),
    "doubled spaces": re.compile("  ").search,
    "invisible or no-break characters": re.compile("[\u00a0\u00ad\u200b\ufeff]").search,
}


@dataclass(frozen=True)
class Joined:
    name: str  # what messages call the item
    text: str
    join: int  # a token is scored if it ends after this
    origin: int  # where the continuation starts; one past `join` when a space lies between


@dataclass(frozen=True)
class Encoded:
    requests: list[Request]  # more than one only with windows
    spans: np.ndarray  # (start, end) in the joined text of each of the continuation's tokens
    unscored: int  # 1 when there is neither BOS nor context to predict the first token, otherwise 0


def aligned(names: Iterable[object] | None, **columns: Texts | None) -> tuple[list[str], list[list[str]]]:
    """Check parallel lists of text, repeating a single string for every item."""
    lists = {name: list(v) for name, v in columns.items() if isinstance(v, Iterable) and not isinstance(v, str)}
    if names is not None:
        lists["names"] = [str(name) for name in names]
    if len({len(values) for values in lists.values()}) > 1:
        counts = " and ".join(f"{len(values)} in `{name}`" for name, values in lists.items())
        raise InputError(f"There are {counts}. Give one per item, or a single string for all.")
    count = len(next(iter(lists.values()))) if lists else 1
    labels = lists.get("names") or [f"item {number}" for number in range(count)]
    filled: list[list[Any]] = [lists.get(name, [value] * count) for name, value in columns.items()]
    for name, values in zip(columns, filled, strict=True):
        if missing := [label for label, value in zip(labels, values, strict=True) if not isinstance(value, str)]:
            raise InputError(f"{some(missing)}: the {name} is missing or is not text. Write '' for no text.")
        if long := [label for label, value in zip(labels, values, strict=True) if len(value) > MAX_CHARACTERS]:
            raise InputError(f"{some(long)}: the {name} has over {MAX_CHARACTERS:,} characters. Split it into items.")
    return labels, filled


def join(contexts: Texts | None, continuations: Texts, separator: str, names: Iterable[object] | None) -> list[Joined]:
    labels, columns = aligned(names, context="" if contexts is None else contexts, continuation=continuations)
    if empty := [label for label, text in zip(labels, columns[1], strict=True) if not text.strip()]:
        raise InputError(f"{some(empty)}: the continuation is empty. Fill it in or remove the item.")
    joined = []
    for label, context, continuation in zip(labels, *columns, strict=True):
        spaced = context[-1:].isspace() or continuation[0].isspace()
        head = context if not context or (spaced and separator.isspace()) else context + separator
        # Some tokenizers give the joining space a token of its own. It is scored wherever the space was typed.
        space = separator == " " and head.endswith(" ") and not continuation[0].isspace()
        joined.append(Joined(label, head + continuation, len(head) - space, len(head)))
    _warn_of_unusual(joined)
    return joined


def _warn_of_unusual(items: Sequence[Joined]) -> None:
    found = {kind: [item.name for item in items if test(item.text)] for kind, test in _UNUSUAL.items()}
    counts = [
        f"{kind} in {len(names)} of {len(items)} items ({some(dict.fromkeys(names), 3)})"
        for kind, names in found.items()
        if names
    ]
    if counts:
        warn(f"Scored as typed, though these can move a score by several nats: {'; '.join(counts)}.")


def tokenize(tokenizer: Any, texts: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Ids and spans, with no special tokens added or recognised. A span includes the space before the token."""
    if not tokenizer.is_fast:
        raise ModelError("This model's tokenizer gives no character offsets. Use a checkpoint with a tokenizer.json.")
    for start in range(0, len(texts), 1024):
        batch = list(texts[start : start + 1024])
        encoded = tokenizer(
            batch,
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            return_attention_mask=False,
            verbose=False,
        )
        for text, ids, offsets in zip(batch, encoded["input_ids"], encoded["offset_mapping"], strict=True):
            spans = np.array(offsets, np.int32).reshape(-1, 2)
            previous_end = np.concatenate([[0], spans[:-1, 1]])[: len(spans)]
            for index in np.flatnonzero(spans[:, 0] > previous_end):
                if text[previous_end[index] : spans[index, 0]].isspace():
                    spans[index, 0] = previous_end[index]
            yield ids, spans


def encode(
    tokenizer: Any, items: Sequence[Joined], start: list[int], end: list[int], limit: int | None, windows: bool
) -> list[Encoded]:
    """`start` opens every request (the BOS, if any), and `end` is scored after each text."""
    encoded, too_long, unknown = [], [], []
    unknown_id = tokenizer.unk_token_id if tokenizer.unk_token_id != tokenizer.eos_token_id else None
    room = limit - len(start) if limit else MAX_CHARACTERS * 8
    shared: dict[int, int] = {}  # one object per token id, or the ids of a large call outweigh its results
    for item, (ids, spans) in zip(items, tokenize(tokenizer, [item.text for item in items]), strict=True):
        first = int(np.searchsorted(spans[:, 1], item.join, side="right"))
        if first == len(ids):
            raise InputError(f"{item.name}: the tokenizer finds nothing in the continuation. Give it visible text.")
        if unknown_id is not None and unknown_id in ids:
            unknown.append(item.name)
        ids = [*map(shared.setdefault, ids, ids), *end]
        if len(ids) > room and not windows:
            too_long.append(f"{item.name} ({len(ids) + len(start):,} tokens)")
            continue
        unscored = int(first == 0 and not start)
        requests = [
            Request((*start, *ids[low:high]), len(start) + scored - low)
            for low, scored, high in _windows(first + unscored, len(ids), room)
        ]
        encoded.append(Encoded(requests, spans[first:].copy(), unscored))
    if too_long:
        raise InputError(
            f"{some(too_long)}: longer than the model's window of {limit:,} tokens. Shorten the text, or ask for "
            "overlapping windows (windows=True; --windows on the command line)."
        )
    if unknown:
        warn(f"{some(unknown)}: characters outside the model's vocabulary are scored as its unknown token.")
    return encoded


def _windows(first: int, length: int, room: int) -> Iterator[tuple[int, int, int]]:
    """(start, first scored, end) of each window. They advance by half their size from the start of the text.

    A token's context is then the same wherever the user's context ends, and at least half a window where possible.
    """
    low = 0
    while first < length:
        high = min(low + room, length)
        if high > first:
            yield low, first, high
            first = high
        low += max(1, room // 2)
