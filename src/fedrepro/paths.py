"""Locates the workflow and the shipped configurations: inside a wheel, or in the checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parents[1]
CONFIG = ROOT / "config"
SCALES = ("demo", "laptop", "paper", "all-published")


def config_file(typed: str | Path) -> Path:
    """Return the file that a scale's name or a path stands for."""
    scale = str(typed).lower()
    if scale in SCALES:
        return CONFIG / f"{scale}.yaml"
    return Path(typed).expanduser().absolute()
