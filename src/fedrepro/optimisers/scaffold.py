"""SCAFFOLD (Karimireddy et al., ICML 2020)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Cohort, Optimiser, Step

if TYPE_CHECKING:
    from torch import Tensor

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
        self.steps: dict[int, int | Tensor] = {}  # K

    def correction(self, step: Step) -> Weights:
        sums, own = self.sums.setdefault(step.client, {}), self.variates.get(step.client, {})
        is_taken = step.is_taken
        for name, gradient in step.gradients.items():
            counted = gradient if isinstance(is_taken, bool) else gradient.where(is_taken, 0)
            sums[name] = sums[name].add_(counted) if name in sums else counted.clone()
        self.steps[step.client] = self.steps.get(step.client, 0) + is_taken
        known = (name for name in step.gradients if name in self.variate)
        return {name: self.variate[name] - own.get(name, 0) for name in known}

    def observe(self, server: Server, cohort: Cohort) -> None:
        """c_i⁺ is the mean raw gradient. The paper's cheaper form of it diverges under momentum."""
        shares = server.objective_shares()
        for client, sums in self.sums.items():
            steps = int(self.steps[client])
            if not steps:
                continue
            own = self.variates.setdefault(client, {})
            for name, total in sums.items():
                mean = total / steps
                change = float(shares[client]) * (mean - own.get(name, 0))
                self.variate[name], own[name] = change + self.variate.get(name, 0), mean
        self.sums, self.steps = {}, {}
