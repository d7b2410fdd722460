"""The files to mine, and the matches in each. A text file of any size is searched a block at a time."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from inasmuch.errors import InputError, some, warn
from inasmuch.tables import formats

REACH = 1500  # characters searched on each side of a match for the ends of the sentences
BLOCK = 8_000_000  # bytes of the largest file that is read whole; a larger one is read in eighths of this
TEXTS = (".txt", ".text", ".md")
TABLES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json")


def walk(folder: Path) -> list[Path]:
    """Every file under a folder, sorted, without hidden ones. A folder that is linked to twice is entered once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}). Check the path.") from error

    found, seen = list[Path](), set[str]()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(found)


def suffix(path: Path) -> str:
    """In lower case, without the sheet of `book.xlsx#Name`."""
    return path.suffix.lower().partition("#")[0]


def files(paths: Sequence[Path], tables: bool) -> dict[str, Path]:
    """The files to search, by their names below the folder that holds all `paths`.

    A file that is named is always searched. In a folder the texts are, and with `tables` the tables too.
    """
    if list(paths) == [Path("-")]:
        return {"-": paths[0]}
    paths = [Path(os.path.normpath(path.expanduser().absolute())) for path in paths]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    wanted, chosen = (TEXTS + TABLES if tables else TEXTS), list[Path]()
    for path in paths:
        if not path.is_dir():
            chosen.append(path)
            continue
        inside = walk(path)
        others = [file.name for file in inside if suffix(file) not in wanted]
        hint = " For tables, name the column of texts with --text." if any(n.endswith(TABLES) for n in others) else ""
        if len(others) == len(inside):
            raise InputError(f"{path}: there are no {', '.join(wanted)} files here. Give a folder of text.{hint}")
        if others:
            warn(f"{path}: only {', '.join(wanted)} files are searched, not {some(others)}.{hint}")
        chosen += [
            file for file in inside if suffix(file) in wanted and not (file.exists() and not file.stat().st_size)
        ]
    return {path.relative_to(root).as_posix(): path for path in chosen}


def blocks(path: Path, encoding: str) -> Iterator[str]:
    """A file's text, line ends unchanged. Past BLOCK bytes, it must be UTF-8 or have its `encoding` given."""
    if not path.is_file() or path.stat().st_size <= BLOCK:
        text = formats.decode(formats.read_bytes(path), path, encoding)
        _check_is_prose(path, text)
        yield text
        return
    try:
        with path.open(encoding=encoding or "utf-8", newline="") as file:
            block = file.read(BLOCK // 8).removeprefix("\ufeff")
            _check_is_prose(path, block)
            while block:
                if "\0" in block:
                    raise UnicodeError
                yield block
                block = file.read(BLOCK // 8)
    except UnicodeError as error:
        raise formats.undecodable(path, encoding or "UTF-8") from error


def _check_is_prose(path: Path, opening: str) -> None:
    """A file with an unknown ending may be a table, whose other columns are no part of any sentence."""
    if suffix(path) not in TEXTS and re.match(r"[^\n\t]+\t", opening):
        raise InputError(
            f"{path}: this may be a table. If so, name its column of texts with --text. If it is running text, give it "
            f"one of the endings {', '.join(TEXTS)}."
        )


def matches(text: Iterable[str], pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match, in a string that holds REACH characters on both sides of it, and that string's offset in the text."""
    held, offset, searched = "", 0, 0
    for block in chain(text, [None]):
        held += block or ""
        safe = len(held) if block is None else len(held) - 2 * REACH
        for found in pattern.finditer(held, searched):
            if found.start() >= safe:
                break
            searched = found.end()
            yield offset, found
        searched = max(searched, safe)
        done = max(0, searched - REACH)
        held, offset, searched = held[done:], offset + done, searched - done
