"""Checks that a notebook's copies of the user's modules match their files, which runs use."""

import sys
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from fedrepro.errors import InputError
from fedrepro.notebook.likeness import by_name, is_alike
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.plugins.loading import users_modules
from fedrepro.plugins.syntax import parse


def check_modules_match_files(plugin: Path) -> None:
    """Refuse a plug-in if a cell has changed its module, or one that it imports."""
    used_files = Fingerprinter().files([plugin])
    for name, file in users_modules(list(sys.modules)).items():
        module = sys.modules[name]
        if file not in used_files or not module.__spec__:
            continue
        changed = changed_names(module)
        if changed:
            raise InputError(
                f"{name}.{changed[0]} is not as {file.name} now has it, and runs use the file. "
                f"Make your change in that file, and call `importlib.reload({name})`."
            )


def changed_names(module: ModuleType) -> list[str]:
    """Return the names whose values in a module are not what running its file gives now."""
    fresh = fresh_variables(module)
    in_memory = vars(module)
    different = [name for name in fresh if not is_alike(fresh[name], in_memory.get(name), by_name)]
    if not different:
        return []
    # A value that differs each time its file runs, such as the time, is no sign of a change.
    fresh_again = fresh_variables(module)
    return [name for name in different if is_alike(fresh[name], fresh_again.get(name))]


def fresh_variables(module: ModuleType) -> dict[str, Any]:
    """Return the variables that a module's file defines when it is run again, apart from it."""
    assert module.__spec__
    assert module.__file__
    scope = vars(module_from_spec(module.__spec__))
    code = compile(parse(Path(module.__file__)), module.__file__, "exec")
    try:
        exec(code, scope)
    except Exception as error:
        raise InputError(f"{module.__file__}: {error!r}") from error
    return {name: value for name, value in scope.items() if not name.startswith("__")}
