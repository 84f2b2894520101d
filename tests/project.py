"""A user's folder, in which tests type commands."""

import copy
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import yaml
from as_released import CODE, copy_code

ROOT = Path(__file__).resolve().parents[1]
SMALL = {"name": "fashion-mnist-sample", "max_train": 400, "max_test": 100}
SELECTION = {
    "name": "selection",
    "extends": "fedcor/fashion-mnist-2spc",
    "dataset": SMALL,
    "clients": 10,
    "clients_per_round": 2,
    "rounds": 4,
    "seeds": [1],
    "device": "cpu",
    "methods": ["powd", "fedcor"],
    "method_settings": {"fedcor": {"warmup_rounds": 2}},
}
SEMI = {
    "name": "semi",
    "extends": "cbafed/fashion-mnist",
    "dataset": SMALL,
    "model": "small-cnn",
    "clients": 5,
    "warmup_epochs": 3,
    "local_epochs": 1,
    "rounds": 2,
    "seeds": [1],
    "device": "cpu",
    "methods": ["cbafed"],
}
HELD_SELECTOR = """
import os, time
from fedrepro import Selector

class Held(Selector):
    '''Waits in each round that the test has put a file for, so that no event comes too late.'''

    def select(self, server, count):
        while os.access(f"hold-{server.round}", os.F_OK):
            time.sleep(0.05)
        return server.rng().choice(server.clients, count, replace=False)
"""
HELD = SELECTION | {"methods": ["held.py:Held"], "rounds": 8}
STALE = "A file that is derived from the source is out of date. Run tools/generate."
UNDRAWN = ("--omit-from", "collect")  # drawing is most of a tiny study's time


def as_in_a_terminal():
    """Ctrl-C is ignored in a process that a script has put in the background."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def listed_only(study):
    """Without the `method_settings` of methods that it no longer lists, which are refused."""
    entries = [
        each if isinstance(each, dict) else {"method": each} for each in study.get("methods", [])
    ]
    names = {entry["method"] for entry in entries}
    settings = study.get("method_settings", {})
    return study | {"method_settings": {name: settings[name] for name in settings.keys() & names}}


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.results = self.folder / "results" / "study"
        self.cache = self.folder / "results" / "cache"
        self.prefix = []
        self.environment = {}

    def copy_code(self):
        """Give it a checkout of its own, which tests may edit."""
        copy_code(CODE, self.folder)

    def configure(self, *studies, **settings):
        content = {**settings, "studies": copy.deepcopy(list(map(listed_only, studies)))}
        (self.folder / "study.yaml").write_text(yaml.safe_dump(content))

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def start(self, *arguments, **options):
        own_code = (self.folder / "src").exists() and arguments[0] != "snakemake"
        source = self.folder / "src" if own_code else CODE / "src"  # the Snakefile finds its own
        return subprocess.Popen(
            [*self.prefix, sys.executable, "-m", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(source)} | self.environment,
            text=True,
            start_new_session=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options,
        )

    def python(self, *arguments, fails=False, **options):
        process = self.start(*arguments, **options)
        output = process.communicate()[0]
        assert bool(process.returncode) == fails, output
        return output

    def fedrepro(self, *arguments, **options):
        return self.python("fedrepro", *arguments, **options)

    def run(self, *arguments, **options):
        return self.fedrepro("run", "study.yaml", *arguments, **options)

    def trains(self, *arguments):
        return trainings(self.run(*arguments))

    def table(self, name):
        return pd.read_csv(self.results / f"{name}.csv")

    def outcomes(self):
        """Each finished run's weights and rows, byte for byte."""
        return {
            record.parent.name: [
                (record.parent / name).read_bytes()
                for name in ("weights.safetensors", "rounds.csv")
            ]
            for record in self.cache.glob("run/*/record.json")
        }

    def await_round(self, kind, least, process):
        """The folder of a job that has saved at least so many rounds."""
        deadline = time.monotonic() + 600
        while process.poll() is None and time.monotonic() < deadline:
            for path in self.cache.glob(f"{kind}/*/progress.json"):
                try:
                    if json.loads(path.read_text())["round"] >= least:
                        return path.parent
                except FileNotFoundError:
                    continue
            time.sleep(0.005)
        process.kill()
        raise AssertionError(process.communicate()[0])


def trainings(output):
    """What really trained to its end, as against what was scheduled."""
    return sorted(re.findall(r"^[^:\n]+: (.+), seed (\d+): (?:finished|diverged)", output, re.M))
