"""Shows how far the reading of many images has come."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def with_progress(images: Iterable[T], title: str) -> Iterator[T]:
    """Yield the images, and show a bar on a terminal once the work has proved slow."""
    yield from tqdm(images, title, unit=" images", delay=2, disable=None, leave=False)
