"""The general path suits any `nn.Module`. Its clients train one after another, with autograd."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from torch import Tensor

from fedrepro.engine.client import Client, Turn
from fedrepro.engine.watched_client import WatchedClient
from fedrepro.engine.weights import Weights
from fedrepro.engine.working_copies import FreshCopies, WorkingCopies

Result = TypeVar("Result")


def train_supervised(client: Client) -> Weights:
    """Train a labelled client for its local epochs, and return its model."""
    for epoch in client.epochs:
        client.train_epoch(epoch)
    return client.weights()


class Backend:
    """A backend trains clients and evaluates models. The fast paths are subclasses of this one."""

    def __init__(self, copies: WorkingCopies) -> None:
        self.copies = copies

    def evaluate(self, weights: Weights, chunks: Iterable[Tensor]) -> Tensor:
        """Return the logits that a model with these weights gives for the chunks of images."""
        return self.copies.predict(chunks, self.copies.holding(weights).model)

    def client(self, turn: Turn) -> Client:
        """Return the client that takes a turn. In a run with users' code, its steps are checked."""
        if isinstance(self.copies, FreshCopies):
            return WatchedClient(turn, self.copies)
        return Client(turn, self.copies)

    def take_turns(self, turns: Iterable[Turn], work: Callable[[Client], Result]) -> list[Result]:
        """Return what `work` gives for each turn's client."""
        return [work(self.client(turn)) for turn in turns]

    def train(self, turns: Sequence[Turn]) -> list[Weights]:
        """Return each labelled client's model after its local epochs."""
        return self.take_turns(turns, train_supervised)
