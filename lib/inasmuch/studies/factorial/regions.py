"""Surprisal by region in a factorial study: condition means, and the main effects and interactions of its factors.

Values here are surprisals in nats, as the field plots them, so higher means less expected.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
from statsmodels.stats.multivariate import test_mvmean

from inasmuch import contrasts, stats
from inasmuch.contrasts import BY_PARTICIPANT, WHOLE
from inasmuch.errors import InputError
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.tables.columns import set_aside

_NOISE = 1e-4  # nats. The same words in two sentences can differ by this much in float32, which is no effect.


def surprisals(study: FactorialStudy, sentences: pd.DataFrame, tokens: pd.DataFrame) -> pd.DataFrame:
    """A row per sentence and region: `id`, `frame`, `condition`, `region`, `words`, `n_tokens` and `surprisal`.

    The items' other columns follow. A token is in the region in which it ends, and a region with no scored token has no
    value. A column of the user's with one of these names, or `system`, is kept as `input_NAME`.
    """
    tokens = tokens[tokens["item"].isin(sentences.index)]
    owner, ends, parts = sentences.index.get_indexer(tokens["item"]), tokens["end"].to_numpy(), []
    for region in (*study.scored_columns, *study.patterns):
        spans = np.array([found.get(region, (0, 0)) for found in sentences["regions"]]).reshape(-1, 2)
        inside = tokens[(ends > spans[owner, 0]) & (ends <= spans[owner, 1])].groupby("item")["surprisal"]
        words = [text[start:end].strip() for text, (start, end) in zip(sentences["text"], spans, strict=True)]
        part = pd.DataFrame({"region": region, "words": words, "place": range(len(words))}, sentences.index)
        parts.append(
            part.assign(n_tokens=inside.count().reindex(part.index, fill_value=0), surprisal=inside.sum(min_count=1))
        )
    ours = pd.concat(parts).sort_values("place", kind="stable").drop(columns="place")
    keys = ["id", "frame", "condition"]
    unused = ["regions", BY_PARTICIPANT, *(["experiment"] if sentences["experiment"].eq("").all() else [])]
    rest = set_aside(sentences.drop(columns=[*keys, *unused], errors="ignore"), [*ours, "system"])
    return pd.concat(
        [part.reset_index(drop=True) for part in (sentences.loc[ours.index, keys], ours, rest.loc[ours.index])], axis=1
    )


def means(table: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The mean `surprisal` per `by`, region and condition, with a within-item 95% interval and `n`.

    The interval is that of Cousineau and Morey: each frame's own mean over conditions is taken out, so what is left is
    the variation that bears on a difference between conditions. `table` comes from `surprisals`.
    """
    region, cell = [*by, "region"], [*by, "region", "condition"]
    frames = table.dropna(subset="surprisal").groupby([*cell, "frame"], sort=False, as_index=False)["surprisal"].mean()
    within = frames.groupby([*region, "frame"])["surprisal"]
    size = within.transform("size").where(lambda conditions: conditions > 1)
    frames["centred"] = (frames["surprisal"] - within.transform("mean")) * np.sqrt(size / (size - 1))
    spread = frames.groupby(cell, sort=False)["centred"].agg(["sem", "count"])
    result = table.groupby(cell, sort=False)["surprisal"].agg(n="count")
    result["surprisal"] = frames.groupby(cell)["surprisal"].mean()
    reach = (spread["sem"] * scipy.stats.t.isf(0.025, spread["count"] - 1)).reindex(result.index)
    result = result.assign(ci_low=result["surprisal"] - reach, ci_high=result["surprisal"] + reach)
    return result[["surprisal", "ci_low", "ci_high", "n"]].reset_index()


def factor_effects(study: FactorialStudy, table: pd.DataFrame) -> pd.DataFrame:
    """Each item's main effects and interactions: `term`, `contrast`, `region`, `id`, `frame` and `effect`.

    A main effect is the surprisal at a level minus that at the factor's first level, averaged over the other factors.
    An interaction is a difference of such differences. The effect is missing where the region is empty in one of its
    conditions. `table` comes from `surprisals`, for one model; the whole text is added as a last region. With factors
    between items, their columns are kept, and the term with no name is the item's mean over its conditions.
    """
    if not study.factors and not study.between:
        raise InputError(f"{study.path}: there are no [factors]. Name them and their levels.")
    keys = ["region", "id", "frame", *study.between]
    if len(study.scored_columns) > 1:
        parts = table[table["region"].isin(study.columns)].groupby([*keys[1:], "condition"], sort=False)
        table = pd.concat([table, parts["surprisal"].sum(min_count=1).reset_index().assign(region=WHOLE)])
    grid = table.pivot(index=keys, columns="condition", values="surprisal")
    grid = grid.reindex(pd.MultiIndex.from_frame(table[keys].drop_duplicates()), columns=study.conditions[""])
    effects = []
    for term, contrast, weights in list(_contrasts(study.within))[0 if study.between else 1 :]:
        effect = grid.to_numpy()[:, weights != 0] @ weights[weights != 0]
        effects.append(
            grid.index.to_frame(index=False).assign(
                term=term, contrast=contrast, effect=np.where(abs(effect) < _NOISE, 0, effect)
            )
        )
    return pd.concat(effects, ignore_index=True)[["term", "contrast", *keys, "effect"]]


