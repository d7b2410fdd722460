"""Refresh the reference run from the full runs under `figures/`, and write `figures/README.md` from its records.

`figures/reference/` keeps each run's record, and the files that a page links to. A linked picture brings its table.
A folder that has not been run again stays.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inasmuch._run import paper_index, plan
from inasmuch._run.paper_index import Paper, Records
from inasmuch.results import summary
from inasmuch.results.folder import RECORD
from inasmuch.results.wording import Glossary

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ROOT / "figures"
REFERENCE = FIGURES / "reference"
PAGES = [ROOT / "README.md", FIGURES / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GROUPS = ("otherwise", "anaphora", "connectives", "stored", "people")
OPENING = f"""# The reference run

This page sets each paper's claims beside what we find, in float32 on a CPU. It is written from the \
runs' own records. These commands make the runs, with their reports, LaTeX and PDF, and then this page:

```sh
make figures STUDIES="{" ".join(GROUPS)}"
make reference
```

A claim **held** if it is significant here. It **did not hold** if the result goes significantly the other way, or \
clearly falls short of the published size. Otherwise the data are **inconclusive**. A claim that we only describe has \
no verdict. Where several runs test a claim, the verdict is that of the one nearest to the paper's, which comes \
first. Ranges in brackets are 95% intervals. [Methods](../docs/methods.md) gives our readings of the papers.
"""


def page() -> str:
    records, glossary = paper_index.reference(), Glossary()
    parts = [part for paper in paper_index.papers() for part in _paper(paper, paper_index.of_paper(paper, records))]
    parts.append("## Beyond the papers")
    parts += [_other(folder, record) for folder, record in paper_index.beyond(records).items()]
    glossary.new_in(OPENING)
    explained = [text for part in parts for text in (part, glossary.new_in(re.sub(r"\]\(.*?\)", "", part))) if text]
    return "\n\n".join([OPENING.strip(), *explained]) + "\n"


def _paper(paper: Paper, records: Records) -> Iterator[str]:
    yield f"## {paper['title']}\n\n[{paper['authors']}]({paper['url']}). {paper['asked']}\n\n{paper['data']}"
    rows = []
    for claim, answers in paper_index.findings(records).items():
        deciding = paper_index.deciding(paper, answers)
        for number, folder in enumerate(sorted(answers, key=lambda folder: folder != deciding)):
            found = answers[folder]
            run = _link(summary.setting(records[folder]), folder, found["table"])
            rows.append(["" if number else claim, run, _judged(found) if folder == deciding else found["answer"]])
    yield "### Findings\n\n" + _table(["Question or claim", "Run", "What we find"], rows)
    rows = []
    for part in paper["parts"]:
        ours = [
            f"{_link(name, folder, file)} {summary.setting(records[folder])}"
            for folder, file, name in paper_index.places(part, records)
            if records[folder]["files"][file] == "public"
        ]
        rows.append([part["number"], part["shows"], "<br>".join(ours) or part["lacking"]])
    yield "### Tables and figures\n\n" + _table(["In the paper", "Shows", "Ours"], rows)


def _other(folder: str, record: dict[str, Any]) -> str:
    headline, rows = record["headline"], record["headline"].get("rows")
    parts = [
        f"### {headline['question']}",
        f"{_link(summary.title(record), folder, headline['figure'])}. {_judged(headline)}",
    ]
    if rows:
        parts.append(_table(list(rows[0]), [list(row.values()) for row in rows]))
    if headline.get("more_rows"):
        parts.append(f"{_link('The whole table', folder, 'headline.csv')} has {headline['more_rows']} more rows.")
    return "\n\n".join(parts)


def _judged(found: dict[str, Any]) -> str:
    return (f"**{found['verdict'].capitalize()}.** " if found.get("verdict") else "") + str(found["answer"])


def _link(label: str, folder: str, file: str) -> str:
    return f"[{label}](reference/{folder}/{file})"


def _table(names: list[str], rows: list[list[str]]) -> str:
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def wanted() -> set[Path]:
    links = {
        (page.parent / link).resolve()
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)", page.read_text("utf-8"))
    }
    linked = {path for path in links if path.is_relative_to(REFERENCE)}
    return linked | {path.with_suffix(".csv") for path in linked} | {path.parent / RECORD for path in linked}


def _copy(name: Path) -> None:
    if (FIGURES / name.parent / RECORD).is_file():
        (REFERENCE / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(FIGURES / name, REFERENCE / name)


if __name__ == "__main__":
    runs = [run for run in plan.read(ROOT / "data" / "studies" / "runs.toml", {}) if run.group in GROUPS]
    for folder in {run.folder for run in runs} | set(paper_index.reference()):
        _copy(Path(folder, RECORD))
    (FIGURES / "README.md").write_text(page(), "utf-8")
    for path in (files := wanted()):
        _copy(path.relative_to(REFERENCE))
    for path in {path for path in REFERENCE.rglob("*") if path.is_file()} - files:
        path.unlink()
