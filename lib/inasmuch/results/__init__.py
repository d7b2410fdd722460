"""Save a run's tables and figures, with the provenance that makes them citable. docs/runs.md describes the folder."""

import html
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
from IPython import get_ipython
from IPython.display import HTML

from inasmuch.environment import SETTINGS, existing, file_name, shipped
from inasmuch.errors import InputError
from inasmuch.provenance import Source
from inasmuch.results import (
    _data_files,
    _examples,
    _headline,
    _methods,
    _place,
    _variables,
    outputs,
    rendering,
    report,
    summary,
)
from inasmuch.results import parameters as _parameters
from inasmuch.results.folder import Folder, read_record
from inasmuch.results.record import RunRecord, model_written

__all__ = ["Results"]
_SHOWN_ROWS = 100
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
        self._record = RunRecord(notebook, parameters)
        self.folder = Path(out).expanduser() if out else _place.default_folder(self._record, parameters)
        if before := _OPEN.get(self.folder.resolve()):
            before.close()
        inputs = _place.files_named(parameters)
        running = self.folder.glob("*.ipynb") if self.folder.resolve() == Path.cwd() else []
        self._folder = Folder(self.folder, notebook, [*inputs, *running], keeps_dropped=True)
        self._record.places += [*inputs, self._folder.path]
        _OPEN[self.folder.resolve()] = self._folder
        self._waiting, self._finished = self._folder.holds_a_run, False
        self._outputs = outputs.Outputs()
        self._data = _data_files.DataFiles()
        self._watch = _variables.Watch(getattr(get_ipython(), "user_ns", {}), is_set_up=False)
        _say_where(self._watch)
        if self._waiting:
            outputs.say(f"{self._folder.path} holds a run. It stays until the last cell puts this one in its place.")

    @classmethod
    def for_notebook(cls, notebook: str, namespace: dict[str, Any], unused: Collection[str] = ()) -> "Results":
        """The run of the `notebook`, with the values of its parameters cell, which `namespace` holds.

        Parameters that play no part in this run can be named in `unused`, and are not recorded. Hand the others to what
        uses them, as in `Scorer(model, dtype=dtype)`. If one that is named like a flag reaches nothing, the run stops.

        The cell that calls this is the set-up cell. When it runs again, all the data that were made since it last ran
        move to the variable `earlier`, so that no cell can save them under the new run's caption.

        >>> results = Results.for_notebook("my_study", globals())
        """
        parameters = _parameters.read(namespace)
        if idle := [name for name in unused if name in SETTINGS and parameters.get(name)]:
            raise InputError(f"This run has no use for the parameter `{idle[0]}`. Leave it empty.")
        empty = [name for name in SETTINGS if parameters.get(name) == "" or parameters.get(name) is False]
        watch = _variables.Watch(namespace, is_set_up=True)
        results = cls(notebook, **{name: value for name, value in parameters.items() if name not in (*unused, *empty)})
        results._record.awaited = _parameters.settings_given(parameters)
        results._watch = watch
        _say_where(watch)
        return results

    @property
    def publishable(self) -> bool:
        """Whether all the items recorded so far are the project's own, so that their text may be published."""
        return all(source.ours for source in self._record.sources if source.credit)

    def record(self, *used: Any, in_captions: bool = True) -> None:
        """Note the studies and scorers that are `used`. Later captions name them, unless `in_captions` is false.

        For data, give this method to the loader as its `record`. A model is credited only once it has scored.

        >>> results.record(Scorer("distilbert/distilgpt2"))
        """
        self._watch.check()
        for thing in used:
            source = getattr(thing, "source", thing)
            if not isinstance(source, Source):
                self._record.add_model(thing, in_captions)
            elif self._record.add_source(source, in_captions) and (path := existing(source.name)):
                self._folder.spare(path)
                ours = ", which ships with inasmuch (`inasmuch init` makes a copy to edit)"
                if path.is_file() or os.sep in source.name:  # a public set's name may also be a folder's
                    outputs.say(f"Read {path}{ours if path.is_relative_to(shipped('data')) else ''}.")

    def show(self, thing: Any, caption: str = "", rows: int = _SHOWN_ROWS) -> None:
        """Show a `thing` in the notebook and in the report, under a `caption`, without saving a file.

        It may be a figure, coloured text from `plots`, or a table, of which the first `rows` are shown. An empty table
        is not shown.

        >>> results.show(table, "The first results.")
        """
        self._watch.check()
        if isinstance(thing, pd.DataFrame | pd.Series):
            if not thing.empty:
                self._outputs.html(rendering.page(rendering.flat(thing), caption, rows))
        elif isinstance(thing, HTML):
            self._outputs.html(rendering.captioned(str(thing.data), caption))
        elif hasattr(thing, "figure"):
            self._outputs.png(rendering.pictures(thing.figure, "", caption, "")["png"], caption)
        else:
            raise InputError(
                f"results.show takes a table or a figure, not a {type(thing).__name__}. For text, use note."
            )
        self._update()

    def examples(
        self,
        predictions: pd.DataFrame,
        scored: pd.DataFrame,
        tokens: pd.DataFrame,
        caption: str = "",
        *,
        name: str = "",
        n: int = 3,
    ) -> None:
        """Show the `n` clearest hits, worst misses and closest calls, and give the report a list of every item.

        `predictions` has a row per item, with `id`, `text`, `label`, `predicted`, `hit` and `margin`. `scored` and
        `tokens` are one model's tables, as for `plots.explain`. To show several models or hypotheses, call it for each,
        with a `caption`, or just a `name`, that says which. The list is private: it is never copied to `figures/`.

        >>> scored = pd.DataFrame({"id": 1, "option": ["so", "but"], "answer": ["result", "contrast"], "score": [2, 5]})
        >>> tokens = pd.DataFrame({"item": [0, 1], "token": "we", "start": 0, "end": 2, "surprisal": [2.0, 5.0]})
        >>> item = {"id": 1, "text": "It rained.", "label": "result", "predicted": "result", "hit": 1, "margin": 3}
        >>> results.examples(pd.DataFrame([item]), scored, tokens, "With GPT-2.")
        """
        self._watch.check()
        items = _examples.items(predictions, scored, tokens)
        if not items:
            return
        file = self._examples_file((name, caption, self._outputs.place_in_cell() if get_ipython() else None))
        self._save(file.removesuffix(".json"), {"json": _examples.listing(items)}, True)
        if name and not caption:
            caption = f"{name}."
        self._outputs.html(_examples.selection(items, caption, n), file)
        self._deliver()

    def _examples_file(self, key: object) -> str:
        """The lists are numbered, since a caption may hold text that must stay out of the record."""
        if key not in self._record.examples:
            number = len(self._record.examples) + 1
            self._record.examples[key] = "examples.json" if number == 1 else f"examples-{number}.json"
        return self._record.examples[key]

    def note(self, text: str) -> None:
        """Show a remark, the `text`, and keep it with the results.

        >>> results.note("Not computed: the items have no ratings.")
        """
        self._watch.check()
        text = _headline.unsigned_zeros(self._record.pathless(text))
        if text not in self._record.notes:
            self._record.notes.append(text)
        self._outputs.html(f'<p class="note mathjax_ignore tex2jax_ignore"><em>{html.escape(text)}</em></p>', key=text)
        self._update()

    def method(self, sentence: str) -> None:
        """Add a `sentence` to `methods.md`, in which the library names only the data, the models and the software.

        >>> results.method("We corrected by Holm's method (@holm1979).")  # cites a work in data/references/
        """
        self._watch.check()
        _methods.check_citations(sentence)
        if sentence not in self._record.stated:
            self._record.stated.append(sentence)
        self._update()

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        private: bool = False,
        rows: int = _SHOWN_ROWS,
        *,
        scored: bool | str = True,
        data: str = "",
    ) -> None:
        """Save the `table` as CSV and LaTeX under its `name`, with any row labels, and show its first `rows`.

        The `caption` gains the credits of the data and of the models. Set `scored` to False if the table holds no
        scores, or to a model's name if it holds only that one's. If the table is not about the run's items at all, say
        in `data` where it comes from. A `private` table is not copied to `figures/`.

        >>> results.table("means", table, "Mean surprisal, in nats.")
        """
        table, credited = self._flat(table), self._record.credited(caption, scored, data)
        filled = rendering.without_blanks(table)
        latex = rendering.latex(filled, credited, self._record.label(file_name(name)))
        self._save(name, self._data.add(name, "table", rendering.csv(table)) | {"tex": latex}, private)
        if not private:
            self._record.captions[f"{file_name(name)}.csv"] = caption
        self._show_saved(name, rendering.page(filled, credited, rows))

    def items(self, name: str, table: pd.DataFrame) -> None:
        """Save a `table` of per-item results under its `name`, exactly and privately, and show the first rows.

        >>> results.items("scores", table)
        """
        table = self._flat(table)
        self._save(name, self._data.add(name, "items", rendering.csv(table, None)), True)
        if table.empty:
            self._deliver()
        else:
            self._show_saved(name, rendering.page(rendering.without_blanks(table), f"{name}.csv", 4))

    def text(self, name: str, suffix: str, text: str) -> None:
        """Save any other `text` privately, under its `name` and `suffix`.

        >>> results.text("model", "R", "library(lmerTest)")
        """
        self._save(name, {suffix: text.encode()}, True)
        self._deliver()

    def sheet(self, name: str, table: pd.DataFrame) -> None:
        """Save the `table` for people to fill in, as .xlsx and .csv under its `name`. No text in it runs as a formula.

        >>> results.sheet("to_label", table)
        """
        table = self._flat(table)
        files = rendering.sheets(table)
        self._save(name, files | self._data.add(name, "sheet", files["csv"]), True)
        self._show_saved(name, rendering.page(table, f"{name}.xlsx", 4))

    def figure(
        self,
        name: str,
        figure: Any,
        table: pd.DataFrame,
        caption: str,
        private: bool = False,
        *,
        scored: bool | str = True,
        data: str = "",
    ) -> None:
        """Save the `figure` as it is drawn, under its `name`: a PNG with the `caption`, a PDF and a LaTeX float.

        It may be an Axes or a seaborn grid. `table` is its data, and is saved too.
        `private`, `scored` and `data` are as for a table.

        >>> results.figure("accuracy", plots.points(table, "system"), table, "Accuracy, with 95% intervals.")
        """
        stem, credited = file_name(name), self._record.credited(caption, scored, data)
        files = self._data.add(name, "figure", rendering.csv(self._flat(table)))
        files |= rendering.pictures(figure.figure, stem, credited, self._record.label(stem))
        self._save(name, files, private)
        self._outputs.png(files["png"], caption, f"{stem}.png")
        self._deliver()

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
        verdict, rows = _headline.verdict_of(held), _headline.values(table, measure, by)
        if not self._is_evidence(for_a_paper=bool(claim)):
            verdict, rows = "", rows.drop(columns="verdict", errors="ignore")
        self._save("headline", {"csv": rendering.csv(rows)}, False)
        self._record.headline = {
            "question": question,
            "claim": claim,
            "answer": _headline.unsigned_zeros(answer),
            **_headline.entry(rows, measure, verdict),
            "figure": f"{file_name(figure)}.png" if figure else "",
        }
        self._deliver()
        outputs.show(outputs.Block(summary.result(self._record.as_dict())))

    def finding(self, claim: str, answer: str, held: str, name: str) -> None:
        """Set one more of a paper's claims, the `claim`, beside our `answer`. The index lists them after the headline.

        `held` is the verdict, as for `headline`, or empty where nothing is tested. `name` is the saved table behind it.

        >>> results.finding("Longer is harder.", "The slope is 0.4.", "held", "means")
        """
        self._watch.check()
        verdict = held if self._is_evidence(for_a_paper=True) else ""
        answer = _headline.unsigned_zeros(answer)
        found = {"claim": claim, "answer": answer, "verdict": verdict, "table": f"{file_name(name)}.csv"}
        self._record.findings[claim] = found
        self._outputs.html(summary.finding(found), key=claim)
        self._update()

    def finish(self, replace: bool = False) -> None:
        """Write `methods.md`, `references.bib`, `report.html` and last `provenance.json`, which completes the run.

        If the folder has a run with the same parameters and a headline, and this one has none, cells were skipped. That
        run then stays, unless you ask to `replace` it. Files of an earlier run that this one does not make again are
        moved to a folder beside it.

        >>> results.items("scores", table)
        >>> results.finish()
        """
        self._watch.check()
        if not self._record.files:
            raise InputError(f"Nothing has been saved, so there is no run to finish. {self._skipped()}")
        self._record.check_settings()
        if self._folder.finished and not (replace or self._finished):
            self._check_whole()
        names = self._seal()
        outputs.show(report.closing(self._record.as_dict()))
        outputs.point_to(self._folder.path, names.get("report.html", "report.html"), names.values())

    def _check_whole(self) -> None:
        earlier = read_record(self._folder.path)
        is_same = earlier.get("parameters") == json.loads(json.dumps(self._record.parameters, default=str))
        if is_same and "headline" in earlier and not self._record.headline:
            raise InputError(f"{self._skipped()} If you have removed cells, call results.finish(replace=True).")

    def _skipped(self) -> str:
        stays = f", so the finished run in {self._folder.path} stays" if self._folder.finished else ""
        return f"Some cells were skipped{stays}. {_variables.AGAIN}"

    def _flat(self, table: Any) -> pd.DataFrame:
        self._watch.check()
        return rendering.flat(table)

    def _is_evidence(self, for_a_paper: bool) -> bool:
        ours = model_written(source.credit for source in self._record.sources)
        return not (self._record.parameters.get("limit") or (for_a_paper and ours))

    def _save(self, name: str, files: dict[str, bytes], private: bool) -> None:
        self._watch.check()
        for suffix, data in files.items():
            self._folder.put(f"{file_name(name)}.{suffix}", data)
            self._record.files[f"{file_name(name)}.{suffix}"] = "private" if private else "public"

    def _show_saved(self, name: str, markup: str) -> None:
        self._outputs.html(markup, f"{file_name(name)}.csv")
        self._deliver()

    def _update(self) -> None:
        """A cell that runs after the last one still changes the finished run."""
        if self._finished:
            self._seal()

    def _deliver(self) -> None:
        if self._finished:  # a cell is rerun after the last one
            self._seal()
        elif not self._waiting:
            self._folder.deliver()

    def _seal(self) -> dict[str, str]:
        """Complete the folder, and return the name that each file was given there."""
        record = self._record.as_dict()
        for name, data in _methods.files(record).items():
            self._folder.put(name, data)
        if not self._folder.is_staging:  # `inasmuch run` builds the report itself, with the notebook's prose
            body = [*self._outputs, outputs.Block("<h2>Methods</h2>"), report.closing(record)]
            self._folder.put("report.html", report.build(record, self._folder, body))
        names = self._folder.finish(self._record.as_dict())
        self._finished = True
        return names


def _say_where(watch: _variables.Watch) -> None:
    if watch.moved:
        outputs.say(
            f"The last run's data have moved, as to {_variables.EARLIER}.{watch.moved[-1]}, so that they cannot be "
            "saved as this run's. Run each of the cells below again."
        )
