import cells
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from conftest import needs_mirror
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from inasmuch import rank_connectives, stats, studies
from inasmuch.corpora import pdtb, wikihow
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.papers import screening
from inasmuch.studies import slots
from inasmuch.studies.slots.filling import fill

STUDY, TED = studies.load("connectives", "slot"), studies.load("connectives-ted", "slot")
HANDS = "on the one hand, ... on the other hand,"


def pipe(raw, connective, arg1, arg2, *senses):
    def spans(parts):
        return ";".join(f"{raw.index(part)}..{raw.index(part) + len(part)}" for part in parts.split("|"))

    fields = dict(zip((8, 9), senses, strict=False)) | {
        0: "Explicit",
        1: spans(connective),
        14: spans(arg1),
        20: spans(arg2),
    }
    return "|".join(fields.get(number, "") for number in range(34))


def corpus(write, raw, *annotation):
    write(raw, "c/raw/01/doc")
    return write(pipe(raw, *annotation) + "\r\n", "c/gold/01/doc").parents[2]


@needs_mirror
def test_ted_mdb():
    english = pdtb.explicit(pdtb.read("ted-mdb"))
    assert len(english) == 289
    assert english["connective"].str.lower().value_counts().head(5).to_dict() == {
        "and": 124,
        "but": 46,
        "so": 19,
        "if": 17,
        "because": 15,
    }
    for row in english.itertuples():
        for start, end in row.connective_spans:  # whole words: an offset that is one out would cut one
            assert row.raw[start].isalpha() and not row.raw[start - 1].isalpha() and not row.raw[end].isalpha()
    assert "und" in set(pdtb.explicit(pdtb.read("ted-mdb-de"))["connective"])
    screened = screening.screen(TED, "ted-mdb")
    assert screened["reason"].count() == 289
    for item, relation in zip(
        screening.draw(TED, screened).itertuples(), screened.query("reason == 'kept'").itertuples(), strict=True
    ):
        words = "".join(filter(str.isalnum, fill(item.text, item.original, item.position).lower()))
        assert words in "".join(filter(str.isalnum, relation.raw.lower())) or "..." in item.original


@needs_mirror
def test_gdtb_and_wikihow():
    screened = screening.screen(STUDY, "gdtb", balanced=True)
    assert (screened["reason"] == "several senses").sum() == 120  # 60 connectives, each on two rows
    items = screening.draw(STUDY, screened, 18)
    assert set(items["sense"]) == set(STUDY.options)
    for _, originals in items.groupby("sense")["original"]:
        first, second = originals.value_counts().iloc[:2]
        assert first - second <= 1 and len(originals) <= 18
    assert not items["text"].str.contains(r"(?i)\b(?:and|but|or),? ___").any()
    assert not items["text"].str.contains(r"\w (?:[,.] |n't)").any()
    assert list(screening.draw(STUDY, screened, 18, seed=1)["id"]) != list(items["id"])
    crowd = wikihow.load()
    assert (len(crowd), set(crowd.groupby("id").size()), set(crowd["label"])) == (
        1250,
        {5},
        {"plausible", "neutral", "implausible"},
    )
    assert not (crowd["context"] + crowd["continuation"]).str.contains("<").any()


@pytest.mark.parametrize(
    "line", ["Explicit|1..2", "Nonsense" + "|" * 33, "Explicit|1..99" + "|" * 32, "Explicit|a-b" + "|" * 32]
)
def test_a_bad_row_names_its_file_and_line(write, line):
    write("Short text.", "c/raw/doc")
    with pytest.raises(InputError, match="doc, line 2: "):
        pdtb.read(write("\n" + line, "c/ann/doc").parents[1])


