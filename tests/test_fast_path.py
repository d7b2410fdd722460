"""Every faster path against the reference: one unpadded forward pass per text."""

import numpy as np
import pytest
import torch
from conftest import GROUPED, SIZES, tiny
from hypothesis import given
from hypothesis import strategies as st

from inasmuch import Scorer
from inasmuch._scoring import passes, rows, tree
from inasmuch._scoring.backend import Ask
from inasmuch._scoring.engine import Engine
from inasmuch._scoring.tree import Request
from inasmuch.errors import InasmuchWarning, ModelError

STORY = " ".join(f"On day {n} the ferry left the harbour with {n * 7} crates of fish." for n in range(21))
requests = st.lists(
    st.lists(st.sampled_from([3, 4, 2400]), min_size=2, max_size=30).flatmap(
        lambda ids: st.builds(Request, st.just(tuple(ids)), st.integers(1, len(ids) - 1))
    ),
    min_size=1,
    max_size=12,
    unique=True,
)


def reference(model, ids, first):
    with torch.inference_mode():
        log_p = model(torch.tensor([ids])).logits[0, first - 1 : -1].float().log_softmax(1)
    return -log_p[range(len(log_p)), ids[first:]].numpy()


def assert_exact(engine, batch):
    scores = dict(pair for finished in engine.score(batch, Ask()) for pair in finished)
    assert set(scores) == set(batch)
    for request in batch:
        np.testing.assert_allclose(scores[request]["surprisal"], reference(engine.model, *request), atol=1e-3)


def branching():
    ids = np.random.default_rng(0).integers(3, 2500, 120).tolist()
    return [
        Request((*ids[:cut], *ids[60 + cut :]), first) for cut, first in ((0, 1), (5, 3), (40, 45), (41, 1), (58, 59))
    ] + [Request(tuple(ids[:7]), 2)]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("gains", [False, True])
def test_either_library_of_products_is_exact(gains, monkeypatch):
    monkeypatch.setattr(passes, "_gains", lambda: gains)
    engine = Scorer("openai-community/gpt2", cache=False, progress=False)._backend.engine
    assert_exact(engine, branching())
    x, weight, bias = (
        torch.rand(shape, generator=torch.Generator().manual_seed(0)) for shape in [(2, 5, 8), (3, 8), 3]
    )
    linear = torch.nn.functional.linear
    calls = [
        lambda: linear(x[:, ::2], weight, bias),
        lambda: linear(x[0, 0], weight),
        lambda: linear(x[:0], weight, bias),
        lambda: linear(x, weight, bias=bias),
        lambda: linear(x.double(), weight.double()),
        lambda: torch.addmm(bias, x[0], weight.T),
        lambda: torch.addmm(x[0, :, :3], x[0], weight.T),
        lambda: torch.addmm(bias, x[0], weight.T, alpha=2),
        lambda: linear(x, weight, x[0, :3, 0]),
        lambda: linear(x[0, :, ::2], weight[:, ::2]),
    ]
    with passes.fastest():
        found = [call() for call in calls]
    torch.testing.assert_close(found, [call() for call in calls])


