import cells
import numpy as np
import pandas as pd
import pytest
from conftest import needs_mirror
from pytest import approx

from inasmuch import aggregate, alternatives, parsing, studies, tables
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.papers import labelling
from inasmuch.studies import markers, mining, signals
from inasmuch.studies.markers import negation, passages

STUDY = studies.load("otherwise", "marker")
C, A, N, X = STUDY.functions


def corpus(*labels, lhs="Take a coat.", rhs="you will freeze."):
    return pd.DataFrame({"id": [str(n) for n in range(len(labels))], "lhs": lhs, "rhs": rhs, "label": labels})


def ranking(*orders):
    """Each passage ranks the named markers first, then the rest in the study's order."""
    rows = [
        (str(n), m.name, m.function, "plain", order.index(m.name) if m.name in order else 10 + place)
        for n, order in enumerate(orders)
        for place, m in enumerate(STUDY.markers)
    ]
    table = pd.DataFrame(rows, columns=["id", "marker", "function", "join", "score"])
    return table.assign(option=table["marker"], answer=table["function"].mask(table["function"] == "CONTROL"))


def test_the_bundled_sets():
    bundled, training = passages.load(STUDY), passages.load(STUDY, "training")
    assert len(bundled) == 160
    assert bundled["label"].value_counts().min() >= 25
    assert not set(bundled["lhs"]) & set(training["lhs"])
    assert set(passages.load(STUDY, limit=4)["label"]) == set(STUDY.functions)


@needs_mirror
def test_discosense():
    table = passages.load(STUDY, "discosense")
    assert table["label"].value_counts().to_dict() == {C: 33, X: 26, A: 22, N: 9}
    assert list(table.loc[table["rhs"].str.match(r"(?!I\b)[A-Z]"), "id"]) == ["3679"]


def test_a_passage_is_split_at_the_adverbial(write):
    text = (
        'Passage,label\n"He said ""go."" Otherwise, I\'d think otherwise.",Consq.\nrun . otherwise walk,enum\n'
        "Run; otherwise: wait.,EXCPT\n"
    )
    with pytest.raises(InputError, match="markup"):  # "run ." may be tokenised, or may be what people saw
        passages.load(STUDY, write(text))
    table = passages.load(STUDY, write(text), markup="literal")
    assert table[["id", "lhs", "rhs", "label"]].to_numpy().tolist() == [
        ["1", 'He said "go."', "I'd think otherwise.", C],
        ["2", "run .", "walk", N],
        ["3", "Run;", "wait.", X],
    ]


def test_a_word_processors_changes_are_undone_without_a_warning(write, recwarn):
    table = passages.load(STUDY, write("lhs,rhs\nEat an apple.,it’s  bad. \n"))
    assert table["rhs"].item() == "it's bad." and not recwarn


def test_an_adverbial_inside_a_clause_is_not_split_at(write):
    with pytest.raises(InputError, match=r"no punctuation comes before .* put a comma before it"):
        passages.load(STUDY, write("we had an otherwise quiet day", "items.txt"))
    table = passages.load(STUDY, write("we have to go, otherwise we'll be late", "items.txt"))
    assert table.loc[0, ["lhs", "rhs"]].tolist() == ["we have to go,", "we'll be late"]


def test_all_problems_are_reported_together_by_row(write):
    rows = [
        "1,Go.,stay.,nonsense",
        "1,,stay.,arg",
        "3,Eat a apple.,it’s  bad. ,arg",
        "4,Go.,stay.,arg",
        f"5,{'x' * 20001},stay.,arg",
        '6,Go.,"Otherwise, stay.",',
    ]
    with pytest.raises(InputError) as caught:
        passages.load(STUDY, write("\n".join(["id,lhs,rhs,label", *rows])))
    for part in (
        "items.csv: 5 to mend",
        "row 2: unknown label 'nonsense'",
        "row 3: duplicate id '1', also in row 2",
        "row 3: `lhs` is empty",
        "row 4: warning: check a/an in 'a apple'",
        "row 5: warning: duplicate of the text in row 2",
        "row 6: `lhs` is over-long",
        "row 7: `rhs` starts with 'otherwise'",
        "row 7: warning: no label",
    ):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    "text", ["No adverbial here.", "Go. Otherwise, stay. Otherwise, run.", "Otherwise, stay.", "I think otherwise."]
)
def test_a_passage_that_cannot_be_split_is_an_error(write, text):
    with pytest.raises(InputError, match="row 1: 'otherwise'"):
        passages.load(STUDY, write(text, "items.txt"))


