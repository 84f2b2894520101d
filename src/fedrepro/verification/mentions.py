"""The places at which a study names something of its user's: code, data, or another file."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fedrepro.config.presets import Values
from fedrepro.data.spec import DataSpec
from fedrepro.plugins.loading import Reference

NAMES_CODE = re.compile(r".+\.py\s*:\s*\w+\s*")
TAKE_CODE = ("method", "selector", "optimiser", "model", "partition")
FREE_TEXT = ("name", "extends", "note", "label", "baseline")


class Rewriter:
    """Goes through a study as it was typed. A subclass says what becomes of each such place."""

    def __init__(self, base: Path) -> None:
        self.base = base

    def code(self, typed: str, reference: Reference) -> str:
        return typed

    def dataset(self, typed: Any, spec: DataSpec) -> Any:
        return typed

    def partition_file(self, typed: str, path: Path) -> str:
        return typed

    def setting(self, name: str, typed: Any) -> Any:
        """Any other setting comes here. A plug-in's may hold a path."""
        return typed

    def rewritten(self, stated: Values) -> Values:
        return {name: self.value(name, typed) for name, typed in stated.items()}

    def value(self, name: str, typed: Any) -> Any:
        match name, typed:
            case "methods", list():
                return [self.value("method", entry) for entry in typed]
            case "method", dict():
                return self.rewritten(typed)
            case "selector" | "optimiser", {"name": part}:
                return self.rewritten(typed) | {"name": self.value(name, part)}
            case "sweep", dict():
                return {swept: self.values(swept, listed) for swept, listed in typed.items()}
            case "method_settings", dict():
                return {self.value("method", key): self.rewritten(typed[key]) for key in typed}
            case "dataset", _ if is_data(typed):
                return self.dataset(typed, DataSpec.model_validate(typed).resolved(self.base))
            case "partition", str() if typed.lower().endswith(".json"):
                return self.partition_file(typed, self.path_of(typed))
            case _, str() if name in TAKE_CODE and NAMES_CODE.fullmatch(typed):
                return self.code(typed, self.reference_of(typed))
            case _, str() if name in FREE_TEXT:
                return typed
        return self.setting(str(name).rpartition(".")[2], typed)

    def values(self, name: str, listed: Any) -> Any:
        if not isinstance(listed, list):
            return listed
        return [self.value(name, typed) for typed in listed]

    def path_of(self, typed: str) -> Path:
        return (self.base / Path(typed.strip()).expanduser()).resolve()

    def reference_of(self, typed: str) -> Reference:
        """Return the reference, whether or not its file is there."""
        file, _, name = typed.rpartition(":")
        path = self.path_of(file)
        return Reference(f"{path.name}:{name.strip()}", str(path.parent))


class Mentions(Rewriter):
    """Lists what some studies name. It opens no file and runs no code."""

    def __init__(self) -> None:
        super().__init__(Path())
        self.references: list[Reference] = []
        self.datasets: list[DataSpec] = []
        self.partitions: list[Path | Reference] = []
        self.settings: list[tuple[str, Any, Path]] = []
        """Each other setting's name, its value, and the folder of the file that states it."""

    def add(self, stated: Values, base: Path) -> None:
        self.base = base
        self.rewritten(stated)

    def value(self, name: str, typed: Any) -> Any:
        if name == "partition" and NAMES_CODE.fullmatch(str(typed)):
            add_once(self.partitions, self.reference_of(typed))
        return super().value(name, typed)

    def code(self, typed: str, reference: Reference) -> str:
        add_once(self.references, reference)
        return typed

    def dataset(self, typed: Any, spec: DataSpec) -> Any:
        add_once(self.datasets, spec)

    def partition_file(self, typed: str, path: Path) -> str:
        add_once(self.partitions, path)
        return typed

    def setting(self, name: str, typed: Any) -> Any:
        self.settings.append((name, typed, self.base))


def add_once(items: list[Any], item: object) -> None:
    if item not in items:
        items.append(item)


def is_data(typed: object) -> bool:
    """A plug-in may have a setting of its own that is called `dataset`."""
    try:
        DataSpec.model_validate(typed)
    except ValidationError:
        return False
    return True


def looks_like_a_path(text: str) -> bool:
    return "/" in text or Path(text).suffix[1:2].isalpha()


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a setting's value, with each text in it changed."""
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
