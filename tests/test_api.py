"""The public names, and the library's floors."""

import ast
import doctest
import graphlib
import inspect
import os
import re
import runpy
from functools import reduce
from importlib import import_module
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest

import inasmuch
from inasmuch.results import Results
from inasmuch.studies import factorial

ROOT = Path(__file__).parents[1]
API = runpy.run_path(str(ROOT / "docs" / "generate_api.py"))
PUBLIC = dict(API["public"]())
MODULES = {
    ".".join(path.relative_to(ROOT / "lib" / "inasmuch").with_suffix("").parts)
    .removesuffix("__init__")
    .rstrip("."): path
    for path in sorted((ROOT / "lib" / "inasmuch").rglob("*.py"))
}
# The examples of these read a public set.
DOWNLOADING = (
    "corpora.gum.",
    "corpora.suites.",
    "papers.anaphora.",
    "corpora.wikihow.",
    "papers.screening.",
    "papers.senses.",
)
FLOORS = [  # as in docs/maintaining.md
    "errors provenance environment prose parsing",
    "_scoring tables",
    "surprisal infilling aggregate alternatives pmi words word_rows prevalence unigram stats contrasts",
    "corpora plots",
    "results studies people",
    "papers classifier",
    "_run",
    "_cli __main__",
]


def test_the_reference_is_current():
    assert API["PAGE"].read_text("utf-8") == API["page"](), "run `python docs/generate_api.py`"


def test_the_reference_has_every_list_of_public_names_and_is_short():
    listed = {module for modules in API["TASKS"].values() for module in modules}
    declared = {name for name, path in MODULES.items() if re.search(r"(?m)^__all__", path.read_text("utf-8"))}
    assert listed == declared
    assert sum(len(import_module(f"inasmuch.{name}".rstrip(".")).__all__) for name in listed) <= 125


@pytest.mark.parametrize("name", PUBLIC)
def test_each_argument_is_explained(name):
    text = PUBLIC[name].__doc__.partition(">>>")[0]
    assert [each.name for each in API["arguments"](PUBLIC[name]) if not re.search(rf"`\**{each.name}\b", text)] == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.startswith("errors.")])
def test_each_name_has_a_true_example(name, tmp_path, monkeypatch):
    if name.startswith(DOWNLOADING) and not os.environ.get("INASMUCH_MIRROR"):
        pytest.skip("set INASMUCH_MIRROR")
    monkeypatch.chdir(tmp_path)
    thing = PUBLIC[name]
    home = vars(inspect.getmodule(thing.fget if isinstance(thing, property) else thing))
    known = {module: getattr(inasmuch, module) for module in ("Scorer", "plots", "studies")} | {"factorial": factorial}
    if name.startswith("Results."):
        known["results"] = Results.for_notebook("mine", {"out": "out"})
        known["table"] = pd.DataFrame({"system": ["gpt2"], "accuracy": [0.7]})
    example = doctest.DocTestParser().get_doctest(thing.__doc__, home | known, name, None, None)
    with plt.rc_context(), mock.patch("inasmuch.results.outputs.display"):
        failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert failed == 0 and (attempted or not callable(thing))


def test_the_package_completes_to_its_modules():
    assert {"aggregate", "stats", "studies", "Scorer"} <= set(dir(inasmuch))
    assert all(getattr(inasmuch, name) for name in dir(inasmuch))
    assert not hasattr(inasmuch, "agregate")


