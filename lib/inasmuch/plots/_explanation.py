"""One item as coloured text: which option won, and which tokens made it win. Styles are inline, for JupyterLab."""

import math
from collections.abc import Collection, Iterator
from html import escape
from itertools import groupby
from typing import Any

import pandas as pd
from IPython.display import HTML

from inasmuch.errors import InputError, some
from inasmuch.plots._comparison import Comparison, Items, Option, Piece, Span, joined

_WINNER, _RIVAL = "0,114,178", "230,120,0"  # blue and orange
_OUTCOMES = {
    "hit": ("Hit", "#1b8a4b"),
    "miss": ("Miss", "#c43d24"),
    "tie": ("Tie", "#8a6d00"),
    "unlabelled": ("No label", "#757575"),
    "unscored": ("Not scored", "#757575"),
}
_MEASURES = {"sum": "summed surprisal", "mean": "mean surprisal"}
_FULL_COLOUR = 2.0  # one token's difference in surprisal, unless the item has a larger one
_PIECE = "display:inline-block;vertical-align:top;max-width:100%;text-align:center"


def explain(scored: pd.DataFrame, tokens: pd.DataFrame, id: object, label: Any = None) -> HTML:
    """Show why an option won for one item: every option's score, and the tokens coloured by the option they favour.

    `scored` and `tokens` are one model's tables, from `alternatives.score` and `alternatives.tokens`. `id` names the
    item, and `label` is its right answer, or a list of them, or None.

    For a miss, the winner is compared with the best right option. Otherwise it is compared with the best option that
    has another answer. Where the two texts differ, the winner's words stand above the other's. Grey words were read but
    not scored. If a score is the sum or the mean of its tokens, their numbers add up to the winner's lead.

    >>> scored = pd.DataFrame({"id": 1, "option": ["so", "but"], "answer": ["result", "contrast"], "score": [2.0, 5.0]})
    >>> scored = scored.assign(context=["It rained, so", "It rained, but"], continuation="we")
    >>> tokens = pd.DataFrame({"item": [0, 1], "token": "we", "start": 0, "end": 2, "surprisal": [2.0, 5.0]})
    >>> "Miss" in explain(scored, tokens, 1, "contrast").data
    True
    """
    own = scored[scored["id"] == id] if "id" in scored else scored
    if own.empty:
        raise InputError(f"There is no item {id!r}. The ids are {some(map(repr, scored['id'].unique().tolist()))}.")
    return HTML(card(id, Items(own, tokens).compare(id, answers_in(label))))


def answers_in(label: Any) -> list[Any]:
    """The right answers that a label names."""
    labels = list(label) if pd.api.types.is_list_like(label) else [label]
    return [each for each in labels if not pd.isna(each) and each != ""]


def card(id: object, comparison: Comparison, text: str = "") -> str:
    """The HTML of one item. `text` is the item as it was written."""
    parts = [f"<div>{_heading(id, comparison)}</div>"]
    if text:
        parts.append(f'<div dir="auto" style="margin:.3em 0;font-style:italic">{escape(text)}</div>')
    if comparison.winner and comparison.rival:
        parts.append(f'<div class="tokens" dir="auto" style="margin:.6em 0 .3em">{"".join(_line(comparison))}</div>')
        key = _key(comparison, comparison.winner, comparison.rival)
        parts.append(f'<div class="key" style="font-size:.85em">{key}</div>')
    options = "".join(_option(option, comparison) for option in comparison.options)
    parts.append(f'<div class="options" style="columns:22em;font-size:.85em;margin-top:.5em">{options}</div>')
    colour = _OUTCOMES[comparison.outcome][1]
    frame = f"border-left:4px solid {colour};padding:.2em .8em;margin:.8em 0;line-height:1.5;overflow-wrap:anywhere"
    return f'<div class="explained mathjax_ignore tex2jax_ignore" style="{frame}">{"".join(parts)}</div>'


def _heading(id: object, comparison: Comparison) -> str:
    word, colour = _OUTCOMES[comparison.outcome]
    facts = [f"item {escape(str(id))}"]
    if comparison.right:
        facts.append(f"label <b>{escape(' or '.join(map(str, comparison.right)))}</b>")
    if winner := comparison.winner:
        if comparison.outcome != "hit" or len(comparison.right) > 1:  # or it would only repeat the label
            facts.append(f"predicted <b>{escape(str(winner.answer))}</b>")
        if runner_up := comparison.runner_up:
            over = "" if runner_up is comparison.rival else f" over “{escape(runner_up.name)}”"
            facts.append(f"margin {_number(runner_up.score - winner.score)}{over}")
    return f'<b style="color:{colour}">{word}</b> · {" · ".join(facts)}'


def _line(comparison: Comparison) -> Iterator[str]:
    """The two texts as one line. Words that were not scored are grey."""
    floor = _FULL_COLOUR
    if comparison.combined == "mean":
        floor /= joined([piece.rival for piece in comparison.pieces]).tokens
    reach = max([floor, *(abs(piece.lead) for piece in comparison.pieces if math.isfinite(piece.lead))])
    for kind, pieces in groupby(comparison.pieces, key=_kind):
        if kind == "coloured":
            yield from (_piece(piece, reach) for piece in pieces)
        else:
            text = escape("".join(piece.winner.text for piece in pieces))
            yield f'<span style="opacity:.65">{text}</span>' if kind == "unscored" else text


