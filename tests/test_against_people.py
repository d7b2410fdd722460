"""Factorial studies and sentences against ratings. All ratings here are made up, to test the arithmetic."""

import cells
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from inasmuch import people, stats
from inasmuch.errors import InputError

HEAD = 'kind = "factorial"\nitems = "items.csv"\n'
PREDICTION = '[[predictions]]\nname = "p"\nhigher = "{}"\nlower = "{}"\n'
PAIRS = HEAD + 'conditions = ["he", "she"]\n' + PREDICTION.format("he", "she")
VERBS = {"praised": -60, "annoyed": 70, "feared": -80, "amazed": 65, "called": 10, "thanked": -85}
NAMES = [("John", "Mary"), ("Paul", "Anna"), ("Tom", "Kate")]
ITEMS = pd.DataFrame(
    (f"{verb} {man}", verb, pronoun, f"{man} {verb} {woman} because {pronoun}", bias)
    for verb, bias in VERBS.items()
    for man, woman in NAMES
    for pronoun in ("he", "she")
).set_axis(["id", "frame", "condition", "text", "rating"], axis="columns")


@pytest.fixture
def run(tmp_path, write):
    def run(items, settings=PAIRS):
        write(items.to_csv(index=False))
        return cells.run(tmp_path, "factorial_study", study=str(write(settings, "study.toml")))

    return run


def test_a_rating_that_a_frame_shares_is_set_against_the_frames_mean(run):
    read = run(ITEMS)
    effects = read("effects").assign(rating=lambda table: table["frame"].map(VERBS))
    means = effects.groupby("frame")[["effect", "rating"]].mean()
    (row,) = read("against_people").to_dict("records")
    assert (row["unit"], row["n"], row["r"]) == ("frame", 6, approx(means["effect"].corr(means["rating"]), abs=1e-4))
    assert abs(row["r"] - effects["effect"].corr(effects["rating"])) > 0.01
    assert len(read("against_people_points")) == 6 and "A point per rated frame" in read("report.html")
    assert "people" not in row  # one rating for both conditions goes neither way


def test_a_rating_for_each_item_stays_with_the_item(run):
    read = run(ITEMS.assign(rating=ITEMS["rating"] + np.arange(36) // 2))
    assert read("against_people").loc[0, ["unit", "n"]].tolist() == ["item", 18]


def test_sentences_are_averaged_over_a_factor_that_their_rating_ignores(run):
    plain = ITEMS.drop(columns="frame").rename(columns={"condition": "pronoun"})
    plain["rating"] = np.random.default_rng(0).permutation(36)
    items = pd.concat([plain.assign(opening="no"), plain.assign(opening="yes", text="Then " + plain["text"])])
    factors = '[factors]\npronoun = ["he", "she"]\nopening = ["no", "yes"]\n'
    read = run(items, HEAD + factors + PREDICTION.format("he_no", "she_no"))
    means = read("regions").groupby(["id", "pronoun"])[["surprisal", "rating"]].mean()
    row = read("against_people_sentences").set_index("measure").loc["sum"]
    assert (row["unit"], row["n"]) == ("item and pronoun", 36)
    assert row["r"] == approx(-means["surprisal"].corr(means["rating"]), abs=1e-4)


def test_one_accuracy_has_one_interval(run):
    read = run(ITEMS.assign(rating=np.random.default_rng(0).permutation(36)))
    tables = [read(name) for name in ("accuracy", "accuracy_bars", "against_people_accuracy")]
    values = {tuple(table.loc[0, ["accuracy", "ci_low", "ci_high", "n"]]) for table in tables}
    assert len(values) == 1 and read("against_people")["model"][0] == tables[0]["accuracy"][0]


def answers(is_yes):
    """Twelve people's yes or no to every sentence. `is_yes` has each sentence's chance of a yes."""
    rows = ITEMS.assign(chance=is_yes).merge(pd.DataFrame({"participant": range(12)}), how="cross")
    draws = np.random.default_rng(0).random(len(rows))
    return rows.assign(rating=np.where(draws < rows.pop("chance"), "yes", "no"))


def test_yes_and_no_get_a_logistic_model_in_a_factorial_study(run):
    given = answers(np.where(ITEMS["condition"] == "he", 0.8, 0.3))
    read = run(given)
    fit = read("ratings_mixed").iloc[0]
    shares = given["rating"].eq("yes").groupby(given["condition"]).mean()
    log_odds = np.log(shares / (1 - shares))
    assert (fit["contrast"], fit["b"]) == ("she - he", approx(log_odds["she"] - log_odds["he"], abs=0.2))
    assert "glmer(" in read("model.R") and "logistic" in read("methods.md")


def test_answers_that_a_condition_settles_get_a_note_and_no_estimate(run):
    read = run(answers(np.where(ITEMS["condition"] == "he", 1, 0)))
    assert "No mixed model could be fitted for the design" in read("report.html")


def test_yes_and_no_get_a_logistic_model_in_acceptability(tmp_path, write):
    given = answers(np.linspace(0.2, 0.8, 36)).rename(columns={"text": "sentence", "id": "item"})
    given.loc[given["participant"] == 0, "rating"] = "yes"  # who would have no z-scores
    file = str(write(given.to_csv(index=False)))
    read = cells.run(tmp_path, "acceptability", ratings=file, participant="participant")
    frame, fit = read("model_frame"), read("slopes_mixed").iloc[0]
    assert list(frame["rating"]) == list(given["rating"].eq("yes"))
    assert fit["b"] == approx(stats.mixed(frame, fit["formula"], family="binomial")["b"][1], abs=1e-4)
    assert "glmer(" in read("model.R") and "z-scores" not in read("methods.md")


@pytest.mark.parametrize("setting", ["participant", "surprisal", "rating", "markup"])
def test_a_public_set_of_ratings_refuses_the_settings_of_a_table(setting):
    with pytest.raises(InputError, match=f"'lau' has no use for `{setting}`"):
        people.rated_sentences("lau", **{setting: "shown"})


def test_one_item_gets_no_test_and_the_report_says_so(run):
    read = run(ITEMS.head(2).drop(columns="rating"))
    assert "No test was possible" in read("report.html") and "t test over frames" not in read("methods.md")
