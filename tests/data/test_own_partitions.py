"""A user's own arrays and partitions, from the study's file to its runs."""

import json
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
import yaml
from analysis.synthetic import holding
from in_process import InProcess, command
from PIL import Image

import fedrepro
from fedrepro.data import catalog
from fedrepro.data.partition import Partition
from fedrepro.data.readers import idx
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError
from fedrepro.store.cache import CACHE

STUDY = {
    "name": "s",
    "extends": "fedcor/fashion-mnist-dir",
    "dataset": "jane-doe.npz",
    "partition": "clients.json",
    "model": "small-cnn",
    "image_size": 12,
    "clients_per_round": 2,
    "holdout": 0,
    "rounds": 2,
    "device": "cpu",
    "seeds": [1],
    "methods": ["random"],
}
CLIENTS = {"0": [*range(0, 30, 2)], "1": [*range(29, 0, -2)], "2": [*range(30, 55)]}
MINE = """
import numpy as np

def load():
    arrays = np.load("jane-doe.npz")
    return {side: (arrays[f"x_{side}"], arrays[f"y_{side}"]) for side in ("train", "test")}

def deal(labels, clients, rng):
    order = rng.permutation(len(labels))
    return [order[labels[order] % clients == client] for client in range(clients)]
"""


@pytest.fixture(scope="module")
def arrays():
    """Two training images are copies of test images."""
    images, labels = idx.read(DataSpec(name="fashion-mnist-sample"), catalog.SAMPLE_FOLDER).train
    images, labels = images[:80, 0], labels[:80] % 3
    train = {"x_train": images[:60], "y_train": labels[:60]}
    return train | {"x_test": images[58:], "y_test": labels[58:]}


@pytest.fixture
def project(tmp_path, monkeypatch, capsys, arrays, undrawn):
    monkeypatch.chdir(tmp_path)
    np.savez("jane-doe.npz", **arrays)
    Path("clients.json").write_text(json.dumps(CLIENTS))
    Path("mine.py").write_text(MINE)
    configure()
    return InProcess(tmp_path, capsys)


def configure(**changes):
    Path("study.yaml").write_text(yaml.safe_dump({"studies": [STUDY | changes]}))


def trained(**changes):
    configure(**changes)
    return fedrepro.train("study.yaml", "s", changes.get("methods", ["random"])[0], 1)


def dealt():
    [folder] = CACHE.glob("partition/*")
    return [members.tolist() for members in Partition.load(folder).members(held_out=False)]


def outcome(run):
    weights = [tensor.tolist() for tensor in run.model().state_dict().values()]
    return run.rounds[["accuracy", "loss"]].to_dict(), weights


