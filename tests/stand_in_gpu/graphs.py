"""A graph holds operations with their addresses and their numbers, and nothing of Python."""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from stand_in_gpu.placement import is_on_gpu, storage_of, tensors_in


@contextmanager
def unwatched():
    with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
        yield


def frozen(values):
    """Keep the address and shape of each tensor on the GPU, and the value of any other."""

    def freeze(tensor):
        return tensor.detach() if is_on_gpu(tensor) else tensor.clone()

    return tree_map_only(torch.Tensor, freeze, values)


class Graph:
    def __init__(self):
        self.operations = []
        self.read = set()
        self.written = set()
        self.before = {}

    def pool(self):
        return id(self)

    def save(self, tensors):
        """Recording has to run each operation to learn its shapes, and undoes that afterwards."""
        for storage in map(storage_of, tensors):
            if storage.memory not in self.before:
                self.before[storage.memory] = storage, storage.clone()

    def add(self, operation, arguments, named, result, read, written):
        outputs = [(output, storage_of(output).memory not in read) for output in tensors_in(result)]
        outputs = [(output.detach(), is_new) for output, is_new in outputs]
        self.operations.append((operation, frozen(arguments), frozen(named), outputs))
        self.read |= read
        self.written |= written

    def replay(self):
        self.device.launch(self.read, self.written)
        with unwatched():
            for operation, arguments, named, outputs in self.operations:
                values = tensors_in(operation(*arguments, **named))
                for (output, is_new), value in zip(outputs, values, strict=True):
                    if is_new:
                        output.copy_(value)


@contextmanager
def recording(device, graph, pool=None, stream=None):
    """As under `torch.cuda.graph`, the block's work is recorded and has no effect."""
    device.synchronize()
    graph.device = device
    device.graph = graph
    try:
        with device.using(stream):
            yield
    finally:
        device.graph = None
        with unwatched():
            for storage, values in graph.before.values():
                storage.copy_(values)
        graph.before = {}
