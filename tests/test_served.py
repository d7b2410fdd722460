"""Models behind a URL, against a loopback stand-in that can also misbehave as real servers do."""

import json
import threading
from http.server import BaseHTTPRequestHandler

import pandas as pd
import pytest
import torch
from conftest import SMALL
from pytest import approx

from inasmuch import Scorer
from inasmuch._scoring.served import client
from inasmuch.errors import InasmuchWarning, InputError, ModelError
from inasmuch.papers import _prompting as prompting

TRIALS = pd.DataFrame({"sentence_1": ["Dogs bark."], "sentence_2": ["Dogs barks."]})


@pytest.fixture
def server(serve, scorer):
    """Start a completions server. `alter(answer)` changes its answer, or returns a status and a body instead."""
    model, lock, calls = scorer._backend.engine.model, threading.Lock(), []

    def start(alter=lambda answer: None):
        def respond(path, body):
            request = json.loads(body)
            calls.append(ids := request["prompt"])
            assert (path, request["echo"]) == ("/v1/completions", True)
            with lock, torch.inference_mode():
                log_p = model(torch.tensor([ids])).logits[0].log_softmax(1)
            values = [None, *log_p[range(len(ids) - 1), ids[1:]].tolist(), float(log_p[-1].max())]
            wrong = {"tokens": ["?"] * len(values), "text_offset": [0] * len(values)}
            usage = {"prompt_tokens": len(ids), "completion_tokens": 1}
            answer = {"choices": [{"text": "", "logprobs": wrong | {"token_logprobs": values}}], "usage": usage}
            return alter(answer) or (200, json.dumps(answer).encode())

        return serve(respond) + "/v1"

    start.calls = calls
    return start


def values(change):
    def alter(answer):
        logprobs = answer["choices"][0]["logprobs"]
        logprobs["token_logprobs"] = change(logprobs["token_logprobs"])

    return alter


def test_wrong_offsets_do_not_matter_and_scores_are_cached(server, scorer, tmp_path):
    busy = [(429, b"{}"), (503, b"{}"), None]  # the first request is for the text that tells weights apart
    url = server(lambda answer: busy.pop() if busy else None)
    served = Scorer("their-name", endpoint=url, tokenizer=SMALL, cache=tmp_path)
    sides = ["Nora locked the", "", "她买了"], ["door.", "It rained.", "蘑菇"]
    for _ in range(2):
        pd.testing.assert_frame_equal(
            served.tokens(*sides, separator=""), scorer.tokens(*sides, separator=""), atol=1e-3
        )
    assert len(server.calls) == 1 + 2 + 1 + 3  # the weights' text, two retries, plain English and the items
    assert (served.provenance["endpoint"], served.provenance["tokenizer"]) == ("127.0.0.1", SMALL)


def test_requests_overlap_and_the_first_token_has_no_value(server):
    together = threading.Barrier(3, timeout=60)
    served = Scorer(SMALL, endpoint=server(lambda answer: together.wait() * 0), bos=False, cache=False)
    assert list(served.tokens("", ["It is", "He was", "I am"])["surprisal"].isna()) == [True, False] * 3


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (values(lambda all_: all_[-1:]), "sent 6 tokens and gave 1 values"),
        (values(lambda all_: [None] * len(all_)), "nulls"),
        (values(lambda all_: [None, *[-9999.0] * (len(all_) - 1)]), "placeholders"),
        (values(lambda all_: all_[1:]), "out of step"),
        (lambda answer: answer["choices"][0].update(logprobs=None), "gave 0 values"),
        (lambda answer: answer["usage"].update(prompt_tokens=7), "sent 6 tokens and read 7"),
        (lambda answer: (200, b"{}"), "gave no scores"),
        (lambda answer: (401, b'{"error": {"message": "sk-secret is wrong"}}'), r"\[key\] is wrong"),
    ],
)
def test_a_server_that_cannot_score_is_refused(server, tmp_path, monkeypatch, alter, message):
    monkeypatch.setenv("INASMUCH_API_KEY", "sk-secret")
    served = Scorer(SMALL, endpoint=server(alter), cache=False)
    with pytest.raises(ModelError, match=message) as caught:
        served.tokens("Nora locked the", "door")
    assert "sk-secret" not in f"{caught.value} {caught.value.__cause__} {served.provenance}"


