"""Formulas, SyntaxGym suites and BLiMP files."""

import json
import math
import re
import zipfile
import zlib
from functools import partial

import cells
import numpy as np
import pandas as pd
import pytest
from conftest import needs_mirror
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from inasmuch import contrasts, studies
from inasmuch.contrasts import formulas
from inasmuch.corpora import suites
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.studies import factorial

VALUES = {("r", "a"): 1.0, ("r", "b"): 2.0, ("r", "c"): 4.0, ("r", "d"): 8.0}


def parse(text):
    return formulas.parse(re.sub(r"@(\w)", r"(1;%\1%)", text), {"1": "r"}, list("abcd"))


@pytest.mark.parametrize(
    ("text", "margin", "chance"),
    [
        ("@a < @b", 1, 0.5),
        ("@d - @c - @b > @a", 1, 0.5),
        ("@d - [@c - @b] + @a > 0", 7, 0.5),
        ("-(@a - @d) > 2.5", 4.5, math.nan),
        ("@a < @b & @d < @c", -4, 0.25),
        ("@a < @b & @a < @c", 1, 1 / 3),
        ("@a < @b & @c < @d & @a < @d", 1, 5 / 24),
        ("@a < @b | @a > @b & @c > @d", 1, 0.75),
        ("[@a < @b | @a > @b] & (@c > @d)", -4, 0.5),
        ("@a + @a = @b", 0.001 * math.log(2) + 2e-5, 0),
    ],
)
def test_a_formula(text, margin, chance):
    assert parse(text).root.margin(VALUES) == approx(margin)
    assert parse(text).chance == approx(chance, abs=0.006, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@a > > @b", "character 11: '>' cannot stand here"),
        ("[@a > @b", "character 19: it ends too soon"),
        ("@a + @b", "character 18: it ends too soon"),
        ("@a < @b < @c", "character 19: '<' cannot"),
        ("@a > (2;%b%)", "character 12: there is no region '2'"),
        ("@a > @z", "character 15: there is no condition 'z'. Use one of: a, b, c, d"),
        ("__import__('os').getcwd() > 0", "character 1: '_' cannot"),
        ("1 > 0", "character 3: this compares two numbers"),
        ("@a > 1e999", "too large"),
        (" ", "character 1: it ends too soon"),
        ("[" * 5000, "over 2,000 characters"),
    ],
    ids=range(11),
)
def test_a_bad_formula_gets_its_position(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@given(st.lists(st.sampled_from([*"[]()+-<>=&|;% \n2", "@a", "@b", "@a<@b"]), max_size=9))
def test_any_text_is_a_formula_or_gets_a_message(parts):
    try:
        assert math.isfinite(parse("".join(parts)).root.margin(VALUES))
    except InputError as error:
        assert "at character" in str(error)


def test_the_deepest_formulas_are_read():
    assert parse("-" * 1900 + "@a < @b").root.margin(VALUES) == 1
    assert parse("@a>0&[" * 150 + "@a>0" + "]" * 150).root.margin(VALUES) == 1


class Words:
    """Stands in for a scorer. A word's value depends on all the text up to its end, as a surprisal does."""

    def tokens(self, _, texts, **options):
        rows = [
            (item, *word.span(), self.value(text[: word.end()]))
            for item, text in enumerate(texts)
            for word in re.finditer(r"\s*\S+", text)
        ]
        return pd.DataFrame(rows, columns=["item", "start", "end", "surprisal"])

    def value(self, text):
        return zlib.crc32(text.encode()) / 2**28


def suite(*formulas):
    def item(number, *conditions):
        return {
            "item_number": number,
            "conditions": [
                {
                    "condition_name": name,
                    "regions": [{"region_number": n, "content": c} for n, c in enumerate(cells, 1)],
                }
                for name, cells in zip(("ok", "no-good"), conditions, strict=True)
            ],
        }

    return {
        "meta": {"name": "tiny", "metric": "sum"},
        "region_meta": {"1": "id", "2": "verb", "3": "sentence", "4": "verb"},
        "predictions": [{"type": "formula", "formula": formula} for formula in formulas],
        "items": [
            item(10, [" The dogs ", "are", "", "."], ["The dogs", "is ", "here", "."]),
            item(2, ["She", "is", " ", "."], ["She", "are", "in", "."]),
        ],
    }


def test_a_suite_is_read_as_it_is(write):
    path = write(json.dumps(suite("(3;%ok%) + 1 > (3;%no-good%)", "(*;%ok%) < (*;%no-good%)")), "tiny.json")
    study = studies.load(path)
    with pytest.warns(InasmuchWarning, match="is empty in ok, and counts as 0"):
        sentences = factorial.load(study)
    assert list(sentences["text"][:2]) == ["The dogs are .", "The dogs is here ."]
    assert study.columns == ["id (1)", "verb (2)", "sentence (3)", "verb (4)"]
    tokens = Words().tokens("", sentences["text"])
    effects = contrasts.effects(sentences, tokens, study.predictions)
    totals = tokens.groupby("item")["surprisal"].sum()
    assert effects["effect"][0] == approx(math.log(2) - Words().value("The dogs is here"))  # 1 is a bit
    assert effects["effect"][2] == approx(totals[1] - totals[0])
    long = contrasts.long_form(sentences, tokens, study.predictions[1:])
    assert (long["weight"] * long["value"])[long["id"] == "10"].sum() == approx(effects["effect"][2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s["predictions"].append("(2;%ok%) <"), r"\[predictions 2\]: the formula, at character 11"),
        (lambda s: s.update(predictions=[{"region_number": 2}]), r"\[predictions 1\]: `formula` is missing"),
        (lambda s: s["meta"].update(metric="median"), "`metric` has 'median'. Use 'sum' or 'mean'"),
        (lambda s: s["items"][1]["conditions"].pop(), "item 2 lacks the condition no-good"),
        (lambda s: s["items"][1].update(item_number=10), "item 10 has the condition 'ok' twice"),
        (lambda s: s["items"][0]["conditions"][0]["regions"][1].update(content=None), "`content` must be text"),
        (lambda s: s["items"][0]["conditions"][0]["regions"][1].pop("content"), r"items 1.conditions 1.regions 2"),
        (lambda s: s["region_meta"].pop("4"), "not in `region_meta`"),
        (lambda s: s.clear(), "no SyntaxGym suite"),
    ],
    ids=range(9),
)
def test_a_faulty_suite_is_named(write, change, message):
    change(values := suite("(2;%ok%) < (2;%no-good%)"))
    with pytest.raises(InputError, match=message):
        factorial.load(studies.load(write(json.dumps(values), "tiny.json")))


