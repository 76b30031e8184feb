"""The axes of a figure's panels: created on a canvas, or given by the caller."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from invrep.errors import InputError
from invrep.figures._canvas import (
    StyledFigure,
    apply_rc,
    canvas,
    collect_legend_entries,
)
from invrep.figures._style import (
    estimate_character_count,
    get_axes_size,
    get_venue,
)
from invrep.figures._text import escape_text

AxesLike = Axes | Sequence[Axes] | np.ndarray


def flatten_axes(ax: AxesLike) -> list[Axes]:
    """Return one `Axes`, or a sequence or array of them, as a list."""
    return list(np.ravel(np.array(ax, dtype=object)))


def create_axes(
    axes_count: int, axes_per_panel: int, venue: str, rc: Mapping[str, Any] | None
) -> Any:
    """Return a canvas with each panel's axes in a row, or in a column for a narrow venue."""
    is_narrow = get_venue(venue).width < 4
    if axes_per_panel == 1:
        return canvas(None, axes_count, venue=venue, aspect=0.8 if axes_count < 3 else 0.95, rc=rc)
    if is_narrow and (axes_count == axes_per_panel or axes_per_panel > 2):
        return canvas(
            None, axes_count, venue=venue, columns=1, aspect=1.15 / axes_per_panel + 0.03, rc=rc
        )
    aspect = 0.8 if axes_per_panel == 2 and not is_narrow else 1.0
    return canvas(None, axes_count, venue=venue, columns=axes_per_panel, aspect=aspect, rc=rc)


@contextmanager
def use_given_axes(
    ax: AxesLike, axes_count: int, rc: Mapping[str, Any] | None
) -> Iterator[list[Axes]]:
    """Yield the caller's axes with `rc` applied, then add a legend.

    Raises:
        InputError: If `ax` does not have `axes_count` axes, or `rc` is invalid.
    """
    axes = flatten_axes(ax)
    if len(axes) != axes_count:
        raise InputError(f"ax: this figure needs {axes_count} axes, not {len(axes)}")
    with apply_rc(rc or {}):
        yield axes
        if not isinstance(axes[0].figure, StyledFigure):  # a StyledFigure has one shared legend
            # "best" avoids the shaded region, although its upper left has no runs.
            location: Any = "upper left" if axes[0].patches else "best"
            axes[0].legend(*collect_legend_entries(axes), loc=location, fontsize="x-small")


def set_heading(ax: Axes, heading: str) -> None:
    """Set the title of `ax`, wrapped to its width."""
    title = ax.set_title("", loc="left", linespacing=1.1)
    title.set_text(
        escape_text(
            heading, estimate_character_count(get_axes_size(ax)[0], float(title.get_fontsize()))
        )
    )
