"""The parameters of the random effects, and the search for the least deviance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import scipy.optimize
import tqdm.auto
from threadpoolctl import ThreadpoolController

from inasmuch.environment import setting
from inasmuch.stats._blocks import Grouping
from inasmuch.stats._design import RandomEffects

# The deviance at a point, its gradient, and any other values whose slopes are wanted at the minimum.
Criterion: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]

_TYPICAL = 0.3  # the search starts with each effect's standard deviation at this share of the residual's
_ZERO = 1e-3  # a standard deviation below this share of the residual's is 0
_FLAT = 1e-5  # the least curvature that is not rounding error
_STEP = 1e-4
_MOST_STEPS = 1000
_ATTEMPTS = 4
_QUIET_SECONDS = 5


class Covariances:
    """Maps a point of the search to Λ, the factor of each grouping's covariance, relative to the residual's.

    Three things make the search easy. Each term's columns are replaced by uncorrelated ones of unit size. A coordinate
    is about one standard error long: it is the entry's inverse sinh, times the root of the number of levels. And there
    are no bounds, since changing the sign of a column of Λ changes no covariance.
    """

    def __init__(self, terms: list[RandomEffects]) -> None:
        self.roots = []  # each term's columns are its standard ones times this
        together: dict[bytes, dict[int, np.ndarray]] = {}  # terms by the same levels make one grouping
        for number, term in enumerate(terms):
            standard, root = np.linalg.qr(term.effects.values)
            self.roots.append(root / np.sqrt(len(standard)))
            together.setdefault(term.codes.tobytes(), {})[number] = standard * np.sqrt(len(standard))
        members = {}
        for columns in together.values():
            first = terms[next(iter(columns))]
            members[Grouping(first.codes, np.hstack(list(columns.values())), first.levels)] = list(columns)
        self.groupings = list(members)

        self.places = {}  # for each term, its grouping and its part of that one's factor
        self.free = []  # for each grouping, which entries of its factor are parameters
        for place, grouping in enumerate(self.groupings):
            free = np.zeros((grouping.effects, grouping.effects), bool)
            start = 0
            for number in members[grouping]:
                span = slice(start, start + len(self.roots[number]))
                free[span, span] = True
                self.places[number] = (place, span)
                start = span.stop
            self.free.append(np.tril(free))
        counts = [free.sum() for free in self.free]
        self.ends = np.cumsum(counts)
        self.units = np.repeat([grouping.levels**-0.5 for grouping in self.groupings], counts)

    def start(self) -> np.ndarray:
        on_diagonal = np.concatenate([np.eye(len(free))[free] for free in self.free])
        return np.arcsinh(on_diagonal) / self.units

    def factors(self, point: np.ndarray) -> list[np.ndarray]:
        entries = _TYPICAL * np.sinh(point * self.units)
        factors = [np.zeros(free.shape) for free in self.free]
        for factor, free, part in zip(factors, self.free, np.split(entries, self.ends[:-1]), strict=True):
            factor[free] = part
        return factors

    def gradient(self, point: np.ndarray, by_factor: list[np.ndarray]) -> np.ndarray:
        by_entry = np.concatenate([slopes[free] for slopes, free in zip(by_factor, self.free, strict=True)])
        return by_entry * _TYPICAL * np.cosh(point * self.units) * self.units

    def spreads(self, point: np.ndarray) -> np.ndarray:
        """The standard deviations along the principal axes of every grouping's effects."""
        return np.concatenate([np.linalg.svd(factor, compute_uv=False) for factor in self.factors(point)])

    def is_singular(self, point: np.ndarray) -> bool:
        return bool(self.spreads(point).min() < _ZERO)

    def is_determined(self) -> bool:
        """Whether the data can tell each variance and covariance of a grouping from any mix of its others."""
        for grouping, free in zip(self.groupings, self.free, strict=True):
            products = np.stack(
                [grouping.sums(column) for column in grouping.values.T], axis=1
            )  # level, effect, effect
            overlap = np.einsum("lac,lbd->abcd", products, products)
            overlap = (overlap + overlap.swapaxes(2, 3))[free][:, free]
            if np.linalg.matrix_rank(overlap, rtol=1e-10, hermitian=True) < len(overlap):
                return False
        return True

    def by_term(self, point: np.ndarray) -> list[np.ndarray]:
        """The covariance of each term's effects, in the units of its own columns."""
        factors = self.factors(point)
        found = []
        for number, root in enumerate(self.roots):
            place, span = self.places[number]
            axes, spreads, _ = np.linalg.svd(factors[place][span, span])
            factor = np.linalg.solve(root, axes * np.where(spreads < _ZERO, 0, spreads))
            found.append(factor @ factor.T)
        return found


