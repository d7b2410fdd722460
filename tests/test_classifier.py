import io
from dataclasses import replace
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import pytest
from conftest import SIZES, SMALL, needs_mirror
from pytest import approx

from inasmuch import classify, studies
from inasmuch._cli import main
from inasmuch.classifier import fitting
from inasmuch.classifier._encoder import Encoder
from inasmuch.classifier.features import Extractor, Recipe
from inasmuch.classifier.weights import Weights
from inasmuch.errors import InasmuchWarning, InputError

CLEAR = {
    "ARGUMENTATION": "Tighten the bolts before you drive. Otherwise, the wheel may come off.",
    "CONSEQUENCE": "Luckily Omar had a torch. Otherwise, we would never have found the path.",
    "ENUMERATION": "You can get there by tram. Otherwise, you could hire a bike.",
    "EXCEPTION": "The strap is a little stiff. Otherwise, it's a lovely watch.",
}


ODD = {  # connective, and what `problem` says
    "It was an otherwise fine day.": (False, ""),
    "Do as you are told unless stated otherwise.": (False, ""),
    "No such word here.": (False, "not in `passage`"),
    "Otherwise, you will freeze.": (True, "one side is empty"),
    "a b " * 300 + "c. Otherwise, no.": (True, "longer than the encoder's 512 tokens"),
    "a " * 11_000: (False, "characters long"),
}


def test_the_shipped_weights(write, capsys):
    medial = "Luckily Omar had a torch. We would otherwise have missed the path."
    given = pd.DataFrame({"passage": [*CLEAR.values(), *map(str.lower, CLEAR.values()), medial, *ODD], "label": "mine"})
    assert main(["classify", str(write(given.to_csv(index=False)))]) == 0
    out, err = capsys.readouterr()
    table = pd.read_csv(io.StringIO(out))
    probabilities = table[[f"p_{name}" for name in CLEAR]]
    assert table.iloc[:, :2].to_numpy().tolist() == given.to_numpy().tolist()
    assert list(table["predicted"][:9]) == [*CLEAR, *CLEAR, "CONSEQUENCE"]
    assert list(probabilities[:9].sum(axis=1)) == approx([1] * 9, abs=1e-5)
    np.testing.assert_allclose(probabilities[:4], probabilities[4:8], atol=1e-5)
    assert "would (right)" in table["evidence_cues"][1]
    assert table["evidence_words"][:9].notna().all() and table["problem"][:9].isna().all()
    assert table.loc[9:, "predicted":"evidence_words"].isna().all(axis=None)
    assert list(table["connective"]) == [True] * 9 + [joins for joins, _ in ODD.values()]
    for found, (_, wanted) in zip(table["problem"][9:].fillna(""), ODD.values(), strict=True):
        assert wanted in found and bool(wanted) == bool(found)
    assert "4 of 15 rows cannot be scored (row 13, 14, 15" in err


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Weights over a tiny random DeBERTa with the shipped encoder's kind of positions."""
    import transformers

    folder, shipped = tmp_path_factory.mktemp("encoder"), Weights.load().recipe
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")
    config = transformers.AutoConfig.from_pretrained(shipped.encoder, **SIZES | {"vocab_size": len(tokenizer)})
    config.update({"num_hidden_layers": 3, "intermediate_size": 48})
    transformers.set_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    study = studies.load("otherwise")
    extractor = Extractor(Recipe.of(study, "", str(folder), [1, 2]))
    table = fitting.gather(study, "bundled", limit=40)[0]
    return fitting.fit(extractor.features(table), table, extractor.recipe), table, model, tokenizer


def test_batches_through_the_cut_encoder_equal_plain_passes_through_the_whole(small):
    import torch

    weights, _, model, tokenizer = small
    sides = pd.DataFrame({"id": "", "lhs": ["go.", "we ran " * 9 + "off.", "so on " * 150 + "it."], "rhs": "stay."})
    for count in (2, 3):  # within DeBERTa's 256 relative positions, and past them
        for lhs, ours in zip(sides["lhs"], Extractor(weights.recipe).states(sides[:count]), strict=False):
            with torch.no_grad():
                hidden = model(**tokenizer(f"{lhs} otherwise, stay.", return_tensors="pt"), output_hidden_states=True)
            plain = torch.nn.functional.layer_norm(torch.cat(hidden.hidden_states[1:3]), [32]).mean(0)[1:-1]
            np.testing.assert_allclose(ours.states, plain, atol=1e-4)


def test_a_stopped_run_goes_on_from_where_it_was(small, monkeypatch, tmp_path):
    weights, encode, seen = small[0], Encoder.encode, []
    table = pd.DataFrame({"lhs": [f"Pay {number} pounds." for number in range(100)], "rhs": "go home."})
    whole = classify(table, weights)

    def stopping(self, texts):
        seen.append(len(texts))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return encode(self, texts)

    monkeypatch.setenv("INASMUCH_CACHE", str(tmp_path))
    monkeypatch.setattr(Encoder, "encode", stopping)
    with pytest.raises(KeyboardInterrupt):
        classify(table, weights)
    pd.testing.assert_frame_equal(classify(table, weights), whole)
    assert seen == [64, 36, 36]
    other = replace(weights, intercept=weights.intercept | {"EXCEPTION": 99.0})
    assert set(classify(table[:3], other)["predicted"]) == {"EXCEPTION"}


