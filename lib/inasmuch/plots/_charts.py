"""Points with their intervals, lines, boxes and clouds. A value that is not ours is hollow."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from inasmuch.plots._style import COLORS, COLUMN, TEXT, chart

_HOLLOW: dict[str, Any] = {"marker": "D", "mfc": "white", "mec": "0.1", "mew": 0.8, "linestyle": "", "clip_on": False}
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
    rows, series = pd.factorize(table[y]), pd.factorize(table[hue] if hue else np.zeros(len(table)))
    count, groups = max(1, len(series[1])), list(table.groupby(panel, sort=False).indices.items()) if panel else []
    names = [textwrap.fill(str(name), 34, replace_whitespace=False) for name in rows[1]]
    step = max(0.06 + 0.095 * count, 0.04 + 0.115 * max((name.count("\n") + 1 for name in names), default=1))
    width = TEXT if groups[1:] or max(map(len, names), default=0) > 24 else COLUMN
    figure, (axes,) = plt.subplots(1, len(groups) or 1, sharex=True, sharey=True, squeeze=False)
    table = table.reindex(columns=table.columns.union(["ci_low", "ci_high"], sort=False))
    table = table.assign(_row=rows[0], _series=series[0], _place=rows[0] + 0.8 * ((series[0] + 0.5) / count - 0.5))
    for ax, (title, places) in zip(axes, groups or [("", np.arange(len(table)))], strict=True):
        for number, own in table.iloc[places].groupby("_series"):
            look = _look(number, series[1][number] if hue else None)
            ax.hlines(own["_place"], own["ci_low"].astype(float), own["ci_high"].astype(float), look["color"])
            ax.plot(own[x].astype(float), own["_place"], linestyle="", clip_on=False, zorder=3, **look)
        _marks(ax, table.iloc[places], is_share=x in _SHARES and not (table[x] > 1).any())
        ax.set_title(textwrap.fill(str(title), 60 // len(axes)))
    axes[0].set(yticks=range(len(names)), yticklabels=names, ylim=(max(1, len(names)) - 0.5, -0.5))
    plt.setp(axes, xlabel=textwrap.fill(label or x, 70 // len(axes)))
    return _sized(figure, width, 0.75 + step * len(names))


def _marks(ax: Any, rows: pd.DataFrame, is_share: bool) -> None:
    for name in rows.columns.intersection(_THEIRS):
        if rows[name].notna().any():
            ax.plot(rows[name].astype(float), rows["_place"], label=f" {name}", **_HOLLOW)
    for name, (label, style) in _LEVELS.items():
        if name in rows and len(levels := rows.dropna(subset=name).drop_duplicates("_row")):
            ax.vlines(levels[name], levels["_row"] - 0.5, levels["_row"] + 0.5, "0.1", style, lw=0.8, label=f" {label}")
    if is_share:
        ax.set(xlim=(0, 1), xticks=[0, 0.25, 0.5, 0.75, 1], xticklabels=["0", ".25", ".5", ".75", "1"])
    else:
        ax.axvline(0, color="0.1", linewidth=0.8)
        ax.locator_params(axis="x", nbins=4)


@chart
def strips(table: pd.DataFrame, y: str) -> Any:
    """Each item's `effect` as a point, with a row for each value of `y` and a colour for each `system`."""
    (rows, names), (series, systems) = pd.factorize(table[y]), pd.factorize(table["system"])
    places = rows + 0.8 * ((series + np.random.default_rng(0).uniform(0.2, 0.8, len(rows))) / len(systems) - 0.5)
    figure, ax = plt.subplots()
    for number, system in enumerate(systems):
        ax.plot(table["effect"][series == number], places[series == number], ls="", alpha=0.5, **_look(number, system))
    ax.axvline(0, color="0.1", linewidth=0.8)
    ax.set_yticks(range(len(names)), [textwrap.fill(name, 34) for name in names])
    ax.set(xlabel="effect (nats)", ylim=(len(names) - 0.5, -0.5))
    return _sized(figure, TEXT, 0.6 + len(names) * (0.2 + 0.15 * len(systems)))


