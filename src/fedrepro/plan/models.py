"""What only building a model can tell. That takes torch, so the planner seldom asks."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Shapes
from fedrepro.errors import InputError
from fedrepro.plugins.fingerprint import Fingerprinter, is_users
from fedrepro.plugins.loading import Reference, users_line

if TYPE_CHECKING:
    from fedrepro.engine.rehearsal import Blueprint, Unfit


@dataclass(frozen=True)
class PlannedModel:
    """A study's model, with the images and the classes that it will get."""

    reference: Reference
    name: str
    shape: tuple[int, int, int]
    classes: int

    @property
    def description(self) -> str:
        return f"{self.name}, images of shape {self.shape}, {self.classes} classes"

    def blueprint(self) -> "Blueprint":
        from fedrepro.engine.rehearsal import Blueprint
        from fedrepro.jobs.recipe import builder_of

        return Blueprint(builder_of(self.reference, self.name), self.shape, self.classes, self.name)

    def quirks(self) -> list[str]:
        """Rehearse the model, so that an unfit one is refused before any job starts."""
        from fedrepro.engine.rehearsal import Unfit, rehearse

        try:
            return list(rehearse(self.blueprint()).quirks)
        except Unfit as unfit:
            if not self.reference.folder:
                raise
            raise InputError(f"{unfit}\n  See {self.line_at_fault(unfit)}.") from unfit

    def line_at_fault(self, unfit: "Unfit") -> str:
        """Return the user's line that failed, or else that of their `forward` or their builder."""
        files = set(filter(is_users, Fingerprinter().files([self.reference.source])))
        if unfit.__cause__ and (line := users_line(unfit.__cause__, files)):
            return line
        builder = self.reference.load()
        for function in (getattr(unfit.model, "forward", None), builder):
            code = getattr(inspect.unwrap(function), "__code__", None) if function else None
            if code and Path(code.co_filename) in files:
                return f"{code.co_filename}, line {code.co_firstlineno}"
        return str(self.reference.source)

    def parameter_shapes(self) -> Shapes:
        parameters = self.blueprint().build().named_parameters()
        return {name: each.shape for name, each in parameters if each.requires_grad}
