"""Every method, optimiser and model on a GPU: the stand-in, and a real one if there is one."""

import warnings
from collections import defaultdict

import numpy as np
import pytest
import tiny
import torch
from greenlet import getcurrent
from torch.utils._python_dispatch import TorchDispatchMode

from fedrepro.config.registry import METHODS, OPTIMISERS
from fedrepro.engine import checkpoint, images
from fedrepro.engine.algorithm import Method, Selector
from fedrepro.engine.client import Client
from fedrepro.plugins.built_in_models import MODELS

only_real = pytest.mark.parametrize("gpu", ["real"], indirect=True)
ONE_EPOCH_A_TURN = {"local_epochs": 1, "warmup_epochs": 1, "batch_size": 4}


def waits_inside_epochs(chosen, **options):
    """Finish a run, and list where a client's code waited between its first step and its last."""
    batches, spans = Client.batches, {}
    waits_by_lane = defaultdict(list)

    def note_wait(message, category, file, line, *_):
        waits_by_lane[getcurrent()].append(f"{file}:{line}")

    def watched(client, *arguments, **named):
        waits = waits_by_lane[getcurrent()]
        turn = vars(client).setdefault("turn_in_test", object())
        for batch in batches(client, *arguments, **named):
            _, counts = spans.setdefault(turn, (waits, []))
            counts.append(len(waits))
            yield batch
            counts.append(len(waits))

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.setattr(Client, "batches", watched)  # which only takes notes
        warnings.showwarning = note_wait
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "called a synchronizing")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            tiny.finished(chosen, **options | ONE_EPOCH_A_TURN)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert spans
    return [wait for waits, counts in spans.values() for wait in waits[counts[0] : counts[-1]]]


def test_a_wait_inside_an_epoch_is_seen(gpu):
    class Curious(Method):
        def round(self, server, cohort):
            client = server.client(0)
            for batch in client.batches(0):
                client.labels[batch].tolist()
            return client.weights()

    assert len(waits_inside_epochs(Curious(), device=gpu)) == 12 // 4


@pytest.mark.parametrize("name", METHODS)
def test_no_method_waits_inside_an_epoch(gpu, name):
    chosen, options = tiny.case(name, device=gpu)
    assert waits_inside_epochs(chosen, **options) == []


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("name", ["random", "fed-consist"])
def test_no_optimiser_waits_inside_an_epoch(gpu, name, optimiser):
    chosen, options = tiny.case(name, device=gpu, optimiser=tiny.optimiser(optimiser))
    assert waits_inside_epochs(chosen, **options) == []


@pytest.mark.parametrize("model", [*MODELS, "vit-tiny"])
def test_no_model_waits_inside_an_epoch(gpu, model):
    assert waits_inside_epochs(None, model=model, image_size=32, sizes=(10,), device=gpu) == []


@pytest.mark.parametrize("name", ["cbafed", "sage"])
@pytest.mark.parametrize("margin_by", ["reflection", "resizing"])
def test_data_too_large_to_keep_enlarged_needs_no_wait_either(gpu, monkeypatch, name, margin_by):
    monkeypatch.setattr(images, "KEPT_BYTES", 0)
    chosen, options = tiny.case(name, device=gpu, margin_by=margin_by)
    assert waits_inside_epochs(chosen, **options) == []


@pytest.mark.parametrize("name", ["random", "oort", "fedirm", "sage"])
def test_the_general_path_resumes_with_the_same_bits(gpu, tmp_path, name):
    def make(start):
        adam = {"client_optimiser": "adam", "momentum": 0, "lr": 0.001}
        chosen, options = tiny.case(name, rounds=2, device=gpu, **adam)
        return start(chosen, optimiser=tiny.optimiser("scaffold"), **options)

    broken, resumed = make(tiny.begun), make(tiny.run)
    broken.advance()
    resumed.restore(tiny.stored(broken, tmp_path))
    assert tiny.identical(tiny.finish(resumed).server.weights, make(tiny.finished).server.weights)


