"""Sends matrix products to whichever library is faster on this processor.

torch's default is Intel's MKL, which leaves AMD's AVX-512 unused. There oneDNN is twice as fast.
On Intel's processors, and with AVX2 alone, it is slower, most of all on training's small batches.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from fedrepro.engine.hardware import processor_facts


@cache
def is_amd() -> bool:
    """Return whether the processor is AMD's. Some fast paths have been seen to win only there."""
    return "AuthenticAMD" in processor_facts()


def has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


@contextmanager
def through_onednn() -> Iterator[None]:
    """Send float32 products to oneDNN, which torch does only if it may round them to bfloat16."""
    switch = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = switch.fp32_precision
    switch.fp32_precision = "bf16"
    try:
        yield
    finally:
        switch.fp32_precision = before


def onednn_keeps_every_bit() -> bool:
    """Return whether oneDNN forgoes that rounding. It rounds only with AMX, which is Intel's."""
    factor = torch.full((256, 256), 1 + 2**-23, dtype=torch.float32)
    with through_onednn():
        return torch.equal(factor @ torch.eye(256, dtype=torch.float32), factor)


@cache
def suits_onednn() -> bool:
    return is_amd() and has_avx512() and onednn_keeps_every_bit()


def fastest_library() -> AbstractContextManager[None]:
    """Return a context in which a CPU's float32 products are fastest, and no less exact."""
    return through_onednn() if suits_onednn() else nullcontext()
