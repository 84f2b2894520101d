"""A run is one sealed file. Whatever befalls a file, a user gets the true numbers or its name."""

import random
import re
import shutil
import signal
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from analysis.synthetic import contents
from store.released import cut
from store.spreadsheet import HARMS

import fedrepro
from fedrepro import InputError
from fedrepro.analysis.ledger import STAGES, Ledger
from fedrepro.store.cache import Artifact


def numbers(folder):
    results = fedrepro.load_results(folder)
    details = {key: run.details for key, run in results.ended.items()}
    return results.runs.to_csv(), results.rounds.to_csv(), results.unfinished.to_csv(), details


@pytest.mark.parametrize("harm", HARMS)
def test_what_a_spreadsheet_does_to_the_tables_changes_no_number(today, harm):
    shutil.rmtree(today.cache)
    before = numbers(today.results), contents(today.results)
    HARMS[harm](today.results / "rounds.csv")
    assert (today.results / "rounds.csv").read_bytes() != before[1][Path("rounds.csv")]
    assert numbers(today.results) == before[0]
    assert today.trained() == []
    assert contents(today.results) == before[1]


def other_digit(content, rng):
    """The likeliest edit of a text. In a zip, it is one changed byte."""
    at = rng.choice([match.start() for match in re.finditer(rb"\d", content)] or [0])
    return content[:at] + (b"7" if content[at : at + 1] != b"7" else b"3") + content[at + 1 :]


def befall(path, harm, rng):
    if harm == "edit":
        path.write_bytes(other_digit(path.read_bytes(), rng))
    elif harm == "cut":
        cut(path, rng.random())
    else:
        path.unlink()


@pytest.mark.parametrize("harm", ["edit", "cut", "delete"])
def test_any_one_file_edited_cut_or_deleted_gives_the_true_numbers_or_its_name(unpack, harm):
    project, rng = unpack("40cc510"), random.Random(harm)
    folder = Path("results/unfinished")  # which has ended, begun and unbegun runs
    project.says("report", "unfinished.yaml")
    shutil.rmtree(project.cache)
    true, good = numbers(folder), contents(folder)
    stored = [name for name in good if name.parts[0] != "tables"]
    assert {"runs", "unfinished", "manifest.json", ".made.json"} <= {n.parts[0] for n in stored}
    tables = sorted(good.keys() - set(stored))
    named = set()
    for name in [*sorted(stored), Path("tables/index.json"), *rng.sample(tables, 3)]:
        befall(folder / name, harm, rng)
        for read in ("load", "report"):
            try:
                told = project.says("report", folder) if read == "report" else ""
                found = numbers(folder)
            except InputError as error:
                told, found = str(error), None
            if found != true:
                assert name.name in told, (name, read)
                named.add(name.parts[0])
            elif read == "report":
                assert (folder / "runs.csv").read_bytes() == good[Path("runs.csv")]
        shutil.rmtree(folder)
        for path, content in good.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
    assert named <= {"runs", "unfinished", "manifest.json", "index.json", "tables", "figures"}
    assert {"runs", "manifest.json"} <= named


def test_no_changed_byte_of_a_sealed_run_or_a_manifest_changes_a_number(today):
    shutil.rmtree(today.cache)
    true, rng = numbers(today.results), random.Random(0)
    for path in (today.sealed_powd, today.results / "manifest.json"):
        good = path.read_bytes()
        for at in rng.sample(range(len(good)), 300):
            path.write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
            try:
                assert numbers(today.results) == true
            except InputError as error:
                assert path.name in str(error)
        path.write_bytes(good)


def test_an_edit_inside_the_archive_and_a_swap_of_two_runs_are_named(today):
    shutil.rmtree(today.cache)
    with zipfile.ZipFile(today.sealed_powd) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
        comment = archive.comment
    assert set(members) == {"record.json", "rounds.csv", "details.npz", "scores.json"}
    with zipfile.ZipFile(today.sealed_powd, "w") as archive:  # with sums that fit the edit
        archive.comment = comment
        for name, content in members.items():
            archive.writestr(name, content.replace(b"train,4,0.", b"train,4,0.9"))
    for words in (["report", "results/study"], ["verify", "results/study"]):
        with pytest.raises(InputError, match=f"{today.sealed_powd.name} is damaged"):
            today.says(*words)
    shutil.copy(today.sealed_powd.with_stem(today.keys["fedcor"]), today.sealed_powd)
    with pytest.raises(InputError, match=f"{today.sealed_powd.name} is damaged"):
        fedrepro.load_results(today.results)


@pytest.mark.parametrize("harm", [cut, Path.unlink])
def test_a_lost_sealed_run_comes_back_from_the_cache_or_by_training_and_is_not_published(
    today, harm
):
    today.says("publish", "results/study")
    before, published = today.losses(), contents(Path("results/published"))
    harm(today.sealed_powd)
    assert f"{today.sealed_powd.name} is " in today.says("report", "results/study")
    assert today.losses() == before

    shutil.rmtree(today.cache)
    harm(today.sealed_powd)
    for command in ("report", "publish"):
        with pytest.raises(InputError, match=f"{today.sealed_powd.name} is (damaged|missing)"):
            today.says(command, "results/study")
    assert contents(Path("results/published")) == published
    assert re.search(f"{today.sealed_powd.name} is .*, and will be made again", today.plan())
    assert today.trained() == ["Pow-d"]
    assert today.losses() == before


def test_a_deleted_run_is_still_missed_after_clean(today):
    today.change(methods=["powd"])
    today.work()
    shutil.rmtree(today.cache)
    today.sealed_powd.unlink()
    assert today.keys["fedcor"] in today.says("clean", "--yes")
    with pytest.raises(InputError, match=f"{today.sealed_powd.name} is missing"):
        fedrepro.load_results(today.results)


@pytest.mark.parametrize("name", ["rounds.csv", "record.json"])
def test_an_edit_in_the_cache_never_replaces_the_sealed_run(today, name):
    before, path = contents(today.results / "runs"), today.powd / name
    good = path.read_text()
    path.write_text(good.replace("train,4,0.", "train,4,0.9").replace('nds": 0.', 'nds": 9.'))
    assert path.read_text() != good
    assert not Artifact(today.powd).complete
    assert f"{name} is damaged, and was not used" in today.says("report", "results/study")
    assert contents(today.results / "runs") == before
    assert today.trained() == []
    assert path.read_text() == good


@pytest.mark.parametrize("name", ["report.html", "rounds.csv", "tables/claims.csv"])
def test_an_edited_output_is_out_of_date(today, name):
    assert all(map(Ledger(today.results).vouches_for, STAGES))
    cut(today.results / name)
    assert not all(map(Ledger(today.results).vouches_for, STAGES))


@pytest.mark.workflow
def test_sigterm_as_collect_starts_leaves_every_run_in_plain_sight(released):
    before = pd.read_csv(released.results / "rounds.csv")["loss"].tolist()
    shutil.rmtree(released.cache)
    driver = released.start("fedrepro", "run", "study.yaml", "-R", "collect")
    while (released.results / "rounds.csv").exists():  # until Snakemake deletes its outputs
        assert driver.poll() is None
    driver.send_signal(signal.SIGTERM)
    assert "Stopped" in driver.communicate()[0]
    for path in [*released.results.glob(".*"), *released.results.glob("*.csv")]:
        path.unlink()
    assert released.losses() == before
