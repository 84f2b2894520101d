"""The same rounds as one would first write them: stock PyTorch, float32, tensors in memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

from fedrepro.engine.loop import Run

Weights = dict[str, Tensor]
Examples = tuple[Tensor, Tensor]


@dataclass
class Tensors:
    """These are a run's clients and test set, normalised and resized ahead of time."""

    clients: list[Examples]
    test: Examples

    @classmethod
    def of(cls, run: Run, channels: int | None = None) -> "Tensors":
        scale = run.test.images.scale
        shift = run.test.images.shift

        def examples(images: Tensor, labels: Tensor, side: int) -> Examples:
            images = F.interpolate(images.to(run.device) * scale + shift, side, mode="bilinear")
            return images.expand(-1, channels or -1, -1, -1).contiguous(), labels.to(run.device)

        side = run.server.training.image_size
        train_side = side + run.server.training.crop_margin
        images = torch.tensor(run.data.train_images)
        labels = torch.tensor(run.data.train_labels)
        members = run.partition.members(held_out=False)
        clients = [examples(images[rows], labels[rows], train_side) for rows in members]
        test_images = torch.tensor(run.data.test_images)
        test_labels = torch.tensor(run.data.test_labels)
        return cls(clients, examples(test_images, test_labels, side))


def copied(model: nn.Module) -> Weights:
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


def mean(models: list[Weights], sizes: list[float]) -> Weights:
    shares = [size / sum(sizes) for size in sizes]
    weighted = list(zip(models, shares, strict=True))
    averaged = {}
    for name in models[0]:
        averaged[name] = sum(model[name] * share for model, share in weighted)
    return averaged


@torch.no_grad()
def predict(model: nn.Module, images: Tensor) -> Tensor:
    model.eval()
    return torch.cat([model(chunk) for chunk in images.split(500)])


def accuracy(model: nn.Module, test: Examples) -> float:
    images, labels = test
    return (predict(model, images).argmax(1) == labels).float().mean().item()


def batches(examples: Examples, size: int) -> Iterable[Examples]:
    images, labels = examples
    order = torch.randperm(len(labels), device=labels.device)
    return ((images[rows], labels[rows]) for rows in order.split(size))


def train(
    model: nn.Module, sgd: torch.optim.SGD, examples: Examples, size: int, clip: float | None
) -> None:
    model.train()
    for images, labels in batches(examples, size):
        if len(labels) > 1:
            sgd.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            if clip:
                nn.utils.clip_grad_norm_(model.parameters(), clip)
            sgd.step()


def stock_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(1024, 64), nn.ReLU(), nn.Linear(64, 10)),
    )


def random_rounds(run: Run, model: nn.Module) -> Callable[[], float]:
    """Return a function that plays a round of FedAvg, and returns the test accuracy."""
    data = Tensors.of(run)
    settings = run.server.training

    def round() -> float:
        start = copied(model)
        trained = []
        for client in torch.randperm(len(data.clients))[: settings.clients_per_round]:
            model.load_state_dict(start)
            sgd = torch.optim.SGD(
                model.parameters(), settings.lr, weight_decay=settings.weight_decay
            )
            for _ in range(settings.local_epochs):
                train(model, sgd, data.clients[client], settings.batch_size, None)
            trained.append(copied(model))
        model.load_state_dict(mean(trained, [1] * len(trained)))
        return accuracy(model, data.test)

    return round


def augmented(images: Tensor, side: int) -> Tensor:
    """Crop each image at random, and flip half of them."""
    top, left = torch.randint(images.shape[-1] - side + 1, (2, len(images)))
    crops = images.unfold(2, side, 1).unfold(3, side, 1)[torch.arange(len(images)), :, top, left]
    is_flipped = torch.rand(len(images), 1, 1, 1).to(images) < 0.5
    return torch.where(is_flipped, crops.flip(3), crops)


def cbafed_rounds(run: Run) -> Callable[[], float]:
    """Return a function that plays a round of CBAFed, and keeps every pseudo label."""
    data = Tensors.of(run, channels=3)
    settings = run.server.training
    model = torchvision.models.resnet18(num_classes=run.server.classes).to(run.device)
    rates = [settings.rate(labelled, 1) for labelled in run.server.labelled]
    optimisers = [
        torch.optim.SGD(model.parameters(), rate, settings.momentum, 0, settings.weight_decay)
        for rate in rates
    ]
    sizes = [len(labels) for _, labels in data.clients]

    def train_labelled(sgd: torch.optim.SGD, images: Tensor, labels: Tensor) -> None:
        for epoch in range(settings.local_epochs):
            views = augmented(images, settings.image_size)
            train(model, sgd, (views, labels), settings.batch_size, settings.clip_norm)
            if epoch == 0:
                anchor = copied(model)
            elif epoch % 5 == 0:
                anchor = mean([anchor, copied(model)], [0.8, 0.2])
                model.load_state_dict(anchor)

    def train_unlabelled(sgd: torch.optim.SGD, images: Tensor) -> None:
        views = augmented(images, settings.image_size)
        pseudo_labels = predict(model, views).argmax(1)
        train(model, sgd, (views, pseudo_labels), settings.batch_size, settings.clip_norm)

    def round() -> float:
        start = copied(model)
        trained = []
        for client, (images, labels) in enumerate(data.clients):
            model.load_state_dict(start)
            if run.server.labelled[client]:
                train_labelled(optimisers[client], images, labels)
            else:
                train_unlabelled(optimisers[client], images)
            trained.append(copied(model))
        model.load_state_dict(mean(trained, sizes))
        return accuracy(model, data.test)

    return round
