"""A Matplotlib artist that positions annotations so that they do not overlap.

Positions are computed on every draw, since the axes' size and limits are not final until then.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform

from invrep.figures._markers import ARROW_LENGTH
from invrep.figures._style import GRAY, get_foreground_color

# Lengths are in points.
_MARKER_RADIUS = 3.6  # the space reserved around a marker's center
_OFFSETS, _ANGLES = (
    grid.ravel()
    for grid in np.meshgrid([4.5, 7, 12, 18, 26], np.radians(np.arange(-180, 180, 22.5)))
)
_HAS_LEADER = _OFFSETS > 7  # more distant annotations get a leader line


class Annotation(NamedTuple):
    """A text, and the point that it refers to in data coordinates."""

    text: str
    point: Sequence[float]
    direction: float = 135  # the preferred direction from `point`, in degrees
    color: str | None = None  # by default, the axes' foreground color
    optional: bool = False  # if true, it is omitted rather than drawn over a line


class AxesGeometry(NamedTuple):
    """The transform and the bounding box of an `Axes`, in typographic points."""

    to_points: Callable[[Any], np.ndarray]  # transforms data coordinates to points
    bounds: np.ndarray  # left, bottom, right, top: the order for all boxes in this module

    def contains(self, point: Sequence[float]) -> bool:
        """Return whether `point`, in data coordinates, is within the axes' limits."""
        return bool(_is_inside(_build_boxes(self.to_points(point)), self.bounds)[0])

    def compute_distance(self, first: Sequence[float], second: Sequence[float]) -> float:
        """Return the distance in points between two positions in data coordinates."""
        return math.dist(*self.to_points([first, second]))


class AnnotationLayer(Artist):
    """Positions annotations greedily, in the order added, and omits those with no valid position.

    All coordinates passed to its methods are data coordinates.
    """

    zorder = 6

    def __init__(self) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.drawn_texts: list[Text] = []
        self._font = FontProperties(size=mpl.rcParams["xtick.labelsize"])
        self._usetex = mpl.rcParams["text.usetex"]
        self._sources: list[Callable[[AxesGeometry], list[Annotation]]] = []
        self._points = [np.empty((0, 2))]
        self._arrows = [np.empty((0, 2))]
        self._segments = [np.empty((0, 2, 2))]

    def add(self, text: str, point: Sequence[float], direction: float) -> None:
        """Annotate `point` with `text`, preferably in `direction` (degrees)."""
        self.add_source(
            lambda geometry: (
                [Annotation(text, point, direction)] if geometry.contains(point) else []
            )
        )

    def add_source(self, source: Callable[[AxesGeometry], list[Annotation]]) -> None:
        """Add a function that returns the annotations for the axes' final geometry."""
        self._sources.append(source)

    def avoid_points(self, points: Any) -> None:
        """Forbid overlap with markers at `points` [n, 2]."""
        self._points.append(np.reshape(points, (-1, 2)))

    def avoid_arrows(self, points: Any) -> None:
        """Forbid overlap with arrows that go up and right from `points` [n, 2]."""
        self._arrows.append(np.reshape(points, (-1, 2)))

    def avoid_lines(self, *lines: Any) -> None:
        """Penalize overlap with each polyline [n, 2] in `lines`."""
        self._segments += [np.stack([line[:-1], line[1:]], 1) for line in map(np.asarray, lines)]

    def avoid_small_markers(self, points: Any) -> None:
        """Penalize overlap with small markers at `points` [n, 2]."""
        self._segments.append(np.stack([points, points], 1))

    def draw(self, renderer: RendererBase) -> None:
        """Position and draw the annotations, and store them in `drawn_texts`."""
        ax, scale = self.axes, float(np.asarray(renderer.points_to_pixels(1.0)))
        assert isinstance(ax, Axes)
        bounds = np.divide(ax.bbox.extents, scale)
        geometry = AxesGeometry(lambda data: ax.transData.transform(data) / scale, bounds)
        arrow_origins = _build_boxes(geometry.to_points(np.vstack(self._arrows)))
        arrows = [
            arrow_origins + box
            for box in np.array([[0, -1.5, ARROW_LENGTH, 1.5], [-1.5, 0, 1.5, ARROW_LENGTH]])
        ]
        marker_boxes = np.vstack(
            [_build_boxes(geometry.to_points(np.vstack(self._points)), _MARKER_RADIUS), *arrows]
        )
        segments = geometry.to_points(np.vstack(self._segments).reshape(-1, 2)).reshape(-1, 2, 2)
        line_boxes, text_boxes = (
            _build_boxes(_rasterize_segments(segments, bounds), 0.7),
            np.empty((0, 4)),
        )
        if legend := ax.get_legend():
            text_boxes = np.divide([legend.get_window_extent(renderer).extents], scale)
        self.drawn_texts = []
        foreground_color = get_foreground_color(ax)
        for annotation in (
            annotation for source in self._sources for annotation in source(geometry)
        ):
            text = Text(
                0,
                0,
                annotation.text,
                color=annotation.color or foreground_color,
                fontproperties=self._font,
            )
            text.set(figure=ax.figure, transform=IdentityTransform(), usetex=self._usetex)
            text_extent = text.get_window_extent(renderer)
            size = np.divide(text_extent.size, scale)
            if not (
                position := _find_position(
                    annotation, size, geometry, marker_boxes, text_boxes, line_boxes
                )
            ):
                continue
            box, leader = position
            text.set_position(box[:2] * scale - text_extent.p0)
            text.draw(renderer)
            self.drawn_texts.append(text)
            text_boxes = np.vstack(
                [text_boxes, box + np.array([-2, -0.5, 2, 0.5]), _build_boxes(leader, 1)]
            )
            if len(leader):
                ends = leader[[0, -1]].T * scale
                Line2D(*ends, color=GRAY, lw=0.5, figure=ax.figure).draw(renderer)


