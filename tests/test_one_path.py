"""Every text takes one path to the model: it is undone, read or stopped. Values are distilgpt2's summed nats."""

import json
import re
import unicodedata
from pathlib import Path

import cells
import pandas as pd
import pytest
from conftest import INPUTS, needs_mirror
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import inasmuch
from inasmuch import aggregate, environment, prose, studies, tables, word_rows
from inasmuch._cli import _parser, layouts, main
from inasmuch.errors import InputError
from inasmuch.people import rated_sentences, reading
from inasmuch.studies import factorial, markers, slots
from inasmuch.studies.markers import passages
from inasmuch.tables import shown

FAULTS = INPUTS / "faults"
ROWS = ["--word", "word", "--by", "item", "--order", "position"]
PAIRS = 'kind = "factorial"\nitems = "items.csv"\nconditions = ["good", "bad"]\n{}[[predictions]]\nname = "p"\n'
PAIRS += 'higher = "good"\nlower = "bad"\n'
IN_PLACE = 'kind = "marker"\nitems = "items.csv"\nadverbial = "while"\n{}[markers]\na = ["while"]\nb = ["when"]'


def near(*values):
    return approx(list(values), abs=3e-3, nan_ok=True)


def read(cell, markup="", language="en", **role):
    return shown.read([shown.Column(pd.Series([cell], [2], name="text"), **role)], "a.csv", markup, language)[0][0][2]


@pytest.mark.parametrize(
    ("file", "flags", "values"),
    [
        ("word_processor.csv", [], [35.045] * 7),
        ("marked_context.csv", ["--markup", "shown"], [21.468] * 2),
        ("brackets.csv", ["--markup", "shown"], [53.879]),
        ("brackets.csv", ["--markup", "literal"], [71.052]),
        ("tokenised.csv", ["--markup", "shown"], [36.786]),
        ("mac_roman.csv", ["--encoding", "mac_roman"], [46.754]),
        ("ordinary_prose.csv", [], [41.080, 79.056, 70.879]),
        ("two_contexts.csv", ["--context", "first,second"], [28.285, 30.397]),
    ],
)
def test_files_that_are_scored(score, file, flags, values):
    assert list(score(FAULTS / file, *flags)["surprisal"][: len(values)]) == near(*values)


@pytest.mark.parametrize(
    ("file", "flags", "said"),
    [
        ("marked_context.csv", [], "stars in 2 of the cells, as in row 2, `context`.*--markup shown"),
        ("brackets.csv", [], "square brackets in 1 of the cells, as in row 2, `text`"),
        ("tokenised.csv", [], "tokenised text in 2"),
        ("word_list.csv", ROWS, "row 2, `word`"),
        ("word_list.csv", [*ROWS, "--markup", "shown"], "cannot be taken out"),
        ("mac_roman.csv", [], "line 2.*CSV UTF-8.*--encoding"),
        ("mojibake.csv", [], "garbled characters in 1 of the cells, as in row 2"),
        ("mojibake.csv", ["--markup", "shown"], "garbled"),
        ("late_start.csv", ROWS, "`position` skips a number before row 2"),
        (
            "empty_codes.csv",
            ["--regions", "subject,adverb,verb"],
            "empty cell in 1 of the cells, as in row 4, `adverb`",
        ),
    ],
)
def test_files_that_stop(score, file, flags, said):
    assert re.search(f"(?s){file}.*{said}", score(FAULTS / file, *flags))


def test_one_message_has_every_kind_of_mark_in_every_column(score, write):
    message = score(write("context,text\nThe *cook* left.,[She] ran.\nIt fell.,A {b} c [d]."))
    assert re.findall(r"(?m)^  (.*) in (\d) of", message) == [
        ("square brackets", "2"),
        ("braces or angle brackets", "1"),
        ("stars", "1"),
    ]


def test_a_later_region_keeps_its_question_mark(score):
    table = score(FAULTS / "question_region.csv", "--regions", "r1,r2,r3")
    assert (table["text"][2], table["surprisal"][2]) == ("? Nobody knew.", approx(13.874, abs=3e-3))