@pytest.mark.parametrize(
    ("raw", "annotation", "reason"),
    [
        ("She sang and danced.", ("and", "She sang", "danced", "Expansion.Conjunction"), "coordinated verb phrases"),
        ("She sang and he played.", ("and", "She sang", "he played", "Expansion.Conjunction"), "kept"),
        (
            "She sang and he played.",
            ("and", "She sang", "he played", "Expansion.Conjunction", "Temporal.Synchronous"),
            "several senses",
        ),
        (
            "He left after eating lunch.",
            ("after", "He left", "eating lunch", "Temporal.Asynchronous.Succession"),
            "prepositional use",
        ),
        (
            "It ended. So who won?",
            ("So", "It ended", "who won", "Contingency.Cause+SpeechAct.Result+SpeechAct"),
            "pragmatic use",
        ),
        (
            "She sang. He also played.",
            ("also", "She sang", "He|played", "Expansion.Conjunction"),
            "connective inside its argument",
        ),
    ],
)
def test_screening(write, raw, annotation, reason):
    assert list(screening.screen(STUDY, corpus(write, raw, *annotation), balanced=True)["reason"]) == [reason]


@pytest.mark.parametrize(
    ("raw", "annotation", "reason"),
    [
        ("It rained, and thus we left.", ("thus", "It rained", "we left", "Result"), "after and, but or or"),
        ("It rained. But, thus, we left.", ("thus", "It rained", "we left", "Result"), "after and, but or or"),
        ("We met at Thor thus we left.", ("thus", "We met at Thor", "we left", "Result"), "kept"),
        ("It rained. And so we left.", ("And", "It rained", "we left", "Conjunction"), "before another connective"),
        (
            "It rained. And so many people were cold.",
            ("And", "It rained", "so many people were cold", "Conjunction"),
            "kept",
        ),
        ("We left only when it rained.", ("when", "We left", "it rained", "Synchronous"), "connective has a modifier"),
        (
            "We left two days after it rained.",
            ("after", "We left", "it rained", "Succession"),
            "connective has a modifier",
        ),
        (
            "She sings. She has also opened a shop.",
            ("also", "She sings", "opened a shop", "Conjunction"),
            "no full clause follows",
        ),
        ("She sings. He also plays.", ("also", "She sings", "He|plays", "Conjunction"), "no full clause follows"),
        (
            "She sings. In addition to this, he plays.",
            ("In addition", "She sings", "he plays", "Conjunction"),
            "no full clause follows",
        ),
        ("It rained, so we'll leave.", ("so", "It rained", "we'll leave", "Result"), "kept"),
        ("When it rained, we left.", ("When", "we left", "it rained", "Synchronous"), "before its main clause"),
        ("Although it rained, we left.", ("Although", "we left", "it rained", "Arg1-as-denier"), "kept"),
    ],
)
def test_slots_that_an_option_would_break_are_screened_out(write, raw, annotation, reason):
    found = corpus(write, raw, *annotation)
    assert [screening.screen(STUDY, found, strict=strict)["reason"][0] for strict in (True, False)] == [
        reason,
        "kept",
    ]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.integers(1, 20), st.integers(0, 3))
def test_no_connective_dominates_a_balanced_sample(sizes, per_sense, seed):
    pool = pd.DataFrame({"original": np.repeat(range(len(sizes)), sizes), "sense": "s", "reason": "kept"})
    first, second, *_ = [*screening.balance(pool, per_sense, seed)["original"].value_counts(), 0]
    assert first - second <= 1
    runner_up = sorted([1, *sizes])[-2]
    assert len(screening.balance(pool, per_sense, seed)) == min(per_sense, np.minimum(sizes, runner_up).sum())
    assert len(screening.balance(pool, per_sense, seed, even=False)) == min(per_sense, sum(sizes))


def test_a_second_sense_on_a_row_of_its_own(write):
    raw = write("She sang and he played.", "c/raw/doc").read_text()
    rows = [pipe(raw, "and", "She sang", "he played", s) for s in ("Expansion.Conjunction", "Temporal.Synchronous")]
    twice = write("\n".join(rows), "c/gold/doc").parents[1]
    assert list(screening.screen(STUDY, twice, balanced=True)["reason"]) == ["several senses"] * 2


