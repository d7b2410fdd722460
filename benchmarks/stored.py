"""Check the scores in data/scores/ by computing a seeded handful again, or with --write compute them all."""

import argparse
import shutil
import sqlite3
from contextlib import closing
from typing import Any

import pandas as pd

from inasmuch import MaskScorer, Scorer, alternatives, studies
from inasmuch.environment import shipped
from inasmuch.studies import markers
from inasmuch.studies.markers import negation

MASK_MODEL = "google-t5/t5-base"
MODELS = ["openai-community/gpt2", "openai-community/gpt2-medium", "HuggingFaceTB/SmolLM2-1.7B", MASK_MODEL]
TOLERANCE = 1e-3  # nats a token


def texts(model: str) -> pd.DataFrame:
    """All that the notebooks score: each variant of each passage, and the second reading of one marker."""
    study = studies.load("otherwise", "marker")
    corpus = markers.load(study, "natural")
    clauses = negation.negations(corpus, study.language.parser)["negation"]
    readings = [corpus] if model == MASK_MODEL else [corpus, corpus.assign(negation="if " + clauses)]
    variants = pd.concat([markers.candidates(study, reading) for reading in readings])
    return variants.drop_duplicates(ignore_index=True)


def scores(model: str, variants: pd.DataFrame, **options: Any) -> pd.Series:
    scorer = MaskScorer if model == MASK_MODEL else Scorer
    return alternatives.tokens(variants, scorer(model, device="cpu", **options))["surprisal"]


def largest_gap(model: str, count: int) -> float:
    handful = texts(model).sample(count, random_state=0)
    return float((scores(model, handful, stored=True) - scores(model, handful, cache=False)).abs().max())


def write(model: str) -> None:
    """The folder is a score cache, so a run that is stopped goes on from where it was."""
    scorer: Any = MaskScorer(model) if model == MASK_MODEL else Scorer(model)
    folder = shipped("data", "scores", model, scorer.provenance["revision"])
    scores(model, texts(model), cache=folder)
    shutil.rmtree(folder / "models-v1")
    for older in set(folder.parent.iterdir()) - {folder}:
        shutil.rmtree(older)
    with closing(sqlite3.connect(folder / "scores-v1.sqlite")) as database:
        database.execute("VACUUM")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--count", type=int, default=8, help="texts to compute again for each model")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.models:
        if arguments.write:
            write(name)
        gap = largest_gap(name, arguments.count)
        print(f"{name}: {arguments.count} texts differ from the stored scores by at most {gap:.0e} nats a token.")
        if not gap <= TOLERANCE:
            raise SystemExit(f"That is over {TOLERANCE}, so the stored scores of {name} are wrong.")
