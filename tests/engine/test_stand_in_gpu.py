"""The stand-in is as unfriendly as a GPU. Where there is a real one, it has to behave the same."""

import warnings

import pytest
import torch
from stand_in_gpu import Race

only_stand_in = pytest.mark.parametrize("gpu", ["stand-in"], indirect=True)


def waits_of(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(each.message) for each in caught)


def test_devices_do_not_mix(gpu):
    on_gpu = torch.ones(3, device=gpu)
    assert (on_gpu * torch.tensor(2)).is_cuda
    with pytest.raises(RuntimeError, match="same device"):
        on_gpu + torch.ones(3)
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(3)[on_gpu.long()]
    with pytest.raises(TypeError, match="numpy"):
        on_gpu.numpy()


WAITS = {
    "item": lambda x: x.sum().item(),
    "branch": lambda x: bool(x[0]),
    "mask": lambda x: x[x > 0],
    "nonzero": torch.nonzero,
    "list": lambda x: x.tolist(),
    "to host": lambda x: x.cpu(),
    "from host": lambda x: torch.ones(3).to(x.device),
    "literal": lambda x: torch.tensor([1, 2], device=x.device),
    "index on host": lambda x: x[[0, 1]],
}


@pytest.mark.parametrize("name", WAITS)
def test_a_wait_is_reported(gpu, name):
    ones = torch.ones(3, device=gpu)
    assert waits_of(lambda: WAITS[name](ones))


def test_arithmetic_gradients_and_pinned_copies_do_not_wait(gpu):
    weight = torch.ones(3, device=gpu, requires_grad=True)

    def work():
        sent = torch.arange(3.0).pin_memory().to(gpu, non_blocking=True)
        (weight * sent).sum().backward()

    assert not waits_of(work)
    assert weight.grad.is_cuda
    assert weight.grad.tolist() == [0, 1, 2]


def test_a_graph_replays_addresses_and_numbers_but_no_python(gpu):
    total, amount, factor = torch.zeros(1, device=gpu), torch.ones(1, device=gpu), 2
    graph, fixed = torch.cuda.CUDAGraph(), amount
    with torch.cuda.graph(graph, None, torch.cuda.Stream()):
        total += factor * amount
    assert total.item() == 0
    fixed.fill_(5)
    amount, factor = torch.full_like(amount, 7), 3
    graph.replay()
    graph.replay()
    assert total.item() == 2 * 2 * 5


@only_stand_in
def test_a_graph_cannot_wait(gpu):
    ones = torch.ones(1, device=gpu)
    recording = torch.cuda.graph(torch.cuda.CUDAGraph(), None, torch.cuda.Stream())
    with pytest.raises(RuntimeError, match="capturing"), recording:
        ones.item()


@only_stand_in
def test_a_stream_must_wait_for_what_another_writes_or_reads(gpu):
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    ones = torch.ones(3, device=gpu)
    with torch.cuda.stream(side):
        with pytest.raises(Race, match="reads"):
            ones.sum()
        side.wait_stream(main)
        ones.sum()
    with pytest.raises(Race, match="writes"):
        ones.zero_()


@only_stand_in
def test_memory_that_another_stream_reads_must_not_be_freed_unannounced(gpu):
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()

    def free_while_in_use(announce):
        ones = torch.ones(3, device=gpu)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            ones.sum()
        if announce:
            ones.record_stream(side)
        del ones
        return torch.zeros(3, device=gpu)

    free_while_in_use(announce=True)
    with pytest.raises(Race, match="freed"):
        free_while_in_use(announce=False)