@chart
def lines(
    table: pd.DataFrame, x: str, order: Sequence[str], y: str, hue: str, panels: Sequence[str], label: str = ""
) -> Any:
    """`y` along the values of `x` in this `order`, with a line per `hue` and a panel per value of `panels`.

    Whiskers run from `ci_low` to `ci_high`, and a line breaks where a value is missing. `label` names the y axis.
    """
    groups, series = list(table.groupby(list(panels), sort=False)), list(table[hue].unique())
    figure, axes = plt.subplots(len(groups), sharex=True, sharey=True, squeeze=False)
    for ax, (names, rows) in zip(axes[:, 0], groups, strict=True):
        for name, own in rows.groupby(hue, sort=False):
            number, own = series.index(name), own.drop_duplicates(x).set_index(x).reindex(order)
            places = np.arange(len(order)) + (number - (len(series) - 1) / 2) * min(0.06, 0.4 / len(series))
            ax.plot(places, own[y], **_look(number, name))
            ax.vlines(places, own["ci_low"], own["ci_high"], COLORS[number % 6])
            if "baseline" in own:
                ax.plot(places, own["baseline"], "_", markersize=10, color=COLORS[number % 6], alpha=0.6)
        if y == "effect":
            ax.axhline(0, color="0.1", linewidth=0.8)
        title = textwrap.fill(": ".join(filter(None, map(str, names))), 45)
        ax.set(title=title, ylabel=label or f"{y} (nats)", xlim=(-0.5, len(order) - 0.5))
    width = COLUMN if len(order) < 4 else TEXT
    turned = {"rotation": 30, "ha": "right"} if max(map(len, order)) * len(order) > 12 * width else {}
    ax.set_xticks(range(len(order)), order, **turned)
    ax.set_xlabel(x)
    return _sized(figure, width, 0.5 + 1.6 * len(groups) + (0.4 if turned else 0))


def _look(number: Any, name: object) -> dict[str, Any]:
    """A label that starts with a space is shown even if the user's name for it starts with an underscore."""
    return {"color": COLORS[number % 6], "marker": "os^vPX*"[number % 7], "label": "" if name is None else f" {name}"}


def _sized(figure: Any, width: float, height: float) -> Any:
    """Give the figure this size, and room below for one legend of all its panels."""
    key = {label: handle for ax in figure.axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    columns = max(1, int(width * 17 / (max(map(len, key), default=0) + 7)))
    if key:
        figure.legend(key.values(), key, loc="outside lower center", ncols=columns, columnspacing=1, handletextpad=0.2)
    figure.set_size_inches(width, height + 0.15 * -(-len(key) // columns))
    return figure


@chart
def scatter(table: pd.DataFrame, label: str, value: str = "value", rating_label: str = "people's rating") -> Any:
    """A scatter plot of the column `rating` of `table` against its column `value`, with a least-squares line.

    `label` names the x axis and `rating_label` the y axis. If there is a column `system`, each system has a panel.

    >>> table = pd.DataFrame({"value": [-4.0, -2.0, -1.0], "rating": [2.0, 5.0, 6.0]})
    >>> figure = scatter(table, "log-probability (nats)")
    """
    has_systems = "system" in table and len(table) > 0
    groups = list(table.groupby("system", sort=False)) if has_systems else [("", table)]
    columns = min(3, len(groups))
    rows = -(-len(groups) // columns)
    figure, axes = plt.subplots(
        rows, columns, figsize=(COLUMN if columns == 1 else TEXT, 2.3 * rows), sharey=True, squeeze=False
    )
    for ax, (name, group) in zip(axes.flat, groups, strict=False):
        x, y = group[[value, "rating"]].dropna().to_numpy(float).T
        ax.plot(x, y, "o", color=COLORS[0], alpha=0.6 if len(x) < 200 else 0.3, ms=2.5)
        if len(x) > 2 and np.ptp(x) > 1e-6:
            ax.plot(*np.polynomial.Polynomial.fit(x, y, 1).linspace(2), color="0.15", linewidth=1)
        ax.set(title=name, xlabel=textwrap.fill(label, 32 if columns > 2 else 45))
    for ax in axes[:, 0]:
        ax.set_ylabel(rating_label)
    for ax in axes.flat[len(groups) :]:
        ax.remove()
    return figure
