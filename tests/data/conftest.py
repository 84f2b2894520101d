import re
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from fedrepro.config.yaml_file import Loader
from fedrepro.data import catalog
from fedrepro.data.prepared import Prepared
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError


class Bench:
    """Takes a `dataset:` value through the catalog, as the workflow does."""

    def __init__(self, root: Path):
        self.root = root
        self.memo = root / "memo"
        self.numbers = count()

    def spec(self, **fields):
        return DataSpec(**fields).resolved(self.root)

    def identify(self, **fields):
        return catalog.identify(self.spec(**fields), self.summary(**fields))

    def summary(self, **fields):
        return catalog.summary(self.spec(**fields), self.memo)

    def sizes(self, **fields):
        summary = self.summary(**fields)
        return summary.train, summary.test

    def refusal(self, **fields):
        with pytest.raises(InputError) as caught:
            self.identify(**fields)
        return str(caught.value)

    def prepare(self, sides=(4, 4), data_dir=None, **fields):
        spec, folder = self.spec(**fields), self.root / f"prepared-{next(self.numbers)}"
        self.identify(**fields)
        source = catalog.fetch(spec, data_dir, self.root / "downloads")
        catalog.prepare(spec, source, self.memo, folder, sides)
        return Prepared.load(folder)

    def image(self, name, colour=0, mode="L", size=(4, 4)):
        """Write an image of one colour, by which a test can tell it from the others."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new(mode, size, colour).save(path)
        return path

    def images(self, *names):
        """Each one's shade is its position."""
        for shade, name in enumerate(names):
            self.image(name, shade)

    def answers(self, **fields):
        """The lines of YAML that the refusal offers, read as a study file would read them."""
        lines = re.findall(r"^    (\w+: .*)    # ", self.refusal(**fields), re.M)
        return [yaml.load(line, Loader) for line in lines]

    @staticmethod
    def shades(data):
        """Those for training, for validation and for test."""
        held = (
            np.zeros(len(data.train_labels), bool) if data.validation is None else data.validation
        )
        sides = (data.train_images[~held], data.train_images[held], data.test_images)
        return [images[:, 0, 0, 0].tolist() for images in sides]

    @staticmethod
    def classes_by_shade(data):
        shades = np.concatenate([data.train_images[:, 0, 0, 0], data.test_images[:, 0, 0, 0]])
        labels = np.concatenate([data.train_labels, data.test_labels])
        names = [None if label == -1 else data.classes[label] for label in labels]
        return dict(zip(shades.tolist(), names, strict=True))


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
