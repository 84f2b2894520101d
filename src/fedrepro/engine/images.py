"""Images stay as uint8 tensors on the device, and are augmented a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from fedrepro.data.prepared import Prepared
from fedrepro.engine.draws import HOST
from fedrepro.engine.training import Training
from fedrepro.engine.transfer import sent_to
from fedrepro.errors import InputError

KEPT_BYTES = 400_000_000
"""A derived copy of the images up to this size is made once, instead of at each use."""
CHUNK_PIXELS = 2**17
"""A pass without gradients takes this many pixels, so a convolution's maps fit a CPU's cache."""


def resized(pixels: Tensor, side: int) -> Tensor:
    """Return images of bytes at `side` × `side` pixels."""
    if pixels.shape[2:] == (side, side):
        return pixels
    if not len(pixels):  # which CUDA's kernel refuses
        return pixels.new_empty(0, pixels.shape[1], side, side)
    smooth = F.interpolate(pixels.float(), side, mode="bilinear", antialias=True)
    return smooth.round_().to(torch.uint8)


def cropped(pixels: Tensor, rows: Tensor, draws: Tensor, side: int) -> Tensor:
    """Cut a square from each of `rows`. A draw is (top, left, whether to mirror)."""
    top, left, mirror = draws.T
    crops = pixels.unfold(2, side, 1).unfold(3, side, 1)[rows, :, top, left]
    return torch.where(mirror.bool()[:, None, None, None], crops.flip(3), crops)


def reflected(side: int, margin: int) -> NDArray[np.int64]:
    """Return the pixels that a row consists of, once its edges are reflected outward."""
    before = margin // 2
    return np.pad(np.arange(side), (before, margin - before), "reflect")


def scale_and_shift(mean: list[float], std: list[float]) -> tuple[Tensor, Tensor]:
    """Return the factor and the term that take bytes to normalised values, by channel."""
    means = torch.tensor(mean).view(-1, 1, 1)
    stds = torch.tensor(std).view(-1, 1, 1)
    return 1 / (255 * stds), -means / stds


def mean_and_std(data: Prepared, training: Training) -> tuple[list[float], list[float]]:
    """Return the study's `mean` and `std`, or else the data's, as float32 has them."""
    stated_mean = data.mean if training.mean is None else training.mean
    mean = torch.tensor(stated_mean)
    std = torch.tensor(training.std or data.std).clamp_min(1e-6)
    return mean.flatten().tolist(), std.flatten().tolist()


def images_per_chunk(training: Training, device: torch.device) -> int:
    """Return how many images a pass without gradients takes at once."""
    pixels = CHUNK_PIXELS
    if device.type != "cpu" or training.model == "mlp":
        pixels *= 16  # only a CPU's convolutions gain from small chunks
    return max(pixels // training.image_size**2, 1)


class Images:
    """Holds the images of a training set or a test set on one device, and makes views of them.

    A row is an image's position in the set.
    """

    def __init__(
        self, pixels: NDArray[np.uint8], data: Prepared, training: Training, device: torch.device
    ) -> None:
        self.pixels = torch.from_numpy(pixels).to(device)
        self.on_host = None if device == HOST else Images(pixels, data, training, HOST)
        """Images on a GPU have a copy on the host, where strong views are made."""
        self.training = training
        self.layout = torch.channels_last
        self.augments = bool(training.crop_margin or training.flip)
        self.chunk_size = images_per_chunk(training, device)

        self.mean, self.std = mean_and_std(data, training)
        channels = max(len(self.mean), len(self.std), pixels.shape[1])
        if channels > pixels.shape[1] and not training.pretrained:
            raise InputError("mean, std: these images are grey, so give one number for each.")
        self.side = training.image_size
        self.shape = (channels, self.side, self.side)
        scale, shift = scale_and_shift(self.mean, self.std)
        self.scale = scale.to(device)
        self.shift = shift.to(device)
        self.reflected = sent_to(device, reflected(self.side, training.crop_margin))

    def normalised(self, pixels: Tensor) -> Tensor:
        """Return bytes as the model takes them, with all its channels and in its layout."""
        images = pixels.expand(-1, self.shape[0], -1, -1).float()
        images.mul_(self.scale).add_(self.shift)
        return images.contiguous(memory_format=self.layout)

    def unaugmented(self, rows: Tensor) -> Tensor:
        """Return the bytes of these rows, at the model's size."""
        return resized(self.pixels.index_select(0, rows), self.side)

    def plain(self, rows: Tensor) -> Tensor:
        """Return the test view of these rows."""
        return self.normalised(self.unaugmented(rows))

    def widened(self, pixels: Tensor) -> Tensor:
        """Return these images with the margin from which training views are cropped."""
        if self.training.margin_by == "resizing":
            return resized(pixels, self.side + self.training.crop_margin)
        return resized(pixels, self.side)[:, :, self.reflected][..., self.reflected]

    @cached_property
    def enlarged(self) -> Tensor | None:
        """The enlarged images have their margins. They are None if they are too large to keep."""
        side = self.side + self.training.crop_margin
        if self.pixels.shape[2:] == (side, side) and self.training.margin_by == "resizing":
            return self.pixels
        if len(self.pixels) * self.shape[0] * side**2 > KEPT_BYTES:
            return None
        return torch.cat([self.widened(chunk) for chunk in self.pixels.split(self.chunk_size)])

    def augmented(self, rows: Tensor, draws: Tensor) -> Tensor:
        """Return the training view of these rows, as bytes."""
        if not self.augments or not len(rows):
            return self.unaugmented(rows)
        if self.enlarged is not None:
            return cropped(self.enlarged, rows, draws, self.side)
        pixels = self.widened(self.pixels[rows])
        return cropped(pixels, torch.arange(len(rows), device=rows.device), draws, self.side)

    def view(self, rows: Tensor, rng: np.random.Generator) -> "View":
        """Draw a crop and a flip for each of these rows."""
        offsets = self.training.crop_margin + 1
        mirrorings = 2 if self.training.flip else 1
        draws = rng.integers([offsets, offsets, mirrorings], size=(len(rows), 3))
        return View(self, rows, sent_to(rows.device, draws))

    def strong_view(self, rows: NDArray[np.int64], rng: np.random.Generator) -> "View":
        """Draw a crop, a flip and RandAugment's distortions for each of these rows."""
        from fedrepro.engine import strong  # torchvision takes seconds to import

        on_host = self.on_host or self
        weak = on_host.view(torch.from_numpy(rows), rng)
        distortions = strong.draw(len(rows), self.side, rng)
        return StrongView(self, weak.rows, weak.draws, weak, distortions, strong.distorted)

    def test_views(self, rows: Tensor) -> Iterator[Tensor]:
        """Return the test view of these rows, a chunk at a time."""
        return (self.plain(chunk) for chunk in rows.split(self.chunk_size))


