"""How common each class is, when the classes come from a classifier that makes errors.

Counting a classifier's answers is biased toward the classes that it overuses. Here the answers are a multinomial
sample from `shares @ errors`, where row i of `errors` is how the classifier answers passages of class i.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some

_DRAWS, _STEPS = 1000, 150


def shares(
    table: pd.DataFrame,
    classes: Sequence[str],
    confusion: Mapping[str, Mapping[str, int]] | None = None,
    by: Sequence[str] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Per `by` and `function`: the `count` of `n` rows so `predicted`, that `share`, and an `estimate` of the true one.

    `confusion[true][predicted]` counts held-out passages. The estimate is a posterior mean, and `ci_low` to `ci_high`
    a central 95% interval, under Jeffreys' prior on the shares. Each draw takes its error rates from a Dirichlet on the
    held-out counts, so the interval covers the sample, the errors and how well they are known. It assumes independent
    rows, and the same error rates in every group. With no `confusion`, it covers the sample alone. Rows with no
    `predicted` are not counted.
    """
    classes, table = list(classes), table.dropna(subset="predicted")
    if unknown := sorted({*table["predicted"], *(confusion or ())} - set(classes)):
        raise InputError(
            f"{some(unknown)} is not among the functions {some(classes)}. Give the weights that were used."
        )
    random, size = np.random.default_rng(seed), len(classes)
    errors = np.tile(np.eye(size), (_DRAWS, 1, 1))
    if confusion:
        held_out = np.array([[confusion.get(true, {}).get(answer, 0) for answer in classes] for true in classes])
        errors = np.stack([random.dirichlet(row + 1 / size, _DRAWS) for row in held_out], axis=1)
    rows = []
    for keys, group in table.groupby(list(by), dropna=False) if by else [((), table)] * (len(table) > 0):
        counts = group["predicted"].value_counts().reindex(classes, fill_value=0).to_numpy()
        draws = _posterior(counts, errors, random)
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        columns = zip(classes, counts, counts / len(group), draws.mean(axis=0), low, high, strict=True)
        rows += [(*keys, name, count, len(group), *rest) for name, count, *rest in columns]
    return pd.DataFrame(rows, columns=[*by, "function", "count", "n", "share", "estimate", "ci_low", "ci_high"])


def _posterior(counts: np.ndarray, errors: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A Gibbs chain for each draw of the error rates: deal each answer's rows to true classes, then draw the shares."""
    draws = random.dirichlet(counts + 0.5, len(errors))
    for _ in range(_STEPS):
        joint = errors.transpose(0, 2, 1) * draws[:, None, :] + 1e-300  # draw, answer, true class
        true = random.multinomial(counts, joint / joint.sum(axis=2, keepdims=True)).sum(axis=1)
        draws = random.gamma(true + 0.5)
        draws /= draws.sum(axis=1, keepdims=True)
    return draws
