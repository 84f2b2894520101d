"""The two figures that exhibits/figures.py still declares under this module's name."""

from fedrepro.analysis.figures.baseline import forest
from fedrepro.analysis.figures.confusion import confusion

__all__ = ["confusion", "forest"]
