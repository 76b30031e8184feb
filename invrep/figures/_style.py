"""The figure sizes of venues, rcParams, colors and markers."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb, to_rgba

from invrep.figures._grouping import BUILTIN_ENCODERS
from invrep.figures._text import check_choice


class Venue(NamedTuple):
    """A venue's text width, and the font sizes of axis labels and tick labels."""

    width: float  # inches
    label: float  # points
    tick: float


VENUES = {
    "neurips": Venue(5.5, 9, 7),
    "iclr": Venue(5.5, 9, 7),
    "icml": Venue(3.25, 8, 6),
    "icml-page": Venue(6.75, 8, 6),
    "jmlr": Venue(6.0, 10, 8),
    "tmlr": Venue(6.5, 9, 7),
}

GRAY = "#707070"  # visible on light and dark backgrounds

# Okabe and Ito's colors without yellow, then Tol's, then gray. There are more markers than
# colors, so no pair repeats before the 111th series.
COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#332288", "#882255", "#999933", "#555555"),
)
MARKERS = {"o": 5.4, "s": 4.6, "^": 5.6, "D": 4.2, "v": 5.6}
MARKERS |= {
    "p": 5.6,
    "X": 5.8,
    "<": 5.6,
    "*": 7.2,
    ">": 5.6,
    "P": 5.8,
}  # sizes of about equal visual weight


LineStyle = dict[str, Any]  # a line's or marker's keyword arguments
Styles = Mapping[str, LineStyle]  # by series


def get_venue(name: str) -> Venue:
    """Return `VENUES[name]`. Raises `InputError` if `name` is unknown."""
    check_choice("venue", name, VENUES)
    return VENUES[name]


def build_rc_params(venue: Venue) -> dict[str, Any]:
    """Return the Matplotlib rcParams for `venue`."""
    return {
        # Matplotlib includes both fonts. STIX matches Times; DejaVu covers more scripts.
        "font.family": ["STIXGeneral", "DejaVu Sans"],
        "mathtext.fontset": "stix",
        "font.size": venue.label,
        "axes.labelsize": venue.label,
        "axes.titlesize": venue.tick + 1,
        "axes.titlelocation": "left",
        "axes.titlepad": 4,
        "axes.labelpad": 2.5,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.use_mathtext": False,
        "axes.formatter.limits": (-5, 5),
        "axes.prop_cycle": f"cycler(color={list(COLORS)})",
        "lines.linewidth": 1.0,
        "lines.markersize": 4,
        "legend.fontsize": venue.tick + 1,
        "legend.frameon": False,
        "legend.handlelength": 1.7,
        "legend.handletextpad": 0.5,
        "legend.columnspacing": 1.4,
        "legend.labelspacing": 0.35,
        "legend.borderpad": 0.1,
        "legend.borderaxespad": 0.2,
        "figure.constrained_layout.w_pad": 0.03,
        "figure.constrained_layout.h_pad": 0.03,
        "figure.constrained_layout.wspace": 0.04,
        "figure.constrained_layout.hspace": 0.03,
        "pdf.fonttype": 42,  # NeurIPS refuses the default, Type 3
        "savefig.bbox": "standard",  # cropping would change the width
        "savefig.dpi": 300,
        "svg.hashsalt": "invrep",  # makes the output reproducible
    } | {
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {
            "labelsize": venue.tick,
            "major.size": 2.5,
            "major.width": 0.6,
            "major.pad": 2,
            "minor.size": 1.5,
            "minor.width": 0.5,
        }.items()
    }


def get_foreground_color(ax: Axes) -> str:
    """Return the color of the frontier and its labels. The caller's axes may have a dark style."""
    return "#f0f0f0" if _has_dark_style(ax) else "#1a1a1a"


def get_region_color(ax: Axes) -> str:
    """Return the fill color of the feasible region."""
    return "#2b2f36" if _has_dark_style(ax) else "#ebeef2"


def _has_dark_style(ax: Axes) -> bool:
    # Uses the text color, since the background may be transparent.
    return bool(np.mean(to_rgb(ax.xaxis.label.get_color())) > 0.6)


def get_axes_size(ax: Axes) -> np.ndarray:
    """Return the width and height of `ax` in points. Before layout, this is an estimate."""
    return np.divide(ax.bbox.size, ax.figure.dpi / 72)


def estimate_character_count(length: float, size: float) -> int:
    """Return about how many characters of font size `size` fit in `length` points."""
    return max(int(length / (0.45 * size)), 8)


def build_series_styles(labels: Iterable[str]) -> Styles:
    """Return a color and marker for each series label.

    The first series of each of `BUILTIN_ENCODERS` has the same style in every figure.
    """
    distinct = list(dict.fromkeys(labels))
    reserved = {}
    for index, name in enumerate(BUILTIN_ENCODERS):
        if matches := [label for label in distinct if label.partition(", ")[0] == name]:
            reserved[matches[0]] = index
    free_indices = (index for index in count() if index not in reserved.values())
    return {
        label: _build_style(reserved[label] if label in reserved else next(free_indices))
        for label in distinct
    }


def _build_style(index: int) -> LineStyle:
    color = COLORS[index % len(COLORS)]
    marker, size = list(MARKERS.items())[index % len(MARKERS)]
    # Translucent, because markers near an optimum overlap.
    face = to_rgba(color, 0.3)
    return {"color": color, "marker": marker, "ms": size, "mfc": face, "mec": color, "mew": 0.8}
