"""The features whose PMI with a function is studied: a passage's words (§3.3) and the model's key tokens (§4.3)."""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from inasmuch import aggregate, parsing, pmi, stats
from inasmuch.studies.files.definition import CONTROL, MarkerStudy

__all__ = ["conditional"]
SIDES = {"left": ["lhs"], "right": ["rhs"], "both": ["lhs", "rhs"]}


def features(study: MarkerStudy, passages: pd.DataFrame, grouped: bool = False) -> pd.DataFrame:
    """`id`, `side` and `feature`: each word on each side or, if `grouped`, each of the study's signal groups.

    With a parser, a verb also counts for a group as its lemma: "prevents" as "prevent", and "'d" as "would".
    """
    lemmatised = grouped and bool(study.signals) and parsing.available(study.language.parser)
    lemmas = {c: _lemmas(passages[c], study.language.parser) for c in ("lhs", "rhs")} if lemmatised else {}
    rows = []
    for number, passage in enumerate(passages.to_dict("records")):
        words = {c: parsing.normal_words(passage[c], study.language.code) for c in ("lhs", "rhs")}
        for side, columns in SIDES.items():
            found = [word for column in columns for word in words[column]]
            if grouped:
                readings = [words[c] for c in columns] + [lemmas[c][number] for c in columns if lemmatised]
                text = " | ".join(f" {' '.join(reading)} " for reading in readings)
                found = [name for name, group in study.signals.items() if any(f" {word} " in text for word in group)]
            rows += [(passage["id"], side, feature) for feature in dict.fromkeys(found)]
    return pd.DataFrame(rows, columns=["id", "side", "feature"])


def _lemmas(texts: pd.Series, parser: str) -> list[list[str]]:
    return [
        [(word.lemma_ if word.pos_ in ("VERB", "AUX") else word.norm_).lower() for word in doc]
        for doc in parsing.load(parser).pipe(texts, disable=["parser"])
    ]


def conditional(passages: pd.DataFrame) -> pd.Series:
    """Whether the left side of each of the `passages` has the word *if*, as in "If A, B. Otherwise, C".

    >>> conditional(pd.DataFrame({"lhs": ["If it rains, stay.", "Take a coat."]})).tolist()
    [True, False]
    """
    return passages["lhs"].str.contains(r"\bif\b", case=False)


def pmi_by(features: pd.DataFrame, column: str, labels: pd.Series, more_than: int) -> pd.DataFrame:
    """`pmi.pmi` for each value of `column`, over the passages that have a label."""
    labels = labels.dropna()
    known = features[features["id"].isin(labels.index)]
    parts = [
        pmi.pmi(group, labels, more_than).assign(**{column: name}) for name, group in known.groupby(column, sort=False)
    ]
    table = pd.concat(parts or [pmi.pmi(known, labels).assign(**{column: ""})], ignore_index=True)
    return table[[column, *table.columns[:-1]]].astype(dict.fromkeys([column, "feature", "label"], str))


def families(measured: pd.DataFrame, hypotheses: pd.DataFrame) -> pd.DataFrame:
    """Add `family` to a table of `pmi_by`, and correct `p_adjusted` within each.

    The rows that match one of the `hypotheses`, on all its columns, were "stated in advance" and get Holm's correction.
    The others are "exploratory" and get Benjamini and Hochberg's.
    """
    stated = pd.MultiIndex.from_frame(measured[hypotheses.columns]).isin(pd.MultiIndex.from_frame(hypotheses))
    adjusted = stats.adjust(measured["p"].where(stated)).fillna(stats.adjust(measured["p"].mask(stated), "fdr_bh"))
    return measured.assign(p_adjusted=adjusted, family=np.where(stated, "stated in advance", "exploratory"))


def verdicts(stated: pd.DataFrame, passages: int) -> pd.Series:
    """The verdict on each association that was stated in advance, from rows of `families` over so many `passages`.

    One did not hold if the feature is significantly rarer with its label than chance would have it.
    """
    rarer = pd.Series(hypergeom.cdf(stated["both"], passages, stated["with_label"], stated["with_feature"]))
    rules = [stated["p_adjusted"] < 0.05, stats.adjust(rarer) < 0.05]
    return pd.Series(np.select(rules, [stats.HELD, stats.DID_NOT_HOLD], stats.INCONCLUSIVE), stated.index)


def gloss(tag: str) -> str:
    """A part-of-speech tag or a dependency label in words, with the tag itself after them: "determiner (DT)"."""
    from spacy.glossary import GLOSSARY

    name = GLOSSARY.get(tag, tag.lower()).partition(" (English)")[0]
    return name if name == tag.lower() else f"{name} ({tag})"


def parse(study: MarkerStudy, passages: pd.DataFrame) -> pd.DataFrame:
    """The words of each right side, as `parsing.annotate` gives them. Empty when there is no parser."""
    if not parsing.available(study.language.parser):
        return pd.DataFrame(columns=["id", "word", "start", "end", *parsing.TAGS])
    return parsing.annotate(passages.set_index("id")["rhs"], study.language.parser)


def pre_root(tokens: pd.DataFrame, kept: pd.DataFrame, words: pd.DataFrame) -> pd.DataFrame:
    """The tokens of the `kept` variants up to the end of the right side's first root."""
    ends = words[words["dep"] == "ROOT"].groupby("id")["end"].first()
    return aggregate.up_to(tokens, kept["id"].map(ends).astype(float))


def most_varied(tokens: pd.DataFrame, kept: pd.DataFrame, n: int = 3) -> pd.DataFrame:
    """The `n` tokens of each passage that vary most across the `kept` variants, the control aside."""
    return aggregate.most_varied(tokens, kept.loc[kept["function"] != CONTROL, "id"], n)


def annotations(tokens: pd.DataFrame, kept: pd.DataFrame, words: pd.DataFrame) -> pd.DataFrame:
    """`id`, `word`, `annotation` (lemma, tag or dep) and `feature` for each word that one of the tokens overlaps."""
    places = tokens.assign(id=tokens["item"].map(kept["id"]).astype(object))[["id", "start", "end"]].drop_duplicates()
    pairs = words.astype({"id": object}).merge(places, on="id", suffixes=("", "_token"))
    touched = pairs[(pairs["start"] < pairs["end_token"]) & (pairs["start_token"] < pairs["end"])]
    return touched.drop_duplicates(["id", "start"]).melt(
        ["id", "word"], ["lemma", "tag", "dep"], "annotation", "feature"
    )
