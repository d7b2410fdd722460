"""Points with their intervals, lines, and scatter plots. A value that is not ours is drawn hollow."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from inasmuch.plots._style import COLORS, COLUMN, TEXT, chart

_HOLLOW: dict[str, Any] = {"marker": "D", "mfc": "white", "mec": "0.1", "mew": 0.8, "linestyle": "", "clip_on": False}
_MARKERS = "os^vPX*"
_SHARES = ("accuracy", "share", "estimate")
_THEIRS = ("published", "people")
_LEVELS = {"constant": ("best constant answer", "--"), "chance": ("chance", ":"), "ceiling": ("ceiling", "-.")}


@chart
def points(table: pd.DataFrame, y: str, x: str = "accuracy", *, hue: str = "", panel: str = "", label: str = "") -> Any:
    """A figure of the column `x` of `table`, as a point with its interval from `ci_low` to `ci_high`.

    There is a row for each value of `y`, a colour for each of `hue` and a panel for each of `panel`. `label` names the
    axis. Columns called `published` or `people` add a hollow diamond, and `constant`, `chance` or `ceiling` a line.

    >>> figure = points(pd.DataFrame({"model": ["a"], "accuracy": 0.7, "ci_low": 0.6, "ci_high": 0.8}), "model")
    """
    row_numbers, row_names = pd.factorize(table[y])
    series_numbers, series_names = pd.factorize(table[hue] if hue else np.zeros(len(table)))
    series_count = max(1, len(series_names))
    offsets = 0.8 * ((series_numbers + 0.5) / series_count - 0.5)  # the series share a row's height
    table = table.reindex(columns=table.columns.union(["ci_low", "ci_high"], sort=False))
    table = table.assign(_row=row_numbers, _series=series_numbers, _place=row_numbers + offsets)
    is_share = x in _SHARES and not (table[x] > 1).any()

    panels = _panels(table, panel)
    figure, (axes,) = plt.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)
    for ax, (title, rows) in zip(axes, panels, strict=True):
        for number, own in rows.groupby("_series"):
            look = _look(number, series_names[number] if hue else None)
            ax.hlines(own["_place"], own["ci_low"].astype(float), own["ci_high"].astype(float), look["color"])
            ax.plot(own[x].astype(float), own["_place"], linestyle="", clip_on=False, zorder=3, **look)
        _mark_comparisons(ax, rows)
        _scale(ax, is_share)
        ax.set_title(textwrap.fill(str(title), 60 // len(axes)))

    names = [textwrap.fill(str(name), 34, replace_whitespace=False) for name in row_names]
    axes[0].set(yticks=range(len(names)), yticklabels=names, ylim=(max(1, len(names)) - 0.5, -0.5))
    plt.setp(axes, xlabel=textwrap.fill(label or x, 70 // len(axes)))
    most_lines = max((name.count("\n") + 1 for name in names), default=1)
    row_height = max(0.06 + 0.095 * series_count, 0.04 + 0.115 * most_lines)
    is_wide = len(panels) > 1 or any(len(name) > 24 for name in names)
    return _sized(figure, TEXT if is_wide else COLUMN, 0.75 + row_height * len(names))


def _panels(table: pd.DataFrame, column: str) -> list[tuple[Any, pd.DataFrame]]:
    """The title and the rows of each panel. With no `column`, or no rows, there is one."""
    panels = list(table.groupby(column, sort=False)) if column else []
    return panels or [("", table)]


def _mark_comparisons(ax: Any, rows: pd.DataFrame) -> None:
    for name in rows.columns.intersection(_THEIRS):
        if rows[name].notna().any():
            ax.plot(rows[name].astype(float), rows["_place"], label=f" {name}", **_HOLLOW)
    for name, (label, style) in _LEVELS.items():
        if name in rows and rows[name].notna().any():
            levels = rows.dropna(subset=name).drop_duplicates("_row")
            ax.vlines(levels[name], levels["_row"] - 0.5, levels["_row"] + 0.5, "0.1", style, lw=0.8, label=f" {label}")


def _scale(ax: Any, is_share: bool) -> None:
    if is_share:
        ax.set(xlim=(0, 1), xticks=[0, 0.25, 0.5, 0.75, 1], xticklabels=["0", ".25", ".5", ".75", "1"])
    else:
        ax.axvline(0, color="0.1", linewidth=0.8)
        ax.locator_params(axis="x", nbins=4)


@chart
def lines(table: pd.DataFrame, names: Sequence[str], x_label: str, y_label: str) -> Any:
    """A sweep's headlines: a line for each `series`, through its `value` at each `place`, which `names` label.

    Whiskers run from `ci_low` to `ci_high`, a dash marks the `baseline`, and a line breaks where a value is missing.
    """
    places, series_count = table["place"].unique(), table["series"].nunique()
    figure, ax = plt.subplots()
    for number, (name, rows) in enumerate(table.groupby("series", sort=False)):
        rows = rows.drop_duplicates("place").set_index("place").reindex(places)
        x = np.arange(len(places)) + (number - (series_count - 1) / 2) * min(0.06, 0.4 / series_count)
        look = _look(number, name)
        ax.plot(x, rows["value"], **look)
        ax.vlines(x, rows["ci_low"], rows["ci_high"], look["color"])
        ax.plot(x, rows["baseline"], "_", markersize=10, color=look["color"], alpha=0.6)
    ax.set(xlabel=x_label, ylabel=y_label, xlim=(-0.5, len(places) - 0.5))
    ax.set_xticks(range(len(places)), names)
    width, height = COLUMN if len(places) < 4 else TEXT, 2.1
    if max(map(len, names)) * len(names) > 12 * width:
        plt.setp(ax.get_xticklabels(), rotation=30, ha="right")
        height += 0.4
    return _sized(figure, width, height)


def _look(number: Any, name: object) -> dict[str, Any]:
    """A series' colour, marker and label. Matplotlib hides a label that starts with `_`, so a space goes first."""
    label = "" if name is None else f" {name}"
    return {"color": COLORS[number % len(COLORS)], "marker": _MARKERS[number % len(_MARKERS)], "label": label}