@pytest.mark.parametrize("name", ["openai-community/gpt2", "EleutherAI/gpt-neo-125m", "HuggingFaceTB/SmolLM2-135M"])
def test_real_models_past_256_tokens(name):
    scorer = Scorer(name, cache=False, progress=False)
    engine, contexts = scorer._backend.engine, [f"{STORY} So", f"{STORY} But then", "So"]
    engine.row_size = 200
    table = scorer.tokens(contexts, "it sank at last.")
    assert (engine.fallback, engine.tree_length, engine.model.dtype) == (None, float("inf"), torch.float32)
    assert len(scorer.tokenizer(STORY)["input_ids"]) > 290
    for item, context in enumerate(contexts):
        own, whole = (scorer.tokenizer(text)["input_ids"] for text in (context, f"{context} it sank at last."))
        expected = reference(engine.model, [scorer.tokenizer.bos_token_id, *whole], len(own) + 1)
        np.testing.assert_allclose(table.loc[table["item"] == item, "surprisal"], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("mistral", GROUPED | {"sliding_window": 12}),
        ("qwen2", GROUPED | {"use_sliding_window": True, "sliding_window": 12, "max_window_layers": 1}),
        ("gemma3_text", GROUPED | {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}),
        ("gpt_neox", SIZES | {"intermediate_size": 48}),
        ("gptj", SIZES | {"rotary_dim": 4}),
        ("llama4_text", GROUPED | {"intermediate_size_mlp": 48, "num_local_experts": 2, "pad_token_id": 0}),
        ("phi", SIZES | {"intermediate_size": 48}),
    ],
)
def test_architectures_that_take_the_tree(kind, settings):
    engine = Engine(tiny(kind, **settings), kind)
    engine.row_size = 25
    assert (engine.fallback, engine.tree_length) == (None, 8192 if kind == "llama4_text" else float("inf"))
    assert_exact(engine, branching())


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bloom", SIZES),
        ("gemma2", GROUPED),
        ("cohere", GROUPED),
        ("mamba", {"vocab_size": 2500, "hidden_size": 16, "num_hidden_layers": 2}),
    ],
)
def test_architectures_that_fall_back(kind, settings):
    with pytest.warns(InasmuchWarning, match="plain batches"):
        engine = Engine(tiny(kind, **settings), kind)
    assert_exact(engine, branching())


def test_length_dependent_rotary_frequencies_leave_the_tree():
    rope = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 100.0}
    engine = Engine(tiny("llama", **GROUPED, max_position_embeddings=30, rope_parameters=rope), "llama")
    assert engine.tree_length == 30
    assert_exact(engine, branching())


def test_the_self_check_catches_a_wrong_tree(monkeypatch):
    monkeypatch.setattr(tree.Tree, "mask", lambda self, queries, keys, window: keys <= queries[:, None])
    with pytest.warns(InasmuchWarning, match="disagrees with the reference"):
        engine = Engine(tiny("llama", **GROUPED), "llama")
    assert_exact(engine, branching())


def test_a_model_that_sees_ahead_is_refused():
    with pytest.raises(ModelError, match="not a causal language model"):
        Engine(tiny("bert", **SIZES, intermediate_size=48), "bert")


@pytest.fixture(scope="module")
def windowed():
    return Engine(tiny("mistral", **GROUPED, sliding_window=6), "mistral")


@given(requests, st.integers(1, 80))
def test_any_batch_in_rows_of_any_size(windowed, batch, row_size):
    windowed.row_size = row_size
    assert_exact(windowed, batch)


@given(requests, st.integers(1, 20))
def test_each_prefix_is_one_node_and_shards_lose_nothing(batch, size):
    batch = sorted(batch)
    assert len(tree.build(batch).token) == len({ids[:n] for ids, _ in batch for n in range(1, len(ids))})
    parts = tree.shards(batch, size)
    assert all(parts)
    assert [request for part in parts for request in part] == batch


def test_rows_shrink_after_running_out_of_memory(monkeypatch):
    engine, hidden = Engine(tiny("llama", **GROUPED), "llama"), rows.Row.hidden

    def cramped(row, *arguments, most=20):
        result = hidden(row, *arguments)
        if row.stop - row.start > most:
            raise torch.OutOfMemoryError("out of memory")
        return result

    monkeypatch.setattr(rows.Row, "hidden", cramped)
    with pytest.warns(InasmuchWarning, match="Out of memory"):
        assert_exact(engine, branching())
    monkeypatch.setattr(rows.Row, "hidden", lambda *arguments: cramped(*arguments, most=0))
    with pytest.warns(InasmuchWarning), pytest.raises(ModelError, match="bfloat16"):
        assert_exact(engine, branching())


@pytest.fixture(scope="module")
def folder(tmp_path_factory, scorer):
    path = tmp_path_factory.mktemp("model")
    tiny(
        "gpt2", vocab_size=50257, n_embd=16, n_layer=2, n_head=2, n_positions=16, initializer_range=0.3
    ).save_pretrained(path)
    scorer.tokenizer.save_pretrained(path)
    return path


