"""`make figures` and `make classifier`: the sweep in `data/studies/runs.toml`, with Make's variables filled in."""

import os
import re
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inasmuch._run import paper_index, plan, running
from inasmuch._run.ledger import Ledger
from inasmuch._scoring.checkpoint import DTYPES
from inasmuch.environment import applied, listed, setting, shipped
from inasmuch.errors import DownloadError, InasmuchError, InputError
from inasmuch.results.folder import Folder, read_record

STUDIES = ("otherwise", "anaphora", "connectives", "people", "blimp", "stored", "extras")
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
    folder = Folder(out, "sweep")
    try:
        is_default = make["DTYPE"] == "float32" and not setting("dtype")  # a served model takes no dtype
        with applied({} if is_default else {"dtype": make["DTYPE"]}):
            outcomes, stand_ins = _run(every, _groups(target, make), out, _jobs(make))
            folder.put("index.html", paper_index.index(_finished(every, outcomes, out), outcomes, bool(stand_ins)))
        index = out / folder.finish({"format": 1, "notebook": "sweep", "parameters": {}})["index.html"]
    finally:
        folder.close()
    if out.name == "full":
        finished = [name for name, error in outcomes.items() if not error]
        for name in finished:
            publish(out / name, Path(make["FIGURES"], name))
    _conclude(outcomes, stand_ins, index)


def _run(every: list[plan.Run], groups: list[str], out: Path, jobs: int) -> tuple[running.Outcomes, list[str]]:
    """Do these groups' runs. A notebook that cannot reach its public set runs on its bundled one, and is named."""
    outcomes = running.run([run for run in every if run.group in groups], out, jobs)
    unreached = {run.notebook for run in every if isinstance(outcomes.get(run.folder), DownloadError)}
    stand_ins = [run for run in every if run.notebook in unreached and "bundled" in run.folder.split("/")]
    outcomes |= running.run([run for run in stand_ins if run.folder not in outcomes], out, jobs)
    return outcomes, list(dict.fromkeys(run.notebook.stem for run in stand_ins if not outcomes[run.folder]))


def _finished(every: list[plan.Run], outcomes: running.Outcomes, out: Path) -> paper_index.Records:
    """The runs that have just ended well, and those of other studies that are still up to date."""
    ledger = Ledger(out)
    found = {}
    for run in every:
        if run.folder in outcomes:
            is_done = not outcomes[run.folder]
        else:
            is_done = run.group != "extras" and (out / run.folder).is_dir() and ledger.done(run)
        if is_done:
            found[run.folder] = read_record(out / run.folder)
    return found


def _conclude(outcomes: running.Outcomes, stand_ins: list[str], index: Path) -> None:
    skipped = [str(error) for error in outcomes.values() if isinstance(error, DownloadError)]
    failed = [f"{name}: {error}" for name, error in outcomes.items() if error and not isinstance(error, DownloadError)]
    for reason in dict.fromkeys(skipped):
        print(f"Skipped {reason}")
    said = ["Not all runs finished." if failed else "Done."]
    if skipped:
        said.append(f"{len(skipped)} runs could not download their data.")
    if stand_ins:
        said.append(f"The bundled, model-written items stand in for it in {', '.join(stand_ins)}.")
    print(f"\n{' '.join(said)} Open {index}")
    if failed:
        raise InasmuchError("\n".join(failed))


def _groups(target: str, make: Mapping[str, str]) -> list[str]:
    if target == "classifier":
        return ["classifier"] if make["LABELLED"] else ["classifier", "released"]
    studies = make["STUDIES"].split()
    if "otherwise" in studies and len(listed(make["MODELS"])) > 1:
        studies.append("compared")
    return studies


def _jobs(make: Mapping[str, str]) -> int:
    """Each job holds a model, so there is a second only for the default ones."""
    small = listed(make["MODELS"]) == [_SMALL] and "SmolLM2-135M" in make["CHAT_MODEL"]
    return int(make["JOBS"] or 0) or (2 if small and (os.cpu_count() or 1) > 1 else 1)


def publish(run: Path, target: Path) -> None:
    """Copy a finished run's tables and figures, except those that hold a corpus's text."""
    record = read_record(run)
    folder = Folder(target, record["notebook"])
    for name, kind in record["files"].items():
        if kind == "public":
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
