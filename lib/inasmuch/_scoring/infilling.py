"""The back end for a T5-style model: the filler of a sentinel, given the text on both sides."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from inasmuch._scoring.backend import Ask, Scores, Text
from inasmuch._scoring.checkpoint import Checkpoint, libraries
from inasmuch._scoring.profile import Profile
from inasmuch.errors import ModelError

_Job = tuple[tuple[int, ...], tuple[int, ...]]  # the source's ids and the filler's
_BATCH_TOKENS = 640  # of the sources and the trees


class _Tree(NamedTuple):
    """The fillers of one source. A node is the part of a filler that comes before one of its tokens."""

    jobs: list[_Job]
    nodes: list[tuple[int, ...]]  # parents come first

    @classmethod
    def of(cls, jobs: list[_Job]) -> "_Tree":
        openings = (filler[:n] for _, filler in jobs for n in range(len(filler)))
        return cls(jobs, list(dict.fromkeys(openings)))

    @property
    def source(self) -> tuple[int, ...]:
        return self.jobs[0][0]

    @property
    def size(self) -> int:
        """Trees of about one size share a batch."""
        return len(self.nodes).bit_length()


class Infilling:
    room: int | None = 510  # around the filler: T5 was trained on 512, with the sentinel and the end token

    def __init__(self, checkpoint: Checkpoint, profile: Profile) -> None:
        self._checkpoint = checkpoint
        self._end = profile.eos
        self.start: list[int] = []
        found = [profile.tokenizer.token_to_id(spelling) for spelling in ("▁<extra_id_0>", "<extra_id_0>")]  # mT5, T5
        found = [token for token in found if token is not None]
        if not found or self._end is None:
            raise ModelError(f"{checkpoint.label} has no sentinel tokens. Use a T5 model such as google-t5/t5-base.")
        self._sentinel = found[0]
        profile.check(checkpoint.label, [self._sentinel])

    @property
    def provenance(self) -> dict[str, Any]:
        return self._checkpoint.provenance

    def jobs(self, text: Text) -> list[Any]:
        source = (*text.ids[: text.first], self._sentinel, *text.ids[text.stop :], self._end)
        return [(source, tuple(text.ids[text.first : text.stop]))]

    def key(self, ask: Ask) -> object:
        parts: list[object] = ["masked", self._checkpoint.label, self._checkpoint.weights]
        if ask.key:  # format 1 writes nothing for plain surprisal
            parts.append(ask.key)
        return parts

    @cached_property
    def model(self) -> Any:
        from inasmuch._scoring import loading

        return loading.load(self._checkpoint, "AutoModelForSeq2SeqLM")

    def compute(self, jobs: list[_Job], ask: Ask) -> Iterator[Scores]:
        """A source is encoded once, and its fillers are decoded together, as a tree of their shared openings."""
        libraries()
        from inasmuch._scoring.passes import evaluating

        groups: dict[object, list[_Job]] = {}
        for job in sorted(jobs):
            groups.setdefault(job[0] if self._biased else job, []).append(job)
        trees = [_Tree.of(group) for group in groups.values()]
        trees.sort(key=lambda tree: (tree.size, len(tree.source)))
        for _, alike in groupby(trees, lambda tree: tree.size):
            waiting = list(alike)
            while waiting:
                longest = waiting[-1]
                count = max(1, _BATCH_TOKENS // (len(longest.source) + len(longest.nodes)))
                batch, waiting = waiting[-count:], waiting[:-count]
                with evaluating(self.model):
                    scores = self._fill(batch, ask)
                yield scores

    @cached_property
    def _biased(self) -> list[Any]:
        """The decoder's layers that tell positions apart. A model with none takes each filler by itself."""
        modules = self.model.get_decoder().modules()
        return [module for module in modules if getattr(module, "has_relative_attention_bias", False)]

    def _fill(self, trees: list[_Tree], ask: Ask) -> Scores:
        import torch

        from inasmuch._scoring import head
        from inasmuch._scoring.rows import _shadow

        model = self.model
        width = 1 + max(len(tree.nodes) for tree in trees)
        padded = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
        sources = [torch.tensor(tree.source) for tree in trees]
        ids = torch.full((len(trees), width), model.config.decoder_start_token_id)
        sees = torch.eye(width, dtype=torch.bool).repeat(len(trees), 1, 1)  # a node sees itself and its ancestors
        rows, targets = [], []
        for number, tree in enumerate(trees):
            place = {node: at for at, node in enumerate(tree.nodes, 1)}  # after the decoder's start token
            for node, at in place.items():
                ids[number, at] = node[-1] if node else self._sentinel
                sees[number, at] |= sees[number, place[node[:-1]] if node else 0]
            rows += [number * width + place[filler[:n]] for _, filler in tree.jobs for n in range(len(filler))]
            targets += [token for _, filler in tree.jobs for token in filler]
        sees = sees.to(model.device)
        depth = sees.sum(2) - 1

        def by_depth(bias: Any, *arguments: Any, **options: Any) -> Any:
            """T5's position bias between two nodes' depths in their tree, with all but a node's ancestors hidden."""
            by_position = bias(*arguments, **options)[0]
            by_node = by_position[:, depth[:, :, None], depth[:, None]].transpose(0, 1)
            return by_node.masked_fill(~sees[:, None], -1e9)

        with ExitStack() as stack:
            for module in self._biased:
                stack.enter_context(_shadow(module, "compute_bias", partial(by_depth, module.compute_bias)))
            logits = model(
                input_ids=padded(sources).to(model.device),
                attention_mask=padded([torch.ones_like(source) for source in sources]).to(model.device),
                decoder_input_ids=ids.to(model.device),
                use_cache=False,
            ).logits
        values = head.measure([logits.flatten(0, 1)], np.array(rows), np.array(targets), ask)
        jobs = [job for tree in trees for job in tree.jobs]
        ends = np.cumsum([len(filler) for _, filler in jobs])
        return list(zip(jobs, np.split(values, ends[:-1]), strict=True))
