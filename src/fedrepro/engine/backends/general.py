"""The general path, for any `nn.Module`: clients train one after another, with autograd."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor

from fedrepro.engine.client import Client, Turn
from fedrepro.engine.weights import Weights
from fedrepro.engine.working_copies import WorkingCopies


@dataclass
class Backend:
    copies: WorkingCopies

    def evaluate(self, weights: Weights, chunks: Iterable[Tensor]) -> Tensor:
        return self.copies.predict(chunks, self.copies.holding(weights).model)

    def train(self, turns: Sequence[Turn]) -> list[Weights]:
        """Each labelled client's model after its local epochs."""
        trained = []
        for turn in turns:
            client = Client(turn, self.copies)
            for epoch in client.epochs:
                client.train_epoch(epoch)
            trained.append(client.weights())
        return trained
