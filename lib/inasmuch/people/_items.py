"""Which texts are the conditions of one item? They share most of their words, so they are not independent."""

import numpy as np
import pandas as pd
import regex
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from inasmuch.errors import InputError

_WORD = regex.compile(r"\p{Han}|\p{Hiragana}|\p{Katakana}|\p{Thai}|[\w\p{M}]+|\S")
_FEWEST = 4  # items that a column must make
_COMMON = 200  # texts; a pair of words that is in more of them says nothing, and would make the search quadratic


def find(texts: pd.Series, columns: pd.DataFrame, setting: str) -> tuple[pd.Series, str]:
    """Each text's item, and a phrase that says how it was found. `columns` has the user's values for each text.

    The item is the coarsest column whose groups have much more in common than other texts have. Failing that, texts
    that share half of their word pairs are one item. `setting` is the parameter that a message asks for.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    options = {"tokenizer": _WORD.findall, "token_pattern": None}
    words = TfidfVectorizer(**options).fit_transform(texts)
    overall = _likeness(words, np.zeros(len(texts), int))
    for name in columns.nunique().sort_values(kind="stable").index:
        groups = pd.factorize(columns[name], use_na_sentinel=False)[0]
        shared = columns[name].duplicated(keep=False).mean()
        if groups.max() + 1 >= _FEWEST and shared >= 0.5 and _likeness(words, groups) > overall + 0.25:
            return columns[name].astype(str), f"going by the column `{name}`, whose groups share their words"

    pairs = csr_array(TfidfVectorizer(ngram_range=(2, 2), **options).fit_transform("^ " + texts))
    pairs = pairs[:, np.flatnonzero((pairs > 0).sum(axis=0) <= _COMMON)]
    count, groups = connected_components(pairs @ pairs.T > 0.5, directed=False)
    if np.bincount(groups).max() > max(8, len(texts) / _FEWEST):
        raise InputError(
            f"Many texts share most of their words, and no column sorts them into items. Set `{setting}` to the column "
            "that does. If the texts are independent, set it to one that has a value for each."
        )
    how = "going by the words that they share" if count < len(texts) else "as no two share most of their words"
    return pd.Series((groups + 1).astype(str), texts.index), how


def _likeness(vectors: csr_array, groups: np.ndarray) -> float:
    """The mean cosine of two texts in one group."""
    sums, sizes = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ vectors, np.bincount(groups)
    return float((sums.power(2).sum() - len(groups)) / max(1, (sizes * (sizes - 1)).sum()))
