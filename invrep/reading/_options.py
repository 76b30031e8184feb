"""The options that say how a file was saved, declared once.

The flags of `invrep.audit` and the settings of `invrep.data.FileTable` are derived from them.
"""

import argparse
import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from invrep.errors import InputError

_LIST_FLAG: dict[str, Any] = {"nargs": "+", "action": "extend"}


def _declare_option(default: Any, description: str, **flag: Any) -> Any:
    """Declare a field, with the arguments of `ArgumentParser.add_argument` for its flag."""
    return field(default=default, metadata={"help": description, **flag})


@dataclass(frozen=True)
class FileOptions:
    """How to read a file. Each option is described below, and in `docs/files.md`.

    `prefix` is how the caller's users write an option, so that error messages can name it.

    Raises:
        InputError: An option has an invalid value.
    """

    sep: str | None = _declare_option(
        None, "the separator (default: the header's comma, semicolon or tab)"
    )
    skip_rows: int = _declare_option(0, "lines above the header", type=int, metavar="N")
    names: Sequence[str] | None = _declare_option(
        None, "the columns of a file with no header", metavar="COLUMN", **_LIST_FLAG
    )
    decimal: str = _declare_option(".", "the decimal mark (default: a point)", metavar="MARK")
    thousands: str | None = _declare_option(None, "the thousands separator", metavar="MARK")
    encoding: str = _declare_option("utf-8-sig", "such as cp1252 or utf-16 (default: UTF-8)")
    missing: Sequence[str] = _declare_option(
        (), "markers of a missing value, such as ? or NA", metavar="MARKER", **_LIST_FLAG
    )
    text: Sequence[str] = _declare_option(
        (), "columns to keep as text, whatever they look like", metavar="COLUMN", **_LIST_FLAG
    )
    label_case: Literal["fold", "keep"] | None = _declare_option(
        None, "merge or keep labels such as yes and Yes", choices=("fold", "keep")
    )
    drop_unlabelled: bool = _declare_option(
        False, "omit the rows that lack Y or A", action="store_true"
    )
    prefix: str = ""

    def __post_init__(self) -> None:
        if self.sep in ("tab", r"\t"):  # a tab character is hard to type
            object.__setattr__(self, "sep", "\t")
        for name in ("sep", "decimal", "thousands"):
            mark = getattr(self, name)
            if mark is not None:
                is_valid = isinstance(mark, str) and len(mark.encode()) == 1 and mark not in "\r\n"
                self._check_option(name, is_valid, "one ASCII character")
        for name in ("names", "missing", "text"):
            self._check_option(name, not isinstance(getattr(self, name), str), "a list")
        is_valid = self.thousands != self.decimal
        self._check_option("thousands", is_valid, "other than the decimal mark")
        is_valid = isinstance(self.skip_rows, int) and self.skip_rows >= 0
        self._check_option("skip_rows", is_valid, "a non-negative integer")
        self._check_option("label_case", self.label_case in (None, "fold", "keep"), "fold or keep")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            self._check_option("encoding", False, "an encoding, such as cp1252 or utf-16")

    @classmethod
    def get_types(cls) -> dict[str, Any]:
        """Return the type of each option that a user can set."""
        return {option.name: option.type for option in fields(cls) if option.metadata}

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser) -> None:
        """Add a flag for each option to `parser`. `from_flags` reads them."""
        group = parser.add_argument_group("file options", argument_default=argparse.SUPPRESS)
        for option in fields(cls):
            if option.metadata:
                group.add_argument(cls(prefix="--").format_name(option.name), **option.metadata)

    @classmethod
    def from_flags(cls, arguments: argparse.Namespace) -> Self:
        """Build the options from the parsed flags of `add_flags`."""
        values = {name: getattr(arguments, name) for name in cls.get_types() if name in arguments}
        return cls(**values, prefix="--")

    def format_name(self, name: str) -> str:
        """Return the setting `name` as the user writes it.

        >>> [FileOptions(prefix=prefix).format_name("skip_rows") for prefix in ("--", "data.")]
        ['--skip-rows', 'data.skip_rows']
        """
        return self.prefix + (name.replace("_", "-") if self.prefix == "--" else name)

    def _check_option(self, name: str, is_valid: bool, expected: str) -> None:
        if not is_valid:
            actual = getattr(self, name)
            raise InputError(f"{self.format_name(name)} must be {expected}, not {actual!r}")
