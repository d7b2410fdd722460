"""Word-by-word data from people: the published checks, and the notebook's arithmetic."""

import json
import math
import os
from functools import partial
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import INPUTS, needs_mirror
from pytest import approx

from inasmuch import Scorer, word_rows
from inasmuch.corpora import measured
from inasmuch.errors import InputError
from inasmuch.people import reading, trigram

pytestmark = pytest.mark.filterwarnings("ignore::inasmuch.errors.InasmuchWarning")


@pytest.fixture
def run(tmp_path):
    return partial(cells.run, tmp_path)


@needs_mirror
def test_the_published_n400_coefficient(run):
    table = run("reading_times", corpus="ucl", response="N400", limit=5, spillover=1, ngram="")
    refitted = table("published").set_index("predictor").loc["their GPT-2 values, refitted"]
    assert refitted[["b", "t", "n"]].tolist() == [approx(-0.07398, abs=5e-6), approx(-7.008, abs=5e-4), 1466]
    assert {"corrected", "entropy", "temperature 2.5"} < set(table("gains")["predictor"])
    assert table("words")[["surprisal", "N400"]].notna().all(axis=None)


@needs_mirror
def test_gpt2_equals_the_published_surprisals_on_words_of_one_token():
    table = word_rows.score(measured.ucl(), Scorer(bos=False, progress=False), "word", "sent_id", "context_length")
    gaps = (table["surprisal"] - table["s_GPT2"]).abs().groupby(table["is_multitoken_GPT2"])
    assert gaps.count().tolist() == [1481, 245]
    assert gaps.max()[0] < 3e-4  # float32 rounds differently on another processor
    assert gaps.median()[1] == approx(6.7, abs=0.05)


