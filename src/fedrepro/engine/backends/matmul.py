"""The MLP's large matrix products, through whichever library is faster on this processor.

torch's default is Intel's MKL, which leaves AMD's AVX-512 unused. There oneDNN is twice as fast.
On Intel's processors, and with AVX2 alone, it is slower, most of all on training's small batches.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fedrepro.engine.hardware import processor_facts


def suits_onednn(processor: str, capability: str) -> bool:
    return "AuthenticAMD" in processor and capability == "AVX512"


ONEDNN = torch.backends.mkldnn.is_available() and suits_onednn(
    processor_facts(), torch.backends.cpu.get_cpu_capability()
)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`."""
    if not ONEDNN:
        return F.linear(inputs, weight, bias)
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(
        inputs, weight, bias, "none", [], ""
    )
    return result


def stacked_linear(inputs: Tensor, weights: Tensor) -> Tensor:
    """Each client's inputs times its own weights."""
    if not ONEDNN:
        return inputs @ weights.mT
    return torch.stack([linear(*each) for each in zip(inputs, weights, strict=True)])


def add_outer_products(weights: Tensor, deltas: Tensor, inputs: Tensor, decay: float) -> None:
    """For each client, in place: weights ← decay · weights + deltasᵀ · inputs."""
    if not ONEDNN:
        weights.baddbmm_(deltas.mT, inputs, beta=decay)
        return
    for weight, delta, x in zip(weights, deltas.mT.contiguous(), inputs, strict=True):
        torch.add(linear(delta, x.T), weight, alpha=decay, out=weight)
