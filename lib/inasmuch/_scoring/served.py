"""The back end for a model behind OpenAI's completions route, with `echo` and `logprobs`, as vLLM serves it.

A server's offsets and token strings can be wrong, so it is sent token ids, and only its values and counts are read.
"""

import json
import os
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from inasmuch._scoring.backend import Ask, Scores
from inasmuch._scoring.cache import Cache, key
from inasmuch._scoring.causal import LeftToRight
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.tree import Request
from inasmuch.environment import refuse_login, setting
from inasmuch.errors import InputError, ModelError

CONCURRENT = 8
RETRIES = 6
_PROBE = "The harbour lights came on late, and nobody counted the boats."
_NOISE = 0.02  # nats; a noisier server only has its texts scored again
_NO_REVISION = None  # the cache's keys have a place for one, but a server cannot be asked for a revision
_FLOOR = -9999  # what servers write for a value that they do not have


def client(url: str, retries: int, timeout: float) -> Any:
    """The official client, which waits and retries after rate limits and server errors."""
    try:
        import openai
    except ImportError as error:
        raise ModelError("An endpoint needs the official client: run `pip install openai`.") from error
    if urlsplit(url).scheme not in ("http", "https"):
        raise InputError(f"The endpoint {url!r} is not a URL. Give one such as http://localhost:8000/v1.")
    refuse_login(url)

    class OtherServer(openai.OpenAI):
        @property
        def default_headers(self) -> dict[str, str]:
            """Only these are sent. The client would add those of OPENAI_CUSTOM_HEADERS, OPENAI_ORG_ID and the like."""
            content = {"Accept": "application/json", "Content-Type": "application/json"}
            return {**content, "User-Agent": self.user_agent, **self.auth_headers}

    kind = openai.OpenAI if _is_openai(url) else OtherServer
    return kind(base_url=url, api_key=_key(url) or "none", max_retries=retries, timeout=timeout)


def _is_openai(url: str) -> bool:
    return urlsplit(url).scheme == "https" and f".{urlsplit(url).hostname}".endswith(".api.openai.com")


def _key(url: str) -> str | None:
    """OpenAI's key goes to OpenAI alone."""
    if _is_openai(url) and os.environ.get("OPENAI_API_KEY"):
        return os.environ["OPENAI_API_KEY"]
    return setting("api_key")


def without_key(error: Exception, url: str) -> str:
    """A server may quote the key in its refusal, and a failed notebook keeps the message."""
    secret = _key(url)
    return str(error).replace(secret, "[key]") if secret else str(error)


class Served(LeftToRight):
    def __init__(self, url: str, name: str, profile: Profile, bos: bool | str, cache: Cache) -> None:
        super().__init__(name, profile, bos)
        self._cache = cache
        self._url, self._name = url.rstrip("/"), name
        if self.room:
            self.room -= 1  # the server adds a token
        self._client = client(url, RETRIES, timeout=300)

    @property
    def provenance(self) -> dict[str, Any]:
        served = {"dtype": "as served", "device": "server", "bos": self.bos, "endpoint": urlsplit(self._url).hostname}
        return {"model": self._name, "revision": None} | served

    def key(self, ask: Ask) -> object:
        if ask.key is not False:
            raise ModelError(
                f"{self._name} is served, and a server gives only each token's surprisal. Entropy, rank, temperature, "
                "predictions and corrected word probabilities need the weights: leave `endpoint` out."
            )
        parts: list[object] = ["served", self._url, self._name, _NO_REVISION]
        if self._weights:  # format 1 writes nothing for the first set
            parts.append(self._weights)
        return parts

    @cached_property
    def _weights(self) -> int:
        """Which set of weights the server has now: 0 for the first that we saw under this name, and so on.

        Sets are told apart by their scores for one text. If the server does not answer, it is taken to have the last
        set, whose cached scores can then still be used.
        """
        if not self._cache.path:
            return 0
        entry = key("weights", self._url, self._name, _NO_REVISION)
        last, known = json.loads(self._cache.get([entry]).get(entry, b"[0, []]"))
        ids = next(self.profile.tokenize([_PROBE]))[0]
        try:
            _, values = self._score(Request(tuple(ids), 1), self._client.with_options(max_retries=1))
        except ModelError:
            return int(last)
        now = values.tolist()
        same = (n for n, old in enumerate(known) if len(old) == len(now) and np.allclose(old, now, 0, _NOISE))
        number = next(same, len(known))
        if number == len(known):
            known.append(now)
        self._cache.put([(entry, json.dumps([number, known]).encode())])
        return number

    def compute(self, jobs: list[Request], ask: Ask) -> Iterator[Scores]:
        waiting = iter(sorted(jobs))  # neighbours share a prefix, which a server can reuse
        with ThreadPoolExecutor(CONCURRENT) as pool:
            running = {pool.submit(self._score, job, self._client) for job in islice(waiting, CONCURRENT)}
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for future in done:
                    job, values = future.result()
                    yield [(job, values.view(ask.record))]
                running |= {pool.submit(self._score, job, self._client) for job in islice(waiting, len(done))}

    def _score(self, job: Request, server: Any) -> tuple[Request, np.ndarray]:
        try:  # many servers refuse max_tokens=0
            answer = server.completions.create(
                model=self._name, prompt=list(job.ids), echo=True, logprobs=1, max_tokens=1, temperature=0
            )
            values = getattr(answer.choices[0].logprobs, "token_logprobs", None) or []
            fault = _fault(job, values, answer.usage)
        except Exception as error:  # the client's own errors, or any that a malformed body brings
            raise ModelError(
                f"{self._url} gave no scores for {self._name}: {without_key(error, self._url)[:300]}\nCheck the URL, "
                "the model's name and INASMUCH_API_KEY, and that the server takes token ids with `echo`, as vLLM does. "
                "Scores so far are cached."
            ) from None
        if fault:
            raise ModelError(
                f"{self._url} cannot score texts with {self._name}: {fault}. Use a server that supports `echo` with "
                "`logprobs` on token ids, such as vLLM, or leave `endpoint` out to load the weights here."
            )
        return job, np.abs(np.array(values[job.first : len(job.ids)], "<f4"))


def _fault(job: Request, values: list[Any], usage: Any) -> str | None:
    """What is wrong with a server's answer, if anything."""
    sent = len(job.ids)
    read = getattr(usage, "prompt_tokens", None)
    made = getattr(usage, "completion_tokens", None)
    if read and read != sent:
        return f"it was sent {sent} tokens and read {read}"
    if len(values) - sent not in (0, 1 if made is None else made):
        return f"it was sent {sent} tokens and gave {len(values)} values"
    if values[0]:
        return "it gave a value for the first token, which nothing predicts, so its values are out of step"
    if not all(isinstance(value, int | float) and _FLOOR < value < 1e-4 for value in values[job.first : sent]):
        return "it gave nulls or placeholders in place of log-probabilities"
    return None
