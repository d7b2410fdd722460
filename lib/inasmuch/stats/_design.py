"""The response and the matrices of a mixed model, built from a formula and a table as lme4 builds them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some
from inasmuch.stats._formula import Formula, Name, Node, RandomTerm, Term, Terms, parse
from inasmuch.stats._linear import new_directions
from inasmuch.stats._variables import column, columns_of, evaluate, factor, is_factor

INTERCEPT = "(Intercept)"
FAMILIES = ("gaussian", "binomial")
CONTRASTS = ("treatment", "sum")
MAX_CELLS = 200_000_000  # in one matrix of effects: 1.6 GB
_ALIASED = 1e-7  # lme4's tolerance for a column that the earlier ones determine


@dataclass(frozen=True)
class Matrix:
    """A column of `values` for each effect that can be estimated. `names` lists all, and `estimable` says which."""

    names: list[str]
    estimable: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class RandomEffects:
    """Effects that vary together from one level of a grouping to another. `codes` numbers each row's level from 0."""

    group: str
    codes: np.ndarray
    effects: Matrix

    @property
    def levels(self) -> int:
        return int(self.codes.max()) + 1


@dataclass(frozen=True)
class Design:
    formula: str
    family: str
    y: np.ndarray
    fixed: Matrix
    random: list[RandomEffects]
    levels: dict[str, list[str]]  # for each column that is a factor, the order of its levels


def designs(table: pd.DataFrame, formulas: list[str], family: str, contrasts: str) -> list[Design]:
    """A design for each of the `formulas`, on the rows of `table` that have the variables of them all."""
    if family not in FAMILIES:
        raise InputError(f'family is {family!r}. Use "gaussian", or "binomial" for a response of 0 and 1.')
    if contrasts not in CONTRASTS:
        raise InputError(f'contrasts is {contrasts!r}. Use "treatment" or "sum".')
    numbered = table.reset_index(drop=True)
    frames = []
    for formula in formulas:
        with naming(formula):
            frames.append(_Frame(parse(formula), numbered))
    complete = np.logical_and.reduce([frame.complete() for frame in frames])
    built = []
    for formula, frame in zip(formulas, frames, strict=True):
        with naming(formula):
            frame.keep(complete, table.index)
            y = frame.response(family)
            fixed = frame.matrix(frame.formula.fixed, contrasts)
            random = [frame.random_effects(term, contrasts) for term in frame.formula.random]
            built.append(Design(formula, family, y, fixed, random, frame.levels()))
            _check_size(built[-1])
    return built


