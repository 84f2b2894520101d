"""Hands a plan to Snakemake, here or on Slurm, and explains how that ended.

May import all but `cli` and `api`. Nothing else imports Snakemake.
"""
