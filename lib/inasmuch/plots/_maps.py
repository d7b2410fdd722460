"""Heat maps."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.patches import Rectangle

from inasmuch.plots._style import COLUMN, TEXT, chart

_NUMBERS: dict[str, Any] = {"size": 6, "in_layout": False}
_PANELS: dict[tuple[str, Any], str] = {
    ("side", "left"): "left side",
    ("side", "right"): "right side",
    ("side", "both"): "either side",
    ("annotation", "tag"): "part of speech",
    ("annotation", "dep"): "dependency relation",
}


@chart
def heat_map(grid: pd.DataFrame, label: str, ax: Any = None, **options: Any) -> Any:
    """An annotated heat map; `options` go to seaborn. Returns the figure."""
    if ax is None:
        ax = plt.subplots(figsize=(TEXT, 0.9 + 0.17 * grid.shape[0]))[1]
    defaults = {"annot": True, "fmt": "z.2f", "cmap": "Blues", "linewidths": 0.5, "annot_kws": _NUMBERS}
    ax.figure.set_visible(False)  # seaborn would draw the whole figure again for every panel
    sns.heatmap(grid, ax=ax, xticklabels=True, yticklabels=True, cbar_kws={"label": label}, **(defaults | options))
    ax.figure.set_visible(True)
    plt.setp(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
    ax.tick_params(axis="y", rotation=0)
    ax.grid(False)
    return ax.figure


@chart
def confusion(table: pd.DataFrame) -> Any:
    """A confusion matrix. The `table` has the `share` of each `label`'s items that got each answer, `predicted`.

    >>> figure = confusion(pd.DataFrame({"label": "cause", "predicted": ["cause", "time"], "share": [0.8, 0.2]}))
    """
    labels = list(table["label"].unique())
    answers = list(dict.fromkeys([*labels, *table["predicted"]]))  # the right answers lie on the diagonal
    grid = table.pivot(index="label", columns="predicted", values="share").reindex(labels, columns=answers)
    width = COLUMN if len(answers) < 5 else TEXT * 0.7
    _, ax = plt.subplots(figsize=(width, 1.4 + 0.25 * len(labels)))
    return heat_map(grid.astype(float), "share of the row", ax, vmin=0, vmax=1, cbar=False)


@chart
def choice_maps(table: pd.DataFrame, options: Mapping[str, list[str]]) -> Any:
    """The `count` of each `original` and `chosen`, coloured by `share`, a panel per `sense`."""
    groups = list(table.groupby("sense"))
    columns = min(3, len(groups))
    rows = math.ceil(len(groups) / columns)
    figure, axes = plt.subplots(
        rows, columns, figsize=(max(COLUMN, TEXT * columns / 3), 0.2 + 1.7 * rows), squeeze=False
    )
    for ax, (sense, cells) in zip(axes.flat, groups, strict=False):
        originals = [option for option in options[sense] if option in set(cells["original"])]
        share, count = (
            cells.pivot(index="original", columns="chosen", values=v)
            .reindex(originals, columns=options[sense])
            .fillna(0)
            for v in ("share", "count")
        )
        heat_map(
            share.rename(columns=lambda name: re.sub(r"(?<=\.\.\.) .*", "", name)),
            "",
            ax,
            annot=count.round(1),  # options that tie share an item
            fmt="g",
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


@chart
def token_map(tokens: pd.DataFrame, names: pd.Series | Sequence[str], measure: str = "surprisal") -> Any:
    """A heat map of the `measure` of one text's `tokens`, under each of the items that `names` labels, in order.

    The colour is the distance from each token's mean.

    >>> tokens = pd.DataFrame({"item": [0, 1], "token": "rain", "surprisal": [4.0, 6.0]})
    >>> figure = token_map(tokens, pd.Series(["after so", "after but"]))
    """
    names = names if isinstance(names, pd.Series) else pd.Series(list(names), tokens["item"].unique())
    tokens = tokens.assign(place=tokens.groupby("item").cumcount())
    grid = tokens.pivot(index="item", columns="place", values=measure).loc[names.index]
    grid.index = pd.Index(names.tolist())
    grid.columns = pd.Index(tokens.groupby("place")["token"].first().str.strip().tolist())
    centred = grid - grid.mean().to_numpy()
    reach, label = centred.abs().max(axis=None), f"{measure} above the token's mean"
    return heat_map(
        centred, label, annot=grid if grid.shape[1] <= 20 else False, fmt=".1f", cmap="vlag", vmin=-reach, vmax=reach
    )


@chart
def pmi_grid(
    table: pd.DataFrame, panel: str = "", features: list[str] | None = None, labels: list[str] | None = None
) -> Any:
    """A heat map of the PMI of features with labels, from a `table` that `pmi.pmi` made.

    There is a map for each value of the column `panel`. `features` and `labels` give the rows and the columns, in
    order. By default all are shown, the commonest feature first. A pair that never occurs together has no PMI, and is
    marked "never". A feature with no row in the table has a dash. Brackets count passages, and * marks a `p_adjusted`
    below .05.

    >>> from inasmuch import pmi
    >>> figure = pmi_grid(pmi.pmi(pd.DataFrame({"id": [0, 1], "feature": "must"}), pd.Series(list("aabb")), 1))
    """
    groups = list(table.groupby(panel, sort=False)) if panel else [("", table)]
    if features:  # the panels share their rows, and stand side by side
        figure, axes = plt.subplots(1, len(groups), figsize=(TEXT, 1.2 + 0.26 * len(features)), squeeze=False)
    else:
        sizes = [rows["feature"].nunique() for _, rows in groups]
        size = TEXT * 0.8, 0.8 + 0.17 * sum(sizes) + 0.25 * len(sizes)
        figure, axes = plt.subplots(len(groups), figsize=size, height_ratios=sizes, squeeze=False)
    for ax, (name, rows) in zip(axes.flat, groups, strict=True):
        order = features or list(rows.sort_values("with_feature", ascending=False)["feature"].unique())
        _pmi_panel(ax, rows, order, labels, gap="\n" if features else " ")
        ax.set(title=_PANELS.get((panel, name), name), xlabel="", ylabel="")
        ax.label_outer()
    figure.colorbar(ax.collections[0], ax=axes, label="PMI (nats)", fraction=0.02, pad=0.02)
    return figure


def _pmi_panel(ax: Any, rows: pd.DataFrame, features: list[str], labels: list[str] | None, gap: str) -> None:
    stars = np.where(rows["p_adjusted"] < 0.05, "*", "")
    cells = zip(rows["pmi"], stars, rows["both"], strict=True)
    rows = rows.assign(text=[f"{pmi:z.1f}{star}{gap}({count})" for pmi, star, count in cells])

    def grid(column: str) -> pd.DataFrame:
        return rows.pivot(index="feature", columns="label", values=column).reindex(features, columns=labels)

    values, counts = grid("pmi"), grid("both")
    heat_map(values, "PMI (nats)", ax, annot=grid("text"), fmt="", cmap="vlag", vmin=-1.5, vmax=1.5, cbar=False)
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for row, column in np.argwhere(values.isna()):
        never = counts.iat[row, column] == 0
        if never:
            ax.add_patch(Rectangle((column, row), 1, 1, facecolor="0.72", edgecolor="white", hatch="///", lw=0.5))
        ax.text(column + 0.5, row + 0.5, "never" if never else "–", ha="center", va="center", bbox=box, **_NUMBERS)
