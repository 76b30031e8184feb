"""Encoding of the target and the attribute, and inference of their types."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from invrep.errors import InputError
from invrep.measurement._alignment import check_row_alignment
from invrep.measurement._inputs import NamedColumn, extract_columns, is_numeric
from invrep.measurement._symbols import factorize_column, factorize_rows
from invrep.variables import ContinuousVariable, DiscreteVariable, Variable, VariableKind

Kind = Literal["classification", "regression"]
LABEL_KINDS: dict[Kind, VariableKind] = {"classification": "discrete", "regression": "continuous"}

MAX_CLASS_COUNT = 100
MAX_INFERRED_CLASS_COUNT = 12  # a numeric label with at most this many values is discrete
MAX_GRADE = 20  # up to here, consecutive integers are as often a rating scale as class indices


@dataclass(frozen=True, eq=False)
class Label:
    """One encoded label. Crossed columns have their names and classes joined by " × ".

    Attributes:
        name: The name in reports and figures.
        values: [rows], class indices if the label is discrete, and otherwise floats.
        classes: The class of each index, or None for a continuous label that is numeric.
        variable: The label's type.
    """

    name: str
    values: np.ndarray
    classes: tuple[str, ...] | None
    variable: Variable


class _KindError(InputError):
    """A label that does not fit a kind. `_encode_label` appends the kinds that it does fit."""


def encode_labels(
    y: Any,
    a: Any,
    kind: Kind | None = None,
    prefix: str = "",
    *,
    target_kind: VariableKind | None = None,
    attribute_kind: VariableKind | None = None,
    conditional: bool = False,
) -> tuple[Label, Label]:
    """Encode the target and the attribute, each as class indices or as floats.

    Args:
        y: The target, with one row for each sample. Several columns are crossed.
        a: The attribute, likewise.
        kind: "classification" makes both labels discrete, and "regression" both continuous.
        prefix: What precedes an option's name in a message, such as "--" or "data.".
        target_kind: "discrete" or "continuous". It overrides `kind`, and is inferred by default.
        attribute_kind: Likewise.
        conditional: Whether leakage is measured given Y, which must then be discrete.

    Returns:
        The target and the attribute.

    Raises:
        InputError: A value is missing, the rows do not correspond, or a label does not fit its
            kind. The message proposes another kind only if the label fits it.

    >>> y, a = encode_labels([0.1, 2.5, 0.7], {"sex": list("FFM"), "old": [1, 0, 1]})
    >>> y.variable.kind, a.values.tolist(), a.name, a.classes
    ('continuous', [1, 0, 2], 'sex × old', ('F × 0', 'F × 1', 'M × 1'))
    """
    if kind not in (None, *LABEL_KINDS):
        raise InputError(f"{prefix}kind must be classification or regression, not {kind!r}")
    check_row_alignment(y=y, a=a)
    y_columns, a_columns = _extract_label_columns(y, "Y"), _extract_label_columns(a, "A")
    if len(y_columns[0][1]) != len(a_columns[0][1]):
        raise InputError(
            f"{_join_names(y_columns)} has {len(y_columns[0][1]):,} rows, "
            f"but {_join_names(a_columns)} has {len(a_columns[0][1]):,}"
        )
    default_kind = LABEL_KINDS[kind] if kind else None
    separator = "-" if prefix == "--" else "_"
    target, attribute = (
        _encode_label(columns, label_kind or default_kind, f"{prefix}{role}{separator}kind")
        for role, columns, label_kind in [
            ("target", y_columns, target_kind),
            ("attribute", a_columns, attribute_kind),
        ]
    )
    check_conditional(conditional, target.variable, target.name)
    return target, attribute


def check_conditional(conditional: bool, target: Variable, name: str) -> None:
    """Raise an `InputError` unless `conditional` suits the `target` that is called `name`."""
    if not isinstance(conditional, bool | np.bool):
        raise InputError(f"conditional must be True or False, not {conditional!r}")
    if conditional and not isinstance(target, DiscreteVariable):
        raise InputError(f"conditional needs a discrete target, but {name} is continuous: bin it")


def convert_label_values(values: np.ndarray, variable: Variable, name: str) -> np.ndarray:
    """Return floats [rows] in the dtype of `variable`, or raise an `InputError` that has `name`."""
    if not isinstance(variable, DiscreteVariable):
        return values
    if (values < 0).any() or (values % 1).any() or values.max() >= variable.class_count:
        raise InputError(f"{name} must hold class indices from 0 to {variable.class_count - 1}")
    return values.astype(np.int64)


def _extract_label_columns(data: Any, name: str) -> list[NamedColumn]:
    # A list of a few long sequences, such as [sex, race], holds columns and not rows.
    if isinstance(data, list | tuple) and data and np.prod(np.shape(data[0])) > len(data):
        columns = [c for k, part in enumerate(data) for c in extract_columns(part, f"{name}[{k}]")]
    else:
        columns = extract_columns(data, name)
    if len({len(column) for _, column in columns}) != 1 or not len(columns[0][1]):
        raise InputError(f"{name} must have one or more columns, of one length and not empty")
    return columns


def _join_names(columns: list[NamedColumn]) -> str:
    return " × ".join(name for name, _ in columns)


def _infer_kind(columns: list[NamedColumn]) -> VariableKind:
    """Return discrete if every column is."""
    kinds = {_infer_column_kind(name, column) for name, column in columns}
    return "continuous" if "continuous" in kinds else "discrete"


def _infer_column_kind(name: str, column: np.ndarray) -> VariableKind:
    """Return discrete for text, for a few numbers and for class indices."""
    if not is_numeric(column):
        return "discrete"
    values, counts = np.unique(column.astype(float), return_counts=True)
    is_integer, is_repeated = not (values % 1).any(), len(column) >= 5 * len(values)
    if len(values) <= MAX_INFERRED_CLASS_COUNT:
        return "discrete" if is_integer or is_repeated else "continuous"
    is_range = is_integer and values[0] in (0, 1) and np.ptp(values) == len(values) - 1
    if not (is_range and is_repeated and len(values) <= MAX_CLASS_COUNT):
        return "continuous"
    # A quantity's histogram is smooth, whereas adjacent class indices have unrelated counts.
    is_smooth = np.square(np.diff(counts)).mean() < counts.var()
    if values[-1] <= MAX_GRADE or is_smooth:
        raise _KindError(
            f"{name} holds the integers {values[0]:g} to {values[-1]:g}, which may be a quantity "
            f"or class indices: bin {name} into at most {MAX_INFERRED_CLASS_COUNT} values"
        )
    return "discrete"


def _encode_label(columns: list[NamedColumn], kind: VariableKind | None, option: str) -> Label:
    """Encode `columns` as `kind`, which the setting called `option` gave or left as None."""
    if kind not in (None, *get_args(VariableKind)):
        raise InputError(f"{option} must be discrete or continuous, not {kind!r}")
    try:
        return _encode_as(columns, kind or _infer_kind(columns))
    except _KindError as error:
        kinds = " or ".join(k for k in get_args(VariableKind) if _is_accepted(columns, k))
        raise InputError(f"{error}, or set {option} to {kinds}" if kinds else str(error)) from None


def _encode_as(columns: list[NamedColumn], kind: VariableKind) -> Label:
    encode = {"discrete": _encode_discrete, "continuous": _encode_continuous}[kind]
    return encode(_join_names(columns), [column for _, column in columns])


def _encode_discrete(name: str, columns: list[np.ndarray]) -> Label:
    indices = factorize_rows(np.column_stack([factorize_column(column) for column in columns]))
    example_rows = np.empty(indices.max() + 1, dtype=int)
    example_rows[indices] = np.arange(len(indices))
    if len(example_rows) > MAX_CLASS_COUNT:
        raise _KindError(
            f"{name} has {len(example_rows):,} classes, past the limit of {MAX_CLASS_COUNT}: "
            "merge some"
        )
    classes = (" × ".join(str(column[row]) for column in columns) for row in example_rows)
    return Label(name, indices, tuple(classes), DiscreteVariable(len(example_rows)))


def _encode_continuous(name: str, columns: list[np.ndarray]) -> Label:
    if len(columns) > 1:
        raise _KindError(
            f"{name} crosses columns, so each must be discrete: bin the continuous ones"
        )
    if is_numeric(columns[0]):
        return Label(name, columns[0].astype(float), None, ContinuousVariable())
    classes, indices = np.unique(columns[0], return_inverse=True)
    if len(classes) > 2:  # two classes are 0 and 1 up to scale; more have no order
        raise _KindError(
            f"{name} holds text, such as {str(classes[-1])!r}, where a continuous label needs "
            "numbers or two classes: give numbers"
        )
    return Label(name, indices.astype(float), tuple(map(str, classes)), ContinuousVariable())


def _is_accepted(columns: list[NamedColumn], kind: VariableKind) -> bool:
    try:
        _encode_as(columns, kind)
    except _KindError:
        return False
    return True
