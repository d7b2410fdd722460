"""Every setting of a scorer is used or refused, and a tokenizer must be the model's."""

import copy
import gc
import weakref

import pytest
import tokenizers
import torch
import transformers
from conftest import SMALL, tiny
from pytest import approx

from inasmuch import MaskScorer, Scorer
from inasmuch.errors import InasmuchWarning, InputError, ModelError
from inasmuch.surprisal import scorers

GPT2, BERT, T5 = "openai-community/gpt2", "distilbert/distilbert-base-uncased", "google-t5/t5-small"
ROBERTA = "FacebookAI/roberta-base"
SMALLEST = {"vocab_size": 50257, "n_embd": 16, "n_layer": 2, "n_head": 2}
OPTIONAL = ["revision", "device", "dtype", "device_map", "scheduler", "pll", "endpoint", "tokenizer", "prefix_space"]
quiet = pytest.mark.filterwarnings("error::inasmuch.errors.InasmuchWarning")


def door(scorer):
    return scorer.tokens("Nora locked the", "door")["surprisal"][0]


@pytest.fixture(scope="module")
def bare_folder(tmp_path_factory, scorer):
    """A trained model that was saved without its tokenizer."""
    folder = tmp_path_factory.mktemp("bare")
    scorer._backend.engine.model.save_pretrained(folder)
    return folder


def test_a_tokenizer_must_be_the_one_that_comes_with_the_model(scorer):
    lowering = copy.deepcopy(scorer.tokenizer)
    lowering.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    for other in (ROBERTA, BERT, lowering):
        with pytest.raises(InputError, match=f"not that of {SMALL}.*Leave out `tokenizer`"):
            Scorer(SMALL, tokenizer=other)
    padded = transformers.AutoTokenizer.from_pretrained(SMALL, pad_token="<pad>")
    assert [door(Scorer(SMALL, tokenizer=same)) for same in (GPT2, padded)] == approx([1.702] * 2, abs=1e-3)


@pytest.mark.parametrize("other", [ROBERTA, "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_model_with_no_tokenizer_of_its_own_must_be_able_to_read(scorer, bare_folder, other):
    for model in (bare_folder, scorer._backend.engine.model):
        wrong = Scorer(model, tokenizer=other)
        for _ in range(2):
            with pytest.raises(ModelError, match="the tokenizer is another model's"):
                wrong.tokens("Nora locked the door", ".")
        with pytest.raises(ModelError, match="the tokenizer is another model's"):
            wrong.predict("Nora locked the")
        assert door(Scorer(model, tokenizer=GPT2)) == approx(1.702, abs=1e-3)


def test_another_models_tokenizer_in_the_folder_is_refused(bare_folder, tmp_path):
    for file in bare_folder.iterdir():
        (tmp_path / file.name).symlink_to(file)
    transformers.AutoTokenizer.from_pretrained(BERT, bos_token="[CLS]").save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="Save the model again"):
        Scorer(tmp_path).tokens("", "Nora locked the door.")


@quiet
@pytest.mark.parametrize(("spread", "steps"), [(0.02, 0), (1.0, 0), (0.02, 3)])
def test_an_untrained_or_barely_trained_model_is_scored(scorer, tmp_path, spread, steps):
    model = tiny("gpt2", **SMALLEST, initializer_range=spread)
    optimizer, batch = torch.optim.Adam(model.parameters()), torch.arange(20)[None]
    for _ in range(steps):
        model(batch, labels=batch).loss.backward()
        optimizer.step()
    with torch.inference_mode():
        expected = -model(torch.tensor([[50256, 45, 5799, 8970, 262]])).logits[0, -1].log_softmax(0)[3420].item()
    assert door(Scorer(model, tokenizer=scorer.tokenizer)) == approx(expected, abs=1e-3)
    model.save_pretrained(tmp_path)
    scorer.tokenizer.save_pretrained(tmp_path)
    assert door(Scorer(tmp_path)) == approx(expected, abs=1e-3)


def test_a_model_that_knows_no_english_passes_on_the_users_texts(scorer):
    model, text = tiny("gpt2", **SMALLEST), "Ni hao ma, wo hen hao."
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    batch = torch.tensor([[50256, *scorer.tokenizer(text)["input_ids"]]])
    for _ in range(30):
        optimizer.zero_grad()
        model(batch, labels=batch).loss.backward()
        optimizer.step()
    own = Scorer(model, tokenizer=scorer.tokenizer)
    assert own.tokens("", text)["surprisal"].mean() < 3
    assert own.tokens("", "It was a good day.")["surprisal"].mean() > 11


@pytest.mark.parametrize("from_variable", [False, True])
def test_pll_needs_a_masked_model(monkeypatch, from_variable):
    options = {"pll": "original"}
    if from_variable:
        monkeypatch.setenv("INASMUCH_PLL", options.pop("pll"))
    remedy = "unset INASMUCH_PLL" if from_variable else r"Leave it out\."
    with pytest.raises(InputError, match=f"`pll` cannot be used: .*is causal.*{remedy}"):
        Scorer(SMALL, **options)
    with pytest.raises(InputError, match=f"`pll` cannot be used: .*is causal.*{remedy}"):
        next(scorers([SMALL, GPT2], **options))
    assert [scorer.provenance.get("pll") for _, scorer in scorers([SMALL, BERT], **options)] == [None, "original"]


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("served", "revision", "main"),
        ("served", "dtype", "float32"),
        ("served", "device", "cpu"),
        ("served", "device_map", "auto"),
        ("served", "scheduler", "a cluster"),
        ("served", "pll", "original"),
        ("object", "revision", "main"),
        ("object", "device_map", "auto"),
        ("object", "scheduler", "a cluster"),
        ("object", "endpoint", "a server"),
        ("folder", "revision", "step1000"),
        ("masked", "prefix_space", True),
        ("masked", "scheduler", "a cluster"),
        ("masked", "endpoint", "a server"),
        ("stored", "dtype", "bfloat16"),
        ("stored", "device", "cuda"),
        ("stored", "device_map", "auto"),
        ("stored", "scheduler", "a cluster"),
        ("stored", "endpoint", "a server"),
    ],
)
def test_a_setting_that_the_model_cannot_use_is_refused(scorer, bare_folder, serve, kind, name, value):
    options = {
        "served": lambda: {"model": SMALL, "endpoint": serve(None)},
        "object": lambda: {"model": scorer._backend.engine.model},
        "folder": lambda: {"model": bare_folder, "tokenizer": SMALL},
        "masked": lambda: {"model": BERT},
        "stored": lambda: {"model": GPT2, "stored": True},
    }[kind]()
    with pytest.raises(InputError, match=f"`{name}` cannot be used"):
        Scorer(**options, **{name: value})


