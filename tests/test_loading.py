"""A checkpoint is scored with its own tokens and all its weights, in as little memory as is exact."""

import gc
import json
import weakref

import numpy as np
import pandas as pd
import pytest
import tokenizers
import torch
import transformers
from conftest import GROUPED, SMALL, tiny
from pytest import approx

from inasmuch import Scorer
from inasmuch._run import gathering, plan
from inasmuch._scoring import checkpoint, loading, passes
from inasmuch.errors import ModelError
from inasmuch.surprisal import scorers


def saved(folder, model, **settings):
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMALL).save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | settings))
    return folder


def test_the_tokens_are_those_of_the_tokenizers_file(tmp_path, scorer):
    own = tokenizers.Tokenizer.from_file(file := str(saved(tmp_path, scorer._backend.engine.model) / "tokenizer.json"))
    own.normalizer = tokenizers.normalizers.Lowercase()
    own.save(file)
    total = Scorer(tmp_path, cache=False).tokens("", "Nora met Bob in London.")["surprisal"].sum()
    assert total == approx(51.33, abs=0.01)
    assert "ĊĊ" in Scorer("HuggingFaceTB/SmolLM2-135M-Instruct").tokenizer.tokenize("Steps:\n\n1.")


@pytest.mark.parametrize(("size", "mended"), [(131_072, True), (32_000, False)])
def test_mistrals_faulty_pattern_is_mended_only_in_its_large_vocabulary(tmp_path, size, mended):
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE({f"t{n}": n for n in range(size)}, []))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces).save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "mistral", "transformers_version": "4.50.0"}')
    loaded = checkpoint.Checkpoint.find(tmp_path).part("AutoTokenizer")
    assert ("Split" in str(loaded.backend_tokenizer.pre_tokenizer)) == mended


def test_layers_that_the_configuration_leaves_out_are_refused(tmp_path):
    folder = saved(tmp_path, tiny("gpt2", n_layer=2, n_embd=8, n_head=1), n_layer=1)
    with pytest.raises(ModelError, match=r"leaves out \(transformer\.h\.1\."):
        Scorer(folder, cache=False).tokens("", "Hi")


@pytest.mark.parametrize(("kind", "dtype"), list(zip(loading._PLAIN, ["bfloat16", "float16"] * 2, strict=True)))
def test_sixteen_bit_weights_give_the_scores_of_float32(tmp_path, monkeypatch, kind, dtype):
    saved(tmp_path, tiny(kind, **GROUPED | {"vocab_size": 50257}).to(getattr(torch, dtype)))
    texts = ["The old man the boats. " * 40, "The old man left."]
    expected = Scorer(tmp_path, cache=False).tokens("", texts, measures=["entropy", "rank"])
    monkeypatch.setattr(loading, "NARROW_FROM", 0)
    narrow = Scorer(tmp_path, cache=False)
    engine = narrow._backend.engine
    for length in (engine.tree_length, 0):  # on the tree, and in plain batches
        engine.tree_length = length
        pd.testing.assert_frame_equal(narrow.tokens("", texts, measures=["entropy", "rank"]), expected, atol=1e-5)
    assert {weight.dtype for weight in engine.model.parameters() if weight.dim() == 2} == {getattr(torch, dtype)}
    assert engine.fallback is None and not passes.agree(engine.model, np.zeros(3), np.full(3, 0.01))
    assert narrow.provenance["dtype"] == "float32"


@pytest.mark.parametrize("narrow_from", [0, loading.NARROW_FROM])
def test_a_model_is_freed_when_the_next_is_taken(tmp_path, monkeypatch, narrow_from):
    monkeypatch.setattr(loading, "NARROW_FROM", narrow_from)
    model = tiny("llama", **GROUPED | {"vocab_size": 50257}).to(torch.bfloat16)
    folders, weights = [saved(tmp_path / name, model) for name in "ab"], []
    gc.disable()
    try:
        for _, scorer in scorers(folders, cache=False):
            assert all(weight() is None for weight in weights)
            scorer.tokens("", "The old man left.")
            assert hasattr(scorer._backend.engine.model, "_widened") == (narrow_from == 0)
            weights += map(weakref.ref, scorer._backend.engine.model.parameters())
    finally:
        gc.enable()


def test_float32_weights_are_never_narrowed_whatever_the_configuration_says(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "NARROW_FROM", 0)
    model = Scorer(saved(tmp_path, tiny("llama", **GROUPED | {"vocab_size": 50257}), dtype="bfloat16"), cache=False)
    assert {weight.dtype for weight in model._backend.engine.model.parameters()} == {torch.float32}


@pytest.mark.parametrize(("fault", "said"), [(lambda x: x * 2, "gives other scores"), (lambda x: x @ x, "cannot run")])
def test_a_device_is_checked_against_the_cpu(monkeypatch, fault, said):
    model = tiny("llama", **GROUPED)
    monkeypatch.setattr(loading, "pick_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(model, "to", lambda _: model.lm_head.register_forward_hook(lambda *a: fault(a[2])) and model)
    with pytest.raises(ModelError, match=f"The device cuda {said}"):
        loading._moved(model, checkpoint.Checkpoint.find(SMALL))


def test_each_failure_to_load_is_named_for_what_it_is(tmp_path, capsys):
    for error, said in [
        (OSError("Repository Not Found. If you are trying to access a private or gated repo, log in."), "its spelling"),
        (RuntimeError("unable to mmap 9 bytes: Cannot allocate memory (12)"), "does not fit in memory"),
    ]:
        with pytest.raises(ModelError, match=said), checkpoint.explained("a/b"):
            raise error
    (tmp_path / "config.json").write_text('{"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}')
    with pytest.raises(ModelError, match="needs custom code"):
        Scorer(tmp_path, cache=False)
    assert capsys.readouterr().out == ""


def test_a_sweep_names_revisions_that_give_the_same_scores(tmp_path, write):
    runs = plan.read(write('notebook = "slot_study"\n[grid]\nrevision = ["a", "b", "c"]', "runs.toml"), {})
    for run, checksum in zip(runs, "121", strict=True):
        write(json.dumps({"sha256": {"sentences.csv": checksum, "a.tex": run.folder}}), f"{run.folder}/provenance.json")
    assert [remark[:40] for remark in gathering.identical_revisions(runs, {}, tmp_path)] == [
        "revision-a and revision-c gave the same "
    ]
