"""A class from a cell is what runs, and it runs again just when it has changed."""

import subprocess
import sys
from pathlib import Path

import pytest

from fedrepro import InputError

FIRST = """
OFFSET = 1

def chosen(count):
    return np.arange(count) + OFFSET

class First(Selector):
    def select(self, server, count):
        return chosen(count)  # the lowest ids
"""


def selections(notebook, call="train(First)"):
    return notebook(call).details["selections"].tolist()


def code_files():
    return sorted(Path("results/cache/notebooks/code").glob("*/*.py"))


def test_the_file_has_the_class_and_what_it_uses_and_nothing_else(notebook):
    notebook(FIRST + "SECRET = 'not used'")
    assert selections(notebook) == [0, 2, 2, 0]
    [file] = code_files()
    assert file.read_text() == (
        "from fedrepro import Selector\nimport numpy as np\n\n\nOFFSET = 1\n\n\n"
        "class First(Selector):\n    def select(self, server, count):\n"
        "        return chosen(count)  # the lowest ids\n\n\n"
        "def chosen(count):\n    return np.arange(count) + OFFSET\n"
    )


def test_only_a_change_to_what_it_uses_trains_it_again(notebook, capsys):
    def trains():
        capsys.readouterr()
        picked = selections(notebook)
        return picked if "finished" in capsys.readouterr().out else None

    notebook(FIRST)
    assert trains() == [0, 2, 2, 0]
    notebook.restart()
    notebook("unrelated = 5")
    notebook(FIRST.replace("# the lowest ids", "# another comment"))
    assert not trains()
    notebook("OFFSET = 4 // 2")
    assert trains() == [0, 0, 2, 2]
    notebook("def chosen(count): return [0, 3]")
    assert trains() == [2, 0, 0, 2]
    notebook(FIRST)
    assert not trains()


CELLS = {
    "settings, whose class has no method": """
        class Own(Settings):
            first: int = 0
        ---
        class Own(Settings):
            first: int = 1
            '''Where it starts.'''
        ---
        class First(Selector):
            settings = Own()
            def select(self, server, count):
                return [self.settings.first, 2]
    """,
    "a parent from a cell": """
        class Parent(Selector):
            ids = (0, 3)
            def select(self, server, count):
                return self.ids
        ---
        class First(Parent):
            ids = (1, 2)
    """,
    "an earlier version, under another name": """
        class Mine(Selector):
            def select(self, server, count): return [1, 2]
        First = Mine
        ---
        class Mine(Selector):
            def select(self, server, count): return [0, 3]
    """,
    "a dict that was put in another order": """
        ORDER = {0: 0, 1: 0, 2: 0}
        ORDER[0] = ORDER.pop(0)
        class First(Selector):
            def select(self, server, count): return list(ORDER)[:2]
    """,
    "a factory": """
        ids = [0, 3]
        def taking(ids):
            class Taking(Selector):
                def select(self, server, count):
                    return ids
            return Taking
        First = taking([1, 2])
    """,
    "decorators, a dataclass and a lambda": """
        from dataclasses import dataclass
        from functools import cache
        @dataclass
        class Pair:
            first: int = 1
        after = lambda id: id + 1
        @cache
        def pair(): return Pair()
        ---
        class First(Selector):
            @property
            def first(self): return pair().first
            @staticmethod
            def both(id): return [id, after(id)]
            @torch.no_grad()
            def select(self, server, count):
                super().start(server)
                return self.both(self.first)
    """,
    "arrays, tensors and objects": """
        from types import SimpleNamespace
        low, high = np.array([1]), torch.tensor([2])
        options = SimpleNamespace(step=0)
        options.names = set("a b c".split())
        class First(Selector):
            def select(self, server, count):
                return [low[0] + options.step, high.item()]
    """,
    "a submodule, and postponed annotations": """
        from __future__ import annotations
        import xml.sax.saxutils
        ---
        class First(Selector):
            def select(self, server: NotImported, count):
                return [len(xml.sax.saxutils.escape("a")), 2]
    """,
    "a file that it opens, and a global generator": """
        from numpy.random import permutation
        from random import random
        with open("ids.txt", "w") as file: file.write("1 2")
        class First(Selector):
            def select(self, server, count):
                ids = sorted(map(int, open("ids.txt").read().split()), key=lambda _: random())
                return permutation(ids)
    """,
    "a cell with a magic": """
        %pwd
        class First(Selector):
            def select(self, server, count): return [1, 2]
    """,
}


