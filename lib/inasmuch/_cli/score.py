"""The `score` command, for a table with a text per row, a word per row, or a column per region or per condition."""

import re
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import inasmuch
from inasmuch import prose, tables, word_rows
from inasmuch.errors import InputError, some
from inasmuch.tables import shown, word_order
from inasmuch.tables.columns import beside, names

_LONG = 2_000  # characters; a longer cell stands only on its item's first row, or the output would be quadratic
_LIKE_CONTEXT = re.compile("(?i)context|prefix|preamble|prompt|^ctx$")
_Scored = tuple[pd.DataFrame, pd.DataFrame]  # the user's columns and ours, with the same number of rows


def score(arguments: Namespace) -> pd.DataFrame:
    _check_flags(arguments)
    read = _word_rows if arguments.word else _regions if arguments.regions else _texts
    scorer, (given, added) = read(arguments)
    if arguments.provenance:
        settings = {name: getattr(arguments, name) for name in ("unit", "temperature", "corrected")}
        added = added.assign(**{k: "none" if v is None else v for k, v in (scorer.provenance | settings).items()})
    return beside(given, added)


def _check_flags(arguments: Namespace) -> None:
    def given(*flags: str) -> list[str]:
        return [f"--{flag}" for flag in flags if getattr(arguments, flag)]

    if len(layouts := given("text", "word", "regions", "conditions")) > 1:
        raise InputError(f"{' and '.join(layouts)} name different layouts. Give one of them.")
    if not arguments.word and (flags := given("by", "order", "add", "previous", "spaced")):
        raise InputError(f"{some(flags)} is for a table with a word per row. Name its column with --word.")
    if arguments.word or arguments.regions:
        if arguments.segmentation or arguments.level == "token":
            raise InputError(f"{layouts[0]} gives a row for each of your cells. Leave out --level and --segmentation.")
    elif arguments.level != "word" and given("segmentation", "parser", "tags", "corrected"):
        raise InputError("--segmentation, --parser, --tags and --corrected are about words. Add --level word.")
    if arguments.end and (arguments.word or arguments.regions or arguments.level == "word"):
        raise InputError("--end adds a token to a text. Use it with --level item or --level token.")
    if arguments.language != "en" and "zipf" not in names(arguments.add) and arguments.level != "word":
        raise InputError("--language is for --add zipf and for --level word. Leave it out.")
    if arguments.conditions and arguments.segmentation:
        raise InputError("One --segmentation cannot fit several --conditions. Score each with --text.")


def _scorer(arguments: Namespace) -> "inasmuch.Scorer":
    return inasmuch.Scorer(
        arguments.model,
        revision=arguments.revision,
        bos=not arguments.no_bos if arguments.bos is None else arguments.bos,
        cache=not arguments.no_cache,
        pll=arguments.pll,
        tokenizer=arguments.tokenizer,
    )


def _options(arguments: Namespace, words: bool) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in ("separator", "unit", "temperature")}
    options["measures"] = [name for name in names(arguments.measures.lower()) if name != "surprisal"]
    wanted = ["windows", *(["tags", "corrected", "parser"] if words else ["end"])]
    options |= {"parser": arguments.language} if words and arguments.language != "en" and not arguments.tags else {}
    return options | {name: getattr(arguments, name) for name in wanted if getattr(arguments, name)}


