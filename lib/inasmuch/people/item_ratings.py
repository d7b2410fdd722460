"""A model against people, where a study's items have a column of ratings. A higher rating means more acceptable."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from inasmuch import contrasts
from inasmuch.errors import InputError, some
from inasmuch.tables import numbers
from inasmuch.tables.settings import Reading

if TYPE_CHECKING:
    from inasmuch.studies.files.definition import Study


def ratings(study: "Study", items: pd.DataFrame, missing: str = "") -> pd.Series | None:
    """People's ratings of a study's `items`, as numbers with the items' index, or None if there are none.

    They come from the column that the `study` names as `ratings`, or else from `rating`. Yes and no are 1 and 0, and
    a cell with several ratings gives their mean. An empty cell or NA is missing, as are the codes listed in `missing`,
    such as "99,-1".

    >>> items = pd.DataFrame({"id": ["a", "b", "c"], "rating": ["6", "1;2", "NA"]})
    >>> ratings(studies.load("instead"), items).tolist()
    [6.0, 1.5, nan]
    """
    name = contrasts.selected_column(items, study.ratings or "rating")
    if name is None:
        if study.ratings:
            raise InputError(
                f"{study.path}: `ratings` names the column {study.ratings!r}, which the items lack. They have "
                f"{some(items.columns, 20)}."
            )
        return None
    places = "of item " + items["id"]  # as an error message names a row
    if "condition" in items:
        places += ", " + items["condition"]
    cells = items[[name]].set_axis(places)
    single = numbers.ratings(cells, name, "The items", Reading.of(missing=missing).missing)
    means = single.groupby(level=0).mean()
    rated = means[places].set_axis(items.index)
    return rated.rename("rating") if rated.notna().any() else None


column = ratings


def effects(sentences: pd.DataFrame, rated: pd.Series, predictions: Iterable[contrasts.Prediction]) -> pd.DataFrame:
    """People's side of a factorial study: `figure`, `comparison`, `id`, `frame`, `rating` and `people`.

    `rating` is the prediction's contrast of the ratings, and `people` is 1 where it goes the predicted way; a tie is 0.
    Where each item has one rating for all its conditions, `rating` is that one and `people` is missing. Items with a
    rating missing are not included. Nor, with ratings by condition, is a formula, since people did not rate regions.
    """
    whole_items, parts = per_item(sentences, rated), []
    for p in predictions:
        rows = p.rows(sentences, p.conditions)
        values = rows[["id", "frame", "condition"]].assign(rating=rated)
        if whole_items:
            part = values.drop_duplicates("id").assign(people=np.nan)
        elif not p.formula and len(values):
            grid = values.pivot(index="id", columns="condition", values="rating")
            contrast = sum(weight * grid[condition] for (_, condition), _, weight in contrasts.terms(p))
            part = values.drop_duplicates("id").assign(rating=lambda items, c=contrast: items["id"].map(c))
            part["people"] = (part["rating"] >= contrasts.TIE).astype(float)
        else:
            continue
        parts.append(part.assign(figure=p.figure, comparison=p.name).dropna(subset="rating"))
    columns = ["figure", "comparison", "id", "frame", "rating", "people"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def per_item(sentences: pd.DataFrame, rated: pd.Series) -> bool:
    """Whether the ratings are of items and not of sentences: no item's differ between its conditions."""
    return bool(rated.groupby(sentences["id"]).nunique(dropna=False).eq(1).all())


def trials(sentences: pd.DataFrame) -> pd.DataFrame:
    """A factorial study's single ratings: `participant`, `item` (the frame), `sentence` and `rating`.

    The index is that of `sentences`, and `sentence` numbers them. Empty unless the items have a row per participant.
    """
    single = sentences.get(contrasts.BY_PARTICIPANT, pd.Series(dtype=object)).explode()
    table = pd.DataFrame(single.tolist(), single.index.rename(None), ["participant", "rating"])
    return table.assign(item=sentences["frame"].reindex(table.index), sentence=table.index).dropna(subset="rating")
