"""The numbers that the three papers print. data/published/README.md says where each comes from."""

import pandas as pd

from inasmuch.environment import shipped
from inasmuch.errors import InputError

__all__ = ["table"]


def table(name: str, by_model: str = "") -> pd.DataFrame:
    """A table that one of the papers prints, by the `name` of its file in data/published.

    `by_model` names a column of values, which then becomes a column `paper: <model>` for each of the paper's models.
    In that form the table can be merged beside one's own results.

    >>> table("otherwise_table5").columns.tolist()
    ['model', 'rule', 'k', 'accuracy']
    >>> ours = pd.DataFrame({"rule": ["lenient"], "k": [1]})
    >>> ours.merge(table("otherwise_table5", by_model="accuracy"), how="left")["paper: GPT-2"].tolist()
    [0.51]
    """
    paths = {path.stem: path for path in shipped("data", "published").glob("*.csv")}
    if name not in paths:
        raise InputError(f"There is no published table {name!r}. There are: {', '.join(sorted(paths))}.")
    printed = pd.read_csv(paths[name])
    if not by_model:
        return printed
    if not {"model", by_model} <= set(printed):
        raise InputError(f"{name} has no {by_model!r} for each model. Its columns are {', '.join(printed.columns)}.")
    keys = [column for column in printed if column not in ("model", by_model)]
    wide = printed.pivot(index=keys, columns="model", values=by_model)[printed["model"].unique()]
    return wide.add_prefix("paper: ").rename_axis(columns=None).reset_index()
