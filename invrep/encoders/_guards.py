"""Checks that a column to encode has the coding that it had in training.

An encoder cancels the attribute's effect on other columns. If it is given an attribute value
that it does not recognize, it cancels nothing, and the representation leaks.
"""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from invrep.encoders._disclosure import MIN_GROUP_COUNT
from invrep.encoders._parsing import format_level, normalize_level
from invrep.errors import InputError
from invrep.serialization import Serializable, register

if TYPE_CHECKING:
    import pandas as pd

MAX_NEW_FRACTION = 0.4  # of the rows that would be expected to have a known value
STANDARD_ERRORS = 3.0  # by which a call must exceed that fraction to be refused
WINDOW_SIZE = 100  # calls with fewer rows are pooled over this many of the latest rows
MAX_CLASS_COUNT = 100
MAX_COPY_ERROR = 0.05  # of predicting a column from the attribute, relative to a constant


@register("ColumnGuard")
@dataclass(frozen=True)
class ColumnGuard(Serializable):
    """Refuses unknown values: any in a copy of the attribute, and too many in another column.

    Attributes:
        unknown_fraction: the fraction of training rows whose value the column's rule does not
            know. None if it was not stored: then only a value that is frequent counts as unknown.
        is_attribute: whether the column holds the attribute, so that it cannot be missing.
        checksums: for a discrete attribute, `compute_checksum` of each rare training value.
        values: for a discrete numeric attribute, its other training values.
        bounds: for a continuous attribute, the range outside which a value is unknown.
    """

    unknown_fraction: float | None
    is_attribute: bool = False
    checksums: list[int] | None = None
    values: list[float] | None = None
    bounds: list[float] | None = None

    def check_column(self, column: pd.Series, is_unknown: np.ndarray) -> None:
        """Check a column, given the mask [rows] of values that its rule does not know.

        Args:
            column: as the user gave it or, if the rule is numeric, parsed.
            is_unknown: [rows].

        Raises:
            InputError: naming the column and an unknown value.
        """
        if self.values is not None:
            is_known = np.isin(column.to_numpy(np.float32), np.float32(self.values))
            is_unknown = is_unknown | (~is_known & column.notna().to_numpy())
        if self.is_attribute:
            for value in column[is_unknown].drop_duplicates():
                if compute_checksum(value) not in (self.checksums or ()):
                    raise InputError(
                        f"column {column.name!r} holds the attribute, and has "
                        f"{_describe_value(value)}, which the encoder was not trained to hide: "
                        "format the column as in the training table"
                    )
            if self.bounds is None:
                return
            is_unknown = (column.lt(self.bounds[0]) | column.gt(self.bounds[1])).to_numpy()
        elif self.unknown_fraction is None:
            value_indices = column.factorize(use_na_sentinel=False)[0]
            min_count = max(MIN_GROUP_COUNT, len(column) / 10)
            is_unknown = is_unknown & (np.bincount(value_indices)[value_indices] >= min_count)
        self._check_fraction(column, is_unknown)

    def _check_fraction(self, column: pd.Series, is_unknown: np.ndarray) -> None:
        pooled = is_unknown
        if len(column) < WINDOW_SIZE:
            pooled = np.append(self._window, is_unknown).astype(bool)[-WINDOW_SIZE:]
        expected = self.unknown_fraction or 0.0
        limit = expected + MAX_NEW_FRACTION * (1 - expected)
        for mask in (is_unknown, pooled) if is_unknown.any() else ():
            margin = STANDARD_ERRORS * np.sqrt(len(mask) * limit * (1 - limit))
            if mask.sum() > limit * len(mask) + margin:
                raise InputError(
                    f"column {column.name!r} is unlike its training values in {mask.sum():,} of "
                    f"the last {len(mask):,} rows, such as with "
                    f"{_describe_value(column[is_unknown].iloc[0])}: format the column as in the "
                    "training table"
                )
        if len(column) < WINDOW_SIZE:
            self._window[:] = pooled.tolist()

    @cached_property
    def _window(self) -> list[bool]:
        """Whether each of the latest rows of small calls was unknown. It is never stored."""
        return []


def compute_checksum(value: object) -> int:
    """Return 8 bits of a value's hash: too few for a dictionary search to recover the value."""
    return sha256(normalize_level(value).encode(errors="replace")).digest()[0]


def is_attribute_copy(values: np.ndarray, attribute: np.ndarray) -> bool:
    """Return whether a column is, in nearly all rows, a function of a discrete attribute.

    That covers the attribute under any name or coding, and each part of a crossed attribute.

    Args:
        values: the column's numbers or level names [rows].
        attribute: the attribute's class indices or values [rows].
    """
    import pandas as pd

    value_indices, distinct = pd.factorize(values, use_na_sentinel=False)
    classes, distinct_classes = pd.factorize(attribute)
    max_count = MAX_CLASS_COUNT if attribute.dtype.kind == "i" else min(len(values) / 5, 20)
    if not (1 < len(distinct) <= MAX_CLASS_COUNT and len(distinct_classes) <= max(max_count, 2)):
        return False
    counts = np.zeros((len(distinct_classes), len(distinct)))
    np.add.at(counts, (classes, value_indices), 1)
    error_count = len(values) - counts.max(1).sum()
    return bool(error_count <= MAX_COPY_ERROR * (len(values) - counts.sum(0).max()))


def is_linear_copy(values: np.ndarray, attribute: np.ndarray) -> bool:
    """Return whether numbers [rows], perhaps with NaN, are nearly affine in the attribute."""
    is_known = ~np.isnan(values)
    pair = np.stack([values[is_known], attribute[is_known]])
    if is_known.sum() < MIN_GROUP_COUNT or not np.ptp(pair, axis=1).all():
        return False
    return bool(1 - np.corrcoef(pair)[0, 1] ** 2 <= MAX_COPY_ERROR)


def _describe_value(value: object) -> str:
    import pandas as pd

    return "a missing value" if pd.isna(value) else f"the value {format_level(value)!r}"
