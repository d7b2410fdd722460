"""One page that leads to every run: its question, its answer with a figure, whether that held, and its files."""

import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from inasmuch import _report
from inasmuch._folder import RECORD
from inasmuch._sweep.plan import Run
from inasmuch._sweep.running import Outcomes

_FILES = {"report.html": "report", "headline.csv": "values", "methods.md": "methods", "references.bib": "references"}


def page(title: str, runs: Sequence[Run], outcomes: Outcomes, out: Path, stacked: Sequence[str] = ()) -> bytes:
    groups = dict.fromkeys(run.title or run.group for run in runs)
    parts = [f"<h1>{escape(title)}</h1>"]
    if any(run.parameters.get("limit", "0") != "0" for run in runs):
        parts.append('<p class="note">These runs are on samples, so they give estimates and no verdicts.</p>')
    if len(groups) > 1:
        parts += ["<ul>", *(f'<li><a href="#{n}">{escape(name)}</a></li>' for n, name in enumerate(groups)), "</ul>"]
    parts += [_image(name, "The headline across the grid") for name in stacked if name.endswith("headline.png")]
    if tables := [_link(name, name) for name in stacked if name.endswith(".csv")]:
        parts.append(f"<p>Stacked over the runs: {' · '.join(tables)}</p>")
    for number, name in enumerate(groups):
        parts += [f'<h2 id="{number}">{escape(name)}</h2>'] * bool(name)
        asked = set[str]()
        for run in (run for run in runs if (run.title or run.group) == name):
            if error := outcomes[run.folder]:
                parts.append(f'<p class="note">{escape(run.folder)} did not run. {escape(str(error))}</p>')
            else:
                parts.append(_entry(run.folder, json.loads((out / run.folder / RECORD).read_text("utf-8")), asked))
    return _report.page(title, "\n".join(parts))


def _entry(folder: str, record: dict[str, Any], asked: set[str]) -> str:
    """The first answer to a question has its figure. The later ones follow it as text."""
    links = " · ".join(_link(f"{folder}/{name}", label) for name, label in _FILES.items() if name in record["files"])
    name, headline = (
        f"{escape(_report.title(record))}<br><code>{escape(folder)}</code>: {links}",
        record.get("headline"),
    )
    if not headline:
        return f"<p>{name}</p>"
    answer = f'<div class="result">{_report.answer(record)}<p><small>{name}</small></p></div>'
    if headline["question"] in asked:
        return answer
    asked.add(headline["question"])
    shown = headline["figure"] in record["files"]
    figure = _image(f"{folder}/{headline['figure']}", headline["question"]) if shown else ""
    return f"<h3>{escape(headline['question'])}</h3>{figure}{answer}"


def _link(path: str, label: str) -> str:
    return f'<a href="{quote(path)}">{escape(label)}</a>'


def _image(path: str, alt: str) -> str:
    return f'<a href="{quote(path)}"><img src="{quote(path)}" alt="{escape(alt)}" loading="lazy"></a>'
