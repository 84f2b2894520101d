"""Decides who holds which training images, and who has labels.

`making.py` turns the settings (`settings.py`) into a `Partition` (`owners.py`). It sets the
validation images aside, and has `scenarios.py` deal the others according to where the labels lie.
That uses `drawing.py` to draw clients by one of `data/schemes.py`, and `labelled_clients.py` to
choose those that have labels.

May import the modules of `data` itself.
"""

from fedrepro.data.partition.drawing import deal
from fedrepro.data.partition.making import make_partition
from fedrepro.data.partition.owners import SERVER, UNUSED, VALIDATION, Partition, class_counts
from fedrepro.data.partition.settings import PartitionSettings

__all__ = [
    "SERVER",
    "UNUSED",
    "VALIDATION",
    "Partition",
    "PartitionSettings",
    "class_counts",
    "deal",
    "make_partition",
]
