"""What a figure draws, read back from its axes."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from inasmuch import plots, pmi


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def hollow(ax):
    return [tuple(xy) for line in ax.lines if line.get_mfc() == "white" for xy in line.get_xydata().tolist()]


def test_many_series_stay_distinct():
    table = pd.DataFrame({"system": [f"model {n}" for n in range(14)], "x": "a", "accuracy": 0.5})
    figure = plots.points(table.assign(ci_low=0, ci_high=1), "x", hue="system")
    assert len({(to_hex(line.get_color()), line.get_marker()) for line in figure.axes[0].lines}) == 14


def test_published_points_are_hollow():
    table = pd.DataFrame({"system": ["ours", "theirs"], "accuracy": [0.4, None], "published": [0.9, 0.7]})
    assert hollow(plots.points(table.assign(ci_low=0, ci_high=1), "system").axes[0]) == [(0.9, 0), (0.7, 1)]


def test_each_row_keeps_its_own_label_and_baseline():
    rows = [("strict", "a", 0.1, 0.3), ("strict", "b", 0.2, 0.4), ("lenient", "b", 0.6, 0.5)]
    table = pd.DataFrame(rows, columns=["rule", "source", "accuracy", "constant"]).assign(ci_low=0, ci_high=1)
    strict, lenient = plots.points(table, "source", panel="rule").axes
    assert [segment[0, 0] for segment in strict.collections[-1].get_segments()] == [0.3, 0.4]
    assert lenient.lines[-1].get_xydata().tolist() == [[0.6, 1]]
    assert [label.get_text() for label in strict.get_yticklabels()] == ["a", "b"]


def test_a_figure_keeps_its_colours_outside_our_style():
    table = pd.DataFrame({"x": ["a"], "accuracy": 0.5, "ci_low": 0, "ci_high": 1})
    assert to_hex(plots.points(table, "x").axes[0].lines[0].get_color()) == "#0072b2"


def test_never_together_is_neither_zero_nor_absent():
    features = pd.DataFrame({"id": list("1213"), "feature": ["must", "must", "the", "the"]})
    table = pmi.pmi(features, pd.Series(list("AABB"), list("1234")), more_than=0).assign(side="left")
    ax = plots.pmi_grid(table, "side", ["must", "the", "absent"], ["A", "B"]).axes[0]
    cells = {tuple(map(int, text.get_position())): text.get_text() for text in ax.texts}
    assert [cells[1, row] for row in range(3)] == ["never", "0.0\n(1)", "–"]
    assert ax.get_title() == "left side"
