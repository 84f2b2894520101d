"""A user's folder as 271c721 left it. tests/release/make_format_1.py says what is in it."""

import json
import tarfile
from pathlib import Path

import pytest
import yaml
from project import ROOT, Project, listed_only, trainings

from fedrepro import load_results
from fedrepro.api.training import make
from fedrepro.cli import parser
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan
from fedrepro.plugins.fingerprint import own_code, package_digests

as_shipped = pytest.mark.skipif(
    bool(own_code(package_digests())), reason="edits to the package rightly change its keys"
)


class Released(Project):
    def __init__(self, folder, capsys):
        super().__init__(folder)
        self.capsys = capsys
        with tarfile.open(ROOT / "tests/release/format-1.tar.xz") as archive:
            archive.extractall(self.folder, filter="data")
        self.upgrade()
        runs = json.loads((self.results / "manifest.json").read_text())["studies"][0]["runs"]
        self.keys = {run["method"]: run["key"] for run in runs}
        self.powd = self.cache / "run" / self.keys["powd"]

    def upgrade(self):
        """CHANGELOG.md's step: leave out the settings that have no effect."""
        for path in self.folder.glob("*.yaml"):
            content = yaml.safe_load(path.read_text())
            if path.stem == "study":
                self.method_settings = content["studies"][0]["method_settings"]
            content["studies"] = list(map(listed_only, content["studies"]))
            for study in (each for each in content["studies"] if each["name"] == "warm-up"):
                del study["rounds"], study["local_epochs"]
            path.write_text(yaml.safe_dump(content))

    def change(self, name="study", file=None, save_as=None, **settings):
        """The first study of a configuration, and with `file` its own settings."""
        content = yaml.safe_load((self.folder / f"{name}.yaml").read_text()) | (file or {})
        study = content["studies"][0] | {"method_settings": self.method_settings} | settings
        content["studies"][0] = listed_only(study)
        (self.folder / f"{save_as or name}.yaml").write_text(yaml.safe_dump(content))

    def says(self, *words):
        """What a command that needs no Snakemake prints, from this process."""
        self.capsys.readouterr()
        arguments = parser().parse_args(list(map(str, words)))
        arguments.action(arguments)
        return "".join(self.capsys.readouterr())

    def plan(self, name="study", *options):
        return self.says("plan", f"{name}.yaml", *options)

    def work(self, name="study", *options):
        """As `fedrepro run`, in this process. Returns what the jobs printed."""
        self.capsys.readouterr()
        reuse = {"reuse": list(options)} if options else {}
        plan = make_plan(load_config(Path(f"{name}.yaml").absolute(), reuse))
        for job in plan.unfinished():
            plan.finder.supply(job)
            make(job)
        output = self.capsys.readouterr().out
        self.says("report", f"{name}.yaml", *(f"--reuse={each}" for each in options))
        return output

    def trained(self, name="study", *options):
        return [label for label, _ in trainings(self.work(name, *options))]

    def losses(self, name="study"):
        return load_results(f"results/{name}").rounds["loss"].tolist()


def cut(path, share=0.5):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(len(content) * share)])
