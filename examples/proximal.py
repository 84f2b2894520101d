"""FedProx, as you might write it yourself."""

from fedrepro import Optimiser, Settings, Step


class ProximalSettings(Settings):
    mu: float = 0.01


class Proximal(Optimiser):
    settings = ProximalSettings()

    def correction(self, step: Step) -> dict:
        mu = self.settings.mu
        return {name: mu * (step.local[name] - step.received[name]) for name in step.gradients}
