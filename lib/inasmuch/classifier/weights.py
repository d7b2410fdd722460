"""A fitted classifier, and its file (JSON, format 1).

The log-odds of a function are its `intercept` plus, over the features, `(value - mean) * weight`. The file has one
line per feature: its mean, then its weight for each function.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import softmax

from inasmuch.classifier.features import Recipe
from inasmuch.environment import shipped
from inasmuch.errors import InputError
from inasmuch.prose import Language
from inasmuch.tables import formats


@dataclass(frozen=True)
class Weights:
    """A fitted classifier: its recipe for features, and a weight for each feature and function."""

    recipe: Recipe
    table: pd.DataFrame  # a row per feature: `mean`, and a column per function
    intercept: dict[str, float]
    training: dict[str, Any]  # what it was fitted on, with which settings, and its held-out `confusion` counts

    @property
    def adverbial(self) -> str:
        return self.recipe.adverbial

    @property
    def functions(self) -> list[str]:
        return list(self.intercept)

    @property
    def confusion(self) -> dict[str, dict[str, int]] | None:
        """Counts of held-out passages, by label and then by answer. The earliest weights have none."""
        return self.training.get("confusion")

    @property
    def models(self) -> list[dict[str, Any]]:
        """The models that compute the features, as `results.record` takes them."""
        return self.recipe.models

    def probabilities(self, features: pd.DataFrame) -> pd.DataFrame:
        """A row per passage and a column per function."""
        centred = features[self.table.index].to_numpy(float) - self.table["mean"].to_numpy()
        logits = centred @ self.table[self.functions].to_numpy() + list(self.intercept.values())
        return pd.DataFrame(softmax(logits, axis=1), features.index, self.functions)

    def to_json(self) -> str:
        """The text of the file that `load` reads."""
        head = {"format": 1, "training": self.training, "recipe": asdict(self.recipe), "intercept": self.intercept}
        head["columns"] = list(self.table.columns)
        lines = [f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}," for key, value in head.items()]
        rows = [
            f"  {json.dumps(name, ensure_ascii=False)}: [{', '.join(f'{value:.5g}' for value in values)}]"
            for name, *values in self.table.itertuples()
        ]
        return "\n".join(["{", *lines, ' "features": {', ",\n".join(rows), " }", "}", ""])

    @classmethod
    def load(cls, path: str | Path | None = None) -> "Weights":
        """Read a classifier.json, by default the shipped one for *otherwise*."""
        path = path or shipped("data", "studies", "otherwise", "classifier.json")
        text = formats.decode(formats.read_bytes(Path(path)), path)
        try:
            stored = json.loads(text)
            if stored["format"] != 1:
                raise ValueError(f"its format is {stored['format']}, so a newer inasmuch wrote it")
            recipe = stored["recipe"]
            language = Language(**recipe["language"] | {"joins": tuple(recipe["language"]["joins"])})
            table = pd.DataFrame.from_dict(stored["features"], "index", float, stored["columns"])
            if not table[["mean", *stored["intercept"]]].notna().all(axis=None):
                raise ValueError("a weight is missing")
            return cls(Recipe(**recipe | {"language": language}), table, stored["intercept"], stored["training"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path}: not usable as weights ({error}). Give the classifier.json that otherwise_classifier wrote."
            ) from error
