"""Runs take a user's modules from their files. So the notebook's copies must be as those are."""

import sys
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from fedrepro.errors import InputError
from fedrepro.notebook.likeness import by_name, is_alike
from fedrepro.plugins.fingerprint import Fingerprinter, parse
from fedrepro.plugins.loading import users_modules


def check_helpers(plugin: Path) -> None:
    """Refuse a file if a cell has changed its module, or one that it imports."""
    files = Fingerprinter().files([plugin])
    for name, file in users_modules(list(sys.modules)).items():
        module = sys.modules[name]
        changed = changed_names(module) if file in files and module.__spec__ else []
        if changed:
            raise InputError(
                f"{name}.{changed[0]} is not as {file.name} now has it, and runs use the file. "
                f"Make your change in that file, and call `importlib.reload({name})`."
            )


def changed_names(module: ModuleType) -> list[str]:
    """A value that differs each time its file runs, such as the time, is no sign of a change."""
    fresh = run_again(module)
    held = vars(module)
    changed = [name for name in fresh if not is_alike(fresh[name], held.get(name), by_name)]
    again = run_again(module) if changed else {}
    return [name for name in changed if is_alike(fresh[name], again.get(name))]


def run_again(module: ModuleType) -> dict[str, Any]:
    assert module.__spec__
    assert module.__file__
    scope = vars(module_from_spec(module.__spec__))
    code = compile(parse(Path(module.__file__)), module.__file__, "exec")
    try:
        exec(code, scope)
    except Exception as error:
        raise InputError(f"{module.__file__}: {error!r}") from error
    return {name: value for name, value in scope.items() if not name.startswith("__")}
