"""The main effects and interactions of crossed factors, as weights on a design's cells and as predictors."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd


class Contrast(NamedTuple):
    term: str  # such as "filler × site"
    name: str  # such as "(what - that) × (gap - filled)"
    weights: np.ndarray  # on each cell of the design


def contrasts_of(factors: dict[str, list[str]]) -> Iterator[Contrast]:
    """The mean, which has no name, then the main effects, then the interactions."""
    for order in range(len(factors) + 1):
        for term in itertools.combinations(factors, order):
            for levels in itertools.product(*(factors[factor][1:] for factor in term)):
                compared = dict(zip(term, levels, strict=True))
                names = [f"{level} - {factors[factor][0]}" for factor, level in compared.items()]
                yield Contrast(" × ".join(term), product(names), _weights(factors, compared))


def coding(factors: dict[str, list[str]], rows: pd.DataFrame) -> pd.DataFrame:
    """Predictors `x1`, `x2` and so on for the `rows`, whose slopes are the contrasts after the mean.

    They are the inverse of the contrasts' weights. For a factor of two levels, that gives -0.5 and 0.5.
    """
    codes = np.linalg.inv([contrast.weights for contrast in contrasts_of(factors)]).round(12)
    cells = pd.MultiIndex.from_product(list(factors.values()))
    own = cells.get_indexer(pd.MultiIndex.from_frame(rows[list(factors)]))
    return pd.DataFrame(codes[own, 1:], rows.index, [f"x{number}" for number in range(1, len(cells))])


def product(names: list[str]) -> str:
    """The name of an interaction between these contrasts."""
    given = [name for name in names if name]
    return " × ".join(name if len(given) == 1 or " × " in name else f"({name})" for name in given)


def _weights(factors: dict[str, list[str]], compared: dict[str, str]) -> np.ndarray:
    """A factor in `compared` sets that level against its first. Every other factor is averaged over."""
    weights: np.ndarray = np.ones(1)
    for factor, levels in factors.items():
        if factor in compared:
            own = np.zeros(len(levels))
            own[0] = -1
            own[levels.index(compared[factor])] = 1
        else:
            own = np.full(len(levels), 1 / len(levels))
        weights = np.kron(weights, own)
    return weights
