"""The utility-leakage plane: runs and the frontier, in a full panel and a zoomed panel."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from invrep.figures._aggregation import Panel
from invrep.figures._annotation_layer import get_annotation_layer
from invrep.figures._annotations import (
    build_parameter_annotations,
    format_legend_label,
    format_parameter_label,
    has_many_curves,
    list_optima,
)
from invrep.figures._axes import set_plane_limits
from invrep.figures._markers import draw_arrows, draw_series
from invrep.figures._region import compute_outlines, draw_region
from invrep.figures._style import GRAY, Styles, get_foreground_color
from invrep.figures._text import CsvRow
from invrep.figures._zoom import compute_zoom_box


def draw_plane(
    axes: Sequence[Axes], panel: Panel, styles: Styles, zoom: float | None = None
) -> list[CsvRow]:
    """Draw the full plane on `axes[0]`, and the zoomed panel on `axes[1]` if there is one.

    Args:
        axes: One or two axes.
        panel: The problem and its seed groups.
        styles: The style of each series.
        zoom: The maximum leakage of the zoomed panel. By default it is chosen from the runs.

    Returns:
        The plotted values, as CSV rows.
    """
    detail, window = None, None
    if len(axes) > 1:
        box = compute_zoom_box(panel, zoom)
        detail = float(box[1, 1])
        draw_runs(axes[1], panel, styles, detail=detail)
        set_plane_limits(axes[1], box)
        axes[1].spines[:].set(visible=True, color=GRAY)
        window = axes[1].viewLim.frozen()
        _draw_zoom_outline(axes[0], window)
    draw_runs(axes[0], panel, styles, detail=detail, zoom_window=window)
    set_plane_limits(axes[0], compute_extent(panel))
    return panel.build_rows() + build_outline_rows(panel, detail)


def draw_runs(
    ax: Axes,
    panel: Panel,
    styles: Styles,
    *,
    joined: bool = True,
    detail: float | None = None,
    zoom_window: Bbox | None = None,
) -> None:
    """Draw a panel's region, optima and seed groups.

    Args:
        ax: The axes.
        panel: The problem and its seed groups.
        styles: The style of each series.
        joined: Whether to connect the markers of a curve.
        detail: As in `draw_region`.
        zoom_window: Points in this box are not annotated.
    """
    draw_region(
        ax,
        panel.region,
        attainable=panel.basis == "attainable",
        estimated=panel.basis == "estimated",
        outer_region=panel.outer_region,
        target=panel.target,
        attribute=panel.attribute,
        detail=detail,
    )
    _draw_optima(ax, panel)
    layer = get_annotation_layer(ax)
    for groups in panel.list_curves():
        x = np.array([group.utility for group in groups])
        y = np.array([group.leakage for group in groups])
        means, color = np.column_stack([x[:, 0], y[:, 0]]), styles[groups[0].series]["color"]
        label = format_legend_label(panel, groups[0])
        bars = draw_series(ax, groups, x, y, styles, joined=joined, label=label)
        probed = means[[group.probed for group in groups]]
        draw_arrows(ax, probed, color, (0, 90), "probed (lower bounds)")
        # Show the seeds too: a mean can be far from all of them, as when one collapses.
        seeds = [
            (point.utility, point.leakage)
            for group in groups
            if len(group.points) > 1
            for point in group.points
        ]
        seed_points = np.reshape(seeds, (-1, 2))
        ax.plot(*seed_points.T, ".", color=color, ms=2.6, mew=0, zorder=2.6)
        layer.avoid_small_markers(seed_points)
        layer.avoid_points(means)
        layer.avoid_arrows(probed)
        if joined:
            layer.avoid_lines(means)
        if not has_many_curves(panel):  # the error bars of many curves leave no free position
            layer.avoid_lines(*bars)
    layer.add_source(partial(build_parameter_annotations, panel, styles, zoom_window))


def compute_extent(panel: Panel) -> np.ndarray:
    """Return [n, 2] points that the axes must include: the region's corners and every seed."""
    seeds = [(point.utility, point.leakage) for group in panel.groups for point in group.points]
    corners = [region.corner for region in (panel.region, panel.outer_region) if region]
    return np.array([(0, 0), *corners, *seeds], dtype=float)


def build_outline_rows(panel: Panel, detail: float | None = None) -> list[CsvRow]:
    """Return the vertices of the region's lines as CSV rows."""
    outlines = compute_outlines(panel.region, panel.basis, panel.outer_region, detail)
    return [
        {"element": name, "utility": utility, "leakage": leakage}
        for name, shape in outlines.items()
        for utility, leakage in shape.tolist()
    ]


def _draw_optima(ax: Axes, panel: Panel) -> None:
    optima = list_optima(panel)
    if not optima:
        return
    points = np.array([optimum[2:] for optimum in optima])
    ax.plot(*points.T, "+", color=get_foreground_color(ax), ms=5, mew=0.7, zorder=4)
    ax.plot([], [], "+", color=get_foreground_color(ax), ms=5, mew=0.7, zorder=1.8, label="optimum")
    get_annotation_layer(ax).avoid_points(points)
    for parameter, value, _, _ in optima:
        if parameter == "budget":
            name = f"budget {format_parameter_label(panel, parameter)}"
            ax.axhline(value, color=GRAY, lw=0.5, ls=(0, (6, 2)), label=name, zorder=1.9)
            max_utility = panel.region.corner.utility
            get_annotation_layer(ax).avoid_lines([(-max_utility, value), (2 * max_utility, value)])


def _draw_zoom_outline(ax: Axes, window: Bbox) -> None:
    left, bottom, width, height = window.bounds
    ax.add_artist(Rectangle((left, bottom), width, height, fill=False, ec=GRAY, lw=0.5))
    get_annotation_layer(ax).avoid_lines(window.corners()[[0, 1, 3, 2, 0]])
