"""What a sweep makes of its runs: their tables stacked, a plot of their headlines, and an index page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from inasmuch._run.plan import Run
from inasmuch._run.running import Outcomes
from inasmuch.environment import file_name, short_names
from inasmuch.errors import some, warn
from inasmuch.results import rendering, report, summary
from inasmuch.results.folder import Folder, is_sheet, read_record
from inasmuch.results.record import model_name
from inasmuch.tables import formats


def index_page(title: str, runs: Sequence[Run], outcomes: Outcomes, out: Path, stacked: Sequence[str]) -> bytes:
    groups = dict.fromkeys(run.title or run.group for run in runs)
    parts = [f"<h1>{escape(title)}</h1>"]
    if any(run.parameters.get("limit", "0") != "0" for run in runs):
        parts.append('<p class="note">These runs are on samples, so they give estimates and no verdicts.</p>')
    for remark in identical_revisions(runs, outcomes, out):
        warn(remark)
        parts.append(f'<p class="note">{escape(remark)}</p>')
    if len(groups) > 1:
        parts += ["<ul>", *(f'<li><a href="#{n}">{escape(name)}</a></li>' for n, name in enumerate(groups)), "</ul>"]
    parts += [_image(name, "The headline across the grid") for name in stacked if name.endswith("headline.png")]
    tables = [name for name in stacked if name.endswith(".csv")]
    listed = [f"{escape(name.removesuffix('.csv'))} ({report.links(name, stacked)})" for name in tables]
    parts.append(f"<p>Stacked over the runs: {', '.join(listed)}</p>")
    for number, name in enumerate(groups):
        if name:
            parts.append(f'<h2 id="{number}">{escape(name)}</h2>')
        asked = set[str]()
        for run in [run for run in runs if (run.title or run.group) == name]:
            if error := outcomes.get(run.folder):
                parts.append(f'<p class="note">{escape(run.folder)} did not run. {escape(str(error))}</p>')
            else:
                parts.append(_entry(run.folder, read_record(out / run.folder), asked))
    return report.page(title, "\n".join(parts))


def _entry(folder: str, record: dict[str, Any], asked: set[str]) -> str:
    """The first answer to a question has its figure. The later ones follow it as text."""
    links = [report.link(f"{folder}/report.html", "Report"), report.behind(record, f"{folder}/")]
    name = f"{escape(summary.title(record))}<br><code>{escape(folder)}</code>: {' · '.join(filter(None, links))}"
    if not (headline := record.get("headline")):
        return f"<p>{name}</p>"
    answer = f'<div class="result">{summary.answer(record)}<p><small>{name}</small></p></div>'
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
    files = []
    for (prefix, name), own in _tables(runs, outcomes, out).items():
        folder.put(prefix + name, _stacked(own, out, name))
        files.append(prefix + name)
        stem = prefix + name.removesuffix(".csv")
        forms = _latex(stem, own, out, name)
        if name == "headline.csv":
            forms |= _plot(stem, [(run, _read(out / run.folder / name)) for run in own], out)
        for suffix, data in forms.items():
            folder.put(f"{stem}.{suffix}", data)
            files.append(f"{stem}.{suffix}")
    rows = [{"run": run.folder, **run.written, "problem": str(outcomes[run.folder] or "")} for run in runs]
    folder.put("runs.csv", formats.to_csv(pd.DataFrame(rows)))
    return [*files, "runs.csv"]


def _tables(runs: Sequence[Run], outcomes: Outcomes, out: Path) -> dict[tuple[str, str], list[Run]]:
    """The runs that have each table, by the start of its stacked file's name and its own name."""
    several = len({run.notebook.stem for run in runs}) > 1
    found: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        names = [] if outcomes[run.folder] else list(read_record(out / run.folder)["files"])
        prefix = f"{run.notebook.stem}--" if several else ""
        for name in names:
            is_table = name.endswith(".csv") and not is_sheet(name, names)
            if is_table and (out / run.folder / name).stat().st_size > 2:  # a table with no columns has no header
                found[prefix, name].append(run)
    return found