def save_pngs(arrays):
    """Neither the names nor the folders sort in the order of the arrays."""
    rows = ["file,label,split"]
    for side in ("train", "test"):
        for number, label in enumerate(arrays[f"y_{side}"]):
            path = Path("scans", side, str(label), f"{number}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(arrays[f"x_{side}"][number]).save(path)
            rows.append(f"{path},{label},{side}")
    Path("t.csv").write_text("\n".join(rows))


@pytest.mark.parametrize(
    ("changes", "unlabelled", "message"),
    [
        ({}, 0, "5 images are dealt to no client"),
        ({"partition": "shards", "clients": 4}, 0, "4 images fill no shard"),
        ({"partition": "iid", "clients": 4}, 3, "3 images have no label"),
    ],
)
def test_left_over_images_are_counted_with_their_cause(
    project, arrays, changes, unlabelled, message
):
    labels = arrays["y_train"].astype(int)
    labels[:unlabelled] = -1
    np.savez("jane-doe.npz", **arrays | {"y_train": labels})
    dataset = {"name": "jane-doe.npz", "unlabelled": ["-1"] if unlabelled else []}
    configure(dataset=dataset, **changes)
    assert f": {message}, and are left over" in project.work()


def test_png_files_an_npz_and_a_function_give_the_same_run(project, arrays):
    save_pngs(arrays)
    from_npz = trained()
    assert dealt() == [sorted(positions) for positions in CLIENTS.values()]
    expected = outcome(from_npz)
    for dataset in ({"images": "scans", "table": "t.csv"}, "mine.py:load"):
        shutil.rmtree("results")  # or the function would find the run of the .npz
        assert outcome(trained(dataset=dataset)) == expected


def test_in_class_folders_positions_are_those_of_torchvision(project, arrays):
    save_pngs(arrays)
    Path("folders.py").write_text(
        "from PIL import Image\nfrom torchvision.datasets import ImageFolder\ndef load():\n"
        "  return {s: ImageFolder(f'scans/{s}', loader=Image.open) for s in ('train', 'test')}"
    )
    as_files = outcome(trained(dataset={"images": "scans"}))
    assert outcome(trained(dataset="folders.py:load")) == as_files


def test_only_a_change_to_what_is_given_trains_again(project, arrays):
    configure(dataset="mine.py:load", partition="mine.py:deal", clients=3)
    assert project.trained() == ["Rand"]
    assert dealt() == [np.flatnonzero(arrays["y_train"] == label).tolist() for label in range(3)]
    Path("mine.py").write_text(MINE.replace("order", "shuffled") + "UNUSED = 1")
    assert project.trained() == []
    Path("mine.py").write_text(MINE.replace("labels[order] %", "order %"))
    assert "the partition gives the clients other images" in project.plan()
    assert project.trained() == ["Rand"]
    np.savez("jane-doe.npz", **arrays | {"x_test": arrays["x_test"] // 2})
    assert "the data's content changed" in project.plan()
    assert project.trained() == ["Rand"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(list(CLIENTS.values())),
        json.dumps({f"client {name}": images for name, images in CLIENTS.items()}),
        "\ufeff" + json.dumps(dict(reversed(CLIENTS.items())), indent=2).replace("\n", "\r\n"),
        json.dumps({name: sorted(map(float, images)) for name, images in CLIENTS.items()}),
    ],
)
def test_a_partition_file_as_programs_write_it_has_the_same_key(project, plan, text):
    keys = list(plan(STUDY).jobs)
    Path("Other.json").write_text(text, encoding="utf-8")
    assert list(plan(STUDY | {"partition": "Other.json", "clients": 3}).jobs) == keys


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"a": [0, 1], "b": [60]}', "client 'b' has the position 60, but the 60 training images"),
        ('{"a": [0, 1], "b": [-1]}', "position -1"),
        ('{"a": [0, 1], "b": [1]}', "at 1 is dealt twice: to client 'a', and again to 'b'"),
        ('{"a": [0, 0], "b": [1]}', "dealt twice"),
        ('{"a": [0], "a": [1]}', "names a client twice"),
        ('{"a": [0], "b": []}', "client 'b' has no image"),
        ('{"a": [0], "b": [0.5]}', "0.5, which is no image's position"),
        ('{"a": [0], "b": [true]}', "True, which"),
        ('{"a": [0], "b": ["1.png"]}', "'1.png', which"),
        ('{"a": {"train": [0]}}', "has a dict"),
        ("[0, 1, 0]", "and not a list"),
        ("{}", "must list each client's images"),
        ("{0: [1]}", "not JSON"),
    ],
)
def test_a_wrong_partition_file_is_refused(project, plan, text, said):
    Path("clients.json").write_text(text)
    with pytest.raises(InputError, match=f"partition: clients.json: .*{said}"):
        plan(STUDY)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"clients": 4}, "it has 3 clients, but `clients` is 4"),
        ({"clients_per_round": 4}, "clients_per_round"),
        ({"concentration": 0.1}, "no effect, as the partition is clients.json"),
        ({"dataset": {"name": "jane-doe.npz", "max_train": 58}}, "leave out `max_train`"),
        ({"partition": "lost.json"}, "cannot read"),
        ({"partition": "clients.txt"}, "Your own is a .json file"),
        ({"partition": "mine.py"}, "add the name"),
        ({"partition": "mine.py:deal", "clients": 4}, "client '3' has no image"),
        ({"partition": "mine.py:load"}, "takes 0 positional arguments"),
    ],
)
def test_settings_that_do_not_fit_are_refused(project, plan, changes, said):
    with pytest.raises(InputError, match=said):
        plan(STUDY | changes)


