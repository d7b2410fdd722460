"""Mixed models agree with lme4, and what cannot be fitted is named. Simulated values test arithmetic."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from conftest import needs_mirror
from mixed_cases import CASES, PINNED, trials
from pytest import approx

from inasmuch import stats
from inasmuch.errors import InputError
from inasmuch.stats import _blocks, _design, _fitting, _parts, _search

TRIALS = trials()
SLOPES = "log(rt) ~ x + (1 + x | subject) + (1 | item)"


def assert_agree(ours, theirs):
    assert ((ours["b"] - theirs["b"]).abs() / theirs["se"]).max() < 0.003
    assert list(ours["se"]) == approx(list(theirs["se"]), rel=0.002)


@pytest.mark.parametrize(("formula", "family", "contrasts"), CASES)
def test_a_fit_is_lme4s(formula, family, contrasts):
    theirs = pd.read_csv(PINNED).query("formula == @formula").set_index("term")
    ours = stats.mixed(TRIALS, formula, family, contrasts=contrasts).dropna(subset="b").set_index("term")
    assert sorted(ours.index) == sorted(theirs.index)
    ours = ours.loc[theirs.index]
    assert_agree(ours, theirs)
    assert family == "binomial" or list(ours["df"]) == approx(list(theirs["df"]), rel=0.005)
    deviance = ours["reml"] if family == "gaussian" else -2 * ours["loglik"]
    assert list(deviance) == approx(list(theirs["deviance"]), abs=0.005)


@needs_mirror
def test_a_mixed_model_gives_lmertests_values_on_gibson_and_wu():
    file = Path(os.environ["INASMUCH_MIRROR"], "vasishth/BayesLMMTutorial/data/gibsonwu2012data.txt")
    nouns = pd.read_csv(file, sep=r"\s+").query("region == 'headnoun'")
    nouns["x"] = np.where(nouns["type"] == "obj-ext", 1, -1)
    fit = stats.mixed(nouns, "log(rt) ~ x + (1 + x | subj) + (1 + x | item)").set_index("term").loc["x"]
    assert list(fit[["b", "se", "p"]]) == approx([-0.036251, 0.024152, 0.1371], rel=1e-3)
    assert list(fit[["df", "reml", "n", "singular"]]) == [approx(84.3, abs=0.1), approx(912.7653, abs=1e-3), 547, True]


@pytest.mark.parametrize("response", ["log(rt)", "correct"])
@pytest.mark.parametrize(
    "random",
    ["(1 + x | subject)", "(1 | item:a) + (1 + x | item) + (1 + x || frame) + (1 + x | subject) + (1 | list)"],
)
def test_the_gradient_is_the_slope_of_the_deviance(response, random):
    family = "binomial" if response == "correct" else "gaussian"
    (design,) = _design.designs(TRIALS, [f"{response} ~ x + a + {random}"], family, "sum")
    model = _fitting._Logistic(design) if family == "binomial" else _fitting._Linear(design, reml=True)
    size = len(model.start if family == "binomial" else model.covariances.start())
    point = np.random.default_rng(0).normal(size=size)
    slopes = [(model.criterion(point + d)[0] - model.criterion(point - d)[0]) / 2e-4 for d in 1e-4 * np.eye(size)]
    assert model.criterion(point)[1] == approx(slopes, abs=1e-4)


@pytest.mark.parametrize("design", ["batches", "batches with shared fillers", "random"])
def test_a_sparse_design_gives_the_same_fit_by_every_route(design, monkeypatch):
    """Crowd workers each rate a few of many items."""
    random = np.random.default_rng(0)
    who, place = np.divmod(np.arange(1680), 7)
    item = random.integers(0, 400, 1680) if design == "random" else 2 + who // 4 * 7 + place
    if "fillers" in design:
        item = np.where(place < 2, place, item)
    x = random.normal(size=1680)
    y = random.normal(size=240)[who] + random.normal(size=500)[item] * (1 + x / 2) + random.normal(size=1680)
    table, formula = pd.DataFrame({"y": y, "x": x, "who": who, "item": item}), "y ~ x + (1 | who) + (1 + x | item)"
    (built,) = _design.designs(table, [formula], "gaussian", "sum")
    point = random.normal(0, 10, 4)
    monkeypatch.setattr(_blocks, "_SPARSE", 0.1)
    quick = _fitting._Linear(built, reml=True)
    assert (len(quick.parts.blocks) > 1, bool(quick.parts.shared)) == ("batches" in design, "fillers" in design)
    assert design != "random" or quick.parts.blocks[0].is_sparse(quick.parts.blocks[0].chain[0])
    found = np.hstack(quick.criterion(point))
    monkeypatch.setattr(_blocks, "_SPARSE", 0)
    monkeypatch.setattr(_parts, "_PART", 10_000)
    assert found == approx(np.hstack(_fitting._Linear(built, reml=True).criterion(point)), rel=1e-8)


def test_with_few_participants_a_likelihood_ratio_is_the_paired_t_test():
    random = np.random.default_rng(0)
    who, x = np.repeat(range(6), 20), np.tile([-0.5, 0.5], 60)
    y = random.normal(0, 3, 6)[who] + random.normal(2, 3, 6)[who] * x + random.normal(size=120)
    table = pd.DataFrame({"y": y, "x": x, "who": who})
    test = stats.compare(table, "y ~ x + (1 + x || who)", "y ~ (1 + x || who)")
    assert test["p"][0] == approx(scipy.stats.ttest_1samp(np.bincount(who, y * x), 0).pvalue, rel=1e-4)
    assert test["p_chi2"][0] == approx(scipy.stats.chi2.sf(test["chi2"][0], 1)) and "fewer than 20" in stats.sentence(
        test
    )


def test_only_a_logistic_term_that_rests_on_few_levels_gets_a_t_test():
    few = TRIALS[TRIALS["subject"] < 8].groupby("subject").head(18)
    fit = stats.mixed(few, "correct ~ x + a + list + (1 + x || subject)", "binomial").set_index("term")
    assert fit["df"].to_dict() == {"(Intercept)": 6, "x": 6, "alow": np.inf, "list": 6}
    many = stats.mixed(TRIALS, "correct ~ x + (1 + x || item)", "binomial")
    assert list(many["p"]) == approx(list(2 * scipy.stats.norm.sf(abs(many["b"] / many["se"]))))
    assert "fewer than 20" in stats.sentence(fit) and "fewer than 20" not in stats.sentence(many)


def test_a_balanced_design_gives_the_paired_t_test_and_the_anovas_variances():
    values = np.random.default_rng(0).normal(size=(12, 2)) + np.arange(12)[:, None]
    table = pd.DataFrame({"y": values.ravel(), "c": ["a", "b"] * 12, "who": np.repeat(range(12), 2)})
    test = scipy.stats.ttest_rel(values[:, 1], values[:, 0])
    fit = stats.mixed(table, "y ~ c + (1 | who)", contrasts="sum").set_index("term")
    assert list(fit.loc["cb", ["df", "p", "ci_low"]]) == approx([11, test.pvalue, test.confidence_interval().low], 1e-3)
    assert fit["b"]["(Intercept)"] == approx(values.mean())
    residual = np.diff(values).var(ddof=1) / 2
    expected = np.sqrt([values.mean(axis=1).var(ddof=1) - residual / 2, residual])
    assert list(stats.variances(table, "y ~ c + (1 | who)")["sd"]) == approx(expected, rel=1e-4)


def test_the_units_of_a_column_change_no_test():
    rescaled = TRIALS.assign(x=1e6 + 1e4 * TRIALS["x"], rt=TRIALS["rt"] ** 1e-3)
    a, b = (stats.mixed(table, SLOPES).iloc[1] for table in (TRIALS, rescaled))
    assert (b["b"] * 1e7, b["df"], b["p"]) == approx((a["b"], a["df"], a["p"]), rel=1e-3)


def test_the_covariance_gives_the_error_of_a_sum_of_terms():
    fit = stats.mixed(TRIALS, "log(rt) ~ a + (1 + a | subject)", covariance=True)
    by_level = stats.mixed(TRIALS, "log(rt) ~ 0 + a + (1 + a | subject)").set_index("term")
    assert list(fit.filter(like="cov_")) == ["cov_(Intercept)", "cov_alow"]
    assert np.sqrt(fit.filter(like="cov_").sum(axis=None)) == approx(by_level["se"]["alow"], rel=1e-4)


def test_a_term_that_the_others_determine_is_listed_with_no_estimate():
    fit = stats.mixed(TRIALS, "log(rt) ~ x + twice + a + (1 | subject)", covariance=True).set_index("term")
    assert fit["b"].isna().to_dict() == {"(Intercept)": False, "x": False, "twice": True, "alow": False}
    assert fit["cov_alow"]["alow"] == approx(fit["se"]["alow"] ** 2) and fit["cov_twice"].isna().all()
    usual = stats.crossed(TRIALS.rename(columns={"subject": "participant"}), "rt", ["x", "twice"])
    assert usual["b"].isna().tolist() == [False, True]


def test_variances_and_a_likelihood_ratio_are_lme4s():
    found = stats.variances(TRIALS, SLOPES)
    assert list(found["group"]) == ["subject"] * 3 + ["item", "Residual"]
    assert list(found["sd"].fillna(found["correlation"])) == approx(
        [0.17411, 0.06956, 0.17069, 0.28767, 0.17494], abs=2e-4
    )
    test = stats.compare(TRIALS, "log(rt) ~ gappy + a + (1 + x | subject)", "log(rt) ~ a + (1 | subject)").iloc[0]
    assert (test["n"], test["df"], test["chi2"]) == (TRIALS["gappy"].count(), 3, approx(28.1716, abs=1e-3))
    test = stats.compare(TRIALS, "correct ~ x + (1 | item)", "correct ~ (1 | item)", "binomial").iloc[0]
    assert test["chi2"] == approx(16.9500, abs=5e-3)


@pytest.mark.parametrize(
    ("simpler", "message"),
    [
        ("log(rt) ~ a + (1 | subject)", "not nested"),
        ("log(rt) ~ 1 + (1 | frame)", "not nested"),
        ("rt ~ 1 + (1 | subject)", "different responses"),
        ("log(rt) ~ twice + (1 | item) + (1 + x | subject)", "the same model"),
        (f"{SLOPES} + a", "the first is the simpler"),
    ],
)
def test_models_that_are_not_nested_are_not_compared(simpler, message):
    with pytest.raises(InputError, match=message):
        stats.compare(TRIALS, SLOPES, simpler)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("correct ~ x + (1 | item)", 'family="binomial"'),
        ("a ~ x + (1 | item)", 'family="binomial"'),
        ("rt ~ x", "no random effect"),
        ("rt ~ z + (1 | item)", "no column z"),
        ("rt ~ x + (1 | who)", "no column who"),
        ("log(x) ~ rt + (1 | item)", "infinite or undefined"),
        ("rt ~ x^2 + (1 | item)", r"I\(x\^2\)"),
        ("rt ~ x + (1 | item", "ends too soon"),
        ("rt ~ offset(x) + (1 | item)", "not understood"),
        ("rt ~ x + (1 | subject:item)", "random effects by subject:item"),
        ("x ~ twice + (1 | item)", "determine the response"),
    ],
)
def test_a_formula_that_cannot_be_fitted_says_why(formula, message):
    with pytest.raises(InputError, match=f"cannot be fitted.*{message}"):
        stats.mixed(TRIALS, formula)


@pytest.mark.parametrize(
    ("correct", "message"),
    [
        (TRIALS["correct"].mask(TRIALS["b"] == "q", 1), "separation.*by bq,"),
        (TRIALS["x"] > 0.3, "separation.*by .*x"),
        (TRIALS["subject"] % 2, "separation.*within a level of subject"),
        (TRIALS["rt"], "must be 0 or 1"),
    ],
)
def test_a_logistic_model_with_no_finite_estimate_is_refused(correct, message):
    with pytest.raises(InputError, match=message):
        stats.mixed(TRIALS.assign(correct=correct), "correct ~ b + x + (1 | subject)", "binomial")


def test_a_fit_that_does_not_converge_has_no_tests(monkeypatch):
    monkeypatch.setattr(_search, "_descend", lambda criterion, start: start)
    fit = stats.mixed(TRIALS, SLOPES, covariance=True)
    assert not fit["converged"].any() and fit[["se", "ci_low", "p", "cov_x"]].isna().all(axis=None)
    assert "did not converge" in stats.sentence(fit)
    assert stats.compare(TRIALS, SLOPES, "log(rt) ~ x + (1 | item)")["p"].isna().all()
    with pytest.raises(InputError, match="did not converge"):
        stats.variances(TRIALS, SLOPES)
    usual = stats.crossed(TRIALS.rename(columns={"subject": "participant"}), "rt", ["x"])
    assert usual["simplified"][0] and usual["formula"][0].endswith("(1 | item)")


def test_a_response_with_no_residual_has_no_tests():
    fit = stats.mixed(TRIALS.assign(y=np.sin(TRIALS["item"])), "y ~ x + (1 | item)")
    assert not fit["converged"].any() and fit["p"].isna().all()


def test_what_the_data_cannot_determine_is_not_reported():
    fit = stats.mixed(TRIALS, "log(rt) ~ factor(list) + (1 | list)")
    assert not fit["converged"].any() and fit["p"].isna().all()
    redundant, plain = "log(rt) ~ a + (1 + a || subject)", "log(rt) ~ a + (1 + a | subject)"
    assert list(stats.mixed(TRIALS, redundant)["p"]) == approx(list(stats.mixed(TRIALS, plain)["p"]), rel=1e-2)
    for formula in (redundant, "log(rt) ~ a + (1 + I(list > 1) | subject)"):
        with pytest.raises(InputError, match="cannot tell the variances"):
            stats.variances(TRIALS, formula)
    singular = stats.variances(TRIALS, "x ~ 1 + (1 + a + word.length | subject) + (1 | list)")
    assert singular["sd"].min() == 0


def test_the_usual_model_takes_booleans_and_refuses_text():
    table = TRIALS.rename(columns={"subject": "participant"}).assign(low=TRIALS["a"] == "low")
    assert list(stats.crossed(table, "correct", ["low"], family="binomial")["term"]) == ["low"]
    with pytest.raises(InputError, match="a must be numbers"):
        stats.crossed(table, "rt", ["a"])


def test_a_model_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(_blocks, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match=r"crosses 40 random effects with 24 others.*limit is 1,000"):
        stats.mixed(TRIALS, SLOPES)


def test_a_long_fit_shows_progress_and_a_short_one_does_not(monkeypatch, capsys):
    stats.mixed(TRIALS, SLOPES)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_search, "_QUIET_SECONDS", 0)
    stats.mixed(TRIALS, SLOPES)
    assert "Fitting a mixed model" in capsys.readouterr().err


def test_stacked_fits_are_each_described():
    linear = stats.mixed(TRIALS, "rt ~ a + (1 | item)", contrasts="sum")
    logistic = stats.mixed(TRIALS, "correct ~ x + (1 | item)", "binomial")
    words = stats.sentence(pd.concat([linear, logistic]))
    assert "linear mixed model was `rt ~ a" in words and "logistic mixed model was `correct ~" in words
    assert "sum contrasts" in words and "likelihood-ratio" not in words


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with lmerTest")
def test_the_r_script_fits_the_same_models(tmp_path):
    table = TRIALS.rename(columns={"x": "word cost"}).assign(half=TRIALS["item"] % 2 == 0)
    table["a"] = pd.Categorical(table["a"], ["low", "High"])
    table["list"] = "0" + table["list"].astype(str)
    first, second = table[table["half"]], table[~table["half"]]
    linear = stats.mixed(first, "log(rt) ~ a * b + list + (1 | subject)", contrasts="sum").assign(half=True)
    logistic = stats.mixed(second, "correct ~ a + `word cost` + (1 | subject)", "binomial").assign(half=False)
    fits = pd.concat([linear, logistic]).dropna(subset="b").reset_index(drop=True)
    table.to_csv(tmp_path / "rows.csv", index=False)
    as_csv = "print <- function(x) write.table(coef(x)[, 1:2], sep = ',', col.names = FALSE)\n"
    (tmp_path / "model.R").write_text(as_csv + stats.r_script(fits, "half", "rows.csv"))
    ran = subprocess.run(["Rscript", "model.R"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    theirs = pd.read_csv(io.StringIO(ran.stdout), names=["term", "b", "se"])
    assert list(fits["term"]) == list(theirs["term"].str.strip("`"))
    assert_agree(fits, theirs)
