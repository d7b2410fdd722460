"""The back end for a causal model, in this process or on a cluster, and the requests for a chat model's replies."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from inasmuch._scoring.backend import Ask, Scores, Text, windows
from inasmuch._scoring.checkpoint import libraries
from inasmuch._scoring.profile import Profile
from inasmuch._scoring.tree import Request
from inasmuch.errors import InputError, ModelError


class LeftToRight:
    """What local and served causal models share: one start token, and a request for each window."""

    def __init__(self, name: str, profile: Profile, bos: bool | str) -> None:
        token = profile.tokenizer.token_to_id(bos) if isinstance(bos, str) else profile.start
        if isinstance(bos, str) and (token is None or bos.isalnum()):  # "false" is a token too, and never meant as one
            raise InputError(f"bos is {bos!r}. Use True, False or a token of {name}, such as '<|endoftext|>'.")
        if bos and token is None:
            raise ModelError(f"{name} names no token that opens a document. Give it as bos='<s>', or use bos=False.")
        self.start: list[int] = [token] if bos and token is not None else []
        self.profile = profile
        self.bos = profile.spelling(token) if bos else None
        self.room = profile.window - len(self.start) if profile.window else None
        profile.check(name, self.start)

    def jobs(self, text: Text) -> list[Request]:
        first = text.first if self.start else max(text.first, 1)  # with no start token, nothing predicts the first
        if text.max_context is not None:
            return self._limited(text.ids[: text.stop], first, text.max_context)
        return [
            self._request(text.ids[low:high], first_scored - low)
            for low, first_scored, _, high in windows(first, text.stop, self.room)
        ]

    def _limited(self, ids: Sequence[int], first: int, max_context: int) -> list[Request]:
        """One request for the tokens that see all the text before them, and then one for each later token.

        Each is a text of its own, numbered from the start. So its ids tell it apart in the cache, as any text's do.
        """
        if self.room and max_context >= self.room:
            raise InputError(
                f"max_context is {max_context:,}, but the model's window has room for only {self.room - 1:,} earlier "
                "tokens. Lower it, or leave it out."
            )
        opening = ids[: max_context + 1]
        requests = []
        if first < len(opening):
            requests.append(self._request(opening, first))
        for position in range(max(first, len(opening)), len(ids)):
            requests.append(self._request(ids[position - max_context : position + 1], max_context))
        return requests

    def _request(self, ids: Sequence[int], first: int) -> Request:
        return Request((*self.start, *ids), len(self.start) + first)


class Causal(LeftToRight):
    def __init__(self, source: Any, profile: Profile, bos: bool | str, scheduler: str | None) -> None:
        """`source` is a checkpoint, or a model object in its place."""
        super().__init__(source.label, profile, bos)
        self._source, self.scheduler = source, scheduler

    @property
    def provenance(self) -> dict[str, Any]:
        facts = self._source.provenance | {"bos": self.bos}
        if self.scheduler:
            facts["device"] = "Dask workers"
        return facts

    def key(self, ask: Ask) -> object:
        """The text, the tokenizer, the join and the start token are left out, since a job's ids reflect them all."""
        is_corrected = ask.measures == ("surprisal", "boundary") and ask.temperature == 1
        has_usual_boundaries = self.profile.end == self.profile.eos and self.profile.byte_level
        asked = ask.key
        if is_corrected and has_usual_boundaries:
            asked = True  # as format 1 writes the measures of a corrected word
        return ["causal", self._source.label, self._source.weights, self._source.dtype, asked]

    def compute(self, jobs: list[Request], ask: Ask) -> Iterator[Scores]:
        if self.scheduler:
            from inasmuch._scoring import cluster

            return cluster.score(self.scheduler, self._source, jobs, ask)
        return self.engine.score(jobs, ask)

    @cached_property
    def engine(self) -> Any:
        libraries()
        from inasmuch._scoring import engine, loading

        return engine.Engine(loading.load(self._source, "AutoModelForCausalLM"), self._source.label)

    @cached_property
    def sampler(self) -> Any:
        engine = self.engine
        from inasmuch._scoring.drawing import Sampler

        return Sampler(engine)


def chat_requests(
    name: str, tokenizer: Any, profile: Profile, prompts: Sequence[str], replies: Sequence[str]
) -> list[Request]:
    """Each reply after each prompt. A reasoning model answers without thinking first."""
    if not tokenizer.chat_template:
        raise ModelError(f"{name} has no chat template. Use an instruction-tuned model.")
    endings = [ids for ids, _, _ in profile.tokenize(replies)]
    found = []
    for prompt in prompts:
        message = [{"role": "user", "content": prompt}]
        text = tokenizer.apply_chat_template(message, add_generation_prompt=True, tokenize=False, enable_thinking=False)
        if text.rstrip().endswith("<think>"):  # some templates open the block regardless
            text += "\n</think>\n\n"
        ids = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        too_long = len(ids) + max(map(len, endings), default=0) > (profile.window or math.inf)
        if too_long or any(token in prompt for token in tokenizer.all_special_tokens):
            raise InputError(f"The prompt ending {prompt[-60:]!r} is too long or spells a special token. Edit it.")
        profile.check(name, ids)
        found += [Request((*ids, *ending), len(ids)) for ending in endings]
    return found
