"""Raw text to occurrences. The sentences here are model-written; the mirror's text is used where it is present."""

import io
import re
import sys
import tracemalloc
from collections import Counter

import pandas as pd
import pytest
from conftest import needs_mirror
from hypothesis import given
from hypothesis import strategies as st

from inasmuch import _cli, studies
from inasmuch.corpora import downloads
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.studies import markers, mining
from inasmuch.studies.markers import passages
from inasmuch.studies.mining import _other_uses, sentences, sources

CONNECTIVES = [
    ("otherwise", "Take a coat. Otherwise, you will freeze.", "initial", "Take a coat.", "you will freeze."),
    ("otherwise", "Take a coat.Otherwise you will freeze.Go.", "initial", "Take a coat.", "you will freeze."),
    ("otherwise", "Take a coat otherwise you will freeze", "initial", "Take a coat", "you will freeze"),
    ("otherwise", "Hurry up, or otherwise we will be late.", "initial", "Hurry up", "we will be late."),
    ("otherwise", "The lid is bent, but otherwise it works.", "initial", "The lid is bent", "it works."),
    ("otherwise", "Ask Dr. Lee (otherwise we wait) today.", "initial", "Ask Dr. Lee", "we wait"),
    ("otherwise", "Take the bus. You would otherwise miss it.", "medial", "Take the bus.", "you would miss it."),
    ("otherwise", "Book early. Anna would miss it otherwise.", "medial", "Book early.", "Anna would miss it."),
    ("instead", "We had no tea. We drank water instead.", "medial", "We had no tea.", "we drank water."),
    ("on the other hand", "I run. My son, on the\nother hand, swims.", "medial", "I run.", "my son swims."),
    ("while", "It was May. While it rained, we stayed in.", "fronted", "we stayed in.", "it rained"),
    ("while", "While it rained we stayed in.", "fronted", "we stayed in.", "it rained"),
    ("while", "Ann read while Bob cooked.", "initial", "Ann read", "Bob cooked."),
    ("while", "Prices, while high, are fair.", "medial", "Prices are fair.", "high"),
    ("even though", "Even though it rained, we left.", "fronted", "we left.", "it rained"),
    ("as a result", "It rained. **As a result**, we left.", "initial", "It rained.", "we left."),
]
OTHERS = [
    ("otherwise", "It rained once. It was an otherwise fine day.", _other_uses.MODIFIER),
    ("otherwise", "It can strike otherwise healthy people.", _other_uses.MODIFIER),
    ("otherwise", "You like it. I think otherwise.", _other_uses.COMPLEMENT),
    ("otherwise", "Stay there until they tell you otherwise.", _other_uses.COMPLEMENT),
    ("otherwise", "Any help, legal or otherwise, is welcome.", _other_uses.PHRASE),
    ("otherwise", "Prices vary. Unless otherwise stated, tax is included.", _other_uses.PHRASE),
    ("otherwise", "We met Ed, otherwise known as the chief.", _other_uses.PHRASE),
    ("while", "We waited for a while and then we left.", _other_uses.NOUN),
    ("instead", "We walked instead of driving.", _other_uses.PHRASE),
    ("however", "You may come, however late it is.", _other_uses.MODIFIER),
    ("since", "It has rained since Monday.", _other_uses.PREPOSITION),
]


@pytest.mark.parametrize(("marker", "text", "position", "lhs", "rhs"), CONNECTIVES)
def test_a_connective_has_a_position_and_two_sides(marker, text, position, lhs, rhs):
    row = sentences.decide([text], marker).iloc[0]
    assert row[["connective", "position", "lhs", "rhs", "reason"]].tolist() == [True, position, lhs, rhs, ""]


@pytest.mark.parametrize(("marker", "text", "reason"), OTHERS)
def test_other_uses_say_what_they_are(marker, text, reason):
    row = sentences.decide([text], marker).iloc[0]
    assert row[["connective", "position", "reason"]].tolist() == [False, "", reason]


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        ("Run. I think you would otherwise miss it.", ""),
        ("Run. We saved the seats that they would otherwise take.", "its clause is embedded in the other"),
        ("Run. It stains the wall, hiding the marks you might otherwise see.", "its clause is embedded in the other"),
        ("Run. We did not work as hard as we might otherwise have.", "its clause is elliptical"),
    ],
)
def test_a_marker_cannot_be_moved_out_of_every_clause(text, obstacle):
    assert sentences.decide([text], "otherwise").iloc[0][["position", "obstacle"]].tolist() == ["medial", obstacle]


def command(capsysbinary, *arguments):
    assert _cli.main(["mine", *map(str, arguments)]) == 0
    out, err = capsysbinary.readouterr()
    return pd.read_csv(io.BytesIO(out), dtype=str, keep_default_na=False), out, err.decode()


