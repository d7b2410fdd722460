"""Look values up in the cache, and compute and store the rest."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from inasmuch._scoring.cache import Cache, key

Job = TypeVar("Job", bound=Hashable)
SAVE_EVERY = 1.0  # seconds; the most work that a killed run loses, beyond the pass in progress


def resolve(
    cache: Cache,
    settings: object,
    jobs: Iterable[Job],
    compute: Callable[[list[Job]], Iterator[list[tuple[Job, np.ndarray]]]],
    progress: str | None,
) -> dict[Job, np.ndarray]:
    """A flat float32 array for each distinct job. `compute` is called only if something is missing."""
    keys = {job: key(settings, job) if cache.path else b"" for job in dict.fromkeys(jobs)}
    found = cache.get(list(keys.values()))
    values = {job: np.frombuffer(found[name], "<f4") for job, name in keys.items() if name in found}
    missing = [job for job in keys if job not in values]
    unsaved: list[Job] = []

    def save() -> None:
        if unsaved:
            cache.put((keys[job], values[job].tobytes()) for job in unsaved)
        unsaved.clear()

    if missing:
        batches, saved = compute(missing), time.monotonic()
        with tqdm(total=len(missing), desc=progress, unit="text", delay=2, mininterval=2, disable=not progress) as bar:
            try:
                for batch in batches:
                    values.update((job, np.asarray(array, "<f4").ravel()) for job, array in batch)
                    unsaved += [job for job, _ in batch]
                    bar.update(len(batch))
                    if time.monotonic() - saved > SAVE_EVERY:
                        save()
                        saved = time.monotonic()
            finally:
                save()
    return values
