"""Every notebook, from top to bottom, on a sample."""

import json
import re
import subprocess
import sys
from pathlib import Path

import cells
import nbformat
import numpy as np
import pandas as pd
import pytest
from conftest import SMALL, needs_mirror
from pytest import approx

from inasmuch import classify, studies
from inasmuch._run import runner
from inasmuch.papers import forced_choice
from inasmuch.studies import factorial, slots
from inasmuch.studies.markers import passages

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_each_is_committed_clean_and_is_run_below(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)
    assert runner.defaults(path)["out"] == ""
    tests = "".join(test.read_text() for test in Path(__file__).parent.glob("test_*.py"))
    ways = rf'\brun\(\s*"{path.stem}"|"notebooks" / "{path.name}"'  # through the runner, or cell by cell
    assert re.search(ways, tests) or path.stem == "tutorial"  # which runs under papermill below


def test_otherwise_corpus(run, write):
    labelled = passages.load(studies.load("otherwise"))[["id", "label"]].head(30)
    read = run("otherwise_corpus", raters=write(labelled.assign(rater="copy").to_csv(index=False)))
    assert list(read("table2_distribution")["share"]) == approx([36 / 160, 56 / 160, 30 / 160, 38 / 160])
    assert set(read("table9_agreement")["kappa"]) == {1}
    marked = read("marked_signals")
    assert {("would", "CONSEQUENCE"), ("plausibility modal", "ENUMERATION")} <= set(
        zip(marked["feature"], marked["label"], strict=True)
    )
    assert list(marked["pmi"]) == approx(
        list(np.log(marked["both"] * 44 / marked["with_feature"] / marked["with_label"])), abs=1e-4
    )


def test_otherwise_with_a_model(run):
    read = run("otherwise_acceptability", model=SMALL, mask_model="google-t5/t5-small", limit=5)
    predictions, table5 = read("predictions"), read("table5_accuracy")
    assert list(predictions.columns[:3]) == ["id", "label", "predicted"]
    assert table5["accuracy"][0] == approx((predictions["label"] == predictions["predicted"]).mean())
    assert len(read("table5_mask")) == 12
    assert list(predictions["hit"]) == list(predictions["label"] == predictions["predicted"])
    assert predictions["text"].str.contains("[otherwise]", regex=False).all() and (predictions["margin"] >= 0).all()
    outcome = "a hit" if predictions["hit"][0] else "a miss"
    assert f"Passage {predictions['id'][0]} is {outcome}." in read("report.html")
    assert read("marker_wins").iloc[:, 2:].sum(axis=None) == 5
    headline = read("headline").set_index("what")[["value", "ci_low", "ci_high"]]
    assert list(headline.loc["strict"]) == list(table5.loc[0, ["accuracy", "ci_low", "ci_high"]])
    assert list(headline.loc["balanced"]) == list(table5.loc[0, ["balanced", "balanced_low", "balanced_high"]])
    assert list(read("by_position").loc[0, ["accuracy", "ci_low", "ci_high"]]) == list(headline.loc["strict"])
    record = json.loads(read("provenance.json"))
    assert (record["format"], record["models"][0]["bos"], len(record["models"][0]["revision"])) == (
        1,
        "<|endoftext|>",
        40,
    )
    table8 = run("otherwise_aggregates", model=SMALL, limit=5)("table8_aggregates")
    assert list(table8["accuracy"].head(6)) == list(table5["accuracy"])
    assert table8.groupby("aggregate")["tokens"].first()["MVT"] == 3
    assert run("otherwise_signals", model=SMALL, limit=5, more_than=0)("key_words")["id"].nunique() == 5
    compared = run("otherwise_models", models=f"{SMALL} openai-community/gpt2", limit=5)
    assert list(compared("table5_models")["accuracy"].head(6)) == list(table5["accuracy"])
    assert len(compared("between_models")) == 2


@pytest.mark.parametrize(
    "notebook", ["otherwise_corpus", "otherwise_acceptability", "otherwise_aggregates", "otherwise_signals"]
)
def test_with_neither_labels_nor_a_parser(run, write, notebook):
    study = write(
        studies.load("otherwise").path.read_text().replace("en_core_web_sm", "missing_pipeline"), "study.toml"
    )
    model = {} if notebook == "otherwise_corpus" else {"model": SMALL}
    mask = {"mask_model": ""} if notebook == "otherwise_acceptability" else {}
    read = run(
        notebook,
        study=study,
        corpus=write("Pay the $5 <fee>. Otherwise, it costs $9_000.\n", "one.txt"),
        markup="literal",
        **model,
        **mask,
    )
    assert "not computed" in read("report.html").lower()
    assert "<fee>" not in read("report.html")


def test_anaphora(run):
    read = run("anaphora", model=SMALL, limit=2)
    assert list(read("accuracy").columns[:4]) == ["figure", "comparison", "system", "accuracy"]
    assert len(read("accuracy")) == 13
    assert read("sensitivity")["check"].nunique() == 4


@needs_mirror
def test_anaphora_on_the_release(tmp_path):
    read = cells.run(tmp_path / "scores", "anaphora", scores="released")
    accuracy, headline = read("accuracy"), read("headline")
    assert list(headline["value"]) == approx(list(headline["published"]), abs=0.001)
    assert len(accuracy) == 91
    assert list(accuracy["accuracy"]) == approx(list(accuracy["published"]), abs=0.001)
    assert len(cells.run(tmp_path, "anaphora", stimuli="released", limit=1)("outside_the_figures")) == 5


