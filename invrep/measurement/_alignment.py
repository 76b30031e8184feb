"""The check that pandas inputs list their rows in one order."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from invrep.errors import InputError


def check_row_alignment(**inputs: Any) -> None:
    """Refuse inputs whose pandas indexes contradict matching their rows by position.

    Two indexes conflict if one is a permutation of the other, or if they differ, share a key, and
    neither is the default 0, 1, 2, …. The rows are not realigned, since the default index of a
    freshly built DataFrame does not identify them.

    Args:
        inputs: Any data, under the name that a message should use. A dict, list or tuple of
            Series is checked column by column. Data with no index always passes.

    Raises:
        InputError: Two indexes conflict.
    """
    indexes = [pair for name, data in inputs.items() for pair in _find_indexes(data, name)]
    for (first_name, first), (second_name, second) in combinations(indexes, 2):
        if _has_conflict(first, second):
            raise InputError(
                f"the indexes of {first_name} and {second_name} list rows in different orders: "
                f"align them with .loc, or match rows by position with .to_numpy()"
            )


def _find_indexes(data: Any, name: str) -> Iterator[tuple[str, Any]]:
    if hasattr(data, "iloc"):
        yield name, data.index
    elif isinstance(data, dict):
        for key, column in data.items():
            yield from _find_indexes(column, f"{name}[{key!r}]")
    elif isinstance(data, list | tuple) and any(hasattr(item, "iloc") for item in data[:2]):
        yield from _find_indexes(dict(enumerate(data)), name)


def _has_conflict(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.equals(second):
        return False
    keys = [index.tolist() for index in (first, second)]
    if list(range(len(first))) in keys:
        return set(keys[0]) == set(keys[1])
    return not set(keys[0]).isdisjoint(keys[1])
