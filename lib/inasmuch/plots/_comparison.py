"""Why one option beat another: their texts aligned, and the winner's lead shared out among the tokens.

Under a sum, a piece of text counts for the rival's surprisal there minus the winner's. Under a mean, each token's
surprisal is first taken relative to the winner's mean, and the difference is divided by the rival's number of tokens.
Either way the pieces add up to the lead exactly, and a token that is equally surprising in both texts counts for 0.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import pandas as pd

from inasmuch import alternatives, prose
from inasmuch.errors import InputError

_TIE = 1e-9  # as in `alternatives`
_WORDS = re.compile(r"\s*\w+|\s*[^\w\s]|\s+")


class Option(NamedTuple):
    """An option's best text. `item` is its row in the scored table, and a control has no `answer`."""

    item: Any
    name: str
    answer: Any
    score: float
    rank: float


class Span(NamedTuple):
    """Some text, the number of scored `tokens` in it, and their summed `surprisal`."""

    text: str
    surprisal: float = 0.0
    tokens: int = 0


class Piece(NamedTuple):
    """A span of the winner's text, the rival's span in its place, and what it adds to the winner's `lead`."""

    winner: Span
    rival: Span
    lead: float


class Comparison(NamedTuple):
    """One item. `outcome` is "hit", "miss", "tie", "unlabelled" or "unscored".

    The `rival` is the best right option if the `winner` is wrong, and otherwise the `runner_up`, which is the best
    option with another answer. `combined` is "sum" or "mean", or empty if the scores are neither.
    """

    outcome: str
    options: Sequence[Option]
    right: Collection[Any]
    winner: Option | None = None
    runner_up: Option | None = None
    rival: Option | None = None
    pieces: Sequence[Piece] = ()
    combined: str = ""


class Items:
    """The `scored` candidates of one model and their `tokens`, arranged so that thousands of items compare quickly."""

    def __init__(self, scored: pd.DataFrame, tokens: pd.DataFrame) -> None:
        _check(scored, tokens)
        texts = scored.reindex(columns=["context", "continuation", "separator"]).astype(object)
        self._texts = texts.where(texts.notna(), None)
        self._has = set(scored.columns)
        self._columns = [tokens[name].to_numpy() for name in ("token", "start", "end", "surprisal")]
        self._token_rows = tokens.groupby("item", sort=False).indices
        self._options: dict[Any, list[Option]] = defaultdict(list)
        ranked = alternatives.rank(scored).sort_values(["score", "rank"], kind="stable")
        columns = (ranked[name].tolist() for name in ("id", "option", "answer", "score", "rank"))
        for item, id, name, answer, score, rank in zip(ranked.index, *columns, strict=True):
            answer = None if pd.isna(answer) else answer
            self._options[id].append(Option(item, str(name), answer, _float(score), _float(rank)))

    def compare(self, id: object, right: Collection[Any]) -> Comparison:
        """The item with this `id`, whose `right` answers may be none."""
        options = self._options.get(id, [])
        running = [option for option in options if option.answer is not None and not math.isnan(option.rank)]
        if not running:
            return Comparison("unscored", options, right)
        running.sort(key=lambda option: option.rank)
        winner = running[0]
        runner_up = next((option for option in running if option.answer != winner.answer), None)
        best_right = next((option for option in running if option.answer in right), None)
        rival = runner_up if winner.answer in right else best_right or runner_up
        best = [option for option in running if math.isclose(option.score, winner.score, abs_tol=_TIE)]
        outcome = _outcome([option.answer in right for option in best]) if right else "unlabelled"
        if rival is None:
            return Comparison(outcome, options, right, winner)
        ours, theirs = self._spans(winner.item), self._spans(rival.item)
        combined = _how_combined((winner.score, ours), (rival.score, theirs))
        if not combined and "continuation" not in self._has:  # nothing shows that these tokens are these options'
            return Comparison(outcome, options, right, winner, runner_up, rival)
        pieces = list(_pieces(ours, theirs, combined))
        return Comparison(outcome, options, right, winner, runner_up, rival, pieces, combined)

    def _spans(self, item: object) -> list[Span]:
        """All that the model read for one candidate: its scored tokens, and the words around them."""
        context, continuation, separator = (self._texts.at[item, name] for name in self._texts)
        context, continuation = context or "", continuation or ""
        spans: list[Span] = []
        unscored, reached = context + prose.between(context, continuation, separator), 0
        for row in self._token_rows.get(item, ()):
            token, start, end, surprisal = (column[row] for column in self._columns)
            if continuation and start < end and token.strip() not in context + " " + continuation:
                raise InputError(
                    f"The token {token!r} is not in the text of candidate {item!r}. The token table's `item` must be "
                    "the index of the scored table, so do not reset that index."
                )
            text = continuation[max(start, reached) : end] if continuation and start < end else token
            span = Span(text) if pd.isna(surprisal) else Span(text, float(surprisal), 1)
            if start < reached and spans:  # several tokens spell one character
                spans[-1] = joined([spans[-1], span])
            else:
                unscored += continuation[reached:start]
                words = unscored.rstrip()
                spans += map(Span, _WORDS.findall(words))
                spans.append(span._replace(text=unscored[len(words) :] + text))
            unscored, reached = "", max(reached, end)
        return spans + [Span(word) for word in _WORDS.findall(unscored + continuation[reached:])]


