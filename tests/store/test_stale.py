"""A result is not shown as current after anything that decided it has changed."""

import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from analysis.synthetic import contents, holding
from PIL import Image
from store.released import cut

import fedrepro
from fedrepro import InputError

SELECTOR = """
import importlib, json, sys
from pathlib import Path
from fedrepro import Selector
HERE = Path(__file__).parent
{top}

class First(Selector):
    def select(self, server, count):
        return {picks}
"""
DECLARED = "import os, fedrepro; fedrepro.depends_on()"
LIB = 'sys.path.append(str(HERE / ".." / "lib"))'
READERS = {
    "opened in a round": ("", 'json.load(open("picks.txt"))', "picks.txt"),
    "opened on import": ('P = json.loads((HERE / "picks.txt").read_text())', "P", "code/picks.txt"),
    "named like a variable": ("", 'json.load(open("$picks"))', "$picks"),
    "a computed name": ("", 'json.load(open(f"picks{count}.txt"))', "picks2.txt"),
    "on the path": ("from helper import P", "P", "path/helper.py"),
    "from ../lib": (f"{LIB}\nfrom helper import P", "P", "lib/helper.py"),
    "imported by name": (LIB, 'importlib.import_module("hel" + "per").P', "lib/helper.py"),
    "in a thread": (
        "import numpy; from concurrent.futures import ThreadPoolExecutor as Pool",
        'Pool().submit(numpy.loadtxt, f"{count}.csv", int).result()',
        "2.csv",
    ),
    "read natively": (
        "import safetensors.numpy as s",
        's.load_file(f"{count}.safetensors")["p"]',
        "2.safetensors",
    ),
}


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def write_picks(name, picks):
    write(name, f"P = {picks}" if name.endswith(".py") else str(picks))
    if name.endswith(".csv"):
        np.savetxt(name, picks, "%d")
    if name.endswith(".safetensors"):
        safetensors.torch.save_file({"p": torch.tensor(picks)}, name)


def picked(name="own"):
    results = fedrepro.load_results(f"results/{name}")
    return [results.details(key)["selections"].nonzero()[0].tolist() for key in results.runs["key"]]


@pytest.fixture
def own(old):
    def selecting(picks, top=""):
        write("code/mine.py", SELECTOR.format(top=top, picks=picks))

    old.change("own", methods=["code/mine.py:First"])
    return selecting


@pytest.mark.parametrize("way", READERS)
def test_what_own_code_reads_trains_it_again_until_the_edit_is_undone(old, own, way, monkeypatch):
    top, picks, file = READERS[way]
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path("path").absolute())])
    own(picks, top)
    for picks, trained in ([0, 1], ["First"]), ([2, 3], ["First"]), ([0, 1], []), ([2, 3], []):
        write_picks(file, picks)
        if trained and picks == [2, 3]:
            assert f"{Path(file).name} changed" in old.plan("own")
        assert old.trained("own") == trained
        assert picked() == [picks]
    old.says("clean", "--yes")
    shutil.rmtree(old.cache)
    assert old.trained("own") == []


@pytest.mark.workflow
def test_the_workflow_records_reads_too_and_a_copied_project_follows_its_own_files(
    old, own, monkeypatch
):
    own('json.load(open(HERE / "picks.txt"))')
    write_picks("code/picks.txt", [0, 1])
    old.fedrepro("run", "own.yaml", "--until", "collect")
    monkeypatch.chdir(shutil.copytree(old.folder, old.folder.with_name("copy")))
    assert "1 of 1 runs cached" in old.plan("own")
    write_picks("code/picks.txt", [2, 3])
    assert "would run: code/picks.txt changed" in old.plan("own")


@pytest.mark.parametrize(
    ("condition", "file"),
    [
        ('(HERE / "late.txt").exists()', "late.txt"),
        ('[*HERE.glob("*.txt")]', "late.txt"),
        ('[*(HERE / "more").glob("*.txt")]', "more/late.txt"),
    ],
)
def test_a_file_that_was_looked_for_counts_once_it_is_there(old, own, condition, file):
    own(f"[4, 5] if {condition} else [0, 1]")
    old.work("own")
    write(f"code/{file}", "")
    old.work("own")
    assert picked() == [[4, 5]]


