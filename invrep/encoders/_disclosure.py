"""Statistics of a training column that are safe to store: none is one person's exact value."""

from dataclasses import dataclass

import numpy as np

MIN_GROUP_COUNT = 10  # independent records that must share a value for it to be stored


def select_group_values(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return `values` [rows] with each value once for each of the `groups` [rows] that has it."""
    import pandas as pd

    if groups is None:
        return values
    return values[~pd.DataFrame({"value": values, "group": groups}).duplicated().to_numpy()]


@dataclass(frozen=True)
class OrderStatistics:
    """A column's sorted `values`, without NaN, from `select_group_values`."""

    values: np.ndarray

    def generalize_value(self, value: float) -> float:
        """Return `value` if `MIN_GROUP_COUNT` records share it, and else a nearby grid point.

        The grid's step is set by the range of the `MIN_GROUP_COUNT` neighbouring values. The most
        extreme values, up to a quarter of the records at each end, are never neighbours.
        """
        count = len(self.values)
        start, stop = (np.searchsorted(self.values, value, side) for side in ("left", "right"))
        if stop - start >= MIN_GROUP_COUNT:
            return float(value)
        margin = min(MIN_GROUP_COUNT - 1, count // 4, (count - MIN_GROUP_COUNT) // 2)
        first = np.clip(start - MIN_GROUP_COUNT // 2, margin, count - margin - MIN_GROUP_COUNT)
        low, high = self.values[[first, first + MIN_GROUP_COUNT - 1]]
        if low == high:
            return float(low)
        step = 2.0 ** np.floor(np.log2(high - low) - 1)
        # The offset of a third keeps the grid apart from integer and decimal values.
        return float((np.floor((low + high) / 2 / step) + 1 / 3) * step)

    def compute_bounds(self) -> tuple[float, float]:
        """Return the generalized minimum and maximum."""
        return self.generalize_value(self.values[0]), self.generalize_value(self.values[-1])

    def has_spread(self) -> bool:
        """Return whether `MIN_GROUP_COUNT` records differ from the median, in two distinct bounds.

        If not, the mean and variance would disclose the values of the few that do.
        """
        if np.count_nonzero(self.values != self.get_median()) < MIN_GROUP_COUNT:
            return False
        low, high = self.compute_bounds()
        return low < high

    def get_median(self) -> float:
        """Return the upper median, which is one record's value."""
        return float(self.values[len(self.values) // 2])

    def compute_coarse_scaling(self) -> tuple[float, float]:
        """Return a centre and a scale that disclose only orders of magnitude."""
        is_shared = np.count_nonzero(self.values == self.get_median()) >= MIN_GROUP_COUNT
        centre = self.get_median() if is_shared else 0.0
        deviation = np.abs(self.values - centre).max()
        return centre, float(16 ** np.round(np.log2(deviation) / 4)) if deviation else 1.0
