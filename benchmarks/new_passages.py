"""The paper's markers and ours, with and without weights, on labelled passages with *otherwise* that neither has seen.

    python benchmarks/new_passages.py FILE [FILE ...]

Each file has `lhs`, `rhs` and `label`. The weights are fitted on the 328 natural passages.
"""

import argparse

import pandas as pd

from inasmuch import Scorer, aggregate, alternatives, studies
from inasmuch.studies import markers


def judged(name: str, files: list[str], scorer: Scorer) -> pd.DataFrame:
    study = studies.load(name, "marker")
    passages = pd.concat([markers.load(study, file, markup="literal") for file in files], ignore_index=True)
    passages["id"] = passages.index.astype(str)
    candidates = markers.candidates(study, passages).dropna(subset="answer")
    tokens = alternatives.tokens(candidates, scorer)
    rules = {"plain": candidates.assign(score=aggregate.mean(tokens))}
    if name == "otherwise-short":
        combine = aggregate.total if study.weights_on == "sum" else aggregate.mean
        natural = markers.load(study, "natural")
        seen = alternatives.score(markers.candidates(study, natural), scorer, combine)
        weights = alternatives.calibrate(seen, natural.set_index("id")["label"])
        rules["weights"] = weights.score(candidates.assign(score=combine(tokens)))
    texts = len(candidates) / len(passages)
    parts = [markers.judge(study, scored, passages, [1]).assign(method=method) for method, scored in rules.items()]
    return pd.concat(parts, ignore_index=True).assign(study=name, texts=texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--model", default="openai-community/gpt2")
    options = parser.parse_args()
    scorer = Scorer(options.model, hints=False)
    for name in ("otherwise-short", "otherwise"):
        table = markers.accuracy(judged(name, options.files, scorer), ["study", "texts", "method"])
        print(table.drop(columns=["k", "chance"]).round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
