"""`max_context` against its definition: a plain pass over the start token and the k tokens before each token."""

import io
import math

import nbformat
import numpy as np
import pandas as pd
import pytest
import torch
from conftest import GROUPED, SIZES, SMALL, tiny
from pytest import approx

from inasmuch import Scorer, word_rows
from inasmuch._cli import main
from inasmuch._run.parameters import with_flags
from inasmuch._scoring import head, loading
from inasmuch.errors import InputError, ModelError

pytestmark = pytest.mark.filterwarnings("ignore:.*plain batches")
START = 50256
CONTEXT = "Nora locked the door, since the wind was rising."
TEXT = "Then she went back to the harbour and counted the boats."
VOCABULARY = {"vocab_size": 50257}


def distribution(model, ids, position, k, start=(START,)):
    """The log-probabilities of the token at `position`."""
    seen = [*start, *ids[max(0, position - k) : position]]
    with torch.inference_mode():
        return model(torch.tensor([seen])).logits[0, -1].double().log_softmax(0)


def reference(model, ids, first, k, start=(START,)):
    return [-float(distribution(model, ids, n, k, start)[ids[n]]) for n in range(first, len(ids))]


@pytest.mark.parametrize("k", [1, 5, 14])
def test_a_real_model(scorer, k):
    ids, first = scorer.tokenizer(f"{CONTEXT} {TEXT}")["input_ids"], len(scorer.tokenizer(CONTEXT)["input_ids"])
    table = scorer.tokens(CONTEXT, TEXT, max_context=k, measures="context_tokens")
    np.testing.assert_allclose(table["surprisal"], reference(scorer._backend.engine.model, ids, first, k), atol=1e-3)
    assert list(table["context_tokens"]) == [min(n, k) for n in range(first, len(ids))]
    later = scorer.tokens("", ["So it sank.", f"{CONTEXT} {TEXT}"], max_context=k).tail(len(table))
    np.testing.assert_allclose(later["surprisal"], table["surprisal"], atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", GROUPED),
        ("mistral", GROUPED | {"sliding_window": 4}),
        ("gpt_neox", SIZES | {"intermediate_size": 48}),
        ("bloom", SIZES),
        ("gemma2", GROUPED),
        ("mamba", {"hidden_size": 16, "num_hidden_layers": 2}),
    ],
)
def test_other_architectures(scorer, kind, settings):
    model = tiny(kind, **settings | VOCABULARY)
    table = Scorer(model, tokenizer=scorer.tokenizer).tokens("", TEXT, max_context=6)
    np.testing.assert_allclose(
        table["surprisal"], reference(model, scorer.tokenizer(TEXT)["input_ids"], 0, 6), atol=1e-3
    )


@pytest.mark.parametrize(("kind", "settings", "rows"), [("llama", GROUPED, 1), ("bloom", SIZES, 2)])
def test_the_output_layer_skips_the_context(scorer, monkeypatch, kind, settings, rows):
    model = tiny(kind, **settings | VOCABULARY)
    own, counted, apply = Scorer(model, tokenizer=scorer.tokenizer), [], head.apply
    own.tokens("", "So")  # the checks of a new model come first

    def watched(layer, hidden, *arguments):
        counted.append(len(hidden))
        return apply(layer, hidden, *arguments)

    monkeypatch.setattr(head, "apply", watched)
    model.lm_head.register_forward_hook(lambda _, __, logits: counted.append(logits[..., 0].numel()))
    table = own.tokens(CONTEXT, TEXT, max_context=8)
    assert sum(counted) == rows * len(table)


def test_without_a_start_token_and_with_the_end_and_every_measure(scorer):
    model, ids = scorer._backend.engine.model, [*scorer.tokenizer(CONTEXT)["input_ids"], START]
    options = {"max_context": 3, "end": True, "measures": "entropy,rank,context_tokens"}
    table = Scorer(model, bos=False).tokens("", CONTEXT, **options)
    assert table.loc[0, ["surprisal", "entropy", "rank"]].isna().all()
    assert list(table["context_tokens"]) == [min(n, 3) for n in range(len(ids))]
    for n in range(1, len(ids)):
        log_p = distribution(model, ids, n, 3, start=())
        expected = [-log_p[ids[n]], -(log_p.exp() * log_p).sum()]
        assert table.loc[n, ["surprisal", "entropy"]].tolist() == approx(list(map(float, expected)), abs=1e-3)
        assert 1 + (log_p > log_p[ids[n]] + 1e-3).sum() <= table["rank"][n] <= (log_p > log_p[ids[n]] - 1e-3).sum()


