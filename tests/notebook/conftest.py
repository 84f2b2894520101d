import linecache
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

START = """
import numpy as np
import torch
import fedrepro
from fedrepro import Method, Selector, Settings

rng = np.random.default_rng(0)
labels = np.arange(90) % 3
images = rng.integers(100, size=(90, 8, 8), dtype=np.uint8)
images[np.arange(90), 2 * labels] += 150
data = {"train": (images[:60], labels[:60]), "test": (images[60:], labels[60:])}
STUDY = {"name": "s", "extends": "fedavg/iid", "dataset": data, "model": "mlp", "image_size": 8}
STUDY |= {"clients": 4, "clients_per_round": 2, "rounds": 2, "seeds": [1]}

def train(method, **settings):
    config = {"studies": [STUDY | {"methods": [method]} | settings]}
    return fedrepro.train(config, "s", method, 1)
"""


class Notebook:
    def __init__(self, folder):
        self.folder = folder
        self.restart()

    def restart(self):
        linecache.clearcache()
        config = Config({"HistoryManager": {"enabled": False}})
        self.shell = InteractiveShell(config=config, ipython_dir=str(self.folder / ".ipython"))
        self(START)

    def __call__(self, cell):
        outcome = self.shell.run_cell(cell, store_history=True)
        outcome.raise_error()
        return outcome.result


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Runs cells in IPython, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # as a kernel does
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    return Notebook(tmp_path)
