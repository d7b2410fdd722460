"""From a pool of markers and a few labels to a chosen study, and to labels for the rest."""

import cells
import pandas as pd
import pytest
from conftest import SMALL
from pytest import approx

from inasmuch import studies
from inasmuch.errors import InputError

POOL = """kind = "marker"
items = "items.csv"
adverbial = "since"
in_place = true
[markers]
cause = ["because", "given that"]
time = ["after", "ever since"]
CONTROL = ["since"]
"""
NAMES = ["Ann", "Bob", "Eve", "Ian", "Joe", "Kim", "Lee", "Max", "Sam", "Tom", "Una"]
CLAUSES = {"cause": "it is too cold outside", "time": "the winter began"}
USES = pd.DataFrame(
    [(f"{name} has stayed in since {clause}.", label, name) for name in NAMES for label, clause in CLAUSES.items()],
    columns=["passage", "label", "document"],
)

pytestmark = pytest.mark.filterwarnings("ignore::inasmuch.errors.InasmuchWarning")


def pool(write, labels):
    write(USES.assign(label=labels).to_csv(index=False))
    return str(write(POOL, "pool.toml"))


def test_the_chosen_study_labels_the_rest(run, write, tmp_path):
    design = run("marker_design", study=pool(write, USES["label"].head(20)), model=SMALL, most=2)
    chosen = studies.load(tmp_path / "out" / "marker_design" / "study.toml")
    assert {marker.name for marker in chosen.markers} == set(design("markers").query("chosen")["marker"])
    assert [marker.function for marker in chosen.markers] == ["cause", "time"] and chosen.in_place
    assert set(design("labels_needed")["labels"]) == {10} and set(design("accuracy")["n"]) == {20}

    read = cells.run(tmp_path, "marker_study", study=str(chosen.path), weights=True)
    labelled, predictions = read("labelled"), read("predictions")
    assert list(labelled["predicted"]) == ["cause", "time"] and labelled["probability"].between(0.5, 1).all()
    assert predictions["text"][0] == "Ann has stayed in [since] it is too cold outside."
    assert predictions["hit"].mean() == approx(read("headline")["value"][0])
    assert read("wins")[["cause", "time"]].sum(axis=None) == read("by_margin")["n"].sum() == 20
    intervals = [read("accuracy").query("k == 1"), read("by_position").head(1), read("headline")]
    assert len(pd.concat(intervals)[["ci_low", "ci_high"]].drop_duplicates()) == 1


@pytest.mark.parametrize(
    ("notebook", "labels", "message"),
    [
        ("marker_design", USES["label"].head(8), "4 cause, 4 time. This takes 20"),
        ("marker_design", "cause", "22 cause, 0 time"),
        ("marker_study", USES["label"].head(8), "Only 8 items have a label"),
        ("marker_study", "cause", "No item is labelled time"),
    ],
)
def test_too_few_labels_stop_the_run(notebook, labels, message, write, tmp_path):
    with pytest.raises(InputError, match=message):
        cells.run(tmp_path, notebook, study=pool(write, labels), weights=True)
