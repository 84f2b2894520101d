"""FedBN: each client keeps its own batch normalisation, with its statistics."""

from torch import nn

from fedrepro import InputError, Method, average


class FedBN(Method):
    extendable = True

    def start(self, server):
        self.names = server.names_of(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
        if not self.names:
            raise InputError("FedBN needs a model with batch normalisation, such as small-cnn.")
        self.norms = {}

    def personal(self, server, id):
        """A client that has not trained yet takes the global layers, which are a cohort's mean."""
        return server.weights | self.norms.get(id, {})

    def round(self, server, cohort):
        models = []
        for id in cohort:
            client = server.client(id)
            client.model.load_state_dict(self.personal(server, id))
            for epoch in client.epochs:
                client.train_epoch(epoch)
            weights = client.weights()
            self.norms[id] = {name: weights[name] for name in self.names}
            models.append(weights)
        return average(models, map(server.importance, cohort))
