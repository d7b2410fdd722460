"""Bars, points and boxes.

A published value is always hollow, and ours are filled. A series or row counts as published if its name ends in
"(published)" or starts with "paper:" or "paper,".
"""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.text import Text

from inasmuch.plots import _fonts

_Arguments = ParamSpec("_Arguments")
_BASELINES = {"constant": ("best constant answer", "--"), "chance": ("chance", ":")}
_COLORS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)  # Okabe and Ito's; more cannot be told apart
_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "oo", "++")
_MARK: dict[str, Any] = {"clip_on": False, "in_layout": False, "zorder": 3}  # whole even at 0 or 1
_PUBLISHED: dict[str, Any] = _MARK | {"marker": "D", "linestyle": "", "mfc": "white", "mec": "0.1", "ms": 5.5}
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
# Seaborn's "whitegrid" theme, which is slow to import, with our colours and layout.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.wspace": 0.06,
    "axes.prop_cycle": plt.cycler(color=_COLORS),
    "font.family": ["sans-serif"],
    "font.sans-serif": ["Arial", "DejaVu Sans", "Liberation Sans", "sans-serif"],
    "lines.solid_capstyle": "round",
    "axes.linewidth": 1.25,
    "grid.linewidth": 1,
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "legend.title_fontsize"], 10.8),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 9.9),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], "0.15"),
    **dict.fromkeys(["figure.facecolor", "axes.facecolor", "patch.edgecolor"], "white"),
    **dict.fromkeys(["axes.edgecolor", "grid.color"], "0.8"),
    **dict.fromkeys(["axes.grid", "axes.axisbelow", "patch.force_edgecolor"], True),
    **dict.fromkeys(["xtick.bottom", "ytick.left"], False),
}


def use_style() -> None:
    """A colour-blind-safe theme in which `$` in a label is a dollar sign and a PDF's text stays text."""
    plt.rcParams.update(_STYLE)


@contextmanager
def styled() -> Iterator[None]:
    """Draw in our style, and leave the caller's settings as they were."""
    with plt.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")  # see _fonts
        yield


