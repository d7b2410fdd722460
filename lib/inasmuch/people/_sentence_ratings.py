"""People's ratings of whole sentences, in their usual layouts."""

import pandas as pd

from inasmuch import tables
from inasmuch.corpora import measured
from inasmuch.errors import InputError, some, warn
from inasmuch.people import _items
from inasmuch.provenance import Record, recorded
from inasmuch.tables import numbers, word_order
from inasmuch.tables.columns import names, sample
from inasmuch.tables.settings import Reading, refuse
from inasmuch.tables.sheet import Sheet
from inasmuch.tables.shown import Column

_PUBLIC = {"lau": measured.lau}  # the readers of public sets
_FEWEST = 4  # sentences, for a correlation with an interval


def rated_sentences(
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
    """Read a `table` of sentences and people's ratings of them, or "lau" for those of Lau et al. (2020).

    The table has a row per sentence or per rating. `sentence`, `rating`, `context` and `participant` name its columns;
    for a column per rater, give `rating` their names with commas between them. Naming a `participant` turns the ratings
    into z-scores within each person, unless they are yes and no, which stay 1 and 0. `item` names the column that
    groups the conditions of an item; without one, the groups are found from the texts. `surprisal` lists columns of
    surprisals that were computed elsewhere. `language`, `record` and the `reading` settings are as in `tables.read`.

    Returns a row per rating: `id`, `setting`, `context`, `sentence`, `item`, `grouping` (how the items were found),
    `participant`, `rating`, and `surprisal: NAME` for each such column. Rows with the same sentence and context share
    an `id`, and `limit` keeps a seeded sample of that many. `setting` is the kind of context that the raters saw.

    >>> table = pd.DataFrame({"sentence": ["I am.", "We is.", "Dogs bark.", "Ran the."], "rating": [7, 2, "6;7", 1]})
    >>> rated_sentences(table)["rating"].tolist()
    [7.0, 2.0, 6.0, 7.0, 1.0]
    """
    if isinstance(table, str) and table in _PUBLIC:
        renamed = {"sentence": sentence != "sentence", "rating": rating != "rating"}
        columns = {"context": context, "participant": participant, "item": item, "surprisal": surprisal}
        refuse(f"The public set {table!r}", **renamed, **columns, **reading)
        return _PUBLIC[table](limit, record)

    settings = Reading.of(context=context, **reading)
    sentence = settings.text or sentence
    raters = names(rating)
    if not raters or {rating, *raters} & {sentence, context, participant}:
        raise InputError(f"rating is {rating!r}. Name the column that holds the ratings.")
    named = [sentence, *filter(None, [participant, item]), *names(surprisal)]
    sheet = Sheet.open(
        table,
        *dict.fromkeys([(*named, rating), (*named, *raters)]),  # one column's name may have a comma in it
        reading=settings,
        language=language,
        optional=["context", "item"],
        numeric=[rating, *raters, *names(surprisal)],
        labels=[participant, item],
        remedy="Set the parameters `sentence` and `rating` to your own columns' names.",
    )
    source = sheet.source.name
    if rating in sheet.table:
        raters = [rating]

    rows = _with_sentences(sheet.table, sentence, source)
    cells = _cells(rows, raters, participant or word_order.participants(rows), source, settings.missing)
    sheet.table = rows = rows.loc[cells.index.unique()]
    texts = _texts(sheet, sentence, [*named, *raters])
    texts["item"], texts["grouping"] = _grouped(texts, rows.drop(columns=[sentence, *raters]), item or "item")
    for column in names(surprisal):
        given = numbers.surprisals(rows, column, source, settings.missing)
        texts[f"surprisal: {column}"] = given.groupby(texts["id"]).transform("mean")

    ratings = texts.join(cells).reset_index(drop=True)
    is_yes_or_no = ratings["as_rated"].isin([0, 1]).all()
    ratings["rating"] = _z_scores(ratings, source) if participant and not is_yes_or_no else ratings["as_rated"]
    chosen = sample(ratings.drop_duplicates("id"), limit)["id"]
    ratings = ratings[ratings["id"].isin(chosen)].dropna(subset="rating")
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
        return cells if len(raters) > 1 else cells.assign(participant="")
    cells["participant"] = raw[participant].str.strip()
    if (unknown := cells.index[cells["participant"] == ""].unique()).size:
        raise InputError(f"{source}, row {some(unknown)}: `{participant}` is empty. Fill it in or remove the row.")
    return cells


def _grouped(texts: pd.DataFrame, columns: pd.DataFrame, item: str) -> tuple[pd.Series, str]:
    """Each row's item, and a phrase that says how the items were found."""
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
