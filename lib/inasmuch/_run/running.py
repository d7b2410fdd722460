"""Do the runs of a sweep that are not done yet, several at a time if asked."""

import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inasmuch._run import runner
from inasmuch._run.kernel import Kernel, Terminal
from inasmuch._run.ledger import MODELS, Ledger
from inasmuch._run.plan import Run
from inasmuch.environment import listed
from inasmuch.errors import DownloadError, InasmuchError
from inasmuch.results import summary

Outcomes = dict[str, InasmuchError | None]  # by folder


def run(runs: Sequence[Run], out: Path, jobs: int) -> Outcomes:
    """Each job keeps one kernel. Runs that would score the same texts take turns, so the second finds them cached."""
    out.mkdir(parents=True, exist_ok=True)
    ledger = Ledger(out)
    outcomes = Outcomes.fromkeys(each.folder for each in runs)
    waiting = [each for each in runs if not ledger.done(each)]
    busy: list[Run] = []
    turn = threading.Condition()
    if 0 < len(waiting) < len(runs):
        print(f"{len(runs) - len(waiting)} of {len(runs)} runs are up to date.", flush=True)

    def free() -> Run | None:
        return next((each for each in waiting if not any(_overlap(each, other) for other in busy)), None)

    def work(kernel: Kernel) -> None:
        while True:
            with turn:
                turn.wait_for(lambda: not waiting or free())
                if (each := free()) is None:
                    return
                waiting.remove(each)
                busy.append(each)
            try:
                outcomes[each.folder] = _one(each, out, kernel, ledger)
            finally:
                with turn:
                    busy.remove(each)
                    turn.notify_all()

    # Threads that wait by spinning would take the cores from the other jobs, and bars would overwrite each other.
    sharing = {"OMP_WAIT_POLICY": "PASSIVE", "progress": "lines"} if jobs > 1 else {}
    terminal = Terminal()
    kernels = [Kernel(terminal, **sharing) for _ in waiting[:jobs]]
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for job in [pool.submit(work, kernel) for kernel in kernels]:
                runner.awaited(job)
        finally:
            with turn:
                waiting.clear()
                turn.notify_all()
            for kernel in kernels:
                kernel.kill()
            pool.shutdown()
            for kernel in kernels:
                kernel.stop()
    return outcomes


def _one(each: Run, out: Path, kernel: Kernel, ledger: Ledger) -> InasmuchError | None:
    name = each.folder.replace("/", " ", 1)
    started = time.time()
    before = ledger.before(each)
    print(f"== {name}\n", end="", flush=True)  # in one write, which another job's cannot split
    try:
        index = "../" * len(each.folder.split("/")) + "index.html"
        runner.run(str(each.notebook), each.parameters, out / each.folder, kernel, index)
    except InasmuchError as error:
        word = "skipped" if isinstance(error, DownloadError) else f"failed after {time.time() - started:.0f} s"
        print(f"   {name}: {word}", file=sys.stderr, flush=True)
        return error
    ledger.note(each, before, kernel.inputs, started)
    return None


def _overlap(a: Run, b: Run) -> bool:
    def scored(each: Run) -> set[object]:
        data = tuple(each.parameters.get(name) for name in (*summary.DATA, "revision"))
        return {(data, name) for key in MODELS for name in listed(each.parameters.get(key, ""))}

    return bool(scored(a) & scored(b))
