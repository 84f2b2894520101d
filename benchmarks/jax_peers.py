"""The same Rand rounds in FedJAX, Google's simulator, and as one jitted JAX loop."""

from collections.abc import Callable
from math import ceil

import fedjax
import jax
import jax.numpy as jnp
import numpy as np
import plain
from jax import Array

from fedrepro.engine.loop import Run

jax.tree_map = jax.tree.map  # FedJAX still calls it by this name

Layers = list[tuple[Array, Array]]
"""These are the MLP's weights and biases."""
Examples = tuple[np.ndarray, np.ndarray]


def first_layers(run: Run) -> Layers:
    tensors = [jnp.asarray(tensor.numpy().T) for tensor in run.state.weights.values()]
    return list(zip(tensors[::2], tensors[1::2], strict=True))


def arrays(examples: plain.Examples) -> Examples:
    images, labels = examples
    return images.flatten(1).numpy(), labels.int().numpy()


def logits(layers: Layers, images: Array, key: Array | None = None) -> Array:
    """Return the MLP's output. With a key, half of the hidden units are dropped."""
    *hidden, (last_weight, last_bias) = layers
    for depth, (weight, bias) in enumerate(hidden):
        images = jax.nn.relu(images @ weight + bias)
        if key is not None:
            images *= 2 * jax.random.bernoulli(jax.random.fold_in(key, depth), 0.5, images.shape)
    return images @ last_weight + last_bias


def loss(layers: Layers, images: Array, labels: Array, key: Array, decay: float) -> Array:
    scores = jax.nn.log_softmax(logits(layers, images, key))
    squares = sum(jnp.sum(tensor**2) for tensor in jax.tree.leaves(layers))
    return -jnp.take_along_axis(scores, labels[:, None], 1).mean() + decay / 2 * squares


@jax.jit
def accuracy(layers: Layers, images: Array, labels: Array) -> Array:
    return jnp.mean(logits(layers, images).argmax(1) == labels)


def fedjax_rounds(run: Run) -> Callable[[], float]:
    """Return a function that plays a round of FedJAX's `fed_avg`, and returns the accuracy."""
    data = plain.Tensors.of(run)
    settings = run.server.training
    clients = []
    for examples in data.clients:
        images, labels = arrays(examples)
        clients.append(fedjax.ClientDataset({"x": images, "y": labels}))
    test = jax.device_put(arrays(data.test))

    def gradient(layers: Layers, batch: dict[str, Array], key: Array) -> Layers:
        return jax.grad(loss)(layers, batch["x"], batch["y"], key, settings.weight_decay)

    algorithm = fedjax.algorithms.fed_avg.federated_averaging(
        gradient,
        fedjax.optimizers.sgd(settings.lr),
        fedjax.optimizers.sgd(1),
        fedjax.ShuffleRepeatBatchHParams(settings.batch_size, settings.local_epochs),
    )
    state = algorithm.init(first_layers(run))
    rng = np.random.default_rng(0)

    def round() -> float:
        nonlocal state
        ids = rng.choice(len(clients), settings.clients_per_round, replace=False)
        cohort = [(id, clients[id], jax.random.PRNGKey(rng.integers(2**31))) for id in ids]
        state, _ = algorithm.apply(state, cohort)
        return float(accuracy(state.params, *test))

    return round


def loop_rounds(run: Run) -> Callable[[], float]:
    """Return the same with the local steps as one compiled loop. Clients must have one size."""
    data = plain.Tensors.of(run)
    settings = run.server.training
    clients = [jax.device_put(arrays(examples)) for examples in data.clients]
    test = jax.device_put(arrays(data.test))
    size = int(run.server.sizes[0])
    steps = ceil(size * settings.local_epochs / settings.batch_size)

    @jax.jit
    def train(layers: Layers, images: Array, labels: Array, batches: Array, seed: int) -> Layers:
        def step(layers: Layers, drawn: tuple[Array, Array]) -> tuple[Layers, None]:
            batch, key = drawn
            slopes = jax.grad(loss)(
                layers, images[batch], labels[batch], key, settings.weight_decay
            )
            return jax.tree.map(lambda old, slope: old - settings.lr * slope, layers, slopes), None

        keys = jax.random.split(jax.random.key(seed), steps)
        trained, _ = jax.lax.scan(step, layers, (batches, keys))
        return trained

    @jax.jit
    def mean(models: list[Layers]) -> Layers:
        return jax.tree.map(lambda *tensors: sum(tensors) / len(tensors), *models)

    layers = first_layers(run)
    rng = np.random.default_rng(0)

    def batches() -> np.ndarray:
        """Draw a turn's batches. As in FedJAX, epochs run into each other, so all are whole."""
        orders = [rng.permutation(size) for _ in range(settings.local_epochs + 1)]
        return np.concatenate(orders)[: steps * settings.batch_size].reshape(steps, -1)

    def round() -> float:
        nonlocal layers
        ids = rng.choice(len(clients), settings.clients_per_round, replace=False)
        trained = [train(layers, *clients[id], batches(), rng.integers(2**31)) for id in ids]
        layers = mean(trained)
        return float(accuracy(layers, *test))

    return round
