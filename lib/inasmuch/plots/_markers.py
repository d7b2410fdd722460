"""How each marker of a study fares."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from inasmuch.plots._style import TEXT, chart


@chart
def marker_boxes(ranked: pd.DataFrame, passages: pd.DataFrame) -> Any:
    """A figure of each `marker`'s `centred` scores in `ranked`, with a panel for each `label` of the `passages`.

    `ranked` comes from `alternatives.rank`. A good marker lies left of 0 only in the panel of its own `function`. One
    that lies left of 0 in every panel has a head start, whatever the passage. Points beyond the whiskers are not drawn.

    >>> ranked = pd.DataFrame({"id": 1, "marker": ["so", "but"], "function": ["cause", "contrast"], "centred": [-1, 1]})
    >>> figure = marker_boxes(ranked, pd.DataFrame({"id": [1], "label": "cause"}))
    """
    table = ranked[["id", "marker", "function", "centred"]].merge(passages[["id", "label"]], on="id")
    table["label"] = table["label"].fillna("no label")
    labels = [name for name in dict.fromkeys([*table["function"], *table["label"]]) if name in set(table["label"])]
    size = (TEXT, 1.2 + 0.17 * table["marker"].nunique())
    figure, (axes,) = plt.subplots(1, len(labels), figsize=size, sharex=True, sharey=True, squeeze=False)
    look: dict[str, Any] = {"order": table["marker"].unique(), "hue_order": table["function"].unique()}
    for ax, label in zip(axes, labels, strict=True):
        rows = table[table["label"] == label]
        sns.boxplot(rows, x="centred", y="marker", hue="function", showfliers=False, linewidth=0.7, ax=ax, **look)
        ax.axvline(0, color="0.1", linewidth=0.8)
        ax.set(title=f"{label} ({rows['id'].nunique()})", xlabel="", ylabel="")
        handles, names = ax.get_legend_handles_labels()
        ax.get_legend().remove()
    figure.legend(handles, names, loc="outside upper center", ncols=min(5, len(names)), title="the marker's function")
    figure.supxlabel("score minus the passage's mean (nats)")
    return figure
