"""Continuation acceptability: which marker, put in the adverbial's place, makes the right side least surprising?

    variants -> (scorer) -> best_joins -> rank -> judge -> accuracy

`variants` is indexed by `item`, so its rows line up with the token table of the same texts.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import comb
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.stats

from inasmuch import prose, stats
from inasmuch.errors import warn
from inasmuch.studies.files.definition import CONTROL, Marker, MarkerStudy
from inasmuch.studies.markers import in_place
from inasmuch.studies.markers.negation import negations
from inasmuch.studies.markers.passages import is_mined

_NEGATION = "{negation}"
_JUDGED = {"id": str, "label": str, "rule": str, "k": int} | dict.fromkeys(
    ["hit", "chance", "constant", "majority"], float
)
_VARIANT = ["id", "marker", "function", "join", "before", "filler", "comma", "context", "continuation"]


def variants(study: MarkerStudy, passages: pd.DataFrame) -> pd.DataFrame:
    """A row for each passage, marker, form and join, with the `context` and `continuation` to score.

    `context` is `before`, the language's space, `filler` (the marker as written) and `comma`. A marker with
    `{negation}` is left out, with a warning, unless every passage has one. In an `in_place` study there is one join,
    and the context and the continuation spell the passage with the marker in it.
    """
    language, (used, clauses) = study.language, _negated(study, passages)
    rows: list[tuple[str, ...]] = []
    for row, name, lhs, rhs in passages[["id", "lhs", "rhs"]].itertuples():
        if "context" in passages and (earlier := passages["context"][row]):
            first = lhs or passages["match"][row]
            lhs = earlier + prose.between(earlier, first, language.separator) + lhs
        for marker, form in ((each, form) for each in used for form in each.forms) if study.in_place else ():
            filler = in_place.written(form, passages["match"][row], study)
            rows.append((name, marker.name, marker.function, "in place", lhs.rstrip(), filler, "", lhs + filler, rhs))
        for join in () if study.in_place else language.joins:
            before = prose.before_marker(lhs, join, language)
            for marker, form in ((each, form) for each in used for form in each.forms):
                form = form if clauses is None else form.replace(_NEGATION, clauses[row])
                form = prose.capitalized(form) if join == "sentence" and language.capitalize else form
                filler = form.removesuffix(language.comma)
                context = before + language.space + form
                rows.append(
                    (name, marker.name, marker.function, join, before, filler, form[len(filler) :], context, rhs)
                )
    return pd.DataFrame(rows, columns=_VARIANT).rename_axis("item")


def _negated(study: MarkerStudy, passages: pd.DataFrame) -> tuple[list[Marker], pd.Series | None]:
    """The markers that can be used, and each passage's negation if one of them needs it."""
    if not (needy := [marker for marker in study.markers if any(_NEGATION in form for form in marker.forms)]):
        return study.markers, None
    clauses = negations(passages, study.language.parser if study.language.code == "en" else "")["negation"]
    if clauses.notna().all():
        return study.markers, clauses
    warn(f"Not computed without an English parser or a `negation` column: {', '.join(m.name for m in needy)}.")
    return [marker for marker in study.markers if marker not in needy], None


def score(study: MarkerStudy, variants: pd.DataFrame, scorer: Any) -> pd.DataFrame:
    """The token table of every variant's continuation."""
    options = {"separator": "" if study.in_place else study.language.separator, "names": "passage " + variants["id"]}
    return scorer.tokens(variants["context"], variants["continuation"], **options)


def score_masked(study: MarkerStudy, variants: pd.DataFrame, mask_scorer: Any) -> pd.DataFrame:
    """The token table of every variant's marker, as the filler of a mask between the two sides."""
    after = (variants["comma"] + study.language.space + variants["continuation"]).str.lstrip()
    return mask_scorer.tokens(variants["before"], variants["filler"], after, names="passage " + variants["id"])