def run_cells(notebook, cells):
    for cell in cells.split("---"):
        notebook(cell.strip("\n").rstrip())


@pytest.mark.parametrize("case", CELLS)
def test_a_class_runs_as_it_would_in_the_notebook(notebook, case):
    run_cells(notebook, CELLS[case])
    assert selections(notebook) == [0, 2, 2, 0]
    [file] = code_files()
    notebook.restart()
    run_cells(notebook, CELLS[case])
    notebook("train(First)")
    assert code_files() == [file]


def test_the_file_imports_the_submodule_that_the_notebook_did(notebook):
    run_cells(notebook, CELLS["a submodule, and postponed annotations"])
    notebook("train(First)")
    script = f"from runpy import run_path; print(run_path('{code_files()[0]}')['xml'].sax.saxutils)"
    assert "saxutils" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_value_that_no_cell_spells_out_is_kept_out_of_the_code(notebook):
    Path("patients.txt").write_text("Ann Bea")
    notebook("NAMES, IDS = open('patients.txt').read().split(), {'a': 1}")
    notebook("class First(Selector):\n def select(self, *_): return [IDS['a'], len(NAMES)]")
    assert selections(notebook) == [0, 2, 2, 0]
    [file] = code_files()
    assert "IDS = {'a': 1}" in file.read_text()
    assert "Ann" not in file.read_text()
    assert not file.parent.stat().st_mode & 0o077
    notebook("NAMES.append('Cy')")
    assert selections(notebook) == [0, 2, 0, 2]


