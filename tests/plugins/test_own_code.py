"""Users' selectors, methods, models and images, through the Python interface."""

import re
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import tiny
import torch
import yaml
from PIL import Image
from project import ROOT, SELECTION, SEMI, SMALL, listed_only

import fedrepro
from fedrepro import InputError
from fedrepro.analysis.terminal import summary
from fedrepro.cli import build_parser
from fedrepro.config.studies import load_config
from fedrepro.data.prepared import Prepared
from fedrepro.jobs.performing import cause_of
from fedrepro.plan.planner import make_plan
from fedrepro.steps.present import present

CONTRACT = '''
import numpy as np
from fedrepro import Selector, Server


class HighestLoss(Selector):
    """Take the clients that the global model fits worst."""

    def select(self, server: Server, count: int) -> np.ndarray:
        return np.argsort(server.client_losses())[-count:]
'''


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def configure(*studies, **settings):
    Path("study.yaml").write_text(
        yaml.safe_dump({"studies": list(map(listed_only, studies)), **settings})
    )
    return make_plan(load_config(Path("study.yaml").absolute()))


def test_the_examples_run_beside_the_built_in_methods_from_the_same_start(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    selector, method, rounds = yaml.safe_load(Path("examples.yaml").read_text())["studies"]
    small = {"dataset": SMALL}
    configure(selector | small | {"rounds": 3}, method | small, rounds | small | {"rounds": 2})
    own = fedrepro.train("study.yaml", "own-selector", "Stale loss, bonus=0.1", 1)
    rival = fedrepro.train("study.yaml", "own-selector", "fedcor", 1)
    assert own.rounds["loss"][0] == rival.rounds["loss"][0]
    assert own.rounds["validation_accuracy"].notna().all()
    assert own.rounds["loss_reports"].tolist() == [0, 50, 50, 50]
    assert own.record["settings"]["selector"]["bonus"] == 0.1

    own = fedrepro.train("study.yaml", "own-method-and-model", "Top share", 1)
    assert own.rounds["pseudo_share"].iloc[-1] == pytest.approx(0.5, abs=0.1)
    assert own.model()[0].out_channels == 6

    for name in ("MOON", "FedPer", "FedBN", "FedSAM"):
        own = fedrepro.train("study.yaml", "own-rounds", name, 1)
        assert own.rounds["train_loss"].notna().tolist() == [False, True, True]
        assert ("client_recalls" in own.details) == (name in ("FedPer", "FedBN"))


def test_a_selector_of_everyones_losses_equals_powd_over_everyone():
    Path("my selector.py").write_text(CONTRACT)
    methods = ["my selector.py:HighestLoss", {"method": "powd", "candidates": 10}]
    before = configure(SELECTION | {"methods": methods})
    own, built_in = (
        fedrepro.train("study.yaml", "selection", m, 1) for m in ("HighestLoss", "powd")
    )
    assert own.rounds.equals(built_in.rounds)

    Path("my selector.py").write_text(CONTRACT.replace("[-count:]", "[:count]"))
    after = configure(SELECTION | {"methods": methods})
    assert [job.title for job in after.unfinished()] == ["selection: HighestLoss, seed 1"]
    assert after.targets[1].key == before.targets[1].key


OWN_FEDAVG = """
from fedrepro import Method

class Summed(Method):
    def round(self, server, cohort):
        first, second = server.train(cohort)
        for name in first:
            first[name] += second[name]
        return {name: each / 2 for name, each in first.items()}

class ByHand(Method):
    def round(self, server, cohort):
        first, second = clients = [server.client(id) for id in cohort]
        for client in clients:
            for epoch in client.epochs:
                client.train_epoch(epoch)
        return {name: (each + second.weights()[name]) / 2 for name, each in first.weights().items()}
"""


@pytest.mark.parametrize("name", ["Summed", "ByHand"])
def test_a_method_that_averages_for_itself_equals_fedavg(name):
    Path("mine.py").write_text(OWN_FEDAVG)
    configure(SELECTION | {"methods": [f"mine.py:{name}", "random"]})
    own, built_in = (fedrepro.train("study.yaml", "selection", m, 1) for m in (name, "random"))
    np.testing.assert_allclose(own.rounds["loss"], built_in.rounds["loss"], rtol=1e-5)
    assert own.rounds["client_trainings"].tolist() == [0, 2, 2, 2, 2]


def test_the_helper_beside_a_selector_is_the_one_that_runs_also_after_an_edit(monkeypatch):
    Path("code").mkdir()
    Path("code/mine.py").write_text(
        CONTRACT.replace("import numpy", "from my_picks import PICKS\nimport numpy").replace(
            "np.argsort(server.client_losses())[-count:]", "PICKS"
        )
    )
    Path("my_picks.py").write_text("PICKS = [4, 5]")
    monkeypatch.syspath_prepend(Path.cwd())
    for picks in ("[0, 1]", "[8, 9,]"):
        Path("code/my_picks.py").write_text(f"PICKS = {picks}")
        configure(SELECTION | {"methods": ["code/mine.py:HighestLoss"]})
        run = fedrepro.train("study.yaml", "selection", "HighestLoss", 1)
        assert run.details["selections"].nonzero()[0].tolist() == yaml.safe_load(picks)


def test_a_warmup_that_lost_its_state_is_made_again_and_an_edited_model_is_not_loaded():
    shutil.copy(ROOT / "examples" / "lenet.py", ".")
    study = SELECTION | {"methods": ["fedcor"], "model": "lenet.py:lenet"}
    [job] = configure(study).targets
    shorter = fedrepro.train("study.yaml", "selection", "fedcor", 1)
    job.input("warmup").checkpoint.unlink()
    configure(study | {"rounds": 5})
    assert fedrepro.train("study.yaml", "selection", "fedcor", 1).rounds[:5].equals(shorter.rounds)
    Path("lenet.py").write_text(Path("lenet.py").read_text().replace("ReLU", "Tanh"))
    with pytest.raises(InputError, match=r"lenet\.py has changed since this run"):
        shorter.model()


def test_a_loaded_model_is_the_stock_architecture_and_scores_what_was_recorded():
    upper = {name: value for name, value in SEMI.items() if "epochs" not in name}
    plan = configure(upper | {"model": "resnet18", "methods": ["fedavg-upper"], "rounds": 1})
    fedrepro.train("study.yaml", "semi", "fedavg-upper", 1)
    plan.manifest.write(Path("results/study"))
    run = fedrepro.load_run("results/study", "semi", "fedavg-upper", 1)
    model, given = run.model(), run.record["input"]
    assert type(model).__module__ == "torchvision.models.resnet"
    data = Prepared.load(plan.targets[0].input("data").folder)
    resized = [
        Image.fromarray(image[0]).resize((32, 32), Image.BILINEAR) for image in data.test_images
    ]
    images = (torch.tensor(np.array(resized))[:, None] / 255 - given["mean"][0]) / given["std"][0]
    loss = torch.nn.functional.cross_entropy(model(images), torch.tensor(data.test_labels))
    assert loss.item() == pytest.approx(run.rounds["loss"].iloc[-1], rel=0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy", "import nothing_like_it", "mine.py, line 2: ModuleNotFoundError"),
        ("[-count:]", "[-count:", "mine.py: '[' was never closed"),
        ("class HighestLoss", "class Highest", "defines no 'HighestLoss'. It has: Highest"),
        ("HighestLoss(Selector)", "HighestLoss", "must be a subclass of Selector"),
        ("    def select", "    def __init__(self, k): ...\n    def select", "take no arguments"),
        ("    def select", "    def __init__(self): k\n    def select", "line 9: NameError"),
        ("def select", "def choose", "mine.py: HighestLoss needs a method select"),
        ("[-count:]", "[-3:]", "but `clients_per_round` allows only 2"),
        ("client_losses", "losses", "mine.py, line 10: AttributeError"),
        ("return np", "self.f = lambda: 1; return np", "mine.py: HighestLoss keeps self.f"),
    ],
)
def test_a_mistake_is_reported_with_the_file_and_the_cause(old, new, message):
    Path("mine.py").write_text(CONTRACT.replace(old, new))
    job = None
    with pytest.raises(Exception) as caught:
        [job] = configure(SELECTION | {"methods": ["mine.py:HighestLoss"]}).targets
        fedrepro.train("study.yaml", "selection", "HighestLoss", 1)
    assert job or caught.type is InputError
    assert message in cause_of(caught.value, job)


