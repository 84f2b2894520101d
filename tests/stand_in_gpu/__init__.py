"""A stand-in for a GPU. It computes real values on the CPU, under CUDA's rules.

- `placement.py` refuses an operation on mixed devices, and reports each wait for the device.
- `streams.py` refuses work on one stream that is not ordered after another's on the same memory.
- `graphs.py` records operations, and replays just those.

It cannot see what only real kernels do: their rounding, speed and memory, whether they repeat
their bits, and whether they wait or allocate by themselves. Its graphs share no memory, and keep
their inputs alive.
"""

from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import torch
import torch._dynamo  # which a dispatch mode imports, and which must not see the patches

from stand_in_gpu.graphs import Graph, recording
from stand_in_gpu.placement import CUDA, Calls, Operations, is_cuda, is_on_gpu, storage_of
from stand_in_gpu.streams import Device, Race, Stream

__all__ = ["CUDA", "Race", "stand_in_gpu"]

NAME = "Stand-in GPU"


def nothing(*_, **__):
    return None


def record_stream(tensor, stream):
    storage_of(tensor).memory.recorded_streams.add(stream)


def autocast_on_cpu(real, _, *arguments, **named):
    return real("cpu", *arguments, **named)


def grouped_by_device(real, lists, with_indices=False):
    groups = real(lists, with_indices)
    if not is_on_gpu(lists[0][0]):
        return groups
    return {(CUDA, dtype): group for (_, dtype), group in groups.items()}


def storage_handlers(device):
    """`torch.save` notes which storages were on the GPU, and `torch.load` puts them back."""

    def tag(storage):
        return str(CUDA) if hasattr(storage, "memory") else None

    def restore(storage, location):
        if not is_cuda(location):
            return None
        device.allocate(storage)
        return storage

    return [(1, tag, restore), *torch.serialization._package_registry]


def replacements(device):
    grouping = torch.optim.Optimizer._group_tensors_by_device_and_dtype
    return {
        "torch.cuda.Stream": Stream,
        "torch.cuda.stream": device.using,
        "torch.cuda.current_stream": lambda: device.stream,
        "torch.Tensor.record_stream": record_stream,
        "torch.cuda.synchronize": device.synchronize,
        "torch.cuda.set_sync_debug_mode": device.set_sync_debug_mode,
        "torch.cuda.CUDAGraph": Graph,
        "torch.cuda.graph": partial(recording, device),
        "torch.cuda.get_device_name": lambda _: NAME,
        "torch.cuda.is_bf16_supported": lambda **_: True,
        "torch.backends.cudnn.version": lambda: 0,
        # Its random numbers come from the CPU's generator, which is seeded and saved as well.
        "torch.cuda.manual_seed": nothing,
        "torch.cuda.get_rng_state": nothing,
        "torch.cuda.set_rng_state": nothing,
        "torch.cuda._lazy_init": nothing,
        "torch.autocast": partial(autocast_on_cpu, torch.autocast),
        "torch.optim.Optimizer._group_tensors_by_device_and_dtype": staticmethod(
            partial(grouped_by_device, grouping)
        ),
        "torch.serialization._package_registry": storage_handlers(device),
    }


@contextmanager
def stand_in_gpu():
    """Inside the block, `cuda` is a device that torch can use. Only torch is patched."""
    device = Device()
    operations = Operations(device)
    with ExitStack() as stack:
        for name, replacement in replacements(device).items():
            stack.enter_context(patch(name, replacement))
        stack.enter_context(operations)
        stack.enter_context(Calls(operations))
        yield device
