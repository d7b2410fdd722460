"""What a sweep makes of its runs: their tables stacked, a plot of their headlines, and an index page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from inasmuch._run.plan import Run
from inasmuch._run.running import Outcomes
from inasmuch.environment import short_names
from inasmuch.errors import warn
from inasmuch.results import report
from inasmuch.results.folder import Folder, is_sheet, read_record
from inasmuch.tables import formats

_FILES = {"report.html": "report", "headline.csv": "values", "methods.md": "methods", "references.bib": "references"}


def index_page(title: str, runs: Sequence[Run], outcomes: Outcomes, out: Path, stacked: Sequence[str]) -> bytes:
    groups = dict.fromkeys(run.title or run.group for run in runs)
    parts = [f"<h1>{escape(title)}</h1>"]
    if any(run.parameters.get("limit", "0") != "0" for run in runs):
        parts.append('<p class="note">These runs are on samples, so they give estimates and no verdicts.</p>')
    for remark in twins(runs, outcomes, out):
        warn(remark)
        parts.append(f'<p class="note">{escape(remark)}</p>')
    if len(groups) > 1:
        parts += ["<ul>", *(f'<li><a href="#{n}">{escape(name)}</a></li>' for n, name in enumerate(groups)), "</ul>"]
    parts += [_image(name, "The headline across the grid") for name in stacked if name.endswith("headline.png")]
    if tables := [report.link(name, name) for name in stacked if name.endswith(".csv")]:
        parts.append(f"<p>Stacked over the runs: {' · '.join(tables)}</p>")
    for number, name in enumerate(groups):
        parts.append(f'<h2 id="{number}">{escape(name)}</h2>' if name else "")
        asked = set[str]()
        for run in (run for run in runs if (run.title or run.group) == name):
            if error := outcomes.get(run.folder):
                parts.append(f'<p class="note">{escape(run.folder)} did not run. {escape(str(error))}</p>')
            else:
                parts.append(_entry(run.folder, read_record(out / run.folder), asked))
    return report.page(title, "\n".join(parts))


def _entry(folder: str, record: dict[str, Any], asked: set[str]) -> str:
    """The first answer to a question has its figure. The later ones follow it as text."""
    links = " · ".join(
        report.link(f"{folder}/{name}", label) for name, label in _FILES.items() if name in record["files"]
    )
    name = f"{escape(report.title(record))}<br><code>{escape(folder)}</code>: {links}"
    if not (headline := record.get("headline")):
        return f"<p>{name}</p>"
    answer = f'<div class="result">{report.answer(record)}<p><small>{name}</small></p></div>'
    if headline["question"] in asked:
        return answer
    asked.add(headline["question"])
    shown = headline["figure"] in record["files"]
    figure = _image(f"{folder}/{headline['figure']}", headline["question"]) if shown else ""
    return f"<h3>{escape(headline['question'])}</h3>{figure}{answer}"


def _image(path: str, alt: str) -> str:
    return f'<a href="{quote(path)}"><img src="{quote(path)}" alt="{escape(alt)}" loading="lazy"></a>'


def stack(runs: Sequence[Run], outcomes: Outcomes, out: Path, folder: Folder) -> list[str]:
    """Put the stacked files in the folder, and name them. With several notebooks, a name starts with its notebook's."""
    several, files = len({run.notebook.stem for run in runs}) > 1, []
    found: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in (run for run in runs if not outcomes[run.folder]):
        names = list(read_record(out / run.folder)["files"])
        for name in (name for name in names if name.endswith(".csv") and not is_sheet(name, names)):
            if (out / run.folder / name).stat().st_size > 2:  # a table with no columns has no header
                found[f"{run.notebook.stem}--" if several else "", name].append(run)
    for (prefix, name), own in found.items():
        folder.put(prefix + name, _stacked(own, out, name))
        files.append(prefix + name)
        parts = [(run, _read(out / run.folder / name)) for run in own] if name == "headline.csv" else []
        for suffix, data in _plot(f"{prefix}headline", parts, out).items() if any(len(t) for _, t in parts) else ():
            folder.put(f"{prefix}headline.{suffix}", data)
            files.append(f"{prefix}headline.{suffix}")
    rows = [{"run": run.folder, **run.written, "problem": str(outcomes[run.folder] or "")} for run in runs]
    folder.put("runs.csv", formats.to_csv(pd.DataFrame(rows)))
    return [*files, "runs.csv"]


