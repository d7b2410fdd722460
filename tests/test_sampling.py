"""Samples come from the model's own distribution, and depend on the seed and their context alone."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import GROUPED, SIZES, SMALL, tiny
from pytest import approx
from scipy import stats

from inasmuch import Scorer
from inasmuch._scoring import drawing
from inasmuch._scoring.sampling import Recipe, Sample, Writer
from inasmuch.errors import InasmuchWarning, InputError, ModelError

pytestmark = pytest.mark.filterwarnings("ignore:.*exact but slower")
CONTEXT = "The man admired the woman because"
VOCABULARY = {"vocab_size": 50257}
END = "<|endoftext|>"


def recipe(**changes):
    plain = {"seed": 0, "max_tokens": 40, "one_sentence": True, "temperature": 1, "top_k": None, "top_p": None}
    return Recipe.of(**plain | changes)


def drawn(scorer, context, count, **changes):
    """The samples with their token ids, which the table leaves out."""
    ids, how = (50256, *scorer.tokenizer(context)["input_ids"]), recipe(**changes)
    batches = scorer._backend.sampler.draw(ids, list(range(count)), how, Writer(scorer._profile, ids, how))
    return ids, [sample for batch in batches for _, sample in batch]


def plain_surprisal(model, context, ids, temperature=1.0):
    """A whole pass for each token."""
    total = 0.0
    for n, token in enumerate(ids):
        with torch.inference_mode():
            logits = model(torch.tensor([[*context, *ids[:n]]])).logits[0, -1]
        total -= float((logits.double() / temperature).log_softmax(0)[token])
    return total


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_first_tokens_are_distributed_as_predict_says(scorer, temperature):
    count = 3000
    options = {"max_tokens": 1, "one_sentence": False, "temperature": temperature}
    first = scorer.sample(CONTEXT, count, **options)["text"].value_counts()
    p = scorer.predict(CONTEXT, k=50, temperature=temperature).set_index("token")["probability"]
    common = p[p * count >= 5]
    observed = first.reindex(common.index, fill_value=0)
    test = stats.chisquare([*observed, count - observed.sum()], [*(common * count), count * (1 - common.sum())])
    assert len(common) >= 8 and test.pvalue > 0.01
    beyond_the_top_50 = first.drop(p.index, errors="ignore").sum()  # which `generate` never draws
    assert stats.binomtest(int(beyond_the_top_50), count, 1 - p.sum()).pvalue > 0.01


def test_second_tokens_are_too():
    """Two steps of one generator, over several blocks of the vocabulary, give independent draws."""
    p, tokens = np.array([0.5, 0.3, 0.15, 0.05]), [3, 200, 300, 599]
    log_p = torch.full((4000, 600), -math.inf)
    log_p[:, tokens] = torch.tensor(p).log().float()
    generators = [np.random.default_rng([0, 1, number]) for number in range(len(log_p))]
    pairs = pd.crosstab(*(np.array(drawing.choose(log_p, generators)) for _ in range(2)))
    assert list(pairs.index) == list(pairs.columns) == tokens
    assert stats.chisquare(pairs.to_numpy().ravel(), len(log_p) * np.outer(p, p).ravel()).pvalue > 0.01


def test_truncation_is_only_on_request_and_leaves_the_surprisal_alone(scorer):
    p = scorer.predict(CONTEXT, k=5).set_index("token")["probability"]
    for options, kept in (({"top_k": 3}, 3), ({"top_p": p.iloc[0] + 0.001}, 2)):
        table = scorer.sample(CONTEXT, 64, max_tokens=1, **options)
        assert set(table["text"]) == set(p.index[:kept])
        assert list(table["surprisal"]) == approx(list(-np.log(p[table["text"]])), abs=1e-3)


def test_the_table(scorer):
    table = scorer.sample(pd.Series([CONTEXT, "It rained."], ["a", "b"]), 6, max_tokens=12, unit="bits")
    assert list(table.columns) == ["item", "sample", "text", "surprisal", "tokens", "ended", "stop"]
    assert (list(table["item"]), list(table["sample"])) == (["a"] * 6 + ["b"] * 6, [*range(6)] * 2)
    assert set(table.loc[~table["ended"], "tokens"]) == {12}
    assert table.loc[table["stop"] == "sentence", "text"].str.contains(r"[.!?]\W*$").mean() == 1
    context, samples = drawn(scorer, CONTEXT, 6, max_tokens=12)
    assert list(table["text"][:6]) == [scorer.tokenizer.decode(sample.ids) for sample in samples]
    expected = plain_surprisal(scorer._backend.engine.model, context, samples[0].ids)
    assert table["surprisal"][0] == approx(expected / math.log(2), abs=2e-3)
    assert list(scorer.sample([], 2).columns) == list(table.columns)


def test_samples_depend_on_the_seed_and_their_context_alone(scorer):
    state = torch.get_rng_state()
    alone = scorer.sample(CONTEXT, 4, max_tokens=6)
    among = scorer.sample(["So", CONTEXT + " ", ""], 7, max_tokens=6).query("item == 1 and sample < 4")
    pd.testing.assert_frame_equal(among.assign(item=0).reset_index(drop=True), alone, atol=1e-3)
    assert set(scorer.sample(CONTEXT, 4, seed=1, max_tokens=6)["text"]).isdisjoint(alone["text"])
    assert alone["text"].is_unique and torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("kind", "settings", "keeps"),
    [
        ("llama", GROUPED, True),
        ("mistral", GROUPED | {"sliding_window": 4}, True),
        ("gpt_neox", SIZES | {"intermediate_size": 48}, True),
        ("bloom", SIZES, True),
        ("gemma2", GROUPED | {"sliding_window": 4}, True),
        ("mamba", {"hidden_size": 16, "num_hidden_layers": 2}, False),
        (
            "llama",
            GROUPED
            | {
                "max_position_embeddings": 64,
                "rope_parameters": {
                    "rope_type": "longrope",
                    "rope_theta": 100.0,
                    "original_max_position_embeddings": 10,
                    "short_factor": [1.0] * 4,
                    "long_factor": [4.0] * 4,
                },
            },
            True,
        ),
    ],
)
def test_the_surprisal_is_that_of_the_tokens_drawn(scorer, kind, settings, keeps):
    model = tiny(kind, **settings | VOCABULARY)
    own = Scorer(model, tokenizer=scorer.tokenizer)
    context, samples = drawn(own, CONTEXT, 3, max_tokens=7, temperature=0.8)
    assert own._backend.sampler.can_keep == keeps
    expected = [plain_surprisal(model, context, sample.ids, 0.8) for sample in samples]
    assert [sample.surprisal for sample in samples] == approx(expected, abs=1e-3)


def test_the_context_is_read_once_and_batches_stay_small(scorer, monkeypatch):
    model = tiny("llama", **GROUPED | VOCABULARY)
    own, shapes = Scorer(model, tokenizer=scorer.tokenizer), []
    expected = own.sample(CONTEXT, 20, max_tokens=3)
    monkeypatch.setattr(drawing, "MOST_SAMPLES", 5)
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: shapes.append(tuple(ids[0].shape)))
    pd.testing.assert_frame_equal(own.sample(CONTEXT, 20, max_tokens=3), expected, atol=1e-3)
    assert shapes == [(1, 7)] + [(5, 1)] * 8

    def cramped(_, ids):
        if len(ids[0]) > 2:
            raise torch.OutOfMemoryError("out of memory")

    model.get_input_embeddings().register_forward_pre_hook(cramped)
    with pytest.warns(InasmuchWarning, match="Out of memory"):
        pd.testing.assert_frame_equal(own.sample(CONTEXT, 20, max_tokens=3), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("context", "tokens", "options", "text", "stop"),
    [
        ("So", " it sank. Then we", {}, " it sank.", "sentence"),
        ("So", " it sank. then we", {}, " it sank.", "sentence"),
        ("So", f" it sank.{END}", {}, " it sank.", "sentence"),
        ("So", f" it sank{END}", {}, " it sank", "text"),
        ("So", f" it sank. We left.{END}", {"one_sentence": False}, " it sank. We left.", "text"),
        ("It sank.", "\n\nWe left!\nSo", {}, "\n\nWe left!", "sentence"),
        ("It cost", " 3.5 in U.S. dollars, etc. and more. So", {}, " 3.5 in U.S. dollars, etc. and more.", "sentence"),
        ("We met Mr", ". Jones. He", {}, ". Jones.", "sentence"),
        ("Then:", ' "Why?" he asked. So', {}, ' "Why?" he asked.', "sentence"),
        ("He said", ' "Go." Then', {}, ' "Go."', "sentence"),
        ("她买了", "蘑菇。他", {}, "蘑菇。", "sentence"),
        ("So", " it sank. Then", {"max_tokens": 3}, " it sank.", "sentence"),
        ("So", " it sank. Then", {"max_tokens": 2}, " it sank", "length"),
        ("It cost", " 3.5", {"max_tokens": 2}, " 3.", "length"),
    ],
)
def test_where_a_sample_stops(scorer, context, tokens, options, text, stop):
    writer, sample = Writer(scorer._profile, scorer.tokenizer(context)["input_ids"], recipe(**options)), Sample()
    coming = iter(scorer.tokenizer(tokens)["input_ids"])
    while sample.stop is None:
        writer.add(sample, next(coming), surprisal=1.0)
    assert (writer.text(sample), sample.stop) == (text, stop)
    assert sample.surprisal == len(scorer.tokenizer(text)["input_ids"]) + (stop == "text")


def test_cached_samples_need_no_torch_and_each_setting_has_its_own(tmp_path, scorer):
    cached, short = Scorer(SMALL, cache=tmp_path), {"max_tokens": 4}
    expected = cached.sample(CONTEXT, 2, **short)
    for options in ({"seed": 1}, {"max_tokens": 2}, {"temperature": 2}, {"top_k": 1}, {"top_p": 0.1}, {"n": 3}):
        options = {"n": 2} | short | options
        pd.testing.assert_frame_equal(cached.sample(CONTEXT, **options), scorer.sample(CONTEXT, **options), atol=1e-3)
    code = (
        f"import sys, inasmuch; scorer = inasmuch.Scorer({SMALL!r}, cache={str(tmp_path)!r})\n"
        f"print(scorer.sample({CONTEXT!r}, 2, max_tokens=4).to_json(), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{expected.to_json()} False\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": None}, "seed is None"),
        ({"max_tokens": 2.5}, "max_tokens is 2.5"),
        ({"top_k": 0}, "top_k is 0"),
        ({"top_p": 1.5}, "top_p is 1.5"),
        ({"temperature": 0}, "temperature is 0"),
        ({"one_sentence": "false"}, "one_sentence is 'false'"),
        ({"max_tokens": 1018}, "item 0: its 6 tokens and the 1,018 to come are longer than the model's window"),
    ],
)
def test_bad_settings_are_named(scorer, options, message):
    with pytest.raises(InputError, match=message):
        scorer.sample(CONTEXT, **{"n": 1} | options)


def test_a_scorer_that_cannot_sample_says_why():
    for model, options, message in (
        ("distilbert/distilbert-base-uncased", {}, "is a masked model"),
        ("openai-community/gpt2", {"stored": True}, "Set `stored` to false"),
        (SMALL, {"scheduler": "a cluster"}, "Leave `scheduler` out"),
    ):
        scorer = Scorer(model, **options)
        assert not scorer.can_sample
        with pytest.raises(ModelError, match=message):
            scorer.sample(CONTEXT, 1)
    assert Scorer(SMALL).can_sample
    with pytest.raises(InputError, match="nothing predicts the first token"):
        Scorer(SMALL, bos=False).sample("", 1)
