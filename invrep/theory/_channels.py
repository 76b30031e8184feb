"""Encoders given as channels q(z|y,a), in arrays [Y, A, Z]: their points, mixtures and samples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from invrep.errors import InputError
from invrep.theory import _checks
from invrep.theory._checks import Array, Indices
from invrep.theory._points import Point, table_point


def channel_point(joint: ArrayLike, channel: ArrayLike) -> Point:
    """Compute the exact point (I(Y;Z), I(A;Z)) of a channel.

    Args:
        joint: Probabilities or counts, as [Y, A].
        channel: q(z|y,a), as [Y, A, Z].

    Returns:
        The point, in bits.

    Raises:
        InputError: If the shapes differ, or either array is not a distribution.
    """
    p = _checks.check_distribution("joint", joint, None, None)
    return table_point(_check_channel(channel, *p.shape).transpose(2, 0, 1) * p)


def mix_channels(channels: Sequence[ArrayLike], weights: ArrayLike, *, reveal: bool) -> Array:
    """Build the channel of eq. 5, in which a selector independent of the data picks a component.

    If Z reveals the selector, the point is the weighted mean of theirs (Lemma 4.1). If not, they
    share their symbols, and either coordinate can be lower.

    Args:
        channels: The components q(z|y,a), each [Y, A, any].
        weights: The mixture weights, one for each component. They are normalized.
        reveal: Whether Z includes the selector.

    Returns:
        The mixture, as [Y, A, Z].

    Raises:
        InputError: If the shapes differ, or an array is not a distribution.

    >>> keep, flip = [[[1, 0]], [[0, 1]]], [[[0, 1]], [[1, 0]]]  # Z = Y and Z = 1 − Y
    >>> for reveal in True, False:
    ...     mixed = mix_channels([keep, flip], [0.5, 0.5], reveal=reveal)
    ...     print(round(channel_point([[1], [1]], mixed).utility, 6))
    1.0
    0.0
    """
    mixture_weights = _checks.check_distribution("weights", weights, len(channels))
    rows, columns, _ = _check_channel(channels[0]).shape
    components = [
        s * _check_channel(q, rows, columns) for s, q in zip(mixture_weights, channels, strict=True)
    ]
    if reveal:
        return np.concatenate(components, axis=2)
    mixed = np.zeros((rows, columns, max(component.shape[2] for component in components)))
    for component in components:
        mixed[..., : component.shape[2]] += component
    return mixed


def sample_channel(
    channel: ArrayLike, y: ArrayLike, a: ArrayLike, seed: int | np.random.Generator | None = None
) -> Indices:
    """Draw one symbol Z for each sample.

    Args:
        channel: q(z|y,a), as [Y, A, Z].
        y: The class index of Y for each sample, as [n].
        a: The class index of A for each sample, as [n].
        seed: A seed or a generator.

    Returns:
        The symbol indices, as [n].

    Raises:
        InputError: If `channel` is not a distribution over Z, or an index is out of range.

    >>> sample_channel([[[1, 0]], [[0, 1]]], y=[0, 1, 1], a=[0, 0, 0], seed=0)
    array([0, 1, 1])
    """
    cumulative = _check_channel(channel).cumsum(axis=2)
    rows = _check_labels("y", y, None, cumulative.shape[0])
    columns = _check_labels("a", a, len(rows), cumulative.shape[1])
    uniforms = np.random.default_rng(seed).random(len(rows)) * cumulative[rows, columns, -1]
    symbols = np.zeros(len(rows), dtype=np.intp)
    for z in range(cumulative.shape[2] - 1):  # by symbol, so that memory does not grow as n·Z
        symbols += cumulative[rows, columns, z] <= uniforms
    return symbols


def _check_channel(
    channel: ArrayLike, rows: int | None = None, columns: int | None = None
) -> Array:
    q = _checks.check_nonnegative("channel", channel, rows, columns, None)
    if not np.allclose(q.sum(axis=2), 1, rtol=0, atol=1e-6):
        raise InputError("channel must sum to 1 over its last axis, Z")
    return q


def _check_labels(name: str, labels: ArrayLike, length: int | None, class_count: int) -> Indices:
    numbers = _checks.check_array(name, labels, length)
    if not np.isin(numbers, np.arange(class_count)).all():
        raise InputError(f"{name} must contain integers from 0 to {class_count - 1}")
    return numbers.astype(np.intp)
