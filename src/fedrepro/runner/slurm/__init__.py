"""Adapts Snakemake's Slurm executor to a cluster that refuses, limits, preempts and forgets jobs.

The plugin, at version 2.8.0, still words each request. Submitting and watching are done here:

- The plugin counts a submission that fails as a try of the job, whatever sbatch said.
- It starts each job through `srun`, without the variable by which some sites find Slurm.
- It waits for ever for a job that was preempted or is not listed, or once five queries have failed.

In this folder a job is one of Snakemake's, or a group of them, and not fedrepro's `Job`.
"""