def test_a_table_with_sites_and_missing_labels_gives_the_real_clients():
    Path("scans").mkdir()
    rng, rows = np.random.default_rng(0), ["file,label,site"]
    for number in range(60):
        site, dark = ["Oslo", "Lima", "Pune"][number % 3], number % 2
        pixels = rng.integers(100, size=(20 + number % 7, 20), dtype=np.uint8) + 150 * (1 - dark)
        Image.fromarray(pixels).save(f"scans/{number}.png")
        rows.append(f"{number}.png,{['light', 'dark'][dark] if site == 'Oslo' else ''},{site}")
    Path("labels.csv").write_text("\n".join(rows))
    study = SEMI | {"dataset": {"images": "scans", "table": "labels.csv"}, "image_size": 16}
    with pytest.raises(InputError, match="clients has no effect, as the data's sites are the"):
        configure(study)
    del study["clients"]
    configure(study | {"warmup_epochs": 30})
    run = fedrepro.train("study.yaml", "semi", "cbafed", 1)
    assert run.details["labelled"].tolist() == [True, False, False]
    assert run.details["class_counts"].tolist() == [[8, 8], [0, 0], [0, 0]]
    assert run.rounds["pseudo_precision"].isna().all()
    assert run.rounds["accuracy"].iloc[-1] == 1
    assert run.record["input"]["mean"] == pytest.approx([(49.5 + 75) / 255], abs=0.01)
    configure(study | {"warmup_epochs": 30}).manifest.write(Path("results/study"))
    results = present(Path("results/study"), ["collect"])
    assert "Published" not in summary(results)  # the preset's data is not theirs
    for methods, message in (["fedavg-upper"], "40 images have none"), (["rscfed"], "3 clients"):
        with pytest.raises(InputError, match=message):
            configure(study | {"methods": methods})


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_cuda_without_a_gpu_is_an_error():
    configure(SELECTION | {"device": "cuda"})
    with pytest.raises(InputError, match="is meant for a GPU, but torch"):
        fedrepro.train("study.yaml", "selection", "powd", 1)


