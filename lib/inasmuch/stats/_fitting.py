"""The deviance of a linear and of a logistic mixed model, as Bates et al. (2015) define them, and their fits."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize
from scipy.special import expit

from inasmuch.errors import InputError, some
from inasmuch.stats._blocks import Blocks
from inasmuch.stats._design import INTERCEPT, Design, naming
from inasmuch.stats._elimination import Elimination
from inasmuch.stats._few_levels import few_levels
from inasmuch.stats._parts import Parts, PartsElimination
from inasmuch.stats._search import Covariances, minimise

_RUNAWAY_RATIO = 1e5  # random effects so many times larger than the residual mean that there is no residual
_RUNAWAY_LOG_ODDS = 10  # random effects of this standard deviation mean that the levels are all but separated


@dataclass(frozen=True)
class Fit:
    """`b`, its `covariance` and its `df` are for the estimable fixed effects. `random` has each term's covariance."""

    b: np.ndarray
    covariance: np.ndarray
    df: np.ndarray
    random: list[np.ndarray]
    residual_sd: float
    deviance: float
    singular: bool
    converged: bool


def fit(design: Design, reml: bool = True) -> Fit:
    """A logistic model is always fitted by maximum likelihood."""
    with naming(design.formula):
        try:
            model = _Logistic(design) if design.family == "binomial" else _Linear(design, reml)
            return model.fit()
        except np.linalg.LinAlgError:
            raise InputError(
                "It predicts the response all but perfectly, so it did not converge. Simplify it."
            ) from None


