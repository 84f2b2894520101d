"""`publish --with-code` gives a reviewer what `verify --config` needs, and nothing private."""

import json
import re
import shutil
from contextlib import chdir, redirect_stdout, suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
import yaml
from analysis.synthetic import contents, holding
from in_process import command, train_all
from PIL import Image
from project import SELECTION, Project, listed_only

from fedrepro import InputError
from fedrepro.jobs.job import Job
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import NOTEBOOK_CODE, NOTEBOOK_DATA, NOTEBOOKS, Artifact

pytestmark = [pytest.mark.xdist_group("with-code"), pytest.mark.usefixtures("undrawn")]
TINY = listed_only(SELECTION | {"methods": ["random"], "clients": 4, "rounds": 2})
SELECTOR = """
import helper
from fedrepro import Selector

class Mine(Selector):
    def select(self, server, count):
        return [helper.FIRST, 3]
"""
READER = """
import importlib, time
from fedrepro import Selector, Settings
from lab.rules import LAST

class Where(Settings):
    file: str = ""
    note: str = ""

class Reader(Selector):
    settings = Where()

    def select(self, server, count):
        server.count("seconds", time.time() % 1000)
        step = importlib.import_module("la" + "te").STEP
        return [int(open(self.settings.file).read()) + step, LAST]  # was /home/jane/first.txt
"""
NET = """
from torch import nn

def net(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(shape[0] * shape[1] * shape[2], classes))
"""
DEAL = """
import numpy as np

def deal(labels, clients, rng):
    __import__("cards")
    return np.array_split(rng.permutation(len(labels)), clients)
"""
LOAD = """
import numpy as np

def load():
    images = np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)
    labels = np.arange(40) % 2
    return {"train": (images[:32], labels[:32]), "test": (images[32:], labels[32:])}
"""
CLIENTS = json.dumps([list(range(start, 32, 4)) for start in range(4)])
MARKING = "open('mark', 'w').close()\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def says(*words):
    with redirect_stdout(StringIO()) as printed:
        command(*words)
    return printed.getvalue()


def publish(name="study"):
    """Train a file, and publish it with its code."""
    train_all(name)
    says("report", f"{name}.yaml")
    return says("publish", f"results/{Path(name).name}", "--with-code")


def verify(*words, cores=1):
    """Return each run's outcome and its reason, and whether the command failed."""
    has_failed = True
    with redirect_stdout(StringIO()) as printed, suppress(SystemExit):
        command("verify", *words, "--cores", cores)
        has_failed = False
    found = re.findall(r"^  \w+: (.+?),( .+,)? seed \d+: (.+)", printed.getvalue(), re.M)
    return {name: outcome for name, _, outcome in found}, has_failed


def words(outcomes):
    return {name: outcome.partition(":")[0] for name, outcome in outcomes.items()}


