"""A run in a few lines: its title, question, verdict and answer. Reports and indexes both show these."""

from collections.abc import Iterable
from html import escape
from typing import Any

from inasmuch.environment import shipped, short_names
from inasmuch.results.folder import RECORD, read_record
from inasmuch.results.record import is_stored, model_name, model_written
from inasmuch.results.wording import labels

DATA = ("study", "corpus", "stimuli", "scores", "ratings", "items")  # the parameters that name a run's data
_OURS = " <em>The items are model-written, so this shows the method and is no evidence about the language.</em>"
_RESULT = '<div class="result mathjax_ignore tex2jax_ignore">'


def setting(record: dict[str, Any], whole: bool = False) -> str:
    """A run's data and models, as they follow its name. The `whole` of it has their owners and the sample too."""
    parameters, models = record.get("parameters", {}), record.get("models", [])
    given = _data_parameters(record)
    if len(given) > 1 and record["notebook"].startswith(given.get("study", "/")):
        del given["study"]
    parts = []
    if given:
        parts.append("on " + ", ".join(labels()["data"].get(f"{name} {value}", value) for name, value in given.items()))
    if names := list(dict.fromkeys(model_name(entry) for entry in models if entry.get("model"))):
        parts.append("with " + ", ".join(names if whole else short_names(names)))
    text = ", ".join(parts)
    if is_stored(models):
        text += " (stored scores)"
    if whole and parameters.get("limit"):
        text += f" (a sample, limit {parameters['limit']})"
    return text


def _data_parameters(record: dict[str, Any]) -> dict[str, str]:
    parameters = record.get("parameters", {})
    return {name: str(parameters[name]) for name in DATA if parameters.get(name)}


def title(record: dict[str, Any]) -> str:
    name = record["notebook"].replace("_", " ")
    return f"{name[:1].upper()}{name[1:]} {setting(record, whole=True).strip()}".strip()


def verdict(found: dict[str, Any]) -> str:
    """The verdict of a headline or a finding, in its colour, or nothing if it has none."""
    if not found.get("verdict"):
        return ""
    look = {"held": "held", "inconclusive": "open"}.get(found["verdict"], "failed")
    return f'<b class="{look}">{escape(found["verdict"].capitalize())}.</b> '


def answer(record: dict[str, Any]) -> str:
    """A run's claim, verdict, answer and values."""
    headline = record["headline"]
    text = verdict(headline) + escape(headline["answer"])
    if model_written(source["credit"] for source in record["data"]):
        text += _OURS
    if record["parameters"].get("limit"):
        text += " <em>This is a sample, so it gets no verdict.</em>"
    paragraphs = [f"<p>{part}</p>" for part in (escape(headline.get("claim", "")), text) if part]
    return "".join(paragraphs) + _values(headline)


def _values(headline: dict[str, Any]) -> str:
    rows = headline.get("rows")
    if not rows:
        return ""
    lines = [_row("th", rows[0]), *(_row("td", row.values()) for row in rows)]
    markup = f"<figure style='margin:0'><table>{''.join(lines)}</table></figure>"
    if headline["more_rows"]:
        markup += f"<p>headline.csv has {headline['more_rows']} more rows.</p>"
    return markup


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def result(record: dict[str, Any]) -> str:
    """A run's question and its answer."""
    return f"{_RESULT}<p><b>{escape(record['headline']['question'])}</b></p>{answer(record)}</div>"


def finding(found: dict[str, Any]) -> str:
    return f"{_RESULT}<p><i>{escape(found['claim'])}</i></p><p>{verdict(found)}{escape(found['answer'])}</p></div>"


def sample_notice(record: dict[str, Any]) -> str:
    """What a sample's report says first: that it is one, and what the reference run found on all of the same data."""
    limit = record["parameters"]["limit"]
    markup = (
        f"<p><b>This is a sample</b> (limit {escape(str(limit))}), so it gives rough estimates and no verdicts. For "
        "all the data, run it with a limit of 0.</p>"
    )
    if full := _full_run(record):
        headline = full["headline"]
        markup += (
            f"<p><b>The reference run</b> is the full one, {escape(setting(full))}. {escape(headline['question'])} "
            f"{escape(headline.get('claim', ''))}</p><p>{verdict(headline)}{escape(headline['answer'])}</p>"
            f"{_values(headline)}"
        )
    return f'<div class="note sample">{markup}</div>'


def reference_runs() -> dict[str, dict[str, Any]]:
    """The records of the reference run that ships with inasmuch, by folder."""
    root = shipped("figures", "reference")
    return {path.parent.relative_to(root).as_posix(): read_record(path.parent) for path in sorted(root.rglob(RECORD))}


def _full_run(sample: dict[str, Any]) -> dict[str, Any] | None:
    """The reference run that asks the same question of all the same data, with the same models if there is one."""
    if "headline" not in sample:
        return None
    whole = [run for run in reference_runs().values() if "headline" in run and not run["parameters"].get("limit")]
    same = [run for run in whole if _subject(run) == _subject(sample)]
    return max(same, key=lambda run: len(_model_names(run) & _model_names(sample)), default=None)


def _subject(record: dict[str, Any]) -> tuple[object, ...]:
    credits = {source["credit"] for source in record["data"] if source["credit"]}
    return record["notebook"], record["headline"]["question"], _data_parameters(record), credits


def _model_names(record: dict[str, Any]) -> set[str]:
    return set(map(model_name, record["models"]))
