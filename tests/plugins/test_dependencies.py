"""What a plug-in depends on is seen, or has to be declared."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from project import SELECTION

import fedrepro
from fedrepro import InputError

SELECTOR = """
import fedrepro
{top}

class Mine(fedrepro.Selector):
    def select(self, server, count):
        return {picks}
"""
STUDY = SELECTION | {"methods": ["mine.py:Mine"], "method_settings": {}, "rounds": 2}


@pytest.fixture
def own(plan):
    def selecting(picks, top=""):
        Path("mine.py").write_text(SELECTOR.format(top=top, picks=picks))
        return plan(STUDY)

    return selecting


def picked():
    run = fedrepro.train("study.yaml", "selection", "Mine", 1)
    return run.details["selections"].nonzero()[0].tolist()


def write_picks(name, picks):
    Path(name).parent.mkdir(exist_ok=True)
    if name.endswith(".png"):
        torchvision.io.write_png(torch.tensor([[picks]], dtype=torch.uint8), name)
    else:
        Path(name).write_bytes(bytes(picks))


FROM_FILE = 'torch.from_file(f"{count}.bin", size=2, dtype=torch.uint8)'
CAT = 'list(subprocess.check_output(f"cat data/{count}*", shell=True))'
UNSEEN_BY_PYTHON = {
    "torch.from_file": ("import torch", FROM_FILE, "2.bin"),
    "torchvision.io": (
        "from pathlib import Path; from torchvision.io import decode_image",
        'decode_image(Path(f"{count}.png")).flatten()',
        "2.png",
    ),
    "in a list": (
        "import glob; from torchvision.io import read_file",
        'next(map(read_file, glob.glob("data/*")))',
        "data/2.bin",
    ),
    "in a helper": ("from helper import read", "read(count)", "2.bin"),
    "a folder, by a library": ("import native", 'native.first_in("data")', "data/2.bin"),
    "a declared folder": ('import subprocess; fedrepro.depends_on("data")', CAT, "data/2.bin"),
}
NATIVE = """
import torch

def first_in(folder):
    return torch.from_file(f"{folder}/2.bin", size=2, dtype=torch.uint8)
"""


@pytest.mark.parametrize("way", UNSEEN_BY_PYTHON)
def test_a_file_that_python_never_opens_trains_it_again(own, way, monkeypatch):
    top, picks, file = UNSEEN_BY_PYTHON[way]
    Path("helper.py").write_text(f"import torch\ndef read(count): return {FROM_FILE}")
    Path("site-packages").mkdir()
    Path("site-packages/native.py").write_text(NATIVE)
    monkeypatch.syspath_prepend(Path("site-packages").absolute())
    write_picks(file, [0, 1])
    own(picks, top)
    assert picked() == [0, 1]
    assert not own(picks, top).unfinished()
    write_picks(file, [2, 3])
    assert picked() == [2, 3]


PROCESSES = [CAT, 'os.system("true")', 'os.popen("true")', "multiprocessing.Pool(1)"]


@pytest.mark.parametrize("call", [*PROCESSES, 'quietly(lambda: os.system("true"))'])
def test_another_process_is_refused_with_the_line_that_declares_its_inputs(own, call):
    Path("helper.py").write_text("def quietly(call):\n try: call()\n except Exception: return [0]")
    own(call, "import multiprocessing, os, subprocess; from helper import quietly")
    with pytest.raises(InputError, match=r"(?s)mine.py, line 7: .*fedrepro.depends_on\("):
        picked()


def test_a_declared_file_that_is_not_there_is_refused(own):
    with pytest.raises(InputError, match=r"line 3: .*depends_on names tool.hs, which is not in"):
        own("[0]", 'fedrepro.depends_on("tool.hs")')


def test_a_program_that_a_library_starts_needs_no_declaration(own):
    own('[ctypes.util.find_library("no such one") or 4]', "import ctypes.util")
    assert picked() == [4]


def test_what_a_library_writes_unseen_is_no_input(own):
    saving = (
        'torch.save(server.weights, str(Path("latest.pt"))) or [0]',
        "import torch; from pathlib import Path",
    )
    Path("latest.pt").write_text("of an earlier run")
    own(*saving)
    picked()
    Path("latest.pt").write_text("of a later run")
    assert not own(*saving).unfinished()


def test_nor_is_what_it_makes_and_reads_back_or_a_name_that_is_only_a_word(own):
    Path("logs").mkdir()
    steps = ['torch.save([3], "head.pt")', 'print("head.pt")', 'pandas.Index(["logs"]).name']
    code = f'{" or ".join(steps)} or torch.load("head.pt")', "import pandas, torch"
    own(*code)
    assert picked() == [3]
    Path("head.pt").unlink()
    Path("logs/new.txt").touch()
    assert not own(*code).unfinished()


def test_a_file_that_a_library_did_not_find_counts_once_it_is_there(own):
    top = f"""
