"""The paraphrase test as a sheet for raters, and their agreement with the corpus (Appendix A)."""

import pandas as pd

from inasmuch import parsing, prose, stats
from inasmuch.provenance import Record, recorded
from inasmuch.studies.files.definition import MarkerStudy
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.settings import Reading


def sheet(study: MarkerStudy, passages: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The passages in random order, without their labels, with each function's paraphrase and blanks to fill in.

    A rater writes the best paraphrase's function under `label`. Where that function has a special case, they then
    answer yes or no under the special case's name.
    """
    language, rows = study.language, []
    for name, lhs, rhs in passages.sample(frac=1, random_state=seed)[["id", "lhs", "rhs"]].itertuples(index=False):
        adverbial = prose.capitalized(study.adverbial) + language.comma
        row = {
            "id": name,
            "passage": language.space.join([prose.before_marker(lhs, "sentence", language), adverbial, rhs]),
        }
        left = prose.unstopped(parsing.mid_sentence(lhs, language.parser, language.code))
        for label, function in sorted(study.functions.items(), key=lambda pair: bool(pair[1].within)):
            text = function.paraphrase.replace("{lhs}", left).replace("{rhs}", prose.unstopped(rhs))
            row[f"{label} paraphrase"] = prose.capitalized(text)
        rows.append(row | dict.fromkeys(["rater", "label", *_special(study)], ""))
    return pd.DataFrame(rows)


def read_ratings(
    study: MarkerStudy, ratings: Table, passages: pd.DataFrame, record: Record = None, **reading: str
) -> pd.DataFrame:
    """Read `id`, `rater` and `label`: the final label, or the two steps of a filled-in sheet."""
    problems = Problems.read(
        ratings, ["id", "rater", "label"], optional=list(_special(study)), reading=Reading.of(**reading)
    )
    table = problems.table
    problems.filled("id", "rater", "label")
    problems.unique(["id", "rater"])
    unknown = ~table["id"].isin(passages.dropna(subset="label")["id"])
    problems.error(table.index[unknown], "the corpus has no labelled passage with this id. Use the corpus's ids.")
    labels = table["label"].map(study.label).astype(object)
    problems.error(
        table.index[labels.isna() & (table["label"] != "")], f"unknown label. Use {', '.join(study.functions)}."
    )
    for name, parent in _special(study).items():
        if name in table:
            answer = table[name].str.lower()
            unclear = (labels == parent) & ~answer.isin(["yes", "no", "y", "n"])
            problems.error(table.index[unclear], f"the second step is unanswered. Write yes or no under {name}.")
            labels = labels.mask((labels == parent) & answer.isin(["yes", "y"]), name)
    return recorded(problems.report().assign(label=labels)[["id", "rater", "label"]], problems.source, record)


def agreement(study: MarkerStudy, ratings: pd.DataFrame, passages: pd.DataFrame) -> pd.DataFrame:
    """Cohen's kappa between each rater and the corpus, then the raters' average, for each `step`.

    `first` counts a special case as its wider function. `second` is over the passages that both put in one such wider
    function. `all` uses the final labels.
    """
    wider, reference = _special(study), passages.set_index("id")["label"]
    rows = []
    for rater, own in ratings.groupby("rater", sort=False):
        a, b = own["label"], own["id"].map(reference)
        coarse_a, coarse_b = a.replace(wider), b.replace(wider)
        asked = (coarse_a == coarse_b) & coarse_a.isin(list(wider.values()))
        for step, pair in {"first": (coarse_a, coarse_b), "second": (a[asked], b[asked]), "all": (a, b)}.items():
            rows.append({"rater": rater, "step": step} | stats.kappa(*pair))
    table = pd.DataFrame(rows)
    average = table.groupby("step", sort=False, as_index=False)["kappa"].mean().assign(rater="Average")
    return pd.concat([table, average], ignore_index=True)


def _special(study: MarkerStudy) -> dict[str, str]:
    return {name: function.within for name, function in study.functions.items() if function.within}