@contextmanager
def naming(formula: str) -> Iterator[None]:
    """Name the formula in any error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{formula!r} cannot be fitted. {error}") from None
    except RecursionError:
        raise InputError(f"{formula!r} cannot be fitted. It has too many terms or brackets.") from None


class _Frame:
    """The values of a formula's variables, which R calls its model frame."""

    def __init__(self, formula: Formula, table: pd.DataFrame) -> None:
        self.formula = formula
        self.table = table
        slopes = [variable for term in formula.random for variable in term.effects.variables]
        variables = dict.fromkeys([formula.response, *formula.fixed.variables, *slopes])
        self.values = {variable: self._evaluated(variable) for variable in variables}
        groupings = dict.fromkeys(variable for term in formula.random for variable in term.grouping)
        self.groups = {
            variable: column(table, variable.column) if isinstance(variable, Name) else self._evaluated(variable)
            for variable in groupings
        }

    def _evaluated(self, variable: Node) -> pd.Series | pd.DataFrame:
        values = evaluate(variable, self.table)
        if not isinstance(values, pd.Series | pd.DataFrame):
            raise InputError(f"{variable} does not have a value for each row.")
        return values

    def complete(self) -> np.ndarray:
        """Which rows have every variable. A value that is undefined though its columns are there is not missing."""
        complete = np.ones(len(self.table), bool)
        for variable, values in [*self.values.items(), *self.groups.items()]:
            missing = _in_any_column(values.isna())
            if missing.any():
                sources = self.table.columns.intersection(columns_of(variable))
                complete &= ~(missing & _in_any_column(self.table[sources].isna()))
        return complete

    def keep(self, rows: np.ndarray, labels: pd.Index) -> None:
        """Leave out all but these `rows`. `labels` has the user's name for each row of the table."""
        if not rows.any():
            raise InputError("No row of the table has all its variables.")
        for variable, values in self.values.items():
            undefined = values.isna() if is_factor(values) else ~np.isfinite(values.to_numpy())
            wrong = rows & _in_any_column(undefined)
            if wrong.any():
                raise InputError(
                    f"{variable} is infinite or undefined, as the logarithm of 0 is, in the rows labelled "
                    f"{some(labels[wrong])}. Take those rows out of the table."
                )
        if not rows.all():
            self.values = {variable: values[rows] for variable, values in self.values.items()}
            self.groups = {variable: values[rows] for variable, values in self.groups.items()}

    def levels(self) -> dict[str, list[str]]:
        """The order of the levels of each column that is text or categories, and is not only a grouping."""
        found = {}
        for name in dict.fromkeys(name for variable in self.values for name in columns_of(variable)):
            values = evaluate(Name(name), self.table)
            if is_factor(values) and values.dtype != "boolean":
                found[name] = factor(values).cat.categories.tolist()
        return found

    def response(self, family: str) -> np.ndarray:
        name = self.formula.response
        values = self.values[name]
        if isinstance(values, pd.DataFrame):
            raise InputError(f"The response {name} has several columns. It needs one.")
        if family == "binomial" and isinstance(values.dtype, pd.CategoricalDtype) and len(values.cat.categories) == 2:
            values = values.cat.codes  # as in R, the second level is the success
        elif is_factor(values) and values.dtype != "boolean":
            raise InputError(
                f"The response {name} is text or a factor. Convert it to numbers or, to model how often it has one "
                f'value, write {name} == "{values.iloc[0]}" before the ~ and give family="binomial".'
            )
        y = values.to_numpy(float)
        if np.ptp(y) == 0:
            raise InputError(f"The response {name} has the same value in every row.")
        is_binary = np.isin(y, (0, 1)).all()
        if is_binary and family == "gaussian":
            raise InputError(f'The response {name} is always 0 or 1. Give family="binomial", for a logistic model.')
        if family == "binomial" and not is_binary:
            raise InputError(
                f'With family="binomial" the response must be 0 or 1, with a row per trial. {name} is not.'
            )
        return y

    def random_effects(self, term: RandomTerm, contrasts: str) -> RandomEffects:
        codes = np.zeros(1, int)
        for variable in term.grouping:
            own, levels = pd.factorize(self.groups[variable])
            codes = pd.factorize(codes * len(levels) + own)[0]
        return RandomEffects(":".join(map(str, term.grouping)), codes, self.matrix(term.effects, contrasts))

    def matrix(self, terms: Terms, contrasts: str) -> Matrix:
        """The columns of R's `model.matrix`, with its names and in its order."""
        count = len(self.values[self.formula.response])
        names, columns = ([INTERCEPT], [np.ones(count)]) if terms.intercept else ([], [])
        for term, in_full in zip(terms.terms, self._coded_in_full(terms), strict=True):
            parts = [self._columns(variable, variable in in_full, contrasts) for variable in term]
            _check_cells(count, len(names) + np.prod([float(len(part)) for part in parts]), term)
            for backwards in product(*reversed(parts)):  # the first variable changes fastest
                names.append(":".join(name for name, _ in reversed(backwards)))
                columns.append(np.prod([values for _, values in backwards], axis=0))
        if not names:
            raise InputError("It has no fixed effect. Give it at least the intercept, 1.")
        values = np.column_stack(columns)
        estimable = new_directions(values, _ALIASED)
        return Matrix(names, estimable, values[:, estimable])

    def _coded_in_full(self, terms: Terms) -> list[list[Node]]:
        """For each term, the factors that get a column for every level. The others get contrasts.

        A factor gets contrasts if the rest of its term is already in the model, as part of an earlier term. With no
        intercept, the first factor with contrasts is coded in full instead, and so stands in for the intercept.
        """
        in_full: list[list[Node]] = []
        needs_intercept = not terms.intercept
        for place, term in enumerate(terms.terms):
            in_full.append([])
            for variable in term:
                if not is_factor(self.values[variable]):
                    continue
                rest = set(term) - {variable}
                has_margin = not rest or any(rest <= set(earlier) for earlier in terms.terms[:place])
                if needs_intercept or not has_margin:
                    in_full[-1].append(variable)
                needs_intercept = False
        return in_full

    def _columns(self, variable: Node, in_full: bool, contrasts: str) -> list[tuple[str, np.ndarray]]:
        """The name and the values of each column that one variable contributes to a term."""
        values = self.values[variable]
        if isinstance(values, pd.DataFrame):
            if values.shape[1] == 1:
                return [(str(variable), values.to_numpy()[:, 0])]
            return [(f"{variable}{power}", powers.to_numpy()) for power, powers in values.items()]
        if not is_factor(values):
            return [(str(variable), values.to_numpy())]
        coded = factor(values).cat
        levels, codes = coded.categories, coded.codes.to_numpy()
        if len(levels) < 2:
            raise InputError(f"The factor {variable} has only the level {levels[0]} in these rows. Leave it out.")
        _check_cells(len(codes), len(levels), (variable,))
        centre = 1 / len(levels) if contrasts == "sum" and not in_full else 0.0
        first = 0 if in_full else 1
        return [(f"{variable}{levels[code]}", (codes == code) - centre) for code in range(first, len(levels))]


def _in_any_column(flags: pd.Series | pd.DataFrame | np.ndarray) -> np.ndarray:
    array = np.asarray(flags)
    return np.asarray(array.any(axis=1)) if array.ndim > 1 else array


def _check_cells(rows: int, columns: float, term: Term) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"With {':'.join(map(str, term))} it has {columns:,.0f} columns for {rows:,} rows, and the limit is "
            f"{MAX_CELLS:,} cells. If that is a column of numbers that was read as text, convert it."
        )


def _check_size(design: Design) -> None:
    """Refuse what lme4 refuses: effects that the data cannot tell from the noise of single rows."""
    rows, fixed = design.fixed.values.shape
    if not 0 < fixed < rows:
        raise InputError(f"It has {fixed} fixed effects that can be estimated, and {rows} rows.")
    for term in design.random:
        if not term.effects.estimable.any():
            raise InputError(f"{some(term.effects.names)} is always 0. Leave out its slope by {term.group}.")
        if term.levels < 2:
            raise InputError(f"The grouping {term.group} has only one level. Leave its random effect out.")
        effects = term.levels * len(term.effects.names)
        most = rows - 1 if design.family == "gaussian" else rows
        if effects > most:
            raise InputError(
                f"It has {effects:,} random effects by {term.group}, for only {rows:,} rows. Leave out a slope, or "
                "the whole grouping if each of its levels has one row."
            )
