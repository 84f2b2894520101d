"""What the text of users' code tells of the ways in which it uses the engine.

A correction asks about these traits, so that it trains again only the runs that it may concern.
"""

import ast
import sys
from dataclasses import dataclass

from fedrepro.engine.algorithm import Component, Method
from fedrepro.engine.training import Training
from fedrepro.plugins.fingerprint import Fingerprinter, is_users, mentioned_modules, parse
from fedrepro.plugins.loading import Reference

OF_PLAIN_TORCH = {"model", "backward", "requires_grad", "requires_grad_"}
OF_PLAIN_TORCH |= {"Module", "Parameter", "Sequential", "Linear"}
"""Code that handles a model or its gradients by itself has one of these words."""
OF_UNSEEN_READS = {"from_file", "io", "ops", "ctypes", "subprocess", "system", "popen"}
OF_UNSEEN_READS |= {"fork", "multiprocessing", "ProcessPoolExecutor", "DataLoader"}
SEEN_LIBRARIES = {"fedrepro", "numpy", "pydantic", "safetensors", "scipy", "sklearn", "timm"}
SEEN_LIBRARIES |= {"torch", "torchvision", "yaml", *sys.stdlib_module_names}
"""Whatever these open was always seen, but for the words above."""


@dataclass(frozen=True)
class Wording:
    """The words of a user's file, and of the helpers that it imports."""

    names: frozenset[str]
    """Of attributes, and of what is imported."""
    libraries: frozenset[str]
    calls_by_default: frozenset[str]
    """The methods that it calls with one argument, and so with no `discard`."""


def wording_of(reference: Reference) -> Wording:
    files = list(filter(is_users, Fingerprinter().files([reference.source])))
    nodes = [node for path in files for node in ast.walk(parse(path))]
    modules = {module for path in files for module in mentioned_modules(parse(path))}
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {part for module in modules for part in module.split(".")}
    helpers = {"", *(path.stem for path in files), *(path.parent.name for path in files)}
    libraries = {module.partition(".")[0] for module in modules} - helpers
    calls = {
        node.func.attr
        for node in nodes
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and len(node.args) + len(node.keywords) == 1
    }
    return Wording(frozenset(names), frozenset(libraries), frozenset(calls))


def reading_traits(wording: Wording) -> list[str]:
    may_read_unseen = wording.libraries - SEEN_LIBRARIES or wording.names & OF_UNSEEN_READS
    return ["unseen reads"] if may_read_unseen else []


def has_other_defaults(component: Component, wording: Wording) -> bool:
    """A method's round used to discard `fedavg`, and all other hooks kept `train` and `client`."""
    has_own_round = isinstance(component, Method) and component.overrides("round")
    if has_own_round and "fedavg" in wording.calls_by_default:
        return True
    only_has_a_round = isinstance(component, Method) and not component.is_semi_supervised
    return not only_has_a_round and bool(wording.calls_by_default & {"train", "client"})


def component_traits(component: Component, wording: Wording, training: Training) -> list[str]:
    traits = reading_traits(wording)
    if has_other_defaults(component, wording):
        traits.append("default turns")
    if "importance" in wording.calls_by_default and training.averaging == "equal":
        traits.append("equal importance")
    if wording.names & OF_PLAIN_TORCH:
        traits.append("plain torch")
    if isinstance(component, Method) and component.has_personal_models:
        traits.append("personal models")
    return traits
