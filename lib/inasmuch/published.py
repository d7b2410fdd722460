"""The numbers that the three papers print. data/published/README.md says where each comes from."""

import pandas as pd

from inasmuch._paths import shipped
from inasmuch.errors import InputError


def table(name: str) -> pd.DataFrame:
    tables = {path.stem: path for path in shipped("data", "published").glob("*.csv")}
    if name not in tables:
        raise InputError(f"There is no published table {name!r}. There are: {', '.join(sorted(tables))}.")
    return pd.read_csv(tables[name])
