"""From the user's contexts and continuations to a back end's jobs, and from their values to the token table."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from inasmuch._scoring.backend import PUBLIC, Backend, Text
from inasmuch._scoring.profile import Profile
from inasmuch.errors import InputError, some, warn
from inasmuch.prose import between

Texts = str | Iterable[str]
MAX_CHARACTERS = 1_000_000
_FAULTS: dict[str, Callable[[Any], object]] = {
    "is missing or is not text. Write '' for no text.": lambda value: not isinstance(value, str),
    "has half of a character (a lone surrogate). Remove it.": re.compile("[\ud800-\udfff]").search,
    f"has over {MAX_CHARACTERS:,} characters. Split it into items.": lambda text: len(text) > MAX_CHARACTERS,
}
_UNUSUAL: dict[str, Callable[[str], object]] = {
    "curly quotes": re.compile("[‘’“”]").search,
    "decomposed accents": lambda text: not unicodedata.is_normalized("NFC", text),
    "doubled spaces": re.compile("  ").search,
    "invisible or no-break characters": re.compile("[\u00a0\u00ad\u200b\ufeff]").search,
    "whitespace at the end, which no word pays for,": lambda text: text[-1:].isspace(),
}


@dataclass(frozen=True)
class Joined:
    name: str  # what messages call the item
    text: str
    join: int  # a token is scored if it ends after this
    origin: int  # where the continuation starts; one past `join` when a space lies between


@dataclass(frozen=True)
class Encoded:
    jobs: Sequence[Hashable]  # more than one only with windows or a limited context
    spans: np.ndarray  # (start, end) in the joined text of each of the continuation's tokens


class UnknownTokens:
    """The items with characters that the model's vocabulary lacks, which the tokenizer turns into one stand-in token.

    The stand-in's surprisal is not that of the text, so it is never scored. In a context, it is how the model reads.
    """

    def __init__(self, profile: Profile) -> None:
        self._token = profile.unknown
        self._scored: list[str] = []
        self._in_context: list[str] = []

    def note(self, name: str, scored: Sequence[int], context: Sequence[int]) -> None:
        if self._token in scored:
            self._scored.append(name)
        if self._token in context:
            self._in_context.append(name)

    def report(self) -> None:
        if self._scored:
            raise InputError(
                f"{some(dict.fromkeys(self._scored))}: the text to score has characters outside the model's "
                "vocabulary, so it has no surprisal. Respell it, remove the item, or use a model that knows them."
            )
        if self._in_context:
            warn(
                f"{some(dict.fromkeys(self._in_context))}: the context has characters outside the model's vocabulary, "
                "which it reads as its unknown token."
            )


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
        for fault, applies in _FAULTS.items():
            if faulty := [label for label, value in zip(labels, values, strict=True) if applies(value)]:
                raise InputError(f"{some(faulty)}: the {name} {fault}")
    return labels, filled


def labelled(table: pd.DataFrame, *given: object) -> pd.DataFrame:
    """Number the items as the first Series among the inputs does, so that results line up with the user's rows."""
    index = next((texts.index for texts in given if isinstance(texts, pd.Series)), None)
    if index is not None and not index.is_unique:
        raise InputError(
            "The texts' index has the same label twice, so scores could land on the wrong rows. Call "
            "reset_index(drop=True) on your table first, or give lists."
        )
    return table if index is None else table.assign(item=index.to_flat_index()[table["item"]])


def join(
    contexts: Texts | None,
    continuations: Texts,
    separator: str | None,
    names: Iterable[object] | None,
    prefix_space: bool = False,
) -> list[Joined]:
    """Join each context to its continuation."""
    labels, columns = aligned(names, context="" if contexts is None else contexts, continuation=continuations)
    if empty := [label for label, text in zip(labels, columns[1], strict=True) if not text.strip()]:
        raise InputError(f"{some(empty)}: the continuation is empty. Fill it in or remove the item.")
    joined = []
    for label, context, typed in zip(labels, *columns, strict=True):
        continuation = typed.rstrip(" \t\u00a0")  # nobody sees these, and no word would pay for them
        head = context + between(context, continuation, separator)
        if prefix_space and not (head + continuation)[0].isspace():
            head = " " + head
        # Some tokenizers give the joining space a token of its own. It is scored wherever the space was typed.
        joins_by_space = separator in (None, " ") or head == " "
        scored_from = len(head)
        if joins_by_space and head.endswith(" ") and not continuation[0].isspace():
            scored_from -= 1
        joined.append(Joined(label, head + continuation, join=scored_from, origin=len(head)))
    return joined


