"""Which file a study's name stands for, and whether its items are still the ones that were shipped."""

import hashlib
import os
from pathlib import Path

from inasmuch.environment import shipped
from inasmuch.errors import InputError

BUILT_IN = {
    "otherwise": "otherwise/study.toml",
    "otherwise-short": "otherwise-short/study.toml",
    "otherwise-pool": "otherwise-pool/study.toml",
    "anaphora": "anaphora/study.toml",
    "connectives": "connectives/study.toml",
    "implicit-causality": "implicit-causality/study.toml",
    "lieder": "lieder/study.toml",
    "explica": "explica/study.toml",
    "connectives-ted": "connectives/ted.toml",
    **{f"gum-{word}": f"senses/{word}.toml" for word in ("as", "while", "since", "so", "but", "when")},
}
# The shipped credits, and the `digest` of each file that they are true of. When one changes, add to its list.
CREDITS = {
    "model-written sentences": ["76436fb94bb75a5b", "8bfa3d4cddea3011", "0781df5026405069"],
    "model-written, model-labelled passages": ["e052bf39370a851b", "6a8c59145e529dfd"],
    "model-written frames": ["3f5e329f865c5c73"],
    "model-written, model-labelled sentences": ["e4aaf4ea0168390a"],
}


def locate(study: str | Path) -> Path:
    """The absolute path of the file that `load` reads for a path, a folder or a name. It may not exist.

    The user's file wins. It is looked for in the working directory, then in each folder above that has `notebooks` or
    `built-in` in it, as one made by `inasmuch init` has. The shipped study of that name comes last.
    """
    path = Path(study).expanduser()
    if isinstance(study, str) and study in BUILT_IN:
        found = built_in(BUILT_IN[study])
        if os.path.isfile(own := path / "study.toml") and not own.samefile(found):  # noqa: PTH113
            raise InputError(
                f"{study!r} is a built-in study, and also a folder here. For your folder, write ./{study}. For the "
                f"built-in one, write {found}."
            )
        return found
    named = isinstance(study, str) and path.name == study
    # A bare file name, such as study.toml, says too little to be looked for anywhere but here.
    folders = _workspaces() if len(path.parts) > 1 or not path.suffix else []
    places = [path.absolute(), *(folder / path for folder in folders), *[shipped("data", "examples") / path] * named]
    files = [place / "study.toml" if os.path.isdir(place) else place for place in places]  # noqa: PTH112
    return next(filter(os.path.isfile, files), files[0])  # unlike pathlib, os.path takes a name that is too long


def built_in(name: str) -> Path:
    """The user's copy of a file of the built-in studies, such as `anaphora/fillers.csv`, or else the shipped one."""
    copies = (folder / "built-in" / name for folder in _workspaces())
    return next(filter(os.path.exists, copies), shipped("data", "studies", name))


def _workspaces() -> list[Path]:
    here = Path.cwd()
    return [f for f in (here, *here.parents) if any(os.path.isdir(f / n) for n in ("notebooks", "built-in"))]  # noqa: PTH112


def credit_applies(credit: str, items: Path) -> bool:
    """A shipped credit holds only for the shipped items. Any other is the user's own word."""
    return credit not in CREDITS or (items.is_file() and digest(items) in CREDITS[credit])


def digest(items: Path) -> str:
    """A checksum that is the same whichever line ends the file was saved with."""
    return hashlib.sha256(b"\n".join(items.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines())).hexdigest()[:16]
