"""The linear algebra of a mixed model, by elimination in blocks, as in MixedModels.jl.

The rows have covariance V = W⁻¹ + ZΛΛ'Z', where Z holds the random effects' columns and W the rows' weights. Both
families need log|I + Λ'Z'WZΛ|, and E'V⁻¹E for a few `extra` columns E. These come from the cross-products alone.

The levels of one grouping share no rows, so its effects can be eliminated level by level. That stays true of a grouping
in which the last was nested, as word forms hold tokens. These groupings are the *chain*. The others are eliminated
together, as one dense matrix. The gradient retraces the same steps backward.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from inasmuch.errors import InputError

MAX_CELLS = 100_000_000  # cross-products; a fit holds about five copies, so this is 4 GB


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` numbers each row's level from 0, and `values` has a column for each effect that varies by level."""

    codes: np.ndarray
    values: np.ndarray
    levels: int

    @property
    def effects(self) -> int:
        return self.values.shape[1]

    @property
    def size(self) -> int:
        return self.levels * self.effects

    def sums(self, by_row: np.ndarray) -> np.ndarray:
        """Z' times a vector, with a row for each level."""
        return np.column_stack([np.bincount(self.codes, by_row * column, self.levels) for column in self.values.T])

    def fitted(self, by_level: np.ndarray) -> np.ndarray:
        """Z times the effects of each level."""
        return np.einsum("re,re->r", self.values, by_level[self.codes])

    def within(self, outer: "Grouping") -> np.ndarray | None:
        """The level of `outer` that each level lies in, or None if some lie in several."""
        parents = np.zeros(self.levels, int)
        parents[self.codes] = outer.codes
        return parents if np.array_equal(parents[self.codes], outer.codes) else None


@dataclass(frozen=True)
class _Ancestor:
    """A later grouping of the chain, seen from an earlier one."""

    stage: int
    parents: np.ndarray
    children: csr_array  # sums the earlier grouping's levels within each of this one's
    start: int  # where its effects begin, among the columns that follow the earlier grouping's own
    stop: int


class Blocks:
    """Where each cross-product is kept. `groupings` is in the order of elimination.

    A grouping of the chain has an array of levels × effects × columns. The columns are its own effects, those of the
    one level of each later grouping that it lies in, and then all the columns of the dense matrix.
    """

    def __init__(self, groupings: list[Grouping], extra: np.ndarray) -> None:
        self.chain = max((_chain(first, groupings) for first in groupings), key=_total_size)
        self.crossed = [grouping for grouping in groupings if grouping not in self.chain]
        self.groupings = self.chain + self.crossed
        self.extra = Grouping(np.zeros(len(extra), int), extra, 1)
        edges = np.cumsum([0, *(grouping.size for grouping in self.crossed)])
        self.spans = [slice(start, stop) for start, stop in pairwise(edges)]
        self.dense_effects = int(edges[-1])
        self.dense_columns = self.dense_effects + self.extra.size
        self.ancestors = [self._ancestors(stage) for stage in range(len(self.chain))]
        cells = (_total_size(self.chain) + self.dense_columns) * self.dense_columns
        if cells > MAX_CELLS:
            raise InputError(
                f"It crosses {_total_size(self.chain):,} random effects with {self.dense_effects:,} others, which "
                f"takes {cells:,} cross-products. The limit is {MAX_CELLS:,}. Leave out a slope or a grouping."
            )

    def _ancestors(self, stage: int) -> list[_Ancestor]:
        inner = self.chain[stage]
        found, start = [], 0
        for later, outer in enumerate(self.chain[stage + 1 :], stage + 1):
            parents = inner.within(outer)
            assert parents is not None
            children = csr_array((np.ones(inner.levels), (parents, np.arange(inner.levels))))
            found.append(_Ancestor(later, parents, children, start, start + outer.effects))
            start += outer.effects
        return found

    def _partners(self, stage: int) -> tuple[np.ndarray, np.ndarray, int]:
        """For each row, its values from this stage on and the columns that they fall in; and the count of columns."""
        local = self.chain[stage:]
        width = sum(grouping.effects for grouping in local)
        columns = [np.broadcast_to(np.arange(width), (len(self.extra.codes), width))]
        for grouping in [*self.crossed, self.extra]:
            columns.append(width + grouping.codes[:, None] * grouping.effects + np.arange(grouping.effects))
            width += grouping.size
        values = np.hstack([grouping.values for grouping in [*local, *self.crossed, self.extra]])
        return values, np.hstack(columns), width

    def products(self, weights: np.ndarray) -> list[np.ndarray]:
        """The weighted cross-products: an array for each grouping of the chain, and last the dense matrix."""
        found = [self._summed([grouping], stage, weights)[0] for stage, grouping in enumerate(self.chain)]
        dense = [*self.crossed, self.extra]
        parts = self._summed(dense, len(self.chain), weights)
        rows = [part.reshape(grouping.size, self.dense_columns) for grouping, part in zip(dense, parts, strict=True)]
        return [*found, np.vstack(rows)]

    def _summed(self, groupings: list[Grouping], stage: int, weights: np.ndarray) -> list[np.ndarray]:
        values, columns, width = self._partners(stage)
        found = []
        for grouping in groupings:
            places = (grouping.codes[:, None] * width + columns).ravel()
            sums = np.empty((grouping.levels, grouping.effects, width))
            for effect, column in enumerate(grouping.values.T):
                terms = (weights * column)[:, None] * values
                sums[:, effect] = np.bincount(places, terms.ravel(), grouping.levels * width).reshape(len(sums), width)
            found.append(sums)
        return found

    def by_weight(self, slopes: list[np.ndarray]) -> np.ndarray:
        """Given the `slopes` of a function in the cross-products, its slope in each row's weight."""
        total = np.zeros(len(self.extra.codes))
        for stage, grouping in enumerate(self.chain):
            values, columns, _ = self._partners(stage)
            values[:, grouping.effects :] *= 2  # these products are kept once, and stand on both sides of the diagonal
            for effect, column in enumerate(grouping.values.T):
                total += column * (slopes[stage][grouping.codes[:, None], effect, columns] * values).sum(axis=1)
        values, columns, _ = self._partners(len(self.chain))
        for place, column in zip(columns.T, values.T, strict=True):
            total += column * (slopes[-1][place[:, None], columns] * values).sum(axis=1)
        return total


