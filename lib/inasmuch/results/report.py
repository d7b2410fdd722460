"""An executed notebook as one HTML file that needs no network: its prose, tables, figures and warnings."""

import html
import re
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from inasmuch.results.folder import Folder
from inasmuch.results.record import model_name

DATA = ("study", "corpus", "stimuli", "scores", "ratings", "items")  # the parameters that name a run's data
_OURS = " <em>The items are model-written, so this shows the method and is no evidence about the language.</em>"
_RESULT = '<div class="result mathjax_ignore tex2jax_ignore">'
_LOCAL_LINK = re.compile(r'<a href="(?!https?:|#)[^"]*"[^>]*>(.*?)</a>', re.DOTALL)
PRIVATE = '<div class="private mathjax_ignore tex2jax_ignore" style="font-size:.9em">'
WHEREABOUTS = '<p class="whereabouts mathjax_ignore tex2jax_ignore">'


def page(title: str, body: str) -> bytes:
    style = Path(__file__).with_suffix(".css").read_text("utf-8")
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><style>{style}</style>'
    head += f"<title>{html.escape(title)}</title>"
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{body}</body></html>'.encode(errors="replace")


def title(record: dict[str, Any]) -> str:
    """What was run: the notebook, its data and its models."""
    parameters = record.get("parameters", {})
    given = {name: str(parameters[name]) for name in DATA if parameters.get(name)}
    if len(given) > 1 and record["notebook"].startswith(given.get("study", "/")):
        del given["study"]
    data = ", ".join(f"{value} {name}" if value in ("released", "bundled") else value for name, value in given.items())
    models = ", ".join(dict.fromkeys(model_name(m) for m in record.get("models", []) if m.get("model")))
    name = record["notebook"].replace("_", " ")
    sample = f" (a sample, limit {parameters['limit']})" if parameters.get("limit") else ""
    return name[:1].upper() + name[1:] + (data and f" on {data}") + (models and f", with {models}") + sample


def answer(record: dict[str, Any]) -> str:
    """A run's claim, verdict, answer and values."""
    headline, parts = record["headline"], []
    if claim := headline.get("claim"):
        parts.append(f"<p>{html.escape(claim)}</p>")
    text = html.escape(headline["answer"])
    if verdict := headline.get("verdict"):
        look = {True: "held", False: "failed", None: "open"}[headline["held"]]
        text = f'<b class="{look}">{html.escape(verdict.capitalize())}.</b> {text}'
    credits = [source["credit"] for source in record["data"] if source["credit"]]
    if credits and all(credit.startswith("model-written") for credit in credits):
        text += _OURS
    if record["parameters"].get("limit"):
        text += " <em>This is a sample, so it gets no verdict.</em>"
    parts.append(f"<p>{text}</p>")
    if rows := headline.get("rows"):
        lines = [_row("th", rows[0]), *(_row("td", row.values()) for row in rows)]
        more = f"<p>headline.csv has {headline['more_rows']} more rows.</p>" if headline["more_rows"] else ""
        parts.append(f"<figure style='margin:0'><table>{''.join(lines)}</table></figure>{more}")
    return "".join(parts)


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def result(record: dict[str, Any]) -> str:
    """A run's question and its answer."""
    return f"{_RESULT}<p><b>{html.escape(record['headline']['question'])}</b></p>{answer(record)}</div>"


def opened(record: dict[str, Any], folder: Folder, body: str) -> bytes:
    """A report: what was run and its result, then `body`."""
    parts = [f"<h1>{html.escape(title(record))}</h1>"]
    if headline := record.get("headline"):
        files = [place / headline["figure"] for place in (folder.staging, folder.path)]
        shown = [b64encode(file.read_bytes()).decode() for file in files if file.is_file()][:1]
        parts += [result(record), *(picture("image/png", data, headline["question"]) for data in shown)]
    parts += [f'<pre class="note">Warning: {html.escape(text)}</pre>' for text in record.get("warnings", [])]
    return page(title(record), "\n".join([*parts, body]))


def picture(kind: str, base64: str, alt: str) -> str:
    return f'<img src="data:{kind};base64,{base64.strip()}" alt="{html.escape(alt)}">'


def whereabouts(folder: Path, report: str) -> str:
    """The last line of a notebook. `report` is a path from the notebook's folder."""
    link = f'<a href="{quote(Path(report).as_posix(), errors="replace")}">Open the report</a>'
    return f"{WHEREABOUTS}The results are in <code>{html.escape(str(folder))}</code>. {link}.</p>"


def body(notebook: Any) -> str:
    """An executed notebook as HTML. Its title stands below the report's own."""
    parts = [
        _markdown(cell.source) if cell.cell_type == "markdown" else "".join(map(_output, cell.get("outputs", [])))
        for cell in notebook.cells
    ]
    return re.sub(r"<(/?)h1\b", r"<\1h2", "\n".join(parts))


def _markdown(text: str) -> str:
    from nbconvert.filters import markdown2html_mistune

    return _LOCAL_LINK.sub(r"\1", markdown2html_mistune(text))  # a report travels without the docs beside it


def _output(output: Any) -> str:
    if output.output_type == "stream":
        return f"<pre>{html.escape(output.text)}</pre>" if output.name == "stdout" else ""  # warnings are in the record
    data = output.get("data", {})
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return picture(kind, data[kind], output.metadata.get(kind, {}).get("alt", "figure"))
    if "text/markdown" in data:
        return _markdown(data["text/markdown"])
    markup = data.get("text/html", "")
    if markup.startswith((WHEREABOUTS, PRIVATE, _RESULT)) or "application/vnd.jupyter.widget-view+json" in data:
        return ""
    return markup or data.get("image/svg+xml") or f"<pre>{html.escape(data.get('text/plain', ''))}</pre>"
