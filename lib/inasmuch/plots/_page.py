"""Set any figure at the width of a journal's column or page, with type of 7 to 8 points, and draw it.

Laying out and drawing are most of the cost of saving a figure. So one layout serves both formats, and each is drawn
once.
"""

import io
import math
import textwrap
import warnings
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import Collection, PathCollection, QuadMesh
from matplotlib.layout_engine import ConstrainedLayoutEngine, PlaceHolderLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from inasmuch.plots import _fonts
from inasmuch.plots._charts import styled

COLUMN, TEXT, _TALLEST = 3.03, 6.3, 7.6  # inches, on an ACL page
_TYPE, _SMALLEST = 7.2, 6.0  # points: of tick labels, and of the numbers in a crowded heat map
_DPI, _COLORBAR = 180, "<colorbar>"
_SETTINGS: dict[Any, Any] = {"figure.constrained_layout.use": False, "savefig.bbox": None, "text.hinting": "none"}


def render(figure: Any, caption: str) -> tuple[bytes, bytes, float]:
    """A PNG with the caption beneath, a PDF without it, and their width in inches. The figure is closed."""
    png, pdf = io.BytesIO(), io.BytesIO()
    plt.close(figure)
    with styled(), plt.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # a later pass has more room
        FigureCanvasAgg(figure)
        figure.set_dpi(_DPI)
        scale = _scale_down(figure)
        note = Text(text=caption, va="top", fontsize=6.5, color="0.3")
        if not _fonts.cover([*figure.findobj(Text), note]):
            plt.rcParams["pdf.fonttype"] = 3  # Matplotlib can embed other outlines only in this way
        page, engine = _fit(figure, scale), figure.get_layout_engine()
        figure.set_layout_engine(None)  # or saving would lay it out again
        with _fonts.outlines_only():
            figure.savefig(pdf, format="pdf", bbox_inches=page, metadata={"CreationDate": None})
        figure.set_layout_engine(None)
        for legend in (legend for legend in figure.legends if legend.get_bbox_to_anchor() is figure.bbox):
            legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)  # so that it stays above the caption
        figure.add_artist(note).set_position((page.x0 + 0.04, page.y0 - 0.04) / figure.get_size_inches())
        _wrap(note, (page.width - 0.08) * _DPI)
        foot = (note.get_window_extent().height / _DPI + 0.08) * bool(caption)
        figure.savefig(png, format="png", dpi=_DPI, bbox_inches=Bbox([(page.x0, page.y0 - foot), page.max]))
        note.remove()
        figure.set_layout_engine(engine)
    return png.getvalue(), pdf.getvalue(), float(page.width)


def _scale_down(figure: Any) -> float:
    """Bring type and strokes from a screen's sizes to a page's. Returns the factor."""
    labels = [label for ax in figure.axes for label in ax.get_xticklabels() + ax.get_yticklabels()]
    scale = min(1, _TYPE / max((label.get_fontsize() for label in labels), default=10))
    for artist in set(figure.findobj()):
        if isinstance(artist, Text):
            size = float(artist.get_fontsize())
            artist.set_fontsize(min(9, max(size * scale, min(size, 7))))
            artist.set_parse_math(False)
        elif isinstance(artist, Line2D):
            artist.set_linewidth(artist.get_linewidth() * scale)
            artist.set_markersize(artist.get_markersize() * scale)
        elif isinstance(artist, Collection):
            artist.set_linewidth(np.asarray(artist.get_linewidth()) * scale)
            if isinstance(artist, PathCollection):
                artist.set_sizes(artist.get_sizes() * scale**2)
    for ax in figure.axes if scale < 1 else ():
        ax.tick_params(length=2, pad=2)
        plt.setp(ax.spines.values(), linewidth=0.7)
    return scale