@pytest.mark.parametrize(
    ("lhs", "expected"),
    [
        ("Take an umbrella.", "you don't"),
        ("Don't touch the wire.", "you do"),
        ("Let's leave early.", "we don't"),
        ("She wasn't at home.", "she was"),
        ("The children must stay inside.", "they mustn't"),
        ("The machine needs oil.", "it doesn't"),
        ("We won't be late.", "we will"),
        ("I'm tired.", "I am not"),
        ("He has finished the work.", "he hasn't"),
        ("It rained. My sister and I stayed in.", "we didn't"),
        ("There is a bus at noon.", "there isn't"),
    ],
)
def test_negation(lhs, expected):
    assert negation.negations(corpus(A, lhs=lhs))["negation"][0] == expected


def test_variants():
    variants = markers.candidates(STUDY, corpus(A, lhs='He said "go!"').assign(negation="he does"))
    contexts = variants.groupby("marker")["context"].agg(set)
    assert (len(variants), len(contexts)) == (60, 15)
    assert contexts["lest"] == {'He said "go!" Lest', 'He said "go", lest', 'He said "go" lest'}
    assert 'He said "go" because he does,' in contexts["because PRON ¬AUX"]
    assert "Move to the U.S., lest" in set(markers.candidates(STUDY, corpus(A, lhs="Move to the U.S."))["context"])


def test_without_a_parser_its_marker_is_not_computed(monkeypatch):
    monkeypatch.setattr("inasmuch.parsing.available", lambda parser: False)
    with pytest.warns(InasmuchWarning, match="Not computed .* because PRON"):
        assert markers.candidates(STUDY, corpus(A))["marker"].nunique() == 14


def test_each_marker_keeps_its_best_join():
    variants = markers.candidates(STUDY, corpus(A, X))
    kept = alternatives.rank(variants.assign(score=(variants["join"] != "comma").astype(float)))
    assert list(kept["marker"]) == [marker.name for marker in STUDY.markers] * 2
    assert set(kept["join"]) == {"comma"}


def test_rules_and_baselines():
    table = corpus(A, A, C, X, X, X, None)
    orders = [
        ["otherwise", "because if not"],
        ["lest"],
        ["lest"],
        ["but mostly"],
        ["alternatively", "but usually"],
        ["lest"],
        ["lest"],
    ]
    result = markers.accuracy(markers.judge(STUDY, ranking(*orders), table)).set_index(["rule", "k"])
    columns = ["accuracy", "n", "constant", "chance", "balanced"]
    assert result.loc[("strict", 1), columns].tolist() == approx([2 / 6, 6, 3 / 6, 20 / 84, (1 / 2 + 0 + 1 / 3) / 3])
    assert result.loc[("lenient", 1), columns[:4]].tolist() == approx([3 / 6, 6, 3 / 6, 26 / 84])
    assert result.loc[("strict", 3), "chance"] == approx((2 * (1 - 120 / 364) + 4 * (1 - 165 / 364)) / 6)
    assert result.loc[("strict", 3), "constant"] == 1
    assert list(markers.predictions(STUDY, ranking(*orders), table)["predicted"]) == [C, A, A, X, N, A, A]


