"""Defines a training step that names all that it reads, so that a GPU can record and replay it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.images import View


class BatchStep:
    """A batch step is a function that takes one step on a batch, together with its arguments.

    The function gets the client, then the batch's part of each of `per_image`, and then `shared`
    by name. `per_image` holds views and labels. It must read nothing else that changes, and
    change nothing but tensors, because a replayed step runs none of its Python.
    """

    def __init__(
        self, function: Callable[..., Tensor], *per_image: View | Tensor, **shared: Any
    ) -> None:
        self.function = function
        self.per_image = per_image
        self.shared = shared

    def __call__(self, client: object, batch: Tensor | slice) -> Tensor:
        parts = [whole[batch] for whole in self.per_image]
        return self.function(client, *parts, **self.shared)
