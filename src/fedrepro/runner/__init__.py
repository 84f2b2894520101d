"""Hands a plan to Snakemake, here or on Slurm, and explains how that ended.

May import all but `cli`, `api` and `doctor`. Nothing else imports Snakemake.
"""
