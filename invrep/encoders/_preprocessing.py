"""From a user's table to rows of X, by rules fitted on training rows alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from invrep.encoders._columns import CategoricalColumn, NumericColumn
from invrep.encoders._disclosure import MIN_GROUP_COUNT
from invrep.encoders._guards import ColumnGuard
from invrep.encoders._parsing import is_numeric_column, mask_missing
from invrep.errors import InputError
from invrep.serialization import Serializable, register

if TYPE_CHECKING:
    import pandas as pd

ROWS_PER_RAMP, MAX_RAMPS, MAX_TOTAL_RAMPS = 1000, 24, 256
MAX_WIDTH, MAX_VALUES = 4096, 250_000_000


@register("Features")
@dataclass(frozen=True)
class TablePreprocessor(Serializable):
    """A rule and a guard for each column. Columns are found by name, and others are ignored."""

    rules: dict[str, NumericColumn | CategoricalColumn]
    missing: list[str]  # markers of a missing value
    guards: dict[str, ColumnGuard] = field(default_factory=dict)  # format 1 has none

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        ramps: int | None = None,
        missing: Sequence[str] = (),
        fold: bool = False,
        *,
        attribute: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        version: int = 2,
    ) -> TablePreprocessor:
        """Fit the rules to training rows.

        Args:
            table: the training rows.
            ramps: ramps for each numeric column. By default, as many as the rows support.
            missing: markers of a missing value.
            fold: whether levels that differ only in case or a final full stop are one.
            attribute: class indices or float values [rows], to find the columns that hold it.
            groups: group numbers [rows]. A group counts once towards a value's frequency.
            version: the data set's `version`. Version 1 stores rare values, and no checks.

        Raises:
            InputError: if X would have no columns, or more than `MAX_WIDTH`.
        """
        numeric = {name for name, column in table.items() if is_numeric_column(column)}
        if ramps is None:
            ramps = min(
                len(table) // ROWS_PER_RAMP, MAX_RAMPS, MAX_TOTAL_RAMPS // max(len(numeric), 1)
            )
        rules: dict[str, NumericColumn | CategoricalColumn] = {}
        guards = {}
        for name, column in table.items():
            rules[str(name)] = rule = (
                NumericColumn.fit(column, ramps, groups, version)
                if name in numeric
                else CategoricalColumn.fit(column, fold, groups, version)
            )
            if version > 1:
                guards[str(name)] = rule.fit_guard(column, attribute, groups)
        features = cls(rules, list(missing), guards)
        if not 0 < features.width <= MAX_WIDTH:
            raise InputError(
                f"the features make {features.width:,} columns of X, and must make from 1 to "
                f"{MAX_WIDTH:,}: a category makes one for each level that at least "
                f"{MIN_GROUP_COUNT} independent training rows have"
            )
        return features

    @property
    def width(self) -> int:
        """The number of columns of X."""
        return sum(rule.width for rule in self.rules.values())

    @property
    def supplied_columns(self) -> tuple[int, ...]:
        """The indices in X without ramps. An all-numeric table has exactly one for each column."""
        keep_flags = any(isinstance(rule, CategoricalColumn) for rule in self.rules.values())
        indices, start = [], 0
        for rule in self.rules.values():
            columns = list(range(start, start := start + rule.width))
            if isinstance(rule, NumericColumn):
                columns = columns[:1] + (columns[-1:] if rule.flag and keep_flags else [])
            indices += columns
        return tuple(indices)

    def guard_attribute(self, names: Sequence[str], class_count: int | None) -> TablePreprocessor:
        """Return rules of format 1 with the checks that they imply. Later rules have their own.

        Args:
            names: the attribute's columns, in any letter case.
            class_count: the attribute's classes, or None if it is continuous.
        """
        if self.guards:
            return self
        folded_names = {name.strip().casefold() for name in names}
        guards = {
            name: rule.infer_attribute_guard(class_count if len(names) == 1 else None)
            if name.casefold() in folded_names
            else ColumnGuard(None)
            for name, rule in self.rules.items()
        }
        return replace(self, guards=guards)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        """Check a table's coding against the training rows', and return `transform(table)`.

        Raises:
            InputError: if a column is absent, or has values that could make the encoder leak.
        """
        for name, column in self._iterate_columns(table):
            if name in self.guards:
                self.guards[name].check_column(*self.rules[name].parse_column(column))
        return self.transform(table)

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Return X [rows, width] in float32, without the checks for unknown values.

        Raises:
            InputError: If `table` lacks a column or has an invalid value, or X would be too large.
        """
        if len(table) * self.width > MAX_VALUES:
            raise InputError(
                f"X would be {len(table):,} × {self.width:,}, past the limit of {MAX_VALUES:,} "
                "values: use fewer rows or columns"
            )
        x, start = np.empty((len(table), self.width), np.float32), 0
        for name, column in self._iterate_columns(table):
            rule = self.rules[name]
            x[:, start : start + rule.width] = rule(column)
            start += rule.width
        return x

    def _iterate_columns(self, table: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        table = table.rename(columns=lambda name: str(name).strip())
        names = list(table.columns)
        for name in self.rules:
            if (count := names.count(name.strip())) != 1:
                listed = ", ".join(map(repr, names[:20]))
                raise InputError(
                    f"the table needs one column {name!r}, and has {count} in {listed}"
                )
            yield name, mask_missing(table[name.strip()], self.missing)
