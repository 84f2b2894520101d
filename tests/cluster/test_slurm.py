import json
import re

import pytest
from project import SELECTION, SEMI, UNDRAWN, Project

pytestmark = pytest.mark.cluster
ON_SLURM = [
    "fedrepro",
    "run",
    "study.yaml",
    "--slurm",
    "--slurm-init-seconds-before-status-checks",
    "2",
]


def projects(tmp_path, slurm, site, *studies):
    """The same studies twice: finished here, and ready to submit."""
    local, remote = Project(tmp_path / "local"), Project(tmp_path / "remote")
    local.configure(*studies)
    local.run(*UNDRAWN)
    remote.configure(*studies, checkpoint_seconds=0)
    (remote.folder / "slurm.yaml").write_text(site)
    remote.prefix, remote.environment = slurm.prefix, slurm.environment
    return local, remote


def kill_part_way(slurm, project, driver):
    folder = project.await_round("run", 10, driver)
    jobs = slurm.call("squeue", "--noheader", "--format=%i %k").splitlines()
    [id] = [line.split()[0] for line in jobs if folder.name in line]
    slurm.call("scancel", id)
    return folder


def test_both_papers_run_with_gpu_requests_and_a_killed_job_resumes(tmp_path, slurm):
    site = "gpus: always\npartition: cpu\ngpu_partition: gpu\ntime_limit: 10m\n"
    studies = SELECTION | {"methods": ["fedcor"]}, SEMI | {"rounds": 60}
    local, remote = projects(tmp_path, slurm, site, *studies)
    driver = remote.start(*ON_SLURM)
    killed = kill_part_way(slurm, remote, driver)
    output = driver.communicate()[0]
    assert driver.returncode == 0, output

    assert "resumed after round" in (killed / "log.txt").read_text()
    assert remote.outcomes() == local.outcomes()
    assert set(remote.table("runs")["status"]) == {"finished"}
    submissions = slurm.submissions()
    assert len(submissions) == 5  # two warm-ups, two runs and the retry: the rest stayed here
    assert all("--gres=gpu:1" in line and "-p gpu" in line for line in submissions)
    first, retry = (line for line in submissions if killed.name in line.split("--wrap")[0])
    minutes, memory = (
        [int(re.search(rf" {flag} (\d+)", line)[1]) for line in (first, retry)]
        for flag in ("-t", "--mem")
    )
    assert minutes[0] < minutes[1] == 10
    assert memory[0] < memory[1]


def test_short_runs_share_a_job_and_it_is_submitted_again_while_checkpoints_advance(
    tmp_path, slurm
):
    study = SELECTION | {"methods": ["random", "powd"], "rounds": 400}
    local, remote = projects(tmp_path, slurm, "partition: cpu\n", study)
    memory = ["--set-resources", "train:mem_mb=1001"]
    driver = remote.start(*ON_SLURM, "--retries", "0", *UNDRAWN, *memory)
    folder = remote.await_round("run", 10, driver)
    slurm.call("scancel", "--user=root")
    output = driver.communicate()[0]
    assert driver.returncode == 0, output

    assert "submitted again" in output
    assert "resumed after round" in (folder / "log.txt").read_text()
    assert json.loads((folder / "record.json").read_text())["provenance"]["device"] == "cpu"
    assert remote.outcomes() == local.outcomes()
    submissions = slurm.submissions()
    assert len(submissions) == 2
    assert all("-p cpu" in line and "--gres" not in line for line in submissions)
    assert all("--mem 2002" in line for line in submissions)
