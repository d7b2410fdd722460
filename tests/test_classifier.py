import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from inasmuch import classify, studies
from inasmuch._cli import main
from inasmuch.classifier import Recipe, Weights, fitting
from inasmuch.errors import InputError

CLEAR = {
    "ARGUMENTATION": "Tighten the bolts before you drive. Otherwise, the wheel may come off.",
    "CONSEQUENCE": "Luckily Omar had a torch. Otherwise, we would never have found the path.",
    "ENUMERATION": "You can get there by tram. Otherwise, you could hire a bike.",
    "EXCEPTION": "The strap is a little stiff. Otherwise, it's a lovely watch.",
}


def test_the_shipped_weights(write, capsys):
    given = pd.DataFrame({"passage": [*CLEAR.values(), *map(str.lower, CLEAR.values())], "label": "my own"})
    assert main(["classify", str(write(given.to_csv(index=False)))]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    probabilities = table[[f"p_{name}" for name in CLEAR]]
    assert table.iloc[:, :2].to_numpy().tolist() == given.to_numpy().tolist()
    assert list(table["predicted"]) == [*CLEAR] * 2
    assert list(probabilities.sum(axis=1)) == approx([1] * 8, abs=1e-5)
    np.testing.assert_allclose(probabilities[:4], probabilities[4:], atol=1e-5)
    assert "would (right)" in table["evidence_cues"][1]
    assert table["evidence_words"].notna().all()
    with pytest.raises(InputError, match="Passage 1: longer than the encoder's"):
        classify(pd.DataFrame({"lhs": ["a b " * 300 + "c."], "rhs": ["no."]}))


def problem(functions="ABC"):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(90), "label": list(functions) * (90 // len(functions)), "fold": np.repeat(list("xyz"), 30)}
    )
    signal = pd.get_dummies(table["label"]) * 2 + random.normal(size=(90, len(functions)))
    return signal.add_prefix("cue|left|").assign(**{"marker|own|constant": 1.0}), table.assign(source=table["fold"])


def test_a_folds_own_labels_take_no_part_in_its_predictions():
    features, table = problem()
    before = fitting.held_out(features, table)
    after = fitting.held_out(
        features, table.assign(label=table["label"].mask(table["fold"] == "x", table["label"].shift(-1)))
    )
    np.testing.assert_allclose(before.filter(like="p_")[:30], after.filter(like="p_")[:30])
    assert not np.allclose(before.filter(like="p_")[30:], after.filter(like="p_")[30:], atol=0.01)
    assert before["hit"].mean() > 0.7


@pytest.mark.parametrize("functions", ["AB", "ABC"])
def test_weights_survive_their_file(write, functions):
    features, table = problem(functions)
    weights = fitting.fit(features, table, Recipe.of(studies.load("otherwise"), "m", "e", [1]))
    loaded = Weights.load(write(weights.to_json(), "w.json"))
    assert loaded.recipe == weights.recipe
    np.testing.assert_allclose(loaded.probabilities(features), weights.probabilities(features), atol=1e-3)
    assert (loaded.probabilities(features).idxmax(axis=1) == table["label"]).mean() > 0.7
    with pytest.raises(InputError, match="not usable as weights"):
        Weights.load(write(weights.to_json()[:-20], "w.json"))


def test_format_1_still_opens():
    weights = Weights.load(Path(__file__).parent / "stored" / "classifier-v1.json")
    assert weights.probabilities(pd.DataFrame({"cue|left|if": [1.0]})).iloc[0].tolist() == approx(
        [1 / (1 + np.e**-1), 1 / (1 + np.e)]
    )


def test_a_passage_cannot_be_in_both_training_and_test():
    study = studies.load("instead")
    with pytest.raises(InputError, match="given twice"):
        fitting.gather(study, str(study.items), "bundled")
