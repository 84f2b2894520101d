"""The results folders that the two releases wrote open whole, and are sealed with no loss."""

import json
import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysis.synthetic import contents, holding
from store.released import cut
from store.spreadsheet import HARMFUL, HARMLESS, HARMS

import fedrepro
from fedrepro import InputError
from fedrepro.store.folder import ResultsFolder


def table(folder, name):
    """Read a table as the release wrote it, with no code of ours."""
    [path] = folder.glob(f"{name}.csv*")
    return pd.read_csv(path, dtype=dict.fromkeys(["key", "commit", "code"], str))


class Stored:
    """All that a released folder says, read with no code of ours."""

    def __init__(self, folder):
        self.runs, self.rounds = table(folder, "runs"), table(folder, "rounds")
        has_no_log = (self.runs["status"] == "pending") & self.runs["round"].isna()
        self.runs["log"] = self.runs["log"].mask(has_no_log)
        self.records = json.loads((folder / "records.json").read_text())
        self.details = {path.stem: dict(np.load(path)) for path in folder.glob("details/*")}
        self.scores = {path.stem: json.loads(path.read_text()) for path in folder.glob("scores/*")}
        self.unfinished = [pd.read_csv(path) for path in folder.glob("unfinished-rounds.csv")]

    def check(self, folder):
        results = fedrepro.load_results(folder)
        for ours, theirs in (results.runs, self.runs), (results.rounds, self.rounds):
            for column, cells in theirs.dropna(axis="columns", how="all").items():
                is_stated = cells.notna()
                assert ours[column][is_stated].tolist() == cells[is_stated].tolist(), column
        for rounds in self.unfinished:
            assert results.unfinished["loss"].tolist() == rounds["loss"].tolist()
        assert results.ended.keys() == self.records.keys() != set()
        for key, run in results.ended.items():
            np.testing.assert_equal(results.details(key), self.details[key])
            assert self.scores.get(key, {}).items() <= run.scores.items()
            record = run.record.model_dump()
            for name, value in self.records[key].items():
                assert name in ("format", "provenance") or record[name] == value
            assert self.records[key]["provenance"].items() <= record["provenance"].items()
            assert record["provenance"]["kernels"] is None


@pytest.mark.parametrize("has_cache", [True, False])
def test_every_folder_opens_as_it_is_and_gives_the_same_numbers_once_sealed(released, has_cache):
    if not has_cache:
        shutil.rmtree(released.cache)
    folders = [path.parent for path in Path("results").rglob("records.json")]
    assert len(folders) >= 3
    for folder in folders:
        stored, before = Stored(folder), contents(folder)
        stored.check(folder)
        assert contents(folder) == before
        as_read = fedrepro.load_results(folder).runs
        released.says("report", folder)
        sealed = fedrepro.load_results(folder).runs
        # The first release has no scores by class, until the report makes them from the weights.
        as_read = as_read.fillna({"client_accuracy": sealed["client_accuracy"]})
        pd.testing.assert_frame_equal(sealed, as_read)
        assert json.loads((folder / "manifest.json").read_text())["format"] == 2
        left = {path.name for path in folder.iterdir()}
        assert not left & {"records.json", "details", "scores", "unlisted", ".rounds.csv"}
        for path in folder.glob("*.csv*"):
            path.unlink()
        stored.check(folder)


@pytest.mark.parametrize("has_cache", [True, False])
def test_the_second_releases_runs_train_nothing(unpack, has_cache):
    project = unpack("40cc510")
    if not has_cache:
        shutil.rmtree(project.cache)
    for name in ("study", "own", "scans", "semi"):
        assert project.trained(name) == []
    project.change(methods=["afl"])  # which it had set aside
    assert project.trained() == []


def test_the_second_releases_checkpoints_and_last_states_are_gone_on_from(unpack):
    project = unpack("40cc510")
    assert "Pow-d, seed 2: resumed after round 2" in project.work("unfinished")
    record = fedrepro.load_run("results/unfinished", "selection", "powd", 2).record
    assert record["provenance"]["kernels"] is None
    project.change(rounds=6)
    assert project.work().count("continued after round 4") == 2


def test_a_reused_published_or_verified_folder_is_left_as_it_is(released):
    theirs = Path("results").rename("theirs")
    before = contents(theirs)
    assert released.trained("study", theirs / "study") == []
    assert "different" not in released.says("verify", theirs / "study")
    assert contents(theirs) == before
    before = contents(theirs / "study")
    released.says("publish", theirs / "study")
    assert contents(theirs / "study") == before


class Killed(BaseException):
    pass


