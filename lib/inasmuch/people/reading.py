"""Word-by-word measurements of people, such as reading times and ERPs, and the predictors that go beside them."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from inasmuch import tables, word_rows
from inasmuch.corpora import measured
from inasmuch.errors import InputError, some
from inasmuch.people import _items
from inasmuch.provenance import Record, Source, recorded
from inasmuch.tables import numbers, word_order
from inasmuch.tables.columns import as_read, names, sample
from inasmuch.tables.settings import NONE, Reading, refuse
from inasmuch.tables.sheet import Sheet

if TYPE_CHECKING:
    from inasmuch.surprisal import Scorer

__all__ = ["load", "score", "spilled"]
_PUBLIC = {  # the reader, then `by`, `order` and the usual responses
    "natural-stories": (measured.natural_stories, "item", "zone", "meanItemRT"),
    "ucl": (measured.ucl, "sent_id", "context_length", "N400,RTfirstpass,self_paced_reading_time"),
}
_RESERVED = re.compile(  # names that a covariate cannot keep: our own columns, and what R does not take
    r"(word(_id)?|text|item|unit|token|form|participant|response|system|value|position|length|zipf|surprisal|entropy"
    r"|row|skipped|condition|region|reading|fit|x\d+)(_prev\d+)?|[\d_].*|if|in|for|class|next|function|repeat|scale"
)
MILLISECONDS = 30  # no typical time in milliseconds is shorter, and no typical count or amplitude is larger
_SLIDER = 100  # the top of the longest usual rating scale


@dataclass(frozen=True)
class Readings:
    """A table of measurements, taken apart. `load` describes the parts."""

    rows: pd.DataFrame
    row_numbers: pd.Index
    words: pd.DataFrame
    observations: pd.DataFrame
    covariates: list[str]
    surprisals: pd.DataFrame
    grouping: str
    questions: int
    published: pd.DataFrame


def load(
    corpus: tables.Table = "natural-stories",
    word: str = "word",
    by: str = "",
    order: str = "",
    response: str = "",
    participant: str = "",
    limit: int = 0,
    record: Record = None,
    *,
    hold_out: str = "",
    zeros: str = "",
    surprisal: str = "",
    system: str = "",
    covariates: str = "",
    labels: str = "",
    language: str = "en",
    **reading: str,
) -> Readings:
    """Read a `corpus` of measurements: "natural-stories", "ucl", a table with a word per row, or a folder of such.

    These arguments name a table's columns, with commas between several: `word`; `by`, which tells the texts apart;
    `order`, which numbers a text's words; `response`, what was measured; `participant`; `hold_out`, which groups the
    conditions of one item; `covariates`; `surprisal`, for values computed elsewhere; `system`, the model of each such
    row; and `labels`, any others that you need. `zeros` says whether a 0 is a skipped word ("skip") or a value
    ("keep"). By default it is a skip in a duration only. `limit` takes a seeded sample of texts. `record`, `language`
    and the `reading` settings are as in `tables.read`.

    Each word of each text has a `word_id`. The result has these attributes:

    - `words`: by `word_id`, in reading order, with `text`, `item`, `position` (from 1), `word` and `context`.
    - `observations`: a row per value, with `word_id`, `participant`, `response`, `value`, the covariates, whether it
      was `skipped`, and its place among `rows` as `row`. Missing values have no row.
    - `rows`: the table as it was given, by `word_id`, without the `questions` rows of comprehension questions.
    - `row_numbers`: where each of those stands in the file.
    - `covariates`: their columns' names. A covariate of text has a column for each level but the first.
    - `surprisals`: those that the table brought, by `word_id`, with a column per model.
    - `grouping`: a phrase that says how the items were found.
    - `published`: the regressions that the authors of "ucl" report. It is empty for any other corpus.

    >>> table = pd.DataFrame({"item": 1, "word": ["Nora", "left", "early."], "rt": [310, 0, 420]})
    >>> load(table, by="item", response="rt", hold_out="item").observations["skipped"].tolist()
    [False, True, False]
    """
    source = "the table" if isinstance(corpus, pd.DataFrame) else str(corpus)
    if source in _PUBLIC:
        refuse(source, by=by, order=order, participant=participant, word=word != "word", **reading)
        _, by, order, usual = _PUBLIC[source]
        response = response or usual
    elif not response or not by:
        raise InputError(
            f"{source} is not one of {some(_PUBLIC)}, so set the parameters that name its columns: `response` (what "
            "was measured), `by` (what tells the texts apart), `word`, and `order` (what numbers a text's words)."
        )
    labelling = names([*names(by), participant, *names(hold_out), system, *names(labels)])
    numeric = [*names(order), *names(response), *names(surprisal), *names(covariates)]
    sheet = _sheet(corpus, source, word, labelling, numeric, language, reading)
    participant = participant or word_order.participants(sheet.table)
    missing = sheet.reading.missing

    layout = word_order.arrange(sheet, word, names(by), names(order), participant, gaps=bool(surprisal))
    whole = recorded(as_read(sheet.table, *layout.read), sheet.source, record)
    is_word = layout.places >= 0
    table = whole[is_word]
    ids = pd.Series(layout.places[is_word], table.index, name="word_id")

    words = layout.words.rename_axis("word_id")
    items, grouping = _grouped(words, table.drop(columns=[word, *names(response)]), ids, names(hold_out))
    words = words.assign(item=words["text"].map(items), position=words.groupby("text").cumcount() + 1)
    sampled = sample(words.drop_duplicates("text"), limit)["text"]
    words = words[words["text"].isin(sampled)]
    is_kept = ids.isin(words.index)
    if source == "ucl":  # its first words were added only as context
        is_kept &= table["context_length"] > 0
    rows, ids = table[is_kept], ids[is_kept]

    keys = _measurements(rows, ids, participant, system, source)
    added = _covariates(rows, names(covariates), source, missing)
    observations = _observations(rows, keys, added, names(response), source, missing)
    return Readings(
        rows=rows.set_axis(pd.Index(ids)),
        row_numbers=rows.index,
        words=words,
        observations=observations.assign(skipped=_skips(observations, zeros)),
        covariates=list(added),
        surprisals=_surprisals(rows, ids, names(surprisal), system, source, missing).reindex(words.index),
        grouping=grouping,
        questions=len(whole) - len(table),
        published=measured.ucl_regressions() if source == "ucl" else pd.DataFrame(),
    )


def score(words: pd.DataFrame, scorer: "Scorer", **options: Any) -> pd.DataFrame:
    """The `surprisal` of each of the `words` from `load`, in nats, given what people had read before it.

    The `scorer` must be a causal model. `options` are those of `Scorer.words`, such as `max_context`, and `measures`
    adds columns.

    >>> from inasmuch import Scorer
    >>> table = pd.DataFrame({"item": 1, "word": ["Nora", "locked", "the", "door."], "rt": [310, 380, 290, 420]})
    >>> words = load(table, by="item", response="rt", hold_out="item").words
    >>> score(words, Scorer("distilbert/distilgpt2"))["surprisal"].round(1).tolist()
    [12.6, 10.6, 2.4, 4.5]
    """
    if scorer.provenance.get("pll"):
        raise InputError(f"{scorer.name} is a masked model, so it sees words that readers had not. Use a causal one.")
    texts = words[["text", "position", "word", "context"]]
    scored = word_rows.score(texts, scorer, "word", "text", "position", context="context", markup="literal", **options)
    return scored[["surprisal", *names(options.get("measures"))]]


def spilled(predictors: pd.DataFrame, words: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each column of `predictors` for a word, and as `NAME_prev1` and so on for the `count` words before it.

    `words` comes from `load`, and `predictors` has its index. Values are missing where the text has no earlier word.

    >>> words = pd.DataFrame({"text": ["a", "a", "b"], "after_gap": False})
    >>> spilled(pd.DataFrame({"length": [4, 6, 3]}), words, 1)["length_prev1"].tolist()
    [nan, 4.0, nan]
    """
    if not 0 <= count <= 10:
        raise InputError(f"spillover is {count}. Give a number of words from 0 to 10.")
    own = predictors.reindex(words.index)
    unbroken = own.groupby([words["text"], words["after_gap"].cumsum()])
    earlier = [unbroken.shift(back).add_suffix(f"_prev{back}") for back in range(1, count + 1)]
    return pd.concat([own, *earlier], axis=1)


