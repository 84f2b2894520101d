"""A step is the thin script for one of Snakemake's rules, run with `python -m`.

Only `backfill.py` is no such script: it is a part of the stage `collect` in `present.py`.

Steps may import `jobs`, `analysis` and all that those may, but never `config` or `plan`.
"""