def imports(module):
    """The modules of ours that one imports, anywhere in it, each with the name that it takes, if any."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "inasmuch":
            for alias in node.names:
                whole = f"{node.module}.{alias.name}".removeprefix("inasmuch.")
                yield (whole, "") if whole in MODULES else (whole.rpartition(".")[0], alias.name)


def test_imports_go_only_downward_and_in_no_circle():
    floors = {place: number for number, places in enumerate(FLOORS) for place in places.split()}
    graph = {module: set() for module in MODULES if module}
    for module, needed in graph.items():
        for other, name in imports(module):
            if other:
                here, there = module.partition(".")[0], other.partition(".")[0]
                assert floors[there] <= floors[here], f"{module} imports {other}"
                assert here == there or ("._" not in other and name[:1] != "_"), f"{module} reaches into {other}"
                assert there != "papers" or here == "papers", f"{module} imports one paper's code"
                needed.add(other)
    graphlib.TopologicalSorter(graph).prepare()
    assert len(list((ROOT / "lib" / "inasmuch").glob("*.py"))) <= 16


def test_one_module_reads_the_environment():
    readers = [name for name, path in MODULES.items() if re.search(r"environ.*INASMUCH_", path.read_text("utf-8"))]
    assert readers == ["environment"]


def test_every_released_name_takes_its_released_arguments():
    for line in (ROOT / "tests" / "stored" / "public-names.txt").read_text().splitlines()[1:]:
        module, name, *parameters = line.split()
        thing = reduce(getattr, name.split("."), import_module(module))
        if parameters:
            signature, positional = inspect.signature(thing), [p.strip("=") for p in parameters if p[0] != "*"]
            assert list(signature.parameters)[: len(positional)] == positional, line
            signature.bind(*positional, **{p.strip("*="): 0 for p in parameters if p[0] == "*"})
            signature.bind(**{p.strip("*"): 0 for p in parameters if p[-1] != "="})


NOTEBOOKS = pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)


def code(path, parameters):
    """The syntax tree of a notebook's parameters cell, or of all its other cells."""
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    chosen = [cell.source for cell in cells if ("parameters" in cell.metadata.get("tags", [])) == parameters]
    return ast.parse("\n".join(chosen))


def unlisted(tree):
    """The names of ours that this code uses, and that the reference does not list."""
    found, known = set(), {}  # `known` has the module or class that each variable stands for

    def member(owner, name):
        """What `owner.name` is. It is noted if it is not public."""
        if inspect.isclass(owner):
            is_field = name in getattr(owner, "__annotations__", {}) or (owner, name) in ATTRIBUTES
            if name[0] == "_" or not (is_field or hasattr(owner, name)):
                found.add(f"{owner.__name__}.{name}")
            return None
        whole = f"{owner.__name__}.{name}"
        if name in getattr(owner, "__all__", ()):
            return getattr(owner, name)
        if whole.removeprefix("inasmuch.") in MODULES and name[0] != "_":
            return import_module(whole)
        found.add(whole.removeprefix("inasmuch."))
        return None

    def resolved(node):
        if isinstance(node, ast.Attribute):
            owner = resolved(node.value)
            return member(owner, node.attr) if inspect.ismodule(owner) or inspect.isclass(owner) else None
        return known.get(node.id) if isinstance(node, ast.Name) else None

    def module(name):
        owner = inasmuch
        for part in name.split(".")[1:]:
            owner = owner and member(owner, part)
        return owner

    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "inasmuch" and module(node.module):
            known |= {each.asname or each.name: member(module(node.module), each.name) for each in node.names}
        for each in node.names if isinstance(node, ast.Import) else ():
            if each.name.partition(".")[0] == "inasmuch":
                known |= {"inasmuch": inasmuch, each.asname: module(each.name)}
    known = {"results": Results, "scorer": inasmuch.Scorer} | known
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            resolved(node)
            found |= {node.attr} if node.attr[0] == "_" and resolved(node.value) is None else set()
    return sorted(found)


ATTRIBUTES = {(Results, "folder")}  # set when the object is made, and named in its docstring


def test_unlisted_names_are_found_by_every_route():
    source = """
import inasmuch.prose
import inasmuch.tables.marks as rules
from inasmuch import Scorer, _cli, aggregate as combine, tables
from inasmuch.errors import InputError, some
from inasmuch.gone import anything
inasmuch.prose.between, inasmuch.aggregate.mean, rules.MARKS, combine.mean, combine.pd, tables.read, tables.loading.load
results.finish, results.folder, results._record, results.nothing, scorer.tokens, Scorer.nothing, table._private
"""
    expected = (
        "Results._record Results.nothing Scorer.nothing _cli _private aggregate.pd errors.some gone prose.between"
    )
    assert unlisted(ast.parse(source)) == [*expected.split(), "tables.loading.load", "tables.marks.MARKS"]


@NOTEBOOKS
def test_notebooks_use_only_public_names(path):
    assert unlisted(code(path, parameters=False)) == []


@NOTEBOOKS
def test_every_parameter_is_read_by_a_cell(path):
    """`Results.for_notebook` takes `out` from the notebook's variables."""
    parameters = {node.id for node in ast.walk(code(path, parameters=True)) if isinstance(node, ast.Name)}
    names = [node for node in ast.walk(code(path, parameters=False)) if isinstance(node, ast.Name)]
    assert parameters - {node.id for node in names if isinstance(node.ctx, ast.Load)} == {"out"}
