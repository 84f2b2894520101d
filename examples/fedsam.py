"""FedSAM: each step follows the gradient at the worst weights within a distance of rho."""

import torch.nn.functional as F
from torch.nn.utils import get_total_norm

from fedrepro import Method, Settings, average


class SamSettings(Settings):
    rho: float = 0.05


class FedSAM(Method):
    settings = SamSettings()
    extendable = True

    def round(self, server, cohort):
        models = [self.train(server.client(id)) for id in cohort]
        return average(models, map(server.importance, cohort))

    def train(self, client):
        for images, labels in client.labelled_batches():
            loss = F.cross_entropy(client.logits(images), labels)
            loss.backward()
            client.note_loss(loss)
            before = client.weights()
            self.climb([weight for weight in client.model.parameters() if weight.grad is not None])
            client.model.zero_grad()
            F.cross_entropy(client.logits(images), labels).backward()
            client.model.load_state_dict(before)  # so batch normalisation counts a batch once
            client.step()
        return client.weights()

    def climb(self, parameters):
        norm = get_total_norm([parameter.grad for parameter in parameters])
        for parameter in parameters:
            parameter.data += self.settings.rho * parameter.grad / (norm + 1e-12)