COUNTING = """
from fedrepro import Selector

CALLS = []


class Mine(Selector):
    calls = 0

    def select(self, server, count):
        {}
        return [self.calls % 5, 9]
"""


@pytest.mark.parametrize(
    ("line", "name"), [("Mine.calls += 1", "Mine.calls"), ("CALLS.append(1)", "CALLS")]
)
def test_state_that_a_checkpoint_would_lose_is_refused(line, name):
    Path("mine.py").write_text(COUNTING.format(line))
    configure(SELECTION | {"methods": ["mine.py:Mine"]})
    with pytest.raises(InputError, match=f"mine.py: {name} changes as the run goes"):
        fedrepro.train("study.yaml", "selection", "Mine", 1)


def test_each_run_starts_clean():
    Path("mine.py").write_text(COUNTING.format("self.calls += 1"))
    configure(SELECTION | {"methods": ["mine.py:Mine"], "seeds": [1, 2]})
    for seed in (1, 2):
        run = fedrepro.train("study.yaml", "selection", "Mine", seed)
        assert run.details["selections"].tolist() == [0, 1, 1, 1, 1, 0, 0, 0, 0, 4]


def test_a_class_that_is_both_a_selector_and_a_method_is_refused():
    Path("mine.py").write_text(
        "from fedrepro import Selector, SemiSupervised\nclass Both(Selector, SemiSupervised): ..."
    )
    with pytest.raises(InputError, match="both a selector and a method"):
        configure(SELECTION | {"methods": ["mine.py:Both"]})


