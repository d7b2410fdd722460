"""Spread requests over the workers of a Dask cluster."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import torch

from inasmuch._scoring import loading, tree
from inasmuch._scoring.backend import Ask, Scores
from inasmuch._scoring.checkpoint import Checkpoint
from inasmuch._scoring.engine import Engine
from inasmuch.errors import ModelError, warn

SHARD_NODES = 2048
WORKER_WAIT = 1800  # seconds without a worker: long enough for a batch queue to start one
_loaded: dict[str, Engine] = {}  # on a worker: the one model that it holds
_loading = threading.Lock()


def _score_shard(checkpoint: Checkpoint, shard: Sequence[tree.Request], ask: Ask) -> Scores:
    from distributed import get_worker

    # Dask starts a worker with one thread for torch, and its own threads take turns at the model.
    torch.set_num_threads(max(torch.get_num_threads(), get_worker().state.nthreads))
    with _loading:
        if repr(checkpoint) not in _loaded:
            _loaded.clear()
            _loaded[repr(checkpoint)] = Engine(loading.load(checkpoint, "AutoModelForCausalLM"), checkpoint.label)
        engine = _loaded[repr(checkpoint)]
    return [pair for scores in engine.score(shard, ask) for pair in scores]


def score(address: str, checkpoint: Checkpoint, requests: Sequence[tree.Request], ask: Ask) -> Iterator[Scores]:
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
            waiting = {client.submit(_score_shard, checkpoint, shard, ask, pure=False) for shard in shards}
            while waiting:
                _wait_for_a_worker(client)
                try:
                    finished, waiting = wait(waiting, timeout=5, return_when="FIRST_COMPLETED")
                except TimeoutError:
                    continue
                for future in finished:
                    yield future.result()
    except (OSError, KilledWorker, CancelledError) as error:
        raise ModelError(
            f"The Dask cluster at {address} did not finish the work ({error}). Check the address, and that the "
            "scheduler and workers with enough memory are running. A new run goes on from the cached scores."
        ) from error


def _wait_for_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT)
    except (AttributeError, AssertionError, RuntimeError) as error:
        # A client raises these once it has lost its scheduler.
        raise ConnectionError("the scheduler is gone") from error
