"""The items behind a factorial study's accuracy."""

import cells
import pytest
from pytest import approx

from inasmuch import alternatives, contrasts, plots, studies, unigram
from inasmuch.studies import factorial

DESIGN = 'kind = "factorial"\nitems = "items.csv"\ncolumns = ["subject", "verb"]\nconditions = ["a", "b", "c", "d"]\n'
ITEMS = (
    "context,a,b,c,d\nLook.,The dog|barks.,The dog|bark.,The dogs|bark.,The dogs|barks.\n"
    "Listen.,We|is.,We|are.,It|is.,It|are.\n"
)


@pytest.fixture
def judge(write, scorer):
    def judge(prediction):
        write(ITEMS)
        study = studies.load(write(f'{DESIGN}[[predictions]]\nname = "p"\n{prediction}', "study.toml"))
        sentences = factorial.load(study)
        given = (sentences, factorial.score(sentences, scorer), study.predictions, unigram.choose())
        return contrasts.effects(*given).set_index("id"), *contrasts.examples(*given)

    return judge


@pytest.mark.parametrize(
    ("prediction", "combined"),
    [
        ('higher = "a"\nlower = "b"\nregion = "verb"', "sum"),
        ('higher = ["a", "b"]\nlower = ["d", "c"]', "sum"),
        ('higher = "a"\nlower = "b"\nmeasure = "mean"', "mean"),
        ('higher = "a"\nlower = "b"\nmeasure = "slor"\nskip_first = true', "mean"),
        ('formula = "(2;%a%) < (2;%b%) & (1;%c%) + (2;%c%) < (*;%d%)"', "sum"),
        ('formula = "(2;%a%) < (2;%b%) | (2;%c%) > (2;%d%)"', "sum"),
        ('formula = "(2;%a%) + 1 < (2;%b%)"', ""),
        ('formula = "(2;%a%) > 5"', ""),
        ('formula = "(1;%a%) = (1;%b%)"', ""),
    ],
)
def test_the_two_sides_give_the_effect_and_their_tokens_give_their_scores(judge, prediction, combined):
    effects, items, scored, tokens = judge(prediction)
    chosen, items = alternatives.choose(scored).set_index("id"), items.set_index("id")
    assert items["hit"].to_dict() == effects["hit"].to_dict() == chosen["predicted"].eq("p").to_dict()
    assert items["margin"].to_dict() == approx(effects["effect"].abs().to_dict())
    assert chosen["margin"].to_dict() == approx(items["margin"].to_dict())
    for token in tokens.itertuples():
        assert scored["continuation"][token.item][token.start : token.end].strip() == token.token.strip()
    if combined:
        assert tokens.groupby("item")["surprisal"].agg(combined).to_dict() == approx(scored["score"].to_dict())
    assert "Look." in plots.explain(scored, tokens, "1", "p").data


def test_only_the_region_counts_and_a_tie_is_no_hit(judge):
    _, items, scored, tokens = judge('higher = "a"\nlower = "b"\nregion = "subject"')
    assert items.loc[0, ["text", "predicted", "hit"]].tolist() == [
        "Look. The dog barks. vs. Look. The dog bark.",
        "a tie",
        0,
    ]
    assert "".join(tokens.query("item == 0")["token"]).strip() == "The dog"
    assert alternatives.choose(scored)["tied"].all()


@pytest.mark.parametrize(("notebook", "limit"), [("factorial_study", 4), ("anaphora", 1)])
def test_a_report_leads_from_its_accuracy_to_the_items(tmp_path, notebook, limit):
    read = cells.run(tmp_path, notebook, limit=limit)
    items, effects = read("predictions"), read("effects")
    assert list(items["margin"]) == approx(list(effects["effect"].abs()), abs=1e-4)
    assert list(items["hit"]) == list(effects["hit"]) and items["text"].str.contains(" vs. ").all()
    assert "The clearest hits" in read("report.html") and '"predictions.csv": "private"' in read("provenance.json")
    assert ("One frame gives no intervals" in read("report.html")) == (limit == 1)
