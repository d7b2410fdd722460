"""Score several alternatives for each item, and choose the one that the model expects most.

    candidates -> score -> choose -> hits

The **candidates** are a table with a row for each text to score. `id` names the item, and `option` the alternative.
`answer` is what the option stands for, such as the function of a marker; without that column, each option stands for
itself. An option whose answer is missing is a control, which is scored but never chosen. The model reads the `context`,
and the `continuation` is scored. An option may have several rows, such as two ways to punctuate it, and its best row
counts. A lower score is better.

A baseline, or people's ratings, can be judged in the same way: put its values in the column `score`.
"""

from inasmuch.alternatives._choosing import choose, confusion, hits, rank
from inasmuch.alternatives._fitting import Weights, calibrate, held_out, select
from inasmuch.alternatives._scoring import score, tokens

__all__ = ["Weights", "calibrate", "choose", "confusion", "held_out", "hits", "rank", "score", "select", "tokens"]
