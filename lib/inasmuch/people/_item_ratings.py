"""The column of people's ratings in a study's items. A higher rating means more acceptable."""

from typing import TYPE_CHECKING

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
