"""Scores on a GPU equal those of plain passes on the CPU. The models are random, so nothing is downloaded."""

import copy

import numpy as np
import pandas as pd
import pytest
import tokenizers
import torch
import transformers
from conftest import GROUPED, SIZES, tiny

from inasmuch import Scorer
from inasmuch._scoring import loading

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("ignore:.*plain batches"),
]
STORY = " ".join(f"On day {n} the ferry left the harbour with {n * 7} crates of fish." for n in range(21))
TEXTS = [f"{STORY} So it sank.", f"{STORY} But then it sank.", "So it sank."]


@pytest.fixture(autouse=True)
def rough_arithmetic():
    """A user's own settings must not reach the scores."""
    torch.set_float32_matmul_precision("medium")
    with torch.autocast("cuda"):
        yield
    torch.set_float32_matmul_precision("highest")


def saved(folder, model):
    rules = tokenizers.ByteLevelBPETokenizer()
    rules.train_from_iterator(TEXTS, special_tokens=["<s>", "<mask>"], show_progress=False)
    whole = tokenizers.Tokenizer.from_str(rules.to_str())
    transformers.PreTrainedTokenizerFast(tokenizer_object=whole, bos_token="<s>", mask_token="<mask>").save_pretrained(
        folder
    )
    model.config.bos_token_id = 0
    model.save_pretrained(folder)
    return folder


def assert_exact(folder, model):
    scorer, plain = Scorer(folder, device="cuda", cache=False), copy.deepcopy(model).double()
    table = scorer.tokens("", TEXTS)
    for item, text in enumerate(TEXTS):
        ids = torch.tensor([scorer.tokenizer.bos_token_id, *scorer.tokenizer(text)["input_ids"]])
        with torch.inference_mode():
            expected = -plain(ids[None]).logits[0, :-1].log_softmax(1)[range(len(ids) - 1), ids[1:]]
        np.testing.assert_allclose(table.loc[table["item"] == item, "surprisal"], expected, atol=1e-3)
    assert scorer._backend.engine.model.device.type == "cuda"
    return scorer._backend.engine


@pytest.mark.parametrize(
    ("kind", "settings", "on_tree"),
    [
        ("gpt2", SIZES, True),
        ("llama", GROUPED, True),
        ("mistral", GROUPED | {"sliding_window": 12}, True),
        ("gemma3_text", GROUPED | {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}, True),
        ("gpt_neox", SIZES | {"intermediate_size": 48}, True),
        ("bloom", SIZES, False),
        ("gemma2", GROUPED, False),
    ],
)
def test_causal_models(tmp_path, kind, settings, on_tree):
    model = tiny(kind, **settings)
    assert (assert_exact(saved(tmp_path, model), model).fallback is None) == on_tree


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_sixteen_bit_weights(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(loading, "NARROW_FROM", 0)
    model = tiny("mistral", **GROUPED)
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)
    assert assert_exact(saved(tmp_path, model), model).model.model.layers[0].mlp.up_proj.weight.dtype == dtype


def test_a_masked_model(tmp_path):
    saved(tmp_path, tiny("bert", "AutoModelForMaskedLM", **SIZES, intermediate_size=48))
    cpu, gpu = (Scorer(tmp_path, device=device, cache=False).tokens("", TEXTS) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu["surprisal"], cpu["surprisal"], atol=1e-3)


def test_samples_and_a_limited_context(tmp_path):
    saved(tmp_path, tiny("llama", **GROUPED))
    cpu, gpu = (Scorer(tmp_path, device=device, cache=False) for device in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(gpu.sample(TEXTS, 4, max_tokens=8), cpu.sample(TEXTS, 4, max_tokens=8), atol=1e-2)
    pd.testing.assert_frame_equal(gpu.tokens("", TEXTS, max_context=5), cpu.tokens("", TEXTS, max_context=5), atol=1e-3)
