"""Word-by-word measurements of people, such as reading times and ERPs, from a public set or the user's file."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from inasmuch import tables
from inasmuch.corpora import measured
from inasmuch.errors import InputError, some
from inasmuch.people import _items
from inasmuch.provenance import Record, Source, recorded
from inasmuch.tables import numbers, word_order
from inasmuch.tables.columns import as_read, beside, names, sample
from inasmuch.tables.settings import NONE, Reading, refuse
from inasmuch.tables.sheet import Sheet

PUBLIC = {  # the reader, then `by`, `order` and the usual responses
    "natural-stories": (measured.natural_stories, "item", "zone", "meanItemRT"),
    "ucl": (measured.ucl, "sent_id", "context_length", "N400,RTfirstpass,self_paced_reading_time"),
}
_OURS = (
    r"(word(_id)?|text|item|unit|token|form|participant|response|system|value|position|length|zipf|surprisal|entropy)"
)


@dataclass(frozen=True)
class Readings:
    """A table of measurements, taken apart. Each part is indexed by `word_id`, or has it as a column."""

    rows: pd.DataFrame  # the table as it was given
    words: pd.DataFrame  # in reading order: `text`, `item`, `position` (from 1), `word`, `context` and `after_gap`
    observations: pd.DataFrame  # `word_id`, `participant` (or empty), `response`, `value` and the covariates
    covariates: list[str]  # their names as numeric columns; one of text has a column for each level but the first
    surprisals: pd.DataFrame  # those that the table brought, a column per system
    grouping: str  # how the items were found
    questions: int  # rows that were left out as comprehension questions

    def with_values(self, values: pd.DataFrame) -> pd.DataFrame:
        """The rows as given, with the columns of `values`, which is indexed by `word_id`."""
        return beside(self.rows, values.loc[self.rows.index]).reset_index(drop=True)


def load(
    corpus: tables.Table = "natural-stories",
    word: str = "word",
    by: str = "",
    order: str = "",
    response: str = "",
    participant: str = "",
    limit: int = 0,
    record: Record = None,
    *,
    hold_out: str = "",
    surprisal: str = "",
    system: str = "",
    covariates: str = "",
    language: str = "en",
    **reading: str,
) -> Readings:
    """Read `natural-stories`, `ucl`, a table with a word per row, or a folder with such a table per participant.

    The arguments are the parameters of `reading_times`, whose first cell describes them.
    """
    source = "the table" if isinstance(corpus, pd.DataFrame) else str(corpus)
    if source in PUBLIC:
        refuse(source, by=by, order=order, participant=participant, word=word != "word", **reading)
        word, by, order, response = "word", *PUBLIC[source][1:3], response or PUBLIC[source][3]
    elif not response or not by:
        raise InputError(
            f"{source} is not one of {some(PUBLIC)}, so set the parameters that name its columns: `response` (what was "
            "measured), `by` (what tells the texts apart), `word`, and `order` (what numbers a text's words)."
        )
    labels = [*names(by), *filter(None, [participant, hold_out, system])]
    measured = [*names(order), *names(response), *names(surprisal), *names(covariates)]
    sheet = _sheet(corpus, source, word, labels, measured, language, reading)
    participant, missing = participant or word_order.participants(sheet.table), sheet.reading.missing
    layout = word_order.arrange(sheet, word, names(by), names(order), participant, bool(surprisal))
    whole = recorded(as_read(sheet.table, *layout.read), sheet.source, record)
    table, ids = whole[layout.places >= 0], pd.Series(layout.places, whole.index, name="word_id")[layout.places >= 0]

    words = layout.words.rename_axis("word_id")
    items, grouping = _grouped(words, table.drop(columns=[word, *names(response)]), ids, hold_out)
    words = words.assign(item=words["text"].map(items), position=words.groupby("text").cumcount() + 1)
    words = words[words["text"].isin(sample(words.drop_duplicates("text"), limit)["text"])]
    kept = ids.isin(words.index)
    if source == "ucl":  # its first words were added only as context
        kept &= table["context_length"] > 0
    rows, ids = table[kept], ids[kept]

    keys = _measurements(rows, ids, participant, system, source)
    added = _covariates(rows, names(covariates), source, missing)
    values = {name: numbers.measured(rows, name, source, missing) for name in names(response)}
    parts = [keys.assign(response=name, value=value) for name, value in values.items()]
    if flat := [name for name, part in zip(names(response), parts, strict=True) if part["value"].nunique() < 2]:
        raise InputError(f"{source}: {some(flat)} is empty or constant. Name a column of measurements as `response`.")
    observations = pd.concat([part.join(added) for part in parts], ignore_index=True).dropna(subset="value")
    given = _surprisals(rows, ids, names(surprisal), system, source, missing).reindex(words.index)
    return Readings(
        rows.set_axis(pd.Index(ids)), words, observations, list(added), given, grouping, len(whole) - len(table)
    )


def _sheet(
    corpus: tables.Table,
    source: str,
    word: str,
    labels: list[str],
    measured: list[str],
    language: str,
    reading: dict[str, str],
) -> Sheet:
    needed = [word, *labels, *measured]
    if source not in PUBLIC:
        remedy = "Set the parameters `word`, `by`, `order` and `response` to your own columns' names."
        options: dict[str, Any] = {"numeric": measured, "labels": labels, "remedy": remedy, "language": language}
        return Sheet.open(corpus, needed, reading=Reading.of(**reading), **options)
    sources: list[Source] = []
    table = PUBLIC[source][0](sources.append)
    if lacking := [name for name in needed if name not in table]:
        raise InputError(f"{source} has no column {some(lacking)}. It has {some(table.columns, 30)}.")
    return Sheet(table, sources[0], Reading(context=NONE, markup="literal", missing=NONE))  # as it was published


def _grouped(words: pd.DataFrame, table: pd.DataFrame, ids: pd.Series, hold_out: str) -> tuple[pd.Series, str]:
    """The item of each text, and how that was found."""
    texts = table.groupby(ids.map(words["text"]).to_numpy(), sort=False)
    if hold_out:
        return texts[hold_out].first().astype(str), f"going by the column `{hold_out}`"
    joined = words.groupby("text")["word"].agg(" ".join)
    return _items.find(joined, texts.first().loc[joined.index, texts.nunique().max() == 1], "hold_out")


def _measurements(rows: pd.DataFrame, ids: pd.Series, participant: str, system: str, source: str) -> pd.DataFrame:
    """`word_id` and `participant`, for each row that is not another system's copy of a measurement."""
    keys = ids.to_frame().assign(participant=rows[participant].astype(str).str.strip() if participant else "")
    if participant and (empty := rows.index[keys["participant"] == ""]).size:
        raise InputError(f"{source}, row {some(empty)}: `{participant}` is empty. Fill it in or remove the row.")
    turn = keys.groupby([ids, keys["participant"], rows[system] if system else keys["participant"]]).cumcount()
    if not participant and turn.any():
        raise InputError(
            f"{source}, row {turn.idxmax()}: a word has several rows. If they are people's, name their column as "
            "`participant`. If they hold several models' surprisals, name the column of models as `system`."
        )
    return keys[~keys.assign(turn=turn).duplicated()]


