"""Choosing which points of the plane are annotated with the value of their swept parameter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.transforms import Bbox

from invrep.figures._aggregation import Panel, SeedGroup
from invrep.figures._annotation_layer import Annotation, AxesGeometry
from invrep.figures._parameters import TRADEOFF_KEYS
from invrep.figures._selection import group_by
from invrep.figures._style import Styles
from invrep.figures._text import escape_text, format_value

Anchor = tuple[Any, tuple[float, float]]  # a value or its text, and its (utility, leakage)

# Distances are in typographic points.
_MERGE_DISTANCE = 3.0  # closer markers share an annotation
_OPTIMUM_DISTANCE = 10.0  # a run this close to its optimum is not annotated separately
_MAX_ANNOTATIONS = 10  # for optima, and again for runs

_MATH_SYMBOLS = {"λ": r"$\lambda$", "c": "$c$", "w": "$w$"}


def format_parameter_label(panel: Panel, parameter: str) -> str:
    """Return the label of a swept parameter as Matplotlib text."""
    label = panel.parameter_labels[parameter]
    return _MATH_SYMBOLS.get(label) or escape_text(label)


def has_many_curves(panel: Panel) -> bool:
    """Return whether a method's own parameter is named in the legend, not in each annotation."""
    return len(panel.list_curves()) > _MAX_ANNOTATIONS / 2


def format_legend_label(panel: Panel, group: SeedGroup) -> str:
    """Return the legend label of the curve that contains `group`, as plain text."""
    if _is_parameter_in_legend(panel, group):
        return f"{group.series} ({panel.parameter_labels[group.parameter]})"
    return group.series


def list_optima(panel: Panel) -> list[tuple[str, float, float, float]]:
    """Return the sorted, distinct values of `SeedGroup.optimum` that the plane shows.

    The optimum for a λ that its runs ignore is shown only if the panel has no swept parameter.
    """
    has_parameter = any(map(_uses_parameter, panel.groups))
    return sorted(
        {
            group.optimum
            for group in panel.groups
            if group.optimum
            and not (has_parameter and group.ignores_tradeoff and group.optimum[0] == "lambda")
        }
    )


def build_parameter_annotations(
    panel: Panel,
    styles: Styles,
    zoom_window: Bbox | None,
    geometry: AxesGeometry,
    positions: Mapping[SeedGroup, Any] | None = None,
) -> list[Annotation]:
    """Annotate each optimum, and each run that the annotation of its optimum does not identify.

    Args:
        panel: The seed groups that are drawn.
        styles: The style of each series.
        zoom_window: Points in this box are skipped, since the zoomed panel annotates them.
        geometry: The geometry of the axes.
        positions: Each group's marker, if the axes are not the plane and so show no optimum.
    """

    def merge_visible(anchors: Sequence[Anchor], parameter: str | None) -> list[Anchor]:
        visible = [
            (value, point)
            for value, point in anchors
            if geometry.contains(point) and not (zoom_window and zoom_window.contains(*point))
        ]
        prefix = f"{format_parameter_label(panel, parameter)} = " if parameter else ""
        return _merge_anchors(prefix, visible, geometry)

    optima = [] if positions else list_optima(panel)
    annotations = []
    for parameter, sweep in group_by(optima, lambda optimum: optimum[0]).items():
        texts = merge_visible([(optimum[1], optimum[2:]) for optimum in sweep], parameter)
        optional = len(texts) > _MAX_ANNOTATIONS / 2
        annotations += [Annotation(text, point, -45, optional=optional) for text, point in texts]
    annotations = _subsample_annotations(annotations, _MAX_ANNOTATIONS)

    curves = []
    for groups in panel.list_curves():
        is_zoomed = zoom_window and any(zoom_window.contains(*group.mean) for group in groups)
        if is_zoomed and has_many_curves(panel):
            continue  # one annotation is enough, and the zoomed panel has it
        if positions:
            anchors = [(group.value, positions[group]) for group in filter(_uses_parameter, groups)]
        else:
            anchors = [
                (group.value, group.mean)
                for group in groups
                if _needs_annotation(group, len(optima) == 1, geometry)
            ]
        is_in_legend = _is_parameter_in_legend(panel, groups[0])
        texts = merge_visible(anchors, None if is_in_legend else groups[0].parameter)
        # Darker than the marker, for contrast in grayscale print.
        color = to_hex(tuple(0.7 * np.array(to_rgb(styles[groups[0].series]["color"]))))
        curves.append([Annotation(text, point, 135, color, optional=True) for text, point in texts])
    if sum(map(len, curves)) > _MAX_ANNOTATIONS:
        # A curve connects its points in order, so its endpoints are sufficient.
        curves = [
            _subsample_annotations(curve, 1 if has_many_curves(panel) else 2) for curve in curves
        ]
    return annotations + [annotation for curve in curves[:_MAX_ANNOTATIONS] for annotation in curve]


def _uses_parameter(group: SeedGroup) -> bool:
    is_ignored = group.ignores_tradeoff and group.parameter in TRADEOFF_KEYS
    return bool(group.parameter) and not is_ignored


def _is_parameter_in_legend(panel: Panel, group: SeedGroup) -> bool:
    return group.parameter not in ("", *TRADEOFF_KEYS) and has_many_curves(panel)


def _needs_annotation(group: SeedGroup, has_one_optimum: bool, geometry: AxesGeometry) -> bool:
    """Return whether `group` uses its parameter, and no optimum's annotation gives the value."""
    if not group.optimum or group.parameter not in TRADEOFF_KEYS or group.ignores_tradeoff:
        return _uses_parameter(group)
    distance = geometry.compute_distance(group.mean, group.optimum[2:])
    return not has_one_optimum and distance >= _OPTIMUM_DISTANCE


def _merge_anchors(prefix: str, anchors: Sequence[Anchor], geometry: AxesGeometry) -> list[Anchor]:
    """Return one text for consecutive values whose points coincide, as those of λ = 0 and 1 do."""
    clusters: list[tuple[list[str], tuple[float, float]]] = []
    for value, point in anchors:
        if not clusters or geometry.compute_distance(point, clusters[-1][1]) > _MERGE_DISTANCE:
            clusters.append(([], point))
        clusters[-1][0].append(escape_text(format_value(value, 3)))
    return [(prefix + _join_values(values), point) for values, point in clusters]


def _join_values(values: Sequence[str]) -> str:
    values = list(dict.fromkeys(values))
    return ", ".join(values) if len(values) < 3 else f"{values[0]}–{values[-1]}"


def _subsample_annotations(annotations: list[Annotation], max_count: int) -> list[Annotation]:
    if len(annotations) <= max_count:
        return annotations
    return [annotations[round(index)] for index in np.linspace(len(annotations) - 1, 0, max_count)]
