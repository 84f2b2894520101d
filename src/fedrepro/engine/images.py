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

KEPT_BYTES = 400_000_000  # a derived copy up to this size is made once instead of at each use
CHUNK_PIXELS = 2**17


def resized(pixels: Tensor, side: int) -> Tensor:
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
    return np.pad(np.arange(side), (margin // 2, margin - margin // 2), "reflect")


def scale_and_shift(mean: list[float], std: list[float]) -> tuple[Tensor, Tensor]:
    """What takes bytes to normalised values, by channel."""
    means, stds = torch.tensor(mean).view(-1, 1, 1), torch.tensor(std).view(-1, 1, 1)
    return 1 / (255 * stds), -means / stds


class Images:
    def __init__(
        self, pixels: NDArray[np.uint8], data: Prepared, training: Training, device: torch.device
    ) -> None:
        self.pixels = torch.from_numpy(pixels).to(device)
        self.on_host = None if device == HOST else Images(pixels, data, training, HOST)
        self.training = training
        self.layout = torch.channels_last
        self.augments = bool(training.crop_margin or training.flip)
        # Chunks that keep a convolution's maps in a CPU's cache are too small for the others.
        roomy = device.type != "cpu" or training.model == "mlp"
        self.chunk = max(CHUNK_PIXELS * (16 if roomy else 1) // training.image_size**2, 1)
        mean = torch.tensor(data.mean if training.mean is None else training.mean)
        std = torch.tensor(training.std or data.std).clamp_min(1e-6)
        channels = max(mean.numel(), std.numel(), pixels.shape[1])
        if channels > pixels.shape[1] and not training.pretrained:
            raise InputError("mean, std: these images are grey, so give one number for each.")
        self.shape = (channels, training.image_size, training.image_size)
        self.mean, self.std = mean.flatten().tolist(), std.flatten().tolist()
        self.scale, self.shift = (each.to(device) for each in scale_and_shift(self.mean, self.std))
        self.reflected = sent_to(device, reflected(training.image_size, training.crop_margin))

    def normalised(self, pixels: Tensor) -> Tensor:
        images = pixels.expand(-1, self.shape[0], -1, -1).float().mul_(self.scale).add_(self.shift)
        return images.contiguous(memory_format=self.layout)

    def plain(self, rows: Tensor) -> Tensor:
        """The test view."""
        return self.normalised(resized(self.pixels.index_select(0, rows), self.shape[1]))

    def widened(self, pixels: Tensor) -> Tensor:
        side, margin = self.shape[1], self.training.crop_margin
        if self.training.margin_by == "resizing":
            return resized(pixels, side + margin)
        return resized(pixels, side)[:, :, self.reflected][..., self.reflected]

    @cached_property
    def enlarged(self) -> Tensor | None:
        side = self.shape[1] + self.training.crop_margin
        if self.pixels.shape[2:] == (side, side) and self.training.margin_by == "resizing":
            return self.pixels
        if len(self.pixels) * self.shape[0] * side**2 > KEPT_BYTES:
            return None
        return torch.cat([self.widened(chunk) for chunk in self.pixels.split(self.chunk)])

    def augmented(self, rows: Tensor, draws: Tensor) -> Tensor:
        """The training view, as bytes."""
        if not self.augments or not len(rows):
            return resized(self.pixels.index_select(0, rows), self.shape[1])
        if (pixels := self.enlarged) is None:
            pixels = self.widened(self.pixels[rows])
            rows = torch.arange(len(rows), device=rows.device)
        return cropped(pixels, rows, draws, self.shape[1])

    def view(self, rows: Tensor, rng: np.random.Generator) -> "View":
        offsets = self.training.crop_margin + 1
        draws = rng.integers([offsets, offsets, 1 + self.training.flip], size=(len(rows), 3))
        return View(self, rows, sent_to(rows.device, draws))

    def strong_view(self, rows: NDArray[np.int64], rng: np.random.Generator) -> "View":
        from fedrepro.engine import strong  # torchvision takes seconds to import

        weak = (self.on_host or self).view(torch.from_numpy(rows), rng)
        distortions = strong.draw(len(rows), self.shape[1], rng)
        return StrongView(self, weak.rows, weak.draws, weak, distortions, strong.distorted)

    def test_views(self, rows: Tensor) -> Iterator[Tensor]:
        return (self.plain(chunk) for chunk in rows.split(self.chunk))


@dataclass(frozen=True)
class View:
    """One fixed crop and flip of each of a client's images. Index it with a batch."""

    images: Images
    rows: Tensor
    draws: Tensor

    def __getitem__(self, batch: Tensor | slice) -> Tensor:
        return self.images.normalised(self.pixels(batch))

    def pixels(self, batch: Tensor | slice) -> Tensor:
        return self.images.augmented(self.rows[batch], self.draws[batch])

    def chunks(self) -> Iterator[Tensor]:
        size = self.images.chunk
        return (self[start : start + size] for start in range(0, len(self.rows), size))


@dataclass(frozen=True)
class StrongView(View):
    """A view whose images are distorted on the host, many at once, as each call has a cost."""

    weak: View
    distortions: NDArray[np.int64]
    distort: Callable[[Tensor, NDArray[np.int64]], Tensor]

    @property
    def at_once(self) -> int:
        return max(KEPT_BYTES // (8 * prod(self.images.shape)), 1)

    def distorted(self, batch: Tensor | slice) -> Tensor:
        positions = batch if isinstance(batch, slice) else batch.numpy()
        return self.distort(self.weak.pixels(batch), self.distortions[positions])

    @cached_property
    def whole(self) -> Tensor:
        starts = range(0, len(self.rows), self.at_once)
        parts = [slice(start, start + self.at_once) for start in starts]
        device = self.images.pixels.device
        return torch.cat([sent_to(device, self.distorted(part)) for part in parts])

    def pixels(self, batch: Tensor | slice) -> Tensor:
        # To learn which images a batch on a GPU has, the host would have to wait.
        if len(self.rows) <= self.at_once or self.images.on_host:
            return self.whole[batch]
        return self.distorted(batch)


class EvaluationSet:
    """Labelled images that are evaluated again and again."""

    def __init__(self, images: Images, rows: NDArray[np.int64], labels: NDArray[np.int64]) -> None:
        self.images = images
        self.rows = torch.from_numpy(rows).to(images.pixels.device)
        self.labels = np.asarray(labels[rows])
        self.kept: list[Tensor] = []

    def chunks(self) -> Iterable[Tensor]:
        if 4 * len(self.rows) * np.prod(self.images.shape) > KEPT_BYTES:
            return self.images.test_views(self.rows)
        self.kept = self.kept or list(self.images.test_views(self.rows))
        return self.kept
