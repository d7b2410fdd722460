"""People's ratings of every option of a slot: which they like best, and how far they agree among themselves."""

import re

import numpy as np
import pandas as pd

from inasmuch.errors import InputError
from inasmuch.studies import slots
from inasmuch.studies.files.definition import SlotStudy
from inasmuch.tables import numbers
from inasmuch.tables.settings import Reading


def read(study: SlotStudy, items: pd.DataFrame, missing: str = "") -> pd.DataFrame:
    """A row per rating: `id`, `frame`, `sense`, `option` and `rating`. Empty if the options have no ratings.

    They are in a column for each option, `rating_so` or `so_rating`, or in `rating` with | between the options' own.
    A cell has a mean, or single ratings with semicolons between them. An item needs two rated options.
    """
    columns, word, rows = {_key(column): column for column in items}, study.ratings or "rating", []
    for item in items.to_dict("records"):
        names = [slots.name(option) for option in item["options"]]
        if "|" in (joined := item.get(columns.get(_key(word), ""), "")):
            if len(cells := joined.split("|")) != len(names):
                raise InputError(f"Item {item['id']}: `{word}` needs a value for each of {' | '.join(names)}.")
        else:
            spelt = [columns.get(_key(f"{word} {name}")) or columns.get(_key(f"{name} {word}")) for name in names]
            cells = [item.get(column, "") for column in spelt]
        keys = item["id"], item.get("frame") or item["id"], item["sense"]
        rows += [(*keys, name, cell) for name, cell in zip(names, cells, strict=True) if cell.strip()]
    table = pd.DataFrame(rows, columns=["id", "frame", "sense", "option", "rating"], dtype=object)
    table = table.set_axis("of item " + table["id"] + ", " + table["option"])
    values = numbers.ratings(table, "rating", "The items", Reading.of(missing=missing).missing).dropna()
    table = table.loc[values.index].assign(rating=values.to_numpy()).reset_index(drop=True)
    return table[table.groupby("id")["option"].transform("nunique") > 1]


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()


def means(ratings: pd.DataFrame) -> pd.DataFrame:
    """A row per option: its mean `rating`, that `centred` on its item's, and whether it is a `favourite`."""
    table = ratings.groupby(["id", "frame", "sense", "option"], sort=False, as_index=False)["rating"].mean()
    of_item = table.groupby("id")["rating"]
    is_best = table["rating"] > of_item.transform("max") - 1e-9
    return table.assign(centred=table["rating"] - of_item.transform("mean"), favourite=is_best)


def agreement(means: pd.DataFrame, preference: pd.Series) -> pd.DataFrame:
    """Each item's `hit`: whether the option with the highest `preference` is a favourite. Ties share the credit."""
    best = means[preference > preference.groupby(means["id"]).transform("max") - 1e-9]
    return best.groupby(["id", "frame", "sense"], sort=False, as_index=False).agg(hit=("favourite", "mean"))


def among_people(ratings: pd.DataFrame, splits: int = 20, seed: int = 0) -> dict[str, float]:
    """Set one random half of each option's ratings against the other. Empty if most options have a single value.

    `agreement` is how often one half's favourite is the other's. `split_half` is their correlation within items, and
    `ceiling` what a perfect measure could expect of the whole means, by the Spearman-Brown formula.
    """
    options, random, found = ratings.groupby(["id", "option"]).ngroup(), np.random.default_rng(seed), []
    if options.value_counts().gt(1).mean() < 0.5:
        return {}
    for _ in range(splits):
        half = pd.Series(random.random(len(ratings)), ratings.index).groupby(options).rank() % 2
        both = means(ratings[half == 0]).merge(means(ratings[half == 1]), on=["id", "option"], suffixes=("", "_other"))
        found.append((agreement(both, both["rating_other"])["hit"].mean(), both["centred"].corr(both["centred_other"])))
    agreed, r = np.mean(found, axis=0)
    return {"agreement": agreed, "split_half": r, "ceiling": (2 * r / (1 + r)) ** 0.5 if r > 0 else np.nan}