def _read(arguments: Namespace, *layouts: list[str], lines: str | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """The table, and each row's context."""
    named, file = [name for name in (arguments.context, arguments.segmentation) if name], arguments.file
    table = tables.read(
        file,
        *([*layout, *named] for layout in layouts),
        optional=["context"] if arguments.context is None else [],
        lines=None if named else lines,
        remedy="Or name your own columns: --text and --context, or --word and --by for a word per row.",
    )
    own = [name for layout in layouts for name in layout if name in table]
    if arguments.context or (arguments.context is None and "context" in table.columns.difference(own)):
        contexts = shown.text(table[arguments.context or "context"], file, optional=True)
        if not arguments.context:
            shown.check_context(contexts, table[own].agg(" ".join, axis=1) if own[1:] else table[own[0]], file)
        return table, contexts
    for column in table.columns.difference(own) if arguments.context is None else ():
        if _LIKE_CONTEXT.search(column) and table[column].str.contains(r"\w \w").any():
            raise InputError(f"{file}: is `{column}` the context? Give --context {column}, or --context '' for none.")
    return table, pd.Series("", table.index)


def _texts(arguments: Namespace) -> tuple["inasmuch.Scorer", _Scored]:
    if columns := [arguments.text] if arguments.text else names(arguments.conditions):
        table, context = _read(arguments, columns)
    else:
        table, context = _read(arguments, ["continuation"], ["text"], lines="text")
        columns = list(table.columns.intersection(["continuation", "text"]))
        _check_layout(table, columns, context, arguments.file)
    cells = pd.DataFrame({column: shown.text(table[column].str.rstrip(), arguments.file) for column in columns})
    for column in columns:
        if (empty := table.index[cells[column] == ""]).size:
            raise InputError(
                f"{arguments.file}, row {some(empty, 20)}: `{column}` is empty. Fill it in or remove the row."
            )
        shown.check_prose(cells[column], arguments.file)
    texts, contexts = cells.to_numpy().ravel(), list(context.repeat(len(columns)))
    labels = [f"{arguments.file}, row {row}{f', {c}' if columns[1:] else ''}" for row in table.index for c in columns]
    if arguments.conditions:
        table = _long(table, columns, "condition")
    scorer, options = _scorer(arguments), _options(arguments, arguments.level == "word")
    options["names"] = labels
    if arguments.level == "word":
        scores = scorer.words(contexts, texts, segmentation=table.get(arguments.segmentation), **options)
    else:
        scores = scorer.tokens(contexts, texts, **options)
    if arguments.level != "item":
        return scorer, (_repeated(table, scores["item"].to_numpy()), scores)
    groups = scores.groupby("item")
    values = groups["surprisal"]
    summary = {"n_tokens": values.count(), "surprisal": values.sum(min_count=1), "mean_surprisal": values.mean()}
    for name in options["measures"]:  # as for a word, the plain name is the first token's value
        summary |= {name: groups[name].first(skipna=False), f"mean_{name}": groups[name].mean()}
    flags = {name: groups[name].max() for name in ("spans_join", "windows") if name in scores}
    return scorer, (table, pd.DataFrame(summary | flags))


def _check_layout(table: pd.DataFrame, columns: list[str], contexts: pd.Series, file: str) -> None:
    """Where no flag names the column of texts, it must be plain which it is, and that its cells are not one text."""
    if columns[1:]:
        raise InputError(f"{file}: which is to be scored? Give --text continuation or --text text.")
    is_word = table[columns[0]].str.fullmatch(r"\s*[^\s\u0e00-\u9fff]+\s*")
    if contexts.eq("").all() and len(table) > 2 and is_word.mean() > 0.9 and word_order.may_be_ordered(table):
        raise InputError(
            f"{file}: each row has one word. If they form texts, give --word {columns[0]} and --by. To score each "
            f"alone, give --text {columns[0]}."
        )


def _regions(arguments: Namespace) -> tuple["inasmuch.Scorer", _Scored]:
    """A row's regions are joined into one text. An empty region has no value."""
    columns = names(arguments.regions)
    table, context = _read(arguments, columns)
    seen = [shown.text(table[column].str.strip(), arguments.file, optional=True) for column in columns]
    cells = np.array(seen, object).T
    if (empty := table.index[(cells == "").all(axis=1)]).size:
        raise InputError(
            f"{arguments.file}, row {some(empty, 20)}: every region is empty. Fill one in or remove the row."
        )
    cuts = [list(filter(None, row)) for row in cells]
    texts = ["".join(prose.spaced(cut, arguments.separator)) for cut in cuts]
    scorer, labels = _scorer(arguments), [f"{arguments.file}, row {row}" for row in table.index]
    scores = scorer.words(list(context), texts, segmentation=cuts, names=labels, **_options(arguments, True))
    scores = scores.drop(columns=["item", "word", "start", "end"]).set_axis(np.flatnonzero(cells.ravel() != ""))
    return scorer, (_long(table, columns, "region"), scores.reindex(range(cells.size)))


def _word_rows(arguments: Namespace) -> tuple["inasmuch.Scorer", _Scored]:
    by, order = names(arguments.by), names(arguments.order)
    table = tables.read(
        arguments.file,
        [arguments.word, *by, *order, *filter(None, [arguments.context])],
        numeric=order,
        labels=by,
        remedy="Or give your own columns' names to --word, --by and --order.",
    )
    layout = word_order.arrange(table, arguments.word, by, order, arguments.context, arguments.file)
    scorer, settings = _scorer(arguments), (arguments.previous, arguments.language, arguments.spaced)
    added = word_rows.scored(layout, scorer, names(arguments.add), *settings, **_options(arguments, True))
    return scorer, (table, added)


def _long(table: pd.DataFrame, columns: list[str], kind: str) -> pd.DataFrame:
    """A row for each of these cells, which `kind` names and `text` holds."""
    cells = pd.DataFrame({kind: columns * len(table), "text": table[columns].to_numpy().ravel()})
    return beside(_repeated(table.drop(columns=columns), np.arange(len(table)).repeat(len(columns))), cells)


def _repeated(table: pd.DataFrame, items: np.ndarray) -> pd.DataFrame:
    first = np.diff(items, prepend=-1) != 0
    columns = {}
    for name, column in table.items():
        cells, long = column.to_numpy(object)[items], (column.str.len() > _LONG).to_numpy()[items]
        cells[long & ~first] = ""
        columns[name] = pd.Series(cells, dtype=object)
    return pd.DataFrame(columns, range(len(items)))
