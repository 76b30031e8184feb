"""The input of a posterior region: its validation, its size limits and its serialization.

Shapes: S states, and Y and A classes.
"""

import base64
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from invrep.errors import InputError
from invrep.theory import _checks
from invrep.theory._checks import Array
from invrep.theory._moments import ContinuousMoments, DiscreteMoments, LabelMoments

MAX_STATES = 5000
MAX_CLASSES = 200  # of a discrete label
MAX_CONDITIONAL_CLASSES = 1200  # classes of Y × classes of A, if leakage is conditional
MAX_CONDITIONAL_SIZE = 1_000_000  # states × that product; bounds the memory of one solve
MIN_MASS = 1e-50  # a smaller probability counts as 0, so that no product of masses underflows
MAX_MAGNITUDE = 1e50  # of a continuous label, so that no product of values overflows
SUM_TOLERANCE = 1e-5  # relative; admits the rounding of single precision
STORED_ARRAYS = ("weights", "target", "attribute")
STORED_SETTINGS = ("target_variance", "attribute_variance", "conditional")


@dataclass(frozen=True, eq=False)
class StatePosteriors:
    """Validated arguments of `PosteriorRegion.from_posteriors`."""

    weights: Array
    target: Array
    attribute: Array
    target_variance: float | None
    attribute_variance: float | None
    conditional: bool

    def build_moments(self) -> tuple[LabelMoments, LabelMoments]:
        """Return the moments of Y and of A, without empty states and empty classes of Y."""
        weights, target, attribute = (
            array[self.weights > 0] for array in (self.weights, self.target, self.attribute)
        )
        single_group = np.ones((len(weights), 1))
        if self.target_variance is None:
            is_present = target.any(axis=0)
            target = target[:, is_present]
            attribute = attribute[:, is_present] if self.conditional else attribute
        groups = target if self.conditional else single_group
        return (
            _build_label("target", weights, single_group, target, self.target_variance),
            _build_label("attribute", weights, groups, attribute, self.attribute_variance),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return JSON data, in which each array is compressed without loss."""
        arrays = {name: _encode_array(getattr(self, name)) for name in STORED_ARRAYS}
        return arrays | {name: getattr(self, name) for name in STORED_SETTINGS}


def check_posteriors(
    weights: ArrayLike,
    target: ArrayLike,
    attribute: ArrayLike,
    target_variance: float | None,
    attribute_variance: float | None,
    conditional: bool,
) -> StatePosteriors:
    """Validate the arguments of `PosteriorRegion.from_posteriors`, or raise an `InputError`."""
    _check_conditional(conditional, is_target_continuous=target_variance is not None)
    masses = _checks.check_distribution("weights", weights, None)
    _check_size("states", len(masses), MAX_STATES)
    masses = masses * (masses > MIN_MASS)
    targets, target_variance = _check_label("target", target, target_variance, masses)
    cell_masses = masses[:, None] * targets if conditional else masses
    attributes, attribute_variance = _check_label(
        "attribute", attribute, attribute_variance, cell_masses
    )
    if conditional:
        _check_size("pairs of classes of Y and A", attributes[0].size, MAX_CONDITIONAL_CLASSES)
        _check_size("entries of p(a|y,state)", attributes.size, MAX_CONDITIONAL_SIZE)
    return StatePosteriors(
        masses, targets, attributes, target_variance, attribute_variance, bool(conditional)
    )


def convert_joint(
    joint: ArrayLike,
    conditional: bool,
    target_values: ArrayLike | None,
    attribute_values: ArrayLike | None,
) -> StatePosteriors:
    """Return the posteriors or means of `joint` [S, Y, A], or raise an `InputError`."""
    _check_conditional(conditional, is_target_continuous=target_values is not None)
    p = _checks.check_distribution("joint", joint, None, None, None)
    _check_size("states", len(p), MAX_STATES)
    target, target_variance = _summarize_label("target", p.sum(axis=2), target_values)
    attribute, attribute_variance = _summarize_label(
        "attribute", p if conditional else p.sum(axis=1), attribute_values
    )
    return check_posteriors(
        p.sum(axis=(1, 2)), target, attribute, target_variance, attribute_variance, conditional
    )


def decode_arguments(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that `StatePosteriors.to_dict` stored, or raise an `InputError`."""
    try:
        return {
            name: _decode_array(**data[name]) if name in STORED_ARRAYS else data[name]
            for name in (*STORED_ARRAYS, *STORED_SETTINGS)
        }
    except (KeyError, TypeError, ValueError, OverflowError, zlib.error) as error:
        raise InputError(f"the stored posterior region is invalid: {error!r}") from None


def _check_conditional(conditional: bool, *, is_target_continuous: bool) -> None:
    if not isinstance(conditional, bool | np.bool):
        raise InputError(f"conditional must be True or False, not {conditional!r}")
    if conditional and is_target_continuous:
        raise InputError("conditional=True needs a discrete target Y, but Y is continuous")


def _check_size(description: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"too many {description}: {count:,}, where the limit is {limit:,}")


def _check_magnitude(name: str, values: Array) -> Array:
    if (largest := np.abs(values).max()) > MAX_MAGNITUDE:
        raise InputError(f"{name} has an entry of size {largest:g}; the limit is {MAX_MAGNITUDE:g}")
    return values


def _check_label(
    name: str, moments: ArrayLike, variance: float | None, masses: Array
) -> tuple[Array, float | None]:
    """Validate means in the shape of `masses`, or posteriors with one more axis."""
    if variance is not None:
        variance = _checks.check_number(f"{name}_variance", variance, high=MAX_MAGNITUDE**2 * 4)
        description = f"{name} (means, since {name}_variance is given)"
        means = _checks.check_array(description, moments, *masses.shape)
        return _check_magnitude(name, means), variance
    description = f"{name} (posteriors, since {name}_variance is not given)"
    posteriors = _checks.check_nonnegative(description, moments, *masses.shape, None)
    _check_size(f"classes of the {name}", posteriors.shape[-1], MAX_CLASSES)
    totals = posteriors.sum(axis=-1)
    if (invalid := totals[(masses > 0) & (np.abs(totals - 1) > SUM_TOLERANCE)]).size:
        raise InputError(f"{name} must sum to 1 over its last axis, not to {invalid[0]:g}")
    # Rows that are already normalized are left alone, so that serialization round-trips.
    posteriors /= np.where((totals > 0) & (np.abs(totals - 1) > 1e-14), totals, 1.0)[..., None]
    return posteriors * (posteriors > MIN_MASS), None


def _summarize_label(name: str, masses: Array, values: ArrayLike | None) -> tuple[Array, Any]:
    """Return the posteriors of `masses` [S, …, C], or the means and variance of `values` [C]."""
    totals = masses.sum(axis=-1, keepdims=True)
    posteriors = masses / np.where(totals > 0, totals, 1.0)
    if values is None:
        return posteriors, None
    numbers = _checks.check_array(f"{name}_values", values, masses.shape[-1])
    marginal = masses.sum(axis=0).reshape(-1, len(numbers))  # [groups, C]
    # Subtracting one of the values keeps a constant exact, and removes any large offset.
    numbers = _check_magnitude(f"{name}_values", numbers) - numbers[marginal.sum(axis=0).argmax()]
    group_means = marginal @ numbers / marginal.sum(axis=1).clip(MIN_MASS)
    return posteriors @ numbers, float((marginal * (numbers - group_means[:, None]) ** 2).sum())


def _build_label(
    name: str, weights: Array, groups: Array, moments: Array, variance: float | None
) -> LabelMoments:
    moments = moments.reshape(*groups.shape, -1)
    if variance is None:
        return DiscreteMoments(weights, groups, moments)
    label = ContinuousMoments(weights, groups, moments, variance)
    explained, rounding = label.compute_information(), (1e-14 * np.abs(moments).max()) ** 2
    if explained > variance * (1 + SUM_TOLERANCE) + rounding:
        raise InputError(
            f"{name}_variance is {variance:g}, below the variance of the means, {explained:g}"
        )
    return label


def _encode_array(array: Array) -> dict[str, Any]:
    compressed = zlib.compress(array.astype("<f8").tobytes())
    return {"shape": list(array.shape), "data": base64.b64encode(compressed).decode()}


def _decode_array(shape: list[int], data: str) -> Array:
    size = min(math.prod(map(int, shape)), max(MAX_STATES * MAX_CLASSES, MAX_CONDITIONAL_SIZE))
    content = zlib.decompressobj().decompress(base64.b64decode(data), 8 * max(size, 1))
    return np.frombuffer(content, dtype="<f8").reshape(shape)
