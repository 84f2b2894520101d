"""Where each tensor is. Python's calls say where they want one, and operations hand that on."""

from contextlib import contextmanager
from functools import cache

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

CUDA = torch.device("cuda", 0)
CPU = torch.device("cpu")
PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
WAITING = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


def storage_of(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def is_on_gpu(tensor):
    return hasattr(storage_of(tensor), "memory")


def is_cuda(device):
    return str(device).startswith("cuda")


def tensors_in(values):
    if isinstance(values, torch.Tensor):
        return [values]
    if isinstance(values, dict):
        values = list(values.values())
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in tensors_in(value)]
    return []


def memories(tensors):
    return {storage_of(tensor).memory for tensor in tensors if is_on_gpu(tensor)}


@cache
def written_arguments(operation):
    """Return the position and name of each argument that an operation changes."""
    arguments = enumerate(operation._schema.arguments)
    return [(at, each.name) for at, each in arguments if each.alias_info and each.is_write]


class Operations(TorchDispatchMode):
    """Sees each operation that would be a kernel, in the backward pass too."""

    def __init__(self, device):
        super().__init__()
        self.device = device
        self.wants_gpu = None  # if the call under way names a device
        self.is_gpu_call = False  # whether it has an argument on the GPU

    @contextmanager
    def in_call(self, wants_gpu, is_gpu_call):
        before = self.wants_gpu, self.is_gpu_call
        self.wants_gpu, self.is_gpu_call = wants_gpu, is_gpu_call
        try:
            yield
        finally:
            self.wants_gpu, self.is_gpu_call = before

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = tensors_in([args, kwargs])
        on_gpu = [tensor for tensor in given if is_on_gpu(tensor)]
        gives_gpu = bool(on_gpu) if given else self.is_gpu_call
        if self.wants_gpu is not None:
            gives_gpu = self.wants_gpu
        is_only_a_view = operation.is_view or torch.Tag.inplace_view in operation.tags
        if is_only_a_view or not (on_gpu or gives_gpu):
            return operation(*args, **kwargs)
        must_wait = self.check(operation, args, kwargs, given)
        result = self.run(operation, args, kwargs, on_gpu, gives_gpu)
        if must_wait:
            self.device.wait()
        return result

    def check(self, operation, args, kwargs, given):
        """Refuse mixed devices, and return whether the host has to wait."""
        name = operation.overloadpacket.__name__
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if name == "_upsample_bilinear2d_aa" and not args[0].numel():
            raise RuntimeError("CUDA error: invalid argument")
        if name in ("copy_", "_to_copy"):
            return self.copy_waits(name, args, kwargs)
        indices = tensors_in(args[1]) if name in INDEXING else []
        excused = {id(index) for index in indices}
        for tensor in given:
            is_excused = id(tensor) in excused or not tensor.ndim or self.wants_gpu is not None
            if not (is_on_gpu(tensor) or is_excused):
                raise RuntimeError(f"Expected all tensors to be on the same device ({name})")
        if name in INDEXING:
            return any(index.dtype == torch.bool or not is_on_gpu(index) for index in indices)
        return bool(WAITING.intersection(operation.tags))

    def copy_waits(self, name, args, kwargs):
        if name == "copy_":
            source, to_gpu, non_blocking = args[1], is_on_gpu(args[0]), any(args[2:])
        else:
            source, to_gpu, non_blocking = args[0], self.wants_gpu, kwargs.get("non_blocking")
        if to_gpu in (None, is_on_gpu(source)) or not source.numel():
            return False
        return not (non_blocking and hasattr(storage_of(source), "is_page_locked"))

    def run(self, operation, args, kwargs, on_gpu, gives_gpu):
        graph = self.device.graph
        if graph:
            graph.save(on_gpu)
        result = operation(*args, **kwargs)
        changed = [
            args[at] if at < len(args) else kwargs.get(name)
            for at, name in written_arguments(operation)
        ]
        known = {id(storage_of(tensor)) for tensor in tensors_in([args, kwargs])}
        new = [tensor for tensor in tensors_in(result) if id(storage_of(tensor)) not in known]
        if gives_gpu:
            for tensor in new:
                self.device.allocate(storage_of(tensor))
        read, written = memories(on_gpu), memories(tensors_in([changed, new]))
        if graph:
            graph.add(operation, args, kwargs, result, read, written)
        else:
            self.device.launch(read, written)
        return result


class Calls(TorchFunctionMode):
    """Sees each call from Python, and hides from torch that any of them names `cuda`."""

    def __init__(self, operations):
        super().__init__()
        self.operations = operations
        self.device = operations.device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        is_gpu_call = any(map(is_on_gpu, tensors_in([args, kwargs])))
        if name == "__get__" and is_gpu_call:
            return PROPERTIES.get(function.__self__.__name__, function(*args))
        if name in ("to", "cpu", "cuda"):
            return self.moved(name, *args, **kwargs)
        if name == "pin_memory":
            pinned = args[0].clone()
            storage_of(pinned).is_page_locked = True
            return pinned
        if is_gpu_call and hasattr(self, f"gpu_{name.strip('_')}"):
            return getattr(self, f"gpu_{name.strip('_')}")(*args, **kwargs)
        wanted = kwargs.get("device")
        if wanted is not None and name in ("tensor", "as_tensor") and not is_gpu_call:
            return self.moved("to", function(*args, **kwargs | {"device": CPU}), wanted)
        if is_cuda(wanted):
            kwargs = kwargs | {"device": CPU}
        with self.operations.in_call(None if wanted is None else is_cuda(wanted), is_gpu_call):
            return function(*args, **kwargs)

    def moved(self, name, tensor, *args, copy=False, **kwargs):
        if name != "to":
            args = (name,)
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        wants_gpu = is_on_gpu(tensor) if device is None else is_cuda(device)
        if args and isinstance(args[0], torch.Tensor):
            wants_gpu = is_on_gpu(args[0])
        copy = copy or wants_gpu != is_on_gpu(tensor)
        with self.operations.in_call(wants_gpu, False):
            return tensor.to(CPU, dtype, non_blocking, copy, memory_format=layout)

    def gpu_numpy(self, *_, **__):
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu()")

    gpu_array = gpu_numpy

    def gpu_tolist(self, tensor):
        return self.moved("cpu", tensor).tolist()

    def gpu_deepcopy(self, tensor, memo):
        return tensor.clone()
