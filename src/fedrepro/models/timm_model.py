"""ViT-Tiny, and any other model of timm's."""

from pathlib import Path
from typing import Any

import timm
from torch import nn

from fedrepro.models.colour import accepting_grey


def timm_model(
    shape: tuple[int, int, int], classes: int, name: str, weights: Path | None = None
) -> nn.Module:
    options: dict[str, Any] = {"num_classes": classes}
    if weights:
        overlay = {"file": str(weights), "custom_load": False}
        options |= {"pretrained": True, "pretrained_cfg_overlay": overlay}
    defaults = timm.models.get_pretrained_cfg(name)
    if defaults and defaults.fixed_input_size:
        options["img_size"] = shape[1]
    return accepting_grey(timm.create_model(name, **options))
