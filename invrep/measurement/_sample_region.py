"""The region of a sample's labels: exact for noiseless data, and otherwise an outer bound."""

import numpy as np

from invrep.errors import InputError
from invrep.measurement._labels import Label, check_conditional
from invrep.measurement._symbols import build_contingency_table
from invrep.theory import ClassificationRegion, PosteriorRegion, Region, RegressionRegion

MIN_KNOT_COUNT, MAX_KNOT_COUNT = 12, 128
TARGET_STATE_COUNT = 320  # classes × knots; more states give a tighter bound, and a slower solve
MAX_CELL_COUNT = 1_200  # classes × knots, or classes of Y × classes of A


def build_sample_region(target: Label, attribute: Label, conditional: bool = False) -> Region:
    """Build the region of an encoder that sees the labels themselves.

    Args:
        target: Y, as from `encode_labels`.
        attribute: A, likewise.
        conditional: Whether leakage is measured given Y.

    Returns:
        A region that contains the point of every encoder, for any X.

    Raises:
        InputError: The labels have too many classes for the solver, or `conditional` is combined
            with a continuous Y.
    """
    y, a = target.values, attribute.values
    check_conditional(conditional, target.variable, target.name)
    try:
        match target.variable.kind, attribute.variable.kind:
            case "continuous", "continuous":
                rho = np.corrcoef(y, a)[0, 1] if np.ptp(y) and np.ptp(a) else 0.0
                return RegressionRegion(y.var(), a.var(), rho)
            case "continuous", _:
                table, knots = _interpolate_onto_knots(a, y)
                return PosteriorRegion(_build_cell_states(table.T), target_values=knots)
            case _, "continuous":
                table, knots = _interpolate_onto_knots(y, a)
                joint = _build_cell_states(table)
                return PosteriorRegion(joint, attribute_values=knots, conditional=conditional)
        table = build_contingency_table((y, a))
        if conditional:
            return PosteriorRegion(_build_cell_states(table), conditional=True)
        return ClassificationRegion(table)
    except InputError as error:
        raise InputError(
            f"the labels {target.name} and {attribute.name} have no region; merge classes or "
            f"rescale values: {error}"
        ) from None


def _interpolate_onto_knots(
    classes: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a table [classes, knots] of `classes` [rows] and `values` [rows], and its knots.

    Each value is split between the two nearest knots so that its mean is preserved. A value is then
    the conditional mean of its knot, so the table's region contains the sample's. Rounding each
    value to a knot would not give an outer bound.
    """
    knots, counts = np.unique(values, return_counts=True)
    knot_count = np.clip(TARGET_STATE_COUNT // (classes.max() + 1), MIN_KNOT_COUNT, MAX_KNOT_COUNT)
    if len(knots) > knot_count:
        # A density of knots proportional to p^(1/3) minimizes the added variance.
        lengths = np.cumulative_sum(
            np.cbrt((counts[1:] + counts[:-1]) * np.diff(knots) ** 2), include_initial=True
        )
        indices = np.searchsorted(lengths, np.linspace(0, lengths[-1], knot_count)[:-1])
        knots = np.unique([*knots[indices], knots[-1]])
    positions = np.interp(values, knots, np.arange(len(knots)))
    lower, shape = positions.astype(np.int64), (classes.max() + 1, len(knots) + 1)
    table = build_contingency_table((classes, lower), shape, 1 - positions % 1)
    table += build_contingency_table((classes, lower + 1), shape, positions % 1)
    return table[:, :-1], knots


def _build_cell_states(table: np.ndarray) -> np.ndarray:
    """Return p(state, y, a) with one state for each nonempty cell of `table` [Y, A]."""
    if table.size > MAX_CELL_COUNT:
        raise InputError(f"{table.size:,} pairs of classes exceed the limit of {MAX_CELL_COUNT:,}")
    y, a = np.nonzero(table)
    joint = np.zeros((len(y), *table.shape))
    joint[np.arange(len(y)), y, a] = table[y, a]
    return joint
