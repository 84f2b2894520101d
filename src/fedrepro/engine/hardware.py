"""Chooses the device, and makes its arithmetic repeatable."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from fedrepro.engine.draws import globals_as_found
from fedrepro.engine.precision import forbid_tf32, precision_as_found
from fedrepro.engine.training import Training
from fedrepro.errors import InputError

# These are glibc's numbers for two options of `mallopt`.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
LARGEST_KEPT_BYTES = 2**25
"""glibc keeps no larger block for reuse, so a tensor past this size is slow to make."""
KERNEL_SWITCHES = re.compile(r"(ATEN|MKL|ONEDNN|DNNL|OPENBLAS|NPY|NVIDIA_TF32)_(?!.*THREADS).*")
"""Environment variables with such names tell libraries which kernels to use."""
VERSION_PATTERNS = {"mkl": r"Math Kernel Library Version (\S+)", "onednn": r"MKL-DNN v(\S+)"}
"""These patterns find the versions of a CPU's libraries in torch's description of its build."""
PROCESSOR_MODEL = re.compile(r"^(?:vendor_id|cpu family|model|cache size|CPU part)\s*:.*", re.M)
VECTOR_INSTRUCTIONS = re.compile(r"\b(?:sse|avx|fma|amx|sve)\w*")


def keep_freed_memory() -> None:
    """Have glibc keep freed tensors' memory, or every step would pay to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BYTES)
        mallopt(M_TRIM_THRESHOLD, 2**30)


def return_freed_memory() -> None:
    """Give freed memory back. Do so now and then, or the gaps between tensors would add up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def chosen_device(wanted: str) -> torch.device:
    """Return the wanted device, after making sure that torch can compute on it."""
    device = torch.device(wanted)
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        try:
            ones = torch.ones(2, 2, device=device)  # it may list a GPU that it has no kernels for
            (ones @ ones).sum().item()
        except (RuntimeError, AssertionError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(unusable_gpu_message(cause)) from error
    return device


def unusable_gpu_message(cause: str) -> str:
    build = "126" if torch.version.cuda else "130"
    return (
        f"This run is meant for a GPU, but torch {torch.__version__} cannot use one: {cause}\n"
        "  Builds for CUDA 13 need driver 580 and compute capability 7.5. "
        "Those for CUDA 12.6 also suit older ones, such as the V100. To install another:\n"
        "    pip install --force-reinstall torch torchvision "
        f"--index-url https://download.pytorch.org/whl/cu{build}\n"
        "  To train on the CPU, set `device: cpu`, or hide the GPUs with CUDA_VISIBLE_DEVICES=-1."
    )


def set_up(wanted: str, training: Training) -> torch.device:
    """Set the process's threads and kernels for a run, and return the run's device."""
    torch.set_num_threads(training.threads)
    threadpool_limits(training.threads, "blas")
    forbid_tf32()
    device = chosen_device(wanted)
    if device.type == "cuda":
        torch.use_deterministic_algorithms(training.deterministic)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        torch.backends.cudnn.benchmark = False
    if training.precision == "bfloat16" and not has_bfloat16(device):
        print(
            f"Warning: {describe(device)} has no bfloat16 instructions, "
            "so `precision: bfloat16` will be slower than float32.",
            flush=True,
        )
    return device


@contextmanager
def explaining_determinism() -> Iterator[None]:
    """Turn torch's complaint about a kernel that is not deterministic into advice."""
    try:
        yield
    except RuntimeError as error:
        kernel, complaint, _ = str(error).partition(" does not have a deterministic implementation")
        if not complaint:
            raise
        raise InputError(
            f"torch has no deterministic kernel for {kernel} on this device. Set `deterministic: "
            "false` to train all the same. The run then gives other numbers each time."
        ) from error


@contextmanager
def left_as_found() -> Iterator[None]:
    """After the block, undo all that a run sets for its process, which may be a notebook's."""
    threads = torch.get_num_threads()
    deterministic = torch.are_deterministic_algorithms_enabled()
    benchmark = torch.backends.cudnn.benchmark
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)  # as in a job's own process
    try:
        with threadpool_limits(None), precision_as_found(), globals_as_found(), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        if torch.are_deterministic_algorithms_enabled() != deterministic:
            torch.use_deterministic_algorithms(deterministic)
        torch.backends.cudnn.benchmark = benchmark


def library_versions(device: torch.device) -> dict[str, str]:
    """Return the versions of torch's build and its kernels, which its package does not give."""
    versions = {"torch": str(torch.__version__)}
    if device.type == "cuda":
        versions["cuda"] = str(torch.version.cuda)
        versions["cudnn"] = str(torch.backends.cudnn.version())
        return versions
    build_description = torch.__config__.show()
    for library, pattern in VERSION_PATTERNS.items():
        match = re.search(pattern, build_description)
        if match:
            versions[library] = match[1]
    return versions


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return "bf16" in processor_facts()


def processor_facts() -> str:
    """Return Linux's description of the processor, or nothing on another system."""
    facts = Path("/proc/cpuinfo")
    return facts.read_text() if facts.exists() else ""


def kernel_facts(device: torch.device) -> list[str]:
    """Return the facts of this machine by which the libraries choose their kernels."""
    first_core = processor_facts().partition("\n\n")[0]
    model = PROCESSOR_MODEL.findall(first_core)
    instructions = sorted(set(VECTOR_INSTRUCTIONS.findall(first_core)))
    switches = [f"{name}={os.environ[name]}" for name in os.environ if KERNEL_SWITCHES.match(name)]
    processor = describe(torch.device("cpu"))
    return [
        describe(device),
        processor,
        *model,
        *instructions,
        *platform.libc_ver(),
        *sorted(switches),
    ]


def describe(device: torch.device) -> str:
    """Return a GPU's name, or a processor's name with its instruction set in brackets."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    match = re.search(r"model name\s*: (.*)", processor_facts())
    name = match[1] if match else platform.machine()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"
