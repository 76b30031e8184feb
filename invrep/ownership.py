"""Which files invrep may replace: those that it generated, recognized by name and content.

A signature in the content needs no manifest, and survives copying a directory. A path that the
user names as an output may be replaced whatever it holds; an input never is.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from invrep.errors import InputError
from invrep.records import FIGURE, TABLE

FIGURE_CREATOR = "invrep, with Matplotlib"  # in the metadata of every figure
_HEADER_SIZE = 2**16  # bytes

# A pattern for the file's name, and one that the beginning of its content must match.
_RECORD_SIGNATURE = rb'\{\s*"format":\s*\d+,\s*"id":\s*"(\w+)"'
_SIGNATURES = {
    r"result\.json": _RECORD_SIGNATURE,
    r"weights\.safetensors": rb'(?s).{8}\{"__metadata__":\{.*"structure":"\{\\"part\\"',
    r"trajectory\.csv": rb"step,utility,leakage,lambda\r?\n",
    r"results\.csv": rb"status,problem,method,lambda,budget,seed,.*,problem_id,id,folder\r?\n",
    r"(?i).*\.(pdf|png|svg)\.csv": rb"panel,(element|series),.*\butility\b",
}
# The header of a PNG file from Matplotlib that is 1,650 pixels wide: 5.5 inches at 300 dpi.
_UNSIGNED_PNG = rb"(?s)\x89PNG.{8}IHDR\x00\x00\x06\x72.{17}tEXtSoftware\x00Matplotlib"


def is_generated(path: Path) -> bool:
    """Return whether `path` is a regular file that invrep generated under that name."""
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix.lower() in (".pdf", ".png", ".svg"):
        return _is_generated_figure(path)
    return any(
        re.fullmatch(name, path.name) and re.match(signature, _read_header(path))
        for name, signature in _SIGNATURES.items()
    )


def read_record_id(path: Path) -> str | None:
    """Return the run's id from a `result.json`, even a truncated one; None if it has none."""
    match = re.match(_RECORD_SIGNATURE, _read_header(path)) if path.is_file() else None
    return None if match is None else match[1].decode()


def get_companion_path(figure_path: Path) -> Path:
    """Return the path of the CSV file that holds a figure's numbers."""
    # With the figure's suffix in it, the name differs from that of any run's or table's file.
    return Path(f"{figure_path}.csv")


def list_data_paths(config: Mapping[str, Any]) -> list[Path]:
    """Return the input files that a run's settings name."""
    values = (config.get("data", {}).get(key) for key in ("path", "test_path"))
    return [Path(value) for value in values if isinstance(value, str)]


def check_directory(directory: Path) -> None:
    """Raise InputError unless `directory` is a writable directory, or can be created as one."""
    ancestor = next(filter(os.path.lexists, (directory, *directory.absolute().parents)))
    if not ancestor.is_dir():
        raise InputError(f"cannot write to {directory}: {ancestor} is not a directory")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {directory}: no write permission for {ancestor}")


def check_explicit_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Check a path that the user named as an output, and that may therefore be replaced.

    Raises:
        InputError: `path` is one of `inputs`, is a directory, or cannot be created.
    """
    check_directory(path.parent)
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a directory")
    if path.exists() and any(item.exists() and path.samefile(item) for item in inputs):
        raise InputError(f"cannot write {path}: it is an input; choose another output path")


def check_implicit_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Check a path whose name invrep chose.

    Raises:
        InputError: As `check_explicit_output` does, or if invrep did not generate the file there.
    """
    check_explicit_output(path, inputs)
    if os.path.lexists(path) and not is_generated(path):
        raise InputError(
            f"cannot write {path}: it exists, and invrep did not generate it; move it, or choose "
            "another output path"
        )


def check_report_outputs(directory: Path, inputs: Sequence[Path], table: bool = True) -> None:
    """Check the paths of a report in `directory`: its figure and, if `table`, `results.csv`."""
    figure_paths = [directory / FIGURE, get_companion_path(directory / FIGURE)]
    for path in [directory / TABLE] * table + figure_paths:
        check_implicit_output(path, inputs)


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_SIZE)


def _is_generated_figure(path: Path) -> bool:
    content = path.read_bytes()
    if FIGURE_CREATOR.encode() in content:
        return True
    # Version 0.1.0 did not sign its figures. Its PNG files have a companion, and its vector files
    # have its font and, unlike Matplotlib's default output, no date.
    if path.suffix.lower() == ".png":
        return bool(re.match(_UNSIGNED_PNG, content)) and is_generated(get_companion_path(path))
    has_date = b"/CreationDate (" in content or b"<dc:date>" in content
    return b"Matplotlib" in content and b"STIXGeneral" in content and not has_date
