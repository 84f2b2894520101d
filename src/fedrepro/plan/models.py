"""Finds out what only building a model can tell. That takes torch, so the planner seldom asks."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Shapes
from fedrepro.errors import InputError
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.plugins.loading import Reference, users_line
from fedrepro.plugins.locations import is_users

if TYPE_CHECKING:
    from fedrepro.engine.rehearsal import Blueprint, Unfit


@dataclass(frozen=True)
class PlannedModel:
    """A planned model is a study's model, with the images and the classes that it will get."""

    reference: Reference
    typed_name: str
    """The user typed this name as the study's `model`."""
    timm_name: str | None
    """Only a model from timm has a timm name."""
    shape: tuple[int, int, int]
    """An image's shape is its channels, height and width."""
    classes: int

    @property
    def name(self) -> str:
        return f"timm/{self.timm_name}" if self.timm_name else self.typed_name

    @property
    def is_users(self) -> bool:
        return bool(self.reference.folder)

    @property
    def description(self) -> str:
        return f"{self.name}, images of shape {self.shape}, {self.classes} classes"

    def blueprint(self) -> "Blueprint":
        from fedrepro.engine.rehearsal import Blueprint
        from fedrepro.jobs.recipe import builder_of

        builder = builder_of(self.reference, self.name)
        return Blueprint(builder, self.shape, self.classes, self.name)

    def quirks(self) -> list[str]:
        """Rehearse the model and return its quirks, or refuse it before any job starts."""
        from fedrepro.engine.rehearsal import Unfit, rehearse

        try:
            return list(rehearse(self.blueprint()).quirks)
        except Unfit as unfit:
            if not self.is_users:
                raise
            raise InputError(f"{unfit}\n  See {self.line_at_fault(unfit)}.") from unfit

    def line_at_fault(self, unfit: "Unfit") -> str:
        """Return the user's line that failed, or else that of their `forward` or their builder."""
        all_files = Fingerprinter().files([self.reference.source])
        users_files = set(filter(is_users, all_files))
        if unfit.__cause__:
            failed_line = users_line(unfit.__cause__, users_files)
            if failed_line:
                return failed_line
        forward = getattr(unfit.model, "forward", None)
        builder = self.reference.load()
        for function in filter(None, [forward, builder]):
            code = getattr(inspect.unwrap(function), "__code__", None)
            if code and Path(code.co_filename) in users_files:
                return f"{code.co_filename}, line {code.co_firstlineno}"
        return str(self.reference.source)

    def parameter_shapes(self) -> Shapes:
        """Build the model, and return the shape of each parameter that is trained."""
        parameters = self.blueprint().build().named_parameters()
        return {name: tensor.shape for name, tensor in parameters if tensor.requires_grad}
