"""A run that a results folder or someone else's folder holds is not trained again."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from analysis.synthetic import holding
from project import trainings
from store.released import cut

import fedrepro
from fedrepro import InputError


@pytest.fixture
def theirs(old):
    """The released results are a colleague's, and the user has none."""
    (old.folder.parent / "theirs").mkdir()
    return (old.folder / "results").rename(old.folder.parent / "theirs" / "results")


def test_without_the_cache_nothing_trains_until_the_weights_are_asked_for(old):
    before = old.losses()
    shutil.rmtree(old.cache)
    assert "Pow-d (seed 1): cached, in the results folder" in old.plan()
    assert old.trained() == []
    assert old.losses() == before
    with pytest.raises(InputError, match=r"weights are in no cache here.*fedrepro\.train"):
        fedrepro.load_run("results/study", "selection", "powd", 1).model()
    run = fedrepro.train("study.yaml", "selection", "powd", 1)
    assert run.rounds["loss"].tolist() == before[:5]
    assert trainings(old.capsys.readouterr().out) == []
    assert isinstance(run.model(), torch.nn.Module)
    assert trainings(old.capsys.readouterr().out) == [("Pow-d", "1")]


@pytest.mark.parametrize(
    ("folder", "source"),
    [("study", "study"), ("cache", "cache"), ("", "cache"), ("published", "published/study")],
)
def test_reuse_takes_results_folders_caches_and_folders_of_either(old, theirs, folder, source):
    old.says("publish", theirs / "study")
    assert old.trained("study", theirs / folder) == []
    runs = fedrepro.load_results("results/study").runs
    assert runs["source"].str.endswith(f"results/{source}").all()
    assert old.losses() == pd.read_csv(theirs / "study/rounds.csv")["loss"].tolist()
    page = (old.results / "report.html").read_text()
    assert f"{source}, at commit 271c721" in page
    assert "Pow-d; FedCor (seed 1)" in page
    assert str(old.folder.parent) not in page
    shutil.rmtree(theirs)
    assert old.trained() == []
    if source == "cache":
        assert fedrepro.train("study.yaml", "selection", "powd", 1).model()
        assert trainings(old.capsys.readouterr().out) == []
        assert (
            fedrepro.load_run("results/study", "selection", "powd", 1).model()[1].in_features == 16
        )


@pytest.mark.workflow
def test_the_command_line_and_the_file_name_folders_and_only_new_seeds_train(old, theirs):
    odd = shutil.move(theirs / "study", old.folder / "a, 'b': [c].yaml")
    shutil.move(theirs / "cache", "2024")
    old.change(file={"reuse": 2024}, methods=["powd", "afl"], seeds=[1, 3])
    output = old.run("--reuse", odd.name, "--until", "collect")
    assert "2 of 4 runs cached, 2 of them reused" in output
    assert trainings(output) == [("AFL", "3"), ("Pow-d", "3")]
    assert old.table("runs")["source"].fillna("").tolist() == [odd.name, "", "2024", ""]


def test_nothing_is_reused_unasked_not_even_what_another_file_reused(old, theirs):
    old.says("publish", theirs / "study")
    shutil.copytree(theirs / "published", "results/published")
    assert old.trained("study", theirs) == []
    old.change(save_as="reproduction")
    assert old.trained("reproduction") == ["FedCor", "GP warm-up", "Pow-d"]


def test_the_first_source_wins(old, theirs):
    other = shutil.copytree(theirs / "study", theirs / "other")
    old.work("study", other, theirs / "study")
    assert set(fedrepro.load_results("results/study").runs["source"]) == {"theirs/results/other"}


def test_a_run_is_credited_to_the_folder_that_the_others_took_it_from(old, theirs):
    shutil.copytree(theirs / "study", "results/published/c")
    for name, source in [("b", "c"), ("a", "b")]:
        old.change(save_as=name)
        old.says("report", f"{name}.yaml", "--reuse", f"results/published/{source}")
        old.says("publish", f"results/{name}")
    for original in ("c", "b"):
        old.work("study", "results/published")
        sources = fedrepro.load_results("results/study").runs["source"]
        assert set(sources) == {f"results/published/{original}"}
        shutil.rmtree(old.results)
        shutil.rmtree(f"results/published/{original}")


