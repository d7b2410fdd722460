"""The steps that a notebook defines in its cells, so that a simulation runs the very code that users do."""

import ast
from types import SimpleNamespace
from typing import Any

import nbformat

from inasmuch.environment import shipped


def steps(notebook: str) -> SimpleNamespace:
    """The notebook's functions. Only its imports, its definitions and its constants in capitals are run."""
    namespace: dict[str, Any] = {}
    for cell in nbformat.read(shipped("notebooks", f"{notebook}.ipynb"), 4).cells:
        if cell.cell_type == "code":
            definitions = [node for node in ast.parse(cell.source).body if _defines(node)]
            exec(compile(ast.Module(definitions, []), notebook, "exec"), namespace)
    return SimpleNamespace(**namespace)


def _defines(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]).isupper()
    return isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)
