"""Slot studies: put each option in a text's slot, and see which sentence the model finds least surprising.

`___` in `text` is the slot. `(___)` is where the other half of a discontinuous option goes, and is otherwise left
out. An option is written as it reads in mid-sentence: "however," is an adverbial with its comma, "on the one hand, ...
on the other hand," is discontinuous, and "(nothing)" is the empty option. Its name is that without the commas.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from inasmuch import aggregate, parsing, prose
from inasmuch.corpora import downloads, explica
from inasmuch.errors import InputError, some, warn
from inasmuch.prose import Language
from inasmuch.provenance import Record, recorded
from inasmuch.studies import load as load_study
from inasmuch.studies.files.definition import SlotStudy
from inasmuch.surprisal import Scorer
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.columns import sample
from inasmuch.tables.settings import Reading, refuse
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

SLOT, OTHER_HALF, NOTHING = "___", "(___)", "(nothing)"
POSITIONS = ("initial", "between", "inside")
_SLOTS = re.compile(r"(\(___\)|___)")
_ENGLISH = Language()
_OPTIONAL = ("id", "sense", "options", "original", "context", "position")
_TIE = 1e-9  # nats
_LINKED = re.compile(r"(?:\b(?:and|but|or|so|that|because|if|when)|[:(\[“—–-]|\s\")$", re.IGNORECASE)


def name(option: str) -> str:
    """What tables call an option: its words in lower case, without commas."""
    return " ".join(re.sub(r"[,，]", "", option).lower().split())


def sense_name(study: SlotStudy, sense: str) -> str | None:
    """The study's name for a sense, which may be a whole PDTB-3 path. Belief and speech-act senses go by their base."""
    last = sense.strip().split(".")[-1].split("+")[0].casefold()
    wanted = (sense.strip().casefold(), last, re.sub(r"-as-cond$", "-as-condition", last))
    return next((known for known in study.options if known.casefold() in wanted), None)


def load(
    study: SlotStudy, items: Table = "bundled", limit: int = 0, record: Record = None, **reading: str
) -> pd.DataFrame:
    """Read and check a table with `text`, and `sense` or its own `options` (separated by |).

    Optional: `id`, `original`, `context` (read by the model, not scored) and `position` (see `fill`). In the result
    `options` is a list, and `original` is an option's name or missing.
    """
    problems = _problems(study, study.items_file(items), reading)
    table = problems.table
    problems.ids()
    for column in _OPTIONAL:
        table[column] = table.get(column, "")
    problems.lengths("text", "context")
    for row, text in table["text"].items():
        problems.articles(row, text)
    problems.unique(["text", "context", "sense", "options"], fatal=False)
    table["text"] = table["text"].str.replace(r"_{3,}", SLOT, regex=True)
    senses, lists = [], []
    for row, item in table.iterrows():
        sense = sense_name(study, item["sense"])
        own = [option.strip() or NOTHING for option in item["options"].split("|")] if item["options"] else None
        options = own or study.options.get(sense or "", [])
        for fault in _faults(study, item, options):
            problems.error(row, fault)
        senses.append(sense or item["sense"] or "all")
        lists.append(options)
    if (table["original"] != "").any():
        problems.doubt(table.index[table["original"] == ""], "no original: it is scored, but counts in no agreement.")
    table = problems.report().assign(
        sense=senses, options=lists, original=table["original"].map(lambda o: name(o) or None)
    )
    return recorded(sample(table, limit, "sense").reset_index(drop=True), study.credited(problems.source), record)


def _problems(study: SlotStudy, file: Table, given: dict[str, str]) -> Problems:
    """The items, with their texts, contexts and options as people saw them."""
    if file is study.items and study.items.name == "explica" and not study.items.exists():
        refuse("ExpliCa", **given)
        return Problems(explica.items(), downloads.source("explica"), english=False)
    reading, language = Reading.of(**given), study.language
    theirs, optional = reading.text or "text", [*_OPTIONAL, "frame"]
    sheet = Sheet.open(file, [theirs], reading=reading, language=language.code, optional=optional)
    context = sheet.context([theirs])
    sheet.rename(theirs, "text")
    table = sheet.table
    words = table.reindex(columns=["options", "original"], fill_value="")
    options = words["options"].str.split("|").explode()
    columns = [Column(table["text"], own=r"\(_{3,}\)|_{3,}"), Column(options, False), Column(words["original"], False)]
    (text, options, original), before = sheet.read_after_context(columns, context, language.separator)
    listed = options.groupby(level=0, sort=False).agg("|".join)
    table = table.assign(text=text, options=listed, original=original, context=before)
    return Problems(table, sheet.source, language.code == "en")


