"""The public plotting functions, which save a figure and a CSV file of its values."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from invrep import files
from invrep.errors import InputError
from invrep.figures._aggregation import Panel, SeedGroup
from invrep.figures._canvas import (
    check_format,
    save_figure,
)
from invrep.figures._curves import draw_curves, split_by_parameter
from invrep.figures._grouping import build_panels
from invrep.figures._layout import AxesLike, create_axes, flatten_axes, set_heading, use_given_axes
from invrep.figures._metrics import draw_quantities, select_with_quantities
from invrep.figures._parameters import (
    ParameterSelector,
    select_method_parameters,
    select_tradeoff_parameters,
)
from invrep.figures._plane import draw_plane
from invrep.figures._region import get_basis
from invrep.figures._selection import PathLike, RunRow, Runs, load_runs, log, report_failures
from invrep.figures._style import (
    Styles,
    build_series_styles,
)
from invrep.figures._text import CsvRow, check_choice, format_csv
from invrep.figures._trajectories import (
    draw_adversary_estimates,
    draw_trajectories,
    select_with_adversary,
    select_with_trajectory,
)
from invrep.ownership import check_explicit_output, check_implicit_output, get_companion_path
from invrep.records import PointRecord
from invrep.theory import Region

_PAGE_HEIGHT = 9  # inches
_MAX_PANELS = 24
_MAX_ZOOMED_PANELS = 3  # with more, the zoomed panels would not fit a page


class _View(NamedTuple):
    draw: Callable[[Sequence[Axes], Panel, Styles], list[CsvRow]]
    axes: int = 1  # the number of axes for each panel
    select_parameters: ParameterSelector = select_method_parameters
    select: Callable[[Sequence[RunRow]], list[RunRow]] = list
    split_panels: Callable[[Sequence[Panel]], list[Panel]] = list


def _build_curves_view(*quantities: str) -> _View:
    return _View(
        partial(draw_curves, quantities),
        len(quantities),
        select_tradeoff_parameters,
        split_panels=split_by_parameter,
    )


_VIEWS = {
    "plane": _View(draw_plane),
    "curves": _build_curves_view("regret", "utility", "leakage"),
    "regret": _build_curves_view("regret"),
    "utility": _build_curves_view("utility"),
    "leakage": _build_curves_view("leakage"),
    "trajectory": _View(draw_trajectories, select=select_with_trajectory),
    "adversary": _View(draw_adversary_estimates, select=select_with_adversary),
}
VIEWS = tuple(_VIEWS)


def plot(
    runs: Runs,
    out: PathLike | None = None,
    *,
    venue: str = "neurips",
    view: str = "plane",
    x: str | None = None,
    y: str | None = None,
    zoom: bool | float | None = None,
    where: Mapping[str, Any] | None = None,
    group: str | Sequence[str] | None = None,
    along: str | None = None,
    rename: Mapping[str, str] | None = None,
    ax: AxesLike | None = None,
    rc: Mapping[str, Any] | None = None,
) -> Figure:
    """Draw runs, with one panel for each problem.

    Args:
        runs: A directory that is searched recursively, several directories, a DataFrame from
            `invrep.sweep` or `frame` (or some of its rows), or a mapping from run directories to
            records.
        out: A .pdf, .svg or .png path. The plotted values are saved as `out`.csv.
        venue: A key of `VENUES`, which sets the width and font sizes.
        view: One of `VIEWS`.
        x: The horizontal quantity in place of utility: "leakage", "regret" or a key of the
            records' `metrics`. With `x` or `y`, no region is drawn.
        y: The vertical quantity in place of leakage, likewise.
        zoom: Whether the plane gets a zoomed panel, or that panel's maximum leakage. By default
            it gets one if there are at most three problems.
        where: The values that a run's settings must have, such as `{"lambda": [1, 5]}`.
        group: The settings that define a series. Other varying settings then define panels.
        along: The swept parameter of a series, in place of the default.
        rename: New names for methods, problems, settings, `setting=value` or whole labels.
        ax: Existing axes, as many as the figure needs. They keep their size and fonts.
        rc: Matplotlib rcParams that override the venue's.

    Returns:
        The Matplotlib figure.

    Raises:
        InputError: If an option is invalid, no completed run matches, or writing would replace an
            input file or an `out`.csv that invrep did not generate.
    """
    check_choice("view", view, VIEWS)
    if zoom and view != "plane":
        raise InputError(f"zoom applies to the plane, not to the view {view!r}")
    view_spec = _VIEWS[view]
    if x or y:
        if zoom or view != "plane":
            raise InputError("x and y cannot be combined with zoom or view")
        quantities = x or "utility", y or "leakage"
        select = partial(select_with_quantities, *quantities)
        view_spec = _View(partial(draw_quantities, *quantities), select=select)
    all_runs = load_runs(runs, where, [] if out is None else [out, get_companion_path(Path(out))])
    report_failures(all_runs)
    drawn_runs = view_spec.select([run for run in all_runs if run.record.point])
    failed_runs = [run for run in all_runs if not run.record.point]  # counted in the CSV file
    panels = build_panels(
        drawn_runs + failed_runs, view_spec.select_parameters, along, group, rename
    )
    panels = view_spec.split_panels(_drop_failed_groups(panels))
    if len(panels) > _MAX_PANELS:
        message = "drawing the first %d of %d panels; choose others with `where`"
        log.warning(message, _MAX_PANELS, len(panels))
        panels = panels[:_MAX_PANELS]
    if view_spec is _VIEWS["plane"]:
        view_spec = _build_plane_view(zoom, len(panels), ax)
    return _draw_figure(panels, view_spec, out, venue, ax, rc)


def plot_points(
    region: Region,
    points: Mapping[str, PointRecord],
    out: PathLike | None = None,
    *,
    attainable: bool = True,
    estimated: bool = False,
    outer_region: Region | None = None,
    target: str = "Y",
    attribute: str = "A",
    venue: str = "neurips",
    zoom: bool | float | None = None,
    ax: AxesLike | None = None,
    rc: Mapping[str, Any] | None = None,
) -> Figure:
    """Draw labeled points, such as the results of `invrep.measure`, on a region's plane.

    Args:
        region: The feasible region.
        points: The measured point for each legend label.
        out: As in `plot`.
        attainable: If false, the frontier is drawn as an outer bound.
        estimated: As in `draw_region`.
        outer_region: As in `draw_region`.
        target: The name of Y in the axis label.
        attribute: The name of A in the axis label.
        venue: As in `plot`.
        zoom: As in `plot`.
        ax: As in `plot`.
        rc: As in `plot`.

    Returns:
        The Matplotlib figure.

    Raises:
        InputError: If `points` is empty, an option is invalid, or `out` cannot be written.
    """
    if not points:
        raise InputError("points is empty; give at least one label and its measured point")
    groups = [SeedGroup(str(label), [point]) for label, point in points.items()]
    basis = get_basis(attainable, estimated)
    panel = Panel("", region, groups, basis, target, attribute, outer_region=outer_region)
    return _draw_figure([panel], _build_plane_view(zoom, 1, ax), out, venue, ax, rc)


def check_figure_output(out: PathLike | None, inputs: Iterable[PathLike] = ()) -> None:
    """Check that a figure can be saved as `out`, and its values as `out`.csv.

    Args:
        out: The figure's path. None passes the check.
        inputs: Files that must not be replaced.

    Raises:
        InputError: If the suffix is unknown, either file is one of `inputs`, or `out`.csv exists
            and invrep did not generate it.
    """
    if out is not None:
        check_format(out)
        input_paths = list(map(Path, inputs))
        check_explicit_output(Path(out), input_paths)
        check_implicit_output(get_companion_path(Path(out)), input_paths)


def _drop_failed_groups(panels: Sequence[Panel]) -> list[Panel]:
    filtered = [
        replace(panel, groups=[group for group in panel.groups if group.points]) for panel in panels
    ]
    return [panel for panel in filtered if panel.groups]


def _build_plane_view(zoom: bool | float | None, panels: int, ax: AxesLike | None) -> _View:
    if zoom is None:
        zoom = panels <= _MAX_ZOOMED_PANELS if ax is None else len(flatten_axes(ax)) == 2 * panels
    if isinstance(zoom, bool):
        return _View(draw_plane, 1 + zoom)
    if not isinstance(zoom, int | float) or not 0 < zoom < math.inf:
        raise InputError(f"zoom must be true, false or a positive leakage, not {zoom!r}")
    return _View(partial(draw_plane, zoom=zoom), 2)


def _draw_figure(
    panels: Sequence[Panel],
    view: _View,
    out: PathLike | None,
    venue: str,
    ax: AxesLike | None,
    rc: Mapping[str, Any] | None,
) -> Figure:
    check_figure_output(out)
    styles = build_series_styles(group.series for panel in panels for group in panel.groups)
    axes_count = len(panels) * view.axes
    rows: list[CsvRow] = []
    with (
        create_axes(axes_count, view.axes, venue, rc)
        if ax is None
        else use_given_axes(ax, axes_count, rc) as axes
    ):
        for index, panel in enumerate(panels):
            panel_axes = axes[index * view.axes : (index + 1) * view.axes]
            rows += [{"panel": panel.heading} | row for row in view.draw(panel_axes, panel, styles)]
            if len(panels) > 1:
                set_heading(panel_axes[0], f"({ascii_lowercase[index]}) {panel.heading}")
    figure = axes[0].figure.figure  # the root figure, if the axes are in a subfigure
    if ax is None and (height := figure.get_figheight()) > _PAGE_HEIGHT:
        log.warning(
            "at %.1f inches the figure is taller than a page; filter runs with `where`", height
        )
    if out is not None:
        save_figure(figure, out)
        files.write_atomically(get_companion_path(Path(out)), format_csv(rows))
    return figure
