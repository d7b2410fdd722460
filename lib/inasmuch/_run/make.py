"""`make figures` and `make classifier`: the sweep in `data/studies/runs.toml`, with Make's variables filled in."""

import json
import os
import re
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inasmuch._run import plan
from inasmuch._run.sweep import sweep
from inasmuch._scoring.checkpoint import DTYPES
from inasmuch.environment import applied, listed, shipped
from inasmuch.errors import DownloadError, InasmuchError, InputError
from inasmuch.results.folder import RECORD, Folder

STUDIES = ("otherwise", "anaphora", "connectives", "people", "blimp")
_SMALL = "openai-community/gpt2"


def variables(make: Mapping[str, str]) -> dict[str, Any]:
    """The file's variables, from Make's."""
    if not make["STUDIES"].split() or set(make["STUDIES"].split()) - set(STUDIES):
        raise InputError(f'STUDIES is "{make["STUDIES"]}". Choose among: {" ".join(STUDIES)}')
    for name, least in (("LIMIT", "0 for everything"), ("JOBS", "0 to let inasmuch choose")):
        if not re.fullmatch(r"0?|[1-9]\d*", make[name]):
            raise InputError(f'{name} is "{make[name]}". Give a whole number, or {least}')
    if make["DTYPE"] not in DTYPES:
        raise InputError(f'DTYPE is "{make["DTYPE"]}". Choose among: {" ".join(DTYPES)}')
    if not (models := listed(make["MODELS"])):
        raise InputError("MODELS is empty. Name at least one model")
    limit, labelled = int(make["LIMIT"] or 0), listed(make["LABELLED"])
    return {
        "models": models,
        "first_model": models[0],
        "mask_model": listed(make["MASK_MODEL"]),
        "chat_model": listed(make["CHAT_MODEL"]),
        "limit": limit or None,  # a full run takes each notebook's default
        "fifth": (limit + 4) // 5 or None,
        "labelled": ["natural", *labelled],
        "fitted": "with-" + "+".join(Path(name).stem for name in labelled) if labelled else "natural",
    }


def build(target: str, make: Mapping[str, str]) -> None:
    """A sample or a lower precision has its own folder, and only a full float32 run is copied to FIGURES."""
    values = variables(make)
    name = f"limit-{values['limit']}" if values["limit"] else "full"
    out = Path(make["BUILD"], name if make["DTYPE"] == "float32" else f"{name}-{make['DTYPE']}")
    every = plan.read(shipped("data", "studies", "runs.toml"), values, Path.cwd())
    title = f"inasmuch: a sample (limit {values['limit']})" if values["limit"] else "inasmuch"
    with applied({"dtype": make["DTYPE"]}):
        wanted = [run for run in every if run.group in _groups(target, make)]
        outcomes, index = sweep(title, wanted, out, _jobs(make), every, {})
    for folder, error in outcomes.items():
        if out.name == "full" and not error:
            publish(out / folder, Path(make["FIGURES"], folder))
    for reason in dict.fromkeys(str(error) for error in outcomes.values() if isinstance(error, DownloadError)):
        print(f"Skipped {reason}")
    failed = [f"{name}: {error}" for name, error in outcomes.items() if error and not isinstance(error, DownloadError)]
    skipped = sum(isinstance(error, DownloadError) for error in outcomes.values())
    done = f"{skipped} of {len(outcomes)} runs were skipped for want of a download" if skipped else "Done"
    print(f"\n{'Not all runs finished' if failed else done}. Open {index}")
    if failed:
        raise InasmuchError("\n".join(failed))


def _groups(target: str, make: Mapping[str, str]) -> list[str]:
    if target == "figures":
        return make["STUDIES"].split()
    return ["classifier"] if make["LABELLED"] else ["classifier", "released"]


def _jobs(make: Mapping[str, str]) -> int:
    """Each job holds a model, so there is a second only for the default ones."""
    small = listed(make["MODELS"]) == [_SMALL] and "SmolLM2-135M" in make["CHAT_MODEL"]
    return int(make["JOBS"] or 0) or (2 if small and (os.cpu_count() or 1) > 1 else 1)


def publish(run: Path, target: Path) -> None:
    """Copy a finished run's tables and figures, except those that hold a corpus's text."""
    record = json.loads((run / RECORD).read_text("utf-8"))
    folder = Folder(target, record["notebook"])
    for name in (name for name, kind in record["files"].items() if kind == "public"):
        folder.put(name, (run / name).read_bytes())
    folder.finish(record)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        build(sys.argv[1], dict(argument.split("=", 1) for argument in sys.argv[2:]))
    except InasmuchError as error:
        sys.exit(f"inasmuch: {error}")
    except KeyboardInterrupt:
        sys.exit("inasmuch: stopped. Run the same command to go on.")
