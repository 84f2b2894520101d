"""The same Rand rounds in FedJAX, Google's simulator, and as one jitted JAX loop."""

from collections.abc import Callable

import fedjax
import jax
import jax.numpy as jnp
import numpy as np
import plain
from jax import Array

from fedrepro.engine.loop import Run

jax.tree_map = jax.tree.map  # FedJAX still calls it by this name

Layers = list[tuple[Array, Array]]
"""The MLP's weights and biases."""
Examples = tuple[np.ndarray, np.ndarray]


def first_layers(run: Run) -> Layers:
    tensors = [jnp.asarray(tensor.numpy().T) for tensor in run.state.weights.values()]
    return list(zip(tensors[::2], tensors[1::2], strict=True))


def arrays(examples: plain.Examples) -> Examples:
    images, labels = examples
    return images.flatten(1).numpy(), labels.int().numpy()


def logits(layers: Layers, images: Array, key: Array | None = None) -> Array:
    """With a key, half of the hidden units are dropped."""
    *hidden, (last_weight, last_bias) = layers
    for depth, (weight, bias) in enumerate(hidden):
        images = jax.nn.relu(images @ weight + bias)
        if key is not None:
            images *= 2 * jax.random.bernoulli(jax.random.fold_in(key, depth), 0.5, images.shape)
    return images @ last_weight + last_bias


def loss(layers: Layers, images: Array, labels: Array, key: Array, decay: float) -> Array:
    scores = jax.nn.log_softmax(logits(layers, images, key))
    squares = sum(jnp.sum(each**2) for each in jax.tree.leaves(layers))
    return -jnp.take_along_axis(scores, labels[:, None], 1).mean() + decay / 2 * squares


@jax.jit
def accuracy(layers: Layers, images: Array, labels: Array) -> Array:
    return jnp.mean(logits(layers, images).argmax(1) == labels)


def fedjax_rounds(run: Run) -> Callable[[], float]:
    """Each call is a round of FedJAX's own `fed_avg`, and returns the test accuracy."""
    data, settings = plain.Tensors.of(run), run.server.training
    clients = [
        fedjax.ClientDataset(dict(zip("xy", arrays(each), strict=True))) for each in data.clients
    ]
    test = jax.device_put(arrays(data.test))

    def gradient(layers: Layers, batch: dict[str, Array], key: Array) -> Layers:
        return jax.grad(loss)(layers, batch["x"], batch["y"], key, settings.weight_decay)

    algorithm = fedjax.algorithms.fed_avg.federated_averaging(
        gradient,
        fedjax.optimizers.sgd(settings.lr),
        fedjax.optimizers.sgd(1),
        fedjax.ShuffleRepeatBatchHParams(settings.batch_size, settings.local_epochs),
    )
    state, rng = algorithm.init(first_layers(run)), np.random.default_rng(0)

    def round() -> float:
        nonlocal state
        ids = rng.choice(len(clients), settings.clients_per_round, replace=False)
        cohort = [(id, clients[id], jax.random.PRNGKey(rng.integers(2**31))) for id in ids]
        state, _ = algorithm.apply(state, cohort)
        return float(accuracy(state.params, *test))

    return round


def loop_rounds(run: Run) -> Callable[[], float]:
    """Each call is a round whose local steps are one compiled loop. Clients have one size."""
    data, settings = plain.Tensors.of(run), run.server.training
    clients = [jax.device_put(arrays(each)) for each in data.clients]
    test, size = jax.device_put(arrays(data.test)), int(run.server.sizes[0])
    steps = -(-size * settings.local_epochs // settings.batch_size)

    @jax.jit
    def train(layers: Layers, images: Array, labels: Array, batches: Array, seed: int) -> Layers:
        def step(layers: Layers, drawn: tuple[Array, Array]) -> tuple[Layers, None]:
            batch, key = drawn
            slopes = jax.grad(loss)(
                layers, images[batch], labels[batch], key, settings.weight_decay
            )
            return jax.tree.map(lambda old, slope: old - settings.lr * slope, layers, slopes), None

        return jax.lax.scan(step, layers, (batches, jax.random.split(jax.random.key(seed), steps)))[
            0
        ]

    @jax.jit
    def mean(models: list[Layers]) -> Layers:
        return jax.tree.map(lambda *tensors: sum(tensors) / len(tensors), *models)

    layers, rng = first_layers(run), np.random.default_rng(0)

    def batches() -> np.ndarray:
        """As in FedJAX, the epochs run into each other, so that every batch is whole."""
        orders = [rng.permutation(size) for _ in range(settings.local_epochs + 1)]
        return np.concatenate(orders)[: steps * settings.batch_size].reshape(steps, -1)

    def round() -> float:
        nonlocal layers
        ids = rng.choice(len(clients), settings.clients_per_round, replace=False)
        layers = mean([train(layers, *clients[id], batches(), rng.integers(2**31)) for id in ids])
        return float(accuracy(layers, *test))

    return round
