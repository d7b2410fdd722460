"""Public data sets, at a pinned commit and with a checksum for every file.

In `data/downloads/`, NAME.toml describes a set and NAME.txt lists its files with their SHA-256.
`INASMUCH_MIRROR=DIR` reads the same files from `DIR/<owner>/<repo>/<path>` instead of GitHub.
"""

import hashlib
import tomllib
from pathlib import Path
from urllib.parse import quote

import pooch
import requests
from urllib3 import Retry

from inasmuch.environment import cache_folder, setting, shipped
from inasmuch.errors import LOG, DownloadError, InputError
from inasmuch.provenance import Source

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT = 5  # seconds of silence before a set counts as unreachable


def _entry(name: str) -> dict[str, str]:
    sets = {path.stem: path for path in sorted(shipped("data", "downloads").glob("*.toml"))}
    if name not in sets:
        raise InputError(f"There is no public data set {name!r}. The sets are {', '.join(sets)}.")
    return dict(
        tomllib.loads(sets[name].read_text("utf-8")), checksums=sets[name].with_suffix(".txt").read_text("utf-8")
    )


def source(name: str) -> Source:
    """The set's credit, and one checksum over those of its files."""
    entry = _entry(name)
    return Source(name, hashlib.sha256(entry["checksums"].encode()).hexdigest(), entry["credit"])


def is_published(file: Source) -> bool:
    """Whether this is a file of one of the public sets, wherever it lies."""
    return any(file.sha256 in path.read_text("utf-8") for path in shipped("data", "downloads").glob("*.txt"))


def fetch(name: str) -> Path:
    """Return the folder that stands for the repository's root, with every file of the set present and verified."""
    try:
        return _fetched(name)
    except DownloadError as error:
        LOG.error("%s", error)  # a notebook may go on without the set, and its run is then incomplete
        raise


def _download(url: str, file: str, _: object) -> None:
    """A busy server is asked again, when it says. One that cannot be reached is not."""
    again = Retry(5, connect=0, read=1, status_forcelist=[429, 500, 502, 503, 504], backoff_factor=0.5)
    with requests.Session() as session:
        session.mount(url, requests.adapters.HTTPAdapter(max_retries=again))
        response = session.get(url, timeout=_TIMEOUT)
    response.raise_for_status()
    Path(file).write_bytes(response.content)


def _fetched(name: str) -> Path:
    entry = _entry(name)
    registry = dict(line.rsplit(maxsplit=1) for line in entry["checksums"].splitlines())
    if mirror := setting("mirror"):
        folder = Path(mirror).expanduser() / entry["repository"]
        for path, checksum in registry.items():
            if not (folder / path).is_file() or pooch.file_hash(str(folder / path)) != checksum:
                raise DownloadError(
                    f"{name}: {folder / path} is missing or is not the file at commit {entry['commit'][:10]}. "
                    "Copy it again, or unset INASMUCH_MIRROR to download it."
                )
        return folder
    folder = cache_folder() / "downloads" / entry["repository"] / entry["commit"]
    root = f"{_HOST}/{entry['repository']}/{entry['commit']}/"
    store = pooch.create(folder, root, registry=registry, urls={path: root + quote(path) for path in registry})
    pooch.get_logger().setLevel("WARNING")
    for path in registry:
        try:
            store.fetch(path, downloader=_download)
        except ValueError as error:
            raise DownloadError(
                f"{name}: {path} arrived damaged (wrong checksum) and was not kept. Try again."
            ) from error
        except OSError as error:  # the errors of `requests` are OSErrors too
            raise DownloadError(
                f"{name}: cannot download it from github.com/{entry['repository']} "
                f"({error.strerror or type(error).__name__}). Check your connection and disk space, or set "
                "INASMUCH_MIRROR to a folder with a copy."
            ) from error
    return folder