def test_a_discontinuous_original_after_a_byte_order_mark(write):
    raw = "\ufeffHello there. On the one hand, tea is cheap. On the other hand, coffee is dear. Bye."
    found = corpus(
        write, raw, "On the one hand|On the other hand", "tea is cheap", "coffee is dear", "Comparison.Contrast"
    )
    items = screening.draw(TED, screening.screen(TED, found), context=1)
    sentences = slots.candidates(TED, items).set_index("option")["continuation"]
    assert items["context"][0] == "Hello there."
    assert sentences[items["original"][0]] == raw[14:-5]
    assert sentences["but"] == "Tea is cheap. But coffee is dear."


def test_a_folders_text_loses_what_a_word_processor_adds(write):
    raw = "It’s late [1]. We left the har\u00adbour because it wasn’t\u00a0safe."
    found = corpus(write, raw, "because", "We left", "it wasn’t\u00a0safe", "Contingency.Cause.Reason")
    item = screening.draw(STUDY, screening.screen(STUDY, found), context=1).iloc[0]
    assert (item["context"], item["text"]) == ("It's late [1].", "We left the harbour ___ it wasn't safe.")


def test_tokenised_text_gets_its_spacing_back(write):
    raw = "Ann 's \" well - made \" boat ( a ketch ) did n't sink , because it 's light , dry , and new ."
    found = corpus(write, raw, "because", "boat", "it 's light", "Contingency.Cause.Reason")
    text = screening.draw(STUDY, screening.screen(STUDY, found))["text"][0]
    assert text == "Ann's \"well-made\" boat (a ketch) didn't sink, ___ it's light, dry, and new."


@pytest.mark.parametrize(
    ("text", "option", "position", "expected"),
    [
        ("It rained. ___ we left.", "as a result,", "", "It rained. As a result, we left."),
        ("It rained. ___, we left.", "as a result,", "", "It rained. As a result, we left."),
        ("It rained. ___ we left.", "(nothing)", "", "It rained. We left."),
        ('He said. "___ we left."', "so", "", 'He said. "So we left."'),
        ("It rained, ___ we left.", "so", "", "It rained, so we left."),
        ("It rained, ___ we left.", "thus,", "", "It rained; thus, we left."),
        ("It rained ___ we left.", "(nothing)", "", "It rained; we left."),
        ("It rained; ___ we left.", "so", "", "It rained, so we left."),
        ("It rained, and ___ we left.", "thus,", "", "It rained, and thus, we left."),
        ("We ___ left.", "also,", "inside", "We also left."),
        ("We ___ left.", "(nothing)", "inside", "We left."),
        ("We, ___, left.", "(nothing)", "inside", "We left."),
        ("We left, ___.", "however,", "", "We left, however."),
        (
            "(___) tea is cheap, ___ coffee is dear.",
            HANDS,
            "",
            "On the one hand, tea is cheap; on the other hand, coffee is dear.",
        ),
        ("(___) tea is cheap, ___ coffee is dear.", "but", "", "Tea is cheap, but coffee is dear."),
        ("___ it rains, (___) we stay.", "if ... then", "", "If it rains, then we stay."),
        ("___ it rains, (___) we stay.", "when", "", "When it rains, we stay."),
    ],
)
def test_substitution(text, option, position, expected):
    assert fill(text, option, position) == expected


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("It rained. ___ we left.", "as a result,", "It rained. As a result we left."),
        ("It rained, ___ we left.", "thus,", "It rained, thus we left."),
        ("It rained; ___ we left.", "so", "It rained; so we left."),
        ("It rained, ___ we left.", "(nothing)", "It rained, we left."),
        (
            "(___) tea is cheap, ___ coffee is dear.",
            HANDS,
            "On the one hand tea is cheap, on the other hand coffee is dear.",
        ),
    ],
)
def test_a_bare_option_changes_no_punctuation(text, option, expected):
    assert fill(text, option, bare=True) == expected


