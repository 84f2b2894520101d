"""A damaged file is named and made again, and never replaces a good copy."""

import shutil
from pathlib import Path

import pytest
from analysis.synthetic import contents
from project import trainings
from store.released import as_shipped, cut

import fedrepro
from fedrepro import InputError
from fedrepro.analysis.ledger import Ledger
from fedrepro.steps import present
from fedrepro.store.cache import Artifact

pytestmark = as_shipped


def with_semicolons(path):
    path.write_text(path.read_text().replace(",", ";").replace(".", ","), "utf-8-sig")


def test_rounds_cut_at_any_byte_are_not_believed(old):
    whole = (path := old.powd / "rounds.csv").read_bytes()
    for length in range(len(whole) + 1):
        path.unlink()
        (scratch := Path(f"{length}.csv")).write_bytes(whole[:length])
        path.hardlink_to(scratch)
        assert Artifact(old.powd).complete == (length == len(whole))


@pytest.mark.workflow
def test_the_folders_good_copy_mends_the_caches_cut_one(old):
    before, path = (old.results / "rounds.csv").read_bytes(), old.powd / "rounds.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert "rounds.csv is damaged, and was not used" in old.says("report", "results/study")
    output = old.run("--until", "collect")
    assert f"{old.keys['powd']}/rounds.csv is damaged" in output
    assert trainings(output) == []
    assert (old.results / "rounds.csv").read_bytes() == before
    assert "damaged" not in old.plan()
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
def test_the_workflow_writes_again_all_that_the_cache_can_give(old):
    old.run("--until", "collect")
    before = contents(old.results / "details"), old.losses()
    files = [
        old.powd / "job.json",
        *(old.results / name for name in ("manifest.json", "records.json")),
    ]
    for path in [*files, *old.results.glob("details/*")]:
        cut(path)
    with pytest.raises(InputError, match=r"manifest\.json is damaged"):
        old.says("clean", "--yes")
    for name in ("rounds.csv", "runs.csv"):
        with_semicolons(old.results / name)
    output = old.run("--until", "collect")
    assert trainings(output) == []
    for name in ("job.json", "manifest.json", "records.json", "rounds.csv", "runs.csv"):
        assert f"{name} is damaged" in output
    assert (contents(old.results / "details"), old.losses()) == before
    assert "damaged" not in old.plan()


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("rounds.csv", with_semicolons),
        ("runs.csv", with_semicolons),
        ("records.json", cut),
        ("records.json", Path.unlink),
    ],
)
def test_without_the_cache_a_damaged_table_is_refused_by_name_and_left(old, name, harm):
    shutil.rmtree(old.cache)
    harm(old.results / name)
    before = contents(old.results)
    for words in ("plan study.yaml", "report study.yaml", "report results/study"):
        with pytest.raises(
            InputError, match=f"study/{name} is damaged. The cache cannot replace it"
        ):
            old.says(*words.split())
    assert contents(old.results) == before


def test_a_table_that_a_spreadsheet_saved_with_commas_still_holds_its_runs(old):
    before, path = old.losses(), old.results / "rounds.csv"
    shutil.rmtree(old.cache)
    path.write_text(path.read_text() + "\n", "utf-8-sig", newline="\r\n")
    assert old.trained() == []
    assert old.losses() == before


def test_a_run_whose_only_details_are_cut_is_not_published_and_trains_again(old):
    old.says("publish", "results/study")
    before = contents(Path("results/published"))
    shutil.rmtree(old.cache)
    cut(old.results / f"details/{old.keys['powd']}.npz")
    for command in ("report", "publish"):
        with pytest.raises(InputError, match=f"{old.keys['powd']}.npz is damaged"):
            old.says(command, "results/study")
    assert contents(Path("results/published")) == before
    assert old.trained() == ["Pow-d"]


def test_cut_weights_are_named_and_cut_notes_are_done_without(old):
    for path in [old.powd / "weights.safetensors", *old.cache.glob("*/*/progress.json")]:
        cut(path)
    cut(old.results / "tables/index.json")
    with pytest.raises(InputError, match=r"weights\.safetensors is damaged"):
        fedrepro.load_run("results/study", "selection", "powd", 1).model()
    assert fedrepro.train("study.yaml", "selection", "powd", 1).model()
    assert "index.json is damaged" in old.says("report", "results/study")
    assert "0 of 15 runs cached" in old.plan("unfinished")


def test_rounds_that_end_early_are_not_loaded(old):
    path = old.results / "rounds.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    with pytest.raises(InputError, match=r"rounds\.csv is damaged"):
        fedrepro.load_results(old.results)


@pytest.mark.parametrize(
    ("name", "share"), [("report.html", 0.5), ("tables/claims.csv", 0), ("figures/index.json", 0.5)]
)
def test_a_cut_page_table_or_index_is_noticed_and_a_lost_index_is_made_again(old, name, share):
    def is_current():
        return all(map(Ledger(old.results).has, present.STAGES))

    def make():
        for stage in present.STAGES:
            present.main(stage, old.results)

    make()
    assert is_current()
    cut(old.results / name, share)
    assert not is_current()
    (old.results / "tables/index.json").unlink()
    make()
    assert is_current()
    assert (old.results / name).stat().st_size
