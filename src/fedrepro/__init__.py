"""Reproduce FedCor and CBAFed. __init__.pyi lists the whole public interface."""

import ast
from importlib import import_module
from pathlib import Path

__version__ = "0.2.0"

# Each is loaded on first use, so that `import fedrepro` does not wait for torch.
PUBLIC = {
    line.names[0].name: line.module
    for line in ast.parse(Path(f"{__file__}i").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
}
__all__ = list(PUBLIC)


def __getattr__(name: str) -> object:
    if name not in PUBLIC:
        raise AttributeError(f"module 'fedrepro' has no attribute '{name}'")
    return getattr(import_module(PUBLIC[name]), name)
