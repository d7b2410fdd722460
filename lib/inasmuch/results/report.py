"""A run as one HTML file that needs no network: its answer, prose, tables, figures, items and warnings."""

import html
import re
from base64 import b64encode
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from inasmuch.results import _examples, _methods, _settings, summary
from inasmuch.results.folder import Folder
from inasmuch.results.outputs import Block, picture
from inasmuch.results.wording import Glossary

METHODS = "methods.md"  # also the anchor of the methods paragraph in a report
_FORMATS = {  # for each link, the first of these files that there is
    "png": {"CSV": ["figure.csv", "csv"], "LaTeX": ["figure.tex"], "PDF": ["pdf"], "PNG": ["png"]},
    "csv": {"CSV": ["csv"], "LaTeX": ["tex"], "Excel": ["xlsx"]},
}
_IN_JUPYTER = (
    '<p class="note in-jupyter">JupyterLab blocks the links in this page. To use them, open it outside JupyterLab. The '
    "notebook's last cell also has a link to each file.</p>"
)


def page(title: str, body: str) -> bytes:
    style = Path(__file__).with_suffix(".css").read_text("utf-8")
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><style>{style}</style>'
    head += f"<title>{html.escape(title)}</title>"
    whole = f'<!doctype html><html lang="en"><head>{head}</head><body>{_IN_JUPYTER}{body}</body></html>'
    return whole.encode(errors="replace")


def build(record: dict[str, Any], folder: Folder, body: Sequence[Block], index: str = "") -> bytes:
    """A report: what was run and its result, then the contents and the `body`. `index` is the page to link back to."""
    parts, glossary = [], Glossary()
    for markup, file in [*_opening(record, folder, body), *body]:
        if file in record.get("examples", []):  # the items' own words are not searched for terms
            listing = _examples.browser(folder.read(file) or b"")
            parts.append(f'<div id="{html.escape(file)}">{markup}{listing}</div>')
            continue
        if file:
            files = links(file, record.get("files", []))
            markup = f'<div id="{html.escape(file)}">{markup}<p class="files">{files}</p></div>'
        parts.append(markup)
        if not markup.startswith("<nav"):
            parts.append(terms(markup, glossary))
    if index:
        back = f'<p><a href="{quote(index)}">← All results</a></p>'
        parts = [back, *parts, back]
    if record.get("examples"):
        parts.append(f"<script>{Path(__file__).with_name('items.js').read_text('utf-8')}</script>")
    return page(summary.title(record), "\n".join(filter(None, parts)))


def _opening(record: dict[str, Any], folder: Folder, body: Sequence[Block]) -> Iterator[Block]:
    yield Block(f"<h1>{html.escape(summary.title(record))}</h1>")
    if record.get("parameters", {}).get("limit"):
        yield Block(summary.sample_notice(record))
    headline = record.get("headline")
    result = summary.result(record) if headline else ""
    yield Block(f'{result}<p class="files">{behind(record)}</p>')
    if headline and headline["figure"] and (png := folder.read(headline["figure"])):
        yield Block(picture("image/png", b64encode(png).decode(), headline["question"]))
    headings = [found for block in body for found in re.findall(r'<h2 id="([^"]*)">(.*?)</h2>', block.markup)]
    if len(headings) > 2:
        entries = "".join(f'<li><a href="#{anchor}">{text}</a></li>' for anchor, text in headings)
        yield Block(f"<nav><b>Contents</b><ol>{entries}</ol></nav>")
    for text in _merged(record.get("warnings", [])):
        yield Block(f'<pre class="note">Warning: {html.escape(text)}</pre>')


def closing(record: dict[str, Any]) -> Block:
    """The methods, the references and the settings."""
    return Block(_methods.page(record) + _settings.page(record), METHODS)


def behind(record: dict[str, Any], folder: str = "") -> str:
    """Links from a run's answer to its items, values and methods. An index gives the run's `folder`, with a slash."""
    report = f"{folder}report.html" if folder else ""
    found = [link(report, "Hits and misses", file) for file in record.get("examples", [])[:1]]
    if "headline.csv" in record.get("files", []):
        found.append(link(f"{folder}headline.csv", "headline.csv"))
    if "methods" in record:
        found.append(link(report, "Methods", METHODS))
    return " · ".join(found)


def _merged(warnings: list[str]) -> list[str]:
    """Warnings that differ only in the items that they name, before or after a colon, are given as one."""
    merged: list[list[str]] = []
    for warning in warnings:
        head, colon, tail = warning.partition(": ")
        alike = [each for each in merged if tail and (head == each[0] or tail == each[2])]
        if not alike:
            merged.append([head, colon, tail])
        elif head == alike[0][0]:
            alike[0][2] = f"{alike[0][2].removesuffix('.')}; {tail}"
        else:
            alike[0][0] += f", {head}"
    return ["".join(each) for each in merged]


def terms(markup: str, glossary: Glossary) -> str:
    """A paragraph that explains the terms which first appear in this `markup`, if any do."""
    meanings = glossary.new_in(re.sub(r'(src|href|id)="[^"]*"', "", markup))
    return f'<p class="terms">{html.escape(meanings)}</p>' if meanings else ""


def link(path: str, label: str, anchor: str = "") -> str:
    target = f"{quote(path)}#{quote(anchor)}" if anchor else quote(path)
    return f'<a href="{target}">{html.escape(label)}</a>'


def links(file: str, files: Collection[str], folder: str = "") -> str:
    """Links to the forms of a saved table or figure that are among a run's `files`."""
    if file == METHODS:  # a browser shows Markdown raw, so that file is named and not linked
        bibliography, record = link("references.bib", "references.bib"), link("provenance.json", "provenance.json")
        return f"For a paper, this text is in {METHODS} and its works in {bibliography}. {record} has every setting."
    stem, _, kind = file.rpartition(".")
    found = []
    for label, suffixes in _FORMATS[kind].items():
        names = [f"{stem}.{suffix}" for suffix in suffixes if f"{stem}.{suffix}" in files]
        if names:
            found.append(link(folder + names[0], label))
    return " · ".join(found)
