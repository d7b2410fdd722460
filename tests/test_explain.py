"""The picture of one item, and the list of all: what they say must follow from the scores."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inasmuch import aggregate, alternatives, plots
from inasmuch._run import make
from inasmuch.errors import InputError
from inasmuch.results import Results


def tables(*options, combine=aggregate.mean, id=1):
    """Each option is its name, its answer, its context, and its continuation's words with their surprisals."""
    candidates, tokens = [], []
    for item, (option, answer, context, words) in enumerate(options):
        continuation = " ".join(word for word, _ in words)
        candidates.append((id, option, answer, context, continuation))
        for match, (word, surprisal) in zip(re.finditer(r"\S+", continuation), words, strict=True):
            tokens.append((item, word, *match.span(), surprisal))
    scored = pd.DataFrame(candidates, columns=["id", "option", "answer", "context", "continuation"])
    tokens = pd.DataFrame(tokens, columns=["item", "token", "start", "end", "surprisal"]).astype({"surprisal": float})
    return scored.assign(score=combine(tokens)), tokens


def markers(so=(1, 3), thus=(2, 3), but=(4, 2), control=(0, 0)):
    options = [("so", "result", so), ("thus", "result", thus), ("but", "contrast", but), ("and", None, control)]
    rows = [
        (name, answer, f"It rained, {name}", [*zip(["we", "left"], values, strict=True)])
        for name, answer, values in options
    ]
    return tables(*rows)


def text_of(shown):
    return " ".join(re.sub(r"<[^>]*>", " ", shown.data).split())


def leads(scored, tokens, right=()):
    pieces = plots.Items(scored, tokens).compare(1, right).pieces
    return {(p.winner.text.strip(), p.rival.text.strip()): round(p.lead, 9) for p in pieces if p.lead}


def test_a_miss_is_set_against_the_best_right_option_and_a_control_never_wins():
    text = text_of(plots.explain(*markers(), 1, "contrast"))
    assert text.startswith("Miss · item 1 · label contrast · predicted result · margin 1.00")
    assert "It rained, so but we +1.50 left −0.50" in text
    assert "winner, “so”" in text and "“but”, the best right option" in text and "lead of 1.00 in mean" in text
    assert "and (a control, which cannot win) 0.00 so (result) 2.00 thus (result) 2.50 but (contrast) ✓ 3.00" in text


def test_a_hit_is_set_against_another_answer():
    text = text_of(plots.explain(*markers(), 1, "result"))
    assert text.startswith("Hit") and "“but”, the best option with another answer" in text


def test_the_right_option_may_be_further_behind_than_the_margin():
    scored, tokens = tables(*[(name, name, name, [("x", value)]) for name, value in zip("abc", [1, 2, 5], strict=True)])
    text = text_of(plots.explain(scored, tokens, 1, "c"))
    assert "margin 1.00 over “b”" in text and "x +4.00" in text and "lead of 4.00" in text


@pytest.mark.parametrize(
    ("scores", "label", "outcome"),
    [
        ({"but": (2, 2)}, "contrast", "Tie"),
        ({"thus": (2, 2)}, "result", "Hit"),
        ({"thus": (2, 2)}, "contrast", "Miss"),
        ({}, None, "No label"),
        ({}, ["contrast", "result"], "Hit"),
        ({}, "time", "Miss"),
        ({"but": (None, None)}, "result", "Not scored"),
    ],
)
def test_the_outcome(scores, label, outcome):
    text = text_of(plots.explain(*markers(**scores), 1, label))
    assert text.startswith(f"{outcome} ·") and "nan" not in text
    assert ("No option with the right answer" in text) == (label == "time")


def test_sentences_that_differ_are_aligned_and_a_shared_opening_counts_for_nothing():
    short = ("at", "at", "", [("We", 6), ("met", 3), ("at", 1), ("noon", 2)])
    long = ("in", "in", "", [("We", 6), ("met", 3), ("in", 2), ("the", 1), ("noon", 8)])
    assert leads(*tables(short, long, combine=aggregate.total)) == {("at", "in the"): 2, ("noon", "noon"): 6}
    # The means are 3 and 4. Against 3, "at" saves 2 and "in the" saves 3, over the rival's five tokens.
    assert leads(*tables(short, long)) == {("at", "in the"): -0.2, ("noon", "noon"): 1.2}


WORDS = st.lists(st.tuples(st.sampled_from("abcd"), st.floats(0, 20)), min_size=1, max_size=8)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(WORDS, WORDS, st.sampled_from([aggregate.mean, aggregate.total]))
def test_the_pieces_spell_both_texts_and_add_up_to_the_lead(first, second, combine):
    scored, tokens = tables(("x", "x", "One", first), ("y", "y", "Two", second), combine=combine)
    comparison = plots.Items(scored, tokens).compare(1, [])
    assert sum(piece.lead for piece in comparison.pieces) == pytest.approx(np.ptp(scored["score"]), abs=1e-3)
    texts = {"".join(getattr(piece, side).text for piece in comparison.pieces) for side in ("winner", "rival")}
    assert texts == set(scored["context"] + " " + scored["continuation"])


