"""A factorial experiment with people. Responses are simulated, but for the maze's and Jäger et al.'s."""

import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from conftest import needs_mirror
from pytest import approx

from inasmuch.environment import shipped
from inasmuch.errors import InputError
from inasmuch.people import experiment

pytestmark = [pytest.mark.filterwarnings("ignore::inasmuch.errors.InasmuchWarning"), pytest.mark.usefixtures("frozen")]
MIRROR = Path(os.environ.get("INASMUCH_MIRROR", "."))
MAZE = MIRROR.parent / "experiments" / "witzel_maze.csv"
EXAMPLE = shipped("data", "examples", "experiment", "made-up-data.csv")
COLUMNS = {"by": "item,condition", "order": "position", "response": "rt", "region": "region", "critical": "0"}
TWO_BY_TWO = COLUMNS | {"factors": "connective,ending", "fillers": "filler"}


@pytest.fixture
def run(tmp_path):
    return partial(cells.run, tmp_path)


@pytest.fixture
def table():
    return pd.read_csv(EXAMPLE)


def test_the_example_runs_and_says_that_it_is_made_up(run, table, tmp_path):
    read = run("experiment", log=True, keep="correct == 1 and rt < 600", after=1, spillover=1)
    effects = read("effects")
    assert {"region", "term", "b", "se", "p"} < set(effects)
    assert effects["term"].tolist() == ["connective", "ending", "connective × ending"] * 2
    counts = read("rows").set_index("fate")["rows"]
    assert counts.sum() == len(table)
    assert counts["left out: failed correct == 1"] == (table["correct"] == 0).sum()
    assert counts["left out: failed rt < 600"] == len(table.query("correct == 1 and rt >= 600"))
    assert "made-up" in read("effects.tex") and "made-up" in read("methods.md")

    assert read("items").query("item == 1 and region == 0")["words"].tolist() == ["slowly", "quickly"] * 2
    items = read("items").query("region == 0").pivot(index="item", columns="condition", values="surprisal")
    assert read("surprisal_effects")["b"][0] == approx(
        items.filter(like="so,").mean().mean() - items.filter(like="but,").mean().mean(), abs=1e-3
    )
    kinds = read("predicted").pivot(index=["region", "contrast"], columns="kind", values="b")
    assert kinds["observed - predicted"].tolist() == approx(list(kinds["observed"] - kinds["predicted"]), abs=5e-3)
    assert len(kinds) == 6 and read("effects_with_surprisal")["before"].tolist() == effects["b"].tolist()
    if shutil.which("Rscript"):
        printed = subprocess.run(["Rscript", "model.R"], cwd=tmp_path / "experiment", capture_output=True, text=True)
        found = np.array(re.findall(r"(?m)^x\d +(\S+) +(\S+) +\S+ +\S+ +[\d<]", printed.stdout)[:6], float)
        assert found == approx(effects[["b", "se"]].to_numpy(), abs=1e-3)


def test_what_surprisal_alone_causes_is_predicted_and_leaves_nothing(run, write, table):
    """Each word takes 20 ms a nat, and the next word 5 ms. The unlikely ending has about 4 nats more."""
    random = np.random.default_rng(0)
    word = table.groupby(["item", "condition", "position"]).ngroup()
    table["s"] = random.gamma(2, 1, word.max() + 1)[word] + 4 * (table["ending"].eq("unlikely") & table["region"].eq(0))
    before = table.groupby(["subject", "item"])["s"].shift(fill_value=0)
    table["rt"] = (300 + 20 * table["s"] + 5 * before + random.normal(0, 2, len(table))).round(1)
    file = str(write(table.to_csv(index=False)))
    read = run("experiment", corpus=file, **TWO_BY_TWO, surprisal="s", spillover=1, after=1, missing="none")
    assert read("filler_costs").set_index("term")["b"][["surprisal", "surprisal_prev1"]].tolist() == approx(
        [20, 5], abs=0.3
    )
    ending = read("predicted").query("contrast == 'unlikely - likely'").set_index(["region", "kind"])["b"]
    assert ending[0, "observed"] > 60 and ending[1, "observed"] > 5
    assert ending[:, "predicted"].tolist() == approx(ending[:, "observed"].tolist(), abs=2)
    assert ending[:, "observed - predicted"].abs().max() < 2
    assert read("effects_with_surprisal")["b"].abs().max() < 3
    assert "made-up" not in read("methods.md")


