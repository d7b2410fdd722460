"""Read annotations in PDTB-3's pipe format, with the raw text that their offsets point into."""

import hashlib
import re
from pathlib import Path

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.errors import InputError
from inasmuch.provenance import Record, Source, recorded
from inasmuch.tables import formats
from inasmuch.tables.settings import Reading, refuse

PUBLIC = {"ted-mdb": "English", "ted-mdb-de": "German", "gdtb": "rst/gdtb/pdtb"}
Spans = list[tuple[int, int]]
_TYPES = ("Explicit", "Implicit", "AltLex", "AltLexC", "EntRel", "NoRel", "Hypophora")
_CONNECTIVE, _SENSES, _ARG1, _ARG2, _ADJUDICATION = 1, (8, 9, 11, 12), 14, 20, 27
_COLUMNS = [
    "id",
    "document",
    "type",
    "rejected",
    "connective",
    "senses",
    "connective_spans",
    "arg1_spans",
    "arg2_spans",
    "raw",
]


def read(corpus: str | Path, record: Record = None, encoding: str = "") -> pd.DataFrame:
    """A row per annotated relation of `ted-mdb`, `ted-mdb-de`, `gdtb` or a folder with `raw/` and `gold/` (or `ann/`).

    Columns: `id` (document:line), `document`, `type`, `rejected`, `connective` (its text, with " ... " between the
    parts of a discontinuous one), `senses` (a list), the spans of the connective and the arguments, `raw` (the
    document's text) and `public` (false for a folder). Offsets count every character of the raw file, a byte-order mark
    included. `encoding` is that of your own files, if they are not UTF-8. The Wall Street Journal's are in latin-1.
    """
    public = isinstance(corpus, str) and corpus in PUBLIC
    folder = downloads.fetch(str(corpus)) / PUBLIC[str(corpus)] if public else Path(corpus).expanduser()
    annotations = next((folder / name for name in ("gold", "ann") if (folder / name).is_dir()), None)
    files = sorted(path for path in annotations.rglob("[!.]*") if path.is_file()) if annotations else []
    if annotations is None or not files:
        raise InputError(f"{folder}: no annotations here. Give the folder that holds raw/ and gold/ (or ann/).")
    if public:
        refuse(str(corpus), encoding=encoding)
    else:
        encoding = Reading.of(encoding=encoding).encoding
    rows, digest = [], hashlib.sha256()
    for file in files:
        data, raw_data = formats.read_bytes(file), formats.read_bytes(folder / "raw" / file.relative_to(annotations))
        digest.update(data + raw_data)
        raw = _decode(raw_data, file, encoding)
        for number, line in enumerate(formats.lines(_decode(data, file, encoding).lstrip("\ufeff")), 1):
            if line.strip():
                rows.append([f"{file.stem}:{number}", file.stem, *_relation(line, raw, f"{file}, line {number}"), raw])
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype({"rejected": bool}).assign(public=public)
    if public:
        source = downloads.source(str(corpus))
    else:
        credit = f"your corpus {folder.resolve().name}"
        source = Source(str(folder), digest.hexdigest(), credit, settings=Reading(encoding=encoding).given)
    return recorded(table, source, record)


def explicit(relations: pd.DataFrame) -> pd.DataFrame:
    """The explicit relations that the annotators did not reject."""
    return relations[(relations["type"] == "Explicit") & ~relations["rejected"]]


def _decode(data: bytes, file: Path, encoding: str) -> str:
    """A byte-order mark stays, since the offsets count it."""
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file}, or its raw text, is not in {encoding or 'UTF-8'}. Name its `encoding`: for the Wall Street "
            "Journal, --encoding latin-1."
        ) from error


def _relation(line: str, raw: str, place: str) -> list[object]:
    fields = line.split("|")
    if len(fields) <= _ADJUDICATION or fields[0] not in _TYPES:
        raise InputError(
            f"{place}: not a PDTB-3 relation ({len(fields)} fields, type {fields[0][:20]!r}). A row has 34 fields "
            f"separated by | and starts with one of {', '.join(_TYPES)}."
        )
    connective, arg1, arg2 = (_spans(fields[number], len(raw), place) for number in (_CONNECTIVE, _ARG1, _ARG2))
    text = " ... ".join(raw[start:end].strip() for start, end in connective)
    senses = [fields[number] for number in _SENSES if fields[number]]
    return [fields[0], fields[_ADJUDICATION] == "Rejected", text, senses, connective, arg1, arg2]


def _spans(field: str, length: int, place: str) -> Spans:
    spans = []
    for part in filter(None, field.split(";")):
        found = re.fullmatch(r"(\d+)\.\.(\d+)", part.strip())
        if not found or not int(found[1]) <= int(found[2]) <= length:
            raise InputError(
                f"{place}: {part!r} is not a span within the raw text's {length} characters. Write start..end, and "
                "check that the raw file is the one that was annotated."
            )
        spans.append((int(found[1]), int(found[2])))
    return sorted(spans)
