"""A factorial experiment with people: its design, its effects, and the effects that surprisal predicts."""

from inasmuch.people.experiment._design import load
from inasmuch.people.experiment._effects import effects, means, predicted

__all__ = ["effects", "load", "means", "predicted"]
