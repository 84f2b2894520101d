"""MOON: a client's features are drawn to the global model's, and away from its previous model's."""

import torch.nn.functional as F

from fedrepro import Method, Settings, average


class MoonSettings(Settings):
    mu: float = 1
    temperature: float = 0.5


class MOON(Method):
    settings = MoonSettings()
    extendable = True

    def kept_models(self, clients):
        return clients

    def start(self, server):
        self.models = {}

    def round(self, server, cohort):
        for id in cohort:
            self.models[id] = self.train(server.client(id), server.weights)
        return average([self.models[id] for id in cohort], map(server.importance, cohort))

    def train(self, client, global_weights):
        received = client.twin(global_weights)
        previous = client.twin(self.models.get(client.id, global_weights))
        for images, labels in client.labelled_batches():
            features, logits = client.features(images)
            positive = F.cosine_similarity(features, client.features(images, received)[0])
            negative = F.cosine_similarity(features, client.features(images, previous)[0])
            contrast = F.softplus((negative - positive) / self.settings.temperature).mean()
            client.step(F.cross_entropy(logits, labels) + self.settings.mu * contrast)
        return client.weights()
