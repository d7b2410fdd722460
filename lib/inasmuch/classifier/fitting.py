"""Fit the classifier, and measure it on whole sources that took no part in any choice.

`passages` has `label` and `fold`. A passage with no fold (a model-written one) is only ever trained on, and if it
shares its `source` with tested passages, it is left out whenever they are.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from inasmuch.classifier.features import Extractor, Recipe
from inasmuch.classifier.weights import Weights
from inasmuch.environment import existing, listed
from inasmuch.errors import InputError, some
from inasmuch.provenance import Source
from inasmuch.studies import MarkerStudy
from inasmuch.studies.markers.passages import load

__all__ = ["fit", "held_out", "prepare"]
BLOCKS = ("cue", "marker", "state")
STRENGTHS = (5.0, 20.0)  # scikit-learn's C; the temperature makes up for a coarse grid
NATURAL_WEIGHTS = (1.0, 4.0)  # how many model-written passages a natural one counts for
_FOLDS = 6  # the nested fits grow with its square
_CUE_VARIANCE = 0.1  # beside states; at full weight, a few words such as "if" outvote the encoder
_Fit = tuple[np.ndarray, np.ndarray, np.ndarray]  # means, weights (features x functions), intercepts


class Prepared(NamedTuple):
    passages: pd.DataFrame
    features: pd.DataFrame
    recipe: Recipe
    sources: list[Source]
    models: list[Any]


def prepare(
    study: MarkerStudy,
    natural: str,
    written: str = "",
    limit: int = 0,
    *,
    encoder: str = "cross-encoder/nli-deberta-v3-base",
    layers: Sequence[int] = (9,),
    model: str = "",
    device: str = "",
    **reading: str,
) -> Prepared:
    """Read labelled passages of a marker `study`, deal them into folds, and compute their features for a classifier.

    `natural` names the sets to test and train on, and `written` those only to train on, with spaces between. A set is a
    file, or a name that `markers.load` knows. `limit` takes a seeded sample of each, and the `reading` settings are
    those of `tables.read`. With three or more sources, whole sources form the folds; otherwise five are random.

    The features are the study's signal words on each side, and the hidden states of the `encoder`, averaged over its
    `layers`. If a language `model` is named, they include its surprisal with each marker. Both run on the `device`.

    The result has `passages` (with `source`, and a `fold` unless they are only trained on), their `features`, the
    `recipe` of the features for `fit`, and the `sources` and `models` for `results.record`.

    >>> prepared = prepare(studies.load("instead"), "bundled", limit=10, encoder="google-t5/t5-small", layers=[4])
    >>> prepared.passages["fold"].nunique(), len(prepared.features)
    (5, 10)
    """
    passages, sources = gather(study, natural, written, limit, **reading)
    extractor = Extractor(Recipe.of(study, model, encoder, layers), device)
    models = [extractor, extractor.scorer] if model else [extractor]
    return Prepared(passages, extractor.features(passages), extractor.recipe, sources, models)


def gather(
    study: MarkerStudy, natural: str, written: str = "", limit: int = 0, **reading: str
) -> tuple[pd.DataFrame, list[Source]]:
    """The labelled passages of the named sets, with `source`, `fold` and ids that name their set; and the Sources."""
    sets = [(name, True) for name in listed(natural)] + [(name, False) for name in listed(written)]
    parts, sources = [], list[Source]()
    for name, tested in sets:
        settings: dict[str, Any] = reading if existing(name) else {}  # they are for the user's files
        table = load(study, name, limit, sources.append, substitutable=False, **settings).dropna(subset="label")
        stem = Path(name).stem
        source = table["source"].replace("", stem) if "source" in table else stem
        table = table.assign(id=f"{stem}/" + table["id"], source=source, tested=tested)
        parts.append(table[["id", "source", "tested", "lhs", "rhs", "label"]])
    if not any(part["tested"].any() for part in parts):
        raise InputError("There are no labelled passages to test on. Name a table with a `label` column in `natural`.")
    table = pd.concat(parts, ignore_index=True)
    _refuse_copies(table)
    return table.assign(fold=_folds(table[table["tested"]])).drop(columns="tested"), sources


def _refuse_copies(table: pd.DataFrame) -> None:
    text = (table["lhs"] + "|" + table["rhs"]).str.lower()
    for key in (text, table["id"]):
        if copies := [" = ".join(ids) for _, ids in table["id"].groupby(key, sort=False) if len(ids) > 1]:
            raise InputError(
                f"{some(copies, 20)}: given twice, so it could be tested after being trained on. "
                "Clear the label of your copy."
            )


def _folds(natural: pd.DataFrame, seed: int = 0) -> pd.Series:
    """Each passage's `source` if there are three or more; otherwise five random folds, stratified by label.

    Past six sources, each further one goes whole into the fold that is smallest so far.
    """
    sizes = natural["source"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(sizes) >= 3:
        folds = [[name] for name in sizes.index[:_FOLDS]]
        for name in sizes.index[_FOLDS:]:
            min(folds, key=lambda fold: sizes[fold].sum()).append(name)
        named = {name: some(fold, 1) for fold in folds for name in fold}
        return natural["source"].map(named)
    shuffled = natural.sample(frac=1, random_state=seed).sort_values("label", kind="stable")
    return pd.Series([f"random fold {n % 5 + 1}" for n in range(len(natural))], shuffled.index).reindex(natural.index)


class _Problem:
    """Features and labels, with each fit remembered: the nested folds ask for the same one twice."""

    def __init__(self, features: pd.DataFrame, passages: pd.DataFrame, blocks: Sequence[str]) -> None:
        self.names = [name for name in features if name.split("|")[0] in blocks]
        self.x = features.loc[passages.index, self.names].to_numpy(np.float32)
        self.gaps = bool(np.isnan(self.x).any())
        self.functions, self.y = np.unique(passages["label"].to_numpy(str), return_inverse=True)
        self.fold = passages["fold"].fillna("").to_numpy(str)
        sources = passages.get("source", passages["fold"])
        folds = passages["fold"].dropna().groupby(sources).unique()
        whole = {source: own[0] for source, own in folds.items() if len(own) == 1}
        # The fold that each passage is left out with.
        self.group = passages["fold"].fillna(sources.map(whole)).fillna("").to_numpy(str)
        kinds = pd.Series([name.split("|")[0] for name in self.names])
        self.sizes = kinds.map(kinds.value_counts()).to_numpy(np.float32)
        if (kinds == "state").any():
            self.sizes = self.sizes / np.where(kinds == "cue", _CUE_VARIANCE, 1).astype(np.float32)
        self._fits: dict[tuple[Any, ...], _Fit] = {}

    def fit(self, without: frozenset[str], strength: float, weight: float) -> _Fit:
        if (key := (without, strength, weight)) not in self._fits:
            rows = ~np.isin(self.group, list(without))
            if missing := sorted(set(self.functions) - set(self.functions[self.y[rows]])):
                raise InputError(f"{missing[0]} is in too few sources or passages to be held out. Label more of it.")
            x = self.x[rows]
            mean, spread = (np.nanmean(x, 0), np.nanstd(x, 0)) if self.gaps else (x.mean(0), x.std(0))
            scale = np.where(spread > 1e-6, spread, np.inf) * np.sqrt(self.sizes)  # a block's variance is 1, cues aside
            model = LogisticRegression(C=strength, max_iter=500, tol=3e-4, class_weight="balanced")
            with threadpool_limits(1):  # the products are too small to gain from threads
                model.fit(self._centred(x, mean) / scale, self.y[rows], np.where(self.group[rows] == "", 1.0, weight))
            coefficients, intercept = model.coef_, model.intercept_
            if len(self.functions) == 2:  # scikit-learn gives the log-odds of the second alone
                coefficients = np.vstack([-coefficients, coefficients]) / 2
                intercept = np.hstack([-intercept, intercept]) / 2
            self._fits[key] = mean, (coefficients / scale).T, intercept
        return self._fits[key]

    def _centred(self, x: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return np.nan_to_num(x - mean) if self.gaps else x - mean

    def logits(self, fold: str, fit: _Fit) -> np.ndarray:
        return self._centred(self.x[self.fold == fold], fit[0]) @ fit[1] + fit[2]

    def tuned(self, without: frozenset[str]) -> tuple[_Fit, dict[str, float]]:
        """Choose the settings and a temperature by log loss, leaving out each remaining fold in turn; then fit."""
        inner = sorted(set(self.fold) - without - {""})
        if len(inner) < 2:
            raise InputError("There are too few labelled passages to choose settings on. Label more.")
        truth = np.concatenate([self.y[self.fold == fold] for fold in inner])
        trials = []
        for strength, weight in product(STRENGTHS, NATURAL_WEIGHTS if "" in self.fold else NATURAL_WEIGHTS[:1]):
            logits = np.vstack([self.logits(fold, self.fit(without | {fold}, strength, weight)) for fold in inner])
            best = minimize_scalar(_log_loss, bounds=(0.25, 8), args=(logits, truth))
            trials.append((best.fun, strength, weight, float(best.x)))
        _, strength, weight, temperature = min(trials)
        mean, weights, intercept = self.fit(without, strength, weight)
        settings = {"C": strength, "natural_weight": weight, "temperature": round(temperature, 3)}
        return (mean, weights / temperature, intercept / temperature), settings


def _log_loss(temperature: float, logits: np.ndarray, truth: np.ndarray) -> float:
    return float(-log_softmax(logits.astype(float) / temperature, axis=1)[np.arange(len(truth)), truth].mean())


def held_out(features: pd.DataFrame, passages: pd.DataFrame, blocks: Sequence[str] = BLOCKS) -> pd.DataFrame:
    """Predict each fold of the `passages` with a classifier that was fitted on the `features` of the other folds.

    Both tables are as `prepare` gives them. The scaling, the settings and the temperature are all chosen without the
    fold. `blocks` names the kinds of feature to use, which begin the columns' names: "cue", "marker" and "state". A
    feature that is missing for a passage counts as its mean over the training passages.

    Returns `id`, `fold`, `label`, `predicted`, `confidence`, `hit`, `log_loss` and `p_<function>`.

    >>> passages = pd.DataFrame({"id": range(12), "label": list("AB" * 6), "fold": list("xxxxyyyyzzzz")})
    >>> held_out(pd.DataFrame({"cue|left|if": [0, 1] * 6}), passages)["hit"].tolist() == [True] * 12
    True
    """
    problem = _Problem(features, passages, blocks)
    parts = []
    for fold in sorted(set(problem.fold) - {""}):
        fitted, _ = problem.tuned(frozenset([fold]))
        p = softmax(problem.logits(fold, fitted).astype(float), axis=1)
        truth = problem.y[problem.fold == fold]
        rows = passages.loc[problem.fold == fold, ["id", "fold", "label"]]
        rows = rows.assign(predicted=problem.functions[p.argmax(1)], confidence=p.max(1), hit=p.argmax(1) == truth)
        rows["log_loss"] = -np.log(p[np.arange(len(p)), truth])
        parts.append(rows.join(pd.DataFrame(p, rows.index, problem.functions).add_prefix("p_")))
    return pd.concat(parts).sort_index()


def fit(features: pd.DataFrame, passages: pd.DataFrame, recipe: Recipe, held: pd.DataFrame | None = None) -> Weights:
    """Fit a classifier on the `features` of all the `passages`, to give to `classify`.

    Those and the `recipe` come from `prepare`. The settings are chosen as in each fold of `held_out`. Give that
    function's table as `held`, and the classifier keeps its confusions, with which `prevalence.shares` corrects counts.
    The result's `table` has each feature's weights, and its `to_json()` is the text of a classifier.json.

    >>> prepared = prepare(studies.load("instead"), "bundled", encoder="google-t5/t5-small", layers=[4])
    >>> fit(prepared.features, prepared.passages, prepared.recipe).adverbial
    'instead'
    """
    problem = _Problem(features, passages, BLOCKS)
    (mean, weights, intercept), settings = problem.tuned(frozenset())
    functions = problem.functions.tolist()
    table = pd.DataFrame(np.column_stack([mean, weights]).astype(float), problem.names, ["mean", *functions])
    training = {"passages": passages["source"].value_counts().to_dict(), **settings}
    if held is not None:
        counts = pd.crosstab(held["label"], held["predicted"]).reindex(index=functions, columns=functions, fill_value=0)
        training["confusion"] = counts.to_dict("index")
    return Weights(
        recipe, table, dict(zip(functions, intercept.astype(float).round(5).tolist(), strict=True)), training
    )
