"""Factors, regions and ratings. Ratings that are typed here test the arithmetic, and stand for nobody's judgments."""

import itertools
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from conftest import needs_mirror
from pytest import approx
from statsmodels.stats.anova import AnovaRM

from inasmuch import Scorer, contrasts, people, stats, studies
from inasmuch.corpora import downloads, lieder
from inasmuch.errors import InputError
from inasmuch.studies import factorial

STEPS = cells.steps("factorial_study")
HEAD = 'kind = "factorial"\nitems = "items.csv"\n'
PAIRS = HEAD + 'conditions = ["good", "bad"]\n[[predictions]]\nname = "p"\nhigher = "good"\nlower = "bad"\n'
FACTORS = HEAD + '[factors]\na = ["x", "y"]\nb = ["p", "q"]\n'


@pytest.fixture
def load(write):
    def load(settings, items):
        write(items)
        study = studies.load(write(settings, "study.toml"))
        return study, factorial.load(study)

    return load


@pytest.fixture(scope="module")
def wh(scorer):
    study = studies.load("wh-licensing")
    sentences = factorial.load(study)
    tokens = factorial.score(sentences, scorer)
    return study, sentences, tokens, factorial.by_region(study, sentences, tokens)


def test_a_regions_surprisal_is_that_of_its_words_in_context(wh, scorer):
    _, _, tokens, table = wh
    row = table.query("id == '1' and condition == 'what_gap'").set_index("region")
    after = scorer.tokens("I remember what the baker sold", "to the postman")["surprisal"]
    assert row.loc["after", ["surprisal", "n_tokens"]].tolist() == approx([after.sum(), len(after)], abs=1e-3)
    assert row.loc["object", ["words", "n_tokens", "filler", "site"]].tolist() == ["", 0, "what", "gap"]
    assert np.isnan(row.loc["object", "surprisal"])
    assert table["surprisal"].sum() == approx(tokens["surprisal"].sum())


def test_wh_licensing_is_a_repeated_measures_anova(wh):
    study, _, _, table = wh
    by_item = factorial.factor_effects(study, table)
    ours = factorial.factor_tests(study, by_item).set_index(["region", "term"])
    rows = table[table["region"] == "after"]
    theirs = AnovaRM(rows, "surprisal", "id", ["filler", "site"]).fit().anova_table
    assert list((ours["effect"] / ours["se"])["after"] ** 2) == approx(list(theirs["F Value"]))
    assert list(factorial.factor_tests(study, by_item, per="term").query("region == 'after'")["p"]) == approx(
        list(theirs["Pr > F"])
    )
    m = rows.groupby("condition")["surprisal"].mean()
    interaction = ours.loc["after", "filler × site"]
    assert interaction["effect"] == approx((m["what_gap"] - m["that_gap"]) - (m["what_filled"] - m["that_filled"]))
    assert interaction["ci_high"] < 0
    assert ours.loc[("after", "site"), "effect"] == approx(m.filter(like="gap").mean() - m.filter(like="filled").mean())
    assert "object" not in ours.index and (ours.loc["prefix", "effect"] == 0).all()


def test_a_within_item_interval_follows_the_paired_one(wh):
    """With two conditions, it is the paired difference's interval over the square root of 2."""
    rows = wh[3].query("region == 'object'")
    grid = rows.pivot(index="id", columns="condition", values="surprisal")
    low, high = scipy.stats.ttest_rel(grid["what_filled"], grid["that_filled"]).confidence_interval()
    shifted = rows.assign(surprisal=rows["surprisal"] + rows["id"].astype(int) * 100)
    for table in (rows, shifted):
        means = STEPS.condition_means(table, []).dropna()
        assert list(means["ci_high"] - means["ci_low"]) == approx([(high - low) / 2**0.5] * 2)


