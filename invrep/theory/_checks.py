"""Input validation: each check returns numbers or arrays, or raises an `InputError`."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invrep.errors import InputError

Array = NDArray[np.float64]
Indices = NDArray[np.intp]


def check_number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """Return `value` as a float in [low, high], or raise an `InputError` that names `name`."""
    try:
        result = float(value)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} must be a number, not {value!r}") from None
    if not low <= result <= high:
        expected = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{name} must be {expected}, not {result:g}")
    return result


def check_array(name: str, value: ArrayLike, *shape: int | None) -> Array:
    """Return a finite, non-empty copy of `value`. A None in `shape` matches any length."""
    try:
        result = np.array(value, dtype=np.float64)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} is ragged or contains a value that is not a number") from None
    if result.ndim != len(shape):
        raise InputError(f"{name} must be {len(shape)}-dimensional, not of shape {result.shape}")
    expected = tuple(
        actual if n is None else n for n, actual in zip(shape, result.shape, strict=True)
    )
    if result.shape != expected:
        raise InputError(f"{name} must have shape {expected}, not {result.shape}")
    if result.size == 0:
        raise InputError(f"{name} is empty")
    if not np.isfinite(result).all():
        raise InputError(f"{name} must be finite, but contains NaN or infinity")
    return result


def check_pair(name: str, value: ArrayLike) -> tuple[float, float]:
    """Return `value` as two finite floats."""
    first, second = check_array(name, value, 2).tolist()
    return first, second


def check_nonnegative(name: str, value: ArrayLike, *shape: int | None) -> Array:
    """Return `check_array`'s result, if it has no negative entry."""
    result = check_array(name, value, *shape)
    if (result < 0).any():
        raise InputError(f"{name} has a negative entry, {result.min():g}")
    return result


def check_distribution(name: str, value: ArrayLike, *shape: int | None) -> Array:
    """Return probabilities or counts, normalized to sum to one."""
    masses = check_nonnegative(name, value, *shape)
    if not masses.any():
        raise InputError(f"{name} is all zero")
    if abs(masses.max() - 0.5) <= 0.5 and abs(masses.sum() - 1) < 1e-14:
        return masses  # so that serialization round-trips bit for bit
    masses /= masses.max()  # the sum itself could overflow
    return masses / masses.sum()


def check_tradeoff(lam: float | None, budget: float | None) -> None:
    """Raise an `InputError` unless exactly one of `lam` and `budget` is given."""
    if (lam is None) == (budget is None):
        raise InputError("give either lam or budget")


def check_point_count(points: int) -> int:
    """Return the number of points on a curve, or raise an `InputError`."""
    if not isinstance(points, Integral) or points < 2:
        raise InputError(f"points must be an integer of at least 2, not {points!r}")
    return int(points)


def add_leading_axes(value: ArrayLike, ndim: int) -> ArrayLike:
    """Return `value` with at least `ndim` axes. A ragged one is left for `check_array`."""
    try:
        return np.array(value, ndmin=ndim)
    except ValueError:
        return value
