"""Gives users results that show themselves as their main tables, in a terminal or a notebook."""

from html import escape
from pathlib import Path

import pandas as pd

from fedrepro.analysis import stored_results as stored


class Results(stored.StoredResults):
    """Results are all that a results folder stores. docs/report.md lists the columns."""

    # The tables need SciPy, which is slow to import, and which reading results can do without.

    def __repr__(self) -> str:
        from fedrepro.analysis.terminal import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from fedrepro.analysis.terminal import main_tables

        parts = []
        for tables in main_tables(self).values():
            for table in tables:
                parts.append(f"<h4>{escape(table.title)}</h4>")
                frame = pd.DataFrame(table.shown, columns=table.header)
                parts.append(frame.to_html(index=False))
                parts.append(f"<p><small>{escape(table.notes)}</small></p>")
        # These classes keep Jupyter from taking a label's dollar signs for mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def load_results(folder: Path | str) -> Results:
    """Read a folder such as `results/demo`."""
    return Results(**vars(stored.load_results(folder)))