def test_three_levels(load):
    design = list(itertools.product(range(8), "xyz", "pq"))
    study, sentences = load(
        FACTORS.replace('"y"', '"y", "z"'),
        "item,condition,text,words\n" + "".join(f"{n},{a}_{b},w{n}{a}{b},mine\n" for n, a, b in design),
    )
    values = np.random.default_rng(0).normal(size=len(design)) + [5 * (cell[1:] == ("z", "q")) for cell in design]
    tokens = pd.DataFrame({"item": sentences.index, "start": 0, "end": 4, "surprisal": values})
    table = factorial.by_region(study, sentences, tokens)
    assert table.loc[1, ["a", "b", "input_words"]].tolist() == ["x", "q", "mine"]
    by_item = factorial.factor_effects(study, table)
    means = by_item.groupby("contrast", sort=False)["effect"].mean()
    assert list(means.index) == ["y - x", "z - x", "q - p", "(y - x) × (q - p)", "(z - x) × (q - p)"]
    assert list(means) == approx([0, 2.5, 5 / 3, 0, 5], abs=1)
    test = factorial.factor_tests(study, by_item, per="term").set_index("term").loc["a × b"]
    assert (test["df1"], test["df2"]) == (2, 6) and test["p"] < 0.01
    codes, names = STEPS.contrast_codes(study.factors, sentences)
    slopes = np.linalg.lstsq(codes.assign(intercept=1), values)[0]
    assert dict(zip(names.values(), slopes, strict=False)) == approx(means.to_dict())


@pytest.mark.parametrize(
    ("settings", "items", "message"),
    [
        (FACTORS.replace(', "q"', ""), "", "`b` needs two or more levels"),
        ('conditions = ["one"]\n' + FACTORS, "", "the conditions are x_p, x_q, y_p, y_q"),
        ('columns = ["a"]\n' + FACTORS, "", "`a` is also the name of a column"),
        (FACTORS.replace('"y"', '"x_p"').replace('"q"', '"p_p"'), "", "two conditions get the same name"),
        (HEAD + "[factors]\n" + "".join(f'f{n} = ["0", "1"]\n' for n in range(40)), "", "over 256 conditions"),
        (FACTORS, "id,a,b,text\n1,X,p,w\n", "row 2: `a` has the unknown level 'X'. Use x, y"),
        (FACTORS, "id,a,b,text\n1,x,p,w\n", "item 1 lacks the condition x_q, y_p, y_q"),
        (FACTORS, "id,a,b,condition,text\n1,x,p,y_q,w\n", "`condition` names other levels"),
    ],
    ids=range(8),
)
def test_mistakes_in_a_design_are_named(load, settings, items, message):
    with pytest.raises(InputError, match=message):
        load(settings, items)


def test_models_are_compared_on_the_same_items():
    a, b = np.array([1.0, 2, 4, 8]), np.array([0.5, 2, 3, 5])
    items = pd.DataFrame({"figure": "f", "comparison": "p", "id": list("wxyz"), "frame": list("wxyz")})
    effects = pd.concat([items.assign(system="a", effect=a), items.assign(system="b", effect=b)[::-1]])
    row = STEPS.between_models(effects, ["comparison"]).iloc[0]
    assert [row["difference"], row["p"]] == approx([1.125, scipy.stats.ttest_rel(a, b).pvalue])
    assert STEPS.effect_sizes(effects)["d"][0] == approx(a.mean() / a.std(ddof=1))


@pytest.mark.filterwarnings("ignore:.*averaged over participants")
@pytest.mark.parametrize(
    ("setting", "items"),
    [
        ("", "id,condition,text,Rating\n1,good,a,6\n1,bad,b,2.5\n2,good,c,3\n2,bad,d,3\n3,good,e,1\n3,bad,f,NA\n"),
        ("", "good,bad,good rating,Bad_Rating\na,b,6,2.5\nc,d,3,3\ne,f,1,\n"),
        ('ratings = "mean"\n', "good;bad;mean_good;mean_bad\na;b;6;2,5\nc;d;3;3\ne;f;1;#N/A\n"),
        (
            "",
            "participant,id,condition,text,rating\nA,1,good,a,7\nB,1,bad,b,2.5\nC,1,good,a,5\nA,2,good,c,3\n"
            "B,2,bad,d,3\nC,2,bad,d,\nA,3,good,e,1\nB,3,bad,f,\n",
        ),
    ],
    ids=["long", "wide", "named", "participants"],
)
def test_ratings_in_each_shape(load, setting, items):
    study, sentences = load(setting + PAIRS, items)
    tokens = pd.DataFrame({"item": sentences.index, "surprisal": 1.0})
    long_form = contrasts.long_form(sentences, tokens, study.predictions)
    table = STEPS.rated_effects(sentences.assign(rating=people.ratings(study, sentences)), long_form)
    assert table[["id", "rating"]].to_numpy().tolist() == [["1", 3.5], ["2", 0]]


