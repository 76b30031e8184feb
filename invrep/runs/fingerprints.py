"""Fingerprints of settings and source code, so that a stale result is never reused."""

import hashlib
import json
import os
import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

import invrep
from invrep import records
from invrep.errors import InputError
from invrep.runs.imports import read_dependencies
from invrep.runs.object_hasher import ObjectHasher, hash_file, hash_parts, is_class_member


def hash_json(*parts: Any) -> str:
    """Return a hash of JSON values, in 12 hexadecimal digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


@cache
def hash_package_source() -> str:
    """Hash invrep's version and, since a checkout changes between versions, its source."""
    root = Path(invrep.__file__).parent
    paths = sorted(set(root.rglob("*.py")) - set(root.glob("figures/*.py")))
    return hash_json(invrep.__version__, *(path.read_text(encoding="utf-8") for path in paths))


def hash_user_code(target: Any, arguments: Any = None) -> str:
    """Hash a user's class, function or object, with all that determines its behaviour.

    That is its code and the values that it refers to, as they are in memory; the source of the
    user's modules that it imports, transitively; and the versions of the libraries that they
    import. So a file that is edited but not reloaded matches neither its old nor its new version.

    Args:
        target: The class, function or object.
        arguments: Its settings, as plain values. Files that they name count by content.
    """
    hasher = ObjectHasher(read_files=True)
    hashes = [hasher.hash(target), hasher.hash(arguments), *_hash_named_files(arguments)]
    hashes += [hasher.hash(vars(module)[name]) for module, name in hasher.iterate_globals()]
    return hash_parts(hashes, sorted(read_dependencies(hasher.modules).items()))[:12]


@dataclass(frozen=True)
class CodeGuard:
    """Keeps a worker process from training with other code than a run's identity covers.

    A worker imports the user's modules from their files, which may differ from what the caller has
    in memory. Unpickling a guard assigns the caller's values to the globals and class attributes
    that `target` uses, and compares the functions and classes with the caller's.

    Attributes:
        target: The user's class, function or object.
        arguments: Its settings.
        mismatches: The definitions that differ from the caller's.
    """

    target: Any
    arguments: Any = None
    mismatches: tuple[str, ...] = ()

    def verify_code(self) -> None:
        """Raise `InputError` if this process has other code than the one that scheduled the run."""
        if self.mismatches:
            raise InputError(
                f"{self.mismatches[0]} on disk differs from the code that was loaded when "
                "the sweep started. Reload the module or restart Python, and repeat the sweep"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        hasher, values = ObjectHasher(), {}
        for key, _, value in _iterate_bindings(hasher, self.target, self.arguments):
            # A definition is compared, not sent. An alias of one is sent like any other value.
            if isinstance(value, ModuleType) or getattr(value, "__name__", None) == key[-1]:
                continue
            with suppress(Exception):  # such as a lock, which every process creates for itself
                values[key] = ObjectHasher().hash(value), cloudpickle.dumps(value)
        snapshot = values, hasher.definitions, hash_package_source()
        return _restore_guard, (self.target, self.arguments, *snapshot)


def _restore_guard(
    target: Any,
    arguments: Any,
    values: dict[tuple[str, ...], tuple[str, bytes]],
    definitions: set[tuple[str, str]],
    invrep_source: str,
) -> CodeGuard:
    mismatches = [] if hash_package_source() == invrep_source else ["invrep"]
    for key, owner, value in _iterate_bindings(ObjectHasher(), target, arguments):
        # An equal value is kept, since other objects may refer to it.
        if key in values and ObjectHasher().hash(value) != values[key][0]:
            try:
                setattr(owner, key[-1], pickle.loads(values[key][1]))
            except Exception:  # raising while unpickling would break the worker pool
                mismatches.append(".".join(key))
    hasher = ObjectHasher()
    list(_iterate_bindings(hasher, target, arguments))
    names = {name for name, _ in definitions}
    mismatches += sorted(name for name, _ in hasher.definitions - definitions if name in names)
    return CodeGuard(target, arguments, tuple(mismatches))


def _iterate_bindings(
    hasher: ObjectHasher, target: Any, arguments: Any
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Yield the key, owner and value of each global and class attribute that `target` uses."""
    hasher.hash((target, arguments))
    for module, name in hasher.iterate_globals():
        yield (module.__name__, name), module, vars(module)[name]
        hasher.hash(vars(module)[name])
    for cls in list(hasher.classes):
        for name, value in list(vars(cls).items()):
            if not hasattr(value, "__get__") and is_class_member(name, value):
                yield (cls.__module__, cls.__qualname__, name), cls, value


def _hash_named_files(arguments: Any) -> Iterator[str]:
    """Yield the hashes of the files, and the files in directories, that `arguments` name."""
    if isinstance(arguments, dict | list):
        for value in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _hash_named_files(value)
    elif isinstance(arguments, str):
        name = os.path.expanduser(arguments)  # noqa: PTH111 (`Path` raises for an unknown user)
        if Path(name).is_file():
            yield hash_file(name)
        elif Path(name).is_dir() and not Path.cwd().is_relative_to(Path(name).resolve()):
            paths = sorted(path for path in Path(name).rglob("*") if path.is_file())
            if not any(path.name == records.RESULT for path in paths):  # an output directory
                yield from map(hash_file, paths)
