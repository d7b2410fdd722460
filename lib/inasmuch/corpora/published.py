"""The numbers that the three papers print. data/published/README.md says where each comes from."""

import pandas as pd

from inasmuch.environment import shipped
from inasmuch.errors import InputError


def table(name: str) -> pd.DataFrame:
    """A published table by the name of its file, such as "otherwise_table5"."""
    tables = {path.stem: path for path in shipped("data", "published").glob("*.csv")}
    if name not in tables:
        raise InputError(f"There is no published table {name!r}. There are: {', '.join(sorted(tables))}.")
    return pd.read_csv(tables[name])


def beside(ours: pd.DataFrame, name: str, value: str = "accuracy", model: str | None = None) -> pd.DataFrame:
    """Add a column `paper: <model>` for each of the paper's models (or just `model`), matching rows on shared keys."""
    theirs = table(name)
    keys = [column for column in theirs if column in ours and column not in ("model", value, "tokens")]
    for system, rows in theirs.groupby("model", sort=False):
        if model in (None, system):
            column = rows[[*keys, value]].rename(columns={value: f"paper: {system}"})
            ours = ours.merge(column.astype(ours.dtypes[keys].to_dict()), on=keys, how="left")
    return ours
