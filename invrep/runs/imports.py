"""The modules that a user's code imports, and whether each is the user's or a library's."""

import dis
import importlib.metadata
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import SOURCE_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType

_FILLER_OPCODES = ("EXTENDED_ARG", "PUSH_NULL")
_PATH_NAMES = ("stdlib", "platstdlib", "purelib", "platlib")
_LIBRARY_DIRECTORIES = (
    *map(sysconfig.get_path, _PATH_NAMES),
    *site.getsitepackages(),
    site.getusersitepackages(),
)


def is_user_module(name: str) -> bool:
    """Return whether `name` is neither invrep, the standard library nor an installed library.

    Scripts, notebooks and packages installed in editable mode are the user's.
    """
    package = name.partition(".")[0]
    if package == "invrep":
        return False
    spec = _find_spec(package)
    if spec is None:
        return True
    paths = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    return any(not _is_library_path(str(path)) for path in paths)


def iterate_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code of every function, class and comprehension nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code(constant)


def list_imports(code: CodeType, package: str | None) -> set[str]:
    """Return the absolute names that `code` imports at any depth, with their parent packages.

    `from a import b` gives both `a` and `a.b`, since `b` may be a module. A string literal counts
    if it is the argument of `import_module` or `__import__`.

    Args:
        code: A module's or a function's code.
        package: The package that relative imports start from.
    """
    names = set()
    for nested in iterate_code(code):
        instructions = [i for i in dis.get_instructions(nested) if i.opname not in _FILLER_OPCODES]
        for index, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                level, members = (i.argval for i in instructions[index - 2 : index])
                with suppress(ImportError):  # a relative import outside a package
                    name = importlib.util.resolve_name("." * level + instruction.argval, package)
                    names |= {name, *(f"{name}.{member}" for member in members or ())}
            elif instruction.argval in ("import_module", "__import__"):
                argument = instructions[index + 1]
                if argument.opname == "LOAD_CONST" and isinstance(argument.argval, str):
                    names.add(argument.argval)
    return {name.rsplit(".", depth)[0] for name in names for depth in range(name.count(".") + 1)}


def read_dependencies(names: Iterable[str]) -> dict[str, bytes | Sequence[str]]:
    """Follow imports from the modules `names`, without executing any module.

    `__main__` is omitted: a script also holds the sweep, which may grow.

    Returns:
        The source of each of the user's modules, and the version of each installed library.
    """
    dependencies: dict[str, bytes | Sequence[str]] = {}
    pending, visited = set(names), {"__main__"}
    while pending := pending - visited:
        visited.add(name := pending.pop())
        package = name.partition(".")[0]
        if not is_user_module(name):
            if package != "invrep" and package not in sys.stdlib_module_names:
                dependencies[package] = _get_versions(package)
            continue
        pending.add(name.rpartition(".")[0] or name)
        spec = _find_spec(name)
        if spec is None or spec.origin is None or not Path(spec.origin).is_file():
            continue
        dependencies[name] = source = Path(spec.origin).read_bytes()
        if spec.origin.endswith(tuple(SOURCE_SUFFIXES)):
            with suppress(SyntaxError):  # the import fails too, if it is ever executed
                pending |= list_imports(compile(source, spec.origin, "exec"), spec.parent)
    return dependencies


def _find_spec(name: str) -> ModuleSpec | None:
    """Find a module without importing it or its parent package."""
    if name in ("", "__main__"):
        return None
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent_name, _, child_name = name.rpartition(".")
    if not parent_name:
        return importlib.util.find_spec(name)
    parent = _find_spec(parent_name)
    if parent is None or not parent.submodule_search_locations:
        return None
    # A nested namespace package's spec would look up its parent in `sys.modules`.
    spec = PathFinder.find_spec(child_name, list(parent.submodule_search_locations))
    if spec is not None:
        spec.name = name
        if spec.submodule_search_locations is not None:
            spec.submodule_search_locations = list(spec.submodule_search_locations)
    return spec


@cache
def _is_library_path(path: str) -> bool:
    is_installed = {"site-packages", "dist-packages"} & set(Path(path).parts)
    return bool(is_installed) or any(map(Path(path).is_relative_to, _LIBRARY_DIRECTORIES))


@cache
def _get_versions(package: str) -> Sequence[str]:
    """Return the versions of the distributions that provide `package`.

    One installed from a directory or a repository can change within a version, so its list of file
    hashes is included.
    """
    distributions = list(importlib.metadata.distributions(name=package))[:1] or [
        importlib.metadata.distribution(name) for name in _map_packages().get(package, ())
    ]
    return [
        f"{item.version} {item.read_text('direct_url.json') and item.read_text('RECORD')}"
        for item in distributions
    ]


_map_packages = cache(importlib.metadata.packages_distributions)  # slow: it reads every RECORD
