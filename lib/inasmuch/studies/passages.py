"""The passages of a marker study: `id`, `lhs`, `rhs` and `label` (missing where there is none)."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from inasmuch import tables
from inasmuch.corpora import natural
from inasmuch.environment import shipped
from inasmuch.errors import InputError, warn
from inasmuch.prose import CLOSERS, Language
from inasmuch.provenance import Record, Source, delivered
from inasmuch.studies import in_place
from inasmuch.studies.definition import MarkerStudy
from inasmuch.studies.locating import built_in, digest
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.columns import sample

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
) -> pd.DataFrame:
    """Read and check `bundled` (the study's own items), `natural`, `discosense`, `one-pass`, `training` or a table.

    A table has `lhs` and `rhs`, or `passage` to be split at the adverbial, and optionally `id`, `label` and `negation`.
    Other columns are kept. Of a mined table, the rows that were set aside are left out, and counted in a warning. So
    are those in which the study's markers cannot stand, unless `substitutable` is false. Their `label` and `reason` are
    added to the list `left_out`. An `in_place` study takes `passage` and `start`, and keeps every labelled row.
    """
    name = corpus if isinstance(corpus, str) else ""
    if name in (*_PUBLIC, "training") and (study.adverbial != "otherwise" or study.in_place):
        raise InputError(
            f"{name} has the two sides of passages with 'otherwise'. For {study.name}, give your own file."
        )
    sources: list[Source] = []
    if name in _PUBLIC:
        passages = _PUBLIC[name](sources.append)
    else:
        file = built_in("otherwise/training.csv") if name == "training" else study.items_file(corpus)
        raw = read(file, sources.append, study.in_place)
        if is_mined(raw):
            why = _reasons(study, raw, sources[0], substitutable)
            if left_out is not None:
                left_out.append(raw.assign(label=raw.get("label", ""), reason=why)[why != ""][["label", "reason"]])
            raw = raw[why == ""]
        passages = check(raw, study, sources[0])
    source = study.credited(sources[0])
    original = shipped("data", "studies", "otherwise", "training.csv")
    if name == "training" and digest(Path(sources[0].name)) == digest(original):
        source = Source(name, source.sha256, _TRAINING, ours=True)
    shared = int((passages["source"] == "DiscoSense").sum()) if name == "natural" else 0
    return delivered(sample(passages, limit, "label", shared).reset_index(drop=True), source, record)


def is_mined(table: pd.DataFrame) -> bool:
    """Whether the table has the columns in which `inasmuch mine` says what it made of each occurrence."""
    return {"position", "reason", "obstacle", "lhs", "rhs"} <= set(table)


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
    counts = "; ".join(f"{reason} ({count:,})" for reason, count in why[why != ""].value_counts().items())
    if not (why == "").any():
        raise InputError(f"{source.name}: no occurrence can be used: {counts}. Mine more text.")
    if counts:
        warn(f"{source.name}: {(why != '').sum():,} of {len(why):,} occurrences are left out: {counts}.")
    return why


def one(passages: pd.DataFrame, name: str = "") -> pd.Series:
    """The passage with this id, or the first."""
    rows = passages[passages["id"] == str(name)] if name != "" else passages
    if rows.empty:
        raise InputError(
            f"There is no passage {name!r} among these {len(passages)}. Use an id such as {passages['id'].iloc[0]!r}."
        )
    return rows.iloc[0]


def read(table: Table, record: Record = None, whole: bool = False) -> pd.DataFrame:
    """The table as it was typed, unchecked. With `whole`, two sides will not do."""
    sides = ["left", "match", "right"] if whole else ["lhs", "rhs"]
    optional = ["id", "label", "negation", "source", *(["start", "document"] if whole else [])]
    return tables.read(table, sides, ["passage"], optional=optional, lines="passage", numeric=["start"], record=record)


def check(raw: pd.DataFrame, study: MarkerStudy, source: Source) -> pd.DataFrame:
    """Give a table from `read` ids and both sides, and report the problems in it and in its labels."""
    adverbial, language = study.adverbial, study.language
    problems = Problems(raw, source, language.code == "en")
    table = problems.table
    problems.ids()
    if study.in_place:
        table[["lhs", "match", "rhs"]] = in_place.cut(raw, study, problems)
    elif {"lhs", "rhs"} <= set(table):
        problems.filled("lhs", "rhs")
        repeated = table["rhs"].map(lambda text: bool(re.match(rf"(?i){re.escape(adverbial)}\b", text)))
        problems.error(table.index[repeated], f"`rhs` starts with {adverbial!r}. Give only what follows it.")
    else:
        sides = [split(adverbial, language, problems, row, text) for row, text in table["passage"].items()]
        table["lhs"], table["rhs"] = [lhs for lhs, _ in sides], [rhs for _, rhs in sides]
    problems.prose("lhs", "rhs", as_typed=study.in_place or is_mined(raw))
    problems.unique(["lhs", "rhs"], fatal=False)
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
                problems.doubt(row, f"no punctuation comes before {adverbial!r}. Check that it joins two clauses.")
            return text[: found[0].end(1)], text[found[0].end() :]
        if found:
            break
    fault = f"opens {len(found)} clauses" if len(found) > 1 else "does not stand between two clauses"
    problems.error(row, f"{adverbial!r} {fault} in `passage`. Mend it, or use `lhs` and `rhs` columns.")
    return "", ""


def study_of(markers: str | Path = "bundled") -> MarkerStudy:
    """A marker study with no adverbial, from a table with `sense` and `marker`. Each marker opens a new sentence."""
    bundled = markers in ("", "bundled")
    path = built_in("senses/markers.csv") if bundled else Path(markers)
    problems = Problems.read(path, ["sense", "marker"])
    problems.filled("sense", "marker")
    problems.unique(["marker"])
    if len(forms := problems.report().groupby("sense", sort=False)["marker"].agg(list).to_dict()) < 2:
        raise InputError(f"{path}: give markers for at least two senses.")
    settings = {"kind": "marker", "name": "senses", "items": path.name, "adverbial": "none", "markers": forms}
    study = MarkerStudy.model_validate(settings | {"language": {"joins": "sentence"}})
    study._source = replace(problems.source, credit="model-written markers", ours=True) if bundled else problems.source
    return study
