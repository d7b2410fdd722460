"""Substitution in place, and slots whose options people rated."""

import re

import cells
import pandas as pd
import pytest
from conftest import SMALL, needs_mirror
from pytest import approx

from inasmuch import alternatives, studies
from inasmuch.corpora import downloads, explica, gum
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.studies import markers, mining, slots
from inasmuch.studies.markers import passages

WHILE = 'kind = "marker"\nitems = "items.csv"\nadverbial = "while"\n'
MARKERS = '[markers]\ntime = ["when"]\ncontrast = ["even though,"]\n'


@pytest.fixture
def study(write):
    return studies.load(write(WHILE + "in_place = true\n" + MARKERS, "study.toml"))


def strings(study, table):
    texts = markers.candidates(study, passages.load(study, table)).query("function == 'contrast'")
    return list(texts["context"] + texts["continuation"])


def test_nothing_changes_but_the_word(study, write):
    rows = [
        ("While it rained, we stayed in.", ""),
        ('He slept (while, alas, "we"  worked).', ""),
        ("For a while we read—while there.", 20),
        ("STAY WHILE I GO", ""),
    ]
    assert strings(study, pd.DataFrame(rows, columns=["passage", "start"])) == [
        "Even though it rained, we stayed in.",
        'He slept (even though, alas, "we" worked).',
        "For a while we read—even though there.",
        "STAY EVEN THOUGH I GO",
    ]
    with pytest.raises(
        InputError, match=r"row 1: 'while' occurs 2 times. Give its offset, from 0, as `start`: 6 or 20"
    ):
        strings(study, pd.DataFrame({"passage": [rows[2][0]]}))
    chinese = 'kind = "marker"\nitems = "a"\nadverbial = "而"\nin_place = true\n[markers]\ntime = "且"\ncontrast = "但"'
    assert strings(studies.load(write(chinese, "zh.toml")), pd.DataFrame({"passage": ["他高而我矮。"]})) == [
        "他高但我矮。"
    ]


def test_mined_rows_go_straight_in_and_what_is_left_out_is_counted(study, write, tmp_path):
    text = "While it rained, we read.\n\nI fell (while running).\n\nWe sat for a while."
    mined = mining.occurrences(write(text, "a.txt"), "while").assign(label=["contrast", "time", ""])
    with pytest.warns(InasmuchWarning, match="1 of 3 occurrences are left out"):
        assert [each[-24:] for each in strings(study, mined)] == [
            "ough it rained, we read.",
            "l (even though running).",
        ]
        read = cells.run(tmp_path, "marker_study", study=str(study.path), items=str(write(mined.to_csv(index=False))))
    assert read("left_out")[["label", "passages"]].to_numpy().tolist() == [["(none)", 1]]
    levels = read("by_position").query("position == 'all'").set_index("answer")["accuracy"]
    assert (levels["constant answer"], levels["position alone"], read("headline")["baseline"][0]) == (0.5, 1, 1)
    with pytest.raises(InputError, match="fronted, which needs in_place = true"):
        passages.load(studies.load(write(WHILE + MARKERS, "sides.toml")), mined)


def test_in_place_with_a_masked_model(study, write, tmp_path):
    write("passage,label\nWe read while it rained.,time")
    read = cells.run(tmp_path, "marker_study", study=str(study.path), model="google-bert/bert-base-uncased")
    assert list(read("marker_scores")["continuation"]) == [" it rained."] * 2
    assert read("marker_scores")["score"].nunique() == 2


@needs_mirror
def test_gums_uses_and_the_notebook(run):
    uses = gum.uses("while")
    assert uses["relation"].value_counts()["context-circumstance"] == 47
    assert {row.passage[row.start : row.start + 5].lower() for row in uses.itertuples()} == {"while"}
    read = run("connective_senses", word="while since", model=SMALL, mask_model="google-t5/t5-small", limit=6)
    right = read("predictions").eval("label == predicted").groupby(read("predictions")["word"], sort=False).mean()
    assert list(read("headline")["value"]) == approx(list(right), abs=1e-5)
    assert read("measures")["measure"].nunique() == 6
    assert set(read("context_and_weights")["reads"]) == {"its sentence", "two sentences"}
    assert {"so", "but", "when"} <= set(read("ambiguous_words")["word"])


