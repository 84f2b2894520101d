"""Writes every table of a results folder as CSV, Markdown and LaTeX.

May import `claims` and the modules of `analysis` itself.
"""

from fedrepro.analysis.tables.writing import all_tables, make_tables, write_tables

__all__ = ["all_tables", "make_tables", "write_tables"]
