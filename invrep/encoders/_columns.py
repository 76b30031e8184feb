"""The rules that turn one column of a table into columns of X."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from invrep.encoders._disclosure import MIN_GROUP_COUNT, OrderStatistics, select_group_values
from invrep.encoders._guards import ColumnGuard, compute_checksum, is_attribute_copy, is_linear_copy
from invrep.encoders._parsing import format_level, is_time_column, match_levels, parse_numbers
from invrep.serialization import Serializable, register

if TYPE_CHECKING:
    import pandas as pd

MAX_LEVELS = 100
VERSION_1_MIN_LEVEL_COUNT = 3
LINEAR_RANGE = 3.0  # standard deviations, beyond which a scaled value grows only as a logarithm

log = logging.getLogger("invrep")


@register("Quantity")
@dataclass(frozen=True)
class NumericColumn(Serializable):
    """A scaled value, a ramp from 0 to 1 between each pair of knots, and a missing-value flag.

    The scaled value preserves the column's order, for trees. The ramps are a piecewise-linear
    basis, with which a small network fits a nonlinear function of the column.

    Attributes:
        centre: The offset, which also replaces a missing value.
        scale: The standard deviation, without outliers.
        knots: The ends of the ramps, in increasing order.
        flag: Whether there is an indicator of a missing value.
        is_time: Whether the column holds dates, which are converted to seconds.
    """

    centre: float
    scale: float
    knots: list[float]
    flag: bool
    is_time: bool = False

    @classmethod
    def fit(
        cls, column: pd.Series, ramps: int, groups: np.ndarray | None, version: int
    ) -> NumericColumn:
        """Fit the rule to a training column. See `TablePreprocessor.fit` for the arguments."""
        values, is_time = parse_numbers(column), is_time_column(column)
        is_known = ~np.isnan(values)
        known, flag = values[is_known], not is_known.all()
        if not len(known):
            return cls(0.0, 1.0, [], False)
        distinct, counts = np.unique(known, return_counts=True)
        knots = np.empty(0)
        if ramps > 1 and len(distinct) > 2:
            # With the counts as weights, a column of mostly zeros would have every knot at zero.
            levels = np.linspace(0, 1, ramps + 1)
            knots = np.quantile(distinct, levels, weights=np.sqrt(counts), method="inverted_cdf")
        if version > 1:
            group_values = select_group_values(values, groups)
            statistics = OrderStatistics(np.sort(group_values[~np.isnan(group_values)]))
            if not statistics.has_spread():
                return cls(*statistics.compute_coarse_scaling(), [], flag, is_time)
            knots = np.array([statistics.generalize_value(knot) for knot in knots])
            known = known.clip(*statistics.compute_bounds())
        clipped = known.clip(
            *np.quantile(known, [0.01, 0.99])
        )  # or one outlier would set the scale
        clipped = clipped if np.ptp(clipped) else known
        scale = float(clipped.std()) if np.ptp(clipped) else 1.0
        return cls(float(clipped.mean()), scale, np.unique(knots).tolist(), flag, is_time)

    @property
    def width(self) -> int:
        """The number of features that the column becomes."""
        return max(len(self.knots), 1) + self.flag

    def parse_column(self, column: pd.Series) -> tuple[pd.Series, np.ndarray]:
        """Return the column as numbers, and the mask [rows] of unexpected missing values."""
        import pandas as pd

        values = parse_numbers(column, self.is_time)
        return pd.Series(values, name=column.name), np.isnan(values) & (not self.flag)

    def fit_guard(
        self, column: pd.Series, attribute: np.ndarray | None, groups: np.ndarray | None
    ) -> ColumnGuard:
        """Fit the guard of a training column. See `TablePreprocessor.fit` for the arguments."""
        parsed, is_unknown = self.parse_column(column)
        values = parsed.to_numpy()
        if attribute is None:
            return ColumnGuard(float(is_unknown.mean()))
        group_values = select_group_values(values, groups)
        group_values = np.sort(group_values[~np.isnan(group_values)])
        if is_attribute_copy(values, attribute):
            distinct, counts = np.unique(group_values, return_counts=True)
            is_common = counts >= MIN_GROUP_COUNT
            checksums = sorted(set(map(compute_checksum, distinct[~is_common])))
            return ColumnGuard(0.0, True, checksums, distinct[is_common].tolist())
        is_continuous = attribute.dtype.kind == "f" and len(group_values) >= MIN_GROUP_COUNT
        if is_continuous and is_linear_copy(values, attribute):
            low, high = OrderStatistics(group_values).compute_bounds()
            fraction = float(np.mean((values < low) | (values > high)))
            return ColumnGuard(fraction, True, bounds=[low, high])
        return ColumnGuard(float(is_unknown.mean()))

    def infer_attribute_guard(self, class_count: int | None) -> ColumnGuard:
        """Return the check of an attribute column that was stored without one."""
        # With this mean, an integer column has this variance only if it is k or k + 1.
        lower, fraction = divmod(self.centre, 1)
        is_binary = np.isclose(fraction * (1 - fraction), self.scale**2, rtol=1e-9, atol=0)
        if is_binary and (class_count or 2) <= 2:
            return ColumnGuard(0.0, True, values=[lower, lower + 1])
        radius = LINEAR_RANGE * self.scale
        return ColumnGuard(0.0, True, bounds=[self.centre - radius, self.centre + radius])

    def __call__(self, column: pd.Series) -> np.ndarray:
        values = parse_numbers(column, self.is_time)[:, None]
        is_missing = np.isnan(values)
        values = np.where(is_missing, self.centre, values)
        scaled = LINEAR_RANGE * np.arcsinh((values - self.centre) / self.scale / LINEAR_RANGE)
        ramps = ((values - self.knots[:-1]) / np.diff(self.knots)).clip(0, 1)
        return np.hstack([scaled, ramps, is_missing[:, : self.flag]])


@register("Category")
@dataclass(frozen=True)
class CategoricalColumn(Serializable):
    """A one-hot encoding of the common levels. A rare or new level is all zeros.

    Attributes:
        levels: The names of the common levels. A missing value is the level "".
        fold: Whether levels that differ only in case or a final full stop are one.
    """

    levels: list[str]
    fold: bool

    @classmethod
    def fit(
        cls, column: pd.Series, fold: bool, groups: np.ndarray | None, version: int
    ) -> CategoricalColumn:
        """Fit the rule to a training column. See `TablePreprocessor.fit` for the arguments."""
        indices, distinct = column.factorize()
        names = np.array([*(format_level(value, fold) for value in distinct), ""], object)[indices]
        levels, counts = np.unique(select_group_values(names, groups), return_counts=True)
        min_count = MIN_GROUP_COUNT if version > 1 else VERSION_1_MIN_LEVEL_COUNT
        common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
        common = common[counts[common] >= min_count]
        if counts[common].sum() < counts.sum() / 2:
            log.warning(
                "column %r has %d values, most too rare to use; if it holds measurements or dates, "
                "give them as numbers",
                *(column.name, len(levels)),
            )
        return cls(levels[common].tolist(), fold)

    @property
    def width(self) -> int:
        """The number of features that the column becomes."""
        return len(self.levels)

    def parse_column(self, column: pd.Series) -> tuple[pd.Series, np.ndarray]:
        """Return the column, and the mask [rows] of values that match no level."""
        return column, match_levels(column, self.levels, self.fold) < 0

    def fit_guard(
        self, column: pd.Series, attribute: np.ndarray | None, groups: np.ndarray | None
    ) -> ColumnGuard:
        """Fit the guard of a training column. See `TablePreprocessor.fit` for the arguments."""
        indices = match_levels(column, self.levels, self.fold)
        categories = np.where(indices < 0, self.width + 1 + column.factorize()[0], indices)
        if attribute is None or not is_attribute_copy(categories, attribute):
            return ColumnGuard(float(np.mean(indices < 0)))
        checksums = set(map(compute_checksum, column[indices < 0].drop_duplicates()))
        return ColumnGuard(0.0, True, sorted(checksums))

    def infer_attribute_guard(self, class_count: int | None) -> ColumnGuard:
        """Return the check of an attribute column that was stored without one."""
        has_rare_class = self.width < (class_count or 2)
        return ColumnGuard(None if has_rare_class else 0.0, not has_rare_class)

    def __call__(self, column: pd.Series) -> np.ndarray:
        return match_levels(column, self.levels, self.fold)[:, None] == np.arange(self.width)
