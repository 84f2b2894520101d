import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from fedrepro.config.registry import TIMM_ALIASES
from fedrepro.data.download.pretrained import fetch_weights
from fedrepro.errors import InputError

NAME = "resnet18.a1_in1k"


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """Stands in for Hugging Face. It holds the files that a test gives it."""
    files = {}

    def download(repository, name):
        if (repository, name) not in files:
            raise OSError("no network")
        return str(files[repository, name])

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return files


def test_data_dir_comes_before_the_hub(tmp_path, hub):
    hub[f"timm/{NAME}", "model.safetensors"] = tmp_path / "from-hub"
    save_file({"w": np.array([1.0])}, tmp_path / "from-hub")
    target = tmp_path / "out/weights.safetensors"
    fetch_weights(NAME, tmp_path, target)
    assert load_file(target)["w"] == 1
    save_file({"w": np.array([2.0])}, tmp_path / f"{NAME}.safetensors")
    fetch_weights(NAME, tmp_path, target)
    assert load_file(target)["w"] == 2


@pytest.mark.parametrize("name", [NAME, "resnet18.no_such_tag", "no_such_model"])
def test_weights_that_cannot_be_had_come_with_a_remedy(tmp_path, name):
    with pytest.raises(InputError, match=f"Put {name}.safetensors in your `data_dir`"):
        fetch_weights(name, None, tmp_path / "weights")
    assert not list(tmp_path.iterdir())


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / f"{NAME}.safetensors"
    save_file({"w": np.zeros(100)}, path)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="not a safetensors file"):
        fetch_weights(NAME, tmp_path, tmp_path / "weights")


def test_the_presets_weights_are_refused_unless_they_are_the_pinned_ones(tmp_path, hub):
    name = TIMM_ALIASES["vit-tiny"]
    hub[f"timm/{name}", "model.safetensors"] = other = tmp_path / "from-hub"
    save_file({"w": np.array([1.0])}, other)
    with pytest.raises(InputError, match="not the file that fedrepro was tested with"):
        fetch_weights(name, None, tmp_path / "weights")
    assert not (tmp_path / "weights").exists()