def test_ties_favour_no_function_and_an_undefined_score_has_no_rank():
    tied = ranking(*[[]] * 400).assign(score=1.0)
    top = markers.predictions(STUDY, tied, corpus(*[A] * 400))
    assert top["tied"].all()
    assert top["predicted"].value_counts(normalize=True).between(0.14, 0.36).all()
    judged = markers.judge(
        STUDY,
        ranking([], []).assign(score=lambda t: np.where(t["id"] == "0", t["score"], np.nan)),
        corpus(C, C),
    )
    assert markers.accuracy(judged).loc[0, ["n", "unranked", "accuracy"]].tolist() == [1, 1, 1]


def test_cross_validation_never_chooses_on_the_passage_itself():
    judged = pd.DataFrame({"id": list("aabb"), "rule": "strict", "k": 1, "power": [1, 2, 1, 2], "hit": [1, 0, 0, 1]})
    assert list(cells.steps("otherwise_aggregates").cross_validate(judged, folds=2)["hit"]) == [0, 0]


def test_signals(scorer):
    table = corpus(A, lhs="You have to go.", rhs="she won't reimburse you later.")
    groups = signals.features(STUDY, table, STUDY.signals).groupby("side")["feature"].agg(set)
    assert (groups["left"], groups["right"]) == ({"priority modal"}, {"will", "negation"})
    kept, words = markers.candidates(STUDY, table).head(1), parsing.annotate(table.set_index("id")["rhs"])
    early = aggregate.up_to(alternatives.tokens(kept, scorer), pd.Series(words.query("dep == 'ROOT'")["end"].tolist()))
    assert "".join(early["token"]) == " she won't reimburse"
    features = cells.steps("otherwise_signals").annotations(early.tail(1), kept["id"], words)
    assert list(features["feature"]) == ["reimburse", "VB", "ROOT"]


def test_two_step_kappa_from_a_filled_in_sheet(write):
    table = corpus(A, A, C, C, N, X)
    sheet = labelling.sheet(STUDY, table).sort_values("id")
    assert sheet[f"{X} paraphrase"].iloc[0] == "Generally you will freeze; an exception is that take a coat."
    sheet = sheet.assign(rater="r1", label=[C, C, C, C, N, N], **{A: ["yes", "no", "no", "no", "", ""]})
    steps, reference = cells.steps("otherwise_corpus"), table.set_index("id")["label"]
    returned = tables.read(write(sheet.to_csv()), ["id", "rater", "label"], texts=[])
    ratings = returned.assign(label=steps.final_labels(returned, STUDY, reference))
    kappas = steps.agreement(ratings, reference, {A: C}).head(3)
    assert list(kappas["kappa"]) == approx([12 / 18, 0.5, 14 / 26])
    assert list(kappas["n"]) == [6, 4, 6]
    for change, message in (
        ({A: ""}, "row 2: the second step is unanswered"),
        ({"rater": ""}, "row 2: `id`, `rater` or `label` is empty"),
        ({"id": "0"}, "row 3: this rater has already rated"),
        ({"id": "9"}, "row 2: the corpus has no labelled passage"),
        ({"label": "other"}, "row 2: unknown label"),
    ):
        with pytest.raises(InputError, match=message):
            steps.final_labels(returned.assign(**change), STUDY, reference)


def test_the_miner(write):
    write(
        "@@41 <p> It rained . Mr. Hale did n't come . Otherwise , we 'd have left ( early ) . They think "
        "otherwise . <p> Otherwise , no .",
        "t/coca.txt",
    )
    path = write(
        "Lock it, because\notherwise it swings. Walk @ @ @ home. Alternatively, ride. An otherwise dull day.",
        "t/sub/plain.txt",
    )
    table = mining.occurrences(path.parents[1], "otherwise")
    assert table[["lhs", "rhs", "reason"]].to_numpy().tolist() == [
        ["Mr. Hale didn't come.", "we'd have left (early).", ""],
        ["", "", "completes a verb"],
        ["They think otherwise.", "no.", ""],
        ["Lock it", "it swings.", ""],
        ["", "", "modifies a word"],
    ]