def twins(runs: Sequence[Run], outcomes: Outcomes, out: Path) -> list[str]:
    """Name the runs of different revisions that gave the very same tables, as copies of one checkpoint do."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for run in (run for run in runs if "revision" in run.written and not outcomes.get(run.folder)):
        sums = read_record(out / run.folder)["sha256"]
        tables = sorted(item for item in sums.items() if item[0].endswith(".csv"))
        found[str([tables, run.written | {"revision": ""}])][run.written["revision"]] = run.folder
    groups = (" and ".join(same.values()) for same in found.values() if len(same) > 1)
    return [f"{names} gave the same scores, so those revisions have the same weights." for names in groups]


def _read(path: Path, rows: int | None = None) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=object, keep_default_na=False, skip_blank_lines=False, nrows=rows)
    return table.map(formats.unguarded).rename(columns=formats.unguarded)


def _stacked(runs: Sequence[Run], out: Path, name: str) -> Iterator[bytes]:
    """The header, then one run's rows at a time, so that memory does not grow with the sweep."""
    heads = [_read(out / run.folder / name, 0) for run in runs]
    taken = {"run", *(column for head in heads for column in head)}
    columns = pd.concat(_labelled(head, run, taken) for run, head in zip(runs, heads, strict=True))
    yield (header := formats.to_csv(columns))
    for run in runs:
        rows = _labelled(_read(out / run.folder / name), run, taken)
        yield formats.to_csv(rows.reindex(columns=columns.columns)).removeprefix(header)


def _labelled(table: pd.DataFrame, run: Run, taken: set[str]) -> pd.DataFrame:
    """A parameter whose name a table uses is `run_<name>`."""
    columns = {f"run_{name}" if name in taken else name: value for name, value in run.written.items()}
    return pd.concat([pd.DataFrame(columns | {"run_folder": run.folder}, table.index), table], axis=1)


def _plot(name: str, parts: list[tuple[Run, pd.DataFrame]], out: Path) -> dict[str, bytes]:
    """The grid's longest axis runs along the bottom. The others, and a run's several values, are the series."""
    from inasmuch import plots
    from inasmuch.results import rendering

    sizes = {axis: len({run.written.get(axis) for run, _ in parts}) for run, _ in parts for axis in run.axes}
    along = max(sizes, key=sizes.__getitem__, default="run")
    rows: list[dict[Any, Any]] = []
    for run, table in parts:
        others = [f"{axis} {run.written[axis]}" for axis in run.axes if axis != along and sizes[axis] > 1]
        place = run.written.get(along, run.folder) or "(default)"
        for row in table.to_dict("records"):
            what = row["what"].replace(place, "").strip(" ,:") if along.startswith("model") else row["what"]
            own = [what] if len(table) > 1 and what else []
            rows.append(row | {"place": place, "series": ", ".join(others + own) or row["measure"]})
    points = pd.DataFrame(rows)
    points = points.assign(**{n: pd.to_numeric(points[n]) for n in ("value", "ci_low", "ci_high", "baseline")})
    points = points.assign(**{along: points["place"], "title": ""})
    places, label = list(points["place"].unique()), " / ".join(points["measure"].unique())
    figure = plots.lines(points, along, places, "value", "series", ["title"], label)
    figure.axes[0].set_xticks(range(len(places)), short_names(places))
    record = read_record(out / parts[0][0].folder)
    caption = f"{record['headline']['question']} Lines are 95% intervals, and dashes the baselines."
    return rendering.pictures(figure, name, caption + " Each run's report credits its data and models.", f"fig:{name}")
