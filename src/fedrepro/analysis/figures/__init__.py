"""Writes every figure of a results folder as PDF and PNG, with its caption in LaTeX.

May import `tables`, `claims` and the modules of `analysis` itself.
"""

from fedrepro.analysis.figures.writing import write_figures

__all__ = ["write_figures"]
