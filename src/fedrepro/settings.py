"""The base of every group of settings."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator


@dataclass(frozen=True)
class Added:
    """Annotates a setting that the first release lacked. At this value it is in no key."""

    as_before: object


class TypedFloat(float):
    """A number from a file that remembers its digits, since `1.10` may be a name."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Settings(BaseModel):
    """Typed, immutable settings. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _as_typed(cls, typed: Any, validate: Callable[[Any], Any]) -> Any:
        """Digits are a number where one is wanted, and otherwise a name."""
        try:
            return plainly_read(typed, validate(typed))
        except ValueError:
            if (text := digits_as_names(typed)) != typed:
                with suppress(ValueError):
                    return plainly_read(text, validate(text))
            raise


def digits_as_names(typed: Any) -> Any:
    if isinstance(typed, list):
        return [digits_as_names(each) for each in typed]
    return repr(typed) if type(typed) in (int, TypedFloat) else typed


def plainly_read(typed: Any, value: Any) -> Any:
    """Refuse a number read from `true`, `010` or, for a count, `2.000`."""
    if isinstance(typed, list) and isinstance(value, list | tuple):
        for pair in zip(typed, value, strict=False):
            plainly_read(*pair)
    elif type(value) in (int, float) and isinstance(typed, bool | str | TypedFloat):
        form = r"[+-]?(?!0\d)[\d_]+" if isinstance(value, int) else r"[+-]?(?!0\d)[\d.].*"
        if not re.fullmatch(form, str(typed).strip()):
            wanted = "whole number" if isinstance(value, int) else "number"
            raise ValueError(
                f"'{typed}' is not plainly a {wanted}. If you mean {value}, write that."
            )
    return value


def as_before(group: type[BaseModel]) -> dict[str, object]:
    """For each added setting, the value at which all is computed as it was without it."""
    marks = ((name, mark) for name, field in group.model_fields.items() for mark in field.metadata)
    return {name: mark.as_before for name, mark in marks if isinstance(mark, Added)}
