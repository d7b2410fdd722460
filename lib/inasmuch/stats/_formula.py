"""Model formulas in the notation of R and lme4. A formula is parsed into data, and is never run as code."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, TypeAlias

import lark

from inasmuch.errors import InputError

MAX_LENGTH = 10_000
EXAMPLE = "log(rt) ~ x + (1 + x | subject) + (1 | item)"
_NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
# R's operators, from the one that binds least to the one that binds most.
_GRAMMAR = rf"""
    start: either "~" either
    ?either: both | either OR both -> binary
    ?both: negation | both AND negation -> binary
    ?negation: comparison | NOT negation -> unary
    ?comparison: total | total RELATION total -> binary
    ?total: product | total SIGN product -> binary
    ?product: special | product TIMES special -> binary
    ?special: interaction | special SPECIAL interaction -> binary
    ?interaction: signed | interaction COLON signed -> binary
    ?signed: power | SIGN signed -> unary
    ?power: atom | atom POWER signed -> binary
    ?atom: NUMBER -> number | STRING -> string | NAME -> name | "(" either ")" -> bracket
        | NAME "(" argument ("," argument)* ")" -> call
    argument: [NAME "="] either
    OR: "||" | "|"
    AND: "&"
    NOT: "!"
    RELATION: "==" | "!=" | "<=" | ">=" | /<(?!-)/ | ">"
    SIGN: "+" | "-"
    TIMES: /\*(?!\*)/ | "/"
    SPECIAL: "%in%" | "%%"
    COLON: ":"
    POWER: "^" | "**"
    STRING: /"[^"\\]*"|'[^'\\]*'/
    NAME: /`[^`]+`|{_NAME}|_\w*/
    %import common.NUMBER
    %ignore /\s+/
"""


@dataclass(frozen=True)
class Name:
    """A column of the table."""

    column: str

    def __str__(self) -> str:
        return self.column


@dataclass(frozen=True)
class Constant:
    """A number, a string, TRUE or FALSE."""

    value: float | str | bool

    def __str__(self) -> str:
        return f'"{self.value}"' if isinstance(self.value, str) else label(self.value)


@dataclass(frozen=True)
class Call:
    """A function with its arguments. As in R, an operator is a function, and so is a pair of brackets, "("."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()

    def __str__(self) -> str:
        """As R writes it in the name of a term."""
        given = [str(argument) for argument in self.arguments]
        if self.function == "(":
            return f"({given[0]})"
        if re.fullmatch(_NAME, self.function):
            given += [f"{keyword} = {value}" for keyword, value in self.keywords]
            return f"{self.function}({', '.join(given)})"
        if len(given) == 1:
            return self.function + given[0]
        if self.function in ("^", "/", ":", "%%"):
            return self.function.join(given)
        return f" {self.function} ".join(given)


Node: TypeAlias = Name | Constant | Call
Term: TypeAlias = tuple[Node, ...]  # the variables of a main effect or an interaction


@dataclass(frozen=True)
class Terms:
    """The fixed effects, or what stands before the bar of a random effect. `variables` has all that are mentioned."""

    intercept: bool
    terms: tuple[Term, ...]
    variables: tuple[Node, ...]


@dataclass(frozen=True)
class RandomTerm:
    """`(effects | grouping)`. The grouping has a level for each combination of its variables."""

    effects: Terms
    grouping: Term


@dataclass(frozen=True)
class Formula:
    response: Node
    fixed: Terms
    random: tuple[RandomTerm, ...]


def label(value: Any) -> str:
    """A value as R writes it: `2` for 2.0, and `TRUE` for True."""
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value + 0.0:.15g}" if isinstance(value, float) else str(value)


def quoted(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if re.fullmatch(_NAME, column) else f"`{column}`"


def parse(text: str) -> Formula:
    """Read a formula as R and lme4 do, or raise an InputError."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"It has over {MAX_LENGTH:,} characters.")
    try:
        tree: Any = _parser().parse(text)
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        problem = "It ends too soon." if ended else f"It cannot be read from {text[error.pos_in_stream :]!r} on."
        raise InputError(f"{problem} Write it like {EXAMPLE}.") from None
    response, right = tree.children
    random: list[RandomTerm] = []
    fixed = _Expansion(random).terms(right)
    if not random:
        raise InputError(f"It has no random effect. Write it like {EXAMPLE}, or use stats.regression.")
    if response in fixed.variables:
        raise InputError(f"{response} is both the response and a predictor.")
    return Formula(response, fixed, tuple(random))


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", transformer=_Builder())


@lark.v_args(inline=True)
class _Builder(lark.Transformer):
    """Makes a node for each rule of the grammar."""

    def number(self, token: str) -> Node:
        return Constant(float(token))

    def string(self, token: str) -> Node:
        return Constant(str(token[1:-1]))

    def name(self, token: str) -> Node:
        if token in ("TRUE", "FALSE"):
            return Constant(token == "TRUE")
        return Name(token.strip("`"))

    def bracket(self, inner: Node) -> Node:
        return Call("(", (inner,))

    def unary(self, operator: str, operand: Node) -> Node:
        return Call(str(operator), (operand,))

    def binary(self, left: Node, operator: str, right: Node) -> Node:
        return Call("^" if operator == "**" else str(operator), (left, right))

    def argument(self, keyword: str | None, value: Node) -> tuple[str | None, Node]:
        return keyword, value

    def call(self, function: str, *given: tuple[str | None, Node]) -> Node:
        arguments = tuple(value for keyword, value in given if keyword is None)
        keywords = tuple((str(keyword), value) for keyword, value in given if keyword is not None)
        return Call(str(function), arguments, keywords)