class _Linear:
    """The fixed effects and the residual variance are profiled out, so the search is over Λ alone."""

    def __init__(self, design: Design, reml: bool) -> None:
        self.reml = reml
        # Orthonormal predictors, and the response less its least-squares fit, keep rounding error small.
        x, root = np.linalg.qr(design.fixed.values)
        self.to_terms = np.linalg.inv(root)
        self.least_squares = x.T @ design.y
        residuals = design.y - x @ self.least_squares
        if np.linalg.norm(residuals) < 1e-12 * np.linalg.norm(design.y):
            raise InputError("The fixed effects determine the response exactly. Leave out the one that restates it.")
        self.df = len(x) - x.shape[1] if reml else len(x)
        self.constant = self.df * (1 + np.log(2 * np.pi))
        if reml:
            self.constant += 2 * np.log(abs(root.diagonal())).sum()
        self.covariances = Covariances(design.random)
        self.parts = Parts(self.covariances.groupings, np.column_stack([x, residuals]))

    def _solved(self, point: np.ndarray) -> tuple[PartsElimination, np.ndarray, np.ndarray, float]:
        """The elimination, the fixed effects, their covariance over the residual variance, and that variance."""
        elimination = PartsElimination(self.parts, self.covariances.factors(point))
        left = elimination.left
        inverse = np.linalg.inv(left[:-1, :-1])
        b = inverse @ left[:-1, -1]
        return elimination, b, inverse, (left[-1, -1] - b @ left[:-1, -1]) / self.df

    def criterion(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The deviance, its gradient, and the logarithm of each fixed effect's variance."""
        elimination, b, inverse, variance = self._solved(point)
        deviance = self.constant + elimination.logdet + self.df * np.log(variance)
        residual = np.append(-b, 1)
        by_left = np.outer(residual, residual) / variance
        if self.reml:
            deviance -= np.linalg.slogdet(inverse)[1]
            by_left[:-1, :-1] += inverse
        by_factor = elimination.slopes(by_left)
        variances = variance * ((self.to_terms @ inverse) * self.to_terms).sum(axis=1)
        return deviance, self.covariances.gradient(point, by_factor), np.log(variances)

    def fit(self) -> Fit:
        best = minimise(self.criterion, self.covariances.start(), self.parts.dense_columns)
        _, b, inverse, variance = self._solved(best.point)
        # Satterthwaite: a variance on d degrees of freedom has a logarithm whose variance is 2 / d.
        uncertainty = 2 / self.df + ((best.covariance @ best.slopes) * best.slopes).sum(axis=0)
        return Fit(
            b=self.to_terms @ (self.least_squares + b),
            covariance=variance * self.to_terms @ inverse @ self.to_terms.T,
            df=2 / uncertainty,
            random=[variance * relative for relative in self.covariances.by_term(best.point)],
            residual_sd=np.sqrt(max(variance, 0)),
            deviance=best.deviance,
            singular=self.covariances.is_singular(best.point),
            converged=best.converged and bool(self.covariances.spreads(best.point).max() < _RUNAWAY_RATIO),
        )


class _Logistic:
    """The Laplace approximation, as in glmer. A point of the search holds Λ, and then the fixed effects."""

    def __init__(self, design: Design) -> None:
        self.y = design.y
        self.df = few_levels(design)[1]
        x, root = np.linalg.qr(design.fixed.values)
        plain = _plain_logistic(x, self.y)
        _check_separation(design, x @ plain)
        self.covariances = Covariances(design.random)
        self.blocks = Blocks(self.covariances.groupings, np.empty((len(x), 0)))
        self.count = len(self.covariances.units)
        self.modes = [np.zeros((grouping.levels, grouping.effects)) for grouping in self.blocks.groupings]

        # Rescale the predictors so that their effects are about uncorrelated, with errors near 1.
        with_x = Blocks(self.blocks.groupings, x)
        factors = self.covariances.factors(self.covariances.start())
        information = Elimination(with_x, with_x.products(_weights(x @ plain)), factors).left
        rescaled = np.linalg.inv(np.linalg.cholesky(information)).T
        self.x = x @ rescaled
        self.to_terms = np.linalg.solve(root, rescaled)
        self.start = np.concatenate([self.covariances.start(), np.linalg.solve(rescaled, plain)])

    def _random_part(self, factors: list[np.ndarray], modes: list[np.ndarray]) -> np.ndarray:
        parts = zip(self.blocks.groupings, factors, modes, strict=True)
        return np.sum([grouping.fitted(mode @ factor.T) for grouping, factor, mode in parts], axis=0)

    def _penalised(self, log_odds: np.ndarray, modes: list[np.ndarray]) -> float:
        return _deviance(self.y, log_odds) + sum((mode**2).sum() for mode in modes)

    def _at_modes(self, factors: list[np.ndarray], fixed_part: np.ndarray) -> tuple[Elimination, np.ndarray, float]:
        """Find the likeliest random effects by Newton's method, and give the log odds and the deviance there."""
        modes = self.modes
        log_odds = fixed_part + self._random_part(factors, modes)
        deviance = self._penalised(log_odds, modes)
        for _ in range(100):
            weights = _weights(log_odds)
            elimination = Elimination(self.blocks, self.blocks.products(weights), factors)
            target = elimination.solve(weights * (log_odds - fixed_part) + self.y - expit(log_odds))
            change = fixed_part + self._random_part(factors, target) - log_odds
            if abs(change).max() < 1e-9:
                self.modes = target
                return elimination, log_odds + change, self._penalised(log_odds + change, target)
            for share in 0.5 ** np.arange(30):
                moved = [old + share * (new - old) for old, new in zip(modes, target, strict=True)]
                lower = self._penalised(log_odds + share * change, moved)
                if lower < deviance + 1e-7:
                    break
            modes, log_odds, deviance = moved, log_odds + share * change, lower
        raise np.linalg.LinAlgError

    def criterion(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The deviance and its gradient."""
        factors = self.covariances.factors(point[: self.count])
        elimination, log_odds, penalised = self._at_modes(factors, self.x @ point[self.count :])
        expected, weights = expit(log_odds), _weights(log_odds)
        by_factor, by_product = elimination.slopes(np.empty((0, 0)))
        # The determinant depends on the weights, and those on the log odds, in which the modes also move.
        by_log_odds = self.blocks.by_weight(by_product) * weights * (1 - 2 * expected)
        absorbed = elimination.solve(by_log_odds)
        residuals = self.y - expected
        by_row = by_log_odds - weights * self._random_part(factors, absorbed) - 2 * residuals
        for place, grouping in enumerate(self.blocks.groupings):
            by_factor[place] += grouping.sums(by_row).T @ self.modes[place]
            by_factor[place] += grouping.sums(residuals).T @ absorbed[place]
        gradient = np.concatenate([self.covariances.gradient(point[: self.count], by_factor), by_row @ self.x])
        return penalised + elimination.logdet, gradient, np.empty(0)

    def fit(self) -> Fit:
        """As in glmer, the errors come from the curvature in all the parameters, and so allow for Λ being estimated."""
        best = minimise(self.criterion, self.start, self.blocks.dense_columns)
        point = best.point[: self.count]
        return Fit(
            b=self.to_terms @ best.point[self.count :],
            covariance=self.to_terms @ best.covariance[self.count :, self.count :] @ self.to_terms.T,
            df=self.df,
            random=self.covariances.by_term(point),
            residual_sd=np.nan,
            deviance=best.deviance,
            singular=self.covariances.is_singular(point),
            converged=best.converged and bool(self.covariances.spreads(point).max() < _RUNAWAY_LOG_ODDS),
        )


def _weights(log_odds: np.ndarray) -> np.ndarray:
    return expit(log_odds) * expit(-log_odds)


def _deviance(y: np.ndarray, log_odds: np.ndarray) -> float:
    return float(2 * np.logaddexp(0, (1 - 2 * y) * log_odds).sum())


def _plain_logistic(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The coefficients without random effects, by Newton's method. Under separation they run off toward infinity."""
    b = np.zeros(x.shape[1])
    for _ in range(25):
        log_odds = x @ b
        information = x.T @ (x * _weights(log_odds)[:, None])
        step = np.linalg.lstsq(information, x.T @ (y - expit(log_odds)))[0]
        while _deviance(y, x @ (b + step)) > _deviance(y, log_odds) + 1e-7:
            step /= 2
        b += step
        if abs(x @ step).max() < 1e-6:
            break
    return b


def _check_separation(design: Design, log_odds: np.ndarray) -> None:
    """Refuse data in which some effect is best when infinite. `log_odds` is the fit without random effects."""
    if abs(log_odds).max() > 12:  # only then is the exact check worth its time
        terms = _separating_terms(design)
        if terms:
            raise InputError(
                f"There is separation: in some rows the response is predicted perfectly by {some(terms)}, as when a "
                "condition has no errors. The estimate would be infinite. Merge or leave out that condition or term."
            )
    for term in design.random:
        shares = np.bincount(term.codes, design.y) / np.bincount(term.codes)
        if np.isin(shares, (0, 1)).all():
            raise InputError(
                f"There is separation: the response never varies within a level of {term.group}, so that variance "
                f"cannot be estimated. Keep one row for each {term.group}, and leave its random effect out."
            )


def _separating_terms(design: Design) -> list[str]:
    """Look for coefficients that put no row on the wrong side of 0 and some on the right side (Konis 2007)."""
    x = design.fixed.values / abs(design.fixed.values).max(axis=0)
    signed = np.unique(x * (2 * design.y - 1)[:, None], axis=0)
    found = scipy.optimize.linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(signed)), bounds=(-1, 1))
    if not found.success or (signed @ found.x).max() < 1e-6:
        return []
    names = np.array(design.fixed.names)[design.fixed.estimable]
    return [str(name) for name in names[abs(found.x) > 1e-6] if name != INTERCEPT]
