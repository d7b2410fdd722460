"""Substitution in place: each marker replaces the word where it stands, and no other character changes.

All before the word is context, and all after it is scored. That needs no parser, and leaves no use out.
"""

import pandas as pd
import regex

from inasmuch import prose
from inasmuch.studies.files.definition import MarkerStudy
from inasmuch.tables.checks import Problems


def cut(typed: pd.DataFrame, study: MarkerStudy, problems: Problems) -> pd.DataFrame:
    """`lhs`, `match` and `rhs`, which spell each passage of `problems` exactly.

    Its table has `passage`, or the columns of `mine`. A `start` is an offset into the passage as it was `typed`.
    """
    read = problems.table
    if {"left", "match", "right"} <= set(read):
        pieces = [prose.spaced(row, study.language.separator) for row in read[["left", "match", "right"]].to_numpy()]
        sides = [(left + word.removesuffix(word.lstrip()), word.lstrip(), right) for left, word, right in pieces]
    else:
        rows = zip(read.index, read["passage"], typed["passage"], read.get("start", [""] * len(read)), strict=True)
        sides = [_around(study, problems, *row) for row in rows]
    table = pd.DataFrame(sides, read.index, ["lhs", "match", "rhs"])
    last = table.index[table["match"].ne("") & table["rhs"].str.strip().eq("")]
    problems.error(last, f"nothing follows {study.adverbial!r}, so nothing can be scored. Add the rest of the passage.")
    return table


def _around(
    study: MarkerStudy, problems: Problems, row: object, passage: str, typed: str, start: str
) -> tuple[str, str, str]:
    word = r"\s+".join(map(regex.escape, study.adverbial.split()))
    is_spaced = study.language.space and prose.between(study.adverbial, study.adverbial)
    pattern = regex.compile(rf"(?i)\b{word}\b" if is_spaced else f"(?i){word}")
    found, offsets = list(pattern.finditer(passage)), [str(at.start()) for at in pattern.finditer(typed)]
    if len(offsets) != len(found):  # the word itself had a mark in it
        offsets = [str(at.start()) for at in found]
    chosen = [at for at, offset in zip(found, offsets, strict=True) if start.removesuffix(".0") in ("", offset)]
    if len(chosen) == 1:
        return passage[: chosen[0].start()], chosen[0][0], passage[chosen[0].end() :]
    if not found:
        problems.error(row, f"{study.adverbial!r} is not in `passage`. Mend the passage, or remove the row.")
    else:
        fault = f"is not at {start}" if start else f"occurs {len(found)} times"
        problems.error(
            row, f"{study.adverbial!r} {fault}. Give its offset, from 0, as `start`: {' or '.join(offsets)}."
        )
    return "", "", ""


def written(form: str, match: str, study: MarkerStudy) -> str:
    """A marker with the capitals of the word that it replaces. The passage keeps its own punctuation."""
    form = form.removesuffix(study.language.comma)
    if match[1:].isupper():
        return form.upper()
    return prose.capitalized(form) if match[0].isupper() else form
