"""Look values up in the cache, and compute and store the rest."""

import os
import sys
import time
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
import tqdm
import tqdm.auto

from inasmuch._scoring.backend import Backend
from inasmuch._scoring.cache import Cache, key
from inasmuch._scoring.measures import Ask

Job = TypeVar("Job", bound=Hashable)
LINE_EVERY = 20.0  # seconds
SAVE_EVERY = 1.0  # seconds; the most work that a killed run loses, beyond the pass in progress


class _Lines(tqdm.tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        """Write a line, with none of the padding and carriage returns that erase a bar."""
        if msg is None:
            print(f"{self}\n", end="", file=sys.stderr, flush=True)


def progress_bar(*arguments: Any, **options: Any) -> Any:
    """A widget in JupyterLab, and text on stderr elsewhere or with INASMUCH_PROGRESS=text. Short work shows none.

    With INASMUCH_PROGRESS=lines it is a whole line now and then, for jobs that share a terminal.
    """
    if (style := os.environ.get("INASMUCH_PROGRESS")) == "lines":
        line = "   {desc}: {n:,} of {total:,} {unit}s, {remaining} left"
        pace = {"delay": LINE_EVERY, "mininterval": LINE_EVERY, "miniters": 1}
        return _Lines(*arguments, bar_format=line, leave=False, **pace, **options)
    return (tqdm.tqdm if style == "text" else tqdm.auto.tqdm)(*arguments, delay=2, mininterval=2, **options)


def resolve(
    cache: Cache, backend: Backend, ask: Ask, jobs: Iterable[Job], progress: str | None
) -> dict[Job, np.ndarray]:
    """The records of each distinct job. The back end is called only if something is missing."""
    settings, record = backend.key(ask), ask.record
    keys = {job: key(settings, job) if cache.path else b"" for job in dict.fromkeys(jobs)}
    found = cache.get(list(keys.values()))
    values = {job: np.frombuffer(found[name], record) for job, name in keys.items() if name in found}
    missing = [job for job in keys if job not in values]
    unsaved: list[Job] = []

    def save() -> None:
        if unsaved:
            cache.put((keys[job], values[job].tobytes()) for job in unsaved)
        unsaved.clear()

    if missing:
        batches, saved = backend.compute(missing, ask), time.monotonic()
        with progress_bar(total=len(missing), desc=progress, unit="text", disable=not progress) as bar:
            try:
                for batch in batches:
                    values.update(batch)
                    unsaved += [job for job, _ in batch]
                    bar.update(len(batch))
                    if time.monotonic() - saved > SAVE_EVERY:
                        save()
                        saved = time.monotonic()
            finally:
                save()
    return values
