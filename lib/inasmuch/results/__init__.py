"""Save a run's tables and figures, with the provenance that makes them citable. docs/runs.md describes the folder."""

import base64
import html
import json
import os
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
from IPython import get_ipython
from IPython.display import HTML, Image, display

from inasmuch.environment import existing, file_name, listed, shipped
from inasmuch.provenance import Source
from inasmuch.results import _cells, _methods, rendering, report
from inasmuch.results.folder import RECORD, Folder
from inasmuch.results.record import Record

__all__ = ["Results"]
_SHOWN_ROWS, _HEADLINE_ROWS = 100, 12
_NAMING = (*report.DATA, "model", "models")
# A run that is opened again in the same process, as when a cell is rerun, takes the folder over from the one before.
_OPEN: WeakValueDictionary[Path, Folder] = WeakValueDictionary()


class Results:
    """The output folder `out` of one run of the `notebook`, with these `parameters`. Each method saves and shows.

    A folder holds one run. A finished one stays until this one finishes, and a file that the user made or edited is
    never replaced. With no `out`, the folder is `build/<notebook>/<data>/<model>`, named after the parameters.
    `make figures` copies tables and figures to `figures/` unless they are private: use that for a corpus's text.

    >>> results = Results("my_study", "results/mine", model="openai-community/gpt2")
    """

    def __init__(self, notebook: str, out: str | Path = "", **parameters: Any) -> None:
        self._record = Record(notebook, parameters)
        self.folder = Path(out).expanduser() if out else _default_folder(self._record, parameters)
        if before := _OPEN.get(self.folder.resolve()):
            before.close()
        named = [existing(part) for v in parameters.values() if isinstance(v, str | Path) for part in listed(str(v))]
        running = self.folder.glob("*.ipynb") if self.folder.resolve() == Path.cwd() else []
        self._folder = Folder(self.folder, notebook, [*filter(None, named), *running])
        self._record.places += [*filter(None, named), self._folder.path]
        _OPEN[self.folder.resolve()] = self._folder
        self._waiting, self._finished = self._folder.finished, False
        self._shown: dict[str, str] = {}  # the body of the report
        self._watch = self._watching(getattr(get_ipython(), "user_ns", {}), any_cell=False)
        if self._waiting:
            _say(f"{self._folder.path} holds a finished run. It stays until the last cell puts this one in its place.")

    @classmethod
    def for_notebook(cls, notebook: str, namespace: dict[str, Any], unused: Collection[str] = ()) -> "Results":
        """The run of the `notebook`, with the values of its parameters cell, which `namespace` holds.

        Parameters that play no part in this run can be named in `unused`, and are not recorded. From here on, a cell
        cannot save numbers that were computed before this call, as when `model` is changed and some cells are skipped.

        >>> results = Results.for_notebook("my_study", globals())
        """
        results = cls(notebook, **{n: v for n, v in _cells.parameters(namespace).items() if n not in unused})
        results._watch = results._watching(namespace, any_cell=True)
        return results

    @property
    def publishable(self) -> bool:
        """Whether all the items recorded so far are the project's own, so that their text may be published."""
        return all(source.ours for source in self._record.sources if source.credit)

    def record(self, *used: Any, in_captions: bool = True) -> None:
        """Note the studies and scorers that are `used`. Later captions name them, unless `in_captions` is false.

        For data, give this method to the loader as its `record`.

        >>> results.record(Scorer("distilbert/distilgpt2"))
        """
        self._watch.check()
        for thing in used:
            source = getattr(thing, "source", thing)
            if not isinstance(source, Source):
                self._record.add_model(thing.provenance, in_captions)
            elif self._record.add_source(source, in_captions) and (path := existing(source.name)):
                self._folder.spare(path)
                ours = ", which ships with inasmuch (`inasmuch init` makes a copy to edit)"
                if path.is_file() or os.sep in source.name:  # a public set's name may also be a folder's
                    _say(f"Read {path}{ours if path.is_relative_to(shipped('data')) else ''}.")

    def note(self, text: str) -> None:
        """Show a remark, the `text`, and keep it with the results.

        >>> results.note("Not computed: the items have no ratings.")
        """
        self._watch.check()
        text = self._record.pathless(text)
        if text not in self._record.notes:
            self._record.notes.append(text)
        self._shown[text] = f'<p class="note mathjax_ignore tex2jax_ignore"><em>{html.escape(text)}</em></p>'
        display(HTML(self._shown[text]))

    def method(self, sentence: str) -> None:
        """Add a `sentence` to `methods.md`, in which the library names only the data, the models and the software.

        >>> results.method("We corrected by Holm's method (@holm1979).")  # cites a work in data/references/
        """
        self._watch.check()
        if sentence not in self._record.stated:
            self._record.stated.append(sentence)

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        private: bool = False,
        rows: int = _SHOWN_ROWS,
        *,
        scored: bool = True,
    ) -> None:
        """Save the `table` as CSV and LaTeX under its `name`, without the index, and show its first `rows`.

        The `caption` gains the data's credit and, if the table holds anything that they `scored`, the models' names. A
        `private` table is not copied to `figures/`.

        >>> results.table("means", table, "Mean surprisal, in nats.")
        """
        caption = self._record.credited(caption, scored)
        shown = rendering.page(table, caption, rows)
        latex = rendering.latex(table, caption, self._record.label(file_name(name)))
        self._save(name, {"csv": rendering.csv(table), "tex": latex}, private, shown)
        display(HTML(shown))

    def items(self, name: str, table: pd.DataFrame) -> None:
        """Save a `table` of per-item results under its `name`, exactly and privately, and show the first rows.

        >>> results.items("scores", table)
        """
        shown = rendering.page(table, f"{name}.csv", 4)
        self._save(name, {"csv": rendering.csv(table, None)}, True, shown)
        display(HTML(shown))

    def text(self, name: str, suffix: str, text: str) -> None:
        """Save any other `text` privately, under its `name` and `suffix`.

        >>> results.text("model", "R", "library(lmerTest)")
        """
        self._save(name, {suffix: text.encode()}, True, "")

    def sheet(self, name: str, table: pd.DataFrame) -> None:
        """Save the `table` for people to fill in, as .xlsx and .csv under its `name`. No text in it runs as a formula.

        >>> results.sheet("to_label", table)
        """
        shown = rendering.page(table, f"{name}.xlsx", 4)
        self._save(name, rendering.sheets(table), True, shown)
        display(HTML(shown))

    def figure(
        self, name: str, figure: Any, table: pd.DataFrame, caption: str, private: bool = False, *, scored: bool = True
    ) -> None:
        """Save the `figure` as it is drawn, under its `name`: a PNG with the `caption`, a PDF and a LaTeX float.

        `table` is the data behind it, and is saved too. `private` and `scored` are as for a table.

        >>> results.figure("accuracy", plots.points(table, "system"), table, "Accuracy, with 95% intervals.")
        """
        stem, credited = file_name(name), self._record.credited(caption, scored)
        files = {"csv": rendering.csv(table)} | rendering.pictures(figure, stem, credited, self._record.label(stem))
        self._save(name, files, private, report.picture("image/png", base64.b64encode(files["png"]).decode(), caption))
        display(Image(files["png"], alt=caption))

    def headline(
        self,
        question: str,
        answer: str,
        table: pd.DataFrame,
        measure: str,
        by: str = "system",
        figure: str = "",
        held: str | bool | None = None,
        *,
        claim: str = "",
    ) -> None:
        """State the run's `question` and its `answer`. The report opens with them, and the index shows them.

        `table` has a row for each value of `by`, with the column `measure`, and may have `ci_low`, `ci_high`,
        `baseline`, `published`, `p_adjusted` and `verdict`. It is saved as `headline.csv`. `figure` names a saved
        figure. Where there is one hypothesis, `held` is the verdict on it, from `stats.verdicts` or as a boolean, and
        `claim` states it if it is a paper's. A sample gets no verdict, and nor does a paper on model-written items.

        >>> results.headline("Is it right?", "Accuracy, against chance.", table, "accuracy")
        """
        verdict = "" if held is None else held if isinstance(held, str) else "held" if held else "not supported"
        rows = pd.DataFrame({"what": table[by].astype(str), "measure": measure, "value": table[measure]})
        values = table.reindex(columns=["ci_low", "ci_high", "baseline"]).astype(float)
        rows = pd.concat([rows, values, table.filter(["published", "p_adjusted", "verdict"])], axis=1)
        if self._record.parameters.get("limit") or (claim and self._record.model_written):
            verdict, rows = "", rows.drop(columns="verdict", errors="ignore")
        shown = rows.drop(columns="measure").rename(columns={"what": "", "value": measure}).dropna(axis=1, how="all")
        self._record.headline = {
            "question": question,
            "claim": claim,
            "answer": answer,
            "verdict": verdict,
            "held": {"held": True, "did not hold": False, "not supported": False}.get(verdict),
            "rows": rendering.formatted(shown).head(_HEADLINE_ROWS).to_dict("records"),
            "more_rows": max(0, len(rows) - _HEADLINE_ROWS),
            "figure": figure and f"{file_name(figure)}.png",
        }
        self._save("headline", {"csv": rendering.csv(rows)}, False, "")
        display(HTML(report.result(self._record.as_dict())))

    def finish(self) -> None:
        """Write `methods.md`, `references.bib`, `report.html` and last `provenance.json`, which completes the run.

        >>> results.finish()
        """
        self._watch.check()
        name = self._seal()
        display(HTML(self._provenance()))
        link = report.whereabouts(self._folder.path, os.path.relpath(self._folder.path / name))
        display(_Line(link, f"The results are in {self._folder.path}. Open {name} there."))

    def _watching(self, namespace: dict[str, Any], any_cell: bool) -> _cells.Watch:
        """A program may open several runs on the same data. A run replaces another only as a notebook's set-up."""
        cells, before = _cells.history(namespace), namespace.get("results")
        earlier = before._watch if isinstance(before, Results) else None
        rerun = earlier and earlier.number < len(cells) - 1 and (any_cell or earlier.source == cells[-1])
        return _cells.Watch(namespace, earlier if rerun else None)

    def _save(self, name: str, files: dict[str, bytes], private: bool, shown: str) -> None:
        self._watch.check()
        for suffix, data in files.items():
            self._folder.put(f"{file_name(name)}.{suffix}", data)
            self._record.files[f"{file_name(name)}.{suffix}"] = "private" if private else "public"
        self._shown[f"{name} {' '.join(files)}"] = shown
        if self._finished:  # a cell is rerun after the last one
            self._seal()
        elif not self._waiting:
            self._folder.deliver()

    def _seal(self) -> str:
        for name, data in _methods.files(self._record.as_dict()).items():
            self._folder.put(name, data)
        body = "\n".join([*self._shown.values(), self._provenance()])
        self._folder.put("report.html", report.opened(self._record.as_dict(), self._folder, body))
        names = self._folder.finish(self._record.as_dict())
        self._finished = True
        return names["report.html"]

    def _provenance(self) -> str:
        record = self._record.as_dict()
        entries: list[tuple[str, Any]] = [(kind, record[kind]) for kind in ("parameters", "reading") if kind in record]
        entries += [("data", entry) for entry in record["data"]] + [("model", entry) for entry in record["models"]]
        entries += [("packages", record["packages"])]
        rows = [(kind, "; ".join(f"{key}: {value}" for key, value in entry.items())) for kind, entry in entries]
        return rendering.page(pd.DataFrame(rows, columns=["provenance", "value"]), "", _SHOWN_ROWS)


