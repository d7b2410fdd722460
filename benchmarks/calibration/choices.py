"""The analyses of marker and slot studies, of people's choices, and of a classifier's answers."""

import numpy as np
import pandas as pd
import scipy.stats

from calibration import Case, Outcomes, excludes, tested
from calibration.cells import steps
from inasmuch import alternatives, pmi, prevalence, stats
from inasmuch.studies import markers, slots

EVEN, UNEVEN = [1 / 3] * 3, [0.6, 0.3, 0.1]
_CONNECTIVES, _SLOT_STUDY = steps("connectives"), steps("slot_study")
_SENSES = steps("discourse_senses")
_CLASSES = np.array(list("abc"))


def _answers(random: np.random.Generator, labels: np.ndarray, accuracy: float) -> np.ndarray:
    """Right with this probability, and otherwise one of the two wrong classes."""
    return np.where(random.random(len(labels)) < accuracy, labels, (labels + random.integers(1, 3, len(labels))) % 3)


def labelled(random: np.random.Generator, effect: float, shares: list[float]) -> Outcomes:
    """90 labelled passages. Under the null, a system is as good as always answering the likeliest label."""
    labels = random.choice(3, 90, p=shares)
    predicted = _answers(random, labels, max(shares) + effect)
    rows = pd.DataFrame({"id": range(90), "label": labels, "hit": 1.0 * (predicted == labels), "system": "model"})
    judged = rows.assign(rule="strict", k=1, constant=1.0 * (labels == np.bincount(labels).argmax()))
    items = rows[["id"]].assign(sense="s", original=_CLASSES[labels])
    scored = pd.DataFrame({"id": np.repeat(range(90), 3), "option": np.tile(_CLASSES, 90)})
    scored["score"] = 1.0 * (scored["option"] != np.repeat(_CLASSES[predicted], 3))
    hits = slots.agreement({"model": scored}, items)
    common = slots.compare(hits[hits["system"].isin(["model", "most common"])], "most common").iloc[0]
    balanced = stats.balanced_accuracy(rows).iloc[0]
    return {
        "Markers: against the constant answer": tested(markers.against(judged, "system").iloc[0], "difference"),
        "Slots: against the most common": tested(common, "difference"),
        "Balanced accuracy: interval": excludes(balanced, "balanced", max(shares), "balanced"),
    }


def scores(random: np.random.Generator, effect: float, shares: list[float]) -> Outcomes:
    """Scores and features of 150 passages. The last label's scores vary three times as much."""
    labels = pd.Series(_CLASSES[random.choice(3, 150, p=shares)])
    is_own = labels == "c"
    centred = random.normal(size=150) * (1 + 2 * is_own) - 3 * effect * is_own
    apart = _SENSES.separation(centred[is_own], centred[~is_own])
    friedman = scipy.stats.friedmanchisquare(*(random.gumbel(size=(150, 6)) + effect * (np.arange(6) == 0) / 2).T)
    passage, feature = np.nonzero(random.random((150, 40)) < 0.25 + 0.6 * effect * np.outer(is_own, np.arange(40) == 0))
    table = pmi.pmi(pd.DataFrame({"id": passage, "feature": feature}), labels)
    stated = table[(table["feature"] == 0) & (table["label"] == "c")].iloc[0]
    return {
        "Markers: separation": (apart["auc"] - 0.5, bool(apart["p"] < 0.05)),
        "Markers: Friedman's test": (friedman.statistic, friedman.pvalue < 0.05),
        "PMI: stated in advance": tested(stated, "pmi"),
        "PMI: any of 120 explored": (np.nan_to_num(stated["pmi"]), bool((table["p_adjusted"] < 0.05).any())),
    }


def raters(random: np.random.Generator, effect: float, shares: list[float]) -> Outcomes:
    """Two raters of 60 items, whose kappa is 0.3 under the null; and five workers' choices for each of the items."""
    first = random.choice(3, 60, p=shares)
    second = np.where(random.random(60) < 0.3 + effect, first, random.choice(3, 60, p=shares))
    leaning = np.where(random.random(60) < effect, first, random.choice(3, 60, p=shares))
    votes = {"id": np.repeat(range(60), 5), "original": np.repeat(first, 5), "sense": "s"}
    crowd = pd.DataFrame(votes).assign(choice=_answers(random, np.repeat(leaning, 5), 0.7))
    return {
        "Kappa: interval": excludes(stats.kappa(pd.Series(first), pd.Series(second)), "kappa", 0.3),
        "Crowd: choice by original": tested(_CONNECTIVES.association(crowd, 999), "chi2", "p_permutation"),
    }


