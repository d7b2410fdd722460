"""Learn from labelled items which options to trust, and judge what was learnt on other items."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from inasmuch.alternatives._choosing import choose, rank
from inasmuch.errors import InputError, some

FEWEST = 10  # labels from which anything is fitted
_FOLDS = 5
# scikit-learn's C. On the 328 otherwise passages, this one makes held-out probabilities match the accuracy, with
# 40 labels and with 260. At its default of 1, they were too high by up to 0.13.
_LOOSENESS = 0.2
Rule = Callable[[pd.DataFrame, pd.Series, pd.DataFrame], pd.DataFrame]


class Weights:
    """Weights over the options' scores, as `calibrate` returns them.

    `model` is the fitted logistic regression, `options` names its inputs, and `scale` is the unit in which they count.

    >>> scored = pd.DataFrame({"id": sorted([*range(10)] * 2), "option": ["so", "but"] * 10, "score": [1, 2, 1, 4] * 5})
    >>> calibrate(scored, pd.Series(["but", "so"] * 5)).options
    ['so', 'but']
    """

    def __init__(self, model: Any, options: list[str], scale: float) -> None:
        self.model = model
        self.options = options
        self.scale = scale

    def score(self, scored: pd.DataFrame) -> pd.DataFrame:
        """New candidates from the `scored` ones: a row for each `id` and `answer`, with its `probability`.

        Their `score` is minus the logarithm of that, so they can go wherever scored candidates go. The scores given
        must come from the model and the aggregate that the weights were fitted to.

        >>> scored = pd.DataFrame({"id": sorted([*range(10)] * 2), "option": ["so", "but"] * 10})
        >>> scored["score"] = [1, 2, 1, 4] * 5
        >>> calibrate(scored, pd.Series(["but", "so"] * 5)).score(scored)["answer"].tolist()[:2]
        ['but', 'so']
        """
        absent = set(self.options) - set(scored["option"])
        if absent:
            raise InputError(f"The weights need a score for {some(sorted(absent))}. Score the same options.")
        scores = _by_option(scored[scored["option"].isin(self.options)])[self.options]
        complete = scores.dropna()
        probabilities = pd.DataFrame(np.nan, scores.index, pd.Index(self.model.classes_, name="answer"))
        if len(complete):
            probabilities.loc[complete.index] = self.model.predict_proba(_centred(complete) / self.scale)
        table = probabilities.stack(future_stack=True).rename("probability").reset_index()
        surprisal = -np.log(table["probability"].clip(lower=np.finfo(float).tiny))
        return table.assign(option=table["answer"], score=surprisal)

    def choose(self, scored: pd.DataFrame) -> pd.DataFrame:
        """A row for each `id` of the `scored` candidates: the `predicted` answer, and its `probability`.

        `margin` is the log odds of that answer against the next.

        >>> scored = pd.DataFrame({"id": sorted([*range(10)] * 2), "option": ["so", "but"] * 10})
        >>> scored["score"] = [1, 2, 1, 4] * 5
        >>> calibrate(scored, pd.Series(["but", "so"] * 5)).choose(scored)["predicted"].tolist()[:2]
        ['but', 'so']
        """
        chosen = choose(self.score(scored))
        return chosen.assign(probability=np.exp(-chosen["score"]))[["id", "predicted", "probability", "margin", "tied"]]


def calibrate(scored: pd.DataFrame, labels: pd.Series, balanced: bool = False) -> Weights:
    """Fit `Weights` over the options' scores, from the `scored` candidates of the items that `labels` names.

    `labels` has the right answers, indexed by `id`. The weights are a logistic regression on each item's scores, less
    their mean, so they learn which options have a head start and how common each answer is. With `balanced`, every
    answer counts equally, however rare. It takes ten labels, with one or more for each answer; forty is a fair start.
    The weights are shrunk toward 0, so with few labels a probability errs on the low side.

    >>> scored = pd.DataFrame({"id": sorted([*range(10)] * 2), "option": ["so", "but"] * 10, "score": [1, 2, 1, 4] * 5})
    >>> weights = calibrate(scored, pd.Series(["but", "so"] * 5))
    >>> choose(scored)["predicted"][0], weights.choose(scored)["predicted"][0]
    ('so', 'but')
    """
    from sklearn.linear_model import LogisticRegression  # slow to import

    scores, labels = _labelled(scored, labels, FEWEST)
    centred = _centred(scores)
    scale = float(np.sqrt(centred.var(axis=0).mean())) or 1.0  # so that sums and means are shrunk alike
    model = LogisticRegression(C=_LOOSENESS, class_weight="balanced" if balanced else None, max_iter=2000)
    model.fit(centred / scale, labels.to_numpy())
    return Weights(model, list(scores.columns), scale)


def select(scored: pd.DataFrame, labels: pd.Series, most: int = 8) -> list[str]:
    """The options of the `scored` candidates, at `most` so many, whose best score gives the `labels` most often.

    `labels` has the right answers, indexed by `id`. Options are dropped one at a time, each time the one whose loss
    leaves the highest mean of accuracy and balanced accuracy. That goes on until few enough are left and no further
    loss would help. Each answer keeps an option. The choice flatters these items: judge it with `held_out`.

    >>> scored = pd.DataFrame({"id": sorted([*range(10)] * 3), "option": ["so", "thus", "but"] * 10})
    >>> scored = scored.assign(answer=["result", "result", "contrast"] * 10, score=[1, 0, 2, 3, 0, 2] * 5)
    >>> select(scored, pd.Series(["result", "contrast"] * 5))
    ['so', 'but']
    """
    answer_of = _answers(scored).dropna()
    scores, labels = _labelled(scored[scored["option"].isin(answer_of.index)], labels, FEWEST)
    if most < answer_of.nunique():
        raise InputError(f"`most` is {most}, but each of {answer_of.nunique()} answers needs an option. Raise it.")
    values, answers = scores.to_numpy(), answer_of[scores.columns].to_numpy()
    is_right = answers == labels.to_numpy()[:, None]
    class_sizes = labels.map(labels.value_counts()).to_numpy()
    credit = (1 / len(labels) + 1 / (labels.nunique() * class_sizes)) / 2

    def merit(kept: list[int]) -> float:
        winners = np.array(kept)[values[:, kept].argmin(axis=1)]
        return round(float(credit @ is_right[np.arange(len(labels)), winners]), 12)

    kept = list(range(len(answers)))
    while len(kept) > answer_of.nunique():
        spare = [option for option in kept if (answers[kept] == answers[option]).sum() > 1]
        smaller = max(([other for other in kept if other != option] for option in spare), key=merit)
        if len(kept) <= most and merit(smaller) <= merit(kept):
            break
        kept = smaller
    return list(scores.columns[kept])


def held_out(
    scored: pd.DataFrame,
    labels: pd.Series,
    rule: Rule | None = None,
    groups: pd.Series | None = None,
    size: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """Score each labelled item by a `rule` that was fitted without it. Returns candidates, with their `fold`.

    The items of `scored` that have `labels` are dealt into five folds with this `seed`. Items with the same value in
    `groups`, such as a document, stay together. Both are Series indexed by `id`. For each fold, the rule is called with
    the other folds' candidates, their labels and this fold's candidates, and returns the last with new scores. By
    default it is the weights of `calibrate`. With a `size`, it gets a random sample of only so many labels.

    >>> scored = pd.DataFrame({"id": sorted([*range(20)] * 2), "option": ["so", "but"] * 20})
    >>> scored["score"] = [1, 2, 1, 4] * 10
    >>> labels = pd.Series(["but", "so"] * 10)
    >>> set(choose(held_out(scored, labels)).query("id in [0, 2, 4]")["predicted"])
    {'but'}
    """
    scored = rank(scored)
    _, labels = _labelled(scored, labels, 2 * FEWEST)
    random = np.random.default_rng(seed)
    folds = _folds(labels, groups, random)
    parts = []
    for fold in sorted(folds.unique()):
        known = labels[folds != fold]
        if 0 < size < len(known):
            known = known.iloc[random.permutation(len(known))[:size]]
        # An answer that has no label here cannot be learnt, so its options serve as controls.
        table = scored.assign(answer=scored["answer"].where(scored["answer"].isin(known)))
        unseen = table[table["id"].isin(labels.index[folds == fold])]
        if known.nunique() > 1:
            unseen = (rule or _weighted)(table[table["id"].isin(known.index)], known, unseen)
        parts.append(unseen.assign(fold=fold))
    return pd.concat(parts, ignore_index=True)


def _weighted(seen: pd.DataFrame, labels: pd.Series, unseen: pd.DataFrame) -> pd.DataFrame:
    return calibrate(seen, labels).score(unseen)


def _folds(labels: pd.Series, groups: pd.Series | None, random: np.random.Generator) -> pd.Series:
    """Each item's fold. The largest groups are placed first, each in the fold that has the fewest items so far."""
    alone = pd.Series(labels.index, labels.index)
    names = alone if groups is None else groups.reindex(labels.index)
    if names.isna().any():
        raise InputError(f"Item {some(names.index[names.isna()])} has no group. Give every labelled item one.")
    if names.nunique() == 1:  # what is learnt can then be judged only on that one document
        names = alone
    sizes = names.value_counts(sort=False)
    sizes = sizes.iloc[random.permutation(len(sizes))].sort_values(ascending=False, kind="stable")
    filled = np.zeros(_FOLDS, int)
    fold_of = {}
    for name, count in sizes.items():
        fold_of[name] = int(filled.argmin())
        filled[fold_of[name]] += count
    if len(labels) - filled.max() < FEWEST:
        raise InputError(
            f"{filled.max()} of the {len(labels)} labelled items are of one document, which leaves fewer than {FEWEST} "
            "to learn from when it is held out. Label items from more documents."
        )
    return names.map(fold_of)


