"""A word per row, a column per region or per condition, and columns with the user's own names."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import SMALL, needs_mirror
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from inasmuch import tables, word_rows
from inasmuch._cli import main
from inasmuch.errors import InputError
from inasmuch.provenance import Source
from inasmuch.tables import word_order
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet

WORDS, VALUES = ["Nora", "locked", "the", "door."], [12.559, 10.583, 2.411, 4.458]
ROWS = pd.DataFrame({"item": 1, "zone": [1, 2, 3, 4], "word": WORDS})


@pytest.fixture
def score(capsys, write):
    def score(content, *flags, name="items.csv"):
        status = main(["score", str(write(content, name)), "--model", SMALL, *flags])
        out, err = capsys.readouterr()
        assert bool(status) != bool(out)
        return pd.read_csv(io.StringIO(out), keep_default_na=False, na_values=[""]) if out else None, err

    return score


def texts(table, by="item", order=()):
    layout = word_order.arrange(Sheet(table, Source("the table", "", ""), Reading()), "word", [by], list(order))
    assert list(layout.words["word"][layout.places]) == list(table["word"])
    return list(layout.words.groupby("text", sort=False)["word"].agg(tuple))


def test_a_word_per_row_keeps_the_users_rows_and_columns(score):
    out, _ = score(ROWS.to_csv(sep="\t", index=False), "--word", "word", "--by", "item", name="a.tsv")
    assert list(out) == ["item", "zone", "word", "surprisal", "shares_token"]
    assert list(out["surprisal"]) == approx(VALUES, abs=2e-3)
    flags = ["--word", "word", "--by", "item", "--order", "zone", "--add", "length,zipf,position,context_tokens"]
    out, _ = score(ROWS[::-1].assign(length=9).to_csv(index=False), *flags, "--previous", "1")
    assert list(out["context_tokens"]) == [4, 3, 2, 0]
    assert list(out["surprisal_prev1"]) == approx([*VALUES[2::-1], np.nan], abs=2e-3, nan_ok=True)
    assert out.loc[0, ["input_length", "length", "position", "length_prev1"]].tolist() == [9, 4, 4, 3]
    assert out["zipf"][0] == approx(5.1, abs=0.2) and out["zipf"][1] > 7.5


def test_a_dataframe_keeps_its_index_and_types(scorer):
    table = pd.concat([ROWS.assign(who=who) for who in "ab"])
    out = word_rows.score(table, scorer, "word", by=["who", "item"])
    pd.testing.assert_frame_equal(out[table.columns], table)
    assert list(out["surprisal"]) == approx(VALUES * 2, abs=2e-3)


def test_punctuation_rows_regions_and_a_context(scorer):
    table = pd.DataFrame({"item": 1, "word": ["locked the ", "door", "."], "before": ["Nora", "", ""]})
    out = word_rows.score(table, scorer, by="item", context="before")
    assert list(out["surprisal"]) == approx([12.994, 1.702, 2.756], abs=2e-3)
    spaced = word_rows.score(table, scorer, by="item", context="before", spaced=True)
    assert spaced["surprisal"][2] == approx(8.754, abs=2e-3)


@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6), min_size=1, max_size=4), st.integers(0, 99))
def test_any_order_and_any_number_of_participants_give_the_same_texts(stories, seed):
    rows = [(item, zone, word) for item, story in enumerate(stories) for zone, word in enumerate(story, 1)]
    table = pd.DataFrame(rows * 2 + rows[::2], columns=["item", "zone", "word"]).sample(frac=1, random_state=seed)
    assert sorted(texts(table, order=["zone"])) == sorted(map(tuple, stories))


@pytest.mark.parametrize("sort", ["subject", "n"])
def test_participants_are_recognised_without_an_order(sort):
    table = pd.concat([ROWS.assign(subject=who) for who in "abc"]).rename(columns={"zone": "n"})
    assert texts(table.sort_values(sort, kind="stable")) == [tuple(WORDS)]


@pytest.mark.parametrize(
    ("table", "order", "message"),
    [
        (pd.concat([ROWS, ROWS.replace("door.", "gate.")]), ["zone"], "item 1: the words conflict.*'door.'.*'gate.'"),
        (
            pd.concat([ROWS.assign(subject=1), ROWS[1:].assign(subject=2)]).drop(columns="zone"),
            [],
            "differ with `subject`",
        ),
        (ROWS.assign(item=[1, 2, 1, 2]).drop(columns="zone"), [], "row 2: goes back to an earlier text"),
        (pd.concat([ROWS, ROWS]).drop(columns="zone"), [], "look sorted or repeated"),
        (ROWS.drop(index=2), ["zone"], "`zone` skips a number before row 3"),
        (ROWS.drop(index=0), ["zone"], "`zone` skips a number before row 1"),
        (ROWS.assign(zone=list("1234")).replace("4", "end"), ["zone"], "row 3: `zone` is not a number"),
        (ROWS.replace("the", None), [], "row 2: `word` is empty"),
    ],
    ids=range(8),
)
def test_rows_that_do_not_spell_one_text_are_never_scored_in_silence(table, order, message):
    with pytest.raises(InputError, match=message):
        texts(table, order=order)


@needs_mirror
def test_natural_stories_as_it_is_gives_the_stories():
    folder = Path(os.environ["INASMUCH_MIRROR"], "languageMIT/naturalstories/naturalstories_RTS")
    found = texts(tables.read(folder / "processed_wordinfo.tsv", ["word"]), order=["zone"])
    assert (len(found), sum(map(len, found))) == (10, 10_256)
    assert texts(tables.read(folder / "processed_wordinfo.tsv", ["word"])) == found


def test_measures_and_the_models_settings_reach_every_layout(score, scorer):
    flags = ["--measures", "entropy,rank", "--temperature", "2"]
    tokens = scorer.tokens("", "Nora locked the door.", measures=["entropy", "rank"], temperature=2)
    out, _ = score("text\nNora locked the door.\n", *flags)
    expected = [tokens["surprisal"].sum(), tokens["entropy"][0], tokens["rank"].mean()]
    assert out.loc[0, ["surprisal", "entropy", "mean_rank"]].tolist() == approx(expected, abs=2e-3)
    out, _ = score(ROWS.to_csv(index=False), "--word", "word", "--by", "item", "--previous", "1", *flags)
    assert out.loc[3, ["entropy", "entropy_prev1"]].tolist() == approx(
        tokens["entropy"].iloc[[-2, -3]].tolist(), abs=2e-3
    )
    out, _ = score("text\nNora\n", "--prefix-space", "--bos", "<|endoftext|>", "--provenance")
    assert out["surprisal"][0] == approx(scorer.tokens("", " Nora")["surprisal"].sum(), abs=2e-3)
    assert out["prefix_space"][0] and "INASMUCH_PREFIX_SPACE" not in os.environ


def test_a_served_model_from_the_command_line(score, serve):
    def respond(path, body):
        values = [None] + [-2.0] * len(json.loads(body)["prompt"])
        return 200, json.dumps({"choices": [{"text": "", "logprobs": {"token_logprobs": values}}]}).encode()

    flags = ["--model", "theirs", "--tokenizer", SMALL, "--endpoint", serve(respond) + "/v1"]
    out, _ = score(ROWS.to_csv(index=False), "--word", "word", "--by", "item", *flags)
    assert list(out["surprisal"]) == [4, 2, 2, 4]


def test_named_columns_and_near_misses(score):
    out, _ = score("item,sentence\n1,Nora locked the door.\n", "--text", "sentence")
    assert (list(out)[:2], out["surprisal"][0]) == (["item", "sentence"], approx(30.010, abs=2e-3))
    for column in ("contexts", "prefix"):
        content = f"{column},text\nNora locked the,door.\n"
        assert f"--context {column}" in score(content)[1]
        assert score(content, "--context", column)[0]["surprisal"][0] == approx(4.458, abs=2e-3)
    assert score("text\nseñor\n".encode("mac_roman"), "--encoding", "mac_roman")[0]["text"][0] == "señor"
    assert "INASMUCH_ENCODING" not in os.environ


@pytest.mark.parametrize(
    ("study", "content", "flags"),
    [
        ("instead", "passage,mine\nx,He did not walk. Instead he ran.\n", ["--text", "mine"]),
        ("instead", "a,b\nHe did not walk.,he ran.\n", ["--context", "a", "--text", "b"]),
    ],
)
def test_a_study_takes_named_columns(write, capsys, study, content, flags):
    assert main(["check", study, str(write(content))]) == 1
    assert main(["check", study, str(write(content)), *flags]) == 0
    assert main(["check", study, str(write(content)), "--text", "misspelt"]) == 1
    assert "`misspelt`" in capsys.readouterr().err


def test_a_column_per_region_or_condition(score):
    out, _ = score("id,r1,r2,r3,r4\n7,Nora locked,,the door,.\n", "--regions", "r1,r2,r3,r4")
    assert out[["id", "region", "text"]].iloc[2].tolist() == [7, "r3", "the door"]
    assert list(out["surprisal"]) == approx([23.142, np.nan, 4.113, 2.756], abs=2e-3, nan_ok=True)
    out, _ = score("context,a,b\nNora locked the,door.,door\nNora locked,the,the\n", "--conditions", "a,b")
    assert list(out["condition"]) == ["a", "b", "a", "b"]
    assert list(out["surprisal"]) == approx([4.458, 1.702, 2.411, 2.411], abs=2e-3)


@pytest.mark.parametrize(
    ("content", "warned"),
    [
        ("filler;1;Nora locked the door.\nfiller;2;The kettle was warm.\n", True),
        ("Nora locked the *door*.\nThe kettle was *warm*.\n", True),
        ("1. Nora locked the door.\n2. The kettle was warm.\n", True),
        ("Well, no; she left.\n1,000 people came; some, early.\n", False),
    ],
)
def test_fields_and_markup_stop_the_command(write, capsys, content, warned):
    command = ["score", str(write(content, "a.txt")), "--model", SMALL]
    assert (main(command), "--markup literal" in capsys.readouterr().err) == (warned, warned)
    assert main([*command, "--markup", "literal"]) == 0


def test_the_output_can_say_how_it_was_made(score):
    out, _ = score("text\nNora left.\n", "--provenance", "--unit", "bits", "--no-bos")
    assert out.loc[0, ["model", "unit", "bos", "dtype"]].tolist() == [SMALL, "bits", "none", "float32"]


def test_a_long_text_stands_only_on_its_first_row(score):
    long = " ".join(["extraordinarily"] * 130)
    out, _ = score(f"id,text\n1,{long}\n2,Nora left\n", "--level", "word")
    assert (list(out["text"].dropna()), out["id"].count()) == ([long, "Nora left", "Nora left"], 132)
