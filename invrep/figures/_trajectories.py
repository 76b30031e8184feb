"""Training-time estimates: trajectories on the plane, and the adversary's estimate of leakage."""

import csv
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from invrep.errors import InputError
from invrep.figures._aggregation import Panel
from invrep.figures._annotation_layer import get_annotation_layer
from invrep.figures._axes import describe_axis, set_plane_limits, set_sparse_ticks
from invrep.figures._markers import compute_arrow_margins, draw_arrows, draw_series
from invrep.figures._plane import build_outline_rows, compute_extent, draw_runs
from invrep.figures._selection import RunRow, report_selection
from invrep.figures._style import GRAY, LineStyle, Styles, get_axes_size, get_foreground_color
from invrep.figures._text import CsvRow
from invrep.records import TRAJECTORY

_COLUMNS = ("step", "utility", "leakage")


def select_with_trajectory(runs: Sequence[RunRow]) -> list[RunRow]:
    """Return the runs that have a trajectory file. Raises `InputError` if there are none."""
    return report_selection(
        runs, [run for run in runs if (run.directory / TRAJECTORY).is_file()], TRAJECTORY
    )


def select_with_adversary(runs: Sequence[RunRow]) -> list[RunRow]:
    """Return the runs that record `adversary_leakage`. Raises `InputError` if there are none."""
    selected = [run for run in runs if run.record.adversary_leakage is not None]
    return report_selection(runs, selected, "adversary_leakage")


def draw_trajectories(axes: Sequence[Axes], panel: Panel, styles: Styles) -> list[CsvRow]:
    """Draw each run's trajectory on the plane, and return the plotted values as CSV rows.

    Raises:
        InputError: If a trajectory file is malformed.
    """
    (ax,) = axes
    draw_runs(ax, panel, styles, joined=False)
    rows = panel.build_rows()
    paths, connectors, colors = [], [], []
    for group in panel.groups:
        for run, point in zip(group.runs, group.points, strict=True):
            steps = _read_trajectory(run)
            paths.append(steps[:, 1:])
            connectors.append(np.array([steps[-1, 1:], (point.utility, point.leakage)]))
            colors.append(styles[group.series]["color"])
            identifiers = {
                "element": "trajectory",
                "series": group.series,
                group.parameter: group.value,
            }
            identifiers["seed"] = run.record.seed
            rows += [
                identifiers | dict(zip(_COLUMNS, step, strict=True)) for step in steps.tolist()
            ]
    alpha = float(np.clip(2 / np.sqrt(len(paths)), 0.15, 0.9))
    ax.add_collection(LineCollection(paths, colors=colors, lw=0.6, alpha=alpha, zorder=2))
    ax.add_collection(LineCollection(connectors, colors=colors, lw=0.6, ls=(0, (3, 2)), zorder=2))
    start_style: LineStyle = {
        "marker": ".",
        "ms": 5,
        "mfc": "white",
        "mew": 0.6,
        "color": GRAY,
        "zorder": 3.2,
    }
    ax.plot(*np.transpose([path[0] for path in paths]), ls="", label="start", **start_style)
    ax.plot([], [], color=GRAY, lw=0.6, zorder=3.3, label="training heads' estimate")
    ax.plot([], [], color=GRAY, lw=0.6, ls=(0, (3, 2)), zorder=3.3, label="to the measured point")
    get_annotation_layer(ax).avoid_lines(*paths, *connectors)
    set_plane_limits(ax, np.vstack([compute_extent(panel), *paths]))
    return rows + build_outline_rows(panel)


def draw_adversary_estimates(axes: Sequence[Axes], panel: Panel, styles: Styles) -> list[CsvRow]:
    """Draw each run's `adversary_leakage` against its measured leakage, and return CSV rows."""
    (ax,) = axes
    rows: list[CsvRow] = []
    for curve in panel.list_curves():
        groups = [
            replace(group, points=[point], runs=[run], failed_count=0)
            for group in curve
            for run, point in zip(group.runs, group.points, strict=True)
        ]
        estimates = [group.runs[0].record.adversary_leakage for group in groups]
        x, y = [group.leakage for group in groups], [[estimate] * 3 for estimate in estimates]
        draw_series(ax, groups, x, y, styles, joined=False)
        probed = [
            (group.leakage.mean, estimate)
            for group, estimate in zip(groups, estimates, strict=True)
            if group.probed
        ]
        draw_arrows(ax, probed, styles[curve[0].series]["color"], (0,), "probed (lower bound)")
        rows += [
            group.build_row() | {"seed": group.runs[0].record.seed, "adversary_leakage": estimate}
            for group, estimate in zip(groups, estimates, strict=True)
        ]
    values = [row[k] for row in rows for k in ("leakage_low", "leakage_high", "adversary_leakage")]
    limits = [min(0, *values), max(values)]
    ax.plot(
        limits,
        limits,
        color=get_foreground_color(ax),
        lw=0.7,
        label="estimate = measurement",
        zorder=1.6,
    )
    axis = describe_axis(panel.region, "leakage")
    separator = " " if get_axes_size(ax).min() > 130 else "\n"
    ax.set_xlabel(f"Measured {axis.name.lower()}{separator}({axis.unit})", linespacing=1.1)
    ax.set_ylabel(f"Adversary's estimate{separator}({axis.unit})", linespacing=1.1)
    ax.margins(*compute_arrow_margins(ax))
    set_sparse_ticks(ax)
    return rows


def _read_trajectory(run: RunRow) -> np.ndarray:
    path = run.directory / TRAJECTORY
    try:
        with path.open(newline="") as file:
            steps = np.array(
                [[float(row[group]) for group in _COLUMNS] for row in csv.DictReader(file)]
            )
    except KeyError, TypeError, ValueError:
        steps = np.empty((0, len(_COLUMNS)))
    if not len(steps) or not np.isfinite(steps).all():
        raise InputError(f"{path} is malformed: expected rows of finite {', '.join(_COLUMNS)}")
    return steps