def _covariates(rows: pd.DataFrame, columns: list[str], source: str, missing: str) -> pd.DataFrame:
    """Numeric columns, under names that R takes and that are not ours."""
    parts = [pd.DataFrame(index=rows.index)]
    for column in columns:
        cells = rows[[column]].astype(str).replace(r"(?i)^\s*[+-]?inf\s*$", "", regex=True)  # the logarithm of 0
        if cells[column].str.fullmatch(r"[\s\d.,+−-]*([eE][+-]?\d+)?|NA").mean() > 0.5:
            parts.append(numbers.measured(cells, column, source, missing).to_frame())
        else:
            levels = cells[column].str.strip().replace(["", "NA"], np.nan)
            parts.append(pd.get_dummies(levels, column, drop_first=True, dtype=float).where(levels.notna(), axis=0))
    table = pd.concat(parts, axis=1)
    plain = [re.sub(r"\W", "_", name) for name in table.columns]
    reserved = rf"{_OURS}(_prev\d+)?|[\d_].*|if|in|for|class|next|function|repeat|scale"
    return table.set_axis([f"input_{name}" if re.fullmatch(reserved, name) else name for name in plain], axis=1)


def _surprisals(
    rows: pd.DataFrame, ids: pd.Series, columns: list[str], system: str, source: str, missing: str
) -> pd.DataFrame:
    found = {}
    for column in columns:
        values = numbers.surprisals(rows, column, source, missing)
        for name, own in values.groupby(rows[system]) if system else [(column, values)]:
            by_word = own.groupby(ids)
            if (varying := own.index[own - by_word.transform("min") > 0.01]).size:
                raise InputError(
                    f"{source}, row {some(varying)}: `{column}` differs between the rows of one word. Name the column "
                    "of models as `system`, or add to `by` the column that tells the texts apart."
                )
            found[f"{name}, {column}" if system and columns[1:] else str(name)] = by_word.mean()
    return pd.DataFrame(found)
