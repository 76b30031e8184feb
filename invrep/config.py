"""The base of every group of settings, and the value types that they share."""

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from invrep.errors import InputError

# Strict, so that `lambda=true` is not read as 1.
Count = Annotated[int, Field(strict=True, ge=1)]
Seed = Annotated[int, Field(strict=True, ge=0)]
NonNegative = Annotated[float, Field(strict=True, ge=0)]
Positive = Annotated[float, Field(strict=True, gt=0)]


class BaseConfig(BaseModel):
    """Immutable settings that reject unknown keys, NaN and infinity. Defaults are in `configs/`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], prefix: str = "") -> Self:
        """Validate `settings`, ignoring `_target_`, and return the instance.

        Raises:
            InputError: It names the first invalid setting, after `prefix`.
        """
        try:
            return cls.model_validate({k: v for k, v in settings.items() if k != "_target_"})
        except ValidationError as error:
            detail = error.errors()[0]
            name = prefix + str(detail["loc"][0]) if detail["loc"] else prefix.rstrip(".")
            if detail["type"] == "extra_forbidden":
                valid_names = ", ".join(
                    field.alias or key for key, field in cls.model_fields.items()
                )
                raise InputError(f"{name} is not a setting; there are {valid_names}") from None
            if detail["type"] == "value_error":
                raise InputError(f"{name}: {detail['ctx']['error']}".lstrip(": ")) from None
            if detail["type"] == "missing" or detail["input"] in (None, "???"):
                raise InputError(f"{name} must be set") from None
            requirement = (
                detail["msg"].replace("Input should", "must").replace("List should", "must")
            )
            raise InputError(f"{name} {requirement}, not {detail['input']!r}") from None


def import_target(target: Any, setting: str) -> Any:
    """Import the class or function that the path `target` names. Any other object is returned.

    Raises:
        InputError: If the import fails. It names `setting`, the group that has this `_target_`.
    """
    if not isinstance(target, str):
        return target
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{setting}._target_: cannot import {target!r}: {error}") from None


def find_imported_class[Base](target: Any, base: type[Base]) -> type[Base] | None:
    """Resolve an untrusted import path, such as a stored `_target_`, without executing any code.

    Only modules in `sys.modules` are searched, and neither a module's `__getattr__` nor a
    descriptor is invoked.

    Args:
        target: The import path, as `package.module.Class` or `package.module:Class`.
        base: The class that the result must derive from.

    Returns:
        The class, or None if `target` does not name an already imported subclass of `base`.
    """
    names = target.replace(":", ".").split(".") if isinstance(target, str) else []
    for length in range(len(names) - 1, 0, -1):
        value = sys.modules.get(".".join(names[:length]))
        for name in names[length:]:
            value = inspect.getattr_static(value, name, None)
        if issubclass(type(value), type) and issubclass(value, base):  # type: ignore[arg-type]
            return value  # type: ignore[return-value]
    return None
