"""Groups of rows that are not independent samples: copies of one row, or rows of one person."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from invrep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_ATOM_COUNT = 32  # a table with no more distinct feature vectors samples a finite X
MIN_RECURRENCE_COUNT = 10  # equal feature vectors from which they may be separate samples
MAX_CHANCE_COUNT = 0.01  # expected chance repeats, under which an equal row is a certain copy
MIN_IDENTIFIER_COUNT = 100  # a column needs more values than this to identify persons


class Grouping(NamedTuple):
    """The result of `declare_groups` or `infer_groups`.

    Attributes:
        groups: [rows], numbered from 0 in order of first appearance.
        certain_groups: [rows], a refinement of `groups` that leaves out ambiguous links.
        records: [rows], the units of measurement. Equal features with different labels are in
            one group, but are not copies of one record.
        cause: what links the rows of an inferred group, for messages.
    """

    groups: np.ndarray
    certain_groups: np.ndarray
    records: np.ndarray
    cause: str | None = None


def declare_groups(labels: Any, row_count: int, setting: str) -> Grouping:
    """Number the groups that the user supplied as one label for each row.

    Raises:
        InputError: if `labels` has the wrong shape or a missing value. It names `setting`.
    """
    import pandas as pd

    if np.shape(labels) != (row_count,):
        raise InputError(f"{setting} must have the shape [{row_count}], not {np.shape(labels)}")
    groups = pd.Series(labels).factorize()[0]
    if (groups < 0).any():
        raise InputError(f"{setting} has a missing value in data row {groups.argmin() + 1}")
    return Grouping(groups, groups, groups)


def infer_groups(table: pd.DataFrame, y: np.ndarray, a: np.ndarray) -> Grouping:
    """Group the rows that share a person's identifier, or else the copies of a row.

    Rows with equal features are one group, unless they are separate samples of a recurring value:
    the table has few distinct rows, or the value occurs at least `MIN_RECURRENCE_COUNT` times and
    is common, has varying labels, or is about as frequent as independent columns would make it.

    Args:
        table: the features [rows, columns], before preprocessing.
        y: the target's class indices or values [rows].
        a: the attribute's class indices or values [rows].

    >>> import pandas as pd
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)).repeat(2, axis=0))
    >>> infer_groups(table, np.zeros(100), np.zeros(100)).groups[:6].tolist()
    [0, 0, 1, 1, 2, 2]
    """
    table = table.loc[:, [not _is_row_identifier(column) for _, column in table.items()]]
    copies = _group_copies(table, y, a)
    for name, column in table.items():
        if _is_person_identifier(column, a):
            persons = column.factorize(use_na_sentinel=False)[0]
            if persons.max() == _factorize_vectors(table).max():
                break  # no feature varies within a value, so the rules for equal rows apply
            groups = _merge_groups(persons, column.notna().to_numpy(), copies.groups)
            cause = f"share a value of {name!r}, which fixes the attribute"
            return Grouping(groups, copies.certain_groups, groups, cause)
    return copies


def _group_copies(table: pd.DataFrame, y: np.ndarray, a: np.ndarray) -> Grouping:
    import pandas as pd

    row_count, indices = len(table), np.arange(len(table))
    vectors = _factorize_vectors(table)
    if not MAX_ATOM_COUNT <= vectors.max() < row_count - 1:
        return Grouping(indices, indices, indices)

    rows = _factorize_rows(vectors, y, a)
    sizes = _count_equal(vectors)
    is_pure = _count_equal(rows) == sizes
    # Expected rows with this feature vector, if the columns were independent: with each value's
    # frequency in the whole table, and with its frequency outside the equal rows.
    expected_count, chance_count = np.full((2, row_count), float(row_count))
    for _, column in table.items():
        counts = _count_equal(_factorize_rows(column))
        expected_count *= counts / row_count
        chance_count *= (counts - sizes) / row_count
    is_common = sizes >= row_count / MAX_ATOM_COUNT
    is_plausible = expected_count >= sizes / MIN_RECURRENCE_COUNT
    is_recurring = (sizes >= MIN_RECURRENCE_COUNT) & (is_common | is_plausible | ~is_pure)

    # If the whole table was repeated, each sample of a recurring value has that many copies.
    repeat_count = int(np.gcd.reduce(np.bincount(rows)))
    repeat_count = repeat_count if repeat_count < MIN_RECURRENCE_COUNT else 1
    occurrences = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    samples = _factorize_rows(rows, occurrences // repeat_count)
    is_certain = ~is_recurring & is_pure & (chance_count < MAX_CHANCE_COUNT)
    groups = _merge_groups(vectors, ~is_recurring, samples)
    certain_groups = _merge_groups(vectors, is_certain, indices)
    return Grouping(groups, certain_groups, _factorize_rows(groups, rows), "have equal features")


def _is_row_identifier(column: pd.Series) -> bool:
    """Return whether the column is a unique name or a row number, in which copies may differ."""
    if column.dtype.kind in "iu":
        return column.nunique() == len(column) == int(column.max()) - int(column.min()) + 1
    return column.dtype.kind == "O" and column.is_unique and isinstance(column.iloc[0], str)


def _is_person_identifier(column: pd.Series, a: np.ndarray) -> bool:
    """Return whether the column has many repeated values, each with one value of the attribute.

    A numeric column of which the attribute is a step function or a copy identifies nobody.
    """
    is_known = column.notna().to_numpy()
    is_ordered = column.dtype.kind != "O"
    levels, distinct = column[is_known].factorize(sort=is_ordered)
    if not MIN_IDENTIFIER_COUNT < len(distinct) <= len(levels) / 2:
        return False
    level_attributes = np.empty(len(distinct), a.dtype)
    level_attributes[levels] = a[is_known]
    counts = np.unique(level_attributes, return_counts=True)[1]
    if (level_attributes[levels] != a[is_known]).any() or not 1 < len(counts) <= len(distinct) / 2:
        return False
    # In a random order, neighbouring values would have different attributes this often.
    chance_fraction = 1 - np.sum((counts / len(distinct)) ** 2)
    return not is_ordered or np.mean(np.diff(level_attributes) != 0) > 0.75 * chance_fraction


def _merge_groups(groups: np.ndarray, mask: np.ndarray, other_groups: np.ndarray) -> np.ndarray:
    """Return `groups` where `mask` is true and `other_groups` elsewhere, numbered from 0."""
    return _factorize_rows(np.where(mask, groups, len(groups) + other_groups))


def _factorize_vectors(table: pd.DataFrame) -> np.ndarray:
    """Return `_factorize_rows` of a table's columns, stopping once all rows are distinct."""
    vectors = np.zeros(len(table), np.int64)
    for _, column in table.items():
        vectors = _factorize_rows(vectors, column)
        if vectors.max() + 1 == len(table):
            break
    return vectors


def _factorize_rows(*columns: Any) -> np.ndarray:
    """Number the distinct rows of the columns from 0, in order of first appearance."""
    import pandas as pd

    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        indices, distinct = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(distinct) + indices)[0]
    return numbers


def _count_equal(numbers: np.ndarray) -> np.ndarray:
    return np.bincount(numbers)[numbers]
