"""How 40cc510.tar.xz was made: a user's folder, as the release 40cc510 left it.

Usage, in an empty folder:
PYTHONPATH=CHECKOUT_OF_40cc510/src python make_40cc510.py ARCHIVE
"""

import subprocess
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import yaml
from PIL import Image

import fedrepro
from fedrepro.engine.loop import Run

FITS = {"warmup_rounds": 1, "refit_every": 2, "warmup_steps": 5, "refit_steps": 5}
TINY = {
    "dataset": {"name": "fashion-mnist-sample", "max_train": 120, "max_test": 50},
    "model": "mlp",
    "image_size": 4,
    "device": "cpu",
    "rounds": 4,
    "seeds": [1],
}
SELECTION = TINY | {
    "name": "selection",
    "extends": "fedcor/fashion-mnist-2spc",
    "clients": 6,
    "clients_per_round": 2,
}
BOTH = SELECTION | {"methods": ["powd", "fedcor"], "method_settings": {"fedcor": FITS}}
SEMI = TINY | {
    "name": "semi",
    "extends": "cbafed/fashion-mnist",
    "clients": 2,
    "warmup_epochs": 4,
    "local_epochs": 1,
    "validation": 0.2,
    "methods": ["cbafed", "fedavg-lower"],
}
SCANS = SELECTION | {"methods": ["random"], "clients": 2, "holdout": 0}
LEFT_OUT = ("unfinished/figures", "unfinished/report.html")  # they would double the archive
MINE = """import json

from fedrepro import Selector


class First(Selector):
    def select(self, server, count):
        server.count("tiny", 0.25)
        return json.load(open("picks.txt"))
"""


def write(name, *studies):
    settings = {"studies": list(studies), "checkpoint_seconds": 0}
    Path(f"{name}.yaml").write_text(yaml.safe_dump(settings))


def command(*words):
    subprocess.run([sys.executable, "-m", "fedrepro", *words], check=True)


def advance(run, really=Run.advance):
    if run.server.round == 2:
        raise KeyboardInterrupt
    really(run)


Path("mine.py").write_text(MINE)
Path("picks.txt").write_text("[0, 1]")
for number in range(20):
    folder = Path("Jane_Doe_MRN4711", "ab"[number % 2])
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((4, 4), 10 * number, np.uint8)).save(folder / f"{number}.png")

# AFL's run is set aside when the second command no longer lists it.
write("study", SELECTION | {"methods": ["afl"]})
command("run", "study.yaml", "--until", "collect")
write("study", BOTH)
command("run", "study.yaml")

write("own", SELECTION | {"methods": ["mine.py:First"]})
write("scans", SCANS | {"dataset": {"images": "Jane_Doe_MRN4711"}})
write("semi", SEMI, SELECTION | {"methods": ["random"], "lr": 1e20})
for name in ("own", "scans", "semi"):
    command("run", f"{name}.yaml", "--until", "collect")

write("unfinished", BOTH | {"seeds": [1, 2]})
with patch.object(Run, "advance", advance), suppress(KeyboardInterrupt):
    fedrepro.train("unfinished.yaml", "selection", "powd", 2)
command("report", "unfinished.yaml")
command("publish", "results/unfinished")

with tarfile.open(sys.argv[1], "w:xz") as archive:
    for path in sorted(Path().glob("[!._]*")):
        archive.add(path, filter=lambda entry: None if entry.name.endswith(LEFT_OUT) else entry)