SUBCLASS = """
from fedrepro import FedCor


class Mine(FedCor):
    def observe(self, server, cohort):
        super().observe(server, cohort)
        server.log("seen", [server.round, self.settings.anneal])
"""


def test_a_subclass_of_fedcor_gets_the_presets_settings_and_its_own_hold_from_round_1():
    Path("mine.py").write_text(SUBCLASS)
    entry = {"method": "mine.py:Mine", "label": "Mine", "warmup_rounds": 2, "anneal": 0.5}
    mine, ours = configure(
        {"extends": "fedcor/cifar10-2spc", "seeds": [1], "methods": ["mine.py:Mine", "fedcor"]}
    ).targets
    assert (
        mine.settings["selector"]["refit_every"] == ours.settings["selector"]["refit_every"] != 10
    )
    configure(SELECTION | {"methods": [entry]})
    run = fedrepro.train("study.yaml", "selection", "Mine", 1)
    assert run.details["seen"].tolist() == [[round, 0.5] for round in (1, 2, 3, 4)]


def stripes(sites="A"):
    """Images that are bright on the left or on the right."""
    rng, rows = np.random.default_rng(0), ["file,label,site"]
    Path("scans").mkdir()
    for number in range(90):
        side, site = ["left", "right"][number % 2], sites[number % len(sites)]
        bright = 150 * ((np.arange(8) < 4) == (side == "left"))
        Image.fromarray((rng.integers(100, size=(8, 8)) + bright).astype(np.uint8)).save(
            f"scans/{number}.png"
        )
        rows.append(f"{number}.png,{side if number else ''},{site}")
    Path("labels.csv").write_text("\n".join(rows))
    study = {name: value for name, value in SEMI.items() if name != "clients"}
    return study | {"dataset": {"images": "scans", "table": "labels.csv"}, "image_size": 8}


def test_own_images_are_flipped_only_if_the_file_says_so():
    study = stripes() | {"warmup_epochs": 20, "crop_margin": 0}
    assert configure(study | {"flip": True}).targets[0].settings["training"]["flip"]
    assert not configure(study).targets[0].settings["training"]["flip"]
    assert fedrepro.train("study.yaml", "semi", "cbafed", 1).rounds["accuracy"].iloc[-1] == 1


def test_labelled_clients_is_honoured_with_sites_and_the_report_says_what_was_done():
    plan = configure(stripes(["NO", "B", "C"]) | {"labelled_clients": ["B"]})
    details = fedrepro.train("study.yaml", "semi", "cbafed", 1).details
    assert dict(zip(details["sites"], details["labelled"], strict=True)) == {
        "B": True,
        "C": False,
        "NO": False,
    }
    plan.manifest.write(Path("results/study"))
    present(Path("results/study"), ["collect", "report"])
    page = Path("results/study/report.html").read_text()
    assert "one a site, 1 with labels" in page
    assert "<dt>partition</dt><dd>sites</dd>" in page


def test_pretrained_weights_get_the_mean_and_std_that_they_were_trained_with():
    name = "test_resnet.r160_in1k"
    safetensors.torch.save_file(timm.create_model(name).state_dict(), f"{name}.safetensors")
    study = SELECTION | {
        "model": f"timm/{name}",
        "pretrained": True,
        "methods": ["random"],
        "rounds": 1,
    }
    configure(study, data_dir=".")
    given, theirs = (
        fedrepro.train("study.yaml", "selection", "random", 1).record["input"],
        timm.get_pretrained_cfg(name),
    )
    assert (given["mean"], given["std"]) == (list(theirs.mean), list(theirs.std))


