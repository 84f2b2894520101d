"""One thin script for each of Snakemake's rules, run with `python -m`.

May import `jobs`, `analysis` and all that those may. Never `config` or `plan`.
"""
