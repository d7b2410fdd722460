"""The model reads what people saw, in any language and from any experiment's files. Values are distilgpt2's."""

import io
import json
import sys
from pathlib import Path

import cells
import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import INPUTS, needs_mirror
from pytest import approx

from inasmuch import aggregate, environment, prose, studies, tables, unigram, word_rows
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.people import rated_sentences, reading
from inasmuch.studies import factorial
from inasmuch.tables import formats

ROWS = ["--word", "word", "--by", "item", "--order", "position"]


def near(*values):
    return approx(list(values), abs=6e-3, nan_ok=True)


@pytest.mark.parametrize(
    "text",
    [
        "She left|, he said|.",
        "a |well-|known |3-|year-|old",
        "pre- |and |post-war",
        "Nora|'s |dog |did|n't",
        'He |said |"|Go|!|" |and |left',
        'He |said |"Go" |"now"',
        "(|see |below|) |50|%",
        "l'|homme",
        "我昨天|看书了|，|买了|3|本",
        "コーヒー|を|飲む|。",
        "iPhone|很好",
        "한국어 |문장",
    ],
)
def test_the_rule_for_joining(text):
    assert "".join(prose.spaced([part.strip() for part in text.split("|")])) == text.replace("|", "")


def test_the_scorer_joins_by_that_rule_unless_it_is_given_a_separator(scorer):
    pairs = ["She left", "我昨天", "Nora locked the"], [", he said.", "看书了", "door. "]
    assert list(aggregate.total(scorer.tokens(*pairs))) == near(9.94, 21.02, 4.46)
    assert list(aggregate.total(scorer.tokens(*pairs, separator=" "))) == near(16.32, 27.90, 4.46)


def test_regions_and_word_rows_are_joined_by_it(score, write, scorer):
    chinese = near(22.336, 16.812, 16.513, 20.496)
    assert list(score("chinese_regions.csv", "--regions", "r1,r2,r3,r4")["surprisal"][:4]) == chinese
    values = score("hyphen_rows.csv", *ROWS).set_index("word")["surprisal"]
    assert list(values[["known", "year-", "old"]]) == near(0.866, 3.186, 0.006)
    write("id,f,r1,r2,r3,r4\n1,a,老师,昨天,买了,一本书。\n1,b,Nora,'s,dog,left\n")
    design = 'kind = "factorial"\nitems = "items.csv"\ncolumns = ["r1", "r2", "r3", "r4"]\n[factors]\nf = ["a", "b"]'
    assert list(factorial.load(studies.load(write(design, "s.toml")))["text"]) == [
        "老师昨天买了一本书。",
        "Nora's dog left",
    ]


def test_lingers_underscores(score, write):
    table = score("underscores.csv", *ROWS, "--add", "zipf")
    assert list(table["surprisal"][:4]) == near(23.780, 7.368, 12.989, 15.134) and table["zipf"].min() > 0
    assert list(score("underscores.csv", *ROWS, "--markup", "literal")["surprisal"][:2]) == near(34.126, 10.725)
    rare = write("word\n" + "\n".join(["We", "flew", "to", "New_York", "on", "a", "cold", "day"]))
    read, literal = (score(rare, "--word", "word", *flags).iloc[3] for flags in ([], ["--markup", "literal"]))
    assert (read["word"], literal["word"]) == ("New York", "New_York") and read["surprisal"] < literal["surprisal"] - 5


@pytest.mark.parametrize(
    "typed", ["*The keys is here, too.", "?? The keys is here%2C too.", "<p>The <b>keys</b> is<br>here, too.</p>"]
)
def test_marks_and_tags_are_not_scored(score, write, typed):
    table = score(write(pd.DataFrame({"text": [typed, "The keys is here, too."]}).to_csv(index=False)))
    assert table["surprisal"][0] == table["surprisal"][1] and table["input_text"][0] == typed
    assert table["text"][0] == "The keys is here, too."