def _latex(stem: str, runs: Sequence[Run], out: Path, name: str) -> dict[str, bytes]:
    """A stacked table as a float, if it is the headline or the runs saved it as one. Per-item tables have none."""
    records = [read_record(out / run.folder) for run in runs]
    if name != "headline.csv" and name.removesuffix(".csv") + ".tex" not in records[0]["files"]:
        return {}
    own = pd.concat([_read(out / run.folder / name, typed=True) for run in runs], keys=range(len(runs)))
    written = pd.DataFrame([run.written for run in runs]).fillna("")
    varied = written.loc[:, written.nunique() > 1]
    if varied.duplicated().any() or (varied.empty and len(runs) > 1):
        varied = pd.DataFrame({"run": [run.folder for run in runs]})
    labels = varied.loc[own.index.get_level_values(0)].reset_index(drop=True)
    own = rendering.without_blanks(own.reset_index(drop=True))
    said = [column for column in labels if column in own and own[column].astype(str).equals(labels[column].astype(str))]
    labels = labels.drop(columns=said).rename(columns=lambda column: f"run's {column}" if column in own else column)
    table = pd.concat([labels, own], axis=1)
    return {"tex": rendering.latex(table, _caption(name, records), f"sweep:{_label(stem, out)}")}


def _label(stem: str, out: Path) -> str:
    return re.sub(r"[^\w.:-]", "-", f"{file_name(out.resolve().name)}:{stem}", flags=re.ASCII)


def _caption(name: str, records: list[dict[str, Any]]) -> str:
    """The runs' own caption, if they agree on it, with the data and the models of them all."""
    if name == "headline.csv":
        captions = {record.get("headline", {}).get("question", "") for record in records}
    else:
        captions = {record.get("captions", {}).get(name, "") for record in records}
    sentences = [captions.pop() if len(captions) == 1 and "" not in captions else f"{name}, for each run."]
    if credits := [source["credit"] for record in records for source in record.get("data", []) if source["credit"]]:
        sentences.append(f"Data: {'; '.join(dict.fromkeys(credits))}.")
    if models := [model_name(entry) for record in records for entry in record.get("models", [])]:
        sentences.append(f"The runs used {some(dict.fromkeys(models), 8)}.")
    if any(record.get("parameters", {}).get("limit") for record in records):
        sentences.append("They were on samples.")
    return " ".join(sentences)


def identical_revisions(runs: Sequence[Run], outcomes: Outcomes, out: Path) -> list[str]:
    """Name the runs of different revisions that gave the very same tables, as copies of one checkpoint do."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for run in (run for run in runs if "revision" in run.written and not outcomes.get(run.folder)):
        sums = read_record(out / run.folder)["sha256"]
        tables = sorted(item for item in sums.items() if item[0].endswith(".csv"))
        found[str([tables, run.written | {"revision": ""}])][run.written["revision"]] = run.folder
    groups = (" and ".join(same.values()) for same in found.values() if len(same) > 1)
    return [f"{names} gave the same scores, so those revisions have the same weights." for names in groups]


def _read(path: Path, rows: int | None = None, typed: bool = False) -> pd.DataFrame:
    """A run's table as the text that was written, or if `typed`, with its numbers as numbers."""
    kinds: dict[str, Any] = {"na_values": [""]} if typed else {"dtype": object}
    table = pd.read_csv(path, keep_default_na=False, skip_blank_lines=False, nrows=rows, **kinds)
    texts = table.map(lambda cell: formats.unguarded(cell) if isinstance(cell, str) else cell)
    return texts.rename(columns=formats.unguarded)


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

    if all(table.empty for _, table in parts):
        return {}
    sizes = {axis: len({run.written.get(axis) for run, _ in parts}) for run, _ in parts for axis in run.axes}
    along = max(sizes, key=sizes.__getitem__, default="run")
    rows: list[dict[Any, Any]] = []
    for run, table in parts:
        place = run.written.get(along, run.folder) or "(default)"
        others = [f"{axis} {run.written[axis]}" for axis in run.axes if axis != along and sizes[axis] > 1]
        for row in table.to_dict("records"):
            what = row["what"] if len(table) > 1 else ""
            if along.startswith("model"):  # the model's name is already on the axis
                what = what.replace(place, "").strip(" ,:")
            rows.append(row | {"place": place, "series": ", ".join(filter(None, [*others, what])) or row["measure"]})
    points = pd.DataFrame(rows)
    for column in ("value", "ci_low", "ci_high", "baseline"):
        points[column] = pd.to_numeric(points[column])
    names = short_names(list(points["place"].unique()))
    figure = plots.lines(points, names, along, " / ".join(points["measure"].unique()))
    question = read_record(out / parts[0][0].folder)["headline"]["question"]
    caption = f"{question} Lines are 95% intervals, and dashes the baselines."
    return rendering.pictures(figure, name, caption + " Each run's report credits its data and models.", f"fig:{name}")
