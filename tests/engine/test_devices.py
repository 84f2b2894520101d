"""What a GPU needs. Waits for the device are looked for on the CPU too."""

from contextlib import contextmanager

import pytest
import tiny
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fedrepro.config.registry import METHODS
from fedrepro.engine import hardware, strong
from fedrepro.engine.client import Client
from fedrepro.engine.training import Training

WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "bincount", "_unique2"}


class Waits(TorchDispatchMode):
    """Notes each operation whose result or size the host would have to wait for."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        indices = args[1] if name in ("index", "index_put", "index_put_") else []
        if name in WAITING or any(i is not None and i.dtype == torch.bool for i in indices):
            self.found.append(name)
        return operation(*args, **kwargs or {})


def watch_epochs(monkeypatch, watching):
    """Run each batch's work inside `watching()`. Returns a list of the batches so watched."""
    batches, seen = Client.batches, []

    def watched(*arguments, **named):
        for batch in batches(*arguments, **named):
            seen.append(batch)
            with watching():
                yield batch

    monkeypatch.setattr(Client, "batches", watched)
    # These may wait, as they come once for a whole pass over a client's images.
    monkeypatch.setattr(strong, "distorted", lambda pixels, _: pixels)
    monkeypatch.setattr(Client, "report", lambda *_: None)
    return seen


@pytest.mark.parametrize(
    "wait", [lambda x: x.sum().item(), lambda x: bool(x[0]), lambda x: x[x > 0], torch.nonzero]
)
def test_the_watcher_sees_waits(wait):
    with Waits() as waits:
        wait(torch.ones(3))
    assert waits.found


@pytest.mark.parametrize("name", METHODS)
def test_no_method_waits_for_the_device_inside_an_epoch(monkeypatch, name):
    waits = Waits()
    seen = watch_epochs(monkeypatch, lambda: waits)
    chosen, options = tiny.case(name, fast_paths=False, warmup_epochs=1, local_epochs=1)
    tiny.finished(chosen, **options)
    assert seen
    assert waits.found == []


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    yield hardware.set_up("cuda", Training())
    torch.use_deterministic_algorithms(False)
    torch.set_flush_denormal(False)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_cuda_repeats_its_bits_and_resumes(cuda, tmp_path, name, precision):
    def make(start):
        chosen, options = tiny.case(name, rounds=3, device=cuda, precision=precision)
        return start(chosen, **options)

    broken, resumed = make(tiny.begun), make(tiny.run)
    if not broken.done:
        broken.advance()
    resumed.restore(tiny.stored(broken, tmp_path))
    assert tiny.identical(tiny.finish(resumed).server.weights, make(tiny.finished).server.weights)


@pytest.mark.parametrize("model", ["cnn", "resnet18"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_cuda_has_deterministic_kernels_for_the_papers_models(cuda, model, precision):
    options = tiny.SEMI | {"model": model, "image_size": 32, "precision": precision, "device": cuda}
    first, second = (tiny.finished(tiny.case("cbafed")[0], **options) for _ in range(2))
    assert first.state.diverged_round is None
    assert tiny.identical(first.server.weights, second.server.weights)


@pytest.mark.parametrize(
    "name", ["fedavg-upper", "cbafed", "fed-consist", "fedirm", "rscfed", "flexmatch", "sage"]
)
def test_cuda_agrees_with_the_cpu(cuda, name):
    on_cpu, on_gpu = (
        tiny.finished(chosen, **options).server.weights
        for chosen, options in (tiny.case(name, device=device) for device in (tiny.CPU, cuda))
    )
    assert all(each.is_cuda for each in on_gpu.values())
    tiny.assert_close(on_cpu, {key: each.cpu() for key, each in on_gpu.items()}, atol=5e-3)


@pytest.mark.parametrize("name", METHODS)
def test_cuda_never_synchronises_inside_an_epoch(cuda, monkeypatch, name):
    @contextmanager
    def forbidden():
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    seen = watch_epochs(monkeypatch, forbidden)
    chosen, options = tiny.case(name, device=cuda)
    tiny.finished(chosen, **options)
    assert seen
