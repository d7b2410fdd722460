"""A slot study's items: read them, check them, and write out the sentence that each option makes."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from inasmuch.corpora import explica
from inasmuch.provenance import Record, Source, recorded
from inasmuch.studies.files.definition import SlotStudy
from inasmuch.studies.slots import option_ratings
from inasmuch.studies.slots.filling import NOTHING, OTHER_HALF, POSITIONS, SLOT, SLOTS, fill, name
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.columns import sample
from inasmuch.tables.settings import Reading, refuse
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

_OPTIONAL = ("id", "sense", "options", "original", "context", "position", "frame")
# The public sets that a study file can name as its `items`, each with its reader.
_PUBLIC: dict[str, Callable[[], tuple[pd.DataFrame, Source]]] = {"explica": explica.read}


def load(
    study: SlotStudy, items: Table = "bundled", limit: int = 0, record: Record = None, **reading: str
) -> pd.DataFrame:
    """Read and check the `items` of a slot `study`: its own by default, or a file or DataFrame of yours.

    The table needs `text`, and a `sense` or its own `options`, separated by |. It may have `id`, `original`, `context`
    (read by the model, but not scored), `position`, `frame` and ratings, which docs/studies.md explains. In the result,
    `options` is a list, `original` is an option's name or missing, and an item with no `frame` is its own. If people
    rated the options, `option_ratings` has each option's ratings by its name.

    `limit` takes a seeded sample of that many items. `record` and the `reading` settings are as in `tables.read`.

    >>> from inasmuch import studies
    >>> load(studies.load("prepositions")).loc[0, ["text", "options", "original"]].tolist()
    ["The shop opens ___ nine o'clock.", ['at', 'on', 'in'], 'at']
    """
    problems = _read(study, study.items_file(items), reading)
    table = problems.table
    problems.ids()
    for column in _OPTIONAL:
        table[column] = table.get(column, "")
    problems.lengths("text", "context")
    for row, text in table["text"].items():
        problems.articles(row, text)
    problems.unique(["text", "context", "sense", "options"], fatal=False)
    table["text"] = table["text"].str.replace(r"_{3,}", SLOT, regex=True)

    senses, lists = [], []
    for row, item in table.iterrows():
        sense = sense_name(study, item["sense"])
        if item["options"]:
            options = [option.strip() or NOTHING for option in item["options"].split("|")]
        else:
            options = study.options.get(sense or "", [])
        for fault in _faults(study, item, options):
            problems.error(row, fault)
        senses.append(sense or item["sense"] or "all")
        lists.append(options)
    lacks_original = table["original"] == ""
    if not lacks_original.all():
        problems.doubt(table.index[lacks_original], "no original: it is scored, but counts in no agreement.")
    problems.report()

    originals = table["original"].map(lambda option: name(option) or None)
    frames = table["frame"].where(table["frame"] != "", table["id"])
    table = table.assign(sense=senses, options=lists, original=originals, frame=frames)
    rated = option_ratings.read(table, study.ratings or "rating", reading.get("missing", ""))
    if any(rated):
        table["option_ratings"] = pd.Series(rated, table.index, object)
    table = sample(table, limit, "sense").reset_index(drop=True)
    return recorded(table, study.credited(problems.source), record)


def candidates(study: SlotStudy, items: pd.DataFrame, bare: bool = False) -> pd.DataFrame:
    """The texts to score for the `items` of a slot `study`: a row for each option, as `alternatives` takes them.

    `continuation` is the whole text with the `option` in its slot, and each option is its own `answer`. An adverbial
    gets its comma and, between clauses, a semicolon. With `bare`, the punctuation stays as typed. If people rated the
    options, `ratings` lists each one's ratings.

    >>> from inasmuch import studies
    >>> study = studies.load("prepositions")
    >>> candidates(study, load(study))["continuation"][1]
    "The shop opens on nine o'clock."
    """
    rows = []
    for item in items.to_dict("records"):
        for option in item["options"]:
            row: dict[str, Any] = {
                "id": item["id"],
                "sense": item["sense"],
                "option": name(option),
                "answer": name(option),
                "context": item["context"],
                "continuation": fill(item["text"], option, item["position"], study.language, bare),
                "separator": study.language.separator,
            }
            if "option_ratings" in item:
                row["ratings"] = item["option_ratings"].get(name(option), [])
            rows.append(row)
    return pd.DataFrame(rows).rename_axis("item")


def sense_name(study: SlotStudy, sense: str) -> str | None:
    """The study's name for a sense, which may be a whole PDTB-3 path. Belief and speech-act senses go by their base."""
    last = sense.strip().split(".")[-1].split("+")[0].casefold()
    wanted = (sense.strip().casefold(), last, re.sub(r"-as-cond$", "-as-condition", last))
    return next((known for known in study.options if known.casefold() in wanted), None)


def _read(study: SlotStudy, file: Table, given: dict[str, str]) -> Problems:
    """The items, with their texts, contexts and options as people saw them. A public set stays as published."""
    if file is study.items and study.items_name in _PUBLIC and not study.items.exists():
        refuse(study.items_name, **given)
        return Problems(*_PUBLIC[study.items_name](), english=False)

    reading, language = Reading.of(**given), study.language
    text_column = reading.text or "text"
    sheet = Sheet.open(file, [text_column], reading=reading, language=language.code, optional=_OPTIONAL)
    context = sheet.context([text_column])
    sheet.rename(text_column, "text")
    table = sheet.table
    words = table.reindex(columns=["options", "original"], fill_value="")
    columns = [
        Column(table["text"], own=r"\(_{3,}\)|_{3,}"),
        Column(words["options"].str.split("|").explode(), opens=False),
        Column(words["original"], opens=False),
    ]
    (text, options, original), before = sheet.read_after_context(columns, context, language.separator)
    listed = options.groupby(level=0, sort=False).agg("|".join)
    table = table.assign(text=text, options=listed, original=original, context=before)
    return Problems(table, sheet.source, language.code == "en")


def _faults(study: SlotStudy, item: pd.Series, options: list[str]) -> Iterator[str]:
    names = [name(option) for option in options]
    if not options:
        yield f"unknown sense {item['sense']!r}. Use one of the study's ({', '.join(study.options)}) or give `options`."
    elif len(names) < 2 or len(set(names)) < len(names):
        yield "needs two or more different options, separated by |."
    elif item["original"] and name(item["original"]) not in names:
        yield f"the original {item['original']!r} is not among the options ({', '.join(names)}). Add it."

    slots, words = SLOTS.findall(item["text"]), SLOTS.sub("", item["text"]).strip()
    if slots.count(SLOT) != 1 or len(slots) > 2 or not words:
        yield f"`text` needs words and exactly one slot, written {SLOT}."
    elif len(slots) == 1 and any("..." in option for option in options):
        yield f"an option is discontinuous. Mark the place of its other half with {OTHER_HALF}."

    if item["position"] not in ("", *POSITIONS):
        yield f"unknown position {item['position']!r}. Use {', '.join(POSITIONS)}, or leave it empty."