def test_what_a_server_cannot_give_is_refused_before_it_is_asked(server):
    served = Scorer(SMALL, endpoint=server(), cache=False)
    for options in ({"measures": ["entropy"]}, {"measures": ["rank"]}, {"temperature": 2}, {"corrected": True}):
        with pytest.raises(ModelError, match="need the weights"):
            served.words("", "Nora left.", **options)
    with pytest.raises(ModelError, match="need the weights"):
        served.predict("Nora")
    with pytest.raises(ModelError, match="need the weights"):
        served.sample("Nora", 2)
    with pytest.raises(InputError, match="INASMUCH_API_KEY"):
        Scorer(SMALL, endpoint=server().replace("//", "//me:sk-secret@"))
    assert not server.calls


def chat(content, reason="stop"):
    return 200, json.dumps({"choices": [{"message": {"content": content}, "finish_reason": reason}]}).encode()


def test_a_chat_model_that_refuses_a_temperature_is_asked_without(serve, tmp_path):
    refusal = 400, b'{"error": {"message": "Unsupported value: temperature"}}'
    url = serve(lambda path, body: refusal if "temperature" in json.loads(body) else chat("2"))
    for _ in range(2):
        endpoint = prompting.Endpoint(url, "m", cache=tmp_path)
        assert endpoint.ask(TRIALS)["choice"][0] == 2
        assert endpoint.provenance["temperature"] == "the model's default"


def test_a_cut_reply_is_not_kept_and_thinking_is_passed_over(serve, tmp_path):
    replies = [chat("", "length"), chat("1", "length"), chat("<think>Is it 2? Not 2.</think>\n1")]
    endpoint = prompting.Endpoint(serve(lambda path, body: replies.pop(0)), "m", cache=tmp_path)
    for _ in range(2):
        with pytest.warns(InasmuchWarning, match="cut off"):
            assert endpoint.ask(TRIALS)["choice"].isna().all()
    assert [endpoint.ask(TRIALS)["choice"][0] for _ in range(2)] == [1, 1]
    assert prompting.parse("<think>maybe 1") == approx(float("nan"), nan_ok=True)


def test_other_weights_under_the_same_name_are_noticed(server, tmp_path):
    factor = [1]
    url = server(values(lambda all_: [None, *(value * factor[0] for value in all_[1:])]))

    def total():
        return Scorer(SMALL, endpoint=url, cache=tmp_path).tokens("", "It is")["surprisal"].sum()

    first, factor[0] = total(), 2
    assert total() == pytest.approx(2 * first)
    factor[0], calls = 1, len(server.calls)
    assert (total(), len(server.calls)) == (first, calls + 1)


def test_nothing_meant_for_openai_goes_to_another_server(server, serve, tmp_path, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    custom = ["X-Team: for-openai", "authorization: Bearer for-openai", "User-Agent: for-openai"]
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "\n".join(custom))
    monkeypatch.setenv("INASMUCH_API_KEY", "ours")
    received, respond = [], BaseHTTPRequestHandler.send_response

    def watched(handler, status):
        received.append(handler.headers)
        respond(handler, status)

    monkeypatch.setattr(BaseHTTPRequestHandler, "send_response", watched)
    Scorer(SMALL, endpoint=server(), cache=tmp_path).tokens("", "It is")
    prompting.Endpoint(serve(lambda path, body: chat("1")), "m", cache=tmp_path).ask(TRIALS)
    assert [headers.get_all("Authorization") for headers in received] == [["Bearer ours"]] * 3
    assert not any("openai-" in str(headers).lower() or "for-openai" in str(headers) for headers in received)
    assert client("https://api.openai.com/v1", 0, 1).default_headers["X-Team"] == "for-openai"  # no request is made


def test_another_models_tokenizer_is_refused(server, tmp_path):
    url, other = server(), "FacebookAI/roberta-base"
    with pytest.raises(InputError, match=f"not that of {SMALL}"):
        Scorer(SMALL, endpoint=url, tokenizer=other)
    for _ in range(2):  # the second time from the cache
        with pytest.raises(ModelError, match="the tokenizer is another model's"):
            Scorer("their-name", endpoint=url, tokenizer=other, cache=tmp_path).tokens("Nora locked the", "door.")


def test_a_limited_context_is_served(server, scorer):
    served = Scorer(SMALL, endpoint=server(), cache=False)
    tables = [each.tokens("Nora locked", "the door and left.", max_context=2) for each in (served, scorer)]
    pd.testing.assert_frame_equal(*tables, atol=1e-3)
    assert {len(ids) for ids in server.calls} == {4}
