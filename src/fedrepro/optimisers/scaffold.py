"""SCAFFOLD (Karimireddy et al., ICML 2020)."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Cohort, Optimiser, Step

if TYPE_CHECKING:
    from fedrepro.engine.server import Server
    from fedrepro.engine.weights import Weights


class Scaffold(Optimiser):
    """Correct each gradient by how the client's last ones differed from those of all clients."""

    label = "SCAFFOLD"
    extendable = is_linear = True
    extra_models = 1

    def kept_models(self, clients: int) -> float:
        return clients + 1

    def start(self, server: Server) -> None:
        # Control variates are 0 until they are first set.
        self.variate: Weights = {}  # c
        self.variates: dict[int, Weights] = {}  # c_i
        self.sums: dict[int, Weights] = {}  # of this round's raw gradients
        self.steps: Counter[int] = Counter()  # K

    def correction(self, step: Step) -> Weights:
        sums, own = self.sums.setdefault(step.client, {}), self.variates.get(step.client, {})
        for name, gradient in step.gradients.items():
            sums[name] = sums[name].add_(gradient) if name in sums else gradient.clone()
        self.steps[step.client] += 1
        known = (name for name in step.gradients if name in self.variate)
        return {name: self.variate[name] - own.get(name, 0) for name in known}

    def observe(self, server: Server, cohort: Cohort) -> None:
        """c_i⁺ is the mean raw gradient. The paper's cheaper form of it diverges under momentum."""
        shares = server.objective_shares()
        for client, sums in self.sums.items():
            own = self.variates.setdefault(client, {})
            for name, total in sums.items():
                mean = total / self.steps[client]
                change = float(shares[client]) * (mean - own.get(name, 0))
                self.variate[name], own[name] = change + self.variate.get(name, 0), mean
        self.sums, self.steps = {}, Counter()
