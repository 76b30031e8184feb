"""The axes of the plane: their units, labels, ticks and limits."""

import re
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from invrep.figures._markers import ARROW_LENGTH
from invrep.figures._selection import PLANE_QUANTITIES
from invrep.figures._style import estimate_character_count, get_axes_size
from invrep.figures._text import escape_text
from invrep.theory import Region


class _UnitFormat(NamedTuple):
    """Templates in which `{0}` is the variable, Y or A."""

    axis_label: str
    caption: str
    formula: str
    conditional_formula: str


_UNIT_FORMATS = {
    "bits": _UnitFormat("bits", "bits", "$I({0};Z)$", "$I({0};Z|Y)$"),
    "variance": _UnitFormat(
        "${0}$ units$^2$",
        "squared units of {0}",
        r"$\mathrm{{Var}}\,\mathrm{{E}}[{0}|Z]$",
        r"$\mathrm{{E}}\,\mathrm{{Var}}(\mathrm{{E}}[{0}|Z,Y]\,|Y)$",
    ),
}


_METRIC_NAMES = {
    "demographic_parity_gap": "Demographic-parity gap",
    "equalized_odds_gap": "Equalized-odds gap",
    "attacker_auc": "Attacker AUC",
    "quantile_leakage": "Quantile leakage (bits)",
}


class AxisDescription(NamedTuple):
    """How one quantity is described in figures and tables."""

    name: str  # such as "Utility", "Conditional leakage" or "Accuracy"; a metric has only this
    variable: str  # "Y" or "A"
    formula: str  # mathtext; empty for regret
    unit: str  # mathtext
    caption_unit: str  # plain text
    maximum: float  # the region's extent along the axis


def describe_axis(region: Region, quantity: str) -> AxisDescription:
    """Describe `quantity`: "utility", "leakage", "regret" (in the unit of utility) or a metric."""
    if quantity not in PLANE_QUANTITIES:
        name = _METRIC_NAMES.get(quantity) or quantity.replace("_", " ").capitalize()
        return AxisDescription(name, "", "", "", "", 1.0)
    index = int(quantity == "leakage")
    variable = "YA"[index]
    unit_format = _UNIT_FORMATS[region.axis_units[index]]
    name, formula = quantity.title(), "" if quantity == "regret" else unit_format.formula
    if quantity == "leakage" and getattr(region, "conditional", False):
        name, formula = "Conditional leakage", unit_format.conditional_formula
    templates = formula, unit_format.axis_label, unit_format.caption
    formula, unit, caption_unit = (template.format(variable) for template in templates)
    return AxisDescription(name, variable, formula, unit, caption_unit, region.corner[index])


def set_axis_label(
    ax: Axes, side: Literal["x", "y"], region: Region, quantity: str, column: str = "Y"
) -> None:
    """Label an axis with the quantity's name, its formula if that fits, and its unit.

    Args:
        ax: The axes.
        side: The axis to label.
        region: The region that defines the unit.
        quantity: As in `describe_axis`.
        column: The data column of the variable. It gets a second line, unless it is "Y" or "A".
    """
    label = getattr(ax, f"{side}axis").label
    length = get_axes_size(ax)["xy".index(side)]
    max_characters = estimate_character_count(length, label.get_fontsize())
    axis = describe_axis(region, quantity)
    name, unit = escape_text(axis.name), axis.unit and f"({axis.unit})"
    candidates = [f"{quantity.title()} {axis.formula} {unit}"] if axis.formula else []
    candidates.append(f"{name} {unit}".strip())
    fitting = (text for text in candidates if _count_characters(text) <= max_characters)
    text = next(fitting, f"{name}\n{unit}".strip())
    if column not in ("Y", "A"):
        # Matplotlib parses mathtext line by line, so the column's name is never parsed.
        text += "\n" + escape_text(f"{axis.variable}: {column}", max_characters)
    label.set(text=text, linespacing=1.1)


def _count_characters(mathtext: str) -> int:
    return len(re.sub(r"\\mathrm|\\,|[${}^]", "", mathtext))


def set_sparse_ticks(ax: Axes) -> None:
    """Limit the number of ticks on each axis according to its length."""
    for axis, length in zip((ax.xaxis, ax.yaxis), get_axes_size(ax), strict=True):
        axis.set_major_locator(MaxNLocator(6 if length > 110 else 4, steps=[1, 2, 2.5, 5, 10]))


def set_plane_limits(ax: Axes, points: np.ndarray) -> None:
    """Set the limits to include `points` [n, 2], with margins for annotations and arrows."""
    low, high = points.min(axis=0), points.max(axis=0)
    span = np.where(high > low, high - low, 1.0)
    # Margins for an annotation below and to the right, and for an arrow above.
    below, above = np.minimum(np.array([18, ARROW_LENGTH + 2]) / get_axes_size(ax)[1], 0.2)
    right = min(20 / get_axes_size(ax)[0], 0.2)
    span = span / [0.95 - right, 1 - below - above]
    ax.set_xlim(low[0] - 0.05 * span[0], high[0] + right * span[0])
    ax.set_ylim(low[1] - below * span[1], high[1] + above * span[1])