def test_codes_for_an_empty_region(score):
    table = score(FAULTS / "empty_codes.csv", "--regions", "subject,adverb,verb", "--markup", "shown")
    assert table["surprisal"][5] == approx(16.096, abs=3e-3) and table["surprisal"][[4, 7]].isna().all()


def test_the_output_has_what_was_scored_and_what_was_typed(score):
    table = score(FAULTS / "word_processor.csv")
    assert set(table["text"]) == {"Nora didn't lock the door."} and table["input_text"].nunique() == 7
    assert "input_text" not in score(FAULTS / "ordinary_prose.csv")


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ('*"Go home," he said.', '"Go home," he said.'),
        ("?*Die Lehrer*innen kamen.", "Die Lehrer*innen kamen."),
        ("A <mark>caf&eacute;</mark> opened.", "A café opened."),
        ("The_old_baker left.", "The old baker left."),
        ("“It’s ﬁne,” she said.", '"It\'s fine," she said.'),
        ("Er las „Faust“ im Zug.", None),
        ("他说“你好”,然后走了,没回来。", None),
        ("می\u200cخواهم بروم", None),
        ("Write to a_b@c.org, see https://c.org/a_b?x=1 or ask @some_one.", None),
        ("HIV / AIDS rose by ~5% [12], and/or 2 * 3 < 7.", None),
        ("None", None),
    ],
)
def test_what_has_one_reading(typed, text):
    assert read(typed) == (text or typed) == read(text or typed)


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("The **pilot** left.", "The pilot left."),
        ("*[The pilot]_i said she_i left.", "The pilot said she left."),
        ("The cook | went / home.", "The cook went home."),
        ("Who did you see __?", "Who did you see?"),
        ("(1a) *The cook sing.", "The cook sing."),
        ("#The rock slept.", "The rock slept."),
        ("<s>The cook left.</s>", "The cook left."),
        ("Is%20it?", "Is it?"),
        ("A wren is (a|an) bird.", None),
        ("I think (*that) left.", None),
        ("[NP The cook] left.", None),
        ("The_DT cook_NN left_VBD", None),
        ("The [MASK] left.", None),
        ("3,The cook left.", None),
        ("One.\\nTwo.", None),
        ("N/A", None),
    ],
)
def test_any_other_mark_stops_and_shown_takes_it_out_or_stops_too(typed, text):
    with pytest.raises(InputError, match=r"row 2, `text`"):
        read(typed)
    assert read(typed, "literal") == typed
    if text:
        assert read(typed, "shown") == text
    else:
        with pytest.raises(InputError, match="cannot be taken out"):
            read(typed, "shown")


@pytest.mark.parametrize("plain_rows", [0, 200])
def test_a_cell_is_read_alike_in_a_file_of_any_length(plain_rows):
    table = pd.DataFrame({"text": ["The_old_baker left.", *["It fell."] * plain_rows]})
    assert tables.read(table, ["text"])["text"].iloc[0] == "The old baker left."


def test_quotes_and_spaces_follow_the_language():
    assert read("l’homme, dit-il\u00a0?", language="fr") == "l’homme, dit-il ?"


@pytest.mark.parametrize(
    ("left", "right", "value"),
    [("Er las „Faust“", "im Zug.", 26.835), ("水", "means water.", None), ("for ten-", "to twelve-year-olds", 9.263)],
)
def test_joins_that_need_a_space(scorer, left, right, value):
    assert prose.between(left, right) == " " and "".join(prose.spaced([left, *right.split()])) == f"{left} {right}"
    if value:
        assert aggregate.total(scorer.tokens(left, right)).item() == approx(value, abs=3e-3)


@pytest.mark.parametrize("suffix", ["json", "stims"])
def test_a_table_is_known_by_its_content(score, write, suffix, capsysbinary):
    file = write("id\ttext\n1\tGo, or else.\n", f"a.{suffix}")
    assert list(score(file)["text"]) == ["Go, or else."]
    assert main(["mine", str(file), "--marker", "else"]) == (suffix == "stims")
    write("item,word\n1,a", "all/ann.csv"), write("item,word\n1,a", "all/bob.dat")
    with pytest.raises(InputError, match=r"bob\.dat may be data.*\.csv"):
        tables.read(file.parent / "all", ["word"])


