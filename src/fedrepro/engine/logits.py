"""Finds the logits in whatever a model returns."""

from collections.abc import Mapping

from torch import Tensor


def logits_in(output: object, classes: int) -> Tensor:
    """Return the output itself, its part named `logits`, or its only part that can be them."""
    if isinstance(output, Tensor):
        return output[None] if output.ndim == 1 else output  # `squeeze` drops a lone image's axis
    parts: object
    if isinstance(output, Mapping):
        named_part = output.get("logits")
        parts = list(output.values())
    else:
        named_part = getattr(output, "logits", None)
        parts = output
    if isinstance(named_part, Tensor):
        return named_part
    if not isinstance(parts, list | tuple):
        raise ValueError(f"it returns {type(output).__name__}, where a tensor is needed")
    fitting = [part for part in parts if isinstance(part, Tensor) and part.shape[1:] == (classes,)]
    if len(fitting) != 1:
        raise ValueError(
            f"{len(fitting)} of its {len(parts)} outputs have a column for each of the {classes} "
            'classes. Return the logits alone, or name them, as in {"logits": …, "other": …}'
        )
    return fitting[0]
