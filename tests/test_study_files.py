from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from inasmuch import contrasts, studies
from inasmuch.contrasts import Prediction
from inasmuch.errors import InputError
from inasmuch.studies import factorial, markers
from inasmuch.studies.files import settings
from inasmuch.studies.files.definition import FactorialStudy, MarkerStudy, SlotStudy
from inasmuch.studies.markers import passages

PAIRS = (
    'kind = "factorial"\nitems = "items.csv"\nconditions = ["good", "bad"]\n[[predictions]]\nname = "p"\nhigher '
    '= "good"\nlower = "bad"\n'
)
TEMPLATES = PAIRS + '[templates]\ngood = "The {noun} is."\nbad = "The {noun} are."\n'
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
        (MARKERS + "[markers.C]\nx = 3", r"\[markers.C\]: `x` must be a list"),
        (MARKERS + '[functions.A]\nwithin = "Z"', r"\[functions.A\]: `within` has 'Z'. Use one of: A, B"),
        (PAIRS.replace("factorial", "factoral"), "`kind` has 'factoral'. Use 'marker', 'factorial' or 'slot'"),
        (PAIRS.replace("kind", "Kind"), "`kind` is missing. Is `Kind` meant"),
        (PAIRS.replace('"good", "bad"', '"good", 2'), "entry 2 of `conditions` must be text in quotes"),
        (PAIRS.replace('"good", "bad"', '"good", "bad", "good"'), "'good' is empty or listed twice"),
        (PAIRS.replace("[[predictions]]", "[predictions]"), r"\[\[double brackets\]\]"),
        (PAIRS + 'columns = ["a"]', r"\[predictions 1\]: `columns` does not belong here. Move it to the top"),
        (PAIRS + 'name = "q"', "Give a setting once"),
        (PAIRS + 'experiment = "1"', "To select by a column, use `where`"),
        (PAIRS + "[language]\nspase = ''", r"\[language\]: unknown setting `spase`. Is `space` meant"),
        (PAIRS + "[regions]\ntext = 'x'", "'text' is empty or listed twice"),
        (PAIRS + "[regions]\nq = '(x'", "is not a regular expression"),
        ('kind="slot"\nitems="C:\\Users\\me\\a.csv"', "backslash in 'single quotes', or write a path with forward"),
        ('kind="slot"\nitems="C:\\My\\a.csv"', "backslash in 'single quotes'"),
        ('kind="slot"\nitems="new\\table.csv"', "`items` has a backslash that TOML read as the control character"),
        (PAIRS + '[regions]\nq = "\\bis"', r"\[regions\]: `q` has a backslash"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("a = " + "{b = " * 5000 + "1" + "}" * 5000, "nested too deeply"),
        ("a." * 50_000 + "a = 1", "nested too deeply"),
        ("format = " + "9" * 5000, "not valid TOML"),
        (TEMPLATES.replace("{noun} is", "{noun-pl} is"), r"\{noun-pl\} would not be filled. Write \{noun_pl\}"),
        (TEMPLATES.replace("{noun} is", "{ first name } is"), r"Write \{first_name\}"),
        (TEMPLATES.replace("{noun} is", "{noun is"), "would not be filled"),
        (TEMPLATES.replace("{noun} is", "{noun.plural} is"), "would not be filled"),
        (TEMPLATES + '[[variants]]\nq = "{a-b}"', r"\[variants 1\]: in `q`, the field"),
        ('columns = ["a", "b"]\n' + TEMPLATES, r"`good` needs a part for each of `columns`, like this: a \| b"),
        (PAIRS + '[[variants]]\nq = "A"', r"these fill \[templates\], and there are none"),
    ],
    ids=lambda value: "",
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
    variants = markers.candidates(study, passages.load(study))
    assert list(variants["context"]) == ["快走。不然，", "快走。或者", "快走，不然，", "快走，或者"]
    assert set(variants["continuation"]) == {"会迟到。"}


VALUES = st.recursive(
    st.sampled_from(["", "good", "text", "{x}", 1, 2.5, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["", "good", "name"]), inner),
    max_leaves=4,
)


