"""Split a linear model's rows into parts that share few levels, so that no part needs a large dense matrix.

In a crowd study, each batch of items has raters of its own, and perhaps a few fillers that everyone rates. Each part is
eliminated alone, with the shared levels among its extra columns. Those are eliminated last. Most designs are one part.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from inasmuch.stats._blocks import Blocks, Grouping, longest_chain, total_size
from inasmuch.stats._elimination import DenseStep, Elimination

_PART = 200  # random effects; smaller parts would gain nothing
_SHARED = (0, 8, 32, 128)  # how many of the busiest levels to try setting aside


class Parts:
    """`shared` has the number of shared levels of each grouping that has any, by its place among the `groupings`."""

    def __init__(self, groupings: list[Grouping], extra: np.ndarray) -> None:
        self.shared: dict[int, int] = {}
        split = _split(groupings)
        if split is None:
            self.blocks = [Blocks(groupings, extra)]
        else:
            parts, shared = split
            self.shared = {place: len(levels) for place, levels in enumerate(shared) if len(levels)}
            self.blocks = [_part(groupings, shared, extra, np.flatnonzero(parts == part)) for part in np.unique(parts)]
        self.products = [blocks.products(np.ones(len(blocks.extra.codes))) for blocks in self.blocks]
        self.dense_columns = max(blocks.dense_columns for blocks in self.blocks)


class PartsElimination:
    """`logdet` and `left` are as for `Elimination`, over all the rows."""

    def __init__(self, parts: Parts, factors: list[np.ndarray]) -> None:
        self.shared = parts.shared
        pairs = zip(parts.blocks, parts.products, strict=True)
        self.each = [Elimination(blocks, products, factors) for blocks, products in pairs]
        together = np.sum([part.left for part in self.each], axis=0)
        self.last = DenseStep(together, list(self.shared.values()), [factors[place] for place in self.shared])
        self.logdet = self.last.logdet + sum(part.logdet for part in self.each)
        self.left = self.last.left

    def slopes(self, by_left: np.ndarray) -> list[np.ndarray]:
        """The slopes of `logdet` + f(`left`) in each factor. `by_left` is the slope of f."""
        by_shared, by_together = self.last.slopes(by_left)
        by_part = [part.slopes(by_together)[0] for part in self.each]
        by_factor = [np.sum(slopes, axis=0) for slopes in zip(*by_part, strict=True)]
        for place, slopes in zip(self.shared, by_shared, strict=True):
            by_factor[place] += slopes
        return by_factor


def _split(groupings: list[Grouping]) -> tuple[np.ndarray, list[np.ndarray]] | None:
    """Each row's part, and each grouping's shared levels; or None if splitting would not pay."""
    count = len(groupings[0].codes)
    in_chain = total_size(longest_chain(groupings))
    crossed = total_size(groupings) - in_chain
    if crossed <= _PART or count > in_chain * crossed / 20:  # small, or most levels meet
        return None
    starts = np.cumsum([0, *(grouping.levels for grouping in groupings)])
    levels = np.concatenate([start + grouping.codes for start, grouping in zip(starts, groupings, strict=False)])
    rows = np.tile(np.arange(count), len(groupings))
    effects = np.repeat([grouping.effects for grouping in groupings], np.diff(starts))
    busiest = np.argsort(-np.bincount(levels), kind="stable")
    for aside in _SHARED:
        is_shared = np.isin(np.arange(len(effects)), busiest[:aside])
        kept = ~is_shared[levels]
        nodes = count + len(effects)  # a row is linked to each of its levels
        links = csr_array((np.ones(kept.sum()), (rows[kept], count + levels[kept])), (nodes, nodes))
        _, components = connected_components(links, directed=False)
        sizes = np.bincount(components[count:], effects * ~is_shared, components.max() + 1)
        if sizes.max() < sizes.sum() / 3:
            parts = np.cumsum(sizes) // _PART
            return parts[components[:count]], [np.flatnonzero(flags) for flags in np.split(is_shared, starts[1:-1])]
    return None


def _part(groupings: list[Grouping], shared: list[np.ndarray], extra: np.ndarray, rows: np.ndarray) -> Blocks:
    """A shared level keeps a place in its grouping with values of 0, and its real values go among the extra columns."""
    local, columns = [], []
    for grouping, levels in zip(groupings, shared, strict=True):
        codes, values = grouping.codes[rows], grouping.values[rows]
        columns += [values * (codes == level)[:, None] for level in levels]
        is_shared = np.isin(codes, levels)
        present, renumbered = np.unique(np.where(is_shared, -1, codes), return_inverse=True)
        local.append(Grouping(renumbered, values * ~is_shared[:, None], len(present)))
    return Blocks(local, np.hstack([*columns, extra[rows]]))
