"""Turns what users type into validated settings, or into one message that says what to change."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from fedrepro.errors import InputError, suggestion
from fedrepro.settings import TypedFloat

Model = TypeVar("Model", bound=BaseModel)
MAX_FILE_BYTES = 1_000_000
# YAML would also read 010 as 8, 1:30 as 90 and NO as false. Those stay text.
PLAIN = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]*",
    "float": r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|-?\.inf|\.nan",
    "merge": "<<",
}


class Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in PLAIN.items()
        ]
    }

    def construct_typed_float(self, node: yaml.ScalarNode) -> TypedFloat:
        number = TypedFloat(self.construct_yaml_float(node))
        number.text = node.value
        return number

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [str(key.value) for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if names.index(names[index]) < index:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
        return super().construct_mapping(node, deep)


Loader.add_constructor("tag:yaml.org,2002:float", Loader.construct_typed_float)


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in the file a problem is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        with path.open("rb") as file:
            content = yaml.load(file, Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML in UTF-8: {error}") from error
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold settings, written as `name: value`.")
    return content or {}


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
    inner = field.annotation if field else None
    if location[1:] and isinstance(inner, type) and issubclass(inner, BaseModel):
        path, owner = locate(inner, location[1:])
        return [str(location[0]), *path], owner
    return [str(location[0])], model