@given(st.sampled_from([FactorialStudy, MarkerStudy, SlotStudy]), VALUES)
def test_any_value_of_any_setting_is_read_or_named(model, value):
    sound = {"kind": "", "items": "a"} | (
        {"adverbial": "a", "markers": {"A": "a", "B": "b"}} if model is MarkerStudy else {}
    )
    for key in (field.alias or name for name, field in model.model_fields.items()):
        try:
            settings.validated(model, sound | {key: value})
        except settings.Mistake as mistake:
            assert key in str(mistake) and "Input should" not in str(mistake)


def test_two_spellings_of_a_marker_are_both_kept(write):
    study = studies.load(write(MARKERS.replace('["或者"]', '["or,", "or"]'), "study.toml"))
    assert (study.markers[1].name, study.markers[1].forms) == ("or", ["or,", "or"])


@pytest.fixture
def load(write):
    def load(settings, items, **reading):
        write(items)
        study = studies.load(write(settings, "study.toml"))
        return study, factorial.load(study, **reading)

    return load


def regions(sentences):
    return [{name: row.text[a:b] for name, (a, b) in row.regions.items()} for row in sentences.itertuples()]


def test_the_users_column_sentence_is_the_region(load, scorer):
    study, sentences = load(
        'columns = ["context", "sentence"]\n'
        + PAIRS
        + 'region = "sentence"\n'
        + PAIRS[PAIRS.index("[[") :].replace('"p"', '"all"'),
        "id,condition,context,sentence\n1,good,A man came in.,He sat.\n1,bad,Nobody came in.,He sat.\n",
    )
    effects = contrasts.effects(sentences, factorial.score(sentences, scorer), study.predictions)["effect"]
    second = scorer.tokens(list(sentences["context"]), "He sat.").groupby("item")["surprisal"].sum()
    whole = scorer.tokens("", list(sentences["text"])).groupby("item")["surprisal"].sum()
    assert list(effects) == approx([second[1] - second[0], whole[1] - whole[0]], abs=1e-3)
    assert effects[0] > 0 > effects[1]
    assert [prediction.region for prediction in study.predictions] == ["sentence", "whole text"]


@pytest.mark.parametrize("name", ["condition", "Condition", "experiment", "text", "regions", "item", "row", "value"])
@pytest.mark.parametrize("shape", ["wide", "frames"])
def test_a_users_column_never_collides_with_ours(load, name, shape):
    settings = PAIRS + f'where = {{ {name} = "pl" }}\n' + TEMPLATES.removeprefix(PAIRS) * (shape == "frames")
    header = "good,bad" if shape == "wide" else "noun,other"
    study, sentences = load(settings, f"id,{name},{header}\n1,sg,He is.,He are.\n2,pl,We are.,We is.\n")
    assert list(sentences["condition"]) == ["good", "bad"] * 2
    assert list(sentences.get(f"input_{name.lower()}", sentences.get(name))) == ["sg", "sg", "pl", "pl"]
    assert list(study.predictions[0].rows(sentences, ["good"])["id"]) == ["2"]


@pytest.mark.parametrize("name", ["frame", "text", "item", "experiment", "regions", "self"])
def test_a_region_a_condition_or_a_field_may_have_any_name(load, name):
    _, long = load(f'columns = ["{name}", "b"]\n' + PAIRS, f"id,condition,{name},b\n1,good,He,is.\n1,bad,We,is.\n")
    assert regions(long) == [{name: "He", "b": " is."}, {name: "We", "b": " is."}]
    assert list(long["frame"]) == ["1", "1"]
    _, wide = load(PAIRS.replace("good", name), f"{name},bad\nHe is.,He are.\n")
    assert wide[["id", "frame", "text"]].to_numpy().tolist() == [["1", "1", "He is."], ["1", "1", "He are."]]
    _, filled = load(TEMPLATES.replace("noun", name), f"{name}\ncat\n")
    assert list(filled["text"]) == ["The cat is.", "The cat are."]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ('number = ["sg", "plurl"]', "selects number = 'plurl', and no item has that.*has 'sg', 'plural'"),
        ('numbre = "sg"', "selects by `numbre`, and no item has that column"),
        ('number = "sg", id = "2"', "a combination of number and id that no item has"),
        ('text = "He is."', "selects only some conditions of item 1"),
    ],
)
def test_where_loses_no_item_in_silence(load, where, message):
    with pytest.raises(InputError, match=message):
        load(PAIRS + f"where = {{ {where} }}", "id,good,bad,number\n1,He is.,He are.,sg\n2,We are.,We is.,plural\n")


