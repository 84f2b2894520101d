"""Compiles and runs users' files so that every call in them goes through `calls.prepared`."""

import ast
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

from fedrepro.plugins.calls import prepared
from fedrepro.plugins.locations import is_users

PREPARED_NAME = "__fedrepro_prepared__"
"""A user's module has `prepared` under this name."""
COMPILING_DECORATORS = ("jit", "vectorize")
"""A decorator with such a name, as numba's, needs a function's bytecode as it was written."""


class CallRewriter(ast.NodeTransformer):
    """The rewriter turns each call with arguments, `f(a, b)`, into `prepared(f, a, b)()`."""

    def visit_Call(self, call: ast.Call) -> ast.Call:
        self.generic_visit(call)
        if not (call.args or call.keywords):
            return call
        prepare = ast.Name(PREPARED_NAME, ast.Load())
        inner_call = ast.Call(prepare, [call.func, *call.args], call.keywords)
        outer_call = ast.Call(inner_call, args=[], keywords=[])
        ast.copy_location(inner_call, call)
        ast.copy_location(outer_call, call)
        return outer_call

    def visit_FunctionDef(self, function: ast.FunctionDef) -> ast.AST:
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        if any(name in decorators for name in COMPILING_DECORATORS):
            return function
        return self.generic_visit(function)


def execute(path: Path, module: ModuleType) -> None:
    """Run a user's file as the body of `module`, with its calls rewritten."""
    tree = ast.parse(path.read_bytes(), path)
    tree = ast.fix_missing_locations(CallRewriter().visit(tree))
    code = compile(tree, path, "exec", dont_inherit=True)
    setattr(module, PREPARED_NAME, prepared)
    exec(code, vars(module))


class HelperLoader(SourceFileLoader):
    """This loader runs a module that a user's file imports, with its calls rewritten.

    It uses no cached bytecode, whose date is checked only to the second, and so can miss an edit.
    """

    def exec_module(self, module: ModuleType) -> None:
        execute(Path(self.path), module)


class HelperFinder:
    """This finder asks Python's other finders, and gives a user's module to `HelperLoader`."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        other_finders = [finder for finder in sys.meta_path if finder is not cls]
        for finder in other_finders:
            spec = finder.find_spec(name, path, target)
            if not spec:
                continue
            is_source = type(spec.loader) is SourceFileLoader
            if is_source and spec.origin and is_users(Path(spec.origin).resolve()):
                spec.loader = HelperLoader(name, spec.origin)
            return spec
        return None