@needs_mirror
@pytest.mark.filterwarnings("ignore:.*mvrr")  # one of its items has the same text twice
def test_all_34_suites_agree_with_a_plain_reading_of_their_formulas():
    """The formulas are rewritten as Python here only, to have a reading that shares nothing with the parser."""
    paths = suites.download("syntaxgym")
    assert len(paths) == 34
    for path in paths:
        raw, expected = json.loads(path.read_text()), []
        for item in raw["items"]:
            values = {}
            for condition in item["conditions"]:
                words = []
                for region in condition["regions"]:
                    own = (words.append(w) or Words().value(" ".join(words)) for w in region["content"].split())
                    values[str(region["region_number"]), condition["condition_name"]] = sum(own)
            for formula in (prediction["formula"] for prediction in raw["predictions"]):
                code = re.sub(r"\((\d+);%(.*?)%\)", lambda cell, v=values: str(v[cell.groups()]), formula)
                code = code.translate({ord("["): "(", ord("]"): ")", ord("="): "=="})
                expected.append([str(item["item_number"]), int(eval(code, {"__builtins__": {}}))])
        study = studies.load(path)
        sentences = factorial.load(study)
        effects = contrasts.effects(sentences, factorial.score(sentences, Words()), study.predictions)
        verdicts = sentences[["id"]].drop_duplicates().merge(effects)
        assert verdicts[["id", "hit"]].to_numpy().tolist() == expected, path.name


def pairs(paradigm, term, *sentences):
    rows = [
        {"sentence_good": good, "sentence_bad": bad, "UID": paradigm, "linguistics_term": term, "pairID": str(9 - n)}
        for n, (good, bad) in enumerate(sentences)
    ]
    return "".join(json.dumps(row) + "\n" for row in rows)


AGREE = pairs("agree", "agreement", ("Dogs bark.", "Dogs barks."), ("She are here.", "She is here."))


