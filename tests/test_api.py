"""The public names, and the library's floors."""

import ast
import doctest
import graphlib
import inspect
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
FLOORS = [  # as in docs/maintaining.md
    "errors provenance environment prose parsing",
    "_scoring tables",
    "surprisal infilling aggregate pmi words word_rows prevalence unigram stats contrasts",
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
    assert len(PUBLIC) <= 90


@pytest.mark.parametrize("name", PUBLIC)
def test_each_argument_is_explained(name):
    text = PUBLIC[name].__doc__.partition(">>>")[0]
    assert [each.name for each in API["arguments"](PUBLIC[name]) if not re.search(rf"`\**{each.name}\b", text)] == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.startswith("errors.")])
def test_each_name_has_a_true_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = PUBLIC[name]
    home = vars(inspect.getmodule(thing.fget if isinstance(thing, property) else thing))
    known = {module: getattr(inasmuch, module) for module in ("Scorer", "plots", "studies")} | {"factorial": factorial}
    if name.startswith("Results."):
        known["results"] = Results.for_notebook("mine", {"out": "out"})
        known["table"] = pd.DataFrame({"system": ["gpt2"], "accuracy": [0.7]})
    example = doctest.DocTestParser().get_doctest(thing.__doc__, home | known, name, None, None)
    with plt.rc_context(), mock.patch("inasmuch.results.display"), mock.patch("inasmuch.results._place.display"):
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


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_use_only_public_names(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    used = [
        part
        for node in ast.walk(ast.parse(code))
        for field in ("attr", "module", "name")
        if isinstance(node, ast.Attribute | ast.ImportFrom | ast.alias)
        for part in (getattr(node, field, None) or "").split(".")
    ]
    assert "inasmuch" in used
    assert [part for part in used if part.startswith("_")] == []