def _answers(scored: pd.DataFrame) -> pd.Series:
    """Each option's answer."""
    pairs = scored.assign(answer=scored.get("answer", scored["option"])).drop_duplicates(["option", "answer"])
    if pairs["option"].duplicated().any():
        raise InputError("An option stands for different answers in different items. Give it the same in all.")
    return pairs.set_index("option")["answer"]


def _by_option(scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each item and a column for each option, with the option's best score."""
    table = scored.groupby(["id", "option"], sort=False)["score"].min().unstack()
    return table.reindex(index=pd.Index(scored["id"].unique(), name="id"), columns=scored["option"].unique())


def _centred(scores: pd.DataFrame) -> np.ndarray:
    values = scores.to_numpy(float)
    return np.asarray(values - values.mean(axis=1, keepdims=True))


def _labelled(scored: pd.DataFrame, labels: pd.Series, fewest: int) -> tuple[pd.DataFrame, pd.Series]:
    """The scores by option of the items that have a label and every score, and their labels."""
    labels = labels.dropna()
    if labels.index.has_duplicates:
        raise InputError(f"Item {some(labels.index[labels.index.duplicated()])} has two labels. Give it one.")
    answers = list(_answers(scored).dropna().unique())
    unknown = labels[~labels.isin(answers)].unique()
    if len(unknown):
        raise InputError(f"No option stands for the label {some(unknown)}. The answers are {some(answers, 20)}.")
    scores = _by_option(scored).dropna()
    scores = scores[scores.index.isin(labels.index)]
    labels = labels[scores.index]
    if len(labels) < fewest:
        raise InputError(
            f"Only {len(labels)} items have a label and a score for every option, and this takes {fewest}. "
            "Label more: forty is a fair start."
        )
    unlabelled = [answer for answer in answers if answer not in set(labels)]
    if unlabelled:
        raise InputError(
            f"No item is labelled {some(unlabelled)}, so that answer cannot be learnt. "
            "Label some that are, or remove its options."
        )
    if len(answers) < 2:
        raise InputError("All the options stand for one answer, so there is nothing to learn. Add another's options.")
    return scores, labels
