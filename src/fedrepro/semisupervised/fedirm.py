"""FedIRM (Liu et al., 2021): match the relations between classes that labelled clients see."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.weights import Weights, average
from fedrepro.engine.work import Work
from fedrepro.semisupervised.base import TWO_KINDS, SemiSupervised, Update, raised_shares
from fedrepro.semisupervised.teacher import Memory, Teacher, squared_distance
from fedrepro.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor, nn

    from fedrepro.engine.client import Client
    from fedrepro.engine.server import Server

Relation = tuple["Tensor", "Tensor"]
"""A relation is a classes × classes matrix, with a mask of the rows that are present."""


class FedIrmSettings(Settings):
    strength: NonNegativeFloat = 1
    """λ, the weight of an unlabelled client's loss."""
    ramp_rounds: PositiveInt = 30
    """The rounds over which that loss grows to its full weight."""
    temperature: PositiveFloat = 2
    """Divides the mean logits in a relation matrix."""
    min_confidence: float = Field(0.3, ge=0, le=1)
    """Less confident images stay out of an unlabelled client's matrix."""
    max_entropy: PositiveFloat = 2
    """So do images with at least this entropy, in nats."""
    teacher_decay: float = Field(0.99, ge=0, le=1)
    """How slowly a teacher follows its client."""
    labelled_share: float = Field(0.5, gt=0, lt=1)
    """The labelled clients' joint weight in the average."""


def relation_matrix(logits: Tensor, labels: Tensor, temperature: float) -> Relation:
    """Row c is the softmax of the mean logits of class c's images. Label -1 is in no class."""
    import torch

    classes = torch.arange(logits.shape[1], device=labels.device)
    members = (labels == classes[:, None]).float()
    counts = members.sum(1, keepdim=True)
    mean_logits = members @ logits / counts.clamp_min(1)
    is_present = counts[:, 0] > 0
    return (mean_logits / temperature).softmax(1), is_present


def mean_relation(relations: Sequence[Relation]) -> Relation:
    """Return each row's mean over the matrices that have that row."""
    import torch

    matrices = torch.stack([matrix for matrix, _ in relations])
    present = torch.stack([rows for _, rows in relations])
    sums = (matrices * present[:, :, None]).sum(0)
    counts = present.sum(0)
    return sums / counts.clamp_min(1)[:, None], counts > 0


def relation_loss(first: Relation, second: Relation) -> Tensor:
    """Return the mean of the two KL divergences, over the rows that both matrices have."""
    p, in_first = first
    q, in_second = second
    divergences = ((p - q) * (p.clamp_min(1e-12).log() - q.clamp_min(1e-12).log())).sum(1)
    shared = in_first & in_second
    return (divergences * shared).sum() / (2 * shared.sum().clamp_min(1))


def reliable_labels(probabilities: Tensor, min_confidence: float, max_entropy: float) -> Tensor:
    """Return each image's likeliest class, or -1 where the model is too unsure of it."""
    import torch

    confidence, labels = probabilities.max(1)
    entropy = torch.special.entr(probabilities).sum(1)
    return torch.where((confidence >= min_confidence) & (entropy < max_entropy), labels, -1)


def ramp(t: int, length: int) -> float:
    """Return w(t), the weight of the unlabelled loss in round t, counted from 0."""
    return exp(-5 * (1 - min(t, length) / length) ** 2)


def unlabelled_step(
    client: Client,
    first: Tensor,
    second: Tensor,
    teacher: nn.Module,
    matrix: Tensor,
    present: Tensor,
    weight: Tensor,
    settings: FedIrmSettings,
) -> Tensor:
    """Step on w(t) · λ · (consistency + relation), and return the batch's reliable labels."""
    logits = client.logits(first)
    probabilities = logits.softmax(1)
    target = client.predict(second, teacher)
    labels = reliable_labels(probabilities.detach(), settings.min_confidence, settings.max_entropy)
    own_relation = relation_matrix(logits, labels, settings.temperature)
    relation = relation_loss(own_relation, (matrix, present))
    client.step(weight * (squared_distance(probabilities, target) + relation))
    return labels


class FedIrm(SemiSupervised):
    """Match a mean teacher, and confuse the classes as the labelled clients do."""

    label = "FedIRM"
    colour = "#CC79A7"
    home = "labelled-clients"
    unsuited: ClassVar = {"every-client": TWO_KINDS}
    extendable = True
    settings: FedIrmSettings = FedIrmSettings()

    def kept_models(self, clients: int) -> float:
        return clients  # teachers

    def unlabelled_work(self, images: float) -> Work:
        """Count a step on every image, at 1.25 times the cost of a plain one."""
        return Work(trained=1.25 * images, predicted=images)

    def start(self, server: Server) -> None:
        self.teachers: Memory = {}
        self.reported: list[tuple[int, Relation]] = []
        for id in server.with_labels:
            client = server.client(id, discard=True)
            # Log probabilities are logits up to a shift, which the softmax ignores.
            logits = client.predict(client.view(0)).clamp_min(1e-30).log()
            batches: list[Tensor | slice] = list(client.batches(0))
            if not batches:  # as for a client of one image, under batch norm
                batches = [slice(None)]
            relations = [self.relate(logits[batch], client.labels[batch]) for batch in batches]
            self.report(id, relations)
        self.average_reports()

    def relate(self, logits: Tensor, labels: Tensor) -> Relation:
        return relation_matrix(logits, labels, self.settings.temperature)

    def report(self, id: int, batches: list[Relation]) -> None:
        """Note the mean of the matrices of a labelled client's batches, if it had any."""
        if batches:
            self.reported.append((id, mean_relation(batches)))

    def average_reports(self) -> None:
        """Make the mean of the labelled clients' matrices the one that the others match."""
        # They are added up by id, as clients that train side by side end in another order.
        by_id = sorted(self.reported, key=lambda report: report[0])
        self.relation = mean_relation([relation for _, relation in by_id])
        self.reported = []

    def train_labelled(self, server: Server, client: Client) -> float:
        from fedrepro.engine.client import cross_entropy_step

        relations = []
        for epoch in client.epochs:
            step = BatchStep(cross_entropy_step, client.view(epoch), client.labels)
            for batch, logits in client.steps(step, epoch):
                relations.append(self.relate(logits, client.labels[batch]))
        self.report(client.id, relations)
        return client.size

    def train_unlabelled(self, server: Server, client: Client) -> float:
        settings = self.settings
        teacher = Teacher(client, self.teachers, settings.teacher_decay)
        matrix, present = self.relation
        ramped = settings.strength * ramp(server.round - 1, settings.ramp_rounds)
        weight = matrix.new_full((), ramped)  # as a tensor, it can change under a recorded step
        for epoch in client.epochs:
            step = BatchStep(
                unlabelled_step,
                client.view(epoch),
                client.view(epoch, 1),
                teacher=teacher.model,
                matrix=matrix,
                present=present,
                weight=weight,
                settings=settings,
            )
            for _ in client.steps(step, epoch):
                teacher.follow()
        self.teachers[client.id] = teacher.memory()
        return client.size

    def aggregate(self, server: Server, updates: Sequence[Update]) -> Weights:
        if self.reported:
            self.average_reports()
        shares = raised_shares(updates, self.settings.labelled_share)
        return average([update.weights for update in updates], shares)
