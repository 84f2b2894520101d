"""Lists what building and rehearsing tell of the models that our own configurations use.

That would take most of a plan's time and memory, so `tools/generate` does it beforehand.
"""

from functools import cache
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

LISTED = Path(__file__).with_name("known_models.json")


class KnownModel(BaseModel):
    """A known model has the answers that `PlannedModel` would find by building it."""

    quirks: list[str]
    parameter_shapes: dict[str, tuple[int, ...]]


@cache
def known_models() -> dict[str, KnownModel]:
    """Return the known models, each under its `PlannedModel.description`."""
    return TypeAdapter(dict[str, KnownModel]).validate_json(LISTED.read_bytes())
