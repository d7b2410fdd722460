"""Pseudo-log-likelihood against its definition: a whole pass for each masked copy."""

import cells
import numpy as np
import pytest
import torch
import transformers
from conftest import SIZES, tiny
from hypothesis import given
from hypothesis import strategies as st

from inasmuch import Scorer, aggregate
from inasmuch._scoring.backend import Ask, Gaps
from inasmuch._scoring.cloze import Cloze
from inasmuch.errors import InputError, ModelError

BERT = "distilbert/distilbert-base-uncased"
CONTEXT, TEXT = "The traveler lost", "the souvenir, unsurprisingly."


def reference(model, ids, position, masked, mask):
    copy = torch.tensor([[mask if n in masked else token for n, token in enumerate(ids)]])
    with torch.inference_mode():
        return -model(copy).logits[0, position].log_softmax(0)


@pytest.fixture(scope="module")
def bert():
    return Scorer(BERT, cache=False)


def by_definition(model, tokenizer, pll):
    encoded = tokenizer(f"{CONTEXT} {TEXT}")
    ids, words = encoded["input_ids"], encoded.word_ids()
    for n in range(len(tokenizer(CONTEXT)["input_ids"]) - 1, len(ids) - 1):
        masked = [n] if pll == "original" else [m for m in range(n, len(ids)) if words[m] == words[n]]
        yield float(reference(model, ids, n, masked, tokenizer.mask_token_id)[ids[n]])


@pytest.mark.parametrize("pll", ["original", "within_word_l2r"])
def test_a_real_model(bert, pll):
    model = bert._backend.engine.model
    scorer = Scorer(model, pll=pll) if pll == "original" else bert
    expected = list(by_definition(model, bert.tokenizer, pll))
    np.testing.assert_allclose(scorer.tokens(CONTEXT, TEXT)["surprisal"], expected, atol=1e-3)
    assert aggregate.total(scorer.words(CONTEXT, TEXT))[0] == pytest.approx(sum(expected), abs=1e-2)
    assert (scorer.provenance["pll"], scorer.provenance["bos"]) == (pll, "[CLS]")


@pytest.mark.parametrize(
    ("kind", "name"), [("roberta", "FacebookAI/roberta-base"), ("xlm-roberta", "FacebookAI/xlm-roberta-base")]
)
def test_other_tokenizers_and_their_windows(kind, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    sizes = SIZES | {"vocab_size": len(tokenizer), "intermediate_size": 48, "max_position_embeddings": 26}
    model = tiny(kind, "AutoModelForMaskedLM", **sizes)
    scorer = Scorer(model, tokenizer=tokenizer)
    expected = list(by_definition(model, tokenizer, "within_word_l2r"))
    np.testing.assert_allclose(scorer.tokens(CONTEXT, TEXT)["surprisal"], expected, atol=1e-3)
    assert len(scorer.tokens("", " ".join("a" * 22))) == 22
    with pytest.raises(InputError, match=r"\(25 tokens\): longer than the model's window of 24"):
        scorer.tokens("", " ".join("a" * 23))
    text = "the cat and the dog went to see a man " * 4 + "in the end"
    table, ids = scorer.tokens("", text, windows=True), tokenizer(text)["input_ids"]
    second = [ids[0], *ids[12:34], ids[-1]]  # the window that starts at the text's twelfth token
    assert (len(table), table["windows"][0]) == (len(ids) - 2, 3)
    expected = reference(model, second, 10, [10], tokenizer.mask_token_id)[second[10]]
    assert table["surprisal"][20] == pytest.approx(float(expected), abs=1e-3)


@pytest.fixture(scope="module", params=["bert", "deberta-v2", "modernbert"])
def cloze(request):
    special = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0)
    engine = Cloze(tiny(request.param, "AutoModelForMaskedLM", **SIZES, intermediate_size=48, **special), "tiny", 9)
    assert engine.narrowed is not None
    return engine


@given(
    st.lists(st.lists(st.sampled_from([3, 4, 2400]), min_size=3, max_size=6), min_size=1, max_size=3),
    st.integers(1, 40),
)
def test_any_texts_in_passes_of_any_size(cloze, texts, size):
    cloze.pass_size, jobs = size, {Gaps(tuple(ids), 1, (2, *[1] * (len(ids) - 3))) for ids in texts}
    scores = dict(pair for finished in cloze.score(list(jobs), Ask()) for pair in finished)
    assert set(scores) == jobs
    for (ids, first, hidden), values in scores.items():
        expected = [
            reference(cloze.model, ids, n, range(n, n + count), 9)[ids[n]] for n, count in enumerate(hidden, first)
        ]
        np.testing.assert_allclose(values["surprisal"], expected, atol=1e-3)


def test_a_gap_is_predicted(bert):
    best = bert.predict("She locked the ___ and left.", k=2).iloc[0]
    scored = bert.words("She locked the", "door and left.", measures=["rank"]).iloc[0]
    assert (best["token"].strip(), scored["rank"]) == ("door", 1)
    assert -np.log(best["probability"]) == pytest.approx(scored["surprisal"], abs=1e-3)


def test_what_a_masked_model_cannot_give_is_refused(bert):
    with pytest.raises(ModelError, match="need a causal model"):
        bert.words("", "Nora left.", corrected=True)
    with pytest.raises(InputError, match="Mark one with ___"):
        bert.predict("She locked the")
    for model, options, message in (
        (BERT, {"pll": "l2r"}, "pll is 'l2r'"),
        (BERT, {"bos": False}, "leave out `bos`"),
        ("distilbert/distilgpt2", {"pll": "original"}, "is causal"),
    ):
        with pytest.raises(InputError, match=message):
            Scorer(model, **options)


def test_a_factorial_study_runs_on_a_masked_model(tmp_path):
    read = cells.run(tmp_path, "factorial_study", model=BERT, limit=4)
    assert read("accuracy")["accuracy"][0] == 1
    assert "pseudo-log-likelihood" in read("accuracy.tex").lower()