def _fit(figure: Any, scale: float) -> Bbox:
    """Lay the figure out in a column if it stays legible there, and otherwise across the page. Returns its extent."""
    panels = [ax for ax in figure.axes if ax.get_label() != _COLORBAR and ax.axison]
    cells = [ax.get_subplotspec() for ax in panels]
    if isinstance(figure.get_layout_engine(), PlaceHolderLayoutEngine | None) and cells and all(cells):
        figure.set_layout_engine("tight" if any(ax.get_label() == _COLORBAR for ax in figure.axes) else "constrained")
    engine = figure.get_layout_engine()
    constrained = isinstance(engine, ConstrainedLayoutEngine)
    legend = _loose_legend(figure) if constrained else None
    beside = len({cell.colspan.start for cell in cells if cell}) > 1
    widest = max((_size(label)[0] for ax in panels for label in ax.get_yticklabels()), default=0) / _DPI
    entry = max((_size(text)[0] for text in legend.get_texts()), default=0) / _DPI if legend else 0
    narrow = not beside and figure.get_figwidth() <= (8 if scale < 1 else 3.6) and widest < 1.5 and entry < 2.5
    width, height = COLUMN if narrow else TEXT, min(_TALLEST, figure.get_figheight() * scale)
    labelled = {cell.colspan.start for ax, cell in zip(panels, cells, strict=True) if cell and ax.get_yticklabels()}
    for ax in panels:
        _wrap_ticks(ax.yaxis, (min(1.6, 2.2 / max(1, len(labelled))) if beside else 2.4) * _DPI)
        _wrap_ticks(ax.xaxis, 1.6 * _DPI)
    if constrained:
        engine.set(wspace=0.02)
    under = 0.0
    for attempt in range(6, 0, -1):
        if legend and (not under or width != figure.get_figwidth()):
            legend = _legend_below(figure, legend, width)
            under = legend.get_window_extent().height / _DPI + 0.05
        figure.set_size_inches(width, height + under)
        if engine:
            engine.execute(figure)
        if attempt == 1 or not panels:
            break
        changed, wider, taller = np.max([_mend(ax, beside) for ax in panels], axis=0)
        span = [sum(side) / _DPI for side in _spans(panels)]
        if width == COLUMN and (wider > 1 or span[0] < 1.1):
            width = TEXT
        elif changed or max(wider, taller) > 1:
            width += span[0] * (min(wider, 3) * 1.03 - 1) * (wider > 1 and not changed)
            height += span[1] * (min(taller, 3) * 1.03 - 1) * (taller > 1) + changed / _DPI
        else:
            break
    loose = [text.get_window_extent() for text in figure.texts if text.get_text()]
    if constrained and all(figure.bbox.count_contains(box.corners()) == 4 for box in loose):
        return figure.bbox_inches.frozen()
    return Bbox.union([figure.get_tightbbox().padded(0.02), figure.bbox_inches])


def _spans(panels: list[Any]) -> list[Any]:
    """The widths of the columns of panels, and the heights of their rows."""
    return [
        {round(ax.bbox.x0): ax.bbox.width for ax in panels}.values(),
        {round(ax.bbox.y0): ax.bbox.height for ax in panels}.values(),
    ]


def _loose_legend(figure: Any) -> Any:
    """The figure's only legend, if it stands outside the panels and nothing else is below them."""
    legends = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    if len(legends) != 1 or figure.get_supxlabel() or None in legends[0].legend_handles or not legends[0].texts:
        return None
    return legends[0] if figure.legends or legends[0].get_bbox_to_anchor().width == 0 else None


def _legend_below(figure: Any, old: Any, width: float) -> Any:
    old.remove()
    texts, font = old.get_texts(), old.get_texts()[0].get_fontproperties()
    for text in texts:
        _wrap(text, (width - 0.6) * _DPI)
    sizes = [_size(text)[0] / _DPI + 0.4 for text in texts]
    splits = (np.array_split(sizes, columns) for columns in range(len(texts), 0, -1))
    most = next((len(split) for split in splits if sum(map(max, split)) < width), 1)
    new = figure.legend(
        old.legend_handles,
        [text.get_text() for text in texts],
        title=old.get_title().get_text(),
        title_fontproperties=old.get_title().get_fontproperties(),
        prop=font,
        loc="outside lower center",
        ncols=math.ceil(len(texts) / math.ceil(len(texts) / most)),
        frameon=False,
        borderpad=0,
        columnspacing=1.2,
        handletextpad=0.5,
    )
    for text, before in zip(new.get_texts(), texts, strict=False):
        text.set_fontproperties(before.get_fontproperties())
    return new