def test_given_sides_are_declined_only_where_they_are_cut_mid_clause(small):
    rows = [
        ("you gotta stay on top of the weeds you know", "they just take over"),
        ("The strap is stiff.", "lovely watch"),
        ("It was an", "fine day."),
        ("", "go home."),
        ("Pay up.", "Otherwise, go home."),
    ]
    with pytest.warns(InasmuchWarning, match="2 of 5 rows"):
        table = classify(pd.DataFrame(rows, columns=["lhs", "rhs"]).assign(id="same", problem="mine"), small[0])
    assert list(table["predicted"].notna()) == [True, True, False, False, False]
    assert list(table["connective"][:3]) == [True, True, False]
    assert [text[:17] for text in table["problem"]] == ["", "", "", "`lhs` has no word", "`rhs` starts with"]
    assert set(table["input_problem"]) == {"mine"}


def test_a_mined_tables_decisions_stand(small):
    rows = [("Pay up", "you would go.", "medial", ""), ("", "", "", "modifies a word"), ("", "go.", "initial", "why")]
    mined = pd.DataFrame(rows, columns=["lhs", "rhs", "position", "reason"]).assign(obstacle="")
    with pytest.warns(InasmuchWarning, match="1 of 3 rows"):
        table = classify(mined, small[0])
    assert table[["connective", "problem"]].to_numpy().tolist() == [[True, ""], [False, ""], [True, "why"]]
    assert list(table["predicted"].notna()) == [True, False, False]
    assert classify(mined[1:2], small[0])["predicted"].isna().all()


def test_weights_with_marker_scores_classify_as_they_were_fitted(small):
    table = small[1].groupby("label").head(3)
    extractor = Extractor(Recipe.of(studies.load("instead"), SMALL, small[0].recipe.encoder, [2]))
    short = table.assign(
        lhs=table["lhs"].str[:12] + ".", rhs=table["rhs"].str[:12], fold=table.groupby("label").cumcount()
    )
    features = extractor.features(short)
    weights = fitting.fit(features, short, extractor.recipe)
    found = classify(short[["lhs", "rhs"]], weights)
    np.testing.assert_allclose(found.filter(regex="^p_"), weights.probabilities(features), atol=1e-4)
    assert (found["evidence_markers"] != "").any()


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


def test_training_only_passages_leave_with_their_source():
    features, table = problem()
    table["fold"] = table["fold"].mask(table.index < 15)
    before = fitting.held_out(features, table)
    after = fitting.held_out(features, table.assign(label=table["label"].mask(table["fold"].isna(), "A")))
    np.testing.assert_allclose(before.filter(like="p_")[:15], after.filter(like="p_")[:15])
    assert not np.allclose(before.filter(like="p_")[15:], after.filter(like="p_")[15:], atol=0.01)


def test_many_sources_go_whole_into_six_folds(write):
    table = pd.DataFrame({"lhs": [f"Pay {n}." for n in range(60)], "rhs": "go.", "label": "arg"})
    table["source"] = [f"book {n % 20}" for n in range(60)]
    folds = fitting.gather(studies.load("otherwise"), str(write(table.to_csv(index=False))))[0]
    assert sorted(folds["fold"].value_counts()) == [9, 9, 9, 9, 12, 12]
    assert (folds.groupby("source")["fold"].nunique() == 1).all()


def test_coverage_by_hand():
    predictions = pd.DataFrame({"confidence": [0.4, 0.6, 0.9, 0.9], "hit": [0, 1, 0, 1]})
    table = cells.steps("otherwise_classifier").coverage_by(predictions, [0, 0.6, 0.99])
    assert table[["threshold", "coverage", "accuracy"]].to_numpy() == approx(
        np.array([[0, 1, 0.5], [0.6, 0.75, 2 / 3]])
    )


@needs_mirror
@pytest.mark.filterwarnings("ignore::inasmuch.errors.InasmuchWarning")
def test_the_shipped_weights_were_fitted_on_the_shipped_sets():
    table = fitting.gather(studies.load("otherwise"), "natural", "bundled training one-pass")[0]
    training = Weights.load().training
    assert table["source"].value_counts().to_dict().items() <= training["passages"].items()
    assert sum(sum(row.values()) for row in training["confusion"].values()) == table["fold"].count() + 79
    assert not table.loc[table["id"].str.startswith("one-pass/"), "rhs"].str.contains("(?i)otherwise").any()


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


def test_a_repeat_of_a_training_passage_is_named_by_the_users_id(tmp_path):
    study = studies.load("instead")
    known = fitting.gather(study, "bundled")[0].iloc[[3]]
    known[["id", "lhs", "rhs", "label"]].assign(id="mine-1").to_csv(tmp_path / "sheet.csv", index=False)
    with pytest.raises(InputError, match=f"^sheet/mine-1 = {known['id'].item()}: given twice"):
        fitting.gather(study, str(tmp_path / "sheet.csv"), "bundled")
