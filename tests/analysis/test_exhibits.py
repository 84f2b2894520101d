"""A table or figure that is made from just the runs that it is said to need is the whole one."""

import shutil

import pytest

from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.steps.present import present
from fedrepro.store.cache import artifacts_in
from fedrepro.store.manifest import Manifest


@pytest.mark.parametrize(
    ("stage", "needs", "suffix"), [("tables", tables_of, "md"), ("figures", figures_of, "png")]
)
def test_the_needed_runs_give_the_same_file(built, tmp_path, stage, needs, suffix):
    needed = needs(Manifest.read(built))
    for whole in built.glob(f"{stage}/*.{suffix}"):
        folder = tmp_path / whole.stem / "mine"
        folder.mkdir(parents=True)
        shutil.copy(built / "manifest.json", folder)
        keys = {run.key for run in needed[whole.stem].runs}
        for run in artifacts_in(built.parent / "cache/run"):
            if run.folder.name in keys:
                shutil.copytree(run.folder, folder.parent / "cache/run" / run.folder.name)
        present(folder, ["collect", stage], whole.stem)
        [alone] = folder.glob(f"{stage}/*.{suffix}")
        assert alone.read_bytes() == whole.read_bytes(), whole.name
