"""What someone who knows Snakemake would try. Most tests start from a copy of one finished run."""

import os
import re
import shutil
import time

import pytest
import yaml
from as_released import CODE
from project import ROOT, SELECTION, SEMI, Project, trainings

pytestmark = [pytest.mark.workflow, pytest.mark.xdist_group("habits")]
STUDIES = SELECTION | {"methods": ["fedcor"]}, SEMI
CHAIN = {
    ("download", "prepare"),
    ("prepare", "partition"),
    *(("partition", rule) for rule in ("gp_warmup", "supervised_warmup")),
    ("gp_warmup", "selector_run"),
    ("supervised_warmup", "semi_supervised_run"),
    *((rule, "train") for rule in ("selector_run", "semi_supervised_run")),
    ("train", "collect"),
    *(("collect", rule) for rule in ("tables", "figures")),
    *((rule, "report") for rule in ("tables", "figures")),
}
STEPS = set().union(*CHAIN) - {"train"}
CONDA = """#!/bin/sh
[ "$1" = --version ] && echo conda 99.0.0 && exit
echo '{"conda_prefix": "/", "platform": "linux-64", "get": {"channel_priority": "strict"}}'
"""
HOST = """
configfile: "host.yaml"

rule all:
    input:
        "lines.txt",

module fedrepro:
    snakefile: "%s"
    config: config["fedrepro"]

use rule * from fedrepro as fed_*

rule count:
    input:
        rules.fed_collect.output.runs,
        "results/inner/tables/selection_accuracy.csv",
    output:
        "lines.txt",
    shell:
        "cat {input} | wc -l >{output}"
"""


def snakemake(project, *words, **options):
    ours = ["--snakefile", CODE / "Snakefile", "--configfile", "study.yaml", "--cores", "2"]
    return project.python("snakemake", *words, *ours, **options)


def rules_run(output):
    return set(re.findall(r"^(\w+) +\d+$", output, re.M)) - {"total", "all"}


def edges(project):
    graph = snakemake(project, "--rulegraph")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    return {(names[one], names[other]) for one, other in re.findall(r"(\d+) -> (\d+)", graph)}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("habits"))
    project.configure(*STUDIES)
    project.edges, project.output = edges(project), project.run("--cores", "1")
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project(shutil.copytree(original.folder, tmp_path / "copy", symlinks=True))


def test_the_graphs_show_the_whole_chain_before_after_and_without_the_cache(original, project):
    assert original.edges >= CHAIN
    readme = set(re.findall(r"(\w+) --> (\w+)", (ROOT / "README.md").read_text()))
    assert readme == {edge for edge in original.edges if not {"ready", "all"} & set(edge)}
    assert edges(project) == original.edges
    shutil.rmtree(project.cache)
    assert edges(project) == original.edges
    dag = snakemake(project, "--dag")
    assert r"method: fedcor\nseed: 1\nstudy: selection" in dag
    assert r"warmup: semi-cbafed-seed-1" in dag
    assert 'style="rounded"' not in dag  # which marks a job that would run


def test_progress_is_told_by_work_and_each_job_has_a_log(original):
    told = re.findall(r"^Progress: (\d+) % of the training .* left", original.output, re.M)
    assert told == sorted(told, key=int) != []
    assert " steps (" not in original.output
    jobs = original.folder / ".snakemake/fedrepro/study"
    assert {path.name.split(".")[0] for path in jobs.glob("*.log")} == STEPS
    assert "finished: round 4" in next(jobs.glob("selector_run.*.log")).read_text()


def test_snakemakes_own_report_lint_and_container_recipe(project):
    snakemake(project, "--report", "own.html")
    page = (project.folder / "own.html").read_text()
    assert all(word in page for word in ["selection_curves", *STEPS])
    project.configure(STUDIES[0] | {"rounds": 5})
    snakemake(project, "--report", "stale.html")
    assert "selection_curves" not in (project.folder / "stale.html").read_text()
    assert "good condition" in snakemake(project, "--lint")
    conda = project.folder / "conda"  # Snakemake only asks it what it is
    conda.write_text(CONDA)
    conda.chmod(0o755)
    project.environment["PATH"] = f"{project.folder}:{os.environ['PATH']}"
    assert "torch==" in snakemake(project, "--containerize")


def test_a_deleted_file_comes_back_and_no_deletion_by_snakemake_loses_a_run(project):
    names = ["runs.csv", "rounds.csv", "tables/claims.tex", "figures/semi_curves.png"]
    files = {project.results / name: (project.results / name).read_bytes() for name in names}
    shutil.rmtree(project.cache)
    snakemake(project, "--delete-all-output")
    assert not (project.results / "rounds.csv").exists()
    for path in files:
        path.unlink(missing_ok=True)
    output = snakemake(project, *(f"results/study/{name}" for name in names[:3]))
    assert rules_run(output) == {"collect", "table"}
    assert trainings(project.run("-R", "collect")) == []
    assert {path: path.read_bytes() for path in files} == files