def test_a_device_is_one_that_exists_and_is_given_once(monkeypatch):
    for name in ("device", "device_map"):
        with pytest.raises(ModelError, match="'gpu' is not available"):
            Scorer(SMALL, **{name: "gpu"})
    with pytest.raises(InputError, match="Leave one of them out"):
        Scorer(SMALL, device="cpu", device_map="auto")
    monkeypatch.setenv("INASMUCH_DEVICE_MAP", "auto")
    assert [Scorer(SMALL, device=device).provenance["device"] for device in ("cpu", "")] == ["cpu", "device_map auto"]


def test_what_a_call_cannot_use_is_refused(bare_folder):
    for options in ({"bos": False}, {"prefix_space": True}):
        with pytest.raises(InputError, match="template decides"):
            Scorer(SMALL, **options).replies(["Is ice cold?"], ["Yes"])
    with pytest.raises(InputError, match="has no context_tokens"):
        MaskScorer(T5).tokens("Nora locked the", "door", ".", measures="context_tokens")
    with pytest.raises(InputError, match="`revision` cannot be used"):
        MaskScorer(bare_folder, revision="step1000")


def test_an_empty_setting_is_not_given_and_false_ignores_the_variable(monkeypatch):
    empty = dict.fromkeys(OPTIONAL, "")
    assert Scorer(SMALL, **empty).provenance == Scorer(SMALL).provenance
    assert MaskScorer(T5, revision="", device="").provenance == MaskScorer(T5).provenance
    for name, value in {"DTYPE": "bfloat16", "TOKENIZER": GPT2, "PREFIX_SPACE": "1"}.items():
        monkeypatch.setenv(f"INASMUCH_{name}", value)
    filled = next(scorers(SMALL, **empty))[1].provenance
    assert (filled["dtype"], filled["tokenizer"], filled["prefix_space"]) == ("bfloat16", GPT2, True)
    monkeypatch.setenv("INASMUCH_ENDPOINT", "no URL")
    with pytest.raises(InputError, match="is not a URL"):
        Scorer(SMALL, endpoint="", dtype=False)
    plain = Scorer(SMALL, **dict.fromkeys(OPTIONAL, False)).provenance
    assert (plain["dtype"], plain.get("tokenizer"), plain["prefix_space"]) == ("float32", None, False)


def test_usage_counts_the_calls_that_return_and_does_not_hold_the_model():
    scorer, masked = Scorer(SMALL, cache=False), MaskScorer(T5)
    scorer.tokenizer.chat_template = "{{ messages[0].content }}"
    usage = scorer.usage
    with pytest.raises(InputError):
        scorer.tokens("Nora", "")
    assert (usage.calls, masked.usage.calls) == (0, 0)
    scorer.tokens("Nora", "left")
    scorer.words("Nora", "left", corrected=True)
    scorer.predict("Nora")
    scorer.sample("Nora", 2, max_tokens=2)
    scorer.replies(["Is ice cold?"], ["Yes"])
    masked.tokens("Nora locked the", "door", ".")
    model = weakref.ref(scorer._backend.engine.model)
    del scorer
    gc.collect()
    assert (usage.calls, masked.usage.calls, model()) == (5, 1, None)


@quiet
def test_hints_can_be_turned_off():
    text = "It’s  so"
    with pytest.warns(InasmuchWarning, match="curly quotes"):
        expected = Scorer(SMALL).tokens("", text)
    with pytest.warns(InasmuchWarning, match="curly quotes"):
        MaskScorer(T5).tokens(text, "very", "cold.")
    with pytest.warns(InasmuchWarning, match="doubled spaces"):
        next(scorers(SMALL, hints=True))[1].words("", "It is  so")
    assert Scorer(SMALL, hints=False).tokens("", text).equals(expected)
    assert next(scorers(SMALL))[1].tokens("", text).equals(expected)
    MaskScorer(T5, hints=False).tokens(text, "very", "cold.")


def test_the_unknown_token_is_never_scored():
    bert, t5 = Scorer(BERT), MaskScorer(T5)
    with pytest.raises(InputError, match="item 1: the text to score has characters outside"):
        bert.tokens("She drew a", ["cat.", "🦄."])
    with pytest.raises(InputError, match="item 1: the text to score has characters outside"):
        t5.tokens("She drew a", ["cat", "🦄"], ".")
    with pytest.warns(InasmuchWarning, match="item 0: the context has characters outside"):
        assert t5.tokens("She drew a 🦄 and a", "cat", ".")["surprisal"].notna().all()
