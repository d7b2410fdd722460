"""Slot studies: put each option in a text's slot, and see which sentence the model finds least surprising.

    load -> candidates -> (alternatives scores them) -> predictions, agreement -> compare, choice_maps

`___` in `text` is the slot. `(___)` is where the other half of a discontinuous option goes, and is otherwise left
out. An option is written as it reads in mid-sentence: "however," is an adverbial with its comma, "on the one hand, ...
on the other hand," is discontinuous, and "(nothing)" is the empty option. Its name is that without the commas.
"""

from inasmuch.studies.slots.choices import agreement, choice_maps, compare, predictions
from inasmuch.studies.slots.items import candidates, load

__all__ = ["agreement", "candidates", "choice_maps", "compare", "load", "predictions"]
