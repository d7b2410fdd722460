"""Find a marker in running text, cut out its sentence and the one before, and have that one sentence parsed."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from inasmuch import parsing, prose
from inasmuch.errors import InputError
from inasmuch.studies.mining import _clauses, _other_uses
from inasmuch.studies.mining.sources import REACH

EMPTY, BLANKED, ENDLESS = "one side is empty", "words are blanked out with @", "no end of sentence nearby"
COLUMNS = ["position", "lhs", "rhs", "reason", "obstacle", "left", "match", "right"]
_TEXTS = re.compile(r"(?:@@|##)\d+")  # where another of COCA's texts starts
_PARAGRAPHS = re.compile(r"</?[ph]>|<br ?/?>|@!\S+|(?<=\s)#+(?=\s)|\n\s*\n|\n[ \t]*(?:[-*+•]|\d+[.)])\s|\n=+|=+\r?\n")
_MARKUP = re.compile(r"\*+|~~|(?<!\w)_+|_+(?!\w)|(?<!\S)>+|\[([^][]*)\]\([^()\s]*\)")
_GLUED = re.compile(r"(?<=[a-z0-9)]{2}[.!?])(?=[A-Z][a-z]|[A-Z]+[ :'’])")  # "the end.Then", where line ends were lost
_ENDS = re.compile(rf"[.!?]+[{prose.CLOSERS}]*\s+")
_Key = TypeVar("_Key")


class Place(NamedTuple):
    """The sentence before, and the marker's own sentence in three parts."""

    previous: str
    before: str
    match: str
    after: str


def pattern(marker: str) -> re.Pattern[str]:
    """The marker as whole words, in any case, over a line end too."""
    words = marker.strip().rstrip(",").split()
    if not words or not words[0][0].isalpha():
        raise InputError(f"The marker {marker!r} does not start with a letter. Give a word, or several words.")
    spaced = r"\s{1,20}".join(re.sub("['’]", "['’]", re.escape(word)) for word in words)
    # The first letter comes before the look behind, in both its cases, so that the search can skip ahead to it.
    first = words[0][0]
    cases, rest = re.escape(first.lower() + first.upper()), spaced.removeprefix(re.escape(first))
    return re.compile(rf"[{cases}](?<![^\W_].)(?i:{rest})(?![^\W_])")


def place(text: str, start: int, end: int) -> Place:
    """Cut round `text[start:end]`. Spacing is made plain, and Markdown's marks and HTML's escapes are undone."""
    before, after = text[max(0, start - REACH) : start], text[end : end + REACH]
    *earlier, before = _PARAGRAPHS.split(_TEXTS.split(html.unescape(before))[-1])
    after = _PARAGRAPHS.split(_TEXTS.split(html.unescape(after))[0])[0]
    near = before[-300:] + after[:300]
    tokenised = len(re.findall(r"\w [,.?!](?:\s|$)", near)) > len(re.findall(r"\w[,.?!](?:\s|$)", near))
    match = " ".join(text[start:end].split())
    before = _plain(before, tokenised)
    if match[0].isupper() and match[1:].islower() and re.search(rf"[.!?][{prose.CLOSERS}]* ?$", before):
        *sentences, opening = *_sentences(before), match
    else:
        *sentences, opening = _sentences(before + match)
    sentences = [sentence for sentence in sentences if any(map(str.isalpha, sentence))]
    if not sentences:  # the paragraph before counts if it ends as a sentence does, and so is no heading
        above = next((part for part in reversed(earlier) if any(map(str.isalpha, part))), "")
        sentences = [last for last in _sentences(_plain(above, tokenised).strip())[-1:] if prose.ends_sentence(last)]
    closing = _sentences(_plain("x" + after, tokenised))[0][1:]
    return Place("".join(sentences[-1:]).strip(), opening[: -len(match)].lstrip(), match, closing.rstrip())


def _plain(text: str, tokenised: bool) -> str:
    text = _GLUED.sub(" ", re.sub(r"\s+", " ", _MARKUP.sub(lambda found: found[1] or "", text)))
    return prose.respaced(text) if tokenised else text


def _sentences(text: str) -> list[str]:
    """As `prose.sentence_starts`, and also before a small letter after one plain stop, as people type online."""
    small = [
        found.end()
        for found in _ENDS.finditer(text)
        if re.search(
            r"(?<![\w.])(?!etc|approx|incl|esp)[a-z]{3,}[.!?] $", text[max(0, found.start() - 20) : found.end()]
        )
    ]
    starts = sorted({*prose.sentence_starts(text), *small} - {len(text)} | {0})
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def readings(places: Iterable[tuple[Place, _Key]]) -> Iterator[tuple[list[str], _Key]]:
    """The cells of COLUMNS for each place, in order. Places are taken a batch at a time."""
    texts = (("" if _endless(at) else at.before + at.match + at.after, (at, key)) for at, key in places)
    for doc, (at, key) in parsing.load().pipe(texts, as_tuples=True, batch_size=64):
        yield [*_reading(doc, at), f"{at.previous} {at.before}".strip(), at.match, at.after.strip()], key


def _endless(at: Place) -> bool:
    return max(len(at.before), len(at.after)) > REACH // 2


def _reading(doc: Any, at: Place) -> _clauses.Reading:
    if _endless(at):
        return _clauses.Reading(reason=ENDLESS)
    marker = doc.char_span(len(at.before), len(at.before) + len(at.match), alignment_mode="expand")
    if any(token.like_url for token in marker) and "/" in marker.text:
        return _clauses.Reading(reason=_other_uses.PHRASE)
    found = _clauses.read(marker, at.previous)
    if not found.position:
        return found
    if not any(map(str.isalpha, found.lhs)) or not any(map(str.isalpha, found.rhs)):
        return found._replace(reason=EMPTY)
    if "@ @" in found.lhs + found.rhs:
        return found._replace(reason=BLANKED)
    return found._replace(reason=ENDLESS) if len(found.lhs) > REACH // 2 else found


def decide(texts: Sequence[str], marker: str, offsets: Sequence[int] | None = None) -> pd.DataFrame:
    """A row of `connective`, `uses` and COLUMNS for each text, from the marker at its offset.

    Without offsets it is the text's first usable occurrence, or else its first connective, or else its first; `uses`
    counts the usable ones.
    """
    search = pattern(marker)
    places = (
        (place(text, *found.span()), number)
        for number, text in enumerate(texts)
        for found in search.finditer(text)
        if offsets is None or found.start() == offsets[number]
    )
    cells: list[list[list[str]]] = [[] for _ in texts]
    for row, number in readings(places):
        cells[number].append(row)
    absent = [*_clauses.Reading(reason=f"{marker!r} is not in the text"), "", "", ""]
    best = [min(rows, key=lambda row: (bool(row[3]), not row[0]), default=absent) for rows in cells]
    table = pd.DataFrame(best, columns=COLUMNS, dtype=str)
    uses = [sum(not row[3] for row in rows) for rows in cells]
    return table.assign(connective=table["position"] != "", uses=uses)
