"""Other people's checkpoints and model objects: exact, or refused with the remedy."""

import copy
import json
import shutil
from pathlib import Path

import huggingface_hub
import pandas as pd
import peft
import pytest
import torch
import transformers
from conftest import SMALL, tiny
from pytest import approx

from inasmuch import MaskScorer, Scorer, unigram
from inasmuch._scoring import causal
from inasmuch._scoring.profile import Profile
from inasmuch.errors import InputError, ModelError

pytestmark = pytest.mark.filterwarnings("ignore:.*plain batches")
SMALLEST = {"vocab_size": 50257, "n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.3}


def door(scorer):
    return scorer.tokens("Nora locked the", "door")["surprisal"][0]


def plainly(model, ids=(50256, 45, 5799, 8970, 262, 3420)):
    with torch.inference_mode():
        return -float(model(input_ids=torch.tensor([ids])).logits[0, -2].float().log_softmax(0)[ids[-1]])


@pytest.fixture
def folder(tmp_path, scorer):
    tiny("gpt2", **SMALLEST).save_pretrained(tmp_path / "model")
    scorer.tokenizer.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def test_a_chat_checkpoint_opens_as_its_documents_did(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    wrong = door(Scorer(name, bos="<|im_start|>", cache=tmp_path))
    scorer = Scorer(name, cache=tmp_path)
    ids = scorer.tokenizer("<|endoftext|>Nora locked the door")["input_ids"]
    assert door(scorer) == approx(plainly(scorer._backend.engine.model, ids), abs=1e-3)
    assert abs(door(scorer) - wrong) > 0.05
    assert (scorer.provenance["bos"], scorer.provenance["device"]) == ("<|endoftext|>", "cpu")
    assert scorer._profile.spelling(scorer._profile.end) == "<|endoftext|>"


@pytest.mark.parametrize(
    ("special", "prepended", "configured", "expected"),
    [
        ({"eos_token": "<|im_end|>"}, None, "<|endoftext|>", "<|endoftext|>"),  # Qwen's chat models
        ({"eos_token": "<|im_end|>"}, None, None, "<|endoftext|>"),
        ({"bos_token": "<s>", "eos_token": "</s>"}, "</s>", "<s>", "</s>"),  # XGLM
        ({"bos_token": "<s>", "eos_token": "<|endoftext|>"}, None, "<s>", "<s>"),  # Phi-3
        ({"bos_token": "<s>", "eos_token": "</s>"}, None, "b", "<s>"),  # a class's default id, left in the config
    ],
)
def test_the_start_token(special, prepended, configured, expected):
    import tokenizers

    vocabulary = {token: n for n, token in enumerate(["a", "b", "<s>", "</s>", "<|endoftext|>", "<|im_end|>"])}
    rules = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "b"))
    rules.add_special_tokens(list(vocabulary)[2:])
    if prepended:
        rules.post_processor = tokenizers.processors.TemplateProcessing(
            f"{prepended} $A", special_tokens=[(prepended, vocabulary[prepended])]
        )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=rules, **special)
    profile = Profile.of("m", transformers.LlamaConfig(bos_token_id=vocabulary.get(configured)), tokenizer)
    assert profile.spelling(profile.start) == expected


def test_autocast_and_tf32_are_off_while_scoring(scorer):
    seen, model = set(), scorer._backend.engine.model
    torch.set_float32_matmul_precision("medium")
    try:
        watch = model.transformer.ln_f.register_forward_hook(lambda *_: seen.add(torch.get_float32_matmul_precision()))
        with watch, torch.autocast("cpu", torch.bfloat16):
            assert door(scorer) == approx(1.702, abs=1e-3)
            assert torch.is_autocast_enabled("cpu")
        assert (seen, torch.get_float32_matmul_precision()) == ({"highest"}, "medium")
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_adapters_are_exact_or_refused(scorer, tmp_path):
    def adapted(kind, **settings):
        return peft.get_peft_model(tiny("gpt2", **SMALLEST), kind(task_type="CAUSAL_LM", **settings)).eval()

    lora, prefix = (
        adapted(peft.LoraConfig, init_lora_weights=False),
        adapted(peft.PrefixTuningConfig, num_virtual_tokens=3),
    )
    for model, fallback in ((lora, None), (prefix, "it has a learnt prefix")):
        own = Scorer(model, tokenizer=scorer.tokenizer)
        assert (door(own), own._backend.engine.fallback) == (approx(plainly(model), abs=1e-3), fallback)
    with pytest.raises(ModelError, match="as prompt tuning does"):
        door(Scorer(adapted(peft.PromptTuningConfig, num_virtual_tokens=3), tokenizer=scorer.tokenizer))
    lora.save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"is an adapter .*merge_and_unload"):
        Scorer(tmp_path)


def test_a_folder_without_a_tokenizer_and_one_with_an_edited_tokenizer(folder):
    before, value = Scorer(folder).provenance["revision"], door(Scorer(folder))
    rules = json.loads((folder / "tokenizer.json").read_text())
    (folder / "tokenizer.json").write_text(json.dumps(rules | {"model": rules["model"] | {"merges": []}}))
    assert Scorer(folder).provenance["revision"] != before
    assert door(Scorer(folder)) != value
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match=r"no tokenizer files \(tokenizer.json"):
        Scorer(folder)
    assert door(Scorer(folder, tokenizer=SMALL)) == value


