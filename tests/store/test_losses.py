"""No command erases a run's only copy, or a file that fedrepro did not write."""

import json
import shutil
from pathlib import Path

import pytest
from analysis.synthetic import contents

import fedrepro
from fedrepro import InputError


def test_a_run_that_is_no_longer_listed_is_kept_until_clean(old):
    before = old.losses()
    for cleans in (False, True):
        shutil.rmtree(old.cache, ignore_errors=True)
        old.change(seeds=[3])
        old.work()
        shutil.rmtree(old.cache, ignore_errors=True)
        assert f"results/study/runs/{old.keys['powd']}.zip" in old.says(
            "clean", *["--yes"] * cleans
        )
        old.change(seeds=[1])
        assert old.trained() == ["FedCor", "GP warm-up", "Pow-d"] * cleans
        assert old.losses() == (pytest.approx(before, abs=1e-4) if cleans else before)


def test_a_second_file_of_one_name_is_refused_unless_the_first_has_moved(old):
    Path("b").mkdir()
    shutil.copy("study.yaml", "b")
    before = contents(old.results)
    with pytest.raises(InputError, match=r"results of study\.yaml\. Give b/study\.yaml a `name`"):
        old.says("report", "b/study.yaml")
    assert contents(old.results) == before
    Path("study.yaml").rename("elsewhere.yaml")
    old.says("report", "b/study.yaml")
    Path("elsewhere.yaml").rename("study.yaml")
    with pytest.raises(InputError, match=r"holds the results of b/study\.yaml"):
        old.plan()


def test_clean_keeps_what_train_made_and_what_an_archived_folder_lists(old):
    old.change(save_as="later", methods=["random"])
    fedrepro.train("later.yaml", "selection", "random", 1)
    Path("results/archive/2026").mkdir(parents=True)
    old.results.rename("results/archive/2026/study")
    Path("results/archive/loop").symlink_to(Path("results").absolute())
    finished = set(old.cache.glob("run/*/record.json"))
    listed = old.says("clean", "--yes")
    assert "semi: CBAFed, seed 1" in listed  # unfinished, and in no results folder
    assert set(old.cache.glob("run/*/record.json")) == finished
    assert "1 of 1 runs cached" in old.plan("notebook")
    assert fedrepro.load_run("results/archive/2026/study", "selection", "powd", 1).model()
    old.change(methods=[{"method": "fedcor", "anneal": 0.5}])
    assert old.trained() == ["FedCor, anneal=0.5"]  # its warm-up is still there


def test_clean_deletes_what_it_lists_and_nothing_else(old):
    shutil.copytree(old.powd, f"{old.powd}.bak")
    Path("results/other").mkdir()
    Path("results/other/manifest.json").write_text('{"name": "an app", "icons": []}')
    before = contents(Path("results"))
    listed = [line.split()[2] for line in old.says("clean").splitlines()[:-1]]
    assert contents(Path("results")) == before
    old.says("clean", "--yes")
    gone = before.keys() - contents(Path("results")).keys()
    assert {f"results/{path.parent}" for path in gone} == set(listed)
    assert not [folder for folder in listed if old.keys["powd"] in folder]


HELD = """
import os, time
from fedrepro import Selector

open("planning", "w").close()
while os.access("hold", os.F_OK):
    time.sleep(0.01)

class First(Selector):
    def select(self, server, count):
        return [0, 1]
"""


@pytest.mark.workflow
def test_clean_is_refused_while_a_driver_is_alive_even_before_its_first_job(old):
    Path("mine.py").write_text(HELD)
    Path("hold").touch()
    driver = old.start("fedrepro", "run", "own.yaml", "--until", "prepare")
    try:
        while not Path("planning").exists():
            assert driver.poll() is None
        before = contents(old.cache)
        with pytest.raises(InputError, match=r"A command is at work here, as process \d+"):
            old.says("clean", "--yes")
        assert contents(old.cache) == before
    finally:
        Path("hold").unlink()
        output = driver.communicate()[0]
    assert driver.returncode == 0, output
    assert "deleted" in old.says("clean", "--yes")


def test_users_files_among_ours_are_left_alone(old):
    Path("results/published").mkdir()
    names = [
        "study/details/mine.npz",
        "study/tables/mine.csv",
        "study/rounds.csv.gz",
        "published/README.md",
    ]
    files = [*(Path("results", name) for name in names), Path("fedrepro.schema.json")]
    for path in files:
        path.write_text("mine")
    old.change(seeds=[3])
    old.work()
    assert "README.md is not the page that fedrepro writes" in old.says("publish", "results/study")
    assert "was left as it is" in old.says("init", "new.yaml")
    assert [path.read_text() for path in files] == ["mine"] * 5
    assert not Path("results/published/study/details/mine.npz").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.html", "mine"),
        ("runs.csv", "mine"),
        ("manifest.json", json.dumps({"name": "an app"})),
        ("inventory.txt", "mine"),
        ("tables/claims.csv", "mine"),
        ("tables/index.json", "{}"),
    ],
)
def test_a_users_file_by_one_of_our_names_is_not_replaced(old, name, text):
    shutil.rmtree(old.results)
    (path := old.results / name).parent.mkdir(parents=True)
    path.write_text(text)
    with pytest.raises(InputError, match=f"{name}.*did not write|did not write.*{name}"):
        old.says("report", "study.yaml")
    assert path.read_text() == text
