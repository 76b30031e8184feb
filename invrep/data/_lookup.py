"""Resolution of the task class that a stored run names."""

import re
from typing import Any

from invrep.config import find_imported_class
from invrep.data._task import Task

# Format 1 stored the defining module of a task that was passed as a class.
_FORMAT_1_MODULE = re.compile(r"^invrep\.data\.(cells|gaussian|table|public|digits)(?=[.:])")


def find_task_class(target: Any) -> type[Task] | None:
    """Resolve a record's untrusted `config["data"]["_target_"]`, without importing anything.

    Returns:
        The class, or None if `target` does not name an already imported subclass of `Task`.

    >>> find_task_class("invrep.data.cells.CellTask").__name__
    'CellTask'
    """
    if isinstance(target, str):
        target = _FORMAT_1_MODULE.sub("invrep.data", target)
    return find_imported_class(target, Task)
