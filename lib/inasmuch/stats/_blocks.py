"""The cross-products of a mixed model's columns, laid out in blocks as in MixedModels.jl.

The columns are Z, those of the random effects, and a few `extra` ones, such as the fixed effects and the response.

The levels of one grouping share no rows, so its effects can be eliminated level by level. That stays true of a grouping
in which the last was nested, as word forms hold tokens. These groupings are the *chain*. The others are eliminated
together, as one dense matrix.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from inasmuch.errors import InputError

MAX_CELLS = 100_000_000  # cross-products; a fit holds about five copies, so this is 4 GB
_SMALL = 200  # columns
_SPARSE = 0.04  # below this share of filled cells, a sparse product is quicker than a dense one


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
    """Where each cross-product is kept. `order` has the places of the `groupings`, in the order of elimination.

    A grouping of the chain has an array of levels × effects × columns. The columns are its own effects, those of the
    one level of each later grouping that it lies in, and then all the columns of the dense matrix.
    """

    def __init__(self, groupings: list[Grouping], extra: np.ndarray) -> None:
        self.groupings = groupings
        self.chain = longest_chain(groupings)
        self.crossed = [grouping for grouping in groupings if grouping not in self.chain]
        self.order = [groupings.index(grouping) for grouping in self.chain + self.crossed]
        self.extra = Grouping(np.zeros(len(extra), int), extra, 1)
        self.dense_effects = total_size(self.crossed)
        self.dense_columns = self.dense_effects + self.extra.size
        self.ancestors = [self._ancestors(stage) for stage in range(len(self.chain))]
        cells = (total_size(self.chain) + self.dense_columns) * self.dense_columns
        if cells > MAX_CELLS:
            raise InputError(
                f"It crosses {total_size(self.chain):,} random effects with {self.dense_effects:,} others, which "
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
        count = self.dense_effects
        dense = np.empty((self.dense_columns, self.dense_columns))
        if count:
            parts = self._summed(self.crossed, len(self.chain), weights)
            dense[:count] = np.vstack([part.reshape(-1, self.dense_columns) for part in parts])
        dense[count:, :count] = dense[:count, count:].T
        dense[count:, count:] = self.extra.values.T @ (weights[:, None] * self.extra.values)
        return [*found, dense]

    def is_sparse(self, grouping: Grouping) -> bool:
        """Whether each level of this grouping of the chain meets only a few of the dense matrix's columns."""
        met = len(grouping.codes) / grouping.levels * sum(other.effects for other in self.crossed) + self.extra.size
        return self.dense_columns > _SMALL and met < _SPARSE * self.dense_columns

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


def longest_chain(groupings: list[Grouping]) -> list[Grouping]:
    """The chain that leaves the fewest effects for the dense matrix."""
    return max((_chain(first, groupings) for first in groupings), key=total_size)


def _chain(first: Grouping, groupings: list[Grouping]) -> list[Grouping]:
    """`first`, then the largest grouping that it is nested in, and so on."""
    others = [grouping for grouping in groupings if grouping is not first]
    outer = [grouping for grouping in others if grouping.levels <= first.levels and first.within(grouping) is not None]
    if not outer:
        return [first]
    return [first, *_chain(max(outer, key=lambda grouping: grouping.size), others)]


def total_size(groupings: list[Grouping]) -> int:
    return sum(grouping.size for grouping in groupings)