def best_joins(variants: pd.DataFrame, scores: pd.Series) -> pd.DataFrame:
    """Keep each marker's lowest-scoring variant of each passage (the first on a tie), with its `score`."""
    scored = variants.assign(score=scores.reindex(variants.index))
    best = scored.sort_values("score", kind="stable").drop_duplicates(["id", "marker"]).index
    first = scored.groupby(["id", "marker"], sort=False).ngroup()  # passages, then markers, in the order given
    return scored.loc[first[best].sort_values().index]


def centred(kept: pd.DataFrame) -> pd.DataFrame:
    """`id`, `marker`, `function`, `score` and `centred`: the score minus the passage's mean over its markers."""
    table = kept[["id", "marker", "function", "score"]].rename_axis(None)
    return table.assign(centred=table["score"] - table.groupby("id")["score"].transform("mean"))


def rank(kept: pd.DataFrame, scores: pd.Series | None = None, control: bool = False) -> pd.DataFrame:
    """Rank each passage's markers from 1 by `score`, or by other `scores` of the same variants.

    The control is left out unless asked for. A missing score has no rank. Ties are flagged in `tied` and broken by a
    hash of the passage and the marker, which favours no function.
    """
    table = kept if scores is None else kept.assign(score=scores.reindex(kept.index))
    table = table.loc[control | (table["function"] != CONTROL), ["id", "marker", "function", "join", "score"]]
    draw = [zlib.crc32(f"{name}|{marker}".encode()) for name, marker in zip(table["id"], table["marker"], strict=True)]
    ordered = table.iloc[np.argsort(draw, kind="stable")]
    tied = table.duplicated(["id", "score"], keep=False) & table["score"].notna()
    return table.assign(rank=ordered.groupby("id")["score"].rank(method="first"), tied=tied)


def predictions(ranking: pd.DataFrame, passages: pd.DataFrame) -> pd.DataFrame:
    """`id`, `label`, `predicted` (the top marker's function), `marker`, `join`, `score` and `tied`."""
    top = ranking[ranking["rank"] == 1].rename(columns={"function": "predicted"})
    columns = ["id", "predicted", "marker", "join", "score", "tied"]
    return passages[["id", "label"]].merge(top[columns], on="id", how="left")


def control_share(kept: pd.DataFrame, passages: pd.DataFrame) -> pd.DataFrame:
    """Per `label`, the `share` of passages whose best marker is the control, with its interval."""
    top = predictions(rank(kept, control=True), passages).dropna(subset="label").sort_values("label")
    return stats.accuracy(top.assign(hit=top["predicted"] == CONTROL), ["label"]).rename(columns={"accuracy": "share"})


def rules(study: MarkerStudy) -> list[str]:
    """The strict rule, and the lenient one if some function `accepts` another's markers."""
    return ["strict", "lenient"] if any(f.accepts for f in study.functions.values()) else ["strict"]


def accepted(study: MarkerStudy) -> str:
    """The lenient rule in words, such as "CONSEQUENCE for ARGUMENTATION"."""
    return "; ".join(f"{' or '.join(f.accepts)} for {name}" for name, f in study.functions.items() if f.accepts)


def judge(
    study: MarkerStudy,
    ranking: pd.DataFrame,
    passages: pd.DataFrame,
    ks: Sequence[int] = (1, 3, 5),
    by: Sequence[str] = (),
) -> pd.DataFrame:
    """A row per labelled passage, `rule` and `k`: `hit` is 1 if a right marker is among the top k.

    Strictly, a right marker is one of the passage's own function; leniently, also of a function that it `accepts`.
    `chance` is the expected hit of a random ranking. `constant` is the hit of the best fixed list of k markers, chosen
    on these same passages. `majority`, the paper's baseline, is the hit of the commonest label as the only answer (of
    two as common, the study's first). `hit` is missing for a passage with no ranking. With `by`, columns of `passages`
    that are kept, both answers are chosen within each group.
    """
    if by:
        groups = passages.groupby(list(by), sort=False, dropna=False)
        parts = [judge(study, ranking, rows, ks).assign(**dict(zip(by, keys, strict=True))) for keys, rows in groups]
        return pd.concat(parts, ignore_index=True)
    counts = Counter(ranking.drop_duplicates("marker")["function"])
    best = ranking.groupby(["id", "function"])["rank"].min().to_dict()
    labelled, size = passages.dropna(subset="label"), counts.total()
    commonest = max(study.functions, key=Counter(labelled["label"]).__getitem__)
    rows = []
    for rule in rules(study):
        right = {name: {name, *(f.accepts if rule == "lenient" else [])} for name, f in study.functions.items()}
        for k in (k for k in ks if k <= size):
            constant = _best_constant([right[label] for label in labelled["label"]], study.functions, k)
            for name, label in zip(labelled["id"], labelled["label"], strict=True):
                place = np.fmin.reduce([best.get((name, function), np.nan) for function in right[label]])
                chance = 1 - comb(size - sum(counts[function] for function in right[label]), k) / comb(size, k)
                hit = np.nan if np.isnan(place) else float(place <= k)
                rows.append(
                    (name, label, rule, k, hit, chance, bool(right[label] & constant), commonest in right[label])
                )
    return pd.DataFrame(rows, columns=list(_JUDGED)).astype(_JUDGED)


