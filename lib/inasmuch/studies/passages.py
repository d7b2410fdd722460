"""The passages of a marker study: `id`, `lhs`, `rhs` and `label` (missing where there is none)."""

import json
import re

import pandas as pd

from inasmuch import downloads, tables
from inasmuch._checks import Problems
from inasmuch._paths import shipped
from inasmuch.errors import InputError
from inasmuch.studies._sample import sample
from inasmuch.studies._text import CLOSERS
from inasmuch.studies.definition import Language, MarkerStudy
from inasmuch.tables import Table

_UNPUNCTUATED = r"\S(?=\s)"


def load(study: MarkerStudy, corpus: Table = "bundled", limit: int = 0) -> pd.DataFrame:
    """Read and check `bundled` (the study's own items), `discosense`, `training` or a table.

    A table has `lhs` and `rhs`, or `passage` to be split at the adverbial, and optionally `id`, `label` and `negation`.
    Other columns are kept.
    """
    if isinstance(corpus, str) and corpus in ("discosense", "training"):
        if study.adverbial != "otherwise":
            raise InputError(f"{corpus} has passages with 'otherwise', not {study.adverbial!r}. Give your own file.")
        passages = _discosense() if corpus == "discosense" else _training(study)
    else:
        passages = study.credited(check(read(study.items_file(corpus)), study.adverbial, study.language, study))
    return sample(passages, limit, "label").reset_index(drop=True)


def one(passages: pd.DataFrame, name: str = "") -> pd.Series:
    """The passage with this id, or the first."""
    rows = passages[passages["id"] == str(name)] if name != "" else passages
    if rows.empty:
        raise InputError(
            f"There is no passage {name!r} among these {len(passages)}. Use an id such as {passages['id'].iloc[0]!r}."
        )
    return rows.iloc[0]


def read(table: Table) -> pd.DataFrame:
    """The table as it was typed, unchecked."""
    return tables.read(
        table, ["lhs", "rhs"], ["passage"], optional=["id", "label", "negation", "source"], lines="passage"
    )


def check(raw: pd.DataFrame, adverbial: str, language: Language, study: MarkerStudy | None = None) -> pd.DataFrame:
    """Give a table from `read` ids and both sides, and report its problems. With a `study`, check its labels."""
    problems = Problems(raw, language.code == "en")
    table = problems.table
    problems.ids()
    if {"lhs", "rhs"} <= set(table):
        problems.filled("lhs", "rhs")
        repeated = table["rhs"].map(lambda text: bool(re.match(rf"(?i){re.escape(adverbial)}\b", text)))
        problems.error(table.index[repeated], f"`rhs` starts with {adverbial!r}. Give only what follows it.")
    else:
        sides = [_split(adverbial, language, problems, row, text) for row, text in table["passage"].items()]
        table["lhs"], table["rhs"] = [lhs for lhs, _ in sides], [rhs for _, rhs in sides]
    problems.prose("lhs", "rhs")
    problems.unique(["lhs", "rhs"], fatal=False)
    if study is None:
        return problems.report()
    given = table["label"] if "label" in table else pd.Series("", table.index)
    table["label"] = given.map(study.label).astype(object)
    for row, text in given[(given != "") & table["label"].isna()].items():
        problems.error(row, f"unknown label {text!r}. Use one of {', '.join(study.functions)}, or leave it empty.")
    if (given != "").any():
        problems.doubt(table.index[given == ""], "no label: it is scored, but counts in no accuracy.")
    return problems.report()


def _split(adverbial: str, language: Language, problems: Problems, row: object, text: str) -> tuple[str, str]:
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


def _training(study: MarkerStudy) -> pd.DataFrame:
    table = check(read(shipped("data", "studies", "otherwise", "training.csv")), study.adverbial, study.language, study)
    credit = "model-written, model-labelled training passages"
    table.attrs["source"] = tables.Source("training", table.attrs["source"].sha256, credit, ours=True)
    return table


def _discosense() -> pd.DataFrame:
    file = downloads.fetch("discosense") / "data" / "discosense_test.json"
    pairs = {pair["idx"]: pair for pair in json.loads(file.read_text("utf-8"))}
    labels = pd.read_csv(shipped("data", "studies", "otherwise", "discosense_labels.csv"), keep_default_na=False)
    rows = []
    for number, label, name in labels.itertuples(index=False):
        rhs = pairs[number][f"option_{pairs[number]['label']}"].strip()
        if not name and not re.match(r"I\b|.[A-Z]", rhs):  # DiscoSense gave every right side a capital
            rhs = rhs[0].lower() + rhs[1:]
        rows.append((str(number), pairs[number]["context"].strip(), rhs, label))
    table = pd.DataFrame(rows, columns=["id", "lhs", "rhs", "label"])
    table.attrs["source"] = downloads.source("discosense")
    return table
