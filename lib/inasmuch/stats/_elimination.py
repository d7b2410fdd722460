"""The linear algebra of a mixed model: eliminate the random effects from the cross-products, block by block.

The rows have covariance V = W⁻¹ + ZΛΛ'Z', where W holds their weights and Λ repeats each grouping's `factor` for its
levels. Both families need log|I + Λ'Z'WZΛ|, and E'V⁻¹E for the extra columns E.

In each step, D (`own`) holds some effects' products with each other, and C (`rest`) their products with later columns.
With H (`half`) = (I + Λ'DΛ)⁻¹Λ' and K (`kernel`) = ΛH, the products of the later columns lose C'KC. The gradient
retraces the steps backward. A name such as `by_factor` means a slope: that of the deviance in each entry of the factor.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from inasmuch.stats._blocks import Blocks


class DenseStep:
    """Eliminates the first columns of a matrix of `products`: those of groupings with these `levels` and `factors`."""

    def __init__(self, products: np.ndarray, levels: list[int], factors: list[np.ndarray]) -> None:
        self.levels = levels
        edges = np.cumsum([0, *(count * len(factor) for count, factor in zip(levels, factors, strict=True))])
        self.spans = [slice(start, stop) for start, stop in pairwise(edges)]
        count = edges[-1]
        self.own, self.rest = products[:count, :count], products[:count, count:]
        self.logdet, self.half, self.kernel = 0.0, self.own, self.own
        if count:
            transposed = [factor.T for factor in factors]
            precision = self._scaled(transposed, self._scaled(transposed, self.own).T)
            precision[np.diag_indices(count)] += 1
            self.logdet, inverse = _inverted(precision)
            self.half = np.ascontiguousarray(self._scaled(factors, inverse).T)
            self.kernel = self._scaled(factors, self.half)
        self.explained = self.kernel @ self.rest
        self.left = products[count:, count:] - self.rest.T @ self.explained

    def _scaled(self, factors: list[np.ndarray], matrix: np.ndarray) -> np.ndarray:
        """The block-diagonal matrix that repeats each factor for its levels, times `matrix`."""
        product = np.empty(matrix.shape)
        for factor, span in zip(factors, self.spans, strict=True):
            by_level = matrix[span].reshape(-1, len(factor), matrix.shape[1])
            product[span] = _times(factor, by_level).reshape(-1, matrix.shape[1])
        return product

    def slopes(self, by_left: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """As for `Elimination`."""
        pulled = (self.rest - self.own @ self.explained) @ by_left
        solved = self.half @ self.rest
        by_factor = []
        for levels, span in zip(self.levels, self.spans, strict=True):
            gained = _diagonal_sum(self.own[span], self.half[span], levels)
            by_factor.append(2 * (gained - _diagonal_sum(pulled[span], solved[span], levels)))
        count = len(self.own)
        by_product = np.empty((count + len(by_left),) * 2)
        by_rest = -self.explained @ by_left
        by_product[:count, :count] = self.kernel - by_rest @ self.explained.T
        by_product[:count, count:] = by_rest
        by_product[count:, :count] = by_rest.T
        by_product[count:, count:] = by_left
        return by_factor, by_product


@dataclass(frozen=True)
class _LevelStep:
    """A step of the chain. Each array has a matrix for every level. `coupling` is the dense matrix's part of `rest`."""

    factor: np.ndarray
    own: np.ndarray
    rest: np.ndarray
    half: np.ndarray
    kernel: np.ndarray
    coupling: Any


