"""Put an option in a text's slot, with the capitals and the punctuation that it needs there."""

import re

from inasmuch import prose
from inasmuch.errors import InputError
from inasmuch.prose import Language

SLOT, OTHER_HALF, NOTHING = "___", "(___)", "(nothing)"
POSITIONS = ("initial", "between", "inside")
SLOTS = re.compile(r"(\(___\)|___)")
ENGLISH = Language()
# After one of these, an adverbial needs no semicolon.
_LINKED = re.compile(r"(?:\b(?:and|but|or|so|that|because|if|when)|[:(\[“—–-]|\s\")$", re.IGNORECASE)


def name(option: str) -> str:
    """What tables call an option: its words in lower case, without commas."""
    return " ".join(re.sub(r"[,，]", "", option).lower().split())


def fill(text: str, option: str, position: str = "", language: Language = ENGLISH, bare: bool = False) -> str:
    """The text with the option in its slot.

    In `initial` position the option, or the word after an empty one, gets a capital. `between` two clauses, an
    adverbial or the empty option follows a semicolon, and any other option turns a semicolon into a comma. `inside` a
    clause, the option goes in bare and the punctuation stays. With no position, it is `initial` at the start of a
    sentence and otherwise `between`.

    With `bare`, every option goes in without a comma and the text keeps its own punctuation, so that the sentences
    differ in the option's words alone.
    """
    filled, *rest = SLOTS.split(text)
    slots, following = rest[::2], rest[1::2]
    halves = [""] if option == NOTHING else [half.strip() for half in option.split("...")]
    if len(halves) > len(slots):
        raise InputError(f"{option!r} has more parts than {text!r} has slots. Mark the other half with {OTHER_HALF}.")
    for number, (slot, after) in enumerate(zip(slots, following, strict=True)):
        if slot == SLOT:
            word, place = halves[number % len(halves)], position
        elif len(halves) > 1:
            word, place = halves[number % len(halves)], ""
        else:  # the option has no other half, so that place is closed up
            word, place = "", "initial" if _opens_sentence(filled) else "inside"
        filled = _put(filled, word, after, place, language, bare)
    return filled


def _opens_sentence(before: str) -> bool:
    before = re.sub(r"(^|\s)[\"'“‘(\[]+$", "", before).rstrip()
    return not before or prose.ends_sentence(before)


def _put(before: str, word: str, after: str, position: str, language: Language, bare: bool) -> str:
    if not position:
        position = "initial" if _opens_sentence(before) else "between"
    left = before.rstrip()
    ends_clause = re.match(r"\s*[.;:!?]", after)
    if bare or position == "inside" or ends_clause:
        word = word.removesuffix(language.comma)
    elif word.endswith(language.comma) or not word:
        after = re.sub(rf"^\s*{re.escape(language.comma)}", "", after)  # the option brings its own comma
        if position == "between" and language.space and not _LINKED.search(left):
            before = left.rstrip(",;") + "; "
    elif position == "between" and left.endswith(";"):
        before = left[:-1] + language.comma + language.space
    if not word:
        after = after.lstrip()
        if position == "inside" and left.endswith(",") and after.startswith(","):  # both commas were the word's own
            before, after = left[:-1], after[1:]
        elif after[:1] in tuple(",.;:!?"):
            before = before.rstrip(" ,")
    if position == "initial" and language.capitalize:
        return before + prose.capitalized(word + after)
    return before + word + after
