"""CBAFed's residual weight connection (eq. 1)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from fedrepro.engine.weights import Weights, average
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from fedrepro.engine.client import Client


class ConnectionSettings(Settings):
    local_connection: bool = True
    """Use the residual connection on labelled clients, in the warm-up too."""
    local_alpha: float = Field(0.8, ge=0, le=1)
    """α₁, the anchor's weight on labelled clients."""
    connect_every: PositiveInt = 5
    """s, the epochs or rounds between mixes."""

    def unused(self, on_server: bool = False) -> dict[str, str]:
        """Return the settings that have no effect, each with the reason."""
        if self.local_connection:
            return {}
        names = ["local_alpha"] if on_server else ["local_alpha", "connect_every"]
        return dict.fromkeys(names, "`local_connection` is off")


UNCONNECTED = ConnectionSettings(local_connection=False)


def connect(
    step: int, weights: Weights, anchor: Weights | None, alpha: float, every: int
) -> tuple[Weights, Weights]:
    """Return the model and the anchor after a step, counted from 1. Steps s + 1, 2s + 1, … mix."""
    if anchor is None:
        return weights, weights
    if step == 1 or (step - 1) % every:
        return weights, anchor
    mixed = average([anchor, weights], [alpha, 1 - alpha])
    return mixed, mixed


def train_connected(client: Client, settings: ConnectionSettings) -> None:
    """Train a labelled client for its epochs. The first anchor is its model after the first."""
    anchor = None
    for epoch in client.epochs:
        client.train_epoch(epoch)
        if settings.local_connection and epoch % settings.connect_every == 0:
            mixed, anchor = connect(
                epoch + 1, client.weights(), anchor, settings.local_alpha, settings.connect_every
            )
            client.model.load_state_dict(mixed)
