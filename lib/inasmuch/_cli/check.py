"""The `check` command: read a table or a study with no model, and show the first texts as a model will read them."""

from argparse import Namespace
from typing import Any

import pandas as pd

from inasmuch import prose, studies
from inasmuch._cli import layouts
from inasmuch.contrasts import CONTEXT
from inasmuch.environment import READING
from inasmuch.errors import InputError
from inasmuch.provenance import Source
from inasmuch.studies import factorial, markers, slots
from inasmuch.tables.settings import refuse

_SHOWN = 6  # texts
_LAYOUT_FLAGS = ("regions", "conditions", "word", "by", "order", "spaced", "separator")


def check(arguments: Namespace) -> None:
    if studies.is_study(arguments.file):
        refuse("A study", **{name: getattr(arguments, name) for name in _LAYOUT_FLAGS})
        refuse("A study", language=arguments.language != "en")
        texts, source, count = _of_study(arguments)
    else:
        if arguments.items:
            raise InputError(f"{arguments.file} is no study, so {arguments.items} cannot be its items. Give one table.")
        layout = layouts.read(arguments)
        texts, source, count = layout.texts.assign(separator=arguments.separator), layout.source, len(layout.texts)
    print(f"{source.name}: {count} items can be scored.")
    if source.changes:
        print(f"Cells that were changed: {source.changed}.")
    first = min(_SHOWN, len(texts))
    print(f"\nThe first {first} of {len(texts):,} texts. The model reads all of each, and scores the part in ⟦ ⟧.")
    for text in texts.head(_SHOWN).itertuples():
        separator = text.separator if isinstance(text.separator, str) else None
        before = text.context + prose.between(text.context, text.text, separator)
        print(f"\n{text.name}\n  {before}⟦{text.text}⟧".replace("\t", "\\t"))


def _of_study(arguments: Namespace) -> tuple[pd.DataFrame, Source, int]:
    """Each text's `name`, `context`, `text` and `separator`; the items' source; and how many items there are."""
    reading: dict[str, Any] = {name: getattr(arguments, name) or "" for name in READING}
    study, sources = studies.load(arguments.file, markup=reading["markup"]), list[Source]()
    separator = study.language.separator
    if study.kind == "factorial":
        rows = factorial.load(study, arguments.items, record=sources.append, **reading)
        texts = {"name": rows["condition"], "context": rows.get(CONTEXT, ""), "text": rows["text"]}
    elif study.kind == "slot":
        rows = slots.candidates(study, slots.load(study, arguments.items, record=sources.append, **reading))
        texts = {"name": rows["option"], "context": rows["context"], "text": rows["continuation"]}
    else:
        rows = markers.candidates(study, markers.load(study, arguments.items, record=sources.append, **reading))
        texts = {"name": rows["marker"], "context": rows["context"], "text": rows["continuation"]}
        separator = "" if study.in_place else separator
    table = pd.DataFrame(texts).assign(name="item " + rows["id"] + ", " + texts["name"], separator=separator)
    return table, sources[0], rows["id"].nunique()
