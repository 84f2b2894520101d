"""Reads the YAML that users type."""

import re
import unicodedata
from pathlib import Path
from typing import Any, ClassVar

import yaml

from fedrepro.errors import InputError
from fedrepro.settings import TypedFloat

MAX_FILE_BYTES = 1_000_000
MAX_VALUES, MAX_DEPTH = 50_000, 50
ODD_SPACE = re.compile(r"(?:^|^-|:)([^\S \n])|([^\S \n])$")
DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]+\d\d?:\d\d:\d\d.*)?")
# YAML would also read 010 as 8, 1:30 as 90 and NO as false. Those stay text.
PLAIN = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]*",
    "float": r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|-?\.inf|\.nan",
    "merge": "<<",
}


class Refusal(Exception):
    def __init__(self, place: Any, problem: str) -> None:
        super().__init__(f"line {place.start_mark.line + 1}: {problem}.")


class Loader(yaml.SafeLoader):
    """Refuses what YAML would misread in silence, and what would take for ever to expand."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in PLAIN.items()
        ]
    }

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self.values, self.depth, self.setting = 0, 0, ""
        self.sizes: dict[int, int] = {}

    def scan_plain(self) -> Any:
        token = super().scan_plain()
        if odd := ODD_SPACE.search(token.value.replace("\t", " ")):
            name = unicodedata.name(odd[1] or odd[2], "odd space").lower()
            raise Refusal(token, f"this has a {name}, where YAML needs a plain space or none")
        if DATE.fullmatch(token.value):
            try:
                yaml.safe_load(token.value)  # as Snakemake will
            except ValueError:
                raise Refusal(token, f"{token.value} is no date. Put quotes around text") from None
        return token

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self.values  # type: ignore[no-untyped-call]
        self.setting = index.value if isinstance(index, yaml.ScalarNode) else self.setting
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Refusal(event, f"this is nested past the limit of {MAX_DEPTH} levels")
        node = super().compose_node(parent, index)
        self.depth -= 1
        if isinstance(event, yaml.AliasEvent):  # one within its own anchor has no end
            self.values += self.sizes.get(id(node), MAX_VALUES + 1)
        else:
            self.values += 1
            self.sizes[id(node)] = self.values - before
        if self.values > MAX_VALUES:
            aliases = ", counting each alias in full" * isinstance(event, yaml.AliasEvent)
            limit = f"the limit of {MAX_VALUES:,} values{aliases}"
            raise Refusal(event, f"`{self.setting}` takes the file past {limit}")
        return node

    def construct_typed_float(self, node: yaml.ScalarNode) -> TypedFloat:
        number = TypedFloat(self.construct_yaml_float(node))
        number.text = node.value
        return number

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        firsts: dict[str, int] = {}
        for index, (key, _) in enumerate(node.value):
            if firsts.setdefault(str(key.value), index) < index:
                raise Refusal(key, f"{key.value} is set twice")
        return super().construct_mapping(node, deep)


Loader.add_constructor("tag:yaml.org,2002:float", Loader.construct_typed_float)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        with path.open("rb") as file:
            content = yaml.load(file, Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Refusal as error:
        raise InputError(f"{path}, {error}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML in UTF-8: {error}") from error
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold settings, written as `name: value`.")
    return content or {}