def test_a_users_slots(write):
    good = (
        "text,options,original,sense\nI ran ____ fell.,and | but |,And,\nI left ___ it "
        "rained.,,as,Contingency.Cause.Reason\n"
    )
    items = slots.load(STUDY, write(good))
    assert items[["sense", "original", "options"]].to_numpy().tolist() == [
        ["all", "and", ["and", "but", "(nothing)"]],
        ["Reason", "as", STUDY.options["Reason"]],
    ]
    with pytest.raises(InputError, match=r"(?s)row 4: `text` needs.*row 5: unknown sense.*row 6: the original 'so'"):
        slots.load(STUDY, write(good + "No slot.,a|b,a,\nA ___.,,a,Whim\nB ___.,a|b,so,\n"))


STEPS = cells.steps("connectives")
ITEMS = pd.DataFrame({"id": list("1234"), "sense": "s", "text": "A ___ b.", "original": list("aabb")})


def scored(*per_item, options="abcd"):
    """Candidates with these scores, or with the lowest score for the option that is named."""
    rows = []
    for number, scores in enumerate(per_item, 1):
        values = [float(option != scores) for option in options] if isinstance(scores, str) else scores
        rows += [(str(number), "s", option, option, value) for option, value in zip(options, values, strict=True)]
    return pd.DataFrame(rows, columns=["id", "sense", "option", "answer", "score"])


def votes(*per_item):
    rows = [(str(n), f"w{w}", choice) for n, own in enumerate(per_item, 1) for w, choice in enumerate(own)]
    return pd.DataFrame(rows, columns=["id", "worker", "choice"]).merge(ITEMS[["id", "sense", "original"]])


def cases(given, chosen):
    return [STEPS.case_of(rows, chosen, 0.2) for _, rows in given.groupby("original")]


def test_a_prediction_has_its_text_hit_and_margin():
    candidates = scored([1, 3, 4], [2, 0.5, 9], options="abc")
    table = slots.predictions(candidates, ITEMS.head(2))
    assert table[["text", "label", "predicted", "hit", "margin", "options"]].to_numpy().tolist() == [
        ["A ___ b.", "a", "a", 1, 2, 3],
        ["A ___ b.", "a", "b", 0, 1.5, 3],
    ]
    several = slots.predictions(candidates, ITEMS.head(2), pd.Series(list("cbab"), list("1122")))
    assert (list(several["label"]), list(several["hit"])) == (["b", "b"], [0, 1])


@pytest.mark.parametrize("order", ["abc", "bac"])
def test_tied_options_share_the_credit_in_any_order(order):
    candidates = scored([1.0, 1.0, 2.0], options=order)
    chosen = slots.predictions(candidates, ITEMS.head(1))
    assert chosen.loc[0, ["hit", "tied", "margin"]].tolist() == [0.5, True, 0]
    assert slots.agreement({"model": candidates}, ITEMS.head(1))["hit"][0] == 0.5
    figure, counts = slots.choice_maps(chosen, candidates)
    plt.close(figure)
    assert counts.set_index("chosen")["count"].to_dict() == {"a": 0.5, "b": 0.5}
    assert STEPS.majorities(votes("aab"), chosen)["with_model"][0] == 0.5
    assert cases(votes("aaa"), chosen)[0]["model_recovers"] == 0.5


@pytest.mark.parametrize("first", [[np.nan, np.nan], [np.nan, 1.0]])
def test_a_slot_without_its_scores_is_missing_and_not_a_miss(first):
    candidates = scored(first, [1.0, 2.0], options="ab")
    with pytest.warns(InasmuchWarning, match="Item 1: an option has no score"):
        chosen = slots.predictions(candidates, ITEMS.head(2))
    hits = slots.agreement({"model": candidates}, ITEMS.head(2))
    assert list(hits["hit"].head(2)) == approx([np.nan, 1], nan_ok=True)
    assert list(chosen["tied"]) == [False, False]
    assert np.isnan(STEPS.majorities(votes("aab"), chosen)["with_model"][0])
    assert cases(votes("aaa"), chosen)[0]["case"] == "2"


