"""An executed notebook as one HTML file that needs no network: its prose, tables, figures and warnings."""

import html
import re
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter

_PROGRESS = re.compile(r"\d+%\|.*\|")
_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1d2327; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5d9dc }
p, li, figcaption { max-width: 48rem }
figcaption { font-size: .9rem; color: #50575e; margin: 1rem 0 .4rem }
figure, .output_subarea { overflow-x: auto }
table { border-collapse: collapse; font-size: .82rem; font-variant-numeric: tabular-nums; margin-bottom: 1rem }
th, td { padding: .15rem .55rem; border-bottom: 1px solid #e3e6e8; text-align: left; vertical-align: top }
th { border-bottom: 2px solid #8c949b }
img { max-width: 100%; margin: .8rem 0 }
pre { white-space: pre-wrap; font-size: .82rem }
.output_stderr, .note { background: #fdf6e3; border-left: 3px solid #d9a400; padding: .3rem .8rem }
.anchor-link, .prompt { display: none }
"""


def write(notebook: Path, report: Path) -> None:
    executed = nbformat.read(notebook, 4)
    for cell in executed.cells:
        for output in cell.get("outputs", []):
            if output.output_type == "stream":
                lines = [line for line in re.split(r"[\r\n]", output.text) if line and not _PROGRESS.search(line)]
                output.text = "\n".join(lines)
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("text", True)]
    body, _ = HTMLExporter(template_name="basic", exclude_input=True).from_notebook_node(executed)
    title = html.escape(notebook.stem.replace("_", " "))
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>'
    report.write_text(
        f'<!doctype html><html lang="en"><head>{head}<style>{_STYLE}</style></head><body>{body}</body></html>', "utf-8"
    )
