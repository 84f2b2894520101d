"""Reproduce FedCor and CBAFed. The names in `__all__` are the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Loaded on first use, so that `import fedrepro` does not wait for torch.
PUBLIC = {
    "Client": "fedrepro.engine.client",
    "InputError": "fedrepro.errors",
    "Results": "fedrepro.analysis.results",
    "Selector": "fedrepro.engine.parts",
    "SemiSupervised": "fedrepro.semisupervised.base",
    "Server": "fedrepro.engine.server",
    "Settings": "fedrepro.settings",
    "TrainedRun": "fedrepro.api",
    "Update": "fedrepro.semisupervised.base",
    "average": "fedrepro.engine.weights",
    "class_thresholds": "fedrepro.semisupervised.thresholds",
    "fit_embeddings": "fedrepro.selection.gp",
    "load_results": "fedrepro.analysis.results",
    "load_run": "fedrepro.api",
    "pseudo_labels": "fedrepro.semisupervised.thresholds",
    "select_clients": "fedrepro.selection.gp",
    "tail_classes": "fedrepro.semisupervised.thresholds",
    "train": "fedrepro.api",
}
__all__ = list(PUBLIC)

if TYPE_CHECKING:
    from fedrepro.analysis.results import Results as Results
    from fedrepro.analysis.results import load_results as load_results
    from fedrepro.api import TrainedRun as TrainedRun
    from fedrepro.api import load_run as load_run
    from fedrepro.api import train as train
    from fedrepro.engine.client import Client as Client
    from fedrepro.engine.parts import Selector as Selector
    from fedrepro.engine.server import Server as Server
    from fedrepro.engine.weights import average as average
    from fedrepro.errors import InputError as InputError
    from fedrepro.selection.gp import fit_embeddings as fit_embeddings
    from fedrepro.selection.gp import select_clients as select_clients
    from fedrepro.semisupervised.base import SemiSupervised as SemiSupervised
    from fedrepro.semisupervised.base import Update as Update
    from fedrepro.semisupervised.thresholds import class_thresholds as class_thresholds
    from fedrepro.semisupervised.thresholds import pseudo_labels as pseudo_labels
    from fedrepro.semisupervised.thresholds import tail_classes as tail_classes
    from fedrepro.settings import Settings as Settings
else:

    def __getattr__(name: str) -> object:
        if name not in PUBLIC:
            raise AttributeError(f"module 'fedrepro' has no attribute '{name}'")
        return getattr(import_module(PUBLIC[name]), name)
