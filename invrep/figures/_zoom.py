"""The zoomed panel of the plane: which runs it contains, and its limits."""

from collections.abc import Sequence

import numpy as np

from invrep.figures._aggregation import Panel, SeedGroup
from invrep.figures._annotations import has_many_curves
from invrep.figures._region import trace_frontier

# Fractions of the region's extent along each axis.
_MAX_SIZE = 0.5  # results that span no more than this are all included
_LOW_LEAKAGE = 0.05  # below this leakage, markers overlap on the full plane
_MIN_SIZE = 0.02
_MIN_SIZE_AT_ZERO_LEAKAGE = (0.02, 0.002)
_MAX_AREA = 1 / 3  # the same as _MAX_SIZE for many curves, which overlap along their length


def compute_zoom_box(panel: Panel, max_leakage: float | None = None) -> np.ndarray:
    """Return the lower left and upper right corners [2, 2] of the data in the zoomed panel.

    The box is fitted to the runs. It includes the frontier only if that is near them: on real
    data the frontier is an outer bound, which can be far from every run.

    Args:
        panel: The problem and its seed groups.
        max_leakage: If given, the box covers leakage from 0 to this value.
    """
    extent = np.array([length or 1.0 for length in panel.region.corner])
    groups = _select_groups(panel, extent, max_leakage)
    means = [group.mean for group in groups] or [(panel.region.e_y.utility, 0.0)]
    box = _compute_bounds(means)
    min_size = extent * _MIN_SIZE
    if max_leakage is not None or box[0, 1] < _LOW_LEAKAGE * extent[1]:
        box[:, 1] = min(box[0, 1], 0), max_leakage or max(box[1, 1], 0)
        min_size = extent * _MIN_SIZE_AT_ZERO_LEAKAGE
    points = [point for group in groups for point in group.points]
    intervals = np.reshape([(p.utility_interval, p.leakage_interval) for p in points], (-1, 2, 2))
    if points:
        min_size = np.maximum(min_size, np.median(np.ptp(intervals, axis=2), axis=0))
    size = np.maximum(np.ptp(box, axis=0), min_size)
    optional_points = [*intervals[..., 0], *intervals[..., 1]]

    frontier = trace_frontier(panel.region)
    frontier_utilities = np.interp(box[:, 1], frontier[:, 1], frontier[:, 0])
    if frontier_utilities[0] - box[1, 0] <= max(size[0], 0.1 * extent[0]):
        box = _compute_bounds([*box, *zip(frontier_utilities, box[:, 1], strict=True)])
        optional_points += [group.optimum[2:] for group in groups if group.optimum]

    # One outlying seed or optimum must not enlarge the box by more than half on each side.
    limits = box + np.outer([-0.5, 0.5], size)
    data_box = _compute_bounds([*box, *np.reshape(optional_points, (-1, 2)).clip(*limits)])
    padding = np.maximum(min_size - np.ptp(data_box, axis=0), 0)
    data_box += [[-padding[0] / 2, 0], [padding[0] / 2, padding[1]]]
    data_box[1, 1] = max_leakage or data_box[1, 1]
    return data_box


def _select_groups(panel: Panel, extent: np.ndarray, max_leakage: float | None) -> list[SeedGroup]:
    """Return the seed groups that the zoomed panel must contain."""
    if max_leakage is not None:
        return _drop_collapsed_groups([g for g in panel.groups if g.leakage.mean <= max_leakage])
    groups = _drop_collapsed_groups(panel.groups)
    means = np.array([group.mean for group in groups]) / extent
    size = np.ptp(means, axis=0)
    if size.max() <= _MAX_SIZE or (has_many_curves(panel) and size.prod() <= _MAX_AREA):
        return groups
    is_low = means[:, 1] < _LOW_LEAKAGE
    is_selected = is_low if is_low.mean() >= 1 / 3 else means[:, 1] <= np.median(means[:, 1])
    return [group for group, selected in zip(groups, is_selected, strict=True) if selected]


def _drop_collapsed_groups(groups: Sequence[SeedGroup]) -> list[SeedGroup]:
    """Drop groups with under a quarter of the median utility, such as a constant encoder."""
    median = float(np.median([group.utility.mean for group in groups] or [0]))
    return [group for group in groups if median <= 0 or group.utility.mean >= median / 4]


def _compute_bounds(points: Sequence[Sequence[float]]) -> np.ndarray:
    return np.array([np.min(points, axis=0), np.max(points, axis=0)], dtype=float)
