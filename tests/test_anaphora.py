import json
import warnings
from dataclasses import replace

import cells
import numpy as np
import pandas as pd
import pytest
from conftest import needs_mirror
from pytest import approx

from inasmuch import Scorer, contrasts, studies
from inasmuch.contrasts._effects import measure
from inasmuch.corpora import downloads, published
from inasmuch.errors import InputError, ModelError
from inasmuch.papers import _prompting as prompting
from inasmuch.papers import anaphora, forced_choice
from inasmuch.studies import factorial

STEPS = cells.steps("anaphora_forced_choice")
STUDY = studies.load("anaphora", "factorial")


@pytest.fixture(scope="module")
def bundled():
    with warnings.catch_warnings(action="error"):  # no a/an slip, duplicate or stray space
        return factorial.load(STUDY)


@pytest.fixture(scope="module")
def trials(bundled):
    return forced_choice.trials(STUDY, bundled)


@pytest.fixture(scope="module")
def with_fillers(bundled):
    return forced_choice.trials(STUDY, bundled, fillers="bundled")


@pytest.fixture(scope="module")
def release():
    return anaphora.load(STUDY, scores=True)


@pytest.fixture(scope="module")
def released(release):
    return [(name, rows[rows["in_figures"]], *rest) for name, (rows, *rest) in release.systems.items()]


def accuracies(released, predictions):
    return pd.concat(
        [
            contrasts.accuracy(contrasts.effects(rows, tokens, predictions, unigram)).assign(system=name)
            for name, rows, tokens, unigram in released
        ]
    )


@needs_mirror
def test_every_published_bar_is_reproduced(released, release):
    ours = pd.concat(
        [
            accuracies(released, STUDY.predictions),
            STEPS.summary(release.answers, ["frame"]).assign(system="gpt-4o"),
        ]
    )
    both = published.table("anaphora").query("system != 'human'").merge(ours, on=["figure", "comparison", "system"])
    assert len(both) == 78 + 13
    assert list(both["accuracy_y"]) == approx(list(both["accuracy_x"]), abs=0.001)
    assert list(both["n_y"]) == list(both["n_x"])


@needs_mirror
def test_slor_matches_the_authors_own_values(released):
    _, rows, tokens, unigram = released[2]
    rows = rows[rows["experiment"] == "exp3"]
    theirs = pd.read_csv(downloads.fetch("anaphora-scores") / "results/raw/exp3_Llama3-2-1B.csv")["slor_nofirst"]
    assert list(measure(rows, tokens, STUDY.predictions[-1], unigram)) == approx(list(theirs), abs=1e-4)


@needs_mirror
def test_the_in_fact_reversal_comes_from_scoring_in_fact(released, release):
    prediction = next(p for p in STUDY.predictions if p.name == "Exi>Neg(infact)")
    values = accuracies(released, [replace(prediction, region="after_in_fact")])["accuracy"]
    assert [values.min(), values.max()] == approx([0.65, 0.77], abs=0.005)
    assert len(release.sentences) == 10_816


def test_the_generator(bundled):
    assert bundled["text"].is_unique
    assert bundled["frame"].nunique() == 32
    texts = bundled.set_index(["id", "condition"])["text"]
    assert texts["exp1a/3.2", "uni_outScope"] == "Every architect measured the hall. She drew a quick plan."
    assert (
        texts["exp2/1.1", "DNE_infact"]
        == "It was not the case that the baker didn't buy an apron. In fact, it was just hanging behind the door."
    )
    assert texts["exp3/2.2", "disjunction_eitheror"] == "Either there was no wrench, or it was hidden by Peter."


def test_a_users_frames_are_checked(write):
    frames = pd.read_csv(STUDY.items).head(2)
    with pytest.raises(InputError, match=r"(?s)row 3: `got` is empty.*row 2: warning: check a/an in 'a apron'"):
        factorial.load(STUDY, write(frames.assign(thing="a apron", got=["bought", ""]).to_csv(index=False)))


def test_an_unbalanced_item_is_named(write, bundled):
    rows = (
        bundled.query("experiment == 'exp3'").head(8)[["experiment", "condition", "text"]].assign(id=list("xxxxyyyy"))
    )
    assert len(factorial.load(STUDY, write(rows.to_csv(index=False)))) == 8
    with pytest.raises(
        InputError,
        match=r"(?s)item exp3/y lacks the condition conjunction.*item exp3/x has the condition 'conjunction' twice",
    ):
        factorial.load(STUDY, write(rows.assign(id=list("xxxxyyyx")).to_csv(index=False)))


