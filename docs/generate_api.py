"""Write api.md from the docstrings: `python docs/generate_api.py`. The tests check that it is current."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
OPENING = """# API reference

These names are public, and later releases keep them. Our notebooks use no others. \
Each entry gives the start of its docstring. In JupyterLab, `name?` explains every argument and shows an example.

Names are given as they follow `inasmuch.`, so `stats.mixed` is `from inasmuch import stats` and then `stats.mixed`.
"""
# Each module's `__all__` chooses its names.
TASKS = {
    "Score text": ["", "surprisal", "words", "word_rows", "parsing"],
    "Combine scores": ["aggregate", "pmi", "prevalence"],
    "Choose among alternatives": ["alternatives"],
    "Test a result": ["stats"],
    "Run a study": [
        "studies",
        "studies.markers",
        "studies.factorial",
        "studies.slots",
        "contrasts",
        "unigram",
        "studies.signals",
        "studies.mining",
    ],
    "Read public data": ["corpora.gum", "corpora.suites", "corpora.wikihow", "papers.senses"],
    "Follow the papers": ["corpora.published", "papers.anaphora", "papers.forced_choice", "papers.screening"],
    "Compare with people": ["people", "people.experiment", "people.reading", "people.trigram"],
    "Find a word's functions": ["classifier.uses", "classifier.fitting", "papers.labelling", "papers.ablation"],
    "Read, draw and save": ["tables", "plots", "results"],
    "Catch an error": ["errors"],
}


def public(*modules: str) -> Iterator[tuple[str, Any]]:
    """The public functions, classes and methods of these modules, or of all."""
    for short in modules or [name for names in TASKS.values() for name in names]:
        module = import_module(f"inasmuch.{short}".rstrip("."))
        for name in module.__all__:
            yield f"{short}.{name}".lstrip("."), (thing := getattr(module, name))
            for part, member in vars(thing).items() if inspect.isclass(thing) else ():
                if part[0] != "_" and (inspect.isroutine(member) or isinstance(member, property)):
                    yield f"{name}.{part}", getattr(thing, part)


def arguments(thing: Any) -> list[inspect.Parameter]:
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return []
    return [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]


def _row(name: str, thing: Any) -> str:
    given = arguments(thing)
    needed = [each.name for each in given if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD]
    if given or inspect.isroutine(thing):
        name += f"({', '.join([*needed, '…'] if len(needed) < len(given) else needed)})"
    summary = " ".join(inspect.cleandoc(thing.__doc__).split("\n\n")[0].split()).replace("|", "\\|")
    return f"| `{name}` | {summary} |\n"


def page() -> str:
    tables = {task: "".join(_row(*entry) for entry in public(*modules)) for task, modules in TASKS.items()}
    return OPENING + "".join(f"\n## {task}\n\n| Name | |\n| --- | --- |\n{rows}" for task, rows in tables.items())


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
