"""Reads the YAML that users type."""

import re
import unicodedata
from pathlib import Path
from typing import Any, ClassVar

import yaml

from fedrepro.errors import InputError
from fedrepro.settings import TypedFloat

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 50_000
MAX_DEPTH = 50
ODD_SPACE = re.compile(r"(?:^|^-|:)([^\S \n])|([^\S \n])$")
DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]+\d\d?:\d\d:\d\d.*)?")
# YAML would also read 010 as 8, 1:30 as 90 and NO as false. Those stay text.
UNQUOTED_FORMS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]*",
    "float": r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|-?\.inf|\.nan",
    "merge": "<<",
}


class RefusedLine(Exception):
    """A line has a problem. `element` is the token, event or node at which it was seen."""

    def __init__(self, element: Any, problem: str) -> None:
        super().__init__(f"line {element.start_mark.line + 1}: {problem}.")


class Loader(yaml.SafeLoader):
    """This loader refuses what YAML would misread in silence, or take for ever to expand."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$"))
            for tag, form in UNQUOTED_FORMS.items()
        ]
    }

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self.value_count = 0
        self.depth = 0
        self.last_setting = ""
        self.values_in_node: dict[int, int] = {}
        """An alias counts for all the values in its node. The counts are kept by node id."""

    def scan_plain(self) -> Any:
        """Read unquoted text, and refuse any that only looks like a space or a date."""
        token = super().scan_plain()
        odd_space = ODD_SPACE.search(token.value.replace("\t", " "))
        if odd_space:
            name = unicodedata.name(odd_space[1] or odd_space[2], "odd space").lower()
            raise RefusedLine(token, f"this has a {name}, where YAML needs a plain space or none")
        if DATE.fullmatch(token.value):
            try:
                yaml.safe_load(token.value)  # as Snakemake will
            except ValueError:
                raise RefusedLine(
                    token, f"{token.value} is no date. Put quotes around text"
                ) from None
        return token

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Read a value with all that is in it, within the limits on depth and size."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        count_before = self.value_count
        if isinstance(index, yaml.ScalarNode):
            self.last_setting = index.value

        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise RefusedLine(event, f"this is nested past the limit of {MAX_DEPTH} levels")
        node = super().compose_node(parent, index)
        self.depth -= 1

        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias:
            # An alias within its own anchor has no size yet, and no end.
            self.value_count += self.values_in_node.get(id(node), MAX_VALUES + 1)
        else:
            self.value_count += 1
            self.values_in_node[id(node)] = self.value_count - count_before
        if self.value_count > MAX_VALUES:
            limit = f"the limit of {MAX_VALUES:,} values"
            if is_alias:
                limit += ", counting each alias in full"
            raise RefusedLine(event, f"`{self.last_setting}` takes the file past {limit}")
        return node

    def construct_typed_float(self, node: yaml.ScalarNode) -> TypedFloat:
        number = TypedFloat(self.construct_yaml_float(node))
        number.text = node.value
        return number

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Build a mapping, and refuse a name that it has twice."""
        names = set()
        for key, _ in node.value:
            name = str(key.value)
            if name in names:
                raise RefusedLine(key, f"{name} is set twice")
            names.add(name)
        return super().construct_mapping(node, deep)


Loader.add_constructor("tag:yaml.org,2002:float", Loader.construct_typed_float)


def read_yaml(path: Path) -> dict[str, Any]:
    """Return a file's settings, or raise an InputError that says what is wrong with the file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        with path.open("rb") as file:
            content = yaml.load(file, Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except RefusedLine as error:
        raise InputError(f"{path}, {error}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML in UTF-8: {error}") from error
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold settings, written as `name: value`.")
    return content or {}
