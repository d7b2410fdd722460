import cells
import numpy as np
import pandas as pd
import pytest
from conftest import needs_mirror
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from inasmuch import rank_connectives, studies
from inasmuch.corpora import pdtb, wikihow
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.papers import screening
from inasmuch.studies import slots
from inasmuch.studies.slots import choices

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


def relations(write, raw, *annotation):
    write(raw, "c/raw/01/doc")
    return pdtb.read(write(pipe(raw, *annotation) + "\r\n", "c/gold/01/doc").parents[2])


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
    screened = screening.screen(TED, english)
    assert screening.counts(TED, screened)["relations"].sum() == 289
    for item, relation in zip(
        screening.to_slots(TED, screened).itertuples(), screened.query("reason == 'kept'").itertuples(), strict=True
    ):
        words = "".join(filter(str.isalnum, slots.fill(item.text, item.original, item.position).lower()))
        assert words in "".join(filter(str.isalnum, relation.raw.lower())) or "..." in item.original


@needs_mirror
def test_gdtb_and_wikihow():
    screened = screening.screen(STUDY, pdtb.explicit(pdtb.read("gdtb")), balanced=True)
    assert (screened["reason"] == "several senses").sum() == 120  # 60 connectives, each on two rows
    items = screening.to_slots(STUDY, screening.balance(screened))
    assert set(items["sense"]) == set(STUDY.options)
    for _, originals in items.groupby("sense")["original"]:
        first, second = originals.value_counts().iloc[:2]
        assert first - second <= 1 and len(originals) <= 18
    assert not items["text"].str.contains(r"(?i)\b(?:and|but|or),? ___").any()
    assert not items["text"].str.contains(r"\w (?:[,.] |n't)").any()
    assert list(screening.balance(screened, seed=1)["id"]) != list(items["id"])
    crowd = wikihow.load()
    assert (len(crowd), set(crowd.groupby("id").size()), set(crowd["label"])) == (1250, {5}, set(wikihow.LABELS))
    assert not (crowd["context"] + crowd["sentence"]).str.contains("<").any()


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
    assert list(screening.screen(STUDY, relations(write, raw, *annotation), balanced=True)["reason"]) == [reason]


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
    found = relations(write, raw, *annotation)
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
    twice = pdtb.read(write("\n".join(rows), "c/gold/doc").parents[1])
    assert list(screening.screen(STUDY, twice, balanced=True)["reason"]) == ["several senses"] * 2


def test_a_discontinuous_original_after_a_byte_order_mark(write):
    raw = "\ufeffHello there. On the one hand, tea is cheap. On the other hand, coffee is dear. Bye."
    found = relations(
        write, raw, "On the one hand|On the other hand", "tea is cheap", "coffee is dear", "Comparison.Contrast"
    )
    items = screening.to_slots(TED, screening.screen(TED, found), context=1)
    sentences = slots.candidates(TED, items).set_index("option")["sentence"]
    assert items["context"][0] == "Hello there."
    assert sentences[items["original"][0]] == raw[14:-5]
    assert sentences["but"] == "Tea is cheap. But coffee is dear."


def test_tokenised_text_gets_its_spacing_back(write):
    raw = "Ann 's \" well - made \" boat ( a ketch ) did n't sink , because it 's light , dry , and new ."
    found = relations(write, raw, "because", "boat", "it 's light", "Contingency.Cause.Reason")
    text = screening.to_slots(STUDY, screening.screen(STUDY, found))["text"][0]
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
    assert slots.fill(text, option, position) == expected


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
    assert slots.fill(text, option, bare=True) == expected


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


def test_mean_and_sum_can_choose_differently():
    scored = pd.DataFrame({"id": "1", "option": list("abc"), "mean": [2, 1, 1], "sum": [4, 5, 6]})
    items = pd.DataFrame({"id": ["1"], "sense": "s", "original": "a"})
    assert slots.choose(scored, items).loc[0, ["predicted", "tied", "options"]].tolist() == ["b", True, 3]
    assert slots.choose(scored, items, "sum").loc[0, ["predicted", "tied"]].tolist() == ["a", False]


