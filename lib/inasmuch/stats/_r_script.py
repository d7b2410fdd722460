"""R code that fits our mixed models again, so that a reader can check them in lme4."""

import json
from typing import Any

import pandas as pd

from inasmuch.stats._formula import parse, quoted
from inasmuch.stats._tables import Columns, named

_SUM_CODING = "contr.centred <- function(n, ...) scale(contr.treatment(n, ...), scale = FALSE)  # -0.5 and 0.5 for two"
_BOOLEANS = 'frame[] <- lapply(frame, function(x) if (all(x %in% c("True", "False", NA))) as.logical(x) else x)'
_EXACT = "control = glmerControl(tolPwrss = 1e-12)"  # by default, glmer's inner search stops a little early
_CODINGS = {"treatment": "contr.treatment", "sum": "contr.centred"}


def r_script(fits: pd.DataFrame, by: Columns, file: str) -> str:
    """R code that fits each of the `fits` of `mixed` or `crossed` again with lmerTest, to the rows of the CSV `file`.

    Where several fits are stacked, `by` names the columns that tell them apart. Each is then fitted to the rows of the
    file that have its values in those columns. The family, the contrasts and the order of factors' levels are kept.

    >>> r_script(pd.DataFrame({"model": ["a"], "formula": "y ~ (1 | item)"}), ["model"], "a.csv").splitlines()[-2:]
    ['rows <- frame[frame$model == "a", ]', 'print(summary(lmer(y ~ (1 | item), rows)))']
    """
    keys = named(fits, by)
    named(fits, "formula")
    models = fits.reindex(columns=[*keys, "formula", "family", "contrasts", "levels"]).dropna(subset="formula")
    models = models.astype(object).drop_duplicates()
    has_sums = models["contrasts"].eq("sum").any()

    reading = f'read.csv({_string(file)}, na.strings = "", check.names = FALSE, encoding = "UTF-8")'
    lines = ["library(lmerTest)", f"frame <- {reading}", _BOOLEANS]
    if has_sums:
        lines.append(_SUM_CODING)
    for model in models.to_dict("records"):
        parse(model["formula"])  # refuses what is not a formula
        chosen = " & ".join(f"frame${quoted(key)} == {_value(model[key])}" for key in keys)
        lines += ["", f"rows <- frame[{chosen}, ]"]
        if pd.notna(model["levels"]):
            lines += [_as_factor(column, levels) for column, levels in json.loads(model["levels"]).items()]
        if has_sums:
            coding = _CODINGS.get(model["contrasts"], "contr.treatment")
            lines.append(f'options(contrasts = c("{coding}", "contr.poly"))')
        if model["family"] == "binomial":
            lines.append(f"print(summary(glmer({model['formula']}, rows, family = binomial, {_EXACT})))")
        else:
            lines.append(f"print(summary(lmer({model['formula']}, rows)))")
    return "\n".join([*lines, ""])


def _as_factor(column: str, levels: list[str]) -> str:
    """read.csv turns text such as "01" into numbers, so such levels are converted in the same way."""
    name = f"rows${quoted(column)}"
    listed = f"c({', '.join(map(_string, levels))})"
    return f"{name} <- factor({name}, levels = as({listed}, class({name})), labels = {listed})"


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return str(value) if isinstance(value, int | float) else _string(str(value))


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
