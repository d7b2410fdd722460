"""The `score` command: the rows of a user's table, with the surprisal of each."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import inasmuch
from inasmuch import word_rows
from inasmuch._cli import layouts
from inasmuch.errors import InputError, some
from inasmuch.tables.columns import beside, names


def score(arguments: Namespace) -> pd.DataFrame:
    _check_flags(arguments)
    layout = layouts.read(arguments)
    scorer, rows = _scorer(arguments), layout.rows
    if layout.words:
        settings = (arguments.previous, arguments.language, arguments.spaced)
        added = word_rows.scored(layout.words, scorer, names(arguments.add), *settings, **_options(arguments, True))
    elif arguments.regions:
        added = _by_region(layout, scorer, arguments)
    else:
        added = _by_token_or_word(layout, scorer, arguments)
        if arguments.level == "item":
            added = _by_text(added, names(arguments.measures.lower()))
        else:
            rows = layouts.repeated(rows, added["item"].to_numpy())
    if arguments.provenance:
        facts = scorer.provenance | {name: getattr(arguments, name) for name in ("unit", "temperature", "corrected")}
        if arguments.max_context is not None:
            facts["max_context"] = arguments.max_context
        added = added.assign(**{name: "none" if value is None else value for name, value in facts.items()})
    return beside(rows, added)


def _check_flags(arguments: Namespace) -> None:
    def given(*flags: str) -> list[str]:
        return [f"--{flag}" for flag in flags if getattr(arguments, flag)]

    by_cell = given("word", "regions")
    if not arguments.word and (flags := given("add", "previous")):
        raise InputError(f"{some(flags)} is for a table with a word per row. Name its column with --word.")
    if by_cell and (arguments.segmentation or arguments.level == "token"):
        raise InputError(f"{by_cell[0]} gives a row for each of your cells. Leave out --level and --segmentation.")
    if not by_cell and arguments.level != "word" and given("segmentation", "parser", "tags", "corrected"):
        raise InputError("--segmentation, --parser, --tags and --corrected are about words. Add --level word.")
    if arguments.end and (by_cell or arguments.level == "word"):
        raise InputError("--end adds a token to a text. Use it with --level item or --level token.")
    if arguments.conditions and arguments.segmentation:
        raise InputError("One --segmentation cannot fit several --conditions. Score each with --text.")


def _scorer(arguments: Namespace) -> "inasmuch.Scorer":
    return inasmuch.Scorer(
        arguments.model,
        revision=arguments.revision,
        bos=not arguments.no_bos if arguments.bos is None else arguments.bos,
        cache=not arguments.no_cache,
        hints=False,
        prefix_space=arguments.prefix_space or None,
        **{name: getattr(arguments, name) for name in ("pll", "endpoint", "tokenizer", "dtype")},
        **{name: getattr(arguments, name) for name in ("device", "device_map", "scheduler")},
    )


def _options(arguments: Namespace, words: bool) -> dict[str, Any]:
    """The arguments of `Scorer.words`, or of `Scorer.tokens`."""
    options = {name: getattr(arguments, name) for name in ("separator", "unit", "temperature", "max_context")}
    options["measures"] = [name for name in names(arguments.measures.lower()) if name != "surprisal"]
    if words and arguments.language != "en" and not arguments.tags:
        options["parser"] = arguments.language
    flags = ["windows", "tags", "corrected", "parser"] if words else ["windows", "end"]
    return options | {name: getattr(arguments, name) for name in flags if getattr(arguments, name)}


def _by_token_or_word(layout: layouts.Layout, scorer: "inasmuch.Scorer", arguments: Namespace) -> pd.DataFrame:
    texts, options = layout.texts, _options(arguments, arguments.level == "word")
    options["names"] = f"{arguments.file}, " + texts["name"]
    if arguments.level == "word":
        segmentation = layout.rows.get(arguments.segmentation)
        return scorer.words(texts["context"], texts["text"], segmentation=segmentation, **options)
    return scorer.tokens(texts["context"], texts["text"], **options)


def _by_text(tokens: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    groups = tokens.groupby("item")
    values = groups["surprisal"]
    summary = {"n_tokens": values.count(), "surprisal": values.sum(min_count=1), "mean_surprisal": values.mean()}
    for name in measures:
        if name != "surprisal":  # as for a word, the plain name is the first token's value
            summary |= {name: groups[name].first(skipna=False), f"mean_{name}": groups[name].mean()}
    flags = {name: groups[name].max() for name in ("spans_join", "windows") if name in tokens}
    return pd.DataFrame(summary | flags)


def _by_region(layout: layouts.Layout, scorer: "inasmuch.Scorer", arguments: Namespace) -> pd.DataFrame:
    """An empty region has no value."""
    texts, options = layout.texts, _options(arguments, True)
    options["names"] = f"{arguments.file}, " + texts["name"]
    scores = scorer.words(texts["context"], texts["text"], segmentation=texts["regions"], **options)
    scores = scores.drop(columns=["item", "word", "start", "end"]).set_axis(np.flatnonzero(layout.rows["text"] != ""))
    return scores.reindex(range(len(layout.rows)))
