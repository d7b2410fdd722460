"""Token sequences as a prefix tree, so that a shared prefix is computed once.

Nodes are numbered depth first. A node's subtree is then the range `node .. end[node]`, and `j` is `i` or one of its
ancestors exactly when `j <= i < end[j]`.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Request(NamedTuple):
    """Score `ids[first:]`. `first` is at least 1, since nothing predicts the first token."""

    ids: tuple[int, ...]
    first: int


@dataclass(frozen=True)
class Tree:
    token: np.ndarray  # per node
    depth: np.ndarray  # per node: its position in the text
    end: np.ndarray  # per node: one past its last descendant
    source: np.ndarray  # per scored token: the node that predicts it
    target: np.ndarray  # per scored token: its id
    bounds: np.ndarray  # request i owns the scored tokens bounds[i]:bounds[i + 1]

    def visible(self, start: int, stop: int, among: np.ndarray) -> np.ndarray:
        """Which of the nodes `among` at least one of the nodes `start:stop` attends to."""
        return (among < stop) & (self.end[among] > start)

    def mask(self, queries: np.ndarray, keys: np.ndarray, window: int | None) -> np.ndarray:
        """True where a query may attend to a key: itself, or an ancestor fewer than `window` positions back."""
        allowed = (keys <= queries[:, None]) & (queries[:, None] < self.end[keys])
        if window is not None:
            allowed &= self.depth[queries][:, None] - self.depth[keys] < window
        return allowed


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    for position, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return position
    return min(len(a), len(b))


def build(requests: Sequence[Request]) -> Tree:
    """Build the tree. Any order is correct; sorted requests share the most. A last token needs no node."""
    token, depth, end, source, target = (array("i") for _ in range(5))
    bounds = [0]
    path: list[int] = []
    branch: Sequence[int] = ()  # the tokens along `path`
    for ids, first in requests:
        inputs = ids[:-1]
        shared = shared_length(branch, inputs)
        if shared < len(inputs):
            for node in path[shared:]:
                end[node] = len(token)
            path[shared:] = range(len(token), len(token) + len(inputs) - shared)
            token.extend(inputs[shared:])
            depth.extend(range(shared, len(inputs)))
            end.extend([0] * (len(inputs) - shared))
            branch = inputs
        source.extend(path[first - 1 : len(inputs)])
        target.extend(ids[first:])
        bounds.append(len(target))
    for node in path:
        end[node] = len(token)
    return Tree(*(np.asarray(column) for column in (token, depth, end, source, target, bounds)))


def shards(requests: Sequence[Request], nodes: int) -> list[Sequence[Request]]:
    """Cut sorted requests into runs of `nodes` to twice `nodes` nodes, each where the least sharing is lost."""
    shared = np.array([0] + [shared_length(a.ids, b.ids) for a, b in pairwise(requests)])
    total = np.cumsum([len(request.ids) for request in requests] - shared)
    cuts = [0]
    while total[-1] - total[cuts[-1]] > 2 * nodes:
        low, high = np.searchsorted(total, total[cuts[-1]] + np.array([nodes, 2 * nodes]))
        cuts.append(int(low + shared[low : high + 1].argmin()))
    return [requests[a:b] for a, b in zip(cuts, [*cuts[1:], len(requests)], strict=True)]
