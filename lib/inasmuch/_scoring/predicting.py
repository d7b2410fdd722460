"""What depends on where words end: the likeliest tokens or words after a context, and corrected word probabilities."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from inasmuch._scoring.backend import Ask, Backend, Text
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.texts import Joined
from inasmuch.errors import InputError

LONGEST_WORD = 12  # tokens
Predictions = list[tuple[str, float]]  # with their probabilities, likeliest first
At = Callable[[Sequence[Text], Ask], list[np.void]]  # the measures at the one scored position of each text
TOP = ("top_ids", "top_surprisal")
# U+FFFD is what a token that holds part of a character decodes to.
_LETTER = r"(?:[^\W_]|[\u0300-\u036f\ufffd])"
_WORD = re.compile(r"[^\W_][\w\u0300-\u036f]*(?:['’]\w+)*")


def gap(profile: Profile, name: str, context: str, prefix_space: bool) -> Text:
    """The position to predict: after the context or, for a masked model, at its `___`."""
    before, *after = re.split("_{3,}", context) if profile.kind == "masked" else [context]
    if profile.kind == "masked" and len(after) != 1:
        raise InputError(f"{name}: a masked model predicts a gap. Mark one with ___, as in 'She locked the ___.'")
    before = before.rstrip(" ")  # the space belongs to the token that is predicted
    before = " " + before if prefix_space and before[:1].strip() else before
    left, *right = (ids for ids, _, _ in profile.tokenize([before, *after]))
    if after and after[0][:1].strip() and profile.adds_space:
        right = [profile.attached(after[0])[0]]
    return Text([*left, 0, *(right[0] if right else [])], len(left), len(left) + 1)


def tokens(profile: Profile, at: At, gaps: Sequence[Text], k: int, ask: Ask) -> list[Predictions]:
    return [
        [(profile.pieces[token], p) for token, p in _listed(values)]
        for values in at(gaps, replace(ask, measures=TOP, k=min(k, profile.size)))
    ]


def words(profile: Profile, at: At, gaps: Sequence[Text], k: int, ask: Ask, spaced: bool) -> list[Predictions]:
    """A best-first search, which ends when no unfinished word could pass the kth finished one.

    A word's probability is that of its tokens, times that of a next token that does not carry it on. With `spaced`, a
    word starts with a space; at the start of a text or a line it need not.
    """

    def others(pattern: str) -> np.ndarray:
        return np.flatnonzero([not re.match(pattern, piece) for piece in profile.pieces])

    width = min(max(64, 4 * k), profile.size)
    opening = replace(ask, measures=("boundary", *TOP), boundary_ids=others(f" {'' if spaced else '?'}{_LETTER}"))
    onward = replace(opening, boundary_ids=others(f"['’]?{_LETTER}"))
    results: dict[int, Predictions] = {}
    while unsure := [n for n in range(len(gaps)) if n not in results]:
        found = _search(profile, at, [gaps[n] for n in unsure], k, replace(opening, k=width), replace(onward, k=width))
        results |= {n: best for n, (best, sure) in zip(unsure, found, strict=True) if sure or width == profile.size}
        width = min(4 * width, profile.size)
    return [results[n] for n in range(len(gaps))]


def _search(
    profile: Profile, at: At, gaps: list[Text], k: int, opening: Ask, onward: Ask
) -> list[tuple[Predictions, bool]]:
    """Each gap's words, and whether every token beyond the `opening.k` that were tried is too unlikely to matter."""
    unfinished = [[(p, [token]) for token, p in _listed(values)] for values in at(gaps, opening)]
    untried = [own[-1][0] if len(own) == opening.k else 0.0 for own in unfinished]
    finished: list[dict[str, float]] = [{} for _ in gaps]

    def floor(n: int) -> float:
        return sorted(finished[n].values())[-k] if len(finished[n]) >= k else 0.0

    while True:
        turn = []
        for n, own in enumerate(unfinished):
            least = floor(n)
            live = sorted((word for word in own if word[0] > least and len(word[1]) <= LONGEST_WORD), reverse=True)
            turn += [(n, p, ids) for p, ids in live[: 2 * k]]
            unfinished[n] = live[2 * k :]
        if not turn:
            break
        longer = [[*gaps[n].ids[:-1], *ids, 0] for n, _, ids in turn]
        following = at([Text(ids, len(ids) - 1, len(ids)) for ids in longer], onward)
        for (n, p, ids), values in zip(turn, following, strict=True):
            if _WORD.fullmatch(word := profile.tokenizer.decode(ids).strip()):
                finished[n][word] = max(finished[n].get(word, 0.0), p * float(np.exp(-values["boundary"])))
            unfinished[n] += [(p * step, [*ids, token]) for token, step in _listed(values)]
            untried[n] = max(untried[n], p * float(np.exp(-values["top_surprisal"][-1])))
    return [
        (sorted(own.items(), key=lambda pair: -pair[1])[:k], untried[n] <= floor(n)) for n, own in enumerate(finished)
    ]


def _listed(values: np.void) -> list[tuple[int, float]]:
    pairs = zip(values["top_ids"].tolist(), np.exp(-values["top_surprisal"].astype(float)).tolist(), strict=True)
    return [(int(token), p) for token, p in pairs if p > 0]


def opening_correction(profile: Profile, backend: Backend, at: At, ask: Ask) -> float:
    """The correction to a word that opens a text: it is conditioned on a token with no space, or the end of text."""
    text = Text([profile.end or 0], 0, 1)
    if not backend.jobs(text):  # with no start token, that word has no score
        return math.nan
    values = at([text], ask)[0]
    end, boundary = float(values["surprisal"]), float(values["boundary"])
    return -boundary if profile.adds_space else math.log(1 - math.exp(-boundary) + math.exp(-end))


def corrected(item: Joined, spans: np.ndarray, values: np.ndarray, first_word: float) -> np.ndarray:
    """Move the cost of each space to the token before it. `values` has one record more, for the end of the text."""
    spaced = np.array([item.text[start].isspace() for start in spans[:, 0].tolist()] + [True])
    cost, tokens = np.where(spaced, values["boundary"], 0), values[:-1].copy()
    tokens["surprisal"] += cost[1:] - cost[:-1]
    if spans[0, 0] == 0 and not spaced[0]:
        tokens["surprisal"][0] += first_word
    return tokens
