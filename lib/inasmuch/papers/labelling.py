"""The paraphrase test as a sheet for raters (Liu, Webber and Rohde, Appendix A)."""

import pandas as pd

from inasmuch import parsing, prose
from inasmuch.studies.files.definition import MarkerStudy

__all__ = ["sheet"]


def sheet(study: MarkerStudy, passages: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """A sheet for raters: the `passages` without their labels, with the paraphrase of each function of the `study`.

    The passages are shuffled with this `seed`. A rater writes the best paraphrase's function under `label`. Where that
    function has a special case, they then answer yes or no under the special case's name.

    >>> passage = pd.DataFrame({"id": ["1"], "lhs": ["The strap is stiff."], "rhs": ["it is a fine watch."]})
    >>> sheet(studies.load("otherwise"), passage)["EXCEPTION paraphrase"].item()
    'Generally it is a fine watch; an exception is that the strap is stiff.'
    """
    language = study.language
    special = [name for name, function in study.functions.items() if function.within]
    general = [name for name in study.functions if name not in special]
    adverbial = prose.capitalized(study.adverbial) + language.comma
    rows = []
    for name, lhs, rhs in passages.sample(frac=1, random_state=seed)[["id", "lhs", "rhs"]].itertuples(index=False):
        first = prose.before_marker(lhs, "sentence", language)
        row = {"id": name, "passage": language.space.join([first, adverbial, rhs])}
        left = prose.unstopped(parsing.mid_sentence(lhs, language.parser, language.code))
        for label in [*general, *special]:
            text = study.functions[label].paraphrase.replace("{lhs}", left).replace("{rhs}", prose.unstopped(rhs))
            row[f"{label} paraphrase"] = prose.capitalized(text)
        rows.append(row | dict.fromkeys(["rater", "label", *special], ""))
    return pd.DataFrame(rows)
