"""Formatting settings as the labels of series, panels and swept parameters."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from invrep.errors import InputError
from invrep.figures._parameters import METHOD_PREFIXES
from invrep.figures._selection import SCHEME_KEY
from invrep.figures._text import GREEK_NAMES, format_value

SettingItems = tuple[tuple[str, Any], ...]  # (key, value) pairs

_SYMBOLS = {"lambda": "λ", "budget": "c", "objective.weight": "w"}
_GREEK_LETTERS = {name.lower(): letter for letter, name in GREEK_NAMES.items() if letter.islower()}


def is_name_key(key: str) -> bool:
    """Return whether the setting's value is a name, which is shown without its key."""
    return key in ("problem", "method") or key.endswith(".name")


class LabelFormatter:
    """Formats settings as labels. `rename` replaces a name, a `setting=value` or a whole label."""

    def __init__(self, rename: Mapping[str, str]) -> None:
        self._rename = rename
        self._known_names: dict[str, None] = {}

    def format_label(self, items: SettingItems, digits: int = 12) -> str:
        """Return a label such as "mixture, lr=0.01", with `digits` significant digits."""
        if items and items[-1][0] == SCHEME_KEY:
            # The scheme is appended last, so that `rename` matches a label with or without it.
            scheme = items[-1][1].replace("_", "-")
            parts = [self.format_label(items[:-1], digits), self._apply_rename(scheme, scheme)]
            label = ", ".join(filter(None, parts))
            return self._apply_rename(label, label) if all(parts) else label
        suffix_counts = Counter(key.rpartition(".")[2] for key, _ in items)
        parts = []
        for key, value in items:
            suffix, text = key.rpartition(".")[2], format_value(value, digits)
            if is_name_key(key) and value is not None:
                part = self._apply_rename(text, text)
            else:
                # "seed" without its prefix would be read as the run's seed.
                short_name = suffix if suffix_counts[suffix] == 1 and suffix != "seed" else key
                name = _SYMBOLS.get(key, short_name)
                part = f"{self._apply_rename(key, name)}={text}"
            parts.append(self._apply_rename(f"{key}={text}", self._rename.get(part, part)))
        # Remove duplicates, since a method often has its encoder's name.
        label = ", ".join(dict.fromkeys(filter(None, parts)))
        return self._apply_rename(label, label) if len(parts) > 1 else label

    def format_labels(self, series: Iterable[SettingItems]) -> dict[SettingItems, str]:
        """Return each series' label. Raises `InputError` if `rename` makes two labels equal."""
        labels = {items: self.format_label(items) for items in set(series)}
        for label, count in Counter(labels.values()).items():
            if count > 1:
                raise InputError(f"rename: {count} series would share the name {label!r}")
        return labels

    def format_parameter(self, key: str) -> str:
        """Return the label of a swept parameter, such as "λ", or "β" for `encoder.beta`."""
        suffix = key.rpartition(".")[2]
        # Without their prefix, these would be read as the run's top-level settings.
        is_short = key.startswith(METHOD_PREFIXES) and suffix not in ("lambda", "budget", "seed")
        label = _SYMBOLS.get(key, _GREEK_LETTERS.get(suffix, suffix) if is_short else key)
        # `rename` may give the key, the key as `along` abbreviates it, or the default label.
        names = key, key.removesuffix(".name"), label
        self._known_names |= dict.fromkeys(names)
        return next((self._rename[name] for name in names if name in self._rename), label)

    def check_all_used(self) -> None:
        """Raise `InputError` if a key of `rename` matched nothing that was formatted."""
        for old in self._rename:
            if old not in self._known_names:
                known = "; ".join(sorted(self._known_names)[:20])
                raise InputError(
                    f"rename: there is no label or setting {old!r}; choose from {known}"
                )

    def _apply_rename(self, name: str, default: str) -> str:
        self._known_names |= {name: None, default: None}
        return self._rename.get(name, default)