def hint_at_unusual(items: Sequence[Joined]) -> None:
    """Warn once of characters that are easy to overlook, and that the model reads as they are."""
    found = {kind: [item.name for item in items if test(item.text)] for kind, test in _UNUSUAL.items()}
    counts = [
        f"{kind} in {len(names)} of {len(items)} items ({some(dict.fromkeys(names), 3)})"
        for kind, names in found.items()
        if names
    ]
    if counts:
        warn(f"Scored as typed, though these can move a score by several nats: {'; '.join(counts)}.")


def encode(
    profile: Profile,
    backend: Backend,
    items: Sequence[Joined],
    then: list[int],
    windows: bool,
    end: bool = False,
    max_context: int | None = None,
) -> list[Encoded]:
    """Tokenize each text once, and make its jobs.

    The tokens `then` are added after each text and scored. With `end`, that token also gets a row in the token table.
    """
    any_length = windows or max_context is not None
    encoded, too_long = [], []
    unknown = UnknownTokens(profile)
    shared: dict[int, int] = {}  # one object per token id, or the ids of a large call outweigh its results
    for item, (ids, spans, words) in zip(items, profile.tokenize([item.text for item in items]), strict=True):
        first = int(np.searchsorted(spans[:, 1], item.join, side="right"))
        if first == len(ids):
            raise InputError(f"{item.name}: the tokenizer finds nothing in the continuation. Give it visible text.")
        profile.check(item.name, ids)
        unknown.note(item.name, scored=ids[first:], context=ids[:first])
        if end:
            spans = np.vstack([spans, [len(item.text), len(item.text)]])
        ids = [*map(shared.setdefault, ids, ids), *then]
        if profile.window and backend.room and len(ids) > backend.room and not any_length:
            too_long.append(f"{item.name} ({len(ids) + profile.window - backend.room:,} tokens)")
        else:
            jobs = backend.jobs(Text(ids, first, len(ids), words, max_context))
            encoded.append(Encoded(jobs, spans[first:].copy()))
    if too_long:
        raise InputError(
            f"{some(too_long)}: longer than the model's window of {profile.window:,} tokens. Shorten the text, or ask "
            "for overlapping windows (windows=True; --windows on the command line)."
        )
    unknown.report()
    return encoded


def gathered(encoded: Encoded, found: Mapping[Any, np.ndarray], record: np.dtype, more: int = 0) -> np.ndarray:
    """The values of each token of a text, and of `more` added ones. A token that nothing predicts has none."""
    values = np.full(len(encoded.spans) + more, np.nan, record)
    if encoded.jobs:
        scored = np.concatenate([found[job] for job in encoded.jobs])
        values[len(values) - len(scored) :] = scored
    return values


def token_table(
    items: Sequence[Joined], spans: Sequence[np.ndarray], values: Sequence[np.ndarray], record: np.dtype, scale: float
) -> pd.DataFrame:
    """`item`, `token`, `start`, `end` and a column for each public measure."""
    number = np.repeat(np.arange(len(items)), np.array([len(span) for span in spans], int))
    origin = np.array([item.origin for item in items], int)[number]
    offsets = (np.concatenate([np.empty((0, 2), int), *spans]) - origin[:, None]).clip(min=0)
    seen: dict[str, str] = {}  # one object for each distinct string saves memory
    pieces = (item.text[start:end] for item, span in zip(items, spans, strict=True) for start, end in span.tolist())
    token = pd.Series([seen.setdefault(piece, piece) for piece in pieces], dtype=str)
    table = pd.DataFrame({"item": number, "token": token, "start": offsets[:, 0], "end": offsets[:, 1]})
    for name in PUBLIC:
        if name in (record.names or ()):
            column = np.concatenate([np.empty(0), *(own[name] for own in values)])
            table[name] = column if name == "rank" else column * scale
    return table


def spans_join(items: Sequence[Joined], spans: Sequence[np.ndarray], numbers: pd.Series) -> pd.Series:
    """Which tokens start in the context. Only an item's first can. `numbers` gives the item of each token."""
    in_context = [item.text[span[0, 0] : item.origin] for item, span in zip(items, spans, strict=True)]
    crosses = np.array([text.strip() != "" for text in in_context], bool)
    return crosses[numbers] & ~numbers.duplicated()


def context_tokens(encoded: Encoded, found: Mapping[Any, np.ndarray], opening: int, more: int) -> np.ndarray:
    """How many of the text's tokens the model saw before each scored one.

    Each job starts with `opening` special tokens, and the text ends with `more` added ones. Neither kind counts.
    """
    jobs: Any = encoded.jobs
    by_job = [job.first - opening + np.arange(len(found[job])) for job in jobs]
    counts = np.concatenate([[0], *by_job])  # the 0 is for a first token that nothing predicts
    with_added = counts[-len(encoded.spans) - more :]
    return with_added[: len(encoded.spans)]
