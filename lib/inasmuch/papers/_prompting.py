"""Ask a model which of two sentences is more acceptable: a local chat model, or an OpenAI-compatible endpoint.

Both back ends add `choice` to a table with `sentence_1` and `sentence_2`: 1, 2, or missing when there is no answer.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from scipy.special import expit

from inasmuch._scoring import served
from inasmuch._scoring.cache import Cache, key, stored
from inasmuch.errors import InputError, ModelError, warn

PROMPT = (
    "Below are two short English texts. Decide which one a native speaker would find more acceptable.\n\n"
    "1: {sentence_1}\n2: {sentence_2}\n\nReply with the number 1 or 2 and nothing else."
)
_CHOOSING = set(
    re.findall(
        r"\w+",
        "a the my i d s it one is would will be sounds seems find think say choose pick prefer go with answer choice "
        "final sentence text option number more most much better best clearly acceptable natural correct right "
        "grammatical grammatically fluent native speaker english to for",
    )
)
_EMPTY = b"\0"  # a whole reply with no text. One cached as b"" may have been cut off, and is asked for again.
_DEFAULT = "the model's default"


def prompts(trials: pd.DataFrame, prompt: str = PROMPT) -> list[str]:
    """The question for each trial, as the model sees it."""
    if "{sentence_1}" not in prompt or "{sentence_2}" not in prompt:
        raise InputError("The prompt must contain {sentence_1} and {sentence_2}.")
    return [_filled(prompt, row) for row in trials[["sentence_1", "sentence_2"]].to_dict("records")]


def _filled(prompt: str, sentences: dict[Any, str]) -> str:
    """Any other braces in the prompt, and any in the sentences, are text."""
    return re.sub(r"\{(sentence_[12])\}", lambda field: sentences[field[1]], prompt)


def ask_local(trials: pd.DataFrame, scorer: Any, prompt: str = PROMPT) -> pd.DataFrame:
    """Choose the more probable of the replies "1" and "2".

    Also adds `p_first` (the probability of "1", given one of the two) and `p_answer` (that of either).
    """
    first, second = scorer.replies(prompts(trials, prompt), ["1", "2"]).T
    choice = np.select([first < second, second < first], [1.0, 2.0], np.nan)
    return trials.assign(choice=choice, p_first=expit(second - first), p_answer=np.exp(-first) + np.exp(-second))


def parse(reply: str) -> float:
    """1 or 2 if the reply names that number and no other, in a sentence that only chooses it; otherwise missing.

    A reasoning model's `<think>` block is passed over. If the block never ends, there is no answer.
    """
    reply = reply.rpartition("</think>")[2].partition("<think>")[0].lower()
    if (numbers := set(re.findall(r"\d+(?:\.\d+)?", reply))) not in ({"1"}, {"2"}):
        return np.nan
    naming = [clause for clause in re.split(r"[.!\n]|\bbecause\b", reply) if re.search(r"\d", clause)]
    return float(numbers.pop()) if set(re.findall(r"[^\W\d_]+", " ".join(naming))) <= _CHOOSING else np.nan


class Endpoint:
    """A chat model behind an OpenAI-compatible URL. The key is INASMUCH_API_KEY, or OPENAI_API_KEY for OpenAI.

    It is asked at temperature 0 or, if it refuses that, at its own default, and `provenance` says which. Replies are
    cached by URL, model and prompt, unless they are cut off. The client retries after rate limits and errors.
    """

    def __init__(self, url: str, model: str, *, cache: bool | str | Path = True, retries: int = 6) -> None:
        self._client = served.client(url, retries, timeout=60)
        self._cache, self._url, self.name = Cache(cache), url.rstrip("/"), model
        self._refusal = key("refuses temperature", self._url, model)
        temperature = _DEFAULT if self._cache.get([self._refusal]) else 0
        self.provenance: dict[str, Any] = {
            "model": model,
            "endpoint": urlsplit(url).hostname,
            "temperature": temperature,
        }

    def ask(self, trials: pd.DataFrame, prompt: str = PROMPT) -> pd.DataFrame:
        """Adds `reply` as well as `choice`."""
        asked = prompts(trials, prompt)
        keys = {text: key("reply", self._url, self.name, text) for text in asked}
        unfinished: dict[str, str] = {}

        def compute(missing: list[str]) -> Iterator[list[tuple[str, bytes]]]:
            for text in missing:
                reply, whole = self._reply(text)
                if whole:
                    yield [(text, reply.encode() or _EMPTY)]
                else:
                    unfinished[text] = reply

        found = stored(self._cache, keys, compute, self.name)
        replies = {text: reply.removesuffix(_EMPTY).decode() for text, reply in found.items()} | unfinished
        if unfinished:
            warn(
                f"{len(unfinished)} replies of {self.name} were cut off at the server's length limit. They "
                "count as no answer, and the next run asks again: raise the limit first."
            )
        choices = [np.nan if text in unfinished else parse(replies[text]) for text in asked]
        return trials.assign(reply=[replies[text] for text in asked], choice=choices)

    def _reply(self, text: str) -> tuple[str, bool]:
        """The reply, and whether it is whole."""
        options = {"temperature": 0} if self.provenance["temperature"] == 0 else {}
        try:
            message = {"role": "user", "content": text}
            answer = self._client.chat.completions.create(model=self.name, messages=[message], **options).choices[0]
            reply = answer.message.content or ""
            return reply, answer.finish_reason != "length"
        except Exception as error:  # the client's own errors, or any that a malformed body brings
            if options and getattr(error, "status_code", 0) in (400, 422) and "temperature" in str(error).lower():
                self.provenance["temperature"] = _DEFAULT
                self._cache.put([(self._refusal, b"yes")])
                return self._reply(text)
            raise ModelError(
                f"{self._url} gave no reply for {self.name}: {served.without_key(error, self._url)}\nCheck the URL, "
                "the model's name, your quota and INASMUCH_API_KEY (for OpenAI, OPENAI_API_KEY). Replies so far are "
                "cached, so a new run goes on from here."
            ) from None