def test_baselines():
    def means(candidates, items):
        return slots.agreement({"model": candidates}, items).groupby("system")["hit"].mean().to_dict()

    found = means(scored(*"bbbb"), ITEMS.assign(original=list("aaab")))
    assert found == {"model": 0.25, "random": 0.25, "most common": 0.75, "most common, held out": 0.75}
    found = means(scored(*"aaab"), ITEMS)
    assert (found["most common"], found["most common, held out"]) == (0.5, 0)


def test_a_word_that_only_one_item_offers_is_no_commonest_answer():
    own = pd.DataFrame({"id": list("112233"), "option": list("axbycz"), "score": 0.0})
    hits = slots.agreement({"model": own}, ITEMS.head(3).assign(original=list("abc")))
    assert list(hits.loc[hits["system"] == "most common", "hit"]) == approx([1 / 3] * 3)


def test_a_tied_majority_shares_the_credit():
    table = STEPS.majorities(votes("aab", "ab", "bbc", "cc"), slots.predictions(scored(*"aaab"), ITEMS))
    assert list(table["majority"]) == ["a", "a | b", "b", "c"]
    assert list(table["with_original"]) == [1, 0.5, 1, 0]
    assert list(table["with_model"]) == [1, 0.5, 0, 0]
    assert list(table["most_common"]) == [0, 0, 1, 1]


def test_chi_square_and_the_permutation_test():
    """Twenty unanimous judgments give chi2 = 20, but only 2 of the 6 ways to split four items are as extreme."""
    row = STEPS.association(votes("aaaaa", "aaaaa", "bbbbb", "bbbbb"))
    assert (row["chi2"], row["df"]) == approx((20, 1))
    assert row["p_permutation"] == approx(1 / 3, abs=0.02)
    assert np.isnan(STEPS.association(votes("ab", "ab"))["chi2"])


def test_cases():
    chosen = slots.predictions(scored(*"aaaa"), ITEMS)
    assert [each["case"] for each in cases(votes("aaa", "aab", "bbb", "bba"), chosen)] == ["2A", "2B"]
    assert [each["case"] for each in cases(votes("ab", "ba", "cc", "cb"), chosen)] == ["1", "3"]


def test_judgments_come_back_on_the_task_sheet(write, tmp_path):
    sheet = cells.run(tmp_path, "connectives", limit=3)("task_sheet")
    assert "original" not in sheet
    candidates = slots.candidates(STUDY, slots.load(STUDY, limit=3))
    filled = sheet.assign(worker="w", choice=sheet["option_1"].str.upper() + ",")
    assert list(STEPS.read_judgments(write(filled.to_csv()), candidates)["choice"]) == list(sheet["option_1"])
    for wrong, message in [
        (filled.assign(choice="whence"), "row 2: 'whence' is not an option"),
        (filled.assign(item="z"), "row 2: there is no item 'z'"),
        (filled.assign(worker=""), "row 2: `item` or `worker` is empty"),
        (pd.concat([filled, filled]), "row 5: 'w' has already judged"),
    ]:
        with pytest.raises(InputError, match=f"(?s)items.csv.*{message}"):
            STEPS.read_judgments(write(wrong.to_csv()), candidates)


def test_a_tie_for_the_commonest_is_stated_and_the_verdict_stands_beside_its_own_baseline(write, tmp_path):
    items = pd.read_csv(STUDY.items).query("sense == 'Reason'").head(2).assign(original=["since", "because"])
    read = cells.run(tmp_path, "connectives", corpus=str(write(items.to_csv(index=False))))
    assert "no one commonest connective: Reason (because, since)" in read("provenance.json")
    assert list(read("headline")["baseline"]) == [0.2, 0.2]
    tests = read("against_baselines")
    assert tests.loc[tests["a"] == "most common, held out", "not_tested"].tolist() == ["biased by holding out"]


