"""How well surprisal predicts word-by-word measurements, and with what shape."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from inasmuch.plots._charts import chart


@chart
def gains(table: pd.DataFrame) -> Any:
    """The `gain` of each `predictor` with its interval: a colour per `system`, and a panel per `response`."""
    responses, predictors, systems = (list(table[name].unique()) for name in ("response", "predictor", "system"))
    size = (4 + 2.6 * len(responses), 1.3 + len(predictors) * (0.25 + 0.09 * len(systems)))
    figure, axes = plt.subplots(1, len(responses), figsize=size, sharex=True, sharey=True, squeeze=False)
    for ax, response in zip(axes[0], responses, strict=True):
        own = table[table["response"] == response]
        groups = own.groupby("predictor")
        places = own["predictor"].map(predictors.index)
        places += (groups.cumcount() - (groups["gain"].transform("size") - 1) / 2) * 0.7 / len(systems)
        for number, system in enumerate(systems):
            rows = own[own["system"] == system]
            _points(ax, rows["gain"], places[rows.index], number, system)
            ax.hlines(places[rows.index], rows["ci_low"], rows["ci_high"], f"C{number}")
        ax.axvline(0, color="0.1", linewidth=1)
        ax.locator_params(axis="x", nbins=4)
        ax.set(title=response, xlabel="gain (nats per word)", ylim=(len(predictors) - 0.5, -0.5))
        ax.set_yticks(np.arange(len(predictors)), predictors)
    axes[0, -1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


@chart
def shape(table: pd.DataFrame, unit: str = "nats") -> Any:
    """Each bin's `effect` against its `surprisal`, with the fitted `line`: a panel per `response` and `term`."""
    responses, terms, systems = (list(table[name].unique()) for name in ("response", "term", "system"))
    size = (3 + 2.6 * len(terms), 0.7 + 2.2 * len(responses))
    figure, axes = plt.subplots(len(responses), len(terms), figsize=size, sharex=True, sharey="row", squeeze=False)
    for (response, term, system), rows in table.groupby(["response", "term", "system"], sort=False):
        ax, number, rows = (
            axes[responses.index(response), terms.index(term)],
            systems.index(system),
            rows.sort_values("bin"),
        )
        _points(ax, rows["surprisal"], rows["effect"], number, system)
        ax.vlines(rows["surprisal"], rows["ci_low"], rows["ci_high"], f"C{number}", linewidth=1)
        ax.plot(rows["surprisal"], rows["line"], f"C{number}", linewidth=1)
    for back, (top, bottom) in enumerate(zip(axes[0], axes[-1], strict=True)):
        top.set_title(f"{back} word{'s' * (back > 1)} back" if back else "the word itself")
        bottom.set_xlabel(f"surprisal ({unit})")
    for ax, response in zip(axes[:, 0], responses, strict=True):
        ax.set_ylabel(f"{response}\n(partial residual)")
    axes[0, -1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _points(ax: Any, x: pd.Series, y: pd.Series, number: int, label: str) -> None:
    ax.plot(x, y, "os^vPX*"[number % 7], color=f"C{number}", ms=4.5, label=label)
