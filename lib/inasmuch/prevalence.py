"""How common each class is, when the classes come from a classifier that makes errors.

Counting a classifier's answers is biased toward the classes that it overuses. Here the answers are a multinomial
sample from `shares @ errors`, where row i of `errors` is how the classifier answers passages of class i.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from inasmuch.errors import InputError, some

__all__ = ["shares"]
_DRAWS, _STEPS = 1000, 150


def shares(
    table: pd.DataFrame,
    classes: Sequence[str],
    confusion: Mapping[str, Mapping[str, int]] | None = None,
    by: Sequence[str] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """How common each of the `classes` is in each group `by` of a `table` with a classifier's answers in `predicted`.

    Returns `function`, the `count` of `n` rows with that answer, that `share`, and an `estimate` of the true one.
    `confusion` counts held-out passages, by true class and then by answer. The estimate is a posterior mean under
    Jeffreys' prior, drawn with this `seed`. Its 95% interval, `ci_low` to `ci_high`, covers the sample, the errors and
    how well they are known; with no `confusion`, the sample alone. It assumes independent rows, and the same error
    rates in every group. Rows with no answer are not counted.

    >>> shares(pd.DataFrame({"predicted": list("aaab")}), ["a", "b"])["share"].tolist()
    [0.75, 0.25]
    """
    by = [by] if isinstance(by, str) else by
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
    for (_, *keys), group in table.groupby([np.zeros(len(table)), *by], dropna=False):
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
