"""The index of `make figures`: a build's records, under the contents of each paper in data/published/papers.toml."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from typing import Any, TypeAlias

from inasmuch._run.running import Outcomes
from inasmuch.environment import shipped
from inasmuch.results import report, summary
from inasmuch.results.wording import Glossary

Records: TypeAlias = dict[str, dict[str, Any]]  # what each run's provenance.json holds, by folder
Paper: TypeAlias = dict[str, Any]
Answers: TypeAlias = dict[str, dict[str, Any]]  # what each run found about one claim, by folder


def papers() -> list[Paper]:
    return list(tomllib.loads(shipped("data", "published", "papers.toml").read_text("utf-8"))["papers"])


def reference() -> Records:
    """The committed reference run."""
    return summary.reference_runs()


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


def findings(records: Records) -> dict[str, Answers]:
    """For each claim or question, what each run found."""
    found: dict[str, Answers] = defaultdict(dict)
    for folder, record in records.items():
        if headline := record.get("headline"):
            claim = f"{headline['question']} {headline.get('claim', '')}".strip()
            found[claim][folder] = headline | {"table": "headline.csv"}
        for each in record.get("findings", []):
            if each not in found[each["claim"]].values():  # one about a baseline is the same with every model
                found[each["claim"]][folder] = each
    return found


def deciding(paper: Paper, answers: Answers) -> str | None:
    """The run whose verdict on a claim counts: the paper's judge, or else its lead, or else the first that has one."""
    judged = [folder for folder, found in answers.items() if found.get("verdict")]
    preferred = [folder for folder in (*paper.get("judges", []), *paper["leads"]) if folder in judged]
    return next(iter(preferred or judged), None)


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
            '<p class="note"><b>This is a sample,</b> so it gives rough estimates and no verdicts. Each verdict here '
            "is that of the reference run, which is on all the data.</p>"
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
        title_link = report.link(f"{folder}/report.html", summary.title(record))
        parts += [summary.result(record), f"<p>{title_link} · {report.behind(record, f'{folder}/')}</p>"]
    if problems := [f"<li>{escape(f'{folder}: {error}')}</li>" for folder, error in outcomes.items() if error]:
        parts.append(f"<h2>What did not run</h2><ul>{''.join(problems)}</ul>")
    glossary = Glossary()
    return report.page(title, "\n".join(part + report.terms(part, glossary) for part in parts))


def _summary(paper: Paper, records: Records, full: Records) -> str:
    """A paper's card. It has one verdict, which comes before any estimate from a sample."""
    parts = [
        f'<h2><a href="#{paper["name"]}">{escape(paper["title"])}</a></h2>',
        f'<small><a href="{escape(paper["url"])}">{escape(paper["authors"])}</a></small>',
        f"<p><b>It asks:</b> {escape(paper['asked'])}</p>",
        f"<p><b>It finds:</b> {escape(paper['found'])}</p>",
    ]
    ours, theirs = _leads(paper, records), _leads(paper, full)
    is_judged_here = bool(ours) and bool(records[ours[0]]["headline"].get("verdict"))
    if theirs and not is_judged_here:
        headline = full[theirs[0]]["headline"]
        parts.append(_answer(f"<b>Reference run:</b> {summary.verdict(headline)}", headline, full[theirs[0]]))
    for folder in ours:
        record = records[folder]
        if folder != ours[0]:
            opening = ""
        elif record["parameters"].get("limit"):
            opening = "<b>On this sample:</b> "
        else:
            opening = f"<b>We find:</b> {summary.verdict(record['headline'])}"
        parts.append(_answer(opening, record["headline"], record, folder))
    if ours:
        parts.append(f'<p class="files">{report.behind(records[ours[0]], f"{ours[0]}/")}</p>')
    return f'<div class="result">{"".join(parts)}</div>'


def _leads(paper: Paper, records: Records) -> list[str]:
    answered = {folder: record for folder, record in records.items() if "headline" in record}
    folders = [nearest(lead, answered) for lead in paper["leads"]]
    return list(dict.fromkeys(filter(None, folders)))


def _answer(opening: str, found: dict[str, Any], record: dict[str, Any], folder: str = "", anchor: str = "") -> str:
    """What one run found, without its verdict. A run of this build has a `folder`, and links to its report."""
    where = summary.setting(record)
    source = report.link(f"{folder}/report.html", where or "report", anchor) if folder else escape(where)
    return f"<p>{opening}{escape(found['answer'])} <small>{source}</small></p>"


def _section(paper: Paper, records: Records, full: Records) -> Iterator[str]:
    aside = "This is about the reference run. " if all("bundled" in folder.split("/") for folder in records) else ""
    yield f'<h2 id="{paper["name"]}">{escape(paper["title"])}</h2><p>{aside}{escape(paper["data"])}</p>'
    yield "<h3>Its tables and figures</h3>"
    for part in paper["parts"]:
        lines = []
        for folder, file, name in places(part, records):
            shown = report.link(f"{folder}/report.html", name, file)
            files = report.links(file, records[folder]["files"], f"{folder}/")
            lines.append(f"<p>{shown} ({files}) <small>{escape(summary.setting(records[folder]))}</small></p>")
        ours = "".join(lines) or f"<p>{escape(part.get('lacking', 'Not in this build.'))}</p>"
        yield _entry(f"<b>{escape(part['number'])}.</b> {escape(part['shows'])}", ours)
    yield "<h3>Its findings, and ours</h3>"
    in_full = findings(full)
    for claim, answers in findings(records).items():
        yield _claim(paper, claim, answers, records, in_full.get(claim, {}), full)


def _claim(paper: Paper, claim: str, answers: Answers, records: Records, in_full: Answers, full: Records) -> str:
    """A claim with its one verdict, and the run that gave it. The estimates of the other runs follow."""
    verdict, lines = "", []
    own = deciding(paper, answers)
    if own:
        verdict = f"{summary.verdict(answers[own])}<small>({escape(summary.setting(records[own]))})</small>"
    elif reference := deciding(paper, in_full) or nearest(next(iter(answers)), in_full):
        lines.append(_answer("<i>Reference run:</i> ", in_full[reference], full[reference]))
        if in_full[reference].get("verdict"):
            verdict = f"{summary.verdict(in_full[reference])}<small>(in the reference run)</small>"
    for folder in sorted(answers, key=lambda folder: folder != own):
        found, record = answers[folder], records[folder]
        opening = "<i>On this sample:</i> " if record["parameters"].get("limit") else ""
        lines.append(_answer(opening, found, record, folder, "" if "question" in found else found["table"]))
    return _entry(f"{escape(claim)}<br>{verdict}", "".join(lines))


def _entry(theirs: str, ours: str) -> str:
    return f'<div class="entry"><p>{theirs}</p><div>{ours}</div></div>'
