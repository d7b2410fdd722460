"""An executed notebook as one HTML file that needs no network: its prose, tables, figures and warnings."""

import html
import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from inasmuch.environment import short_names
from inasmuch.results.folder import Folder
from inasmuch.results.record import is_stored, model_name, model_written
from inasmuch.results.wording import Glossary, labels

DATA = ("study", "corpus", "stimuli", "scores", "ratings", "items")  # the parameters that name a run's data
_OURS = " <em>The items are model-written, so this shows the method and is no evidence about the language.</em>"
_RESULT = '<div class="result mathjax_ignore tex2jax_ignore">'
_LOCAL_LINK = re.compile(r'<a href="(?!https?:|#)[^"]*"[^>]*>(.*?)</a>', re.DOTALL)
_FORMATS = {  # for each link, the first of these files that there is
    "png": {"CSV": ["figure.csv", "csv"], "LaTeX": ["figure.tex"], "PDF": ["pdf"], "PNG": ["png"]},
    "csv": {"CSV": ["csv"], "LaTeX": ["tex"], "Excel": ["xlsx"]},
    "md": {"Markdown": ["md"]},
}
PRIVATE = '<div class="private mathjax_ignore tex2jax_ignore" style="font-size:.9em">'
WHEREABOUTS = '<p class="whereabouts mathjax_ignore tex2jax_ignore">'


class Block(NamedTuple):
    """A part of a report. One that shows a saved `file` has that name as its anchor, and links to its other forms."""

    markup: str
    file: str = ""


def page(title: str, body: str) -> bytes:
    style = Path(__file__).with_suffix(".css").read_text("utf-8")
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><style>{style}</style>'
    head += f"<title>{html.escape(title)}</title>"
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{body}</body></html>'.encode(errors="replace")


def setting(record: dict[str, Any], whole: bool = False) -> str:
    """A run's data and models, as they follow its name. The `whole` of it has their owners and the sample too."""
    parameters = record.get("parameters", {})
    given = {name: str(parameters[name]) for name in DATA if parameters.get(name)}
    if len(given) > 1 and record["notebook"].startswith(given.get("study", "/")):
        del given["study"]
    data = ", ".join(labels()["data"].get(f"{name} {value}", value) for name, value in given.items())
    names = list(dict.fromkeys(model_name(m) for m in record.get("models", []) if m.get("model")))
    models = ", ".join(names if whole else short_names(names))
    stored = " (stored scores)" if is_stored(record.get("models", [])) else ""
    sample = f" (a sample, limit {parameters['limit']})" if whole and parameters.get("limit") else ""
    return ", ".join(filter(None, [data and f"on {data}", models and f"with {models}"])) + stored + sample


def title(record: dict[str, Any]) -> str:
    name = record["notebook"].replace("_", " ")
    return f"{name[:1].upper()}{name[1:]} {setting(record, whole=True).strip()}".strip()


def judged(finding: dict[str, Any]) -> str:
    """A headline's or a finding's verdict and answer."""
    verdict = finding.get("verdict", "")
    look = {"held": "held", "inconclusive": "open"}.get(verdict, "failed")
    return (verdict and f'<b class="{look}">{html.escape(verdict.capitalize())}.</b> ') + html.escape(finding["answer"])


def answer(record: dict[str, Any]) -> str:
    """A run's claim, verdict, answer and values."""
    headline, text = record["headline"], judged(record["headline"])
    if model_written(source["credit"] for source in record["data"]):
        text += _OURS
    if record["parameters"].get("limit"):
        text += " <em>This is a sample, so it gets no verdict.</em>"
    parts = [f"<p>{part}</p>" for part in (html.escape(headline.get("claim", "")), text) if part]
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


def finding(found: dict[str, Any]) -> str:
    return f"{_RESULT}<p><i>{html.escape(found['claim'])}</i></p><p>{judged(found)}</p></div>"


