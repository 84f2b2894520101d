"""Declares every table and figure once: its name, its runs, and what makes it.

All this is known before any run has trained, so Snakemake can make one of them from just its runs.
The function that makes it is given no others. It is named, and not imported, so that planning
waits for neither pandas nor matplotlib.
"""

from fedrepro.analysis.exhibits.exhibit import Exhibit
from fedrepro.analysis.exhibits.figures import figures_of
from fedrepro.analysis.exhibits.tables import tables_of

__all__ = ["Exhibit", "figures_of", "tables_of"]
