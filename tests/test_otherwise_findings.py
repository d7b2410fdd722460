"""What the conclusions about *otherwise* rest on: the natural corpus, baselines, families of tests and the ablation."""

import re
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import pytest
from conftest import SMALL, needs_mirror
from pytest import approx
from test_otherwise import STUDY, A, C, N, X, corpus, ranking

from inasmuch import alternatives, pmi, studies
from inasmuch.errors import InputError
from inasmuch.papers import ablation
from inasmuch.studies import markers, mining, signals
from inasmuch.studies.markers import passages


@needs_mirror
def test_the_natural_corpus():
    sources = []
    table = passages.load(STUDY, "natural", record=sources.append)
    assert table["label"].value_counts().to_dict() == {X: 106, C: 101, A: 85, N: 36}
    assert list(table["source"].value_counts()) == [121, 90, 58, 39, 11, 9]
    assert table["id"].is_unique and not table.duplicated(["lhs", "rhs"]).any()
    assert table["lhs"].str.contains(r"[.!?][\"”)]*$").all()  # an offset that slipped would cut a word
    assert table["rhs"].str.fullmatch(r"\S+( \S+)*[.!?][\"”)]*").all()
    assert not table["rhs"].str.match("(?i)otherwise").any()
    assert table["rhs"].str.match(r"(?!I\b)[A-Z]").sum() == 8
    assert re.search("model-labelled.*lost their capitals", sources[0].credit) and not sources[0].ours


def test_the_natural_corpus_is_for_otherwise_only():
    with pytest.raises(InputError, match="natural has the two sides of passages with 'otherwise'"):
        passages.load(studies.load("instead"), "natural")


def test_the_conditional_rule_reads_only_the_word_on_the_left():
    table = corpus(A, A, A, A, lhs=["If so, go.", "Go if you can.", "Lift the gift.", "Go."], rhs="if not, stay.")
    assert list(signals.conditional(table)) == [True, True, False, False]


def test_the_majority_is_not_the_best_lenient_constant():
    judged = markers.judge(STUDY, ranking(*[["lest"]] * 7), corpus(A, A, C, C, X, X, X)).assign(system="ours")
    for baseline, lenient in (("majority", 3 / 7), ("constant", 4 / 7)):
        tests = markers.against(judged, "system", baseline=baseline)
        assert list(tests["baseline"]) == approx([3 / 7, lenient])
        assert list(tests["difference"]) == approx([2 / 7 - 3 / 7, 2 / 7 - lenient])


def test_each_group_has_its_own_constant_answer():
    table = corpus(X, X, N, N, N, X).assign(source=list("aaabbb"))
    judged = markers.judge(STUDY, ranking(*[["but mostly"]] * 6), table, [1], by=["source"]).assign(system="ours")
    tests = markers.against(judged[judged["rule"] == "strict"], "system", by=["source"])
    assert tests[["accuracy", "baseline"]].to_numpy() == approx(np.array([[2 / 3, 2 / 3], [1 / 3, 2 / 3]]))


def test_a_verb_counts_in_any_inflection():
    lefts = ["It prevents rust.", "She is refusing to pay.", "They denied it.", "We'd go.", "The cans are a failure."]
    found = signals.features(STUDY, corpus(*[A] * 5, lhs=lefts), STUDY.signals).query("side == 'left'")
    assert list(found["feature"]) == ["downward entailing"] * 3 + ["would"]


def test_hypotheses_are_corrected_apart_from_the_exploration():
    labels = pd.Series(list("xxxxxyyyyy"))
    features = pd.DataFrame({"id": [*range(5), *range(4), 0, 5], "feature": list("aaaaabbbbcc"), "side": "left"})
    stated = pd.DataFrame({"feature": ["a", "a", "c", "absent"], "label": list("xyxx")})
    table = pmi.pmi(features, labels, 0, by="side", stated=stated).set_index(["feature", "label"]).sort_index()
    assert list(table["p"]) == approx([1 / 252, 1, 5 / 210, 1, 35 / 45, 35 / 45])
    assert list(table["p_adjusted"]) == approx([3 / 252, 1, 15 / 210, 1, 1, 1])
    assert list(table["family"] == "exploratory") == [False, False, True, True, False, True]
    assert list(table["verdict"]) == ["held", "did not hold", "", "", "inconclusive", ""]


def test_each_side_is_corrected_apart():
    features = pd.DataFrame({"id": [0, 1, 2] * 2, "feature": "a", "side": ["left"] * 3 + ["right"] * 3})
    table = pmi.pmi(features, pd.Series(list("xxxyyy")), 0, by="side")
    assert table.query("label == 'x'")[["side", "p_adjusted"]].to_numpy().tolist() == [
        ["left", approx(0.1)],
        ["right", approx(0.1)],
    ]