def test_another_aggregate_is_not_passed_off_as_a_sum():
    scored, tokens = markers(thus=(2, 5))
    text = text_of(plots.explain(scored.assign(score=aggregate.maximum(tokens)), tokens, 1, "contrast"))
    assert "do not add up to the winner's lead of 1.00" in text and "we +3.00" in text


def test_a_region_stands_in_its_sentence():
    right = ("right", "right", "", [("The", 1), ("keys", 1), ("are", 2), ("here", 1)])
    wrong = ("wrong", "wrong", "", [("The", 1), ("keys", 1), ("is", 5), ("here", 9)])
    scored, tokens = tables(right, wrong)
    verbs = tokens[tokens["start"] == 9]
    text = text_of(plots.explain(scored.assign(score=aggregate.total(verbs)), verbs, 1, "right"))
    assert "The keys are is +3.00 here Blue" in text


def test_the_bytes_of_a_character_are_one_piece():
    scored = pd.DataFrame(
        {"id": 1, "option": ["a", "b"], "context": ["甲", "乙"], "continuation": "猫", "score": [3, 7]}
    )
    tokens = pd.DataFrame({"item": [0, 0, 1, 1], "token": "猫", "start": 0, "end": 1, "surprisal": [1.0, 2, 3, 4]})
    assert leads(scored, tokens) == {("猫", "猫"): 4}


def test_tables_that_do_not_belong_together_are_refused(tmp_path):
    scored, tokens = markers()
    with pytest.raises(InputError, match=r"no item '1'\. The ids are 1"):
        plots.explain(scored, tokens, "1")
    with pytest.raises(InputError, match="do not reset that index"):
        plots.explain(scored.assign(continuation="they stayed"), tokens, 1)
    with pytest.raises(InputError, match="one model's scores"):
        plots.explain(pd.concat([scored, scored]), tokens, 1)
    wrong = alternatives.choose(scored).assign(text="", label="result", hit=0)
    with pytest.raises(InputError, match="item 1 is a hit, but the predictions say otherwise"):
        Results("study", tmp_path).examples(wrong, scored, tokens)


def study(count, text="Passage {}"):
    """Items whose margin is their number. The answer is always `result`, so those labelled `contrast` are misses."""
    ids = np.arange(1, count + 1)
    scored = pd.DataFrame({"id": ids.repeat(2), "option": ["so", "but"] * count, "continuation": "we"})
    scored["answer"] = ["result", "contrast"] * count
    scored["context"] = scored["id"].map(text.format) + " " + scored["option"]
    scored["score"] = np.column_stack([ids * 0, ids]).ravel() + 1.0
    tokens = pd.DataFrame({"item": scored.index, "token": "we", "start": 0, "end": 2, "surprisal": scored["score"]})
    labels = pd.Series(np.where(ids % 2, "result", "contrast"), ids)
    predictions = alternatives.choose(scored).assign(label=labels.to_numpy(), text=[text.format(id) for id in ids])
    return predictions.assign(hit=alternatives.hits(scored, labels).to_numpy()), scored, tokens


def test_the_report_has_the_clearest_the_worst_and_the_closest(tmp_path):
    results = Results("study", tmp_path)
    results.examples(*study(10), "First model.", n=2)
    results.examples(*study(1), "Second model.")
    results.examples(*study(10), "First model.", n=2)  # its cell is run again
    results.finish()
    report = (tmp_path / "report.html").read_text("utf-8")
    shown = re.findall(r"<h4>The (.*?)</h4>|· item (\d+) ·", report)
    expected = "clearest hits,9,7,worst misses,10,8,closest calls,1,2,clearest hits,1"
    assert ",".join(map("".join, shown)) == expected
    assert "Hits: 5. Misses: 5." in report and report.count('class="browser"') == 2


def test_the_items_text_is_never_published(tmp_path):
    results = Results("study", tmp_path / "run")
    results.examples(*study(3, "Licensed words {}"), "Licensed caption.")
    results.table("accuracy", pd.DataFrame({"accuracy": [0.5]}), "Accuracy.")
    results.finish()
    assert "Licensed words 2" in (tmp_path / "run" / "report.html").read_text("utf-8")
    make.publish(tmp_path / "run", tmp_path / "figures")
    published = {path.name: path.read_text("utf-8") for path in (tmp_path / "figures").iterdir()}
    assert set(published) == {"accuracy.csv", "accuracy.tex", "provenance.json"}
    assert "Licensed" not in json.dumps(published)
