"""SCAFFOLD (Karimireddy et al., ICML 2020)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fedrepro.engine.affine import AffineOptimiser
from fedrepro.engine.algorithm import Cohort

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.server import Server
    from fedrepro.engine.weights import Weights


class Scaffold(AffineOptimiser):
    """Correct each gradient by how the client's last ones differed from those of all clients."""

    label = "SCAFFOLD"
    extendable = True
    extra_models = 1

    def kept_models(self, clients: int) -> float:
        return clients + 1

    def start(self, server: Server) -> None:
        # Control variates are 0 until they are first set.
        self.variate: Weights = {}  # c
        self.variates: dict[int, Weights] = {}  # c_i
        self.sums: dict[int, Weights] = {}  # of this round's raw gradients
        self.steps: dict[int, int | Tensor] = {}  # K

    def offset(self, client: int) -> Weights:
        """Return c − c_i."""
        own = self.variates.get(client, {})
        return {name: shared - own.get(name, 0) for name, shared in self.variate.items()}

    def note_gradients(self, client: int, sums: Weights, steps: int | Tensor) -> None:
        totals = self.sums.setdefault(client, {})
        for name, more in sums.items():
            if name in totals:
                totals[name].add_(more)
            else:
                totals[name] = more.clone()
        self.steps[client] = self.steps.get(client, 0) + steps

    def observe(self, server: Server, cohort: Cohort) -> None:
        """Set c_i⁺ to the mean raw gradient. The paper's cheaper form diverges under momentum."""
        shares = server.objective_shares()
        for client, sums in self.sums.items():
            steps = int(self.steps[client])
            if not steps:
                continue
            own = self.variates.setdefault(client, {})
            for name, total in sums.items():
                mean = total / steps
                change = float(shares[client]) * (mean - own.get(name, 0))
                self.variate[name] = change + self.variate.get(name, 0)
                own[name] = mean
        self.sums = {}
        self.steps = {}
