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
_ANY_TOKEN = 0  # holds the place of the token that is predicted
TOP = ("top_ids", "top_surprisal")
# U+FFFD is what a token that holds part of a character decodes to.
_LETTER = r"(?:[^\W_]|[\u0300-\u036f\ufffd])"
_WORD = re.compile(r"[^\W_][\w\u0300-\u036f]*(?:['’]\w+)*")


def gap(profile: Profile, name: str, context: str, prefix_space: bool) -> Text:
    """The position to predict: after the context or, for a masked model, at its `___`."""
    before, after = context, ""
    if profile.kind == "masked":
        sides = re.split("_{3,}", context)
        if len(sides) != 2:
            raise InputError(f"{name}: a masked model predicts a gap. Mark one with ___, as in 'She locked the ___.'")
        before, after = sides
    before = before.rstrip(" ")  # the space belongs to the token that is predicted
    if prefix_space and before[:1].strip():
        before = " " + before
    left, right = (ids for ids, _, _ in profile.tokenize([before, after]))
    if after[:1].strip() and profile.adds_space:
        right = profile.attached(after)[0]
    return Text([*left, _ANY_TOKEN, *right], len(left), len(left) + 1)


def tokens(profile: Profile, at: At, gaps: Sequence[Text], k: int, ask: Ask) -> list[Predictions]:
    """The `k` likeliest tokens in each gap."""
    top = replace(ask, measures=TOP, k=min(k, profile.size))
    return [[(profile.pieces[token], p) for token, p in _listed(values)] for values in at(gaps, top)]


def words(profile: Profile, at: At, gaps: Sequence[Text], k: int, ask: Ask, spaced: bool) -> list[Predictions]:
    """The `k` likeliest words in each gap, by a best-first search. It ends when no unfinished word could be among them.

    A word's probability is that of its tokens, times that of a next token that does not carry it on. With `spaced`, a
    word starts with a space; at the start of a text or a line it need not.
    """

    def not_matching(pattern: str) -> np.ndarray:
        return np.flatnonzero([not re.match(pattern, piece) for piece in profile.pieces])

    first_piece = f" {_LETTER}" if spaced else f" ?{_LETTER}"
    later_piece = f"['’]?{_LETTER}"
    opening = replace(ask, measures=("boundary", *TOP), boundary_ids=not_matching(first_piece))
    onward = replace(opening, boundary_ids=not_matching(later_piece))
    width = min(max(64, 4 * k), profile.size)  # how many tokens are tried at each step
    results: dict[int, Predictions] = {}
    while unsure := [n for n in range(len(gaps)) if n not in results]:
        beams = _search(profile, at, [gaps[n] for n in unsure], k, replace(opening, k=width), replace(onward, k=width))
        for n, beam in zip(unsure, beams, strict=True):
            if beam.is_complete or width == profile.size:
                results[n] = beam.best()
        width = min(4 * width, profile.size)
    return [results[n] for n in range(len(gaps))]


class _Beam:
    """The search for the `k` likeliest words in one gap."""

    def __init__(self, gap: Text, k: int, first_tokens: list[tuple[int, float]], width: int) -> None:
        self.context = gap.ids[:-1]
        self._k = k
        self._unfinished = [(p, [token]) for token, p in first_tokens]
        self._finished: dict[str, float] = {}
        # No word that has a token which we did not try is likelier than this.
        self._untried = first_tokens[-1][1] if len(first_tokens) == width else 0.0

    @property
    def _floor(self) -> float:
        """The probability that a word must pass to be among the best."""
        if len(self._finished) < self._k:
            return 0.0
        return sorted(self._finished.values())[-self._k]

    @property
    def is_complete(self) -> bool:
        """Whether the tokens that were not tried are all too unlikely to matter."""
        return self._untried <= self._floor

    def take(self) -> list[tuple[float, list[int]]]:
        """Take out the likeliest unfinished words, each as its probability and its tokens."""
        floor = self._floor
        live = [(p, ids) for p, ids in self._unfinished if p > floor and len(ids) <= LONGEST_WORD]
        live.sort(reverse=True)
        self._unfinished = live[2 * self._k :]
        return live[: 2 * self._k]

    def extend(self, text: str, p: float, ids: list[int], following: np.void) -> None:
        """Let a word end after `ids`, or go on with each of the likeliest `following` tokens."""
        if _WORD.fullmatch(text):
            as_whole_word = p * float(np.exp(-following["boundary"]))
            self._finished[text] = max(self._finished.get(text, 0.0), as_whole_word)
        self._unfinished += [(p * step, [*ids, token]) for token, step in _listed(following)]
        self._untried = max(self._untried, p * float(np.exp(-following["top_surprisal"][-1])))

    def best(self) -> Predictions:
        return sorted(self._finished.items(), key=lambda pair: -pair[1])[: self._k]


def _search(profile: Profile, at: At, gaps: list[Text], k: int, opening: Ask, onward: Ask) -> list[_Beam]:
    """Search all the gaps together, so that each step is one call to the model."""
    firsts = at(gaps, opening)
    beams = [_Beam(gap, k, _listed(values), opening.k) for gap, values in zip(gaps, firsts, strict=True)]
    while taken := [(beam, p, ids) for beam in beams for p, ids in beam.take()]:
        longer = [[*beam.context, *ids, _ANY_TOKEN] for beam, _, ids in taken]
        following = at([Text(ids, len(ids) - 1, len(ids)) for ids in longer], onward)
        for (beam, p, ids), values in zip(taken, following, strict=True):
            beam.extend(profile.tokenizer.decode(ids).strip(), p, ids, values)
    return beams


def _listed(values: np.void) -> list[tuple[int, float]]:
    """The likeliest tokens, each with its probability."""
    pairs = zip(values["top_ids"].tolist(), np.exp(-values["top_surprisal"].astype(float)).tolist(), strict=True)
    return [(int(token), p) for token, p in pairs if p > 0]


def opening_correction(profile: Profile, backend: Backend, at: At, ask: Ask) -> float:
    """The correction to a word that opens a text: it is conditioned on a token with no space, or the end of text."""
    text = Text([profile.end or 0], 0, 1)
    if not backend.jobs(text):  # with no start token, that word has no score
        return math.nan
    values = at([text], ask)[0]
    end, boundary = float(values["surprisal"]), float(values["boundary"])
    if profile.adds_space:
        return -boundary
    return math.log(1 - math.exp(-boundary) + math.exp(-end))


def corrected(item: Joined, spans: np.ndarray, values: np.ndarray, first_word: float) -> np.ndarray:
    """Move the cost of each space to the token before it. `values` has one record more, for the end of the text."""
    spaced = np.array([item.text[start].isspace() for start in spans[:, 0].tolist()] + [True])
    cost = np.where(spaced, values["boundary"], 0)
    tokens = values[:-1].copy()
    tokens["surprisal"] += cost[1:] - cost[:-1]
    if spans[0, 0] == 0 and not spaced[0]:
        tokens["surprisal"][0] += first_word
    return tokens