def test_items_with_no_originals_give_no_empty_table(write, tmp_path):
    items = pd.read_csv(STUDY.items).head(2).drop(columns="original")
    read = cells.run(tmp_path, "connectives", corpus=str(write(items.to_csv(index=False))))
    assert all(len(read(path.stem)) for path in (tmp_path / "connectives").glob("*.csv"))
    assert read("predictions")["predicted"].notna().all()


@pytest.mark.parametrize(
    ("notebook", "given", "tables"),
    [
        ("connectives", "corpus", ["table1_agreement", "table4_senses"]),
        ("slot_study", "items", ["agreement", "per_sense"]),
    ],
)
def test_one_accuracy_has_one_interval_over_frames(notebook, given, tables, write, tmp_path):
    nouns = ["table", "floor", "shelf", "roof"]
    rows = [
        (f"{who} ___ the {noun}.", noun, "on" if noun != "roof" else "of")
        for noun in nouns
        for who in ("It is", "They are")
    ]
    items = pd.DataFrame(rows, columns=["text", "frame", "original"]).assign(options="on|of")
    read = cells.run(tmp_path, notebook, **{given: str(write(items.to_csv(index=False)))})
    by_frame = stats.accuracy(read("predictions").assign(frame=items["frame"]), cluster="frame").iloc[0]
    assert by_frame["ci_low"] < stats.accuracy(read("predictions"))["ci_low"][0]
    for name in [*tables, "headline"]:
        assert read(name).loc[0, ["ci_low", "ci_high"]].tolist() == approx(
            list(by_frame[["ci_low", "ci_high"]]), abs=1e-4
        )


def test_a_rating_is_set_only_against_the_sentence_that_was_rated(write, tmp_path):
    items = pd.read_csv(studies.load("prepositions").items).head(6).assign(rating=[5, 1, 4, 3, 2, 7])
    items.loc[5, "original"] = None
    with pytest.warns(InasmuchWarning, match="no original"):
        read = cells.run(tmp_path, "slot_study", items=str(write(items.to_csv(index=False))))
    own = read("sentences").merge(items, left_on=["id", "option"], right_on=["id", "original"])
    fit = read("against_people").set_index("measure").loc["sentence"]
    assert (fit["n"], fit["r"]) == (5, approx(-own["rating"].corr(own["mean"]), abs=1e-4))


def test_ranking_connectives(scorer):
    table = rank_connectives("We stayed at home.", "It was raining.", "Contingency.Cause.Reason", scorer)
    assert set(table["connective"]) == set(STUDY.options["Reason"])
    assert table["probability"].sum() == approx(1)
    assert table["probability"].is_monotonic_decreasing
    assert table.set_index("connective").loc["because", "text"] == "We stayed at home because it was raining."
    with pytest.raises(InputError, match="Unknown sense 'Whim'"):
        rank_connectives("A.", "B.", "Whim", scorer)


@needs_mirror
def test_the_notebook_follows_the_paper_on_ted(tmp_path):
    read = cells.run(tmp_path, "connectives", corpus="ted-mdb", limit=13, context=1)
    assert read("screening")["relations"].sum() == 289
    commas = (
        read("sentences").query("~option.str.contains(r'\\.|nothing')").set_index("id")["sentence"].str.count("[,;]")
    )
    assert commas.groupby("id").nunique().eq(1).all()
    assert read("table4_senses")[["paper: gpt2", "paper: crowd_majority"]].isna().all(axis=None)
    bare = read("punctuation").query("punctuation == 'bare'")
    assert list(bare["accuracy"]) == list(read("table1_agreement")["accuracy"].head(2))
    sizes = read("generic").query("sense == 'all'").set_index("system")["n"]
    assert [sizes["corpus"], sizes["original"]] == [(read("screened")["reason"] == "kept").sum(), 13]
