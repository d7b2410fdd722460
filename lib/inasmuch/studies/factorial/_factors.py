"""The main effects and interactions of a factorial study's factors, as contrasts of surprisal in nats."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
from statsmodels.stats.multivariate import test_mvmean

from inasmuch import stats
from inasmuch.contrasts import WHOLE
from inasmuch.contrasts.factors import coding, contrasts_of, product
from inasmuch.errors import InputError
from inasmuch.studies.files.definition import FactorialStudy

_NOISE = 1e-4  # nats. The same words in two sentences can differ by this much in float32, which is no effect.
_KEYS = ["term", "contrast", "region", "system"]


def factor_effects(study: FactorialStudy, regions: pd.DataFrame) -> pd.DataFrame:
    """Each item's main effects and interactions of the `study`'s factors, from one model's table of `regions`.

    `regions` comes from `by_region`. Returns `term`, `contrast`, `region`, `id`, `frame` and `effect`, with the whole
    text as a last region. A main effect is the surprisal at a level minus that at the factor's first level, averaged
    over the other factors. An interaction is a difference of such differences. The effect is missing where the region
    is empty in one of its conditions.

    Factors between items keep their columns. The term with an empty name is then the item's mean over its conditions.

    >>> study = studies.load("wh-licensing")
    >>> regions = pd.DataFrame({"id": "1", "frame": "1", "region": "after", "surprisal": [5.0, 9.0, 6.0, 4.0]})
    >>> regions["condition"] = ["that_filled", "that_gap", "what_filled", "what_gap"]
    >>> factor_effects(study, regions).query("region == 'after'")[["term", "effect"]].to_numpy().tolist()
    [['filler', -2.0], ['site', 1.0], ['filler × site', -6.0]]
    """
    if not study.factors and not study.between:
        raise InputError(f"{study.path}: there are no [factors]. Name them and their levels.")
    item = ["id", "frame", *study.between]
    if len(study.scored_columns) > 1:
        parts = regions[regions["region"].isin(study.columns)]
        totals = parts.groupby([*item, "condition"], sort=False)["surprisal"].sum(min_count=1)
        regions = pd.concat([regions, totals.reset_index().assign(region=WHOLE)])
    rows = regions[["region", *item]].drop_duplicates().reset_index(drop=True)
    grid = regions.pivot(index=["region", *item], columns="condition", values="surprisal")
    surprisals = grid.reindex(pd.MultiIndex.from_frame(rows), columns=study.conditions[""]).to_numpy()

    effects = []
    for contrast in contrasts_of(study.within):
        if contrast.term or study.between:
            used = contrast.weights != 0
            effect = surprisals[:, used] @ contrast.weights[used]
            effect[abs(effect) < _NOISE] = 0
            effects.append(rows.assign(term=contrast.term, contrast=contrast.name, effect=effect))
    return pd.concat(effects, ignore_index=True)[["term", "contrast", *rows, "effect"]]


def factor_tests(study: FactorialStudy, effects: pd.DataFrame, per: str = "contrast") -> pd.DataFrame:
    """Test the `effects` from `factor_effects` over frames, for each region and each value of their column `system`.

    With `per="contrast"`, each contrast gets the columns of `stats.mean_effect`, and `d`: its mean over its standard
    deviation across items. A system's tests in the `study`'s regions of interest are one family for `p_adjusted`, and
    the others get none. If the study names no such region, each region is a family. With factors between items, every
    group of items counts equally, the groups need not vary alike, and there is no `d`.

    With `per="term"`, all of a term's contrasts are tested together by Hotelling's test, which needs no sphericity:
    `frames`, `F`, `df1`, `df2` and `p`. With two levels, that is the F of a repeated-measures ANOVA by items.

    >>> effects = pd.DataFrame({"frame": [1, 2, 3], "effect": [1.0, 2.0, 3.0]})
    >>> effects = effects.assign(term="site", contrast="gap - filled", region="after", system="gpt2")
    >>> factor_tests(studies.load("wh-licensing"), effects)[["effect", "d"]].to_numpy().tolist()
    [[2.0, 2.0]]
    """
    if per not in ("contrast", "term"):
        raise InputError(f"per is {per!r}. Use 'contrast' or 'term'.")
    effects = effects.dropna(subset="effect").assign(system=lambda rows: rows.get("system", ""))
    if per == "term":
        if study.between:
            raise InputError(f"{study.path}: whole terms are tested only within items. Use per='contrast'.")
        return stats.by_group(effects, ["system", "term", "region"], _hotelling)

    if study.between:
        each = [_between_items(study, rows) for _, rows in effects.groupby(_KEYS, sort=False)]
        tests = pd.concat(each, ignore_index=True)[[*_KEYS, "n", "effect", "se", "df", "ci_low", "ci_high", "p"]]
    else:
        tests = stats.mean_effect(effects, _KEYS, "frame")
        spread = effects.groupby(_KEYS, sort=False)["effect"].std().to_numpy()
        tests["d"] = tests["effect"] / np.where(spread > 0, spread, np.nan)
    if study.region_of_interest:
        tests["p_adjusted"] = stats.adjust_distinct(tests[tests["region"].isin(study.region_of_interest)], "system")
    else:
        tests["p_adjusted"] = stats.adjust_distinct(tests, ["system", "region"])
    return tests


def _between_items(study: FactorialStudy, rows: pd.DataFrame) -> pd.DataFrame:
    """One contrast within items, regressed on the factors between them."""
    frames = rows.groupby(["frame", *study.between], as_index=False)["effect"].mean()
    contrasts = list(contrasts_of(study.between))
    codes = coding(study.between, frames)
    fit = stats.between_groups(frames[["frame", "effect"]].join(codes), "effect", list(codes), "frame")
    fit = fit.set_index("term").reindex(["intercept", *codes])
    if fit["b"].isna().any():  # a group has no item, as in a sample
        fit[:] = np.nan
    within = rows.iloc[0]
    tests = fit.rename(columns={"b": "effect"}).assign(region=within["region"], system=within["system"], n=len(rows))
    tests["term"] = [" × ".join(filter(None, [within["term"], each.term])) for each in contrasts]
    tests["contrast"] = [product([within["contrast"], each.name]) for each in contrasts]
    return tests[tests["term"] != ""]


def _hotelling(effects: pd.DataFrame) -> dict[str, Any]:
    means = effects.groupby(["frame", "contrast"])["effect"].mean().unstack().dropna().to_numpy()
    frames, contrasts = means.shape
    if frames < 2 or np.linalg.matrix_rank(means - means.mean(0)) < contrasts:
        return {"frames": frames} | dict.fromkeys(["F", "df1", "df2", "p"], np.nan)
    if contrasts == 1:
        test = scipy.stats.ttest_1samp(means[:, 0], 0)
        return {"frames": frames, "F": test.statistic**2, "df1": 1, "df2": test.df, "p": test.pvalue}
    test = test_mvmean(means)
    return {"frames": frames, "F": test.statistic, "df1": test.df[0], "df2": test.df[1], "p": test.pvalue}