def test_anaphora_forced_choice(run, write):
    study = studies.load("agreement")
    trials = forced_choice.trials(study, factorial.load(study, limit=2), fillers="bundled")
    key = trials.assign(participant="answer key", choice=2 - trials["good_first"])
    table = run("anaphora_forced_choice", study="agreement", limit=2, responses=write(key.to_csv(index=False)))(
        "forced_choice"
    )
    assert list(table["n"]) == [4] * 4
    assert list(table["accuracy"].tail(2)) == [1, 1]


def test_connectives(run, write):
    items = slots.load(studies.load("connectives"), limit=20)
    key = pd.DataFrame({"item": items["id"], "worker": "answer key", "choice": items["original"]})
    read = run("connectives", model=SMALL, limit=20, judgments=write(key.to_csv(index=False)))
    chosen, crowd = read("choices"), read("crowd_agreement")
    assert list(chosen.columns[:4]) == ["id", "sense", "original", "predicted"]
    assert list(crowd["accuracy"].head(2)) == approx([1, (chosen["original"] == chosen["predicted"]).mean()])
    assert set(read("crowd_cases")["case"]) <= {"2A", "2B"}


@needs_mirror
def test_connectives_plausibility(run):
    read = run("connectives_plausibility", model=SMALL, limit=5)
    good, bad = (read("sentences").query(f"label == '{label}'") for label in ("plausible", "implausible"))
    pairs = good.merge(bad, on="id")
    accuracy = read("pairwise").set_index("system")["accuracy"]
    assert accuracy["model, sum"] == approx((pairs["sum_x"] < pairs["sum_y"]).mean(), abs=1e-5)
    assert accuracy["model, sum"] > 0.55
    headline, test = read("headline").iloc[1], read("pairwise_tests").set_index("a").loc["model, sum"]
    assert headline["value"] == approx(accuracy["model, sum"] - accuracy["connective only"], abs=1e-4)
    shown = ["ci_low", "ci_high", "p_adjusted"]
    assert list(headline[shown]) == approx(list(test[shown]))
    assert (test["p"] < 0.05) == (not test["ci_low"] <= 0 <= test["ci_high"])


def test_the_worked_examples(run, scorer):
    def total(context, text):
        return scorer.tokens(context, text)["surprisal"].sum()

    read = run("marker_study", model=SMALL, limit=6)
    scores, predicted = read("marker_scores"), read("predictions")
    tokens = scorer.tokens(scores["context"][0], scores["continuation"][0])
    assert scores["score"][0] == approx(tokens["surprisal"].mean(), abs=1e-3)
    best = scores.query("function != 'CONTROL'").sort_values("score").groupby("id")["function"].first()
    assert list(predicted["predicted"]) == list(best[predicted["id"]])
    assert read("accuracy")["accuracy"][0] == approx((predicted["predicted"] == predicted["label"]).mean(), abs=1e-5)

    read = run("factorial_study", model=SMALL)
    assert list(read("accuracy")["n"]) == [16] * 3
    assert read("accuracy")["accuracy"][0] > 0.8 and read("effect_sizes")["effect"][0] > 1

    read = run("slot_study", model=SMALL)
    sentences, chosen = read("sentences").fillna(""), read("choices")
    assert sentences["sum"][0] == approx(total(sentences["context"][0], sentences["sentence"][0]), abs=1e-3)
    assert list(chosen["predicted"]) == list(sentences.sort_values("sum").groupby("id")["option"].first()[chosen["id"]])


def test_a_study_file_runs_from_a_spreadsheet(run, write, tmp_path):
    pd.DataFrame({"Good": ["Dogs bark.", "She is here."], "Bad": ["Dogs barks.", "She are here."]}).to_excel(
        tmp_path / "my items.xlsx", index=False
    )
    study = write(
        'kind = "factorial"\nitems = "my items.xlsx"\nconditions = ["good", "bad"]\n[[predictions]]\nname = '
        '"$x$"\nhigher = "good"\nlower = "bad"',
        "study.toml",
    )
    assert run(study, model=f"{SMALL} openai-community/gpt2")("accuracy")["accuracy"].tolist() == [1, 1]


def test_fitting_a_classifier_for_another_adverbial(run, tmp_path):
    study = studies.load("instead")
    read = run(
        "otherwise_classifier",
        study="instead",
        natural=study.items,
        written="",
        model=SMALL,
        encoder="google-t5/t5-small",
        layers="4 5",
        limit=18,
    )
    assert len(read("predictions")) == 18
    predicted = classify(passages.load(study, limit=18), tmp_path / "out" / "otherwise_classifier" / "classifier.json")
    assert list(predicted.filter(like="p_").sum(axis=1)) == approx([1] * 18)
    assert (predicted["predicted"] == predicted["label"]).mean() > 0.8


def test_the_tutorial_under_plain_papermill(tmp_path):
    notebook = next(path for path in NOTEBOOKS if path.stem == "tutorial")
    subprocess.run(
        [sys.executable, "-m", "papermill", notebook, "out.ipynb", "-p", "model", SMALL], cwd=tmp_path, check=True
    )
    assert "agreement past an attractor" in json.dumps(nbformat.read(tmp_path / "out.ipynb", 4).cells[-2].outputs)
