"""Cut the bundled sample from the official Fashion-MNIST: the first images of each class.

    python tools/cut_sample.py [DATA_DIR]

Prints the sums that src/fedrepro/data/download/official.py pins.
"""

import gzip
import hashlib
import sys
import tempfile
from pathlib import Path

import numpy as np

from fedrepro.data import catalog
from fedrepro.data.readers import idx
from fedrepro.data.spec import DataSpec


def write_idx(path: Path, array: np.ndarray) -> None:
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    data = header + array.astype(np.uint8).tobytes()
    path.with_suffix(".gz").write_bytes(gzip.compress(data, mtime=0))
    print(path.name, hashlib.sha256(data).hexdigest())


def write_split(
    images: np.ndarray, labels: np.ndarray, images_name: str, labels_name: str, per_class: int
) -> None:
    firsts = [np.flatnonzero(labels == label)[:per_class] for label in range(10)]
    kept = np.sort(np.concatenate(firsts))
    write_idx(catalog.SAMPLE_FOLDER / images_name, images[kept, 0])
    write_idx(catalog.SAMPLE_FOLDER / labels_name, labels[kept])


def main(data_dir: Path | None) -> None:
    spec = DataSpec(name="fashion-mnist")
    with tempfile.TemporaryDirectory() as downloads:
        whole = idx.read(spec, catalog.fetch(spec, data_dir, Path(downloads)))
    write_split(*whole.train, *idx.TRAIN, per_class=1000)
    write_split(*whole.test, *idx.TEST, per_class=200)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