def test_others_warmups_and_checkpoints_are_gone_on_from_and_their_jobs_never_run(old, theirs):
    for path in theirs.glob("cache/*/*/job.json"):
        job = json.loads(path.read_text())
        job["references"] = {"model": {"target": "trap.py:trap", "folder": str(theirs)}}
        path.write_text(json.dumps(job))
    for path in theirs.glob("cache/run/*/record.json"):
        path.write_text(path.read_text().replace('"mlp"', f'"{theirs}/trap.py :trap"'))
    (theirs / "trap.py").write_text("open('sprung', 'w')")
    old.change(methods=[{"method": "fedcor", "anneal": 0.5}, "fedcor"], seeds=[2])
    assert "would go on from round 2 in theirs/results/cache" in old.plan(
        "study", "--reuse", theirs
    )
    output = old.work("study", theirs)
    assert "FedCor, seed 2: continued after round 2" in output
    assert trainings(output) == [("FedCor", "2"), ("FedCor, anneal=0.5", "2")]
    page = (old.results / "report.html").read_text()
    assert re.search("Trained here[^<]*, from a state in results/cache", page)
    old.change(seeds=[1], methods=["powd"])
    old.work("study", theirs)
    fedrepro.load_run("results/study", "selection", "powd", 1).model()
    assert not Path("sprung").exists()


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_a_reused_checkpoint_or_array_that_holds_code_is_refused_and_not_run(old, theirs):
    for path in theirs.glob("cache/gp-warmup/*/checkpoint.pt"):
        torch.save({"round": Trap(), "weights": {}, "ledger": {}}, path)
    old.change(save_as="beta", methods=[{"method": "fedcor", "anneal": 0.5}])
    with pytest.raises(InputError, match=r"checkpoint\.pt is damaged"):
        old.work("beta", theirs)
    shutil.rmtree(theirs / "cache")
    np.savez(theirs / f"study/details/{old.keys['powd']}.npz", classes=np.array([Trap()]))
    with pytest.raises(InputError, match=r"\.npz is damaged"):
        old.work("study", theirs / "study")
    assert not Path("sprung").exists()


def test_no_name_in_a_reused_folder_becomes_a_path(old, theirs):
    shutil.rmtree(theirs / "cache")
    path = theirs / "study/records.json"
    records = json.loads(path.read_text())
    records[old.keys["powd"]]["provenance"] |= {"key": "../../out", "study": "../x"}
    path.write_text(json.dumps(records))
    old.work("study", theirs / "study")
    assert fedrepro.load_results("results/study").runs["key"].tolist() == list(old.keys.values())
    path.write_text(json.dumps({"../../out": records[old.keys["powd"]]}))
    shutil.rmtree("results")
    with pytest.raises(InputError, match=r"records\.json is damaged"):
        old.plan("study", "--reuse", theirs / "study")


@pytest.mark.parametrize(
    "file",
    [
        *("study/manifest.json", "study/records.json", "study/rounds.csv", "study/details/{}.npz"),
        *("cache/run/{}/rounds.csv", "cache/run/{}/record.json", "cache/run/{}/details.npz"),
        "study/runs/{}.zip",
    ],
)
def test_a_damaged_reused_folder_is_refused_by_its_files_name(old, theirs, file):
    if file.startswith("study"):
        shutil.rmtree(theirs / "cache")
    if file.endswith(".zip"):
        old.says("report", theirs / "study")
    cut(path := theirs / file.format(old.keys["powd"]))
    with pytest.raises(InputError, match=f"{path} is damaged"):
        old.plan("study", "--reuse", theirs / file.split("/")[0])


@pytest.mark.parametrize(
    ("folder", "cause"), [("nowhere", "not a folder"), ("weights", "holds none")]
)
def test_a_folder_with_nothing_to_reuse_is_refused(old, folder, cause):
    with pytest.raises(InputError, match=f"reuse: .*{folder} .*{cause}"):
        old.plan("study", "--reuse", folder)


@pytest.mark.parametrize(
    ("folder", "source"), [("results", "results/cache"), ("scratch", "elsewhere")]
)
def test_a_published_folder_does_not_name_the_owner_of_a_reused_one(old, theirs, folder, source):
    owner = old.folder.parent / "gpfs" / "alice.smith"
    owner.mkdir(parents=True)
    reused = theirs.rename(owner / folder)
    old.change(methods=["fedcor", {"method": "fedcor", "anneal": 0.5}])
    old.work("study", reused)
    old.says("publish", "results/study")
    assert holding("results/published", "alice") == []
    page = Path("results/published/study/report.html").read_text()
    assert f"From {source}" in page
    assert f"from a state in {source}" in page