def test_pcibexs_rows_for_the_start_and_end_of_a_trial(score, write):
    names = "\n".join(f"# {number}. {name}." for number, name in enumerate(["item", "Parameter", "Value"], 1))
    file = write(
        f"# Columns below this comment are as follows:\n{names}\n1,_Trial_,Start\n1,1,We\n1,2,left\n1,_Trial_,End"
    )
    assert list(score(file, "--word", "Value", "--by", "item", "--order", "Parameter")["Value"]) == ["We", "left"]


def test_a_study_stops_at_alternatives_even_with_shown():
    for markup in ("", "shown"):
        with pytest.raises(InputError, match=r"(?s)alternatives in 6 .* row 2, `good`.*cannot be taken out"):
            factorial.load(studies.load(FAULTS / "marked_study"), markup=markup)


def test_the_words_of_a_study_file_take_the_same_path(write):
    study = 'kind = "slot"\nitems = "items.csv"\n[options]\nA = ["it’s  so", "{}"]'
    assert studies.load(write(study.format("as"), "s.toml")).options == {"A": ["it's so", "as"]}
    with pytest.raises(InputError, match=r"(?s)s\.toml.*square brackets"):
        studies.load(write(study.format("[as]"), "s.toml"))
    write("noun\ncook")
    templates = '[templates]\ngood = "The {noun}’s here."\nbad = "The [{noun}] are here."\n'
    with pytest.raises(InputError, match="square brackets"):
        factorial.load(studies.load(write(PAIRS.format(templates), "s.toml")))


def test_a_mined_sheet_goes_into_a_study_with_no_setting(write, capsysbinary):
    text = "Tom [sic, a|b] cooked while Ben’s {dog} slept. He ran while the cafÃ© was open. We sang while it rained."
    assert not main(["mine", str(write(text, "a.txt")), "--marker", "while"])
    write(capsysbinary.readouterr().out)
    with pytest.warns(match=r"left out: garbled characters \(2\)"):
        table = passages.load(studies.load(write(IN_PLACE.format("in_place = true\n"), "s.toml")))
    assert list(table["lhs"] + table["match"] + table["rhs"]) == ["Tom [sic, a|b] cooked while Ben's {dog} slept."]


def test_an_offset_is_into_the_passage_as_it_was_typed(write):
    write('passage,start\n"<b>A  while</b> ago, Tom sang while Ben slept.",30')
    table = passages.load(studies.load(write(IN_PLACE.format("in_place = true\n"), "s.toml")))
    assert table["lhs"].item() == "A while ago, Tom sang "


def test_classify_stops_at_marks_and_at_a_context_that_it_cannot_read():
    with pytest.raises(InputError, match="square brackets"):
        inasmuch.classify(pd.DataFrame({"passage": ["Take [a coat]. Otherwise, you will freeze."]}))
    with pytest.raises(InputError, match="--context none"):
        inasmuch.classify(pd.DataFrame({"context": ["It is cold."], "lhs": "Take a coat.", "rhs": "you will freeze."}))


WORDS = ["Nora", "didn't", "sell", "the", '"café"', "while", "Zoë's", "well-known", "fish", "slept."]
CHANGES = [
    lambda word: word.replace("'", "’").replace('"c', "“c").replace('"', "”"),
    lambda word: unicodedata.normalize("NFD", word),
    lambda word: word.replace("é", "&eacute;").replace("'", "&#39;"),
    lambda word: word.replace("ll", "l\u00adl").replace("fi", "ﬁ").replace("-", "\u2011"),
    lambda word: f"\u200e{word}\u200b",
]