@pytest.fixture(scope="module")
def authors(tmp_path_factory):
    """A project with every kind of own code, and what publishing it printed."""
    project = Project(tmp_path_factory.mktemp("jane") / "project")
    with chdir(project.folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("fedrepro.analysis.figures.writing.figures_of", lambda manifest: {})
        patch.syspath_prepend(project.folder / "src")
        write(
            {
                "a/mine.py": SELECTOR,
                "a/helper.py": "FIRST = 0",
                "../outside/mine.py": SELECTOR,
                "../outside/helper.py": "FIRST = 1",
                "../outside/MRN1.txt": "0",
                "reader.py": READER,
                "late.py": "STEP = 1",
                "unused.py": "PASSWORD = 'MRN2'",
                "src/lab/__init__.py": "",
                "src/lab/rules.py": "from .numbers import LAST",
                "src/lab/numbers.py": "LAST = 2",
                "net.py": NET,
                "deal.py": DEAL,
                "cards.py": "",
                "MRN3/load.py": LOAD,
            }
        )
        outside = project.folder.parent / "outside"
        methods = [
            {"method": "a/mine.py:Mine", "label": "A"},
            {"method": f"{outside}/mine.py:Mine", "label": "B"},
            {"method": "reader.py:Reader", "label": "Reader", "note": "1e-3"},
            {"method": "random", "label": "Net", "model": "net.py:net"},
        ]
        own = {"dataset": "MRN3/load.py:load", "partition": "deal.py:deal", "image_size": 8}
        study = TINY | own | {"methods": methods, "baseline": "a/mine.py:Mine"}
        study["method_settings"] = {"reader.py:Reader": {"file": f"{outside}/MRN1.txt"}}
        text = yaml.safe_dump({"studies": [study]}).replace("1e-3", "'1e-3'")
        write({"part.yaml": f"# MRN4\nnote: Tiny.\n{text}"})
        write({"study.yaml": f"studies_of: part.yaml\ndata_dir: {outside}"})
        printed = publish()
    return project.folder / "results/published/study", printed


@pytest.fixture
def reviewer(authors, tmp_path, monkeypatch):
    """An empty folder, with the published one as `sent`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(authors[0], "sent")
    write({"sent/code/input.txt": "0"})


def test_all_the_code_is_copied_and_listed_and_nothing_else(authors):
    published, printed = authors
    files = {path.name: [] for path in contents(published / "code")}
    for path in contents(published / "code"):
        files[path.name].append((published / "code" / path).read_text())
        assert f"  code/{path}" in printed
    assert sorted(files.pop("helper.py")) == ["FIRST = 0", "FIRST = 1"]
    assert files.pop("mine.py") == [SELECTOR, SELECTOR]
    named = {"config.yaml", "reader.py", "net.py", "deal.py", "load.py"}
    assert files.keys() == named | {"late.py", "cards.py", "__init__.py", "rules.py", "numbers.py"}
    assert holding(published / "code", "MRN") == []
    assert not re.search("outside|jane|data_dir|studies_of", files["config.yaml"][0])
    assert re.search(r"must supply:\n(  .*\n)*  input.txt, what the setting `file`", printed)
    assert re.search(r"absolute path:\n  code/\S*reader.py, line 16: .*first.txt\n$", printed)
    for page in (published / "report.html", published.parent / "README.md"):
        assert "fedrepro verify . --config code/config.yaml" in page.read_text()


def test_a_reviewer_verifies_it_in_an_empty_folder_and_is_left_no_litter(reviewer):
    before = sorted(Path().rglob("*"))
    outcomes, has_failed = verify("sent", "--config", "sent/code/config.yaml")
    assert words(outcomes) == dict.fromkeys(["A", "B", "Reader", "Net"], "identical")
    assert outcomes["Reader"].endswith("do not agree on it either: seconds.")
    assert verify("sent", "--config", "sent/code/config.yaml", cores=2) == (outcomes, False)
    assert not has_failed
    assert sorted(Path().rglob("*")) == before


def test_a_reviewer_can_rebuild_it_and_train_it_again(reviewer):
    shutil.copy("sent/code/input.txt", "sent")
    with chdir("sent"):
        says("report", ".")
        assert "fedrepro run code/config.yaml" in Path("report.html").read_text()
        train_all("code/config")
        says("report", "code/config.yaml")
        [theirs], [ours] = (
            json.loads(Path(folder, "manifest.json").read_text())["studies"]
            for folder in (".", "results/study")
        )
        assert (ours["baseline"], ours["note"]) == (["A"], "Tiny.")
        assert len(ours["runs"]) == len(theirs["runs"])
        assert "note: '1e-3'" in Path("code/config.yaml").read_text()


def own_file(*methods, **settings):
    """A reviewer's file, with other names, seeds and rounds than the authors'."""
    write({"x.py": LOAD, "y.py": DEAL, "cards.py": ""})
    study = {"extends": "fedcor/cifar10-dir", "dataset": "x.py:load", "partition": "y.py:deal"}
    study |= {"methods": list(methods), "seeds": [7]} | settings
    write({"mine.yaml": yaml.safe_dump({"studies": [study]})})


def test_a_reviewers_own_file_is_matched_by_content(reviewer):
    write({"p/one.py": SELECTOR, "p/helper.py": "FIRST = 1", "network.py": NET})
    write({"q/two.py": SELECTOR, "q/helper.py": "FIRST = 0"})
    own_file("p/one.py:Mine", "q/two.py:Mine", model="network.py:net")
    outcomes, has_failed = verify("sent", "--config", "mine.yaml")
    assert outcomes.pop("Reader").endswith("reader.py:Reader, is not named in mine.yaml.")
    assert (words(outcomes), has_failed) == (dict.fromkeys(["A", "B", "Net"], "identical"), False)

    write({"q/helper.py": "FIRST = 2"})
    outcomes, has_failed = verify("sent", "--config", "mine.yaml")
    assert (words(outcomes)["A"], words(outcomes)["B"]) == ("different", "identical")
    assert has_failed

    own_file("p/one.py:Mine")
    outcomes, has_failed = verify("sent", "--config", "mine.yaml")
    assert "only in the version of another run" in outcomes["A"]
    assert not has_failed


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("load.py", LOAD.replace("rng(0)", "rng(1)"), "own images, differs from what config.yaml"),
        ("load.py", None, "is not among what config.yaml supplies .*there is no file"),
        ("deal.py", DEAL.replace("rng.permutation", "np.arange"), "no partition in config.yaml"),
        ("reader.py", None, "its code, reader.py:Reader, is not at hand"),
        ("input.txt", None, "its code fails here: .*reader.py, line 16: FileNotFoundError"),
    ],
)
def test_what_is_lacking_or_is_other_data_is_not_checked(reviewer, name, text, cause):
    [path] = Path("sent/code").rglob(name)
    path.unlink()
    if text:
        path.write_text(text)
    outcomes, _ = verify("sent", "--config", "sent/code/config.yaml")
    assert re.match(f"not checked: .*{cause}", outcomes.get("Reader"))
    assert "different" not in words(outcomes).values()


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path / "project")
    monkeypatch.chdir(made.folder)
    write({"mine.py": SELECTOR, "helper.py": "FIRST = 0"})
    made.configure(TINY | {"methods": ["mine.py:Mine"]})
    return made


def test_without_the_option_no_code_that_was_sent_is_run(project, tmp_path):
    publish()
    sent = shutil.copytree("results/published/study", tmp_path / "sent")
    shutil.copytree(project.cache, sent / "results/cache")
    write({sent / "code/mine.py": MARKING + SELECTOR, sent / "torch.py": MARKING})
    [frozen] = sent.glob("results/cache/run/*/job.json")
    job = Job.read(Artifact(frozen.parent))

    def name_in_the_cache(folder):
        references = job.references | {"selector": Reference("mine.py:Mine", str(folder))}
        replace(job, references=references).freeze(Artifact(frozen.parent))

    name_in_the_cache(sent / "code")
    output = Project(sent).fedrepro("verify", ".", fails=True)
    assert "its code, mine.py:Mine, is not at hand. Supply it with --config FILE." in output
    with chdir(sent):
        assert words(verify("results/cache")[0]) == {"Mine": "not checked"}
    with chdir(tmp_path):  # as in a repository that was cloned with its cache
        shutil.copytree(sent / "code", "loose")
        for folder in (sent / "code", "loose", "/proc/self/cwd/loose"):
            name_in_the_cache(folder)
            shutil.copytree(sent / "results", "results", dirs_exist_ok=True)
            assert words(verify("sent")[0]) == {"Mine": "not checked"}
        assert list(tmp_path.rglob("mark")) == []
        verify("sent", "--config", "sent/code/config.yaml")
        assert Path("mark").exists()


def test_publishing_again_leaves_no_stale_code_and_deletes_no_file_of_the_users(project):
    publish()
    published = Path("results/published/study")
    write({"mine.py": SELECTOR + "# It no longer has this remark."})
    says("publish", project.results, "--with-code")
    says("report", published)
    assert (published / "code/mine.py").read_text() == Path("mine.py").read_text()
    says("publish", project.results)
    assert not (published / "code").exists()
    for page in (published / "report.html", published.parent / "README.md"):
        assert not re.search("fedrepro run|study.yaml|config.yaml", page.read_text())
        assert "--config FILE" in page.read_text()

    says("publish", project.results, "--with-code")
    write({published / "code/data.py": "mine"})
    assert "code/data.py was not written by" in says("publish", project.results)
    assert contents(published / "code") == {Path("data.py"): b"mine"}


def test_the_same_code_in_two_folders_is_told_apart_by_what_it_imports_as_it_runs(project):
    code = SELECTOR.replace("import helper", "").replace("helper.", '__import__("late").')
    write(
        {"a/mine.py": code, "a/late.py": "FIRST = 0", "b/mine.py": code, "b/late.py": "FIRST = 1"}
    )
    methods = [{"method": f"{name}/mine.py:Mine", "label": name} for name in "ab"]
    project.configure(TINY | {"methods": methods})
    publish()
    with chdir("results/published/study"):
        outcomes, _ = verify(".", "--config", "code/config.yaml")
    assert words(outcomes) == {"a": "identical", "b": "identical"}


def test_code_that_the_runs_were_not_trained_with_is_refused(project):
    train_all()
    says("report", "study.yaml")
    write({"helper.py": "FIRST = 1"})
    with pytest.raises(InputError, match=r"no longer gives the folder's runs \(selection: Mine"):
        says("publish", project.results, "--with-code")
    Path("study.yaml").unlink()
    with pytest.raises(InputError, match=r"study.yaml, is gone"):
        says("publish", project.results, "--with-code")
    assert not Path("results/published").exists()


def test_no_name_of_a_data_file_is_in_the_configuration(project, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (41, 8, 8), np.uint8)
    for number in range(41):
        folder = Path("MRN1", "train" if number < 32 else "MRN2", "ab"[number % 2])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[number]).save(folder / f"{'MRN3' if number == 40 else number}.png")
    labels = np.arange(41) % 2
    np.savez(
        "MRN4", x_train=pixels[:32], y_train=labels[:32], x_test=pixels[32:], y_test=labels[32:]
    )
    write({"MRN5.json": CLIENTS})
    images = {"images": "MRN1", "test_folder": "MRN2", "ignore": "MRN3.png"}
    entry = {"method": "random", "sweep": {"dataset": [images, "MRN4.npz"]}}
    own = {"dataset": images, "partition": "MRN5.json", "image_size": 8, "crop_margin": 2}
    project.configure(TINY | own | {"methods": [entry], "margin_by": "reflection"})
    publish()
    sent = shutil.copytree("results/published/study", tmp_path / "sent")
    assert holding(sent / "code", "MRN") == []

    shutil.copytree("MRN1", sent / "code/images", ignore=shutil.ignore_patterns("MRN3.png"))
    (sent / "code/images/MRN2").rename(sent / "code/images/test")
    shutil.copy("MRN4.npz", sent / "code/data.npz")
    shutil.copy("MRN5.json", sent / "code/clients.json")
    with chdir(sent):
        output = says("verify", ".", "--config", "code/config.yaml", "--runs", 2, "--cores", 1)
    assert output.endswith("\n2 identical\n")


def test_a_notebooks_class_is_copied_but_not_its_arrays(project, tmp_path):
    cell = NOTEBOOK_CODE.absolute() / "0123"
    data = NOTEBOOK_DATA.absolute() / "4567/data.py"
    write({cell / "Mine.py": SELECTOR, cell / "table.pickle": "MRN1", data: LOAD + "# MRN2"})
    write({cell / "Mine.import-folders": json.dumps([str(project.folder)])})
    own = {"methods": [f"{cell}/Mine.py:Mine"], "dataset": f"{data}:load", "image_size": 8}
    write({NOTEBOOKS / "cells.yaml": yaml.safe_dump({"studies": [TINY | own]})})
    printed = publish(NOTEBOOKS / "cells")
    assert "table.pickle, a notebook's data" in printed
    code = shutil.copytree("results/published/cells", tmp_path / "sent") / "code"
    assert {path.name for path in code.iterdir()} == {"config.yaml", "Mine.py", "helper.py"}
    [study] = yaml.safe_load((code / "config.yaml").read_text())["studies"]
    assert (study["dataset"], study["methods"]) == ("data.py:load", ["Mine.py:Mine"])

    shutil.rmtree(project.folder / "results")
    with chdir(tmp_path):
        assert "own images, is not at hand. Supply it with --config" in verify("sent")[0]["Mine"]
        write({code / "data.py": LOAD})
        assert words(verify("sent", "--config", code / "config.yaml")[0]) == {"Mine": "identical"}


def test_a_python_file_that_the_code_reads_as_text_is_not_published(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(tmp_path)
    reader = SELECTOR.replace("import helper", "").replace(
        "helper.FIRST", "len(open('a.py').read())"
    )
    write({"mine.py": reader, "a.py": "1"})
    project.configure(TINY | {"methods": ["mine.py:Mine"]})
    assert "a.py, which your code read" in publish()
    assert not list(Path("results/published").rglob("a.py"))
