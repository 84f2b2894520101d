"""ViT-Tiny, and any other model of timm's."""

from pathlib import Path
from textwrap import shorten
from typing import Any

import timm
from safetensors.torch import load_file
from torch import nn

from fedrepro.errors import InputError
from fedrepro.models.colour import accepting_grey


def timm_model(
    shape: tuple[int, int, int], classes: int, name: str, weights: Path | None = None
) -> nn.Module:
    options: dict[str, Any] = {"num_classes": classes}
    defaults = timm.models.get_pretrained_cfg(name)
    if defaults and defaults.fixed_input_size:
        options["img_size"] = shape[1]
    model = timm.create_model(name, **options)
    if shape[1] % (patch := patch_size(model)):
        raise InputError(
            f"image_size: {name} cuts images into patches of {patch} pixels, and would not see "
            f"the rest of {shape[1]}. Use a multiple of {patch}."
        )
    return accepting_grey(pretrained(model, name, weights, options) if weights else model)


def patch_size(model: nn.Module) -> int:
    """The side of the tiles that the first convolution cuts, or 1 if its windows overlap."""
    first = next((each for each in model.modules() if isinstance(each, nn.Conv2d)), None)
    tiles = first and first.kernel_size == first.stride and first.padding == (0, 0)
    return first.stride[0] if first and tiles else 1


def pretrained(fresh: Any, name: str, weights: Path, options: dict[str, Any]) -> nn.Module:
    """timm checks nothing when it replaces a classifier, so it is given a file that needs none."""
    tensors, config = load_file(weights), fresh.pretrained_cfg
    overlay: dict[str, Any] = {"state_dict": tensors, "custom_load": False}
    if config["num_classes"] != options["num_classes"]:
        heads = config["classifier"] or ()
        own = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
        tensors |= {key: each for key, each in fresh.state_dict().items() if key.startswith(own)}
        overlay |= {"num_classes": options["num_classes"], "label_offset": 0}
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except (RuntimeError, KeyError) as error:
        faults = " ".join(shorten(line, 200) for line in str(error).splitlines()[:4])
        raise InputError(
            f"pretrained: {name}.safetensors does not hold this model's weights. Every tensor "
            f"but the classifier's must be there, under timm's name for it. {faults}"
        ) from error


def normalisation(name: str) -> dict[str, tuple[float, ...]]:
    """That of the images which the published weights were trained on."""
    config = timm.models.get_pretrained_cfg(name)
    assert config
    return {"mean": tuple(config.mean), "std": tuple(config.std)}
