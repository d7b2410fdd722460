"""Marker studies: which marker, put in the adverbial's place, makes the right side least surprising?

    load -> candidates -> alternatives.score -> predictions, or judge -> accuracy

Each marker expresses one function of the adverbial, so the best marker predicts the passage's function. Liu, Webber and
Rohde call this continuation acceptability.
"""

from inasmuch.studies.markers._candidates import candidates, method
from inasmuch.studies.markers._judging import (
    accuracy,
    against,
    balanced,
    by_margin,
    by_position,
    judge,
    predictions,
    wins,
)
from inasmuch.studies.markers.passages import documents, load

__all__ = [
    "accuracy",
    "against",
    "balanced",
    "by_margin",
    "by_position",
    "candidates",
    "documents",
    "judge",
    "load",
    "method",
    "predictions",
    "wins",
]