def test_jspsychs_html(tmp_path):
    columns = {"sentence": "stimulus", "rating": "response"}
    read = cells.run(tmp_path, "acceptability", ratings=str(INPUTS / "html_ratings.csv"), **columns)
    assert read("sentences")["sum"][0] == approx(-31.678, abs=2e-3)
    record = json.loads(read("provenance.json"))
    assert read("sentences")["sentence"][0] == "The dog chased the cat." and record["warnings"] == []
    assert record["data"][0]["changed"]["HTML tags"] > 0 and str(INPUTS) not in read("report.html")


def test_a_context_that_is_a_label(score):
    assert "--context context" in score("context_factor.csv")
    assert list(score("context_factor.csv", "--context", "")["surprisal"][::2]) == near(26.341, 24.867)
    assert score("context_factor.csv", "--context", "context")["surprisal"].nunique() == 4


def test_rs_missing_value(score, write):
    table = score("r_na_regions.csv", "--regions", "subject,adverb,verb,end")
    assert list(table["surprisal"][4:]) == near(15.383, np.nan, 8.404, 8.378)
    assert score(write('"context","text"\nNA,"The nurse"\n'))["surprisal"][0] == approx(15.383, abs=2e-3)


@pytest.mark.parametrize(("value", "form"), [(True, "General"), (0.5, "0%")])
def test_a_cell_that_excel_converted_stops_a_text_but_not_a_label(score, tmp_path, value, form):
    book = openpyxl.Workbook()
    for row in (["text", "item"], [value, 1], ["It is.", value]):
        book.active.append(row)
    book.active["A2"].number_format = book.active["B3"].number_format = form
    book.save(tmp_path / "a.xlsx")
    assert "cell A2" in score(tmp_path / "a.xlsx")
    assert len(tables.read(tmp_path / "a.xlsx", ["item"])) == 2


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        ("item,word\n1,We\n1,left\n2,It\n2,fell", ["--word", "word"], "--by item"),
        ("n,word\n1,We\n2,left\n4,early", ["--word", "word", "--order", "n"], "skips a number"),
        (
            "word\n"
            + "\n".join(
                sorted(["the", "old", "man", "and", "a", "small", "dog", "were", "out", "on", "an", "icy", "road"])
            ),
            ["--word", "word"],
            "sorted",
        ),
        ("text,id\nIf it rains, we stay\nGo.,2", [], "cut short"),
        ("text,\nIf it rains, we stay\nGo.,", [], "row 2"),
        ("item,text\n1,We\n1,left\n1,early", [], "--word text"),
        ("prefix,text\nNora locked the,door", [], "--context prefix"),
        ("text\n1. We left.\n2. It fell.\n3. Go on.", [], "--markup literal"),
    ],
)
def test_two_readings_stop_the_command(score, write, content, flags, said):
    assert said in score(write(content), *flags)


def test_a_column_of_its_own_keeps_its_commas(score, write):
    assert list(score(write("text\nIf it rains, we stay\nGo."))["n_tokens"]) == [6, 2]


def test_the_flag_for_a_context_reaches_reading_times(tmp_path):
    layout = {"corpus": str(INPUTS / "reading_with_context.csv"), "by": "item", "order": "position", "response": "rt"}
    with environment.applied({"context": "context"}):
        read = cells.run(tmp_path, "reading_times", **layout)
    assert list(read("words")["surprisal"][:4]) == near(1.716, 7.939, 1.536, 4.475)


def test_a_factorial_context_is_read_and_not_scored(scorer):
    sentences = factorial.load(studies.load(INPUTS / "factorial_context"))
    expected = scorer.tokens("Nora had lost her keys.", "She rang the bell.")["surprisal"].sum()
    assert aggregate.total(factorial.score(sentences, scorer))[0] == approx(expected, abs=1e-3)