def _best_constant(right: list[set[str]], functions: Iterable[str], k: int) -> set[str]:
    names = list(functions)
    return max(map(set, combinations(names, min(k, len(names)))), key=lambda s: sum(bool(s & r) for r in right))


def accuracy(judged: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Accuracy with its interval per `by`, rule and k, beside the baselines `constant` and `chance`.

    Over all functions it adds balanced accuracy. Per function (`by` has "label") `constant` is left out, since a fixed
    answer is always or never right there. `unranked` counts passages with no score, if there are any.
    """
    keys = [*by, "rule", "k"]

    def baselines(group: pd.DataFrame) -> dict[str, Any]:
        ranked = group.dropna(subset="hit")
        return {
            "constant": ranked["constant"].mean(),
            "chance": ranked["chance"].mean(),
            "unranked": len(group) - len(ranked),
        }

    table = stats.accuracy(judged, keys).merge(stats.by_group(judged, keys, baselines), on=keys)
    table = table if table["unranked"].any() else table.drop(columns="unranked")
    return (
        table.drop(columns="constant") if "label" in by else table.merge(stats.balanced_accuracy(judged, keys), on=keys)
    )


def against_constant(
    judged: pd.DataFrame, system: str, by: Sequence[str] = (), baseline: Literal["constant", "majority"] = "constant"
) -> pd.DataFrame:
    """Paired tests at top 1 of each value of the column `system` against the best constant answer, or the majority.

    There is a row per `by`, rule and system, with the system's `accuracy` and the `baseline`'s. The rows are one
    family for `p_adjusted`. The baseline was chosen on these passages, which `stats.paired` allows for.
    """
    keys, name = [*by, "rule"], f"{baseline} answer"
    top = judged[judged["k"] == 1]
    fixed = top.drop_duplicates(["id", *keys]).assign(**{system: name})
    both = pd.concat([top, fixed.assign(hit=fixed[baseline])], ignore_index=True)
    tests = stats.paired(both, system, "id", keys, name, best_of=max(1, top["label"].nunique()))
    levels = top.dropna(subset="hit").groupby([*keys, system])[["hit", baseline]].mean()
    return tests.join(levels.set_axis(["accuracy", "baseline"], axis=1), on=[*keys, "a"])


def positions(passages: pd.DataFrame) -> pd.Series:
    """Whether the word opens its sentence. That alone may tell its function."""
    before = passages["left" if is_mined(passages) and "left" in passages else "lhs"].str.rstrip(" \"'“‘([")
    opens = before.eq("") | before.map(prose.ends_sentence)
    return opens.map({True: "opens its sentence", False: "inside its sentence"})


def rivals(study: MarkerStudy, ranking: pd.DataFrame, passages: pd.DataFrame) -> pd.DataFrame:
    """Strict top-1 `hit` by passage for each `answer`: the model, the best constant answer and the position alone.

    The last gives the commonest label among the passages with the same `position`. Both baselines are chosen on these
    passages. `cluster` is a passage's `document` or `frame`, if it has one.
    """
    cluster = passages.get("document", passages.get("frame", passages["id"]))
    placed = passages.assign(position=positions(passages), cluster=cluster)
    each = judge(study, ranking, placed, [1], ["position"]).query("rule == 'strict'").dropna(subset="hit")
    whole = each[["id"]].merge(judge(study, ranking, placed, [1]).query("rule == 'strict'"))
    hits = {"the model": each["hit"], "constant answer": whole["constant"], "position alone": each["constant"]}
    keys = each[["id", "label", "position"]].merge(placed[["id", "cluster"]])
    return pd.concat([keys.assign(answer=name, hit=hit.to_numpy()) for name, hit in hits.items()], ignore_index=True)


def by_position(rivals: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The accuracy of each answer, in all and at each position."""
    both = pd.concat([rivals.assign(position="all"), rivals], ignore_index=True)
    return stats.accuracy(both, [*by, "position", "answer"], _clustered(rivals))


def against_rivals(rivals: pd.DataFrame) -> pd.DataFrame:
    """Paired tests of the model, `a`, against each baseline, `b`. Evidence that a baseline is ahead allows for luck."""
    labels, parts = rivals["label"].nunique(), []
    for name, choices in {"constant answer": labels, "position alone": labels ** rivals["position"].nunique()}.items():
        pair = rivals[rivals["answer"].isin(["the model", name])]
        parts.append(stats.paired(pair, "answer", against=name, cluster=_clustered(rivals), best_of=max(1, choices)))
    return pd.concat(parts, ignore_index=True).assign(p_adjusted=lambda tests: stats.adjust(tests["p"]))


def _clustered(rivals: pd.DataFrame) -> str | None:
    return "cluster" if rivals["cluster"].nunique() < rivals["id"].nunique() else None


def confusion(study: MarkerStudy, predicted: pd.DataFrame) -> pd.DataFrame:
    """`label`, `predicted`, `count` and `share` of the label's passages, for every pair of functions."""
    names = list(study.functions)
    pairs = pd.MultiIndex.from_product([names, names], names=["label", "predicted"])
    table = predicted.groupby(["label", "predicted"]).size().reindex(pairs, fill_value=0).rename("count").reset_index()
    return table.assign(share=table["count"] / table.groupby("label")["count"].transform("sum").replace(0, np.nan))


def cross_validate(judged: pd.DataFrame, choice: str, folds: int = 5, seed: int = 0) -> pd.DataFrame:
    """Keep, for each passage, the rows of the `choice` that did best on the other folds (the first on a tie)."""
    names = np.random.default_rng(seed).permutation(judged["id"].unique().tolist())
    fold = judged["id"].map({name: number % folds for number, name in enumerate(names)})
    kept = [judged.iloc[:0]]
    for _, held_out in judged.groupby([fold, "rule", "k"]):
        same_task = (judged["rule"] == held_out["rule"].iloc[0]) & (judged["k"] == held_out["k"].iloc[0])
        others = judged[same_task & ~judged.index.isin(held_out.index)].groupby(choice, sort=False)["hit"].mean()
        kept += [held_out[held_out[choice] == others.idxmax()]] if others.notna().any() else []
    return pd.concat(kept).sort_index()


def separation(rows: pd.DataFrame) -> dict[str, float]:
    """Do one `function`'s markers have lower `centred` scores on passages with that `label`: `n`, `auc`, `p`?

    The test is Brunner and Munzel's, which allows the two groups to vary unequally. It needs ten passages in each.
    """
    own = rows["label"] == rows["function"]
    inside, outside = rows.loc[own, "centred"], rows.loc[~own, "centred"]
    if not len(inside) or not len(outside):
        return {"n": len(inside), "auc": np.nan, "p": np.nan}
    test = scipy.stats.mannwhitneyu(outside, inside)
    auc = test.statistic / (len(inside) * len(outside))
    if min(len(inside), len(outside)) < 10:
        return {"n": len(inside), "auc": auc, "p": np.nan}
    p = scipy.stats.brunnermunzel(outside, inside).pvalue if 0 < auc < 1 else test.pvalue
    return {"n": len(inside), "auc": auc, "p": p}
