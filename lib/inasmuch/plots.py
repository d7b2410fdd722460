"""The few kinds of picture that the notebooks share."""

import html
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import HTML


def use_style() -> None:
    """A colour-blind-safe theme in which `$` in a label is a dollar sign and a PDF's text stays text."""
    settings = {"text.parse_math": False, "pdf.fonttype": 42, "figure.constrained_layout.use": True}
    sns.set_theme(style="whitegrid", palette="colorblind", font_scale=0.9, rc=settings)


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
    """Grouped bars of a share, with whiskers from `ci_low` to `ci_high`. Returns the figure."""
    groups, series = list(table[x].unique()), list(table[hue].unique())
    if ax is None:
        ax = plt.subplots(figsize=(min(14, max(7, 3.5 + len(groups) * (0.7 + 0.14 * len(series)))), 3.6))[1]
    palette = sns.color_palette("colorblind" if len(series) <= 10 else "husl", len(series))
    width, handles = 0.8 / max(1, len(series)), []
    for number, name in enumerate(series):
        rows = table[table[hue] == name]
        places = np.array([groups.index(group) for group in rows[x]]) - 0.4 + (number + 0.5) * width
        handles.append(ax.bar(places, rows[y], width, color=(colors or {}).get(name, palette[number]), linewidth=0.5))
        if "ci_low" in rows:
            ax.vlines(places, rows["ci_low"], rows["ci_high"], color="0.15", linewidth=1)
    if chance is not None:
        ax.axhline(chance, color="0.2", linestyle=":", linewidth=1)
    ax.set_xticks(range(len(groups)), [str(group) for group in groups])
    if sum(len(str(group)) for group in groups) > 9 * ax.figure.get_figwidth() * ax.get_position().width:
        plt.setp(ax.get_xticklabels(), rotation=30, ha="right", rotation_mode="anchor")
    ax.set(ylim=(0, 1.02), ylabel=y)
    ax.grid(axis="x", visible=False)
    if legend:
        ax.legend(handles, map(str, series), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax.figure


def heat_map(grid: pd.DataFrame, label: str, ax: Any = None, **options: Any) -> Any:
    """An annotated heat map; `options` go to seaborn. Returns the figure."""
    if ax is None:
        ax = plt.subplots(figsize=(min(16, 4 + 0.6 * grid.shape[1]), 1.6 + 0.32 * grid.shape[0]))[1]
    defaults = {"annot": True, "fmt": ".2f", "cmap": "Blues", "linewidths": 0.5, "annot_kws": {"size": 8}}
    sns.heatmap(grid, ax=ax, xticklabels=True, yticklabels=True, cbar_kws={"label": label}, **(defaults | options))
    plt.setp(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
    ax.tick_params(axis="y", rotation=0)
    ax.grid(False)
    return ax.figure


def highlight(table: pd.DataFrame, most: float = 12.0) -> HTML:
    """A token or word table as coloured text, a line per item. Full colour is `most`; hover for the value."""
    column = "token" if "token" in table else "word"
    lines = []
    for _, rows in table.groupby("item", sort=False):
        # The bytes of one character are shown once, with their sum.
        rows = rows.groupby(["start", "end", column], sort=False)["surprisal"].sum(min_count=1).reset_index()
        spaced = rows["start"] > rows["end"].shift()
        pieces = [
            f'{" " * gap}<span title="{"no score" if pd.isna(value) else f"{value:.2f}"}" '
            f'style="background:rgba(230,110,0,{0 if pd.isna(value) else min(1, max(0, value / most)) * 0.8:.2f});'
            f'border-radius:3px;margin-right:1px">{html.escape(text)}</span>'
            for text, value, gap in zip(rows[column], rows["surprisal"], spaced, strict=True)
        ]
        lines.append(f'<div style="white-space:pre-wrap;line-height:1.9">{"".join(pieces)}</div>')
    return HTML(f'<div class="mathjax_ignore tex2jax_ignore">{"".join(lines)}</div>')
