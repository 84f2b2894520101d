"""Turns what users type into validated settings, or into one message that says what to change."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from fedrepro.errors import InputError, suggestion

Model = TypeVar("Model", bound=BaseModel)


def validated(
    model: type[Model], values: Mapping[str, Any], elsewhere: Callable[[str], str] = lambda _: ""
) -> Model:
    """`elsewhere` says where to put settings that exist, but not in `model`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for each in error.errors():
            path, owner = locate(model, each["loc"])
            if each["type"] == "extra_forbidden":
                typed = path[-1]
                hint = elsewhere(typed) or suggestion(typed, owner.model_fields)
                text = f"there is no such setting here. {hint}"
            elif each["type"] == "missing":
                text = "this setting is required."
            elif each["type"] == "value_error":
                text = str(each["ctx"]["error"])
            else:
                wanted = each["msg"].replace("Input ", "").replace("valid tuple", "list")
                text = f"{wanted}, not {each['input']!r}."
            name = ".".join(path)
            problems.setdefault(name, f"{name}: {text}" if name else text)
        raise InputError("\n".join(problems.values())) from error


def locate(
    model: type[BaseModel], location: tuple[int | str, ...]
) -> tuple[list[str], type[BaseModel]]:
    """The settings on the way to an error, and the group that the last one is in."""
    if not location:
        return [], model
    field = model.model_fields.get(str(location[0]))
    kind = field.annotation if field else None
    for inner in (kind, *get_args(kind)) if location[1:] else ():  # a group may be optional
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            path, owner = locate(inner, location[1:])
            return [str(location[0]), *path], owner
    return [str(location[0])], model
