"""Defines the settings that the engine trains by."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fedrepro.settings import Added, Settings, as_before

# Each method says which of these groups it uses, so that the others stay out of its key.
ALWAYS = {
    *("model", "pretrained", "image_size", "crop_margin", "margin_by", "flip", "mean", "std"),
    *("lr", "batch_size", "client_optimiser", "momentum", "weight_decay", "clip_norm"),
    *("evaluate_every", "precision", "threads", "fast_paths", "deterministic"),
}
ROUNDS = {"rounds", "clients_per_round", "averaging", "lr_halved_after", "reset_momentum"}
LABELLED = {"local_epochs"}
UNLABELLED = {"unlabelled_lr", "unlabelled_epochs"}
WARMUP = {"warmup_epochs", "warmup_round_epochs"}


class Training(Settings):
    model: str = "mlp"
    """`mlp`, `cnn`, `small-cnn`, `lenet`, `hics-cnn`, `resnet8`, `resnet18`, `vit-tiny`,
    `timm/NAME` or `file.py:function`."""
    pretrained: bool = False
    """Start a timm model from its published weights."""
    rounds: int = Field(1, ge=0, le=100_000)
    """Federated rounds. FedCor's warm-up rounds are among them; a supervised warm-up is not."""
    clients_per_round: PositiveInt | None = None
    """The size of a cohort, C. Null: every client."""
    averaging: Literal["equal", "by-size"] = "by-size"
    """How FedAvg weights the clients' models."""
    lr: float = Field(0.01, gt=0, le=1e30)
    """The learning rate on labelled clients."""
    lr_halved_after: tuple[PositiveInt, ...] = ()
    """The rounds after which the learning rates are halved."""
    local_epochs: int = Field(1, ge=1, le=10_000)
    """Epochs a round on a labelled client."""
    unlabelled_lr: float = Field(0.02, gt=0, le=1e30)
    """The learning rate on unlabelled clients."""
    unlabelled_epochs: int = Field(1, ge=1, le=10_000)
    """Epochs a round on an unlabelled client."""
    warmup_epochs: int = Field(1, ge=1, le=100_000)
    """The length of the supervised warm-up that semi-supervised methods start from."""
    warmup_round_epochs: int = Field(11, ge=1, le=10_000)
    """Epochs between averages in that warm-up, when several clients are labelled."""
    batch_size: int = Field(64, ge=2, le=100_000)
    """Images a step."""
    client_optimiser: Annotated[Literal["sgd", "adam", "adamw"], Added(as_before="sgd")] = "sgd"
    """What takes a client's steps. Adam has torch's usual β₁ = 0.9, β₂ = 0.999 and ε = 10⁻⁸."""
    momentum: float = Field(0, ge=0, lt=1)
    """SGD's momentum."""
    reset_momentum: Annotated[bool, Added(as_before=False)] = False
    """Zero a client's momentum, or Adam's moments, each round. Not in a supervised warm-up."""
    weight_decay: NonNegativeFloat = 0
    """The L2 penalty. `adamw` applies it apart from the gradient."""
    clip_norm: PositiveFloat | None = None
    """The largest norm of a gradient. Null: no clipping."""
    image_size: int = Field(32, ge=4, le=1024)
    """The side of the square that the model sees."""
    crop_margin: int = Field(0, ge=0, le=256)
    """Training images are made this much wider than `image_size`, then cropped at random."""
    margin_by: Annotated[Literal["resizing", "reflection"], Added(as_before="resizing")] = (
        "resizing"
    )
    """How they are made wider: by enlarging them, or by reflecting their edges outward."""
    flip: bool = False
    """Mirror half of the training views. A preset never does so to your own images."""
    mean: float | tuple[float, float, float] | None = None
    """Subtracted from pixels scaled to 0..1. Null: the data's, or the pretrained model's."""
    std: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """What pixels are then divided by. Null: the data's, or the pretrained model's."""
    evaluate_every: PositiveInt = 1
    """Rounds between tests. The first and the last model are always tested."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """`bfloat16` is mixed precision: weights, updates and losses stay in float32."""
    threads: int = Field(1, ge=1, le=256)
    """CPU threads for one run. They change the rounding, so they are a setting."""
    fast_paths: bool = True
    """Use the fast paths of the built-in models, and replay on a GPU. Only rounding differs."""
    deterministic: Annotated[bool, Added(as_before=True)] = True
    """On a GPU, allow only kernels that repeat their bits. A few models, such as VGG, lack them."""

    def using(self, *groups: set[str]) -> "Training":
        """Return a copy in which each setting outside `ALWAYS` and `groups` has a fixed value."""
        used = self.model_dump(include=ALWAYS.union(*groups))
        return Training.model_validate(as_before(Training) | used)

    @property
    def has_users_model(self) -> bool:
        return ":" in self.model

    @property
    def has_foreign_model(self) -> bool:
        """A foreign model is a user's or one of timm's, and so has to be rehearsed."""
        return self.has_users_model or self.model.startswith("timm/")

    @property
    def moments(self) -> int:
        """A client's optimiser keeps this many moments for each parameter."""
        if self.client_optimiser != "sgd":
            return 2
        return 1 if self.momentum else 0

    def epochs(self, labelled: bool) -> int:
        """Return the epochs in a turn of a labelled client, or of an unlabelled one."""
        return self.local_epochs if labelled else self.unlabelled_epochs

    def rate(self, labelled: bool, round: int) -> float:
        """Return a round's learning rate on a labelled client, or on an unlabelled one."""
        first_rate = self.lr if labelled else self.unlabelled_lr
        halvings = len([after for after in self.lr_halved_after if round > after])
        return first_rate * 0.5**halvings
