"""Drawing the feasible region."""

from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes

from invrep.figures._annotation_layer import get_annotation_layer
from invrep.figures._axes import set_axis_label, set_plane_limits, set_sparse_ticks
from invrep.figures._style import GRAY, LineStyle, get_foreground_color, get_region_color
from invrep.theory import PosteriorRegion, Region

_FRONTIER_POINT_COUNT = 60  # the boundary opposite the frontier has half as many
_POSTERIOR_POINT_COUNT = 24  # fewer, since each point of a PosteriorRegion is a slow solve
_MIN_ZOOMED_CHORDS = 12  # frontier segments in a zoomed panel
_MIN_VISIBLE_GAP = 0.005  # between the frontier's bounds, as a fraction of the maximum utility
_EDGE_COLOR = "#b4bac2"

# The legend labels of the region and the frontier, and the frontier's line style.
_BASIS_STYLES: dict[str, tuple[str, str, object]] = {
    "attainable": ("feasible region", "frontier", "-"),
    "estimated": ("estimated region", "frontier (estimated)", (0, (5, 1.2, 1, 1.2))),
    "outer_bound": ("region (outer bound)", "frontier (outer bound)", (0, (4, 1.5))),
}


def draw_region(
    ax: Axes,
    region: Region,
    *,
    attainable: bool = True,
    estimated: bool = False,
    outer_region: Region | None = None,
    target: str = "Y",
    attribute: str = "A",
    detail: float | None = None,
) -> None:
    """Draw a region, its frontier, E_Y* and E_A*, and set the axis labels.

    A noiseless region also gets the paper's polygon. If the bounds on a frontier differ visibly,
    the band between them is hatched.

    Args:
        ax: The axes. Their limits are set to show the region.
        region: The feasible region.
        attainable: If false, as for noisy data, the frontier is dashed and labeled an outer bound.
        estimated: Whether `region` was estimated from a data set. It overrides `attainable`.
        outer_region: The noiseless outer bound, to draw behind `region`.
        target: The name of Y in the axis label.
        attribute: The name of A in the axis label.
        detail: Up to this leakage, the frontier gets extra vertices for a zoomed panel.
    """
    basis = get_basis(attainable, estimated)
    region_label, frontier_label, dash_style = _BASIS_STYLES[basis]
    outlines = compute_outlines(region, basis, outer_region, detail)
    color, layer = get_foreground_color(ax), get_annotation_layer(ax)

    fill_style: LineStyle = {"fc": get_region_color(ax), "ec": _EDGE_COLOR, "zorder": 0.5}
    if region.transposed is None and basis != "outer_bound":
        ax.fill(*outlines["region"].T, lw=0, label=f"{region_label} (lower part)", **fill_style)
    else:
        ax.fill(*outlines["region"].T, lw=0.5, label=region_label, **fill_style)
    frontier_style: LineStyle = {"color": color, "lw": 1.1, "ls": dash_style, "zorder": 1.6}
    ax.plot(*outlines["frontier"].T, label=frontier_label, **frontier_style)
    if "polygon" in outlines:
        label = "polygon (inner bound)" if basis == "attainable" else "polygon"
        ax.plot(*outlines["polygon"].T, c=GRAY, lw=0.7, ls=(0, (1, 1.6)), label=label, zorder=1.7)
    if "outer_region" in outlines:
        outer_style: LineStyle = {"color": GRAY, "lw": 0.7, "ls": (0, (4, 1.5)), "zorder": 1.2}
        ax.plot(*outlines["outer_region"].T, label="noiseless outer bound", **outer_style)
    if "frontier_upper_bound" in outlines:
        band = np.vstack([outlines["frontier"], outlines["frontier_upper_bound"][::-1]])
        band_style: LineStyle = {"fill": False, "hatch": "//////", "ec": _EDGE_COLOR, "lw": 0.5}
        ax.fill(*band.T, label="bounds on the frontier", zorder=0.6, **band_style)
    layer.avoid_lines(*(line for name, line in outlines.items() if name != "frontier"))

    vertices = outlines["frontier"][[0, -1]]
    ax.plot(*vertices.T, "o", color=color, ms=2.8, mew=0, zorder=4)
    layer.avoid_points(vertices)
    if np.allclose(vertices[0], vertices[1], rtol=1e-6, atol=0):
        layer.add("$E_Y^* = E_A^*$", vertices[0], direction=-90)
    else:
        layer.add("$E_Y^*$", vertices[0], direction=-120)
        layer.add("$E_A^*$", vertices[1], direction=20)

    set_axis_label(ax, "x", region, "utility", target)
    set_axis_label(ax, "y", region, "leakage", attribute)
    set_sparse_ticks(ax)
    set_plane_limits(ax, np.vstack(list(outlines.values())))


