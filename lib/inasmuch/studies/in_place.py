"""Substitution in place: each marker replaces the word where it stands, and no other character changes.

All before the word is context, and all after it is scored. That needs no parser, and leaves no use out.
"""

import pandas as pd
import regex

from inasmuch import prose
from inasmuch.studies.definition import MarkerStudy
from inasmuch.tables.checks import Problems


def cut(raw: pd.DataFrame, study: MarkerStudy, problems: Problems) -> pd.DataFrame:
    """`lhs`, `match` and `rhs`, which spell each passage exactly. `raw` has `passage`, or the columns of `mine`."""
    if {"left", "match", "right"} <= set(raw):
        pieces = [prose.spaced(row, study.language.separator) for row in raw[["left", "match", "right"]].to_numpy()]
        sides = [(left + word.removesuffix(word.lstrip()), word.lstrip(), right) for left, word, right in pieces]
    else:
        starts = raw["start"].str.strip() if "start" in raw else [""] * len(raw)
        sides = [_around(study, problems, *row) for row in zip(raw.index, raw["passage"], starts, strict=True)]
    table = pd.DataFrame(sides, raw.index, ["lhs", "match", "rhs"])
    last = table.index[table["match"].ne("") & table["rhs"].str.strip().eq("")]
    problems.error(last, f"nothing follows {study.adverbial!r}, so nothing can be scored. Add the rest of the passage.")
    return table


def _around(study: MarkerStudy, problems: Problems, row: object, passage: str, start: str) -> tuple[str, str, str]:
    word = r"\s+".join(map(regex.escape, study.adverbial.split()))
    is_spaced = study.language.space and prose.between(study.adverbial, study.adverbial)
    found = {at.start(): at for at in regex.finditer(rf"(?i)\b{word}\b" if is_spaced else f"(?i){word}", passage)}
    named = start.removesuffix(".0")
    chosen = [at for place, at in found.items() if named in ("", str(place))]
    if len(chosen) == 1:
        return passage[: chosen[0].start()], chosen[0][0], passage[chosen[0].end() :]
    places = " or ".join(map(str, found))
    remedy = f"Give its offset, from 0, as `start`: {places}." if found else "Mend the passage, or remove the row."
    fault = "is not in `passage`" if not found else f"is not at {start}" if start else f"occurs {len(found)} times"
    problems.error(row, f"{study.adverbial!r} {fault}. {remedy}")
    return "", "", ""


def written(form: str, match: str, study: MarkerStudy) -> str:
    """A marker with the capitals of the word that it replaces. The passage keeps its own punctuation."""
    form = form.removesuffix(study.language.comma)
    return form.upper() if match[1:].isupper() else prose.capitalized(form) if match[0].isupper() else form
