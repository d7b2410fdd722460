"""Pointwise mutual information between a feature's presence in a passage and the passage's label.

    pmi(w, l) = log p(w, l) / (p(w) p(l))

Probabilities are shares of passages, and the logarithm is natural (Liu, Webber and Rohde, §3.3).
"""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from inasmuch import stats
from inasmuch.errors import InputError, some

__all__ = ["pmi"]


def pmi(features: pd.DataFrame, labels: pd.Series, more_than: int = 15) -> pd.DataFrame:
    """Score every feature that occurs in more than `more_than` passages against every label.

    `features` has the columns `id` and `feature`; repeats within a passage count once. `labels` is indexed by id and
    lists every passage, also those with no feature. Returns `feature`, `label`, `both` (passages with both),
    `with_feature`, `with_label`, `pmi` (missing when `both` is 0), `p` (Fisher's exact test, one-sided: more often
    together than by chance) and `p_adjusted` (Benjamini-Hochberg, over all the rows), highest PMI first.

    >>> pmi(pd.DataFrame({"id": [0, 1], "feature": "must"}), pd.Series(list("aabb")), 1)["pmi"].round(2).tolist()
    [0.69, nan]
    """
    present = features[["id", "feature"]].dropna().drop_duplicates()
    if unknown := sorted(set(present["id"]) - set(labels.dropna().index)):
        raise InputError(f"The passages {some(unknown)} have features but no label. Label them or leave them out.")
    sizes = labels.value_counts().sort_index()
    frequent = present["feature"].value_counts().loc[lambda count: count > more_than].sort_index()
    pairs = pd.MultiIndex.from_product([frequent.index, sizes.index], names=["feature", "label"])
    counts = present.assign(label=present["id"].map(labels)).groupby(["feature", "label"]).size()
    table = counts.reindex(pairs, fill_value=0).rename("both").reset_index()
    table["with_feature"] = frequent.reindex(table["feature"]).to_numpy()
    table["with_label"] = sizes.reindex(table["label"]).to_numpy()
    table["pmi"] = np.log(
        table["both"].where(table["both"] > 0) * sizes.sum() / table["with_feature"] / table["with_label"]
    )
    table["p"] = hypergeom.sf(table["both"] - 1, sizes.sum(), table["with_label"], table["with_feature"])
    table["p_adjusted"] = stats.adjust(table["p"], "fdr_bh")
    return table.sort_values("pmi", ascending=False, kind="stable", ignore_index=True)
