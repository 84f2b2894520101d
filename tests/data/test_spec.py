from pathlib import Path

import pytest
from pydantic import ValidationError

from fedrepro.data.spec import Columns, DataSpec


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("CIFAR10", "CIFAR-10"),
        ("fashion-mnist-sample", "Fashion-MNIST sample"),
        ({"name": "isic2018", "split_by": "lesion"}, "ISIC 2018, split by lesion"),
        ({"name": "svhn", "max_test": 1000}, "SVHN, subset of at most 1,000 test images"),
        ({"format": "svhn", "path": "/a/b"}, "unofficial files in the SVHN format"),
        (
            {"images": "/a/scans", "table": "t.csv", "columns": {"label": ["x", "y"]}},
            "own images",
        ),
    ],
)
def test_each_form_says_what_it_is_and_survives_json(typed, words):
    spec = DataSpec.model_validate(typed)
    assert spec.describe() == words
    assert DataSpec.model_validate(spec.model_dump(mode="json", exclude_unset=True)) == spec


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("fashion_mnist", "Did you mean 'fashion-mnist'"),
        ({}, "exactly one"),
        ({"name": "svhn", "images": "x"}, "exactly one"),
        ({"format": "svhn"}, "go together"),
        ({"name": "svhn", "table": "t.csv"}, "needs `images`"),
        ({"images": "x", "columns": {"label": "dx"}}, "need a `table`"),
        ({"images": "x", "split_by": "lesion"}, "group"),
        ({"name": "cifar10", "test_share": 0.5}, "its own test set"),
        ({"images": "x", "test_share": 20}, "less than 1"),
    ],
)
def test_mistakes_are_named(typed, said):
    with pytest.raises(ValidationError, match=said):
        DataSpec.model_validate(typed)


def test_paths_start_from_the_configuration_or_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    spec = DataSpec(images=Path("~/scans"), table=Path("../t.csv")).resolved(tmp_path / "config")
    assert (spec.images, spec.table) == (tmp_path / "home/scans", (tmp_path / "t.csv",))


def test_every_setting_has_a_line_for_the_reference():
    for field in (DataSpec.model_fields | Columns.model_fields).values():
        assert len(field.description.splitlines()) == 1