def test_a_region_that_one_item_leaves_empty(write):
    rows = [f"{n},{f},The dog {n},{'' if (n, f) == (2, 'a') else f + 'x'}" for n in range(4) for f in "ab"]
    write("\n".join(["id,f,subject,verb", *rows]))
    design = 'kind = "factorial"\nitems = "items.csv"\ncolumns = ["subject", "verb"]\n[factors]\nf = ["a", "b"]'
    with pytest.raises(InputError, match=r"row 6: the region `verb` is empty.*empty_regions = true"):
        factorial.load(studies.load(write(design, "s.toml")))
    assert len(factorial.load(studies.load(write("empty_regions = true\n" + design, "s.toml")))) == 8


def test_the_end_of_a_text(scorer, score, write):
    tokens = scorer.tokens("", ["We liked it.", "Go."], end=True).query("item == 0")
    assert tokens.iloc[-1][["token", "surprisal"]].tolist() == ["<|endoftext|>", approx(3.481, abs=2e-3)]
    assert score(write("text\nWe liked it."), "--end")["surprisal"][0] == approx(tokens["surprisal"].sum(), abs=1e-3)


def test_scores_land_on_the_rows_of_a_filtered_table(scorer):
    table = pd.DataFrame({"text": ["Go.", "We left early.", "It fell.", "Dogs bark."]})
    table["all"] = aggregate.mean(scorer.tokens("", table["text"]))
    some = table.iloc[[3, 1]].copy()
    some["own"] = aggregate.mean(scorer.tokens("", some["text"]))
    assert list(some["own"]) == approx(list(some["all"]), abs=1e-4)
    assert list(aggregate.mean(scorer.tokens("", some["text"]))) == list(some["own"])
    with pytest.raises(InputError, match="reset_index"):
        scorer.words("", pd.concat([some, some])["text"])


def test_hindi_words_keep_their_vowel_signs(tmp_path):
    read = cells.run(tmp_path, "acceptability", ratings=str(INPUTS / "hindi_ratings.csv"), language="hi")
    assert read("sentences")["SLOR"][0] == approx(-1.385, abs=2e-3)


def test_english_frequencies_are_not_given_to_german(score):
    assert "perhaps 'de'" in score("german_no_language.csv", *ROWS, "--add", "zipf")
    table = score("german_no_language.csv", *ROWS, "--add", "zipf", "--language", "de")
    assert list(table["zipf"][:3]) == near(7.48, 3.82, 3.20)
    assert word_rows.describe(pd.Series(["walrus", "tepid", "gnarled", "parsnip", "abacus"]))["zipf"].min() > 2


def test_chinese_reading_times(tmp_path, monkeypatch):
    layout = {"by": "item", "order": "position", "response": "rt", "language": "zh"}
    read = cells.run(tmp_path, "reading_times", corpus=str(INPUTS / "chinese_reading.csv"), spillover=0, **layout)
    assert list(read("words")["surprisal"][:4]) == near(22.336, 16.812, 5.228, 17.546)
    monkeypatch.setitem(sys.modules, "MeCab", None)
    with pytest.raises(InputError, match=r"need MeCab.*wordfreq\[mecab\]"):
        unigram.zipf(["水"], "ja")


@needs_mirror
def test_jaeger_and_colleagues_file_is_read_up_to_its_one_typo():
    file = Path(environment.setting("mirror"), "ropensci/pangoling/data-raw/expt1fulldata.txt")
    with pytest.raises(InputError, match=r"Row 30 has .* and row 421 has"):
        reading.load(file, "word", "item,condition", "pos", "rt")


@pytest.mark.parametrize("space", ["▁", "Ġ", " "])
def test_token_counts_in_any_spelling(write, space):
    counts = unigram.TokenCounts(write(json.dumps({f"{space}the": 900, f"{space}cat": 100}), "counts.json"))
    tokens = pd.DataFrame({"item": 0, "token": ["the" if space == "▁" else " the", " cat"]})
    assert list(counts(pd.Series(), tokens)) == near(0.11, 2.30)


