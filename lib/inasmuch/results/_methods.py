"""A run's methods paragraph and its bibliography: the notebook's sentences, with the data, models and software."""

import html
import re
import tomllib
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any
from urllib.parse import quote

from inasmuch.environment import shipped
from inasmuch.errors import InputError
from inasmuch.results import _latex

_CITED = re.compile(r"`[^`]*`|(?<![\w\\])@(\w+)")  # a key within code is text
_MARKUP = re.compile(r"\\(.)|`([^`]+)`|\*(\w[^*]*)\*")  # an escaped character, code, or italics
_ACCENTS = {"'": "\u0301", '"': "\u0308"}


def files(record: dict[str, Any]) -> dict[str, bytes]:
    """`methods.md` and `references.bib`, by name. `record` is what provenance.json holds."""
    text, cited = _paragraph(record)
    return {
        "methods.md": f"# Methods\n\n{text}\n".encode(errors="replace"),
        "references.bib": "\n".join(cited[key] for key in sorted(cited)).encode(),
    }


def check_citations(sentence: str) -> None:
    """A key that we have no work for would stay in the paragraph as it was typed."""
    for key in filter(None, _CITED.findall(sentence)):
        if key not in _works():
            close = get_close_matches(key, _works(), 1)
            hint = f"Is @{close[0]} meant? " if close else ""
            raise InputError(
                f"There is no work @{key} among ours. {hint}To cite your own, write it out, as (Smith 2020), and add "
                "it to your bibliography. For a plain @, put a backslash before it."
            )


def page(record: dict[str, Any]) -> str:
    """The same as HTML, with the works that have authors."""
    text, cited = _paragraph(record)
    markup = f"<p>{_MARKUP.sub(_as_html, html.escape(text))}</p>"
    works = [f"<li>{html.escape(_reference(key))}{_doi(key)}</li>" for key in sorted(cited) if key in _works()]
    if works:
        markup += f"<h3>References</h3><ul>{''.join(works)}</ul>"
    return f'<div class="mathjax_ignore tex2jax_ignore">{markup}</div>'


def _as_html(markdown: re.Match[str]) -> str:
    character, code, italics = markdown.groups()
    if code:
        return f"<code>{code}</code>"
    return f"<em>{italics}</em>" if italics else character


def _doi(key: str) -> str:
    doi = _field(key, "doi").replace("\\", "")
    return f' <a href="https://doi.org/{quote(doi)}">Read it</a>' if doi else ""


def _reference(key: str) -> str:
    place = "".join(_field(key, name) for name in ("journal", "booktitle", "howpublished"))
    parts = [
        _field(key, "author").replace(" and others", " et al").replace(" and ", "; "),
        _field(key, "year"),
        _field(key, "title"),
        place,
    ]
    text = re.sub(r"{\\(['\"])(\w)}", lambda m: m[2] + _ACCENTS[m[1]], ". ".join(filter(None, parts)) + ".")
    return re.sub(r"[{}]", "", text.replace(r"{\i}", "ı").replace("``", "“").replace("''", "”").replace("..", "."))


