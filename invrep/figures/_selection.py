"""Loading records, flattening their settings, and filtering them."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from invrep import ownership, records
from invrep.errors import InputError
from invrep.figures._text import format_value

PathLike = str | os.PathLike[str]
Runs = PathLike | Iterable[PathLike] | Mapping[Any, records.Record]

PLANE_QUANTITIES = ("regret", "utility", "leakage")
SCHEME_KEY = "train.scheme"

log = logging.getLogger("invrep.figures")


@dataclass(frozen=True, eq=False)
class RunRow:
    """A run's directory, record and flattened settings."""

    directory: Path
    record: records.Record
    settings: dict[str, Any]  # by dotted name, with hashable values


def load_runs(
    source: Runs, where: Mapping[str, Any] | None = None, outputs: Iterable[PathLike] = ()
) -> list[RunRow]:
    """Return each distinct run that matches `where`, including failed runs.

    Args:
        source: `runs` in `plot`.
        where: As in `plot`.
        outputs: The paths that the caller will write.

    Raises:
        InputError: If no run matches, or one of `outputs` is a file of any run in `source`.
    """
    stored = source if isinstance(source, Mapping) else _read_records(source)
    if not stored:
        raise InputError("there are no runs to show")
    for path in outputs:
        ownership.check_explicit_output(Path(path), _list_input_paths(stored))
    distinct: dict[str, RunRow] = {}
    for run_directory, record in stored.items():
        # A completed retry replaces a failed attempt.
        if record.id not in distinct or distinct[record.id].record.status != "ok":
            distinct[record.id] = RunRow(Path(run_directory), record, _build_settings(record))
    runs = list(distinct.values())
    _qualify_versions(runs)
    _number_variants(runs)
    for name, expected in (where or {}).items():
        runs = _filter_runs(runs, resolve_setting(runs, name, "where"), expected)
    return runs


def report_failures(runs: Sequence[RunRow]) -> None:
    """Log the number of failed and diverged runs. Raises `InputError` if no run completed."""
    failed_runs = [run for run in runs if run.record.status != "ok"]
    counts = Counter(run.record.status for run in failed_runs)
    causes = ", ".join(f"{count} {status}" for status, count in counts.items())
    if len(failed_runs) == len(runs):
        raise InputError(f"no run completed ({causes})")
    if failed_runs:
        message = "%d of %d runs skipped (%s), such as %s"
        log.warning(message, len(failed_runs), len(runs), causes, failed_runs[0].directory)


def report_selection(
    runs: Sequence[RunRow], selected: list[RunRow], requirement: str
) -> list[RunRow]:
    """Return `selected`, and log how many of `runs` lack `requirement`.

    Raises:
        InputError: If `selected` is empty.
    """
    if not selected:
        raise InputError(f"no run has the {requirement} that this figure needs")
    if len(selected) < len(runs):
        log.warning(
            "%d of %d runs skipped (no %s)", len(runs) - len(selected), len(runs), requirement
        )
    return selected


def list_quantities(runs: Sequence[RunRow]) -> list[str]:
    """Return "regret", "utility", "leakage" and the name of each metric that any run records."""
    return [*PLANE_QUANTITIES, *sorted({name for run in runs for name in run.record.metrics})]


def resolve_setting(runs: Sequence[RunRow], name: str, option: str) -> str:
    """Return the dotted key for `name`. As in Hydra's overrides, `encoder` means `encoder.name`.

    Raises:
        InputError: If no run has the setting. The message starts with `option`.
    """
    known_keys = {key for run in runs for key in run.settings}
    for key in (f"{name}.name", name):
        if key in known_keys:
            return key
    suggestions = (
        get_close_matches(name, known_keys)
        or sorted(list_varying_settings(runs))
        or ["method", "lambda"]
    )
    raise InputError(f"{option}: no run has the setting {name!r}; try {', '.join(suggestions)}")


def list_varying_settings(runs: Sequence[RunRow]) -> list[str]:
    """Return the keys of the settings that differ between `runs`."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    return [key for key in keys if len({run.settings.get(key) for run in runs}) > 1]


def group_by[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    """Return the items for each value of `key`, in order of first occurrence."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def get_sort_key(value: Any) -> tuple[int, Any]:
    """Return a sort key for a setting of any type. Numbers are compared numerically."""
    if isinstance(value, tuple):
        return 3, [get_sort_key(item) for item in value]
    if isinstance(value, int | float):
        return 1, value
    return (0, 0) if value is None else (2, str(value))


