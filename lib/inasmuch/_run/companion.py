"""The index of `make figures`: a build's records, under the contents of each paper in data/published/papers.toml."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from typing import Any, TypeAlias

from inasmuch._run.running import Outcomes
from inasmuch.environment import shipped
from inasmuch.results import report
from inasmuch.results.folder import RECORD, read_record
from inasmuch.results.wording import Glossary

Records: TypeAlias = dict[str, dict[str, Any]]  # what each run's provenance.json holds, by folder
Paper: TypeAlias = dict[str, Any]
_OPENING = {"asked": "It asks:", "found": "It finds:"}


def papers() -> list[Paper]:
    return list(tomllib.loads(shipped("data", "published", "papers.toml").read_text("utf-8"))["papers"])


def reference() -> Records:
    """The committed reference run."""
    root = shipped("figures", "reference")
    return {path.parent.relative_to(root).as_posix(): read_record(path.parent) for path in sorted(root.rglob(RECORD))}


def of_paper(paper: Paper, records: Records) -> Records:
    """A paper's runs, in its order. One from stored scores is left out if the same one was computed."""
    folders = [folder for name in paper["notebooks"] for folder in records if records[folder]["notebook"] == name]
    return {f: records[f] for f in folders if "-stored/" not in f or f.replace("-stored/", "/") not in records}


def beyond(records: Records) -> Records:
    """The runs that answer a question of no paper."""
    theirs = {name for paper in papers() for name in paper["notebooks"]}
    return {folder: each for folder, each in records.items() if each["notebook"] not in theirs and "headline" in each}


def nearest(folder: str, records: Records) -> str | None:
    """The run of the same notebook whose folder is most like this one. Failing the same data, it has the same model."""
    notebook, *rest = folder.split("/")
    others = [other for other in records if other.split("/")[0] == notebook]
    return max(others, key=lambda other: [part in other.split("/") for part in rest], default=None)


def findings(records: Records) -> dict[str, dict[str, dict[str, Any]]]:
    """For each claim or question, what each run found."""
    found: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for folder, record in records.items():
        if headline := record.get("headline"):
            found[f"{headline['question']} {headline.get('claim', '')}".strip()][folder] = headline | {
                "table": "headline.csv"
            }
        for each in record.get("findings", []):
            if each not in found[each["claim"]].values():  # one about a baseline is the same with every model
                found[each["claim"]][folder] = each
    return found


def places(part: dict[str, Any], records: Records) -> Iterator[tuple[str, str, str]]:
    """The folder, file and name of each result that answers to one of a paper's tables or figures."""
    for path, name in part.get("ours", {}).items():
        notebook, file = path.split("/")
        yield from ((f, file, name) for f, r in records.items() if r["notebook"] == notebook and file in r["files"])


def index(records: Records, outcomes: Outcomes, has_stand_ins: bool) -> bytes:
    is_sample = any(record["parameters"].get("limit") for record in records.values())
    full = reference() if is_sample or has_stand_ins else {}
    shown = [(paper, own, of_paper(paper, full)) for paper in papers() if (own := of_paper(paper, records))]
    title = "The papers, rebuilt" + (" on a sample" if is_sample else "")
    parts = [f"<h1>{title}</h1>"]
    if is_sample:
        parts.append(
            '<p class="note">A sample gives estimates and no verdicts. The reference run is on all the data.</p>'
        )
    if has_stand_ins:
        parts.append(
            '<p class="note">Public data could not be downloaded, so the bundled, model-written items stand in for it '
            "wherever a result says so. They are no evidence about English.</p>"
        )
    parts.append(f'<div class="papers">{"".join(_summary(*each) for each in shown)}</div>')
    parts += [part for each in shown for part in _section(*each)]
    if others := beyond(records):
        parts.append("<h2>Beyond the papers</h2>")
    for folder, record in others.items():
        parts += [report.result(record), f"<p>{report.link(f'{folder}/report.html', report.title(record))}</p>"]
    if problems := [f"<li>{escape(f'{folder}: {error}')}</li>" for folder, error in outcomes.items() if error]:
        parts.append(f"<h2>What did not run</h2><ul>{''.join(problems)}</ul>")
    glossary = Glossary()
    return report.page(title, "\n".join(part + report.terms(part, glossary) for part in parts))


def _summary(paper: Paper, records: Records, full: Records) -> str:
    answered = {folder: record for folder, record in records.items() if "headline" in record}
    parts = [
        f'<h2><a href="#{paper["name"]}">{escape(paper["title"])}</a></h2><small>{escape(paper["authors"])}</small>'
    ]
    parts += [f"<p><b>{label}</b> {escape(paper[key])}</p>" for key, label in _OPENING.items()]
    for label, runs, page in (("We find:", answered, "report.html"), ("Reference run:", full, "")):
        folders = dict.fromkeys(filter(None, (nearest(lead, runs) for lead in paper["leads"])))
        for number, folder in enumerate(folders):
            parts.append(_answer("" if number else f"<b>{label}</b> ", folder, runs, runs[folder]["headline"], page))
    return f'<div class="result">{"".join(parts)}</div>'


def _answer(
    opening: str, folder: str, records: Records, found: dict[str, Any], page: str = "", anchor: str = ""
) -> str:
    where = report.setting(records[folder])
    source = report.link(f"{folder}/{page}", where, anchor) if page else escape(where)
    return f"<p>{opening}{report.judged(found)} <small>{source}</small></p>"


def _section(paper: Paper, records: Records, full: Records) -> Iterator[str]:
    aside = "This is about the reference run. " if all("bundled" in folder.split("/") for folder in records) else ""
    yield f'<h2 id="{paper["name"]}">{escape(paper["title"])}</h2><p>{aside}{escape(paper["data"])}</p>'
    yield "<h3>Its tables and figures</h3>"
    for part in paper["parts"]:
        lines = []
        for folder, file, name in places(part, records):
            shown = report.link(f"{folder}/report.html", name, file)
            files = report.links(file, records[folder]["files"], f"{folder}/")
            lines.append(f"<p>{shown} ({files}) <small>{escape(report.setting(records[folder]))}</small></p>")
        ours = "".join(lines) or f"<p>{escape(part.get('lacking', 'Not in this build.'))}</p>"
        yield _entry(f"<b>{escape(part['number'])}.</b> {escape(part['shows'])}", ours)
    yield "<h3>Its findings, and ours</h3>"
    in_full = findings(full)
    for claim, answers in findings(records).items():
        lines = []
        for folder, found in answers.items():
            lines.append(
                _answer("", folder, records, found, "report.html", "" if "question" in found else found["table"])
            )
            if same := nearest(folder, in_full.get(claim, {})):
                lines.append(_answer("<i>Reference run:</i> ", same, full, in_full[claim][same]))
        for judge in (folder for folder in paper.get("judges", []) if folder in in_full.get(claim, {})):
            lines.append(_answer("<i>Reference run:</i> ", judge, full, in_full[claim][judge]))
        yield _entry(escape(claim), "".join(dict.fromkeys(lines)))


def _entry(theirs: str, ours: str) -> str:
    return f'<div class="entry"><p>{theirs}</p><div>{ours}</div></div>'