def test_a_figure_trains_only_its_own_runs_and_is_drawn_again_when_they_change(project):
    figure = "results/study/figures/selection_embeddings.png"
    assert "Nothing to be done" in snakemake(project, figure)
    before = (project.folder / figure).read_bytes()
    absent = SEMI | {"name": "absent", "dataset": "svhn"}
    project.configure(SELECTION | {"seeds": [2, 3]}, absent)
    assert "download" not in rules_run(snakemake(project, figure, "-n"))
    output = project.run(figure)
    assert "selection_embeddings: 0 of 1 runs cached" in output
    assert trainings(output) == [("FedCor", "2"), ("GP warm-up", "2")]
    assert (project.folder / figure).read_bytes() != before
    assert "Nothing to be done" in snakemake(project, figure)
    # It exists now, but has pending rows.
    assert "selector_run" in rules_run(snakemake(project, "results/study/runs.csv", "-n"))


def test_a_figure_of_no_run_and_a_host_whose_file_is_overridden(tmp_path):
    project = Project(tmp_path)
    project.configure(SELECTION)
    (tmp_path / "host.yaml").write_text(yaml.safe_dump({"studies": [SEMI]}))
    module = HOST.partition("rule count")[0].replace('["fedrepro"]', "")
    (tmp_path / "Snakefile").write_text(module % (CODE / "Snakefile"))
    figure = "results/study/figures/toy-case.pdf"
    output = project.python("snakemake", figure, "-c1", "--configfile", "study.yaml")
    assert rules_run(output) == {"fed_figure"}
    assert (tmp_path / figure).read_bytes().startswith(b"%PDF")


def test_files_ahead_of_the_clock_a_closed_home_and_another_directory(project, tmp_path):
    later = time.time() + 3 * 3600
    project.configure(STUDIES[0] | {"methods": ["fedcor", "random"]})
    for path in project.folder.rglob("*"):
        os.utime(path, (later, later))
    here = Project(tmp_path / "here")
    shutil.copy(project.folder / "study.yaml", here.folder)
    (project.folder / "study.yaml").unlink()
    (tmp_path / "home").touch()  # not even root can write beneath a file
    here.environment = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": ""}
    output = here.run("-d", project.folder)
    assert trainings(output) == [("Rand", "1")]
    assert re.search(r"^Rand +0 of 1", output, re.M)
    assert output.endswith(f"The report is {project.results}/report.html\n")
    assert project.table("runs")["method"].tolist() == ["fedcor", "random"]


@pytest.mark.xdist_group("module")
def test_a_module_takes_its_own_config_feeds_a_users_rule_and_runs_on_any_executor(tmp_path):
    def configure(**changes):
        study = SELECTION | {"methods": ["powd"], "lr": "1e-2", "method_settings": {}} | changes
        inner = {"name": "inner", "studies": [study]}
        (tmp_path / "host.yaml").write_text(yaml.safe_dump({"samples": 3, "fedrepro": inner}))

    project = Project(tmp_path)
    (tmp_path / "Snakefile").write_text(HOST % (CODE / "workflow/Snakefile"))
    configure()
    (tmp_path / "submit").write_text('echo "$1" >>submitted; sh "$1" >>node.log 2>&1 & echo $!')
    cluster = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", "sh submit"]
    project.python("snakemake", *cluster, "--jobs", "2", "--seconds-between-status-checks", "1")
    assert (tmp_path / "lines.txt").read_text() == "4\n"
    assert trainings((tmp_path / "node.log").read_text()) == [("Pow-d", "1")]
    assert len((tmp_path / "submitted").read_text().splitlines()) == 2  # the run, and `count`
    assert "rule fed_collect" not in (tmp_path / "node.log").read_text()
    assert "Nothing to be done" in project.python("snakemake", "-c1")

    configure(seeds=[1, 2])
    assert re.search(r"^fed_selector_run +1$", project.python("snakemake", "-n"), re.M)
    forced = project.python("snakemake", "-n", "-R", "fed_selector_run")
    assert "inner: 0 of 2 runs cached" in forced
    project.edit("Snakefile", "    config: ", '    prefix: "out"\n    config: ')
    assert "takes no `prefix`" in project.python("snakemake", "-n", fails=True)
    configure(round=3)
    assert "Did you mean 'rounds'?" in project.python("snakemake", "-n", fails=True)
