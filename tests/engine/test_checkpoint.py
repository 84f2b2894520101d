import errno
import io
import random
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_equal

from fedrepro.config.registry import METHODS
from fedrepro.engine import checkpoint
from fedrepro.engine.algorithm import Selector
from fedrepro.engine.history import History
from fedrepro.engine.state import RunState
from fedrepro.errors import InputError


def assert_resumes(make, options, folder, after):
    """Save a run part-way, and let both it and a fresh one that loads the file finish."""
    unbroken = tiny.begun(make(), **options)
    for _ in range(after):
        if not unbroken.done:
            unbroken.advance()
    checkpoint.check_storable(unbroken.method)
    checkpoint.check_storable(unbroken.selector)
    state = tiny.stored(unbroken, folder)
    tiny.finish(unbroken)
    resumed = tiny.run(make(), **options)
    resumed.restore(state)
    assert tiny.finish(resumed).state.diverged_round is None
    assert tiny.identical(resumed.server.weights, unbroken.server.weights)
    assert_equal(resumed.state.history.rows, unbroken.state.history.rows)
    assert_equal(resumed.details(), unbroken.details())


@pytest.mark.parametrize("name", METHODS)
def test_every_method_resumes_bit_for_bit(tmp_path, name):
    assert_resumes(lambda: tiny.case(name)[0], tiny.case(name, rounds=4)[1], tmp_path, 2)


@pytest.mark.parametrize("after", [1, 3, 4], ids=["in the warm-up", "annealed", "refitted"])
def test_fedcor_resumes_at_each_stage(tmp_path, after):
    options = tiny.case("fedcor", rounds=7)[1]
    assert_resumes(lambda: tiny.case("fedcor")[0], options, tmp_path, after)


@pytest.mark.parametrize("labelled", [[0], [0, 2]])
def test_the_supervised_warmup_resumes_between_mixes(tmp_path, labelled):
    options = tiny.SEMI | {"labelled": labelled, "warmup_epochs": 12, "warmup_round_epochs": 2}
    assert_resumes(tiny.component("cbafed").warmup, options, tmp_path, 3)


def test_a_selector_that_uses_global_generators_resumes_too(tmp_path):
    class Mine(Selector):
        def select(self, server, count):
            noise = np.random.rand(4) + torch.rand(4).numpy()  # noqa: NPY002
            return np.argsort(noise + random.sample(range(4), 4))[:count]

    assert_resumes(Mine, {"rounds": 6, "clients_per_round": 2}, tmp_path, 1)


def state_after(round):
    return RunState("train", {"w": torch.zeros(5000)}, History(2, np.zeros(1)), round)


@pytest.fixture
def path(tmp_path):
    """A checkpoint of round 2, with that of round 1 behind it."""
    path = tmp_path / "checkpoint.pt"
    for round in (1, 2):
        checkpoint.save(path, state_after(round))
    return path


def truncate(path):
    path.write_bytes(path.read_bytes()[:9000])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def empty(path):
    path.write_bytes(b"")


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, empty])
def test_a_damaged_checkpoint_falls_back_and_says_so(path, capsys, damage):
    damage(path)
    assert checkpoint.load(path, tiny.CPU).round == 1
    assert "damaged" in capsys.readouterr().out
    checkpoint.save(path, state_after(3))
    empty(path)
    assert checkpoint.load(path, tiny.CPU).round == 1


def test_two_damaged_checkpoints_never_restart_silently(path):
    truncate(path)
    truncate(checkpoint.previous_checkpoint(path))
    with pytest.raises(InputError, match=r"checkpoint\.pt is damaged"):
        checkpoint.load(path, tiny.CPU)


def test_a_good_checkpoint_that_does_not_fit_in_memory_is_not_called_damaged(path, monkeypatch):
    def too_large(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch, "load", too_large)
    for opened in (checkpoint.load, checkpoint.read):
        with pytest.raises(torch.OutOfMemoryError):
            opened(path, tiny.CPU)


def test_no_checkpoint_is_no_state(tmp_path):
    assert checkpoint.load(tmp_path / "checkpoint.pt", tiny.CPU) is None


def test_a_full_disk_keeps_the_last_good_state(path, monkeypatch):
    class Small(io.FileIO):
        def write(self, content):
            if self.tell() + len(content) > 10_000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "open", lambda self, mode: Small(self, mode))
        checkpoint.save(path, state_after(3))
    assert checkpoint.load(path, tiny.CPU).round == 2
    assert len(list(path.parent.iterdir())) == 2


@pytest.mark.parametrize(
    "value",
    [lambda: 0, np.random.default_rng(0), torch.nn.Linear(1, 1), (each for each in [1])],
    ids=["function", "numpy generator", "module", "generator"],
)
def test_unstorable_state_is_named(value):
    class Mine(Selector):
        pass

    selector = Mine()
    selector.fine, selector.odd = {1: [np.arange(2), np.float32(1), {3}, "text"]}, value
    with pytest.raises(InputError, match=r"Mine keeps self\.odd"):
        checkpoint.check_storable(selector)