class _Expansion:
    """Expands `a * b` and the like into a list of terms, by the rules of R's `terms`.

    Random effects are added to the list `random` as they are met. Without such a list, none is allowed.
    """

    def __init__(self, random: list[RandomTerm] | None = None) -> None:
        self.random = random
        self.intercept = True
        self.variables: list[Node] = []

    def terms(self, node: Node) -> Terms:
        """Main effects come first, and the variables of a term are in the order of their first mention."""
        found = sorted(self._sum(node, removing=False, outermost=True), key=len)
        terms = tuple(tuple(sorted(term, key=self.variables.index)) for term in found)
        return Terms(self.intercept, terms, tuple(self.variables))

    def _sum(self, node: Node, removing: bool, outermost: bool) -> list[frozenset[Node]]:
        """`outermost` says that the node is not part of an interaction, and `removing` that a minus applies to it."""
        match node:
            case Constant(0.0 | 1.0 as value) if outermost:
                self.intercept = bool(value) != removing
                return []
            case Constant():
                raise InputError(f"{node} is not a term. For arithmetic, write it inside I(), as in I(x / 100).")
            case Call("(", (Call("|" | "||" as bars, (effects, grouping)),)):
                if self.random is None or removing or not outermost:
                    raise InputError(f"The random effect {node} can only be added, with +.")
                self.random.extend(_random_terms(effects, bars, grouping))
                return []
            case Call("|" | "||"):
                raise InputError(f"A random effect needs its own brackets, as in {EXAMPLE}.")
            case Call("(" | "+", (inner,)):
                return self._sum(inner, removing, outermost)
            case Call("+", (left, right)):
                return _distinct(self._sum(left, removing, outermost) + self._sum(right, removing, outermost))
            case Call("-", (*first, last)):
                kept = self._sum(first[0], removing, outermost) if first else []
                removed = self._sum(last, not removing, outermost)
                return [term for term in kept if term not in removed]
            case Call(":" | "*" | "/" | "%in%" as operator, (left, right)):
                return _combined(self._part(left), operator, self._part(right))
            case Call("^", (base, exponent)):
                return self._power(base, exponent)
        if node not in self.variables:
            self.variables.append(node)
        return [frozenset([node])]

    def _part(self, node: Node) -> list[frozenset[Node]]:
        terms = self._sum(node, removing=False, outermost=False)
        if not terms:
            raise InputError(f"{node} leaves no term to make an interaction with.")
        return terms

    def _power(self, base: Node, exponent: Node) -> list[frozenset[Node]]:
        """`(a + b + c)^2` is the terms and their interactions of up to two."""
        terms = self._part(base)
        if len(terms) == 1:
            raise InputError(f"In a formula, {base}^{exponent} is just {base}. Write I({base}^{exponent}) for a power.")
        if not (isinstance(exponent, Constant) and exponent.value in range(2, 100)):
            raise InputError(f"The exponent of {base} must be a whole number above 1.")
        crossed = terms
        for _ in range(int(exponent.value) - 1):
            crossed = _combined(terms, ":", crossed)
        return crossed


def _combined(left: list[frozenset[Node]], operator: str, right: list[frozenset[Node]]) -> list[frozenset[Node]]:
    if operator == "/":
        return _distinct(left + _combined(right, "%in%", left))
    if operator == "%in%":
        return _distinct([term.union(*right) for term in left])
    if len(left) * len(right) > MAX_LENGTH:
        raise InputError("It has thousands of interactions. Name those that you need.")
    interactions = [first | second for first, second in product(left, right)]
    return _distinct(left + right + interactions if operator == "*" else interactions)


def _distinct(terms: list[frozenset[Node]]) -> list[frozenset[Node]]:
    return list(dict.fromkeys(terms))


def _random_terms(effects: Node, bars: str, grouping: Node) -> list[RandomTerm]:
    """As in lme4, `(1 + x || g)` means `(1 | g) + (0 + x | g)`."""
    together = _Expansion().terms(effects)
    if not together.intercept and not together.terms:
        raise InputError(f"({effects} {bars} {grouping}) has no effect in it.")
    parts = [together]
    if bars == "||":
        parts = [Terms(False, (term,), term) for term in together.terms]
        if together.intercept:
            parts.insert(0, Terms(True, (), ()))
    return [RandomTerm(part, group) for group in _groupings(grouping) for part in parts]


def _groupings(node: Node) -> list[Term]:
    """As in lme4, `a/b` means the two groupings `b:a` and `a`."""
    match node:
        case Call("(", (inner,)):
            return _groupings(inner)
        case Call("/", (outer, inner)):
            above = _groupings(outer)
            return [_grouping(inner) + above[0], *above]
    return [_grouping(node)]


def _grouping(node: Node) -> Term:
    match node:
        case Name() | Call("factor" | "as.factor"):
            return (node,)
        case Call("(", (inner,)):
            return _grouping(inner)
        case Call(":", (left, right)):
            return _grouping(left) + _grouping(right)
    raise InputError(f"{node} is not a grouping. After the bar, write a column, or a:b, or a/b.")
