"""The definition of a score, and the faults seen in other tools. Values are for distilgpt2 with BOS."""

import math

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from conftest import SMALL
from huggingface_hub.errors import GatedRepoError

from inasmuch import MaskScorer, Scorer, aggregate
from inasmuch.errors import InasmuchWarning, InputError, ModelError
from inasmuch.words import from_tokens


@pytest.fixture(scope="module")
def masked():
    return MaskScorer("google-t5/t5-small", cache=False)


def near(value):
    return pytest.approx(value, abs=2e-3, nan_ok=True)


@pytest.mark.parametrize(
    "sides", [("Nora locked the ", "door."), ("Nora locked the", " door."), ("Nora locked the", "door.")]
)
def test_the_space_may_be_on_either_side_or_neither(scorer, sides):
    table = scorer.tokens(*sides)
    assert list(table["surprisal"]) == near([1.702, 2.756])
    assert [sides[1][a:b].strip() for a, b in zip(table["start"], table["end"], strict=True)] == ["door", "."]
    assert not table["spans_join"].any()


def test_a_space_with_a_token_of_its_own_is_scored_wherever_it_was_typed(scorer):
    totals = aggregate.total(scorer.tokens(["It costs ", "It costs", "It costs"], ["蘑", " 蘑", "蘑"]))
    assert list(totals) == near([totals[0]] * 3)


def test_exact_joins(scorer):
    table = scorer.tokens(["Nora locked the door", "Nora locked the do", "她买了"], [".", "or", "蘑菇"], separator="")
    assert list(aggregate.total(table)) == near([2.756, 1.702, 24.385])
    assert list(table["spans_join"]) == [False, True] + [False] * 6
    assert list(table["start"][2:]) == [0, 0, 0, 1, 1, 1]


def test_one_string_goes_with_every_item(scorer):
    table = scorer.tokens(["Nora locked the", "He opened the"], "door")
    assert list(table["token"]) == [" door", " door"]
    assert list(table["item"]) == [0, 1]


def test_no_items_give_an_empty_table(scorer):
    assert list(scorer.tokens([], []).columns[:5]) == ["item", "token", "start", "end", "surprisal"]
    assert scorer.words([], []).empty


@pytest.mark.parametrize(
    ("contexts", "continuations", "message"),
    [
        (["a", "b"], ["fine", " "], "item 1: the continuation is empty"),
        (["a", "b"], ["fine", float("nan")], "item 1: the continuation is missing"),
        (["a", None], ["fine", "fine"], "item 1: the context is missing"),
        (["a", "b"], ["fine"], "2 in `context` and 1 in `continuation`"),
        ("a", ["fine", "word " * 1100], r"item 1 \(1,102 tokens\): longer than the model's window"),
        ("a", ["x" * 1_000_001], "item 0: the continuation has over"),
    ],
)
def test_bad_items_are_named(scorer, contexts, continuations, message):
    with pytest.raises(InputError, match=message):
        scorer.tokens(contexts, continuations)


def test_special_token_spellings_are_text(scorer):
    table = scorer.tokens("It ends <|endoftext|> with", "<|endoftext|>")
    assert "".join(table["token"]) == " <|endoftext|>"
    assert len(table) > 4
    assert np.isfinite(table["surprisal"]).all()


def test_unusual_characters_are_scored_as_typed_with_one_warning(scorer):
    with pytest.warns(InasmuchWarning) as caught:
        totals = aggregate.total(scorer.tokens("", ["It’s so", "It's so", "cafe\u0301", "a  b", "“So”"]))
    assert len(caught) == 1
    assert all(part in str(caught[0].message) for part in ("quotes in 2 of 5", "accents in 1 of 5", "spaces in 1 of 5"))
    assert abs(totals[0] - totals[1]) > 0.5


def test_without_bos_the_first_token_is_missing():
    table = Scorer(SMALL, bos=False, cache=False).tokens(["", "", "Nora"], ["The door", "The", "left"])
    assert list(table["surprisal"].isna()) == [True, False, True, False]


def test_there_is_one_bos_whatever_the_tokenizer_adds(scorer):
    adding = transformers.AutoTokenizer.from_pretrained(SMALL, add_bos_token=True)
    assert adding("Nora")["input_ids"][0] == adding.bos_token_id
    assert Scorer(scorer._backend.engine.model, tokenizer=adding).tokens("Nora locked the", "door")["surprisal"][
        0
    ] == near(1.702)


