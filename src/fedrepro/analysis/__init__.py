"""Makes verdicts, tables, figures and the report from stored results.

The data flows one way:

1. `collect.py` seals the runs in their results folder.
2. `stored_results.py` reads them as DataFrames, with the numbers that `measuring.py` computes.
3. `study_results.py` groups those by study and variant.
4. `comparison.py` decides who is better, for `claims/`, `tables/` and `figures/` alike.
5. `report.py` puts it all on one page.

`exhibits/` declares the tables and figures, and `ledger.py` tells which files are out of date.

May import `store`, `data` and FedCor's equations. Never torch.
"""
