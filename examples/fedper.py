"""FedPer: the clients share a body, and each keeps its own last dense layer, its head."""

from fedrepro import Method, average


class FedPer(Method):
    extendable = True

    def start(self, server):
        self.names = server.head_names()
        self.heads = {}

    def personal(self, server, id):
        """A client that has not trained yet takes the global head, which is a cohort's mean."""
        return server.weights | self.heads.get(id, {})

    def round(self, server, cohort):
        models = []
        for id in cohort:
            client = server.client(id)
            client.model.load_state_dict(self.personal(server, id))
            for epoch in client.epochs:
                client.train_epoch(epoch)
            weights = client.weights()
            self.heads[id] = {name: weights[name] for name in self.names}
            models.append(weights)
        return average(models, map(server.importance, cohort))