def _read_records(source: PathLike | Iterable[PathLike]) -> dict[Path, records.Record]:
    # A DataFrame is recognized by its attribute, since importing pandas is slow.
    if hasattr(source, "columns"):
        source = _list_frame_directories(source)
    names = [source] if isinstance(source, str | os.PathLike) else source
    directories = [Path(name).expanduser() for name in names]
    for directory in directories:
        if not directory.is_dir():
            raise InputError(f"{directory} is not a directory; expected a run or sweep directory")
    stored, unreadable = records.find_records(directories)
    if unreadable:
        log.warning(
            "%d unreadable records skipped:\n  %s", len(unreadable), "\n  ".join(unreadable)
        )
    ancestors = {ancestor for path in stored for ancestor in (path, *path.parents)}
    for directory in directories:
        if directory.resolve() not in ancestors:
            message = f"no readable {records.RESULT} under {directory}"
            if not stored:
                raise InputError(message)
            log.warning(message)
    return stored


def _list_frame_directories(frame: Any) -> list[PathLike]:
    if "folder" not in frame.columns:
        raise InputError("runs: a DataFrame needs the column 'folder', as `sweep` returns it")
    return list(frame["folder"])


def _list_input_paths(stored: Mapping[Any, records.Record]) -> Iterator[Path]:
    for directory, record in stored.items():
        for name in records.RESULT, records.WEIGHTS, records.TRAJECTORY:
            yield Path(directory, name)
        yield from ownership.list_data_paths(record.config)


def _build_settings(record: records.Record) -> dict[str, Any]:
    names = {"problem": record.problem.name, "method": record.method.name}
    scalars = {"lambda": record.lam, "budget": record.budget, "seed": record.seed}
    # A format-1 config has no scheme, but its record is given one when it is read.
    derived = {SCHEME_KEY: record.method.scheme, "version": record.versions.get("invrep")}
    return names | _flatten_config(record.config) | scalars | derived


def _flatten_config(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat |= _flatten_config(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = _make_hashable(value)
    return flat


def _make_hashable(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = list(value.items())
    return tuple(map(_make_hashable, value)) if isinstance(value, list | tuple) else value


def _qualify_versions(runs: Sequence[RunRow]) -> None:
    """Append the hash of invrep's source to `version` if one version number has several.

    A checkout changes between releases, and seeds from different code must not be averaged.
    """
    for version, group in group_by(runs, lambda run: run.settings["version"]).items():
        hashes = [run.record.versions.get("invrep_source", "unknown") for run in group]
        if len(set(hashes)) > 1:
            for run, source_hash in zip(group, hashes, strict=True):
                run.settings["version"] = f"{version}+{source_hash}"


def _number_variants(runs: Sequence[RunRow]) -> None:
    """Add the setting `variant` if runs have equal settings and seed, and so different code."""
    groups = group_by(runs, lambda run: (run.record.problem.id, frozenset(run.settings.items())))
    if len(groups) < len(runs):
        message = "%d of %d runs repeat another's settings and seed; see the setting `variant`"
        log.warning(message, len(runs) - len(groups), len(runs))
        for duplicates in groups.values():
            for number, run in enumerate(duplicates, 1):
                run.settings["variant"] = number


def _filter_runs(runs: list[RunRow], key: str, expected: Any) -> list[RunRow]:
    # A list is either one value, as for `encoder.hidden`, or a set of accepted values.
    expected = _make_hashable(list(expected) if isinstance(expected, set | range) else expected)
    choices = {
        format_value(value)
        for value in (expected, *(expected if isinstance(expected, tuple) else ()))
    }
    matches = [run for run in runs if format_value(run.settings.get(key)) in choices]
    if not matches:
        actual = ", ".join(
            map(format_value, sorted({run.settings.get(key) for run in runs}, key=get_sort_key))
        )
        raise InputError(
            f"where: no run has {key}={format_value(expected)}; the values are {actual}"
        )
    return matches