@given(
    st.lists(st.sampled_from(["while", "While", "awhile", "whiles", " ", "\n", "é", "x" * 1400]), max_size=40),
    st.data(),
)
def test_blocks_find_what_the_whole_text_has(parts, data):
    text = "".join(parts)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
    blocks = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    found = [
        (offset + one.start(), sentences.place(one.string, *one.span()))
        for offset, one in sources.matches(blocks, sentences.pattern("while"))
    ]
    whole = re.finditer(r"(?i)\bwhile\b", text)
    assert found == [(one.start(), sentences.place(text, *one.span())) for one in whole]


def test_memory_does_not_grow_with_a_file(write, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", 20_000)
    path = write("\ufeff" + "Nothing here.\r\n" * 200_000 + "Go. Otherwise, stay.", "big.txt")
    mining.occurrences(write("Go. Otherwise, stay.", "small.txt"), "otherwise")
    tracemalloc.start()
    table = mining.occurrences(path, "otherwise")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (table[["start", "lhs", "rhs"]].to_numpy().tolist(), peak < 1e6) == ([[3_000_004, "Go.", "stay."]], True)
    with pytest.raises(InputError, match=r"not text in UTF-8\. .* --encoding cp1252"):
        mining.occurrences(write("café ".encode("cp1252") * 9000, "old.txt"), "otherwise")


def test_a_folder_of_texts_and_tables(write, capsysbinary):
    folder = write(
        "Café closed.\r\nOtherwise, we\r\nwould go. I think otherwise.".encode("utf-16"), "t/news/a.txt"
    ).parents[1]
    write('ID,genre,body\n007,blog,"Run. Otherwise, you lose. An otherwise fine day."\n8,blog,No.\n', "t/web/b.csv")
    write('{"body": "Eat, otherwise you starve.", "year": 2001}', "t/web/c.jsonl")
    write("%PDF", "t/d.pdf")
    table, _, err = command(capsysbinary, folder, "--marker", "otherwise", "--text", "body")
    assert table[["id", "folder", "rhs", "reason", "input_ID", "genre", "year"]].to_numpy().tolist() == [
        ["news/a.txt:14", "news", "we would go.", "", "", "", ""],
        ["news/a.txt:47", "news", "", "completes a verb", "", "", ""],
        ["web/b.csv:2:5", "web", "you lose.", "", "007", "blog", ""],
        ["web/b.csv:2:29", "web", "", "modifies a word", "007", "blog", ""],
        ["web/c.jsonl:1:5", "web", "you starve.", "", "", "", "2001"],
    ]
    assert all(part in err for part in ["not d.pdf", "5  occurrences", "3  kept: initial"])


def test_no_occurrence_gives_a_header_and_bad_input_gives_no_table(write, capsysbinary):
    path = write("Nothing.", "t/a.txt")
    table, _, err = command(capsysbinary, path, "--marker", "on the other hand")
    assert (len(table), "position" in table, "0  occurrences" in err) == (0, True, True)
    write(b"\x81\x00\x81", "t/b.txt")
    for arguments, message in [
        ([path.parent, "--marker", "nothing"], "b.txt, line 1: this is not text"),
        ([path.with_name("gone.txt"), "--marker", "so"], "gone.txt: cannot be read"),
        ([write("body\nA."), "--marker", "so"], "--text"),
        ([path, "--marker", " "], "does not start with a letter"),
    ]:
        assert _cli.main(["mine", *map(str, arguments)]) == 1
        out, err = capsysbinary.readouterr()
        assert (out, message in err.decode()) == (b"", True)


def test_a_marker_study_takes_the_output_from_a_pipe(write, capsysbinary, monkeypatch):
    text = "Take the bus. You would otherwise miss it. I kept shots that would otherwise be lost. I think otherwise."
    _, out, _ = command(capsysbinary, write(text, "a.txt"), "--marker", "otherwise")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(out)))
    study = studies.load("otherwise")
    with pytest.warns(InasmuchWarning, match=r"2 of 3 .* embedded in the other \(1\); completes a verb \(1\)"):
        table = passages.load(study, "-")
    texts = markers.candidates(study, table)
    assert "Take the bus, lest you would miss it." in set(texts["context"] + " " + texts["continuation"])
    with pytest.warns(InasmuchWarning, match="1 of 3"):
        assert len(passages.load(study, "-", substitutable=False)) == 2
    with pytest.raises(InputError, match="mined for 'otherwise', not 'instead'"):
        passages.load(studies.load("instead"), "-")


@needs_mirror
@pytest.mark.parametrize("marker", ["while", "instead", "on the other hand"])
def test_every_occurrence_in_public_text_is_accounted_for(marker):
    folder = downloads.fetch("wikivoyage") / "data" / "raw" / "wikivoyage"
    table = mining.occurrences(folder, marker)
    texts = {path.name: path.read_bytes().decode() for path in folder.iterdir()}
    expected = Counter({name: len(re.findall(rf"(?i)\b{marker}\b", text)) for name, text in texts.items()})
    assert Counter(table["file"]) == expected
    assert {texts[row.file][row.start : row.end].lower() for row in table.itertuples()} == {marker}
    kept = table[table["reason"] == ""]
    assert len(kept) > len(table) / 3 and kept[["position", "lhs", "rhs"]].ne("").all(axis=None)
