"""Predictions as formulas over surprisals, in the notation of SyntaxGym (Gauthier et al. 2020).

`(verb;%plural%)` is the surprisal of a region in a condition. These and numbers combine with `+` and `-`, are compared
with `<`, `>` or `=`, and comparisons are joined with `&` and `|`. A formula is parsed into data, and is never run.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, TypeAlias

import lark
import numpy as np

from inasmuch.errors import InputError, some

Cell: TypeAlias = tuple[str, str]  # region, condition
BIT = math.log(2)
MAX_LENGTH = 2_000
_EQUAL, _EQUAL_SHARE = 1e-3 * BIT, 1e-5  # SyntaxGym's absolute and relative tolerance for `=`
_GRAMMAR = r"""
    ?start: either
    ?either: both ("|" both)*
    ?both: test ("&" test)*
    ?test: total RELATION total -> comparison | "[" either "]" | "(" either ")"
    ?total: term | total "+" term -> plus | total "-" term -> minus
    ?term: CELL -> cell | NUMBER -> number | "-" term -> negated | "[" total "]" | "(" total ")"
    CELL: /\([^;()\[\]%]+;\s*%[^%]+%\s*\)/
    RELATION: "<" | ">" | "="
    %import common.NUMBER
    %ignore /\s+/
"""


@dataclass(frozen=True)
class Sum:
    terms: tuple[tuple[Cell, int], ...] = ()
    constant: float = 0.0

    def __add__(self, other: "Sum") -> "Sum":
        return Sum(self.terms + other.terms, self.constant + other.constant)

    def __neg__(self) -> "Sum":
        return Sum(tuple((cell, -sign) for cell, sign in self.terms), -self.constant)

    def __str__(self) -> str:
        terms = [f"{'+' if sign > 0 else '-'} ({region};%{condition}%)" for (region, condition), sign in self.terms]
        if self.constant or not terms:
            terms.append(f"{'-' if self.constant < 0 else '+'} {abs(self.constant):g}")
        return " ".join(terms).removeprefix("+ ")

    def value(self, surprisals: Mapping[Cell, Any]) -> Any:
        return sum(sign * surprisals[cell] for cell, sign in self.terms) + self.constant


@dataclass(frozen=True)
class Comparison:
    larger: Sum
    smaller: Sum
    equal: bool = False

    @property
    def comparisons(self) -> list["Comparison"]:
        return [self]

    @property
    def difference(self) -> Sum:
        return self.larger + -self.smaller

    def margin(self, surprisals: Mapping[Cell, Any]) -> Any:
        gap = self.difference.value(surprisals)
        return _EQUAL + _EQUAL_SHARE * abs(self.smaller.value(surprisals)) - abs(gap) if self.equal else gap


@dataclass(frozen=True)
class Joined:
    parts: tuple["Comparison | Joined", ...]
    pick: Callable[[Any, Any], Any]

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for part in self.parts for comparison in part.comparisons]

    def margin(self, surprisals: Mapping[Cell, Any]) -> Any:
        return reduce(self.pick, [part.margin(surprisals) for part in self.parts])


@dataclass(frozen=True)
class Formula:
    """It holds where the `margin` of `root` is positive: the narrowest across `&`, and the widest across `|`."""

    text: str
    root: Comparison | Joined

    @property
    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(cell for part in self.root.comparisons for cell, _ in part.difference.terms))

    @property
    def parts(self) -> list["Formula"]:
        return [Formula(f"{c.larger} {'=' if c.equal else '>'} {c.smaller}", c) for c in self.root.comparisons]

    @property
    def chance(self) -> float:
        """How often it holds if the surprisals are independent normal noise, to two places.

        Missing if it has a number other than 0, since the answer then depends on the size of the noise.
        """
        if any(part.difference.constant for part in self.root.comparisons):
            return math.nan
        random = np.random.default_rng(0)
        noise = {cell: random.normal(size=200_000) for cell in self.cells}
        return round(float(np.mean(self.root.margin(noise) > 0)), 2)


def parse(text: str, regions: Mapping[str, str], conditions: Sequence[str], unit: float = 1.0) -> Formula:
    """`regions` maps each way of writing a region to its name. A number in the formula stands for `unit` nats."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula has over {MAX_LENGTH:,} characters. Split it into several predictions.")
    try:
        tree = _parser().parse(text)
        return Formula(text.strip(), _Builder(text, regions, conditions, unit).transform(tree))
    except lark.UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        place = len(text.rstrip()) if ended else error.pos_in_stream or 0
        advice = "Write a comparison such as [(verb;%a%) - (verb;%b%)] > 0, and join several with & or |."
        raise _at(text, place, "it ends too soon" if ended else f"{text[place]!r} cannot stand here", advice) from None
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


def _at(text: str, place: int, fault: str, advice: str) -> InputError:
    shown = "".join(" " if character.isspace() else character for character in text)
    start = max(0, place - 60)
    pointer = f"  {shown[start : place + 30]}\n  {' ' * (place - start)}^"
    return InputError(f"the formula, at character {place + 1}: {fault}. {advice}\n{pointer}")


@lark.v_args(inline=True)
class _Builder(lark.Transformer_NonRecursive):
    def __init__(self, text: str, regions: Mapping[str, str], conditions: Sequence[str], unit: float) -> None:
        super().__init__()
        self._text, self._regions, self._conditions, self._unit = text, regions, conditions, unit

    def cell(self, token: Any) -> Sum:
        region, condition = token[1 : token.index(";")].strip(), token.split("%")[1].strip()
        if region not in self._regions:
            raise _at(self._text, token.start_pos + 1, f"there is no region {region!r}", _use(list(self._regions)))
        if condition not in self._conditions:
            place = token.start_pos + token.index("%") + 1
            raise _at(self._text, place, f"there is no condition {condition!r}", _use(self._conditions))
        return Sum((((self._regions[region], condition), 1),))

    def number(self, token: Any) -> Sum:
        if not math.isfinite(value := float(token)):
            raise _at(self._text, token.start_pos, "this number is too large", "Give a difference in surprisal.")
        return Sum((), value * self._unit)

    def negated(self, term: Sum) -> Sum:
        return -term

    def plus(self, left: Sum, right: Sum) -> Sum:
        return left + right

    def minus(self, left: Sum, right: Sum) -> Sum:
        return left + -right

    def comparison(self, left: Sum, relation: Any, right: Sum) -> Comparison:
        if not left.terms and not right.terms:
            raise _at(self._text, relation.start_pos, "this compares two numbers", "Put a region on one side.")
        return Comparison(right, left) if relation == "<" else Comparison(left, right, relation == "=")

    def both(self, *parts: Comparison | Joined) -> Joined:
        return Joined(parts, np.minimum)

    def either(self, *parts: Comparison | Joined) -> Joined:
        return Joined(parts, np.maximum)


def _use(names: Sequence[str]) -> str:
    return f"Use one of: {some(names, 30)}."