def _sheet(
    corpus: tables.Table,
    source: str,
    word: str,
    labels: list[str],
    numeric: list[str],
    language: str,
    reading: dict[str, str],
) -> Sheet:
    needed = [word, *labels, *numeric]
    if source not in _PUBLIC:
        remedy = "Set the parameters `word`, `by`, `order` and `response` to your own columns' names."
        options: dict[str, Any] = {"numeric": numeric, "labels": labels, "remedy": remedy, "language": language}
        return Sheet.open(corpus, needed, reading=Reading.of(**reading), **options)
    sources: list[Source] = []
    table = _PUBLIC[source][0](sources.append)
    if lacking := [name for name in needed if name not in table]:
        raise InputError(f"{source} has no column {some(lacking)}. It has {some(table.columns, 30)}.")
    return Sheet(table, sources[0], Reading(context=NONE, markup="literal", missing=NONE))  # as it was published


def _grouped(words: pd.DataFrame, table: pd.DataFrame, ids: pd.Series, hold_out: list[str]) -> tuple[pd.Series, str]:
    """The item of each text, and how that was found."""
    texts = table.groupby(ids.map(words["text"]).to_numpy(), sort=False)
    if hold_out:
        items = texts[hold_out].first().astype(str).agg(", ".join, axis=1)
        return items, f"going by the column `{'` and `'.join(hold_out)}`"
    joined = words.groupby("text")["word"].agg(" ".join)
    constant = texts.first().loc[joined.index, texts.nunique().max() == 1]
    return _items.find(joined, constant, "hold_out")


