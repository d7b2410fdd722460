"""People's ratings of whole sentences, in their usual layouts."""

from typing import Any

import pandas as pd

from inasmuch import tables
from inasmuch.errors import InputError, some, warn
from inasmuch.people import _items
from inasmuch.provenance import Record, recorded
from inasmuch.tables import numbers, word_order
from inasmuch.tables.columns import names, sample
from inasmuch.tables.settings import Reading
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

_FEWEST = 4  # sentences, for a correlation with an interval


def read(
    table: tables.Table,
    sentence: str = "sentence",
    rating: str = "rating",
    context: str = "",
    participant: str = "",
    limit: int = 0,
    record: Record = None,
    *,
    item: str = "",
    surprisal: str = "",
    language: str = "en",
    **reading: str,
) -> pd.DataFrame:
    """A row per rating: `id`, `item`, `setting`, `context`, `sentence`, `participant`, `rating` and `as_rated`.

    Rows with the same sentence and context share an `id`, and `limit` samples those. `setting` is "given" if any has a
    context. `rating` is a z-score if `participant` is named, `grouping` says how the items were found, and each column
    of `surprisal` follows as `surprisal: NAME`. The arguments are the parameters of `acceptability`.
    """
    how = Reading.of(context=context, **reading)
    sentence, raters = how.text or sentence, names(rating)
    if not raters or {rating, *raters} & {sentence, context, participant}:
        raise InputError(f"rating is {rating!r}. Name the column that holds the ratings.")
    named = [sentence, *filter(None, [participant, item]), *names(surprisal)]
    layouts = dict.fromkeys([(*named, rating), (*named, *raters)])
    numeric = [rating, *raters, *names(surprisal)]
    options: dict[str, Any] = {"optional": ["context", "item"], "numeric": numeric, "labels": [participant, item]}
    remedy = "Set the parameters `sentence` and `rating` to your own columns' names."
    sheet = Sheet.open(table, *layouts, reading=how, language=language, remedy=remedy, **options)
    source, raters = sheet.source.name, [rating] if rating in sheet.table else raters
    raw = _with_sentences(sheet.table, sentence, source)
    cells = _cells(raw, raters, participant or word_order.participants(raw), source, how.missing)
    sheet.table = raw = raw.loc[cells.index.unique()]
    texts = _texts(sheet, sentence, [*named, *raters])
    texts["item"], texts["grouping"] = _grouped(texts, raw.drop(columns=[sentence, *raters]), item or "item")
    for column in names(surprisal):
        given = numbers.surprisals(raw, column, source, how.missing)
        texts[f"surprisal: {column}"] = given.groupby(texts["id"]).transform("mean")
    ratings = texts.join(cells).reset_index(drop=True)
    ratings["rating"] = _z_scores(ratings, source) if participant else ratings["as_rated"]
    ratings = ratings[ratings["id"].isin(sample(ratings.drop_duplicates("id"), limit)["id"])].dropna(subset="rating")
    means = ratings.groupby("id")["rating"].mean()
    if len(means) < _FEWEST or means.nunique() < 2:
        raise InputError(
            f"{source}: a correlation needs at least {_FEWEST} sentences, whose ratings are not all equal."
        )
    return recorded(ratings.reset_index(drop=True), sheet.source, record)


def _with_sentences(raw: pd.DataFrame, sentence: str, source: str) -> pd.DataFrame:
    blank = raw.index[raw[sentence].str.strip() == ""]
    if len(blank) == len(raw):
        raise InputError(f"{source}: `{sentence}` is empty in every row. Set `sentence` to the column that has them.")
    if len(blank):
        warn(f"{source}: {len(blank):,} rows have no sentence, as in practice, and are left out (row {some(blank)}).")
    return raw.drop(blank)


def _cells(raw: pd.DataFrame, raters: list[str], participant: str, source: str, missing: str) -> pd.DataFrame:
    """`participant` and `as_rated` for each rating, by its row. With a column per rater, that is the participant."""
    columns = {name: numbers.ratings(raw, name, source, missing) for name in raters}
    parts = [values.to_frame("as_rated").assign(participant=name) for name, values in columns.items()]
    cells = pd.concat(parts).dropna().sort_index(kind="stable")
    if cells.empty:
        raise InputError(f"{source}: `{raters[0]}` is empty in every row. Set `rating` to the column that has them.")
    if unrated := raw.index.difference(cells.index).tolist():
        warn(f"{source}, row {some(unrated)}: no rating, so the row is left out.")
    if not participant:
        return cells if raters[1:] else cells.assign(participant="")
    cells["participant"] = raw[participant].str.strip()
    if (unknown := cells.index[cells["participant"] == ""].unique()).size:
        raise InputError(f"{source}, row {some(unknown)}: `{participant}` is empty. Fill it in or remove the row.")
    return cells


def _grouped(texts: pd.DataFrame, columns: pd.DataFrame, item: str) -> tuple[pd.Series, str]:
    sentences = columns.groupby(texts["id"])
    if item in columns:
        own = sentences[item].first().str.strip()
        return texts["id"].map(own.where(own != "", "sentence " + own.index)), f"going by the column `{item}`"
    constant = sentences.first().loc[:, sentences.nunique().max() == 1]
    items, how = _items.find(texts.groupby("id")["sentence"].first(), constant, "item")
    return texts["id"].map(items), how


def _texts(sheet: Sheet, sentence: str, used: list[str]) -> pd.DataFrame:
    (shown,), context = sheet.read_after_context([Column(sheet.table[sentence])], sheet.context([sentence], used))
    texts = pd.DataFrame({"context": context, "sentence": shown})
    ids = (texts.groupby(["context", "sentence"], sort=False).ngroup() + 1).astype(str)
    setting = "given" if texts["context"].ne("").any() else "none"
    return texts.assign(id=ids, setting=setting)[["id", "setting", "context", "sentence"]]


def _z_scores(ratings: pd.DataFrame, source: str) -> pd.Series:
    groups = ratings.groupby("participant")["as_rated"]
    varied = groups.transform("nunique") > 1
    if not varied.all():
        warn(f"{source}: {some(ratings['participant'][~varied].unique())} gave one rating throughout, and is left out.")
    return ((ratings["as_rated"] - groups.transform("mean")) / groups.transform("std")).where(varied)
