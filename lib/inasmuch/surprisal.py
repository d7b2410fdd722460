"""Surprisal, entropy and rank of a continuation given its context, under a causal, masked or served model.

The surprisal of a token is minus the natural log of its probability over the whole vocabulary. Context and
continuation are joined and tokenized once, after exactly one start token; docs/scoring.md gives the whole definition.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from inasmuch import parsing
from inasmuch import words as _words
from inasmuch._scoring import causal, predicting, sampling, texts
from inasmuch._scoring.backend import Ask, Text, scale, whole_number
from inasmuch._scoring.cache import Stored, resolve
from inasmuch._scoring.matching import ReadingTest
from inasmuch._scoring.opening import open_model
from inasmuch._scoring.settings import Settings, with_default
from inasmuch._scoring.texts import Texts
from inasmuch._scoring.usage import Usage
from inasmuch.environment import HARDWARE, SCORING, listed, short_names
from inasmuch.errors import InputError, ModelError

__all__ = ["scorers"]


class Scorer:
    """A language model, its tokenizer and a cache of its scores.

    `model` is a Hugging Face name, a folder, or a model object with its `tokenizer`. With `endpoint`, it is the name
    under which an OpenAI-compatible server has it. A masked model gives pseudo-log-likelihoods, by `pll`:
    "within_word_l2r" (the default) or "original". `revision` is a branch, tag or commit. Weights load when the first
    text is missing from the cache, and `progress` shows a bar for long calls.

    `bos` is the token that the model reads before each text: True for the one that opens a document, or a token of
    your choice. If it is False, a text's first token has no score. `prefix_space` puts a space before the first word.

    `cache` is True (the user's cache folder), a folder, or False. A model object's scores are never cached, since it
    can change. With `stored`, nothing is computed: the scores are those that ship with the library, for the passages
    of the study of *otherwise*.

    `dtype` is float32 whatever the checkpoint's type, unless you ask for less. `device` is the best one present unless
    you name it, and a `device_map` of "auto" spreads the model over several. `scheduler` is the address of a Dask
    scheduler.

    A text is scored exactly as given. With `hints`, one warning points out curly quotes, doubled spaces and the like.

    If `device`, `dtype`, `device_map`, `scheduler`, `pll`, `prefix_space`, `endpoint` or `tokenizer` is None or an
    empty string, it is taken from INASMUCH_DEVICE and so on; if it is False, that variable is ignored. A setting that
    the model cannot use is an error. `usage.calls` counts the scoring calls that have finished.

    >>> scorer = Scorer("distilbert/distilgpt2")
    >>> scorer.words("Nora locked the", "door.")[["word", "surprisal"]].round(2).values.tolist()
    [['door', 1.7], ['.', 2.76]]
    """

    def __init__(
        self,
        model: Any = "openai-community/gpt2",
        *,
        revision: str | None = None,
        device: Any = None,
        dtype: Any = None,
        bos: bool | str = True,
        cache: bool | str | Path = True,
        device_map: Any = None,
        tokenizer: Any = None,
        scheduler: str | Literal[False] | None = None,
        progress: bool = True,
        pll: str | Literal[False] | None = None,
        prefix_space: bool | None = None,
        endpoint: str | Literal[False] | None = None,
        stored: bool = False,
        hints: bool = True,
    ) -> None:
        settings = Settings.of(
            revision,
            device=device,
            dtype=dtype,
            device_map=device_map,
            scheduler=scheduler,
            pll=pll,
            endpoint=endpoint,
            tokenizer=tokenizer,
            prefix_space=prefix_space,
        )
        self._model = open_model(model, bos, cache, stored, settings)
        self.name = self._model.name
        self.usage = Usage({name: bool(getattr(settings, name)) for name in (*SCORING, *HARDWARE)})
        self._backend = self._model.backend
        self._profile = self._model.profile
        self._reading_test = ReadingTest(self.name, self._profile, self._backend, self._model.own_tokenizer)
        self._bos = bos
        self._prefix_space = settings.prefix_space
        self._progress = progress
        self._hints = hints

    @cached_property
    def tokenizer(self) -> Any:
        """The model's tokenizer, as transformers loads it."""
        return self._model.tokenizer()

    @property
    def provenance(self) -> dict[str, Any]:
        """What determines the scores: model, revision, dtype, device, start token and `prefix_space`."""
        return self._backend.provenance | {"prefix_space": self._prefix_space} | self._model.notes

    @property
    def can_sample(self) -> bool:
        """Whether `sample` works. It needs a causal model's weights in this process, but asking does not load them.

        >>> Scorer("openai-community/gpt2", stored=True).can_sample
        False
        """
        return self._why_no_samples() is None

    def tokens(
        self,
        contexts: Texts | None,
        continuations: Texts,
        *,
        separator: str | None = None,
        windows: bool = False,
        unit: str = "nats",
        names: Iterable[object] | None = None,
        measures: Iterable[str] | str = (),
        temperature: float = 1.0,
        end: bool = False,
        max_context: int | None = None,
    ) -> pd.DataFrame:
        """The token table: a row for each token of the `continuations`, with its surprisal.

        The model reads each of the `contexts`, and then scores its continuation. A single string on either side is
        used for every item. The two are joined as a writer would: by a space, but not before a comma or in Chinese.
        A `separator` replaces that rule. `names` are what error messages call the items.

        The columns are `item` (the position in the input, or the index of a Series), `token` (its text), `start` and
        `end` (character offsets into the continuation), `surprisal` and `spans_join` (True if the token starts in the
        context). `unit` is "nats" or "bits". `measures` adds any of these:

        - `entropy`: how uncertain the model was before it saw the token;
        - `rank`: 1 plus the number of more probable tokens;
        - `context_tokens`: how many earlier tokens the model saw.

        Logits are divided by `temperature` before any measure is taken. `end` adds a row for the end of each text.

        A text longer than the model's window is an error. With `windows` it is scored in overlapping windows, and a
        column of that name counts them. With `max_context`, the model predicts each token from the start token and at
        most that many earlier tokens, as if the text began there. A text can then be of any length.

        >>> Scorer("distilbert/distilgpt2").tokens("Nora locked the", "door", measures=["rank"])["rank"].tolist()
        [1.0]
        """
        items = self._join(contexts, continuations, separator, names)
        table = self._tokens(items, Ask.of(measures, temperature), windows, unit, max_context, end)
        return self._finished(table, continuations, contexts)

    def words(
        self,
        contexts: Texts | None,
        continuations: Texts,
        *,
        separator: str | None = None,
        windows: bool = False,
        unit: str = "nats",
        names: Iterable[object] | None = None,
        segmentation: Iterable[Sequence[str] | str] | None = None,
        parser: str = parsing.ENGLISH,
        tags: bool = False,
        corrected: bool = False,
        measures: Iterable[str] | str = (),
        temperature: float = 1.0,
        max_context: int | None = None,
    ) -> pd.DataFrame:
        """A row for each word of each continuation: `item`, `word`, `start`, `end`, `surprisal`, `shares_token`.

        A word's surprisal is the sum over its tokens, and its entropy and rank are those of its first token.
        `shares_token` marks two words that one token runs across. `contexts`, `continuations`, `separator`, `windows`,
        `unit`, `names`, `measures`, `temperature` and `max_context` are as in `tokens`.

        The words are found by `parser`, a spaCy pipeline or a language code. To use your own, give a `segmentation`
        with an entry for each item: a list of words, or a string with spaces between them. `tags` adds `lemma`, `pos`,
        `tag` and `dep`. With `corrected`, a word's surprisal includes the space after it and not the space before
        (Pimentel and Meister 2024).

        >>> Scorer("distilbert/distilgpt2").words("", "Nora left.", segmentation=["Nora left."])["word"].tolist()
        ['Nora', 'left.']
        """
        ask = Ask.of(measures, temperature)
        if corrected:
            ask = replace(ask, measures=(*ask.measures, "boundary"))
            self._backend.key(ask)  # a model that cannot give it says so before its tokenizer is blamed
            ask = replace(ask, boundary_ids=self._profile.boundary_ids)
        items = self._join(contexts, continuations, separator, names)
        own = [item.text[item.origin :] for item in items]
        spans = _words.locate(own, [item.name for item in items], segmentation, parser)
        in_context = [span + item.origin for item, span in zip(items, spans, strict=True)]
        labels = parsing.tag_spans([item.text for item in items], in_context, parser) if tags else None
        tokens = self._tokens(items, ask, windows, unit, max_context)
        table = _words.grouped(tokens, pd.Series(own, dtype=object), spans)
        if labels is not None:
            table = table.join(labels)
        if windows:
            table["windows"] = table["item"].map(tokens.groupby("item")["windows"].first())
        return self._finished(table, continuations, contexts)

    def predict(
        self,
        contexts: Texts,
        k: int = 10,
        *,
        words: bool = False,
        temperature: float = 1.0,
        names: Iterable[object] | None = None,
    ) -> pd.DataFrame:
        """The `k` likeliest tokens after each of the `contexts`: `item`, `rank`, `token` and `probability`.

        With `words` they are whole words, in `word`. A word's probability is that of its tokens times that of the
        word ending there. For a masked model, mark the gap in the context with `___`. Logits are divided by
        `temperature` first, and `names` are what messages call the items.

        >>> Scorer("distilbert/distilgpt2").predict("Nora locked the", k=1, words=True)["word"].tolist()
        ['door']
        """
        k = whole_number("k", k, least=1)
        ask = Ask.of((), temperature)
        labels, (given,) = texts.aligned(names, context=contexts)
        gaps = self._gaps(labels, given, to_add=predicting.LONGEST_WORD + 1 if words else 1)
        self._backend.key(replace(ask, measures=predicting.TOP))  # a server refuses before it is asked anything
        self._reading_test.before(given, self._resolve)
        if words:
            found = self._likeliest_words(given, gaps, k, ask)
        else:
            found = dict(enumerate(predicting.tokens(self._profile, self._at, gaps, k, ask)))
        rows = [(item, rank, *pair) for item in sorted(found) for rank, pair in enumerate(found[item], 1)]
        table = pd.DataFrame(rows, columns=["item", "rank", "word" if words else "token", "probability"])
        return self._finished(table, contexts)

    def sample(
        self,
        contexts: Texts,
        n: int,
        seed: int = 0,
        max_tokens: int = 40,
        *,
        one_sentence: bool = True,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        unit: str = "nats",
        names: Iterable[object] | None = None,
    ) -> pd.DataFrame:
        """Draw `n` continuations of each of the `contexts` from the model's own distribution: a row for each.

        Columns: `item`, `sample` (from 0), `text` (with its first space), `surprisal`, `tokens` (how many were drawn),
        `ended` and `stop`. A sample stops at the end of a sentence ("sentence"), at the model's end-of-text token
        ("text") or after `max_tokens` ("length"). `ended` is False only for the last. Set `one_sentence` to False to
        go on past a sentence. The surprisal is that of the tokens drawn, with an end-of-text token. Scoring the text
        afresh can give other tokens, and so another value.

        A context's samples depend on the `seed` and that context alone. To draw from another distribution, divide the
        logits by `temperature`, keep only the `top_k` likeliest tokens, or keep the fewest whose probability reaches
        `top_p`. Of these, only the temperature enters the surprisal. `unit` and `names` are as in `tokens`.

        >>> Scorer("distilbert/distilgpt2").sample("Nora locked the", n=1, max_tokens=1, top_k=1)["text"].tolist()
        [' door']
        """
        n = whole_number("n", n, least=1)
        recipe = sampling.Recipe.of(seed, max_tokens, one_sentence, temperature, top_k, top_p)
        factor = scale(unit)
        if reason := self._why_no_samples():
            raise ModelError(reason)
        labels, (given,) = texts.aligned(names, context=contexts)
        gaps = self._gaps(labels, given, to_add=recipe.max_tokens)
        self._reading_test.before(given, self._resolve)
        openings = [(*self._backend.start, *gap.ids[: gap.first]) for gap in gaps]
        progress = self.name if self._progress else None
        table = sampling.table(self._backend, self._model.cache, openings, n, recipe, progress)
        table["surprisal"] *= factor
        return self._finished(table, contexts)

    def replies(self, prompts: Sequence[str], replies: Sequence[str]) -> np.ndarray:
        """The surprisal of each of the `replies` (columns) as a chat model's opening answer to the `prompts` (rows).

        >>> Scorer("HuggingFaceTB/SmolLM2-135M-Instruct").replies(["Is ice cold?"], ["Yes", "No"]).shape
        (1, 2)
        """
        if self._bos is not True or self._prefix_space:
            raise InputError("A chat model's template decides how a prompt opens. Leave out `bos` and `prefix_space`.")
        requests = causal.chat_requests(self.name, self.tokenizer, self._profile, prompts, replies)
        self._reading_test.before(list(prompts), self._resolve)
        found = self._resolve(requests, Ask())
        totals = [found[request]["surprisal"].sum() for request in requests]
        self.usage.calls += 1
        return np.array(totals, float).reshape(len(prompts), len(replies))

    @property
    def _adds_space(self) -> bool:
        return self._prefix_space and not self._profile.adds_space

    def _join(
        self, contexts: Texts | None, continuations: Texts, separator: str | None, names: Iterable[object] | None
    ) -> list[texts.Joined]:
        items = texts.join(contexts, continuations, separator, names, self._adds_space)
        if self._hints:
            texts.hint_at_unusual(items)
        return items

    def _gaps(self, labels: list[str], contexts: list[str], to_add: int) -> list[Text]:
        """The position to predict in each context, which must leave room for `to_add` tokens there."""
        profile, room = self._profile, self._backend.room or math.inf
        unknown = texts.UnknownTokens(profile)
        gaps = []
        for label, context in zip(labels, contexts, strict=True):
            gap = predicting.gap(profile, label, context, self._adds_space)
            read = [*gap.ids[: gap.first], *gap.ids[gap.stop :]]
            if len(read) + to_add > room:
                raise InputError(
                    f"{label}: its {len(read):,} tokens and the {to_add:,} to come are longer than the model's window "
                    f"of {profile.window:,} tokens. Shorten it."
                )
            profile.check(label, read)
            unknown.note(label, scored=[], context=read)
            if not self._backend.jobs(gap):
                raise InputError(f"{label}: with bos=False, nothing predicts the first token. Give a context.")
            gaps.append(gap)
        unknown.report()
        return gaps

    def _likeliest_words(
        self, contexts: list[str], gaps: list[Text], k: int, ask: Ask
    ) -> dict[int, predicting.Predictions]:
        """By the context's number. A word starts with a space, except at the start of a text or a line."""
        needs_space = []
        for context in contexts:
            follows_text = context.rstrip(" ")[-1:].strip() != ""
            needs_space.append(follows_text or (self._prefix_space and not context))
        found: dict[int, predicting.Predictions] = {}
        for spaced in set(needs_space):
            numbers = [number for number in range(len(gaps)) if needs_space[number] == spaced]
            best = predicting.words(self._profile, self._at, [gaps[number] for number in numbers], k, ask, spaced)
            found.update(zip(numbers, best, strict=True))
        return found

    def _why_no_samples(self) -> str | None:
        if self._profile.kind == "masked":
            return f"{self.name} is a masked model, which cannot continue a text. Sample from a causal one."
        if isinstance(self._model.cache, Stored):
            return f"No samples of {self.name} are stored. Set `stored` to false to draw them."
        if not isinstance(self._backend, causal.Causal):
            return (
                f"{self.name} is served, and a server may not draw from the model's own distribution. Samples need "
                "the weights: leave `endpoint` out."
            )
        if self._backend.scheduler:
            return "Samples are drawn in this process, and not on a cluster. Leave `scheduler` out."
        return None

    def _finished(self, table: pd.DataFrame, *inputs: object) -> pd.DataFrame:
        """Label the result's items as the user's inputs are labelled, and count the call."""
        table = texts.labelled(table, *inputs)
        self.usage.calls += 1
        return table

    def _resolve(self, jobs: Iterable[Hashable], ask: Ask, unit: str = "text") -> dict[Any, np.ndarray]:
        return resolve(self._model.cache, self._backend, ask, jobs, self.name if self._progress else None, unit)

    def _at(self, gaps: Sequence[Text], ask: Ask) -> list[np.void]:
        """The measures at the one position that each of the `gaps` predicts."""
        jobs = [self._backend.jobs(gap)[0] for gap in gaps]
        found = self._resolve(jobs, ask)
        return [found[job][0] for job in jobs]

    def _tokens(
        self, items: list[texts.Joined], ask: Ask, windows: bool, unit: str, max_context: int | None, end: bool = False
    ) -> pd.DataFrame:
        if max_context is not None:
            max_context = whole_number("max_context", max_context, least=1)
        factor = scale(unit)
        extra = ask.boundary_ids[-1:].tolist()  # a corrected word needs the distribution after the text's last token
        appended = [self._end()] if end else extra
        encoded = texts.encode(self._profile, self._backend, items, appended, windows, end, max_context)
        self._backend.key(ask)  # a measure that the model cannot give is refused before anything is computed
        whole_texts = [item.text for item in items]
        self._reading_test.before(whole_texts, self._resolve)
        jobs = (job for item in encoded for job in item.jobs)
        found = self._resolve(jobs, ask, unit="text" if max_context is None else "token")
        values = [texts.gathered(item, found, ask.record, len(extra)) for item in encoded]
        spans = [item.spans for item in encoded]
        if "boundary" in ask.measures:
            opening = predicting.opening_correction(self._profile, self._backend, self._at, ask)
            values = [predicting.corrected(*each, opening) for each in zip(items, spans, values, strict=True)]
        table = texts.token_table(items, spans, values, ask.record, factor)
        if end:
            table.loc[~table["item"].duplicated(keep="last"), "token"] = self._profile.spelling(self._profile.end)
        table["spans_join"] = texts.spans_join(items, spans, table["item"])
        if ask.context:
            counts = (texts.context_tokens(item, found, len(self._backend.start), len(extra)) for item in encoded)
            table["context_tokens"] = np.concatenate([np.empty(0, int), *counts])
        if windows:
            in_windows = [len(item.jobs) if max_context is None else 1 for item in encoded]
            table["windows"] = np.array(in_windows, int)[table["item"]]
        if ask.temperature == 1:
            self._reading_test.after(whole_texts, self._resolve, table["surprisal"].mean() / factor)
        return table

    def _end(self) -> int:
        if self._profile.kind != "causal" or self._profile.end is None:
            raise InputError(f"{self.name} gives no probability to the end of a text. Leave `end` out.")
        return self._profile.end


def scorers(models: str | Sequence[str], **options: Any) -> Iterator[tuple[str, Scorer]]:
    """A distinct name and a Scorer for each of the `models`: a list, or a string with spaces. `options` go to each.

    All are checked before the first is used, and each can be freed once the next is taken. `pll` goes only to the
    masked models, and is an error if there are none. `hints` is False unless you set it.

    >>> [name for name, scorer in scorers("distilbert/distilgpt2", bos=False)]
    ['distilbert/distilgpt2']
    """
    given = listed(models) if isinstance(models, str) else [str(name) for name in models]
    if not given:
        raise InputError("No model is named. Give one, such as openai-community/gpt2.")
    waiting = _open_all(given, **options)
    names = [scorer.name for scorer in waiting]
    if len(set(names)) < len(names):
        names = short_names(given)
    for name in names:
        yield name, waiting.pop(0)


def _open_all(models: list[str], pll: Any = None, hints: bool = False, **options: Any) -> list[Scorer]:
    opened = [Scorer(model, pll=False, hints=hints, **options) for model in models]
    if with_default("pll", pll):
        masked = [number for number, scorer in enumerate(opened) if scorer._profile.kind == "masked"]
        if not masked:
            Settings.of(None, pll=pll).refuse("pll", because="it is for masked models, and each of these is causal")
        for scorer in opened:
            scorer.usage.settings["pll"] = True  # it has reached the models that it is for
        for number in masked:
            opened[number] = Scorer(models[number], pll=pll, hints=hints, **options)
    return opened