BUILT_IN_DETAILS = {"class_counts", "sizes", "labelled", "classes", "selections"}
RECORDING = """
import numpy as np
import psutil
from fedrepro import Selector

class Records(Selector):
    def select(self, server, count):
        if server.round != 2:
            server.count("mine", 2)
            server.count("half", np.float32(0.5))
        server.log("file", [server.round, 0])
        return [0, 1]

    def details(self, server):
        return {"allow_pickle": 1, "ragged": [[1], [2, 3]], "selections": [7], "file": 8}
"""


def test_what_a_plugin_counts_logs_and_details_is_all_stored(capsys, monkeypatch):
    monkeypatch.setattr("fedrepro.analysis.figures.writing.figures_of", lambda manifest: {})
    Path("mine.py").write_text(RECORDING)
    configure(SELECTION | {"methods": ["mine.py:Records", "random"]})
    run, _ = (fedrepro.train("study.yaml", "selection", name, 1) for name in ("Records", "random"))
    assert {name: run.details[name].tolist() for name in run.details.keys() - BUILT_IN_DETAILS} == {
        "file": [[1, 0], [2, 0], [3, 0], [4, 0]],
        "file_own": 8,
        "allow_pickle": 1,
        "ragged": "[[1], [2, 3]]",
        "selections_own": [7],
    }
    assert run.details["selections"].sum() == 8
    assert "gave the detail 'ragged', which is stored as text" in capsys.readouterr().out

    for _ in range(2):  # from the cache, then from the folder alone
        (arguments := build_parser().parse_args(["report", "study.yaml"])).action(arguments)
        results = fedrepro.load_results("results/study")
        assert results.rounds["mine"].fillna(-1).tolist() == [0, 2, 0, 2, 2, *[-1] * 5]
        assert results.rounds["half"].sum() == 1.5
        shutil.rmtree("results/cache", ignore_errors=True)
    own, built_in = results.runs["libraries"]
    assert f"psutil {version('psutil')}" in own
    assert "psutil" not in built_in
    assert all(name in built_in for name in (f"torch {torch.__version__}", "pillow", "scipy"))


@pytest.mark.parametrize(
    ("call", "round", "message"),
    [
        ("log('sizes', 1)", 1, "the name 'sizes' is taken"),
        ("log('mine', [0] * min(server.round, 2))", 2, "'mine' was logged with the shape (1,)"),
        ("log('mine', {'a': 1})", 1, "'mine' must be a number or an array"),
        ("count('accuracy', 1)", 1, "the name 'accuracy' is taken"),
        ("count('=cmd()', 1)", 1, "'=cmd()' is no name"),
        ("count('mine', 'one')", 1, "'mine' cannot count 'one'"),
        ("count('loss_reports', 0.5)", 1, "'loss_reports' cannot count 0.5"),
    ],
)
def test_what_cannot_be_stored_is_refused_by_name_in_its_first_round(call, round, message):
    class Records(fedrepro.Selector):
        def select(self, server, count):
            eval(f"server.{call}")
            return range(count)

    run = tiny.begun(Records(), rounds=3)
    with pytest.raises(ValueError, match=re.escape(message)):
        tiny.finish(run)
    assert run.state.round == round


def test_training_leaves_a_notebooks_allocator_threads_and_random_numbers_alone(monkeypatch):
    def draws():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()  # noqa: NPY002

    monkeypatch.setattr("fedrepro.engine.hardware.keep_freed_memory", pytest.fail)
    configure(SELECTION | {"threads": torch.get_num_threads() + 1})
    before = torch.get_num_threads(), draws()
    fedrepro.train("study.yaml", "selection", "powd", 1)
    assert (torch.get_num_threads(), draws()) == before