def test_a_blimp_file_is_judged_by_whole_sentences(run, write):
    read = run("factorial_study", study=str(write(AGREE, "any name.jsonl")))
    verdicts = read("verdicts").assign(system="m")
    assert verdicts.to_csv(index=False).split() == ["id,prediction,system,correct", "9,agree,m,1", "8,agree,m,0"]
    for text, name, message in [
        (AGREE.replace('"Dogs bark."', '""'), "a.jsonl", "row 1: the sentence is empty"),
        (AGREE.replace("sentence_bad", "bad"), "a.jsonl", "`sentence_good` and `sentence_bad`"),
        (AGREE, "a.json", r"ends in \.jsonl"),
        (AGREE, "a.zip", "not a readable zip"),
    ]:
        with pytest.raises(InputError, match=message):
            factorial.load(studies.load(write(text, name)))


@needs_mirror
def test_every_paradigm_of_blimp_has_its_human_agreement():
    pairs, judgments = suites.download("blimp")
    study = studies.load(pairs)
    people = pd.read_csv(judgments).set_index("Condition")["total_mean"][[p.name for p in study.predictions]]
    assert (len(people), len(study._suite[0])) == (67, 134_000)
    assert people.mean() == approx(0.886, abs=5e-4)


@pytest.fixture
def run(tmp_path):
    return partial(cells.run, tmp_path)


def test_the_blimp_notebook(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "pairs.zip", "w") as archive:
        archive.writestr("data/agree.jsonl", AGREE)
        archive.writestr("data/case.jsonl", pairs("case", "s-selection", ("I saw him.", "I saw he.")))
    read = run("blimp", suites=str(tmp_path / "pairs.zip"))
    table = read("phenomena").set_index("phenomenon")["accuracy"]
    assert table.to_dict() == approx({"overall": 2 / 3, "agreement": 0.5, "argument structure": 1}, abs=1e-5)
    assert list(read("verdicts")["id"]) == ["agree/9", "agree/8", "case/9"]
    assert "66.7% for distilbert/distilgpt2. It does worst on agreement (50%)" in read("report.html")


def test_the_syntaxgym_notebook(run, write):
    write(json.dumps(suite("(2;%ok%) < (2;%no-good%)", "(2;%ok%) = (2;%no-good%)")), "suites/a.json")
    read = run("syntaxgym", suites=str(write(json.dumps(suite("(2;%ok%) > (2;%no-good%)")), "suites/b.json").parent))
    assert np.array_equal(read("accuracy")[["accuracy", "chance"]], [[1, 0.5], [0, 0], [0, 0.5]])
    assert read("overall").loc[0, ["predictions", "accuracy"]].tolist() == [2, 0.5]
    assert read("headline").loc[0, ["value", "baseline"]].tolist() == [0.5, 0.5]


def test_factors_and_ratings_reach_the_report(run, write):
    study = studies.load("wh-licensing")
    sentences = factorial.load(study, limit=5)
    items = sentences[["id", *study.factors, *study.columns]].assign(rating=range(20), note="=mine")
    write(items.to_csv(index=False))
    extra = '\n[[predictions]]\nname = "plain"\nhigher = "what_gap"\nlower = "that_gap"\n'
    read = run("factorial_study", study=str(write(study.path.read_text("utf-8") + extra, "study.toml")))
    assert len(read("regions")) == 20 * 7 and "note" in read("regions")
    assert list(read("accuracy")["chance"]) == [0.5, 0.5, 0.25, 0.5]
    assert set(read("factor_effects")["term"]) == {"filler", "site", "filler × site"}
    assert read("against_people").iloc[-1][["comparison", "people", "n"]].tolist() == ["plain", 1, 5]
    assert list(read("against_people_sentences")["n"]) == [20, 20]
    assert list(read("headline")["value"]) == list(read("effect_sizes")["effect"])


def test_a_design_with_no_prediction_leads_with_its_effects(run, write):
    write("id,number,text\n1,one,It is.\n1,two,It are.\n2,one,She is.\n2,two,She are.\n")
    study = write('kind = "factorial"\nitems = "items.csv"\n[factors]\nnumber = ["one", "two"]\n', "study.toml")
    read = run("factorial_study", study=str(study))
    assert list(read("headline")["value"]) == list(read("factor_effects")["effect"])
    assert json.loads(read("provenance.json"))["headline"]["held"] is None
