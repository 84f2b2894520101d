"""Defines the base class of every group of settings."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

PLAIN_NUMBERS = {
    int: ("whole number", r"[+-]?(?!0\d)[\d_]+"),
    float: ("number", r"[+-]?(?!0\d)[\d.].*"),
}
"""Each type of number has a name for messages, and a pattern for how it is plainly written."""


@dataclass(frozen=True)
class Added:
    """This marks a setting that the first release lacked. At this value, it is in no key."""

    as_before: object


class TypedFloat(float):
    """A typed float remembers the text that it was read from, as `1.10` may be meant as a name."""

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
        """Take digits for a number where one is wanted, and otherwise for a name."""
        try:
            return plainly_read(typed, validate)
        except ValueError:
            names = digits_as_names(typed)
            if names != typed:
                with suppress(ValueError):
                    return plainly_read(names, validate)
            raise


def digits_as_names(typed: Any) -> Any:
    """Return a number, or each number of a list, as the text that was typed."""
    if isinstance(typed, list):
        return [digits_as_names(element) for element in typed]
    return repr(typed) if type(typed) in (int, TypedFloat) else typed


def plainly_read(typed: Any, validate: Callable[[Any], Any]) -> Any:
    """Return the validated value, unless it has a number that was not plainly typed as one."""
    value = validate(typed)
    check_plain_numbers(typed, value)
    return value


def check_plain_numbers(typed: Any, value: Any) -> None:
    """Refuse a number that was read from `true`, `010` or, for a count, `2.000`."""
    if isinstance(typed, list) and isinstance(value, list | tuple):
        for typed_element, element in zip(typed, value, strict=False):
            check_plain_numbers(typed_element, element)
    elif type(value) in PLAIN_NUMBERS and isinstance(typed, bool | str | TypedFloat):
        noun, form = PLAIN_NUMBERS[type(value)]
        if not re.fullmatch(form, str(typed).strip()):
            raise ValueError(f"'{typed}' is not plainly a {noun}. If you mean {value}, write that.")


def as_before(group: type[BaseModel]) -> dict[str, object]:
    """Return the value of each added setting that gives the results from before it was added."""
    values = {}
    for name, field in group.model_fields.items():
        for mark in field.metadata:
            if isinstance(mark, Added):
                values[name] = mark.as_before
    return values
