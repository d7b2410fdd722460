"""Tables and figures as floats that compile under pdflatex with `booktabs` and `graphicx`, and fit the page."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

FALLBACK = r"\providecommand{\codepoint}[2]{[U+#1]}"
_UNKNOWN = r"% pdflatex lacks some of these characters, and prints their code points. Define \codepoint to set them."
_RECAPTION = r"For a caption of your own, write \newcommand{\nextcaption}{...} just before the \input."
_COLUMN = 50  # characters of a table that fit one of two columns
_WRAP, _LINES = 32, 44  # characters of a cell's line, and lines of a float

_GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau \
upsilon varphi chi psi omega"
_MATH = dict(zip("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK.split(), strict=True)) | {
    pair[0]: pair[1:]
    for pair in re.findall(
        r"\S+",
        "ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega µmu ¬neg ×times ÷div ±pm ·cdot ≤leq "
        "≥geq ≠neq ≈approx ≡equiv ∞infty →rightarrow ←leftarrow ↔leftrightarrow ⇒Rightarrow ↑uparrow ↓downarrow "
        "∀forall ∃exists ∧wedge ∨vee ∈in ∅emptyset ⊂subset ⊆subseteq ∩cap ∪cup √surd ⟨langle ⟩rangle •bullet",
    )
}
_LETTERS = re.findall(r"\S+", "ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi …dots §S ¶P †dag £pounds €texteuro °textdegree")
_T1 = re.findall(r"\S+", "þth ÞTH ðdh ÐDH đdj ĐDJ ŋng ŊNG «guillemotleft »guillemotright „quotedblbase ‚quotesinglbase")
_IN_T1 = r"{{\fontencoding{{T1}}\selectfont\{}}}"
_ACCENTS = {
    chr(0x300 + offset): accent
    for offset, accent in zip([0, 1, 2, 3, 4, 6, 7, 8, 10, 11, 12, 35, 39, 40], "`'^~=u.\"rHvdck", strict=True)
}
_SPELLING = (
    {character: rf"$\{name}$" for character, name in _MATH.items()}
    | {pair[0]: rf"\{pair[1:]}{{}}" for pair in _LETTERS}
    | {pair[0]: _IN_T1.format(pair[1:]) for pair in _T1}
    | {character: rf"\{character}" for character in "&%$#_{}"}
    | dict(zip("‘’“”–—−¡¿ο²³\u00a0", "{`} {'} {``} {''} {--} {---} $-$ {!`} {?`} $o$ $^2$ $^3$ ~".split(), strict=True))  # noqa: SIM905
    | dict.fromkeys("\t\n\r\u2009\u202f", " ")
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\`{}",
        "[": "{[}",  # at the start of a row, LaTeX would read these two as arguments of the line break before
        "*": "{*}",
    }
)


def escaped(text: str) -> str:
    r"""Text as LaTeX. A character that pdflatex lacks becomes `\codepoint{its number}{itself}`."""
    runs = re.split(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)", unicodedata.normalize("NFC", text))  # no ligatures
    return "{}".join("".join(map(_spelt, run)) for run in runs)


def figure(file: str, width: float, wide: bool, caption: str, label: str) -> bytes:
    """A float for a picture that is `width` inches wide. It is shrunk to fit, and never enlarged."""
    size = rf"width=\ifdim\linewidth<{width:.2f}in\linewidth\else{width:.2f}in\fi,height=0.8\textheight,keepaspectratio"
    beside = rf"\CurrentFilePath/{file}"  # another run's picture of the same name may come first on \graphicspath
    body = [
        rf"\providecommand{{\CurrentFilePath}}{{.}}\IfFileExists{{{beside}}}",
        rf"{{\edef\picturefile{{{beside}}}}}{{\def\picturefile{{{file}}}}}",
        rf"\includegraphics[{size}]{{\picturefile}}",
        _caption(caption),
        rf"\label{{fig:{label}}}",
    ]
    return _file("graphicx", _float("figure*" if wide else "figure", body))


def table(
    names: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool], caption: str, label: str
) -> bytes:
    """A table as one float, shrunk if it is too wide. Rows past a page are left to the CSV, and the caption says so."""
    aligns = ["r" if number else "l" for number in numeric]
    head = [textwrap.wrap(name.replace("_", "_ "), 10, break_long_words=False) for name in names]
    cells = [[textwrap.wrap(cell, _WRAP, max_lines=8) for cell in row] for row in rows[:_LINES]]
    heights = accumulate(max([1, *map(len, row)]) for row in cells)
    shown = [row for row, height in zip(cells, heights, strict=True) if height <= _LINES - len(caption) // 40]
    if len(shown) < len(rows):
        caption += f" The first {len(shown)} of {len(rows):,} rows."
    width = sum(
        max(len(line) for cell in column for line in ["", *cell]) + 2 for column in zip(head, *shown, strict=True)
    )
    body = [
        _caption(caption) + rf"\label{{tab:{label}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{0.5em}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{''.join(aligns) or 'l'}@{{}}}}\toprule",
        _row([[line.replace("_ ", "_") for line in name] for name in head], aligns, "b") + r"\midrule",
        *(_row(row, aligns, "t") for row in shown),
        r"\bottomrule\end{tabular}}",
    ]
    return _file("booktabs and graphicx", _float("table*" if width > _COLUMN else "table", body))


def _row(cells: Sequence[list[str]], aligns: Sequence[str], place: str) -> str:
    texts = []
    for cell, align in zip(cells, aligns, strict=True):
        text = r" \\ ".join(map(escaped, cell))
        text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", text) if align == "r" else text
        texts.append(rf"\begin{{tabular}}[{place}]{{@{{}}{align}@{{}}}}{text}\end{{tabular}}" if cell[1:] else text)
    return " & ".join(texts) + r" \\"


@cache
def _spelt(character: str) -> str:
    if character in _SPELLING or " " <= character <= "~":
        return _SPELLING.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and (accent := _ACCENTS.get(marks[0])):
        return _IN_T1.format(f"k{{{letter}}}") if accent == "k" else rf"\{accent}{{{letter}}}"
    return rf"\codepoint{{{ord(character):04X}}}{{{character if character.isprintable() else ''}}}"


def _caption(text: str) -> str:
    r"""The caption, unless the paper has defined `\nextcaption` just before the float.

    A word that is too long for a column, such as a model's name, may be broken.
    """
    pieces = (
        re.findall(r"[^/_]{0,19}[/_-]|.{1,20}", word) if len(word) > 23 or "/" in word else [word]
        for word in text.split()
    )
    ours = r"\sloppy " + " ".join(r"\allowbreak{}".join(map(escaped, word)) for word in pieces)
    return rf"\providecommand{{\nextcaption}}{{{ours}}}\caption{{\nextcaption}}\global\let\nextcaption\relax"


def _float(kind: str, body: list[str]) -> list[str]:
    return [rf"\begin{{{kind}}}[tp]", r"\centering", *body, rf"\end{{{kind}}}"]


def _file(packages: str, lines: list[str]) -> bytes:
    fallback = [_UNKNOWN, FALLBACK + "%"] if any(r"\codepoint" in line for line in lines) else []
    return "\n".join([f"% Needs {packages}. {_RECAPTION}", *fallback, *lines, ""]).encode()