def _sized(figure: Any, width: float, height: float) -> Any:
    """Give the figure this size, and room below for one legend of all its panels."""
    key: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        key.update(zip(labels, handles, strict=True))
    if key:
        columns = max(1, int(width * 17 / (max(map(len, key)) + 7)))  # about 17 characters fit an inch
        figure.legend(key.values(), key, loc="outside lower center", ncols=columns, columnspacing=1, handletextpad=0.2)
        height += 0.15 * math.ceil(len(key) / columns)
    figure.set_size_inches(width, height)
    return figure


@chart
def scatter(table: pd.DataFrame, label: str, value: str = "value", rating_label: str = "people's rating") -> Any:
    """A scatter plot of the column `rating` of `table` against its column `value`, with a least-squares line.

    `label` names the x axis and `rating_label` the y axis. If there is a column `system`, each system has a panel.

    >>> table = pd.DataFrame({"value": [-4.0, -2.0, -1.0], "rating": [2.0, 5.0, 6.0]})
    >>> figure = scatter(table, "log-probability (nats)")
    """
    panels = _panels(table, "system" if "system" in table else "")
    columns = min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    size = COLUMN if columns == 1 else TEXT, 2.3 * rows
    figure, axes = plt.subplots(rows, columns, figsize=size, sharey=True, squeeze=False)
    for ax, (name, own) in zip(axes.flat, panels, strict=False):
        x, y = own[[value, "rating"]].dropna().to_numpy(float).T
        ax.plot(x, y, "o", color=COLORS[0], alpha=0.6 if len(x) < 200 else 0.3, ms=2.5)
        if len(x) > 2 and np.ptp(x) > 1e-6:
            ax.plot(*np.polynomial.Polynomial.fit(x, y, 1).linspace(2), color="0.15", linewidth=1)
        ax.set(title=name, xlabel=textwrap.fill(label, 32 if columns > 2 else 45))
    for ax in axes[:, 0]:
        ax.set_ylabel(rating_label)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    return figure
