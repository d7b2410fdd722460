"""Models against people's ratings and labels. The small tables of ratings here are made up, to test the arithmetic."""

from functools import partial

import cells
import numpy as np
import pandas as pd
import pytest
from conftest import needs_mirror
from pytest import approx

from inasmuch import aggregate, studies
from inasmuch.corpora import discogem
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.papers import senses
from inasmuch.people import rated_sentences

SENTENCES = ["Nora locked the door.", "The dogs bark at night.", "Door the locked Nora.", "She are here."]
RATINGS = [[7, 6, 7], [6, 6, 5], [1, 2, 1], [3, 2, 4]]
LONG = pd.DataFrame(
    [(f"p{n}", text, value) for text, row in zip(SENTENCES, RATINGS, strict=True) for n, value in enumerate(row)],
    columns=["Subject", "Stimulus", "Response"],
)


@pytest.fixture
def run(tmp_path):
    return partial(cells.run, tmp_path)


def test_each_layout_gives_the_same_ratings(write):
    wide = pd.DataFrame(RATINGS, columns=["r1", "r2", "r3"]).assign(sentence=SENTENCES)
    lists = pd.DataFrame({"sentence": SENTENCES, "rating": [str(row) for row in RATINGS]})
    long = rated_sentences(write(LONG.to_csv(index=False)), "stimulus", "response")
    assert long.groupby("id")["rating"].agg(list).tolist() == RATINGS
    for other in (rated_sentences(wide, rating="r1, r2,r3"), rated_sentences(lists)):
        pd.testing.assert_frame_equal(other.drop(columns="participant"), long.drop(columns="participant"))
    means = write("sentence;rating\n" + "".join(f"{text};{n},5\n" for n, text in enumerate(SENTENCES)))
    assert rated_sentences(means)["rating"].tolist() == [0.5, 1.5, 2.5, 3.5]


def test_nothing_is_left_out_or_merged_in_silence():
    table = pd.DataFrame({"sentence": ["A.", "A.", "*B.", "C.", "D."], "rating": [1, 2, 3, 4, None]})
    sources = []
    with pytest.warns(InasmuchWarning) as caught:
        read = rated_sentences(table.assign(context=["Why?", "How?", "", "", ""]), record=sources.append)
    assert read["id"].nunique() == 4
    assert (read["sentence"][2], sum(sources[0].changes.values()), len(caught)) == ("B.", 1, 1)
    assert "row 5: no rating" in str(caught[0].message)
    with pytest.raises(InputError, match=r"no header row with `sentence` and `rating`.*the parameters"):
        rated_sentences(LONG)
    with pytest.raises(InputError, match="row 2: `Response` is not a number"):
        rated_sentences(LONG.astype(str).replace({"Response": {"6": "good"}}).head(3), "Stimulus", "Response")


def test_z_scores_take_out_each_participants_use_of_the_scale():
    stretched = LONG.assign(Response=LONG["Response"].where(LONG["Subject"] != "p0", 10 * LONG["Response"] + 3))
    plain, other = (rated_sentences(t, "Stimulus", "Response", participant="Subject") for t in (LONG, stretched))
    assert other["rating"].tolist() == approx(plain["rating"].tolist())
    assert plain["rating"][0] == approx((7 - 4.25) / np.std([7, 6, 1, 3], ddof=1))


def test_the_ceiling_is_what_the_true_values_reach():
    random = np.random.default_rng(0)
    true = random.normal(size=2000)
    noisy = pd.DataFrame({"id": np.repeat(range(2000), 6), "rating": np.repeat(true, 6) + random.normal(0, 2, 12000)})
    split_half = cells.steps("acceptability").split_half
    found = split_half(noisy, splits=10)
    assert found["split_half"] == approx(1 / (1 + 4 / 3), abs=0.03)
    assert found["ceiling"] == approx(np.corrcoef(true, noisy.groupby("id")["rating"].mean())[0, 1], abs=0.02)
    assert np.isnan(split_half(noisy.drop_duplicates("id"))["ceiling"])


def test_acceptability_on_a_users_file(run, write, scorer):
    file = str(write(LONG.to_csv(index=False)))
    read = run("acceptability", ratings=file, sentence="Stimulus", rating="Response", aggregates=True)
    tokens, people = scorer.tokens("", SENTENCES), np.mean(RATINGS, axis=1)
    total, n = aggregate.total(tokens), tokens.groupby("item").size()
    fits = read("correlations")
    assert list(fits.columns[:3]) == ["measure", "system", "r"]
    for measure, cost in {"sum": total, "mean": total / n, "PenLP": total / ((5 + n) / 6) ** 0.8}.items():
        assert fits.set_index("measure")["r"][measure] == approx(np.corrcoef(-cost, people)[0, 1], abs=1e-3)
    assert read("sentences")["sum"][0] == approx(-30.010, abs=2e-3)
    assert "Scored by" not in read("ceiling.tex")
    assert read("sentences")["pre-root"][0] == approx(-scorer.tokens("", "Nora locked")["surprisal"].mean(), abs=1e-3)
    assert "MVT" not in set(fits["measure"]) and "no sentence has a context" in read("report.html")
    r = fits.set_index("measure")["r"]
    assert read("headline").loc[0, ["value", "baseline"]].tolist() == [r["mean"], r[["length", "word frequency"]].max()]


