"""Drawing a series: markers, error bars, arrows for lower bounds, circles for exceeded budgets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from invrep.figures._aggregation import SeedGroup
from invrep.figures._style import LineStyle, Styles, get_axes_size, get_foreground_color
from invrep.figures._text import escape_text

ARROW_LENGTH = 10.0  # points, from a marker's center to the arrow's tip


def draw_series(
    ax: Axes,
    groups: Sequence[SeedGroup],
    x: Any,
    y: Any,
    styles: Styles,
    *,
    joined: bool = True,
    label: str | None = None,
) -> np.ndarray:
    """Draw one marker with error bars for each seed group.

    Args:
        ax: The axes.
        groups: The n seed groups of one series.
        x: [n, 3] rows of (mean, low, high).
        y: [n, 3] rows of (mean, low, high).
        styles: The style of each series.
        joined: Whether to connect the markers.
        label: The legend label, by default that of the series.

    Returns:
        The error bars, as [2n, 2, 2] line segments.
    """
    (x, left, right), (y, bottom, top) = np.transpose(x), np.transpose(y)
    style = styles[groups[0].series]
    if joined and len(groups) > 1:
        ax.plot(x, y, color=style["color"], lw=0.9, zorder=1.4)
    endpoints: np.ndarray = np.stack([[[left, y], [right, y]], [[x, bottom], [x, top]]])
    bars = endpoints.transpose(0, 3, 1, 2).reshape(-1, 2, 2)
    # An interval over few seeds can be far longer than the region, so it does not set the limits.
    bar_style: LineStyle = {"color": style["color"], "lw": 0.5, "alpha": 0.5, "zorder": 1.3}
    ax.add_collection(LineCollection(list(bars), **bar_style), autolim=False)
    ax.plot(x, y, ls="", label=escape_text(label or groups[0].series), zorder=3, **style)
    is_infeasible = [group.infeasible for group in groups]
    if any(is_infeasible):
        circle_style: LineStyle = {"marker": "o", "ms": 9.5, "mfc": "none", "mew": 0.6}
        ax.plot(
            x[is_infeasible],
            y[is_infeasible],
            ls="",
            color=get_foreground_color(ax),
            label="over its budget",
            zorder=3.6,
            **circle_style,
        )
    return bars


def draw_arrows(ax: Axes, points: Any, color: str, directions: Sequence[float], label: str) -> None:
    """Draw arrows from `points` [n, 2] in `directions` (degrees), with one legend entry."""
    if len(points):
        line_style: LineStyle = {"ls": "", "mfc": "none", "mew": 0.6, "zorder": 3.5}
        ax.plot(
            *np.transpose(points),
            marker=_build_arrow_path(directions),
            ms=2 * ARROW_LENGTH,
            c=color,
            **line_style,
        )
        legend_path = _build_arrow_path(directions, start=0)
        centered = legend_path.transformed(
            Affine2D().translate(*-legend_path.get_extents().get_points().mean(0))
        )
        ax.plot(
            [], [], marker=centered, ms=7, color=get_foreground_color(ax), label=label, **line_style
        )


def compute_arrow_margins(ax: Axes) -> np.ndarray:
    """Return the x and y margins, as fractions of the data range, that fit an arrow."""
    return (ARROW_LENGTH + 2) / np.maximum(
        get_axes_size(ax) - 2 * (ARROW_LENGTH + 2), 2 * ARROW_LENGTH
    )


def _build_arrow_path(directions: Sequence[float], start: float = 0.32) -> Path:
    head = 0.2 if start else 0.3
    arrow = np.array([start, 1, 1 - head + 0.6j * head, 1, 1 - head - 0.6j * head])
    rotated = np.concatenate([arrow * np.exp(1j * np.radians(angle)) for angle in directions])
    codes = [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO] * len(directions)
    return Path(np.column_stack([rotated.real, rotated.imag]), codes)
