import importlib
import sys

import pytest

from invrep import InputError
from invrep.data import CellTask
from invrep.runs.compose import compose
from invrep.runs.specification import build_stored_task

HOOK = """
from invrep.data import CellTask
calls = []
class Task(CellTask): pass
def function(**settings): calls.append("function")
def __getattr__(name):
    if name == "Lazy": calls.append(name)
    raise AttributeError(name)
"""


def test_a_stored_target_resolves_only_to_an_imported_task_class(tmp_path, monkeypatch):
    (tmp_path / "stored_hook.py").write_text(HOOK)
    monkeypatch.syspath_prepend(tmp_path)
    settings = compose({})["data"]
    assert type(build_stored_task(settings)) is CellTask

    custom = settings | {"_target_": "stored_hook.Task"}
    with pytest.raises(InputError, match="import it first"):
        build_stored_task(custom)
    assert type(build_stored_task(custom, CellTask)) is CellTask
    assert "stored_hook" not in sys.modules

    hook = importlib.import_module("stored_hook")
    assert type(build_stored_task(custom)) is hook.Task
    for target in "stored_hook.function", "stored_hook.Lazy", "pathlib.Path", "", None, 3:
        with pytest.raises(InputError, match="not an imported Task class"):
            build_stored_task(settings | {"_target_": target})
    assert hook.calls == []
