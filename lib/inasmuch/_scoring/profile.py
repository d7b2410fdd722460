"""What a scorer must know of a model before it has the weights: its kind, window, tokenizer and special tokens.

Working this out takes transformers, which takes seconds to import. So it is kept beside the scores, as gzipped JSON in
`models-v1/` (format 1), and a run whose scores are all cached imports neither transformers nor torch.
"""

import gzip
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from inasmuch._scoring.cache import key
from inasmuch._scoring.checkpoint import no_tokenizer
from inasmuch.errors import ModelError

_CHAT_MARKER = re.compile(
    r"im_(start|end)|eot_id|header_id|turn|inst\]|\|(start|end|user|assistant|system)\|", re.IGNORECASE
)
_BYTE_SPACES = ("Ġ", "Ċ", "ĉ", "č", " ", "\n", "\t")  # the first four are letters in any other kind of vocabulary
_SPACES = ("▁", " ", "\n", "\t", "<0x0A>", "<0x09>")
_WINDOWS = ("max_position_embeddings", "max_seq_len", "max_target_positions")
_OFFSET_POSITIONS = ("roberta", "camembert", "mpnet", "longformer", "xmod", "data2vec")  # counted from the padding id


@dataclass(frozen=True)
class Profile:
    kind: str  # causal, masked or infilling
    window: int | None
    size: int  # rows of the embeddings
    before: list[int]  # what the tokenizer itself puts around a text
    after: list[int]
    start: int | None  # opens a document
    end: int | None  # ends one
    eos: int | None  # the tokenizer's own end, which for a chat model may be the end of a turn
    mask: int | None
    unknown: int | None
    rules: str  # the tokenizer, as its own library writes it

    @classmethod
    def of(cls, name: str, config: Any, tokenizer: Any) -> "Profile":
        """`config` is None for a served model of which only the tokenizer is at hand."""
        if not getattr(tokenizer, "is_fast", False):
            raise ModelError(f"The tokenizer of {name} gives no character offsets. Use one with a tokenizer.json.")
        if len(set(tokenizer.get_vocab()) - set(tokenizer.get_added_vocab())) < 2:
            raise no_tokenizer(name)
        text_config = config.get_text_config() if config else None
        around = tokenizer("a", return_special_tokens_mask=True)
        ordinary = np.flatnonzero(np.array(around["special_tokens_mask"]) == 0)
        before = around["input_ids"][: ordinary[0]]
        after = around["input_ids"][ordinary[-1] + 1 :]
        eos = tokenizer.eos_token_id
        starts = [getattr(text_config, "bos_token_id", None), tokenizer.bos_token_id, eos]
        end = _document_token(tokenizer, [eos])
        return cls(
            kind=_kind(config),
            window=_window(config),
            size=getattr(text_config, "vocab_size", len(tokenizer)),
            before=before,
            after=after,
            start=before[0] if before else _document_token(tokenizer, starts),
            end=eos if end is None else end,
            eos=eos,
            mask=tokenizer.mask_token_id,
            unknown=tokenizer.unk_token_id if tokenizer.unk_token_id != eos else None,
            rules=tokenizer.backend_tokenizer.to_str(),
        )

    @classmethod
    def kept(cls, folder: Path | None, identity: object, make: Callable[[], "Profile"]) -> "Profile":
        """Take the profile from memory or from the cache's folder, or make it. It is left in both.

        `identity` must change with the model's configuration and with its tokenizer.
        """
        name = key(identity, "own rules", version("transformers"), version("tokenizers")).hex()
        path = folder / "models-v1" / f"{name}.json.gz" if folder else None
        in_memory = _recent(name)  # empty, or holds the profile
        if path and path.exists():
            with suppress(OSError, EOFError, zlib.error, ValueError, TypeError):  # damaged
                if not in_memory:
                    in_memory.append(cls(**json.loads(gzip.decompress(path.read_bytes()))))
                return in_memory[0]
        if not in_memory:
            in_memory.append(make())
        if path:
            in_memory[0]._save(path)
        return in_memory[0]

    def _save(self, path: Path) -> None:
        with suppress(OSError):  # the score cache reports a folder that cannot be written
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(gzip.compress(json.dumps(asdict(self)).encode(), 1))
            partial.replace(path)

    @cached_property
    def tokenizer(self) -> Any:
        tokenizer = tokenizers.Tokenizer.from_str(self.rules)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # their spellings in a user's text are text
        return tokenizer

    def tokenize(self, texts: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray, list[int | None]]]:
        """Ids, spans and word numbers, with no special tokens. A span includes the space before the token."""
        for start in range(0, len(texts), 1024):
            batch = list(texts[start : start + 1024])
            for text, encoded in zip(batch, self.tokenizer.encode_batch(batch, add_special_tokens=False), strict=True):
                spans = np.array(encoded.offsets, np.int32).reshape(-1, 2)
                previous_end = np.concatenate([[0], spans[:-1, 1]])[: len(spans)]
                for index in np.flatnonzero(spans[:, 0] > previous_end):
                    if text[previous_end[index] : spans[index, 0]].isspace():
                        spans[index, 0] = previous_end[index]
                yield encoded.ids, spans, encoded.word_ids

    def attached(self, text: str) -> tuple[list[int], np.ndarray]:
        """Ids and spans of text that follows another with no space, where the tokenizer would put one."""
        ids, spans, _ = next(self.tokenize(["☃" + text]))  # a character that joins no token
        own = int(np.searchsorted(spans[:, 1], 1, side="right"))
        return ids[own:], (spans[own:] - 1).clip(min=0)

    def spelling(self, token: int | None) -> str | None:
        return None if token is None else self.tokenizer.id_to_token(token)

    def check(self, name: str, ids: Sequence[int]) -> None:
        if (token := max(ids, default=0)) >= self.size:
            raise ModelError(
                f"{name}: the token {self.spelling(token)!r} has the id {token:,}, but the model has only "
                f"{self.size:,} embeddings. Use the tokenizer that the model was trained with, or choose another `bos`."
            )

    @cached_property
    def byte_level(self) -> bool:
        return "ByteLevel" in f"{self.tokenizer.pre_tokenizer} {self.tokenizer.decoder}"

    @property
    def _spaces(self) -> tuple[str, ...]:
        return _BYTE_SPACES if self.byte_level else _SPACES

    @cached_property
    def adds_space(self) -> bool:
        """Whether the tokenizer puts a space before a text's first word by itself, as SentencePiece does."""
        return bool(self.tokenizer.encode("a", add_special_tokens=False).tokens[0].startswith(self._spaces))

    @property
    def ignores_spaces(self) -> bool:
        """Whether the tokenizer keeps no trace of the space before a word, as BERT's does."""
        spaced, plain = (self.tokenizer.encode(text, add_special_tokens=False).ids for text in (" a", "a"))
        return spaced == plain and not self.adds_space

    @cached_property
    def boundary_ids(self) -> np.ndarray:
        """The tokens that show a word to have ended: those that start with whitespace, and the end of text."""
        ids = [number for token, number in self.tokenizer.get_vocab().items() if token.startswith(self._spaces)]
        if not ids or self.end is None:
            raise ModelError("The correction needs a tokenizer that marks the start of a word. Use corrected=False.")
        return np.unique([number for number in (*ids, self.end) if number < self.size])

    @cached_property
    def pieces(self) -> list[str]:
        """The text of each token as it reads after a word, with its space."""
        anchor = self.tokenizer.encode("a", add_special_tokens=False).ids
        pairs = [anchor, *([*anchor, number] for number in range(self.size))]
        opening, *texts = self.tokenizer.decode_batch(pairs, skip_special_tokens=False)
        return [text.removeprefix(opening) for text in texts]