def _faults(study: SlotStudy, item: pd.Series, options: list[str]) -> Iterator[str]:
    names, marks = [name(option) for option in options], _SLOTS.findall(item["text"])
    if not options:
        yield f"unknown sense {item['sense']!r}. Use one of the study's ({', '.join(study.options)}) or give `options`."
    elif len(set(names)) < max(2, len(names)):
        yield "needs two or more different options, separated by |."
    elif item["original"] and name(item["original"]) not in names:
        yield f"the original {item['original']!r} is not among the options ({', '.join(names)}). Add it."
    if marks.count(SLOT) != 1 or len(marks) > 2 or not _SLOTS.sub("", item["text"]).strip():
        yield f"`text` needs words and exactly one slot, written {SLOT}."
    elif len(marks) == 1 and any("..." in option for option in options):
        yield f"an option is discontinuous. Mark the place of its other half with {OTHER_HALF}."
    if item["position"] not in ("", *POSITIONS):
        yield f"unknown position {item['position']!r}. Use {', '.join(POSITIONS)}, or leave it empty."


def fill(text: str, option: str, position: str = "", language: Language = _ENGLISH, bare: bool = False) -> str:
    """The text with the option in its slot.

    In `initial` position the option, or the word after an empty one, gets a capital. `between` two clauses, an
    adverbial or the empty option follows a semicolon, and any other option turns a semicolon into a comma. `inside` a
    clause, the option goes in bare and the punctuation stays. With no position, it is `initial` at the start of a
    sentence and otherwise `between`.

    With `bare`, every option goes in without a comma and the text keeps its own punctuation, so that the sentences
    differ in the option's words alone.
    """
    result, *rest = _SLOTS.split(text)
    marks, halves = rest[::2], ["" if option == NOTHING else half.strip() for half in option.split("...")]
    if len(halves) > len(marks):
        raise InputError(f"{option!r} has more parts than {text!r} has slots. Mark the other half with {OTHER_HALF}.")
    for number, (mark, after) in enumerate(zip(marks, rest[1::2], strict=True)):
        if mark == SLOT or len(halves) > 1:
            result = _put(result, halves[number % len(halves)], after, position if mark == SLOT else "", language, bare)
        else:
            result = _put(result, "", after, "initial" if _opens_sentence(result) else "inside", language, bare)
    return result


def _opens_sentence(before: str) -> bool:
    before = re.sub(r"(^|\s)[\"'“‘(\[]+$", "", before).rstrip()
    return not before or prose.ends_sentence(before)


def _put(before: str, word: str, after: str, position: str, language: Language, bare: bool) -> str:
    position = position or ("initial" if _opens_sentence(before) else "between")
    adverbial, left = word.endswith(language.comma), before.rstrip()
    if bare or position == "inside" or re.match(r"\s*[.;:!?]", after):
        word = word.removesuffix(language.comma)
    elif adverbial or not word:
        after = re.sub(rf"^\s*{re.escape(language.comma)}", "", after)  # the option brings its own comma
        if position == "between" and language.space and not _LINKED.search(left):
            before = left.rstrip(",;") + "; "
    elif position == "between" and left.endswith(";"):
        before = left[:-1] + language.comma + language.space
    if not word:
        after = after.lstrip()
        if position == "inside" and left.endswith(",") and after.startswith(","):  # both commas were the word's own
            before, after = left[:-1], after[1:]
        elif after[:1] in tuple(",.;:!?"):
            before = before.rstrip(" ,")
    capital = position == "initial" and language.capitalize
    return before + (prose.capitalized(word + after) if capital else word + after)


