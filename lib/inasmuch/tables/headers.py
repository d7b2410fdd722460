"""Find a table's header among its first rows, and check the rows beneath it."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import TypeAlias

import pandas as pd

from inasmuch.errors import InputError, some, warn
from inasmuch.tables import formats
from inasmuch.tables.columns import key
from inasmuch.tables.formats import Rows

Layouts: TypeAlias = Sequence[Sequence[str]]  # a table must have all the columns of one of these
_LABELS = ("id", "item", "frame", "participant", "condition", "experiment", "label", "rater", "worker", "choice")
# If one of these goes unused, the numbers change and nothing shows it.
_SILENT_IF_UNUSED = ("frame", "document", "options", "position", "participant", "negation", "item", "start")
_PCIBEX_EVENTS = {"_Trial_", "_Header_", "_Footer_"}  # rows that only time the start and the end of a trial


def find(rows: Rows, layouts: Layouts) -> int | None:
    """The first row with a layout's names, unless what stands above it looks like data and not like a title."""
    if not any(layouts):
        return _first_of_any_names(rows)
    above: list[list[str]] = []
    for number, row in islice(rows.items(), formats.HEADER_WITHIN):
        if any({key(name) for name in layout} <= set(map(key, row)) for layout in layouts):
            is_apart = number - 1 not in rows or (len(row) == 1 and all(" " in title[0] for title in above))
            is_wider = all(_width(title) < _width(row) for title in above)
            return number if is_wider or (is_apart and len(above) < 4) else None
        above.append(row)
    return None


def _first_of_any_names(rows: Rows) -> int | None:
    """A title is a phrase in one cell, or stands apart from the rows below it."""
    for number, row in islice(rows.items(), 4):
        is_title = (_width(row) == 1 and " " in "".join(row).strip()) or number + 1 not in rows
        later = [_width(below) for at, below in islice(rows.items(), 8) if at > number]
        if not (is_title and later and max(later) > _width(row)):
            return number
    return next(iter(rows), None)


def _width(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def frame(
    rows: Rows,
    name: str,
    layouts: Layouts,
    optional: Sequence[str],
    numeric: Collection[str],
    labels: Collection[str],
    remedy: str,
) -> pd.DataFrame:
    """The rows below the header as a table of text. The arguments are those of `tables.read`."""
    top = find(rows, layouts)
    if top is None:
        raise _no_header(rows, name, layouts, remedy)
    known = {key(column): column for column in [*optional, *(column for layout in layouts for column in layout)]}
    header = _names(rows[top], known, f"{name}, row {top}")
    body = _body(rows, top, name)
    unused = [column for column in header if key(column) not in known]
    _check_near_misses(name, unused, lacking=set(optional) - set(header))
    used = [index for index, column in enumerate(header) if key(column) in known and column not in numeric]
    _check_rows(body, rows[top], header, used, [*_LABELS, *labels], name)
    if name.lower().endswith((".csv", "-")):
        body = {number: list(map(formats.unguarded, row)) for number, row in body.items()}
    cells = [_of_width(row, len(header)) for row in body.values()]
    columns = [column or f"column_{number}" for number, column in enumerate(header, 1)]
    table = pd.DataFrame(cells, pd.Index(list(body), name="row"), columns, dtype=str)
    unnamed = set(columns) - set(header)
    return table.drop(columns=[column for column in unnamed if table[column].str.strip().eq("").all()])


def _of_width(row: list[str], width: int) -> list[str]:
    return list(map(str, row[:width])) + [""] * (width - len(row))


def _names(cells: list[str], known: dict[str, str], place: str) -> list[str]:
    header = [known.get(key(cell), cell.strip()) for cell in cells]
    while not header[-1]:
        header.pop()
    if twice := [column for column in dict.fromkeys(header) if column and header.count(column) > 1]:
        raise InputError(f"{place}: the column {twice[0]!r} appears twice. Rename or remove one.")
    return header


def _no_header(rows: Rows, name: str, layouts: Layouts, remedy: str) -> InputError:
    if not rows:
        return InputError(f"{name}: there is no header row. It is empty.")
    wanted = ", or ".join(" and ".join(f"`{column}`" for column in layout) for layout in layouts)
    first = some([cell[:30] for cell in next(iter(rows.values()))], 12)
    if not remedy and any({"text", "passage"} & set(layout) for layout in layouts):
        remedy = "Or name your own columns as the parameters `text` and `context` (--text and --context)."
    message = f"{name}: no header row with {wanted}. Its first row has: {first}. Put such a header first. {remedy}"
    return InputError(message.strip())


def _body(rows: Rows, top: int, name: str) -> Rows:
    is_qualtrics = rows.get(top + 2, [""])[0].startswith('{"ImportId"')  # it has two more rows of headings
    last_heading = top + 2 if is_qualtrics else top
    if skipped := [number for number in rows if number <= last_heading and number != top]:
        warn(f"{name}: row {top} is the header. Row {some(skipped)} was passed over as a title or a heading.")
    body = {number: row for number, row in rows.items() if number > last_heading and _PCIBEX_EVENTS.isdisjoint(row)}
    if not body:
        raise InputError(f"{name}: no rows under the header. Add at least one.")
    if len(body) > formats.MAX_ROWS:
        raise InputError(f"{name}: more than {formats.MAX_ROWS:,} rows. Split it into several files.")
    return body


def _check_near_misses(name: str, unused: list[str], lacking: set[str]) -> None:
    """Look for an optional column under a slightly different name. `contexts.find` does that for the context."""
    others = {key(column): column for column in unused}
    for column in sorted(lacking - {"context"}):
        very_near = get_close_matches(column, others, 1, 0.85)
        if very_near and column in _SILENT_IF_UNUSED:
            raise InputError(
                f"{name}: is the column `{others[very_near[0]]}` meant as `{column}`? If so, rename it to that. If "
                "not, give it a name that is less alike."
            )
        if near := get_close_matches(column, others, 1, 0.8):
            warn(f"{name}: the column `{others[near[0]]}` is not used. If it is meant as `{column}`, rename it.")


def _check_rows(body: Rows, typed: list[str], header: list[str], used: list[int], labels: list[str], name: str) -> None:
    shortest = min(map(len, body.values()))
    may_be_typed = name.lower().endswith((".csv", ".txt"))  # by hand, so that a comma in the text may go unquoted
    quote = "Put text that contains the separator in quotation marks"
    for number, row in body.items():
        if "".join(row[len(header) :]).strip():
            raise InputError(
                f"{name}, row {number}: more cells than the header's {len(header)}. {quote}, or name the column."
            )
        if row == typed and len(header) > 1:
            raise InputError(f"{name}, row {number}: repeats the header. Remove the row.")
        if max(map(len, row)) > formats.MAX_CELL:
            raise InputError(f"{name}, row {number}: a cell has over {formats.MAX_CELL:,} characters. Split it.")
        for index in used:
            if index >= len(row):
                continue
            cell, after = row[index], "".join(row[index + 1 : index + 2])
            is_label = header[index] in labels
            runs_on = len(row) > shortest or (index + 1 not in used and after[1:2].isalpha() and not is_label)
            if may_be_typed and after.startswith(" ") and runs_on:
                raise InputError(
                    f"{name}, row {number}: `{header[index]}` may be cut short: {cell[-20:]!r} is followed by a cell "
                    f"{after[:20]!r}. {quote}, or remove the space after the separator."
                )
            if isinstance(cell, formats.Doubtful) and (cell.fatal or not is_label):
                raise InputError(f"{name}, row {number}: `{header[index]}` {cell.why}")
