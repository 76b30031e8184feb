"""Hydra's composition of the YAML files for one choice of config groups."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.config_store import ConfigStore
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from invrep import configs
from invrep.errors import InputError

ROOT = Path(configs.__file__).parent
GROUPS = ("data", "encoder", "objective")

# A group's choice is a built-in option's name, a YAML file, or None for an empty config.
Choices = Mapping[str, str | Path | None]

_ALIAS = "_selected_file_"  # Hydra's name for a choice that is not a built-in option
_HYDRA_LOCK = threading.Lock()


@dataclass
class Composition:
    """The result of composing one choice of groups.

    Attributes:
        choices: The choice for each group, `exp` included.
        config: The composed config, with its interpolations unresolved.
        contents: The bytes of each file that was looked up, or None if it did not exist.
    """

    choices: Choices
    config: dict[str, Any] = field(default_factory=dict)
    contents: dict[Path, bytes | None] = field(default_factory=dict)

    def is_stale(self) -> bool:
        """Return whether a file was edited, created or deleted after the composition."""
        return any(_read_file(path) != content for path, content in self.contents.items())


def compose_files(choices: Choices) -> Composition:
    """Compose `configs/config.yaml` with Hydra, and leave the caller's Hydra state unchanged.

    The defaults list of a chosen file may name built-in options and files in its directory. If the
    file is `conf/<group>/<name>.yaml`, `conf` is searched as it is with `--config-dir conf`.

    Raises:
        InputError: A choice does not exist, or Hydra cannot compose the files.
    """
    composition, overrides = Composition(choices), []
    for group, choice in choices.items():
        _validate_choice(group, choice)
        option = choice if isinstance(choice, str) else _ALIAS
        overrides.append(f"{'+' if group == 'exp' else ''}{group}={option}")
    # Hydra deep-copies its sources. A function is not copied, so `composition` sees every lookup.
    source = _Source(lambda name: _read_config(composition, name), partial(_has_group, choices))
    search_path = ConfigSearchPathImpl()
    search_path.append("hydra", "pkg://hydra.conf")
    search_path.append("schema", "structured://")
    with _isolate_hydra():
        loader = ConfigLoaderImpl(search_path)
        loader.repository.sources.insert(1, source)
        try:
            config = loader.load_configuration("config", overrides, RunMode.RUN, from_shell=False)
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            message = (str(error) or str(error.__cause__)).partition("Config search path")[0]
            for group, choice in choices.items():
                message = message.replace(f"{group}/{_ALIAS}", str(choice))
            raise InputError(" ".join(message.split())) from None
    composition.config = extract_settings(config)
    return composition


def extract_settings(config: DictConfig) -> dict[str, Any]:
    """Convert a composed config to plain values, unresolved and without the `hydra` node."""
    values: Any = OmegaConf.to_container(config)
    return {key: value for key, value in values.items() if key != "hydra"}


def shadows_builtin(path: Path, name: str) -> bool:
    """Return whether Hydra would ignore `path` for a different built-in file `name`."""
    builtin = _read_file(ROOT / name) if name.partition("/")[0] in ("exp", *GROUPS) else None
    return builtin is not None and _read_file(path) not in (None, builtin)


def _validate_choice(group: str, choice: str | Path | None) -> None:
    if isinstance(choice, Path) and not choice.is_file():
        raise InputError(f"{group}: there is no file {choice}")
    options = sorted(path.stem for path in (ROOT / group).glob("*.yaml"))
    if isinstance(choice, str) and choice not in options:
        raise InputError(
            f"{group} must be a YAML file or one of {', '.join(options)}, not {choice!r}"
        )


def _list_user_paths(choices: Choices, name: str) -> Iterator[Path]:
    """Yield the paths that the config or group `name` can have near the chosen files."""
    for group, choice in choices.items():
        if isinstance(choice, Path) and choice.parent.name == group:
            yield choice.parent.parent / name
        elif isinstance(choice, Path) and Path(name).is_relative_to(group):
            yield choice.parent / Path(name).relative_to(group)


def _has_group(choices: Choices, name: str) -> bool:
    return any(path.is_dir() for path in (ROOT / name, *_list_user_paths(choices, name)))


def _read_config(composition: Composition, name: str) -> bytes | None:
    """Return the content of the config `name`, and record the files that it depends on."""
    name, choices = name.removesuffix(".yaml") + ".yaml", composition.choices
    group = name.removesuffix(f"/{_ALIAS}.yaml")
    if group in choices:
        if choices[group] is None:
            return b""
        paths = [Path(str(choices[group]))]
    elif name.startswith("hydra/"):  # these affect only the `hydra` node, which is discarded
        return _read_file(ROOT / name)
    elif name == "config.yaml":
        paths = [ROOT / name]
    else:
        user_paths = [p for p in _list_user_paths(choices, name) if p not in choices.values()]
        for path in user_paths:
            if shadows_builtin(path, name):
                raise InputError(f"{path} has the name of a built-in config; rename it")
        paths = [ROOT / name, *user_paths]
    contents = [composition.contents.setdefault(path, _read_file(path)) for path in paths]
    return next((content for content in contents if content is not None), None)


def _read_file(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError, NotADirectoryError:
        return None


class _Source(ConfigSource):
    """Serves the built-in files and the user's files to Hydra."""

    def __init__(
        self, read_config: Callable[[str], bytes | None], has_group: Callable[[str], bool]
    ) -> None:
        super().__init__("main", f"file://{ROOT}")
        self.read_config, self.has_group = read_config, has_group

    @staticmethod
    def scheme() -> str:
        return "file"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return self.has_group(config_path)

    def is_config(self, config_path: str) -> bool:
        return self.read_config(config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        try:
            text = (self.read_config(config_path) or b"").decode("utf-8-sig")
            config = OmegaConf.create(text)
        except (UnicodeError, YAMLError, AssertionError) as error:
            raise InputError(f"{config_path} is not a YAML mapping in UTF-8: {error}") from None
        header = self._get_header_dict(text)
        if config_path == f"exp/{_ALIAS}":
            header["package"] = header["package"] or "_global_"
        return ConfigResult(self.provider, self.full_path(), config, header)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return sorted(path.stem for path in (ROOT / config_path).glob("*.yaml"))


@contextmanager
def _isolate_hydra() -> Iterator[None]:
    """Hide the caller's `version_base` and structured configs, and restore them afterwards.

    Hydra would validate `config.yaml` against any structured config that is named `config`.
    """
    with _HYDRA_LOCK:
        Plugins.instance()  # registers the config sources and Hydra's own structured configs
        store, base = ConfigStore.instance(), version.VersionBase.instance()
        saved = store.repo, base.version_base
        store.repo = {"hydra": store.repo["hydra"]}
        version.setbase("1.3")
        try:
            yield
        finally:
            store.repo, base.version_base = saved