def chart(draw: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
    """Make a function's figure in our style, with fonts that have its labels' characters."""

    @wraps(draw)
    def drawn(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Any:
        with styled():
            figure = draw(*arguments, **options)
            _fonts.cover(figure.findobj(Text))
            return figure

    return drawn


@chart
def bars(
    table: pd.DataFrame,
    x: str,
    hue: str,
    y: str = "accuracy",
    ax: Any = None,
    colors: Mapping[str, Any] | None = None,
    chance: float | None = None,
    legend: bool = True,
) -> Any:
    """Grouped bars of a share, with whiskers from `ci_low` to `ci_high`. Returns the figure.

    After six series the colours return with a hatching. `colors` gives a series a colour of its own.
    """
    groups, series = list(table[x].unique()), list(table[hue].unique())
    if ax is None:
        ax = plt.subplots(figsize=(min(14, max(7, 3.5 + len(groups) * (0.7 + 0.14 * len(series)))), 3.6))[1]
    looks = _looks(series, colors or {})
    width, handles = 0.8 / max(1, len(series)), []
    for number, name in enumerate(series):
        rows = table[table[hue] == name]
        places = np.array([groups.index(group) for group in rows[x]]) - 0.4 + (number + 0.5) * width
        handles.append(ax.bar(places, rows[y], width, **looks[name]))
        if "ci_low" in rows:
            outline = [withStroke(linewidth=1.5, foreground="white")]  # so that it shows on a dark bar
            ax.vlines(places, rows["ci_low"], rows["ci_high"], color="0.15", linewidth=1.2, path_effects=outline)
    if chance is not None:
        ax.axhline(chance, color="0.2", linestyle=":", linewidth=1)
    ax.set_xticks(range(len(groups)), [str(group) for group in groups])
    if max(map(len, map(str, groups)), default=0) * len(groups) > 10 * (ax.figure.get_figwidth() - 3):
        plt.setp(ax.get_xticklabels(), rotation=30, ha="right", rotation_mode="anchor")
    margin = 0.55 + max(0, 4 - len(groups) * len(series)) / 4  # a lone bar should not fill the panel
    ax.set(xlim=(-margin, max(1, len(groups)) - 1 + margin), ylim=(0, 1.02), ylabel=y.replace("_", " "))
    ax.grid(axis="x", visible=False)
    if legend:
        ax.legend(handles, map(str, series), **_BESIDE)
    return ax.figure


@chart
def top_k(table: pd.DataFrame, hue: str) -> Any:
    """Accuracy by `k`, a panel per `rule`, with the `constant` and `chance` baselines across each group of bars.

    An optional column `published` is marked on each bar.
    """
    rules = max(1, table["rule"].nunique())
    figure, (axes,) = plt.subplots(1, rules, figsize=(3 + 3.5 * rules, 3.4), sharey=True, squeeze=False)
    key: dict[str, Any] = {}
    for ax, (rule, rows) in zip(axes, table.groupby("rule", sort=False), strict=False):
        bars(rows.assign(k=[f"top {k}" for k in rows["k"]]), "k", hue, ax=ax, legend=False)
        for name, drawn in zip(rows[hue].unique(), ax.containers, strict=True):
            key[str(name)] = drawn
            if "published" in rows:
                ax.plot([bar.get_center()[0] for bar in drawn], rows["published"][rows[hue] == name], **_PUBLISHED)
        levels = rows.groupby("k", sort=False)[list(_BASELINES)].first()
        places = np.arange(len(levels))
        for name, (label, style) in _BASELINES.items():
            key[label] = ax.hlines(levels[name], places - 0.46, places + 0.46, "0.05", style)
        ax.set(title=f"{rule} rule", ylabel="accuracy" if ax is axes[0] else "")
    key |= _published_key(table)
    axes[-1].legend(key.values(), key, **_BESIDE)
    return figure


@chart
def points(table: pd.DataFrame, y: str, ax: Any = None) -> Any:
    """Accuracy as a point with its interval, a row per `y`. An optional column `published` is marked beside it."""
    own_figure = ax is None
    ax = ax or plt.subplots(figsize=(7.5, 1 + 0.3 * len(table)))[1]
    places, theirs = np.arange(len(table)), np.array([_is_published(name) for name in table[y]], bool)
    ax.hlines(
        places, table["ci_low"].astype(float), table["ci_high"].astype(float), np.where(theirs, "0.4", _COLORS[0])
    )
    ax.plot(table["accuracy"][theirs], places[theirs], **_PUBLISHED)
    if key := _published_key(table):
        ax.plot(table["published"].astype(float), places, **_PUBLISHED)
        if own_figure:
            ax.legend(key.values(), key, **_BESIDE)
    ax.plot(table["accuracy"][~theirs], places[~theirs], "o", color=_COLORS[0], ms=5, **_MARK)
    ax.set_yticks(places, table[y])
    ax.set(xlabel="accuracy", xlim=(0, 1), ylim=(max(1, len(table)) - 0.5, -0.5))
    return ax.figure


@chart
def against_baseline(table: pd.DataFrame, y: str) -> Any:
    """Accuracy as in `points`, with a panel per `rule` and a line at each row's `constant` and `chance` baselines."""
    rules = max(1, table["rule"].nunique())
    size = (3.5 + 3 * rules, 1.4 + 0.3 * table[y].nunique())
    figure, axes = plt.subplots(1, rules, figsize=size, sharey=True, squeeze=False)
    key: dict[str, Any] = {}
    for ax, (rule, given) in zip(axes[0], table.groupby("rule", sort=False), strict=False):
        rows = table[[y]].drop_duplicates().merge(given, how="left")  # the panels share their labels
        points(rows, y, ax)
        places = np.arange(len(rows))
        for name, (label, style) in _BASELINES.items():
            if name in rows:
                key[label] = ax.vlines(rows[name].astype(float), places - 0.5, places + 0.5, "0.05", style, linewidth=1)
        ax.set(title=f"{rule} rule", xlabel="top-1 accuracy")
    if key := key | _published_key(table):
        axes[0, -1].legend(key.values(), key, **_BESIDE)
    return figure


@chart
def effects(table: pd.DataFrame, hue: str) -> Any:
    """Each item's `effect` as a point, a panel per `comparison`. Points right of the line go the predicted way."""
    groups = list(table.groupby(["figure", "comparison"], sort=False))
    height = 0.5 + len(groups) * (0.8 + 0.3 * table[hue].nunique())
    figure, axes = plt.subplots(len(groups), figsize=(8, height), squeeze=False)
    for ax, ((_, name), rows) in zip(axes[:, 0], groups, strict=True):
        for place, (_, own) in enumerate(rows.groupby(hue, sort=False)):
            ax.plot(
                own["effect"],
                place + np.random.default_rng(0).uniform(-0.25, 0.25, len(own)),
                "o",
                color=_COLORS[0],
                alpha=0.5,
                ms=4,
            )
        ax.axvline(0, color="0.1", linewidth=1)
        ax.set_yticks(range(rows[hue].nunique()), rows[hue].unique())
        ax.set(title=name, ylim=(rows[hue].nunique() - 0.5, -0.5))
    axes[-1, 0].set_xlabel("effect (nats)")
    return figure


@chart
def marker_boxes(table: pd.DataFrame, measure: str = "surprisal") -> Any:
    """The spread of `score` and of `centred` per `marker`, coloured by `function`."""
    import seaborn as sns

    figure, axes = plt.subplots(1, 2, figsize=(10, 1.2 + 0.28 * table["marker"].nunique()), sharey=True)
    for ax, column in zip(axes, ("score", "centred"), strict=True):
        sns.boxplot(
            table, x=column, y="marker", hue="function", fliersize=2, linewidth=0.8, legend=ax is axes[1], ax=ax
        )
    axes[0].set(xlabel=f"mean {measure}", ylabel="")
    axes[1].set(xlabel="minus the passage's mean over markers")
    axes[1].axvline(0, color="0.1", linewidth=0.8)
    sns.move_legend(axes[1], "upper left", bbox_to_anchor=(1, 1), frameon=False, title=None)
    return figure


def _is_published(name: object) -> bool:
    return bool(re.search(r"^paper[:,] |\(published\)$", str(name)))


def _published_key(table: pd.DataFrame) -> dict[str, Any]:
    marked = "published" in table and table["published"].notna().any()
    return {"published": Line2D([], [], **_PUBLISHED)} if marked else {}


def _looks(series: list[Any], colors: Mapping[str, Any]) -> dict[Any, dict[str, Any]]:
    """A distinct look for each series' bars."""
    looks: dict[Any, dict[str, Any]] = {}
    for number, name in enumerate(name for name in series if not _is_published(name)):
        lap, turn = divmod(number, len(_COLORS))
        color = colors.get(name, _COLORS[turn])
        looks[name] = {"color": color, "edgecolor": "white", "hatch": _HATCHES[lap % len(_HATCHES)], "linewidth": 0.5}
    for number, name in enumerate(filter(_is_published, series)):
        lap, turn = divmod(number, len(_HATCHES))
        color = colors.get(name, _COLORS[(lap - 1) % len(_COLORS)] if lap else "0.25")
        looks[name] = {"color": "white", "edgecolor": color, "hatch": _HATCHES[turn], "linewidth": 0.8}
    return looks
