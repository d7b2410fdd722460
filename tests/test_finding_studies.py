"""Edits count: a study's name stands for the user's copy, and edited items are no longer called model-written."""

import shutil

import pytest

from inasmuch import studies
from inasmuch.environment import shipped
from inasmuch.errors import InputError
from inasmuch.papers import forced_choice
from inasmuch.studies import factorial, slots
from inasmuch.studies.files import locating
from inasmuch.studies.markers import passages

LOADERS = {studies.FactorialStudy: factorial, studies.MarkerStudy: passages, studies.SlotStudy: slots}


@pytest.fixture
def home(tmp_path):
    """A folder as `inasmuch init` lays it out."""
    home = shutil.copytree(shipped("data", "examples"), tmp_path / "my studies")
    shutil.copytree(shipped("data", "studies"), home / "built-in")
    for folder in ("notebooks", "results/agreement"):
        (home / folder).mkdir(parents=True)
    return home


def source_of(name):
    study, sources = studies.load(name), []
    LOADERS[type(study)].load(study, record=sources.append)
    return sources[0]


@pytest.mark.parametrize("place", [".", "notebooks", "results", "results/agreement", "instead", "built-in"])
def test_a_name_is_the_users_copy(home, monkeypatch, place):
    monkeypatch.chdir(home / place)
    assert studies.load("agreement").items == home / "agreement" / "items.csv"
    assert studies.locate("agreement/study.toml") == home / "agreement" / "study.toml"
    assert studies.load("anaphora").items == home / "built-in" / "anaphora" / "frames.csv"
    assert studies.locate("connectives-ted") == home / "built-in" / "connectives" / "ted.toml"


def test_elsewhere_a_name_is_the_shipped_study(home, monkeypatch):
    monkeypatch.chdir(home.parent)
    assert studies.locate("agreement") == shipped("data", "examples", "agreement", "study.toml")
    (home / "agreement").rename(home.parent / "anaphora")
    with pytest.raises(InputError, match=r"write \./anaphora\. For the built-in one, write .*study\.toml"):
        studies.locate("anaphora")
    assert studies.load("./anaphora").name == "agreement"


def test_a_bare_file_name_is_not_looked_for_above(home, monkeypatch):
    shutil.copy(home / "agreement" / "study.toml", home)
    monkeypatch.chdir(home / "notebooks")
    with pytest.raises(InputError, match=r"notebooks.study\.toml"):
        studies.load("study.toml")


@pytest.mark.parametrize("name", ["agreement", "instead", "prepositions", "anaphora", "otherwise", "connectives"])
def test_edited_items_lose_the_shipped_credit(home, monkeypatch, name):
    monkeypatch.chdir(home / "notebooks")
    study = studies.load(name)
    study.items.write_bytes(study.items.read_bytes().replace(b"\n", b"\r\n"))  # saved again, unchanged
    assert source_of(name).credit.startswith("model-written")
    study.items.write_bytes(study.items.read_bytes().replace(b" the ", b" that ", 1))
    source = source_of(name)
    assert (source.name, source.credit, source.ours) == (str(study.items), f"your file {study.items.name}", False)
    study.path.write_text(study.path.read_text("utf-8").replace(study.credit, "Lee's items"), "utf-8")
    assert source_of(name).credit == "Lee's items"


def test_every_shipped_credit_is_tied_to_its_items():
    for study in map(studies.load, shipped("data").glob("*/*/*.toml")):
        if "model-written" in study.credit:
            assert locating.digest(study.items) in locating.CREDITS[study.credit], study.path


def test_edited_fillers_count(home, monkeypatch):
    (home / "built-in" / "anaphora" / "fillers.csv").write_text("good,bad\nI am.,I is.\n")
    monkeypatch.chdir(home / "notebooks")
    study = studies.load("agreement")
    trials = forced_choice.trials(study, factorial.load(study), fillers="bundled")
    assert list(trials.query("figure == 'filler'")["sentence_1"]) == ["I am.", "I is."]
