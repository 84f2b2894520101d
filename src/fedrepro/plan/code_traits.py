"""Reads from the text of users' code the ways in which it uses the engine.

Each way is a trait of the job. A correction asks for a trait, so that it trains again only the
runs that it may concern.
"""

import ast
import sys
from dataclasses import dataclass

from fedrepro.engine.algorithm import Component, Method
from fedrepro.engine.training import Training
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.plugins.loading import Reference
from fedrepro.plugins.locations import is_users
from fedrepro.plugins.syntax import mentioned_modules, parse

PLAIN_TORCH_WORDS = {"model", "backward", "requires_grad", "requires_grad_"}
PLAIN_TORCH_WORDS |= {"Module", "Parameter", "Sequential", "Linear"}
"""Code that handles a model or its gradients by itself has one of these words."""
UNSEEN_READ_WORDS = {"from_file", "io", "ops", "ctypes", "subprocess", "system", "popen"}
UNSEEN_READ_WORDS |= {"fork", "multiprocessing", "ProcessPoolExecutor", "DataLoader"}
"""Code with one of these words may read files in a way that earlier releases did not see."""
SEEN_LIBRARIES = {"fedrepro", "numpy", "pydantic", "safetensors", "scipy", "sklearn", "timm"}
SEEN_LIBRARIES |= {"torch", "torchvision", "yaml", *sys.stdlib_module_names}
"""Reads by these libraries were always seen, unless the code has one of `UNSEEN_READ_WORDS`."""


@dataclass(frozen=True)
class Vocabulary:
    """A vocabulary holds the words of a user's file, and of the helpers that it imports."""

    names: frozenset[str]
    """The code uses these names for attributes, or in its imports."""
    libraries: frozenset[str]
    calls_by_default: frozenset[str]
    """The code calls these methods with one argument, and so leaves `discard` at its default."""


def vocabulary_of(reference: Reference) -> Vocabulary:
    all_files = Fingerprinter().files([reference.source])
    names = set()
    packages = set()
    helpers = {""}  # a relative import has no name before its first dot
    calls = set()
    for path in filter(is_users, all_files):
        helpers |= {path.stem, path.parent.name}
        tree = parse(path)
        for module in mentioned_modules(tree):
            names.update(module.split("."))
            packages.add(module.partition(".")[0])
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute):
                names.add(node.attr)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                argument_count = len(node.args) + len(node.keywords)
                if argument_count == 1:
                    calls.add(node.func.attr)
    return Vocabulary(frozenset(names), frozenset(packages - helpers), frozenset(calls))


def reading_traits(vocabulary: Vocabulary) -> list[str]:
    """Return the trait of code that may read files unseen, if this code has it."""
    other_libraries = vocabulary.libraries - SEEN_LIBRARIES
    if other_libraries or vocabulary.names & UNSEEN_READ_WORDS:
        return ["unseen reads"]
    return []


def relies_on_changed_defaults(component: Component, vocabulary: Vocabulary) -> bool:
    """Return whether the component makes a call whose default for `discard` has changed.

    A method's round used to discard `fedavg`, and all other hooks kept `train` and `client`.
    """
    calls = vocabulary.calls_by_default
    if isinstance(component, Method):
        if component.overrides("round") and "fedavg" in calls:
            return True
        if not component.is_semi_supervised:  # so a round is its only hook
            return False
    return bool(calls & {"train", "client"})


def component_traits(component: Component, vocabulary: Vocabulary, training: Training) -> list[str]:
    """Return the traits of a user's method, selector or optimiser."""
    traits = reading_traits(vocabulary)
    if relies_on_changed_defaults(component, vocabulary):
        traits.append("default turns")
    if "importance" in vocabulary.calls_by_default and training.averaging == "equal":
        traits.append("equal importance")
    if vocabulary.names & PLAIN_TORCH_WORDS:
        traits.append("plain torch")
    if isinstance(component, Method) and component.has_personal_models:
        traits.append("personal models")
    return traits