LOGGING = """
import seaborn, safetensors.torch

def log(server):
    Path("logs").mkdir(exist_ok=True)
    safetensors.torch.save_file({"bias": server.weights["1.bias"]}, "latest.safetensors")
    if not Path("logs/log.txt").exists():
        Path("logs/log.txt").write_text("rounds")
    with open("logs/log.txt", "a") as file:
        print(server.round, file=file)
"""


def test_what_own_code_writes_and_what_libraries_read_train_nothing(old, own):
    own("log(server) or [0, 1]", LOGGING)
    old.change("own", seeds=[1, 2])
    assert old.trained("own") == ["First", "First"]
    shutil.rmtree("logs")
    write("code/unrelated.txt", "new")
    assert old.trained("own") == []


def test_a_run_that_is_mended_from_its_last_state_still_knows_what_it_read(old, own):
    own('json.load(open("picks.txt"))\n    extendable = True')
    write_picks("picks.txt", [0, 1])
    old.work("own")
    [key] = fedrepro.load_results("results/own").runs["key"]
    shutil.rmtree("results/own")
    cut(old.cache / "run" / key / "rounds.csv")
    assert "resumed after round 4" in old.work("own")
    write_picks("picks.txt", [2, 3])
    assert "picks.txt changed" in old.plan("own")


def test_equal_code_beside_other_files_is_two_runs(old):
    for folder, picks in ("v1", [0, 1]), ("v2", [2, 3]):
        write(
            f"{folder}/sel.py", SELECTOR.format(top="", picks='json.load(open(HERE / "picks.txt"))')
        )
        write_picks(f"{folder}/picks.txt", picks)
    old.change("own", methods=[{"method": f"{v}/sel.py:First", "label": v} for v in ("v1", "v2")])
    assert old.trained("own") == ["v1", "v2"]
    assert old.trained("own") == []
    assert picked() == [[0, 1], [2, 3]]


def test_a_checkpoint_is_not_resumed_with_other_files_and_no_run_mixes_two_versions(old, own):
    edit = 'os.system("if [ -e swap ]; then echo [2,3] > picks.txt; rm swap; fi")'
    own(f'server.round == 3 and {edit} or json.load(open("picks.txt"))', DECLARED)
    write_picks("picks.txt", [0, 1])
    write("swap", "")
    with pytest.raises(InputError, match=r"picks\.txt changed while this job was using it"):
        old.work("own")
    assert "resumed" not in old.work("own")
    assert picked() == [[2, 3]]
    write_picks("picks.txt", [0, 1])
    assert "resumed after round 2" in old.work("own")
    assert picked() == [[0, 1]]


def test_others_runs_of_own_code_are_reused_only_if_their_files_match_ours(old, own):
    own('json.load(open("picks.txt"))')
    write_picks("picks.txt", [0, 1])
    old.work("own")
    Path("results").rename("theirs")
    assert "reused from" in old.plan("own", "--reuse", "theirs")
    write_picks("picks.txt", [2, 3])
    assert old.trained("own", "theirs") == ["First"]
    write_picks("picks.txt", [0, 1])
    assert old.trained("own", "theirs") == []
    assert picked() == [[0, 1]]


def test_a_folders_run_is_not_replaced_by_a_namesake_that_read_other_content(old, own):
    own('json.load(open("picks.txt"))')
    write_picks("picks.txt", [0, 1])
    old.work("own")
    shutil.rmtree(old.cache)
    write_picks("picks.txt", [2, 3])
    old.change("own", save_as="other")
    old.work("other")
    old.says("report", "results/own")
    assert (picked("own"), picked("other")) == ([[0, 1]], [[2, 3]])
    assert old.trained("own") == []
    assert picked("own") == [[2, 3]]


MODEL = """
from torch import nn
from layers import ACTIVATION

def net(shape, classes):
    slope = float(open("slope.txt").read())
    return nn.Sequential(nn.Flatten(), nn.Linear(16, classes), ACTIVATION(slope))
"""


