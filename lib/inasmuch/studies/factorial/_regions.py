"""Surprisal by region. Values are in nats, as the field plots them, so higher means less expected."""

import numpy as np
import pandas as pd

from inasmuch.contrasts import BY_PARTICIPANT
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.tables.columns import set_aside

_KEYS = ["id", "frame", "condition"]


def by_region(study: FactorialStudy, sentences: pd.DataFrame, tokens: pd.DataFrame) -> pd.DataFrame:
    """The surprisal of each of the `study`'s regions in each of the `sentences`, from their table of `tokens`.

    Returns a row per sentence and region: `id`, `frame`, `condition`, `region`, `words`, `n_tokens`, `surprisal`, and
    then the items' other columns. A token is in the region in which it ends. A region with no scored token has no
    value. If a column of yours has one of these names, or is called `system`, it is kept as `input_NAME`.

    >>> study = studies.load("agreement")
    >>> sentences = factorial.load(study, limit=1)
    >>> regions = by_region(study, sentences, factorial.score(sentences, Scorer("distilbert/distilgpt2")))
    >>> regions["region"].tolist()[:3]
    ['subject', 'verb', 'rest']
    """
    tokens = tokens[tokens["item"].isin(sentences.index)]
    each = [_one_region(region, sentences, tokens) for region in (*study.scored_columns, *study.patterns)]
    ours = pd.concat(each)
    ours = ours.iloc[np.argsort(sentences.index.get_indexer(ours.index), kind="stable")]

    theirs = sentences.drop(columns=[*_KEYS, "regions", BY_PARTICIPANT], errors="ignore")
    if theirs["experiment"].eq("").all():
        theirs = theirs.drop(columns="experiment")
    theirs = set_aside(theirs, [*ours, "system"])
    parts = [sentences.loc[ours.index, _KEYS], ours, theirs.loc[ours.index]]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def _one_region(region: str, sentences: pd.DataFrame, tokens: pd.DataFrame) -> pd.DataFrame:
    spans = np.array([found.get(region, (0, 0)) for found in sentences["regions"]]).reshape(-1, 2)
    starts, ends = spans[sentences.index.get_indexer(tokens["item"])].T
    inside = tokens[(tokens["end"] > starts) & (tokens["end"] <= ends)].groupby("item")["surprisal"]
    words = [text[start:end].strip() for text, (start, end) in zip(sentences["text"], spans, strict=True)]
    table = pd.DataFrame({"region": region, "words": words}, sentences.index)
    table["n_tokens"] = inside.count().reindex(table.index, fill_value=0)
    table["surprisal"] = inside.sum(min_count=1)
    return table
