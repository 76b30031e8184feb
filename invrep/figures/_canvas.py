"""A figure with a venue's exact width: its grid of axes, its legend and its output file."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from invrep import files
from invrep.errors import InputError
from invrep.figures._selection import PathLike
from invrep.figures._style import build_rc_params, get_venue
from invrep.figures._text import check_choice
from invrep.ownership import FIGURE_CREATOR, check_explicit_output

# Dates are omitted, so that output is reproducible byte for byte.
_METADATA: dict[str, dict[str, str | None]] = {
    ".pdf": {"CreationDate": None, "Creator": FIGURE_CREATOR},
    ".svg": {"Date": None, "Creator": FIGURE_CREATOR},
    ".png": {"Software": FIGURE_CREATOR},
}
FIGURE_FORMATS = tuple(_METADATA)
_MIN_PANEL_WIDTH = 1.6  # inches


class StyledFigure(Figure):
    """A figure that applies its rcParams in every `savefig`, and displays in a notebook."""

    rc: dict[Any, Any]

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with mpl.rc_context(self.rc):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        return _render_figure(self, ".png", dpi=150)


@contextmanager
def canvas(
    out: PathLike | None = None,
    panels: int = 1,
    *,
    venue: str = "neurips",
    columns: int | None = None,
    aspect: float = 0.8,
    rc: Mapping[str, Any] | None = None,
) -> Iterator[list[Axes]]:
    """Yield empty axes with a venue's size and style. On exit, add a legend and save the figure.

    If the caller creates no legend, all labeled artists share one below the axes.

    Args:
        out: A .pdf, .svg or .png path. None saves nothing.
        panels: The number of axes.
        venue: A key of `VENUES`.
        columns: The number of axes in a row. By default, as many as fit.
        aspect: A panel's height divided by its width.
        rc: Matplotlib rcParams that override the venue's.

    Yields:
        The axes, in row-major order.

    Raises:
        InputError: If an argument is invalid, or `out` cannot be written.

    >>> with canvas(panels=2, venue="icml-page") as (left, right):
    ...     lines = left.plot([0, 1], label="a line")
    >>> float(left.figure.get_figwidth())
    6.75
    """
    check_format(out)
    if out is not None:
        check_explicit_output(Path(out))
    if panels < 1 or (columns is not None and columns < 1) or not aspect > 0:
        raise InputError("panels, columns and aspect must be positive")
    size = get_venue(venue)
    rows = math.ceil(panels / (columns or size.width // _MIN_PANEL_WIDTH))
    columns = columns or math.ceil(panels / rows)
    # Limit the height of a single full-width panel.
    height = min(size.width / columns, 3.25) * aspect * rows
    style = _get_default_rc() | build_rc_params(size) | dict(rc or {})
    with apply_rc(style):
        figure = StyledFigure(figsize=(size.width, height), layout="constrained")
        figure.rc = style
        FigureCanvasAgg(figure)
        grid = figure.add_gridspec(rows, columns)
        axes = [figure.add_subplot(grid[index]) for index in range(panels)]
        yield axes
        _grow_for_headings(figure, [axes[i : i + columns] for i in range(0, panels, columns)])
        if not figure.legends and not any(ax.get_legend() for ax in axes):
            _add_legend(figure)
        if out is not None:
            save_figure(figure, out)


@contextmanager
def apply_rc(rc: Mapping[Any, Any]) -> Iterator[None]:
    """Apply the rcParams `rc` within the context. Raises `InputError` if one is invalid."""
    try:
        validated = mpl.RcParams(rc)
    except (KeyError, ValueError) as error:
        raise InputError(f"rc: {error.args[0]}") from None
    with mpl.rc_context(validated):
        yield


def check_format(out: PathLike | None) -> None:
    """Raise `InputError` unless `out` is None or has a suffix in `FIGURE_FORMATS`."""
    if out is not None:
        check_choice(f"the suffix of {out}", Path(out).suffix.lower(), _METADATA)


def save_figure(figure: Figure, out: PathLike) -> None:
    """Write `figure` atomically, in the format given by the suffix of `out`."""
    files.write_atomically(Path(out), _render_figure(figure, Path(out).suffix.lower()))


def collect_legend_entries(axes: Sequence[Axes]) -> tuple[list[Any], list[str]]:
    """Return the handles and distinct labels of `axes` by z-order: theory, methods, warnings."""
    entries: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    labels = sorted(entries, key=lambda label: getattr(entries[label], "zorder", 2))
    return [entries[label] for label in labels], labels


def _get_default_rc() -> dict[str, Any]:
    """Return Matplotlib's default rcParams, which replace the caller's global ones."""
    with mpl.style.context("default"):
        return {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"}


def _render_figure(figure: Figure, suffix: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format=suffix[1:], metadata=_METADATA[suffix], **options)
    return buffer.getvalue()


def _grow_for_headings(figure: StyledFigure, rows: Sequence[Sequence[Axes]]) -> None:
    lines = sum(max(len(ax.get_title("left").splitlines()) for ax in row) for row in rows)
    size = FontProperties(size=mpl.rcParams["axes.titlesize"]).get_size_in_points()
    figure.set_figheight(figure.get_figheight() + lines * 1.3 * size / 72)


def _add_legend(figure: StyledFigure) -> None:
    """Add a legend with as few rows as fit the width, and increase the figure's height for it."""
    handles, labels = collect_legend_entries(figure.axes)
    if not labels:
        return
    columns = len(labels)
    while True:
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        box = legend.get_window_extent()
        width_ratio = box.width / (0.98 * figure.bbox.width)
        if width_ratio <= 1 or columns == 1:
            break
        legend.remove()
        max_columns = min(columns - 1, math.ceil(columns / width_ratio))
        columns = math.ceil(len(labels) / math.ceil(len(labels) / max_columns))
    figure.set_figheight(figure.get_figheight() + box.height / figure.dpi + 0.06)
