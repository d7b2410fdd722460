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


def pmi(
    features: pd.DataFrame,
    labels: pd.Series,
    more_than: int = 15,
    *,
    by: str = "",
    stated: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Score every feature that occurs in more than `more_than` passages against every label.

    `features` has the columns `id` and `feature`; repeats within a passage count once. `labels` is indexed by id and
    lists every passage, also those with no feature. Returns `feature`, `label`, `both` (passages with both),
    `with_feature`, `with_label`, `pmi` (missing when `both` is 0), `p` (Fisher's exact test, one-sided: more often
    together than by chance) and `p_adjusted` (Benjamini-Hochberg, over all the rows), highest PMI first.

    `by` names a column of `features`, such as the side of the passage. Each value is scored and corrected apart.

    `stated` lists associations that were stated in advance, by `feature`, `label` and the column `by`. They form one
    `family` of tests, with Holm's correction, and all the other rows form an exploratory one. Each stated association
    gets a `verdict`. It "held" if it is significant, and "did not hold" if the pair is significantly rarer than chance.

    >>> pmi(pd.DataFrame({"id": [0, 1], "feature": "must"}), pd.Series(list("aabb")), 1)["pmi"].round(2).tolist()
    [0.69, nan]
    """
    labels = labels.dropna()
    if unknown := sorted(set(features.dropna(subset="feature")["id"]) - set(labels.index)):
        raise InputError(f"The passages {some(unknown)} have features but no label. Label them or leave them out.")
    if by:
        groups = list(features.groupby(by, sort=False)) or [("", features)]
        parts = [_scored(rows, labels, more_than).assign(**{by: name}) for name, rows in groups]
        table = pd.concat(parts, ignore_index=True)
        table.insert(0, by, table.pop(by))
    else:
        table = _scored(features, labels, more_than)
    if table.empty:  # with no values to go by, pandas would take the names for numbers
        table = table.astype(dict.fromkeys(table.columns.intersection([by, "feature", "label"]), str))
    return table if stated is None else _in_families(table, stated, len(labels))


def _in_families(table: pd.DataFrame, stated: pd.DataFrame, passages: int) -> pd.DataFrame:
    is_stated = pd.MultiIndex.from_frame(table[stated.columns]).isin(pd.MultiIndex.from_frame(stated))
    in_advance = stats.adjust(table["p"].where(is_stated))
    exploratory = stats.adjust(table["p"].mask(is_stated), "fdr_bh")
    rarer = pd.Series(hypergeom.cdf(table["both"], passages, table["with_label"], table["with_feature"]), table.index)
    verdicts = {
        "": ~is_stated,
        stats.HELD: in_advance < 0.05,
        stats.DID_NOT_HOLD: stats.adjust(rarer.where(is_stated)) < 0.05,
    }
    return table.assign(
        p_adjusted=in_advance.fillna(exploratory),
        family=np.where(is_stated, "stated in advance", "exploratory"),
        verdict=np.select(list(verdicts.values()), list(verdicts), stats.INCONCLUSIVE),
    )


def _scored(features: pd.DataFrame, labels: pd.Series, more_than: int) -> pd.DataFrame:
    present = features[["id", "feature"]].dropna().drop_duplicates()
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