@pytest.mark.parametrize(
    ("file", "text"),
    [("layers.py", "from torch.nn import ELU as ACTIVATION"), ("slope.txt", "0.5")],
)
def test_a_model_is_not_built_from_edited_files_and_its_warmup_trains_again(old, file, text):
    write("net.py", MODEL)
    write("layers.py", "from torch.nn import LeakyReLU as ACTIVATION")
    write("slope.txt", "0.1")
    old.change(model="net.py:net", methods=["fedcor"])
    old.work()
    assert (
        fedrepro.load_run("results/study", "selection", "fedcor", 1).model()[2].negative_slope
        == 0.1
    )
    write(file, text)
    with chdir("weights"), pytest.raises(InputError, match=f"{file} has changed since this run"):
        fedrepro.load_run("../results/study", "selection", "fedcor", 1).model()
    assert old.trained() == ["FedCor", "GP warm-up"]


def test_pretrained_weights_are_keyed_by_their_content(old):
    [file] = Path("weights").iterdir()
    old.work("pretrained")
    original, before = file.read_bytes(), old.losses("pretrained")
    weights = safetensors.torch.load(original)
    safetensors.torch.save_file({name: 2 * each for name, each in weights.items()}, file)
    assert "would run: the pretrained weights changed" in old.plan("pretrained")
    old.change("pretrained", seeds=[1, 2])
    assert old.trained("pretrained") == ["Rand", "Rand"]
    for seed in (1, 2):
        model = fedrepro.load_run("results/pretrained", "selection", "random", seed).model()
        assert model.layer1[0].conv1.weight.median().item() == pytest.approx(0.02, abs=0.002)
    file.write_bytes(original)
    old.change("pretrained", seeds=[1])
    assert old.trained("pretrained") == []
    assert old.losses("pretrained") == before
    old.change("pretrained", file={"data_dir": None}, seeds=[2])
    assert "would run: the pretrained weights changed" in old.plan("pretrained")


def test_an_image_replaced_by_one_of_equal_size_and_time_is_seen(old):
    for number in range(20):
        Path(folder := f"scans/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((4, 4), number, np.uint8)).save(f"{folder}/{number}.bmp")
    old.change(dataset={"images": "scans"}, methods=["random"], clients=2, holdout=0)
    old.work()
    status = (path := Path("scans/0/0.bmp")).stat()
    Image.fromarray(np.full((4, 4), 200, np.uint8)).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert "the data's content changed" in old.plan()


def test_a_published_run_names_no_file_outside_the_project_and_is_then_not_reused(old, own):
    write_picks(file := str(old.folder.parent / "private" / "picks.txt"), [0, 1])
    own(f"json.load(open({file!r}))")
    old.work("own")
    old.says("publish", "results/own")
    assert holding("results/published", "private") == []
    shutil.rmtree(old.cache)
    shutil.rmtree("results/own")
    assert "read files that are not known here" in old.plan("own", "--reuse", "results/published")


@pytest.mark.parametrize("file", ["picks.txt", "../private/picks.txt"])
def test_a_published_run_is_not_replaced_by_one_that_read_another_file(old, own, file):
    def train_afresh(picks):
        shutil.rmtree(old.cache)
        shutil.rmtree("results/own", ignore_errors=True)
        write_picks(file, picks)
        old.work("own")

    own(f"json.load(open({file!r}))")
    for _ in range(2):
        train_afresh([0, 1])
        old.says("publish", "results/own")
    before = contents(Path("results/published"))
    train_afresh([2, 3])
    with pytest.raises(InputError, match="holds 1 run that the new copy lacks"):
        old.says("publish", "results/own")
    assert contents(Path("results/published")) == before


def test_an_environment_variable_that_own_code_reads_trains_it_again(old, own, monkeypatch):
    own('json.loads(os.getenv("PICKS", "[0, 1]"))', top='import os; os.getenv("SLURM_JOB_ID")')
    assert (old.trained("own"), picked()) == (["First"], [[0, 1]])
    monkeypatch.setenv("PICKS", "[2, 3]")
    assert "would run: $PICKS changed" in old.plan("own")
    assert (old.trained("own"), picked()) == (["First"], [[2, 3]])
    monkeypatch.delenv("PICKS")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert (old.trained("own"), picked()) == ([], [[0, 1]])