def _mend(ax: Any, beside: bool) -> tuple[float, float, float]:
    """Wrap and turn what collides. Returns the pixels of height that this adds, and the factors still needed."""
    box, page, added, wider, taller = ax.bbox, ax.get_figure().bbox, 0.0, 0.0, 0.0
    centre, em = box.intervalx.mean(), _TYPE * _DPI / 72
    across = min(2 * min(centre, page.width - centre) - em / 2, box.width + em / 2 if beside else math.inf)
    added += _wrap(ax.title, across) + _wrap(ax.xaxis.label, across) + bool(_wrap(ax.yaxis.label, box.height + em))
    for (left, a), (right, b) in pairwise(ticks := _ticks(ax.xaxis)):
        angle = math.radians(a.get_rotation())
        need = (_size(a)[1] + 1) / abs(math.sin(angle)) if angle else (_size(a)[0] + _size(b)[0]) / 2 + em / 3
        wider = max(wider, need / max(right - left, 1))
    if wider > 1 and isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
        ax.locator_params(axis="x", nbins=max(1, int((len(ticks) - 1) / wider)))
        added, wider = added + 1, 0
    elif wider > 1 and (before := ticks[0][1].get_rotation()) < 90:
        after = 90 if before else 40
        plt.setp(
            ax.get_xticklabels(), rotation=after, ha="right", va="center" if before else "top", rotation_mode="anchor"
        )
        gain = math.sin(math.radians(after)) - math.sin(math.radians(before))
        added, wider = added + gain * max(_size(label)[0] for _, label in ticks), 0
    for (low, a), (high, b) in pairwise(_ticks(ax.yaxis)):
        taller = max(taller, ((_size(a)[1] + _size(b)[1]) / 2 + em / 8) / max(high - low, 1))
    if ax.texts and any(isinstance(drawn, QuadMesh) for drawn in ax.collections):  # a heat map's numbers
        cell = abs(ax.transData.transform((1, 1)) - ax.transData.transform((0, 0))) - em / 5
        for text in ax.texts:
            _wrap(text, cell[0])
        over = np.max([_size(text) for text in ax.texts], axis=0) / cell.clip(1)
        if over[0] > 1:
            size = ax.texts[0].get_fontsize()
            plt.setp(ax.texts, fontsize=(smaller := max(_SMALLEST, size / over[0] - 0.05)))
            over *= smaller / size
        wider, taller = max(wider, over[0]), max(taller, over[1])
    return added, wider, taller


def _ticks(axis: Any) -> list[tuple[float, Text]]:
    """The labels that show on an axis, each with its place in pixels."""
    side, (low, high) = "xy".index(axis.axis_name), sorted(axis.get_view_interval())
    labels = [text for text in axis.get_ticklabels() if text.get_text() and low <= text.get_position()[side] <= high]
    places = [text.get_transform().transform(text.get_position())[side] for text in labels]
    return sorted(zip(places, labels, strict=True), key=lambda tick: tick[0])


def _wrap_ticks(axis: Any, room: float) -> None:
    labels = axis.get_ticklabels()
    if sum(_wrap(label, room) for label in labels):
        axis.set_ticks(axis.get_ticklocs(), [label.get_text() for label in labels])


def _wrap(text: Text, room: float) -> float:
    """Break a text's lines at spaces until they fit. Returns the pixels of height that this adds."""
    whole, (width, before) = text.get_text(), _size(text)
    letters = max(map(len, whole.split("\n")))
    while width > room and letters > 1 and " " in text.get_text():
        letters = max(1, min(letters - 1, int(letters * room / width)))
        lines = (
            textwrap.fill(line, letters, break_long_words=letters > 20, break_on_hyphens=False)
            for line in whole.split("\n")
        )
        text.set_text("\n".join(lines))
        width = _size(text)[0]
    return _size(text)[1] - before if text.get_text() != whole else 0


def _size(text: Any) -> tuple[float, float]:
    """A text's width and height in pixels, as if it were upright."""
    if not text.get_text():
        return 0, 0
    angle = text.get_rotation()
    text.set_rotation(0)
    box = text.get_window_extent(text.figure.canvas.get_renderer())  # the one it last saw may have another resolution
    text.set_rotation(angle)
    return box.width, box.height