@pytest.mark.parametrize(
    ("cue", "text", "expected"),
    [
        ("negation on the left", "Don't touch the wire.", "Do touch the wire."),
        ("negation on the left", "The train won't wait.", "The train will wait."),
        ("negation on the left", "She is never late for work.", "She is late for work."),
        ("negation on the left", "Never touch the wire.", "Touch the wire."),
        ("negation on the left", "It is not only cheap but good.", None),
        ("priority modal on the left", "The driver has to pay.", "The driver can pay."),
        ("priority modal on the left", "The driver will have to pay.", None),
        ("priority modal on the left", "The driver must not pay.", None),
        ("plausibility modal on the left", "You could catch a bus.", "You must catch a bus."),
        ("modal on the right", "you'll miss the bus.", "you can miss the bus."),
        ("imperative on the left", "Just wear a coat.", "You just wear a coat."),
        ("imperative on the left", "They wear a coat.", None),
        ("if on the left", "If it rains, we stay home.", "Since it rains, we stay home."),
        ("if on the left", "We play even if it rains.", None),
    ],
)
def test_a_cue_is_edited_and_its_control_changes_one_other_word(cue, text, expected):
    side, other = ("rhs", "lhs") if "right" in cue else ("lhs", "rhs")
    stock = "A big dog wants to eat fresh bread, sleeps badly and barks at night."
    table = corpus(A, **{side: text, other: stock})
    edits = ablation.edits(STUDY, table).query("cue == @cue").set_index("edit")
    assert edits[side].get("cue") == expected
    if expected:
        before, after = (re.findall(r"[\w']+", words.lower()) for words in (text, edits[side]["control"]))
        assert len(set(before) - set(after)) == 1 and len(before) - len(after) == ("negation" in cue)
        assert set(before) - set(re.findall(r"[\w']+", expected.lower())) <= set(after)
        assert set(edits[other]) == {stock}


def test_an_edited_passage_keeps_its_joins_but_not_its_negation():
    table = corpus(A, lhs="You must wear a coat.", rhs="the cold hurts your hands and face.")
    variants = markers.candidates(STUDY, table)
    kept = alternatives.rank(variants.assign(score=(variants["join"] != "comma").astype(float)))
    edits = ablation.edits(STUDY, table)
    steps = cells.steps("otherwise_ablation")
    edited = steps.in_the_same_joins(markers.candidates(STUDY, edits), edits, variants, kept)
    assert (len(edited), set(edited["join"])) == (2 * 14, {"comma"})
    assert "You can wear a coat, because you can't," in set(edited["context"])


def test_the_lead_of_the_signalled_functions():
    scored = ranking(["lest", "alternatively", "because if not"], ["alternatively", "but mostly", "lest"])
    preferences = cells.steps("otherwise_ablation").preferences
    assert preferences(scored, [A, C]).iloc[0].tolist() == ["0", A, 1, 1]
    assert preferences(scored, [A]).iloc[1].tolist() == ["1", N, 0, -2]
    with pytest.raises(InputError, match="no markers for OTHER"):
        preferences(scored, ["OTHER"])


def test_an_edited_passage_keeps_its_context():
    table = corpus(A, lhs="You must wear a coat.", rhs="the cold hurts your hands and face.")
    contexts = markers.candidates(STUDY, ablation.edits(STUDY, table.assign(context="It snows.")))["context"]
    assert len(contexts) and contexts.str.startswith("It snows. ").all()


def test_the_ablation_notebook(run):
    read = run("otherwise_ablation", model=SMALL, limit=6)
    leads = read("trials").pivot(index=["cue", "passage"], columns="edit", values="lead")
    effects = (leads["cue"] - leads["control"]).groupby("cue").mean()
    assert len(effects) > 1 and leads.notna().all(axis=None)
    assert read("ablation").set_index("cue")["effect"].to_dict() == approx(effects.to_dict(), abs=1e-5)


def test_mining_does_not_compare_every_file_with_every_other(write, monkeypatch):
    for number in range(300):
        folder = write("Go. Otherwise, stay.", f"texts/{number}.txt").parent
    compared, equal = [], Path.__eq__
    monkeypatch.setattr(Path, "__eq__", lambda a, b: compared.append(a) or equal(a, b))
    assert len(mining.occurrences(folder, "otherwise")) == 300
    assert len(compared) < 10 * 300


def test_mining_for_another_adverbial(run, write):
    texts = write("We did not drive. Instead, we walked.", "texts/walk.txt").parent
    read = run("otherwise_corpus", study="instead", texts=texts)
    assert read("mined")[["lhs", "rhs"]].to_numpy().tolist() == [["We did not drive.", "we walked."]]
    assert "The signals that §3.3 reports" not in read("report.html")


def test_edited_training_passages_are_read_and_lose_our_credit(write, monkeypatch, tmp_path):
    sources = []
    passages.load(STUDY, "training", record=sources.append)
    write("lhs,rhs,label\nGo.,stay.,enum\n", "built-in/otherwise/training.csv")
    monkeypatch.chdir(tmp_path)
    assert len(passages.load(STUDY, "training", record=sources.append)) == 1
    assert [("model-written" in source.credit, source.ours) for source in sources] == [(True, True), (False, False)]


@needs_mirror
def test_a_sample_of_natural_shares_its_discosense_passages_with_that_sets_sample():
    study = studies.load("otherwise")
    whole, part = (passages.load(study, name, 20) for name in ("natural", "discosense"))
    own = whole[whole["source"] == "DiscoSense"]
    assert len(whole) == 20 and len(own) == 4 and set(own["id"]) <= set(part["id"])