@given(
    st.lists(st.sets(st.sampled_from(range(len(CHANGES)))), min_size=len(WORDS), max_size=len(WORDS)),
    st.lists(st.sampled_from([" ", "  ", "\u00a0", "\u2009", " \u00a0"]), min_size=len(WORDS), max_size=len(WORDS)),
)
def test_every_route_gives_the_clean_texts_score(tmp_path_factory, scorer, changes, spaces):
    words = list(WORDS)
    for number, chosen in enumerate(changes):
        for change in sorted(chosen):
            words[number] = CHANGES[change](words[number])
    pieces = [word + space for word, space in zip(words, spaces, strict=True)]
    typed, clean, folder = "".join(pieces), " ".join(WORDS), tmp_path_factory.mktemp("routes")
    first, second = "".join(pieces[:5]), "".join(pieces[6:])

    def study(text):
        (folder / "s.toml").write_text(text)
        return studies.load(folder / "s.toml")

    def command(table, *flags):
        table.to_csv(folder / "a.csv", index=False)
        arguments = _parser().parse_args(["score", str(folder / "a.csv"), *flags])
        return layouts.read(arguments).texts["text"][0]

    rows = pd.DataFrame({"item": 1, "position": range(len(words)), "word": pieces, "rt": range(300, 310)})
    ratings = pd.DataFrame({"sentence": [typed, "a", "b c", "d e f"], "rating": [1, 2, 3, 4]})
    slot = study('kind = "slot"\nitems = "a.csv"')
    gap = pd.DataFrame({"text": [f"{first}___ {second}"], "options": f"{words[5]}|as"})
    marked = study(IN_PLACE.format("in_place = true\n"))
    variant = markers.candidates(marked, passages.load(marked, pd.DataFrame({"passage": [typed]}))).iloc[0]
    regions = study(PAIRS.format('columns = ["a", "b"]\n'))
    texts = [
        tables.read(pd.DataFrame({"text": [typed]}), ["text"])["text"].item(),
        command(pd.DataFrame({"text": [typed]})),
        command(pd.DataFrame({"a": [first], "b": words[5], "c": second}), "--regions", "a,b,c"),
        command(rows, *ROWS),
        " ".join(reading.load(rows, "word", "item", "position", "rt", hold_out="item").words["word"]),
        rated_sentences(ratings)["sentence"][0],
        factorial.load(regions, pd.DataFrame({"good": [f"{first}|{pieces[5]}{second}"], "bad": "a | b"}))["text"][0],
        slots.candidates(slot, slots.load(slot, gap))["continuation"][0],
        variant["context"] + variant["continuation"],
    ]
    assert texts == [clean] * len(texts)
    by_word = word_rows.score(rows, scorer, by="item")["surprisal"].sum()
    assert by_word == approx(scorer.tokens("", clean)["surprisal"].sum(), abs=1e-3)


@needs_mirror
def test_under_one_in_a_hundred_real_sentences_stops():
    files = sorted(Path(environment.setting("mirror"), "amir-zeldes/gum/dep").glob("*.conllu"))
    sentences = [found for file in files for found in re.findall(r"(?m)^# text = (.*)", file.read_text("utf-8"))]
    column = shown.Column(pd.Series())
    stopped = [bool(shown._read(sentence, True, column, "", "en").stops) for sentence in sentences]
    assert len(stopped) > 10_000 and sum(stopped) / len(stopped) < 0.01


def test_a_context_is_read_before_a_word_in_place(tmp_path):
    read = cells.run(tmp_path, "marker_study", study=str(FAULTS / "in_place_context"))
    scores = read("marker_scores").set_index(["id", "marker"])
    assert scores["score"][1, "whereas"] == approx(2.466, abs=3e-3)
    assert scores["context"][1, "whereas"] == "The two brothers are not alike. Tom is tall whereas"


