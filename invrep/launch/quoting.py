"""Quoting of command-line values that Hydra's override grammar does not accept unquoted."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from invrep.errors import InputError

# A quoted string, or an element between the delimiters of a list, a sweep or a function call.
_ELEMENT = re.compile(r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|((?:\$\{[^}]*\}|[^][(){},'"])+)""")
_PATH_OPTIONS = ("-cd", "--config-dir", "-cp", "--config-path", "--experimental-rerun")


def quote_arguments(arguments: Sequence[str]) -> list[str]:
    """Quote each non-ASCII element in the overrides among `arguments`.

    Raises:
        InputError: An override cannot be parsed. The message shows how to quote its value.

    >>> quote_arguments(["-m", "data.attribute=género,age"])
    ['-m', "data.attribute='género',age"]
    """
    parser, quoted = OverridesParser.create(), []
    for previous, argument in pairwise(["", *arguments]):
        key, separator, value = argument.partition("=")
        if separator and not key.startswith("-") and previous not in _PATH_OPTIONS:
            argument = f"{key}={_ELEMENT.sub(_quote_element, value)}"
            try:
                parser.parse_override(argument)
            except HydraException as error:
                example = f"{key}={quote_value(value)}"
                is_plain = not re.search(r'["$`\\!]', example)
                example = f'"{example}"' if is_plain else shlex.quote(example)
                cause = f" ({error})" if str(error) else ""
                raise InputError(
                    f"cannot parse {key}={value}{cause}. If the value is text, quote it: {example}"
                ) from None
        quoted.append(argument)
    return quoted


def quote_value(text: str) -> str:
    """Return `text` as a string literal of Hydra's override grammar."""
    return QuotedString(text, Quote.single).with_quotes()


def _quote_element(match: re.Match[str]) -> str:
    element = match[1] or ""
    return match[0] if element.isascii() else quote_value(element.strip(" \t"))
