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
    """A run's clients and test set, normalised and resized ahead of time."""

    clients: list[Examples]
    test: Examples

    @classmethod
    def of(cls, run: Run, channels: int | None = None) -> "Tensors":
        scale, shift, training = run.test.images.scale, run.test.images.shift, run.server.training

        def examples(images: Tensor, labels: Tensor, side: int) -> Examples:
            images, labels = images.to(run.device), labels.to(run.device)
            images = F.interpolate(images * scale + shift, side, mode="bilinear")
            return images.expand(-1, channels or -1, -1, -1).contiguous(), labels

        data, side = run.data, training.image_size
        images, labels = torch.tensor(data.train_images), torch.tensor(data.train_labels)
        return cls(
            [
                examples(images[rows], labels[rows], side + training.crop_margin)
                for rows in run.partition.members(held_out=False)
            ],
            examples(torch.tensor(data.test_images), torch.tensor(data.test_labels), side),
        )


def copied(model: nn.Module) -> Weights:
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


def mean(models: list[Weights], sizes: list[float]) -> Weights:
    shares = [size / sum(sizes) for size in sizes]
    return {
        name: sum(model[name] * share for model, share in zip(models, shares, strict=True))
        for name in models[0]
    }


@torch.no_grad()
def predict(model: nn.Module, images: Tensor) -> Tensor:
    model.eval()
    return torch.cat([model(chunk) for chunk in images.split(500)])


def accuracy(model: nn.Module, test: Examples) -> float:
    return (predict(model, test[0]).argmax(1) == test[1]).float().mean().item()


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
    """Each call is a round of FedAvg with a uniform cohort, and returns the test accuracy."""
    data, settings = Tensors.of(run), run.server.training

    def round() -> float:
        start, trained = copied(model), []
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
    top, left = torch.randint(images.shape[-1] - side + 1, (2, len(images)))
    crops = images.unfold(2, side, 1).unfold(3, side, 1)[torch.arange(len(images)), :, top, left]
    return torch.where(torch.rand(len(images), 1, 1, 1).to(images) < 0.5, crops.flip(3), crops)


def cbafed_rounds(run: Run) -> Callable[[], float]:
    """Each call is a round of CBAFed with torchvision's ResNet-18 that keeps every pseudo label."""
    data, settings = Tensors.of(run, channels=3), run.server.training
    model = torchvision.models.resnet18(num_classes=run.server.classes).to(run.device)
    rates = [settings.rate(labelled, 1) for labelled in run.server.labelled]
    optimisers = [
        torch.optim.SGD(model.parameters(), rate, settings.momentum, 0, settings.weight_decay)
        for rate in rates
    ]
    rest = settings.batch_size, settings.clip_norm

    def round() -> float:
        start, trained = copied(model), []
        for (images, labels), labelled, sgd in zip(
            data.clients, run.server.labelled, optimisers, strict=True
        ):
            model.load_state_dict(start)
            if labelled:
                for epoch in range(settings.local_epochs):
                    train(model, sgd, (augmented(images, settings.image_size), labels), *rest)
                    if epoch == 0:
                        anchor = copied(model)
                    elif epoch % 5 == 0:
                        anchor = mean([anchor, copied(model)], [0.8, 0.2])
                        model.load_state_dict(anchor)
            else:
                views = augmented(images, settings.image_size)
                train(model, sgd, (views, predict(model, views).argmax(1)), *rest)
            trained.append(copied(model))
        model.load_state_dict(mean(trained, [len(labels) for _, labels in data.clients]))
        return accuracy(model, data.test)

    return round
