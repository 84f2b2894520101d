"""A user's folder whose commands run in this process, which spares each the start of Snakemake."""

from pathlib import Path

from project import Project, trainings

from fedrepro import load_results
from fedrepro.api.training import make
from fedrepro.cli import build_parser
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan


def command(*words):
    """Run a command that needs no Snakemake."""
    arguments = build_parser().parse_args(list(map(str, words)))
    arguments.action(arguments)


def train_all(name="study", *reused, forced_kinds=()):
    """Run the jobs that `fedrepro run` would hand to Snakemake."""
    reuse = {"reuse": list(reused)} if reused else {}
    plan = make_plan(load_config(Path(f"{name}.yaml").absolute(), reuse))
    plan = plan.forced(lambda job: job.kind in forced_kinds, "forcing")
    for job in plan.unfinished():
        plan.finder.supply(job)
        make(job)


class InProcess(Project):
    """It must be the current folder."""

    def __init__(self, folder, capsys):
        super().__init__(folder)
        self.capsys = capsys

    def says(self, *words):
        self.capsys.readouterr()
        command(*words)
        return "".join(self.capsys.readouterr())

    def plan(self, name="study", *options):
        return self.says("plan", f"{name}.yaml", *options)

    def work(self, name="study", *reused):
        """Train and report, and return what the jobs printed."""
        self.capsys.readouterr()
        train_all(name, *reused)
        output = self.capsys.readouterr().out
        self.says("report", f"{name}.yaml", *(f"--reuse={each}" for each in reused))
        return output

    def trained(self, name="study", *reused):
        return [label for label, _ in trainings(self.work(name, *reused))]

    def losses(self, name="study"):
        return load_results(f"results/{name}").rounds["loss"].tolist()
