"""Sorts the registry's methods by the kind of study that they run in.

A test that must cover every built-in takes them from here, so a new one needs no edit to it.
"""

from fedrepro.config.presets import preset
from fedrepro.config.registry import METHODS, OPTIMISERS
from fedrepro.engine.algorithm import Method
from fedrepro.plugins.loading import Reference


def component(name, **settings):
    """Return a new built-in method or selector."""
    return Reference(METHODS[name]).load().create(settings)


def optimiser(name, **settings):
    """Return a new built-in optimiser."""
    return Reference(OPTIMISERS[name]).load().create(settings)


def is_for_few_labels(name):
    """Return whether a method belongs in a study in which only some images have labels."""
    method = component(name)
    return isinstance(method, Method) and (method.is_semi_supervised or method.sees_all_labels)


def unlisted_methods(studies):
    """Return the built-in methods and selectors that none of these studies lists."""
    listed = set()
    for study in studies:
        inherited, _ = preset(study["extends"])
        for entry in (inherited | study)["methods"]:
            listed.add(entry if isinstance(entry, str) else entry["method"])
    return [name for name in METHODS if name not in listed]


def add_methods(names, all_labelled, few_labelled):
    """Add each method to whichever of the two studies it can run in."""
    for name in names:
        study = few_labelled if is_for_few_labels(name) else all_labelled
        study["methods"].append(name)