def test_one_rating_for_an_item_and_ratings_that_are_not_there(load):
    study, sentences = load(PAIRS, "good,bad,rating\na,b,6\nc,d,3\n")
    assert list(people.ratings(study, sentences)) == [6, 6, 3, 3]
    assert people.ratings(study, sentences.drop(columns="rating")) is None
    with pytest.raises(InputError, match=r"item 2.*`rating` is not a number \('high'\)"):
        people.ratings(*load(PAIRS, "good,bad,rating\na,b,6\nc,d,high\n"))
    with pytest.raises(InputError, match="names the column 'z', which the items lack"):
        people.ratings(*load('ratings = "z"\n' + PAIRS, "good,bad\na,b\n"))
    _, sentences = load(PAIRS, "participant,id,condition,text,rating\nA,1,good,a,7\nB,1,good,a,5\nA,1,bad,b,1\n")
    assert list(sentences["rating"].astype(float)) == [6, 1]
    assert STEPS.single_ratings(sentences)[["participant", "rating"]].to_numpy().tolist() == [
        ["A", 7],
        ["B", 5],
        ["A", 1],
    ]


def test_repeating_items_within_a_frame_does_not_narrow_a_correlation():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    table = pd.DataFrame({"value": x, "rating": x + noise, "frame": range(60)})
    once, repeated = (
        stats.correlation(t, "value", "rating", cluster="frame").iloc[0] for t in (table, pd.concat([table] * 10))
    )
    assert once["r"] == approx(np.corrcoef(x, x + noise)[0, 1])
    assert list(repeated[["r", "ci_low", "ci_high"]]) == approx(list(once[["r", "ci_low", "ci_high"]]), abs=0.04)
    assert stats.correlation(table.assign(rating=1.0), "value", "rating").iloc[0, 1:].isna().all()


@needs_mirror
def test_lieder_reproduces_its_published_values():
    scorer, released = Scorer("openai-community/gpt2", bos=False, cache=False, progress=False), lieder.sentences()
    tokens = scorer.tokens("", released["text"])
    theirs = np.concatenate(released["logprobs"])
    assert len(theirs) == 14_076
    assert abs(tokens["surprisal"].dropna() + theirs).max() < 2e-4

    study = studies.load("lieder")
    sentences = factorial.load(study)
    copied = studies.load(Path(__file__).parent / "stored" / "0.2.0" / "lieder.toml")
    assert factorial.load(copied).equals(sentences)
    place = pd.Series(sentences.index, sentences["text"])
    own = tokens.assign(item=tokens["item"].map(released["text"]).map(place)).dropna(subset="item")
    effects = contrasts.effects(sentences, own.astype({"item": int}), study.predictions)
    long_form = contrasts.long_form(sentences, own.astype({"item": int}), study.predictions)
    both = effects.merge(STEPS.rated_effects(sentences.assign(rating=people.ratings(study, sentences)), long_form))
    assert [len(both), (both["rating"] > 1e-6).mean(), both["hit"].mean()] == approx([544, 0.919, 0.785], abs=5e-4)
    verdicts = pd.read_csv(downloads.fetch("lieder") / "results" / "base" / "base_gpt2_accuracy_ref.csv")
    names = {(*prediction.higher, *prediction.lower): prediction.name for prediction in study.predictions}
    verdicts["name"] = [names[tuple(sides.split(">"))] for sides in verdicts["type"]]
    correct = verdicts.set_index([verdicts["id"] + "/" + verdicts["sent_type"], "name"])["correct"]
    assert effects.set_index(["id", "comparison"])["hit"].to_dict() == correct.to_dict()
