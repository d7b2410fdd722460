"""A passage as numbers. Text is put in lower case with plain quotes first, so neither changes a prediction.

Feature names have three parts:

- `cue|<side>|<group>`: a word of one of the study's signal groups is on that side.
- `marker|fit|<marker>`: the power-0.5 surprisal of the right side's opening after the marker, as a new sentence.
- `marker|own|<marker>`: the surprisal of the marker itself. Both are relative to the passage's mean over markers.
  A recipe with no `model` has neither.
- `state|<part>|<n>`: an encoder's hidden states, averaged over the left side, the adverbial or the right side.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inasmuch import aggregate, parsing, prose
from inasmuch._scoring.cache import Cache, key, stored
from inasmuch._scoring.checkpoint import Checkpoint
from inasmuch.classifier._encoder import Encoder
from inasmuch.errors import InputError, ModelError, some
from inasmuch.prose import Language
from inasmuch.studies.files.definition import MarkerStudy

PARTS = ("left", "adverbial", "right")
OPENING = 12  # words of the right side that the markers are judged on; the signals of a function come early
_CHUNK = 64  # passages whose token states are held at a time, and the most that a killed run loses
_QUOTES = str.maketrans("‘’“”", "''\"\"")


@dataclass(frozen=True)
class Recipe:
    """All that determines the features. It is stored with the weights."""

    adverbial: str
    language: Language
    markers: dict[str, str]  # name -> form
    cues: dict[str, list[str]]
    model: str  # scores the markers; empty for none
    encoder: str
    layers: list[int]
    revisions: dict[str, str]  # of the models, once they have been loaded

    @property
    def models(self) -> list[dict[str, Any]]:
        """What a run records of the models."""
        used = [(self.model, {}), (self.encoder, {"layers": self.layers})]
        return [{"model": n, "revision": self.revisions.get(n), "dtype": "float32", **more} for n, more in used if n]

    @classmethod
    def of(cls, study: MarkerStudy, model: str, encoder: str, layers: Sequence[int]) -> "Recipe":
        """Each marker in its first form. One that needs a parse is left out, and so are all if `model` is empty."""
        markers = {marker.name: marker.forms[0] for marker in study.markers if model and "{" not in marker.forms[0]}
        return cls(study.adverbial, study.language, markers, study.signals, model, encoder, list(layers), {})


class States(NamedTuple):
    """One passage's encoder tokens."""

    states: np.ndarray  # tokens x dimensions
    part: np.ndarray  # one of PARTS for each token
    word: np.ndarray  # the offset of the word that each token is in
    text: list[str]  # that word


