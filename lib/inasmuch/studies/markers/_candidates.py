"""The texts that a marker study scores."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from inasmuch import prose
from inasmuch.errors import warn
from inasmuch.studies.files.definition import CONTROL, Marker, MarkerStudy
from inasmuch.studies.markers import in_place
from inasmuch.studies.markers.negation import negations

_NEGATION = "{negation}"
_PIECES = ["join", "context", "before", "filler", "comma"]


def candidates(study: MarkerStudy, passages: pd.DataFrame) -> pd.DataFrame:
    """The texts to score for the `passages` of a marker `study`: a row for each passage, marker, form and join.

    They are candidates for `alternatives`, whose `option` is the `marker` and whose `answer` is its `function`. The
    `context` is the left side with the marker, and the `continuation` is the right side. `before`, `filler` and `after`
    spell the same text for a `MaskScorer`. A marker with `{negation}` is left out, with a warning, unless every passage
    has one.

    >>> study = studies.load("instead", "marker")
    >>> passage = pd.DataFrame({"id": ["1"], "lhs": "Nora did not walk.", "rhs": "she took the bus."})
    >>> candidates(study, passage)["context"][0].startswith("Nora did not walk. ")
    True
    """
    markers, negated = _usable(study, passages)
    write = _in_place if study.in_place else _joined
    rows = []
    for row, passage in zip(passages.index, passages.to_dict("records"), strict=True):
        forms = [(marker, form) for marker in markers for form in marker.forms]
        if negated is not None:
            forms = [(marker, form.replace(_NEGATION, negated[row])) for marker, form in forms]
        for marker, *pieces in write(study, passage, forms):
            rows.append((passage["id"], marker.name, marker.function, passage["rhs"], *pieces))
    table = pd.DataFrame(rows, columns=["id", "marker", "function", "continuation", *_PIECES])
    table["after"] = (table["comma"] + study.language.space + table["continuation"]).str.lstrip()
    table["separator"] = "" if study.in_place else study.language.separator
    table["option"] = table["marker"]
    table["answer"] = table["function"].where(table["function"] != CONTROL)
    shown = ["id", "marker", "function", "join", "context", "continuation"]
    return table[[*shown, "option", "answer", "separator", "before", "filler", "after"]].rename_axis("item")


def left_side(study: MarkerStudy, passage: dict[Any, Any]) -> str:
    """All that the model reads before the marker: the passage's context, if it has one, and its left side."""
    earlier, lhs = passage.get("context"), str(passage["lhs"])
    if not isinstance(earlier, str) or not earlier:
        return lhs
    return earlier + prose.between(earlier, lhs or passage["match"], study.language.separator) + lhs


def _in_place(study: MarkerStudy, passage: dict[Any, Any], forms: list[tuple[Marker, str]]) -> Iterator[Any]:
    """Each marker where the word stands, with no other change."""
    lhs = left_side(study, passage)
    for marker, form in forms:
        filler = in_place.written(form, passage["match"], study)
        yield marker, "in place", lhs + filler, lhs.rstrip(), filler, ""


def _joined(study: MarkerStudy, passage: dict[Any, Any], forms: list[tuple[Marker, str]]) -> Iterator[Any]:
    """Each marker between the two sides, in each of the language's joins."""
    language = study.language
    for join in language.joins:
        before = prose.before_marker(left_side(study, passage), join, language)
        for marker, form in forms:
            if join == "sentence" and language.capitalize:
                form = prose.capitalized(form)
            filler = form.removesuffix(language.comma)
            yield marker, join, before + language.space + form, before, filler, form.removeprefix(filler)


def _usable(study: MarkerStudy, passages: pd.DataFrame) -> tuple[list[Marker], pd.Series | None]:
    """The markers that can be used, and each passage's negation if one of them needs it."""
    with_negation = [marker for marker in study.markers if any(_NEGATION in form for form in marker.forms)]
    if not with_negation:
        return study.markers, None
    parser = study.language.parser if study.language.code == "en" else ""
    negated = negations(passages, parser)["negation"]
    if negated.notna().all():
        return study.markers, negated
    names = ", ".join(marker.name for marker in with_negation)
    warn(f"Not computed without an English parser or a `negation` column: {names}.")
    return [marker for marker in study.markers if marker not in with_negation], None


def method(study: MarkerStudy, scored: pd.DataFrame) -> str:
    """Sentences for `Results.method`: how the markers of a `study` were tried in the `scored` candidates, and judged.

    >>> study = studies.load("instead", "marker")
    >>> method(study, pd.DataFrame({"id": 1, "marker": ["rather", "but"]}))[:69]
    'We used continuation acceptability (@liu2025) on 1 passage. Each of 2'
    """
    count = scored["id"].nunique()
    place = "with no other change to the passage" if study.in_place else "in the join that suited it best"
    sentences = [
        f"We used continuation acceptability (@liu2025) on {count:,} passage{'' if count == 1 else 's'}.",
        f"Each of {scored['marker'].nunique()} markers took the adverbial's place, {place}.",
        "Under the strict rule, a passage was right at top k if a marker of its own function was among the first k.",
    ]
    accepted = [f"{' or '.join(each.accepts)} for {name}" for name, each in study.functions.items() if each.accepts]
    if accepted:
        sentences.append(
            f"Under the lenient rule, a marker of a function that it accepts also counted: {'; '.join(accepted)}."
        )
    return " ".join(sentences)