def test_windows_each_start_with_bos(folder):
    scorer = Scorer(folder, cache=False)
    ids, table = (
        scorer.tokenizer(STORY[:150])["input_ids"],
        scorer.tokens("", [STORY[:150], "Short"], windows=True, measures="context_tokens"),
    )
    own = table[table["item"] == 0]
    starts = [0 if n < 15 else -(-(n - 14) // 7) * 7 for n in range(len(ids))]
    expected = [
        reference(scorer._backend.engine.model, [50256, *ids[low : n + 1]], n - low + 1)[0]
        for n, low in enumerate(starts)
    ]
    np.testing.assert_allclose(own["surprisal"], expected, atol=1e-3)
    assert list(own["context_tokens"]) == [n - low for n, low in enumerate(starts)]
    assert list(table.groupby("item")["windows"].first()) == [len(set(starts)), 1]
    later = scorer.tokens(STORY[:99], STORY[99:150], separator="", windows=True)["surprisal"]
    np.testing.assert_allclose(later, expected[-len(later) :], atol=1e-3)


def test_lower_precision_and_a_device_map(folder):
    exact = Scorer(folder, cache=False).tokens("Nora locked", "the door")["surprisal"]
    half = Scorer(folder, cache=False, dtype="bfloat16", device_map={"": "cpu"})
    np.testing.assert_allclose(half.tokens("Nora locked", "the door")["surprisal"], exact, atol=0.3)
    assert (half._backend.engine.model.dtype, half.provenance["dtype"]) == (torch.bfloat16, "bfloat16")


def test_a_checkpoint_without_its_head_is_refused(tmp_path, scorer):
    tiny("llama", **GROUPED | {"vocab_size": 50257}).base_model.save_pretrained(tmp_path)
    scorer.tokenizer.save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="lacks weights"):
        Scorer(tmp_path, cache=False).tokens("", "!")


def test_settings_under_text_config_take_the_tree():
    text = GROUPED | {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1}
    engine = Engine(tiny("gemma3", text_config=text, vision_config=vision | {"image_size": 32}), "gemma3")
    engine.row_size = 25
    assert (engine.fallback, engine.tree_length) == (None, float("inf"))
    assert_exact(engine, branching())


def test_off_the_cpu_grouped_keys_are_repeated(monkeypatch, windowed):
    attend, grouped = torch.nn.functional.scaled_dot_product_attention, set()

    def watched(*arguments, **options):
        grouped.add(options["enable_gqa"])
        return attend(*arguments, **options)

    monkeypatch.setattr(rows, "GROUPED_KERNEL", ())
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    assert_exact(windowed, branching())
    assert grouped == {False}


@given(requests, st.sampled_from([0.5, 1.0, 2.5]), st.booleans())
def test_every_measure_equals_a_plain_pass(windowed, batch, temperature, on_tree):
    marked = np.arange(7, 2500, 3)
    ask = Ask(("surprisal", "entropy", "rank", "boundary", "top_ids", "top_surprisal"), temperature, marked, k=3)
    for finished in windowed.score(batch, ask) if on_tree else windowed._in_batches(batch, ask):
        for (ids, first), values in finished:
            with torch.inference_mode():
                logits = windowed.model(torch.tensor([ids])).logits[0, first - 1 : -1].double()
            log_p = (logits / temperature).log_softmax(1)
            own = log_p.gather(1, torch.tensor(ids[first:])[:, None])
            top = log_p.index_fill(1, torch.tensor(marked), -torch.inf).topk(3)
            np.testing.assert_allclose(values["surprisal"], -own[:, 0], atol=1e-3)
            np.testing.assert_allclose(values["entropy"], -(log_p.exp() * log_p).sum(1), atol=1e-3)
            np.testing.assert_allclose(values["boundary"], -log_p[:, marked].logsumexp(1), atol=1e-3)
            np.testing.assert_allclose(values["top_surprisal"], -top.values, atol=1e-3)
            np.testing.assert_array_equal(values["top_ids"], top.indices)
            least, most = (1 + (log_p > own + margin).sum(1).numpy() for margin in (1e-4, -1e-4))
            assert ((least <= values["rank"]) & (values["rank"] < most)).all()
