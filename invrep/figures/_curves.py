"""Regret, utility and leakage as functions of the swept parameter, with the optimum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from invrep.errors import InputError
from invrep.figures._aggregation import Panel, SeedGroup
from invrep.figures._annotations import format_parameter_label
from invrep.figures._axes import describe_axis, set_axis_label, set_sparse_ticks
from invrep.figures._markers import compute_arrow_margins, draw_arrows, draw_series
from invrep.figures._selection import group_by
from invrep.figures._style import LineStyle, Styles, get_axes_size, get_foreground_color
from invrep.figures._text import CsvRow, format_value

_AXIS_LABELS = {"budget": "Budget {}", "objective.weight": "Weight {}"}
_OPTIMUM_STYLES = {
    "attainable": ("optimum", "-"),
    "estimated": ("estimated optimum", "-."),
    "outer_bound": ("outer bound's optimum", "--"),
}
_MIN_TICK_SPACING = 17  # points


def split_by_parameter(panels: Sequence[Panel]) -> list[Panel]:
    """Return one panel for each swept parameter of each panel, since they cannot share an axis."""
    return [
        replace(panel, groups=groups)
        for panel in panels
        for groups in group_by(panel.groups, lambda group: group.parameter).values()
    ]


def draw_curves(
    quantities: Sequence[str], axes: Sequence[Axes], panel: Panel, styles: Styles
) -> list[CsvRow]:
    """Draw each of `quantities` on its axes, and return the plotted values as CSV rows.

    Raises:
        InputError: If the swept parameter is not numeric in every run.
    """
    parameter = panel.groups[0].parameter
    if not all(isinstance(group.value, int | float) for group in panel.groups):
        raise InputError(f"along: {parameter} must be a number in every run to make an axis")
    values = sorted({group.value for group in panel.groups})
    for ax in axes:
        set_sparse_ticks(ax)
        _set_parameter_scale(ax, values)
        ax.set_xlabel(
            _AXIS_LABELS.get(parameter, "{}").format(format_parameter_label(panel, parameter))
        )
    optimum = _build_optimum_rows(axes[0], panel, parameter, values)

    for ax, quantity in zip(axes, quantities, strict=True):
        set_axis_label(ax, "y", panel.region, quantity, panel.get_column(quantity))
        name, dash_style = _OPTIMUM_STYLES[panel.basis]
        line_style: LineStyle = {
            "color": get_foreground_color(ax),
            "lw": 1.0,
            "ls": dash_style,
            "label": name,
            "zorder": 1.6,
        }
        if quantity == "regret":
            ax.axhline(0, **line_style)
            _set_regret_scale(ax, panel)
        elif optimum:
            x, y = ([row[key] for row in optimum] for key in (parameter, quantity))
            ax.plot(x, y, marker="_" if len(x) == 1 else "", ms=14, **line_style)
        for groups in panel.list_curves():
            _draw_curve(ax, groups, quantity, styles)
        _include_intervals(ax, panel, quantity)
        ax.margins(x=0.07, y=compute_arrow_margins(ax)[1])
    return panel.build_rows() + optimum


def _draw_curve(ax: Axes, groups: list[SeedGroup], quantity: str, styles: Styles) -> None:
    y = [getattr(group, quantity) for group in groups]
    draw_series(ax, groups, [[group.value] * 3 for group in groups], y, styles)
    probed = [(group.value, getattr(group, quantity).mean) for group in groups if group.probed]
    # Both terms of a probed regret are lower bounds, so their difference has no bound.
    arrows = (
        ((90, -90), "probed (no bound)")
        if quantity == "regret"
        else ((90,), "probed (lower bound)")
    )
    draw_arrows(ax, probed, styles[groups[0].series]["color"], *arrows)


def _include_intervals(ax: Axes, panel: Panel, quantity: str) -> None:
    """Extend the y limits to every seed, and to each interval as far as it is in the region."""
    maximum = describe_axis(panel.region, quantity).maximum
    for group in panel.groups:
        seeds = np.array(group.list_seed_intervals(quantity))
        bounds = np.clip(getattr(group, quantity), min(0, seeds.min()), max(maximum, seeds.max()))
        ax.update_datalim([(group.value, y) for y in (*bounds, *seeds[:, 0])])


def _build_optimum_rows(
    ax: Axes, panel: Panel, parameter: str, values: list[float]
) -> list[CsvRow]:
    """Return the optimum as a function of λ or the budget, or else the runs' common optimum."""
    if parameter in ("lambda", "budget"):
        scale = ax.xaxis.get_transform()
        first, last = scale.transform([values[0], values[-1]])
        uniform_grid = scale.inverted().transform(np.linspace(first, last, 48))
        grid = sorted({*values, *uniform_grid[1:-1].clip(values[0], values[-1]).tolist()})
        points = list(
            map(panel.region.optimum if parameter == "lambda" else panel.region.within, grid)
        )
        coordinates = [(float(point.utility), float(point.leakage)) for point in points]
    else:
        optima = {group.optimum[2:] for group in panel.groups if group.optimum}
        grid, coordinates = (values, list(optima) * len(values)) if len(optima) == 1 else ([], [])
    return [
        {"element": "optimum", parameter: value, "utility": utility, "leakage": leakage}
        for value, (utility, leakage) in zip(grid, coordinates, strict=True)
    ]


def _set_regret_scale(ax: Axes, panel: Panel) -> None:
    """Use a symmetric log scale if the series' largest regrets differ by a factor over 30."""
    maxima = [
        max(abs(value) for group in curve for value in group.regret)
        for curve in panel.list_curves()
    ]
    smallest = max(min(maxima), 1e-4 * max(maxima))
    if max(maxima) > 30 * smallest:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(smallest)), linscale=0.7)
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())


def _set_parameter_scale(ax: Axes, values: list[float]) -> None:
    """Set the ticks, and a log scale (symmetric, to include 0) if `values` span a decade."""
    positive = [value for value in values if value > 0]
    if values[0] >= 0 and positive and positive[-1] >= 10 * positive[0]:
        if values[0] > 0:
            ax.set_xscale("log")
        else:
            decades = np.log10(positive[-1] / positive[0])
            ax.set_xscale("symlog", linthresh=positive[0], linscale=0.25 * decades)
        ax.xaxis.set_minor_locator(NullLocator())
    positions = ax.xaxis.get_transform().transform(values)
    min_spacing = np.ptp(positions) * max(_MIN_TICK_SPACING / get_axes_size(ax)[0], 0.1)
    ticks, last = [], -np.inf
    for value, position in zip(values, positions, strict=True):
        if position - last >= min_spacing:
            ticks.append(value)
            last = position
    ax.set_xticks(
        ticks, [format_value(float(tick), 3) if tick < 1e3 else f"{tick:.0f}" for tick in ticks]
    )