@dataclass(frozen=True)
class View:
    """A view is one fixed crop and flip of each of a client's images. Index it with a batch."""

    images: Images
    rows: Tensor
    draws: Tensor

    def __getitem__(self, batch: Tensor | slice) -> Tensor:
        return self.images.normalised(self.pixels(batch))

    def pixels(self, batch: Tensor | slice) -> Tensor:
        """Return a batch's images as bytes."""
        return self.images.augmented(self.rows[batch], self.draws[batch])

    def chunks(self) -> Iterator[Tensor]:
        """Return all the view's images, a chunk at a time."""
        size = self.images.chunk_size
        return (self[start : start + size] for start in range(0, len(self.rows), size))


@dataclass(frozen=True)
class StrongView(View):
    """A strong view distorts its images on the host, many at once, as each call has a cost."""

    weak: View
    distortions: NDArray[np.int64]
    distort: Callable[[Tensor, NDArray[np.int64]], Tensor]

    @property
    def images_at_once(self) -> int:
        """This many images can be distorted together, in the memory that is allowed."""
        return max(KEPT_BYTES // (8 * prod(self.images.shape)), 1)

    def distorted(self, batch: Tensor | slice) -> Tensor:
        positions = batch if isinstance(batch, slice) else batch.numpy()
        return self.distort(self.weak.pixels(batch), self.distortions[positions])

    @cached_property
    def whole(self) -> Tensor:
        """The whole view is distorted once, and kept as bytes on the run's device."""
        size = self.images_at_once
        parts = [slice(start, start + size) for start in range(0, len(self.rows), size)]
        device = self.images.pixels.device
        return torch.cat([sent_to(device, self.distorted(part)) for part in parts])

    def pixels(self, batch: Tensor | slice) -> Tensor:
        # To learn which images a batch on a GPU has, the host would have to wait.
        if len(self.rows) <= self.images_at_once or self.images.on_host:
            return self.whole[batch]
        return self.distorted(batch)


class EvaluationSet:
    """An evaluation set holds images, with their labels, that are evaluated again and again."""

    def __init__(self, images: Images, rows: NDArray[np.int64], labels: NDArray[np.int64]) -> None:
        self.images = images
        self.rows = torch.from_numpy(rows).to(images.pixels.device)
        self.labels = np.asarray(labels[rows])
        self.kept: list[Tensor] = []

    def chunks(self) -> Iterable[Tensor]:
        """Return the test views in chunks, which are kept for the next call if they are small."""
        float32_bytes = 4 * len(self.rows) * prod(self.images.shape)
        if float32_bytes > KEPT_BYTES:
            return self.images.test_views(self.rows)
        if not self.kept:
            self.kept = list(self.images.test_views(self.rows))
        return self.kept
