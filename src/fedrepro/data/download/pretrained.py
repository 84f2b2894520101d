"""Fetches pretrained weights ahead, like any other input, so that training needs no network."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from fedrepro.errors import InputError
from fedrepro.files import checksum, copy_file

PINNED = {
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k": (
        "fecf81b492bd13ee7a5297cb74d1d417aac8bf7e1b7d96aed89c4691984587ed"
    ),
}
"""The published weights that the presets use are pinned by their SHA-256."""


def users_weights(timm_name: str, data_dir: Path | None) -> Path | None:
    """Return the user's own file of a model's weights, if `data_dir` has one."""
    if data_dir is None:
        return None
    file = data_dir / f"{timm_name}.safetensors"
    return file if file.exists() else None


def fetch_weights(timm_name: str, data_dir: Path | None, target: Path) -> None:
    """Put a timm model's safetensors file at `target`, from `data_dir` or from Hugging Face."""
    source = users_weights(timm_name, data_dir) or _download(timm_name)
    try:
        safe_open(source, framework="numpy")
    except (SafetensorError, OSError) as error:
        raise InputError(f"{source} is not a safetensors file ({error}). Replace it.") from error
    copy_file(source, target)


def _download(timm_name: str) -> Path:
    import huggingface_hub
    import timm  # takes seconds, so not before it is needed

    remedy = f"Put {timm_name}.safetensors in your `data_dir`, or set `pretrained: false`."
    try:
        config = timm.models.get_pretrained_cfg(timm_name)
    except RuntimeError:  # a known model with an unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        raise InputError(f"timm knows no published weights for '{timm_name}'. {remedy}")
    try:
        file = Path(huggingface_hub.hf_hub_download(config.hf_hub_id, "model.safetensors"))
    except Exception as error:  # which errors the hub's HTTP client raises varies by version
        raise InputError(
            f"Could not download https://huggingface.co/{config.hf_hub_id}/resolve/main/"
            f"model.safetensors: {error}\n{remedy}"
        ) from error
    sha256 = checksum(file)
    if timm_name in PINNED and PINNED[timm_name] != sha256:
        raise InputError(
            f"{file} is not the file that fedrepro was tested with: its SHA-256 is {sha256}. "
            f"Delete it if it is damaged. To use it as it is: {remedy}"
        )
    return file