CHOSEN = pd.DataFrame(
    {"id": list("1234"), "sense": "s", "original": list("aabb"), "predicted": list("aaab"), "options": 4}
)


def votes(*per_item):
    rows = [(str(n), f"w{w}", choice) for n, own in enumerate(per_item, 1) for w, choice in enumerate(own)]
    return pd.DataFrame(rows, columns=["id", "worker", "choice"]).merge(CHOSEN[["id", "sense", "original"]])


@pytest.mark.parametrize("order", ["abc", "bac"])
def test_tied_options_share_the_credit_in_any_order(order):
    scored = pd.DataFrame({"id": "1", "option": list(order), "mean": [1.0, 1.0, 2.0]})
    chosen = slots.choose(scored, CHOSEN.head(1))
    assert choices.hits({"model": chosen})["hit"][0] == 0.5
    assert choices.distribution(chosen, "predicted").set_index("chosen")["count"].to_dict() == {"a": 0.5, "b": 0.5}
    assert choices.majority(votes("aab"), chosen)["with_model"][0] == 0.5
    assert choices.cases(votes("aaa"), chosen)["model_recovers"][0] == 0.5


@pytest.mark.parametrize("first", [[np.nan, np.nan], [np.nan, 1.0]])
def test_a_slot_without_its_scores_is_missing_and_not_a_miss(first):
    scored = pd.DataFrame({"id": list("1122"), "option": list("abab"), "mean": [*first, 1.0, 2.0]})
    with pytest.warns(InasmuchWarning, match="Item 1: an option has no score"):
        chosen = slots.choose(scored, CHOSEN.head(2))
    assert list(choices.hits({"model": chosen})["hit"].head(2)) == approx([np.nan, 1], nan_ok=True)
    assert list(chosen["tied"]) == [False, False]
    assert np.isnan(choices.majority(votes("aab"), chosen)["with_model"][0])
    assert list(choices.cases(votes("aaa"), chosen)["case"]) == ["2"]


def test_baselines():
    means = choices.hits({"model": CHOSEN.assign(original=list("aaab"), predicted="b")}).groupby("system")["hit"].mean()
    assert means.to_dict() == {"model": 0.25, "random": 0.25, "most common": 0.75, "most common, held out": 0.75}
    means = choices.hits({"model": CHOSEN}).groupby("system")["hit"].mean()
    assert (means["most common"], means["most common, held out"]) == (0.5, 0)


def test_a_tied_majority_shares_the_credit():
    table = choices.majority(votes("aab", "ab", "bbc", "cc"), CHOSEN)
    assert list(table["majority"]) == ["a", "a | b", "b", "c"]
    assert list(table["with_original"]) == [1, 0.5, 1, 0]
    assert list(table["with_model"]) == [1, 0.5, 0, 0]
    assert list(table["most_common"]) == [0, 0, 1, 1]


def test_chi_square_and_the_permutation_test():
    """Twenty unanimous judgments give chi2 = 20, but only 2 of the 6 ways to split four items are as extreme."""
    row = choices.association(votes("aaaaa", "aaaaa", "bbbbb", "bbbbb")).iloc[0]
    assert (row["chi2"], row["df"]) == approx((20, 1))
    assert row["p_permutation"] == approx(1 / 3, abs=0.02)
    assert np.isnan(choices.association(votes("ab", "ab"))["chi2"][0])


def test_cases():
    assert list(choices.cases(votes("aaa", "aab", "bbb", "bba"), CHOSEN.assign(predicted="a"))["case"]) == ["2A", "2B"]
    assert list(choices.cases(votes("ab", "ba", "cc", "cb"), CHOSEN)["case"]) == ["1", "3"]


def test_judgments_come_back_on_the_task_sheet(write):
    items = slots.load(STUDY, limit=3)
    sheet = choices.task_sheet(items)
    assert "original" not in sheet
    filled = sheet.assign(worker="w", choice=sheet["option_1"].str.upper())
    assert list(choices.read_judgments(write(filled.to_csv()), items)["choice"]) == list(sheet["option_1"])
    with pytest.raises(InputError, match="row 2: 'whence' is not an option"):
        choices.read_judgments(write(filled.assign(choice="whence").to_csv()), items)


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
