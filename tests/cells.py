"""Run a notebook's cells in this process, which spares a kernel and its imports."""

import ast
import io
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
from conftest import SMALL

from inasmuch.environment import shipped


def run(folder, notebook, **parameters):
    """Returns a reader of the run's files: a table by its name, or any other file by its name with a suffix."""
    namespace, out = {}, folder / notebook
    with plt.rc_context(), mock.patch("inasmuch.results.rendering.pictures", _drawn_once):
        for cell in nbformat.read(shipped("notebooks", f"{notebook}.ipynb"), 4).cells:
            if cell.cell_type == "code":
                exec(cell.source, namespace)
            if "parameters" in cell.metadata.get("tags", []):
                namespace |= {"model": SMALL, "out": str(out), **parameters}
    if headline := namespace["results"]._record.headline:
        assert (Path(namespace["out"]) / headline["figure"]).is_file() and " nan" not in headline["answer"]
    return lambda name: pd.read_csv(out / f"{name}.csv") if "." not in name else (out / name).read_text("utf-8")


def steps(notebook):
    """The functions that a notebook's cells define, without running anything else but its imports."""
    namespace = {}
    for cell in nbformat.read(shipped("notebooks", f"{notebook}.ipynb"), 4).cells:
        for node in ast.parse(cell.source).body if cell.cell_type == "code" else ():
            if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef):
                exec(ast.unparse(node), namespace)
    return SimpleNamespace(**namespace)


def _drawn_once(figure, *_):
    """Laying a figure out and saving it twice takes most of a small run, and is tested through the runner."""
    figure.set_layout_engine("none")
    figure.savefig(png := io.BytesIO(), format="png", dpi=30)
    plt.close(figure)
    return {"png": png.getvalue()}