import torch

def read(count):
    try:
        return {FROM_FILE}
    except RuntimeError:
        return [5]
"""
    own("read(count)", top)
    assert picked() == [5]
    write_picks("2.bin", [2, 3])
    assert picked() == [2, 3]


def test_watched_calls_behave_as_they_were_written(own):
    top = """
class Base:
    def ids(self, *first, function, **others):
        return [*first, function, *others.values()]

class Child(Base):
    def ids(self):
        seven = 7
        return super().ids(*[eval("seven")], function=locals()["seven"] + 1, **{})
"""
    Path("seven").mkdir()
    own("Child().ids()", top)
    assert picked() == [7, 8]


def install_lab(name, text, origin):
    """What pip leaves of a package, whose version stays 1.0."""
    site = Path("site-packages")
    (info := site / f"{name}-1.0.dist-info").mkdir(parents=True, exist_ok=True)
    (site / f"{name}.py").write_text(text)
    needs = "Requires-Dist: lab_core>=1\n" * (name == "lab")
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}")
    (info / "RECORD").write_text(f"{name}.py,sha256={text.encode().hex()},{len(text)}\n")
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin))


@pytest.mark.parametrize(
    ("origin", "trains_again"),
    [
        ({"url": "file:///lab", "dir_info": {}}, True),
        ({"url": "ssh://lab.invalid/lab", "vcs_info": {"vcs": "git", "commit_id": "1"}}, True),
        (None, False),
    ],
)
def test_a_package_that_a_labs_package_needs_counts_unless_it_is_from_an_index(
    own, origin, trains_again, monkeypatch
):
    install_lab("lab", "", origin)
    install_lab("lab_core", "first", origin)
    monkeypatch.syspath_prepend(Path("site-packages").absolute())
    [before] = own("[0]", "import lab").targets
    install_lab("lab_core", "second", origin)
    [after] = own("[0]", "import lab").targets
    assert (after.key != before.key) == trains_again


BACKEND = """
import zipfile

def build_wheel(folder, *arguments, **options):
    with zipfile.ZipFile(f"{folder}/our_lab-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write("our_lab.py")
        info = "our_lab-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: our_lab\\nVersion: 1.0")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", open("RECORD").read())
    return "our_lab-1.0-py3-none-any.whl"
"""


def pip_install(picks):
    Path("lab").mkdir(exist_ok=True)
    Path("lab/our_lab.py").write_text(f"PICKS = {picks}")
    Path("lab/RECORD").write_text(f"our_lab.py,sha256={bytes(picks).hex()},14\n")
    Path("lab/backend.py").write_text(BACKEND)
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    Path("lab/pyproject.toml").write_text(system)
    options = ["--quiet", "--no-index", "--no-build-isolation", "--upgrade", "--target", "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "./lab"], check=True)


def test_a_package_that_pip_installs_again_from_a_path_trains_it_again(own, monkeypatch):
    pip_install([0, 1])
    monkeypatch.syspath_prepend(Path("site").absolute())
    own("our_lab.PICKS", "import our_lab")
    assert picked() == [0, 1]
    pip_install([2, 3])
    assert own("our_lab.PICKS", "import our_lab").unfinished()
    with pytest.raises(InputError, match="the package our-lab has changed since this Python"):
        picked()


@pytest.mark.parametrize(
    ("body", "corrections"),
    [
        ("server.fedavg(cohort, discard=False)", []),
        ("server.train(cohort)[0]", []),
        ("server.fedavg(cohort)", ["only a method's own calls leave a trace"]),
        ("server.importance(0)", ["`server.importance` follows `averaging`"]),
        ("server.client(0).model", ["each turn gets a new model, and each step its own gradients"]),
        ("torch.from_file('a')", ["what libraries and other programs read is seen or declared"]),
    ],
)
def test_only_a_method_whose_result_may_have_changed_is_corrected(plan, body, corrections):
    method = "import fedrepro, torch\nclass Mine(fedrepro.Method):\n"
    Path("mine.py").write_text(f"{method}    def round(self, server, cohort): return {body}")
    assert plan(STUDY | {"model": "small-cnn"}).targets[0].corrections == corrections


@pytest.mark.parametrize("name", ["PowD", "Consistency", "FedCor", "Uniform"])
def test_a_plugin_may_have_the_name_of_a_built_in_class(plan, name):
    Path("mine.py").write_text(SELECTOR.format(top="", picks="[3]").replace("Mine", name))
    plan(STUDY | {"methods": [{"method": f"mine.py:{name}", "label": "Mine"}]})
    assert picked() == [3]
