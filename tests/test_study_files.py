from pathlib import Path

import pytest

from inasmuch import studies
from inasmuch.errors import InputError
from inasmuch.studies import factorial, markers, passages

PAIRS = (
    'kind = "factorial"\nitems = "items.csv"\nconditions = ["good", "bad"]\n[[predictions]]\nname = "p"\nhigher '
    '= "good"\nlower = "bad"\n'
)
MARKERS = 'kind = "marker"\nitems = "items.csv"\nadverbial = "否则"\n[markers]\nA = ["不然，"]\nB = ["或者"]\n'


def test_format_1_still_opens():
    kinds = {type(studies.load(path)) for path in (Path(__file__).parent / "stored").glob("*-v1.toml")}
    assert kinds == {studies.MarkerStudy, studies.FactorialStudy, studies.SlotStudy}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIRS + 'regoin = "x"', r"\[predictions 1\]: unknown setting `regoin`"),
        (PAIRS + 'region = "verb"', "`region` has 'verb'. Use one of: sentence, text"),
        (PAIRS + 'skip_first = "no"', "must be true or false"),
        (PAIRS.replace('lower = "bad"', 'lower = "worse"'), "`lower` has 'worse'"),
        (PAIRS.replace("higher", "hihger"), "`higher` is missing. Is `hihger` meant"),
        (PAIRS.replace('"p"', "“p”"), "not valid TOML"),
        ("format = 2\n" + PAIRS, "Upgrade inasmuch"),
        (MARKERS.replace("或者", "不然，"), "listed twice"),
        (MARKERS + "[functions.C]\n", "unknown setting `C`"),
    ],
    ids=range(9),
)
def test_mistakes_are_named(write, text, message):
    with pytest.raises(InputError, match=message):
        studies.load(write(text, "study.toml"))


def test_minimal_pairs_may_have_a_column_per_condition(write):
    write("Item,Good,BAD,note\n007,Dogs bark.,Dogs barks.,x\n")
    sentences = factorial.load(studies.load(write(PAIRS, "study.toml")))
    assert sentences[["id", "condition", "text", "note"]].to_numpy().tolist() == [
        ["007", "good", "Dogs bark.", "x"],
        ["007", "bad", "Dogs barks.", "x"],
    ]


def test_columns_are_regions():
    row = factorial.load(studies.load("agreement")).iloc[1]
    assert row["text"] == "The label on the bottle are peeling off."
    assert row["text"][slice(*row["regions"]["verb"])] == " are"


def test_a_language_has_its_own_joins(write):
    write("passage,label\n快走。否则，会迟到。,a\n")
    language = '[language]\ncode = "zh"\nspace = ""\nfull_stop = "。"\ncomma = "，"\njoins = ["sentence", "comma"]\n'
    study = studies.load(write(MARKERS + language, "study.toml"))
    variants = markers.variants(study, passages.load(study))
    assert list(variants["context"]) == ["快走。不然，", "快走。或者", "快走，不然，", "快走，或者"]
    assert set(variants["continuation"]) == {"会迟到。"}
