"""The base of every group of settings."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


@dataclass(frozen=True)
class Added:
    """Annotates a setting that the first release lacked. At this value it is in no key."""

    as_before: object


class Settings(BaseModel):
    """Typed, immutable settings. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def as_before(group: type[BaseModel]) -> dict[str, object]:
    """For each added setting, the value at which all is computed as it was without it."""
    marks = ((name, mark) for name, field in group.model_fields.items() for mark in field.metadata)
    return {name: mark.as_before for name, mark in marks if isinstance(mark, Added)}
