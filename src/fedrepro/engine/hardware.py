"""Chooses the device, and makes its arithmetic repeatable."""

import ctypes
import os
import platform
import re
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from fedrepro.engine.training import Training
from fedrepro.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc gives each large tensor back to the kernel, so every step pays to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        mallopt(M_TRIM_THRESHOLD, 2**30)


def return_freed_memory() -> None:
    """Now and then, or the gaps between tensors would add up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def set_up(wanted: str, training: Training) -> torch.device:
    keep_freed_memory()
    torch.set_num_threads(training.threads)
    threadpool_limits(training.threads, "blas")
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("device: cuda was asked for, but torch finds no GPU. Use auto or cpu.")
    device = torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        torch.backends.cudnn.benchmark = False
        torch.backends.cudnn.allow_tf32 = False  # so that float32 means float32
    if training.precision == "bfloat16" and not has_bfloat16(device):
        print(
            f"Warning: {describe(device)} has no bfloat16 instructions, "
            "so `precision: bfloat16` will be slower than float32.",
            flush=True,
        )
    return device


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return "bf16" in processor_facts()


def processor_facts() -> str:
    facts = Path("/proc/cpuinfo")
    return facts.read_text() if facts.exists() else ""


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = re.search(r"model name\s*: (.*)", processor_facts())
    return f"{name[1] if name else platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
