"""Spread requests over the workers of a Dask cluster."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inasmuch._scoring import tree
from inasmuch._scoring.engine import Engine, Scores
from inasmuch._scoring.loading import Checkpoint
from inasmuch.errors import ModelError, warn

SHARD_NODES = 2048
WORKER_WAIT = 1800  # seconds without a worker: long enough for a batch queue to start one
_loaded: dict[str, Engine] = {}  # on a worker: the one model that it holds
_loading = threading.Lock()


def _score_shard(recipe: tuple[Checkpoint, Any, Any], shard: Sequence[tree.Request], subset: Any) -> Scores:
    checkpoint, device, device_map = recipe
    with _loading:
        if repr(recipe) not in _loaded:
            _loaded.clear()
            _loaded[repr(recipe)] = Engine(
                checkpoint.model("AutoModelForCausalLM", device, device_map), checkpoint.name
            )
        engine = _loaded[repr(recipe)]
    return [pair for scores in engine.score(shard, subset) for pair in scores]


def score(
    address: str, recipe: tuple[Checkpoint, Any, Any], requests: Sequence[tree.Request], subset: np.ndarray | None
) -> Iterator[Scores]:
    """Yield each shard as it finishes. Dask gives the shards of a worker that dies to the others."""
    try:
        from distributed import Client, KilledWorker, wait
    except ImportError as error:
        raise ModelError("A scheduler needs Dask: run `pip install 'dask[distributed]'`.") from error
    try:
        with Client(address, timeout=20, set_as_default=False) as client, client.as_current():
            if not client.nthreads():
                warn(f"The cluster at {address} has no workers yet. Waiting up to {WORKER_WAIT // 60} minutes for one.")
            shards = tree.shards(sorted(requests), SHARD_NODES)
            waiting = {client.submit(_score_shard, recipe, shard, subset, pure=False) for shard in shards}
            while waiting:
                client.wait_for_workers(1, timeout=WORKER_WAIT)
                try:
                    finished, waiting = wait(waiting, timeout=5, return_when="FIRST_COMPLETED")
                except TimeoutError:
                    continue
                for future in finished:
                    yield future.result()
    except (OSError, KilledWorker) as error:
        raise ModelError(
            f"The Dask cluster at {address} did not finish the work ({error}). Check the address, and that workers "
            "with enough memory are running. A new run goes on from the cached scores."
        ) from error