def participants(random: np.random.Generator, effect: float) -> Outcomes:
    """Forced choices, where both people and frames lean one way or the other."""
    rows = pd.MultiIndex.from_product([range(20), range(16)], names=["participant", "frame"]).to_frame(index=False)
    leaning = random.normal(0, 0.7, 20)[rows["participant"]] + random.normal(0, 0.7, 16)[rows["frame"]]
    rows["hit"] = effect + leaning + random.normal(size=len(rows)) > 0
    interval = stats.accuracy(rows, cluster=["frame", "participant"]).iloc[0]
    return {"Forced choice: interval": excludes(interval, "accuracy", 0.5)}


def classified(random: np.random.Generator, effect: float, shares: list[float]) -> Outcomes:
    """300 passages labelled by a classifier that is right on 80%, as 120 held-out passages show."""
    true = np.array(shares) + effect * np.array([-1, 0, 1])
    answers = _CLASSES[_answers(random, random.choice(3, 300, p=true), 0.8)]
    held_out = {name: pd.Series(_CLASSES[_answers(random, np.full(40, n), 0.8)]) for n, name in enumerate(_CLASSES)}
    confusion = {name: given.value_counts().to_dict() for name, given in held_out.items()}
    found = prevalence.shares(pd.DataFrame({"predicted": answers}), list(_CLASSES), confusion)
    return {"Share of a function: interval": excludes(found.iloc[2], "estimate", shares[2])}


def documents(random: np.random.Generator, effect: float) -> Outcomes:
    """120 uses in 40 uneven documents. Position gives the label of 70%, and under the null so does the system."""
    document, opens = (
        random.choice(40, 120, p=(weights := 1 / np.arange(3, 43)) / weights.sum()),
        random.random(120) < 0.4,
    )
    labels = pd.Series(np.where(random.random(120) < 0.7, opens, ~opens))
    rows = pd.DataFrame({"id": range(120), "label": labels, "position": opens, "cluster": document})
    judged = rows.assign(
        rule="strict",
        k=1,
        system="model",
        hit=1.0 * (random.random(120) < 0.7 + effect + random.uniform(-0.1, 0.1, 40)[document]),
        positional=1.0 * (labels == (labels.groupby(opens).transform("mean") > 0.5)),
    )
    tests = markers.against(judged, "system", baseline="positional")
    return {"Markers: against position alone": tested(tests.iloc[0], "difference")}


def options(random: np.random.Generator, effect: float) -> Outcomes:
    """Ratings of four options in 60 items. The two items of a frame are alike, for people and for the system."""
    rows = pd.MultiIndex.from_product([range(60), range(4)], names=["id", "option"]).to_frame(index=False)
    rating, noise = (random.normal(size=(30, 1, 4)) + random.normal(size=(30, 2, 4)) for _ in range(2))
    liked = _SLOT_STUDY.mean_ratings(rows.assign(frame=rows["id"] // 2, sense="", rating=rating.ravel()))
    value = pd.Series((effect * rating + noise).ravel())
    preferences = {"model": value, "constant": liked["favourite"].groupby(liked["option"]).transform("sum")}
    right, items = _SLOT_STUDY.favourite_options(liked), liked.groupby("id")[["frame"]].first()
    hits = pd.concat(
        items.assign(system=name, hit=alternatives.hits(liked.assign(score=-v), right))
        for name, v in preferences.items()
    ).reset_index()
    lead = stats.paired(hits, "system", against="constant", cluster="frame", best_of=4).iloc[0]
    liked["value"] = value - value.groupby(liked["id"]).transform("mean")
    within = stats.correlation(liked, "value", "centred", cluster="frame").iloc[0]
    return {
        "Options: against the constant answer": tested(lead, "difference"),
        "Options: within items": tested(within, "r"),
    }


_LABELS = {"three labels, equally common": EVEN, "labels of 60%, 30% and 10%": UNEVEN}
CASES = [
    *(Case(design, labelled, 0.3, {"shares": shares}) for design, shares in _LABELS.items()),
    *(Case(design, scores, 1.0, {"shares": shares}) for design, shares in _LABELS.items()),
    *(Case(design, raters, 0.5, {"shares": shares}) for design, shares in _LABELS.items()),
    Case("120 uses in 40 uneven documents", documents, 0.2),
    Case("60 items in 30 frames", options, 1.5),
    Case("20 people, 16 frames", participants, 1.2),
    Case("labels of 60%, 30% and 10%", classified, 0.25, {"shares": UNEVEN}),
]