def opened(record: dict[str, Any], folder: Folder, body: Sequence[Block], index: str = "") -> bytes:
    """A report: what was run and its result, then the contents and the `body`. `index` is the page to link back to."""
    top = [Block(f"<h1>{html.escape(title(record))}</h1>")]
    if headline := record.get("headline"):
        paths = [place / headline["figure"] for place in (folder.staging, folder.path)]
        shown = [b64encode(path.read_bytes()).decode() for path in paths if path.is_file()][:1]
        top += [Block(result(record)), *(Block(picture("image/png", data, headline["question"])) for data in shown)]
    headings = [found for block in body for found in re.findall(r'<h2 id="([^"]*)">(.*?)</h2>', block.markup)]
    if len(headings) > 2:
        entries = "".join(f'<li><a href="#{anchor}">{text}</a></li>' for anchor, text in headings)
        top.append(Block(f"<nav><b>Contents</b><ol>{entries}</ol></nav>"))
    top += [Block(f'<pre class="note">Warning: {html.escape(text)}</pre>') for text in _merged(record)]
    parts, glossary, files = [], Glossary(), [*record.get("files", []), "methods.md"]
    for markup, file in [*top, *body]:
        if file:
            markup = f'<div id="{html.escape(file)}">{markup}<p class="files">{links(file, files)}</p></div>'
        parts += [markup, "" if markup.startswith("<nav") else terms(markup, glossary)]
    back = index and f'<p><a href="{quote(index)}">← All results</a></p>'
    return page(title(record), back + "\n".join(filter(None, parts)) + back)


def _merged(record: dict[str, Any]) -> list[str]:
    """Warnings that differ only in the items that they name, before or after a colon, are given as one."""
    merged: list[list[str]] = []
    for head, colon, tail in (text.partition(": ") for text in record.get("warnings", [])):
        if (same := next((each for each in merged if tail and (head == each[0] or tail == each[2])), None)) is None:
            merged.append([head, colon, tail])
        elif head == same[0]:
            same[2] = f"{same[2].removesuffix('.')}; {tail}"
        else:
            same[0] += f", {head}"
    return ["".join(each) for each in merged]


def terms(markup: str, glossary: Glossary) -> str:
    meanings = glossary.new_in(re.sub(r'(src|href|id)="[^"]*"', "", markup))
    return meanings and f'<p class="terms">{html.escape(meanings)}</p>'


def link(path: str, label: str, anchor: str = "") -> str:
    return f'<a href="{quote(path)}{anchor and "#"}{quote(anchor)}">{html.escape(label)}</a>'


def links(file: str, files: Collection[str], folder: str = "") -> str:
    """Links to the forms of a saved table or figure that are among a run's `files`."""
    stem, _, kind = file.rpartition(".")
    found = {label: [f"{stem}.{x}" for x in forms if f"{stem}.{x}" in files] for label, forms in _FORMATS[kind].items()}
    found |= {"BibTeX": ["references.bib"]} if kind == "md" else {}
    return " · ".join(link(folder + names[0], label) for label, names in found.items() if names)


def picture(kind: str, base64: str, alt: str) -> str:
    """On a narrow screen, a tap ticks the hidden box and so enlarges the picture."""
    image = f'<img src="data:{kind};base64,{base64.strip()}" alt="{html.escape(alt)}">'
    return f'<label class="picture"><input type="checkbox" hidden>{image}</label>'


def whereabouts(folder: Path, report: str) -> str:
    """The last line of a notebook. `report` is a path from the notebook's folder."""
    link = f'<a href="{quote(Path(report).as_posix(), errors="replace")}">Open the report</a>'
    return f"{WHEREABOUTS}The results are in <code>{html.escape(str(folder))}</code>. {link}.</p>"


def body(notebook: Any) -> list[Block]:
    """An executed notebook as HTML. Its title stands below the report's own."""
    blocks = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            blocks.append(Block(re.sub(r"<(/?)h1\b", r"<\1h2", _markdown(cell.source))))
        blocks += [Block(_output(each), each.get("metadata", {}).get("file", "")) for each in cell.get("outputs", [])]
    return blocks


def _markdown(text: str) -> str:
    from nbconvert.filters import markdown2html_mistune

    markup = re.sub(r'<a class="anchor-link".*?</a>', "", markdown2html_mistune(text))
    return _LOCAL_LINK.sub(r"\1", markup)  # a report travels without the docs beside it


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
    if markup.startswith((WHEREABOUTS, PRIVATE)) or "application/vnd.jupyter.widget-view+json" in data:
        return ""
    return markup or data.get("image/svg+xml") or f"<pre>{html.escape(data.get('text/plain', ''))}</pre>"