@only_real
@pytest.mark.parametrize(
    "name", ["fedavg-upper", "cbafed", "fed-consist", "fedirm", "rscfed", "flexmatch", "sage"]
)
def test_a_gpu_agrees_with_the_cpu(gpu, name):
    """Resizing 28 pixels to 32 or 36 has no ties, which the two would round differently."""

    def weights_on(device):
        sizes = {"prepared": tiny.data(side=28), "image_size": 32, "crop_margin": 4}
        chosen, options = tiny.case(name, device=device, lr=0.003, unlabelled_lr=0.002, **sizes)
        return tiny.finished(chosen, **options).server.weights

    on_gpu = weights_on(gpu)
    assert all(tensor.is_cuda for tensor in on_gpu.values())
    brought_home = {name: tensor.cpu() for name, tensor in on_gpu.items()}
    torch.testing.assert_close(brought_home, weights_on(tiny.CPU), atol=1e-5, rtol=0)


def test_a_client_with_no_label_at_all_can_have_its_images_resized(gpu):
    chosen, options = tiny.case("fixmatch", device=gpu, image_size=12)
    assert tiny.finished(chosen, **options).state.diverged_round is None


@pytest.mark.parametrize("kept_bytes", [0, images.KEPT_BYTES])
def test_a_strong_view_has_the_cpus_pixels(gpu, monkeypatch, kept_bytes):
    def pixels_on(device):
        run = tiny.begun(device=device, crop_margin=1, flip=True)
        return run.server.client(1).strong_view(0).pixels(slice(None))

    expected = pixels_on(tiny.CPU)
    monkeypatch.setattr(images, "KEPT_BYTES", kept_bytes)
    assert torch.equal(pixels_on(gpu).cpu(), expected)


def test_a_skipped_step_adds_nothing_to_a_turns_loss(gpu):
    client = tiny.begun(device=gpu).server.client(0)
    [logits] = client.joint_logits(client.view(0)[:])
    client.step_if(torch.zeros((), dtype=torch.bool, device=gpu), logits.sum() * torch.nan)
    assert (int(client._turn.trace.steps), float(client._turn.trace.loss)) == (0, 0)


class Tallying(Selector):
    def start(self, server):
        self.on_host = torch.zeros(server.clients)
        self.on_device = server.blank_vectors()

    def select(self, server, count):
        self.on_host += torch.from_numpy(server.client_losses())
        return np.arange(count)

    def observe(self, server, cohort):
        self.on_device[0] += server.feedback()[0].vector()


def test_a_plugins_tensors_come_back_where_they_were(gpu, tmp_path):
    broken, resumed = (start(Tallying(), device=gpu, rounds=2) for start in (tiny.begun, tiny.run))
    broken.advance()
    resumed.restore(tiny.stored(broken, tmp_path))
    unbroken, selector = tiny.finish(broken).selector, tiny.finish(resumed).selector
    assert torch.equal(selector.on_host, unbroken.on_host)
    assert torch.equal(selector.on_device, unbroken.on_device)


def test_a_run_goes_from_a_cpu_to_a_gpu_and_back(gpu, tmp_path):
    def run_on(device, start=tiny.run):
        chosen, options = tiny.case("fedirm", rounds=3, device=device)
        return start(chosen, **options)

    run = run_on(tiny.CPU, tiny.begun)
    for device in (gpu, tiny.CPU):
        run.advance()
        checkpoint.save(tmp_path / "checkpoint.pt", run.snapshot())
        run = run_on(device)
        run.restore(checkpoint.load(tmp_path / "checkpoint.pt", device))
        assert run.method.relation[0].device.type == device.type
    assert tiny.column(tiny.finish(run), "round") == [0, 1, 2, 3]


class Counting(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        return operation(*args, **kwargs or {})


def test_a_step_that_can_be_undone_takes_few_more_operations_than_a_plain_one():
    run = tiny.begun(model="resnet18", image_size=32, sizes=(4,), batch_size=4)
    client = run.server.client(0)
    batch, buffers = client.view(0)[:], list(client.model.buffers())
    with Counting() as plain:
        client.step(torch.nn.functional.cross_entropy(client.logits(batch), client.labels))
    with Counting() as undoable:
        client.step_on(batch, client.labels)
    assert undoable.count - plain.count < len(buffers)
