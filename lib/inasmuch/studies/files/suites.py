"""SyntaxGym suites and BLiMP files, as they are published, read as factorial studies."""

import io
import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from inasmuch import tables
from inasmuch.contrasts import OURS, SENTENCE, WHOLE, Prediction, formulas
from inasmuch.errors import InputError
from inasmuch.provenance import Source
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.settings import Mistake, validated
from inasmuch.tables import formats
from inasmuch.tables.columns import set_aside
from inasmuch.tables.sheet import Sheet

SUFFIXES = (".json", ".jsonl", ".zip")
_PAIR = {"sentence_good": "good", "sentence_bad": "bad"}
_PAIR_NAMES = [list(_PAIR), ["good_sentence", "bad_sentence"], ["good", "bad"]]
_FAULTS = {"string_type": "must be text.", "list_type": "must be a list.", "too_short": "is empty."}
_FAULTS |= dict.fromkeys(["dict_type", "model_type"], "must be an object in {braces}.")


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Region(_Part):
    region_number: str
    content: str


class _Condition(_Part):
    condition_name: str
    regions: list[_Region]


class _Item(_Part):
    item_number: str
    conditions: list[_Condition] = Field(min_length=1)


class _Formula(_Part):
    formula: str


class _Meta(_Part):
    name: str = ""
    metric: Literal["sum", "mean"] = "sum"


class _SyntaxGym(_Part):
    region_meta: dict[str, str] = Field(min_length=1)
    predictions: list[Annotated[_Formula, BeforeValidator(lambda p: {"formula": p} if isinstance(p, str) else p)]]
    items: list[_Item] = Field(min_length=1)
    meta: _Meta = Field(default_factory=_Meta)


def is_suite(path: Path) -> bool:
    """Whether a file is a suite and not a table of texts, which may have the same ending."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    keys = [b'"region_meta"', *(f'"{good}"'.encode() for good, _ in _PAIR_NAMES)]
    data = formats.read_bytes(path)
    return path.suffix.lower() == ".zip" or any(key in data for key in keys)


def read(path: Path, data: bytes, source: Source) -> FactorialStudy:
    if path.suffix.lower() == ".zip":
        return _blimp(path, _archive(data), source)
    if path.suffix.lower() == ".json":
        try:
            values = json.loads(formats.decode(data, path))
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise Mistake(f"not valid JSON ({error}). A BLiMP file, with an object a line, ends in .jsonl.") from error
        if isinstance(values, dict):
            if not {"region_meta", "predictions"} & set(values):
                raise Mistake("no SyntaxGym suite, which has `region_meta`, `predictions` and `items`.")
            return _syntaxgym(path, validated(_SyntaxGym, values, _FAULTS), source)
    return _blimp(path, path, source)


def _syntaxgym(path: Path, suite: _SyntaxGym, source: Source) -> FactorialStudy:
    name, titles = suite.meta.name or path.stem, [title.strip() for title in suite.region_meta.values()]
    if odd := [number for number in suite.region_meta if not number.isdecimal() or len(number) > 3]:
        raise Mistake(f"{odd[0]!r} is no region number. Number the regions from 1, up to 999.", "region_meta")
    columns = {
        number: title
        if titles.count(title) == 1 and title not in ("", *OURS, SENTENCE, WHOLE)
        else f"{title} ({number})".strip()
        for number, title in sorted(zip(suite.region_meta, titles, strict=True), key=lambda pair: int(pair[0]))
    }
    rows, places = [], []
    for place, item in enumerate(suite.items, 1):
        for condition in item.conditions:
            cells = {region.region_number: region.content.strip() for region in condition.regions}
            if len(cells) < len(condition.regions) or cells.keys() - columns.keys():
                raise Mistake(
                    f"in {condition.condition_name!r}, a region is given twice or is not in `region_meta`. Mend its "
                    "`region_number`.",
                    f"items {place}",
                )
            rows.append([item.item_number, condition.condition_name, *(cells.get(number, "") for number in columns)])
            places.append(place)
    table = pd.DataFrame(rows, places, ["id", "condition", *columns.values()])
    conditions, predictions = list(table["condition"].unique()), []
    if not suite.predictions:
        raise Mistake("`predictions` is empty. Add a formula.")
    for number, entry in enumerate(suite.predictions, 1):
        try:  # SyntaxGym's surprisals are in bits
            formula = formulas.parse(entry.formula, columns | {"*": SENTENCE}, conditions, formulas.BIT)
        except InputError as error:
            raise Mistake(str(error), f"predictions {number}") from error
        title = f"{name} {number}" if suite.predictions[1:] else name
        predictions.append(Prediction(title, (), (), name, suite.meta.metric, formula=formula))
    credit = f"{path.name}, a suite in the format of SyntaxGym (Hu et al. 2020)"
    return _study(name, list(columns.values()), predictions, table, source, credit)


def _archive(data: bytes) -> pd.DataFrame:
    """The pairs of every .jsonl file in a zip."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        names = sorted(n for n in archive.namelist() if n.endswith(".jsonl") and not Path(n).name.startswith("."))
        if not names or sum(part.file_size for part in archive.infolist()) > formats.MAX_BYTES:
            raise Mistake(f"a zip needs BLiMP's .jsonl files in it, of {formats.MAX_BYTES // 10**6} MB at most.")
        lines = [(name, line) for name in names for line in archive.read(name).splitlines() if line.strip()]
        return pd.DataFrame([{"UID": Path(name).stem} | json.loads(line) for name, line in lines], dtype=object)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, TypeError) as error:
        raise Mistake(f"not a readable zip of BLiMP's .jsonl files ({error}). Unpack it and run a file.") from error


def _blimp(path: Path, pairs: tables.Table, source: Source) -> FactorialStudy:
    remedy = "Rename the keys of the two sentences to these."
    rows = Sheet.open(pairs, *_PAIR_NAMES, optional=["UID", "pairID"], remedy=remedy).table
    rows = rows.rename(columns=dict(zip(next(n for n in _PAIR_NAMES if set(n) <= set(rows)), _PAIR, strict=True)))
    paradigms = rows["UID"].str.strip().replace("", path.stem) if "UID" in rows else pd.Series(path.stem, rows.index)
    ids = rows.get("pairID", rows.get("id", (paradigms.groupby(paradigms).cumcount() + 1).astype(str)))
    several = paradigms.nunique() > 1
    theirs = set_aside(rows.drop(columns=list(_PAIR)), OURS)
    theirs = theirs.assign(UID=paradigms, id=paradigms + "/" + ids if several else ids)
    sides = [theirs.assign(condition=condition, text=rows[column].str.strip()) for column, condition in _PAIR.items()]
    name = path.stem if several else paradigms.iloc[0]
    predictions = [
        Prediction(
            paradigm, ("good",), ("bad",), name, where={"UID": [paradigm]} if several else {}, pair=("good", "bad")
        )
        for paradigm in paradigms.unique()
    ]
    credit = f"{path.name}, pairs in the format of BLiMP (Warstadt et al. 2020)"
    return _study(name, ["text"], predictions, pd.concat(sides).sort_index(kind="stable"), source, credit)


def _study(
    name: str, columns: list[str], predictions: list[Prediction], table: pd.DataFrame, source: Source, credit: str
) -> FactorialStudy:
    """`table` has `id`, `condition` and a column per region."""
    design: dict[str, Any] = {"columns": columns, "conditions": {"": list(table["condition"].unique())}, "context": ""}
    study = FactorialStudy.model_construct(kind="factorial", name=name, items=source.name, **design)
    study._source, study._predictions, study._suite = source, predictions, (table, replace(source, credit=credit))
    return study