def _paragraph(record: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """The text in Markdown, and the entry of each work that it cites."""
    version = record["packages"]["inasmuch"]
    ours = _misc("inasmuch", "inasmuch", author="{The inasmuch developers}", note=f"Software, version {version}")
    cited = {"inasmuch": ours}  # the sentences add the works that they do not name
    sentences = [
        *_data(record, cited),
        *(_model(entry, cited) for entry in record["models"]),
        *record["methods"]["stated"],
        _software(record),
    ]

    def named(match: re.Match[str]) -> str:
        if match[1] not in _works():
            return match[0]
        cited[match[1]] = _works()[match[1]]
        return _citation(match[1])

    return _CITED.sub(named, " ".join(sentences)), cited


def _data(record: dict[str, Any], cited: dict[str, str]) -> Iterator[str]:
    described = []
    for source in record["data"]:
        credit = source["credit"]
        if not credit:
            continue
        if credit.startswith("your "):
            details = [f"SHA-256 {source['sha256'][:12]}"]
        else:
            keys = _wording()["data"].get(source["name"], [])
            cited |= {key: _works()[key] for key in keys}
            details = [f"@{key}" for key in keys if _field(key, "year") not in credit]  # those that it does not name
        described.append(_with_details(_plain(re.sub(r"\byour ", "our ", credit)), details))
    for number, text in enumerate(dict.fromkeys(described)):
        yield f"We {'also ' if number else ''}used {text}."
    if limit := record["parameters"].get("limit"):
        yield f"The run was on a sample (limit {limit})."


def _model(entry: dict[str, Any], cited: dict[str, str]) -> str:
    name, revision = entry.get("model"), str(entry.get("revision") or "")
    if not name:
        return f"Scores came from {_plain(entry['credit'])}."
    version = _version(revision, is_served="endpoint" in entry)
    from_hub = "/" in name or re.fullmatch(r"[0-9a-f]{40}", revision)  # a folder may have any name
    keys = [key for pattern, key in _wording()["models"].items() if from_hub and re.fullmatch(pattern, name.lower())]
    if not keys:
        key = re.sub(r"[^a-z0-9]+", "-", f"model {name} {revision.removeprefix('sha256:')[:7]}".lower()).strip("-")
        cited[key] = _misc(key, name, note=_latex.escaped(f"Language model, {version}".removesuffix(", ")))
    dtype = entry.get("dtype", "as served")
    details = [*(f"@{key}" for key in keys), _plain(version), "" if dtype == "as served" else dtype]
    verb = "used the stored scores of" if entry.get("stored") else "ran"
    text = _with_details(f"We {verb} {_code(name)}", details)
    return f"{text}{_settings(entry)} {_wording()['pll'].get(entry.get('pll'), '')}".strip()


def _version(revision: str, is_served: bool) -> str:
    if not revision:
        return ""
    is_folder = revision.startswith("sha256:")
    version = f"SHA-256 {revision.removeprefix('sha256:')[:12]}" if is_folder else f"revision {revision}"
    return f"{version}, as we labelled it" if is_served else version


def _with_details(text: str, details: list[str]) -> str:
    return f"{text} ({'; '.join(filter(None, details))})" if any(details) else text


def _settings(entry: dict[str, Any]) -> str:
    """The end of the sentence about a model."""
    text = " through a server" if "endpoint" in entry else ""
    if "temperature" in entry:
        text += f", with the temperature at {entry['temperature']}"
    if "layers" in entry:
        text += f", for the hidden states of layer {_listed(map(str, entry['layers']))}"
    if "tokenizer" in entry:
        text += f", with the tokenizer of {_code(entry['tokenizer'])}"
    if entry.get("bos"):
        text += f", with the start token {_code(entry['bos'])} before each text"
    elif "bos" in entry:
        text += ", with no start token" + ("" if "pll" in entry else ", so that a text's first token has no score")
    return text + (", and a space before the first word." if entry.get("prefix_space") else ".")


def _software(record: dict[str, Any]) -> str:
    used = []
    if any("model" in entry and "endpoint" not in entry for entry in record["models"]):
        used += ["transformers", "torch"]
    if record["methods"]["stated"]:
        used += ["scipy", "statsmodels"]
    names = [_wording()["software"][name].format(record["packages"][name]) for name in used]
    return f"The software was {_listed(['inasmuch ' + record['packages']['inasmuch'], *names])}."


def _misc(key: str, title: str, **fields: str) -> str:
    fields = {"key": _latex.escaped(title), "title": f"{{{_latex.escaped(title)}}}", **fields}
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    preamble = f'@preamble{{"{_latex.FALLBACK}"}}\n' if r"\codepoint" in lines else ""
    return f"{preamble}@misc{{{key},\n{lines}}}\n"


def _citation(key: str) -> str:
    names = [name.partition(",")[0] for name in _field(key, "author").split(" and ")]
    return f"{' and '.join(names) if len(names) < 3 else names[0] + ' et al.'} {_field(key, 'year')}"


def _field(key: str, name: str) -> str:
    return "".join(re.findall(rf"(?m)^  {name} = {{(.*)}},$", _works()[key]))


def _listed(parts: Iterable[str]) -> str:
    *first, last = list(parts) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_<\[@$]", r"\\\g<0>", " ".join(text.split()))


def _code(text: object) -> str:
    return f"`{' '.join(str(text).replace('`', chr(39)).split()) or repr(text)}`"


@cache
def _wording() -> dict[str, Any]:
    return tomllib.loads(shipped("data", "references", "methods.toml").read_text("utf-8"))


@cache
def _works() -> dict[str, str]:
    text = shipped("data", "references", "works.bib").read_text("utf-8")
    return {entry[1]: entry[0] for entry in re.finditer(r"(?ms)^@\w+\{(\w+),$.*?^\}\n", text)}
