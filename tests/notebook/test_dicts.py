"""A dict is a configuration, with the cache and the refusals of a file."""

import os
import signal
from pathlib import Path

import pytest
from in_process import command
from project import HELD_SELECTOR, Project, trainings

import fedrepro
from fedrepro import InputError


def test_arrays_in_memory_are_the_run_that_a_file_of_them_gives(notebook):
    notebook("""
np.savez("a.npz", x_train=images[:60], y_train=labels[:60], x_test=images[60:], y_test=labels[60:])
def tensors(side):
    pixels, classes = map(torch.tensor, data[side])
    return torch.utils.data.TensorDataset(pixels[:, None] / 255, classes)
def load():
    return {"train": tensors("train"), "test": tensors("test")}
""")
    forms = ["data", "'a.npz'", "load", "load()", "{'arrays': data, 'title': 'Stripes'}"]
    keys = {notebook(f"train('fedavg', dataset={form})").record["key"] for form in forms}
    assert len(keys) == 1
    notebook("images[0, 0, 0] += 1")
    assert notebook("train('fedavg')").record["key"] not in keys


def test_numpys_numbers_ranges_and_lists_of_positions_are_settings(notebook):
    run = notebook("""
clients = dict(zip("abcd", np.split(np.arange(60), [5, 15, 30])))
train("fedavg", seeds=range(3), rounds=np.int64(1), lr=np.float64(1e-5), partition=clients)
""")
    assert run.details["sizes"].tolist() == [5, 10, 15, 30]
    assert run.record["settings"]["training"]["lr"] == 0.00001


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("round=3", "round: there is no such setting here. Did you mean 'rounds'"),
        ("dataset={'train': data['train']}", "dataset: it gives no `test`"),
        ("dataset=data['train']", "dataset: it gives a tuple"),
        ("dataset=data | {'test': (images - 0.5, labels)}", r"test\[0\]: its pixels are"),
        ("dataset=data | {'test': Noisy()}", "differs each time it is read"),
        ("model=torch.nn.Linear(2, 2)", "model: an object of the type Linear"),
        ("seeds={1, 2}", "seeds: .* give a list"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(notebook, settings, cause):
    notebook("""
class Noisy(torch.utils.data.Dataset):
    def __len__(self): return 3
    def __getitem__(self, position): return torch.rand(8, 8), 0
""")
    with pytest.raises(InputError, match=cause):
        notebook(f"train('fedavg', {settings})")


def test_a_plugin_that_would_run_itself_is_refused(notebook):
    Path("mine.py").write_text("import fedrepro\nfedrepro.run({'studies': []})")
    with pytest.raises(InputError, match="Put that call under"):
        notebook("train('mine.py:Mine')")


def test_training_leaves_the_notebooks_default_dtype_and_earlier_curves(notebook):
    notebook("""
def train_watched(method):
    config = {"tensorboard": True, "studies": [STUDY | {"methods": [method], "fast_paths": False}]}
    return fedrepro.train(config, "s", method, 1)
torch.set_default_dtype(torch.float64)
try:
    with torch.no_grad():
        run = train_watched("fedavg")
    dtype = torch.get_default_dtype()
finally:
    torch.set_default_dtype(torch.float32)
train_watched("random")
""")
    assert notebook("str(dtype)") == "torch.float64"
    assert repr(notebook("run")).endswith("which ends in round 2>")
    assert len(list(Path("results/notebook/tensorboard/s").iterdir())) == 2


def test_a_name_cannot_lead_out_of_the_folder(notebook):
    with pytest.raises(InputError, match="cannot name a results folder"):
        notebook("fedrepro.run({'name': '../../../mine', 'studies': [STUDY]})")
    assert not list(Path().rglob("*.yaml"))


def test_the_copy_of_the_data_is_private_and_is_cleaned_once_nothing_needs_it(notebook):
    notebook("train('fedavg')")
    [used] = Path("results/cache/notebooks/data").iterdir()
    assert not used.stat().st_mode & 0o077
    with pytest.raises(InputError):
        notebook("images[0] = 0; train('fedavg', rounds=-1)")
    assert len(list(used.parent.iterdir())) == 2
    command("clean", "--yes")
    assert list(used.parent.iterdir()) == [used]


@pytest.mark.workflow
def test_run_shares_its_cache_with_train_and_the_command_line(notebook, capsys):
    Path("lab_last.py").write_text("LAST = 2")
    notebook("""
import lab_last
class Mine(Selector):
    label = "<b>Mine</b>"
    def select(self, server, count): return [1, lab_last.LAST]
train(Mine)
config = {"studies": [STUDY | {"methods": ["fedavg", Mine], "baseline": Mine}]}
config["tensorboard"] = True
""")
    capsys.readouterr()
    results = notebook("results = fedrepro.run(config, cores=1); results")
    assert trainings(capsys.readouterr().out) == [("FedAvg", "1")]
    assert isinstance(results, fedrepro.Results)
    assert results.runs["method"].tolist() == ["fedavg", "Mine.py:Mine"]
    assert "<td>&lt;b&gt;Mine&lt;/b&gt;</td>" in results._repr_html_()
    assert "<b>Mine</b>" in repr(results)
    command("plan", results.manifest.config)
    assert "2 of 2 runs cached" in capsys.readouterr().out
    for file in Path("results/notebook").rglob("*"):
        if file.suffix in (".html", ".md", ".tex", ".csv", ".json"):
            text = file.read_text().lower()
            assert not [word for word in ("fedcor", "cbafed", str(Path.cwd())) if word in text]

    assert not Path("results/notebook/tables/claims.md").exists()
    assert len(notebook("fedrepro.train(config, 's', Mine, 1)").rounds) == 3

    notebook("config['studies'][0]['clients_per_round'] = 9")
    with pytest.raises(InputError, match=r"^notebook.yaml: .* 9 is more than the 4 clients.$"):
        notebook("fedrepro.run(config)")


@pytest.mark.workflow
def test_an_interrupted_run_leaves_no_process_behind(tmp_path):
    script = f"""{HELD_SELECTOR}
import fedrepro, psutil, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
study = dict(extends="fedavg/iid", model="mlp", rounds=500, seeds=[1], methods=[Held])
study["clients_per_round"] = 5
study["dataset"] = dict(name="fashion-mnist-sample", max_train=100, max_test=20)
try:
    fedrepro.run(dict(studies=[study], checkpoint_seconds=0))
except KeyboardInterrupt:
    print("left:", psutil.Process().children(recursive=True))
"""
    (tmp_path / "script.py").write_text(script)
    (tmp_path / "hold-3").touch()
    project = Project(tmp_path)
    process = project.start("script")
    run = project.await_round("run", 2, process)
    os.kill(process.pid, signal.SIGINT)
    output = process.communicate()[0]
    assert "Stopped. The same command carries on" in output
    assert output.endswith("left: []\n")
    assert (run / "checkpoint.pt").exists()
