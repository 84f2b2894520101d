"""A user's folder as a release left it. The scripts in tests/release/ say what is in each."""

import json
import shutil
from pathlib import Path

import yaml
from in_process import InProcess
from project import ROOT, listed_only

RELEASES = ("271c721", "40cc510")


class Released(InProcess):
    def __init__(self, folder, capsys, release):
        super().__init__(folder, capsys)
        shutil.unpack_archive(ROOT / f"tests/release/{release}.tar.xz", self.folder)
        study = yaml.safe_load((self.folder / "study.yaml").read_text())["studies"][0]
        self.method_settings = study["method_settings"]
        if release == "271c721":
            self.drop_idle_settings()
        runs = json.loads((self.results / "manifest.json").read_text())["studies"][0]["runs"]
        self.keys = {run["method"]: run["key"] for run in runs}
        self.powd = self.cache / "run" / self.keys["powd"]
        self.sealed_powd = self.results / "runs" / f"{self.keys['powd']}.zip"

    def drop_idle_settings(self):
        """Take CHANGELOG.md's step: leave out the settings that have no effect."""
        for path in self.folder.glob("*.yaml"):
            content = yaml.safe_load(path.read_text())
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


def cut(path, share=0.5):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(len(content) * share)])
