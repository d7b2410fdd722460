"""The scores that ship in data/scores/."""

import json
import sqlite3
from contextlib import closing

import cells
import pytest
from conftest import SMALL, needs_mirror

from inasmuch import MaskScorer, Scorer
from inasmuch._scoring import loading
from inasmuch.environment import shipped
from inasmuch.errors import InputError

GPT2 = "openai-community/gpt2"


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr(loading, "load", lambda *_: pytest.fail("weights were loaded"))


@pytest.mark.parametrize("path", sorted(shipped("data", "scores").rglob("*.sqlite")), ids=lambda path: path.parts[-3])
def test_a_file_holds_checksums_and_numbers_alone(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT name FROM sqlite_master").fetchall() == [("entries",)]
        assert database.execute("SELECT DISTINCT length(key), length(value) % 4 FROM entries").fetchall() == [(32, 0)]


def test_nothing_else_is_served_or_computed(no_weights):
    with pytest.raises(InputError, match=r"1 of these texts are not among the stored.*`stored` to false"):
        Scorer(GPT2, stored=True).tokens("Nora locked the", "door.")
    with pytest.raises(InputError, match="not among the stored"):
        MaskScorer(stored=True).tokens("Nora locked the", "door", "and left.")
    with pytest.raises(InputError, match=f"stored only for .*{GPT2}"):
        Scorer(SMALL, stored=True)


@needs_mirror
def test_they_are_the_models_own_and_are_not_used_unless_asked_for(tmp_path, monkeypatch):
    import stored

    assert stored.largest_gap(GPT2, 4) < stored.TOLERANCE
    handful = stored.texts(GPT2).head(2)
    stored.scores(GPT2, handful, stored=True, cache=tmp_path)
    monkeypatch.setattr(loading, "load", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        stored.scores(GPT2, handful, cache=tmp_path)


@needs_mirror
def test_the_sizes_are_compared_with_no_weights(tmp_path, no_weights):
    models = f"{GPT2} {GPT2}-medium"
    read = cells.run(tmp_path, "otherwise_models", corpus="natural", models=models, by_size=True, stored=True)
    (step,), accuracy = read("size_steps").itertuples(), read("headline")["value"]
    assert (step.a, step.b, step.n) == (f"{GPT2}-medium", GPT2, 328)
    assert step.difference == pytest.approx(accuracy[1] - accuracy[0], abs=1e-5)
    expected = "held" if step.ci_high < 0.05 else "did not hold" if step.p < 0.05 else "inconclusive"
    assert json.loads(read("provenance.json"))["headline"]["verdict"] == expected
    assert "The scores were stored" in read("table5_models.tex") and "used the stored scores of" in read("methods.md")