REFUSED = {
    "changed after it was defined": FIRST + "First.select = lambda self, server, count: [0]",
    "was changed after": "N = 1\nclass First(Selector):\n  size = N\nN = 2",
    "or something that its definition used": """
        class Own(Settings):
            n: int = 1
        class First(Selector):
            settings = Own()
        ---
        class Own(Settings):
            n: int = 2
    """,
    "has not kept the text of First": "exec('class First(Selector):\\n def select(s): 0')",
    "uses `pool`, which cannot be handed": """
        pool = (id for id in range(4))
        class First(Selector):
            def select(self, server, count): return [next(pool)]
    """,
    "needs Box, which a cell defines": """
        class Box: pass
        box = Box()
        class First(Selector):
            def select(self, server, count): return box
    """,
    "pick cannot be made again": """
        def pick(): return [getattr(pick, "first", 0)]
        pick.first = 1
        class First(Selector):
            def select(self, server, count): return pick()
    """,
    "First cannot be made again": """
        class First(Selector):
            scores = np.zeros(5000)
        First.scores[2500] = 1
    """,
    "calls `globals`": "class First(Selector):\n def select(self, *_): return globals().get('ids')",
    "without brackets": FIRST + "First = First()",
    "seen changes as the run goes": """
        seen = []
        class First(Selector):
            def select(self, server, count):
                seen.append(1)
                return [0]
    """,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_would_not_run_as_in_the_notebook_is_refused(notebook, cause):
    run_cells(notebook, REFUSED[cause])
    with pytest.raises(InputError, match=cause):
        notebook("train(First)")


def test_an_edit_to_a_module_beside_the_notebook_trains_it_again(notebook):
    Path("lab_ids.py").write_text("def ids(): return [1, 2]")
    notebook("from lab_ids import ids\nclass First(Selector):\n def select(self, *_): return ids()")
    assert selections(notebook) == [0, 2, 2, 0]
    Path("lab_ids.py").write_text("def ids(): return [0, 3]")
    assert selections(notebook) == [2, 0, 0, 2]
    assert len(code_files()) == 1


LAB = """
import time
from fedrepro import Selector

class Options:
    def __init__(self): self.first = 1

STARTED, LAST, OPTIONS = time.time_ns(), 2, Options()

class Base(Selector):
    def select(self, server, count): return [OPTIONS.first, LAST]
"""


@pytest.mark.parametrize("method", ["First", "lab.Base"])
@pytest.mark.parametrize("change", ["lab.LAST = 3", "lab.OPTIONS.first = 0", "lab.Base.select = 0"])
def test_a_change_that_a_cell_made_to_a_module_is_refused(notebook, monkeypatch, method, change):
    monkeypatch.setitem(sys.modules, "lab", None)  # so that the test leaves none behind
    del sys.modules["lab"]
    Path("lab.py").write_text(LAB)
    notebook("import lab\nclass First(lab.Base): pass")
    assert selections(notebook, f"train({method})") == [0, 2, 2, 0]
    notebook(change)
    with pytest.raises(InputError, match=r"lab\.\w+ is not as lab.py now has it"):
        notebook(f"train({method})")
    notebook("import importlib; importlib.reload(lab)")
    assert selections(notebook, "train(lab.Base)") == [0, 2, 2, 0]


def test_a_module_that_autoreload_has_patched_is_as_its_file(notebook):
    Path("reloaded.py").write_text(LAB)
    notebook("%load_ext autoreload\n%autoreload 2")
    notebook("import reloaded")
    notebook("train(reloaded.Base)")
    Path("reloaded.py").write_text("\n" + LAB.replace("[OPTIONS.first, LAST]", "[0, LAST]"))
    assert notebook("reloaded.Base().select(None, 2)") == [0, 2]
    assert selections(notebook, "train(reloaded.Base)") == [2, 0, 2, 0]


EVERYDAY = """
from collections import namedtuple
from dataclasses import dataclass
from functools import partial
@dataclass
class Options:
    first: int
def add(one, other): return one + other
Pair = namedtuple("Pair", "first last")
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
criterion = torch.nn.L1Loss()
HP = dict(last=2)
options = Options(HP["last"] - 1)
STEPS = {"next": partial(add, 1)}
class First(Selector):
    def select(self, server, count):
        zero = int(criterion(*torch.ones(2, 1, device=device)))
        return Pair(options.first + zero, STEPS["next"](1))
"""


def test_everyday_variables_are_written_as_code_until_they_are_changed(notebook):
    notebook(EVERYDAY)
    assert selections(notebook) == [0, 2, 2, 0]
    [file] = code_files()
    assert "pickle" not in file.read_text()
    assert "criterion = torch.nn.L1Loss()" in file.read_text()
    notebook("STEPS['next'] = partial(max, 3)")
    assert selections(notebook) == [0, 2, 0, 2]


def test_an_assignment_with_a_side_effect_is_not_run_again(notebook):
    notebook(
        "count = open('log', 'a').write('x')\n" + FIRST.replace("OFFSET = 1", "OFFSET = count")
    )
    notebook("def chosen(_): return [count, OFFSET + 1]")
    assert selections(notebook) == [0, 2, 2, 0]
    assert Path("log").read_text() == "x"


def test_an_imported_class_is_the_run_that_its_files_name_gives(notebook):
    Path("lab_first.py").write_text("import numpy as np\nfrom fedrepro import Selector\n" + FIRST)
    imported = notebook("from lab_first import First\ntrain(First)")
    assert imported.record["key"] == notebook("train('lab_first.py:First')").record["key"]


def test_a_model_an_optimiser_and_a_partition_come_from_cells_too(notebook):
    notebook("""
from torch import nn
class Still(fedrepro.Optimiser):
    def server_step(self, server, update):
        return {name: 0 * change for name, change in update.items()}
def deal(labels, clients, rng):
    return np.split(np.arange(60), [5, 15, 30])
model = lambda shape, classes: nn.Sequential(nn.Flatten(), nn.Linear(64, classes))
""")
    run = notebook("train('fedavg', model=model, optimiser=Still, partition=deal)")
    assert run.details["sizes"].tolist() == [5, 10, 15, 30]
    assert run.rounds["loss"].nunique() == 1
    assert run.model()[1].weight.shape == (3, 64)


def test_a_class_inside_a_function_of_a_script_runs(notebook):
    from fedrepro import Selector, Settings, train

    class Own(Settings):
        first: int = 1

    last = 2

    class Local(Selector):
        settings = Own()

        def select(self, server, count):
            return [self.settings.first, last]

    config = {"studies": [notebook("STUDY") | {"methods": [Local]}]}
    assert train(config, "s", Local, 1).details["selections"].tolist() == [0, 2, 2, 0]
