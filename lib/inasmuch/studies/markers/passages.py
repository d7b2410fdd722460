"""The passages of a marker study: `id`, `lhs`, `rhs` and `label` (missing where there is none)."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from inasmuch.corpora import natural
from inasmuch.environment import shipped
from inasmuch.errors import InputError, warn
from inasmuch.prose import CLOSERS, Language
from inasmuch.provenance import Record, Source, recorded
from inasmuch.studies.files.definition import MarkerStudy
from inasmuch.studies.files.locating import built_in, digest
from inasmuch.studies.markers import in_place
from inasmuch.tables import Table, marks, shown
from inasmuch.tables.checks import Problems
from inasmuch.tables.columns import key, sample, set_aside
from inasmuch.tables.settings import NONE, Reading, refuse
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

_TRAINING = "model-written, model-labelled training passages"
_PUBLIC = {"natural": natural.load, "discosense": natural.discosense, "one-pass": natural.one_pass}
_UNPUNCTUATED = r"\S(?=\s)"


def load(
    study: MarkerStudy,
    corpus: Table = "bundled",
    limit: int = 0,
    record: Record = None,
    substitutable: bool = True,
    left_out: list[pd.DataFrame] | None = None,
    **reading: str,
) -> pd.DataFrame:
    """Read and check the passages of a marker `study`: `id`, `lhs`, `rhs` and `label`, which may be missing.

    `corpus` is a file or a DataFrame, or "bundled" for the study's own items. For *otherwise* it may also be "natural",
    "discosense", "one-pass" or "training". A table has `lhs` and `rhs`, or a `passage` to be split at the adverbial.
    It may have `id`, `label`, `negation`, `document` and a `context` that is read first, and other columns are kept. An
    `in_place` study takes `passage` and `start`. `limit` takes a seeded sample, `record` is told the source, and
    `**reading` has the settings of `tables.read`.

    Of a table from `inasmuch mine`, the rows that were set aside are left out and counted in a warning, unless the
    study is `in_place` and they have a label. So are those in which the markers cannot stand, unless `substitutable`
    is false. Their `label` and `reason` are added to the list `left_out`.

    >>> load(studies.load("instead", "marker"), limit=4).shape[0]
    4
    """
    name = corpus if isinstance(corpus, str) else ""
    if name in (*_PUBLIC, "training") and (study.adverbial != "otherwise" or study.in_place):
        raise InputError(
            f"{name} has the two sides of passages with 'otherwise'. For {study.name}, give your own file."
        )
    if name in _PUBLIC:
        refuse(name, **reading)
        sources: list[Source] = []
        passages = _PUBLIC[name](sources.append)
        source = sources[0]
    else:
        file = built_in("otherwise/training.csv") if name == "training" else study.items_file(corpus)
        sheet = opened(file, Reading.of(**reading), study.language, study.in_place)
        if is_mined(sheet.table):
            _leave_out(sheet, study, substitutable, left_out)
        passages = check(sheet, study)
        source = study.credited(sheet.source)
    if name == "training" and digest(Path(source.name)) == digest(
        shipped("data", "studies", "otherwise", "training.csv")
    ):
        source = replace(source, name=name, credit=_TRAINING, ours=True)
    # A sample of `natural` starts with the same passages as one of `discosense`, so the two share their scores.
    shared = int((passages["source"] == "DiscoSense").sum()) if name == "natural" else 0
    return recorded(sample(passages, limit, "label", shared).reset_index(drop=True), source, record)


def _leave_out(sheet: Sheet, study: MarkerStudy, substitutable: bool, left_out: list[pd.DataFrame] | None) -> None:
    """Take the rows that cannot be used out of a mined sheet, and add their labels and reasons to `left_out`."""
    mined = sheet.table
    reasons = _reasons(study, mined, sheet.source, substitutable)
    if left_out is not None:
        described = mined.assign(label=mined.get("label", ""), reason=reasons)
        left_out.append(described.loc[reasons != "", ["label", "reason"]])
    sheet.table = mined[reasons == ""]


def documents(passages: pd.DataFrame) -> pd.Series:
    """The document of each of the `passages`, by `id`, for the `groups` of `alternatives.held_out`.

    It is the column `document` or `frame`, or the `file` and `row` of a mined sheet. A passage with none stands alone.

    >>> documents(pd.DataFrame({"id": ["1", "2"], "document": ["a.txt", ""]})).tolist()
    ['a.txt', 'passage 2']
    """
    names = passages.get("document", passages.get("frame"))
    if names is None and is_mined(passages) and "file" in passages:
        names = passages.filter(["folder", "file", "row"]).astype(str).agg(" ".join, axis=1)
    alone = "passage " + passages["id"].astype(str)
    names = alone if names is None else names.where(names.notna() & (names != ""), alone)
    return names.set_axis(pd.Index(passages["id"]))


def is_mined(table: pd.DataFrame) -> bool:
    """Whether the table has the columns in which `inasmuch mine` says what it made of each occurrence."""
    return {"position", "reason", "obstacle", "lhs", "rhs"} <= set(table)


def is_garbled(mined: pd.DataFrame) -> pd.Series:
    """Whether each row's text was once opened in the wrong encoding, as some of a large corpus always is."""
    return mined.filter(["lhs", "rhs", "left", "right"]).map(marks.is_garbled).any(axis=1)