@pytest.mark.parametrize(
    ("lists", "said"),
    [
        ("np.array_split(np.random.permutation(60), clients)", "Draw only from the `rng`"),
        ("[[0], [1]]", "deals to 2 clients, but `clients` is 3"),
        ("labels[99]", "mine.py, line 3: IndexError"),
    ],
)
def test_a_wrong_function_is_refused(project, plan, lists, said):
    code = f"import numpy as np\ndef deal(labels, clients, rng):\n    return {lists}"
    Path("mine.py").write_text(code)
    with pytest.raises(InputError, match=said):
        plan(STUDY | {"partition": "mine.py:deal", "clients": 3})


def test_built_in_data_is_dealt_by_the_publishers_positions_and_by_its_labels(project):
    sample = {"name": "fashion-mnist-sample", "max_test": 20}
    _, labels = idx.read(DataSpec(**sample), catalog.SAMPLE_FOLDER).train
    counts = [np.bincount(labels[images], minlength=10).tolist() for images in CLIENTS.values()]
    assert trained(dataset=sample).details["class_counts"].tolist() == counts
    run = trained(dataset=sample | {"max_train": 100}, partition="mine.py:deal", clients=5)
    assert np.argwhere(run.details["class_counts"])[:2].tolist() == [[0, 0], [0, 5]]


def test_clients_are_labelled_by_their_names(project):
    Path("clients.json").write_text(json.dumps(dict(zip("zyx", CLIENTS.values(), strict=True))))
    semi = {"extends": "cbafed/fashion-mnist", "warmup_epochs": 1, "methods": ["cbafed"]}
    run = trained(**semi, labelled_clients=["x"], clients_per_round=None, validation=0.1)
    assert run.details["labelled"].tolist() == [True, False, False]
    assert set(dealt()[0]) <= set(CLIENTS["2"])


def test_a_file_is_refused_where_skipped_rows_would_move_its_positions(project, plan, arrays):
    save_pngs(arrays)
    next(Path("scans/train").glob("*/5.png")).unlink()
    dataset = {"images": "scans", "table": "t.csv", "missing_images": "skip"}
    with pytest.raises(InputError, match="skip none of its rows"):
        plan(STUDY | {"dataset": dataset})


def test_runs_are_verified_and_published_without_a_path_or_the_datas_name(project):
    file = str(Path("clients.json").absolute())
    sweep = {"method": "random", "sweep": {"partition": [file, "iid"]}}
    configure(partition=file, clients=3, methods=[sweep])
    assert "3 as given (clients.json); or 3 simulated (iid)" in project.plan()
    project.work()
    assert not holding(Path("results/study"), str(Path.cwd()))
    assert "clients.json, seed 1: identical" in project.says("verify", "results/study")
    command("publish", "results/study")
    assert holding(Path("results/published"), "jane-doe") == []
    assert not holding(Path("results/published"), str(Path.cwd()))


@pytest.mark.parametrize(
    ("dataset", "mode", "is_open"),
    [("jane-doe.npz", 0o644, True), ("jane-doe.npz", 0o600, False), ("mine.py:load", 0o600, False)],
)
def test_the_cache_is_no_more_open_than_the_arrays(project, dataset, mode, is_open):
    project.folder.chmod(0o755)
    Path("jane-doe.npz").chmod(mode)
    trained(dataset=dataset)
    files = [*CACHE.glob("data/*/*.npy"), *CACHE.glob("run/*/weights.safetensors")]
    assert len(files) == 3
    assert any(stat.S_IMODE(file.stat().st_mode) & 0o077 for file in files) == is_open