@needs_mirror
def test_a_file_with_participants_gives_the_gain_worked_out_by_hand(run, write):
    """Two eye-tracking measures stand in for two participants, and the rows are shuffled."""
    words = reading.load("ucl", limit=8).rows["sent_id"]
    chosen = measured.ucl()[lambda table: table["sent_id"].isin(words)].rename(
        columns={"word": "Wort", "context_length": "n"}
    )
    long = chosen.melt(["sent_id", "n", "Wort"], ["RTfirstpass", "RTgopast"], "Subject", "ms").sample(
        frac=1, random_state=0
    )
    file = write(long.to_csv(sep=";", decimal=",", index=False, na_rep="NA"))
    columns = {"word": "Wort", "by": "sent_id", "order": "n", "response": "ms"}
    table = run("reading_times", corpus=str(file), **columns, spillover=0, log=True, temperatures="", ngram="")
    out = table("words")
    assert out["Wort"].tolist() == long["Wort"].tolist()
    out["y"] = np.log(long["ms"].where(long["ms"] > 0).to_numpy())
    means = out.groupby(["sent_id", "n"])[["y", "length", "zipf", "position", "surprisal"]].mean().dropna()

    def likelihood(terms):
        total = 0
        for text in means.index.unique("sent_id"):
            fit, held = smf.ols(f"y ~ length + zipf + position{terms}", means.drop(text)).fit(), means.loc[text]
            held = held.assign(position=held["position"].clip(upper=means.drop(text)["position"].max()))
            total += sum(-math.log(2 * math.pi * fit.scale) / 2 - (held["y"] - fit.predict(held)) ** 2 / 2 / fit.scale)
        return total

    gain = table("gains").set_index("predictor").loc["surprisal"]
    assert gain["total"] == approx(likelihood(" + surprisal") - likelihood(""), abs=1e-3)
    assert gain["ci_low"] < gain["gain"] < gain["ci_high"]
    assert table("headline")[["value", "p_adjusted"]].to_numpy().tolist() == [[gain["gain"], gain["p_adjusted"]]]
    assert table("slopes_mixed")["formula"].str.contains(r"\|\| participant\).*\|\| item\)").all()
    assert len(table("model_frame")) == out["y"].count() and table("slopes_mixed")["formula"][0] in table("model.R")
    assert "log-transformed" in table("methods.md") and "8 units in 8 folds" in table("methods.md")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name its columns"),
        ({"by": "item", "response": "RT2"}, "no header row with .*`RT2`"),
        ({"by": "item", "response": "note"}, "row 3: `note` is not a number"),
        ({"by": "item", "response": "item"}, "empty or constant"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(write, options, message):
    with pytest.raises(InputError, match=message):
        reading.load(write("item,word,note\n1,Nora,\n1,left.,slow\n"), **options)


def test_the_questions_in_an_experiments_log_are_left_out(write):
    file = write("Item No.,cond,n,word,rt\n1,a,0,Go,1\n1,a,?,Y,9\n1,b,0,Stop,2\n")
    data = reading.load(file, by="Item No.,cond", order="n", response="rt")
    assert (list(data.words["word"]), data.questions) == (["Go", "Stop"], 1)


def test_the_conditions_of_an_item_are_found_from_the_texts_whatever_the_column_is_called():
    stems = ["Nora locked the door", "A dog chased two cats", "Rain fell all night", "We sold our old car", "Ben sang"]
    rows = [
        (number, end, word, len(word))
        for number, stem in enumerate(stems)
        for end in ("today.", "again.")
        for word in [*stem.split(), end]
    ]
    table = pd.DataFrame(rows, columns=["set", "ending", "word", "rt"])
    named = reading.load(table, by="set,ending", response="rt")
    assert named.words.groupby("text")["item"].first().tolist() == list("0011223344") and "`set`" in named.grouping
    table = table.assign(trial=table.groupby(["set", "ending"], sort=False).ngroup()).drop(columns=["set", "ending"])
    items = reading.load(table, by="trial", response="rt").words.groupby("text")["item"].first()
    assert (items.iloc[0] == items.iloc[1]) and items.iloc[0] != items.iloc[2]
    assert reading.load(table, by="trial", response="rt", hold_out="trial").words["item"].nunique() == 10


def skips(values, **options):
    table = pd.DataFrame({"item": 1, "word": ["Nora", "locked", "the", "door."][: len(values)], "y": values})
    return reading.load(table, by="item", response="y", hold_out="item", **options).observations["skipped"].tolist()


def test_only_a_duration_has_skips():
    assert skips([0, 210, 305]) == [True, False, False]
    assert not any(skips([0, -2.1, 3.5]) + skips([0, 1, 1]) + skips([0, 210, 305], zeros="keep"))
    for count_or_slider in ([0, 1, 2, 3], [0, 55, 80, 100]):
        with pytest.raises(InputError, match="set `zeros`"):
            skips(count_or_slider)
    with pytest.raises(InputError, match="only a duration has skips"):
        skips([0, -2.1, 3.5], zeros="skip")


@pytest.mark.parametrize("answers", [("0", "1"), ("no", "yes")])
def test_a_response_of_yes_or_no_gets_no_linear_model(run, write, answers):
    file = write("item,word,skipped\n1,Nora,{}\n1,left.,{}\n".format(*answers))
    with pytest.raises(InputError, match="inasmuch run experiment"):
        run("reading_times", corpus=str(file), by="item", hold_out="item", response="skipped")


def test_a_limited_context_reaches_the_scores_and_the_methods(run, scorer):
    layout = {"corpus": str(INPUTS / "reading_with_context.csv"), "by": "item", "order": "position", "response": "rt"}
    table = run("reading_times", **layout, context="none", spillover=0, max_context=1)
    words = table("words").query("item == item.iloc[0]").drop_duplicates("position").sort_values("position")
    expected = scorer.tokens("", " ".join(words["word"]), max_context=1)["surprisal"].sum()
    assert words["surprisal"].sum() == approx(expected, abs=1e-3)
    assert expected != approx(scorer.tokens("", " ".join(words["word"]))["surprisal"].sum(), abs=0.1)
    assert "at most 1 of the tokens before it" in table("methods.md")
    with pytest.raises(InputError, match="whole number"):
        run("reading_times", **layout, context="none", max_context="few")


@needs_mirror
def test_mecos_own_surprisals_give_the_published_gain_with_no_model(run):
    """Wilcox et al. (2023) give .011477, with other folds."""
    file = Path(os.environ["INASMUCH_MIRROR"], "wilcoxeg/xlang-processing/data/merged_data/en.csv")
    columns = {"word": "ia", "by": "trialid", "order": "ianum", "response": "gaze_rt", "covariates": "freq,len"}
    table = run(
        "reading_times", corpus=str(file), **columns, surprisal="surp", system="model", baseline="", zeros="keep"
    )
    assert table("headline").set_index("what")["value"]["monot_all on gaze_rt"] == approx(0.011477, abs=5e-4)
    assert set(table("gains")["predictor"]) == {"surprisal", "surprisal and its square"}
    assert json.loads(table("provenance.json"))["models"] == []


def test_the_trigram_is_witten_bell(write):
    words = pd.DataFrame({"text": [1, 1, 2], "word": ["A", "b", "zebra"]})
    values = trigram.surprisal(words, write(". a b . a b . a c", "train.txt"))
    first = 3 / 4 + 1 / 4 * 3 / 9  # "a" after ".": three times, and one type of follower
    second = 3 / 5 * 2 / 3 + 2 / 5 * (3 / 5 * 2 / 3 + 2 / 5 * 2 / 9)
    assert values[:2].tolist() == approx([-math.log(first), -math.log(second)])
    assert values[2] > 15