def test_a_model_object_in_training_mode_is_repeatable_and_left_as_it_was():
    model = transformers.AutoModelForCausalLM.from_pretrained(SMALL).train()
    attributes, attention = [set(vars(module)) for module in model.modules()], model.config._attn_implementation
    assert Scorer(model).tokens("Nora locked the", "door")["surprisal"][0] == near(1.702)
    assert all(module.training for module in model.modules())
    assert [set(vars(module)) for module in model.modules()] == attributes
    assert model.config._attn_implementation == attention


def test_each_word_has_its_own_value(scorer):
    text = "Nora didn't lock the well-made door, sadly."
    words, tokens = scorer.words("", text, tags=True), scorer.tokens("", text)["surprisal"].to_numpy()
    assert list(words["word"]) == ["Nora", "did", "n't", "lock", "the", "well", "-", "made", "door", ",", "sadly", "."]
    assert list(words["surprisal"]) == near([tokens[0] + tokens[1], *tokens[2:]])
    assert list(words.set_index("word").loc[["lock", "sadly"], "surprisal"]) == near([8.310, 9.066])
    assert list(words.loc[words["shares_token"], "word"]) == ["did", "n't"]
    assert words.loc[3, ["lemma", "pos", "dep"]].tolist() == ["lock", "VERB", "ROOT"]
    assert list(scorer.words("", text, unit="bits")["surprisal"]) == near(list(words["surprisal"] / math.log(2)))


def test_a_word_with_no_token_of_its_own_has_no_value(scorer):
    words = scorer.words("", 'He said "no."').tail(2)
    assert list(words["surprisal"].isna()) == [False, True]
    assert words["shares_token"].all()


def test_own_segmentation(scorer):
    words = scorer.words(["她买了", ""], ["蘑菇", "她买了蘑菇"], separator="", segmentation=[["蘑菇"], "她 买了 蘑菇"])
    assert list(words["word"]) == ["蘑菇", "她", "买了", "蘑菇"]
    assert list(words["surprisal"][[0, 3]]) == near([24.385, 24.385])
    for cut, message in ((["a", "c"], "has 'c' where the text has 'b'"), (["a"], "leaves out 'b'")):
        with pytest.raises(InputError, match=message):
            scorer.words("", "a b", segmentation=[cut])


def test_corrected_word_probability(scorer):
    tokenizer = scorer.tokenizer
    ids = torch.tensor([tokenizer.bos_token_id, *tokenizer("Nora locked the door")["input_ids"]])
    with torch.inference_mode():
        p = scorer._backend.engine.model(ids[None]).logits[0].softmax(1)
    spaced = torch.tensor([tokenizer.decode([n])[0] in " \n\t\r" for n in range(len(tokenizer))])
    ends, eos = p[:, spaced].sum(1) + p[:, tokenizer.eos_token_id], tokenizer.eos_token_id
    door = -math.log(p[4, ids[5]] * ends[5] / ends[4])
    nora = -math.log(p[0, ids[1]] * p[1, ids[2]] * ends[2] / (1 - ends[0] + p[0, eos]))
    words = scorer.words(
        ["", "Nora", "Nora locked the", ""],
        ["Nora locked the door", "locked the door", "door", "Nora locked the door again"],
        corrected=True,
    )
    assert list(words.loc[words["word"] == "door", "surprisal"]) == near([door] * 4)
    assert words["surprisal"][0] == near(nora)


def test_a_mask_filler_needs_no_sentinels(masked):
    assert masked.tokens("Nora locked the", "door", "and left.")["surprisal"][0] == near(1.062)


def test_fillers_in_a_batch_match_one_plain_pass_each(masked):
    cases = [
        (a, f, b)
        for a, b in (("Take a coat.", ", you will freeze."), ("Run", "or stay."))
        for f in ("Otherwise", "because if not", "because otherwise", "lest")
    ]
    table, tokenizer = (
        masked.tokens(*zip(*cases, strict=True)),
        transformers.AutoTokenizer.from_pretrained("google-t5/t5-small"),
    )
    for item, (before, filler, after) in enumerate(cases):
        ids = [
            *tokenizer(f"{before} <extra_id_0>")["input_ids"][:-1],
            *tokenizer("a " + after if after[0] != "," else "a" + after)["input_ids"][2:],
        ]
        labels = torch.tensor([tokenizer(f"<extra_id_0> {filler}")["input_ids"][:-1]])
        with torch.inference_mode():
            logits = masked._backend.model(input_ids=torch.tensor([ids]), labels=labels).logits
        expected = -logits.log_softmax(2).gather(2, labels[..., None])[0, 1:, 0]
        assert list(table.loc[table["item"] == item, "surprisal"]) == near(expected.tolist())