def test_the_end_of_a_corrected_word_is_predicted_from_as_few_tokens(scorer):
    model, ids = scorer._backend.engine.model, scorer.tokenizer("Nora locked the wardrobes")["input_ids"]
    first, ends = len(scorer.tokenizer("Nora locked the")["input_ids"]), scorer._profile.boundary_ids
    before, after = (float(distribution(model, ids, n, 2)[ends].logsumexp(0)) for n in (first, len(ids)))
    expected = sum(reference(model, ids, first, 2)) - after + before
    words = scorer.words("Nora locked the", ["wardrobes", "wardrobes again"], corrected=True, max_context=2)
    assert list(words["surprisal"][:2]) == approx([expected] * 2, abs=1e-3)


def test_a_text_may_be_longer_than_the_window_but_its_context_may_not(scorer):
    model = tiny("gpt2", **VOCABULARY, n_embd=16, n_layer=2, n_head=2, n_positions=10, initializer_range=0.3)
    own, ids = Scorer(model, tokenizer=scorer.tokenizer), scorer.tokenizer(TEXT)["input_ids"]
    for windows in (False, True):
        table = own.tokens("", TEXT, max_context=8, windows=windows)
        np.testing.assert_allclose(table["surprisal"], reference(model, ids, 0, 8), atol=1e-3)
    assert set(table["windows"]) == {1}
    with pytest.raises(InputError, match="room for only 8 earlier tokens"):
        own.tokens("", TEXT, max_context=9, windows=True)


def test_each_limit_has_its_own_cached_scores(tmp_path, monkeypatch):
    def totals(*limits):
        return [Scorer(SMALL, cache=tmp_path).tokens("", TEXT, max_context=k)["surprisal"].sum() for k in limits]

    computed = totals(None, 1, 2)
    assert len(set(computed)) == 3
    monkeypatch.setattr(loading, "load", lambda *_: pytest.fail("weights were loaded"))
    assert totals(None, 1, 2, 100) == [*computed, computed[0]]


def test_what_has_no_meaning_is_refused(scorer):
    for bad in (0, -1, 2.5, "3", True, math.inf):
        with pytest.raises(InputError, match=r"max_context is .*whole number"):
            scorer.tokens("", TEXT, max_context=bad)
    with pytest.raises(ModelError, match="`max_context` needs a causal model"):
        Scorer("distilbert/distilbert-base-uncased").tokens("", TEXT, max_context=3)
    with pytest.raises(InputError, match="not among the stored scores"):
        Scorer("openai-community/gpt2", stored=True).tokens("", TEXT, max_context=3)


def test_a_word_per_row_and_the_command(scorer, tmp_path, capsys):
    rows = pd.DataFrame({"item": 1, "word": TEXT.split()})
    expected = scorer.words("", TEXT, segmentation=[TEXT], max_context=2)["surprisal"]
    scored = word_rows.score(rows, scorer, by="item", max_context=2, add="context_tokens")
    np.testing.assert_allclose(scored["surprisal"], expected, atol=1e-3)
    assert scored["context_tokens"].max() == 2
    rows.to_csv(tmp_path / "words.csv", index=False)
    pd.DataFrame({"text": [TEXT]}).to_csv(tmp_path / "texts.csv", index=False)
    for file, flags in (("words.csv", ["--word", "word", "--by", "item"]), ("texts.csv", [])):
        command = ["score", str(tmp_path / file), "--model", SMALL, "--max-context", "2", "--provenance", *flags]
        assert main(command) == 0
        printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
        assert printed["surprisal"].sum() == approx(expected.sum(), abs=1e-2)
        assert set(printed["max_context"]) == {2}


def test_the_flag_of_a_run_sets_a_parameter_or_is_refused(tmp_path, capsys):
    def notebook(name, parameters):
        cell = nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / name)
        return tmp_path / name

    limited = notebook("limited.ipynb", 'max_context = "all"\nout = ""')
    assert with_flags(limited, {}, {"max_context": "3"}) == ({"max_context": "3"}, {})
    for name in ("factorial_study", str(notebook("plain.ipynb", 'out = ""'))):
        assert main(["run", name, "--max-context", "3", "--out", str(tmp_path / "out")]) == 1
        assert "has no use for --max-context" in capsys.readouterr().err
