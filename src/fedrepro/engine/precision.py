"""Sets and restores torch's switches for doing float32 arithmetic in fewer bits, such as TF32.

There are older switches and newer ones. Setting an older one sets some newer ones too, and reading
it fails if they disagree.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Any

import torch
from torch.backends import cudnn

CUDA_BACKENDS = ["cudnn", "cudnn.conv", "cudnn.rnn", "cuda.matmul"]
CPU_BACKENDS = ["mkldnn", "mkldnn.conv", "mkldnn.rnn", "mkldnn.matmul"]
BACKENDS = [attrgetter(name)(torch.backends) for name in CUDA_BACKENDS + CPU_BACKENDS]
NEWER_SWITCHES: list[Any] = [torch.backends, *BACKENDS]
"""Each newer switch has an `fp32_precision`, and is listed after those that it falls back on."""


def allow_tf32_in_cudnn(is_allowed: bool) -> None:
    cudnn.allow_tf32 = is_allowed


OLDER_SWITCHES: list[tuple[Callable[[], Any], Callable[[Any], None]]] = [
    (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    (lambda: cudnn.allow_tf32, allow_tf32_in_cudnn),
]
"""Each older switch has a function that reads it, and one that sets it."""


def forbid_tf32() -> None:
    """Make float32 mean float32, also where NVIDIA's containers or a notebook say otherwise."""
    os.environ.pop("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", None)
    torch.set_float32_matmul_precision("highest")
    allow_tf32_in_cudnn(False)
    for switch in NEWER_SWITCHES:
        if switch.fp32_precision != "none":
            switch.fp32_precision = "ieee"


@contextmanager
def precision_as_found() -> Iterator[None]:
    """After the block, put all the switches back as they were."""
    with ExitStack() as undo:  # which calls the last one first
        for switch in reversed(NEWER_SWITCHES):
            undo.callback(restore_switch, switch, switch.fp32_precision)
        for read, write in OLDER_SWITCHES:
            with suppress(RuntimeError):
                undo.callback(write, read())
        yield


def restore_switch(switch: Any, precision: str) -> None:
    if switch.fp32_precision != precision:
        switch.fp32_precision = precision