@pytest.mark.parametrize(
    ("sheet", "settings", "context"),
    [
        ("context,lhs,rhs\nIt rained.,We sang,it fell.", {}, "It rained. We sang. While"),
        ("story,lhs,rhs\nIt rained.,We sang,it fell.", {"context": "story"}, "It rained. We sang. While"),
        ('story,passage\nIt rained.,"We sang, while it fell."', {"context": "story"}, "It rained. We sang. While"),
        ("a,b,c\nIt rained.,We sang,it fell.", {"context": "a,b", "text": "c"}, "It rained. We sang. While"),
        ("a,b\nWe sang,it fell.", {"context": "a", "text": "b"}, "We sang. While"),
        ("context,lhs,rhs\nIt rained.,We sang,it fell.", {"context": "none"}, "We sang. While"),
    ],
)
def test_a_context_is_read_before_two_sides(write, sheet, settings, context):
    study = studies.load(write(IN_PLACE.format(""), "s.toml"))
    first = markers.candidates(study, passages.load(study, write(sheet), **settings)).iloc[0]
    assert (first["context"], first["continuation"]) == (context, "it fell.")


def test_a_context_is_read_before_word_rows(score, scorer):
    file = FAULTS / "context_word_rows.csv"
    for table in (score(file, *ROWS), word_rows.score(pd.read_csv(file), scorer, by="item")):
        assert list(table["surprisal"][::2]) == near(2.547, 2.753)


def test_a_column_that_may_be_the_context_stops_every_route(scorer, write):
    study = studies.load(FAULTS / "prefix_study")
    with pytest.raises(InputError, match=r'is `prefix` the context.*--context prefix.*context = "prefix"'):
        factorial.load(study)
    totals = aggregate.total(factorial.score(factorial.load(study, context="prefix"), scorer))
    assert list(totals[:2]) == near(14.402, 16.142)
    table = pd.DataFrame({"preamble": ["It was late."], "item": 1, "rt": 1, "rating": 1, "options": "a|b"})
    for route in (
        lambda: word_rows.score(table.assign(word="We"), scorer, by="item"),
        lambda: reading.load(table.assign(word="We"), by="item", response="rt"),
        lambda: rated_sentences(table.assign(sentence="We left.")),
        lambda: slots.load(studies.load("prepositions"), table.assign(text="We ___ left.")),
        lambda: passages.load(studies.load("instead"), table.assign(lhs="We left.", rhs="we ran.")),
    ):
        with pytest.raises(InputError, match="is `preamble` the context"):
            route()


@pytest.mark.parametrize("numbers", [[1, 2, 3, 4], [11, 12, 40, 41], [10, 20, 10, 20], [-1, 0, 0, 1]])
def test_numbers_may_run_on_from_text_to_text(scorer, numbers):
    rows = pd.DataFrame({"item": [1, 1, 2, 2], "n": numbers, "word": ["We", "left", "It", "fell"]})
    assert word_rows.score(rows, scorer, by="item", order="n")["surprisal"].notna().all()


def test_check_shows_any_table_or_study_as_the_model_will_read_it(capsys):
    def check(file, *flags):
        assert not main(["check", str(FAULTS / file), *flags])
        return capsys.readouterr().out

    assert "It is very young. ⟦It barks all night.⟧" in check("two_contexts.csv", "--context", "first,second")
    assert "item 2\n  Nora has no dog. ⟦It barks.⟧" in check("context_word_rows.csv", *ROWS)
    assert "⟦Who locked the door? Nobody knew.⟧" in check("question_region.csv", "--regions", "r1,r2,r3")
    assert "curly quotes (1)" in check("word_processor.csv")
    assert "alike. Tom is tall whereas⟦ Ben is short.⟧" in check("in_place_context")
    assert "So ⟦we stayed at home.⟧" in check("prefix_study/study.toml", "--context", "prefix")
    assert main(["check", str(FAULTS / "brackets.csv")]) and "row 2" in capsys.readouterr().err


def test_what_was_undone_is_counted_in_the_record_and_raises_no_warning(tmp_path, write, recwarn):
    items = write("text,options\nIt’s ___  Paris.,in|on\nWe’re ___ Rome.,in|on")
    record = json.loads(cells.run(tmp_path, "slot_study", items=str(items))("provenance.json"))
    (read,) = [entry for entry in record["data"] if entry["name"] == "items.csv"]
    assert read["changed"] == {"unusual spaces": 1, "curly quotes": 2} and record["warnings"] == []
