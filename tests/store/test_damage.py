"""A damaged file is named and made again, and never replaces a good copy."""

import shutil
from pathlib import Path

import pytest
from analysis.synthetic import contents
from project import trainings
from store.released import cut

import fedrepro
from fedrepro import InputError
from fedrepro.store.cache import Artifact


def test_rounds_cut_at_any_byte_are_not_believed(old):
    whole = (path := old.powd / "rounds.csv").read_bytes()
    for length in range(len(whole) + 1):
        path.unlink()
        (scratch := Path(f"{length}.csv")).write_bytes(whole[:length])
        path.hardlink_to(scratch)
        assert Artifact(old.powd).complete == (length == len(whole))


def test_the_folders_good_copy_mends_the_caches_cut_one(released):
    before, path = (released.results / "rounds.csv").read_bytes(), released.powd / "rounds.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert "rounds.csv is damaged, and was not used" in released.says("report", "results/study")
    assert f"{released.keys['powd']}/rounds.csv is damaged" in released.plan()
    assert released.trained() == []
    assert (released.results / "rounds.csv").read_bytes() == before
    assert "damaged" not in released.plan()
    assert fedrepro.load_run("results/study", "selection", "powd", 1).model()


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize(
    "files",
    [
        *(
            "run/*/details.npz",
            "run/*/record.json",
            "run/*/rounds.csv",
            "gp-warmup/*/checkpoint.pt",
        ),
        *("data/*/train_images.npy", "data/*/labels.npz", "data/*/dataset.json"),
        *("partition/*/partition.npz", "partition/*/record.json"),
    ],
)
def test_a_cut_file_in_the_cache_is_named_and_made_again(old, files, share):
    before = old.losses()
    shutil.rmtree(old.results)
    if not files.startswith("run"):
        shutil.rmtree(old.cache / "run")
    for path in old.cache.glob(files):
        cut(path, share)
    assert f"{Path(files).name} is damaged, and will be made again" in old.plan()
    assert {"FedCor", "Pow-d"} <= set(old.trained())
    assert old.losses() == pytest.approx(before, abs=1e-4)
    assert "damaged" not in old.plan()


@pytest.mark.workflow
def test_the_workflow_writes_again_all_that_the_cache_can_give(today):
    before = contents(today.results / "runs"), (today.results / "rounds.csv").read_bytes()
    files = [today.powd / "job.json", today.results / "manifest.json", today.sealed_powd]
    for path in [*files, today.results / "rounds.csv"]:
        cut(path)
    with pytest.raises(InputError, match=r"manifest\.json is damaged"):
        today.says("clean", "--yes")
    output = today.run("--until", "collect")
    assert trainings(output) == []
    for path in files:
        assert f"{path.name} is damaged" in output
    assert (contents(today.results / "runs"), (today.results / "rounds.csv").read_bytes()) == before
    assert "damaged" not in today.plan()


def test_a_released_folder_whose_every_file_is_cut_is_made_again_from_its_cache(released):
    before = released.losses()
    for path in released.results.glob("*.*"):
        cut(path)
    for path in released.results.glob("details/*"):
        cut(path)
    assert released.trained() == []
    assert released.losses() == before


def test_cut_weights_are_named_and_cut_notes_are_done_without(old):
    for path in [old.powd / "weights.safetensors", *old.cache.glob("*/*/progress.json")]:
        cut(path)
    cut(old.results / "tables/index.json")
    with pytest.raises(InputError, match=r"weights\.safetensors is damaged"):
        fedrepro.load_run("results/study", "selection", "powd", 1).model()
    assert fedrepro.train("study.yaml", "selection", "powd", 1).model()
    assert "index.json is damaged" in old.says("report", "results/study")
    assert "0 of 15 runs cached" in old.plan("unfinished")


def test_a_lost_index_is_made_again(today):
    before = contents(today.results / "tables")
    (today.results / "tables/index.json").unlink()
    today.says("report", "results/study")
    assert contents(today.results / "tables") == before