def get_basis(attainable: bool, estimated: bool) -> str:
    """Return the value of `problem.basis` that the arguments of `draw_region` describe."""
    return "estimated" if estimated else "attainable" if attainable else "outer_bound"


def compute_outlines(
    region: Region, basis: str, outer_region: Region | None, detail: float | None
) -> dict[str, np.ndarray]:
    """Return the [n, 2] vertices of each line of `draw_region`, by its name in the CSV file."""
    frontier = trace_frontier(region, detail)
    outlines = {"region": _trace_boundary(region, frontier, basis), "frontier": frontier}
    if not isinstance(region, PosteriorRegion):
        outlines["polygon"] = region.polygon()
    elif (upper_bound := _trace_upper_bound(region)) is not None:
        outlines["frontier_upper_bound"] = upper_bound
    if outer_region is not None:
        outer_frontier = trace_frontier(outer_region)
        outlines["outer_region"] = _trace_boundary(outer_region, outer_frontier, "outer_bound")
    return outlines


def trace_frontier(region: Region, detail: float | None = None) -> np.ndarray:
    """Return [n, 2] points on the frontier, with extra ones up to the leakage `detail`."""
    if detail is None:
        return _trace_curve(region, _get_point_count(region))
    return _refine_frontier(region, detail)


def _trace_boundary(region: Region, frontier: np.ndarray, basis: str) -> np.ndarray:
    """Return the closed boundary of `region`.

    If the side opposite the frontier is unknown, an outer bound is closed along the maximum
    leakage, and any other region along the diagonal, so that it contains only attainable points.
    """
    if region.transposed is not None:
        opposite = _trace_curve(region.transposed, _get_point_count(region) // 2)[::-1, ::-1]
    else:
        opposite = np.array([(0, region.corner.leakage if basis == "outer_bound" else 0)])
    return np.vstack([(0, 0), frontier, region.corner, opposite, (0, 0)])


def _get_point_count(region: Region) -> int:
    return _POSTERIOR_POINT_COUNT if isinstance(region, PosteriorRegion) else _FRONTIER_POINT_COUNT


# The caches serve one problem: its zoom box, its two panels and its CSV rows.
@lru_cache(maxsize=4)
def _trace_curve(region: Region, point_count: int) -> np.ndarray:
    return region.curve(point_count)


@lru_cache(maxsize=1)
def _trace_upper_bound(region: PosteriorRegion) -> np.ndarray | None:
    """Return the upper bound on the frontier, or None if it is too close to be visible."""
    upper_bound = region.compute_outer_curve(_get_point_count(region))
    gap = np.max(upper_bound[:, 0] - trace_frontier(region)[:, 0])
    return upper_bound if gap > _MIN_VISIBLE_GAP * region.corner.utility else None


@lru_cache(maxsize=1)
def _refine_frontier(region: Region, max_leakage: float) -> np.ndarray:
    """Repeatedly split each chord below `max_leakage` at the optimum for its slope."""
    frontier = trace_frontier(region)
    for _ in range(8):
        chords = np.diff(frontier[: np.count_nonzero(frontier[:, 1] < max_leakage) + 1], axis=0)
        if len(chords) >= _MIN_ZOOMED_CHORDS:
            break
        midpoints = [
            region.optimum(utility_step / leakage_step)
            for utility_step, leakage_step in chords
            if utility_step > 0 and leakage_step > 0
        ]
        frontier = np.unique(np.vstack([frontier, *midpoints]), axis=0)
    return frontier
