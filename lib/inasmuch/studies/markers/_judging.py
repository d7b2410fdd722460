"""Set a marker study's choices against the labels, and against answers that do not read the passage."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import alternatives, prose, stats
from inasmuch.errors import InputError, some
from inasmuch.studies.files.definition import MarkerStudy
from inasmuch.studies.markers._candidates import left_side
from inasmuch.studies.markers.passages import is_mined

# Each baseline's column in `judge`, and what the tables call it.
_BASELINES = {"constant": "constant answer", "majority": "majority answer", "positional": "position alone"}


def predictions(study: MarkerStudy, scored: pd.DataFrame, passages: pd.DataFrame) -> pd.DataFrame:
    """A row for each of the `passages` of a marker `study`, with what its `scored` candidates predict.

    `predicted` is the function of the best `marker`, which has this `join` and `score`. `margin` is its lead over the
    best marker of another function, and `tied` says that it was chosen by lot. `hit` is 1 if the prediction is the
    passage's `label`, and missing if either is. `text` is the passage, with the adverbial in brackets.

    >>> study = studies.load("instead", "marker")
    >>> passages = studies.markers.load(study)
    >>> scored = studies.markers.candidates(study, passages).assign(score=1.0)
    >>> predictions(study, scored, passages)["margin"].max()
    np.float64(0.0)
    """
    chosen = alternatives.choose(scored).rename(columns={"option": "marker"})
    winners = alternatives.rank(scored).query("rank == 1").set_index("id")
    chosen.insert(2, "join", chosen["id"].map(winners["join"]) if "join" in winners else np.nan)
    table = passages[["id", "label"]].merge(chosen, on="id", how="left")
    table["text"] = [_text(study, passage) for passage in passages.to_dict("records")]
    is_known = table[["label", "predicted"]].notna().all(axis=1)
    table["hit"] = (table["label"] == table["predicted"]).astype(float).where(is_known)
    return table[["id", "label", "predicted", "marker", "join", "score", "tied", "hit", "margin", "text"]]


def _text(study: MarkerStudy, passage: dict[Any, Any]) -> str:
    lhs, rhs, space = left_side(study, passage), passage["rhs"], study.language.space
    if study.in_place:
        return f"{lhs}[{passage['match']}]{rhs}"
    return f"{lhs}{space}[{study.adverbial}]{space}{rhs}"


def judge(
    study: MarkerStudy,
    scored: pd.DataFrame,
    passages: pd.DataFrame,
    ks: Sequence[int] = (1, 3, 5),
    by: Sequence[str] = (),
) -> pd.DataFrame:
    """For each labelled one of the `passages`, whether a right marker is among the top k of its `scored` candidates.

    There is a row for each passage, `rule` of the `study` and `k` in `ks`. Under the strict rule, a right marker is one
    of the passage's own function. Under the lenient rule, it may also be of a function that the label `accepts`. `hit`
    is 1 or 0, and missing for a passage with no scores. Four columns give the hit of a baseline:

    - `chance` is expected of a random ranking.
    - `constant` gives the same k functions every time: those that do best on these passages.
    - `positional` is the same, chosen apart for each `position` of the word, which opens its sentence or does not.
    - `majority`, the paper's baseline, gives only the commonest label. Of two as common, it gives the study's first.

    `by` names columns of the passages, within whose groups the baselines are chosen. `cluster` is the passage's
    `document` or `frame`, if it has one, and the functions that read this table count clusters.

    >>> study = studies.load("instead", "marker")
    >>> passages = studies.markers.load(study)
    >>> scored = studies.markers.candidates(study, passages).assign(score=1.0)
    >>> judge(study, scored, passages, ks=[1])["rule"].unique().tolist()
    ['strict', 'lenient']
    """
    ranked = alternatives.rank(scored).dropna(subset="rank")
    chosen = alternatives.choose(ranked)[["id", "predicted", "margin"]]
    cluster = passages.get("document", passages.get("frame", passages["id"]))
    cluster = cluster.where(cluster.notna() & (cluster != ""), passages["id"])
    table = passages[["id", "label", *by]].assign(position=_positions(passages), cluster=cluster)
    table = table.dropna(subset="label").join(chosen.set_index("id"), on="id")
    most = ranked.groupby("id").size().max() if len(ranked) else 1
    groups = [rows for _, rows in table.groupby(list(by), sort=False, dropna=False)] if by else [table]
    parts = [
        _judged(study, ranked, rows, rule, k)
        for rows in groups or [table]
        for rule in study.rules
        for k in ks
        if k <= most
    ]
    if not parts:
        raise InputError(f"`ks` is {list(ks)}, but a passage has only {most} markers. Give a smaller k.")
    return pd.concat(parts, ignore_index=True)


def _positions(passages: pd.DataFrame) -> pd.Series:
    """Whether the word opens its sentence. That alone may tell its function."""
    before = passages["left" if is_mined(passages) and "left" in passages else "lhs"].str.rstrip(" \"'“‘([")
    opens = before.eq("") | before.map(prose.ends_sentence)
    return opens.map({True: "opens its sentence", False: "inside its sentence"})


def _judged(study: MarkerStudy, ranked: pd.DataFrame, passages: pd.DataFrame, rule: str, k: int) -> pd.DataFrame:
    """One group of passages, under one rule and at one k."""
    right = {name: {name, *each.accepts} if rule == "lenient" else {name} for name, each in study.functions.items()}
    labels = passages["label"]
    pairs = {(name, answer) for name, label in zip(passages["id"], labels, strict=True) for answer in right[label]}
    is_right = np.array([pair in pairs for pair in zip(ranked["id"], ranked["answer"], strict=True)], bool)
    markers = passages["id"].map(ranked.groupby("id").size())
    right_markers = passages["id"].map(ranked[is_right].groupby("id").size()).fillna(0)
    best_rank = passages["id"].map(ranked[is_right].groupby("id")["rank"].min()).astype(float)

    def constant(labels: pd.Series) -> pd.Series:
        lists = map(set, combinations(study.functions, min(k, len(study.functions))))
        best = max(lists, key=lambda functions: sum(bool(functions & right[label]) for label in labels))
        return labels.map(lambda label: bool(best & right[label])).astype(float)

    commonest = max(study.functions, key=Counter(labels).__getitem__)
    table = passages.assign(rule=rule, k=k, hit=(best_rank <= k).astype(float).where(markers.notna()))
    table["chance"] = [_chance(total, good, k) for total, good in zip(markers, right_markers, strict=True)]
    table["constant"] = constant(labels)
    table["majority"] = labels.map(lambda label: commonest in right[label])
    table["positional"] = labels.groupby(passages["position"]).transform(constant)
    return table.astype(dict.fromkeys(["chance", *_BASELINES], float))


def _chance(markers: float, right: float, k: int) -> float:
    """How often k markers drawn at random include a right one."""
    if pd.isna(markers):
        return np.nan
    k = min(k, int(markers))
    return 1 - comb(int(markers - right), k) / comb(int(markers), k)


def _cluster(judged: pd.DataFrame) -> str | None:
    """The column of clusters, if some passages share one. A study of a single document counts its passages."""
    return "cluster" if "cluster" in judged and 1 < judged["cluster"].nunique() < judged["id"].nunique() else None


def _top_strict(judged: pd.DataFrame) -> pd.DataFrame:
    return judged[(judged["k"] == 1) & (judged["rule"] == "strict")].dropna(subset="hit")


def accuracy(judged: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The accuracy of the `judged` passages with its 95% interval, for each group `by`, rule and k.

    Beside it stand the baselines `constant` and `chance`, and the `balanced` accuracy, which counts each function
    equally. Within one function (`by` has "label") only chance is given. `unranked` counts the passages with no score,
    if there are any.

    >>> judged = pd.DataFrame({"id": range(4), "label": list("aaab"), "rule": "strict", "k": 1, "hit": [1, 1, 1, 0]})
    >>> accuracy(judged.assign(constant=[1, 1, 1, 0], chance=0.5))[["accuracy", "balanced"]].values.tolist()
    [[0.75, 0.5]]
    """
    keys, cluster = [*by, "rule", "k"], _cluster(judged)

    def baselines(group: pd.DataFrame) -> dict[str, Any]:
        ranked = group.dropna(subset="hit")
        unranked = len(group) - len(ranked)
        return {"constant": ranked["constant"].mean(), "chance": ranked["chance"].mean(), "unranked": unranked}

    shares = stats.accuracy(judged, keys, cluster)
    table = shares.merge(stats.by_group(judged, keys, baselines), on=keys)
    table.attrs = shares.attrs
    if not table["unranked"].any():
        table = table.drop(columns="unranked")
    if "label" in by:
        return table.drop(columns="constant")
    by_function = stats.balanced_accuracy(judged, keys, cluster=cluster)
    table = table.merge(by_function, on=keys)
    table.attrs = shares.attrs | by_function.attrs
    return table


