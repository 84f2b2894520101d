import re
import subprocess
import sys

import pytest
from project import SELECTION, Project

import fedrepro
from fedrepro.cli import parse
from fedrepro.cli.forwarding import TARGET_RULES, separated


@pytest.mark.parametrize(
    ("typed", "ours", "targets", "theirs"),
    [
        ("paper -n --cores 2", "paper", "", "-n --cores 2"),
        ("--cores 2 laptop", "laptop", "", "--cores 2"),
        ("-n mine.yaml --slurm", "mine.yaml --slurm", "", "-n"),
        ("--keep-going paper", "paper", "", "--keep-going"),
        ("paper --until ready --only table-4", "paper --only table-4", "", "--until ready"),
        ("--profile site.yaml", "", "", "--profile site.yaml"),
        ("--profile=site.yaml mine.yaml", "mine.yaml", "", "--profile=site.yaml"),
        ("mine --config a=b c=d train ./x", "mine --config a=b c=d", "train ./x", ""),
        ("results/demo/runs.csv", "", "results/demo/runs.csv", ""),
        ("-d paper --only demo laptop", "--only demo laptop", "", "-d paper"),
        ("paper --only x train results/x.pdf", "paper --only x", "train results/x.pdf", ""),
        ("--config a=b c=d.yaml mine.yaml", "--config a=b c=d.yaml mine.yaml", "", ""),
        ("paper results/x.pdf --reuse results/y", "paper --reuse results/y", "results/x.pdf", ""),
    ],
)
def test_options_that_are_not_ours_go_to_snakemake(typed, ours, targets, theirs):
    parts = ["run", *ours.split()], targets.split(), theirs.split()
    assert separated(["run", *typed.split()]) == parts


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("b.yaml c.yaml", "not both b.yaml and c.yaml"),
        ("b.yaml -n c.yaml", "not both b.yaml and c.yaml"),
        ("b.yaml --only s long", "repeat it: --only long"),
        ("--only s seed=3 b.yaml --config a=b", "repeat it: --only seed=3"),
        ("b.yaml --reuse from-a/mine from-b/mine", "repeat it: --reuse from-b/mine"),
        ("--reuse from-a/mine from-b/mine b.yaml", "repeat it: --reuse from-b/mine"),
        ("b.yaml long", "'long' is no target"),
        ("b.yaml from-b/mine", "'from-b/mine' is no target"),
    ],
)
def test_a_word_that_no_rule_could_make_is_refused_with_its_cause(
    typed, cause, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "from-b/mine").mkdir(parents=True)
    with pytest.raises(fedrepro.InputError, match=cause):
        parse(["run", *typed.split()])


@pytest.mark.workflow
def test_the_rules_that_may_be_named_are_those_that_snakemake_takes(tmp_path):
    output = Project(tmp_path).fedrepro("run", "--list-target-rules")
    assert set(re.findall(r"^([a-z_]+)(?: \(|$)", output, re.M)) == set(TARGET_RULES)


@pytest.mark.parametrize("command", ["run", "fetch", "plan", "doctor", "report"])
@pytest.mark.parametrize(
    "typed",
    [
        "--config a=1 b=2 mine.yaml",
        "mine.yaml --config a=1 b=2",
        "--config a=1 mine.yaml --config b=2",
    ],
)
def test_the_file_may_come_before_or_after_the_settings(command, typed):
    args = parse([command, *typed.split()])
    assert (args.config, args.settings) == ("mine.yaml", ["a=1", "b=2"])


def test_a_file_is_not_taken_for_a_setting(capsys):
    with pytest.raises(SystemExit):
        parse(["plan", "--config", "mine.yaml"])
    assert "'mine.yaml' is not KEY=VALUE" in capsys.readouterr().err


def test_a_misspelt_option_gets_one_line_with_the_likely_word(tmp_path):
    output = Project(tmp_path).fedrepro("run", "--corse", "1", fails=True)
    assert output == (
        "error: Neither fedrepro nor Snakemake has the option --corse. Did you mean --cores?\n"
    )


@pytest.mark.parametrize(
    "module", ["runner.launch", "runner.driver", "steps.partition", "analysis.collect"]
)
def test_what_does_not_train_does_not_import_torch(module):
    code = f"import sys, fedrepro.{module}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_init_writes_a_file_that_plans_and_never_overwrites_one(tmp_path):
    project = Project(tmp_path)
    project.fedrepro("init")
    assert "0 of 6 runs cached" in project.fedrepro("plan", "study.yaml")
    project.configure(SELECTION)
    assert "already there" in project.fedrepro("init", fails=True)
    assert "powd" in (tmp_path / "study.yaml").read_text()


@pytest.mark.workflow
def test_fetch_prepares_the_data_and_trains_nothing(tmp_path):
    project = Project(tmp_path)
    project.configure(SELECTION | {"name": 2024}, SELECTION | {"dataset": "fashion-mnist-sample"})
    project.fedrepro("fetch", "study.yaml", "--only", "2024")
    assert [path.parts[-3] for path in project.cache.glob("*/*/record.json")] == ["data"]
    assert not project.results.exists()


def test_the_public_names_are_these():
    assert {getattr(fedrepro, name).__name__ for name in fedrepro.__all__} == {
        *(
            "Method",
            "Selector",
            "SemiSupervised",
            "Settings",
            "Server",
            "Client",
            "Update",
            "average",
        ),
        *("Optimiser", "Step", "Feedback", "depends_on"),
        *("run", "train", "load_run", "TrainedRun", "load_results", "Results", "InputError"),
        *("fit_embeddings", "select_clients", "class_thresholds", "tail_classes", "pseudo_labels"),
        *("Uniform", "Afl", "PowD", "FedCor", "Clustered", "DivFl", "Oort", "Hics"),
        *("CbaFed", "FedConsist", "FedConsistFixed", "FedIrm", "RscFed", "PseudoLabel"),
        *("FlexMatch", "FixMatch", "Sage", "UpperBound", "LowerBound", "Residual"),
        *("FedProx", "Scaffold", "FedAvgM", "FedAdam", "FedYogi"),
    }