def joined(spans: Sequence[Span]) -> Span:
    text = "".join(span.text for span in spans)
    return Span(text, sum(span.surprisal for span in spans), sum(span.tokens for span in spans))


def _check(scored: pd.DataFrame, tokens: pd.DataFrame) -> None:
    needs = {
        "scored table": (scored, ["id", "option", "score"]),
        "token table": (tokens, ["item", "token", "start", "end", "surprisal"]),
    }
    for name, (table, columns) in needs.items():
        if lacking := [column for column in columns if column not in table]:
            raise InputError(f"The {name} has no column {lacking[0]!r}. Give the one that `alternatives` makes.")
    if not scored.index.is_unique:
        raise InputError("The scored table's index repeats. Give one model's scores, with that model's tokens.")


def _float(value: Any) -> float:
    return math.nan if pd.isna(value) else float(value)


def _outcome(best_are_right: list[bool]) -> str:
    if all(best_are_right):
        return "hit"
    return "tie" if any(best_are_right) else "miss"


def _how_combined(*texts: tuple[float, list[Span]]) -> str:
    """Whether each text's score is the sum of its tokens, or their mean."""
    wholes = [(score, joined(spans)) for score, spans in texts]
    if not all(whole.tokens and math.isfinite(whole.surprisal) for _, whole in wholes):
        return ""
    if all(math.isclose(score, whole.surprisal, rel_tol=1e-5) for score, whole in wholes):
        return "sum"
    if all(math.isclose(score, whole.surprisal / whole.tokens, rel_tol=1e-5) for score, whole in wholes):
        return "mean"
    return ""


def _pieces(winner: list[Span], rival: list[Span], combined: str) -> Iterator[Piece]:
    usual, divisor = 0.0, 1
    if combined == "mean":
        whole = joined(winner)
        usual, divisor = whole.surprisal / whole.tokens, joined(rival).tokens
    for ours, theirs in _aligned(winner, rival):
        more_tokens = theirs.tokens - ours.tokens
        yield Piece(ours, theirs, (theirs.surprisal - ours.surprisal - usual * more_tokens) / divisor)


def _aligned(winner: list[Span], rival: list[Span]) -> Iterator[tuple[Span, Span]]:
    """Each span that both texts have, and each whole stretch in which they differ."""
    ours, theirs = ([(span.text.strip(), span.tokens > 0) for span in spans] for spans in (winner, rival))
    shorter = min(len(ours), len(theirs))
    # The shared opening and ending are matched first, so that a repeated word cannot mislead the alignment.
    opening = next((n for n in range(shorter) if ours[n] != theirs[n]), shorter)
    ending = next((n for n in range(shorter - opening) if ours[-1 - n] != theirs[-1 - n]), shorter - opening)
    our_end, their_end = len(ours) - ending, len(theirs) - ending
    yield from zip(winner[:opening], rival[:opening], strict=True)
    matcher = SequenceMatcher(None, ours[opening:our_end], theirs[opening:their_end], autojunk=False)
    for kind, our_start, our_stop, their_start, their_stop in matcher.get_opcodes():
        our_spans = winner[opening + our_start : opening + our_stop]
        their_spans = rival[opening + their_start : opening + their_stop]
        if kind == "equal":
            yield from zip(our_spans, their_spans, strict=True)
        else:
            yield joined(our_spans), joined(their_spans)
    yield from zip(winner[our_end:], rival[their_end:], strict=True)