@needs_mirror
def test_any_connective_of_gum_with_a_study_of_ones_own(write, tmp_path):
    uses = gum.uses("For example")
    assert {row.passage[row.start : row.start + 11].lower() for row in uses.itertuples()} == {"for example"}
    document = (downloads.fetch("gum") / "dep" / f"{uses['document'][0]}.conllu").read_text("utf-8")
    sentences = re.findall("# text = (.*)", document)
    assert sentences[sentences.index(uses["passage"][0]) - 1] == uses["context"][0]
    own = 'kind = "marker"\nitems = "a"\nadverbial = "however"\nin_place = true\n'
    own += '[markers]\na = "still"\nb = "by contrast"\n'
    with pytest.raises(InputError, match="GUM has: adversative-"):
        cells.run(tmp_path / "no", "connective_senses", study=str(write(own, "own.toml")))
    own += '[functions]\na.aliases = "adversative-concession"\nb.aliases = "adversative-contrast"'
    read = cells.run(tmp_path, "connective_senses", study=str(write(own, "own.toml")), mask_model="", limit=20)
    assert list(read("context_and_weights")["method"]) == ["best substitute", "weights"] * 2


@needs_mirror
def test_explicas_published_accuracies():
    study, steps = studies.load("explica"), cells.steps("slot_study")
    single = slots.candidates(study, slots.load(study)).explode("ratings").query("sense == 'related'")
    liked = steps.mean_ratings(single.assign(frame=single["id"], rating=single["ratings"].astype(float)))
    assert liked["id"].nunique() == 848
    for model, published in zip(explica.MODELS, [0.66, 0.65, 0.59], strict=True):
        both = liked.merge(explica.released(model)[["id", "option", "perplexity"]])
        hits = alternatives.hits(both.assign(score=both["perplexity"]), steps.favourite_options(liked))
        assert hits.mean() == approx(published, abs=0.01)


def test_a_rating_for_every_option(write, tmp_path):
    nouns = ["table", "floor", "shelf", "wall", "roof", "desk"]
    sheet = pd.DataFrame({"text": [f"It is ___ the {noun}." for noun in nouns], "options": "on|of|whom"})
    wide = sheet.assign(rating_on=["7;6"] * 5 + ["1;1"], rating_of="2;3", whom_rating="1;2")
    read = cells.run(tmp_path, "slot_study", items=str(write(wide.to_csv(index=False))))
    assert set(read("choices")["predicted"]) == {"on"}
    assert list(read("favourites")["accuracy"]) == approx([5 / 6, 5 / 6, 1 / 3], abs=1e-5)
    assert 0.3 < read("within_items")["r"][0] < read("within_items")["ceiling"][0] <= 1
    assert list(read("predictions")["label"]) == ["on"] * 5 + ["of"]
    means = slots.load(studies.load("prepositions"), sheet.assign(rating="6.5|2.5|"))
    assert list(means["option_ratings"]) == [{"on": [6.5], "of": [2.5]}] * 6


def test_options_with_only_means_and_a_tie_for_the_constant_answer(write, tmp_path):
    sheet = pd.DataFrame({"text": ["It is ___ the desk.", "It is made ___ wood."], "options": "on|of|whom"})
    read = cells.run(
        tmp_path, "slot_study", items=str(write(sheet.assign(rating=["7|2|", "1|6|"]).to_csv(index=False)))
    )
    assert list(read("favourites")["accuracy"]) == [1, 0.5, 0.5]
    assert read("favourites")["people"].isna().all()
    assert "no one best constant answer: of and on tie" in read("provenance.json")