@needs_mirror
def test_acceptability_on_laus_ratings(run, scorer):
    given = rated_sentences("lau")
    assert given.groupby("setting")["id"].nunique().to_dict() == {"none": 250, "random": 250, "real": 250}
    assert given.query("id == '10037' and setting == 'none'")["rating"].mean() == approx(2.81818, abs=1e-5)
    read = run("acceptability", limit=4)
    assert read("correlations").groupby("setting")["r"].count().to_dict() == {"none": 16, "real": 16, "random": 16}
    own = read("sentences").fillna({"context": ""})[lambda table: table["id"] == table["id"][0]]
    tokens = scorer.tokens(own["context"], own["sentence"])
    grid = tokens.pivot(index=["start", "end"], columns="item", values="surprisal")
    assert list(own["MVT"]) == approx(list(-grid.loc[grid.var(axis=1).nlargest(3).index].mean()), abs=1e-3)
    assert (read("context_gain")["r"] != read("context_gain")["r_without"]).all()
    assert "Lau et al. 2020" in read("correlations.tex")


@needs_mirror
def test_discourse_senses(run, write):
    markers = write('sense,marker\nresult,"therefore,"\nreason,this is because\n', "markers.csv")
    relations = discogem.load(["result", "reason"], 4)
    assert not relations["rhs"].str.match(r"(The|It|This)\b").any()
    votes = pd.concat([relations.assign(vote=relations["label"]), *[relations.assign(vote="other")] * 3])
    votes = write(votes[["id", "vote"]].to_csv(index=False))
    read = run("discourse_senses", connectives=str(markers), votes=str(votes), limit=4)
    chosen = read("predictions").query("method == 'best marker'")
    assert read("accuracy")["accuracy"][0] == approx((chosen["label"] == chosen["predicted"]).mean())
    assert read("agreement")["accuracy"].tail(2).tolist() == [0.75, 0.25]
    assert read("senses")["in the corpus"].sum() == 6505
    assert len(senses.load()[1]) == 6254
    assert read("headline").loc[0, ["value", "baseline"]].tolist() == [read("accuracy")["accuracy"][0], 0.75]


def test_votes_in_the_layouts_of_discogems_files():
    relations = pd.DataFrame({"id": ["a"], "label": ["result"]})
    long = pd.DataFrame({"itemid": list("aaaab"), "lev3_conn2": ["result", "NA", "reason,result", "norel", "result"]})
    assert list(discogem.votes(long, relations)["hit"]) == [1, 0.5, 0]
    shares = "reason:0; result:0.545; arg2-as-detail:0.455"
    wide = pd.DataFrame({"itemid": ["a", "b"], "observations": [11, None], "majority_softlabel": [shares, "NA"]})
    assert list(discogem.votes(wide, relations)["hit"]) == [1] * 6 + [0] * 5
    with pytest.raises(InputError, match="no votes for the relation b"):
        discogem.votes(wide, relations.assign(id="b"))


def test_ratings_in_a_slot_study(run, write):
    items = pd.read_csv(studies.load("prepositions").items).head(5).assign(rating=[5, 1, 4, None, 2])
    read = run("slot_study", items=str(write(items.to_csv(index=False))))
    own = read("sentences").merge(items, left_on=["id", "option"], right_on=["id", "original"])
    fit = read("against_people").set_index("measure").loc["option"]
    assert (fit["n"], fit["r"]) == (4, approx(own["rating"].corr(np.log(own["probability"])), abs=1e-4))


def test_ratings_in_a_marker_study(run, write):
    items = pd.read_csv(studies.load("instead").items).head(4).assign(id=range(4), rating=[5, 1, 4, 2])
    read = run("marker_study", items=str(write(items.to_csv(index=False))))
    scores = read("marker_scores").merge(items, on="id")
    own = scores[scores["function"] == scores["label"]].groupby("id")["score"].min()
    fit = read("against_people").set_index("measure")["r"]
    assert fit["own function"] == approx((-own).corr(items["rating"]), abs=1e-4)
    assert set(fit.dropna().index) == {"own function", "lead", "adverbial"}
