"""The texts that the flags of `score` and `check` find in a table. It may have a text or a word per row, or a column
per region or per condition."""

from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pandas as pd

from inasmuch import prose, word_rows
from inasmuch.errors import InputError, some
from inasmuch.provenance import Source
from inasmuch.tables import contexts, word_order
from inasmuch.tables.columns import as_read, beside, names
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

_LONG = 2_000  # characters; a longer cell stands only on its item's first row, or the output would be quadratic
_REMEDY = "Or name your own columns: --text and --context, or --word and --by for a word per row."


@dataclass(frozen=True)
class Layout:
    """`texts` has a row for each text that the model reads, with its `name` for messages, `context` and `text`.

    `rows` are the user's, as they come back: one for each text, region or word. With regions, `texts` also has each
    one's `regions`. With a word per row, `words` says where each row belongs.
    """

    texts: pd.DataFrame
    rows: pd.DataFrame
    source: Source
    words: word_order.Layout | None = None


def read(arguments: Namespace) -> Layout:
    given = [f"--{flag}" for flag in ("text", "word", "regions", "conditions") if getattr(arguments, flag)]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} name different layouts. Give one of them.")
    if arguments.word:
        return _word_rows(arguments)
    if stray := [f"--{flag}" for flag in ("by", "order", "spaced") if getattr(arguments, flag)]:
        raise InputError(f"{some(stray)} is for a table with a word per row. Name its column with --word.")
    if arguments.regions:
        return _regions(arguments)
    return _texts(arguments)


def repeated(table: pd.DataFrame, items: np.ndarray) -> pd.DataFrame:
    """The row of the table that each of the `items` numbers."""
    is_first = np.diff(items, prepend=-1) != 0
    columns = {}
    for name, column in table.items():
        cells = column.to_numpy(object)[items]
        is_long = (column.str.len() > _LONG).to_numpy()[items]
        cells[is_long & ~is_first] = ""
        columns[name] = pd.Series(cells, dtype=object)
    return pd.DataFrame(columns, range(len(items)))


def _opened(arguments: Namespace, *layouts: list[str], lines: str | None = None) -> Sheet:
    reading = Reading.of(**{name: getattr(arguments, name) for name in ("context", "encoding", "quotes", "markup")})
    order, extra = names(arguments.order), names(getattr(arguments, "segmentation", None))
    return Sheet.open(
        arguments.file,
        *([*layout, *extra] for layout in layouts),
        reading=reading,
        language=arguments.language,
        optional=["context"],
        lines=None if extra else lines,
        numeric=order,
        labels=names(arguments.by),
        remedy=_REMEDY,
    )


def _shown(sheet: Sheet, columns: list[Column], arguments: Namespace) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """The user's other columns with any context as it is read, the `columns` as they are read, and the context."""
    own = [str(column.cells.name) for column in columns]
    context = sheet.context(own)
    cuts = [Column(sheet.table[name]) for name in names(getattr(arguments, "segmentation", None))]
    texts = sheet.read([*columns, *context, *cuts])
    cells, others = texts[: len(own)], texts[len(own) :]
    before = contexts.joined(others[: len(context)], sheet.table.index, arguments.separator)
    return as_read(sheet.table, *others), pd.DataFrame(dict(zip(own, cells, strict=True))), before


def _texts(arguments: Namespace) -> Layout:
    if columns := [arguments.text] if arguments.text else names(arguments.conditions):
        sheet = _opened(arguments, columns)
    else:
        sheet = _opened(arguments, ["continuation"], ["text"], lines="text")
        columns = list(sheet.table.columns.intersection(["continuation", "text"]))
        if len(columns) > 1:
            raise InputError(f"{arguments.file}: which is to be scored? Give --text continuation or --text text.")
    table, cells, context = _shown(sheet, [Column(sheet.table[name]) for name in columns], arguments)
    for name in columns:
        if (empty := table.index[cells[name] == ""]).size:
            raise InputError(
                f"{arguments.file}, row {some(empty, 20)}: `{name}` is empty. Fill it in or remove the row."
            )
    if arguments.conditions:
        places = [f"row {row}, {name}" for row in table.index for name in columns]
        rows = _long(table, cells, "condition")
    else:
        if not arguments.text and context.eq("").all():
            _check_is_not_word_rows(table, columns[0], arguments.file)
        places = [f"row {row}" for row in table.index]
        rows = as_read(table, cells[columns[0]])
    texts = {"name": places, "context": context.to_numpy().repeat(len(columns)), "text": cells.to_numpy().ravel()}
    return Layout(pd.DataFrame(texts), rows, sheet.source)


def _check_is_not_word_rows(table: pd.DataFrame, column: str, file: str) -> None:
    is_word = table[column].str.fullmatch(r"\s*[^\s\u0e00-\u9fff]+\s*")
    if len(table) > 2 and is_word.mean() > 0.9 and word_order.may_be_ordered(table):
        raise InputError(
            f"{file}: each row has one word. If they form texts, give --word {column} and --by. To score each alone, "
            f"give --text {column}."
        )


def _regions(arguments: Namespace) -> Layout:
    """A row's regions are joined into one text."""
    regions = names(arguments.regions)
    sheet = _opened(arguments, regions)
    columns = [Column(sheet.table[name], opens=name == regions[0], optional=True) for name in regions]
    table, cells, context = _shown(sheet, columns, arguments)
    if (empty := table.index[cells.eq("").all(axis=1)]).size:
        raise InputError(
            f"{arguments.file}, row {some(empty, 20)}: every region is empty. Fill one in or remove the row."
        )
    filled = [list(filter(None, row)) for row in cells.to_numpy()]
    texts = {
        "name": [f"row {row}" for row in table.index],
        "context": context.to_numpy(),
        "text": ["".join(prose.spaced(parts, arguments.separator)) for parts in filled],
        "regions": filled,
    }
    return Layout(pd.DataFrame(texts), _long(table, cells, "region"), sheet.source)


def _word_rows(arguments: Namespace) -> Layout:
    by, order = names(arguments.by), names(arguments.order)
    sheet = _opened(arguments, [arguments.word, *by, *order])
    words = word_order.arrange(sheet, arguments.word, by, order)
    texts = word_rows.joined(words, arguments.separator, arguments.spaced)
    return Layout(texts, as_read(sheet.table, *words.read), sheet.source, words)


def _long(table: pd.DataFrame, cells: pd.DataFrame, kind: str) -> pd.DataFrame:
    """A row for each of the `cells`, with its column's name as `kind`, and what the model reads as `text`."""
    columns = list(cells.columns)
    typed = pd.DataFrame({kind: columns * len(table), "text": table[columns].to_numpy().ravel()})
    rows = beside(repeated(table.drop(columns=columns), np.arange(len(table)).repeat(len(columns))), typed)
    return as_read(rows, pd.Series(cells.to_numpy().ravel(), name="text"))
