"""Makes verdicts, tables, figures and the report from stored results.

The data flows one way:

1. `collect.py` seals the runs in their results folder.
2. `stored_results.py` reads them as DataFrames, with the numbers that `measuring.py` computes.
3. `study_results.py` groups those by study and variant.
4. `exhibits/` declares each table and figure, with the function in `tables/` or `figures/` that
   makes it, and `making.py` calls that. `claims/` judges the papers' claims.
5. `report.py` puts it all on one page.

Comparing is no step of its own: each table, figure and claim asks `comparison.py` who is better.
Only a study with a `baseline` gets a table of paired differences. `ledger.py` tells which files
are out of date.

May import `store`, `data` and FedCor's equations. Never torch.
"""
