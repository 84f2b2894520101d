"""Builds ViT-Tiny, and any other model of timm's."""

from pathlib import Path
from textwrap import shorten
from typing import Any

import timm
from safetensors.torch import load_file
from torch import Tensor, nn

from fedrepro.errors import InputError
from fedrepro.models.colour import accepting_grey


def timm_model(
    shape: tuple[int, int, int], classes: int, name: str, weights: Path | None = None
) -> nn.Module:
    """Return timm's model of this name, with the pretrained weights in a file if one is given."""
    side = shape[1]
    options: dict[str, Any] = {"num_classes": classes}
    config = timm.models.get_pretrained_cfg(name)
    if config and config.fixed_input_size:
        options["img_size"] = side
    model = timm.create_model(name, **options)
    patch = patch_size(model)
    if side % patch != 0:
        raise InputError(
            f"image_size: {name} cuts images into patches of {patch} pixels, and would not see "
            f"the rest of {side}. Use a multiple of {patch}."
        )
    if weights:
        model = pretrained(model, name, weights, options)
    return accepting_grey(model)


def patch_size(model: nn.Module) -> int:
    """Return the side of the patches that the first convolution cuts, or 1 if it cuts none."""
    convolutions = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    if not convolutions:
        return 1
    first = convolutions[0]
    cuts_patches = first.kernel_size == first.stride and first.padding == (0, 0)
    return first.stride[0] if cuts_patches else 1


def classifier_weights(model: Any) -> dict[str, Tensor]:
    """Return the tensors of a timm model's classifier, which may have one layer or several."""
    layers = model.pretrained_cfg["classifier"] or ()
    if isinstance(layers, str):
        layers = [layers]
    prefixes = tuple(f"{layer}." for layer in layers)
    return {key: tensor for key, tensor in model.state_dict().items() if key.startswith(prefixes)}


def pretrained(untrained: Any, name: str, weights: Path, options: dict[str, Any]) -> nn.Module:
    """Return the model with a file's weights. For other classes, it has an untrained classifier."""
    tensors = load_file(weights)
    classes = options["num_classes"]
    overlay: dict[str, Any] = {"state_dict": tensors, "custom_load": False}
    if untrained.pretrained_cfg["num_classes"] != classes:
        # timm checks no tensor when it replaces a classifier, so we do the replacing beforehand.
        tensors.update(classifier_weights(untrained))
        overlay |= {"num_classes": classes, "label_offset": 0}
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except (RuntimeError, KeyError) as error:
        first_lines = str(error).splitlines()[:4]
        faults = " ".join(shorten(line, 200) for line in first_lines)
        raise InputError(
            f"pretrained: {name}.safetensors does not hold this model's weights. Every tensor "
            f"but the classifier's must be there, under timm's name for it. {faults}"
        ) from error


def normalisation(name: str) -> dict[str, tuple[float, ...]]:
    """Return the `mean` and `std` of the images that the published weights were trained on."""
    config = timm.models.get_pretrained_cfg(name)
    assert config
    return {"mean": tuple(config.mean), "std": tuple(config.std)}
