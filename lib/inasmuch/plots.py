"""The few kinds of picture that the notebooks share."""

import html
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.patheffects import withStroke

_BASELINES = (("constant", "--"), ("chance", ":"))


def use_style() -> None:
    """A colour-blind-safe theme in which `$` in a label is a dollar sign and a PDF's text stays text."""
    settings = {
        "text.parse_math": False,
        "pdf.fonttype": 42,
        "figure.constrained_layout.use": True,
        "figure.constrained_layout.wspace": 0.06,
    }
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
            outline = [withStroke(linewidth=1.8, foreground="white")]  # so that it shows on a dark bar
            ax.vlines(places, rows["ci_low"], rows["ci_high"], color="0.15", linewidth=1, path_effects=outline)
    if chance is not None:
        ax.axhline(chance, color="0.2", linestyle=":", linewidth=1)
    ax.set_xticks(range(len(groups)), [str(group) for group in groups])
    if max(map(len, map(str, groups)), default=0) * len(groups) > 10 * (ax.figure.get_figwidth() - 3):
        plt.setp(ax.get_xticklabels(), rotation=30, ha="right", rotation_mode="anchor")
    margin = 0.55 + max(0, 4 - len(groups) * len(series)) / 4  # a lone bar should not fill the panel
    ax.set(xlim=(-margin, max(1, len(groups)) - 1 + margin), ylim=(0, 1.02), ylabel=y)
    ax.grid(axis="x", visible=False)
    if legend:
        ax.legend(handles, map(str, series), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax.figure


def heat_map(grid: pd.DataFrame, label: str, ax: Any = None, **options: Any) -> Any:
    """An annotated heat map; `options` go to seaborn. Returns the figure."""
    if ax is None:
        ax = plt.subplots(figsize=(min(16, 4 + 0.6 * grid.shape[1]), 1.6 + 0.32 * grid.shape[0]))[1]
    defaults = {"annot": True, "fmt": ".2f", "cmap": "Blues", "linewidths": 0.5, "annot_kws": {"size": 8}}
    ax.figure.set_visible(False)  # seaborn would draw the whole figure again for every panel
    sns.heatmap(grid, ax=ax, xticklabels=True, yticklabels=True, cbar_kws={"label": label}, **(defaults | options))
    ax.figure.set_visible(True)
    plt.setp(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
    ax.tick_params(axis="y", rotation=0)
    ax.grid(False)
    return ax.figure


def confusion(table: pd.DataFrame) -> Any:
    """The `share` of each `label` that got each `predicted`."""
    names = list(table["label"].unique())
    grid = table.pivot(index="label", columns="predicted", values="share").loc[names, names]
    return heat_map(grid, "share of the row", plt.subplots(figsize=(6, 4.2))[1], vmin=0, vmax=1)


def top_k(table: pd.DataFrame, hue: str) -> Any:
    """Accuracy by `k`, a panel per `rule`, with the `constant` and `chance` baselines across each group of bars."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.4), sharey=True)
    for ax, (rule, rows) in zip(axes, table.groupby("rule", sort=False), strict=False):
        bars(rows.assign(k=[f"top {k}" for k in rows["k"]]), "k", hue, ax=ax, legend=False)
        levels = rows.groupby("k", sort=False)[["constant", "chance"]].first()
        places = np.arange(len(levels))
        lines = [ax.hlines(levels[name], places - 0.46, places + 0.46, "0.05", style) for name, style in _BASELINES]
        ax.set(title=f"{rule} rule", ylabel="" if ax is axes[1] else "accuracy")
        if ax is axes[1]:
            names = [*rows[hue].unique(), "best constant answer", "chance"]
            ax.legend([*ax.containers, *lines], names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def points(table: pd.DataFrame, y: str, ax: Any = None) -> Any:
    """Accuracy as a point with its interval, a row per `y`."""
    ax = ax or plt.subplots(figsize=(7.5, 1 + 0.3 * len(table)))[1]
    places = np.arange(len(table))
    ax.hlines(places, table["ci_low"].astype(float), table["ci_high"].astype(float), "C0")
    ax.plot(table["accuracy"], places, "o", clip_on=False)
    ax.set_yticks(places, table[y])
    ax.set(xlabel="accuracy", xlim=(0, 1), ylim=(max(1, len(table)) - 0.5, -0.5))
    return ax.figure


def against_baseline(table: pd.DataFrame, y: str) -> Any:
    """Accuracy as points with intervals, a row per `y` and a panel per `rule`, with the baselines as lines."""
    rules = max(1, table["rule"].nunique())
    size = (3.5 + 3 * rules, 1.4 + 0.3 * table[y].nunique())
    figure, axes = plt.subplots(1, rules, figsize=size, sharey=True, squeeze=False)
    for ax, (rule, rows) in zip(axes[0], table.groupby("rule", sort=False), strict=False):
        points(rows, y, ax)
        for name, style in (baseline for baseline in _BASELINES if baseline[0] in rows):
            label = "best constant answer" if name == "constant" else name
            ax.axvline(rows[name].iloc[0], color="0.05", linestyle=style, label=label)
        ax.set(title=f"{rule} rule", xlabel="top-1 accuracy")
    if len(table):
        axes[0, -1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def effects(table: pd.DataFrame, hue: str) -> Any:
    """Each item's `effect` as a point, a panel per `comparison`. Points right of the line go the predicted way."""
    groups = list(table.groupby(["figure", "comparison"], sort=False))
    height = 0.5 + len(groups) * (0.8 + 0.3 * table[hue].nunique())
    figure, axes = plt.subplots(len(groups), figsize=(8, height), squeeze=False)
    for ax, ((_, name), rows) in zip(axes[:, 0], groups, strict=True):
        for place, (_, own) in enumerate(rows.groupby(hue, sort=False)):
            ax.plot(
                own["effect"], place + np.random.default_rng(0).uniform(-0.25, 0.25, len(own)), "o", alpha=0.5, ms=4
            )
        ax.axvline(0, color="0.1", linewidth=1)
        ax.set_yticks(range(rows[hue].nunique()), rows[hue].unique())
        ax.set(title=name, ylim=(rows[hue].nunique() - 0.5, -0.5))
    axes[-1, 0].set_xlabel("effect (nats)")
    return figure


def choice_maps(table: pd.DataFrame, options: Mapping[str, list[str]]) -> Any:
    """The `count` of each `original` and `chosen`, coloured by `share`, a panel per `sense`."""
    groups = list(table.groupby("sense"))
    columns = min(3, len(groups))
    rows = -(-len(groups) // columns)
    figure, axes = plt.subplots(rows, columns, figsize=(4.2 * columns, 2.9 * rows), squeeze=False)
    for ax, (sense, cells) in zip(axes.flat, groups, strict=False):
        originals = [option for option in options[sense] if option in set(cells["original"])]
        share, count = (
            cells.pivot(index="original", columns="chosen", values=v)
            .reindex(originals, columns=options[sense])
            .fillna(0)
            for v in ("share", "count")
        )
        heat_map(
            share.rename(columns=lambda name: name.split(" ... ")[0] + " ..." * ("..." in name)),
            "",
            ax,
            annot=count,
            fmt=".0f",
            vmin=0,
            vmax=1,
            cbar=False,
        )
        ax.set(title=sense, xlabel="", ylabel="")
    for ax in axes.flat[len(groups) :]:
        ax.remove()
    figure.supxlabel("chosen")
    figure.supylabel("original")
    return figure


def token_map(tokens: pd.DataFrame, names: pd.Series) -> Any:
    """Surprisal of one text's tokens under the items of `names`, coloured by the distance from each token's mean."""
    tokens = tokens.assign(place=tokens.groupby("item").cumcount())
    grid = tokens.pivot(index="item", columns="place", values="surprisal").loc[names.index]
    grid.index, grid.columns = (
        pd.Index(names.tolist()),
        pd.Index(tokens.groupby("place")["token"].first().str.strip().tolist()),
    )
    centred = grid - grid.mean().to_numpy()
    reach, label = centred.abs().max(axis=None), "nats above the token's mean"
    return heat_map(
        centred, label, annot=grid if grid.shape[1] <= 30 else False, fmt=".1f", cmap="vlag", vmin=-reach, vmax=reach
    )


def marker_boxes(table: pd.DataFrame) -> Any:
    """The spread of `score` and of `centred` per `marker`, coloured by `function`."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 1.2 + 0.28 * table["marker"].nunique()), sharey=True)
    for ax, column in zip(axes, ("score", "centred"), strict=True):
        sns.boxplot(
            table, x=column, y="marker", hue="function", fliersize=2, linewidth=0.8, legend=ax is axes[1], ax=ax
        )
    axes[0].set(xlabel="mean surprisal", ylabel="")
    axes[1].set(xlabel="minus the passage's mean over markers")
    axes[1].axvline(0, color="0.1", linewidth=0.8)
    sns.move_legend(axes[1], "upper left", bbox_to_anchor=(1, 1), frameon=False, title=None)
    return figure


def pmi_grid(table: pd.DataFrame, panel: str, features: list[str] | None, labels: list[str]) -> Any:
    """PMI of features (those given, in that order, or all) with labels, a heat map per value of `panel`."""
    groups = list(table.groupby(panel, sort=False))
    height = 2 + 0.3 * (len(features) if features else table.groupby(panel)["feature"].nunique().max())
    figure, axes = plt.subplots(1, len(groups), figsize=(4.4 * len(groups), height), squeeze=False)
    for ax, (name, rows) in zip(axes[0], groups, strict=True):
        stars = np.where(rows["p_adjusted"] < 0.05, "*", "")
        rows = rows.assign(text=[f"{v:.1f} ({n}){s}" for v, n, s in zip(rows["pmi"], rows["both"], stars, strict=True)])
        order = features or rows.sort_values("with_feature", ascending=False)["feature"].unique()
        values, text = (
            rows.pivot(index="feature", columns="label", values=v).reindex(order, columns=labels)
            for v in ("pmi", "text")
        )
        heat_map(values, "PMI", ax, annot=text, fmt="", cmap="vlag", vmin=-1.5, vmax=1.5, cbar=ax is axes[0, -1])
        ax.set(title=f"{panel}: {name}", xlabel="", ylabel="")
    return figure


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