@dataclass(frozen=True)
class Minimum:
    """`covariance` is that of the `point`, from the curvature. `slopes` has a row per coordinate, for other values."""

    point: np.ndarray
    deviance: float
    covariance: np.ndarray
    slopes: np.ndarray
    converged: bool


def minimise(criterion: Criterion, start: np.ndarray, dense_columns: int) -> Minimum:
    """The search has converged if the deviance curves upward all round, and a further step would gain nothing."""
    threads = 1 if dense_columns < 1000 else None  # threads slow down work on small matrices
    progress = _progress()

    def counted(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        progress.update()
        return criterion(point)

    with progress, _thread_pools().limit(limits=threads), np.errstate(all="ignore"):
        for _ in range(_ATTEMPTS):
            minimum, start = _examine(counted, _descend(counted, start))
            if minimum.converged:
                break
    return minimum


def _progress() -> Any:
    """A count of the steps, which appears only if the fit is long."""
    style = setting("progress")
    bar: Any = tqdm.tqdm if style in ("text", "lines") else tqdm.auto.tqdm
    wait = 60 if style == "lines" else _QUIET_SECONDS  # jobs that share a terminal should seldom write to it
    line = "Fitting a mixed model: step {n} after {elapsed}. Most fits take 30 to 200 steps."
    return bar(bar_format=line, delay=wait, mininterval=wait / 5, leave=False)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _descend(criterion: Criterion, start: np.ndarray) -> np.ndarray:
    def guarded(point: np.ndarray) -> tuple[float, np.ndarray]:
        try:
            deviance, gradient, _ = criterion(point)
        except np.linalg.LinAlgError:  # a step went so far that rounding took over
            return np.inf, np.zeros(len(point))
        return (deviance, gradient) if np.isfinite(deviance + gradient.sum()) else (np.inf, np.zeros(len(point)))

    options = {"maxcor": 40, "ftol": 1e-14, "gtol": 1e-5, "maxfun": _MOST_STEPS}
    return scipy.optimize.minimize(guarded, start, jac=True, method="L-BFGS-B", options=options).x


def _examine(criterion: Criterion, point: np.ndarray) -> tuple[Minimum, np.ndarray]:
    """What is known of this point, and where to search on from if it is no minimum."""
    deviance, gradient, values = criterion(point)
    try:
        hessian, slopes = _differences(criterion, point, gradient, values, _STEP)
        if np.linalg.eigvalsh(hessian)[0] < 1000 * _FLAT:  # only steps both ways can tell so slight a curve from none
            behind, slopes_behind = _differences(criterion, point, gradient, values, -_STEP)
            hessian, slopes = (hessian + behind) / 2, (slopes + slopes_behind) / 2
        curvatures, axes = np.linalg.eigh(hessian)
    except np.linalg.LinAlgError:
        unknown = np.full((len(point), len(point)), np.nan)
        return Minimum(point, deviance, unknown, np.zeros((len(point), len(values))), False), point / 2

    curved = curvatures > _FLAT
    inverse = (axes[:, curved] / curvatures[curved]) @ axes[:, curved].T
    is_saddle = curvatures[0] < -10 * _FLAT  # as where a variance is 0 and would rather not be
    is_level = gradient @ inverse @ gradient < 1e-5 and abs(gradient).max() < 1e-2
    flat = axes[:, ~curved].T
    is_arbitrary = abs(flat @ slopes).max(initial=0) > 1e-3  # an error depends on a variance that could be anything
    converged = bool(is_level and not is_saddle and not is_arbitrary)
    return Minimum(point, deviance, 2 * inverse, slopes, converged), point + axes[:, 0]


def _differences(
    criterion: Criterion, point: np.ndarray, gradient: np.ndarray, values: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian and the slopes of the other values, from a `step` along each coordinate."""
    nearby = [criterion(point + change) for change in step * np.eye(len(point))]
    hessian = np.array([other - gradient for _, other, _ in nearby]) / step
    slopes = np.array([others - values for _, _, others in nearby]) / step
    return (hessian + hessian.T) / 2, slopes
