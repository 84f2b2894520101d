"""Lists the names by which users choose algorithms and models.

A built-in is listed as a string, so that it is imported only when it is used.
"""

from importlib import import_module
from pathlib import Path

from fedrepro.errors import InputError, suggestion
from fedrepro.plugins.built_in_models import MODELS, TIMM
from fedrepro.plugins.loading import Reference, users_reference

METHODS = {
    "fedavg": "fedrepro.engine.algorithm:Method",
    "random": "fedrepro.selection.uniform:Uniform",
    "afl": "fedrepro.selection.afl:Afl",
    "powd": "fedrepro.selection.powd:PowD",
    "fedcor": "fedrepro.selection.fedcor:FedCor",
    "fedcor-2023": "fedrepro.selection.fedcor:FedCor2023",
    "clustered": "fedrepro.selection.clustered:Clustered",
    "divfl": "fedrepro.selection.divfl:DivFl",
    "oort": "fedrepro.selection.oort:Oort",
    "hics": "fedrepro.selection.hics:Hics",
    "gaussian-check": "fedrepro.selection.gaussian_check:GaussianCheck",
    "central": "fedrepro.engine.central:Central",
    "fedavg-upper": "fedrepro.semisupervised.bounds:UpperBound",
    "fedavg-lower": "fedrepro.semisupervised.bounds:LowerBound",
    "fedavg-residual": "fedrepro.semisupervised.bounds:Residual",
    "fed-consist": "fedrepro.semisupervised.fed_consist:FedConsist",
    "fed-consist-fixed": "fedrepro.semisupervised.fed_consist:FedConsistFixed",
    "fedirm": "fedrepro.semisupervised.fedirm:FedIrm",
    "rscfed": "fedrepro.semisupervised.rscfed:RscFed",
    "pseudo-label": "fedrepro.semisupervised.pseudo_label:PseudoLabel",
    "cbafed": "fedrepro.semisupervised.cbafed:CbaFed",
    "flexmatch": "fedrepro.semisupervised.flexmatch:FlexMatch",
    "fixmatch": "fedrepro.semisupervised.fixmatch:FixMatch",
    "sage": "fedrepro.semisupervised.sage:Sage",
}
SELECTORS = {name: target for name, target in METHODS.items() if ".selection." in target}
OPTIMISERS = {
    "fedavg": "fedrepro.engine.algorithm:Optimiser",
    "fedprox": "fedrepro.optimisers.fedprox:FedProx",
    "scaffold": "fedrepro.optimisers.scaffold:Scaffold",
    "fedavgm": "fedrepro.optimisers.fedavgm:FedAvgM",
    "fedadam": "fedrepro.optimisers.fedadam:FedAdam",
    "fedyogi": "fedrepro.optimisers.fedadam:FedYogi",
}
BY_ROLE = {"method": METHODS, "selector": SELECTORS, "optimiser": OPTIMISERS}
TIMM_ALIASES = {"vit-tiny": "vit_tiny_patch16_224.augreg_in21k_ft_in1k"}


def component_name(typed: str, role: str = "method") -> str:
    """Return a built-in's name as it is listed here. The name of a user's class stays as typed."""
    name = typed.strip()
    if ".py" in name:
        return name
    lower = name.lower()
    if lower in BY_ROLE[role]:
        return lower
    if lower in OPTIMISERS:
        hint = f"It is an optimiser, as in {{method: random, optimiser: {lower}}}."
    elif role == "optimiser" and lower in ("sgd", "adam", "adamw"):
        hint = f"For the clients' own steps, set `client_optimiser: {lower}`."
    else:
        hint = suggestion(name, BY_ROLE[role])
    raise InputError(f"There is no {role} '{name}'. {hint}")


def component_reference(name: str, base: Path, role: str = "method") -> Reference:
    """Return where the class is that a name stands for. A user's file is relative to `base`."""
    reference = users_reference(name, base)
    if reference:
        return reference
    if name not in BY_ROLE[role]:
        raise InputError(f"There is no {role} '{name}'. Name your own as file.py:Class.")
    return Reference(BY_ROLE[role][name])


def built_in_ancestor(kind: type) -> str | None:
    """Return the name of the nearest built-in method that a class is, or inherits from."""
    names = {target: name for name, target in METHODS.items()}
    for ancestor in kind.__mro__:
        target = f"{ancestor.__module__}:{ancestor.__name__}"
        if target in names:
            return names[target]
    return None


def model_name(typed: str) -> str:
    """Return a model's name, with an alias replaced by timm's own name."""
    return f"timm/{TIMM_ALIASES[typed]}" if typed in TIMM_ALIASES else typed


def model_reference(typed: str, base: Path) -> tuple[Reference, str | None]:
    """Return what builds a model, and timm's name for the model if it is one of timm's."""
    reference = users_reference(typed, base)
    if reference:
        reference.load()
        return reference, None
    if typed in MODELS:
        return Reference(MODELS[typed]), None
    if typed in TIMM_ALIASES:
        return Reference(TIMM), TIMM_ALIASES[typed]
    name = typed.removeprefix("timm/")
    try:
        import_module("timm").models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        hint = suggestion(typed, [*MODELS, *TIMM_ALIASES])
        raise InputError(f"model: neither fedrepro nor timm has '{typed}'. {hint}") from None
    return Reference(TIMM), name