class Elimination:
    """`logdet` is log|I + Λ'Z'WZΛ| and `left` is E'V⁻¹E, given one of the `factors` for each grouping."""

    def __init__(self, blocks: Blocks, products: list[np.ndarray], factors: list[np.ndarray]) -> None:
        self.blocks = blocks
        self.logdet = 0.0
        ordered = [factors[place] for place in blocks.order]
        stages = len(blocks.chain)
        remaining = [products[0], *(part.copy() for part in products[1:])]
        self.steps = [self._eliminate_levels(stage, ordered[stage], remaining) for stage in range(stages)]
        self.last = DenseStep(remaining[-1], [grouping.levels for grouping in blocks.crossed], ordered[stages:])
        self.logdet += self.last.logdet
        self.left = self.last.left

    def _eliminate_levels(self, stage: int, factor: np.ndarray, remaining: list[np.ndarray]) -> _LevelStep:
        own, rest = remaining[stage][:, :, : len(factor)], remaining[stage][:, :, len(factor) :]
        precision = factor.T @ own @ factor + np.eye(len(factor))
        self.logdet += 2 * np.log(np.linalg.cholesky(precision).diagonal(axis1=1, axis2=2)).sum()
        half = np.linalg.inv(precision) @ factor.T
        kernel = factor @ half
        explained = _times(kernel, rest)
        for outer in self.blocks.ancestors[stage]:
            lost = _times(rest[:, :, outer.start : outer.stop].mT, explained[:, :, outer.start :])
            remaining[outer.stage] -= (outer.children @ lost.reshape(len(lost), -1)).reshape(-1, *lost.shape[1:])
        coupling: Any = self._dense_part(rest)
        if self.blocks.is_sparse(self.blocks.chain[stage]):
            filled = np.divmod(np.flatnonzero(coupling != 0), coupling.shape[1])
            coupling = csr_array((coupling[filled], filled), coupling.shape)
        remaining[-1] -= coupling.T @ self._dense_part(explained)
        return _LevelStep(factor, own, rest, half, kernel, coupling)

    def _dense_part(self, array: np.ndarray) -> np.ndarray:
        """A view of the columns that belong to the dense matrix, with a row for each level and effect."""
        levels, effects, columns = array.shape
        return array.reshape(levels * effects, columns)[:, columns - self.blocks.dense_columns :]

    def _as_given(self, in_chain: dict[int, np.ndarray], crossed: list[np.ndarray]) -> list[np.ndarray]:
        """One array for each grouping, back in the order of `blocks.groupings`."""
        ordered = [in_chain[stage] for stage in range(len(self.steps))] + crossed
        return [ordered[place] for place in np.argsort(self.blocks.order)]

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
            dense -= step.coupling.T @ explained.ravel()

        crossed = self.last.half @ dense
        crossed_effects = self.last.kernel @ dense
        solved: dict[int, np.ndarray] = {}
        for stage, step in reversed(list(enumerate(self.steps))):
            unexplained = sums[stage] - (step.coupling @ crossed_effects).reshape(sums[stage].shape)
            for outer in blocks.ancestors[stage]:
                effects = solved[outer.stage] @ self.steps[outer.stage].factor.T
                unexplained -= step.rest[:, :, outer.start : outer.stop] @ effects[outer.parents, :, None]
            solved[stage] = (step.half @ unexplained)[:, :, 0]
        spans = zip(self.last.levels, self.last.spans, strict=True)
        return self._as_given(solved, [crossed[span].reshape(levels, -1) for levels, span in spans])

    def slopes(self, by_left: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The slopes of `logdet` + f(`left`) in each factor and in the cross-products. `by_left` is the slope of f."""
        by_crossed, by_dense = self.last.slopes(by_left)
        by_factor: dict[int, np.ndarray] = {}
        by_product: dict[int, np.ndarray] = {}
        for stage, step in reversed(list(enumerate(self.steps))):
            effects = len(step.factor)
            slopes = np.zeros((*step.own.shape[:2], effects + step.rest.shape[2]))
            pulled = slopes[:, :, effects:]  # C times the slopes in the later columns' products
            self._dense_part(slopes)[:] = step.coupling @ by_dense
            for outer in self.blocks.ancestors[stage]:
                later = by_product[outer.stage][outer.parents]
                beyond = later[:, :, outer.stop - outer.start :]
                pulled[:, :, outer.start :] += _times(step.rest[:, :, outer.start : outer.stop], later)
                pulled[:, :, outer.start : outer.stop] += step.rest[:, :, outer.stop :] @ beyond.mT
            inner = pulled @ step.rest.mT
            by_factor[stage] = 2 * ((step.own - inner + step.own @ step.kernel @ inner) @ step.half.mT).sum(axis=0)
            slopes[:, :, :effects] = step.kernel + step.kernel @ inner @ step.kernel
            slopes[:, :, effects:] = _times(-step.kernel, pulled)
            by_product[stage] = slopes
        return self._as_given(by_factor, by_crossed), [*(by_product[stage] for stage in sorted(by_product)), by_dense]


def _inverted(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """The log determinant and the inverse of a positive definite matrix, which is overwritten."""
    root = scipy.linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    logdet = 2 * np.log(root.diagonal()).sum()
    lower = scipy.linalg.lapack.dpotri(root, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    inverse[np.diag_indices(len(inverse))] /= 2
    return logdet, inverse


def _times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` for stacks of matrices. With one effect a plain product is the same, and much quicker."""
    return a * b if a.shape[-1] == 1 else a @ b


def _diagonal_sum(a: np.ndarray, b: np.ndarray, levels: int) -> np.ndarray:
    """The sum of the diagonal blocks of `a @ b.T`, of which there is one for each level."""
    shape = (levels, len(a) // levels, a.shape[1])
    return (a.reshape(shape) @ b.reshape(shape).mT).sum(axis=0)