def _kind(piece: Piece) -> str:
    """Text that both options share needs no colour if it was not scored, or was scored alike, as an opening is."""
    if _differs(piece):
        return "coloured"
    if not _is_scored(piece):
        return "unscored"
    is_alike = piece.winner.tokens == piece.rival.tokens and abs(piece.winner.surprisal - piece.rival.surprisal) < 1e-4
    return "alike" if is_alike else "coloured"


def _is_scored(piece: Piece) -> bool:
    return piece.winner.tokens + piece.rival.tokens > 0


def _differs(piece: Piece) -> bool:
    return piece.winner.text.strip() != piece.rival.text.strip()


def _piece(piece: Piece, reach: float) -> str:
    """A token with its number beneath. Where the texts differ, the winner's words stand above the rival's."""
    space = " " if piece.winner.text[:1].isspace() or piece.rival.text[:1].isspace() else ""
    if _differs(piece):
        words = _version(piece.winner, _WINNER) + _version(piece.rival, _RIVAL)
    else:
        words = escape(piece.winner.text.strip()) or "␣"
    if not _is_scored(piece) or math.isnan(piece.lead):
        return f'{space}<span style="{_PIECE};margin-bottom:.3em">{words}</span>'
    colour = _WINNER if piece.lead > 0 else _RIVAL
    shade = f"background:rgba({colour},{0.6 * min(1, abs(piece.lead) / reach):.2f})"
    number = f"{piece.lead:+.2f}".replace("-", "−") if abs(piece.lead) >= 0.005 else "0"
    title = f"surprisal {piece.winner.surprisal:.2f} with the winner, {piece.rival.surprisal:.2f} with its rival"
    return (
        f'{space}<span title="{title}" style="{_PIECE}"><span style="display:block;border-radius:3px;{shade}">{words}'
        f'</span><span style="display:block;font-size:.68em;padding:0 .15em .4em;opacity:.75">{number}</span></span>'
    )


def _version(span: Span, colour: str) -> str:
    words = escape(span.text.strip()) or "∅"
    look = f"display:block;text-align:start;padding:0 .25em;font-weight:600;border-left:3px solid rgb({colour})"
    return f'<span style="{look}">{words}</span>'


def _key(comparison: Comparison, winner: Option, rival: Option) -> str:
    is_right = rival.answer in comparison.right and winner.answer not in comparison.right
    role = "the best right option" if is_right else "the best option with another answer"
    lead = _number(rival.score - winner.score)
    sentences = [
        f"{_swatch('Blue (+)', _WINNER)} favours the winner, “{escape(winner.name)}”.",
        f"{_swatch('Orange (−)', _RIVAL)} favours “{escape(rival.name)}”, {role}.",
    ]
    if comparison.combined:
        sentences.append(f"The numbers add up to the winner's lead of {lead} in {_MEASURES[comparison.combined]}.")
    elif any(map(_is_scored, comparison.pieces)):
        sentences.append(
            f"The numbers are differences in surprisal. They do not add up to the winner's lead of {lead}, because the "
            "scores are not the sums or the means of these tokens."
        )
    else:
        sentences = [f"“{escape(winner.name)}” leads “{escape(rival.name)}”, {role}, by {lead}. No tokens were given."]
    if comparison.combined == "mean" and any(each.winner.tokens != each.rival.tokens for each in comparison.pieces):
        sentences.append("An extra token helps its text if it is less surprising than the winner's average token.")
    if comparison.outcome == "miss" and not is_right:
        sentences.append("No option with the right answer was scored.")
    return " ".join(sentences)


def _swatch(text: str, colour: str) -> str:
    return f'<span style="background:rgba({colour},.35);border-radius:3px;padding:0 .25em">{text}</span>'


def _option(option: Option, comparison: Comparison) -> str:
    """An option's name, answer and score. A right one has a tick."""
    look = "display:flex;break-inside:avoid;gap:.5em;padding:0 .25em;border-bottom:1px solid #8883"
    if option is comparison.winner:
        look += f";background:rgba({_WINNER},.18)"
    elif option is comparison.rival:
        look += f";background:rgba({_RIVAL},.18)"
    about = _about(option, comparison.right)
    score = "no score" if math.isnan(option.score) else _number(option.score)
    return (
        f'<div style="{look}"><span style="flex:1">{escape(option.name)} <span style="opacity:.7">{escape(about)}'
        f'</span></span><span style="white-space:nowrap">{score}</span></div>'
    )


def _about(option: Option, right: Collection[Any]) -> str:
    if option.answer is None:
        return "(a control, which cannot win)"
    answer = "" if str(option.answer) == option.name else f"({option.answer})"
    return f"{answer} ✓" if option.answer in right else answer


def _number(value: float) -> str:
    """Two decimals, or one significant digit if a value that is not 0 would look like it."""
    return f"{value:.1g}" if 1e-9 < abs(value) < 0.005 else f"{value:z.2f}"