class Extractor:
    """The models behind a recipe. `recipe` here has their exact revisions."""

    def __init__(self, recipe: Recipe, device: str = "") -> None:
        from inasmuch.surprisal import Scorer

        def pinned(name: str) -> Checkpoint:
            found, wanted = Checkpoint.find(name, None, "float32"), recipe.revisions.get(name)
            if wanted not in (None, found.version, found.weights):
                found = Checkpoint.find(name, wanted, "float32")
            if wanted not in (None, found.version, found.weights):
                raise ModelError(f"{name} has changed since the weights were fitted. Fit them again.")
            return found

        encoder = pinned(recipe.encoder)
        revisions = {recipe.encoder: encoder.version}
        if recipe.model:
            causal = pinned(recipe.model)
            revisions = {recipe.model: causal.version} | revisions
            unset: dict[str, Any] = dict.fromkeys(["prefix_space", "endpoint", "tokenizer", "pll", "hints"], False)
            self.scorer = Scorer(recipe.model, revision=causal.revision, dtype="float32", device=device, **unset)
        self._encoder = Encoder(encoder, recipe.layers, device)
        self.recipe = replace(recipe, revisions=revisions)
        self.provenance = {"model": encoder.label, "revision": encoder.version, "layers": recipe.layers}

    def features(self, passages: pd.DataFrame, states: Sequence[States] | None = None) -> pd.DataFrame:
        """A row per passage. `states` saves encoding the passages again; without it, the score cache is used."""
        sides = self._sides(passages)
        pooled = np.array(self._cached(sides) if states is None else list(map(_pooled, states)))
        names = [f"state|{part}|{n}" for part in PARTS for n in range(pooled.shape[1] // len(PARTS))]
        scores = [self._markers(sides)] if self.recipe.markers else []
        return pd.concat([self._cues(sides), *scores, pd.DataFrame(pooled, passages.index, names)], axis=1)

    def _cached(self, sides: pd.DataFrame) -> list[np.ndarray]:
        def compute(missing: list[tuple[str, str]]) -> Iterator[list[tuple[tuple[str, str], bytes]]]:
            self._refuse_long(sides.iloc[[places[pair] for pair in missing]])
            for chunk in chunks(missing):
                states = self._states(sides.iloc[[places[pair] for pair in chunk]])
                yield [(pair, _pooled(one).astype("<f4").tobytes()) for pair, one in zip(chunk, states, strict=True)]

        settings = ("pooled states 1", self.provenance["revision"], self.recipe.layers)
        pairs = list(zip(sides["lhs"], self._texts(sides), strict=True))
        places = {pair: number for number, pair in enumerate(pairs)}
        found = stored(Cache(True), {pair: key(settings, *pair) for pair in pairs}, compute, "encoding")
        return [np.frombuffer(found[pair], "<f4") for pair in pairs]

    def _sides(self, passages: pd.DataFrame) -> pd.DataFrame:
        def plain(text: str) -> str:
            return " ".join(unicodedata.normalize("NFC", text).translate(_QUOTES).lower().split())

        lhs, rhs = (
            [prose.before_marker(plain(text), "sentence", self.recipe.language) for text in passages[side]]
            for side in ("lhs", "rhs")
        )
        return pd.DataFrame({"id": passages["id"], "lhs": lhs, "rhs": rhs})

    def _cues(self, sides: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for side, column in (("left", "lhs"), ("right", "rhs")):
            texts = [f" {' '.join(parsing.normal_words(text, self.recipe.language.code))} " for text in sides[column]]
            for group, words in self.recipe.cues.items():
                columns[f"cue|{side}|{group}"] = [any(f" {word} " in text for word in words) for text in texts]
        return pd.DataFrame(columns, sides.index, dtype=float)

    def _markers(self, sides: pd.DataFrame) -> pd.DataFrame:
        space, forms = self.recipe.language.space, list(self.recipe.markers.values())
        rows = [
            (f"passage {name}", lhs, form + space + " ".join(rhs.split()[:OPENING]), len(form))
            for name, lhs, rhs in sides.itertuples(index=False)
            for form in forms
        ]
        names, contexts, continuations, lengths = zip(*rows, strict=True)
        tokens = self.scorer.tokens(contexts, continuations, separator=space, names=names)
        in_marker = tokens["start"] < np.array(lengths)[tokens["item"]]
        scores = {"fit": aggregate.superlinear(tokens[~in_marker], 0.5), "own": aggregate.total(tokens[in_marker])}
        blocks = []
        for kind, values in scores.items():
            grid = values.reindex(range(len(rows))).to_numpy().reshape(len(sides), len(forms))
            columns = [f"marker|{kind}|{name}" for name in self.recipe.markers]
            blocks.append(pd.DataFrame(grid - grid.mean(1, keepdims=True), sides.index, columns))
        return pd.concat(blocks, axis=1)

    @property
    def _middle(self) -> str:
        return self.recipe.language.space + self.recipe.adverbial.lower() + self.recipe.language.comma

    def _texts(self, sides: pd.DataFrame) -> list[str]:
        return [lhs + self._middle + self.recipe.language.space + rhs for _, lhs, rhs in sides.itertuples(index=False)]

    def _fits(self, sides: pd.DataFrame) -> np.ndarray:
        return np.array([size <= self._encoder.limit for size in self._encoder.sizes(self._texts(sides))], bool)

    def _too_long(self) -> str:
        return f"longer than the encoder's {self._encoder.limit} tokens. Keep one sentence a side."

    def _refuse_long(self, sides: pd.DataFrame) -> None:
        if long := sides["id"][~self._fits(sides)].tolist():
            raise InputError(f"Passage {some(long)}: {self._too_long()}")

    def states(self, passages: pd.DataFrame) -> Iterator[States]:
        """Each passage's token states: normalised, then averaged over the recipe's layers."""
        sides = self._sides(passages)
        self._refuse_long(sides)
        for start in range(0, len(sides), _CHUNK):
            yield from self._states(sides.iloc[start : start + _CHUNK])

    def _states(self, sides: pd.DataFrame) -> Iterator[States]:
        texts = self._texts(sides)
        for text, lhs, (values, ends) in zip(texts, sides["lhs"], self._encoder.encode(texts), strict=True):
            words = list(re.finditer(r"[\w']+|\S", text))
            own = [words[n] for n in np.searchsorted([word.end() for word in words], ends).clip(max=len(words) - 1)]
            part = np.array(PARTS)[np.searchsorted([len(lhs), len(lhs + self._middle)], ends)]
            yield States(values, part, np.array([word.start() for word in own]), [word[0] for word in own])


def _pooled(one: States) -> np.ndarray:
    return np.concatenate([one.states[one.part == part].mean(0) for part in PARTS])


def chunks(pairs: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    """Texts of like length go together, which saves padding."""
    ordered = sorted(pairs, key=lambda pair: len(pair[0] + pair[1]))
    return [ordered[start : start + _CHUNK] for start in range(0, len(ordered), _CHUNK)]
