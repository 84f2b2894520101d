"""Turns what users type into validated settings, or into one message that says what to change."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fedrepro.errors import InputError, suggestion

Model = TypeVar("Model", bound=BaseModel)
Hint = Callable[[str], str]
"""A hint takes the name of a misplaced setting, and says where it belongs or returns ""."""


def validated(
    model: type[Model], values: Mapping[str, Any], where_it_belongs: Hint = lambda _: ""
) -> Model:
    """Return the values as a `model`, or raise an InputError with a line for each bad setting."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines: dict[str, str] = {}
        for details in error.errors():
            path, group = locate(model, details["loc"])
            problem = problem_in_words(details, path, group, where_it_belongs)
            setting = ".".join(path)
            lines.setdefault(setting, f"{setting}: {problem}" if setting else problem)
        raise InputError("\n".join(lines.values())) from error


def problem_in_words(
    details: ErrorDetails, path: list[str], group: type[BaseModel], where_it_belongs: Hint
) -> str:
    """Return one of pydantic's errors as a sentence for the user."""
    match details["type"]:
        case "extra_forbidden":
            hint = where_it_belongs(path[-1]) or suggestion(path[-1], group.model_fields)
            return f"there is no such setting here. {hint}"
        case "missing":
            return "this setting is required."
        case "value_error":
            return str(details["ctx"]["error"])
    wanted = details["msg"].replace("Input ", "").replace("valid tuple", "list")
    return f"{wanted}, not {details['input']!r}."


def locate(
    model: type[BaseModel], location: tuple[int | str, ...]
) -> tuple[list[str], type[BaseModel]]:
    """Return the names of the settings on the way to an error, and the group of the last one."""
    if not location:
        return [], model
    name = str(location[0])
    inner_group = group_under(model, name)
    if inner_group is None or len(location) == 1:
        return [name], model
    path, group = locate(inner_group, location[1:])
    return [name, *path], group


def group_under(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    """Return the group of settings that a setting holds, such as `dataset`, if it holds one."""
    if name not in model.model_fields:
        return None
    annotation = model.model_fields[name].annotation
    for kind in (annotation, *get_args(annotation)):  # a group may be optional
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind
    return None


def as_list(typed: object) -> list[object]:
    """Return the values of a setting that takes a list, one value, or null."""
    if typed is None:
        return []
    return typed if isinstance(typed, list) else [typed]


def duplicates(values: Iterable[Hashable]) -> list[Hashable]:
    """Return the values that occur more than once."""
    return [value for value, times in Counter(values).items() if times > 1]
