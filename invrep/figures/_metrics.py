"""Runs on any two quantities, such as accuracy against the demographic-parity gap."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from invrep.figures._aggregation import Panel, SeedGroup
from invrep.figures._annotation_layer import get_annotation_layer
from invrep.figures._annotations import build_parameter_annotations, format_legend_label
from invrep.figures._axes import set_axis_label, set_sparse_ticks
from invrep.figures._markers import compute_arrow_margins, draw_arrows, draw_series
from invrep.figures._selection import RunRow, list_quantities, report_selection
from invrep.figures._style import Styles
from invrep.figures._text import CsvRow, check_choice

_SIDES: tuple[Literal["x", "y"], ...] = ("x", "y")


def select_with_quantities(x: str, y: str, runs: Sequence[RunRow]) -> list[RunRow]:
    """Return the runs that record both `x` and `y`.

    Raises:
        InputError: If there are none.
    """
    for option, quantity in zip(_SIDES, (x, y), strict=True):
        check_choice(option, quantity, list_quantities(runs))
    selected = [run for run in runs if {x, y} <= set(list_quantities([run]))]
    return report_selection(runs, selected, f"{x} and {y}")


def draw_quantities(
    x: str, y: str, axes: Sequence[Axes], panel: Panel, styles: Styles
) -> list[CsvRow]:
    """Draw each curve with `y` against `x`, and return the plotted values as CSV rows."""
    (ax,) = axes
    layer = get_annotation_layer(ax)
    positions: dict[SeedGroup, tuple[float, ...]] = {}
    directions = [
        angle for angle, quantity in ((0, x), (90, y)) if quantity in ("utility", "leakage")
    ]
    for groups in panel.list_curves():
        xs, ys = (np.array([group.aggregate(name) for group in groups]) for name in (x, y))
        draw_series(ax, groups, xs, ys, styles, label=format_legend_label(panel, groups[0]))
        means, color = np.column_stack([xs[:, 0], ys[:, 0]]), styles[groups[0].series]["color"]
        if directions:
            probed = means[[group.probed for group in groups]]
            draw_arrows(ax, probed, color, directions, "probed (lower bound)")
        seed_values = (
            [seed[0] for group in groups for seed in group.list_seed_intervals(name)]
            for name in (x, y)
        )
        ax.plot(*seed_values, ".", color=color, ms=2.6, mew=0, zorder=2.6)
        layer.avoid_points(means)
        layer.avoid_lines(means)
        positions |= dict(zip(groups, map(tuple, means), strict=True))
    layer.add_source(partial(build_parameter_annotations, panel, styles, None, positions=positions))
    for side, quantity in zip(_SIDES, (x, y), strict=True):
        set_axis_label(ax, side, panel.region, quantity, panel.get_column(quantity))
    set_sparse_ticks(ax)
    ax.margins(*1.5 * compute_arrow_margins(ax))
    return panel.build_rows()
