"""A table or a figure as the bytes of a file, or as HTML. In every format, the user's text stays text."""

import codecs
import html
import io
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from inasmuch.results import _latex
from inasmuch.results.wording import in_words
from inasmuch.tables import formats

_INTERVALS = {"ci": "95% CI", "balanced": "its 95% CI"}
_NUMBER = re.compile(r"^(Table|Figure) \d+\. ")  # in the paper that is rebuilt; LaTeX gives a float its own


def flat(table: Any) -> pd.DataFrame:
    """A table or a Series, with its row labels as columns. Row numbers that have no name are no labels."""
    if isinstance(table, pd.Series):
        table = table.to_frame(table.name or "value")
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis([" ".join(map(str, names)).strip() for names in table.columns], axis=1)
    is_numbered = table.index.names == [None] and (pd.api.types.is_integer_dtype(table.index) or table.empty)
    labels_are_columns = all(name in table for name in table.index.names)
    return table.reset_index(drop=is_numbered or labels_are_columns)


def without_blanks(table: pd.DataFrame) -> pd.DataFrame:
    """A table without the columns that have no value. The two ends of an interval stay or go together."""
    is_blank = (table.isna() | table.isin([""])).all()
    blank = set(table.columns[is_blank])
    for stem in _INTERVALS:
        ends = {f"{stem}_low", f"{stem}_high"}
        if not ends <= blank:
            blank -= ends
    return table if is_blank.all() else table.drop(columns=list(blank))


def csv(table: pd.DataFrame, float_format: str | None = "%.6g") -> bytes:
    return formats.to_csv(table, float_format)


def latex(table: pd.DataFrame, caption: str, label: str) -> bytes:
    cells, numbers = formatted(table), [*map(str, table.select_dtypes("number")), *_INTERVALS.values()]
    numeric, cells = [name in numbers for name in cells], in_words(cells)
    return _latex.table(list(cells), cells.to_numpy().tolist(), numeric, _NUMBER.sub("", caption), label)


def page(table: pd.DataFrame, caption: str, rows: int) -> str:
    if table.empty:
        return captioned("", f"{caption} (There are no rows to show.)")
    if len(table) > rows:
        caption += f" (first {rows} of {len(table):,} rows)"
    cells, labels = in_words(formatted(table.head(rows))), _label_columns(table.head(rows))
    lines = "\n".join(_row("td", row, labels) for row in cells.to_numpy().tolist())
    body = f'<table class="dataframe"><thead>{_row("th", list(cells), labels)}</thead><tbody>{lines}</tbody></table>'
    return captioned(body, caption)


def captioned(body: str, caption: str) -> str:
    note = f"<figcaption>{html.escape(caption)}</figcaption>" if caption else ""
    return f'<figure class="mathjax_ignore tex2jax_ignore" style="margin:0">{note}{body}</figure>'


def _label_columns(table: pd.DataFrame) -> int:
    """How many of the first columns it takes to tell the rows apart, if a few that are not measurements do."""
    for count in range(1, min(4, table.shape[1] - 1) + 1):
        if pd.api.types.is_float_dtype(table.iloc[:, count - 1]):
            break
        if not table.iloc[:, :count].astype(str).duplicated().any():
            return count
    return 1


def _row(tag: str, values: list[str], labels: int) -> str:
    """On a phone, all of a row's labels are stacked in its first cell, which stays in view."""
    marks = [""] * len(values)
    if labels > 1:
        more = html.escape("\n".join(values[1:labels]))
        marks[:labels] = [f' data-more="{more}"', *[' class="label"'] * (labels - 1)]
    cells = [html.escape(value, quote=False) for value in values]
    markup = "".join(f"<{tag}{mark}>{cell}</{tag}>" for cell, mark in zip(cells, marks, strict=True))
    return f"<tr>{markup}</tr>"


def sheets(table: pd.DataFrame) -> dict[str, bytes]:
    """A workbook and a CSV for a spreadsheet program, by suffix, in which no text can run as a formula."""
    book = io.BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as writer:
        printable = table.map(lambda v: re.sub(r"[\0-\b\v\f\x0e-\x1f]", "\ufffd", v) if isinstance(v, str) else v)
        printable.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"
    return {"xlsx": book.getvalue(), "csv": codecs.BOM_UTF8 + formats.to_csv(table)}


def pictures(figure: Any, name: str, caption: str, label: str) -> dict[str, bytes]:
    """A figure's files by suffix: a PNG with the caption beneath, a PDF without it, and a float that has both."""
    from inasmuch import plots

    width = figure.get_figwidth()
    png, pdf = plots.printed(figure, caption)
    included = _latex.figure(f"{name}.pdf", width, width > plots.COLUMN * 1.1, _NUMBER.sub("", caption), label)
    return {"png": png, "pdf": pdf, "figure.tex": included}


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with the two ends of an interval in one column."""
    cells = {str(name): _column(values) for name, values in table.reset_index(drop=True).items()}
    for stem, title in _INTERVALS.items():
        low, high = f"{stem}_low", f"{stem}_high"
        if low in cells and high in cells:
            bounds = zip(cells[low], cells.pop(high), strict=True)
            cells[low] = pd.Series(["–" if a == "–" else f"[{a},\u00a0{b}]" for a, b in bounds], dtype=object)
            cells = {title if name == low else name: column for name, column in cells.items()}
    return pd.DataFrame(cells)


def _column(values: pd.Series) -> pd.Series:
    write: Callable[[Any], str]
    if not pd.api.types.is_float_dtype(values):
        write = _anything
    elif re.fullmatch(r"p|p_(adjusted|permutation)( with prediction)?", str(values.name)):
        write = _p_value
    elif values.notna().any() and values.max() > 1 and (values.dropna() % 1 == 0).all():  # counts
        write = "{:z.0f}".format
    else:
        write = _number
    return pd.Series(["–" if pd.isna(value) is True else write(value) for value in values.tolist()], dtype=object)


def _anything(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _number(value: float) -> str:
    """Three decimals, or as many as show two significant digits."""
    if abs(value) < 1e-12:  # rounding error
        return "0.000"
    return f"{value:.3f}" if abs(value) >= 0.01 else f"{value:#.2g}"