def balanced(judged: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The strict top-1 balanced accuracy of the `judged` passages in each group `by`, with a test against chance.

    Where one function is much the commonest, a method can be less accurate than the constant answer and still tell the
    functions apart. Any constant answer has a balanced accuracy of `chance`. `p_adjusted` is corrected over the rows.

    >>> judged = pd.DataFrame({"id": range(20), "label": list("ab" * 10), "rule": "strict", "k": 1, "hit": 1})
    >>> balanced(judged.assign(predicted=judged["label"]))[["balanced", "chance"]].values.tolist()
    [[1.0, 0.5]]
    """
    table = stats.balanced_accuracy(_top_strict(judged), list(by), cluster=_cluster(judged), predicted="predicted")
    return table.assign(p_adjusted=stats.adjust(table["p"]))


def against(
    judged: pd.DataFrame, system: str, by: Sequence[str] = (), baseline: str | Sequence[str] = "constant"
) -> pd.DataFrame:
    """Paired tests, at top 1, of each value of the column `system` of the `judged` passages against a `baseline`.

    That is "constant", "majority" or "positional", as in `judge`, or a list of them. There is a row for each group
    `by`, rule, system (`a`) and baseline (`b`), with the `accuracy` of the one and the `baseline` accuracy of the
    other. `p_adjusted` is corrected over the rows. A baseline is chosen on these same passages, which flatters it, so
    evidence that it is ahead is corrected for that choice.

    >>> judged = pd.DataFrame({"id": range(8), "label": list("ab" * 4), "rule": "strict", "k": 1, "hit": 1})
    >>> against(judged.assign(constant=[1, 0] * 4, model="gpt2"), "model")["difference"].tolist()
    [0.5]
    """
    baselines = [baseline] if isinstance(baseline, str) else list(baseline)
    if not baselines or set(baselines) - set(_BASELINES):
        raise InputError(f"The baseline is {baseline!r}. Choose among {some(_BASELINES)}.")
    keys, top, parts = [*by, "rule"], judged[judged["k"] == 1], []
    for column in baselines:
        name = _BASELINES[column]
        fixed = top.drop_duplicates(["id", *keys]).assign(**{system: name})
        both = pd.concat([top, fixed.assign(hit=fixed[column])], ignore_index=True)
        choices = max(1, top["label"].nunique()) ** (top["position"].nunique() if column == "positional" else 1)
        tests = stats.paired(both, system, "id", keys, name, _cluster(judged), best_of=choices)
        levels = top.dropna(subset="hit").groupby([*keys, system])[["hit", column]].mean()
        parts.append(tests.join(levels.set_axis(["accuracy", "baseline"], axis=1), on=[*keys, "a"]))
    table = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    table.attrs = tests.attrs
    return table.assign(p_adjusted=stats.adjust(table["p"]))


def by_position(judged: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """The strict top-1 accuracy of the `judged` passages, in all and at each `position`, for each group `by`.

    `answer` says whose it is: the model's, the constant answer's or that of position alone. A word that opens its
    sentence often has another function than one inside it, so a model shows that it reads the words only by beating
    position alone.

    >>> judged = pd.DataFrame({"id": range(2), "rule": "strict", "k": 1, "position": "opens its sentence"})
    >>> by_position(judged.assign(hit=1, constant=[1, 0], positional=[1, 0]))["accuracy"].tolist()[:3]
    [1.0, 0.5, 0.5]
    """
    top = _top_strict(judged)
    answers = {"hit": "the model", "constant": _BASELINES["constant"], "positional": _BASELINES["positional"]}
    each = pd.concat([top.assign(answer=name, hit=top[column]) for column, name in answers.items()])
    both = pd.concat([each.assign(position="all"), each], ignore_index=True)
    return stats.accuracy(both, [*by, "position", "answer"], _cluster(judged))


def by_margin(judged: pd.DataFrame) -> pd.DataFrame:
    """One system's top-1 accuracy in each `quarter` of its `judged` passages, from the narrowest margins to the widest.

    `from` and `to` are the quarter's margins, in the unit of the scores.

    >>> judged = pd.DataFrame({"id": range(4), "rule": "strict", "k": 1, "margin": [0.1, 0.2, 0.9, 0.7]})
    >>> by_margin(judged.assign(hit=[0, 0, 1, 1]))["accuracy"].tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    top = judged[judged["k"] == 1].dropna(subset=["hit", "margin"])
    place = top.groupby("rule")["margin"].rank(method="max", pct=True)
    top = top.assign(quarter=np.ceil(4 * place).astype(int)).sort_values(["rule", "quarter"], ascending=[False, True])
    table = stats.accuracy(top, ["rule", "quarter"], _cluster(judged))
    margins = top.groupby(["rule", "quarter"], sort=False)["margin"]
    table.insert(2, "from", margins.min().to_numpy())
    table.insert(3, "to", margins.max().to_numpy())
    return table


def wins(scored: pd.DataFrame, passages: pd.DataFrame) -> pd.DataFrame:
    """How many of the `passages` each marker of the `scored` candidates won, with a column for each label.

    >>> scored = pd.DataFrame({"id": 1, "option": ["so", "but"], "answer": ["cause", "contrast"], "score": [2, 1]})
    >>> wins(scored, pd.DataFrame({"id": [1], "label": ["cause"]})).values.tolist()
    [['so', 'cause', 0, 0], ['but', 'contrast', 1, 0]]
    """
    options = scored.dropna(subset="answer").drop_duplicates("option")
    winners = alternatives.choose(scored).merge(passages[["id", "label"]], on="id")
    counts = pd.crosstab(winners["option"], winners["label"])
    counts = counts.reindex(index=options["option"], columns=options["answer"].unique(), fill_value=0)
    table = counts.reset_index(drop=True).rename_axis(columns=None)
    table.insert(0, "marker", options["option"].to_numpy())
    table.insert(1, "function", options["answer"].to_numpy())
    return table
