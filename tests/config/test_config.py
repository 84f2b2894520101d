import re

import pytest
from project import SELECTION, SEMI

from fedrepro.errors import InputError

BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9))
CLEAN = """name: mine
studies:
  - extends: fedcor/fashion-mnist-2spc
    lr: 0.001
    seeds: [1]
    methods: [fedcor]
"""


def keys(planned):
    return [job.key for job in planned.targets]


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", "'0.001'"),
        CLEAN.replace("[fedcor]", "[FedCor]"),
        CLEAN.replace("mine", "cafe\N{COMBINING ACUTE ACCENT}"),
        CLEAN.replace("[fedcor]", "[{method: ' fedcor', label: 2024, anneal: 0.95}]"),
        CLEAN.replace("fedcor/fashion-mnist-2spc", "FedCor/Fashion-MNIST-2SPC"),
        CLEAN + "    model: MLP\n    dataset: Fashion-MNIST\n    target: 0.5\n    device: cpu\n",
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_a_file_as_people_type_it_plans_the_clean_files_runs(plan, typed):
    assert keys(plan(typed)) == keys(plan(CLEAN))
    assert plan(typed).targets[0].settings["training"]["lr"] == 0.001


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"round": 10}, "round: there is no such setting here. Did you mean 'rounds'?"),
        ({"anneal": 0.5}, "It belongs to a method, as in {method: fedcor, anneal: …}"),
        ({"data_dir": "x"}, "Set it at the top of the file"),
        ({"dataset": {"images": "x", "image_size": 8}}, "dataset.image_size: there is no such"),
        ({"dataset": "cifar"}, "Did you mean 'cifar10'?"),
        ({"seeds": [1, 2, 1]}, "seeds: 1 is listed twice"),
        ({"seeds": 3}, "seeds: should be a valid list, not 3"),
        ({"rounds": 10**9}, "rounds: should be less than or equal to 100000"),
        ({"lr": float("nan")}, "lr: should be a finite number"),
        ({"target": 69}, "target: should be less than or equal to 1"),
        ({"extends": "fedcor/cifar-2spc"}, "Did you mean 'fedcor/cifar10-2spc'?"),
        ({"methods": ["pow-d"]}, "Did you mean 'powd'?"),
        ({"methods": ["powd", "powd"]}, "two methods have the label 'Pow-d'"),
        ({"methods": [{"method": "fedcor", "aneal": 1}]}, "Did you mean 'anneal'?"),
        ({"methods": [{"method": "fedcor", "anneal": 2}]}, "anneal: should be less than"),
        ({"methods": [{"method": "afl", "sweep": {"lr": []}}]}, "give each setting values"),
        ({"methods": [{"method": "afl", "lr": 1, "sweep": {"lr": [2]}}]}, "both set and swept"),
        ({"methods": [{"method": "powd", "candidates": 11}]}, "candidates: 11 must be from"),
        ({"methods": ["cbafed"]}, "it needs `labelled_clients`"),
        ({"methods": ["central"]}, "central needs `clients: 1`"),
        ({"labelled_clients": 2}, "it needs every client labelled"),
        ({"clients_per_round": 11}, "clients_per_round: 11 is more than the 10 clients"),
        ({"pretrained": True}, "mlp has no published weights"),
        ({"model": "smallcnn"}, "Did you mean 'small-cnn'?"),
        ({"seeds": list(range(15_000))}, "the limit of 20,000 runs"),
        ({"methods": ["gone.py:Mine"]}, "there is no file"),
    ],
)
def test_a_bad_setting_is_refused_by_name(plan, change, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        plan(SELECTION | change)
    assert str(refusal.value).startswith("study.yaml: study 'selection': ")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (CLEAN + "    lr: 0.1\n", "lr is set twice"),
        (CLEAN.replace("    lr", "\tlr"), "not valid YAML"),
        (CLEAN.replace("mine", "café").encode("cp1252"), "not valid YAML in UTF-8"),
        (CLEAN.replace("mine", "../up"), "cannot name a results folder"),
        (CLEAN.replace("mine", "cache"), "cannot name a results folder"),
        (CLEAN + "rounds: 3\n", "Set it in a study"),
        (CLEAN + CLEAN.partition("studies:\n")[2], "two studies are named"),
        (CLEAN + "only: table-9\n", "no paper, experiment, study, method or seed is 'table-9'"),
        (CLEAN + "only: method=fedcro\n", "Did you mean 'method=fedcor'?"),
        (CLEAN + "note: 2026-02-30\n", "2026-02-30 is no date"),
        ("note: " + "[" * 2000, "line 1: this is nested past the limit of 50 levels"),
        (BOMB, "past the limit of 50,000 values, counting each alias in full"),
        ("note: &a [*a]", "counting each alias in full"),
        (CLEAN.replace("lr: ", "lr:\u00a0"), "this has a no-break space"),
        (CLEAN.replace("lr: ", "lr\u00a0: "), "this has a no-break space"),
        (CLEAN.replace("    lr", "  \u00a0\u00a0lr"), "this has a no-break space"),
        (f"studies:\n- seeds: {list(range(100_000))}", "line 2: `seeds` takes the file past"),
        ("- a list\n", "must hold settings"),
        ("# nothing\n", "studies: this setting is required"),
    ],
    ids=lambda value: repr(value[-40:]),
)
def test_a_bad_file_is_refused(plan, typed, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(typed)


def test_a_sweep_gives_each_combination_its_label_and_shares_the_plain_run(plan):
    sweep = {"method": "fedcor", "sweep": {"anneal": [0.5, 0.95], "lr": ["5e-3", 1]}}
    runs = plan(SELECTION | {"methods": ["fedcor", sweep]}).manifest.studies[0].runs
    assert [run.label for run in runs[1:3]] == [
        "FedCor, anneal=0.5, lr=0.005",
        "FedCor, anneal=0.5, lr=1.0",
    ]
    assert runs[3].changes == {}
    assert runs[3].key == runs[0].key
    assert len({run.key for run in runs}) == 4


def test_warmups_are_shared_by_all_runs_that_can_share_them(plan):
    fedcor = {"method": "fedcor", "sweep": {"anneal": [0.5, 0.9], "refit_every": [5, "never"]}}
    semi = ["fedavg-lower", "fedavg-residual", "fed-consist", "fedirm", "rscfed", "cbafed"]
    semi += [{"method": "cbafed", "local_connection": False, "local_epochs": 7, "rounds": 9}]
    jobs = plan(SELECTION | {"methods": [fedcor]}, SEMI | {"methods": semi}).jobs.values()
    kinds = [job.kind for job in jobs]
    assert (kinds.count("gp-warmup"), kinds.count("warmup"), kinds.count("run")) == (1, 2, 11)


def test_partition_seed_fixes_the_partition_across_seeds(plan):
    def partitions(**change):
        planned = plan(SELECTION | {"seeds": [1, 2, 3]} | change)
        return {job.input_signatures["partition"] for job in planned.targets}

    assert len(partitions()) == 3
    assert (
        len(partitions(partition_seed=2) & partitions()) == len(partitions(partition_seed=2)) == 1
    )


def test_only_limits_what_trains_but_not_what_is_listed(plan):
    for only in ("cbafed", "table-1", "Semi", ["cbafed/table-1"]):
        planned = plan(SELECTION, SEMI, only=only)
        assert [job.title for job in planned.targets] == ["semi: CBAFed, seed 1"]
        assert len(planned.manifest.studies) == 2


def test_only_joins_names_of_one_kind_and_narrows_by_each_kind(plan):
    def titles(*only):
        sweep = {"method": "fedcor", "sweep": {"anneal": [0.5]}}
        studies = SELECTION | {"seeds": [1, 2], "methods": ["powd", "fedcor", sweep]}, SEMI
        return [job.title.partition(": ")[2] for job in plan(*studies, only=list(only)).targets]

    assert titles("powd", "seed=2") == titles("Pow-d, 2") == ["Pow-d, seed 2"]
    assert titles("method=fedcor", "seed=1") == ["FedCor, seed 1", "FedCor, anneal=0.5, seed 1"]
    assert titles("FedCor, anneal=0.5", "1") == ["FedCor, anneal=0.5, seed 1"]
    assert titles("powd", "method=cbafed", "1") == ["Pow-d, seed 1", "CBAFed, seed 1"]
    assert len(titles("fedcor")) == 6  # the paper
    with pytest.raises(InputError, match="no run has the study semi and the seed 2"):
        titles("semi", "seed=2")


def test_a_date_and_a_no_break_space_within_text_stay_as_typed(plan):
    assert plan(CLEAN + "note: 2026-02-28\n").manifest.note == "2026-02-28"
    assert plan(CLEAN + "note: 5\u00a0% less\n").manifest.note == "5\u00a0% less"


def test_reductions_name_what_is_not_the_papers(plan):
    study = {"extends": "cbafed/svhn-vit", "model": "small-cnn", "rounds": 3, "seeds": [7]}
    assert plan(study | {"threads": 2}).manifest.studies[0].reductions == [
        "model: small-cnn, not vit-tiny",
        "pretrained: False, not True",
        "rounds: 3, not 101",
    ]


@pytest.mark.parametrize("preset", ["fedavg/iid", "fedavg/dirichlet"])
def test_a_plain_preset_stands_for_no_paper_and_compares_with_fedavg(plan, preset):
    study = {"extends": preset, "rounds": 3, "seeds": [1], "methods": ["fedavg", "random"]}
    study["methods"].append({"method": "fedavg", "optimiser": "fedprox"})
    [entry] = plan(study).manifest.studies
    assert (entry.poses_other_problem, entry.reductions, entry.settings["target"]) == (
        True,
        [],
        None,
    )
    assert entry.baseline == ["FedAvg"]
    assert entry.runs[0].key == entry.runs[1].key