def _contrasts(factors: dict[str, list[str]]) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each contrast's term, its name and its weight on each condition. The first is the mean, which has no name."""
    for order in range(len(factors) + 1):
        for term in itertools.combinations(factors, order):
            for chosen in itertools.product(*(factors[factor][1:] for factor in term)):
                picked, weights = dict(zip(term, chosen, strict=True)), np.ones(1)
                for factor, levels in factors.items():
                    own = np.full(len(levels), 1 / len(levels))
                    if factor in picked:
                        own = np.eye(len(levels))[levels.index(picked[factor])] - np.eye(len(levels))[0]
                    weights = np.kron(weights, own)
                names = [f"{level} - {factors[factor][0]}" for factor, level in picked.items()]
                yield " × ".join(term), _times(names), weights


def _times(contrasts: list[str]) -> str:
    given = [name for name in contrasts if name]
    return " × ".join(name if len(given) == 1 or " × " in name else f"({name})" for name in given)


def coding(factors: dict[str, list[str]], rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predictors `x1`, `x2`, … for `rows`, whose slopes are the contrasts of `factor_effects`, and the name of each."""
    terms, names, weights = zip(*_contrasts(factors), strict=True)
    cells = pd.MultiIndex.from_product(list(factors.values()))
    labels = pd.DataFrame({"term": terms, "contrast": names}, ["intercept", *(f"x{n}" for n in range(1, len(cells)))])
    codes = np.linalg.inv(np.array(weights))[cells.get_indexer(pd.MultiIndex.from_frame(rows[list(factors)]))]
    return pd.DataFrame(codes.round(12), rows.index, labels.index).drop(columns="intercept"), labels


def factor_tests(study: FactorialStudy, effects: pd.DataFrame) -> pd.DataFrame:
    """Test the `factor_effects` of each `system`: a row per `term`, `contrast` and `region`.

    A system's tests in the regions of interest are one family, and the others get no `p_adjusted`. If the study names
    none, each region is a family of its own.
    """
    keys = ["term", "contrast", "region", "system"]
    if study.between:
        parts = [_between(study, rows) for _, rows in effects.dropna(subset="effect").groupby(keys, sort=False)]
        tests = pd.concat(parts, ignore_index=True)[[*keys, "n", "effect", "se", "df", "ci_low", "ci_high", "p"]]
    else:
        tests = contrasts.sizes(effects.dropna(subset="effect"), keys)
    if not study.region_of_interest:
        return tests.assign(p_adjusted=stats.adjust_distinct(tests, ["system", "region"]))
    return tests.assign(
        p_adjusted=stats.adjust_distinct(tests[tests["region"].isin(study.region_of_interest)], "system")
    )


def _between(study: FactorialStudy, rows: pd.DataFrame) -> pd.DataFrame:
    """One contrast within items, regressed on the factors between them. Every group of items counts equally."""
    frames = rows.groupby(["frame", *study.between], as_index=False)["effect"].mean()
    codes, labels = coding(study.between, frames)
    fit = stats.between_groups(frames.join(codes), "effect", list(codes), "frame").set_index("term")
    if fit["b"].isna().any():  # a group has no item, as in a sample
        fit[:] = np.nan
    own = rows.iloc[0]
    table = labels.join(fit.rename(columns={"b": "effect"})).assign(
        region=own["region"], system=own["system"], n=len(rows)
    )
    table["term"] = [" × ".join(filter(None, [own["term"], term])) for term in table["term"]]
    table["contrast"] = [_times([own["contrast"], contrast]) for contrast in table["contrast"]]
    return table[table["term"] != ""]


def omnibus(effects: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """One test per `by`, term and region of all the term's contrasts together: `frames`, `F`, `df1`, `df2` and `p`.

    It is Hotelling's test on the frames' means, which needs no sphericity. For factors of two levels it is the F of a
    repeated-measures ANOVA by items. `effects` comes from `factor_effects`.
    """

    def summary(group: pd.DataFrame) -> dict[str, Any]:
        values = group.groupby(["frame", "contrast"])["effect"].mean().unstack().dropna().to_numpy()
        result = {"frames": len(values)} | dict.fromkeys(["F", "df1", "df2", "p"], np.nan)
        if len(values) < 2 or np.linalg.matrix_rank(values - values.mean(0)) < values.shape[1]:
            return result
        if values.shape[1] == 1:
            test = scipy.stats.ttest_1samp(values[:, 0], 0)
            return result | {"F": test.statistic**2, "df1": 1, "df2": test.df, "p": test.pvalue}
        test = test_mvmean(values)
        return result | {"F": test.statistic, "df1": test.df[0], "df2": test.df[1], "p": test.pvalue}

    return stats.by_group(effects, [*by, "term", "region"], summary)
