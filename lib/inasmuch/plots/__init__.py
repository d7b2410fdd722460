"""The few kinds of picture that the notebooks share. Each is drawn at its printed size."""

# ruff: noqa: F401 - the rest of the library also uses names that are not public
from inasmuch.plots._charts import lines, points, scatter
from inasmuch.plots._comparison import Items
from inasmuch.plots._explanation import answers_in, card, explain
from inasmuch.plots._maps import choice_maps, confusion, heat_map, pmi_grid, token_map
from inasmuch.plots._markers import marker_boxes
from inasmuch.plots._style import COLUMN, TEXT, printed, use_style
from inasmuch.plots._text import highlight

__all__ = [
    "confusion",
    "explain",
    "highlight",
    "marker_boxes",
    "pmi_grid",
    "points",
    "scatter",
    "token_map",
    "use_style",
]
