"""The look of a figure on a journal's page, and its files."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.text import Text

from inasmuch.plots import _fonts

COLUMN, TEXT = 3.03, 6.3  # inches, on an ACL page
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")  # Okabe and Ito's
_Arguments = ParamSpec("_Arguments")
_STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper", 0.82),  # type of 7 to 8 points
    "axes.prop_cycle": plt.cycler(color=COLORS),
    "figure.constrained_layout.use": True,
    "figure.figsize": (COLUMN, 2.3),
    "figure.dpi": 150,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


def use_style() -> None:
    """Draw your own figures as ours are: a column wide, in Okabe and Ito's colours, and with `$` as a dollar sign.

    >>> use_style()
    """
    plt.rcParams.update(_STYLE)


@contextmanager
def styled() -> Iterator[None]:
    """Draw in our style, and leave the caller's settings as they were.

    `rc_context` would also undo what a notebook sets up at its first figure, and the user's own would then not show.
    """
    before = {name: plt.rcParams[name] for name in _STYLE}
    plt.rcParams.update(_STYLE)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")  # _fonts
            yield
    finally:
        plt.rcParams.update(before)


def chart(draw: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
    """Make a function's figure in our style, with fonts that have its labels' characters."""

    @wraps(draw)
    def drawn(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Any:
        with styled():
            figure = draw(*arguments, **options)
            _fonts.cover(figure.findobj(Text))
            return figure

    return drawn


def printed(figure: Any, caption: str) -> tuple[bytes, bytes]:
    """The figure as it was drawn: a PNG with the caption beneath, and a PDF without it. It is closed."""
    png, pdf = io.BytesIO(), io.BytesIO()
    plt.close(figure)
    with styled():
        note = figure.text(0.01, -0.01, textwrap.fill(caption, int(figure.get_figwidth() * 19)), va="top", size=6.5)
        if not _fonts.cover(figure.findobj(Text)):
            plt.rcParams["pdf.fonttype"] = 3  # Matplotlib can embed other outlines only in this way
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine("none")
        for legend in figure.legends:  # or it would follow the page's edge, down over the caption
            place = legend.get_bbox_to_anchor().transformed(figure.transFigure.inverted())
            legend.set_bbox_to_anchor(place, figure.transFigure)
        figure.savefig(png, format="png", dpi=180, bbox_inches="tight", pad_inches=0.03)
        note.remove()
        figure.savefig(pdf, format="pdf", bbox_inches="tight", pad_inches=0, metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()
