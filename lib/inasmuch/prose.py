"""Small operations on sentences: ends, capitals, joins and the spacing of tokenised text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from inasmuch.parsing import ENGLISH

CLOSERS = "\"'”’)\\]»」"
_STOP = re.compile(rf"\s*[.!?…。！？]+([{CLOSERS}]*)$")
_ABBREVIATIONS = r"(?:\b(?:[A-Za-z]\.){2,}|\b(?:etc|Inc|Ltd|Co|Jr|al)\.)"
_NEVER_FINAL = r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Fig|No|vs|cf|e\.g|i\.e|[A-HJ-Z])\.$"
JOINS = ("sentence", "comma", "plain", "semicolon")
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u3000-\u303f\u30fb\u30fc\uff00-\uff65]"
_IN_UNSPACED_SCRIPT = regex.compile(UNSPACED)
# In these patterns, \0 is the place of the join.
_AMONG_UNSPACED = regex.compile(rf"^\S*{UNSPACED}\S*\0\S | ^\S+\0{UNSPACED}", regex.VERBOSE)  # such as a number
_TOUCHING = regex.compile(
    rf"""{UNSPACED}\0{UNSPACED}                                                    # a script with no spaces
    | (?: [(\[{{¿¡„‚] | (?:^|[\s(\[—])["'“‘]+ | \b(?i:[ldjmnstc]|qu)['’] | \S— ) \0 \S  # the left side opens something
    | \w[-/] \0 (?!(?:and|or|to|und|oder|bis)(?![\w-])) \S                         # "well-", but not "pre- and"
    | \S \0 (?: [,;:!?)\]}}%”] | [.…]+(?![.…\w]) | ["'’“‘](?![\w¿¡(]) | [-/]\p{{L}}   # the right side closes something
              | ['’](?:s|d|m|t|ll|re|ve)\b | n['’]t\b | —\w )""",
    regex.VERBOSE,
)


@dataclass(frozen=True)
class Language:
    """How a study's text is put together: its spacing, punctuation and capitals, and its spaCy pipeline."""

    code: str = "en"
    parser: str = ENGLISH
    space: str = " "
    full_stop: str = "."
    comma: str = ","
    capitalize: bool = True
    joins: tuple[str, ...] = JOINS[:3]

    @property
    def separator(self) -> str | None:
        """What `between` takes: None for the usual rule."""
        return None if self.space == " " else self.space


def between(left: str, right: str, separator: str | None = None, rest: str = "") -> str:
    """What joins two pieces of text: a space, unless writers put none, as before a comma or in Chinese.

    An explicit `separator` always stands there. Whitespace is never added to whitespace. `rest` is a little of what
    follows the `right` piece, which tells an English word in Chinese from a Chinese word in English.
    """
    if not left or not right:
        return ""
    has_space = left[-1].isspace() or right[0].isspace()
    if separator is not None:
        return "" if has_space and separator.isspace() else separator
    if has_space:
        return ""
    if '"' in (left[-1], right[0]) and left.count('"') % 2 == 0:  # a straight quotation mark has closed, or opens
        left, right = re.sub('"$', "x", left), re.sub('^"', "x", right)
    join = f"{left[-12:]}\0{right[:6]}"
    if _TOUCHING.search(join):
        return ""
    following = f"{right[:40]} {rest}".strip()
    goes_on_with_spaces = " " in following and not _IN_UNSPACED_SCRIPT.search(following)
    return "" if _AMONG_UNSPACED.search(join) and not goes_on_with_spaces else " "


def spaced(parts: Sequence[str], separator: str | None = None) -> list[str]:
    """Each of a text's parts, after what joins it to those before."""
    text, pieces = "", []
    for number, part in enumerate(parts):
        rest = " ".join(later[:40] for later in parts[number + 1 : number + 4])
        pieces.append(between(text, part, separator, rest) + part)
        text += pieces[-1]
    return pieces


def capitalized(text: str) -> str:
    """Raise the first letter, after any opening quote. "iPhone" stays as it is."""
    return re.sub(r"^(\W*)(\w)(?![A-Z])", lambda found: found[1] + found[2].upper(), text)


def unstopped(text: str) -> str:
    """Take the final punctuation off a sentence, keeping a closing quote and an abbreviation's full stop."""
    return text if re.search(_ABBREVIATIONS + "$", text) else _STOP.sub(r"\1", text).rstrip(",;:， ")


def ends_sentence(text: str) -> bool:
    """Whether the text ends in a sentence's punctuation, rather than in a title or an initial."""
    return bool(_STOP.search(text)) and not re.search(_NEVER_FINAL, text)


def before_marker(lhs: str, join: str, language: Language) -> str:
    """The left side with the punctuation of a join."""
    if join == "sentence":
        return lhs if _STOP.search(lhs) else unstopped(lhs) + language.full_stop
    return unstopped(lhs) + {"comma": language.comma, "semicolon": ";", "plain": ""}[join]


def sentence_starts(text: str) -> list[int]:
    """Offsets at which a sentence starts, by punctuation and paragraph breaks."""
    breaks = re.finditer(rf"[.!?…]+[{CLOSERS}]*\s+(?![a-z])|\n\s*\n\s*", text)
    starts = [0]
    for found in breaks:
        ending = text[max(0, found.start() - 6) : found.end()].rstrip()  # long enough for a title, such as "Prof."
        if "\n\n" in found[0] or ends_sentence(ending):
            starts.append(found.end())
    return starts


def respaced(text: str) -> str:
    """Restore ordinary spacing to text that has a space between all tokens, as COCA's and GDTB's has."""
    text = re.sub(r" (?=[,.;:!?%)\]”]+(?:\s|$))|(?<=[(\[“‘$£€]) ", "", text)
    text = re.sub(r" (?=(?:n['’]t|['’](?:s|re|ve|ll|d|m))\b)", "", text, flags=re.IGNORECASE)
    text = re.sub(r"\b(can) (not)\b|\b(gon|wan) (na)\b|\b(got) (ta)\b", lambda m: m[0].replace(" ", ""), text)
    text = re.sub(r"(?<=\w) ([-/]) (?=\w)", r"\1", text)
    text = re.sub(r"(^|[\s(\[—])' ([^'\n]{1,80}?) '(?=[\s,.;:!?)\]]|$)", r"\1'\2'", text)
    text = re.sub(r"(?<=s) (?=['’](?:\s|$))| (?=’(?:\W|$))", "", text)
    return re.sub(r'" ([^"]*?) "', r'"\1"', text)