def trial_rows(table):
    """A row per trial, with the whole sentence."""
    keys = ["subject", "item", "connective", "ending"]
    return table.groupby(keys, as_index=False).agg(sentence=("word", " ".join), rt=("rt", "sum"))


def test_a_row_per_trial_with_a_rating_and_no_fillers(run, write, table):
    trials = trial_rows(table).rename(columns={"ending": "context"})
    trials["rating"] = np.random.default_rng(0).integers(1, 6, len(trials)) + 2 * trials["context"].eq("likely")
    columns = {"word": "sentence", "by": "item,connective,context", "response": "rating", "factors": "context"}
    file = str(write(trials.to_csv(index=False)))
    read = run("experiment", corpus=file, **columns, item="item", reference="unlikely")
    means = trials.groupby("context")["rating"].mean()
    assert read("effects")[["contrast", "b"]].to_numpy().tolist() == [
        ["likely - unlikely", approx(means["likely"] - means["unlikely"], abs=1e-3)]
    ]
    assert "there are no fillers" in read("report.html")


def test_yes_or_no_gets_a_logistic_model(run, write, table):
    trials = pd.concat([trial_rows(table).assign(subject=lambda t, n=n: t["subject"] + n) for n in "abc"])
    is_yes = np.random.default_rng(0).random(len(trials)) < np.where(trials["ending"] == "likely", 0.8, 0.3)
    file = str(write(trials.assign(answer=np.where(is_yes, "yes", "no")).to_csv(index=False)))
    columns = {"word": "sentence", "by": "item,connective,ending", "response": "answer", "factors": "ending"}
    read = run("experiment", corpus=file, **columns, item="item")
    shares = pd.Series(is_yes).groupby(trials["ending"].to_numpy()).mean()
    effect = read("effects").iloc[0]
    assert effect["probability"] == approx(shares["unlikely"] - shares["likely"], abs=0.04) and effect["p"] < 0.001
    assert "glmer(" in read("model.R") and "logistic" in read("methods.md")