def candidates(study: SlotStudy, items: pd.DataFrame, bare: bool = False) -> pd.DataFrame:
    """A row per item and option, indexed by `item`: `id`, `sense`, `option`, `context` and `sentence` (see `fill`)."""
    rows = [
        (item.id, item.sense, name(o), item.context, fill(item.text, o, item.position, study.language, bare))
        for item in items.itertuples()
        for o in item.options
    ]
    return pd.DataFrame(rows, columns=["id", "sense", "option", "context", "sentence"]).rename_axis("item")


def score(study: SlotStudy, candidates: pd.DataFrame, scorer: Any) -> pd.DataFrame:
    """Add each sentence's `mean` and `sum` of surprisal, and by the sum its `probability` among the options."""
    options = {"separator": study.language.separator, "names": "item " + candidates["id"]}
    tokens = scorer.tokens(candidates["context"], candidates["sentence"], **options)
    table = candidates.assign(mean=aggregate.mean(tokens), sum=aggregate.total(tokens))
    return table.assign(probability=table.groupby("id")["sum"].transform(lambda sums: softmax(-sums.to_numpy())))


def choose(scored: pd.DataFrame, items: pd.DataFrame, by: str = "mean") -> pd.DataFrame:
    """`id`, `sense`, `original`, `predicted` (the option with the lowest `by`), `tied`, `options` (how many), `best`.

    On a tie, `best` lists the tied options with " | " between them, and they share the credit in everything that
    `choices` computes; `predicted` shows the first. An item with an unscored option has no prediction.
    """
    if by not in ("mean", "sum"):
        raise InputError(f"The measure is {by!r}. Use 'mean' or 'sum'.")
    groups = scored.groupby("id", sort=False)[by]
    complete = groups.transform("count") == groups.transform("size")
    if not complete.all():
        unscored = some(scored.loc[~complete, "id"].unique())
        warn(f"Item {unscored}: an option has no score, so there is no prediction. A one-token text needs bos=True.")
    lowest = scored[complete & (scored[by] <= groups.transform("min") + _TIE)].groupby("id")["option"]
    table = items[["id", "sense", "original"]]
    return table.assign(
        predicted=table["id"].map(lowest.first()),
        tied=table["id"].map(lowest.size()) > 1,
        options=table["id"].map(groups.size()),
        best=table["id"].map(lowest.agg(" | ".join)),
    )


def rank_connectives(
    arg1: str, arg2: str, sense: str, scorer: Any = None, options: Sequence[str] | None = None
) -> pd.DataFrame:
    """Rank the connectives that can join `arg1` and `arg2` in a PDTB-3 `sense`, such as "Reason" or "Contrast".

    Each is tried in the same sentence, with and without a comma, and as a new sentence. `probability` is the share of
    the whole text's probability that falls to the connective, over its joins; `text` is its most probable one. `scorer`
    defaults to GPT-2. `options` replaces the sense's connectives, and is written as in a study file.

    >>> table = rank_connectives("We took the stairs.", "The lift was broken.", "Reason", options=["for", "because"])
    >>> table["connective"].tolist()
    ['because', 'for']
    """
    study = load_study("connectives", "slot")
    if not arg1.strip() or not arg2.strip() or SLOT in arg1 + arg2:
        raise InputError(f"Give two arguments as plain text, with no {SLOT} in them.")
    if not (options := options or study.options.get(sense_name(study, sense) or "")):
        raise InputError(f"Unknown sense {sense!r}. Use one of {', '.join(study.options)}, or give `options`.")
    right = prose.before_marker(parsing.mid_sentence(arg2.strip()), "sentence", _ENGLISH)
    left = parsing.mid_sentence(arg1.strip())
    frames = [f"{OTHER_HALF} {prose.before_marker(left, join, _ENGLISH)} {SLOT} {right}" for join in _ENGLISH.joins]
    texts = pd.DataFrame(
        [(name(o), fill(frame, o)) for o in options for frame in frames], columns=["connective", "text"]
    )
    texts = texts.drop_duplicates(ignore_index=True)
    texts["log_p"] = -aggregate.total((scorer or Scorer()).tokens("", texts["text"]))
    table = (
        texts.sort_values("log_p", ascending=False)
        .groupby("connective", as_index=False)
        .agg(log_p=("log_p", logsumexp), text=("text", "first"))
    )
    table["probability"] = softmax(np.asarray(table["log_p"], float))
    return table.sort_values("probability", ascending=False, ignore_index=True)[["connective", "probability", "text"]]