@pytest.mark.parametrize("name", ["study", "unfinished"])
def test_an_upgrade_that_is_killed_at_any_step_loses_nothing(unpack, name, monkeypatch):
    project = unpack("40cc510")
    shutil.rmtree(project.cache)
    original = Path("results", name)
    stored, held = Stored(original), ResultsFolder(original).ended_keys

    def dying(change, steps_left):
        def changed(*arguments, **options):
            if next(steps_left) <= 0:
                raise Killed
            return change(*arguments, **options)

        return changed

    for steps in count():
        folder = shutil.copytree(original, Path("results", str(steps)))
        with monkeypatch.context() as patched, suppress(Killed):
            steps_left = count(steps, -1)
            for change in ("replace", "unlink", "rmdir"):
                patched.setattr(os, change, dying(getattr(os, change), steps_left))
            ResultsFolder(folder).upgrade()
            break
        stored.check(folder)
        ResultsFolder(folder).upgrade()
        stored.check(folder)
        assert sorted(path.stem for path in folder.glob("runs/[!.]*")) == held
    assert steps > 10


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("good_copy", ["spare", "cache"])
def test_a_table_from_a_spreadsheet_gives_way_to_a_good_copy(unpack, harm, good_copy):
    project = unpack("40cc510" if good_copy == "spare" else "271c721")
    stored = Stored(project.results)
    if good_copy == "spare":
        shutil.rmtree(project.cache)
    HARMS[harm](project.results / "rounds.csv")
    stored.check(project.results)
    assert project.trained() == []
    stored.check(project.results)


@pytest.mark.parametrize("harm", HARMLESS)
def test_an_only_copy_that_was_sorted_or_saved_again_gives_the_true_numbers(old, harm):
    stored = Stored(old.results)
    shutil.rmtree(old.cache)
    HARMLESS[harm](old.results / "rounds.csv")
    assert old.trained() == []
    stored.check(old.results)


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        *(("rounds.csv", harm) for harm in HARMFUL.values()),
        *(("rounds.csv", cut), ("records.json", cut), ("records.json", Path.unlink)),
        ("details/{}.npz", cut),
    ],
)
def test_an_only_copy_that_is_damaged_is_refused_by_name_and_left(old, name, harm):
    shutil.rmtree(old.cache)
    harm(path := old.results / name.format(old.keys["powd"]))
    before = contents(old.results)
    for words in ("plan study.yaml", "report results/study", "verify results/study"):
        with pytest.raises(InputError, match=f"{path.name} is damaged"):
            old.says(*words.split())
    assert before.items() <= contents(old.results).items()


def test_the_way_out_that_a_refusal_offers_keeps_the_good_runs(old):
    shutil.rmtree(old.cache)
    HARMFUL["one method filtered out"](old.results / "rounds.csv")
    with pytest.raises(InputError, match=r"delete records\.json, details/ and unlisted/"):
        old.says("report", "results/study")
    (old.results / "records.json").unlink()
    shutil.rmtree(old.results / "details")
    assert old.trained() == ["Pow-d"]


def test_cleaning_a_folder_whose_upgrade_was_refused_loses_no_run(unpack):
    project = unpack("40cc510")
    stored, path = Stored(project.results), project.results / f"details/{project.keys['powd']}.npz"
    shutil.rmtree(project.cache)
    good = path.read_bytes()
    cut(path)
    with pytest.raises(InputError, match="is damaged"):
        project.says("report", "results/study")
    assert "results/study/runs/" in project.says("clean", "--yes")  # AFL's, which it set aside
    path.write_bytes(good)
    project.says("report", "results/study")
    stored.check(project.results)


def test_a_released_folder_that_is_copied_over_a_sealed_one_keeps_its_runs(old):
    stored, original = Stored(old.results), shutil.copytree(old.results, "from the cluster")
    shutil.rmtree("results")
    old.change(seeds=[2])
    old.work()
    shutil.copytree(original, old.results, dirs_exist_ok=True)
    old.says("report", "results/study")
    stored.check(old.results)


def test_an_edited_cache_gives_way_to_a_table_and_a_spare_that_agree(unpack):
    project = unpack("40cc510")
    stored, rounds = Stored(project.results), pd.read_csv(project.powd / "rounds.csv")
    rounds.loc[2, "loss"] = 0.001
    rounds.to_csv(project.powd / "rounds.csv", index=False)
    assert project.trained() == []
    stored.check(project.results)


def test_an_edited_runs_table_costs_nothing_once_it_is_deleted_as_the_refusal_says(old):
    stored, path = Stored(old.results), old.results / "runs.csv"
    table(old.results, "runs").assign(best_accuracy=0.99).to_csv(path, index=False)
    stored.check(old.results)  # as the cache has the same rounds
    shutil.rmtree(old.cache)
    with pytest.raises(InputError, match=r"contradicts runs\.csv\. If you edited only that"):
        fedrepro.load_results(old.results)
    path.unlink()
    stored.check(old.results)


def test_files_that_a_user_unpacks_under_the_old_names_are_theirs(today):
    (today.results / "details").mkdir()
    mine = [today.results / "records.json", today.results / f"details/{today.keys['powd']}.npz"]
    for path in mine:
        path.write_text("{}")
    today.says("report", "study.yaml")
    assert all(map(Path.exists, mine))


def test_the_name_of_a_data_folder_leaves_a_released_manifest(unpack):
    project = unpack("40cc510")
    assert b"Jane_Doe" in Path("results/scans/manifest.json").read_bytes()
    project.says("publish", "results/scans")
    assert holding("results/published", "Jane_Doe") == []
    assert "own images" in Path("results/published/scans/report.html").read_text()


def test_a_later_format_is_refused_by_its_files_name(today):
    today.edit("results/study/manifest.json", '"format":2', '"format":3')
    with pytest.raises(InputError, match=r"manifest\.json was written by a newer fedrepro"):
        today.plan()