def _reasons(study: MarkerStudy, mined: pd.DataFrame, source: Source, substitutable: bool) -> pd.Series:
    """Why each row is left out; empty if it is kept."""
    found = {" ".join(match.lower().replace("’", "'").split()) for match in mined.get("match", [])}
    if found and study.adverbial.lower().replace("’", "'") not in found:
        raise InputError(
            f"{source.name} was mined for {min(found)!r}, not {study.adverbial!r}. Give that marker's study."
        )
    why = mined["reason"].copy()
    why[(why == "") & mined["rhs"].str.match(rf"(?i){re.escape(study.adverbial)}\b")] = "the marker is repeated"
    if study.in_place:
        why = why.where((mined["position"] == "") & (mined.get("label", "") == ""), "")
    elif substitutable:
        why = why.where(why != "", mined["obstacle"])
        why[(why == "") & (mined["position"] == "fronted")] = "its clause is fronted, which needs in_place = true"
    why[(why == "") & is_garbled(mined)] = marks.GARBLED
    counts = "; ".join(f"{reason} ({count:,})" for reason, count in why[why != ""].value_counts().items())
    if not (why == "").any():
        raise InputError(f"{source.name}: no occurrence can be used: {counts}. Mine more text.")
    if counts:
        warn(f"{source.name}: {(why != '').sum():,} of {len(why):,} occurrences are left out: {counts}.")
    return why


def opened(table: Table, reading: Reading, language: Language, in_place: bool = False) -> Sheet:
    """The sheet as it was typed, with our names for the columns that the settings name. `in_place` needs no sides.

    Where there is no left side, the `context` is that, and the `text` is the right side. Otherwise the text is a whole
    passage.
    """
    context = "" if reading.context == NONE else reading.context
    layouts = [["left", "match", "right"] if in_place else ["lhs", "rhs"], ["passage"]]
    if reading.text:
        layouts = [[reading.text]]
    elif context and not in_place:
        layouts.append(["rhs"])
    optional = ["id", "label", "negation", "source", "context", "document", "frame", *(["start"] if in_place else [])]
    options: dict[str, Any] = {"optional": optional, "numeric": ["start"], "lines": None if reading.text else "passage"}
    sheet = Sheet.open(table, *layouts, reading=reading, language=language.code, **options)
    has_left = "lhs" in map(key, sheet.table.columns) or ("passage" in sheet.table and not reading.text)
    if context and not in_place and (not has_left or key(context) == "lhs"):
        *earlier, last = (str(column.cells.name) for column in sheet.context([reading.text or "rhs"]))
        sheet.rename(last, "lhs")
        sheet.rename(reading.text or "rhs", "rhs")
        sheet.table = sheet.table.drop(columns=last) if last != "lhs" else sheet.table
        sheet.reading = replace(reading, context=",".join(earlier) or NONE)
    elif reading.text:
        sheet.rename(reading.text, "passage", rivals=["lhs", "rhs", "left", "match", "right"])
    return sheet


