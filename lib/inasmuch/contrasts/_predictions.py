"""A prediction as data, and the columns of the sentences that it is judged on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from inasmuch.contrasts.formulas import Cell, Comparison, Formula
from inasmuch.errors import InputError, some

SENTENCE = "sentence"  # the whole text, unless the items have a region of this name
WHOLE = "whole text"
OURS = ("id", "item", "frame", "experiment", "condition", "text", "regions", "in_figures")  # names in `sentences`
CONTEXT = "unscored_context"  # the column of `sentences` that the model reads before the text, if there is one
BY_PARTICIPANT = "ratings_by_participant"  # and that with a list of (participant, rating)


@dataclass(frozen=True)
class Prediction:
    """`higher` should score above `lower`. Each is one condition, or several for the first minus the rest.

    `measure` is the `sum` of log-probabilities over `region`, their `mean`, or `slor`: the mean of each token's
    log-probability minus its unigram log-probability. `skip_first` leaves the sentence's first token out. `where` keeps
    the items with one of the given values in each column. `pair` names the two sentences of a forced choice. A
    `formula`, from a study file or a suite, takes the place of `higher`, `lower` and `region`.
    """

    name: str
    higher: tuple[str, ...]
    lower: tuple[str, ...]
    figure: str = ""
    measure: str = "sum"
    region: str = SENTENCE
    skip_first: bool = False
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    pair: tuple[str, ...] = ()
    formula: Formula | None = None

    @property
    def cells(self) -> list[Cell]:
        """The regions and conditions that it compares, as pairs."""
        return self.formula.cells if self.formula else [(self.region, name) for name in (*self.higher, *self.lower)]

    @property
    def conditions(self) -> list[str]:
        """The conditions that it compares."""
        return list(dict.fromkeys(condition for _, condition in self.cells))

    @property
    def is_difference(self) -> bool:
        """Whether its effect averages 0 when the conditions do not differ. A margin across `&`, `|` or `=` does not."""
        return not self.formula or (isinstance(self.formula.root, Comparison) and not self.formula.root.equal)

    @property
    def chance(self) -> float:
        """The accuracy of random scores: a half, or for a formula the share of random surprisals that satisfy it."""
        return self.formula.chance if self.formula else 0.5

    @property
    def parts(self) -> list["Prediction"]:
        """Each comparison of a formula that has `&` or `|`, as a prediction of its own. Others have no parts."""
        if not self.formula or len(self.formula.parts) < 2:
            return []
        numbered = enumerate(self.formula.parts, 1)
        return [replace(self, name=f"{self.name}, part {number}", formula=part) for number, part in numbered]

    def rows(self, sentences: pd.DataFrame, conditions: Iterable[str]) -> pd.DataFrame:
        """The sentences in these conditions of the items that the prediction is about. Each item must have them all."""
        for name, values in self.where.items():
            if (column := selected_column(sentences, name)) is None:
                raise InputError(f"The prediction {self.name!r} selects by `{name}`. Add that column to the items.")
            sentences = sentences[sentences[column].isin(values)]
        wanted = list(dict.fromkeys(conditions))
        counts = sentences.groupby(["id", "condition"]).size().unstack(fill_value=0)
        counts = counts.reindex(columns=wanted, fill_value=0)
        for condition in wanted:
            if (wrong := counts[condition][counts[condition] != 1]).size:
                raise InputError(
                    f"Item {some(wrong.index)}: the condition {condition!r} appears {wrong.iloc[0]} times, and "
                    f"{self.name!r} needs it exactly once. Add or remove a row."
                )
        return sentences[sentences["condition"].isin(wanted)]


def selected_column(sentences: pd.DataFrame, name: str) -> str | None:
    """The column that a name in `where` stands for: the user's own before ours, and in any case."""
    wanted = [name] if name == "experiment" else [f"input_{name}", name]
    folded = {str(column).casefold(): str(column) for column in sentences}
    for column in wanted:
        if column in sentences:
            return column
        if column.casefold() in folded:
            return folded[column.casefold()]
    return None