def test_an_amplitude_keeps_its_zeros_and_negative_values(table):
    design = experiment.load(table.assign(rt=(table["rt"] - 330) // 20), **TWO_BY_TWO, missing="none")
    assert design.counts["fate"].str.startswith("kept").all() and design.rows["value"].eq(0).any()


def test_a_region_of_several_words_counts_once_in_a_trial(table, run, write):
    table["part"] = np.select([table["region"] < 0, table["region"] == 0], ["opening", "target"], "close")
    options = TWO_BY_TWO | {"region": "part", "critical": "target", "fillers": "", "keep": "condition != 'filler'"}
    read = run("experiment", corpus=str(write(table.to_csv(index=False))), **options)
    assert read("effects").groupby("region", sort=False)["n"].first().to_dict() == {"target": 64, "close": 64}
    closing = table.query("region > 0 and condition == 'so_likely'")
    found = read("means").query("measure == 'rt' and region == 'close' and condition == 'so, likely'")
    assert found["mean"].item() == approx(closing["rt"].mean(), abs=1e-2)


def test_the_same_words_have_no_effect_on_surprisal(run):
    ending = run("experiment", critical="-1", after=0, spillover=0)("surprisal_effects").set_index("term").loc["ending"]
    assert ending["b"] == 0 and np.isnan(ending["p"])


def test_with_two_conditions_an_interval_is_that_of_the_paired_test_over_root_two(table):
    rows = table.query("region == 0").assign(condition=lambda t: t["ending"])
    means = experiment.means(rows, "rt", "subject")
    pairs = rows.pivot_table("rt", "subject", "ending")
    low, high = scipy.stats.ttest_rel(pairs["likely"], pairs["unlikely"]).confidence_interval()
    assert (means["ci_high"] - means["ci_low"]).tolist() == approx([(high - low) / 2**0.5] * 2)


def test_a_factor_between_items_has_no_slope_by_item(table):
    table["list"] = np.where(table["item"] % 2, "odd", "even")
    options = TWO_BY_TWO | {"factors": "ending,list", "item": "item"}
    with pytest.raises(InputError, match="`list` is confounded with the items"):
        experiment.load(table, **options)
    design = experiment.load(table, **options, between="list")
    formula = experiment.effects(design, design.rows.query("region == '0'"))["formula"][0]
    assert formula == "value ~ x1 + x2 + x3 + (1 + x1 + x2 + x3 || participant) + (1 + x1 || item)"


def test_levels_from_two_experiments_are_confounded_with_the_items(table):
    table["level"] = table["ending"] + np.where(table["item"] % 2, " odd", " even")
    with pytest.raises(InputError, match="no item has both likely even and likely odd"):
        experiment.load(table, **TWO_BY_TWO | {"factors": "level"}, item="item")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "condition != 'so_likely'"}, "cell with connective = so and ending = likely has no data"),
        ({"keep": "not (condition == 'so_likely' and region == 2)"}, "Lower `after`"),
        ({"keep": "condition != 'so_likely' or item == 1"}, "so, likely has only one item"),
        ({"keep": "item < 100"}, "no filler is left"),
        ({"keep": "condition != 'filer'"}, "names 'filer'"),
        ({"keep": "condition == filler"}, "in quotation marks"),
        ({"keep": "condition == 1"}, "not a number"),
        ({"keep": "rt = 3"}, "cannot be read"),
        ({"keep": "word.to_csv('words.csv')"}, "may only compare"),
        ({"fillers": "", "region": "", "critical": ""}, "row .*`connective` is empty. If these are fillers"),
        ({"fillers": "F"}, "none of the columns"),
        ({"critical": "verb"}, "`critical` region verb"),
        ({"critical": ""}, "Give both"),
        ({"factors": "ending"}, "Which of item, condition is the item"),
        ({"reference": "and"}, "no level of a factor"),
        ({"between": "ending"}, "varies within an item"),
        ({"response": "rt,correct"}, "one `response`"),
        ({"response": "correct", "log": True}, "logistic"),
    ],
)
def test_a_design_that_cannot_be_analysed_says_why(options, message):
    with pytest.raises(InputError, match=message):
        experiment.load(EXAMPLE, **TWO_BY_TWO | options)


def test_keep_takes_any_column_name(table):
    design = experiment.load(table.assign(**{"Is ok": table["correct"]}), **TWO_BY_TWO, keep="`Is ok` == 1")
    assert design.counts.iloc[0].tolist() == ["left out: failed Is ok == 1", (table["correct"] == 0).sum()]


@pytest.mark.skipif(not MAZE.is_file(), reason="needs Witzel et al.'s maze data beside the mirror")
@pytest.mark.parametrize(
    ("name", "reference", "n", "b", "se", "df", "ms"),
    [
        ("relative", "low", 656, 0.13762, 0.02876, 17.72, 120),
        ("adverb", "low", 665, 0.23664, 0.03681, 20.55, 227),
        ("coordination", "comma", 627, -0.00506, 0.02672, 574.6, -7),
    ],
)
def test_the_maze_gives_the_values_of_lmertest(name, reference, n, b, se, df, ms):
    keep = f"experiment in ('{name}', 'filler') and correct == 1"
    options = {"factors": "condition", "fillers": "filler", "reference": reference, "keep": keep, "log": True}
    design = experiment.load(MAZE, **COLUMNS, **options)
    found = experiment.effects(design, design.rows.query("region == '0'")).iloc[0]
    assert found[["b", "se"]].tolist() == approx([b, se], abs=2e-5)
    assert found[["n", "df", "ms"]].tolist() == [n, approx(df, rel=0.01), approx(ms, abs=0.5)]


@needs_mirror
def test_jaeger_and_colleagues_file_is_read_with_each_readers_own_text():
    """Some of its participants saw a typo."""
    file = MIRROR / "ropensci/pangoling/data-raw/expt1fulldata.txt"
    design = experiment.load(file, "subj,item,condition", "rt", "condition", order="pos", region="rcpos", critical="4")
    assert design.counts.to_numpy().tolist() == [
        ["left out: a comprehension question", 600],
        ["kept: experimental items", 6180],
    ]
    assert (design.rows["item"].nunique(), design.tested[:2]) == (20, ["4", "5"])
