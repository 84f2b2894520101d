"""Finds where a study names something of its user's: code, data, or another file."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from fedrepro.config.presets import Values
from fedrepro.data.spec import DataSpec
from fedrepro.plugins.loading import Reference

CODE_NAME = re.compile(r".+\.py\s*:\s*\w+\s*")
"""A user's class or function is named as `file.py:Name`."""
CODE_SETTINGS = ("method", "selector", "optimiser", "model", "partition")
FREE_TEXT_SETTINGS = ("name", "extends", "note", "label", "baseline")


class StudyRewriter:
    """A rewriter goes through a study as it was typed, and calls a hook for each thing it names.

    The hooks are `code`, `dataset`, `partition_file` and `setting`. Each returns what stands in
    place of the typed value. Here they change nothing, and a subclass overrides them.
    """

    def __init__(self, base: Path) -> None:
        self.base = base
        """The study's relative paths start from this folder."""

    def code(self, typed: str, reference: Reference) -> str:
        """Rewrite the name of a user's class or function."""
        return typed

    def dataset(self, typed: Any, spec: DataSpec) -> Any:
        """Rewrite a data set, be it built in or a user's."""
        return typed

    def partition_file(self, typed: str, path: Path) -> str:
        """Rewrite the path of a file that lists each client's images."""
        return typed

    def setting(self, name: str, typed: Any) -> Any:
        """Rewrite any other setting. A plug-in's may hold a path."""
        return typed

    def rewritten(self, stated: Values) -> Values:
        """Return a study, or a method's settings, with each value rewritten."""
        return {name: self.rewritten_value(name, typed) for name, typed in stated.items()}

    def rewritten_value(self, name: str, typed: Any) -> Any:
        """Go into a value that holds further settings, or else pass it to its hook."""
        match name, typed:
            case "methods", list():
                return self.rewritten_list("method", typed)
            case "method", dict():
                return self.rewritten(typed)
            case "selector" | "optimiser", {"name": class_name}:
                return self.rewritten(typed) | {"name": self.rewritten_value(name, class_name)}
            case "sweep", dict():
                return {swept: self.rewritten_list(swept, typed[swept]) for swept in typed}
            case "method_settings", dict():
                return {
                    self.rewritten_value("method", method): self.rewritten(settings)
                    for method, settings in typed.items()
                }
            case "dataset", _ if is_a_dataset(typed):
                spec = DataSpec.model_validate(typed).resolved(self.base)
                return self.dataset(typed, spec)
            case "partition", str() if typed.lower().endswith(".json"):
                return self.partition_file(typed, self.path_of(typed))
            case _, str() if name in CODE_SETTINGS and CODE_NAME.fullmatch(typed):
                return self.code(typed, self.reference_of(typed))
            case _, str() if name in FREE_TEXT_SETTINGS:
                return typed
        _, _, bare_name = str(name).rpartition(".")  # A name may be such as `optimiser.mu`.
        return self.setting(bare_name, typed)

    def rewritten_list(self, name: str, typed: Any) -> Any:
        """Rewrite each of a list of values for one setting. Anything but a list stays as it is."""
        if not isinstance(typed, list):
            return typed
        return [self.rewritten_value(name, item) for item in typed]

    def path_of(self, typed: str) -> Path:
        return (self.base / Path(typed.strip()).expanduser()).resolve()

    def reference_of(self, typed: str) -> Reference:
        """Return the reference for a `file.py:Name`, whether or not its file is there."""
        file, _, name = typed.rpartition(":")
        path = self.path_of(file)
        return Reference(f"{path.name}:{name.strip()}", str(path.parent))


class TypedSetting(NamedTuple):
    """This is a setting as a configuration states it, with the folder that its paths start from."""

    name: str
    value: Any
    base: Path


class StudyInputs(StudyRewriter):
    """This class lists the code, data and files that studies name, and opens or runs none."""

    def __init__(self) -> None:
        super().__init__(Path())
        self.references: list[Reference] = []
        self.datasets: list[DataSpec] = []
        self.partitions: list[Path | Reference] = []
        self.settings: list[TypedSetting] = []
        """All other settings are kept too, as any of a plug-in's may hold a path."""

    def add(self, stated: Values, base: Path) -> None:
        """Add what a study names, whose relative paths start from `base`."""
        self.base = base
        self.rewritten(stated)

    def rewritten_value(self, name: str, typed: Any) -> Any:
        # The hook `code` is not told that a function is a partition.
        if name == "partition" and CODE_NAME.fullmatch(str(typed)):
            add_once(self.partitions, self.reference_of(typed))
        return super().rewritten_value(name, typed)

    def code(self, typed: str, reference: Reference) -> str:
        add_once(self.references, reference)
        return typed

    def dataset(self, typed: Any, spec: DataSpec) -> Any:
        add_once(self.datasets, spec)
        return typed

    def partition_file(self, typed: str, path: Path) -> str:
        add_once(self.partitions, path)
        return typed

    def setting(self, name: str, typed: Any) -> Any:
        self.settings.append(TypedSetting(name, typed, self.base))
        return typed


def add_once(items: list[Any], item: object) -> None:
    if item not in items:
        items.append(item)


def is_a_dataset(typed: object) -> bool:
    """Return whether a value describes a data set. A plug-in may have its own `dataset` setting."""
    try:
        DataSpec.model_validate(typed)
    except ValidationError:
        return False
    return True


def looks_like_a_path(text: str) -> bool:
    """Return whether a text has a slash, or a suffix that starts with a letter, unlike `0.5`."""
    suffix = Path(text).suffix.removeprefix(".")
    return "/" in text or (suffix != "" and suffix[0].isalpha())


def texts_in(value: object) -> Iterator[str]:
    """Yield each text in a setting's value, however deep in its lists and dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a setting's value, with each text in it changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return value