def test_a_missing_model_says_what_to_do(tmp_path):
    with pytest.raises(ModelError, match="Check its spelling"):
        Scorer(tmp_path / "nowhere")


def test_a_gated_model_says_what_to_do(monkeypatch):
    def gated(*_, **__):
        raise OSError("no access") from GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", gated)
    with pytest.raises(ModelError, match=r"accept its terms at https://huggingface\.co/owner/name"):
        Scorer("owner/name")


def test_the_wrong_kind_of_model_or_setting_is_refused():
    with pytest.raises(ModelError, match="not a causal model"):
        Scorer("google-t5/t5-small")
    with pytest.raises(ModelError, match="no sentinel"):
        MaskScorer(SMALL)
    with pytest.raises(InputError, match="bos is 'false'"):
        Scorer(SMALL, bos="false")
    with pytest.raises(InputError, match="dtype is 'int8'"):
        Scorer(SMALL, dtype="int8")


@pytest.mark.parametrize(
    ("sides", "value"),
    [
        (("Nora found the", "dog", "'s collar."), 2.746),
        (("It was a", "well", "-known fact."), 0.087),
        (("Nora (the", "teacher", ") left."), 7.060),
    ],
)
def test_no_space_is_added_after_a_mask_where_writers_have_none(masked, sides, value):
    assert aggregate.total(masked.tokens(*sides))[0] == near(value)


def test_a_filler_after_a_bracket_has_no_space_and_gives_every_measure(masked):
    table = masked.tokens("Nora (", "the", "teacher) left.", measures=["entropy", "rank"])
    ids = masked._profile.tokenizer.token_to_id
    source = [*map(ids, ["▁Nor", "a", "▁(", "<extra_id_0>", "▁teacher", ")", "▁left", ".", "</s>"])]
    with torch.inference_mode():
        labels = torch.tensor([[ids("<extra_id_0>"), ids("the")]])
        p = masked._backend.model(input_ids=torch.tensor([source]), labels=labels).logits[0, 1].softmax(0)
    expected = [-math.log(p[ids("the")]), float(torch.special.entr(p).sum()), int((p > p[ids("the")]).sum()) + 1]
    assert table.loc[0, ["surprisal", "entropy", "rank"]].tolist() == near(expected)


@pytest.mark.parametrize("corrected", [False, True])
def test_no_word_pays_for_whitespace_at_the_end(scorer, corrected):
    with pytest.warns(InasmuchWarning, match="whitespace at the end"):
        words = scorer.words("Nora locked the", ["door. ", "door.\n\n", "door."], corrected=corrected)
    assert list(words["surprisal"]) == near(list(words["surprisal"].tail(2)) * 3)
    assert corrected or words["surprisal"][1] == near(2.756)


@pytest.mark.filterwarnings("error::inasmuch.errors.InasmuchWarning")
def test_ordinary_joins_get_no_warning(scorer):
    lefts, rights = ["It is", "He said", "It fell to", "", "door "], [".5 long", '"Go."', "-3", ".", "."]
    assert scorer.tokens(lefts, rights)["item"].nunique() == 5


def test_a_prefix_space_is_a_typed_one(scorer):
    spaced = Scorer(scorer._backend.engine.model, prefix_space=True)
    assert (spaced.provenance["prefix_space"], scorer.provenance["prefix_space"]) == (True, False)
    contexts, texts = ["", "", "Nora"], ["Nora left.", "蘑菇", "left."]
    ours, typed = spaced.tokens(contexts, texts), scorer.tokens(["", "", " Nora"], [" Nora left.", " 蘑菇", "left."])
    assert list(ours["surprisal"]) == near(list(typed["surprisal"]))
    assert ours.loc[0, ["start", "end"]].tolist() == [0, 4]
    assert spaced.words("", "Nora left.")["surprisal"][0] == near(typed["surprisal"][0])
    assert abs(ours["surprisal"][0] - scorer.words("", "Nora")["surprisal"][0]) > 0.1


def test_any_token_table_gives_words(scorer):
    texts = ["Nora didn't lock it.", 'He said "no."']
    tokens = scorer.tokens("", texts, measures="entropy,rank")
    pd.testing.assert_frame_equal(from_tokens(tokens, texts), scorer.words("", texts, measures=["rank", "entropy"]))
    named = from_tokens(tokens.assign(item=tokens["item"].map({0: "b", 1: "a"})), pd.Series(texts, ["b", "a"]))
    assert list(named["item"].unique()) == ["b", "a"]
    for wrong, message in ((texts[:1], "no text for item 1"), (["Nora", "He"], "ends after its text")):
        with pytest.raises(InputError, match=message):
            from_tokens(tokens, wrong)
