"""Ask a model which of two sentences is more acceptable: a local chat model, or an OpenAI-compatible endpoint.

Both back ends add `choice` to a table with `sentence_1` and `sentence_2`: 1, 2, or missing when there is no answer.
"""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm import tqdm

from inasmuch._scoring.cache import Cache, key
from inasmuch.errors import InputError, ModelError

PROMPT = (
    "Below are two short English texts. Decide which one a native speaker would find more acceptable.\n\n"
    "1: {sentence_1}\n2: {sentence_2}\n\nReply with the number 1 or 2 and nothing else."
)


def prompts(trials: pd.DataFrame, prompt: str = PROMPT) -> list[str]:
    if "{sentence_1}" not in prompt or "{sentence_2}" not in prompt:
        raise InputError("The prompt must contain {sentence_1} and {sentence_2}.")
    rows = trials[["sentence_1", "sentence_2"]].to_dict("records")
    return [re.sub(r"\{(sentence_[12])\}", lambda name, row=row: row[name[1]], prompt) for row in rows]  # type: ignore[misc]


def ask_local(trials: pd.DataFrame, scorer: Any, prompt: str = PROMPT) -> pd.DataFrame:
    """Choose the more probable of the replies "1" and "2".

    Also adds `p_first` (the probability of "1", given one of the two) and `p_answer` (that of either).
    """
    first, second = scorer.replies(prompts(trials, prompt), ["1", "2"]).T
    choice = np.select([first < second, second < first], [1.0, 2.0], np.nan)
    return trials.assign(choice=choice, p_first=expit(second - first), p_answer=np.exp(-first) + np.exp(-second))


def parse(reply: str) -> float:
    """1 or 2 if the reply names that number and no other, with no negation; otherwise missing."""
    numbers = set(re.findall(r"\d+(?:\.\d+)?", reply))
    negated = re.search(r"\b(not|neither|less|unacceptable|worse)\b|n['’]t\b", reply, re.IGNORECASE)
    return float(numbers.pop()) if numbers in ({"1"}, {"2"}) and not negated else np.nan


class Endpoint:
    """A chat model behind an OpenAI-compatible URL, asked at temperature 0. The key is read from OPENAI_API_KEY.

    Replies are cached by URL, model and prompt. The client waits and retries after rate limits and server errors.
    """

    def __init__(self, url: str, model: str, *, cache: bool | str | Path = True, retries: int = 6) -> None:
        try:
            import openai
        except ImportError as error:
            raise ModelError("An endpoint needs the official client: run `pip install openai`.") from error
        if urlsplit(url).scheme not in ("http", "https"):
            raise InputError(f"The endpoint {url!r} is not a URL. Give one such as http://localhost:8000/v1.")
        self._client = openai.OpenAI(
            base_url=url, api_key=os.environ.get("OPENAI_API_KEY") or "none", max_retries=retries, timeout=60
        )
        self._error, self._cache, self._url, self.name = openai.OpenAIError, Cache(cache), url.rstrip("/"), model
        self.provenance = {"model": model, "endpoint": urlsplit(url).hostname, "temperature": 0}

    def ask(self, trials: pd.DataFrame, prompt: str = PROMPT) -> pd.DataFrame:
        """Adds `reply` as well as `choice`."""
        asked = prompts(trials, prompt)
        keys = {text: key("reply", self._url, self.name, text) for text in asked}
        found = self._cache.get(list(keys.values()))
        for text in tqdm([text for text in keys if keys[text] not in found], desc=self.name, delay=2, mininterval=2):
            found[keys[text]] = self._reply(text).encode()
            self._cache.put([(keys[text], found[keys[text]])])
        replies = [found[keys[text]].decode() for text in asked]
        return trials.assign(reply=replies, choice=[parse(reply) for reply in replies])

    def _reply(self, text: str) -> str:
        try:
            answer = self._client.chat.completions.create(
                model=self.name, messages=[{"role": "user", "content": text}], temperature=0
            )
            return answer.choices[0].message.content or ""
        except (self._error, AttributeError, IndexError, TypeError, ValueError) as error:  # the rest: a malformed body
            raise ModelError(
                f"{self._url} gave no reply for {self.name}: {error}\nCheck the URL, the model's name, OPENAI_API_KEY "
                "and your quota. Replies so far are cached, so a new run goes on from here."
            ) from error
