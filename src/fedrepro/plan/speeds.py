"""Says how fast a model trains: as `fedrepro doctor` has timed it, or else by a guess."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from fedrepro.engine.training import Training
from fedrepro.files import read_optional_json, write_json
from fedrepro.store.cache import CACHE

SPEEDS = CACHE / "speeds.json"
IMPORT_SECONDS = 1.5
"""Importing a job's code takes this long on the processor that the guesses are for."""
BFLOAT16_GAIN = 1.7


@dataclass(frozen=True)
class Speed:
    """A speed gives the seconds that each kind of work takes."""

    start: float
    """A job takes this long to start."""
    turn: float
    """A turn covers sending the model to a client, and averaging what comes back."""
    train: float
    """Training on one image takes this long."""
    predict: float
    """Predicting the class of one image takes this long."""


class ModelProfile(NamedTuple):
    """A profile has all that the estimates know of an architecture."""

    images_a_second: float
    """The model trains at this speed on one core of an AMD EPYC with AVX-512."""
    side: int
    """The speed was measured on images that are this many pixels wide."""
    megabytes: float
    pixel_bytes: int
    """A step holds this many bytes for each pixel, which is at least twice what autograd keeps."""
    growth: float = 2
    """The time for an image grows as this power of the image's side."""
    suits_gpu: bool = True
    stacking_gain: float | None = None
    """The stacked path trains the model this many times faster. It is None for other models."""


PROFILES = {
    "mlp": ModelProfile(250_000, 28, 0.2, 25, suits_gpu=False, stacking_gain=3),
    "cnn": ModelProfile(3000, 32, 0.5, 700),
    "small-cnn": ModelProfile(8000, 32, 0.15, 140),
    "lenet": ModelProfile(15_000, 28, 0.18, 150),
    "hics-cnn": ModelProfile(3500, 28, 0.13, 1100),
    "resnet8": ModelProfile(300, 32, 4.9, 5000),
    "resnet18": ModelProfile(450, 32, 45, 1200, growth=1.9),
    "vit-tiny": ModelProfile(12, 224, 22, 1200),
}


def profile_of(training: Training) -> ModelProfile:
    """Return the model's profile. A model that has none is taken to be like ViT-Tiny."""
    return PROFILES.get(training.model, PROFILES["vit-tiny"])


def guessed_speed(training: Training) -> Speed:
    """Guess the speed on one CPU core from the model's profile."""
    profile = profile_of(training)
    train = (training.image_size / profile.side) ** profile.growth / profile.images_a_second
    if profile.stacking_gain and not training.fast_paths:
        train *= profile.stacking_gain
    if training.precision == "bfloat16":
        train /= BFLOAT16_GAIN
    return Speed(start=4, turn=profile.megabytes / 500, train=train, predict=0.3 * train)


def workload(training: Training) -> str:
    """Return a name for all that a speed depends on, but for the device."""
    words = [training.model, f"{training.image_size} px", f"batches of {training.batch_size}"]
    if training.precision == "bfloat16":
        words.append("bfloat16")
    if training.threads > 1:
        words.append(f"{training.threads} threads")
    if training.crop_margin or training.flip:
        words.append("augmented")
    if training.moments:
        kind = "momentum" if training.client_optimiser == "sgd" else "Adam"
        words.append(kind)
    if not training.fast_paths:
        words.append("no fast path")
    return ", ".join(words)


@dataclass
class Speeds:
    """These are the speeds that the doctor has timed, for each device by workload."""

    import_seconds: float = IMPORT_SECONDS
    cpu: dict[str, Speed] = field(default_factory=dict)
    cuda: dict[str, Speed] = field(default_factory=dict)

    @classmethod
    def load(cls) -> Self:
        """Read the stored speeds. Only estimates depend on them, so a bad file counts as none."""
        with suppress(ValidationError):
            return TypeAdapter(cls).validate_python(read_optional_json(SPEEDS))
        return cls()

    def save(self) -> None:
        write_json(SPEEDS, asdict(self))

    @property
    def slowness(self) -> float:
        """This machine takes this many times as long for Python's own work, such as drawing."""
        return self.import_seconds / IMPORT_SECONDS

    def on_cpu(self, training: Training) -> Speed:
        return self.cpu.get(workload(training)) or guessed_speed(training)

    def on_gpu(self, training: Training) -> Speed | None:
        return self.cuda.get(workload(training))