def _measurements(rows: pd.DataFrame, ids: pd.Series, participant: str, system: str, source: str) -> pd.DataFrame:
    """`word_id`, `participant` and `row`, for each row that is not another system's copy of a measurement."""
    keys = ids.to_frame().assign(participant="")
    if participant:
        keys["participant"] = rows[participant].astype(str).str.strip()
        if (empty := rows.index[keys["participant"] == ""]).size:
            raise InputError(f"{source}, row {some(empty)}: `{participant}` is empty. Fill it in or remove the row.")
    groups = [ids, keys["participant"]]
    if system:
        groups.append(rows[system])
    repetition = keys.groupby(groups).cumcount()
    if not participant and repetition.any():
        raise InputError(
            f"{source}, row {repetition.idxmax()}: a word has several rows. If they are people's, name their column as "
            "`participant`. If they hold several models' surprisals, name the column of models as `system`."
        )
    is_copy = keys.assign(repetition=repetition).duplicated()
    return keys.assign(row=range(len(keys)))[~is_copy]


def _observations(
    rows: pd.DataFrame, keys: pd.DataFrame, covariates: pd.DataFrame, responses: list[str], source: str, missing: str
) -> pd.DataFrame:
    parts = []
    for name in responses:
        part = keys.assign(response=name, value=numbers.measured(rows, name, source, missing))
        if part["value"].nunique() < 2:
            raise InputError(f"{source}: {name} is empty or constant. Name a column of measurements as `response`.")
        parts.append(part.join(covariates))
    return pd.concat(parts, ignore_index=True).dropna(subset="value")


def _skips(observations: pd.DataFrame, zeros: str) -> pd.Series:
    """Which values say that a word was not read. Only a duration has skips: there, a value of 0 or less is one."""
    if zeros not in ("", "skip", "keep"):
        raise InputError(f"zeros is {zeros!r}. Use 'skip' or 'keep', or leave it empty.")
    durations = [name for name, values in observations.groupby("response")["value"] if _has_skips(name, values, zeros)]
    if zeros == "skip" and not durations:
        raise InputError("`zeros` is 'skip', but only a duration has skips, and no response is one. Leave it empty.")
    return observations["response"].isin(durations) & (observations["value"] <= 0)


def _has_skips(name: object, values: pd.Series, zeros: str) -> bool:
    """An amplitude, which has negative values, keeps its zeros. So does a yes-or-no measure."""
    if zeros == "keep" or values.isin([0, 1]).all():
        return False
    negative = (values < 0).mean()
    has_stray_negatives = 0 < negative < 0.01 and values.median() > 5 * MILLISECONDS  # as a faulty clock leaves
    if negative > 0 and not has_stray_negatives:
        return False
    may_be_a_score = values[values != 0].median() < MILLISECONDS or values.max() <= _SLIDER
    if not zeros and (has_stray_negatives or (may_be_a_score and (values == 0).any())):
        raise InputError(
            f"{name} has values of 0 or less, and may or may not be a duration. For a duration, set `zeros` to 'skip', "
            "which leaves them out. If they are real values, as in a count, a rating or an amplitude, set it to 'keep'."
        )
    return True


def _covariates(rows: pd.DataFrame, columns: list[str], source: str, missing: str) -> pd.DataFrame:
    """Numeric columns, under names that R takes and that are not ours."""
    parts = [pd.DataFrame(index=rows.index)]
    for column in columns:
        cells = rows[[column]].astype(str).replace(r"(?i)^\s*[+-]?inf\s*$", "", regex=True)  # the logarithm of 0
        if cells[column].str.fullmatch(r"[\s\d.,+−-]*([eE][+-]?\d+)?|NA").mean() > 0.5:
            parts.append(numbers.measured(cells, column, source, missing).to_frame())
        else:
            levels = cells[column].str.strip().replace(["", "NA"], np.nan)
            parts.append(pd.get_dummies(levels, column, drop_first=True, dtype=float).where(levels.notna(), axis=0))
    table = pd.concat(parts, axis=1)
    plain = [re.sub(r"\W", "_", name) for name in table.columns]
    return table.set_axis([f"input_{name}" if _RESERVED.fullmatch(name) else name for name in plain], axis=1)


def _surprisals(
    rows: pd.DataFrame, ids: pd.Series, columns: list[str], system: str, source: str, missing: str
) -> pd.DataFrame:
    found = {}
    for column in columns:
        values = numbers.surprisals(rows, column, source, missing)
        by_model = dict(iter(values.groupby(rows[system]))) if system else {column: values}
        for name, own in by_model.items():
            by_word = own.groupby(ids)
            if (varying := own.index[own - by_word.transform("min") > 0.01]).size:
                raise InputError(
                    f"{source}, row {some(varying)}: `{column}` differs between the rows of one word. Name the column "
                    "of models as `system`, or add to `by` the column that tells the texts apart."
                )
            label = f"{name}, {column}" if system and len(columns) > 1 else str(name)
            found[label] = by_word.mean()
    return pd.DataFrame(found)
