"""Writes a configuration anew from its values. Any path but that of code becomes a placeholder."""

import os
from pathlib import Path
from typing import Any

import yaml

from fedrepro.api.own_code.layout import CodeLayout
from fedrepro.config.presets import Values
from fedrepro.config.sections import Study
from fedrepro.config.studies import Config
from fedrepro.config.yaml_file import Loader
from fedrepro.data.spec import DataSpec
from fedrepro.plugins.loading import Reference
from fedrepro.privacy import without_paths
from fedrepro.settings import TypedFloat
from fedrepro.store.cache import NOTEBOOK_DATA
from fedrepro.verification.study_inputs import StudyRewriter, looks_like_a_path, with_texts


class Dumper(yaml.SafeDumper):
    """This dumper quotes each text that we or Snakemake would misread, such as `1e-3`."""


for tag, form in Loader.yaml_implicit_resolvers[None]:
    Dumper.add_implicit_resolver(tag, form, None)
Dumper.add_representer(
    TypedFloat,
    lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", number.text),
)


def load_function(spec: DataSpec) -> Reference | None:
    """Return the user's `load()`. What Python wrote for arrays in memory is data, and not code."""
    if not spec.arrays or spec.arrays.suffix.lower() == ".npz":
        return None
    if spec.arrays.is_relative_to(NOTEBOOK_DATA.resolve()):
        return None
    file, _, name = spec.arrays.name.rpartition(":")
    return Reference(f"{file}:{name.strip()}", str(spec.arrays.parent))


def baseline_is_a_typed_label(study: Study) -> bool:
    labels = [entry.get("label") for entry in study.methods if isinstance(entry, dict)]
    return study.baseline in labels


class PublicConfig(StudyRewriter):
    """A public configuration names the copies in code/, and no private path."""

    def __init__(self, layout: CodeLayout, reads: set[str]) -> None:
        """`reads` has the names of what the runs' code read."""
        super().__init__(Path())
        self.layout = layout
        self.taken_names = layout.top_level_names()
        self.reads = reads
        self.placeholders: dict[object, str] = {}
        self.needs: dict[str, str] = {}
        """Each placeholder's meaning is given in words that reveal no private name."""
        self.originals: dict[str, Path] = {}
        """Each placeholder stands for one of the user's paths."""
        self.renamed: dict[str, str] = {}
        """Each path that the current study names has a new, public text."""

    def text_of(self, config: Config) -> str:
        """Return the public configuration as YAML."""
        values = config.settings.model_dump(
            include={"name", "title", "note"}, exclude_defaults=True
        )
        values["studies"] = [self.study(study) for study in config.studies]
        return yaml.dump(values, Dumper=Dumper, sort_keys=False, allow_unicode=True)

    def study(self, study: Study) -> Values:
        self.base = study.base
        self.renamed = {}
        values = self.rewritten(study.stated)
        if study.note:  # which may have come with `studies_of`
            values["note"] = study.note
        if isinstance(values.get("baseline"), str) and not baseline_is_a_typed_label(study):
            values["baseline"] = self.with_new_names(values["baseline"])
        return values

    def with_new_names(self, baseline: str) -> str:
        """Rename the paths in a method's name, or in a label such as `Rand, model=my/net.py:f`."""
        parts = []
        for part in baseline.split(", "):
            setting, equals, value = part.rpartition("=")
            parts.append(setting + equals + self.renamed.get(value, value))
        return self.renamed.get(baseline, ", ".join(parts))

    def placeholder(self, path: Path, name: str, meaning: str, variety: object = None) -> str:
        """Return a public name for a path. A path that is used in one way always gets the same.

        `variety` tells apart the ways in which it is used.
        """
        if (path, variety) not in self.placeholders:
            placeholder = self.take_name(name)
            self.placeholders[path, variety] = placeholder
            self.needs[placeholder] = meaning
            self.originals[placeholder] = path
        return self.placeholders[path, variety]

    def take_name(self, wanted: str) -> str:
        """Reserve a name in code/: the wanted one, or that with a number if it is taken."""
        stem, suffix = os.path.splitext(wanted)  # noqa: PTH122
        name = wanted
        number = 1
        while name in self.taken_names:
            number += 1
            name = f"{stem}-{number}{suffix}"
        self.taken_names.add(name)
        return name

    def code(self, typed: str, reference: Reference) -> str:
        copy = self.layout.named_copies[Path(reference.source)]
        self.renamed[typed] = copy.with_name(reference.target).as_posix()
        return self.renamed[typed]

    def partition_file(self, typed: str, path: Path) -> str:
        self.renamed[typed] = self.placeholder(path, "clients.json", "a partition file")
        return self.renamed[typed]

    def dataset(self, typed: Any, spec: DataSpec) -> Any:
        if spec.name:
            return typed
        public = dict(typed) if isinstance(typed, dict) else {}
        public.pop("name", None)  # which may stand for `arrays`
        if spec.arrays:
            public["arrays"] = self.arrays(spec.arrays, spec)
        if spec.path:
            public["path"] = self.placeholder(
                spec.path, "files", f"files in the {spec.format} format"
            )
        if spec.table:
            tables = [
                self.placeholder(path, "table.csv", "a table of images") for path in spec.table
            ]
            public["table"] = tables
        if spec.images:
            meaning = "a folder of images"
            if public.pop("ignore", None):
                meaning += ", without those that its authors left out with `ignore`"
            if spec.test_folder:
                meaning += ", with the test set's folder named test"
                public["test_folder"] = "test"
            variety = spec.ignore, spec.test_folder
            public["images"] = self.placeholder(spec.images, "images", meaning, variety)
        return public["arrays"] if public.keys() == {"arrays"} else public

    def arrays(self, path: Path, spec: DataSpec) -> str:
        """Return the public value of `arrays`, which names a function or an .npz file."""
        reference = load_function(spec)
        if reference:
            public = self.code(str(path), reference)
            self.needs[public] = "which is copied, but not any files that it reads"
            return public
        if path.suffix.lower() == ".npz":
            return self.placeholder(path, "data.npz", "the arrays")
        return self.placeholder(path, "data.py", "a file whose load() returns the arrays") + ":load"

    def setting(self, name: str, typed: Any) -> Any:
        return with_texts(typed, lambda text: self.text_in(name, text))

    def text_in(self, name: str, text: str) -> str:
        """Return a text in the setting `name` as it is, or a placeholder if it is a path."""
        if not self.is_a_path(text):
            return text
        path = Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 (which never fails)
        meaning = f"what the setting `{name}` names, in the folder where you type the command"
        if path.is_dir():
            public = self.placeholder(path, "inputs", meaning) + "/"
        else:
            suffix = path.suffix if path.suffix[1:].isalpha() else ".dat"
            public = self.placeholder(path, f"input{suffix}", meaning)
        self.renamed[text] = public
        return public

    def is_a_path(self, text: str) -> bool:
        """Return whether a text is a path. It is not enough that some folder has that name."""
        if not text or not text.isprintable():
            return False
        leaves_the_project = without_paths(text) != text
        if leaves_the_project or (looks_like_a_path(text) and os.access(text, os.F_OK)):
            return True
        name = os.path.normpath(text)
        return any(read == name or read.startswith(f"{name}/") for read in self.reads)
