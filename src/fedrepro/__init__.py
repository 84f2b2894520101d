"""Reproduce FedCor and CBAFed. __init__.pyi lists the whole public interface."""

import ast
from importlib import import_module
from pathlib import Path

__version__ = "0.2.0"


def _imports_in_stub() -> dict[str, str]:
    """Return the module that each name in __init__.pyi is imported from."""
    stub = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
    modules = {}
    for statement in stub.body:
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                modules[alias.name] = str(statement.module)
    return modules


PUBLIC = _imports_in_stub()
__all__ = list(PUBLIC)


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that `import fedrepro` does not wait for torch."""
    if name not in PUBLIC:
        raise AttributeError(f"module 'fedrepro' has no attribute '{name}'")
    return getattr(import_module(PUBLIC[name]), name)
