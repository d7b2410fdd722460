"""What may stand in a cell besides the text that people saw, and what is done about each thing.

There are three lists. `undone` takes out what a word processor adds. `resolved` reads the marks that can mean only one
thing. `MARKS` are all the others that prose does not use, which stop a run. Every rule looks at one cell alone.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

import ftfy
import regex

from inasmuch import prose

Change = Callable[[str], str]


def _replacing(pattern: str, replacement: str) -> Change:
    return partial(regex.compile(pattern).sub, replacement)


# What a word processor adds

_INVISIBLE = r"[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
# Joiners are spelling in Persian, in the scripts of India and in emoji, but not beside Latin letters.
_LATIN_JOINER = r"(?<=^|[\p{Latin}\p{ASCII}])[\u200c\u200d]+(?=$|[\p{Latin}\p{ASCII}])"
_FOREIGN_QUOTING = regex.compile(rf"[„‚«»]|{prose.UNSPACED}")
_straighten_opening_double = _replacing(r"(?<![\p{L}\p{N}.,!?])“", '"')  # German closes a quotation with this mark
_straighten_opening_single = _replacing(r"(?<![\p{L}\p{N}.,!?])‘|(?<=\p{L})‘(?=\p{L})", "'")
_one_space = _replacing(r"[ \u00a0\u2000-\u200a\u202f\u205f]+", " ")
_bare_line_ends = _replacing(r" ?\n ?", "\n")


def _plain_spaces(cell: str) -> str:
    return _bare_line_ends(_one_space(ftfy.fixes.fix_line_breaks(cell))).strip()


def _plain_letters(cell: str) -> str:
    return unicodedata.normalize("NFC", ftfy.fixes.fix_latin_ligatures(cell)).replace("\u2011", "-")


def _straight_quotes(cell: str) -> str:
    if _FOREIGN_QUOTING.search(cell):
        return cell
    cell = _straighten_opening_single(_straighten_opening_double(cell))
    return cell.replace("”", '"').replace("’", "'")


_ADDED: dict[str, Change] = {
    "HTML escapes": ftfy.fixes.unescape_html,
    "invisible characters": _replacing(f"{_INVISIBLE}|{_LATIN_JOINER}", ""),
    "decomposed accents or ligatures": _plain_letters,
    "unusual spaces": _plain_spaces,
}


def undone(cell: str, language: str) -> tuple[str, list[str]]:
    """The cell without what a word processor adds, and the name of each kind of change."""
    if language == "en":
        return _changed(cell, _ADDED | {"curly quotes": _straight_quotes})
    return _changed(cell, _ADDED)


# Marks that have one reading

_ATTRIBUTES = r"""(?:\s+[\w-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>"']+))*\s*/?"""
_BLOCK_TAG = rf"(?i)</?(?:p|div|br|hr|center|h[1-6]|li|[uo]l|blockquote|html|body){_ATTRIBUTES}>"
_INLINE_TAG = rf"(?i)</?(?:span|a|b|i|u|em|strong|font|mark|small|big|ins|code|tt|label){_ATTRIBUTES}>"
_space_for_blocks, _no_inline_tags = _replacing(_BLOCK_TAG, " "), _replacing(_INLINE_TAG, "")
_GENDER_STAR = r"(?<=\p{L})\*(?=in|e\b|[rnm]\b)"  # as in the German Lehrer*innen
_JUDGMENT = regex.compile(rf"^[*?]{{1,3}} ?(?=[\"'“‘„«(\[¿¡]*[\p{{L}}\p{{N}}](?:[^*]|{_GENDER_STAR})*$)")
_INDEX = r"(?<=[\p{L}\]])_(?:[ijk]|\{[ijk]\})(?![\w'])"
_TAG_OR_NUMBER = r"(?<=[\p{L}\]])(?:_\d(?!\w)|[_/](?:NN|VB|JJ|RB|DT|PRP|IN\b|CC\b|NOUN|VERB|DET|ADJ|PRON)\w*)"
_linger_spaces = _replacing(rf"(?:{_INDEX}|{_TAG_OR_NUMBER})(*SKIP)(*FAIL)|(?<=[^\s_])_(?=[^\s_])", " ")
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL")  # how R, Excel, pandas and SQL write an empty cell


def without_tags(cell: str) -> tuple[str, list[str]]:
    """The text that a browser shows. This comes before `undone`, since an escaped tag is text."""

    def shown(markup: str) -> str:
        return _no_inline_tags(_space_for_blocks(markup))

    def unescaped(saved: str) -> str:
        return saved.replace("%2C", ",").replace("%0A", " ").replace("%22", '"')

    return _changed(cell, {"Ibex's escapes": unescaped, "HTML tags": shown})


def resolved(cell: str, opens: bool, optional: bool) -> tuple[str, list[str]]:
    """The cell without the other marks that have one reading, and the name of each kind.

    A judgment mark can stand only in a cell that `opens` a sentence. Only an `optional` cell may be empty.
    """
    if optional and cell in MISSING:
        return "", ["codes for an empty cell"]
    changes = {"Linger's underscores": _linger_spaces}
    if opens:
        changes["judgment marks"] = partial(_JUDGMENT.sub, "")
    return _changed(cell, changes)


def _changed(cell: str, changes: dict[str, Change]) -> tuple[str, list[str]]:
    kinds = []
    for kind, change in changes.items():
        before, cell = cell, change(cell)
        if cell != before:
            kinds.append(kind)
    return cell, kinds


# Marks that stop a run


@dataclass(frozen=True)
class Mark:
    """A kind of mark. `pattern` finds those that stop a run, and `removable` those that `remove` takes out.

    `remove` is None where someone has to choose the text.
    """

    name: str
    pattern: regex.Pattern[str]
    removable: regex.Pattern[str]
    remove: Change | None


def _mark(name: str, pattern: str, remove: Change | str | None = None, wider: str = "") -> Mark:
    """A string as `remove` takes the place of the pattern, or of the `wider` one."""
    if isinstance(remove, str):
        remove = _replacing(wider or pattern, remove)
    return Mark(name, regex.compile(pattern), regex.compile(wider or pattern), remove)


# Addresses and users' names are prose, whatever marks they hold.
ADDRESS = r"(?:https?://|www\.)[^\s<>\[\]|]+|(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.]+|(?<![\w@])@\w{2,}"
_IPA = r"[^\[\]]*[\u0250-\u02d1][^\[\]]*"
_WRITERS_BRACKETS = rf"(?<![^\s–-])\[(?:[\d ,–-]+|{_IPA}|(?:\w+ ){{1,2}}needed|sic\.?|\.\.\.|…)\](*SKIP)(*FAIL)"
_HASHTAGS = r"(?:#\p{L}*(?:\p{Ll}\p{Lu}|\p{L}\d)\w*|#\w+(?:,? #\w+)+)(*SKIP)(*FAIL)"  # #MeToo, or several in a row
# As in "HIV / AIDS", "5 ml / day" and "his / her". A slash between other words may divide regions.
_EITHER_OR = (
    r"(?:(?<=\b\p{Lu}[\w.-]*) / (?=\p{Lu})|(?<=\d|\d ?\p{L}{1,3}) / | / (?=\d)"
    r"|(?<=\b(?i:and|he|his|him|yes)) / (?=(?i:or|she|her|no)\b))(*SKIP)(*FAIL)"
)
# One space before a comma is a slip of the writer's, if the sentence's own last mark has none before it.
_SPACED_PUNCTUATION = r"(?<=[\p{L}\p{N}]) (?:\.$|(?:,|\.(?! ?\.))(?= )(?!.*[^\s.][.?!][\"')]*$))"
_EXAMPLE_NUMBER = r"\(?\d{1,3}[a-z]?\)|\d{1,3}[a-z]\.|\(?[a-h]\)|[a-h]\."
# Prose numbers its headings and its longer points too. A list of stimuli is sure to have a short sentence in it.
_LIST_NUMBER = r"\d{1,3}\.(?=(?: \S+){2,12}(?<=[.?!][\"')]*)$)"
_ANY_NUMBER = rf"^(?:{_EXAMPLE_NUMBER}|\d{{1,3}}\.) (?=[*?\"']*\p{{L}})"
_CATEGORY = r"(?:[A-Z]{1,4}P|vP|S|RC|N|V)"
_LATIN = r"[\p{Latin}\d]"

# `markup = "shown"` tries the removals in this order.
MARKS = (
    _mark("alternatives", r"[(\[{][\p{L}' ]*[|/][\p{L}'|/ ]*[)\]}]|\p{L}\|\p{L}|\([*?#][^)]|[*?#]\(\p{L}"),
    _mark("a list in a programming language", r"""\[\s*["'][^\[\]]*["']\s*\]|\{\s*["']"""),
    _mark("labels or placeholders", rf"\[_?{_CATEGORY}\s|\]_?{_CATEGORY}\b|\[[A-Z]{{2,}}\]|<unk>|-[LR][RSC]B-"),
    _mark("tags or numbers on words", _TAG_OR_NUMBER),
    _mark("code", r"\\|</?(?i:script|style)\b|&#?\w{2,8};"),
    _mark("several fields", rf"""{_LATIN}[,;]\p{{Latin}}|\p{{Latin}};\d|^"[^"]*" ["\d]|^\d+ \d+ \p{{L}}"""),
    _mark("indices", rf"{_INDEX}|(?<=\])[ijk]\b|[ᵢⱼₖ]|(?<=\p{{Ll}}{{2}})[₁₂₃]", ""),
    _mark("escapes", r"(?<!\d)%[2-7][\dA-F]", unquote),
    _mark("tags", r"</?\p{L}[^<>]*>(?<=</[^<>]*>|<[^\s<>]*>)", " "),
    _mark("square brackets", rf"{_WRITERS_BRACKETS}|[\[\]]", ""),
    _mark("braces or angle brackets", r"[{}⟨⟩⟦⟧]|<+(?=\p{L})|(?<=[\p{L}.,!?])>+", ""),
    _mark("stars", rf"(?:{_GENDER_STAR}|(?<=\d ?)\*(?= ?\d))(*SKIP)(*FAIL)|\*+", ""),
    _mark("underscores", r"_+", ""),
    _mark("dividers", rf"{_EITHER_OR}|[|\t¦‖]|(?<=\S) /+ (?=\S)|(?<=\p{{L}} )[#@^~+]+(?= \p{{L}})", " "),
    _mark(
        "judgment marks",
        rf"{_HASHTAGS}|(?<!\S)[#%?]{{1,2}}(?=[\"']?\p{{L}})|^[#%] (?=\p{{L}})|^\([?*]\) ?|[✓✔✗✘]",
        "",
    ),
    _mark("numbering", rf"^(?:{_EXAMPLE_NUMBER}|{_LIST_NUMBER}) (?=[*?\"']*\p{{L}})", "", wider=_ANY_NUMBER),
    _mark(
        "spaces of tokenised text",
        rf"{_SPACED_PUNCTUATION}|(?<=\p{{L}}) (?:n't|'(?:s|re|ve|ll|d|m))\b(?!')|``",
        prose.respaced,
    ),
    _mark("other symbols", r"[`^¶•→←↔⇒⇐∅]|(?<!\S)Ø(?!\S)|~(?! ?[\d\p{Sc}])|(?<=\p{L})=(?=\p{L})"),
)
# These are marks only as a whole cell.
_EMPTY = "codes that may mean an empty cell"
DOUBTFUL_EMPTY = _mark(_EMPTY, r"^(?:nan|null|-{1,3}|[–—∅Ø])$", "")  # where a cell may be empty
NOT_TEXT = _mark(_EMPTY, r"^(?:N/A|#N/A|<NA>|NaN)$")  # where it may not
# French puts a space before these.
ENGLISH_SPACING = _mark("spaces of tokenised text", r"(?<=\p{L}) [?!](?!\S)", prose.respaced)

GARBLED = "garbled characters"
_BROKEN = regex.compile(r"[\ufffd\p{Co}\x00-\x08\x0e-\x1f\x7f-\x9f]")


def is_garbled(cell: str) -> bool:
    """Whether the cell was once opened in the wrong encoding, as "cafÃ©" was."""
    return bool(_BROKEN.search(cell)) or (not cell.isascii() and ftfy.fix_encoding(cell) != cell)
