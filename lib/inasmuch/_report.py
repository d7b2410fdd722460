"""An executed notebook as one HTML file that needs no network: its prose, tables, figures and warnings."""

import html
import re
from pathlib import Path
from typing import Any

import nbformat
from nbconvert.filters import markdown2html_mistune

_PROGRESS = re.compile(r"\d+%\|.*\|")
_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1d2327; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5d9dc }
p, li, figcaption { max-width: 48rem }
figcaption { font-size: .9rem; color: #50575e; margin: 1rem 0 .4rem }
figure { overflow-x: auto }
table { border-collapse: collapse; font-size: .82rem; font-variant-numeric: tabular-nums; margin-bottom: 1rem }
th, td { padding: .15rem .55rem; border-bottom: 1px solid #e3e6e8; text-align: left; vertical-align: top }
th { border-bottom: 2px solid #8c949b }
img { max-width: 100%; margin: .8rem 0 }
pre { white-space: pre-wrap; font-size: .82rem }
.stderr, .note { background: #fdf6e3; border-left: 3px solid #d9a400; padding: .3rem .8rem }
.anchor-link { display: none }
"""


def _output(output: Any) -> str:
    if output.output_type == "stream":
        text = "\n".join(line for line in re.split(r"[\r\n]", output.text) if not _PROGRESS.search(line)).strip()
        return f'<pre class="{output.name}">{html.escape(text)}</pre>' if text else ""
    data = output.get("data", {})
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            alt = output.metadata.get(kind, {}).get("alt", "figure")
            return f'<img src="data:{kind};base64,{data[kind].strip()}" alt="{html.escape(alt)}">'
    if "text/markdown" in data:
        return str(markdown2html_mistune(data["text/markdown"]))
    return data.get("text/html") or data.get("image/svg+xml") or f"<pre>{html.escape(data.get('text/plain', ''))}</pre>"


def write(notebook: Path, report: Path) -> None:
    body = "\n".join(
        markdown2html_mistune(cell.source)
        if cell.cell_type == "markdown"
        else "".join(map(_output, cell.get("outputs", [])))
        for cell in nbformat.read(notebook, 4).cells
    )
    title = html.escape(notebook.stem.replace("_", " "))
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>'
    report.write_text(
        f'<!doctype html><html lang="en"><head>{head}<style>{_STYLE}</style></head><body>{body}</body></html>', "utf-8"
    )