def read(sheet: Sheet, language: Language, in_place: bool = False) -> pd.DataFrame:
    """The sheet's table with its texts as people saw them, and with the column `context` only if it has one."""
    table = sheet.table
    pieces = ["left", "match", "right"] if in_place else ["lhs", "rhs"]
    texts = pieces if set(pieces) <= set(table) else ["passage"]
    context = sheet.context(texts[:1], texts)
    columns = [Column(table[name], opens=name == texts[0]) for name in texts]
    if "negation" in table:
        columns.append(Column(table["negation"], opens=False, optional=True))
    markup = shown.NATURAL if is_mined(table) else ""
    cells, before = sheet.read_after_context(columns, context, language.separator, markup)
    table = table.assign(**{str(each.name): each for each in cells})
    return table.assign(context=before) if context else set_aside(table, ["context"])


def check(sheet: Sheet, study: MarkerStudy) -> pd.DataFrame:
    """Read the sheet's texts, give its rows ids and both sides, and report the problems in it and in its labels."""
    adverbial, language = study.adverbial, study.language
    problems = Problems(read(sheet, language, study.in_place), sheet.source, language.code == "en")
    table = problems.table
    problems.ids()
    if study.in_place:
        table[["lhs", "match", "rhs"]] = in_place.cut(sheet.table, study, problems)
    elif {"lhs", "rhs"} <= set(table):
        problems.filled("lhs", "rhs")
        repeated = table["rhs"].map(lambda text: bool(re.match(rf"(?i){re.escape(adverbial)}\b", text)))
        problems.error(table.index[repeated], f"`rhs` starts with {adverbial!r}. Give only what follows it.")
    else:
        sides = [split(adverbial, language, problems, row, text) for row, text in table["passage"].items()]
        table["lhs"], table["rhs"] = [lhs for lhs, _ in sides], [rhs for _, rhs in sides]
    problems.lengths("lhs", "rhs")
    if not study.in_place and not is_mined(table):  # a corpus's text has no slips to mend
        for row, text in pd.concat([table["lhs"], table["rhs"]]).items():
            problems.articles(row, text)
    problems.unique(table.columns.intersection(["context", "lhs", "rhs"]).tolist(), fatal=False)
    given = table["label"] if "label" in table else pd.Series("", table.index)
    table["label"] = given.map(study.label).astype(object)
    for row, text in given[(given != "") & table["label"].isna()].items():
        problems.error(row, f"unknown label {text!r}. Use one of {', '.join(study.functions)}, or leave it empty.")
    if (given != "").any():
        problems.doubt(table.index[given == ""], "no label: it is scored, but counts in no accuracy.")
    return problems.report()


def split(adverbial: str, language: Language, problems: Problems, row: object, text: str) -> tuple[str, str]:
    """Split at the adverbial where it opens a sentence; failing that a clause; failing that, wherever it is."""
    word = re.escape(adverbial) + (r"\b" if language.space else "")
    after = rf"\s*(?:[,，:]|{re.escape(language.comma)})?\s*"
    for before in (rf"[.!?…。！？][{CLOSERS}]*", "[;,:，；—–]", _UNPUNCTUATED):
        found = list(re.finditer(rf"({before})\s*[\"“]?{word}{after}", text, re.IGNORECASE))
        if len(found) == 1 and text[found[0].end() :].strip(".!? ") and text[: found[0].start()].strip():
            if before == _UNPUNCTUATED:
                problems.error(
                    row,
                    f"no punctuation comes before {adverbial!r}, so it may not join two clauses. If it does, put a "
                    "comma before it, or use `lhs` and `rhs` columns.",
                )
            return text[: found[0].end(1)], text[found[0].end() :]
        if found:
            break
    fault = f"opens {len(found)} clauses" if len(found) > 1 else "does not stand between two clauses"
    problems.error(row, f"{adverbial!r} {fault} in `passage`. Mend it, or use `lhs` and `rhs` columns.")
    return "", ""
