"""A code for a missing value is never averaged, and answers and amplitudes are kept as they are."""

import numpy as np
import pandas as pd
import pytest
from conftest import INPUTS

from inasmuch import tables
from inasmuch.errors import InputError
from inasmuch.people import rated_sentences, reading

FAULTS = INPUTS / "faults"
TIMES = [312, 455, 287, 1210, 398, 604, 351, 276]
LAYOUT = {"by": "item", "order": "position", "hold_out": "item"}


def numbers(cells, **settings):
    return tables.read(pd.DataFrame({"id": "a", "x": cells}), numeric=["x"], **settings)["x"].tolist()


def word_rows(**responses):
    words = ["Nora", "locked", "the", "door", "and", "left", "at", "once", "today."]
    return pd.DataFrame({"item": 1, "position": range(1, 10), "word": words, **responses})


def means(file, **settings):
    return rated_sentences(file, **settings).groupby("sentence")["as_rated"].mean()


def test_a_code_among_ratings_stops_until_it_is_named():
    with pytest.raises(InputError, match=r"missing_code\.csv, row 10, 18: `rating` has 99.*set `missing` to 99"):
        means(FAULTS / "missing_code.csv")
    assert means(FAULTS / "missing_code.csv", missing="99")["A dog barked at us."] == 6.5
    assert means(FAULTS / "missing_code.csv", missing="none")["A dog barked at us."] == pytest.approx(112 / 3)


@pytest.mark.parametrize("code", [-99, -1, -999, 9999, 99999])
def test_a_code_among_times_stops_until_it_is_named(code):
    rows = word_rows(rt=[*TIMES, code])
    with pytest.raises(InputError, match=f"row 9: `rt` has {code}.*--missing={code}"):
        reading.load(rows, **LAYOUT, response="rt")
    loaded = reading.load(rows, **LAYOUT, response="rt", missing=str(code))
    assert (list(loaded.observations["value"]), len(loaded.words)) == (TIMES, 9)


@pytest.mark.parametrize(
    "values",
    [
        [*TIMES, 99, 999, 888],  # times that look like codes
        [1, 5, 9, 8, 2],  # the top of a scale
        [-3, -2, -1, 0, 3],
        [-1, 1, 1, -1],
        [10, 45, 99, 77, 100],  # a slider
        [-9, -7.5, 2.1, 6.3],  # an amplitude
    ],
)
def test_real_values_that_look_like_codes_pass(values):
    assert numbers(values) == values


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("TRUE", "FALSE"), ("Y", "n"), (True, False)])
def test_answers_are_one_and_zero(yes, no):
    assert numbers([yes, no, None, yes]) == pytest.approx([1, 0, np.nan, 1], nan_ok=True)


def test_ratings_of_yes_and_no():
    typed = pd.read_csv(FAULTS / "yes_no.csv")
    assert dict(means(FAULTS / "yes_no.csv")) == dict(typed["rating"].eq("yes").groupby(typed["sentence"]).mean())
    with pytest.raises(InputError, match=r"`x` is not a number \('yes'\)"):
        numbers(["yes", "3"])


@pytest.mark.parametrize("name", ["N400", "rt", "go_past", "duration", "time_window"])
def test_only_a_duration_has_skips_whatever_it_is_called(name):
    def skips(values):
        observations = reading.load(word_rows(**{name: values}), **LAYOUT, response=name).observations
        return list(observations["skipped"])

    assert skips([-2.5, 0.0, 1.5, -0.1, 3.0, -4.2, 0.7, 2.2, -1.3]) == [False] * 9
    assert skips([0, *TIMES]) == [True] + [False] * 8


def test_an_empty_column_of_sentences_stops(write):
    with pytest.raises(InputError, match=r"items\.csv: `sentence` is empty in every row"):
        means(write("sentence,rating\n,1\n,2\n ,3\n,4\n"))


def test_a_table_needs_no_layout_and_numeric_gives_numbers(write):
    file = write('My items\n\nid,Sentence,RT\n007,It’s here.,"312,5"\n2,None,NA\n')
    with pytest.warns(match="Row 1 was passed over"):
        plain, numeric = tables.read(file), tables.read(file, numeric=["rt"])
    assert plain.to_dict("list") == {"id": ["007", "2"], "Sentence": ["It's here.", "None"], "RT": ["312,5", "NA"]}
    assert list(numeric["rt"]) == pytest.approx([312.5, np.nan], nan_ok=True)


@pytest.mark.parametrize("layouts", [[], [["id"]], [["text"]]])
def test_text_and_context_are_used_whatever_the_layout(write, layouts):
    file = write("id,story,line\n1,It’s late.,We’re  off.\n")
    table = tables.read(file, *layouts, text="line", context="story")
    assert table.loc[2, ["context", "text"]].tolist() == ["It's late.", "We're off."]
    with pytest.raises(InputError, match=r"no header row with .*`misspelt`"):
        tables.read(file, *layouts, text="misspelt")


@pytest.mark.parametrize("argument", ["numeric", "texts"])
def test_a_column_that_is_named_must_be_there(write, argument):
    with pytest.raises(InputError, match=rf"`{argument}` names 'latency', which is no column"):
        tables.read(write("text,rt\nGo.,300\n"), ["text"], **{argument: ["latency"]})
