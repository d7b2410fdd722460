"""What a run shows in its notebook, and how a notebook's outputs become the blocks of a report."""

import base64
import html
import os
import re
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from IPython import get_ipython
from IPython.display import HTML, Image, display

# An output that starts with either of these names a place on this machine, and so stays out of the report.
WHEREABOUTS = '<p class="whereabouts mathjax_ignore tex2jax_ignore">'
_PRIVATE = '<div class="private mathjax_ignore tex2jax_ignore" style="font-size:.9em">'
_LOCAL_LINK = re.compile(r'<a href="(?!https?:|#)[^"]*"[^>]*>(.*?)</a>', re.DOTALL)


class Block(NamedTuple):
    """A part of a report. One that shows a saved `file` has that name as its anchor, and links to its other forms."""

    markup: str
    file: str = ""


class Outputs:
    """Shows a run's results, and keeps them as blocks. When a cell is run again, its new outputs replace its old."""

    def __init__(self) -> None:
        self._blocks: dict[object, Block] = {}
        self._execution: object = None
        self._count = 0  # of the outputs with no name in this execution of a cell

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks.values())

    def html(self, markup: str, file: str = "", key: str = "") -> None:
        """An output is known by its `file` or its `key`, and failing both by its place in its cell."""
        self._blocks[key or file or self.place_in_cell()] = Block(markup, file)
        show(Block(markup, file))

    def png(self, data: bytes, caption: str, file: str = "") -> None:
        markup = picture("image/png", base64.b64encode(data).decode(), caption)
        self._blocks[file or self.place_in_cell()] = Block(markup, file)
        display(Image(data, alt=caption), metadata={"file": file})

    def place_in_cell(self) -> tuple[str, int]:
        """The cell that is running, and the number of this output in it."""
        shell = get_ipython()
        history = getattr(shell, "user_ns", {}).get("_ih", [""])
        cell_id = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")  # JupyterLab sends it
        if self._execution != len(history):
            self._execution, self._count = len(history), 0
        self._count += 1
        return cell_id or history[-1], self._count


class _Line(HTML):
    """HTML in a notebook, and plain text in a terminal."""

    def __init__(self, markup: str, text: str) -> None:
        super().__init__(markup)
        self._text = text

    def __repr__(self) -> str:
        return self._text


def show(block: Block) -> None:
    display(HTML(block.markup), metadata={"file": block.file})


def say(text: str) -> None:
    """Tell the user something that the report leaves out."""
    display(_Line(f"{_PRIVATE}{html.escape(text)}</div>", text))


def point_to(folder: Path, report: str, files: Collection[str]) -> None:
    """The last output of a notebook: where its `report` and its other `files` are."""
    try:
        way = os.path.relpath(folder)
    except ValueError:  # on Windows, the folder is on another drive
        way = str(folder)
    line = _Line(whereabouts(folder, way, report, files), f"The results are in {folder}. Open {report} there.")
    display(line, metadata={"files": list(files)})


def whereabouts(folder: Path, way: str, report: str, files: Collection[str]) -> str:
    """Links that work in JupyterLab, which a report's own do not. `way` leads from the notebook to the `folder`."""

    def link(name: str, label: str) -> str:
        return f'<a href="{quote(Path(way, name).as_posix(), errors="replace")}">{html.escape(label)}</a>'

    others = " · ".join(link(name, name) for name in sorted(files) if name != report)
    return (
        f"{WHEREABOUTS}The results are in <code>{html.escape(str(folder))}</code>. {link(report, 'Open the report')}."
        f'</p><details class="mathjax_ignore tex2jax_ignore"><summary>Open a file</summary>{others}</details>'
    )


def picture(kind: str, encoded: str, alt: str) -> str:
    """On a narrow screen, a tap ticks the hidden box and so enlarges the picture."""
    size = ""
    if kind == "image/png":  # if the page learnt the size later, it would shift under a reader who followed a link
        width, height = struct.unpack(">II", base64.b64decode(encoded.strip()[:32])[16:24])
        size = f' width="{width}" height="{height}"'
    image = f'<img src="data:{kind};base64,{encoded.strip()}" alt="{html.escape(alt)}"{size}>'
    return f'<label class="picture"><input type="checkbox" hidden>{image}</label>'


def of_notebook(notebook: Any) -> list[Block]:
    """The prose and the outputs of an executed notebook. Its title stands below the report's own."""
    blocks = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            blocks.append(Block(re.sub(r"<(/?)h1\b", r"<\1h2", _markdown(cell.source))))
        for output in cell.get("outputs", []):
            blocks.append(Block(_markup(output), output.get("metadata", {}).get("file", "")))
    return blocks


def _markdown(text: str) -> str:
    from nbconvert.filters import markdown2html_mistune

    markup = re.sub(r'<a class="anchor-link".*?</a>', "", markdown2html_mistune(text))
    return _LOCAL_LINK.sub(r"\1", markup)  # a report travels without the docs beside it


def _markup(output: Any) -> str:
    if output.output_type == "stream":
        return f"<pre>{html.escape(output.text)}</pre>" if output.name == "stdout" else ""  # warnings are in the record
    data = output.get("data", {})
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return picture(kind, data[kind], output.metadata.get(kind, {}).get("alt", "figure"))
    if "text/markdown" in data:
        return _markdown(data["text/markdown"])
    markup = data.get("text/html", "")
    if markup.startswith((WHEREABOUTS, _PRIVATE)) or "application/vnd.jupyter.widget-view+json" in data:
        return ""
    if "<table" in markup and "<figure" not in markup:  # a table that pandas drew must scroll as ours do
        return f'<figure style="margin:0">{markup}</figure>'
    return markup or data.get("image/svg+xml") or f"<pre>{html.escape(data.get('text/plain', ''))}</pre>"
