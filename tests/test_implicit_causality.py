"""The built-in study of implicit causality, and verdicts by the correlation with people."""

import cells
import pandas as pd
import pytest
from conftest import needs_mirror
from pytest import approx

from inasmuch import studies
from inasmuch.errors import InputError
from inasmuch.studies import factorial


@needs_mirror
def test_each_pronoun_refers_to_the_noun_that_its_condition_names():
    sentences = factorial.load(studies.load("implicit-causality"))
    assert sentences.groupby("frame").size().value_counts().to_dict() == {4 * 2 * 4: 246}
    words = sentences["text"].str.split()
    noun = words.str[1].where(sentences["condition"].str.endswith("subject"), words.str[-3])
    assert noun.isin(["man", "boy", "father", "uncle"]).equals(words.str[-1] == "he")
    assert (words.str[-2] == sentences["condition"].str.split("_").str[0]).all()
    bias = sentences.groupby("frame")["rating"].first().astype(float)
    assert bias["admired"] < 0 < bias["amazed"] == 68


@needs_mirror
def test_the_answer_is_the_correlation_over_verbs(tmp_path, scorer):
    read = cells.run(tmp_path, "factorial_study", study="implicit-causality", limit=5)
    sentences = factorial.load(studies.load("implicit-causality"), limit=5)
    parts = sentences["text"].str.rpartition(" ")
    sentences["surprisal"] = scorer.tokens(parts[0], parts[2]).groupby("item")["surprisal"].sum()
    means = sentences.pivot_table("surprisal", "frame", "condition")
    bias = sentences.groupby("frame")["rating"].first().astype(float)
    preferences = [means["because_object"] - means["because_subject"], means["so_subject"] - means["so_object"]]
    assert read("headline")["value"].tolist() == approx([bias.corr(each) for each in preferences], abs=2e-3)
    assert set(read("against_people")["n"]) == {5}
    assert "ferstl2011" in read("references.bib")


def test_a_study_that_is_judged_by_ratings_needs_some(tmp_path, write):
    write(pd.DataFrame({"good": ["Dogs bark.", "I am."], "bad": ["Dogs barks.", "I is."]}).to_csv(index=False))
    head = 'kind = "factorial"\nitems = "items.csv"\njudged_by = "ratings"\nconditions = ["good", "bad"]\n'
    study = write(head + '[[predictions]]\nname = "p"\nhigher = "good"\nlower = "bad"\n', "study.toml")
    with pytest.raises(InputError, match="needs a prediction, and ratings"):
        cells.run(tmp_path, "factorial_study", study=str(study))
