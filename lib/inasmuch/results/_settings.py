"""The settings that a report lists: those that can change a result, and that the methods paragraph does not give."""

from html import escape
from typing import Any

from inasmuch.environment import HARDWARE, SCORING
from inasmuch.results.summary import DATA
from inasmuch.results.wording import labels

_TOLD_ELSEWHERE = {*DATA, *SCORING, "model", "models", "mask_model", "revision", "bos", "limit", "stored"}


def page(record: dict[str, Any]) -> str:
    """A paragraph of HTML, or nothing if no such setting was given."""
    given = record["parameters"] | record.get("reading", {})
    # A column that has its parameter's name, or a value called "usual", tells a reader nothing.
    settings = [
        f"{labels()['settings'].get(name, name.replace('_', ' '))}: {_in_words(value)}"
        for name, value in given.items()
        if name not in (*_TOLD_ELSEWHERE, *HARDWARE, "out") and value not in ("", [], name, "usual")
    ]
    sentences = [f"<b>Settings.</b> {escape('; '.join(settings))}."] if settings else []
    for source in record["data"]:
        if changes := ", ".join(f"{kind} ({count:,})" for kind, count in source.get("changed", {}).items()):
            sentences.append(escape(f"Changed on reading {source['name']}: {changes}."))
    return f'<p class="mathjax_ignore tex2jax_ignore">{" ".join(sentences)}</p>' if sentences else ""


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
