"""The exception for invalid input, and how a command reports it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An invalid setting, table or file. The message names it and the cause."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Exit with a message and no traceback on an `InputError` or an `OSError`."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