def get_annotation_layer(ax: Axes) -> AnnotationLayer:
    """Return the annotation layer of `ax`, which is created on first use."""
    for artist in ax.artists:
        if isinstance(artist, AnnotationLayer):
            return artist
    layer = AnnotationLayer()
    ax.add_artist(layer)
    return layer


def _find_position(
    annotation: Annotation,
    size: np.ndarray,
    geometry: AxesGeometry,
    marker_boxes: np.ndarray,
    text_boxes: np.ndarray,
    line_boxes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the valid box of lowest cost and points on its leader line, or None.

    A valid box is inside the axes and overlaps no marker or text. Its cost grows with its offset,
    its angle from the preferred direction, and its overlap with lines.
    """
    anchor, angles = (
        geometry.to_points(annotation.point),
        np.radians(annotation.direction) + _ANGLES,
    )
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    offset = _OFFSETS[:, None] * directions
    boxes = _build_boxes(anchor + offset + size / 2 * np.clip(1.5 * directions, -1, 1), size / 2)
    leaders = anchor + np.linspace(
        _MARKER_RADIUS * directions, offset - 0.5 * directions, 12, axis=1
    )
    neighborhood = _build_boxes(anchor, size + _OFFSETS.max() + _MARKER_RADIUS)
    marker_boxes, line_boxes = (
        obstacles[_compute_overlaps(neighborhood, obstacles)[0]]
        for obstacles in (marker_boxes, line_boxes)
    )
    other_markers = marker_boxes[~_compute_overlaps(_build_boxes(anchor, 1), marker_boxes)[0]]

    def leader_crosses(obstacles: np.ndarray) -> np.ndarray:
        return _HAS_LEADER & _compute_overlaps(_build_boxes(leaders), obstacles).reshape(
            len(boxes), -1
        ).any(axis=1)

    line_overlap_counts = _compute_overlaps(boxes, line_boxes).sum(axis=1)
    # Without a leader line, the text must be closer to its marker than to any other.
    nearest_other_distance = _compute_distances(
        boxes, (other_markers[:, :2] + other_markers[:, 2:]) / 2
    ).min(axis=1, initial=np.inf)
    is_ambiguous = ~_HAS_LEADER & (
        nearest_other_distance < _compute_distances(boxes, anchor[None])[:, 0] + 1.5
    )
    is_invalid = _compute_overlaps(boxes, np.vstack([marker_boxes, text_boxes])).any(
        axis=1
    ) | ~_is_inside(boxes, geometry.bounds)
    is_invalid |= (
        is_ambiguous
        | leader_crosses(text_boxes)
        | (annotation.optional & (line_overlap_counts > 0))
    )
    cost = (
        _OFFSETS + 3 * abs(_ANGLES) + 5 * line_overlap_counts + 20 * leader_crosses(other_markers)
    )
    best = np.where(is_invalid, np.inf, cost).argmin()
    return (
        None
        if is_invalid[best]
        else (boxes[best], leaders[best, : None if _HAS_LEADER[best] else 0])
    )


def _build_boxes(centers: np.ndarray, offset: Any = 0) -> np.ndarray:
    centers = centers.reshape(-1, 2)
    return np.hstack([centers - offset, centers + offset])


def _compute_overlaps(boxes: np.ndarray, other_boxes: np.ndarray) -> np.ndarray:
    """Return [len(boxes), len(other_boxes)]: whether each pair overlaps."""
    left, bottom, right, top = boxes.T[..., None]
    overlaps_in_x = (other_boxes[:, 0] < right) & (other_boxes[:, 2] > left)
    return overlaps_in_x & (other_boxes[:, 1] < top) & (other_boxes[:, 3] > bottom)


def _compute_distances(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return [len(boxes), len(points)]: the distance from each box to each point."""
    nearest = points.clip(boxes[:, None, :2], boxes[:, None, 2:])
    return np.linalg.norm(points - nearest, axis=2)


def _is_inside(boxes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return ((boxes[:, :2] >= bounds[:2] + 1) & (boxes[:, 2:] <= bounds[2:] - 1)).all(axis=1)


def _rasterize_segments(segments: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the integer coordinates within `bounds` that `segments` [n, 2, 2] pass through."""
    extents = np.hstack([segments.min(axis=1), segments.max(axis=1)])
    start, end = segments[_compute_overlaps(bounds[None], extents)[0]].transpose(1, 0, 2)
    # In a zoomed panel, a segment can be thousands of times longer than the axes.
    counts = np.minimum(np.hypot(*(end - start).T) / 2, 5000).astype(int) + 1
    segment_indices = np.repeat(np.arange(len(counts)), counts)
    steps = np.arange(len(segment_indices)) - (counts.cumsum() - counts)[segment_indices]
    samples = (
        start[segment_indices]
        + (end - start)[segment_indices] * ((steps + 0.5) / counts[segment_indices])[:, None]
    )
    grid_points = np.unique(samples[_is_inside(_build_boxes(samples), bounds)].round() @ [1, 1j])
    return np.column_stack([grid_points.real, grid_points.imag])
