"""How 271c721.tar.xz was made: a user's folder, as the release 271c721 left it.

Usage, in an empty folder: PYTHONPATH=CHECKOUT_OF_271c721/src python make_271c721.py ARCHIVE
"""

import subprocess
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import safetensors.torch
import timm
import torch
import yaml
from fedrepro.plan.config import load_config

import fedrepro
from fedrepro.api import make
from fedrepro.engine.loop import Run
from fedrepro.plan.planner import make_plan

TINY = {
    "dataset": {"name": "fashion-mnist-sample", "max_train": 120, "max_test": 50},
    "model": "mlp",
    "image_size": 4,
    "device": "cpu",
    "rounds": 4,
    "seeds": [1],
}
FITS = {"warmup_rounds": 1, "refit_every": 2, "warmup_steps": 5, "refit_steps": 5}
SELECTION = TINY | {
    "name": "selection",
    "extends": "fedcor/fashion-mnist-2spc",
    "clients": 6,
    "clients_per_round": 2,
    "method_settings": {"fedcor": FITS, "fedcor-2023": FITS, "gaussian-check": {"cohorts": 10}},
}
SEMI = TINY | {
    "name": "semi",
    "extends": "cbafed/fashion-mnist",
    "clients": 2,
    "warmup_epochs": 4,
    "local_epochs": 1,
    "method_settings": {"rscfed": {"subset_size": 2}},
}
SELECTORS = ["random", "afl", "powd", "fedcor", "fedcor-2023", "gaussian-check"]
METHODS = ["fedavg-upper", "fed-consist", "fed-consist-fixed", "fedirm", "rscfed", "pseudo-label"]
PRETRAINED = "test_resnet.r160_in1k"
FILES = {
    "study": [SELECTION | {"methods": ["powd", "fedcor"]}],
    "own": [SELECTION | {"methods": ["mine.py:First"]}],
    "pretrained": [
        SELECTION
        | {"methods": ["random"], "model": f"timm/{PRETRAINED}", "pretrained": True}
        | {"image_size": 16, "rounds": 1}
    ],
    "notebook": [SELECTION | {"methods": ["afl"]}],
    "unfinished": [
        SELECTION | {"methods": SELECTORS, "seeds": [2]},
        SEMI | {"methods": [*METHODS, "cbafed"]},
        SEMI | {"name": "warm-up", "methods": ["fedavg-residual"], "seeds": [2]},
        TINY | {"name": "central", "extends": "fedcor/fashion-mnist-central"},
    ],
}
MINE = """from fedrepro import Selector


class First(Selector):
    def select(self, server, count):
        return list(range(count))
"""


def advance(run, really=Run.advance):
    if run.server.round == 2:
        raise KeyboardInterrupt
    really(run)


for name, studies in FILES.items():
    settings = {"studies": studies, "checkpoint_seconds": 0, "data_dir": "weights"}
    Path(f"{name}.yaml").write_text(yaml.safe_dump(settings))
Path("mine.py").write_text(MINE)
Path("weights").mkdir()
stock = timm.create_model(PRETRAINED).state_dict()
flat = {name: torch.full_like(each, 0.01) for name, each in stock.items()}  # to pack small
safetensors.torch.save_file(flat, f"weights/{PRETRAINED}.safetensors")

for name in ("study", "own", "pretrained"):
    undrawn = [] if name == "study" else ["--omit-from", "figures"]
    subprocess.run([sys.executable, "-m", "fedrepro", "run", f"{name}.yaml", *undrawn], check=True)
fedrepro.train("notebook.yaml", "selection", "afl", 1)
for job in make_plan(load_config(Path("unfinished.yaml").absolute())).unfinished():
    if job.kind != "run" and not job.title.startswith("warm-up: Supervised"):
        make(job)
    elif not job.title.startswith("warm-up: FedAvg+"):
        with patch.object(Run, "advance", advance), suppress(KeyboardInterrupt):
            make(job)

for path in Path("results/cache/run").glob("*/weights.safetensors"):
    if path.stat().st_size > 1e6:
        path.unlink()
for path in Path("results/cache").glob("*/*/checkpoint.previous.pt"):
    path.unlink()
with tarfile.open(sys.argv[1], "w:xz") as archive:
    for path in sorted(Path().glob("[!._]*")):
        archive.add(path)
