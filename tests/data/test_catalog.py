import gzip
import hashlib
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedrepro.data import catalog
from fedrepro.data.download.official import OFFICIAL
from fedrepro.data.subset import subset

SAMPLE = "fashion-mnist-sample"


def test_the_sample_is_small_and_has_its_pinned_sums(bench):
    for name, pin in bench.identify(name=SAMPLE)["pins"].items():
        data = gzip.decompress((catalog.SAMPLE_FOLDER / f"{name}.gz").read_bytes())
        assert pin == f"sha256:{hashlib.sha256(data).hexdigest()}"
    assert sum(path.stat().st_size for path in catalog.SAMPLE_FOLDER.iterdir()) < 6e6


def test_the_sample_is_balanced_fashion_mnist(bench):
    data = bench.prepare(name=SAMPLE)
    assert data.train_images.shape == (10_000, 1, 28, 28)
    assert bench.sizes(name=SAMPLE) == (10_000, 2_000)
    assert np.bincount(data.train_labels).tolist() == [1000] * 10
    assert np.bincount(data.test_labels).tolist() == [200] * 10
    assert data.train_labels[:5].tolist() == [9, 0, 0, 3, 0]
    assert data.mean == pytest.approx([data.train_images.mean() / 255])
    assert data.std == pytest.approx([data.train_images.std() / 255])
    assert data.train_images.flags.writeable
    assert (data.sites, data.groups) == (None, None)


@pytest.mark.skipif(
    not OFFICIAL["fashion-mnist"].installed.is_dir(), reason="needs dataset-fashion-mnist"
)
def test_debians_files_give_the_published_mean_and_std(bench, monkeypatch):
    monkeypatch.setattr("requests.get", None)  # no download, whatever is wrong with them
    data = bench.prepare(name="fashion-mnist")
    assert (len(data.train_labels), len(data.test_labels)) == (60_000, 10_000)
    assert data.mean + data.std == pytest.approx([0.2860, 0.3530], abs=5e-5)


def test_a_subset_is_seeded_and_has_its_own_identity(bench):
    cut = {"name": SAMPLE, "max_train": 50, "max_test": 20}
    first, again, other = (bench.prepare(**cut, split_seed=seed) for seed in (0, 0, 1))
    assert np.bincount(first.train_labels).tolist() == [5] * 10
    assert len(first.test_images) == 20
    assert first.checksum == again.checksum != other.checksum
    assert bench.identify(name=SAMPLE) != bench.identify(**cut)
    assert bench.identify(**cut) != bench.identify(**cut, split_seed=1)


@given(st.lists(st.integers(-1, 4), min_size=1), st.integers(6, 40), st.integers(0, 9))
def test_a_subset_keeps_every_class(labels, limit, seed):
    kept = subset(np.array(labels), limit, seed)
    assert len(set(kept)) == len(kept) == min(limit, len(labels))
    assert {labels[i] for i in kept} == set(labels)


def test_a_subset_keeps_the_classes_in_proportion():
    labels = np.repeat([0, 1, 2], [800, 150, 50])
    assert np.bincount(labels[subset(labels, 100, seed=3)]).tolist() == [80, 15, 5]


def test_isic_is_sized_without_data(bench):
    assert bench.sizes(name="isic2018") == (8012, 2003)


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_planning_built_in_data_loads_nothing_heavy():
    loaded = loaded_by(
        "from fedrepro.data import catalog, spec\n"
        "for name in spec.TITLES: catalog.identify(each := spec.DataSpec(name=name), "
        "catalog.summary(each, None))"
    )
    assert not loaded & {"torch", "pandas", "scipy", "PIL", "requests", "fedrepro.data.readers"}


def test_an_array_reader_loads_neither_downloads_nor_decoding():
    loaded = loaded_by("import fedrepro.data.readers.idx, fedrepro.data.readers.cifar")
    assert not loaded & {"torch", "PIL", "requests", "fedrepro.data.download.official"}
