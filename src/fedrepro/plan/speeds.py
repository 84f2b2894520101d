"""How fast a model trains: as `fedrepro doctor` has timed it, or else by a guess."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from fedrepro.engine.training import Training
from fedrepro.files import optional, write_json
from fedrepro.store.cache import CACHE

SPEEDS = CACHE / "speeds.json"
IMPORT_SECONDS = 1.5
"""What importing a job's code takes on the processor that the guesses are for."""
BFLOAT16_GAIN = 1.7
MLP_GAIN = 3
"""Of its fast path."""


@dataclass(frozen=True)
class Speed:
    """The seconds of each kind of work."""

    start: float
    """Of a job."""
    turn: float
    """Sending the model to a client, and averaging what comes back."""
    train: float
    predict: float
    """These two are for one image."""


class Profile(NamedTuple):
    images_a_second: float
    side: int
    megabytes: float
    pixel_bytes: int  # what a step holds for a pixel: twice or more what autograd keeps of it
    growth: float = 2  # time goes as this power of the side


# Training speeds on one core of an AMD EPYC with AVX-512. Other models are taken as ViT-Tiny.
PROFILES = {
    "mlp": Profile(250_000, 28, 0.2, 25),
    "cnn": Profile(3000, 32, 0.5, 700),
    "small-cnn": Profile(8000, 32, 0.15, 140),
    "lenet": Profile(15_000, 28, 0.18, 150),
    "hics-cnn": Profile(3500, 28, 0.13, 1100),
    "resnet8": Profile(300, 32, 4.9, 5000),
    "resnet18": Profile(450, 32, 45, 1200, growth=1.9),
    "vit-tiny": Profile(12, 224, 22, 1200),
}


def profile_of(training: Training) -> Profile:
    return PROFILES.get(training.model, PROFILES["vit-tiny"])


def guessed(training: Training) -> Speed:
    profile = profile_of(training)
    train = (training.image_size / profile.side) ** profile.growth / profile.images_a_second
    train *= MLP_GAIN if training.model == "mlp" and not training.fast_paths else 1
    train /= BFLOAT16_GAIN if training.precision == "bfloat16" else 1
    return Speed(start=4, turn=profile.megabytes / 500, train=train, predict=0.3 * train)


def workload(training: Training) -> str:
    """Names all that a speed depends on, but for the device."""
    words = [training.model, f"{training.image_size} px", f"batches of {training.batch_size}"]
    seldom = {
        "bfloat16": training.precision == "bfloat16",
        f"{training.threads} threads": training.threads > 1,
        "augmented": training.crop_margin or training.flip,
        "momentum" if training.client_optimiser == "sgd" else "Adam": training.moments,
        "no fast path": not training.fast_paths,
    }
    return ", ".join(words + [word for word, applies in seldom.items() if applies])


@dataclass
class Speeds:
    import_seconds: float = IMPORT_SECONDS
    cpu: dict[str, Speed] = field(default_factory=dict)
    cuda: dict[str, Speed] = field(default_factory=dict)
    """These two are by workload."""

    @classmethod
    def load(cls) -> Self:
        with suppress(ValidationError):  # only estimates depend on it
            return TypeAdapter(cls).validate_python(optional(SPEEDS))
        return cls()

    def save(self) -> None:
        write_json(SPEEDS, asdict(self))

    @property
    def slowness(self) -> float:
        """Scales the work that Python itself does, such as drawing."""
        return self.import_seconds / IMPORT_SECONDS

    def on_cpu(self, training: Training) -> Speed:
        return self.cpu.get(workload(training)) or guessed(training)

    def on_gpu(self, training: Training) -> Speed | None:
        return self.cuda.get(workload(training))
