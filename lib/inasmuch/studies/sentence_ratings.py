"""People's ratings of whole sentences, in their usual layouts."""

from typing import Any

import pandas as pd

from inasmuch import tables
from inasmuch.environment import setting
from inasmuch.errors import InputError, some, warn
from inasmuch.provenance import Record, Source, delivered
from inasmuch.studies import _items
from inasmuch.tables import checks, shown, word_order
from inasmuch.tables.columns import names, sample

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
) -> pd.DataFrame:
    """A row per rating: `id`, `item`, `setting`, `context`, `sentence`, `participant`, `rating` and `as_rated`.

    Rows with the same sentence and context share an `id`, and `limit` samples those. `setting` is "given" if any has a
    context. `rating` is a z-score if `participant` is named, `grouping` says how the items were found, and each column
    of `surprisal` follows as `surprisal: NAME`. The arguments are the parameters of `acceptability`.
    """
    sentence, raters = setting("text") or sentence, names(rating)
    if not raters or {rating, *raters} & {sentence, context, participant}:
        raise InputError(f"rating is {rating!r}. Name the column that holds the ratings.")
    named, sources = [sentence, *filter(None, [context, participant, item]), *names(surprisal)], list[Source]()
    layouts = dict.fromkeys([(*named, rating), (*named, *raters)])
    numeric = [rating, *raters, *names(surprisal)]
    options: dict[str, Any] = {"optional": ["context", "item"], "numeric": numeric, "labels": [participant, item]}
    remedy = "Set the parameters `sentence` and `rating` to your own columns' names."
    raw = tables.read(table, *layouts, remedy=remedy, record=sources.append, **options)
    source, raters = sources[0].name, [rating] if rating in raw else raters
    if (blank := raw.index[raw[sentence].str.strip() == ""]).size:
        warn(f"{source}: {len(blank):,} rows have no sentence, as in practice, and are left out (row {some(blank)}).")
        raw = raw.drop(blank)
    cells = _cells(raw, raters, participant or word_order.participants(raw), source)
    raw = raw.loc[cells.index.unique()]
    texts = _texts(raw, sentence, context, sources[0])
    texts["item"], texts["grouping"] = _grouped(texts, raw.drop(columns=[sentence, *raters]), item or "item")
    for column in names(surprisal):
        texts[f"surprisal: {column}"] = checks.surprisals(raw, column, source).groupby(texts["id"]).transform("mean")
    ratings = texts.join(cells).reset_index(drop=True)
    ratings["rating"] = _z_scores(ratings, source) if participant else ratings["as_rated"]
    ratings = ratings[ratings["id"].isin(sample(ratings.drop_duplicates("id"), limit)["id"])].dropna(subset="rating")
    means = ratings.groupby("id")["rating"].mean()
    if len(means) < _FEWEST or means.nunique() < 2:
        raise InputError(
            f"{source}: a correlation needs at least {_FEWEST} sentences, whose ratings are not all equal."
        )
    return delivered(ratings.reset_index(drop=True), sources[0], record)


def _cells(raw: pd.DataFrame, raters: list[str], participant: str, source: str) -> pd.DataFrame:
    """`participant` and `as_rated` for each rating, by its row. With a column per rater, that is the participant."""
    parts = [checks.ratings(raw, column, source).to_frame("as_rated").assign(participant=column) for column in raters]
    cells = pd.concat(parts).dropna().sort_index(kind="stable")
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


def _texts(raw: pd.DataFrame, sentence: str, named: str, source: Source) -> pd.DataFrame:
    context = named or "context"
    typed = raw[[sentence, context] if context in raw else [sentence]]
    problems = checks.Problems(typed.drop_duplicates(), source, english=False)
    problems.prose(*typed.columns, optional=[context])
    distinct = problems.report()
    if context in raw and not named:
        shown.check_context(distinct[context], distinct[sentence], source.name)
    seen = distinct.iloc[typed.groupby(list(typed), sort=False).ngroup()].set_axis(raw.index)
    texts = pd.DataFrame({"context": seen.get(context, ""), "sentence": seen[sentence]})
    ids = (texts.groupby(["context", "sentence"], sort=False).ngroup() + 1).astype(str)
    setting = "given" if texts["context"].ne("").any() else "none"
    return texts.assign(id=ids, setting=setting)[["id", "setting", "context", "sentence"]]


def _z_scores(ratings: pd.DataFrame, source: str) -> pd.Series:
    groups = ratings.groupby("participant")["as_rated"]
    varied = groups.transform("nunique") > 1
    if not varied.all():
        warn(f"{source}: {some(ratings['participant'][~varied].unique())} gave one rating throughout, and is left out.")
    return ((ratings["as_rated"] - groups.transform("mean")) / groups.transform("std")).where(varied)
