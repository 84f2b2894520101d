"""A results folder that the real planner lays out, with made-up runs in it."""

from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
from analysis.synthetic import drawn, store, table_named
from project import SMALL

from fedrepro.analysis.collect import collect
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.study_results import results_by_study
from fedrepro.files import write_text
from fedrepro.store.cache import run_artifact

FAILED, PENDING = "failed", "pending"
STUDY = {
    "name": "s",
    "extends": "fedcor/fashion-mnist-2spc",
    "dataset": SMALL,
    "clients": 10,
    "clients_per_round": 2,
    "rounds": 20,
    "target": 0.6,
    "seeds": [1, 2, 3, 4],
}


class MadeUp:
    """`outcome(run)` gives FAILED, PENDING, a run's accuracies, or a dict of `store`'s options."""

    def __init__(self, planned, outcome):
        root = Path(mkdtemp(dir="."))
        self.folder, self.manifest = root / "mine", planned.manifest
        for run in self.manifest.runs:
            artifact, made = run_artifact(root / "cache", run.key), outcome(run)
            if made is FAILED:
                write_text(artifact.failure, "ValueError")
            elif made is not PENDING:
                store(artifact, **made if isinstance(made, dict) else {"accuracy": made})
        self.manifest.write(self.folder)
        collect(self.folder)
        self.results = load_results(self.folder)
        self.studies = results_by_study(self.results)

    def table(self, name):
        return table_named(name, self.studies)

    def figure(self, name):
        return drawn(name, self.studies)

    def cells(self, name):
        table = self.table(name)
        return pd.DataFrame(table.rows, columns=table.header).set_index(table.header[0])

    def bold(self, name):
        """The row's name and the column's heading of each bold cell."""
        table = self.table(name)
        return {(table.rows[row][0], table.header[column]) for row, column in table.bold}

    def differences(self, study="s"):
        return self.table(f"{study}_comparison").numbers.set_index("Method")


def level(run, per_cent):
    """A curve that stays where it is from round 1 on."""
    return [0.1] + [per_cent / 100] * run.rounds


def rising(run, at, to=0.7):
    """A curve that passes the target in round `at`, and stays there."""
    return [to if round >= at else 0.3 for round in range(run.rounds + 1)]