def test_where_stops_at_a_value_in_other_capitals(load):
    with pytest.raises(InputError, match="would leave out number = 'Sg'"):
        load(PAIRS + 'where = { number = "sg" }', "good,bad,number\nHe is.,He are.,sg\nIt is.,It are.,Sg\n")


def test_a_bar_divides_a_cell_or_a_template_into_regions(load):
    expected = [{"a": "The cat", "b": " is."}, {"a": "The cat", "b": " are."}]
    columns = 'columns = ["a", "b"]\n'
    assert regions(load(columns + PAIRS, "good,bad\nThe cat | is.,The cat|are.\n")[1]) == expected
    assert regions(load(columns + TEMPLATES.replace("} ", "} | "), "noun,a\ncat,mine\n")[1]) == expected
    with pytest.raises(InputError, match=r"row 2: `bad` needs its regions, like this: a \| b"):
        load(columns + PAIRS, "good,bad\nThe cat | is.,The cat are.\n")


@pytest.mark.parametrize("header", ["[[variants]]", '[[variants.""]]'])
def test_one_experiment_has_variants_too(load, header):
    settings = (
        TEMPLATES.replace("The {noun} is", "{q} {noun} is") + f'{header}\nq = "A"\n{header}\nQ = "{{first_name}}\'s"'
    )
    _, sentences = load(settings, "id,noun,First name\n1,cat {x} \\1,Ann\n", markup="literal")
    assert list(sentences["text"][::2]) == ["A cat {x} \\1 is.", "Ann's cat {x} \\1 is."]
    assert list(sentences["id"]) == ["1.1", "1.1", "1.2", "1.2"]


def test_a_third_condition_is_used():
    sentences = pd.DataFrame({"id": "1", "frame": "1", "condition": list("abcd"), "text": "x", "regions": [{}] * 4})
    tokens = pd.DataFrame({"item": range(4), "start": 0, "end": 1, "surprisal": [1.0, 10, 100, 1000]})
    prediction = Prediction("p", ("a", "b", "c"), ("d",))
    reverse = replace(prediction, higher=prediction.lower, lower=prediction.higher, name="q")
    assert list(contrasts.effects(sentences, tokens, [prediction, reverse])["effect"]) == [1109, -1109]


def test_a_pattern_gets_an_answer_or_a_refusal(load, monkeypatch):
    items = "good,bad\nThe label on the bottle by the old door is peeling off today.,The label are.\n"
    assert "q" not in load(PAIRS + "[regions]\nq = '(\\w+ ?)+\\?'", items)[1]["regions"][0]
    monkeypatch.setattr(factorial._sentences, "_PATTERN_SECONDS", 0.05)
    with pytest.raises(InputError, match=r"the pattern of `q` passed its limit of 0\.05 second"):
        load(PAIRS + "[regions]\nq = '(.|..|...)+\\d'", items)


def test_too_many_sentences_are_refused_before_any_is_made(load):
    variants = "".join(f'[[variants]]\nq = "{number}"\n' for number in range(1000))
    with pytest.raises(
        InputError, match="2,000 frames with 2,000 sentences each make 4,000,000, and the limit is 1,000"
    ):
        load(TEMPLATES + variants, "noun\n" + "".join(f"cat{number}\n" for number in range(2000)))


def test_the_work_of_loading_does_not_pass_through_pandas_item_by_item(load, monkeypatch):
    """20,000 items once took 33 seconds, in the making of a small table for each."""
    made, counts, finalize = [], [], pd.DataFrame.__finalize__
    monkeypatch.setattr(pd.DataFrame, "__finalize__", lambda *a, **k: made.append(1) or finalize(*a, **k))
    for size in (20, 500):
        made.clear()
        load(PAIRS, "good,bad\n" + "".join(f"Cat {number} is.,Cat {number} are.\n" for number in range(size)))
        counts.append(len(made))
    assert 0 < counts[1] <= counts[0]
