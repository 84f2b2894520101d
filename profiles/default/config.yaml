# Snakemake reads this by itself, because it is beside the Snakefile.
rerun-triggers: mtime # settings and code are in each output's path already
rerun-incomplete: true # a job that was killed carries on from its checkpoint
keep-going: true
scheduler: greedy
