"""A step is the thin script for one of Snakemake's rules, run with `python -m`.

Steps may import `jobs`, `analysis` and all that those may, but never `config` or `plan`.
"""
