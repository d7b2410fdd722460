"""Choosing among alternatives, and learning which to trust."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from inasmuch import aggregate, alternatives, stats
from inasmuch.errors import InasmuchWarning, InputError

ANSWERS = {"so": "result", "thus": "result", "but": "contrast", "yet": "contrast", "and": None}


def scored(*rows):
    """An item for each row of five scores, one for each of ANSWERS."""
    table = pd.DataFrame(list(rows), columns=list(ANSWERS)).rename_axis("id").reset_index()
    table = table.melt("id", var_name="option", value_name="score").sort_values("id", kind="stable")
    return table.assign(answer=table["option"].map(ANSWERS))


def simulated(count, signal=1.5, seed=0):
    """Each option is lower where its answer is right, and "thus" has a head start that wins every item."""
    random = np.random.default_rng(seed)
    labels = pd.Series(random.choice(["result", "contrast"], count))
    is_right = labels.to_numpy()[:, None] == np.array(list(ANSWERS.values()))
    return scored(*(random.normal(size=(count, 5)) - signal * is_right - [0, 9, 0, 0, 0])), labels


def test_the_margin_is_over_another_answer_and_a_control_never_wins():
    chosen = alternatives.choose(scored([1, 1.5, 4, 3, 0], [5, 6, 2, 2, 9]))
    assert chosen[["predicted", "score", "margin", "tied"]].to_numpy().tolist() == [
        ["result", 1, 2, False],
        ["contrast", 2, 3, True],
    ]


def test_an_item_with_an_unscored_option_has_no_prediction():
    table = scored([1, np.nan, 4, 3, 0], [1, 2, 4, 3, np.nan])
    assert alternatives.choose(table)["predicted"].isna().tolist() == [True, False]
    assert alternatives.hits(table, pd.Series(["result", "result"])).fillna(-1).tolist() == [-1, 1]


def test_ties_share_the_credit_and_several_answers_may_be_right():
    table = scored([1, 1, 1, 3, 0], [1, 1, 1, 3, 0], [1, 1, 1, 3, 0])
    hits = alternatives.hits(table, pd.Series(["result", "result", "contrast"], [0, 1, 1]))
    assert hits.fillna(-1).tolist() == approx([2 / 3, 1, -1])
    with pytest.raises(InputError, match="Index them by id"):
        alternatives.hits(table, pd.Series({"a": "result"}))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 3), min_size=5, max_size=5), min_size=1, max_size=4), st.integers(0, 99))
def test_the_order_of_the_rows_changes_no_choice(rows, seed):
    table = scored(*rows)
    shuffled = alternatives.choose(table.sample(frac=1, random_state=seed))
    pd.testing.assert_frame_equal(shuffled.sort_values("id", ignore_index=True), alternatives.choose(table))
    assert (shuffled["margin"] >= 0).all()


def test_scores_line_up_with_rows_under_any_index_and_any_aggregate(scorer):
    candidates = pd.DataFrame({"id": 1, "option": ["door", "cloud"], "context": "Nora locked the"}, index=[7, 7])
    candidates["continuation"] = candidates["option"] + " again."
    tokens = scorer.tokens("Nora locked the", ["door again.", "cloud again."])
    median = alternatives.score(candidates, scorer, lambda table: table.groupby("item")["surprisal"].median())
    assert median["score"].tolist() == approx(tokens.groupby("item")["surprisal"].median().tolist())
    assert alternatives.score(candidates, scorer)["score"].tolist() == approx(aggregate.mean(tokens).tolist())
    with pytest.raises(InputError, match="a number for each `item`"):
        alternatives.score(candidates, scorer, lambda table: table["surprisal"])
    with pytest.warns(InasmuchWarning, match="too few scored tokens"):
        alternatives.score(candidates.assign(continuation="door"), scorer, aggregate.variance)


def test_weights_undo_a_head_start_on_new_items():
    table, labels = simulated(300)
    new = table[table["id"] >= 60]
    chosen = alternatives.calibrate(table, labels[:60]).choose(new)
    right = chosen["predicted"].to_numpy() == labels[60:].to_numpy()
    assert alternatives.hits(new, labels).mean() < 0.6 < 0.85 < right.mean()
    assert chosen["probability"][~right].mean() < chosen["probability"][right].mean() <= right.mean()
    assert {"so"} == {"so", "thus", "and"}.intersection(alternatives.select(table, labels, most=4))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.Series(["result", "contrast"] * 4), "Only 8 items have a label"),
        (pd.Series(["result"] * 20), "No item is labelled contrast"),
        (pd.Series(["result", "cause"] * 10), "No option stands for the label cause"),
    ],
)
def test_labels_that_cannot_be_learnt_from_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        alternatives.calibrate(simulated(20)[0], labels)


def test_weights_refuse_other_options():
    table, labels = simulated(20)
    with pytest.raises(InputError, match="need a score for yet"):
        alternatives.calibrate(table, labels).choose(table[table["option"] != "yet"])


def test_a_held_out_item_and_its_document_are_never_learnt_from():
    table, labels = simulated(40)
    documents, calls = pd.Series(labels.index // 4), []

    def rule(seen, known, unseen):
        assert set(seen["id"]) == set(known.index)
        assert not set(documents[known.index]) & set(documents[unseen["id"]])
        calls.append(len(known))
        return unseen

    assert sorted(alternatives.held_out(table, labels, rule, documents, size=20)["id"].unique()) == list(range(40))
    assert calls == [20] * 5
    with pytest.raises(InputError, match="35 of the 40 labelled items are of one document"):
        alternatives.held_out(table, labels, groups=pd.Series(labels.index < 35))


def test_an_answer_with_one_label_is_a_miss_when_held_out():
    table, _ = simulated(20)
    labels = pd.Series(["contrast"] + ["result"] * 19)
    assert alternatives.hits(alternatives.held_out(table, labels), labels)[0] == 0


def test_balanced_accuracy_against_chance():
    labels = pd.Series(["a"] * 6 + ["b"] * 4)
    table = pd.DataFrame({"label": labels, "predicted": labels, "hit": 1.0, "document": list("xxxxxxyyyy")})

    def test(rows, **options):
        return stats.balanced_accuracy(rows, predicted="predicted", **options).iloc[0]

    assert test(table)["p"] == approx(2 / 210, abs=0.004)  # twice Fisher's exact tail
    assert test(table, cluster="document")["p"] > 0.05
    rare = pd.DataFrame(
        {"label": ["a"] * 97 + ["b"] * 3, "predicted": ["b"] + ["a"] * 99, "document": [*range(20)] * 5}
    )
    assert test(rare.assign(hit=rare["label"] == rare["predicted"]), cluster="document")["p"] == 1
    assert test(table.assign(predicted="a", hit=labels == "a"))[["balanced", "chance", "p"]].tolist() == [0.5, 0.5, 1]
