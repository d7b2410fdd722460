"""Judge predictions, held as data, on items x conditions.

`sentences` has a row per item and condition, indexed like the token table's `item`, with the columns `id`, `frame`,
`condition`, `text` and `regions` (a dict of name to character span). All values are log-probabilities in nats, so
higher means more expected.
"""

# ruff: noqa: F401 - `studies` builds its sentences and predictions from these
from inasmuch.contrasts._effects import accuracy, effects, long_form
from inasmuch.contrasts._examples import examples
from inasmuch.contrasts._predictions import BY_PARTICIPANT, CONTEXT, OURS, SENTENCE, WHOLE, Prediction, selected_column

__all__ = ["accuracy", "effects", "examples", "long_form"]
