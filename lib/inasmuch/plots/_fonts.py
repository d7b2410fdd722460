"""Installed fonts for the characters that the figure's own font lacks."""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from inasmuch.errors import some, warn

_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH")
_WARNED: set[str] = set()


def cover(texts: Iterable[Text]) -> bool:
    """Give each text the fonts that it needs. Returns whether all are TrueType, and warns of what no font has."""
    truetype, lacking = True, set[str]()
    for text in texts:
        if not text.get_text().isascii():
            added, missing = _add_fonts(text)
            truetype = truetype and all(map(_is_truetype, added))
            lacking |= missing
    _warn_once(lacking)
    return truetype


def _add_fonts(text: Text) -> tuple[list[str], set[str]]:
    """Returns the files of the fonts that were added, and the characters that none has."""
    own = font_manager.findfont(text.get_fontproperties())
    missing = {each for each in text.get_text() if each.isprintable() and ord(each) not in _characters(own)}
    added: list[str] = []
    if not missing:
        return added, missing
    for path, family in _installed():
        if found := {each for each in missing if ord(each) in _characters(path)}:
            _register(path)
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), family])))
            added.append(path)
            missing -= found
        if not missing:
            break
    return added, missing


def _warn_once(lacking: set[str]) -> None:
    scripts = {unicodedata.name(character, "unnamed").split()[0] for character in lacking}
    remedies = {
        "WenQuanYi Micro Hei (Debian and Ubuntu: `apt install fonts-wqy-microhei`)"
        if script in _CJK
        else "the Noto font for that script (Debian and Ubuntu: `apt install fonts-noto-core`)"
        for script in scripts
    }
    if new := sorted(remedies - _WARNED):
        _WARNED.update(new)
        warn(
            f"No installed font has {some(sorted(lacking))}, so figures show boxes in their place. Install "
            f"{' and '.join(new)}, and run again in a fresh kernel."
        )


@cache
def _installed() -> list[tuple[str, str]]:
    """Each font's file and family, the plain TrueType ones first. Matplotlib's own list misses what is new."""
    fonts = []
    for path in [font_manager.findfont("DejaVu Sans"), *sorted(font_manager.findSystemFonts())]:
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            if font.scalable and not any(word in font.family_name for word in ("Emoji", "Last")):
                plain = font.style_name in ("Regular", "Book", "Normal")
                preference = not _is_truetype(path), not plain, "Sans" not in font.family_name
                fonts.append((preference, path, font.family_name))
    return [(path, family) for _, path, family in sorted(fonts, key=lambda font: font[0])]


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())


@cache
def _register(path: str) -> None:
    font_manager.fontManager.addfont(path)


def _is_truetype(path: str) -> bool:
    with Path(path).open("rb") as file:
        return b"glyf" in file.read(2048)  # the list of tables opens the file
