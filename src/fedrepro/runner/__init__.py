"""The runner hands a plan to Snakemake, here or on Slurm, and explains how that ended.

`launch.py` starts Snakemake in a process of its own, `child.py`. There the Snakefile opens the
driver, `driver.py`, which answers the rules' questions about each job.

It may import all but `cli`, `api` and `doctor`. Nothing else imports Snakemake.
"""