def test_gpt2s_marks_for_whitespace_are_letters_in_sentencepiece(scorer):
    import dataclasses

    import tokenizers

    pieces = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in ["</s>", "▁a", "čas", "Ġ", "ĉu"]]))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    assert list(dataclasses.replace(scorer._profile, rules=pieces.to_str(), end=0).boundary_ids) == [0, 1]


def means(file):
    return list(rated_sentences(INPUTS / file).groupby("id", sort=False)["rating"].mean())


def test_ratings_as_experiments_save_them(write):
    with pytest.raises(InputError, match="two ratings or one with a decimal comma"):
        means("two_raters.csv")
    mended = pd.read_csv(INPUTS / "two_raters.csv").replace(",", ";", regex=True)
    assert means(write(mended.to_csv(index=False))) == means("two_raters_python.csv") == [4, 4, 4, 5, 1]
    assert means("labelled_scale.csv")[:2] == [7, 1]
    answers = mended.assign(rating=[json.dumps({"Q0": n}) for n in range(5)])
    assert means(write(answers.to_csv(index=False))) == [0, 1, 2, 3, 4]
    with pytest.warns(InasmuchWarning, match="3 rows have no sentence"):
        assert len(means("practice_rows.csv")) == 6


def test_a_point_between_thousands():
    with pytest.raises(InputError, match=r"row 2: the point in `rt` \('1.204'\)"):
        reading.load(INPUTS / "rt_thousands_de.csv", "word", "item", "position", "rt")


def test_lingers_questions_come_back_with_no_value(score):
    table = score("linger_questions.csv", "--word", "word", "--by", "item", "--order", "pos")
    assert list(table["surprisal"]) == near(10.979, 9.040, 10.617, np.nan)


def test_an_ibex_results_file(score, scorer, write):
    flags = ["--word", "Word", "--by", "Order number of item", "--order", "Word number"]
    question = "# Columns below this comment are as follows:\n# 1. Time.\n# 2. Answer.\n1,yes\n"
    expected = scorer.words("", "Later, dogs barked.", segmentation=["Later, dogs barked."])["surprisal"]
    for file in ("ibex_results.csv", write((INPUTS / "ibex_results.csv").read_text() + question)):
        assert list(score(file, *flags)["surprisal"]) == near(*expected)


def test_a_folder_with_a_file_per_participant(score, write):
    for name in ("ann", "bob"):
        folder = write((INPUTS / "hyphen_rows.csv").read_text(), f"all/{name}.csv").parent
    assert score(folder, *ROWS).groupby("participant")["surprisal"].sum().round(3).nunique() == 1


@pytest.mark.parametrize(("suffix", "said"), [("conllu", "# text"), ("rda", "write.csv"), ("rds", "write.csv")])
def test_another_format_is_named_with_the_way_to_a_table(score, write, suffix, said):
    assert said in score(write("# sent_id = 1", f"a.{suffix}"))


def test_pairs_under_other_names_and_a_paradigm_with_a_space():
    assert len(factorial.load(studies.load(INPUTS / "pairs_other_names.jsonl"))) == 4
    assert [p.name for p in studies.load(INPUTS / "blimp_uid_space.jsonl").predictions] == ["agr"]


@needs_mirror
def test_the_users_quotes_do_not_apply_to_a_public_set():
    from inasmuch.corpora import wikihow

    with environment.applied({"quotes": "literal", "encoding": "mac_roman"}):
        flagged = wikihow.load(5)
    pd.testing.assert_frame_equal(flagged, wikihow.load(5))


def test_a_formula_is_guarded_in_any_csv_and_restored(write, score):
    texts = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-1+1", "'=x", "-known", "=", "'tis"]
    data = formats.to_csv(pd.DataFrame({"text": texts, "=name": -1.5}))
    assert [cell[0] == "'" for cell in pd.read_csv(io.BytesIO(data))["text"]] == [True] * 5 + [False, False, True]
    assert list(tables.read(write(data), ["text"], markup="literal")["text"]) == texts
    assert score(write("text\n=1+1"))["text"][0] == "'=1+1"