def test_only_a_sentencepiece_file_and_the_sentinel_of_mt5(tmp_path):
    for name in ("config.json", "model.safetensors", "spiece.model"):
        (tmp_path / name).symlink_to(Path(huggingface_hub.hf_hub_download("google-t5/t5-small", name)).resolve())
    sides = "Nora locked the", "door", "and left."
    assert MaskScorer(tmp_path).tokens(*sides)["surprisal"][0] == approx(1.062, abs=2e-3)
    (tmp_path / "spiece.model").unlink()
    rules = Path(huggingface_hub.hf_hub_download("google-t5/t5-small", "tokenizer.json")).read_text()
    (tmp_path / "tokenizer.json").write_text(rules.replace('"<extra_id_', '"▁<extra_id_'))
    (tmp_path / "tokenizer_config.json").write_text('{"extra_ids": 0}')
    assert MaskScorer(tmp_path).tokens(*sides)["surprisal"][0] == approx(1.062, abs=2e-3)


def test_a_token_outside_the_embeddings_is_named(scorer):
    tokenizer, model = copy.deepcopy(scorer.tokenizer), tiny("gpt2", **SMALLEST)
    tokenizer.add_tokens(["wug"])
    with pytest.raises(ModelError, match="item 0: the token 'wug' has the id 50,257"):
        Scorer(model, tokenizer=tokenizer).tokens("", "A wug")
    tokenizer.add_special_tokens({"bos_token": "<s>"})
    with pytest.raises(ModelError, match="the token '<s>' has the id"):
        Scorer(model, tokenizer=tokenizer, bos="<s>")


def test_the_window_of_mpt(scorer):
    own = Scorer(
        tiny("mpt", vocab_size=50257, d_model=16, n_heads=2, n_layers=1, max_seq_len=10), tokenizer=scorer.tokenizer
    )
    with pytest.raises(InputError, match="window of 10 tokens"):
        own.tokens("", "a b c d e f g h i j")
    assert own.tokens("", "a b c d e f g h i j", windows=True)["surprisal"].notna().sum() == 10


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_offloaded_and_quantized_objects_are_scored_as_they_are(folder, scorer, tmp_path):
    places = {"transformer.h.0": "disk"} | {
        f"transformer.{part}": "cpu" for part in ("wte", "wpe", "drop", "h.1", "ln_f")
    }
    for device_map in (places | {"lm_head": "cpu"}, {"transformer": "disk", "lm_head": "disk"}):
        options = {"device_map": device_map, "offload_folder": tmp_path / "disk", "dtype": torch.bfloat16}
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, **options)
        own = Scorer(model)
        assert (door(own), own.provenance["dtype"]) == (approx(plainly(model), abs=0.1), "bfloat16")
        assert "offloaded" in own.provenance["device"]
        for name, value in (("dtype", "float32"), ("device", "cpu")):
            with pytest.raises(InputError, match=f"`{name}` cannot be used: .* is scored as it is"):
                Scorer(model, **{name: value})
        shutil.rmtree(tmp_path / "disk", ignore_errors=True)
    model = torch.ao.quantization.quantize_dynamic(tiny("gpt2", **SMALLEST), {torch.nn.Linear})
    own = Scorer(model, tokenizer=scorer.tokenizer)
    together = own.tokens(["Nora locked the", "Ida opened a"], "door")["surprisal"][0]
    assert (together, own.provenance["dtype"]) == (approx(plainly(model), abs=1e-3), "float32, quantized")


def test_a_scrambled_output_layer_is_refused(scorer):
    model = copy.copy(scorer._backend.engine.model)
    torch.manual_seed(0)
    model._modules = model._modules | {"lm_head": torch.nn.Linear(768, 50257, bias=False)}
    with pytest.raises(ModelError, match="the weights are damaged"):
        Scorer(model).tokens("Nora locked the", "door.")


def test_a_surprising_word_is_not_blamed_on_the_model(scorer):
    assert scorer.tokens("Nora locked the", "whereas")["surprisal"][0] > 11


def test_a_local_reasoning_model_does_not_think_first(scorer):
    tokenizer = copy.deepcopy(scorer.tokenizer)
    for template, ending in (
        ("{{ 'off' if enable_thinking is false else 'on' }}", "off1"),
        ("<think>", "</think>\n\n1"),
    ):
        tokenizer.chat_template = "{{ messages[0].content }} " + template
        (request,) = causal.chat_requests("m", tokenizer, scorer._profile, ["Which?"], ["1"])
        assert tokenizer.decode(request.ids).endswith(ending)


@pytest.mark.parametrize("language", ["cy", "sw", "eu"])
def test_wordfreq_does_not_answer_for_a_language_that_it_lacks(language):
    tokens = pd.DataFrame({"item": [0], "start": [0], "end": [3]})
    with pytest.raises(InputError, match=f"no usable list for '{language}'"):
        unigram.WordFrequencies(language)(pd.Series(["the"]), tokens)
    assert unigram.zipf(["the", "qqzzx"], "en-GB") == approx([7.73, 0], abs=0.01)