def show(table: pd.DataFrame, caption: str = "", rows: int = _SHOWN_ROWS) -> None:
    """Show a table in full width, with its text as text."""
    display(HTML(rendering.page(table, caption, rows)))


class _Line(HTML):
    """HTML in a notebook, and plain text in a terminal."""

    def __init__(self, markup: str, text: str) -> None:
        super().__init__(markup)
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _say(text: str) -> None:
    """Tell the user where something is on this machine, which a report leaves out."""
    display(_Line(f"{report.PRIVATE}{html.escape(text)}</div>", text))


def _default_folder(record: Record, parameters: dict[str, Any]) -> Path:
    """A folder named after the parameters. If a run with other ones has it, the next with a number after its name."""
    named = [parameters.get(name) for name in _NAMING]
    parts = [file_name(str(value).replace("/", "--")) for value in named if isinstance(value, str | Path) and value]
    parts += [f"limit-{parameters['limit']}"] if parameters.get("limit") else []
    first = Path("build", record.notebook, *parts)

    def free(folder: Path) -> bool:
        with suppress(OSError, ValueError, KeyError, TypeError):  # `Folder` says what is wrong with a damaged record
            theirs = json.loads((folder / RECORD).read_text("utf-8"))["parameters"]
            ours = json.loads(json.dumps(record.parameters, default=str))
            return all(theirs[name] == ours[name] for name in ours if name in theirs)
        return True

    return next(filter(free, (first if n == 1 else first.with_name(f"{first.name}-{n}") for n in count(1))))