def test_always_answering_1_is_chance_with_full_order_bias(trials):
    summary = STEPS.summary(forced_choice.with_hits(trials.assign(choice=1)), ["frame"])
    assert len(summary) == 13
    assert (set(summary["accuracy"]), set(summary["order_bias"])) == ({0.5}, {1})


def test_lists_are_counterbalanced(with_fillers):
    shown = STEPS.latin_square(with_fillers).merge(with_fillers, on=["sentence_1", "sentence_2"])
    critical = shown[shown["figure"] != "filler"]
    assert set(critical.groupby(["list", "frame"]).size()) == {1}
    assert set(critical.groupby(["frame", "figure", "comparison", "good_first"]).size()) == {1}
    assert len(critical) == 32 * 26
    assert set(critical.groupby(["frame", "figure", "comparison"])["id"].nunique()) == {1}
    assert set(shown[shown["figure"] == "filler"].groupby(["list", "good_first"]).size()) == {6}


def test_participants_are_excluded_by_their_fillers(write, trials, with_fillers):
    fillers = with_fillers.query("figure == 'filler'")
    rows = pd.concat([trials.head(2), fillers.head(2)])[["sentence_1", "sentence_2"]]
    answers = pd.concat([rows.assign(participant="007", choice=[1, 1, 1, 2]), rows.assign(participant="b", choice=1)])
    read = STEPS.read_responses(write(answers.to_csv(index=False)), with_fillers)
    people = STEPS.screened(read, 0.8)
    assert people[["participant", "filler_accuracy", "excluded"]].to_numpy().tolist() == [
        ["007", 1, False],
        ["b", 0.5, True],
    ]
    with pytest.raises(InputError, match="row 2: `choice` must be 1 or 2"):
        STEPS.read_responses(write(answers.assign(choice="A").to_csv(index=False)), with_fillers)
    for faulty, message in [
        (answers.assign(participant="b"), "row 6: the participant has answered this trial before"),
        (answers.assign(participant=" "), "row 2: `participant` is empty"),
        (answers.assign(sentence_2="Another."), "row 2: these two sentences are no trial"),
    ]:
        with pytest.raises(InputError, match=message):
            STEPS.read_responses(write(faulty.to_csv(index=False)), with_fillers)


def test_a_local_chat_model_is_judged_by_its_two_answers(trials):
    import torch

    scorer = Scorer("HuggingFaceTB/SmolLM2-135M-Instruct", cache=False)
    answer = forced_choice.ask(trials.head(2), scorer).iloc[1]
    message = [{"role": "user", "content": prompting.prompts(trials.head(2))[1]}]
    inputs = scorer.tokenizer.apply_chat_template(message, add_generation_prompt=True, return_tensors="pt")
    with torch.inference_mode():
        one, two = (
            scorer._backend.engine.model(**inputs)
            .logits[0, -1]
            .softmax(0)[scorer.tokenizer.convert_tokens_to_ids(["1", "2"])]
            .tolist()
        )
    assert answer[["p_first", "p_answer", "choice"]].tolist() == approx(
        [one / (one + two), one + two, 1 + (two > one)], abs=1e-3
    )


@pytest.mark.parametrize(
    ("reply", "choice"),
    [("1", 1), (" Text 2.", 2), ("**2**", 2), ("1 or 2", np.nan), ("12", np.nan), ("Not 1", np.nan), ("", np.nan)],
)
def test_parsing_a_reply(reply, choice):
    assert prompting.parse(reply) == approx(choice, nan_ok=True)


def test_an_endpoint_retries_caches_and_counts(tmp_path, serve, trials):
    script, asked = [429, 500, "1", "Hard to say", 401, "2", None], []

    def respond(path, body):
        asked.append((path, json.loads(body)["messages"][0]["content"]))
        step = script.pop(0)
        if isinstance(step, int):
            return step, b'{"error": {"message": "refused"}}'
        return 200, json.dumps({"choices": [{"message": {"role": "assistant", "content": step}}]}).encode()

    endpoint = prompting.Endpoint(serve(respond) + "/v1", "chat", cache=tmp_path)
    with pytest.raises(ModelError, match=r"(?s)refused.*OPENAI_API_KEY"):
        endpoint.ask(trials.head(4))
    summary = STEPS.summary(forced_choice.with_hits(endpoint.ask(trials.head(4))), ["frame"])
    assert summary.loc[0, ["accuracy", "n", "unparseable"]].tolist() == [0.5, 2, 2]
    assert list(endpoint.ask(trials.head(4))["reply"]) == ["1", "Hard to say", "2", ""]
    assert (len(asked), asked[0]) == (7, ("/v1/chat/completions", prompting.prompts(trials)[0]))