def _chain(first: Grouping, groupings: list[Grouping]) -> list[Grouping]:
    """`first`, then the largest grouping that it is nested in, and so on."""
    others = [grouping for grouping in groupings if grouping is not first]
    outer = [grouping for grouping in others if grouping.levels <= first.levels and first.within(grouping) is not None]
    if not outer:
        return [first]
    return [first, *_chain(max(outer, key=lambda grouping: grouping.size), others)]


def _total_size(groupings: list[Grouping]) -> int:
    return sum(grouping.size for grouping in groupings)


@dataclass(frozen=True)
class _Step:
    """One elimination. `own` is D, the effects' products with each other, and `rest` is C, those with later columns."""

    own: np.ndarray
    rest: np.ndarray
    half: np.ndarray  # (I + Λ'DΛ)⁻¹Λ'
    kernel: np.ndarray  # K, which is Λ times `half`. The later columns' products lose C'KC.


class Elimination:
    """`logdet` is log|I + Λ'Z'WZΛ| and `left` is E'V⁻¹E, given Λ as one of the `factors` for each grouping."""

    def __init__(self, blocks: Blocks, products: list[np.ndarray], factors: list[np.ndarray]) -> None:
        self.blocks = blocks
        self.factors = factors
        self.logdet = 0.0
        remaining = [products[0], *(part.copy() for part in products[1:])]
        self.steps = [self._eliminate_levels(stage, remaining) for stage in range(len(blocks.chain))]
        self.last = self._eliminate_dense(remaining[-1])
        count = blocks.dense_effects
        self.left = remaining[-1][count:, count:] - self.last.rest.T @ (self.last.kernel @ self.last.rest)

    def _eliminate_levels(self, stage: int, remaining: list[np.ndarray]) -> _Step:
        factor = self.factors[stage]
        own, rest = remaining[stage][:, :, : len(factor)], remaining[stage][:, :, len(factor) :]
        precision = factor.T @ own @ factor + np.eye(len(factor))
        self.logdet += 2 * np.log(np.linalg.cholesky(precision).diagonal(axis1=1, axis2=2)).sum()
        half = np.linalg.inv(precision) @ factor.T
        kernel = factor @ half
        explained = _times(kernel, rest)
        for outer in self.blocks.ancestors[stage]:
            lost = _times(rest[:, :, outer.start : outer.stop].mT, explained[:, :, outer.start :])
            remaining[outer.stage] -= (outer.children @ lost.reshape(len(lost), -1)).reshape(-1, *lost.shape[1:])
        remaining[-1] -= self._dense_part(rest).T @ self._dense_part(explained)
        return _Step(own, rest, half, kernel)

    def _eliminate_dense(self, products: np.ndarray) -> _Step:
        count = self.blocks.dense_effects
        own, rest = products[:count, :count], products[:count, count:]
        if not count:
            return _Step(own, rest, own, own)
        factors = self.factors[len(self.steps) :]
        transposed = [factor.T for factor in factors]
        precision = self._scaled(transposed, self._scaled(transposed, own).T)
        precision[np.diag_indices(count)] += 1
        root = scipy.linalg.cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)
        self.logdet += 2 * np.log(root.diagonal()).sum()
        lower = scipy.linalg.lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        inverse = lower + lower.T
        inverse[np.diag_indices(count)] /= 2
        half = np.ascontiguousarray(self._scaled(factors, inverse).T)
        return _Step(own, rest, half, self._scaled(factors, half))

    def _scaled(self, factors: list[np.ndarray], matrix: np.ndarray) -> np.ndarray:
        """The block-diagonal matrix that repeats each crossed grouping's factor for its levels, times `matrix`."""
        product = np.empty(matrix.shape)
        for factor, span in zip(factors, self.blocks.spans, strict=True):
            by_level = matrix[span].reshape(-1, len(factor), matrix.shape[1])
            product[span] = _times(factor, by_level).reshape(-1, matrix.shape[1])
        return product

    def _dense_part(self, array: np.ndarray) -> np.ndarray:
        """The columns that belong to the dense matrix, with a row for each level and effect."""
        levels, effects, columns = array.shape
        return array.reshape(levels * effects, columns)[:, columns - self.blocks.dense_columns :]

    def solve(self, by_row: np.ndarray) -> list[np.ndarray]:
        """(I + Λ'Z'WZΛ)⁻¹Λ'Z' times a vector: for each grouping, a row per level. There must be no extra columns."""
        blocks = self.blocks
        sums = [grouping.sums(by_row)[:, :, None] for grouping in blocks.chain]
        dense = np.concatenate([[], *(grouping.sums(by_row).ravel() for grouping in blocks.crossed)])
        for stage, step in enumerate(self.steps):
            explained = step.kernel @ sums[stage]
            for outer in blocks.ancestors[stage]:
                lost = step.rest[:, :, outer.start : outer.stop].mT @ explained
                sums[outer.stage] -= (outer.children @ lost[:, :, 0])[:, :, None]
            dense -= explained.ravel() @ self._dense_part(step.rest)

        crossed = self.last.half @ dense
        crossed_effects = self.last.kernel @ dense
        solved = {}
        for stage, step in reversed(list(enumerate(self.steps))):
            unexplained = sums[stage] - (self._dense_part(step.rest) @ crossed_effects).reshape(sums[stage].shape)
            for outer in blocks.ancestors[stage]:
                effects = solved[outer.stage] @ self.factors[outer.stage].T
                unexplained -= step.rest[:, :, outer.start : outer.stop] @ effects[outer.parents, :, None]
            solved[stage] = (step.half @ unexplained)[:, :, 0]
        spans = zip(blocks.crossed, blocks.spans, strict=True)
        in_chain = [solved[stage] for stage in range(len(self.steps))]
        return in_chain + [crossed[span].reshape(grouping.levels, -1) for grouping, span in spans]

    def slopes(self, by_left: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The slopes of `logdet` + f(`left`) in each factor and in the cross-products. `by_left` is the slope of f."""
        by_crossed, by_dense = self._dense_slopes(by_left)
        by_factor, by_product = {}, {}
        for stage, step in reversed(list(enumerate(self.steps))):
            pulled = np.zeros(step.rest.shape)  # C times the slopes in the later columns' products
            np.matmul(self._dense_part(step.rest), by_dense, out=self._dense_part(pulled))
            for outer in self.blocks.ancestors[stage]:
                slopes = by_product[outer.stage][outer.parents]
                beyond = slopes[:, :, outer.stop - outer.start :]
                pulled[:, :, outer.start :] += _times(step.rest[:, :, outer.start : outer.stop], slopes)
                pulled[:, :, outer.start : outer.stop] += step.rest[:, :, outer.stop :] @ beyond.mT
            inner = pulled @ step.rest.mT
            by_factor[stage] = 2 * ((step.own - inner + step.own @ step.kernel @ inner) @ step.half.mT).sum(axis=0)
            by_own = step.kernel + step.kernel @ inner @ step.kernel
            by_product[stage] = np.concatenate([by_own, _times(-step.kernel, pulled)], axis=2)
        stages = range(len(self.steps))
        return [*(by_factor[s] for s in stages), *by_crossed], [*(by_product[s] for s in stages), by_dense]

    def _dense_slopes(self, by_left: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        step = self.last
        explained = step.kernel @ step.rest
        pulled = (step.rest - step.own @ explained) @ by_left
        solved = step.half @ step.rest
        by_factor = []
        for grouping, span in zip(self.blocks.crossed, self.blocks.spans, strict=True):
            gained = _level_products(step.own[span], step.half[span], grouping)
            by_factor.append(2 * (gained - _level_products(pulled[span], solved[span], grouping)))
        by_rest = -explained @ by_left
        return by_factor, np.block([[step.kernel - by_rest @ explained.T, by_rest], [by_rest.T, by_left]])


def _times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` for stacks of matrices. With one effect a plain product is the same, and much quicker."""
    return a * b if a.shape[-1] == 1 else a @ b


def _level_products(a: np.ndarray, b: np.ndarray, grouping: Grouping) -> np.ndarray:
    """The sum of the diagonal blocks of `a @ b.T`, of which there is one for each level."""
    shape = (grouping.levels, grouping.effects, a.shape[1])
    return (a.reshape(shape) @ b.reshape(shape).mT).sum(axis=0)