def _is_like_bert(config: Any) -> bool:
    """Whether the model is an encoder of an architecture that is trained by masking."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    return not config.is_encoder_decoder and config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES


def _kind(config: Any) -> str:
    if config is None:
        return "causal"
    if config.is_encoder_decoder:
        return "infilling"
    text_config = config.get_text_config()
    reads_left_to_right = getattr(text_config, "is_decoder", False) or getattr(text_config, "causal", False)
    if _is_like_bert(config) and not reads_left_to_right:
        return "masked"
    return "causal"


def _window(config: Any) -> int | None:
    """The most tokens that the model can read, if its configuration says."""
    if config is None:
        return None
    stated = (getattr(config.get_text_config(), setting, None) for setting in _WINDOWS)
    window: int = next(filter(None, stated), 0)
    if _is_like_bert(config) and any(part in config.model_type for part in _OFFSET_POSITIONS):
        window -= 2
    return window if window > 0 else None


@lru_cache(maxsize=3)
def _recent(name: str) -> list[Profile]:
    """A place for each of the last few profiles, since building a tokenizer takes up to a second."""
    return []


def _document_token(tokenizer: Any, candidates: list[int | None]) -> int | None:
    """The first of the `candidates` that can open or end a document. A chat marker is replaced by `<|endoftext|>`.

    A configuration often keeps its class's default id, which under another tokenizer is an ordinary token.
    """
    special = set(tokenizer.added_tokens_decoder) - {tokenizer.pad_token_id, tokenizer.unk_token_id}
    special |= {tokenizer.bos_token_id, tokenizer.eos_token_id}
    for token in candidates:
        if not isinstance(token, int) or token not in special:
            continue
        if not _CHAT_MARKER.search(tokenizer.convert_ids_to_tokens(token)):
            return token
        if (plain := tokenizer.get_vocab().get("<|endoftext|>")) is not None:
            return int(plain)
    return None
